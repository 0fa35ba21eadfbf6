"""Operators that reshape, join and split arrays."""

from __future__ import annotations

import math
from typing import Any

from tenon.core.dims import Dim, Shape, known, require
from tenon.core.dtypes import int64
from tenon.core.spec import resolve_axis
from tenon.core.tensor import Tensor
from tenon.mx.adapting import expect_shape, ops
from tenon.mx.base import MXNetError
from tenon.mx.operators.slicing import slice_axis
from tenon.mx.registry import front_end, mxnet_operator
from tenon.prims import views
from tenon.prims.creation import full

_KEEP, _INFER, _KEEP_REST, _MERGE, _SPLIT = 0, -1, -2, -3, -4


@mxnet_operator("Reshape", "reshape")
def reshape(
    data: Tensor,
    *,
    shape: tuple[int, ...] = (),
    reverse: bool = False,
    target_shape: tuple[int, ...] = (),
    keep_highest: bool = False,
) -> Tensor:
    """Return the same elements under `shape`, whose entries may be codes. `reverse` matches them from the right.

    0 keeps a size, -1 is inferred, -2 keeps all the rest, -3 merges two, and -4 splits one into the next two entries.
    In the older `target_shape`, 0 is inferred, and `keep_highest` keeps the first size.
    """
    if not shape:
        if not target_shape:
            raise MXNetError("shape must be given")
        codes = tuple(size or _INFER for size in target_shape)
        shape, reverse = (_KEEP, *codes[1:]) if keep_highest else codes, False
    step = -1 if reverse else 1
    try:
        sizes = _decoded(list(shape[::step]), list(data.shape[::step]))[::step]
    except IndexError:
        raise MXNetError(f"the codes in shape {shape} run past the end of data {tuple(data.shape)}") from None
    return views.reshape(data, _completed(sizes, data.numel()))


def _decoded(codes: list[int], sizes: list[Dim]) -> list[Dim]:
    """Consume `codes` and `sizes` together. A -1 is left for the caller."""
    result: list[Dim] = []
    while codes:
        code = codes.pop(0)
        if code == _KEEP:
            result.append(sizes.pop(0))
        elif code == _KEEP_REST:
            result, sizes = result + sizes, []
        elif code == _MERGE:
            result.append(sizes.pop(0) * sizes.pop(0))
        elif code == _SPLIT:
            result += _completed([codes.pop(0), codes.pop(0)], sizes.pop(0))
        else:
            result.append(code)
            del sizes[:1]
    return result


def _completed(sizes: list[Dim], total: Dim) -> Shape:
    given = [size for size in sizes if size != _INFER]
    if len(sizes) - len(given) > 1 or any(known(size < 0) for size in given):
        raise MXNetError(f"the sizes {tuple(sizes)} may have one -1, and nothing else below zero")
    product = math.prod(given)
    result = tuple((total // product if product != 0 else 0) if size == _INFER else size for size in sizes)
    require(math.prod(result) == total, lambda: f"the sizes {tuple(sizes)} do not fit {total} elements")
    return result


@mxnet_operator("Flatten", "flatten")
def flatten(data: Tensor) -> Tensor:
    """Merge all axes after the first."""
    return data if data.ndim == 2 else views.reshape(data, (*data.shape[:1], math.prod(data.shape[1:])))


@mxnet_operator("expand_dims")
def expand_dims(data: Tensor, *, axis: int) -> Tensor:
    """Insert an axis of size 1."""
    return ops.unsqueeze(data, axis)


@mxnet_operator("transpose")
def transpose(data: Tensor, *, axes: tuple[int, ...] = ()) -> Tensor:
    """Put the axes in the order `axes`, by default the reverse."""
    return ops.permute(data, axes or tuple(range(data.ndim))[::-1])


@mxnet_operator("Concat", "concat")
def concat(*data: Tensor, num_args: int, dim: int = 1) -> Tensor:
    """Join arrays along `dim`."""
    if num_args != len(data):
        raise MXNetError(f"num_args is {num_args}, but there are {len(data)} inputs")
    shape, axis = data[0].shape, resolve_axis(dim, data[0].ndim)
    wanted = ((*shape[:axis], *x.shape[axis : axis + 1], *shape[axis + 1 :]) for x in data)
    return ops.cat([expect_shape(f"arg{n}", *pair) for n, pair in enumerate(zip(data, wanted, strict=True))], axis)


@mxnet_operator("SliceChannel", "split", outputs=lambda num_outputs: [f"output{n}" for n in range(num_outputs)])
def slice_channel(data: Tensor, *, num_outputs: int, axis: int = 1, squeeze_axis: bool = False) -> list[Tensor]:
    """Cut `data` into equal parts along `axis`, which `squeeze_axis` then drops."""
    axis = resolve_axis(axis, data.ndim, "axis")
    size = data.shape[axis]
    if num_outputs < 1 or size % num_outputs != 0 or (squeeze_axis and size != num_outputs):
        parts = f"{num_outputs} equal parts{' of size 1' * squeeze_axis}"
        raise MXNetError(f"axis {axis} of data {tuple(data.shape)} does not divide into {parts}")
    return (
        list(ops.unbind(data, axis)) if squeeze_axis else views.split(data, axis, [size // num_outputs] * num_outputs)
    )


@mxnet_operator(
    "_split_v2",
    outputs=lambda indices, sections: [f"output{n}" for n in range(sections if sections > 0 else len(indices))],
)
def split_at(
    data: Tensor, *, indices: tuple[int, ...], axis: int = 1, squeeze_axis: bool = False, sections: int = 0
) -> list[Tensor]:
    """Cut `data` along `axis` into equal `sections`, or else into the parts that start at `indices`."""
    if sections > 0:
        return slice_channel(data, num_outputs=sections, axis=axis, squeeze_axis=squeeze_axis)
    ends = (*indices[1:], None)
    parts = [slice_axis(data, axis=axis, begin=begin, end=end) for begin, end in zip(indices, ends, strict=False)]
    return [squeeze(part, axis=(axis,)) for part in parts] if squeeze_axis else parts


@front_end("split_v2")
def split_v2(F: Any, ary: Any, indices_or_sections: Any, axis: int = 0, squeeze_axis: bool = False) -> Any:
    """Cut `ary` along `axis` into a number of equal parts, or at each position in a tuple."""
    if isinstance(indices_or_sections, int):
        return F._internal._split_v2(ary, (), axis, squeeze_axis, indices_or_sections)
    if not isinstance(indices_or_sections, tuple):
        raise ValueError(f"split_v2: indices_or_sections must be an int or a tuple, but is {indices_or_sections!r}")
    return F._internal._split_v2(ary, (0, *indices_or_sections), axis, squeeze_axis)


@mxnet_operator("squeeze")
def squeeze(data: Tensor, *, axis: tuple[int, ...] | None = None) -> Tensor:
    """Drop the axes in `axis`, by default all of size 1."""
    if axis is None:
        return ops.squeeze(data)
    for each in axis:
        require(data.size(each) == 1, lambda: f"the axes {axis} of data {tuple(data.shape)} must have size 1")
    return ops.squeeze(data, axis)


@mxnet_operator("reshape_like", own_dtype=["rhs"])
def reshape_like(
    lhs: Tensor,
    rhs: Tensor,
    *,
    lhs_begin: int | None = None,
    lhs_end: int | None = None,
    rhs_begin: int | None = None,
    rhs_end: int | None = None,
) -> Tensor:
    """Return `lhs` with the sizes `rhs_begin:rhs_end` of `rhs` in place of its own sizes `lhs_begin:lhs_end`."""
    sizes = list(lhs.shape)
    sizes[lhs_begin:lhs_end] = rhs.shape[rhs_begin:rhs_end]
    return views.reshape(lhs, _completed(sizes, lhs.numel()))


@mxnet_operator("shape_array", own_dtype=["data"], gives=int64)
def shape_array(data: Tensor) -> Tensor:
    """Return the shape of `data`, as a vector."""
    return ops.cat([full((1,), size, int64) for size in data.shape])


@mxnet_operator("size_array", own_dtype=["data"], gives=int64)
def size_array(data: Tensor) -> Tensor:
    """Return the number of elements of `data`."""
    return full((1,), data.numel(), int64)
