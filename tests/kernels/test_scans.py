"""The scan and search kernels at awkward sizes, and the vectorised sort, against plain NumPy."""

import numpy as np
import pytest

import tenon
from tenon.prims.scans import CumExtreme, CumProd, CumSum, Recurrence
from tenon.prims.search import CountBelow
from tests.kernels.harness import check_kernel, normal


@pytest.mark.parametrize(("shape", "axis"), [((3, 37), 1), ((2, 5, 19), 1), ((1, 32), 0), ((900, 21), 1)], ids=str)
def test_scans(target, specialise, shape, axis):
    x, ties = normal(*shape, order=list(reversed(range(len(shape))))), np.round(normal(*shape))
    ties.flat[7] = np.nan
    for primitive, arrays in [
        (CumSum(axis), [(x * 9).astype(np.int64)]),
        (CumProd(axis), [x]),
        (Recurrence(axis), [x / 2, normal(*shape)]),
        (CumExtreme(axis, True), [ties]),
    ]:
        check_kernel(primitive, arrays, target, specialise)


@pytest.mark.parametrize("is_inclusive", [False, True])
@pytest.mark.parametrize(("rows", "edges", "values"), [(1, 1, 3), (3, 8, 5), (2, 13, 4100)])
def test_search(target, specialise, is_inclusive, rows, edges, values):
    sought = np.round(normal(rows, values))
    sought[0, 0] = np.nan
    check_kernel(CountBelow(is_inclusive), [np.sort(np.round(normal(rows, edges))), sought], target, specialise)


@pytest.mark.parametrize("dtype", ["float32", "float16", "int8", "int32", "uint32", "bool"])
def test_long_rows_rank_as_a_stable_sort_does(dtype):
    array = np.round(normal(3, 700) * 3).astype(np.int64).astype(dtype)
    if "float" in dtype:
        array[:, :6] = [np.nan, -0.0, np.inf, -np.nan, 0.0, -np.inf]
    order, x = np.argsort(array, kind="stable"), tenon.from_numpy(array)
    np.testing.assert_array_equal(x.argsort().numpy(), order)
    np.testing.assert_array_equal(x.topk(9, largest=False).indices.numpy(), order[:, :9])
    for k in (1, 350, 700):
        np.testing.assert_array_equal(x.kthvalue(k).indices.numpy(), order[:, k - 1])
