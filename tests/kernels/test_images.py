"""The kernels that resize, pad, pool and warp images, at awkward sizes."""

import numpy as np
import pytest

from tenon.kernels.warping import Filter
from tenon.prims.padding import Pad, PadGrad
from tenon.prims.pooling import BoxMax
from tenon.prims.resampling import Resample
from tenon.prims.stencils import Boxes, Cover, Filtered, Nearest
from tenon.prims.warping import Sample, Slopes, Splat
from tests.kernels.harness import check_kernel, normal, run_kernel

STENCILS = [
    Boxes(11, 4, 2, 3, 1),
    Cover(11, 3),
    Nearest(11, 4, None, True),
    Filtered(11, 24, None, "cubic", False, False),
    Filtered(11, 4, None, "linear", False, True),
]
MODES = [("bilinear", "zeros", 2), ("nearest", "zeros", 3), ("bicubic", "reflection", 2), ("bilinear", "zeros", 3)]


@pytest.mark.parametrize(("outer", "inner"), [(1, 1), (37, 1), (19, 3), (2, 77), (3, 1061)])
def test_resample(target, specialise, outer, inner):
    for stencil in STENCILS:
        check_kernel(Resample(1, stencil), [normal(outer, stencil.size, inner)], target, specialise)
        check_kernel(Resample(1, stencil, True), [normal(outer, stencil.count, inner)], target, specialise)


def test_resample_long_rows_and_channels_last(target, specialise):
    check_kernel(Resample(1, Cover(9001, 7001)), [normal(9, 9001, dtype=np.float64)], target, specialise)
    check_kernel(Resample(3, STENCILS[3]), [normal(2, 9, 3, 11, order=[0, 2, 3, 1])], target, specialise)


@pytest.mark.parametrize("mode", ["reflect", "replicate", "circular"])
@pytest.mark.parametrize("order", [None, [0, 2, 3, 1]])
def test_pad(target, specialise, mode, order):
    pad = Pad(mode, ((0, 0), (0, 0), (4, 1), (2, 18)))
    check_kernel(pad, [normal(2, 3, 5, 19, order=order)], target, specialise)
    check_kernel(PadGrad(pad), [normal(2, 3, 10, 39, order=order)], target, specialise)


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_box_max_stays_inside_whatever_its_bounds(target, specialise, dtype):
    starts = [np.random.default_rng(count).integers(-3, 8, (3, count)) for count in (2, 3, 4)]
    bounds = [end for start in starts for end in (start, start + 4)]
    check_kernel(BoxMax((1, 2, 1)), [normal(3, 5, 6, 7, dtype=dtype), *bounds], target, specialise)


@pytest.mark.parametrize(("mode", "padding", "rank"), MODES)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_warp(target, specialise, mode, padding, rank, dtype):
    x, values = normal(2, 9, *(3, 4, 5)[-rank:], dtype=dtype), normal(2, 9, 67, dtype=dtype)
    coordinates = list(normal(rank, 2, 67, dtype=dtype) * 3 + 1)
    filter = Filter(mode, padding, False, (0, 1, 0)[:rank] if dtype is np.float64 else (0,) * rank)
    check_kernel(Sample(filter), [x, *coordinates], target, specialise)
    check_kernel(Splat(filter, x.shape), [values, *coordinates], target, specialise)
    check_kernel(Slopes(filter), [x, values, *coordinates], target, specialise)


@pytest.mark.parametrize("channels", [3, 41])
def test_splat_of_few_and_of_many_channels(target, specialise, channels):
    splat = Splat(Filter("bilinear", "zeros", True, (0, 0)), (2, channels, 4, 5))
    check_kernel(splat, [normal(2, channels, 19), *(normal(2, 2, 19) * 3 + 1)], target, specialise)


@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
def test_wild_coordinates_stay_inside(target, padding):
    x, wild = normal(1, 1, 3, 4), np.array([[np.nan, np.inf, -np.inf, 1e30, -3e9, 2**31]], np.float32)
    filter, coordinates = Filter("bicubic", padding, True, (0, 0)), [wild, wild[:, ::-1]]
    (values,) = run_kernel(Sample(filter), [x, *coordinates], target, specialise=False)
    assert np.isnan(values[0, 0, :3]).all()
    assert run_kernel(Splat(filter, x.shape), [values, *coordinates], target, specialise=False)[0].shape == x.shape
