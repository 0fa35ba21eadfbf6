"""The standard's functions that search, sort and find distinct elements."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from tenon.array_api.array import standard
from tenon.array_api.data_types import promoted
from tenon.core.dtypes import bool_, int64
from tenon.core.errors import ArgumentError
from tenon.core.promotion import Operand
from tenon.core.tensor import Tensor, from_array
from tenon.ops import comparison, searching
from tenon.prims.pointwise import cast


class UniqueAll(NamedTuple):
    """The distinct elements, where each is first, which of them each element is, and how often each occurs."""

    values: Any
    indices: Any
    inverse_indices: Any
    counts: Any


class UniqueCounts(NamedTuple):
    """The distinct elements, and how often each occurs."""

    values: Any
    counts: Any


class UniqueInverse(NamedTuple):
    """The distinct elements, and which of them each element is."""

    values: Any
    inverse_indices: Any


@standard
def argmax(x: Tensor, /, *, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """Return the first position of the greatest element along `axis`, or in the flattened array."""
    return x.argmax(axis, keepdims)


@standard
def argmin(x: Tensor, /, *, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """Return the first position of the least element along `axis`, or in the flattened array."""
    return x.argmin(axis, keepdims)


@standard
def nonzero(x: Tensor, /) -> tuple[Tensor, ...]:
    """Return, for each axis, the positions of the elements that are not zero."""
    if not x.ndim:
        raise ArgumentError("x must have at least one dimension")
    return tuple(x.nonzero(as_tuple=True))


@standard
def searchsorted(x1: Tensor, x2: Operand, /, *, side: str = "left", sorter: Tensor | None = None) -> Tensor:
    """Return where each of `x2` belongs in the vector `x1`, which is ascending, or is so in the order `sorter`."""
    if x1.ndim != 1:
        raise ArgumentError(f"x1 must be a vector, but is {x1._spec.shape}")
    return searching.searchsorted(*promoted(x1 if sorter is None else x1[cast(sorter, int64)], x2), side=side)


@standard
def where(condition: Tensor, x1: Operand, x2: Operand, /) -> Tensor:
    """Return `x1` where `condition` holds and `x2` elsewhere, in their common dtype."""
    return comparison.where(cast(condition, bool_), *promoted(x1, x2))


@standard
def sort(x: Tensor, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Tensor:
    """Return the elements in order along `axis`. The sort is stable even if it need not be."""
    return x.sort(dim=axis, descending=descending, stable=True).values


@standard
def argsort(x: Tensor, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Tensor:
    """Return the positions along `axis` that put the elements in order. Equal elements keep theirs."""
    return x.argsort(dim=axis, descending=descending, stable=True)


def _distinct(x: Tensor) -> UniqueAll:
    """A tensor's `unique` has no order for complex numbers, nor first positions. Each NaN is distinct."""
    _, *found = np.unique(x._array("finding distinct elements"), True, True, True, equal_nan=False)
    first, inverse, counts = (from_array(np.asarray(each, np.int64)) for each in found)
    return UniqueAll(x.flatten()[first], first, inverse.reshape(x.shape), counts)


@standard
def unique_all(x: Tensor, /) -> UniqueAll:
    """Return the distinct `values` in order, their first `indices`, the `inverse_indices` and the `counts`."""
    return _distinct(x)


@standard
def unique_counts(x: Tensor, /) -> UniqueCounts:
    """Return the distinct `values` in order, and their `counts`."""
    found = _distinct(x)
    return UniqueCounts(found.values, found.counts)


@standard
def unique_inverse(x: Tensor, /) -> UniqueInverse:
    """Return the distinct `values` in order, and the `inverse_indices` that make `x` of them."""
    found = _distinct(x)
    return UniqueInverse(found.values, found.inverse_indices)


@standard
def unique_values(x: Tensor, /) -> Tensor:
    """Return the distinct elements in order."""
    return _distinct(x).values
