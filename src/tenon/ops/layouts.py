"""The orders in which a tensor's elements can lie in memory."""

from __future__ import annotations

import enum
import functools
from collections.abc import Sequence

import numpy as np

from tenon.core.dims import Shape
from tenon.core.errors import ArgumentTypeError, ShapeError
from tenon.core.tensor import Tensor
from tenon.ops.registry import attach, attach_property
from tenon.prims.base import Order
from tenon.prims.creation import Fill
from tenon.prims.views import permute

__all__ = [
    "channels_last",
    "channels_last_3d",
    "contiguous_format",
    "layout",
    "memory_format",
    "preserve_format",
    "sparse_coo",
    "sparse_csc",
    "sparse_csr",
    "strided",
]


class _Named(enum.Enum):
    def __repr__(self) -> str:
        return f"tenon.{self.name}"

    __str__ = __repr__


class Layout(_Named):
    """How a tensor's elements are stored. `strided` is the dense way."""

    strided = enum.auto()
    sparse_coo = enum.auto()
    sparse_csr = enum.auto()
    sparse_csc = enum.auto()


class MemoryFormat(_Named):
    """The order in which a tensor's elements lie in memory."""

    contiguous_format = enum.auto()
    channels_last = enum.auto()
    channels_last_3d = enum.auto()
    preserve_format = enum.auto()


layout, memory_format = Layout, MemoryFormat
strided, sparse_coo, sparse_csr, sparse_csc = Layout.strided, Layout.sparse_coo, Layout.sparse_csr, Layout.sparse_csc
contiguous_format, channels_last, channels_last_3d, preserve_format = MemoryFormat

_CHANNELS_LAST = {channels_last: (0, 2, 3, 1), channels_last_3d: (0, 2, 3, 4, 1)}
_is_row_major = Tensor.is_contiguous


def order_of(memory_format: MemoryFormat | None, shape: Shape, like: Tensor | None = None) -> Order:
    """Return the memory order that `memory_format` names. `preserve_format` and None take that of `like`."""
    if memory_format is contiguous_format or (memory_format is None and like is None):
        return None
    if memory_format is preserve_format or memory_format is None:
        if like is None:
            raise ShapeError("memory_format cannot be preserve_format, since there is nothing to preserve")
        return None if _is_row_major(like) else dim_order(like)
    if not isinstance(memory_format, MemoryFormat):
        raise ArgumentTypeError(f"memory_format must be one such as tenon.channels_last, but got {memory_format!r}")
    order = _CHANNELS_LAST[memory_format]
    if len(shape) != len(order):
        raise ShapeError(f"{memory_format.name} needs {len(order)} dimensions, but the shape is {shape}")
    return order


def laid_out(value: Tensor, shape: Shape, order: Sequence[int] | None) -> Tensor:
    """Return a new tensor of `shape`, its axes in memory `order`, that holds `value`: 0-dim, or of that shape."""
    if order is None:
        return Fill(shape)(value)
    stored = Fill(tuple(shape[axis] for axis in order))(permute(value, order) if value.ndim else value)
    result = permute(stored, [order.index(axis) for axis in range(len(order))])
    result._cut = None  # Nobody else holds `stored`.
    return result


def row_major(result: Tensor, or_channels_last: bool = False) -> Tensor:
    """Return a new tensor, copied if need be, of an operator whose result callers may `view` whatever its input was."""
    data = result._data
    if type(data) is np.ndarray and data.flags.c_contiguous:
        return result
    strides = result._layout()
    orders = [tuple(range(result.ndim)), *(_CHANNELS_LAST.values() if or_channels_last else ())]
    if strides is None or any(len(order) == result.ndim and strides.is_dense(order) for order in orders):
        return result
    return Fill(result._spec.shape)(result)


@attach
@functools.wraps(_is_row_major, assigned=["__module__"])  # It widens the class's own method, whose type stands.
def is_contiguous(input: Tensor, memory_format: MemoryFormat = contiguous_format) -> bool:
    """Return whether the elements lie with no gaps, in row-major order or in that of `memory_format`."""
    order = None if memory_format is contiguous_format else _CHANNELS_LAST.get(memory_format)
    if order is None:
        return _is_row_major(input)
    strides = input._layout()
    return input.ndim == len(order) and strides is not None and strides.is_dense(order)


@attach
def dim_order(input: Tensor) -> tuple[int, ...]:
    """Return the dimensions in the order of their strides, the longest first."""
    strides = input._layout()
    return tuple(range(input.ndim)) if strides is None else strides.order


def _layout_of(input: Tensor) -> Layout:
    """How the elements are stored."""
    return strided


_layout_of.__name__ = "layout"
attach_property(_layout_of)
