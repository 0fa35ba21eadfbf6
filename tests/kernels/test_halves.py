"""Kernels on 16-bit floats: their rounding, their loops and their products, with and without instructions for them."""

import re

import numpy as np
import pytest

from tenon.codegen import jit
from tenon.codegen.halves import BF16, F16
from tenon.codegen.target import TARGETS, runnable_with
from tenon.core import dtypes
from tenon.core.dispatch import run_quietly
from tenon.prims import pointwise
from tenon.prims.attention import Attention, AttentionGrad
from tenon.prims.biased import Biased
from tenon.prims.convolution import Convolution, ConvolutionInputGrad, ConvolutionWeightGrad
from tenon.prims.indexing import Put, Take
from tenon.prims.matmul import Linear, MatMul
from tenon.prims.pointwise import Cast
from tenon.prims.pooling import MaxPool, MaxPoolGrad
from tenon.prims.reduction import Max, Sum
from tenon.prims.scans import CumSum
from tenon.prims.scatter import Scatter
from tenon.prims.views import Concat
from tests.kernels.harness import lower, normal, run_kernel
from tests.kernels.test_products import CONVOLUTIONS, PRODUCTS, window

RUNNABLE = runnable_with("avx512bf16", "bf16")
FULLEST, PLAINEST = RUNNABLE[0], RUNNABLE[-1]
both_dtypes = pytest.mark.parametrize("dtype", [BF16, F16], ids=str)
# Pairs where this CPU has them, in both kinds of kernel, and widening.
each_way = pytest.mark.parametrize(
    ("dtype", "target", "specialise"), [(BF16, FULLEST, True), (BF16, FULLEST, False), (F16, PLAINEST, True)], ids=str
)


def narrowed(array, dtype):
    """Return `array` in `dtype`, with the same strides in elements."""
    low, high = np.lib.array_utils.byte_bounds(array)
    room, start = np.zeros((high - low) // array.itemsize, dtype), (array.ctypes.data - low) // array.itemsize
    result = np.ndarray(array.shape, dtype, room, 2 * start, [2 * step // array.itemsize for step in array.strides])
    result[...] = array
    return result


def assert_same_bits(got, wanted):
    is_nan = np.isnan(wanted)
    np.testing.assert_array_equal(np.isnan(got), is_nan)
    np.testing.assert_array_equal(*(x[~is_nan].view(f"u{x.itemsize}") for x in (got, wanted)))


def check_rounded_once(primitive, arrays, dtype, target, specialise):
    """A result is within half a place of the exact one, but for the error of sums in float32."""
    arrays = [narrowed(x, dtype) if x.dtype.kind == "f" else x for x in arrays]
    wanted = primitive.reference(*[x.astype(np.float64) if x.dtype == dtype else x for x in arrays])
    wanted = wanted[0] if isinstance(wanted, tuple) else wanted
    for at_end in (True, False):
        got = run_kernel(primitive, arrays, target, specialise, at_end)[0]
        assert got.dtype == dtype
        half_place = 2.0**-8 if dtype == BF16 else 2.0**-11
        np.testing.assert_allclose(got.astype(np.float64), wanted, rtol=half_place, atol=1e-5 * np.abs(wanted).max())


@both_dtypes
def test_every_number_widens_exactly(dtype, target):
    numbers = np.arange(1 << 16).astype(np.uint16).view(dtype)[:-3]
    (got,) = run_kernel(Cast(dtypes.float32), [numbers], target, False)
    assert_same_bits(got, run_quietly(numbers.astype, np.float32))


@both_dtypes
def test_rounding_is_to_nearest_even(dtype, target):
    # Every exponent, with each pattern of the leading digits, on, beside and far from a tie.
    words = (np.arange(1 << 20, dtype=np.uint32)[:, None] << 12) + np.array([0, 1, 0xFFF], np.uint32)
    numbers = words.view(np.float32).ravel()[:-1]
    (got,) = run_kernel(Cast(dtypes.from_numpy_dtype(dtype)), [numbers], target, False)
    run_quietly(assert_same_bits, got, run_quietly(numbers.astype, dtype))


@both_dtypes
@pytest.mark.parametrize("primitive", [pointwise.add, pointwise.div, pointwise.maximum, pointwise.less], ids=str)
def test_arithmetic_gives_the_bits_of_the_reference(primitive, dtype):
    x, y = normal(33, 17).astype(dtype), normal(33, 34).astype(dtype)[:, ::2]
    x[0, :4] = np.nan, np.inf, -0.0, 1e-7
    assert_same_bits(*run_kernel(primitive, [x, y], FULLEST, True), run_quietly(primitive.reference, x, y))


LOOPS = {
    "a sum in chunks": (Sum((0,)), normal(100003) + 0.5),
    "a sum of columns": (Sum((0,)), normal(5000, 19) + 1),
    "maxima of rows": (Max((1,)), normal(7, 45)),
    "exp": (pointwise.exp, normal(65)),
    "rows taken": (Take(0), normal(9, 21), np.array([8, 0, 3])),
    "one row added to many times": (Put(0, True), normal(2, 21), np.zeros(999, np.int64), normal(999, 21) + 1),
    "elements replaced": (Scatter(1, "replace"), normal(3, 5), np.array([[4], [0], [2]]), normal(3, 1)),
    "a running sum": (CumSum(0), normal(999, 3) + 1),
    "joined and transposed": (Concat(0), normal(40, 33), normal(37, 33, order=(1, 0))),
}


@each_way
@pytest.mark.parametrize("name", LOOPS)
def test_loops(name, dtype, target, specialise):
    primitive, *arrays = LOOPS[name]
    check_rounded_once(primitive, arrays, dtype, target, specialise)


EVEN_PRODUCTS = {
    "both in pairs already": (normal(37, 20), normal(20, 71, order=(1, 0))),
    "b paired as it is packed": (normal(37, 20), normal(20, 71)),
    "b paired and packed ahead": (normal(801, 6), normal(6, 70)),
    "both paired as they are packed": (normal(203, 530, order=(1, 0)), normal(530, 70)),
    "transposed batches of a": (normal(3, 19, 6, order=(0, 2, 1)), normal(6, 5)),
    "an odd start": (normal(9, 12)[:, 1:11], normal(10, 5)),
}
_ODD = ("ragged edges", "transposed a", "matrix times vector", "depth shared between tasks", "batches that broadcast")
_AWKWARD = ("outer product", "negative and wide strides", "broadcast operands", "vector times matrix")
HALF_PRODUCTS = EVEN_PRODUCTS | {name: PRODUCTS[name] for name in (*_ODD, *_AWKWARD)}


@each_way
@pytest.mark.parametrize("name", HALF_PRODUCTS)
def test_matmul(name, dtype, target, specialise):
    check_rounded_once(MatMul(), HALF_PRODUCTS[name], dtype, target, specialise)


@pytest.mark.parametrize("target", RUNNABLE, ids=str)
@both_dtypes
def test_a_bias_that_cancels_the_product_is_added_before_rounding(dtype, target):
    x, weight = normal(38).astype(dtype), normal(45, 38).astype(dtype)
    bias = -Linear().reference(x, weight)
    wanted = weight.astype(np.float64) @ x.astype(np.float64) + bias.astype(np.float64)
    (got,) = run_kernel(Biased(Linear()), [x, weight, bias], target, True)
    np.testing.assert_allclose(got.astype(np.float64), wanted, rtol=2.0**-8, atol=1e-5)


HALF_CONVOLUTIONS = {
    "even channels, an odd batch": ((3, 6, 9, 7), (10, 6, 3, 3), window(2, 1), 1),
    "enough channels for Winograd": ((4, 128, 16, 16), (128, 128, 3, 3), window(1, 1), 1),
    **{name: CONVOLUTIONS[name] for name in ("1x1", "grouped", "depthwise with a multiplier")},
    "depthwise": ((2, 5, 4, 4), (5, 1, 2, 2), window(), 5),
}


@pytest.mark.parametrize(("dtype", "target"), [(BF16, FULLEST), (F16, PLAINEST)], ids=str)
@pytest.mark.parametrize("name", HALF_CONVOLUTIONS)
def test_convolution_and_both_gradients(name, dtype, target):
    x_shape, weight_shape, geometry, groups = HALF_CONVOLUTIONS[name]
    forward, x, weight = Convolution(geometry, groups), normal(*x_shape), normal(*weight_shape)
    grad = normal(*forward.reference(x, weight).shape)
    check_rounded_once(forward, [x, weight], dtype, target, True)
    check_rounded_once(ConvolutionInputGrad(forward, x_shape), [grad, weight], dtype, target, True)
    check_rounded_once(ConvolutionWeightGrad(forward, weight_shape), [grad, x], dtype, target, True)


@both_dtypes
@pytest.mark.parametrize("queries", [1, 70])
def test_attention_and_its_gradient(queries, dtype):
    query, key, value, grad = (
        normal(*shape).astype(dtype) for shape in [(2, queries, 9), (101, 9), (101, 5), (2, queries, 5)]
    )
    shared = [np.broadcast_to(x, (2, *x.shape)) for x in (key, value)]
    inputs, mask = [query, *shared, np.array(0.3, np.float32)], normal(queries, 101).astype(dtype)
    passes = {Attention(False, queries > 1): [*inputs, mask]}
    if queries > 1:
        passes[AttentionGrad(False)] = [*inputs, grad, *Attention(False, True).reference(*inputs, mask), mask]
    for primitive, arrays in passes.items():
        exact = primitive.reference(*[x.astype(np.float64) for x in arrays])
        for got, wanted in zip(run_kernel(primitive, arrays, FULLEST, False), exact, strict=True):
            place = 2.0**-7 if dtype == BF16 else 2.0**-10  # The gradient reads the rounded output.
            np.testing.assert_allclose(got.astype(np.float64), wanted, atol=place * np.abs(wanted).max())


def test_max_pooling_and_its_gradient():
    pool, x = MaxPool(window(1), (2, 2)), normal(2, 19, 5, 4)
    check_rounded_once(pool, [x], BF16, FULLEST, True)
    check_rounded_once(MaxPoolGrad(pool, x.shape), pool.reference(x), BF16, FULLEST, True)


@pytest.mark.parametrize(
    ("target", "dtype", "instruction"),
    [
        (TARGETS["avx512"].extended("avx512bf16"), BF16, r"vdpbf16ps\t.*zmm"),
        (TARGETS["neon"].extended("bf16"), BF16, r"bfdot\tv"),
        (TARGETS["avx2"], F16, r"vcvtph2ps\t.*ymm"),
        (TARGETS["neon"], F16, r"fcvtl\tv"),
    ],
    ids=str,
)
def test_products_use_the_instructions_that_a_cpu_has(target, dtype, instruction):
    program, _, _ = lower(Linear(), [normal(8, 32).astype(dtype), normal(16, 32).astype(dtype)], target, True)
    assert re.search(instruction, jit.assembly(program.steps[-1].action, target))
