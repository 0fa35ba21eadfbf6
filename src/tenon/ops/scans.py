"""Running sums, products and extremes, and the differences and integrals of sampled functions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenon.core import dtypes
from tenon.core.dims import require
from tenon.core.dtypes import DType, Kind
from tenon.core.errors import DTypeError, OperationError, ShapeError, UnsupportedError
from tenon.core.spec import resolve_axis
from tenon.core.tensor import Tensor
from tenon.ops.arguments import Axes, as_axes, as_int
from tenon.ops.indexing import gathered
from tenon.ops.ordering import ValuesAndIndices
from tenon.ops.rearranging import cat
from tenon.ops.reduction import accumulating, sum
from tenon.ops.registry import operator
from tenon.prims.base import is_differentiating
from tenon.prims.creation import copy, full
from tenon.prims.scans import CumExtreme, CumProd, CumSum, LogCumSumExp
from tenon.prims.views import Slice, reshape


@operator(in_place=True)
def cumsum(input: Tensor, dim: int, *, dtype: DType | None = None) -> Tensor:
    """Return the running sum along `dim`, after converting to `dtype`. Integers and booleans are summed as `int64`."""
    axis, x = resolve_axis(dim, input.ndim), accumulating(input, dtype)
    return CumSum(axis)(x) if x.ndim else copy(x)


@operator(in_place=True)
def cumprod(input: Tensor, dim: int, *, dtype: DType | None = None) -> Tensor:
    """Return the running product along `dim`, after converting to `dtype`. Its gradient is right at zeros too."""
    axis, x = resolve_axis(dim, input.ndim), accumulating(input, dtype)
    return CumProd(axis)(x) if x.ndim else copy(x)


@operator(out="exact")
def logcumsumexp(input: Tensor, dim: int) -> Tensor:
    """Return `log(cumsum(exp(input), dim))`, without overflow."""
    axis = resolve_axis(dim, input.ndim)
    if input.dtype._kind < Kind.FLOAT and input.ndim and input.numel() != 0:
        raise UnsupportedError(f"not defined for {input.dtype}")
    return LogCumSumExp(axis)(input) if input.ndim else copy(input)


@operator(out="exact")
def cummax(input: Tensor, dim: int) -> ValuesAndIndices:
    """Return the largest element so far along `dim`, and the last position where it stands."""
    return _running_extreme(input, dim, largest=True)


@operator(out="exact")
def cummin(input: Tensor, dim: int) -> ValuesAndIndices:
    """Return the smallest element so far along `dim`, and the last position where it stands."""
    return _running_extreme(input, dim, largest=False)


@operator()
def diff(
    input: Tensor, n: int = 1, dim: int = -1, prepend: Tensor | None = None, append: Tensor | None = None
) -> Tensor:
    """Return each element less the one before it along `dim`, `n` times over. For booleans, whether they differ."""
    if not input.ndim:
        raise ShapeError("input needs a dimension to take differences along")
    axis, n = resolve_axis(dim, input.ndim), as_int(n, "n")
    if n < 0:
        raise OperationError(f"n must not be negative, but is {n}")
    parts = [part for part in (prepend, input, append) if part is not None]
    x = cat(parts, axis) if len(parts) > 1 else input
    if n == 0:
        return copy(input)
    for _ in range(n):
        if x._spec.shape[axis] == 0:
            return copy(x)
        later, earlier = _neighbours(x, axis)
        x = later ^ earlier if x.dtype is dtypes.bool_ else later - earlier
    return x


@operator(method=False, out=False, aliases=["trapz"])
def trapezoid(y: Tensor, x: Tensor | None = None, *, dx: float | None = None, dim: int = -1) -> Tensor:
    """Return the integral along `dim`, by the trapezoid rule, of samples at the points `x` or `dx` (1) apart."""
    return sum(_twice_areas(y, x, dx, dim), resolve_axis(dim, y.ndim) - y.ndim) / 2


@operator(method=False, out=False)
def cumulative_trapezoid(y: Tensor, x: Tensor | None = None, *, dx: float | None = None, dim: int = -1) -> Tensor:
    """Return `trapezoid` up to each sample after the first."""
    return cumsum(_twice_areas(y, x, dx, dim), resolve_axis(dim, y.ndim) - y.ndim) / 2


@operator(method=False, out=False)
def gradient(input: Tensor, *, spacing: Any = None, dim: Axes = None, edge_order: int = 1) -> tuple[Tensor, ...]:
    """Return the slope of samples along each of `dim`, by central differences, and one-sided ones at the edges.

    `spacing` is a distance, or for each dimension a distance or a vector of coordinates.
    """
    axes = as_axes(dim, input.ndim)
    spacings = spacing if isinstance(spacing, Sequence) else [1 if spacing is None else spacing] * len(axes)
    if len(spacings) != len(axes):
        raise OperationError(f"spacing has {len(spacings)} entries, for {len(axes)} dimensions")
    if edge_order not in (1, 2):
        raise OperationError(f"edge_order must be 1 or 2, but is {edge_order}")
    if input.dtype is dtypes.uint8:
        raise DTypeError(f"not defined for {input.dtype}")
    return tuple(_slope(input, axis, each, edge_order) for axis, each in zip(axes, spacings, strict=True))


def _running_extreme(x: Tensor, dim: int, largest: bool) -> ValuesAndIndices:
    axis = resolve_axis(dim, x.ndim)
    if not x.ndim:
        return ValuesAndIndices(copy(x), full((), 0, dtypes.int64))
    values, indices = CumExtreme(axis, largest)(x.detach())
    return ValuesAndIndices(gathered(x, axis, indices) if is_differentiating([x]) else values, indices)


def _neighbours(x: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """Return `x` without its first element along `axis`, and without its last."""
    size = x._spec.shape[axis]
    if size == 0:
        return x, x
    require(size >= 1, lambda: f"dimension {axis} may be empty")
    return Slice(axis, 1, size - 1).cut(x), Slice(axis, 0, size - 1).cut(x)


def _along(vector: Tensor, axis: int, ndim: int) -> Tensor:
    return reshape(vector, (*[1] * axis, *vector._spec.shape, *[1] * (ndim - axis - 1)))


def _twice_areas(y: Tensor, x: Tensor | None, dx: float | None, dim: int) -> Tensor:
    if x is not None and dx is not None:
        raise OperationError("give either x or dx, not both")
    if dtypes.bool_ in (y.dtype, getattr(x, "dtype", None)) or isinstance(dx, bool | complex):
        raise DTypeError("the samples and their spacing must be numbers, and dx a real one")
    if not y.ndim:
        raise ShapeError("y needs a dimension to integrate along")
    axis = resolve_axis(dim, y.ndim)
    later, earlier = _neighbours(accumulating(y, None), axis)
    if x is None:
        return later + earlier if dx is None else (later + earlier) * dx
    if x.ndim == 1:
        if x._spec.shape[0] != y._spec.shape[axis]:
            raise ShapeError(
                f"x has {x._spec.shape[0]} points, but y {y._spec.shape} has {y._spec.shape[axis]} samples"
            )
        x = _along(x, axis, y.ndim)
    x = reshape(x, (*[1] * (y.ndim - x.ndim), *x._spec.shape))
    return (later + earlier) * diff(accumulating(x, None), dim=axis - y.ndim)


def _slope(y: Tensor, axis: int, spacing: Any, edge_order: int) -> Tensor:
    size = y._spec.shape[axis]
    require(size > edge_order, lambda: f"dimension {axis} has {size} samples, too few for edge_order {edge_order}")
    steps = spacing
    if isinstance(spacing, Tensor):
        if spacing._spec.shape != (size,):
            raise ShapeError(f"the coordinates along dimension {axis} must be ({size},), but are {spacing._spec.shape}")
        steps = _along(diff(spacing), axis, y.ndim)

    def first(x: Any) -> Any:
        return Slice(axis, 0, 1).cut(x) if isinstance(x, Tensor) else x

    def last(x: Any) -> Any:
        return Slice(axis, x._spec.shape[axis] - 1, 1).cut(x) if isinstance(x, Tensor) else x

    # The parabola through three samples has each chord's slope halfway along that chord.
    chords = diff(y, dim=axis) / steps
    later, earlier = _neighbours(chords, axis)
    after, before = _neighbours(steps, axis) if isinstance(steps, Tensor) else (steps, steps)
    bend = (later - earlier) / (before + after)
    start, end = first(chords), last(chords)
    if edge_order == 2:
        start, end = start - first(before) * first(bend), end + last(after) * last(bend)
    return cat([start, earlier + before * bend, end], axis)
