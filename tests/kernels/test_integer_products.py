"""Integer products equal NumPy's in int64, with every instruction that this CPU has, between guard pages."""

import numpy as np
import pytest

from tenon.codegen.jit import assembly
from tenon.codegen.target import TARGETS, current_target, runnable_with
from tenon.core.errors import DTypeError, ShapeError
from tenon.core.tensor import from_array
from tenon.prims.cells import GRU, LSTM
from tenon.prims.convolution import Convolution
from tenon.prims.integer import MOST_TERMS, ByteMaxPool, IntegerConvolution, IntegerLinear
from tenon.prims.integer_recurrent import IntegerRecurrence
from tenon.prims.pooling import MaxPool
from tenon.prims.recurrent import Recurrence
from tenon.prims.windows import Window
from tests.kernels.harness import check_kernel, lower, normal, run_kernel

VARIANTS = runnable_with("avx512vnni", "avxvnni", "dotprod")


def draw(dtype, *shape, order=None):
    order = list(range(len(shape))) if order is None else order
    limits, random = np.iinfo(dtype), np.random.default_rng([len(shape), *shape])
    values = random.integers(limits.min, limits.max, [shape[axis] for axis in order], dtype, endpoint=True)
    return np.asarray(values).transpose(np.argsort(order).astype(int))


def linear(x, filters, zero_shape=(), weight_order=None):
    weight = draw("i1", filters, x.shape[-1], order=weight_order)
    return IntegerLinear(), x, weight, draw(x.dtype, *zero_shape).astype("i4")


def convolution(x, filters, kernel, stride=1, padding=0, dilation=1, groups=1, is_per_sample=False):
    rank = len(kernel)
    window = Window((stride,) * rank, ((padding, padding),) * rank, (dilation,) * rank)
    zero_point = draw(x.dtype, *((len(x), *[1] * (rank + 1)) if is_per_sample else ())).astype("i4")
    weight = draw("i1", filters, x.shape[1] // groups, *kernel)
    return IntegerConvolution(Convolution(window, groups)), x, weight, zero_point


def exact(primitive, x, weight, zero_point):
    x, weight = x.astype(np.int64) - zero_point, weight.astype(np.int64)
    if isinstance(primitive, IntegerLinear):
        return x @ weight.T
    return primitive.convolution.reference(x, weight)


LAST = (0, 2, 3, 1)
CASES = {
    "a zero point for each row": linear(draw("u1", 3, 5, 72), 70, (3, 5, 1)),
    "a depth that fills no word": linear(draw("i1", 7, 13), 19, weight_order=(1, 0)),
    "one vector": linear(draw("u1", 8), 1),
    "transposed input": linear(draw("u1", 33, 40, order=(1, 0)), 16),
    "3x3": convolution(draw("u1", 2, 8, 6, 7, order=LAST), 20, (3, 3), padding=1, is_per_sample=True),
    "planes of three colours": convolution(draw("u1", 1, 3, 9, 21), 16, (7, 7), stride=2, padding=3),
    "strided 1x1": convolution(draw("u1", 1, 8, 5, 5, order=LAST), 32, (1, 1), stride=2),
    "grouped and dilated": convolution(draw("i1", 2, 6, 7, 7), 9, (2, 3), padding=1, dilation=2, groups=3),
    "depthwise": convolution(draw("u1", 2, 19, 6, 5, order=LAST), 19, (3, 3), 2, 1, groups=19, is_per_sample=True),
    "two filters for each channel": convolution(draw("u1", 1, 5, 11), 10, (3,), groups=5),
    "volume": convolution(draw("u1", 1, 2, 3, 4, 5), 3, (2, 2, 2), padding=1),
}


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
@pytest.mark.parametrize("name", CASES)
def test_sums_are_exact(name, variant):
    primitive, *arrays = CASES[name]
    # Each case meets both kinds of kernel on the best target, and one of them on each other.
    kinds = (
        (True, False) if variant is VARIANTS[0] else (bool((list(CASES).index(name) + VARIANTS.index(variant)) % 2),)
    )
    for specialise in kinds:
        for at_end in (True, False):
            (result,) = run_kernel(primitive, arrays, variant, specialise, at_end)
            np.testing.assert_array_equal(result, exact(primitive, *arrays))


@pytest.mark.parametrize("name", CASES)
def test_the_reference_is_exact(name):
    primitive, *arrays = CASES[name]
    np.testing.assert_array_equal(primitive.reference(*arrays), exact(primitive, *arrays))


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_the_largest_products_do_not_saturate(variant):
    x = np.repeat(np.array([[255], [0]], "u1"), MOST_TERMS, 1)
    weight = np.repeat(np.array([[-128], [127]], "i1"), MOST_TERMS, 1)
    (result,) = run_kernel(IntegerLinear(), [x, weight, np.array([[0], [255]], "i4")], variant, specialise=False)
    assert result.tolist() == [[sign * 255 * w * MOST_TERMS for w in (-128, 127)] for sign in (1, -1)]


@pytest.mark.parametrize("cell", [LSTM, GRU], ids=str)
def test_a_recurrence_is_that_of_the_floats_to_within_the_rounding_of_its_states(cell):
    codes, scale = draw("i1", cell.weighted * 18, 18), np.abs(normal(cell.weighted * 18)) / 500
    projected, h = normal(4, 3, cell.gates * 18), normal(3, 18)
    expected = Recurrence(cell).reference(projected, h, h, codes * scale[:, None])[:2]
    results = run_kernel(IntegerRecurrence(cell), [projected, codes, scale, h, h], current_target(), specialise=False)
    for result, wanted in zip(results, expected, strict=True):
        np.testing.assert_allclose(result, wanted, atol=0.02)


@pytest.mark.parametrize(("kernel", "padding"), [((3, 2), (1, 1)), ((8, 7), (0, 0))])
def test_max_pooling_of_bytes(kernel, padding, target, specialise):
    pool = MaxPool(Window((2, 2), (padding, padding), (1, 1)), kernel)
    check_kernel(ByteMaxPool(pool), [draw("u1", 2, 67, 9, 8, order=LAST)], target, specialise)


@pytest.mark.parametrize(
    ("target", "instruction"),
    [
        (TARGETS["avx512"].extended("avx512vnni"), "vpdpbusd"),
        (TARGETS["avx2"].extended("avxvnni"), "vpdpbusd"),
        (TARGETS["avx2"], "vpmaddwd"),
        (TARGETS["neon"].extended("dotprod"), "sdot"),
        (TARGETS["neon"], "smlal"),
    ],
    ids=str,
)
def test_each_target_gets_its_instruction(target, instruction):
    primitive, *arrays = linear(draw("u1", 24, 64), 64)
    program, _, _ = lower(primitive, arrays, target, specialise=True)
    assert instruction in assembly(program.steps[-1].action, target)


def test_operands_that_do_not_fit_are_refused():
    x, weight, zero_point = map(from_array, linear(draw("u1", 2, 8), 3)[1:])
    with pytest.raises(DTypeError, match="an int8 weight"):
        IntegerLinear()(x, x, zero_point)
    with pytest.raises(ShapeError, match=r"zero point \(8,\) does not broadcast to \(2, 1\)"):
        IntegerLinear()(x, weight, from_array(np.zeros(8, "i4")))
