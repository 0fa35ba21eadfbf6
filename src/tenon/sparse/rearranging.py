"""Moving, picking and joining entries. Only the transpose of a compressed matrix shares its input's memory."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from tenon.codegen.capacity import check_fits
from tenon.core import dtypes
from tenon.core.dtypes import Kind
from tenon.core.errors import RangeError, ShapeError, UnsupportedError
from tenon.core.promotion import kind_of
from tenon.core.spec import resolve_axis
from tenon.core.tensor import Tensor
from tenon.ops.arguments import as_axes, as_int, as_ints
from tenon.ops.index_arguments import index_vector
from tenon.ops.layouts import sparse_coo
from tenon.ops.rearranging import constant_pad_nd
from tenon.prims.creation import copy
from tenon.prims.indexing import Bounds
from tenon.prims.views import Concat
from tenon.sparse.conversion import converted, in_layout
from tenon.sparse.creation import check_countable
from tenon.sparse.entries import any_entries, assemble, relayed, taken
from tenon.sparse.pattern import Compressed, Pattern, stable_order
from tenon.sparse.stored import DenseOnlyError, accepting, holding, is_sparse, rule, stored

accepting("swapaxes")


def transposed(x: Tensor) -> Tensor:
    """Return the transpose of a sparse matrix, on the same values."""
    return relayed(holding(stored(x).pattern.transposed, stored(x).values), "T", x, lambda grad: grad.transpose(0, 1))


@rule("permute")
def permute(input: Tensor, *dims: Any) -> Tensor:
    """Return the tensor whose dimension `i` is the input's `dims[i]`. Sparse ones stay before dense ones."""
    pattern, values = stored(input).pattern, stored(input).values
    order, rank = as_axes(as_ints(dims, "dims"), input.ndim, "dims"), len(pattern.sizes)
    if len(order) != input.ndim:
        raise ShapeError(f"dims {order} must name each of the {input.ndim} dimensions once")
    if any(axis >= rank for axis in order[:rank]):
        raise UnsupportedError("a sparse dimension cannot change places with a dense one")
    if order[:rank] == (1, 0):
        pattern = pattern.transposed
    elif order[:rank] != tuple(range(rank)):
        pattern = Pattern([pattern.sizes[axis] for axis in order[:rank]], pattern.indices[list(order[:rank])])
    values = values.permute(0, *(axis - rank + 1 for axis in order[rank:]))
    result = holding(pattern, values if isinstance(pattern, Compressed) else copy(values))
    return relayed(result, "Permute", input, lambda grad: grad.permute(np.argsort(order).tolist()))


@rule("transpose")
def _transpose(input: Tensor, dim0: int, dim1: int) -> Tensor:
    first, second = resolve_axis(dim0, input.ndim, "dim0"), resolve_axis(dim1, input.ndim, "dim1")
    return permute(input, [{first: second, second: first}.get(axis, axis) for axis in range(input.ndim)])


@rule("t")
def _t(input: Tensor) -> Tensor:
    if input.ndim > 2:
        raise ShapeError(f"input {input._spec.shape} has more than 2 dimensions; use transpose()")
    return _reversed(input)


@rule("T")
def _reversed(input: Tensor) -> Tensor:
    return permute(input, list(reversed(range(input.ndim))))


@rule("mT")
def _last_swapped(input: Tensor) -> Tensor:
    return _transpose(input, -2, -1)


@rule("unsqueeze")
def _unsqueeze(input: Tensor, dim: int) -> Tensor:
    axis, (pattern, values) = resolve_axis(dim, input.ndim + 1), any_entries(in_layout(input, sparse_coo))
    if axis > (rank := len(pattern.sizes)):
        return assemble(pattern, copy(values.unsqueeze(axis - rank + 1)))
    sizes = (*pattern.sizes[:axis], 1, *pattern.sizes[axis:])
    return assemble(Pattern(sizes, np.insert(pattern.indices, axis, 0, 0), pattern.is_coalesced), copy(values))


@rule("narrow_copy")
def narrowed(input: Tensor, dim: int, start: int, length: int) -> Tensor:
    """Return a copy of `length` positions along `dim`, from `start`, in the same layout."""
    axis, (pattern, values) = resolve_axis(dim, input.ndim), any_entries(input)
    start, length = as_int(start, "start"), as_int(length, "length")
    if not 0 <= start <= start + length <= input.size(axis):
        raise ShapeError(f"{length} positions from {start} do not lie in dimension {dim} of size {input.size(axis)}")
    if axis >= (rank := len(pattern.sizes)):
        return assemble(pattern, copy(values.narrow(axis - rank + 1, start, length)))
    sizes = _resized(pattern.sizes, axis, length)
    if isinstance(pattern, Compressed) and pattern.axis == axis:  # A batch of rows costs only its own entries.
        edges = pattern.edges[start : start + length + 1]
        first, stop = int(edges[0]), int(edges[-1])
        part = Compressed(sizes, axis, edges - first, pattern.minor[first:stop].copy(), pattern.is_coalesced)
        return assemble(part, copy(values[first:stop]))
    along = pattern.coordinates[axis]
    chosen = np.flatnonzero((along >= start) & (along < start + length))
    indices = pattern.indices.take(chosen, 1)
    indices[axis] -= start
    is_coalesced = pattern.is_coalesced and not getattr(pattern, "axis", 0)
    return in_layout(assemble(Pattern(sizes, indices, is_coalesced), taken(values, chosen)), pattern.layout)


@rule("select")
def _select(input: Tensor, dim: int, index: int) -> Tensor:
    if not input.ndim:
        raise RangeError("a 0-dim tensor has no dimension to select from")
    axis, index = resolve_axis(dim, input.ndim), as_int(index, "index")
    if not -(size := input.size(axis)) <= index < size:
        raise RangeError(f"index {index} is out of range for dimension {dim} of size {size}")
    pattern, values = any_entries(narrowed(input, axis, index % size, 1))
    if axis >= (rank := len(pattern.sizes)):
        return assemble(pattern, values.squeeze(axis - rank + 1))
    if rank == 1:
        return values.sum(0, dtype=values.dtype)
    sizes = pattern.sizes[:axis] + pattern.sizes[axis + 1 :]
    return assemble(Pattern(sizes, np.delete(pattern.indices, axis, 0), pattern.is_coalesced), values)


@rule("unbind")
def _unbind(input: Tensor, dim: int = 0) -> tuple[Tensor, ...]:
    return tuple(_select(input, dim, index) for index in range(input.size(dim)))


@rule("index")
def _getitem(input: Tensor, subscript: Any) -> Tensor:
    axis = 0
    for entry in subscript if isinstance(subscript, tuple) else (subscript,):
        is_int = kind_of(entry) is Kind.INTEGER or (isinstance(entry, Tensor) and not entry.ndim)
        if is_int and not is_sparse(entry):
            input = input.select(axis, int(entry))
        elif isinstance(entry, slice) and entry == slice(None):
            axis += 1
        else:
            raise DenseOnlyError("a sparse tensor takes only ints and ':'; use narrow_copy or index_select")
    return input


@rule("index_select")
def index_select(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """Return the slices along `dim` at the positions in the vector `index`, in the same layout."""
    axis, (pattern, values) = resolve_axis(dim, input.ndim), any_entries(input)
    wanted, size = index_vector(index)._array("a sparse operation").astype(np.int64), input.size(axis)
    Bounds(wraps=True).check(wanted, size)
    wanted %= size or 1
    if axis >= (rank := len(pattern.sizes)):
        return assemble(pattern, taken(values.movedim(axis - rank + 1, 0), wanted).movedim(0, axis - rank + 1))
    if isinstance(pattern, Compressed) and pattern.axis == axis:
        order, starts, stops = None, pattern.edges[wanted], pattern.edges[wanted + 1]
    else:
        order = stable_order(pattern.coordinates[axis], size)
        starts, stops = (np.searchsorted(pattern.coordinates[axis][order], wanted, side) for side in ("left", "right"))
    edges = np.append(0, np.cumsum(stops - starts, dtype=np.int64))
    check_fits(int(edges[-1]) * 8 * (rank + 2))
    chosen = np.repeat(starts - edges[:-1], stops - starts) + np.arange(edges[-1])
    sizes = _resized(pattern.sizes, axis, len(wanted))
    check_countable(sizes)
    if order is None:
        assert isinstance(pattern, Compressed)
        part = Compressed(sizes, axis, edges, pattern.minor[chosen].astype(np.int64), pattern.is_coalesced)
        return assemble(part, taken(values, chosen))
    indices = pattern.indices.take(order[chosen], 1)
    indices[axis] = np.repeat(np.arange(len(wanted)), stops - starts)
    return in_layout(assemble(Pattern(sizes, indices), taken(values, order[chosen])), pattern.layout)


@rule("cat")
def cat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Join sparse tensors along `dim`, in the layout of the first."""
    if not all(map(is_sparse, tensors)):
        raise DenseOnlyError("sparse and dense tensors cannot be joined")
    first = tensors[0]
    axis, rank = resolve_axis(dim, first.ndim), first.sparse_dim()
    for position, x in enumerate(tensors):
        if x.sparse_dim() != rank or _resized(x._spec.shape, axis, 0) != _resized(first._spec.shape, axis, 0):
            forms = [f"{each._spec.shape} with {each.sparse_dim()} sparse dimensions" for each in (x, first)]
            raise ShapeError(f"tensor {position} is {forms[0]}, and tensor 0 is {forms[1]}")
    dtype = functools.reduce(dtypes.promote_types, (x.dtype for x in tensors))
    total, start = sum(x.size(axis) for x in tensors), 0
    check_countable(shape := _resized(first._spec.shape, axis, total))
    indices, parts = [], []
    for x in tensors:
        pattern, values = any_entries(converted(x, dtype))
        indices.append(pattern.indices + start * (np.arange(rank) == axis)[:, None])
        if axis >= rank:
            margins = [0, 0] * (x.ndim - 1 - axis) + [start, total - start - x.size(axis)]
            values = constant_pad_nd(values, margins)
        parts.append(values)
        start += x.size(axis)
    return in_layout(assemble(Pattern(shape[:rank], np.hstack(indices)), Concat(0)(*parts)), first.layout)


@rule("stack")
def _stack(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    return cat([x.unsqueeze(dim) for x in tensors], dim)


@rule("vstack")
def _vstack(tensors: Sequence[Tensor]) -> Tensor:
    return cat([x.unsqueeze(0) if x.ndim < 2 else x for x in tensors])


@rule("hstack")
def _hstack(tensors: Sequence[Tensor]) -> Tensor:
    return cat(tensors, int(tensors[0].ndim > 1))


def _resized(sizes: Sequence[int], axis: int, size: int) -> tuple[int, ...]:
    return (*sizes[:axis], size, *sizes[axis + 1 :])
