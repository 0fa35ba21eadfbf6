"""Average pooling, with windows of a given size or adapted to a number of outputs. Sums run one axis at a time."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

from tenon.core import dtypes
from tenon.core.dims import require
from tenon.core.errors import ArgumentError, OperationError, ShapeError, UnsupportedError
from tenon.core.tensor import Tensor
from tenon.ops.pool_windows import OutputSize, adaptive_windows, sliding_windows
from tenon.ops.pooling import max_pool1d, max_pool2d, max_pool3d
from tenon.ops.registry import functional
from tenon.ops.windows import PerAxis, check_gradient, per_axis, spatial_sizes
from tenon.prims.arithmetic import promote, where, widen
from tenon.prims.creation import Iota
from tenon.prims.pointwise import cast, floor_divide, fmod, maximum, minimum
from tenon.prims.reduction import mean
from tenon.prims.resampling import Stencil, resample
from tenon.prims.stencils import Boxes


@functional()
def avg_pool1d(
    input: Tensor,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    """Return the mean of each window of `([batch,] channels, length)`, as `avg_pool2d` does."""
    return sliding_means(input, 1, kernel_size, stride, padding, ceil_mode, count_include_pad).of(input)


@functional()
def avg_pool2d(
    input: Tensor,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """Return the mean of each window of `([batch,] channels, height, width)`.

    Padding counts as zeros if `count_include_pad`, but what `ceil_mode` lets hang past it never counts.
    `divisor_override` replaces the count.
    """
    means = sliding_means(input, 2, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override)
    return means.of(input)


@functional()
def avg_pool3d(
    input: Tensor,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """Return the mean of each window of `([batch,] channels, depth, height, width)`, as `avg_pool2d` does."""
    means = sliding_means(input, 3, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override)
    return means.of(input)


@functional()
def adaptive_avg_pool1d(input: Tensor, output_size: OutputSize) -> Tensor:
    """Return the means of `output_size` windows that cover the last axis, as `adaptive_avg_pool2d` does."""
    return _adaptive_avg_pool(input, 1, output_size)


@functional()
def adaptive_avg_pool2d(input: Tensor, output_size: OutputSize) -> Tensor:
    """Return the means of `output_size` windows that cover the last two axes.

    Of `m` windows over `n` elements, window `i` runs from `floor(i n / m)` to `ceil((i + 1) n / m)`.
    """
    return _adaptive_avg_pool(input, 2, output_size)


@functional()
def adaptive_avg_pool3d(input: Tensor, output_size: OutputSize) -> Tensor:
    """Return the means of `output_size` windows that cover the last three axes, as `adaptive_avg_pool2d` does."""
    return _adaptive_avg_pool(input, 3, output_size)


@functional()
def lp_pool1d(
    input: Tensor, norm_type: float, kernel_size: PerAxis, stride: PerAxis | None = None, ceil_mode: bool = False
) -> Tensor:
    """Return the p-norm of each window of `([batch,] channels, length)`, as `lp_pool2d` does."""
    return _lp_pool(input, 1, norm_type, kernel_size, stride, ceil_mode)


@functional()
def lp_pool2d(
    input: Tensor, norm_type: float, kernel_size: PerAxis, stride: PerAxis | None = None, ceil_mode: bool = False
) -> Tensor:
    """Return `sum(x ** norm_type) ** (1 / norm_type)` over each window of `([batch,] channels, height, width)`.

    No absolute value is taken, unless `norm_type` is infinite. A window that hangs over the edge is scaled up as if it
    were full, and one whose sum is zero has no gradient.
    """
    return _lp_pool(input, 2, norm_type, kernel_size, stride, ceil_mode)


@functional()
def lp_pool3d(
    input: Tensor, norm_type: float, kernel_size: PerAxis, stride: PerAxis | None = None, ceil_mode: bool = False
) -> Tensor:
    """Return the p-norm of each window of `([batch,] channels, depth, height, width)`, as `lp_pool2d` does."""
    return _lp_pool(input, 3, norm_type, kernel_size, stride, ceil_mode)


class Means(NamedTuple):
    """The sums that `stencils` take over the last axes, divided by a number or a tensor."""

    stencils: Sequence[Stencil]
    divisor: Any

    def of(self, x: Tensor) -> Tensor:
        """Return the means of `x`. Those of integers are rounded towards zero."""
        return self._divided(resample(widen(x), self.stencils), x.dtype)

    def gradient(self, grad: Tensor, x: Tensor) -> Tensor:
        """Return the gradient of `of(x)`."""
        check_gradient(grad, (*x.shape[: -len(self.stencils)], *(each.count for each in self.stencils)), x)
        shares = self._divided(widen(grad), dtypes.widened(grad.dtype))
        return cast(resample(shares, self.stencils, is_transposed=True), grad.dtype)

    def _divided(self, totals: Tensor, dtype: dtypes.DType) -> Tensor:
        divisor = cast(self.divisor, totals.dtype)
        if dtype.is_floating_point:
            return cast(totals / divisor, dtype)
        return floor_divide(totals - fmod(totals, divisor), divisor)


def sliding_means(
    input: Tensor,
    rank: int,
    kernel_size: PerAxis,
    stride: PerAxis | None,
    padding: PerAxis,
    ceil_mode: bool,
    count_include_pad: bool,
    divisor_override: int | None = None,
) -> Means:
    """Return the average pooling that these settings ask of `input`."""
    if divisor_override == 0:
        raise OperationError("divisor_override must not be zero")
    kernel, window = sliding_windows(rank, kernel_size, stride, padding, 1, ceil_mode)
    sizes = spatial_sizes(input, rank)
    if not input.dtype.is_floating_point and input.dtype is not dtypes.int64:
        raise UnsupportedError(f"not defined for {input.dtype}")
    for size, taps in zip(sizes, kernel, strict=True) if rank == 3 else ():
        require(size >= taps, lambda: f"kernel_size {kernel} is larger than input {input._spec.shape}")
    befores, afters = zip(*window.padding, strict=True)
    boxes = list(map(Boxes, sizes, window.output_sizes(sizes, kernel), kernel, window.stride, befores))
    counts = (_count(boxes[axis], afters[axis], count_include_pad, rank - 1 - axis) for axis in range(rank))
    return Means(boxes, divisor_override or functools.reduce(operator.mul, counts))


def adaptive_means(input: Tensor, rank: int, output_size: OutputSize) -> Means:
    """Return the adaptive average pooling of `input` to `output_size`."""
    covers = adaptive_windows(input, rank, output_size)
    if 0 in input.shape[-rank:]:
        raise ShapeError(f"input {input._spec.shape} has an empty spatial dimension")
    divisor: Any = 1
    for trailing, cover in enumerate(reversed(covers)):
        if cover.count != 0 and cover.size % cover.count == 0:
            divisor = divisor * (cover.size // cover.count)
        else:
            starts, stops = cover.bounds(Iota(cover.count, trailing)())
            divisor = (stops - starts) * divisor
    return Means(covers, divisor)


def _count(boxes: Boxes, overhang: int, counts_padding: bool, trailing: int) -> Any:
    """Return how many taps count towards the mean of each window along an axis: a number, if all do."""
    margin = boxes.padding if counts_padding else 0
    if overhang <= margin:
        return boxes.taps
    starts = Iota(boxes.count, trailing)() * boxes.stride - boxes.padding
    return minimum(*promote(starts + boxes.taps, boxes.size + margin)) - maximum(*promote(starts, -margin))


def _adaptive_avg_pool(input: Tensor, rank: int, output_size: OutputSize) -> Tensor:
    if all(cover.count == 1 for cover in adaptive_windows(input, rank, output_size)):
        return cast(mean(widen(input), tuple(range(input.ndim - rank, input.ndim))), input.dtype)
    return adaptive_means(input, rank, output_size).of(input)


def _lp_pool(
    input: Tensor, rank: int, norm_type: float, kernel_size: PerAxis, stride: PerAxis | None, ceil_mode: bool
) -> Tensor:
    if norm_type == 0:
        raise ArgumentError("norm_type must not be zero")
    if math.isinf(norm_type):
        pool, sign = (max_pool1d, max_pool2d, max_pool3d)[rank - 1], 1 if norm_type > 0 else -1
        return pool(input.abs() * sign, kernel_size, stride, ceil_mode=ceil_mode) * sign
    powers = input**norm_type
    means = sliding_means(powers, rank, kernel_size, stride, 0, ceil_mode, True).of(powers)
    return (where(means == 0, 0, means) * math.prod(per_axis("kernel_size", kernel_size, rank, 1))) ** (1 / norm_type)
