"""ATen's operators on a tensor's size, memory and history, as against its values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenon.aten.vocabulary import aten, same
from tenon.core.errors import RangeError, ShapeError
from tenon.core.tensor import Tensor
from tenon.ops import conversion, rebinding, views, writes
from tenon.ops.arguments import placed
from tenon.ops.layouts import Layout, MemoryFormat

same("clone", "pin_memory", "resize_", "resize_as_", "set_")
aten(name="backward")(Tensor.backward)
aten(name="detach")(Tensor.detach)
aten(name="detach_")(Tensor.detach_)
aten(name="requires_grad_")(Tensor.requires_grad_)

_LEVELS = "_batch_levels"


@aten()
def requires_grad(self: Tensor) -> bool:
    """Return whether autograd records operations on `self`."""
    return self.requires_grad


@aten()
def size(self: Tensor, dim: int | None = None) -> Any:
    """Return the sizes as a list, or the size of dimension `dim`."""
    return list(self.shape) if dim is None else self.size(_dimension(self, dim))


@aten()
def stride(self: Tensor, dim: int | None = None) -> Any:
    """Return the strides as a list, or the stride of dimension `dim`."""
    return list(self.stride()) if dim is None else self.stride(_dimension(self, dim))


@aten()
def to(
    self: Tensor, *targets: Any, layout: Layout | None = None, pin_memory: bool | None = None, **options: Any
) -> Tensor:
    """Return `self` with a dtype, on a device, or like another tensor: itself if it is so already, unless `copy`."""
    like = [options.pop("other")] if "other" in options else []
    return placed(conversion.to(self, *like, *targets, **options), layout=layout, pin_memory=pin_memory)


@aten()
def resize(self: Tensor, size: Sequence[int], *, memory_format: MemoryFormat | None = None) -> Tensor:
    """Return what `resize_` would make of a copy of `self`."""
    return rebinding.resize_(conversion.clone(self), size, memory_format=memory_format)


@aten()
def resize_as(self: Tensor, the_template: Tensor, *, memory_format: MemoryFormat | None = None) -> Tensor:
    """Return what `resize_as_` would make of a copy of `self`."""
    return resize(self, the_template.shape, memory_format=memory_format)


@aten(name="set")
def set_copy(self: Tensor, *source: Any, **named: Any) -> Tensor:
    """Return what `set_` would make of a copy of `self`."""
    return rebinding.set_(self.new_empty(0), *source, **named)


@aten()
def s_copy_(self: Tensor, src: Tensor, non_blocking: bool = False) -> Tensor:
    """Overwrite `self` with `src`: the `copy_` of PyTorch 1.1 that ran after broadcasting."""
    return writes.copy_(self, src)


@aten()
def _copy_from(self: Tensor, dst: Tensor, non_blocking: bool = False) -> Tensor:
    """Overwrite `dst` with `self`, and return it. PyTorch copies between devices this way; here both are the CPU."""
    return writes.copy_(dst, self)


@aten()
def _add_batch_dim(self: Tensor, batch_dim: int, level: int) -> Tensor:
    """Return the view with `batch_dim` at the front, marked for `_remove_batch_dim` at this `level`.

    PyTorch's `vmap` hides that dimension from other operators. Tenon has no hidden dimensions, so it stays in the
    shape, and the results of other operators do not carry the mark.
    """
    levels = vars(self).get(_LEVELS, ())
    batched = views.movedim(self, batch_dim + len(levels) if batch_dim >= 0 else batch_dim, 0)
    vars(batched)[_LEVELS] = (level, *levels)
    return batched


@aten()
def _remove_batch_dim(self: Tensor, level: int, batch_size: int, out_dim: int) -> Tensor:
    """Return the view with the dimension that `_add_batch_dim` marked at `out_dim`.

    A tensor with no such mark is the same throughout the batch, so it is expanded to `batch_size` there.
    """
    levels = vars(self).get(_LEVELS, ())
    others = tuple(each for each in levels if each != level)
    batched = views.movedim(self, levels.index(level), 0) if level in levels else self.expand(batch_size, *self.shape)
    if batched.size(0) != batch_size:
        raise ShapeError(f"batch_size is {batch_size}, but the batch at level {level} holds {batched.size(0)}")
    result = views.movedim(batched, 0, out_dim + len(others) if out_dim >= 0 else out_dim)
    vars(result)[_LEVELS] = others
    return result


def _dimension(x: Tensor, dim: int) -> int:
    if not x.ndim:
        raise RangeError(f"a 0-dim tensor has no dimension {dim}")
    return dim
