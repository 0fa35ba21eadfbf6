"""Elementwise loops, reductions, copies, indexing and random bits against their references."""

import numpy as np
import pytest

from tenon.core import dtypes
from tenon.core.dispatch import run_quietly
from tenon.core.errors import RangeError
from tenon.core.spec import Spec
from tenon.prims import normalization, pointwise, softmax
from tenon.prims.creation import Fill, Iota
from tenon.prims.indexing import CheckIndex, Put, Take
from tenon.prims.random import RandomBits
from tenon.prims.reduction import ArgExtreme, Max, Min, Prod, Sum
from tenon.prims.views import Concat, Paste, Select, Slice, Spread
from tests.kernels.harness import check_kernel, normal, run_kernel

EDGES = [0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 3.0, 7.0, 8.0, 64.0, 100.0, -128.0]
STEPS = [step for step in vars(pointwise).values() if isinstance(step, pointwise.Pointwise)]


def edge_values(dtype):
    if dtype.is_floating_point:
        return np.array([*EDGES, np.nan, np.inf, -np.inf, 1e-40, 1e30], dtype._numpy)
    return np.array(EDGES).astype(np.int64).astype(dtype._numpy)


@pytest.mark.parametrize("dtype", [dtypes.bool_, dtypes.uint8, dtypes.int64, dtypes.float32, dtypes.float64], ids=str)
def test_every_elementwise_step_on_edge_values(dtype, target):
    values, tested = edge_values(dtype), 0
    for step in STEPS:
        is_binary = getattr(step.reference, "nin", len(step._derivatives)) == 2
        arrays = [values[:, None], values] if is_binary else [values]
        specs = [Spec(array.shape, dtype) for array in arrays]
        if dtype._kind in step._kinds and step.has_kernel(specs, [step.shape(*specs)]):
            (got,), wanted = run_kernel(step, arrays, target, True), run_quietly(step.reference, *arrays)
            np.testing.assert_allclose(got, wanted, rtol=1e-6, atol=1e-44, err_msg=step.name)
            if dtype.is_floating_point and step.name not in ("maximum", "minimum", "relu"):  # NumPy's pick either zero.
                np.testing.assert_array_equal(np.signbit(got[got == 0]), np.signbit(wanted[got == 0]), step.name)
            tested += 1
    assert tested >= 12


@pytest.mark.parametrize("source", [dtypes.bool_, dtypes.int8, dtypes.uint32, dtypes.float32], ids=str)
def test_casts(source, target):
    values = np.abs(np.array(EDGES[:-1] * 3)).astype(source._numpy)
    for dtype in (dtypes.bool_, dtypes.uint8, dtypes.int16, dtypes.int32, dtypes.uint64, dtypes.float64):
        np.testing.assert_array_equal(
            run_kernel(pointwise.Cast(dtype), [values], target, True)[0], values.astype(dtype._numpy)
        )


@pytest.mark.parametrize("length", [3, 5, 9, 17, 33])
def test_narrowing_into_a_tail_of_one_lane(length, target):
    for source, dtype in [("i8", dtypes.int32), ("i8", dtypes.uint8), ("i4", dtypes.int16), ("f8", dtypes.float32)]:
        check_kernel(pointwise.Cast(dtype), [np.arange(1, length + 1).astype(source)], target, True)


INDEX = np.array([[4, 0, 4], [2, 6, 0]])
LABELS = np.arange(9).reshape(9, 1) * 8

CASES = {
    "a long line": (pointwise.add, normal(40001), normal(40001)),
    "a scalar": (pointwise.mul, normal(), normal()),
    "broadcast": (pointwise.sub, normal(7, 1, 19), normal(5, 1)),
    "opposite orders": (pointwise.add, normal(37, 45), normal(37, 45, order=(1, 0))),
    "gathered": (pointwise.add, normal(9, 70)[::-1, ::2], normal(35)[::-1]),
    "where": (pointwise.select, normal(5, 33) > 0, normal(5, 33), normal()),
    "fill": (Fill((3, 21)), normal()),
    "to channels first": (Fill((2, 35, 9, 11)), normal(2, 35, 9, 11, order=(0, 2, 3, 1))),
    "transposed bytes": (Fill((70, 50)), normal(70, 50, dtype=np.int8, order=(1, 0))),
    "transposed doubles": (Fill((70, 50)), normal(70, 50, dtype=np.float64, order=(1, 0))),
    "sum of all": (Sum((0, 1)), normal(331, 457) + 1),
    "sum of rows": (Sum((1,)), normal(13, 67)),
    "sum of short rows": (Sum((1,)), normal(130, 3)),
    "sum of long rows": (Sum((1,)), normal(2, 70001) + 1),
    "sum of columns": (Sum((0,)), normal(3001, 77)),
    "sum around the channels": (Sum((0, 2, 3)), normal(9, 5, 67, 71) + 1),
    "sum of one": (Sum((1,)), normal(20, 1)),
    "sum of a broadcast": (Sum((0,)), np.broadcast_to(normal(1, 20), (50, 20))),
    "sum of integers": (Sum((0,)), np.arange(999)),
    "product": (Prod((1,)), normal(4, 19)),
    "max with a NaN": (Max((1,)), np.where(normal(9, 50) > 2, np.float32("nan"), normal(9, 50) - 9)),
    "min of integers": (Min((0, 2)), np.arange(1, 400).reshape(3, 7, 19)),
    "any": (Max((1,)), normal(9, 50) > 2),
    "argmax with ties": (ArgExtreme(1, True), normal(9, 50).round()),
    "argmin down columns": (ArgExtreme(0, False), normal(50, 19).round()),
    "softmax": (softmax.Softmax(1), normal(9, 77) * 30),
    "softmax down columns": (softmax.Softmax(1), normal(3, 11, 21)),
    "softmax of a hidden row": (softmax.Softmax(1, masked=True), np.array([[-np.inf] * 3, [0, 1, -np.inf]], "f")),
    "log softmax": (softmax.LogSoftmax(1), normal(5, 5001)),
    "cross entropy": (normalization.CrossEntropy(1), normal(9, 77), LABELS),
    "layer norm with an offset": (normalization.Standardize((1,), 1e-5), normal(9, 77) + 20),
    "batch norm": (normalization.Standardize((0, 2, 3), 1e-5), normal(4, 19, 5, 7)),
    "its gradient": (normalization.StandardizeGrad((1,), 1e-5), normal(9, 77), normal(9, 77) ** 2, normal(9, 1) ** 2),
    "concat": (Concat(1), normal(5, 3), normal(5, 40, order=(1, 0))),
    "paste": (Paste(Slice(1, 2, 5, 3)), normal(4, 20), normal(4, 5)),
    "paste and add": (Paste(Select(0, 1), accumulate=True), normal(4, 20), normal(20)),
    "spread": (Spread(Slice(0, 3, 2, -1), (5, 19)), normal(2, 19)),
    "take rows": (Take(0), normal(7, 37), INDEX),
    "take elements": (Take(1), normal(5, 7), INDEX),
    "put rows": (Put(0, accumulate=False), normal(7, 37), INDEX, normal(2, 3, 37)),
    "add elements": (Put(1, accumulate=True), normal(5, 7), INDEX, normal(5, 2, 3)),
    "wrapped indices": (CheckIndex(7, wraps=True), INDEX - 7),
    "random bits": (RandomBits((3, 6001)), np.array([-12345678901234, 2**32 - 7])),
    "iota": (Iota(37, 1),),
}


@pytest.mark.parametrize("name", CASES)
def test_kernel_matches_reference(name, target, specialise):
    primitive, *arrays = CASES[name]
    check_kernel(primitive, arrays, target, specialise)


@pytest.mark.parametrize("bad", [7, -1, 2**62, -(2**63)])
def test_an_index_out_of_range_is_refused_before_any_access(bad, target):
    index = np.array([0, bad, 9])
    with pytest.raises(RangeError, match=f"index {bad} is out of range for size 7"):
        run_kernel(Take(0), [normal(7, 37), index], target, False)
    with pytest.raises(RangeError, match=f"index {bad} is out of range for size 7"):
        run_kernel(Put(0, accumulate=True), [normal(7, 37), index, normal(3, 37)], target, False)


def test_philox_gives_the_published_answer_for_a_zero_key_and_counter(target):
    (words,) = run_kernel(RandomBits((64,)), [np.zeros(2, np.int64)], target, True)
    assert words[::16].tolist() == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]


@pytest.mark.parametrize(("shape", "axes"), [((1 << 24,), (0,)), ((1 << 20, 2), (0,))])
def test_long_sums_stay_accurate(shape, axes, target):
    (total,) = run_kernel(Sum(axes), [np.full(shape, 0.1, np.float32)], target, False)
    np.testing.assert_allclose(total, shape[0] * float(np.float32(0.1)), rtol=3e-6)


@pytest.mark.parametrize("name", ["exp", "expm1", "log", "log1p", "tanh", "erf", "sigmoid", "sin", "cos"])
def test_vector_functions_are_within_three_ulps(name, target):
    step = getattr(pointwise, name)
    everywhere = np.arange(0, 2**32, 30011, dtype=np.uint64).astype(np.uint32).view(np.float32)
    x = np.concatenate([everywhere, np.linspace(-12, 12, 100_001, dtype=np.float32)])
    (got,) = run_kernel(step, [x], target, False)
    with np.errstate(all="ignore"):
        exact = step.reference(x.astype(np.float64))
        rounded = exact.astype(np.float32)
        is_ordinary = np.isfinite(rounded) & ((np.abs(exact) > 1e-37) | (name != "sigmoid"))
        ulps = np.abs(got - exact)[is_ordinary] / np.spacing(np.abs(rounded[is_ordinary]))
    np.testing.assert_allclose(got[~is_ordinary], rounded[~is_ordinary], atol=1e-37)
    assert ulps.max() <= 3
