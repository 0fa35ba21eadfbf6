"""Operators that read or replace a block of an array, whose place their settings give."""

from __future__ import annotations

from collections.abc import Sequence

from tenon.core.dims import Dim, known, require
from tenon.core.spec import resolve_axis
from tenon.core.tensor import Tensor
from tenon.mx.adapting import expect_shape
from tenon.mx.base import MXNetError
from tenon.mx.registry import mxnet_operator
from tenon.mx.subscripts import translate
from tenon.ops.subscripts import getitem, setitem
from tenon.prims.creation import copy
from tenon.prims.pointwise import cast
from tenon.prims.views import Slice

_Bounds = tuple[int | None, ...]


def slices_of(data: Tensor, begin: _Bounds, end: _Bounds, step: _Bounds) -> list[slice]:
    """Return the settings of `slice` as a slice for each leading axis."""
    if not len(begin) == len(end) == len(step or end) <= data.ndim:
        given = f"begin {begin}, end {end} and step {step}"
        raise MXNetError(f"{given} must be equally long, and no longer than the shape of data {tuple(data.shape)}")
    if 0 in step:
        raise MXNetError(f"step {step} has a 0")
    return list(map(slice, begin, end, step or [None] * len(begin)))


@mxnet_operator("slice", "crop")
def block(data: Tensor, *, begin: _Bounds, end: _Bounds, step: _Bounds = ()) -> Tensor:
    """Return `data[begin[0]:end[0]:step[0], begin[1]:end[1]:step[1], ...]`."""
    return getitem(*translate(data, slices_of(data, begin, end, step)))


@mxnet_operator("_slice_assign", "_crop_assign", keeps_shape=True)
def with_block(lhs: Tensor, rhs: Tensor, *, begin: _Bounds, end: _Bounds, step: _Bounds = ()) -> Tensor:
    """Return `lhs` with `rhs` in place of what `slice` would read."""
    rhs = expect_shape("rhs", rhs, block(lhs, begin=begin, end=end, step=step).shape)
    return _replaced(lhs, slices_of(lhs, begin, end, step), rhs)


@mxnet_operator("_slice_assign_scalar", "_crop_assign_scalar", keeps_shape=True)
def with_filled_block(data: Tensor, *, scalar: float = 0, begin: _Bounds, end: _Bounds, step: _Bounds = ()) -> Tensor:
    """Return `data` with `scalar` throughout what `slice` would read."""
    return _replaced(data, slices_of(data, begin, end, step), cast(scalar, data.dtype))


def _replaced(data: Tensor, slices: list[slice], value: Tensor) -> Tensor:
    result = copy(data)
    setitem(*translate(result, slices), value)
    return result


def _span(data: Tensor, axis: int, start: Dim, stop: Dim) -> Tensor:
    for bound in (start >= 0, start <= stop, stop <= data.shape[axis]):
        require(bound, lambda: f"{start}:{stop} does not lie within axis {axis} of data {tuple(data.shape)}")
    return Slice(axis, start, stop - start).cut(data)


@mxnet_operator("slice_axis")
def slice_axis(data: Tensor, *, axis: int, begin: int, end: int | None) -> Tensor:
    """Return `begin:end` along `axis`. The bounds may count from the end, but may not lie outside."""
    axis = resolve_axis(axis, data.ndim, "axis")
    size = data.shape[axis]
    stop = size if end is None else end + size if end < 0 else end
    return _span(data, axis, begin + size if begin < 0 else begin, stop)


@mxnet_operator("slice_like", own_dtype=["shape_like"])
def slice_like(data: Tensor, shape_like: Tensor, *, axes: tuple[int, ...] = ()) -> Tensor:
    """Return the start of `data`, with the sizes of `shape_like` along `axes`, by default all."""
    if not axes and data.ndim != shape_like.ndim:
        shapes = f"data {tuple(data.shape)} and shape_like {tuple(shape_like.shape)}"
        raise MXNetError(f"without axes, {shapes} must have equally many")
    for each in axes or range(data.ndim):
        axis = resolve_axis(each, data.ndim, "axes")
        data = _span(data, axis, 0, shape_like.size(axis))
    return data


@mxnet_operator("Crop")
def crop_images(
    *data: Tensor,
    num_args: int,
    offset: tuple[int, ...] = (0, 0),
    h_w: tuple[int, ...] = (0, 0),
    center_crop: bool = False,
) -> Tensor:
    """Cut images `(N, C, H, W)` to the size `h_w`, or to that of a second input, from `offset` or in the centre."""
    if len(data) > 2 or any(x.ndim != 4 for x in data) or len(offset) != 2 or len(h_w) != 2:
        raise MXNetError("expected one or two inputs of 4 axes, and two numbers in each of offset and h_w")
    images = data[0]
    sizes: Sequence[Dim] = data[1].shape[2:] if len(data) == 2 else h_w
    for axis, start, size in zip((2, 3), offset, sizes, strict=True):
        if known(size < 1):
            raise MXNetError(f"h_w must be positive, but is {h_w}")
        first = (images.shape[axis] - size) // 2 if center_crop else start
        images = _span(images, axis, first, first + size)
    return images
