"""`x[...]` and `x[...] = value`.

A subscript is read in two steps. Ints, slices, None and the ellipsis cut a view. Tensors and lists then pick elements
of that view: their axes are merged into one, and their indices into one index along it.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tenon.algebra.varying import larger, smaller
from tenon.autograd.mutation import assign, check_no_partial_overlap, update
from tenon.core import dtypes
from tenon.core.dims import Dim, Shape, Symbolic, require, taken
from tenon.core.dtypes import Kind
from tenon.core.errors import ArgumentError, ArgumentTypeError, DTypeError, RangeError, ShapeError
from tenon.core.promotion import kind_of
from tenon.core.spec import broadcast
from tenon.core.state import thread
from tenon.core.tensor import Tensor
from tenon.ops.arguments import as_element, as_int
from tenon.ops.edits import Change, Edit, Replacement, editing
from tenon.ops.from_data import tensor
from tenon.ops.index_arguments import bounds_of, check_same_dtype
from tenon.ops.indexing import true_count, true_positions
from tenon.ops.registry import operator
from tenon.ops.views import selected
from tenon.ops.writes import fill_
from tenon.prims.indexing import Put, Ravel, Take
from tenon.prims.pointwise import cast, select
from tenon.prims.scatter import Compress
from tenon.prims.views import Permute, Reshape, Slice, expand, permute, reshape

_MASK_DTYPES = (dtypes.bool_, dtypes.uint8)
_PLAIN_BOUNDS = (int, type(None))
_BASIC = (int, slice, type(None), type(...))


class _Pick(NamedTuple):
    """An int64 index along `axis` of the view, or a mask over the axes from there on."""

    axis: int
    index: Tensor  # type: ignore[assignment]


@operator(function=False, method=False, out=False, name="index")
def getitem(input: Tensor, subscript: Any) -> Tensor:
    """Return `input[subscript]`: a view, unless the subscript holds tensors or lists."""
    if type(subscript) is int and input._spec.shape:
        return selected(input, 0, subscript, 0)
    is_slice = type(subscript) is slice and input._spec.shape
    view, picks = (slice_of(input, 0, subscript), []) if is_slice else _read(input, subscript)
    if picks:
        if len(picks) == 1 and (mask := picks[0].index).dtype is dtypes.bool_ and mask.ndim == view.ndim:
            return Compress(true_count(mask, "indexing with a mask"))(view, mask)
        merged = _Merged(view, picks)
        return merged.take(merged.source, merged.index)
    return Permute(tuple(range(input.ndim))).cut(input) if view is input else view


@operator(function=False, method=False, out=False, name="index_assign")
def setitem(input: Tensor, subscript: Any, value: Any) -> None:
    """Carry out `input[subscript] = value`."""
    if not isinstance(value, Tensor) and kind_of(value) is None:
        raise ArgumentTypeError(f"the value must be a tensor or a number, but got {type(value).__name__}")
    view, picks = _read(input, subscript)
    if picks:
        values = value if isinstance(value, Tensor) else as_element(value, input.dtype)
        if values.dtype is not input.dtype and values.numel() != 1:
            raise DTypeError(f"the values are {values.dtype}, but the tensor is {input.dtype}; convert them with to()")
        values = cast(values, input.dtype)
        if _is_masked_fill(view, picks, values):
            update(view, lambda: _masked_fill(view, picks[0], values))
        else:
            _edit(view, view, picks, values, accumulate=False).commit()
    elif isinstance(value, Tensor):
        check_no_partial_overlap(view, value)
        assign(view, _stripped(value, view.ndim))
    else:
        fill_(view, value)


@operator(in_place=True, out=False)
@editing
def index_put(input: Tensor, indices: Sequence[Tensor | None], values: Tensor, accumulate: bool = False) -> Change:
    """Return `input` with `values` at `input[indices]`. With `accumulate` they are added, once for each repeat.

    None among the indices stands for a whole dimension.
    """
    view, picks = _cut(input, _as_indices(indices))
    check_same_dtype(input, values, "values")
    if not accumulate and view is input and _is_masked_fill(view, picks, values):
        return Replacement(input, lambda: _masked_fill(view, picks[0], values))
    return _edit(input, view, picks, values, bool(accumulate))


def picked(x: Tensor, indices: Sequence[Tensor | None]) -> Tensor:
    """Return `x[indices]`, where None stands for a whole dimension."""
    merged = _Merged(*_cut(x, _as_indices(indices)))
    return merged.take(merged.source, merged.index)


def _as_indices(indices: Sequence[Tensor | None]) -> list[Any]:
    is_listed = isinstance(indices, tuple | list) and all(isinstance(each, Tensor | None) for each in indices)
    if not is_listed or all(each is None for each in indices):
        raise ArgumentTypeError("indices must be a tuple of one or more tensors")
    return [slice(None) if each is None else _as_index(each) for each in indices]


def _read(x: Tensor, subscript: Any) -> tuple[Tensor, list[_Pick]]:
    entries = subscript if isinstance(subscript, tuple) or _stands_for_tuple(subscript) else (subscript,)
    return _cut(x, [entry if type(entry) in _BASIC else _as_entry(entry) for entry in entries])


def _stands_for_tuple(subscript: Any) -> bool:
    """PyTorch keeps an old rule of NumPy's: a short list that holds more than numbers is read as a tuple."""
    return isinstance(subscript, list) and len(subscript) < 32 and any(kind_of(entry) is None for entry in subscript)


def _as_entry(entry: Any) -> Any:
    """Return one entry of a subscript as an int or as a tensor."""
    if isinstance(entry, Symbolic):
        return entry
    if isinstance(entry, bool | np.bool_ | np.ndarray | list | tuple | range):
        is_empty = isinstance(entry, list | tuple | range) and not entry
        entry = tensor(entry, dtype=dtypes.int64 if is_empty else None)
    if isinstance(entry, Tensor):
        if entry.ndim or entry.dtype._kind is not Kind.INTEGER or entry.dtype is dtypes.uint8:
            return _as_index(entry)
        return entry._array("indexing with a 0-dim tensor, which makes a view,").item()
    if not hasattr(entry, "__index__"):
        raise RangeError(f"an index must be an int, a slice, None, ..., a list or a tensor, not {type(entry).__name__}")
    return as_int(entry, "an index")


def _as_index(index: Tensor) -> Tensor:
    if index.dtype in _MASK_DTYPES:
        return cast(index, dtypes.bool_)
    if index.dtype not in (dtypes.int64, dtypes.int32):
        raise RangeError(f"a tensor used as an index must be int64, int32 or bool, but is {index.dtype}")
    return cast(index, dtypes.int64)


def _cut(x: Tensor, entries: list[Any]) -> tuple[Tensor, list[_Pick]]:
    """Return the view that the basic `entries` lead to, and what the others pick from it."""
    shape = x._spec.shape
    spare = len(shape) - sum(map(_axes_used, entries))
    if spare < 0:
        raise RangeError(f"{len(shape) - spare} indices are too many for a tensor {shape}")
    picks = []
    axis = dim = 0  # The next axis of the view, and of the tensor as the user knows it.
    for entry in entries:
        if type(entry) is slice:
            x = slice_of(x, axis, entry)
            axis, dim = axis + 1, dim + 1
        elif entry is None:
            x, axis = _with_new_axis(x, axis), axis + 1
        elif entry is ...:
            axis, dim, spare = axis + spare, dim + spare, 0
        elif not isinstance(entry, Tensor):
            x, dim = selected(x, axis, entry, dim), dim + 1
        else:
            used = _axes_used(entry)
            if not used:  # A lone True or False masks a new axis of size 1.
                x, entry = _with_new_axis(x, axis), reshape(entry, (1,))
            elif entry.dtype is dtypes.bool_ and entry._spec.shape != shape[dim : dim + used]:
                raise RangeError(f"mask {entry._spec.shape} does not match tensor {shape} from dimension {dim} on")
            picks.append(_Pick(axis, entry))
            axis, dim = axis + (used or 1), dim + used
    return x, picks


def _axes_used(entry: Any) -> int:
    if entry is None or entry is ...:
        return 0
    return entry.ndim if isinstance(entry, Tensor) and entry.dtype is dtypes.bool_ else 1


def _with_new_axis(x: Tensor, axis: int) -> Tensor:
    shape = x._spec.shape
    return Reshape((*shape[:axis], 1, *shape[axis:])).cut(x)


def slice_of(x: Tensor, axis: int, span: slice) -> Tensor:
    """Return the view of `x` at `span` along `axis`. A bare `:` gives `x` itself."""
    size = x._spec.shape[axis]
    if span.step is None:
        if span.start is None and span.stop is None:
            return x
        if type(size) is int and type(span.start) in _PLAIN_BOUNDS and type(span.stop) in _PLAIN_BOUNDS:
            start, stop, _ = span.indices(size)
            return Slice(axis, start, stop - start if stop > start else 0, 1).cut(x)
    step = 1 if span.step is None else as_int(span.step, "a slice's step")
    if step <= 0:
        raise ArgumentError(f"a slice's step must be positive, but is {step}; use flip() to reverse")
    start = 0 if span.start is None else _clipped(span.start, size)
    stop = size if span.stop is None else _clipped(span.stop, size)
    if taken(stop < start):
        return Slice(axis, start, 0, step).cut(x)
    require(stop >= start, lambda: f"cannot tell whether {start}:{stop} is empty")
    return Slice(axis, start, (stop - start + step - 1) // step, step).cut(x)


def _clipped(bound: Any, size: Dim) -> Dim:
    """Return one end of a slice, counted from the front and brought into `[0, size]`."""
    bound = as_int(bound, "a slice's bound")
    if isinstance(bound, int) and isinstance(size, int):
        return larger(bound + size, 0) if bound < 0 else smaller(bound, size)
    position = bound + size if taken(bound < 0) else bound
    if taken(position > size):
        return size
    for assumption in (position >= 0, position <= size):
        require(assumption, lambda: f"cannot place the bound {bound} in a dimension of size {size}")
    return position


class _Merged:
    """`x` as a `source` in which the picked axes are neighbours, and the picks as one `index` that `take` reads.

    Picked axes that are neighbours stay where they are, and others move to the front.
    """

    def __init__(self, x: Tensor, picks: list[_Pick]) -> None:
        shape = x._spec.shape
        axes = [axis for pick in picks for axis in range(pick.axis, pick.axis + _axes_used(pick.index))]
        first = axes[0] if axes[-1] - axes[0] == len(axes) - 1 else 0
        self.take = Take(first, bounds_of(axes[0], RangeError, wraps=True), len(axes))
        self.index = _positions(picks[0].index) if len(picks) == 1 else _joined(picks, shape)
        others = [axis for axis in range(len(shape)) if axis not in axes]
        self._order = [*others[:first], *axes, *others[first:]]
        self._is_moved = self._order != sorted(self._order)
        self.source = permute(x, self._order) if self._is_moved else x

    def unmerged(self, source: Tensor) -> Tensor:
        """Return a tensor like `source` with its axes in the order of `x`."""
        return permute(source, [self._order.index(axis) for axis in range(source.ndim)]) if self._is_moved else source


def _positions(index: Tensor) -> Tensor:
    return true_positions(index, "indexing with a mask") if index.dtype is dtypes.bool_ else index


def _joined(picks: list[_Pick], shape: Shape) -> Tensor:
    """Return several picks as one index, which counts through all their axes in row-major order."""
    sizes = [math.prod(shape[axis : axis + _axes_used(index)]) for axis, index in picks]
    indices = [_positions(pick.index) for pick in picks]
    try:
        broadcast(*(index._spec.shape for index in indices))
    except ShapeError as error:
        raise RangeError(f"the index tensors' {error.args[0]}") from None
    return Ravel(tuple(sizes), tuple(bounds_of(pick.axis, RangeError, wraps=True) for pick in picks))(*indices)


def _is_masked_fill(x: Tensor, picks: list[_Pick], values: Tensor) -> bool:
    """One value under one mask needs no positions. That suits a mask as large as `x`, and a compiled function."""
    index = picks[0].index
    if len(picks) != 1 or index.dtype is not dtypes.bool_ or values.numel() != 1:
        return False
    return thread.interpreter is not None or index.numel() == x.numel()


def _masked_fill(x: Tensor, pick: _Pick, value: Tensor) -> Tensor:
    mask = reshape(pick.index, (*pick.index._spec.shape, *[1] * (x.ndim - pick.axis - pick.index.ndim)))
    return select(mask, _stripped(value, 0), x)


def _edit(input: Tensor, view: Tensor, picks: list[_Pick], values: Tensor, accumulate: bool) -> Edit:
    """Return the change that puts `values` in the places that `picks` name in `view`, which is all of `input`."""
    merged = _Merged(view, picks)
    take, shape = merged.take, merged.take.shape(merged.source._spec, merged.index._spec).shape
    values = expand(_stripped(values, len(shape)), shape)
    put = Put(take.axis, accumulate, take.bounds, take.span)
    return Edit(input, put, merged.source, merged.index, values, merged.unmerged)


def _stripped(value: Tensor, ndim: int) -> Tensor:
    """Return `value` without the leading axes of size 1 that it has beyond `ndim`."""
    shape = value._spec.shape
    extra = len(shape) - ndim
    return reshape(value, shape[extra:]) if extra > 0 and all(size == 1 for size in shape[:extra]) else value
