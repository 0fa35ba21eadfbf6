"""Statistics of samples: medians, quantiles, modes and covariances."""

from __future__ import annotations

from typing import Any

from tenon.core import dtypes
from tenon.core.dims import taken
from tenon.core.dtypes import Kind
from tenon.core.errors import DTypeError, OperationError, ShapeError, UnsupportedError
from tenon.core.spec import resolve_axis
from tenon.core.tensor import Tensor
from tenon.ops.arguments import as_int, owned
from tenon.ops.arithmetic import clamp, lerp
from tenon.ops.indexing import gathered
from tenon.ops.ordering import ValuesAndIndices, found_at
from tenon.ops.rearranging import diag
from tenon.ops.reduction import sum
from tenon.ops.registry import operator
from tenon.ops.unary import floating
from tenon.prims import pointwise
from tenon.prims.arithmetic import where
from tenon.prims.checks import verify
from tenon.prims.creation import full
from tenon.prims.matmul import MatMul
from tenon.prims.pointwise import cast, conjugate
from tenon.prims.ranking import ArgSort, CommonestInSorted
from tenon.prims.reduction import ArgExtreme, Max, SharedAmongTies, Sum
from tenon.prims.views import expand, permute, reshape, transposed

_ROUNDINGS = {"lower": pointwise.floor, "higher": pointwise.ceil, "nearest": pointwise.round_even}


@operator(out="exact")
def median(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
    """Return the lower middle element, or NaN if there is one; along `dim`, the `(values, indices)`."""
    return _median(input, dim, keepdim, skips_nan=False)


@operator(out="exact")
def nanmedian(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
    """Return the `median` of the elements that are not NaN."""
    return _median(input, dim, keepdim, skips_nan=True)


@operator(out="exact")
def mode(input: Tensor, dim: int = -1, keepdim: bool = False) -> ValuesAndIndices:
    """Return the smallest of the commonest elements along `dim`, and the last position where it stands."""

    def locate(x: Tensor, axis: int) -> Tensor:
        order = ArgSort(axis, False)(x)
        return gathered(order, axis, CommonestInSorted(axis)(gathered(x, axis, order)))

    return found_at(input, dim, keepdim, locate)


@operator(out="exact")
def quantile(
    input: Tensor, q: Tensor | float, dim: int | None = None, keepdim: bool = False, *, interpolation: str = "linear"
) -> Tensor:
    """Return the values below which the shares `q` of the elements lie. A vector `q` gives the first dimension.

    Between two elements, `interpolation` takes the "lower", "higher" or "nearest", or their "midpoint", or is "linear".
    """
    return _quantile(input, q, dim, keepdim, interpolation, skips_nan=False)


@operator(out="exact")
def nanquantile(
    input: Tensor, q: Tensor | float, dim: int | None = None, keepdim: bool = False, *, interpolation: str = "linear"
) -> Tensor:
    """Return the `quantile` of the elements that are not NaN."""
    return _quantile(input, q, dim, keepdim, interpolation, skips_nan=True)


@operator(out=False)
def cov(
    input: Tensor, *, correction: int = 1, fweights: Tensor | None = None, aweights: Tensor | None = None
) -> Tensor:
    """Return the covariances of the variables in the rows. `fweights` repeat observations; `aweights` rate them."""
    if input.ndim > 2:
        raise ShapeError(f"input must have at most 2 dimensions, but is {input._spec.shape}")
    if input.dtype is dtypes.bool_:
        raise DTypeError(f"not defined for {input.dtype}")
    x = floating(input if input.ndim == 2 else reshape(input, (1, input.numel())))
    count, correction = x._spec.shape[1], as_int(correction, "correction")
    weights = full((count,), 1, dtypes.real_of(x.dtype))
    for name, given, kind in (("fweights", fweights, Kind.INTEGER), ("aweights", aweights, Kind.FLOAT)):
        if given is not None:
            weights = weights * _weights(given, name, kind, count)
    total = sum(weights)
    if (fweights is not None or aweights is not None) and count != 0:
        verify(total != 0, "the weights sum to zero")
    centred = x - Sum((1,))(x * weights) / total
    freedom = total - (correction if aweights is None else correction * sum(weights * aweights) / total)
    result = MatMul()(centred, conjugate(transposed(centred * weights))) / clamp(freedom, min=0)
    return owned(reshape(result, ())) if x._spec.shape[0] == 1 else result


@operator(out=False)
def corrcoef(input: Tensor) -> Tensor:
    """Return Pearson's correlations between the variables in the rows."""
    covariance = cov(input)
    if not covariance.ndim:
        return covariance / covariance
    deviations = diag(covariance).real.sqrt()
    result = covariance / deviations[:, None] / deviations
    return clamp(result.real, -1, 1) + 1j * clamp(result.imag, -1, 1) if result.is_complex() else clamp(result, -1, 1)


def _median(x: Tensor, dim: int | None, keepdim: bool, skips_nan: bool) -> Any:
    def locate(x: Tensor, axis: int) -> Tensor:
        size = x._spec.shape[axis]
        if not x.dtype.is_floating_point:
            return ArgSort(axis, False, (size - 1) // 2, 1)(x)
        if skips_nan:
            return gathered(ArgSort(axis, False)(x), axis, clamp(size - _nan_count(x, axis) - 1, min=0) >> 1)
        peak = Max((axis,))(x)
        return where(peak != peak, ArgExtreme(axis, True)(x), ArgSort(axis, False, (size - 1) // 2, 1)(x))

    if x.dtype is dtypes.bool_:
        raise UnsupportedError(f"not defined for {x.dtype}")
    if dim is not None:
        return found_at(x, dim, keepdim, locate)
    flat = reshape(x, (x.numel(),))
    if x.numel() == 0:
        return cast(sum(flat) + float("nan"), x.dtype)
    return owned(reshape(SharedAmongTies((0,))(flat, found_at(flat.detach(), 0, True, locate).values), ()))


def _quantile(
    input: Tensor, q: Tensor | float, dim: int | None, keepdim: bool, interpolation: str, skips_nan: bool
) -> Tensor:
    if input.dtype not in (dtypes.float32, dtypes.float64):
        raise DTypeError(f"input must be tenon.float32 or tenon.float64, but is {input.dtype}")
    if input.numel() == 0:
        raise ShapeError(f"input {input._spec.shape} has no elements")
    if interpolation not in (*_ROUNDINGS, "linear", "midpoint"):
        raise OperationError(f"interpolation must be linear, lower, higher, midpoint or nearest: not {interpolation!r}")
    shares = q if isinstance(q, Tensor) else cast(q, input.dtype)
    if shares.ndim > 1 or shares.dtype is not input.dtype:
        raise ShapeError(
            f"q must be a number or a vector of {input.dtype}, but is {shares._spec.shape} of {shares.dtype}"
        )
    verify((shares >= 0) & (shares <= 1), "q must lie between 0 and 1")

    shape = input._spec.shape
    axes = range(len(shape)) if dim is None or not shape else [resolve_axis(dim, len(shape))]
    others = [axis for axis in range(len(shape)) if axis not in axes]
    size = input.numel() if dim is None or not shape else shape[axes[0]]
    rows = reshape(permute(input, [*others, *axes]), (input.numel() // size, size))
    missing, order = _nan_count(rows.detach(), 1), ArgSort(1, False)(rows.detach())
    # float32 cannot tell the ranks of more than 2**24 elements apart.
    exact = cast(shares, dtypes.float64) if taken(size > 1 << 24) else shares
    ranks = exact * clamp(size - missing - 1, min=0) if skips_nan else where(missing > 0, size - 1, exact * (size - 1))

    def ranked(rounding: Any) -> Tensor:
        return gathered(rows, 1, gathered(order, 1, cast(rounding(ranks.detach()), dtypes.int64)))

    if interpolation in _ROUNDINGS:
        result = ranked(_ROUNDINGS[interpolation])
    else:
        weights = 0.5 if interpolation == "midpoint" else cast(ranks - pointwise.floor(ranks.detach()), input.dtype)
        result = lerp(ranked(pointwise.floor), ranked(pointwise.ceil), weights)
    kept = [1 if axis in axes else length for axis, length in enumerate(shape) if keepdim or axis not in axes]
    return owned(reshape(transposed(result), (*shares._spec.shape, *kept)))


def _nan_count(x: Tensor, axis: int) -> Tensor:
    return Sum((axis,))(cast(x != x, dtypes.int64))


def _weights(given: Tensor, name: str, kind: Kind, count: int) -> Tensor:
    if given.ndim > 1 or given.numel() != count:
        raise ShapeError(f"{name} must hold a weight for each of {count} observations, but is {given._spec.shape}")
    if given.dtype._kind is not kind:
        raise DTypeError(f"{name} must be of {kind.name.lower()} dtype, but is {given.dtype}")
    verify(~(given < 0), f"{name} must not be negative")
    return expand(given, (count,))
