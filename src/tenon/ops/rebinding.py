"""Methods that give a tensor itself another shape, other strides or other memory."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from tenon.autograd.modes import enable_grad
from tenon.autograd.mutation import check_history_allows_write, rebase
from tenon.core.dims import Shape, known
from tenon.core.errors import GradientError
from tenon.core.state import rewiring, thread
from tenon.core.tensor import Tensor
from tenon.kernels.buffer import dense_strides
from tenon.ops import views
from tenon.ops.arguments import Axes, as_shape
from tenon.ops.index_arguments import check_same_dtype
from tenon.ops.layouts import MemoryFormat, order_of
from tenon.ops.memory import MemoryBlock, as_offset, as_strided, memory_of, sizes_and_strides
from tenon.ops.registry import operator
from tenon.prims.creation import full
from tenon.prims.strided import Strided, extent
from tenon.prims.views import Slice, Spread

_RESHAPED = "its shape was changed in place; use the out-of-place form of that operator"


@operator(function=False, out=False)
def squeeze_(input: Tensor, dim: Axes = None) -> Tensor:
    """Apply `squeeze` to this tensor itself."""
    return _become(input, views.squeeze, dim)


@operator(function=False, out=False)
def unsqueeze_(input: Tensor, dim: int) -> Tensor:
    """Apply `unsqueeze` to this tensor itself."""
    return _become(input, views.unsqueeze, dim)


@operator(function=False, out=False)
def t_(input: Tensor) -> Tensor:
    """Apply `t` to this tensor itself."""
    return _become(input, views.t)


@operator(function=False, out=False, aliases=["swapdims_", "swapaxes_"])
def transpose_(input: Tensor, dim0: int, dim1: int) -> Tensor:
    """Apply `transpose` to this tensor itself."""
    return _become(input, views.transpose, dim0, dim1)


@operator(out=False)
def as_strided_(input: Tensor, size: Sequence[int], stride: Sequence[int], storage_offset: int | None = None) -> Tensor:
    """Apply `as_strided` to this tensor itself."""
    return _become(input, as_strided, size, stride, storage_offset)


@operator(function=False, out=False)
def resize_(input: Tensor, *size: Any, memory_format: MemoryFormat | None = None) -> Tensor:
    """Read this tensor's memory, from its first element on, as a dense tensor of `size`.

    If there is too little, the tensor moves to a copy that is padded with zeros, and earlier views stay behind.
    """
    shape = as_shape(size)
    if shape == input._spec.shape and memory_format is None:
        return input
    if input.requires_grad:
        raise GradientError("a tensor that requires grad cannot be resized")
    strides = dense_strides(shape, order_of(memory_format, shape))
    return _become(input, lambda x: _window(*memory_of(x), shape, strides))


@operator(out=False)
def resize_as_(input: Tensor, the_template: Tensor, *, memory_format: MemoryFormat | None = None) -> Tensor:
    """Apply `resize_` with the shape of `the_template`."""
    return resize_(input, the_template._spec.shape, memory_format=memory_format)


@operator(function=False, out=False)
def set_(
    input: Tensor,
    source: Tensor | MemoryBlock | None = None,
    storage_offset: int | None = None,
    size: Sequence[int] | None = None,
    stride: Sequence[int] | None = None,
) -> Tensor:
    """Make this tensor a view of `source`, or of its memory from `storage_offset` on. With no source, it is empty."""
    if thread.grad_enabled and (input.requires_grad or (isinstance(source, Tensor) and source.requires_grad)):
        raise GradientError("autograd cannot follow a change of memory; detach() the tensors, or use no_grad()")
    if isinstance(source, MemoryBlock):
        source = source.viewed_as(input.dtype)
    elif source is None:
        source = full((0,), 0, input.dtype)
    check_same_dtype(input, source, "source")
    if size is None:
        view = views.view_as(source, source)
    else:
        shape, strides = sizes_and_strides(size, stride or dense_strides(as_shape([size])))
        memory, offset = memory_of(source)
        view = _window(memory, offset + as_offset(storage_offset, 0), shape, strides)
    rewiring(input, "set_() replaces the memory of")
    input._point_at(view)
    input._edge, input._cut = None, None if input._requires_grad or source.requires_grad else view._cut
    return input


def _window(memory: Tensor, offset: int, shape: Shape, strides: Shape) -> Tensor:
    """Return a strided view of the vector `memory`, or of a longer copy if it needs more."""
    held, needed = memory.numel(), offset + extent(shape, strides)
    if math.prod(shape) != 0 and known(needed > held):
        memory = Spread(Slice(0, 0, held), (needed,))(memory)
    return Strided(shape, strides, offset).cut(memory)


def _become(x: Tensor, viewing: Callable[..., Tensor], *arguments: Any) -> Tensor:
    """Make the tensor `x` itself the view that `viewing` cuts from it."""
    if x.requires_grad and thread.grad_enabled and x._cut is None:
        check_history_allows_write(x)
    rewiring(x, "an in-place change of shape alters")
    before = x._alias()  # What earlier views of `x` were cut from has to keep its shape.
    before._cut, before._requires_grad, before._edge = x._cut, not x.is_leaf, x._edge
    with enable_grad():
        after = viewing(before, *arguments)
    x._point_at(after)
    x._cut = None if x.is_leaf and x._requires_grad else after._cut
    if isinstance(after._edge, tuple) and x._cut is not None:
        rebase(x, *after._edge)
        x._cut.refusal = x._cut.refusal or _RESHAPED  # Earlier views of `x` would not hear of a write.
    return x
