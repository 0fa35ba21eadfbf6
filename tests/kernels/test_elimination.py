"""The kernels for stacks of small matrices, against their references."""

import numpy as np
import pytest

from tenon.prims.linalg.lu import Eliminate
from tenon.prims.linalg.triangular import Substitute
from tests.kernels.harness import check_kernel, normal


@pytest.mark.parametrize("shape", [(3, 1, 1), (5, 19, 19), (4, 7, 35), (4, 35, 7), (9, 32, 32)], ids=str)
def test_elimination(target, specialise, shape):
    a = normal(*shape, dtype=np.float64, order=[0, 2, 1])
    a[1, :, 0], a[2, -1, -1] = 0, np.nan
    check_kernel(Eliminate(), [a], target, specialise)


@pytest.mark.parametrize(("size", "sides"), [(1, 1), (19, 1), (19, 37), (5, 3)])
@pytest.mark.parametrize(("is_upper", "is_unit"), [(False, True), (True, False)])
def test_substitution(target, specialise, size, sides, is_upper, is_unit):
    a = normal(7, size, size, order=[0, 2, 1]) / 4 + 2 * np.eye(size, dtype=np.float32)
    check_kernel(Substitute(is_upper, is_unit), [a, normal(7, size, sides, order=[0, 2, 1])], target, specialise)
