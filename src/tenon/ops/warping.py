"""Sampling images on a grid of coordinates, and the grids of affine maps."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from tenon.core.dims import Shape, require
from tenon.core.dispatch import Call
from tenon.core.dtypes import DType
from tenon.core.errors import ArgumentError, DTypeError, ShapeError, UnsupportedError
from tenon.core.spec import Spec
from tenon.core.tensor import Tensor
from tenon.kernels.warping import Filter
from tenon.ops.arguments import as_ints, owned
from tenon.ops.products import matmul
from tenon.ops.rearranging import stack
from tenon.ops.registry import functional
from tenon.ops.windows import check_gradient
from tenon.prims.arithmetic import widen
from tenon.prims.pointwise import cast
from tenon.prims.tabulated import Tabulated
from tenon.prims.views import Select, reshape, transposed
from tenon.prims.warping import Sample, ToPixels, ToPixelsGrad

MODES = ("bilinear", "nearest", "bicubic")
PADDINGS = ("zeros", "border", "reflection")


@functional()
def grid_sample(
    input: Tensor, grid: Tensor, mode: str = "bilinear", padding_mode: str = "zeros", align_corners: bool | None = None
) -> Tensor:
    """Read `(batch, channels, [depth,] height, width)` at the points of `grid`, `(batch, ..., 2 or 3)`.

    A point is `(x, y[, z])`, where -1 and 1 are the image's edges or, with `align_corners`, the centres of its outer
    pixels. `mode` is `"bilinear"`, `"nearest"` or, for two axes, `"bicubic"`. Outside the image lie `"zeros"`, its
    `"border"` repeated, or its `"reflection"`.
    """
    warp = _Warp(input, grid, mode, padding_mode, bool(align_corners))
    return owned(reshape(cast(warp.sample(widen(input), *warp.pixels), input.dtype), warp.shape))


def grid_sample_gradients(
    grad: Tensor, input: Tensor, grid: Tensor, mode: str, padding_mode: str, align_corners: bool, wants_input: bool
) -> tuple[Tensor | None, Tensor]:
    """Return the gradients of `grid_sample` for its input, if that is wanted, and for its grid."""
    warp = _Warp(input, grid, mode, padding_mode, align_corners)
    check_gradient(grad, warp.shape, input)
    call = Call([widen(input), *warp.pixels], None, [wants_input, *[True] * len(warp.pixels)])
    by_input, *by_pixels = warp.sample.gradient(reshape(widen(grad), (*input.shape[:2], warp.points)), call)
    axes = zip(by_pixels, warp.axes, strict=True)
    by_grid = stack([ToPixelsGrad(warp.to_pixels)(share, *axis) for share, axis in axes][::-1], -1)  # type: ignore[arg-type]
    return None if by_input is None else cast(by_input, input.dtype), reshape(cast(by_grid, grid.dtype), grid.shape)


class _Warp:
    """The checked arguments of `grid_sample`, with the coordinates in the order of the input's axes."""

    def __init__(self, input: Tensor, grid: Tensor, mode: str, padding_mode: str, align_corners: bool) -> None:
        for argument, value, choices in (("mode", mode, MODES), ("padding_mode", padding_mode, PADDINGS)):
            if value not in choices:
                raise ArgumentError(f"{argument} must be one of {choices}, but got {value!r}")
        shape, rank = input._spec.shape, input.ndim - 2
        if rank not in (2, 3) or grid.ndim != input.ndim or (grid.shape[0], grid.shape[-1]) != (shape[0], rank):
            raise ShapeError(
                f"input {shape} and grid {grid._spec.shape} must be (batch, channels, [depth,] height, width) "
                "and (batch, [layers,] rows, columns, 2 or 3)"
            )
        require(0 not in shape[2:], lambda: f"input {shape} has an empty spatial dimension")
        if not input.dtype.is_floating_point or (mode == "bicubic" and rank == 3):
            raise UnsupportedError(f"mode {mode!r} is not defined for input {shape} of {input.dtype}")
        if grid.dtype is not input.dtype:
            raise DTypeError(f"input is {input.dtype}, but grid is {grid.dtype}")
        self.shape, self.points = (*shape[:2], *grid.shape[1:-1]), math.prod(grid.shape[1:-1])
        # A cubic filter pads each of its taps. The others move the point inside, and then need no padding.
        of_points, of_taps = ("zeros", padding_mode) if mode == "bicubic" else (padding_mode, "zeros")
        self.sample = Sample(Filter(mode, of_taps, align_corners, (0,) * rank))
        flat = reshape(widen(grid), (shape[0], self.points, rank))
        self.to_pixels = ToPixels(of_points, align_corners)
        self.axes = [(Select(2, at).cut(flat), cast(shape[-1 - at] - 1, flat.dtype)) for at in reversed(range(rank))]
        self.pixels = [self.to_pixels(*axis) for axis in self.axes]


@functional()
def affine_grid(theta: Tensor, size: Sequence[int], align_corners: bool | None = None) -> Tensor:
    """Return the grid for `grid_sample` of the maps `theta`, `(batch, 2, 3)` or `(batch, 3, 4)`, at image `size`."""
    shape = _grid_shape(size)
    rank = shape[-1]
    if not theta.dtype.is_floating_point or theta.shape[-2:] != (rank, rank + 1) or theta.ndim != 3:
        raise ArgumentError(f"theta must be floats of (batch, {rank}, {rank + 1}), not {theta.dtype} of {theta.shape}")
    require(theta.shape[0] == shape[0], lambda: f"theta {theta._spec.shape} and size {size} differ in their batch")
    return owned(reshape(matmul(_points(shape, bool(align_corners), theta.dtype), transposed(theta)), shape))


def affine_grid_gradient(grad: Tensor, size: Sequence[int], align_corners: bool) -> Tensor:
    """Return the gradient of `affine_grid`."""
    check_gradient(grad, shape := _grid_shape(size))
    points = _points(shape, align_corners, grad.dtype)
    return matmul(transposed(reshape(grad, (shape[0], points.shape[0], shape[-1]))), points)


def _grid_shape(size: Sequence[int]) -> Shape:
    sizes = as_ints([size], "size")
    if len(sizes) not in (4, 5):
        raise UnsupportedError(f"size must be (batch, channels, [depth,] height, width), but is {sizes}")
    for each in sizes:
        require(each >= 1, lambda: f"size {sizes} must be positive", ArgumentError)
    return sizes[0], *sizes[2:], len(sizes) - 2


def _points(shape: Shape, align_corners: bool, dtype: DType) -> Tensor:
    sizes = shape[1:-1]
    return Tabulated(Spec((math.prod(sizes), len(sizes) + 1), dtype), _pixel_centres, (sizes, align_corners))()


def _pixel_centres(sizes: Shape, align_corners: bool) -> np.ndarray:
    """Return `(x, y[, z], 1)` for each pixel."""
    axes = ((2 * np.arange(size) + 1 - size) / max(size - align_corners, 1) for size in sizes)
    return np.stack(np.broadcast_arrays(*reversed(np.ix_(*axes)), 1.0), -1)
