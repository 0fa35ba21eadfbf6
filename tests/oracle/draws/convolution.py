from hypothesis import strategies as st

from tests.oracle.strategies import FLOATS, INEXACT, call, draws, filled, sizes

SUMS = 10, "sums of many products, in another order"


def setting(draw, rank, low, high):
    return draw(st.tuples(*[sizes(low, high)] * rank))


def operands(draw, rank, is_transposed, batches, dtypes=INEXACT):
    """Return an input, a weight, a bias or None, and the groups."""
    dtype, groups = draw(st.sampled_from(dtypes)), draw(sizes(1, 3))
    channels, filters = draw(sizes(1, 2)), draw(sizes(1, 2))
    x = filled((*draw(st.sampled_from(batches)), channels * groups, *setting(draw, rank, 2, 9 - rank)), dtype)
    leading = (channels * groups, filters) if is_transposed else (filters * groups, channels)
    bias = filled((filters * groups,), dtype) if draw(st.booleans()) else None
    return x, filled((*leading, *setting(draw, rank, 1, 3)), dtype), bias, groups


def padding_for(draw, x, rank):
    """Transposed, it must leave some output: some of PyTorch's backends refuse an empty one, and others return it."""
    return tuple(draw(sizes(0, (size - 1) // 2)) for size in x.shape[-rank:])


@draws("conv1d", "conv2d", "conv3d")
def convolutions(draw, name):
    rank = int(name[-2])
    x, weight, bias, groups = operands(draw, rank, False, [(2,), (1,), (), (0,)])
    padding = draw(st.sampled_from([setting(draw, rank, 0, 2)] * 3 + ["same", "valid"]))
    stride = 1 if padding == "same" else setting(draw, rank, 1, 3)
    return call(name, x, weight, bias, stride, padding, setting(draw, rank, 1, 2), groups).loosely(*SUMS)


@draws("conv_transpose1d", "conv_transpose2d", "conv_transpose3d")
def transposed(draw, name):
    rank = int(name[-2])
    x, weight, bias, groups = operands(draw, rank, True, [(2,), (1,), (), (0,)])
    stride, dilation = setting(draw, rank, 1, 3), setting(draw, rank, 1, 2)
    extra = tuple(draw(sizes(0, max(pair) - 1)) for pair in zip(stride, dilation, strict=True))
    return call(name, x, weight, bias, stride, padding_for(draw, x, rank), extra, groups, dilation).loosely(*SUMS)


@draws("convolution")
def general(draw, name):
    rank, is_transposed = draw(sizes(1, 3)), draw(st.booleans())
    x, weight, bias, groups = operands(draw, rank, is_transposed, [(2,), (1,)], FLOATS)
    settings = setting(draw, rank, 1, 3), padding_for(draw, x, rank), setting(draw, rank, 1, 2)
    return call(name, x, weight, bias, *settings, is_transposed, (0,) * rank, groups).loosely(*SUMS)


@draws("conv_tbc")
def time_first(draw, name):
    dtype, (batch, channels, filters, taps) = draw(st.sampled_from(FLOATS)), setting(draw, 4, 1, 3)
    shapes = (draw(sizes(3, 6)), batch, channels), (taps, channels, filters), (filters,)
    return call(name, *(filled(shape, dtype) for shape in shapes), draw(sizes(0, 2)))


@draws("unfold", "fold")
def columns(draw, name):
    dtype, batch = draw(st.sampled_from((*INEXACT, "bool"))), draw(st.sampled_from([(2,), (), (0,)]))
    channels, plane = draw(sizes(1, 3)), setting(draw, 2, 3, 8)
    window = [setting(draw, 2, *limits) for limits in ((1, 3), (1, 2), (0, 2), (1, 3))]
    if name == "unfold":
        return call(name, filled((*batch, channels, *plane), dtype), *window)
    rows, count = channels, 1
    for size, taps, gap, pad, step in zip(plane, *window, strict=True):
        rows, count = rows * taps, count * max((size + 2 * pad - gap * (taps - 1) - 1) // step + 1, 1)
    return call(name, filled((*batch, rows, count), dtype), plane, *window)
