"""Operators that copy elements into a new arrangement: joining, repeating, flipping, padding and triangles."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from tenon.core import dtypes
from tenon.core.abstract import unknown_size
from tenon.core.dims import Shape, require, taken
from tenon.core.errors import ArgumentError, ArgumentTypeError, OperationError, RangeError, ShapeError, UnsupportedError
from tenon.core.promotion import Operand
from tenon.core.spec import resolve_axis
from tenon.core.tensor import Tensor
from tenon.ops.arguments import as_axes, as_element, as_int, as_ints, as_shape, owned
from tenon.ops.diagonals import diag_embed, diagonal_of
from tenon.ops.layouts import row_major
from tenon.ops.registry import moving, operator
from tenon.ops.views import transpose
from tenon.prims import views
from tenon.prims.creation import Fill, Iota, copy
from tenon.prims.indexing import Take
from tenon.prims.pointwise import cast, select
from tenon.prims.ranges import RepeatedPositions
from tenon.prims.views import Concat, Paste, Slice, reshape


@operator(method=False, aliases=["concat", "concatenate"])
@moving
def cat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Join `tensors` along their dimension `dim`. One of shape `(0,)` is skipped, whatever the others' shape."""
    parts = _promoted(tensors, ArgumentError)
    for position, part in enumerate(parts):
        if not part._spec.shape:
            raise ShapeError(f"tensor {position} is 0-dim, and has no dimension to join along; use stack()")
    shape = next((part._spec.shape for part in parts if part._spec.shape != (0,)), None)
    if shape is None:
        return Concat(0)(*parts)
    axis = resolve_axis(dim, len(shape))
    nothing = (*shape[:axis], 0, *shape[axis + 1 :])
    return Concat(axis)(*(reshape(part, nothing) if part._spec.shape == (0,) else part for part in parts))


@operator(method=False)
@moving
def stack(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Join `tensors`, all of one shape, along a new dimension `dim`."""
    parts = _promoted(tensors, OperationError)
    shape = parts[0]._spec.shape
    for position, part in enumerate(parts):
        if part._spec.shape != shape:
            raise ShapeError(f"tensor {position} is {part._spec.shape} and tensor 0 is {shape}, but all must be alike")
    axis = resolve_axis(dim, len(shape) + 1)
    widen = views.Reshape((*shape[:axis], 1, *shape[axis:]))
    return Concat(axis)(*map(widen.cut, parts))


@operator(method=False)
def hstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join vectors end to end, or larger tensors along dimension 1."""
    parts = [_at_least(part, 1) for part in _promoted(tensors, OperationError)]
    return cat(parts, 0 if parts[0].ndim == 1 else 1)


@operator(method=False, aliases=["row_stack"])
def vstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join tensors along dimension 0, taking each vector as a row."""
    return cat([_at_least(part, 2) for part in _promoted(tensors, OperationError)])


@operator(method=False)
def dstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join tensors along dimension 2, each as `atleast_3d` shapes it."""
    return cat([_with_depth(part) for part in _promoted(tensors, OperationError)], 2)


@operator(method=False)
def column_stack(tensors: Sequence[Tensor]) -> Tensor:
    """Join tensors along dimension 1, taking each vector as a column."""
    parts = _promoted(tensors, OperationError)
    return cat([part if part.ndim > 1 else reshape(part, (part.numel(), 1)) for part in parts], 1)


@operator(method=False, out=False)
def atleast_1d(*tensors: Any) -> Any:
    """Return each tensor, with a 0-dim one viewed as `(1,)`. Several give a tuple."""
    return _each(tensors, lambda x: _at_least(x, 1))


@operator(method=False, out=False)
def atleast_2d(*tensors: Any) -> Any:
    """Return each tensor, with a smaller one viewed as one row. Several give a tuple."""
    return _each(tensors, lambda x: _at_least(x, 2))


@operator(method=False, out=False)
def atleast_3d(*tensors: Any) -> Any:
    """Return each tensor, with `(n,)` viewed as `(1, n, 1)` and `(m, n)` as `(m, n, 1)`. Several give a tuple."""
    return _each(tensors, _with_depth)


@operator(function=False, out=False)
def repeat(input: Tensor, *repeats: Any) -> Tensor:
    """Return `repeats[i]` copies of `input` side by side along each dimension `i`. Extra counts add dimensions."""
    counts = as_shape(repeats)
    if len(counts) < input.ndim:
        raise ShapeError(f"repeats {counts} must have a count for each dimension of input {input._spec.shape}")
    pairs = list(zip(counts, _padded(input._spec.shape, len(counts)), strict=True))
    spaced = reshape(input, tuple(each for _, size in pairs for each in (1, size)))
    copies = Fill(tuple(each for pair in pairs for each in pair))(spaced)
    return owned(reshape(copies, tuple(count * size for count, size in pairs)))


@operator(out=False)
def tile(input: Tensor, *dims: Any) -> Tensor:
    """Return `repeat`, with a count of 1 for the leading dimensions that `dims` leaves out."""
    return repeat(input, _padded(as_ints(dims, "dims"), input.ndim))


@operator(out=False)
def repeat_interleave(
    input: Tensor, repeats: int | Tensor | None = None, dim: int | None = None, *, output_size: int | None = None
) -> Tensor:
    """Repeat each slice along `dim` in place, or each element of the flattened input.

    `repeats` is one count, or a tensor with a count for each slice, whose values then decide the result's size
    unless `output_size` states it. Given only such a tensor, it repeats the positions 0, 1, 2...
    """
    if repeats is None:
        if input.ndim != 1:
            raise ShapeError(f"repeats must be a vector, but is {input._spec.shape}")
        return cast(_repeated_positions(input, input.size(0), output_size), input.dtype)
    x = reshape(input, (input.numel(),)) if dim is None or not input.ndim else input
    axis = 0 if dim is None else resolve_axis(dim, input.ndim)
    before, size, after = x._spec.shape[:axis], x._spec.shape[axis], x._spec.shape[axis + 1 :]
    if isinstance(repeats, Tensor):
        result = Take(axis)(x, _repeated_positions(repeats, size, output_size))
    else:
        (count,) = as_shape([as_int(repeats, "repeats")])
        copies = Fill((*before, size, count, *after))(reshape(x, (*before, size, 1, *after)))
        result = owned(reshape(copies, (*before, size * count, *after)))
    if output_size is not None and output_size != result._spec.shape[axis]:
        raise ShapeError(f"output_size is {output_size}, but the repeats make {result._spec.shape[axis]}")
    return result


@operator(out=False)
def flip(input: Tensor, *dims: Any) -> Tensor:
    """Return a copy that runs backwards along each of `dims`."""
    return copy(functools.reduce(views.reverse, as_axes(as_ints(dims, "dims"), input.ndim, "dims"), input))


@operator(out=False)
def fliplr(input: Tensor) -> Tensor:
    """Return `flip` along dimension 1."""
    if input.ndim < 2:
        raise ShapeError(f"input {input._spec.shape} must have at least 2 dimensions")
    return flip(input, 1)


@operator(out=False)
def flipud(input: Tensor) -> Tensor:
    """Return `flip` along dimension 0."""
    if not input.ndim:
        raise ShapeError("a 0-dim tensor has no rows to flip")
    return flip(input, 0)


@operator(out=False)
def rot90(input: Tensor, k: int = 1, dims: Sequence[int] = (0, 1)) -> Tensor:
    """Return a copy turned by `k` right angles, from the first of `dims` towards the second."""
    plane, ndim, turns = as_ints([dims], "dims"), input.ndim, as_int(k, "k") % 4
    if len(plane) != 2 or not all(-ndim <= dim < ndim for dim in plane):
        raise ShapeError(f"dims {plane} must name two dimensions of input {input._spec.shape}")
    first, second = as_axes(plane, ndim, "dims")
    flipped = flip(input, [(), (second,), (first, second), (first,)][turns])
    return owned(transpose(flipped, first, second)) if turns % 2 else flipped


@operator(out=False)
def roll(input: Tensor, shifts: int | Sequence[int], dims: int | Sequence[int] | None = None) -> Tensor:
    """Shift the elements along `dims`, or along the flattened input. Those that leave one end enter at the other."""
    steps, axes = as_ints([shifts], "shifts"), () if dims is None else as_ints([dims], "dims")
    if len(steps) != (len(axes) or 1):
        raise ShapeError(f"shifts {shifts} and dims {dims} must be equally long")
    if not axes:
        return owned(reshape(roll(reshape(input, (input.numel(),)), steps, 0), input._spec.shape))
    if not input.ndim:
        raise RangeError(f"a 0-dim tensor has no dimension {dims} to roll along")
    for step, dim in zip(steps, axes, strict=True):
        axis, size = resolve_axis(dim, input.ndim), input.size(dim)
        moved = step % size if size != 0 else 0
        input = Concat(axis)(*reversed(views.split(input, axis, [size - moved, moved])))
    return input


@operator(in_place=True, out="exact")
def tril(input: Tensor, diagonal: int = 0) -> Tensor:
    """Zero each matrix above its `diagonal`: 0 is the main one, and positive ones lie above it."""
    return row_major(select(_columns(input) <= _columns_of_diagonal(input, diagonal), input, cast(0, input.dtype)))


@operator(in_place=True, out="exact")
def triu(input: Tensor, diagonal: int = 0) -> Tensor:
    """Zero each matrix below its `diagonal`: 0 is the main one, and positive ones lie above it."""
    return row_major(select(_columns(input) >= _columns_of_diagonal(input, diagonal), input, cast(0, input.dtype)))


@operator(out="exact")
def diag(input: Tensor, diagonal: int = 0) -> Tensor:
    """Return the matrix that has a vector on its `diagonal`, or a copy of that diagonal of a matrix."""
    if input.ndim not in (1, 2):
        raise ShapeError(f"input must be a vector or a matrix, but is {input._spec.shape}")
    return diag_embed(input, diagonal) if input.ndim == 1 else copy(diagonal_of(2, diagonal, 0, 1).cut(input))


@operator(method=False, out=False)
def constant_pad_nd(input: Tensor, pad: Sequence[int], value: Operand = 0) -> Tensor:
    """Surround `input` with `value`. `pad` holds (before, after) pairs from the last dimension; negative ones crop."""
    amounts, element = as_ints([pad], "pad"), as_element(value, input.dtype)
    if len(amounts) % 2 or len(amounts) > 2 * input.ndim:
        raise ShapeError(f"pad {amounts} must hold two numbers for each padded dimension of input {input._spec.shape}")
    result = input
    for pair in range(len(amounts) // 2):
        result = _pad_axis(result, input.ndim - 1 - pair, amounts[2 * pair], amounts[2 * pair + 1], element)
    return copy(result) if result._storage is input._storage else result


def _pad_axis(x: Tensor, axis: int, before: int, after: int, element: Tensor) -> Tensor:
    shape = x._spec.shape
    skipped, dropped = (-amount if taken(amount < 0) else 0 for amount in (before, after))
    kept = shape[axis] - skipped - dropped
    require(kept >= 0, lambda: f"cannot crop {skipped + dropped} from dimension {axis} of input {shape}")
    if kept != shape[axis]:
        x = Slice(axis, skipped, kept).cut(x)
    total = shape[axis] + before + after
    if total == kept:
        return x if kept == shape[axis] else copy(x)
    background = Fill((*shape[:axis], total, *shape[axis + 1 :]))(element)
    return Paste(Slice(axis, before + skipped, kept))(background, x)


def _promoted(tensors: Sequence[Tensor], if_none: type[Exception]) -> Sequence[Tensor]:
    if not isinstance(tensors, tuple | list):
        raise ArgumentTypeError(f"tensors must be a list or tuple of tensors, but got {type(tensors).__name__}")
    if not tensors:
        raise if_none("tensors is empty, so there is nothing to join")
    for position, part in enumerate(tensors):
        if not isinstance(part, Tensor):
            raise ArgumentTypeError(f"element {position} of tensors must be a tensor, but got {type(part).__name__}")
    dtype = functools.reduce(dtypes.promote_types, [part._spec.dtype for part in tensors])
    return [cast(part, dtype) for part in tensors]


def _padded(shape: Shape, ndim: int) -> Shape:
    return (*[1] * (ndim - len(shape)), *shape)


def _at_least(x: Tensor, ndim: int) -> Tensor:
    return x if x.ndim >= ndim else reshape(x, _padded(x._spec.shape, ndim))


def _with_depth(x: Tensor) -> Tensor:
    return x if x.ndim > 2 else reshape(x, (*_padded(x._spec.shape, 2), 1))


def _each(tensors: Sequence[Any], change: Callable[[Tensor], Tensor]) -> Any:
    if len(tensors) == 1:
        return change(tensors[0]) if isinstance(tensors[0], Tensor) else tuple(map(change, tensors[0]))
    return tuple(map(change, tensors))


def _repeated_positions(repeats: Tensor, size: int, total: int | None) -> Tensor:
    if repeats.dtype not in (dtypes.int32, dtypes.int64):
        raise UnsupportedError(f"repeats must be tenon.int64 or tenon.int32, but is {repeats.dtype}")
    if repeats._spec.shape not in ((), (1,), (size,)):
        raise ShapeError(f"repeats {repeats._spec.shape} must hold one count, or one for each of {size} slices")
    counts = views.expand(cast(repeats, dtypes.int64), (size,))
    if total is None and (total := unknown_size(counts, "repeats")) is None:
        total = max(int(counts._array("repeat_interleave() with a tensor of repeats").sum()), 0)
    return RepeatedPositions(*as_shape([total]))(counts)


def _columns(x: Tensor) -> Tensor:
    if x.ndim < 2:
        raise ShapeError(f"input {x._spec.shape} is not a matrix or a batch of them")
    return Iota(x._spec.shape[-1])()


def _columns_of_diagonal(x: Tensor, diagonal: int) -> Tensor:
    return Iota(x._spec.shape[-2], 1)() + as_int(diagonal, "diagonal")
