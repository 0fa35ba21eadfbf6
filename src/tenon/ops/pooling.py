"""Max and average pooling, with windows of a given size or adapted to a given number of outputs."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from tenon.core import dtypes
from tenon.core.dims import Dim, Shape
from tenon.core.errors import OperationError, ShapeError, UnsupportedError
from tenon.core.tensor import Tensor, from_array
from tenon.ops.arguments import owned
from tenon.ops.registry import functional
from tenon.ops.windows import PerAxis, as_images, as_plane, from_images, per_axis, plane_window
from tenon.prims.arithmetic import promote, where, widen
from tenon.prims.convolution import Convolution
from tenon.prims.creation import copy, full, positions
from tenon.prims.indexing import Take
from tenon.prims.pointwise import cast, floor_divide, fmod, maximum, minimum
from tenon.prims.pooling import MaxPool
from tenon.prims.reduction import Sum, mean
from tenon.prims.views import reshape
from tenon.prims.windows import Window

OutputSize: TypeAlias = int | Sequence[int | None]
"""The number of windows along every spatial axis, or along each. None keeps an axis as it is."""


@functional()
def max_pool1d(
    input: Tensor,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """Return the largest element of each window of `([batch,] channels, length)`, as `max_pool2d` does."""
    kernel, window = _geometry(1, kernel_size, stride, padding, dilation, ceil_mode)
    return _maxima(MaxPool(window, kernel)(_images(input, 1)), input, 1, return_indices)


@functional()
def max_pool2d(
    input: Tensor,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """Return the largest element of each window of `([batch,] channels, height, width)`, or NaN if it holds one.

    `stride` defaults to `kernel_size`. `ceil_mode` keeps a last window that hangs over the edge. `return_indices` adds
    a second result: each maximum's position in its flattened plane.
    """
    kernel, window = _geometry(2, kernel_size, stride, padding, dilation, ceil_mode)
    return _maxima(MaxPool(window, kernel)(_images(input, 2)), input, 2, return_indices)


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
    kernel, window = _geometry(1, kernel_size, stride, padding, 1, ceil_mode)
    return from_images(_average(_images(input, 1), kernel, window, count_include_pad), input, 1)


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
    if divisor_override == 0:
        raise OperationError("divisor_override must not be zero")
    kernel, window = _geometry(2, kernel_size, stride, padding, 1, ceil_mode)
    return from_images(_average(_images(input, 2), kernel, window, count_include_pad, divisor_override), input, 2)


@functional()
def adaptive_avg_pool1d(input: Tensor, output_size: OutputSize) -> Tensor:
    """Return the means of `output_size` windows that cover the last axis, as `adaptive_avg_pool2d` does."""
    return _adaptive_average(input, output_size, 1)


@functional()
def adaptive_avg_pool2d(input: Tensor, output_size: OutputSize) -> Tensor:
    """Return the means of `output_size` windows that cover the last two axes.

    Of `m` windows over `n` elements, window `i` runs from `floor(i n / m)` to `ceil((i + 1) n / m)`.
    """
    return _adaptive_average(input, output_size, 2)


@functional()
def adaptive_max_pool1d(input: Tensor, output_size: OutputSize, return_indices: bool = False) -> Any:
    """Return the maxima of the windows of `adaptive_avg_pool1d`, and with `return_indices` their positions."""
    return _adaptive_maxima(input, output_size, 1, return_indices)


@functional()
def adaptive_max_pool2d(input: Tensor, output_size: OutputSize, return_indices: bool = False) -> Any:
    """Return the maxima of the windows of `adaptive_avg_pool2d`, and with `return_indices` their positions."""
    return _adaptive_maxima(input, output_size, 2, return_indices)


def _images(input: Tensor, rank: int) -> Tensor:
    images = as_images(input, rank)
    if 0 in images._spec.shape[1:]:
        raise ShapeError(f"input {input._spec.shape} may be empty only in its batch dimension")
    return images


def _geometry(
    rank: int, kernel_size: PerAxis, stride: PerAxis | None, padding: PerAxis, dilation: PerAxis, ceil_mode: bool
) -> tuple[tuple[int, ...], Window]:
    kernel = per_axis("kernel_size", kernel_size, rank, 1)
    steps = kernel if stride is None or stride in ((), []) else per_axis("stride", stride, rank, 1)
    gaps = per_axis("dilation", dilation, rank, 1)
    pads = []
    for taps, step, gap, width in zip(kernel, steps, gaps, per_axis("padding", padding, rank, 0), strict=True):
        if width > taps // 2:
            raise OperationError(f"padding {padding} is more than half of kernel_size {kernel_size}")
        # Rounding up is the same as padding by almost a step more, so long as no window starts in the padding.
        pads.append((width, min(width + step - 1, gap * (taps - 1)) if ceil_mode else width))
    return as_plane(kernel), plane_window(steps, pads, gaps)


def _tiles(kernel: Shape) -> Window:
    return Window(kernel, ((0, 0), (0, 0)), (1, 1))


def _maxima(pooled: tuple[Tensor, Tensor], input: Tensor, rank: int, return_indices: bool) -> Any:
    values, places = from_images(pooled[0], input, rank), pooled[1]
    return (values, from_images(cast(places, dtypes.int64), input, rank)) if return_indices else values


def _average(images: Tensor, kernel: Shape, window: Window, counts_padding: bool, divisor: Any = None) -> Tensor:
    shape, dtype = images._spec
    if not dtype.is_floating_point and dtype is not dtypes.int64:
        raise UnsupportedError(f"not defined for {dtype}")
    wide = widen(images)
    totals = Convolution(window, shape[1])(wide, full((shape[1], 1, *kernel), 1, wide.dtype))
    if divisor is None:
        divisor = math.prod(_counts(shape, totals.shape, axis, kernel, window, counts_padding) for axis in (0, 1))
    divisor = cast(divisor, wide.dtype)
    return (
        cast(totals / divisor, dtype)
        if dtype.is_floating_point
        else floor_divide(totals - fmod(totals, divisor), divisor)
    )


def _counts(shape: Shape, outputs: Shape, axis: int, kernel: Shape, window: Window, counts_padding: bool) -> Any:
    """Return how many taps count towards the mean of each window along a spatial axis: a number, if all do."""
    before, after = window.padding[axis]
    margin = before if counts_padding else 0
    if after <= margin:
        return kernel[axis]
    starts = positions(outputs, 2 + axis) * window.stride[axis] - before
    return minimum(*promote(starts + kernel[axis], shape[2 + axis] + margin)) - maximum(*promote(starts, -margin))


def _output_sizes(images: Tensor, output_size: OutputSize, rank: int) -> Shape:
    if not images.dtype.is_floating_point:
        raise UnsupportedError(f"not defined for {images.dtype}")
    if not isinstance(output_size, tuple | list):
        return as_plane(per_axis("output_size", output_size, rank, 0))  # type: ignore[arg-type]
    if len(output_size) != rank:
        raise OperationError(f"output_size must be one int or a tuple of {rank}, but got {output_size}")
    pairs = zip(images.shape[-rank:], output_size, strict=True)
    return as_plane(tuple(size if count is None else per_axis("output_size", count, 1, 0)[0] for size, count in pairs))


def _even_kernel(sizes: Shape, outputs: Shape) -> Shape | None:
    """Return the size of the adaptive windows if they tile the plane."""
    pairs = list(zip(sizes, outputs, strict=True))
    if all(count != 0 and size % count == 0 for size, count in pairs):
        return tuple(size // count for size, count in pairs)
    return None


def _adaptive_taps(size: Dim, count: Dim) -> tuple[np.ndarray, np.ndarray]:
    """Return `(count, taps)` positions, in which a short window repeats its last, and which of them are no repeat."""
    size, windows = int(size), np.arange(int(count))[:, None]
    starts, stops = windows * size // max(count, 1), -(-(windows + 1) * size // max(count, 1))
    places = starts + np.arange((stops - starts).max(initial=1))
    return np.minimum(places, stops - 1), places < stops


def _adaptive_average(input: Tensor, output_size: OutputSize, rank: int) -> Tensor:
    images = as_images(input, rank)
    sizes, outputs = images._spec.shape[2:], _output_sizes(images, output_size, rank)
    x = widen(images)
    if outputs == (1, 1):
        x = mean(x, (2, 3))
    elif 0 in sizes:
        raise ShapeError(f"input {input._spec.shape} has an empty spatial dimension")
    elif outputs == sizes:
        x = copy(x)
    elif images.shape[1] != 0 and (kernel := _even_kernel(sizes, outputs)):
        x = _average(x, kernel, _tiles(kernel), counts_padding=True)
    else:
        x = _uneven_means(_uneven_means(x, 2, outputs[0]), 3, outputs[1])
    return from_images(cast(x, input.dtype), input, rank)


def _uneven_means(x: Tensor, axis: int, count: Dim) -> Tensor:
    if x.shape[axis] == count:
        return x
    places, is_inside = _adaptive_taps(x.shape[axis], count)
    is_inside = is_inside.reshape(*is_inside.shape, *[1] * (x.ndim - 1 - axis))
    # Gather each window. A product with a matrix of weights would spread one NaN to all of them.
    totals = Sum((axis + 1,))(where(from_array(is_inside), Take(axis)(x, from_array(places)), 0))
    means = totals / cast(from_array(is_inside.sum(1, keepdims=True)), x.dtype)
    return owned(reshape(means, (*x.shape[:axis], count, *x.shape[axis + 1 :])))


def _adaptive_maxima(input: Tensor, output_size: OutputSize, rank: int, return_indices: bool) -> Any:
    images = _images(input, rank)
    sizes, outputs = images._spec.shape[2:], _output_sizes(images, output_size, rank)
    if kernel := _even_kernel(sizes, outputs):
        return _maxima(MaxPool(_tiles(kernel), kernel)(images), input, rank, return_indices)
    if 0 in outputs:
        empty = Take(3)(Take(2)(images, full(outputs[:1], 0, dtypes.int64)), full(outputs[1:], 0, dtypes.int64))
        return _maxima((empty, empty), input, rank, return_indices)

    # Lay the windows side by side, at one size, so that they tile. A repeated element changes no maximum.
    rows, columns = (_adaptive_taps(size, count)[0] for size, count in zip(sizes, outputs, strict=True))
    kernel = rows.shape[1], columns.shape[1]
    tiled = Take(3)(Take(2)(images, from_array(rows.ravel())), from_array(columns.ravel()))
    values, places = MaxPool(_tiles(kernel), kernel)(tiled)
    if return_indices:
        origins = np.add.outer(rows.ravel() * sizes[1], columns.ravel()).ravel()
        places = Take(0)(from_array(origins), cast(places, dtypes.int64))
    return _maxima((values, places), input, rank, return_indices)
