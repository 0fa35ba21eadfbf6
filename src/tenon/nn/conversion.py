"""Gives all of a module's tensors another dtype, device or layout, in place."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Self

from tenon.core import dtypes
from tenon.core.device import Device
from tenon.core.dtypes import DType, Kind
from tenon.core.errors import ArgumentTypeError
from tenon.core.tensor import Tensor


class Convertible:
    """The part of `Module` that converts its parameters, their gradients and its buffers."""

    if TYPE_CHECKING:

        def children(self) -> Iterator[Convertible]: ...  # noqa: D102
        def parameters(self, recurse: bool = True) -> Iterator[Tensor]: ...  # noqa: D102
        def buffers(self, recurse: bool = True) -> Iterator[Tensor]: ...  # noqa: D102

    def to(
        self,
        *targets: Device | str | DType | Tensor | None,
        device: Device | str | None = None,
        dtype: DType | None = None,
        non_blocking: bool = False,
        memory_format: Any = None,
    ) -> Self:
        """Convert the floating-point parameters, gradients and buffers in place, to a dtype or to a tensor's.

        The device "meta" drops their memory. Every copy has finished on return, `non_blocking` or not.
        `memory_format` lays out the tensors of its own rank, such as the weights of convolutions.
        """
        for target in (*targets, device):
            if isinstance(target, DType | Tensor):
                dtype = target if isinstance(target, DType) else target.dtype
            elif target is not None and not isinstance(target, bool):
                device = Device(target)
        if dtype is not None and dtype._kind < Kind.FLOAT:
            raise ArgumentTypeError(f"to: a module takes only floating-point and complex dtypes, but got {dtype}")

        def converted(x: Tensor) -> Tensor:
            x = x.to(device)
            if dtype is not None and (x.dtype.is_floating_point or (x.dtype.is_complex and dtype.is_complex)):
                x = x.to(dtype)
            rank = 5 if str(memory_format).endswith("3d") else 4
            return x.to(memory_format=memory_format) if memory_format is not None and x.ndim == rank else x

        is_moved = device is not None and any(x.device != device for x in (*self.parameters(), *self.buffers()))
        return self if dtype is None and memory_format is None and not is_moved else self._apply(converted)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Put every tensor and gradient through `fn`. Each stays the same object, so an optimizer still holds it."""
        for child in self.children() if recurse else ():
            child._apply(fn)
        for tensor in itertools.chain(self.parameters(recurse=False), self.buffers(recurse=False)):
            grad, tensor.data = tensor.grad, fn(tensor.detach())
            if grad is not None:
                tensor.grad = fn(grad.detach())
        return self

    def type(self, dst_type: Any) -> Self:
        """Convert every parameter and buffer, the integer ones too, to a dtype or a tensor type."""
        return self._apply(lambda x: x.type(dst_type))

    def to_empty(self, *, device: Device | str | None, recurse: bool = True) -> Self:
        """Give every parameter and buffer new memory on the CPU, and leave filling it to the caller."""
        return self._apply(lambda x: x.new_empty(x.shape, device=device), recurse)

    def cuda(self, device: Any = None) -> Self:
        """Raise, since there is no CUDA device."""
        return self.to("cuda")

    def cpu(self) -> Self:
        """Return this module, which is on the CPU already."""
        return self

    def share_memory(self) -> Self:
        """Move the parameters and buffers to memory that processes forked later share with this one."""
        for tensor in (*self.parameters(), *self.buffers()):
            tensor.share_memory_()
        return self

    def half(self) -> Self:
        """Do `to(tenon.float16)`."""
        return self.to(dtypes.float16)

    def bfloat16(self) -> Self:
        """Do `to(tenon.bfloat16)`."""
        return self.to(dtypes.bfloat16)

    def float(self) -> Self:
        """Do `to(tenon.float32)`."""
        return self.to(dtypes.float32)

    def double(self) -> Self:
        """Do `to(tenon.float64)`."""
        return self.to(dtypes.float64)
