"""The standard's reductions and running sums. An empty tuple of axes reduces nothing, where PyTorch's reduces all."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

from tenon.array_api.array import standard
from tenon.array_api.data_types import floating, promoted
from tenon.array_api.manipulation import only_axis
from tenon.core.dtypes import DType, Kind, bool_, int64, uint64
from tenon.core.errors import ArgumentError
from tenon.core.tensor import Tensor
from tenon.ops.arguments import as_axes, as_dtype
from tenon.ops.rearranging import cat
from tenon.prims.pointwise import cast

Axes: TypeAlias = int | tuple[int, ...] | None


def reduced(reduce: Callable[..., Tensor], x: Tensor, axis: Axes, keepdims: bool, **options: Any) -> Tensor:
    """Return what a tensor's reduction gives over the standard's `axis`."""
    if axes := as_axes(axis, x.ndim, "axis"):
        return reduce(x, dim=axes, keepdim=keepdims, **options)
    return reduce(x.unsqueeze(0), dim=(0,), **options)


def accumulating(x: Tensor, dtype: DType | None) -> Tensor:
    """Return `x` in `dtype`. By default integers widen to 64 bits, and stay unsigned if they are."""
    if dtype is None and x.dtype._kind <= Kind.INTEGER:
        dtype = int64 if x.dtype.is_signed or x.dtype is bool_ else uint64
    return cast(x, as_dtype(dtype, x.dtype))


def _product(x: Tensor, dim: tuple[int, ...], keepdim: bool = False) -> Tensor:
    for axis in sorted(dim, reverse=True):
        x = x.prod(axis, keepdim, dtype=x.dtype)
    return x


@standard
def sum(x: Tensor, /, *, axis: Axes = None, dtype: DType | None = None, keepdims: bool = False) -> Tensor:
    """Return the sum along `axis`, in `dtype`."""
    x = accumulating(x, dtype)
    return reduced(Tensor.sum, x, axis, keepdims, dtype=x.dtype)


@standard
def prod(x: Tensor, /, *, axis: Axes = None, dtype: DType | None = None, keepdims: bool = False) -> Tensor:
    """Return the product along `axis`, in `dtype`."""
    return reduced(_product, accumulating(x, dtype), axis, keepdims)


@standard
def mean(x: Tensor, /, *, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """Return the mean along `axis`."""
    return reduced(Tensor.mean, floating(x), axis, keepdims)


@standard
def var(x: Tensor, /, *, axis: Axes = None, correction: float = 0.0, keepdims: bool = False) -> Tensor:
    """Return the sum of squared deviations along `axis`, over their number less `correction`."""
    return reduced(Tensor.var, floating(x), axis, keepdims, correction=correction)


@standard
def std(x: Tensor, /, *, axis: Axes = None, correction: float = 0.0, keepdims: bool = False) -> Tensor:
    """Return the square root of `var`."""
    return reduced(Tensor.std, floating(x), axis, keepdims, correction=correction)


@standard
def max(x: Tensor, /, *, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """Return the greatest element along `axis`, or NaN if there is one."""
    return reduced(Tensor.amax, x, axis, keepdims)


@standard
def min(x: Tensor, /, *, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """Return the least element along `axis`, or NaN if there is one."""
    return reduced(Tensor.amin, x, axis, keepdims)


@standard
def all(x: Tensor, /, *, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """Return whether no element along `axis` is zero."""
    return reduced(Tensor.all, cast(x, bool_), axis, keepdims)


@standard
def any(x: Tensor, /, *, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """Return whether some element along `axis` is not zero."""
    return reduced(Tensor.any, cast(x, bool_), axis, keepdims)


@standard
def count_nonzero(x: Tensor, /, *, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """Return how many elements along `axis` are not zero."""
    return reduced(Tensor.sum, cast(x, bool_), axis, keepdims)


@standard
def cumulative_sum(
    x: Tensor, /, *, axis: int | None = None, dtype: DType | None = None, include_initial: bool = False
) -> Tensor:
    """Return the running sums along `axis`, which with `include_initial` start from 0."""
    return _running(Tensor.cumsum, accumulating(x, dtype), only_axis(x, axis), 0 if include_initial else None)


@standard
def cumulative_prod(
    x: Tensor, /, *, axis: int | None = None, dtype: DType | None = None, include_initial: bool = False
) -> Tensor:
    """Return the running products along `axis`, which with `include_initial` start from 1."""
    return _running(Tensor.cumprod, accumulating(x, dtype), only_axis(x, axis), 1 if include_initial else None)


def _running(scan: Callable[..., Tensor], x: Tensor, axis: int, initial: int | None) -> Tensor:
    result = scan(x, axis, dtype=x.dtype)
    if initial is None:
        return result
    return cat([x.new_full((*x.shape[:axis], 1, *x.shape[axis + 1 :]), initial), result], axis)


@standard
def diff(
    x: Tensor, /, *, axis: int = -1, n: int = 1, prepend: Tensor | None = None, append: Tensor | None = None
) -> Tensor:
    """Return the `n`-th differences along `axis`, after `prepend` and `append` have joined its ends."""
    if n < 0:
        raise ArgumentError(f"n must not be negative, but is {n}")
    parts = [x] if n == 0 else [part for part in (prepend, x, append) if part is not None]
    return (cat(promoted(*parts), axis) if len(parts) > 1 else x).diff(n, axis)
