"""`x[...]` and `x[...] = value`.

A subscript is read in two steps. Ints, slices, None and the ellipsis cut a view. Tensors and lists then pick elements
of that view: their axes are merged into one, and their indices into one index along it.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tenon.autograd.mutation import assign, check_no_partial_overlap, update
from tenon.core import dtypes
from tenon.core.dims import Dim, Shape, Symbolic, known, require
from tenon.core.dtypes import Kind
from tenon.core.errors import ArgumentError, ArgumentTypeError, DTypeError, RangeError, ShapeError
from tenon.core.promotion import kind_of
from tenon.core.spec import broadcast
from tenon.core.tensor import Tensor, from_array
from tenon.ops.arguments import as_element, as_int, owned
from tenon.ops.from_data import tensor
from tenon.ops.registry import operator
from tenon.ops.views import selected
from tenon.ops.writes import fill_
from tenon.prims.indexing import CheckIndex, Put, Take
from tenon.prims.pointwise import cast, select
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
    view, picks = (_sliced(input, 0, subscript), []) if is_slice else _read(input, subscript)
    if picks:
        merged = _Merged(view, picks)
        return Take(merged.axis)(merged.source, merged.index)
    return Permute(tuple(range(input.ndim))).cut(input) if view is input else view


@operator(function=False, method=False, out=False, name="index_assign")
def setitem(input: Tensor, subscript: Any, value: Any) -> None:
    """Carry out `input[subscript] = value`."""
    if not isinstance(value, Tensor) and kind_of(value) is None:
        raise ArgumentTypeError(f"the value must be a tensor or a number, but got {type(value).__name__}")
    view, picks = _read(input, subscript)
    if picks:
        values = value if isinstance(value, Tensor) else as_element(value, input.dtype)
        update(view, lambda: _written(view, picks, values, accumulate=False))
    elif isinstance(value, Tensor):
        check_no_partial_overlap(view, value)
        assign(view, _stripped(value, view.ndim))
    else:
        fill_(view, value)


@operator(in_place=True, out=False)
def index_put(input: Tensor, indices: Sequence[Tensor], values: Tensor, accumulate: bool = False) -> Tensor:
    """Return `input` with `values` at `input[indices]`. With `accumulate` they are added, once for each repeat."""
    if not (isinstance(indices, tuple | list) and indices and all(isinstance(each, Tensor) for each in indices)):
        raise ArgumentTypeError("indices must be a tuple of one or more tensors")
    view, picks = _cut(input, list(map(_as_index, indices)))
    if values.dtype is not input.dtype:
        raise DTypeError(f"values are {values.dtype}, but must be {input.dtype} like input")
    return owned(reshape(_written(view, picks, values, accumulate), input._spec.shape))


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
            x = _sliced(x, axis, entry)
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


def _sliced(x: Tensor, axis: int, span: slice) -> Tensor:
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
    count = 0 if known(stop < start) else (stop - start + step - 1) // step
    return Slice(axis, start, count, step).cut(x)


def _clipped(bound: Any, size: Dim) -> Dim:
    """Return one end of a slice, counted from the front and brought into `[0, size]`."""
    bound = as_int(bound, "a slice's bound")
    if type(bound) is int and type(size) is int:
        return max(bound + size, 0) if bound < 0 else min(bound, size)
    position = bound + size if known(bound < 0) else bound
    if known(position > size):
        return size
    for assumption in (position >= 0, position <= size):
        require(assumption, lambda: f"cannot place the bound {bound} in a dimension of size {size}")
    return position


class _Merged:
    """`x` as a `source` in which the picked axes are one `axis`, and the picks as one `index` along that.

    Picked axes that are neighbours stay where they are, and others move to the front.
    """

    def __init__(self, x: Tensor, picks: list[_Pick]) -> None:
        shape, indices = x._spec.shape, [index for pick in picks for index in _indices(pick, x._spec.shape)]
        axes = [axis for axis, _ in indices]
        try:
            broadcast(*(index._spec.shape for _, index in indices))
        except ShapeError as error:
            raise RangeError(f"the index tensors' {error.args[0]}") from None
        self.index = indices[0].index
        for axis, index in indices[1:]:
            self.index = self.index * shape[axis] + index

        self.axis = axes[0] if axes[-1] - axes[0] == len(axes) - 1 else 0
        others = [axis for axis in range(len(shape)) if axis not in axes]
        self._order = [*others[: self.axis], *axes, *others[self.axis :]]
        self._shape = tuple(shape[axis] for axis in self._order)
        sizes = [shape[axis] for axis in others]
        sizes.insert(self.axis, math.prod(shape[axis] for axis in axes))
        self.source = x if len(axes) == 1 else reshape(permute(x, self._order), tuple(sizes))

    def unmerged(self, source: Tensor) -> Tensor:
        """Return a tensor like `source` in the shape of `x`."""
        if source.ndim == len(self._order):
            return source
        return permute(reshape(source, self._shape), [self._order.index(axis) for axis in range(len(self._order))])


def _indices(pick: _Pick, shape: Shape) -> list[_Pick]:
    """Return a pick as one checked, non-negative index for each axis that it covers."""
    axis, index = pick
    if index.dtype is dtypes.bool_:
        found = np.nonzero(index._array("indexing with a mask"))
        return [_Pick(axis + offset, from_array(along.astype(np.int64))) for offset, along in enumerate(found)]
    message = f"index {{index}} is out of range for dimension {axis} of size {{size}}"
    return [_Pick(axis, CheckIndex(shape[axis], message, RangeError, wraps=True)(index))]


def _written(x: Tensor, picks: list[_Pick], values: Tensor, accumulate: bool) -> Tensor:
    """Return `x` with `values` in the places that `picks` name."""
    if values.dtype is not x.dtype and values.numel() != 1:
        raise DTypeError(f"the values are {values.dtype}, but the tensor is {x.dtype}; convert them with to()")
    values = cast(values, x.dtype)
    axis, index = picks[0]
    if len(picks) == 1 and index.dtype is dtypes.bool_ and values.numel() == 1 and not accumulate:
        # One value under one mask needs no positions, so a compiled function need not read the mask.
        mask = reshape(index, (*index._spec.shape, *[1] * (x.ndim - axis - index.ndim)))
        return select(mask, _stripped(values, 0), x)
    merged = _Merged(x, picks)
    shape = Take(merged.axis).shape(merged.source._spec, merged.index._spec).shape
    values = expand(_stripped(values, len(shape)), shape)
    return merged.unmerged(Put(merged.axis, bool(accumulate))(merged.source, merged.index, values))


def _stripped(value: Tensor, ndim: int) -> Tensor:
    """Return `value` without the leading axes of size 1 that it has beyond `ndim`."""
    shape = value._spec.shape
    extra = len(shape) - ndim
    return reshape(value, shape[extra:]) if extra > 0 and all(size == 1 for size in shape[:extra]) else value
