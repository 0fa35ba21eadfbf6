"""Operators whose results share their input's memory."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

from tenon.core.dims import Dim, Shape, known, require, taken
from tenon.core.dtypes import DType
from tenon.core.errors import ArgumentError, ArgumentTypeError, OperationError, RangeError, ShapeError
from tenon.core.spec import Size, broadcast, resolve_axis
from tenon.core.tensor import Tensor
from tenon.ops.arguments import Axes, as_axes, as_dtype, as_int, as_ints, owned
from tenon.ops.registry import attach_property, operator
from tenon.prims import views
from tenon.prims.creation import copy
from tenon.prims.pointwise import conjugate
from tenon.prims.reinterpret import rows_as
from tenon.prims.strided import Slide
from tenon.prims.views import Expand, Permute, Reshape, Select, Slice, can_view


@operator(function=False, out=False)
def view(input: Tensor, *size: Any, dtype: DType | None = None) -> Tensor:
    """Return the same memory under another shape, in which one size may be -1. It refuses where it would copy.

    Given a dtype instead, it reads the same bytes as that, with no history.
    """
    if dtype is not None or (size and type(size[0]) is DType):
        if len(size) + (dtype is not None) != 1:
            raise ArgumentTypeError("pass either a shape or a dtype")
        return rows_as(input, as_dtype(dtype or size[0]))
    shape = _complete(size, input._spec.shape)
    if not can_view(input, shape):
        raise ShapeError(
            f"input {input._spec.shape} with strides {input.stride()} cannot be viewed as {shape}; "
            "use reshape(), which copies when it must"
        )
    return Reshape(shape).cut(input)


@operator(out=False)
def reshape(input: Tensor, *shape: Any) -> Tensor:
    """Return the same elements under `shape`, in which one size may be -1: a view if strides allow, or a copy."""
    return reshaped(input, _complete(shape, input._spec.shape))


@operator(function=False, out=False)
def view_as(input: Tensor, other: Tensor) -> Tensor:
    """Return `view(other.shape)`."""
    return view(input, other._spec.shape)


@operator(function=False, out=False)
def reshape_as(input: Tensor, other: Tensor) -> Tensor:
    """Return `reshape(other.shape)`."""
    return reshaped(input, other._spec.shape)


@operator(out=False)
def flatten(input: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    """Merge the dimensions from `start_dim` to `end_dim`, both included, into one."""
    shape = input._spec.shape
    first, last = resolve_axis(start_dim, len(shape), "start_dim"), resolve_axis(end_dim, len(shape), "end_dim")
    if first > last:
        raise ShapeError(f"start_dim {start_dim} comes after end_dim {end_dim}")
    if first == last and shape:
        return input
    return reshaped(input, (*shape[:first], math.prod(shape[first : last + 1]), *shape[last + 1 :]))


@operator(out=False)
def ravel(input: Tensor) -> Tensor:
    """Return the elements as a contiguous vector: a view if the input is contiguous, and otherwise a copy."""
    line = Reshape((input.numel(),))
    return line.cut(input) if input.is_contiguous() else owned(line.cut(copy(input)))


@operator(out=False)
def unflatten(input: Tensor, dim: int, sizes: Sequence[int]) -> Tensor:
    """Split dimension `dim` into several of `sizes`, one of which may be -1."""
    shape, axis = input._spec.shape, resolve_axis(dim, input.ndim)
    if not (shape and sizes):
        raise ShapeError(f"cannot split dimension {dim} of input {shape} into sizes {tuple(sizes)}")
    parts = _complete([sizes], shape[axis : axis + 1])
    if math.prod(parts) != shape[axis]:
        raise ShapeError(f"sizes {parts} do not multiply to {shape[axis]}, the size of dimension {dim}")
    return Reshape((*shape[:axis], *parts, *shape[axis + 1 :])).cut(input)


@operator(out=False)
def squeeze(input: Tensor, dim: Axes = None) -> Tensor:
    """Drop the dimensions of size 1: all of them, or those among `dim`."""
    shape = input._spec.shape
    axes = as_axes(dim, len(shape))
    for axis in axes:
        if not isinstance(shape[axis], int):  # At 1 it would go too: the usual fault with a last batch of one.
            require(shape[axis] >= 2, lambda: "a symbolic size may be 1")
    return Reshape(tuple(size for axis, size in enumerate(shape) if size != 1 or axis not in axes)).cut(input)


@operator(out=False)
def unsqueeze(input: Tensor, dim: int) -> Tensor:
    """Insert a dimension of size 1, so that it is the result's dimension `dim`."""
    shape = input._spec.shape
    axis = resolve_axis(dim, len(shape) + 1)
    return Reshape((*shape[:axis], 1, *shape[axis:])).cut(input)


@operator(out=False)
def permute(input: Tensor, *dims: Any) -> Tensor:
    """Return the view whose dimension `i` is the input's `dims[i]`."""
    order, ndim = as_ints(dims, "dims"), len(input._spec.shape)
    if len(order) != ndim:
        raise ShapeError(f"dims {order} must name each of the {ndim} dimensions of input {input._spec.shape} once")
    return Permute(as_axes(order, ndim, "dims")).cut(input)


@operator(out=False, aliases=["swapdims"])
def transpose(input: Tensor, dim0: int, dim1: int) -> Tensor:
    """Return the view with two dimensions swapped."""
    ndim = len(input._spec.shape)
    return _swap(ndim, resolve_axis(dim0, ndim, "dim0"), resolve_axis(dim1, ndim, "dim1")).cut(input)


@operator(out=False)
def swapaxes(input: Tensor, axis0: int, axis1: int) -> Tensor:
    """Return `transpose`, under NumPy's names."""
    return transpose(input, axis0, axis1)


@operator(out=False, aliases=["moveaxis"])
def movedim(input: Tensor, source: int | Sequence[int], destination: int | Sequence[int]) -> Tensor:
    """Return the view with the dimensions `source` at the positions `destination`, and the rest in their order."""
    moved, places = as_axes(source, input.ndim, "source"), as_axes(destination, input.ndim, "destination")
    if len(moved) != len(places):
        raise ShapeError(f"source {source} and destination {destination} must be equally long")
    rest = (axis for axis in range(input.ndim) if axis not in moved)
    return views.permute(input, [moved[places.index(at)] if at in places else next(rest) for at in range(input.ndim)])


@operator(out=False)
def t(input: Tensor) -> Tensor:
    """Return the transpose of a matrix, or a view of a vector or scalar as it is."""
    if input.ndim > 2:
        raise ShapeError(f"input {input._spec.shape} has more than 2 dimensions; use transpose() or mT")
    return T(input)


@attach_property
def T(input: Tensor) -> Tensor:
    """The view with all dimensions in reverse order."""
    return Permute(tuple(range(len(input._spec.shape) - 1, -1, -1))).cut(input)


@attach_property
def mT(input: Tensor) -> Tensor:
    """The view with the last two dimensions swapped."""
    if input.ndim == 1:
        raise ShapeError(f"input {input._spec.shape} is not a matrix or a batch of them")
    return transpose(input, -2, -1) if input.ndim else T(input)


@attach_property
def H(input: Tensor) -> Tensor:
    """The conjugate transpose of a matrix. It is a view, unless the matrix is complex."""
    if input.ndim not in (0, 2):
        raise ShapeError(f"input {input._spec.shape} is not a matrix; for a batch of them, use mH")
    return conjugate(T(input))


@attach_property
def mH(input: Tensor) -> Tensor:
    """The conjugate of `mT`. It is a view, unless the tensor is complex."""
    return conjugate(mT(input))


@operator(out=False)
def adjoint(input: Tensor) -> Tensor:
    """Return `input.mH`."""
    return mH(input)


@operator(out=False, name="Tensor.unfold")
def unfold(input: Tensor, dimension: int, size: int, step: int) -> Tensor:
    """Return the view of the windows of `size`, `step` apart along `dimension`, each along a new last dimension."""
    axis, size, step = resolve_axis(dimension, input.ndim, "dimension"), as_int(size, "size"), as_int(step, "step")
    length = input._spec.shape[axis] if input.ndim else 1
    for bound in (size >= 0, size <= length):
        require(bound, lambda: f"size must be from 0 to {length}, the size of dimension {dimension}, but is {size}")
    if step <= 0:
        raise OperationError(f"step must be positive, but is {step}")
    return Slide(axis, size, step).cut(input) if input.ndim else Slice(0, 0, size).cut(unsqueeze(input, 0))


@operator(function=False, out=False)
def expand(input: Tensor, *size: Any) -> Tensor:
    """Return the view broadcast to `size`, in which -1 keeps the input's size. No memory is copied."""
    sizes, shape = as_ints(size, "size"), input._spec.shape
    added = len(sizes) - len(shape)
    full = tuple(shape[axis - added] if new == -1 and axis >= added >= 0 else new for axis, new in enumerate(sizes))
    if any(known(new < 0) for new in full):
        raise ShapeError(f"cannot expand {shape} to {sizes}: a size can be negative only as -1, to keep a dimension")
    return Expand(full).cut(input)


@operator(function=False, out=False)
def expand_as(input: Tensor, other: Tensor) -> Tensor:
    """Return `expand(other.shape)`."""
    return Expand(other._spec.shape).cut(input)


@operator(out=False)
def broadcast_to(input: Tensor, size: Sequence[int]) -> Tensor:
    """Return `input.expand(size)`."""
    return expand(input, size)


@operator(method=False, out=False)
def broadcast_tensors(*tensors: Tensor) -> tuple[Tensor, ...]:
    """Return views of `tensors`, all of the shape that they broadcast to."""
    shape = broadcast(*(tensor._spec.shape for tensor in tensors))
    return tuple(Expand(shape).cut(tensor) for tensor in tensors)


@operator(method=False, out=False)
def broadcast_shapes(*shapes: int | Sequence[int]) -> Size:
    """Return the shape that tensors of `shapes` broadcast to."""
    listed = [as_ints([shape], "a shape") for shape in shapes]
    if any(known(size < 0) for shape in listed for size in shape):
        raise ArgumentError(f"shapes {listed} hold a negative number")
    return Size(broadcast(*listed))


@operator(method=False, out=False)
def meshgrid(*tensors: Any, indexing: str | None = "ij") -> tuple[Tensor, ...]:
    """Return a view of each vector, spread along its own dimension of one grid. "xy" swaps the first two dimensions."""
    if len(tensors) == 1 and isinstance(tensors[0], tuple | list):
        tensors = tuple(tensors[0])
    if indexing not in ("ij", "xy", None):
        raise OperationError(f"indexing must be 'ij' or 'xy', but is {indexing!r}")
    if any(tensor.ndim > 1 for tensor in tensors) or len({tensor.dtype for tensor in tensors}) != 1:
        raise ShapeError("expected one or more vectors of one dtype")
    lines = (reshaped(tensor, (tensor.numel(), *[1] * (len(tensors) - 1 - at))) for at, tensor in enumerate(tensors))
    grids = broadcast_tensors(*lines)
    return tuple(transpose(grid, 0, 1) for grid in grids) if indexing == "xy" and len(grids) > 1 else grids


@operator(out=False)
def narrow(input: Tensor, dim: int, start: int, length: int) -> Tensor:
    """Return the view of `length` positions along `dim`, from `start`."""
    axis, size = axis_and_size(input, dim)
    start, length = as_int(start, "start"), as_int(length, "length")
    require(length >= 0, lambda: f"length cannot be negative, but is {length}")
    for bound in (start >= -size, start <= size):
        require(bound, lambda: f"start {start} is out of range for dimension {dim} of size {size}", RangeError)
    first = start + size if taken(start < 0) else start
    require(first + length <= size, lambda: f"{length} positions from {start} run past dimension {dim} of size {size}")
    return Slice(axis, first, length).cut(input)


@operator(out=False)
def select(input: Tensor, dim: int, index: int) -> Tensor:
    """Return the view at `index` along `dim`, without that dimension."""
    if not input._spec.shape:
        raise RangeError("a 0-dim tensor has no dimension to select from")
    axis = resolve_axis(dim, input.ndim)
    return selected(input, axis, as_int(index, "index"), axis)


def reshaped(x: Tensor, shape: Shape) -> Tensor:
    """Return `x` under `shape`: a view if its strides allow, and otherwise a tensor of its own."""
    return Reshape(shape).cut(x) if can_view(x, shape) else owned(Reshape(shape).cut(copy(x)))


def selected(x: Tensor, axis: int, index: Dim, dim: int) -> Tensor:
    """Return the view at `index`, which may be negative, along `axis`. An error calls that axis `dim`."""
    size = x._spec.shape[axis]
    if type(size) is not int or type(index) is not int or not -size <= index < size:
        for bound in (index >= -size, index < size):
            require(bound, lambda: f"index {index} is out of range for dimension {dim} of size {size}", RangeError)
    return Select(axis, index + size if taken(index < 0) else index).cut(x)


def _complete(sizes: Sequence[Any], source: Shape) -> Shape:
    """Return `sizes`, with a -1 replaced by what makes as many elements as `source` has."""
    if not sizes:
        raise ArgumentTypeError("the shape is missing; pass () for a 0-dim tensor")
    return _inferred(as_ints(sizes, "the sizes"), source)


@functools.lru_cache(maxsize=1024)
def _inferred(shape: Shape, source: Shape) -> Shape:
    unknown = [axis for axis, size in enumerate(shape) if isinstance(size, int) and size < 0]
    if not unknown:
        return shape
    axis = unknown[0]
    if len(unknown) > 1 or shape[axis] != -1:
        raise ShapeError(f"shape {shape} may hold one -1 and no other negative size")
    count, others = math.prod(source), -math.prod(shape)
    if others == 0 or count % others != 0:
        raise ShapeError(f"no single size for -1 gives shape {shape} the {count} elements of {source}")
    return (*shape[:axis], count // others, *shape[axis + 1 :])


@functools.cache
def _swap(ndim: int, first: int, second: int) -> Permute:
    return Permute(tuple({first: second, second: first}.get(axis, axis) for axis in range(ndim)))


def axis_and_size(x: Tensor, dim: int) -> tuple[int, Dim]:
    """Return the axis that `dim` names, and its size, for a tensor that is to be cut along it."""
    shape = x._spec.shape
    if not shape:
        raise ShapeError("a 0-dim tensor cannot be cut")
    axis = resolve_axis(dim, len(shape))
    return axis, shape[axis]
