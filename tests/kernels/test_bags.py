"""The kernels of embedding bags, at widths that do not fill a vector."""

import numpy as np
import pytest

from tenon.prims.embedding import BagArgMax, BagSum, RowProducts
from tests.kernels.harness import check_kernel, normal


@pytest.mark.parametrize(("size", "count", "width"), [(1, 1, 1), (40, 57, 19), (700, 23, 133)])
def test_bags(target, specialise, size, count, width):
    random = np.random.default_rng(0)
    table, indices, bags = (
        normal(11, width, order=[1, 0]),
        random.integers(11, size=size),
        random.integers(count, size=size),
    )
    check_kernel(BagSum(count), [table, indices, bags, normal(size)], target, specialise)
    check_kernel(RowProducts(), [table, indices, normal(count, width), bags], target, specialise)
    ties, ascending = np.round(table), np.sort(bags)
    ties[3:5, 0], ascending[1::5] = np.nan, count
    check_kernel(BagArgMax(count), [ties, indices, ascending], target, specialise)
