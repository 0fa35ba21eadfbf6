"""Max pooling with windows of a given size, adapted to a number of outputs, or placed at random."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

from tenon.core import dtypes
from tenon.core.dims import Dim, Shape, require
from tenon.core.errors import ArgumentError, ShapeError
from tenon.core.tensor import Tensor
from tenon.ops.arguments import owned
from tenon.ops.pool_windows import OutputSize, adaptive_windows, scaled_size, sliding_windows
from tenon.ops.random import rand
from tenon.ops.registry import functional
from tenon.ops.windows import PerAxis, as_images, as_plane, from_images, per_axis, plane_window, spatial_sizes
from tenon.prims.arithmetic import where
from tenon.prims.creation import Iota, full
from tenon.prims.pointwise import cast
from tenon.prims.pooling import BoxMax, MaxPool
from tenon.prims.views import Select, expand, reshape
from tenon.prims.windows import Window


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
    return _max_pool(input, 1, kernel_size, stride, padding, dilation, ceil_mode, return_indices)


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
    return _max_pool(input, 2, kernel_size, stride, padding, dilation, ceil_mode, return_indices)


@functional()
def max_pool3d(
    input: Tensor,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """Return the maximum of each window of `([batch,] channels, depth, height, width)`, as `max_pool2d` does."""
    return _max_pool(input, 3, kernel_size, stride, padding, dilation, ceil_mode, return_indices)


@functional()
def adaptive_max_pool1d(input: Tensor, output_size: OutputSize, return_indices: bool = False) -> Any:
    """Return the maxima of the windows of `adaptive_avg_pool1d`, and with `return_indices` their positions."""
    return _adaptive_max_pool(input, 1, output_size, return_indices)


@functional()
def adaptive_max_pool2d(input: Tensor, output_size: OutputSize, return_indices: bool = False) -> Any:
    """Return the maxima of the windows of `adaptive_avg_pool2d`, and with `return_indices` their positions."""
    return _adaptive_max_pool(input, 2, output_size, return_indices)


@functional()
def adaptive_max_pool3d(input: Tensor, output_size: OutputSize, return_indices: bool = False) -> Any:
    """Return the maxima of the windows of `adaptive_avg_pool3d`, and with `return_indices` their positions."""
    return _adaptive_max_pool(input, 3, output_size, return_indices)


@functional()
def fractional_max_pool2d(
    input: Tensor,
    kernel_size: PerAxis,
    output_size: PerAxis | None = None,
    output_ratio: float | Sequence[float] | None = None,
    return_indices: bool = False,
    _random_samples: Tensor | None = None,
) -> Any:
    """Return the maxima of `output_size` windows, or of `output_ratio` as many as the input has elements.

    The windows are spread evenly, from an offset that is drawn for each plane and axis. `_random_samples` supplies
    those offsets instead: `(batch, channels, 2)` numbers in `[0, 1)`, with the width's first.
    """
    return _fractional_max_pool(input, 2, kernel_size, output_size, output_ratio, return_indices, _random_samples)


@functional()
def fractional_max_pool3d(
    input: Tensor,
    kernel_size: PerAxis,
    output_size: PerAxis | None = None,
    output_ratio: float | Sequence[float] | None = None,
    return_indices: bool = False,
    _random_samples: Tensor | None = None,
) -> Any:
    """Do as `fractional_max_pool2d` does over three axes. Here `_random_samples` has the depth's offset first."""
    return _fractional_max_pool(input, 3, kernel_size, output_size, output_ratio, return_indices, _random_samples)


def _with_indices(pool: Any) -> Any:
    """Register the form of `pool` that returns the positions whatever its `return_indices` says."""
    position = pool.__wrapped__.__code__.co_varnames.index("return_indices")

    @functools.wraps(pool.__wrapped__)
    def call(*args: Any, **kwargs: Any) -> Any:
        if len(args) > position:
            return pool(*args[:position], True, *args[position + 1 :], **kwargs)
        return pool(*args, **kwargs | {"return_indices": True})

    call.__name__ = f"{pool.__name__}_with_indices"
    call.__doc__ = f"Return the result of `{pool.__name__}`, and each maximum's position in its flattened plane."
    return functional()(call)


max_pool1d_with_indices = _with_indices(max_pool1d)
max_pool2d_with_indices = _with_indices(max_pool2d)
max_pool3d_with_indices = _with_indices(max_pool3d)
adaptive_max_pool1d_with_indices = _with_indices(adaptive_max_pool1d)
adaptive_max_pool2d_with_indices = _with_indices(adaptive_max_pool2d)
adaptive_max_pool3d_with_indices = _with_indices(adaptive_max_pool3d)
fractional_max_pool2d_with_indices = _with_indices(fractional_max_pool2d)
fractional_max_pool3d_with_indices = _with_indices(fractional_max_pool3d)


def sliding_max(
    rank: int, kernel_size: PerAxis, stride: PerAxis | None, padding: PerAxis, dilation: PerAxis, ceil_mode: bool
) -> MaxPool:
    """Return the primitive for these settings over one or two axes."""
    kernel, window = sliding_windows(rank, kernel_size, stride, padding, dilation, ceil_mode)
    return MaxPool(plane_window(window.stride, window.padding, window.dilation), as_plane(kernel))


def _max_pool(
    input: Tensor,
    rank: int,
    kernel_size: PerAxis,
    stride: PerAxis | None,
    padding: PerAxis,
    dilation: PerAxis,
    ceil_mode: bool,
    return_indices: bool,
) -> Any:
    sizes = spatial_sizes(input, rank)
    if rank < 3:
        return _slide(sliding_max(rank, kernel_size, stride, padding, dilation, ceil_mode), input, rank, return_indices)
    kernel, window = sliding_windows(rank, kernel_size, stride, padding, dilation, ceil_mode)
    bounds = []
    for slide, count in zip(window.slides(kernel), window.output_sizes(sizes, kernel), strict=True):
        starts = Iota(count)() * slide.stride + slide.origin
        bounds.append((where(starts < 0, starts % slide.gap, starts), starts + ((slide.taps - 1) * slide.gap + 1)))
    return _boxes(input, bounds, return_indices, window.dilation)


def _adaptive_max_pool(input: Tensor, rank: int, output_size: OutputSize, return_indices: bool) -> Any:
    spatial_sizes(input, rank)
    covers = adaptive_windows(input, rank, output_size)
    sizes = [(each.size, each.count) for each in covers]
    if rank < 3 and all(isinstance(size, int) and count and size % count == 0 for size, count in sizes):
        kernel = as_plane(tuple(size // count for size, count in sizes))
        return _slide(MaxPool(Window(kernel, ((0, 0), (0, 0)), (1, 1)), kernel), input, rank, return_indices)
    return _boxes(input, [each.bounds(Iota(each.count)()) for each in covers], return_indices)


def _fractional_max_pool(
    input: Tensor,
    rank: int,
    kernel_size: PerAxis,
    output_size: Any,
    output_ratio: Any,
    return_indices: bool,
    samples: Tensor | None,
) -> Any:
    if output_size is None and output_ratio is None:
        raise ArgumentError("pass output_size or output_ratio")
    sizes, kernel = spatial_sizes(input, rank), per_axis("kernel_size", kernel_size, rank, 1)
    if output_size is None:
        ratios = output_ratio if isinstance(output_ratio, tuple | list) else [output_ratio] * rank
        if len(ratios) != rank:
            raise ArgumentError(f"output_ratio must be one number or a tuple of {rank}, but got {output_ratio}")
        output_size = tuple(map(scaled_size, sizes, ratios))
    counts = [each.count for each in adaptive_windows(input, rank, output_size)]
    needed = (*(1, *input.shape[:-rank])[-2:], rank)
    if samples is None:
        samples = rand(needed, dtype=input.dtype)
    if samples.dtype is not input.dtype or samples.shape != needed:
        raise ShapeError(f"_random_samples must be {needed} of {input.dtype}, not {samples.shape} of {samples.dtype}")
    offsets = reshape(samples.detach(), (needed[0] * needed[1], 1, rank))
    bounds = []
    for axis, (size, count, taps) in enumerate(zip(sizes, counts, kernel, strict=True)):
        require(count + taps - 1 <= size, lambda: f"{counts} windows of {kernel} do not fit in input {input.shape}")
        starts = _random_starts(Select(2, axis if rank == 3 else 1 - axis).cut(offsets), size - taps, count)
        bounds.append((starts, starts + taps))
    return _boxes(input, bounds, return_indices)


def _random_starts(offsets: Tensor, last: Dim, count: Dim) -> Tensor:
    window, dtype = Iota(count)(), offsets.dtype
    step = cast(last, dtype) / cast(count - 1, dtype)
    starts = cast((cast(window, dtype) + offsets) * step, dtypes.int64) - cast(offsets * step, dtypes.int64)
    return where(window == count - 1, last, starts)


def _slide(pool: MaxPool, input: Tensor, rank: int, return_indices: bool) -> Any:
    values, places = pool(as_images(input, rank))
    values = from_images(values, input, rank)
    return (values, from_images(cast(places, dtypes.int64), input, rank)) if return_indices else values


def _boxes(
    input: Tensor, bounds: Sequence[tuple[Tensor, Tensor]], return_indices: bool, gaps: Shape = (1, 1, 1)
) -> Any:
    """Pool over the last axes, given the starts and stops of the windows along each."""
    rank = len(bounds)
    leading, planes = input.shape[:-rank], math.prod(input.shape[:-rank])
    whole = [(full((1,), 0, dtypes.int64), full((1,), 1, dtypes.int64))] * (3 - rank)
    ends = (expand(end, (planes, end.shape[-1])) for pair in (*whole, *bounds) for end in pair)
    pooled = BoxMax(gaps)(reshape(input, (planes, *(1, 1, *input.shape[-rank:])[-3:])), *ends)
    values, places = (owned(reshape(each, (*leading, *each.shape[-rank:]))) for each in pooled)
    return (values, places) if return_indices else values
