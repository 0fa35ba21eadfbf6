"""The standard's functions that rearrange, join and pick elements."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import TypeAlias

from tenon.array_api.array import standard
from tenon.array_api.data_types import promoted
from tenon.core.dtypes import Kind, int64
from tenon.core.errors import ArgumentError, ArgumentTypeError
from tenon.core.spec import resolve_axis
from tenon.core.tensor import Tensor
from tenon.ops import rearranging, views
from tenon.ops.arguments import as_axes
from tenon.prims.pointwise import cast
from tenon.prims.views import can_view, reverse

Ints: TypeAlias = int | tuple[int, ...]


def only_axis(x: Tensor, axis: int | None) -> int:
    """Return `axis` counted from the front. It may be left out for a vector."""
    if axis is None and x.ndim != 1:
        raise ArgumentError(f"axis must be given unless x is a vector, but x is {x._spec.shape}")
    return resolve_axis(axis or 0, x.ndim, "axis")


def _positions(indices: Tensor, size: int) -> Tensor:
    if indices.dtype._kind is not Kind.INTEGER:
        raise ArgumentTypeError(f"indices must be integers, but are {indices.dtype}")
    indices = cast(indices, int64)
    return indices.where((indices >= 0) | (indices < -size), indices + size)


@standard
def broadcast_arrays(*arrays: Tensor) -> list[Tensor]:
    """Return views of the arrays in their common shape."""
    return list(views.broadcast_tensors(*arrays)) if arrays else []


@standard
def broadcast_to(x: Tensor, /, shape: tuple[int, ...]) -> Tensor:
    """Return a view of `x` that repeats it to fill `shape`."""
    if min(shape, default=0) < 0:
        raise ArgumentError(f"shape {shape} holds a negative number")
    return x.broadcast_to(shape)


@standard
def concat(arrays: Sequence[Tensor], /, *, axis: int | None = 0) -> Tensor:
    """Return the arrays joined along `axis`, or flattened and joined if it is None."""
    parts = promoted(*arrays)
    if axis is None:
        parts = [part.flatten() for part in parts]
    if len({part.ndim for part in parts}) > 1:
        raise ArgumentError(f"the arrays must have one rank, but are {', '.join(str(x._spec.shape) for x in parts)}")
    return rearranging.cat(parts, axis or 0)


@standard
def stack(arrays: Sequence[Tensor], /, *, axis: int = 0) -> Tensor:
    """Return the arrays joined along a new `axis`."""
    return rearranging.stack(promoted(*arrays), axis)


@standard
def unstack(x: Tensor, /, *, axis: int = 0) -> tuple[Tensor, ...]:
    """Return a view for each position along `axis`."""
    return tuple(x.unbind(axis))


@standard
def expand_dims(x: Tensor, /, axis: int = 0) -> Tensor:
    """Return a view with a new `axis` of size 1."""
    return x.unsqueeze(axis)


@standard
def squeeze(x: Tensor, /, axis: Ints) -> Tensor:
    """Return a view without the axes `axis`, which must be of size 1."""
    axes = as_axes(axis, x.ndim, "axis")
    if any(x.shape[each] != 1 for each in axes):
        raise ArgumentError(f"axis {axis} of x {x._spec.shape} must be of size 1")
    return x.squeeze(axes) if axes else x


@standard
def flip(x: Tensor, /, *, axis: Ints | None = None) -> Tensor:
    """Return a view in reverse order along `axis`, or along every axis."""
    return functools.reduce(reverse, as_axes(axis, x.ndim, "axis"), x)


@standard
def moveaxis(x: Tensor, source: Ints, destination: Ints, /) -> Tensor:
    """Return a view with the axes `source` moved to `destination`, and the others in their order."""
    return x.movedim(source, destination)


@standard
def permute_dims(x: Tensor, /, axes: tuple[int, ...]) -> Tensor:
    """Return a view whose axes are `axes` of `x`."""
    return x.permute(axes)


@standard
def reshape(x: Tensor, /, shape: Ints, *, copy: bool | None = None) -> Tensor:
    """Return `x` in `shape`: a view if the strides allow one. `copy` True always copies, and False refuses to."""
    result = x.reshape(shape)
    if copy is False and not can_view(x, result._spec.shape):
        raise ArgumentError(f"copy is False, but x {x._spec.shape} with strides {x.stride()} has no view of {shape}")
    return result.clone() if copy else result


@standard
def repeat(x: Tensor, repeats: int | Tensor, /, *, axis: int | None = None) -> Tensor:
    """Return each element `repeats` times in a row along `axis`, or along the flattened array."""
    return x.repeat_interleave(_positions(repeats, 0) if isinstance(repeats, Tensor) else repeats, axis)


@standard
def roll(x: Tensor, /, shift: Ints, *, axis: Ints | None = None) -> Tensor:
    """Return `x` shifted round by `shift` along `axis`, or along the flattened array."""
    if axis is None:
        return x.flatten().roll(operator.index(shift)).reshape(x.shape)  # type: ignore[arg-type]
    axes = axis if isinstance(axis, tuple) else (axis,)
    return x.roll(shift if isinstance(shift, tuple) else (shift,) * len(axes), axes) if axes else x.clone()


@standard
def tile(x: Tensor, repetitions: tuple[int, ...], /) -> Tensor:
    """Return `x` laid side by side, `repetitions` times along its last axes."""
    return x.tile(repetitions)


@standard
def take(x: Tensor, indices: Tensor, /, *, axis: int | None = None) -> Tensor:
    """Return the slices along `axis` at the vector `indices`. A negative index counts from the end."""
    axis = only_axis(x, axis)
    return x.index_select(axis, _positions(indices, x.shape[axis]))


@standard
def take_along_axis(x: Tensor, indices: Tensor, /, *, axis: int = -1) -> Tensor:
    """Return the element along `axis` at each of `indices`, which has the rank of `x`."""
    axis = only_axis(x, axis)
    return x.take_along_dim(_positions(indices, x.shape[axis]), axis)
