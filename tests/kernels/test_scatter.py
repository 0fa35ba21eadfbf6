"""The kernels that gather, scatter and mask, at sizes that leave remainders and span several tasks."""

import numpy as np
import pytest

from tenon.core.errors import OperationError, RangeError
from tenon.prims.indexing import Bounds, CheckIndex, Put, Ravel, Take, Unravel
from tenon.prims.scatter import Compress, Gather, Refill, Scatter
from tenon.prims.strided import OverlapAdd, Slide
from tests.kernels.harness import check_kernel, normal, run_kernel

WRAPPING = Bounds(wraps=True)
MASK = normal(3, 7, 5) > 0


def indices(*shape, low=0, high):
    return np.random.default_rng(shape).integers(low, high, shape)


CASES = {
    "gather along rows": (Gather(1), normal(131, 7), indices(130, 133, high=7)),
    "gather along columns": (Gather(0), normal(5, 301, order=(1, 0)), indices(67, 300, high=5)),
    "gather in the middle": (Gather(1), normal(3, 4, 5, 6), np.broadcast_to(indices(2, 9, 1, 5, high=4), (2, 9, 3, 5))),
    "gather a long vector": (Gather(0), normal(9), indices(20001, high=9)),
    "scatter along columns": (Scatter(0, "replace"), normal(5, 131), indices(301, 130, high=5), normal(301, 130)),
    **{
        f"scatter {combine}": (Scatter(1, combine), normal(3, 7), indices(3, 11, high=7), normal(3, 11, order=(1, 0)))
        for combine in ("sum", "prod", "amax", "amin")
    },
    "scatter NaN": (Scatter(0, "amax"), np.array([np.nan, 1]), np.array([0, 1, 1]), np.array([2, np.nan, 3])),
    "scatter booleans": (Scatter(2, "sum"), MASK, indices(3, 7, 2, high=5), MASK[..., :2]),
    "take over two axes": (Take(1, WRAPPING, 2), normal(3, 4, 5, order=(2, 1, 0)), indices(6001, low=-20, high=20)),
    "put one value": (
        Put(0, True, WRAPPING, 2),
        normal(2, 3, 19),
        indices(5, low=-6, high=6),
        np.broadcast_to(np.float32(2), (5, 19)),
    ),
    "wrap indices": (CheckIndex(5, wraps=True), indices(16387, low=-5, high=5)),
    "ravel": (Ravel((3, 4), (WRAPPING,) * 2), indices(7, 1, low=-3, high=3), indices(5, low=-4, high=4)),
    "unravel": (Unravel((3, 4, 5)), indices(3, 7, high=60)),
    "compress exactly": (Compress(int(MASK.sum())), normal(3, 7, 5, order=(2, 0, 1)), MASK),
    "compress and pad": (Compress(101), normal(3, 7, 5), MASK),
    "compress and cut": (Compress(3), normal(3, 7, 5), MASK),
    "refill": (Refill(), normal(3, 7, 5, order=(1, 0, 2)), MASK, normal(int(MASK.sum()))),
    "compress in several tasks": (Compress(20_000), normal(3, 12_001), normal(12_001, 3).T > 0),
    "compress under a broadcast mask": (Compress(17_000), normal(17_001), np.broadcast_to(True, 17_001)),
    "refill in several tasks": (Refill(), normal(3, 12_001), normal(12_001, 3).T > 0, normal(40_000)[::2]),
    "overlap-add": (OverlapAdd(Slide(0, 5, 2), (24, 3)), normal(10, 3, 5)),
    "overlap-add long windows": (OverlapAdd(Slide(1, 35, 1), (3, 37)), normal(3, 3, 35)),
}


@pytest.mark.parametrize("specialise", [False, True])
@pytest.mark.parametrize("name", CASES)
def test_a_kernel_matches_its_reference(name, specialise, target):
    primitive, *arrays = CASES[name]
    check_kernel(primitive, arrays, target, specialise)


@pytest.mark.parametrize("bad", [-1, 7, 2**63 - 1, -(2**63)])
def test_an_index_out_of_range_is_found_in_any_task(bad, target):
    index = indices(40001, high=7)
    index[-1] = bad
    with pytest.raises(RangeError, match=f"index {bad} is out of range for size 7"):
        run_kernel(Scatter(0, "sum"), [normal(7), index, normal(40001)], target, False)


def test_a_source_that_runs_out_is_refused_without_reading_past_it(target):
    with pytest.raises(OperationError, match=f"holds in {MASK.sum()} places, but source has only 3"):
        run_kernel(Refill(), [normal(3, 7, 5), MASK, normal(3)], target, False)
