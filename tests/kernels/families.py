"""Calls of every family of kernels. Each function takes its sizes and settings from a `turn`, and has it check them."""

import contextlib
from dataclasses import dataclass
from unittest import mock

import numpy as np

from tenon.codegen.halves import BF16, F16
from tenon.core import dtypes
from tenon.core.dispatch import run_quietly
from tenon.core.spec import Spec
from tenon.kernels import chain, convolution, winograd
from tenon.kernels.attention_sheets import MOST_FEATURES
from tenon.kernels.formula import Fused
from tenon.kernels.warping import Filter
from tenon.prims import normalization, pointwise, scans, softmax
from tenon.prims.attention import Attention, AttentionGrad
from tenon.prims.biased import Biased
from tenon.prims.cells import CELLS, GRU, LSTM
from tenon.prims.class_losses import MultiLabelMargin
from tenon.prims.compressed import CompressedProduct
from tenon.prims.convolution import Convolution, ConvolutionInputGrad, ConvolutionWeightGrad
from tenon.prims.creation import Fill
from tenon.prims.ctc import Ctc, CtcGrad, States
from tenon.prims.embedding import BagArgMax, BagSum, ConsecutiveBagSum, RowProducts
from tenon.prims.indexing import Bounds, CheckIndex, Put, Ravel, Take, Unravel
from tenon.prims.integer import ByteMaxPool, IntegerConvolution, IntegerLinear
from tenon.prims.integer_recurrent import IntegerRecurrence
from tenon.prims.linalg.lu import Eliminate
from tenon.prims.linalg.triangular import Substitute
from tenon.prims.matmul import Linear, MatMul
from tenon.prims.padding import Pad, PadGrad
from tenon.prims.pooling import BoxMax, MaxPool, MaxPoolGrad
from tenon.prims.random import RandomBits
from tenon.prims.recurrent import Recurrence, RecurrenceGrad
from tenon.prims.reduction import ArgExtreme, Max, Total
from tenon.prims.resampling import Resample
from tenon.prims.scatter import Compress, Gather, Refill, Scatter
from tenon.prims.search import CountBelow
from tenon.prims.stencils import Cover, Filtered
from tenon.prims.strided import OverlapAdd, Slide
from tenon.prims.unfolding import Columns, ColumnsGrad
from tenon.prims.views import Concat, Paste, Slice, Spread
from tenon.prims.warping import Sample, Slopes, Splat
from tenon.prims.windows import Window
from tests.kernels.harness import Custom, normal

FAMILIES = {}
"""For each function, the extensions of a target that change its kernels."""

EITHER = (False, True)
FLOATS = (np.float32, np.float32, np.float32, np.float64)
WIDTHS = (np.uint8, np.int16, np.float32, np.int64)
ROWS, COLUMNS = (0, 1), (1, 0)
FIRST, LAST = (0, 1, 2, 3), (0, 2, 3, 1)
SHORT = range(1, 14)
"""For an axis that no vector lies along, and that would make a case large."""

# The taps, the stride, the padding and the dilation.
GEOMETRIES = ((1, 1, 0, 1), (3, 1, 1, 1), (3, 2, 1, 1), (2, 1, 0, 2))
WRAPPING = Bounds(wraps=True)
BYTE_PRODUCTS = ("avx512vnni", "avxvnni", "dotprod")


def family(*extensions):
    def register(function):
        FAMILIES[function] = extensions
        return function

    return register


def values(*shape, dtype, order=None):
    """Return numbers that any dtype holds, with ties."""
    return np.abs(normal(*shape, order=order) * 30).round().clip(0, 127).astype(dtype)


def integers(*shape, low=0, high, dtype=np.int64):
    return np.random.default_rng(shape).integers(low, high, shape).astype(dtype)


def windows(turn, counts, geometries=GEOMETRIES):
    """Return a window, its taps, and the sizes of an image in which it takes `counts` positions."""
    (taps, stride, padding, gap), rank = turn.pick(geometries), len(counts)
    sizes = [(count - 1) * stride + (taps - 1) * gap + 1 - 2 * padding for count in counts]
    return Window((stride,) * rank, ((padding, padding),) * rank, (gap,) * rank), (taps,) * rank, sizes


def result_like(primitive, *arrays, order=None):
    shape = primitive.shape(*(Spec(array.shape, dtypes.float32) for array in arrays)).shape
    return normal(*shape, dtype=arrays[0].dtype, order=order)


def convolve_and_differentiate(turn, forward, x, weight, order=None):
    grad, steady = result_like(forward, x, weight, order=order), turn.pick([(), (1,)])
    turn.check(Biased(forward), x, weight, grad, steady=steady)
    turn.check(ConvolutionInputGrad(forward, x.shape), grad, weight)
    turn.check(ConvolutionWeightGrad(forward, weight.shape), grad, x)


@family()
def elementwise(turn):
    rows, columns, dtype, step = turn.pick(SHORT), turn.size(), turn.pick(WIDTHS), turn.pick((1, -1, 2))
    x = values(rows, columns, dtype=dtype)
    turn.check(pointwise.select, x > 20, x, values(columns * abs(step), dtype=dtype)[::step])
    turn.check(pointwise.Cast(turn.pick((dtypes.bool_, dtypes.int8, dtypes.int32))), x)
    turn.check(pointwise.exp, normal(columns, dtype=turn.pick((*FLOATS, F16, BF16))))
    turn.check(RandomBits((columns,)), np.array([1, 2]))


@family()
def reductions(turn):
    x, axis = normal(turn.size(), turn.size(), dtype=turn.pick(FLOATS)), turn.pick(ROWS)
    turn.check(Total((axis,)), x + 3)
    turn.check(Max((1 - axis,)), values(*x.shape, dtype=turn.pick(WIDTHS)))
    turn.check(ArgExtreme(axis, True), x.round())
    turn.check(softmax.Softmax(1 - axis), x)


@family()
def long_lines(turn):
    """These end just before or after the edge of a task."""
    x = normal(2 * (1 << 14) + turn.size() - 16)
    mask, index = x > 0, integers(len(x), high=len(x))
    turn.check(pointwise.add, x, x)
    turn.check(Total((0,)), x + 3)
    turn.check(Take(0), x, index)
    turn.check(Compress(len(x)), x, mask)


@family()
def relayouts(turn):
    x = values(turn.size(), turn.size(), 9, dtype=turn.pick(WIDTHS), order=(2, 1, 0))
    turn.check(Fill((9, *x.shape[:2])), x.transpose(2, 0, 1))
    turn.check(Concat(0), x, x[::-1])


@family()
def regions(turn):
    x = normal(turn.pick(SHORT), turn.size())
    region, sizes = Slice(1, 1, x.shape[1], 2), (len(x), 2 * x.shape[1])
    turn.check(Paste(region, turn.pick(EITHER)), normal(*sizes), x)
    turn.check(Spread(region, sizes), x)
    turn.check(OverlapAdd(Slide(0, 3, 2), (2 * len(x) + 1, x.shape[1])), normal(*x.shape, 3))


@family()
def borders(turn):
    x = normal(1, 2, 3, turn.size() + 1)
    pad = Pad(turn.pick(("reflect", "replicate", "circular")), ((0, 0), (0, 0), (0, 0), (1, x.shape[3] - 1)))
    turn.check(pad, x)
    turn.check(PadGrad(pad), result_like(pad, x))
    window, taps, sizes = windows(turn, (2, turn.size()))
    columns, x = Columns(window, taps), normal(1, 2, *sizes)
    turn.check(columns, x)
    turn.check(ColumnsGrad(columns, x.shape), result_like(columns, x))


def multiply(turn, rows, depth, columns, dtype):
    a = normal(rows, depth, dtype=dtype, order=turn.pick((ROWS, COLUMNS)))
    b = normal(depth, columns, dtype=dtype, order=turn.pick((ROWS, COLUMNS)))
    turn.check(Biased(MatMul()), a, b, normal(rows, columns, dtype=dtype))
    turn.check(Biased(Linear()), a, b.T, normal(columns, dtype=dtype), steady=(1, 2))


@family()
def products(turn):
    multiply(turn, turn.size(), turn.size(), turn.size(), turn.pick(FLOATS))


@family()
def long_products(turn):
    """One long axis brings packing ahead, a packed `a`, blocks of the depth, or tasks that share the depth out."""
    more = turn.pick([(768, 0, 0), (0, 2048, 0), (0, 0, 1024), (192, 512, 0), (0, 8192, 0)])
    multiply(turn, *(turn.size() + extra for extra in more), turn.pick(FLOATS))


@family("avx512bf16", "bf16")
def half_products(turn):
    multiply(turn, turn.size(), turn.size() * turn.pick((1, 2)), turn.size(), turn.pick((BF16, BF16, F16)))


@family()
def convolutions(turn):
    window, taps, sizes = windows(turn, (turn.pick((1, 3)), turn.pick(SHORT)))
    groups, channels, order, dtype = turn.pick((1, 1, 2)), turn.size(), turn.pick((LAST, FIRST)), turn.pick(FLOATS)
    x = normal(2, groups * channels, *sizes, dtype=dtype, order=order)
    weight = normal(groups * turn.size(), channels, *taps, dtype=dtype)
    with mock.patch.object(winograd, "choose", return_value=None):
        convolve_and_differentiate(turn, Convolution(window, groups), x, weight, order)


@family("avx512bf16", "bf16")
def half_convolutions(turn):
    window, taps, sizes = windows(turn, (2, turn.pick(SHORT)), GEOMETRIES[:2])
    x = normal(turn.pick((1, 2, 3)), turn.size(), *sizes, dtype=BF16, order=LAST)
    weight = normal(turn.size(), x.shape[1], *taps, dtype=BF16)
    convolve_and_differentiate(turn, Convolution(window, 1), x, weight, LAST)


@family()
def depthwise_convolutions(turn):
    rank, channels, dtype = turn.pick((2, 2, 2, 1, 3)), turn.size(), turn.pick(FLOATS)
    window, taps, sizes = windows(turn, (2, 3, turn.pick(range(1, 19)))[-rank:], GEOMETRIES[1:])
    order = convolution.channels_last(rank + 2)
    x, weight = normal(2, channels, *sizes, dtype=dtype, order=order), normal(channels, 1, *taps, dtype=dtype)
    convolve_and_differentiate(turn, Convolution(window, channels), x, weight, order)


@contextlib.contextmanager
def by_winograd(side, block):
    with (
        mock.patch.object(winograd, "choose", return_value=winograd._scheme(side)),
        mock.patch.object(winograd, "_cached_block", return_value=block),
    ):
        yield


@family()
def winograd_convolutions(turn):
    window, taps, sizes = windows(turn, (turn.pick(SHORT), turn.pick(SHORT)), [(3, 1, 1, 1), (3, 1, 0, 1)])
    x = normal(2, turn.size(), *sizes, order=LAST)
    forward, weight = Convolution(window, 1), normal(turn.size(), x.shape[1], *taps)
    grad = result_like(forward, x, weight, order=LAST)
    with by_winograd(turn.pick((2, 4)), turn.pick((0, 12))):  # The input's gradient is the same kernel.
        turn.check(Biased(forward), x, weight, grad)
        turn.check(ConvolutionWeightGrad(forward, weight.shape), grad, x)


@family()
def poolings(turn):
    window, taps, sizes = windows(turn, (3, turn.pick(SHORT)), GEOMETRIES[1:])
    pool, x = MaxPool(window, taps), normal(2, turn.size(), *sizes, dtype=turn.pick(FLOATS), order=LAST)
    turn.check(pool, x)
    turn.check(MaxPoolGrad(pool, x.shape), *pool.reference(x))
    starts = [integers(2, count, low=-2, high=5) for count in (1, 2, turn.size())]
    turn.check(BoxMax((1, 1, 2)), normal(2, 3, 4, 5), *(end for start in starts for end in (start, start + 3)))


@dataclass(frozen=True)
class Chained(Custom):
    """Convolutions or max poolings in one pass. `layers` has each with its taps, and None for an end left out."""

    layers: tuple

    def _each(self, weights):
        weights = iter(weights)
        for layer, taps in filter(None, self.layers):
            yield layer, taps, [] if isinstance(layer, MaxPool) else [next(weights)]

    def reference(self, x, *weights):
        for layer, _, weight in self._each(weights):
            x = layer.reference(x, *weight) if weight else layer.reference(x)[0]
        return x

    def shape(self, x, *weights):
        for layer, _, weight in self._each(weights):
            x = layer.shape(x, *weight) if weight else layer.shape(x)[0]
        return x

    def kernel_order(self, output, inputs):
        return LAST

    def lower(self, program, outputs, x, *weights):
        stages = []
        for layer, taps, weight in self._each(weights):
            spec = layer.shape(Spec.of(x), Spec.of(*weight)) if weight else layer.shape(Spec.of(x))[0]
            result = spec.new_buffer(LAST)
            stages.append(convolution.Layer(x, *weight or [None], layer.window.slides(taps), Fused.storing(result)))
            x = result
        stages[-1] = stages[-1]._replace(epilogue=Fused.storing(outputs[0]))
        convolution.convolve_chain(program, *(layer and stages.pop(0) for layer in self.layers))


@family()
def chains(turn):
    window, taps, sizes = windows(turn, (turn.pick(SHORT), turn.pick(range(1, 27))), GEOMETRIES[1:])
    narrow, wide, filters, dtype = turn.pick(SHORT), turn.size(), turn.size(), turn.pick(FLOATS)
    first, first_taps, outer = windows(turn, sizes, GEOMETRIES[:3])
    has_before, has_after = turn.pick([(True, True), (True, False), (False, True)])
    is_pooled = turn.pick((False, False, True))
    layers = (
        (Convolution(first, 1), first_taps) if has_before else None,
        (MaxPool(window, taps) if is_pooled else Convolution(window, wide), taps),
        (Convolution(Window((1, 1), ((0, 0), (0, 0)), (1, 1)), 1), (1, 1)) if has_after else None,
    )
    shapes = [(wide, narrow, *first_taps)] * has_before + [(wide, 1, *taps)] * (not is_pooled)
    shapes += [(filters, wide, 1, 1)] * has_after
    x = normal(2, *((narrow, *outer) if has_before else (wide, *sizes)), dtype=dtype, order=LAST)
    with mock.patch.object(chain, "get_num_threads", return_value=turn.pick((1, 3))):  # That many strips.
        turn.check(Chained(layers), x, *(normal(*shape, dtype=dtype) for shape in shapes))


def attention_operands(turn, queries, keys, features, outputs, dtype):
    query, key, value = (
        normal(2, *sizes, dtype=dtype) for sizes in [(queries, features), (keys, features), (keys, outputs)]
    )
    masks = turn.pick([[], [normal(queries, keys) > -1], [normal(2, 1, keys, dtype=dtype)]])
    return [query, key[::-1], value, np.array(features**-0.5, dtype)], masks


def attend_and_differentiate(turn, inputs, masks, is_causal):
    turn.check(Attention(is_causal, True), *inputs, *masks)
    results = run_quietly(Attention(is_causal, True).reference, *inputs, *masks)
    # With one key the gradients of the scores are zero, which rounding alone would be compared with.
    compared = None if inputs[1].shape[1] > 1 and not (is_causal and inputs[0].shape[1] == 1) else 0
    grad = normal(*results[0].shape, dtype=results[0].dtype)
    turn.check(AttentionGrad(is_causal), *inputs, grad, *results, *masks, tolerance=1e-4, compared=compared)


@family()
def attention(turn):
    inputs, masks = attention_operands(turn, turn.size(), turn.size(), turn.edge(), turn.edge(), turn.pick(FLOATS))
    attend_and_differentiate(turn, inputs, masks, turn.pick(EITHER))


@family()
def decoding(turn):
    sizes = turn.pick((1, 2, 3)), turn.size(), turn.edge(), turn.edge()
    inputs, masks = attention_operands(turn, *sizes, turn.pick(FLOATS))
    turn.check(Attention(False, False), *inputs, *masks)


@family()
def recurrences(turn):
    cell, batch, hidden = turn.pick(list(CELLS.values())), turn.size(), turn.edge()
    state, weight = normal(batch, hidden), normal(cell.weighted * hidden, hidden) / hidden**0.5
    inputs = normal(2, batch, cell.gates * hidden), state, state, weight
    turn.check(Recurrence(cell), *inputs)
    hiddens, _, cells, gates = Recurrence(cell).reference(*inputs)
    turn.check(RecurrenceGrad(cell), hiddens, state, state, cells, gates, weight)


def codes(*shape, dtype=np.int8):
    return integers(*shape, high=256, dtype=dtype)


@family(*BYTE_PRODUCTS)
def integer_products(turn):
    x = codes(turn.size(), turn.size(), dtype=turn.pick((np.uint8, np.int8)))
    turn.check(IntegerLinear(), x, codes(turn.size(), x.shape[1]), integers(len(x), 1, high=100, dtype=np.int32))


@family(*BYTE_PRODUCTS)
def integer_windows(turn):
    window, taps, sizes = windows(turn, (2, turn.pick(SHORT)))
    channels, zero_point = turn.size(), np.array(3, np.int32)
    x = values(2, channels, *sizes, dtype=np.uint8, order=turn.pick((LAST, LAST, FIRST)))
    turn.check(IntegerConvolution(Convolution(window, 1)), x, codes(turn.size(), channels, *taps), zero_point)
    turn.check(IntegerConvolution(Convolution(window, channels)), x, codes(channels, 1, *taps), zero_point)
    turn.check(ByteMaxPool(MaxPool(window, taps)), x)


@family()
def integer_recurrences(turn):
    cell, batch, hidden = turn.pick((LSTM, GRU)), turn.pick(SHORT), turn.size()
    weight, state = codes(cell.weighted * hidden, hidden), normal(batch, hidden)
    projected, scale = normal(2, batch, cell.gates * hidden), np.full(len(weight), 1e-3, np.float32)
    turn.check(IntegerRecurrence(cell), projected, weight, scale, state, state, tolerance=0.02)


def ending_in(size, *shape):
    """Return indices into `size`, with the first and the last among them if there is room."""
    index = integers(*shape, high=size)
    index.flat[0], index.flat[-1] = 0, size - 1
    return index


@family()
def indexing(turn):
    x, axis = values(turn.size(), turn.size(), dtype=turn.pick(WIDTHS)), turn.pick(ROWS)
    index = ending_in(x.shape[axis], turn.size())
    turn.check(Take(axis), x, index)
    turn.check(Put(axis, turn.pick(EITHER)), x, index, np.take(x, index, axis))
    turn.check(CheckIndex(x.shape[axis], wraps=True), index - x.shape[axis])
    turn.check(Ravel((x.shape[axis], 2), (WRAPPING, WRAPPING)), index, index % 2)
    turn.check(Unravel((2, x.shape[axis])), index)


@family()
def scatters(turn):
    x, axis = values(turn.size(), turn.size(), dtype=turn.pick(WIDTHS)), turn.pick(ROWS)
    shape = list(x.shape)
    shape[axis] = turn.size()
    index = ending_in(x.shape[axis], *shape)
    turn.check(Gather(axis), x, index)
    turn.check(Scatter(axis, turn.pick(("replace", "sum", "amax"))), x, index, values(*shape, dtype=x.dtype))


@family()
def masks(turn):
    x = values(turn.size(), dtype=turn.pick(WIDTHS))
    mask = x >= turn.pick((0, 20))
    mask[-1] = True
    turn.check(Compress(max(int(mask.sum()) + turn.pick((-1, 0, 3)), 1)), x, mask)
    turn.check(Refill(), x, mask, x[mask][::-1])


@family()
def running_values(turn):
    x, axis = normal(turn.size(), turn.size(), dtype=turn.pick(FLOATS)), turn.pick(ROWS)
    turn.check(scans.Recurrence(axis), x / 4, x)
    turn.check(scans.CumExtreme(1 - axis, True), x.round())
    turn.check(normalization.NeighbourSum(2, 1), x[None])


@family()
def searches(turn):
    edges = np.sort(values(2, turn.size(), dtype=turn.pick(WIDTHS)))
    sought = values(2, turn.size(), dtype=edges.dtype)
    sought[0, 0], sought[-1, -1] = 0, 127
    turn.check(CountBelow(turn.pick(EITHER)), edges, sought)


@family()
def bags(turn):
    table, size, count = normal(5, turn.size(), dtype=turn.pick(FLOATS)), turn.size(), turn.pick(SHORT)
    indices, owners, scales = ending_in(5, size), np.sort(ending_in(count, size)), normal(size, dtype=table.dtype)
    turn.check(BagSum(count), table, indices, owners[::-1], scales)
    turn.check(ConsecutiveBagSum(count), table, indices, owners, scales, np.searchsorted(owners, range(count + 1)))
    turn.check(RowProducts(), table, indices, normal(count, table.shape[1], dtype=table.dtype), owners)
    turn.check(BagArgMax(count), table, indices, owners)


@family()
def compressed_rows(turn):
    entries, height, dtype, index = (
        turn.size(),
        turn.pick((3, 9000)),
        turn.pick(FLOATS),
        turn.pick((np.int32, np.int64)),
    )
    edges = np.sort(ending_in(entries + 1, turn.size() + 1))
    matrix = edges.astype(index), ending_in(height, entries).astype(index), normal(entries, dtype=dtype)
    for width in (1, turn.size()):
        turn.check(CompressedProduct(), *matrix, normal(height, width, dtype=dtype))


@family()
def resampling(turn):
    size, count = turn.size(), turn.size()
    stencil = turn.pick([Cover(size, count), Filtered(size, count, None, "cubic", False, False)])
    outer, inner, dtype = turn.size(), turn.size(), turn.pick(FLOATS)
    turn.check(Resample(1, stencil), normal(2, size, inner, dtype=dtype))
    turn.check(Resample(1, stencil, True), normal(outer, count, turn.pick((1, 2)), dtype=dtype))


@family()
def warps(turn):
    mode, padding = turn.pick([("bilinear", "zeros"), ("nearest", "border"), ("bicubic", "reflection")])
    filter, channels, points = Filter(mode, padding, False, (0, 0)), turn.size(), turn.size()
    x, samples = normal(2, channels, 3, 4), normal(2, channels, points)
    coordinates = normal(2, 2, points) * 2 + 1
    coordinates[:, 0, 0], coordinates[:, -1, -1] = 0.25, (1.75, 2.75)  # Beside the first pixel, and the last.
    turn.check(Sample(filter), x, *coordinates)
    turn.check(Splat(filter, x.shape), samples, *coordinates)
    turn.check(Slopes(filter), x, samples, *coordinates, tolerance=1e-4)


@family()
def alignments(turn):
    labels, classes, dtype = turn.size() // 2, turn.size() + 1, turn.pick(FLOATS)
    time = 2 * labels + 1
    log_probs, targets = normal(time, 2, classes, dtype=dtype) - 2, ending_in(classes - 1, 2 * labels + 1)[1:] + 1
    inputs = log_probs, *States(0, time, classes).reference(targets, np.full(2, time), np.full(2, labels))
    turn.check(Ctc(False), *inputs, compared=1)
    _, prefixes = run_quietly(Ctc(False).reference, *inputs)
    turn.check(CtcGrad(False), normal(2, dtype=dtype), *inputs, prefixes)


@family()
def margins(turn):
    x = normal(3, turn.size(), dtype=turn.pick(FLOATS))
    labels = ending_in(x.shape[1], *x.shape)
    labels[1, x.shape[1] // 2] = -1
    turn.check(MultiLabelMargin(), x, labels)


@family()
def eliminations(turn):
    size, dtype = turn.size(), turn.pick(FLOATS)
    a = (normal(2, size, size) / size + 4 * np.eye(size)).astype(dtype)
    turn.check(Eliminate(), a[:, ::-1, : turn.size()] if turn.pick(EITHER) else a)
    turn.check(Substitute(turn.pick(EITHER), False), a, normal(2, size, turn.size(), dtype=dtype))


def fullest_scratch(turn):
    """The largest problems whose tasks are meant to fit in their scratch memory."""
    sizes = 65, 97, MOST_FEATURES, MOST_FEATURES
    inputs, _ = attention_operands(turn, *sizes, np.float64)
    attend_and_differentiate(turn, inputs, [normal(65, 97, dtype=np.float64)], is_causal=True)

    forward, x = Convolution(Window((1, 1), ((1, 1), (1, 1)), (1, 1)), 1), normal(1, 2, 14, 14, order=LAST)
    for side in (2, 4):
        scheme = winograd._scheme(side)
        filters = max(n for n in range(1, 9999) if winograd._cached_block(turn.target, scheme, 9999, 2, n))
        with by_winograd(side, winograd._cached_block(turn.target, scheme, 9999, 2, filters)):
            turn.check(forward, x, normal(filters, 2, 3, 3))
