"""Operators that stretch axes of size 1."""

from __future__ import annotations

from tenon.core.spec import resolve_axis
from tenon.core.tensor import Tensor
from tenon.mx.adapting import ops
from tenon.mx.base import MXNetError
from tenon.mx.registry import mxnet_operator


@mxnet_operator("broadcast_to")
def broadcast_to(data: Tensor, *, shape: tuple[int, ...] = ()) -> Tensor:
    """Stretch `data` to `shape`, in which 0 keeps a size."""
    if len(shape) != data.ndim:
        raise MXNetError(f"shape {shape} must have as many axes as data {tuple(data.shape)}")
    return ops.expand(data, tuple(old if new == 0 else new for old, new in zip(data.shape, shape, strict=True)))


@mxnet_operator("broadcast_axis", "broadcast_axes")
def broadcast_axis(data: Tensor, *, axis: tuple[int, ...] = (), size: tuple[int, ...] = ()) -> Tensor:
    """Stretch each of the axes in `axis` to its `size`."""
    if len(axis) != len(size):
        raise MXNetError(f"axis {axis} and size {size} must be equally long")
    sizes = {resolve_axis(each, data.ndim, "axis"): count for each, count in zip(axis, size, strict=True)}
    return broadcast_to(data, shape=tuple(sizes.get(each, 0) for each in range(data.ndim)))


@mxnet_operator("broadcast_like", own_dtype=["rhs"])
def broadcast_like(
    lhs: Tensor, rhs: Tensor, *, lhs_axes: tuple[int, ...] | None = None, rhs_axes: tuple[int, ...] | None = None
) -> Tensor:
    """Stretch `lhs` to the shape of `rhs`, or only its `lhs_axes` to the sizes of the `rhs_axes`."""
    if lhs_axes is None and rhs_axes is None:
        return broadcast_to(lhs, shape=tuple(rhs.shape))
    if not lhs_axes or not rhs_axes:
        raise MXNetError("lhs_axes and rhs_axes must be given together, and not be empty")
    return broadcast_axis(lhs, axis=lhs_axes, size=tuple(map(rhs.size, rhs_axes)))
