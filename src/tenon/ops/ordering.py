"""Operators that rank elements and say where they found them. NaN ranks highest, and ties go to the first."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from tenon.core import dtypes
from tenon.core.dims import require
from tenon.core.errors import DTypeError, OperationError, RangeError
from tenon.core.spec import resolve_axis
from tenon.core.tensor import Tensor
from tenon.ops.arguments import as_int, owned
from tenon.ops.arithmetic import maximum, minimum
from tenon.ops.indexing import gathered
from tenon.ops.reduction import dropped, extreme
from tenon.ops.registry import operator
from tenon.prims.base import is_differentiating
from tenon.prims.creation import copy, full
from tenon.prims.ranking import ArgSort
from tenon.prims.reduction import ArgExtreme, Max, Min
from tenon.prims.views import reshape


class ValuesAndIndices(NamedTuple):
    """Chosen elements, and their positions along the dimension that they were chosen from."""

    values: Tensor
    indices: Tensor


@operator(out="exact")
def max(input: Tensor, dim: int | Tensor | None = None, keepdim: bool = False, *, other: Tensor | None = None) -> Any:
    """Return the largest element; or along `dim`, the `(values, indices)`; or given a second tensor, `maximum`."""
    if other is not None or isinstance(dim, Tensor):
        return maximum(input, dim if other is None else other)
    return extreme(Max, input, None, keepdim) if dim is None else _located(input, dim, keepdim, largest=True)


@operator(out="exact")
def min(input: Tensor, dim: int | Tensor | None = None, keepdim: bool = False, *, other: Tensor | None = None) -> Any:
    """Return the smallest element; or along `dim`, the `(values, indices)`; or given a second tensor, `minimum`."""
    if other is not None or isinstance(dim, Tensor):
        return minimum(input, dim if other is None else other)
    return extreme(Min, input, None, keepdim) if dim is None else _located(input, dim, keepdim, largest=False)


@operator(out="exact")
def argmax(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """Return the position of the largest element along `dim`, or in the flattened input."""
    return _position(input, dim, keepdim, largest=True)


@operator(out="exact")
def argmin(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """Return the position of the smallest element, or of the first NaN, along `dim` or in the flattened input."""
    return _position(input, dim, keepdim, largest=False)


@operator(out="exact")
def argsort(input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool = False) -> Tensor:
    """Return the positions that sort `input` along `dim`. The sort is stable whether or not `stable` demands it."""
    axis = resolve_axis(dim, input.ndim)
    return ArgSort(axis, bool(descending))(input) if input.ndim else full((), 0, dtypes.int64)


@operator(out="exact")
def sort(input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool = False) -> ValuesAndIndices:
    """Return the elements in order along `dim`, and their `argsort`."""
    return _chosen(input, dim, argsort(input, dim, descending))


@operator(out="exact")
def topk(input: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> ValuesAndIndices:
    """Return the `k` largest or smallest elements along `dim`, in order whether or not `sorted` demands it."""
    axis, k = resolve_axis(dim, input.ndim), as_int(k, "k")
    size = input._spec.shape[axis] if input.ndim else 1
    for bound in (k >= 0, k <= size):
        require(bound, lambda: f"k is {k}, but dimension {dim} has {size} elements", OperationError)
    return _chosen(input, axis, ArgSort(axis, bool(largest), 0, k)(input) if input.ndim else argsort(input))


@operator(out="exact")
def msort(input: Tensor) -> Tensor:
    """Return the elements in order along the first dimension."""
    return sort(input, 0).values


@operator(out="exact")
def kthvalue(input: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> ValuesAndIndices:
    """Return the `k`-th smallest element along `dim`, counting from 1, and its position."""

    def locate(x: Tensor, axis: int) -> Tensor:
        size = x._spec.shape[axis]
        for bound in (as_int(k, "k") >= 1, k <= size):
            require(bound, lambda: f"k is {k}, but dimension {dim} has {size} elements", OperationError)
        return ArgSort(axis, False, k - 1, 1)(x)

    return found_at(input, dim, keepdim, locate)


def found_at(x: Tensor, dim: int, keepdim: bool, locate: Callable[[Tensor, int], Tensor]) -> ValuesAndIndices:
    """Return the one element along `dim` whose position `locate(x, axis)` gives, and that position."""
    axis, rows = resolve_axis(dim, x.ndim), x if x.ndim else reshape(x, (1,))
    if rows._spec.shape[axis] == 0:
        raise RangeError(f"cannot reduce dimension {axis} of input {x._spec.shape}, which is empty")
    found = _chosen(rows, axis, locate(rows.detach(), axis))
    return ValuesAndIndices(*(dropped(each, (axis,), keepdim and x.ndim > 0) for each in found))


def _chosen(x: Tensor, dim: int, indices: Tensor) -> ValuesAndIndices:
    return ValuesAndIndices(gathered(x, resolve_axis(dim, x.ndim), indices) if x.ndim else copy(x), indices)


def _located(x: Tensor, dim: int, keepdim: bool, largest: bool) -> ValuesAndIndices:
    axis = resolve_axis(dim, x.ndim)
    if not x.ndim:
        return _chosen(x, axis, full((), 0, dtypes.int64))
    indices = ArgExtreme(axis, largest)(x.detach())
    # The whole gradient goes to the element that `indices` names, where `Max` would share it among ties.
    values = gathered(x, axis, indices) if is_differentiating([x]) else (Max if largest else Min)((axis,))(x)
    return ValuesAndIndices(dropped(values, (axis,), keepdim), dropped(indices, (axis,), keepdim))


def _position(x: Tensor, dim: int | None, keepdim: bool, largest: bool) -> Tensor:
    if x._spec.dtype is dtypes.bool_:
        raise DTypeError("not defined for tenon.bool; convert with int()")
    if dim is not None:
        axis = resolve_axis(dim, x.ndim)
        if x.ndim:
            return dropped(ArgExtreme(axis, largest)(x.detach()), (axis,), keepdim)
    if x.numel() == 0:
        raise RangeError(f"input {x._spec.shape} has no elements; name the dimension to reduce with dim")
    position = ArgExtreme(0, largest)(reshape(x.detach(), (x.numel(),)))
    return owned(reshape(position, (1,) * x.ndim if keepdim else ()))
