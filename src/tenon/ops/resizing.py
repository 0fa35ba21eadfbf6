"""Resizing images by interpolation, and trading channels for pixels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

from tenon.core import dtypes
from tenon.core.dims import Shape, require
from tenon.core.errors import ArgumentError, ShapeError, UnsupportedError
from tenon.core.tensor import Tensor
from tenon.ops.arguments import as_int, as_ints, owned
from tenon.ops.average_pooling import adaptive_means
from tenon.ops.pool_windows import scaled_size
from tenon.ops.registry import functional
from tenon.ops.windows import PerAxis, check_gradient
from tenon.prims.arithmetic import widen
from tenon.prims.creation import copy
from tenon.prims.pointwise import cast, floor
from tenon.prims.resampling import Resample, Stencil, resample
from tenon.prims.stencils import Filtered, Nearest
from tenon.prims.views import permute, reshape

Factors: TypeAlias = float | Sequence[float]
"""One scale for every spatial axis, or one for each."""

# For each mode that blends its inputs, the filter and the number of spatial axes.
_BLENDING = {
    "linear": ("linear", 1),
    "bilinear": ("linear", 2),
    "trilinear": ("linear", 3),
    "bicubic": ("cubic", 2),
    "lanczos": ("lanczos", 2),
}
_UNALIGNED = ("nearest", "nearest-exact", "area")


@functional()
def interpolate(
    input: Tensor,
    size: PerAxis | None = None,
    scale_factor: Factors | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    """Resize the one to three spatial axes of `(batch, channels, ...)` to `size`, or by `scale_factor`.

    `"nearest"` takes the input under an output's left edge, `"nearest-exact"` the one under its centre, and `"area"`
    the mean of all that it covers. `"linear"`, `"bilinear"`, `"trilinear"`, `"bicubic"` and `"lanczos"` blend
    neighbours: `align_corners` lines up the centres of the corner pixels rather than the images' edges, and
    `antialias` widens the filter when shrinking. Outputs lie `1 / scale_factor` apart, unless `recompute_scale_factor`
    takes the step from the rounded sizes.
    """
    rank = input.ndim - 2
    if mode in _UNALIGNED and align_corners is not None:
        raise ArgumentError(f"mode {mode!r} takes no align_corners")
    if (size is None) == (scale_factor is None):
        raise ArgumentError("pass exactly one of size and scale_factor")
    if size is not None and recompute_scale_factor:
        raise ArgumentError("recompute_scale_factor has no meaning with size")
    given = _each("size", size, input) if scale_factor is None else _each("scale_factor", scale_factor, input)
    if antialias and (mode not in ("bilinear", "bicubic", "lanczos") or rank != 2):
        raise ArgumentError(f"antialias is for 'bilinear', 'bicubic' and 'lanczos' images, but mode is {mode!r}")
    if not (1 <= rank <= 3 if mode in _UNALIGNED else mode in _BLENDING and rank == _BLENDING[mode][1]):
        raise UnsupportedError(f"mode {mode!r} is not defined for input {input._spec.shape}")
    if mode == "lanczos" and (align_corners or not antialias):
        raise ArgumentError("mode 'lanczos' needs antialias=True, and cannot align corners")
    counts = as_ints([given], "size") if scale_factor is None else tuple(map(scaled_size, input.shape[2:], given))
    if mode == "area":
        return adaptive_means(input, rank, counts).of(input)
    scales = [None] * rank if scale_factor is None or recompute_scale_factor else given
    return Resize(input._spec.shape, counts, scales, mode, bool(align_corners), antialias).of(input)


@functional()
def upsample(
    input: Tensor,
    size: PerAxis | None = None,
    scale_factor: Factors | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
) -> Tensor:
    """Return `interpolate` of the same arguments. This is its old name."""
    return interpolate(input, size, scale_factor, mode, align_corners)


@functional()
def upsample_nearest(input: Tensor, size: PerAxis | None = None, scale_factor: Factors | None = None) -> Tensor:
    """Return `interpolate` in mode `"nearest"`."""
    return interpolate(input, size, scale_factor)


@functional()
def upsample_bilinear(input: Tensor, size: PerAxis | None = None, scale_factor: Factors | None = None) -> Tensor:
    """Return `interpolate` in mode `"bilinear"`, with the corners aligned."""
    return interpolate(input, size, scale_factor, "bilinear", True)


class Resize:
    """A checked request to resize the spatial axes of `shape` to `counts`, in a mode of `interpolate` but "area"."""

    def __init__(
        self,
        shape: Shape,
        counts: Shape,
        scales: Sequence[float | None],
        mode: str,
        align_corners: bool = False,
        antialias: bool = False,
    ) -> None:
        if not len(shape) - 2 == len(counts) == len(scales):
            raise ShapeError(f"input {shape} and output size {counts} must have {len(scales)} spatial axes")
        for size in (*shape[1:], *counts):
            require(size >= 1, lambda: f"cannot resize {shape} to {counts}: only the batch may be empty")
        self._shape, self._mode = (*shape[:2], *counts), mode
        self._axes = list(zip(shape[2:], counts, (scale and float(scale) for scale in scales), strict=True))
        self._options = align_corners, antialias

    def of(self, x: Tensor) -> Tensor:
        """Return `x` resized."""
        if x.dtype is dtypes.uint8 and self._mode in _BLENDING and len(self._axes) == 2:
            return self._of_bytes(x)
        if not x.dtype.is_floating_point and (x.dtype is not dtypes.uint8 or self._mode in _BLENDING):
            raise UnsupportedError(f"mode {self._mode!r} is not defined for {x.dtype}")
        return cast(resample(widen(x), self._stencils()), x.dtype)

    def gradient(self, grad: Tensor) -> Tensor:
        """Return the gradient of `of`."""
        check_gradient(grad, self._shape)
        if not grad.dtype.is_floating_point:
            raise UnsupportedError(f"not defined for {grad.dtype}")
        return cast(resample(widen(grad), self._stencils(), is_transposed=True), grad.dtype)

    def _stencils(self, is_fixed_point: bool = False) -> list[Stencil]:
        if self._mode not in _BLENDING:
            return [Nearest(*axis, self._mode == "nearest-exact") for axis in self._axes]
        return [Filtered(*axis, _BLENDING[self._mode][0], *self._options, is_fixed_point) for axis in self._axes]

    def _of_bytes(self, x: Tensor) -> Tensor:
        """As image libraries do, resize the rows and then the columns, and round to bytes after each."""
        levels = cast(x, dtypes.float32)
        for axis, stencil in zip((3, 2), reversed(self._stencils(is_fixed_point=True)), strict=True):
            if not stencil.is_identity:
                levels = floor(Resample(axis, stencil)(levels) + 0.5).clamp(0, 255)
        return cast(levels, dtypes.uint8)


def _each(argument: str, value: Any, input: Tensor) -> Sequence[Any]:
    rank = input.ndim - 2
    if not isinstance(value, tuple | list):
        return [value] * rank
    if len(value) != rank:
        raise ArgumentError(f"{argument} {value} must have an entry for each spatial axis of input {input._spec.shape}")
    return value


@functional(function=True)
def pixel_shuffle(input: Tensor, upscale_factor: int) -> Tensor:
    """Turn `(..., channels * r * r, height, width)` into `(..., channels, height * r, width * r)`."""
    leading, (channels, height, width), r = _blocks(input, upscale_factor, "upscale_factor")
    require(channels % (r * r) == 0, lambda: f"input {input._spec.shape} needs a multiple of {r * r} channels")
    channels //= r * r
    return _reorder(input, leading, (channels, r, r, height, width), (0, 3, 1, 4, 2), (channels, height * r, width * r))


@functional(function=True)
def pixel_unshuffle(input: Tensor, downscale_factor: int) -> Tensor:
    """Turn `(..., channels, height * r, width * r)` into `(..., channels * r * r, height, width)`."""
    leading, (channels, height, width), r = _blocks(input, downscale_factor, "downscale_factor")
    require(height % r == 0 == width % r, lambda: f"the sides of input {input._spec.shape} must be multiples of {r}")
    height, width = height // r, width // r
    return _reorder(input, leading, (channels, height, r, width, r), (0, 2, 4, 1, 3), (channels * r * r, height, width))


@functional(function=True, aliases=["native_channel_shuffle"])
def channel_shuffle(input: Tensor, groups: int) -> Tensor:
    """Cut the channels of `(batch, channels, ...)` into `groups` runs, and interleave those."""
    shape, groups = input._spec.shape, as_int(groups, "groups")
    if len(shape) < 3 or groups < 1 or shape[1] % groups != 0:
        raise ShapeError(f"input {shape} must be (batch, channels, ...), with channels that split into {groups} groups")
    split = (groups, shape[1] // groups, *shape[2:])
    return _reorder(input, shape[:1], split, (1, 0, *range(2, len(split))), shape[1:])


def _blocks(input: Tensor, factor: int, argument: str) -> tuple[Shape, Shape, int]:
    shape, factor = input._spec.shape, as_int(factor, argument)
    require(len(shape) >= 3, lambda: f"input must be (..., channels, height, width), but is {shape}")
    require(factor >= 1, lambda: f"{argument} must be positive, but got {factor}")
    return shape[:-3], shape[-3:], factor


def _reorder(x: Tensor, leading: Shape, split: Shape, order: Sequence[int], joined: Shape) -> Tensor:
    axes = (*range(len(leading)), *(len(leading) + axis for axis in order))
    return owned(reshape(copy(permute(reshape(x, (*leading, *split)), axes)), (*leading, *joined)))
