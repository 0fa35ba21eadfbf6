"""The product with compressed rows: empty and very long rows, and widths that do not fill a block."""

import numpy as np
import pytest

from tenon.prims.compressed import CompressedProduct
from tests.kernels.harness import check_kernel, normal, run_kernel

LENGTHS = [0, 3, 0, 0, 17, 1, 2500, 16, 0]


@pytest.mark.parametrize(
    ("height", "width", "index", "dtype"),
    [(11, 1, np.int32, np.float32), (11, 19, np.int64, np.float64), (2100, 133, np.int32, np.float32)],
)
def test_products(target, height, width, index, dtype):
    edges = np.cumsum([0, *LENGTHS]).astype(index)
    columns = np.random.default_rng(0).integers(height, size=edges[-1]).astype(index)
    arrays = [edges, columns, normal(len(columns), dtype=dtype), normal(height, width, dtype=dtype)]
    check_kernel(CompressedProduct(), arrays, target, specialise=False)


@pytest.mark.parametrize("width", [1, 19])
def test_indices_that_changed_after_their_check_stay_inside(target, width):
    edges, columns = np.array([0, 2**40, -5, 3, 1, 4]), np.array([-1, 2**50, 1, 7])
    arrays = [edges, columns, np.ones(4), np.ones((3, width))]
    for at_end in (True, False):
        (result,) = run_kernel(CompressedProduct(), arrays, target, False, at_end)
        assert ((result >= 0) & (result <= 4)).all()
