"""Reductions. `dim` is one axis or several, and None or an empty list means all of them."""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

from tenon.core import dtypes
from tenon.core.dims import Shape, taken
from tenon.core.dtypes import DType, Kind
from tenon.core.errors import ArgumentTypeError, DTypeError, ShapeError, UnsupportedError
from tenon.core.spec import broadcast, resolve_axis
from tenon.core.tensor import Tensor
from tenon.ops.arguments import Axes, as_axes, as_dtype, as_int, as_ints, owned
from tenon.ops.arithmetic import pow
from tenon.ops.registry import operator
from tenon.ops.unary import floating
from tenon.prims import pointwise, reduction
from tenon.prims.arithmetic import where, widen
from tenon.prims.base import is_differentiating
from tenon.prims.moments import Length, LogSumExp, SquaredDeviations, finite_peak
from tenon.prims.pointwise import cast
from tenon.prims.reduction import Extreme, IntegerSum, Max, Min, Prod, Sum, Total
from tenon.prims.views import Reshape

_FLOAT = Kind.FLOAT  # Looking a member up on its enum costs a twentieth of a small operation.


class MinAndMax(NamedTuple):
    """The smallest and the largest elements."""

    min: Tensor
    max: Tensor


@operator()
def sum(input: Tensor, dim: Axes = None, keepdim: bool = False, *, dtype: DType | None = None) -> Tensor:
    """Return the sum along `dim`, after converting to `dtype`. Integers and booleans are summed as `int64`."""
    if dim is None and dtype is None and not keepdim and input._spec.dtype._kind is _FLOAT:
        return _total_of(len(input._spec.shape))(input)
    axes, given = _axes(input, dim), input._spec.dtype
    if dtype is None and axes and given._kind < _FLOAT and given.itemsize < 8:
        return dropped(IntegerSum(axes)(input), axes, keepdim)
    return (Sum if keepdim else Total)(axes)(accumulating(input, dtype))


@operator()
def nansum(input: Tensor, dim: Axes = None, keepdim: bool = False, *, dtype: DType | None = None) -> Tensor:
    """Return the `sum` of the elements that are not NaN."""
    if input.dtype.is_complex:
        raise DTypeError(f"not defined for {input.dtype}")
    return sum(where(input != input, 0, input) if input.dtype.is_floating_point else input, dim, keepdim, dtype=dtype)


@operator(function=False, out=False)
def sum_to_size(input: Tensor, *size: Any) -> Tensor:
    """Return the sum over the dimensions along which a tensor of `size` broadcasts to `input`."""
    shape = as_ints(size, "size")
    if broadcast(shape, input._spec.shape) != input._spec.shape:
        raise ShapeError(f"size {shape} does not broadcast to input {input._spec.shape}")
    if not shape:
        return sum(input)
    return input if shape == input._spec.shape else owned(reduction.sum_to(accumulating(input, None), shape))


@operator()
def prod(input: Tensor, dim: int | None = None, keepdim: bool = False, *, dtype: DType | None = None) -> Tensor:
    """Return the product along `dim`, after converting to `dtype`. Integers and booleans are multiplied as `int64`."""
    axes = _axes(input, None if dim is None else as_int(dim, "dim"))
    return dropped(Prod(axes)(accumulating(input, dtype)), axes, keepdim)


@operator()
def mean(input: Tensor, dim: Axes = None, keepdim: bool = False, *, dtype: DType | None = None) -> Tensor:
    """Return the average along `dim`, after converting to `dtype`. The average of nothing is NaN."""
    axes, dtype = _axes(input, dim), as_dtype(dtype, input._spec.dtype)
    _check_inexact(dtype)
    return dropped(cast(reduction.mean(cast(input, dtypes.widened(dtype)), axes), dtype), axes, keepdim)


@operator()
def nanmean(input: Tensor, dim: Axes = None, keepdim: bool = False, *, dtype: DType | None = None) -> Tensor:
    """Return the `mean` of the elements that are not NaN."""
    _check_inexact(input.dtype)
    _check_inexact(dtype := as_dtype(dtype, input.dtype))
    return cast(nansum(input, dim, keepdim, dtype=dtypes.widened(dtype)) / sum(input == input, dim, keepdim), dtype)


@operator()
def var(
    input: Tensor,
    dim: Axes = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> Tensor:
    """Return the variance along `dim`: squared deviations, summed and divided by the count less `correction` (1)."""
    variance, axes = _variance(input, dim, unbiased, correction)
    return dropped(cast(variance, dtypes.real_of(input.dtype)), axes, keepdim)


@operator()
def std(
    input: Tensor,
    dim: Axes = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> Tensor:
    """Return the square root of `var`. Where that is 0, so is the gradient."""
    variance, axes = _variance(input, dim, unbiased, correction)
    return dropped(cast(_root(variance, 2), dtypes.real_of(input.dtype)), axes, keepdim)


@operator(method=False, out=False)
def var_mean(
    input: Tensor,
    dim: Axes = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> tuple[Tensor, Tensor]:
    """Return the `var` and the `mean`."""
    axes = None if isinstance(dim, bool) else dim
    return var(input, dim, unbiased, keepdim, correction=correction), mean(input, axes, keepdim)


@operator(method=False, out=False)
def std_mean(input: Tensor, *args: Any, **options: Any) -> tuple[Tensor, Tensor]:
    """Return the `std` and the `mean`. It takes the arguments of `var_mean`."""
    variance, average = var_mean(widen(input), *args, **options)
    return cast(_root(variance, 2), dtypes.real_of(input.dtype)), cast(average, input.dtype)


@operator(out="exact")
def aminmax(input: Tensor, *, dim: int | None = None, keepdim: bool = False) -> MinAndMax:
    """Return the `amin` and the `amax`."""
    dim = None if dim is None else as_int(dim, "dim")
    return MinAndMax(extreme(Min, input, dim, keepdim), extreme(Max, input, dim, keepdim))


@operator(out="exact")
def amax(input: Tensor, dim: Axes = (), keepdim: bool = False) -> Tensor:
    """Return the largest element along `dim`, or NaN if there is one. Ties share the gradient evenly."""
    return extreme(Max, input, dim, keepdim)


@operator(out="exact")
def amin(input: Tensor, dim: Axes = (), keepdim: bool = False) -> Tensor:
    """Return the smallest element along `dim`, or NaN if there is one. Ties share the gradient evenly."""
    return extreme(Min, input, dim, keepdim)


@operator()
def any(input: Tensor, dim: Axes = None, keepdim: bool = False) -> Tensor:
    """Return whether some element along `dim` is nonzero. An empty list of dimensions reduces none."""
    return _logical(Sum, input, dim, keepdim)


@operator()
def all(input: Tensor, dim: Axes = None, keepdim: bool = False) -> Tensor:
    """Return whether every element along `dim` is nonzero. An empty list of dimensions reduces none."""
    return _logical(Prod, input, dim, keepdim)


@operator(out=False)
def count_nonzero(input: Tensor, dim: Axes = None) -> Tensor:
    """Return how many elements along `dim` are nonzero."""
    return sum(cast(input, dtypes.bool_), dim)


@operator()
def logsumexp(input: Tensor, dim: int | tuple[int, ...], keepdim: bool = False) -> Tensor:
    """Return `log(sum(exp(input)))` along `dim`, without overflow."""
    given = floating(input)
    x, axes = widen(given), _axes(input, dim)
    if x.numel() != 0 and not x.dtype.is_complex:
        return dropped(cast(LogSumExp(axes)(x), given.dtype), axes, keepdim)
    peak = 0 if x.numel() == 0 else finite_peak(pointwise.real(x.detach()), axes)
    return dropped(cast(pointwise.log(Sum(axes)(pointwise.exp(x - peak))) + peak, given.dtype), axes, keepdim)


def norm(
    input: Tensor, p: float | str | None = "fro", dim: Axes = None, keepdim: bool = False, dtype: DType | None = None
) -> Tensor:
    """Return the `p`-norm of the elements along `dim`, taken as one vector."""
    if isinstance(p, str) and p != "fro":
        raise UnsupportedError(f"p must be a number, 'fro' or 'nuc', but is {p!r}")
    order: Any = 2 if p is None or isinstance(p, str) else p
    axes, dtype = _axes(input, dim), as_dtype(dtype, input.dtype)
    _check_inexact(input.dtype)
    if dtypes.promote_types(input.dtype, dtype) is not dtype or dtype.is_complex != input.dtype.is_complex:
        raise DTypeError(f"dtype {dtype} cannot hold input of {input.dtype}")
    x = widen(cast(input, dtype))
    if order == 2:
        result = _root(Sum(axes)(_squared(x)), 2) if x.dtype.is_complex else Length(axes)(x)
    elif order == 1:
        result = Sum(axes)(pointwise.absolute(x))
    elif order == 0:
        result = Sum(axes)(pointwise.sign(pointwise.absolute(x)))
    elif abs(order) == math.inf:
        result = extreme(Max if order > 0 else Min, pointwise.absolute(x), axes, keepdim=True)
    else:
        sizes = pointwise.absolute(x)
        powers = where(sizes == 0, 0.0 if order > 0 else math.inf, pow(where(sizes == 0, 1, sizes), order))
        result = _root(Sum(axes)(powers), order)
    return dropped(cast(result, dtypes.real_of(dtype)), axes, keepdim)


def extreme(kind: type[Extreme], x: Tensor, dim: Axes, keepdim: bool) -> Tensor:
    """Return the `Max` or `Min` of `x` along `dim`."""
    if (dim is None or dim in ((), [])) and x.numel() == 0:
        raise ShapeError(f"input {x._spec.shape} has no elements; name the dimensions to reduce with dim")
    axes = _axes(x, dim)
    return dropped(kind(axes)(x), axes, keepdim)


def dropped(result: Tensor, axes: tuple[int, ...], keepdim: bool) -> Tensor:
    """Return the `result` of a reduction without its reduced `axes`, unless `keepdim` asks for them."""
    return result if keepdim or not axes else owned(_without(result._spec.shape, axes).cut(result))


@functools.lru_cache(maxsize=1024)
def _without(shape: Shape, axes: tuple[int, ...]) -> Reshape:
    return Reshape(tuple(size for axis, size in enumerate(shape) if axis not in axes))


@functools.cache
def _total_of(ndim: int) -> Total:
    return Total(tuple(range(ndim)))


def _axes(x: Tensor, dim: Axes) -> tuple[int, ...]:
    ndim = len(x._spec.shape)
    if type(dim) is int and ndim:
        return (resolve_axis(dim, ndim),)
    if dim is None or (isinstance(dim, tuple | list) and not dim):
        return tuple(range(ndim))
    return tuple(sorted(as_axes(dim, ndim)))


def accumulating(x: Tensor, dtype: DType | None) -> Tensor:
    """Return `x` in the dtype that it is summed or multiplied in."""
    if dtype is not None:
        return cast(x, as_dtype(dtype))
    return x if x._spec.dtype._kind >= Kind.FLOAT else cast(x, dtypes.int64)


def _check_inexact(dtype: DType) -> None:
    if dtype._kind < Kind.FLOAT:
        raise DTypeError(f"needs a floating-point or complex dtype, but got {dtype}; convert with float()")


def _logical(kind: type[Sum | Prod], x: Tensor, dim: Axes, keepdim: bool) -> Tensor:
    """A sum of booleans is their "or", and a product their "and"."""
    axes = tuple(sorted(as_axes(dim, x.ndim)))
    result = kind(axes)(cast(x, dtypes.bool_))
    return dropped(cast(result, dtypes.uint8) if x.dtype is dtypes.uint8 else result, axes, keepdim)


def _variance(x: Tensor, dim: Axes, unbiased: bool | None, correction: float | None) -> tuple[Tensor, tuple[int, ...]]:
    if isinstance(dim, bool):  # As in `x.var(False)`.
        dim, unbiased = None, dim
    if unbiased is not None and correction is not None:
        raise ArgumentTypeError("give either unbiased or correction, not both")
    _check_inexact(x.dtype)
    x, axes = widen(x), _axes(x, dim)
    lost = correction if correction is not None else 1 if unbiased is None else int(unbiased)
    freedom = math.prod(x._spec.shape[axis] for axis in axes) - lost
    is_real = not x.dtype.is_complex
    squares = SquaredDeviations(axes)(x) if is_real else Sum(axes)(_squared(x - reduction.mean(x, axes)))
    return squares / (0 if taken(freedom < 0) else freedom), axes


def _squared(z: Tensor) -> Tensor:
    return pointwise.real(z * pointwise.conj(z))


def _root(x: Tensor, degree: float) -> Tensor:
    """Return `x ** (1 / degree)`, with a slope of 0 at 0 in place of an infinite one."""
    if degree < 0 or not is_differentiating([x]):
        return pow(x, 1 / degree)
    is_zero = x == 0
    return where(is_zero, 0, pow(where(is_zero, 1, x), 1 / degree))
