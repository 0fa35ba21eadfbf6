"""Operators that reduce the values sent to each place: sums, products, means and extremes by group."""

from __future__ import annotations

import math

from tenon.core import dtypes
from tenon.core.dtypes import DType, Kind
from tenon.core.errors import OperationError, UnsupportedError
from tenon.core.limits import iinfo
from tenon.core.promotion import Number
from tenon.core.spec import resolve_axis
from tenon.core.tensor import Tensor
from tenon.ops.arguments import owned
from tenon.ops.arithmetic import floor_divide
from tenon.ops.index_arguments import SliceIndexError, bounds_of, index_vector, slice_values, with_an_axis
from tenon.ops.indexing import scattering
from tenon.ops.registry import operator
from tenon.prims.arithmetic import where
from tenon.prims.creation import full
from tenon.prims.pointwise import cast
from tenon.prims.scatter import Scatter
from tenon.prims.views import expand, reshape

_COMBINING = {"sum": "sum", "prod": "prod", "mean": "sum", "amax": "amax", "amin": "amin"}
_OLDER_NAMES = {"max": "amax", "min": "amin"}


@operator(in_place=True, out="exact")
def scatter_reduce(
    input: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    """Reduce the elements of `src` that `scatter` would send to each place: "sum", "prod", "mean", "amax" or "amin".

    The element of `input` takes part only with `include_self`, but stays where nothing is sent.
    """
    _, scatter, x, index, values, _ = scattering(input, dim, index, src, _combining(reduce, input.dtype))
    assert isinstance(scatter, Scatter)
    return owned(reshape(_reduced(scatter, x, index, values, reduce == "mean", include_self), input._spec.shape))


@operator(in_place=True, out="exact")
def index_reduce(
    input: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    """Return `scatter_reduce` for whole slices along `dim`, one at each position in `index`. It has no "sum"."""
    if reduce == "sum":
        raise OperationError("reduce must be 'prod', 'mean', 'amax' or 'amin'; for a sum, use index_add()")
    axis, x, index = resolve_axis(dim, input.ndim), with_an_axis(input), index_vector(index)
    values = slice_values(x, axis, index, source)
    index = expand(reshape(index, (index.numel(), *[1] * (x.ndim - 1 - axis))), values._spec.shape)
    scatter = Scatter(axis, _combining(reduce, input.dtype), bounds_of(axis, SliceIndexError))
    return owned(reshape(_reduced(scatter, x, index, values, reduce == "mean", include_self), input._spec.shape))


def _combining(reduce: str, dtype: DType) -> str:
    combine = _COMBINING.get(_OLDER_NAMES.get(reduce, reduce))
    if combine is None:
        raise OperationError(f"reduce must be one of {', '.join(map(repr, _COMBINING))}, but is {reduce!r}")
    if (dtype.is_complex and combine in ("amax", "amin")) or (dtype is dtypes.bool_ and reduce == "mean"):
        raise UnsupportedError(f"reduce={reduce!r} is not defined for {dtype}")
    return combine


def _reduced(scatter: Scatter, x: Tensor, index: Tensor, values: Tensor, is_mean: bool, include_self: bool) -> Tensor:
    if not include_self:
        neutral = expand(cast(_neutral(scatter.combine, x.dtype), x.dtype), index._spec.shape)
        x = Scatter(scatter.axis, "replace", scatter.bounds)(x, index, neutral)
    total = scatter(x, index, values)
    if not is_mean:
        return total
    ones = expand(cast(1, dtypes.int32), index._spec.shape)
    count = scatter(full(x._spec.shape, int(include_self), dtypes.int32), index, ones)
    count = count if include_self else where(count == 0, 1, count)
    return total / count if x.dtype._kind >= Kind.FLOAT else cast(floor_divide(total, count), x.dtype)


def _neutral(combine: str, dtype: DType) -> Number:
    """Return the value that leaves any other unchanged."""
    if combine in ("sum", "prod"):
        return int(combine == "prod")
    if dtype._kind is Kind.INTEGER:
        return iinfo(dtype).min if combine == "amax" else iinfo(dtype).max
    if dtype._kind is Kind.BOOL:
        return combine == "amin"
    return -math.inf if combine == "amax" else math.inf
