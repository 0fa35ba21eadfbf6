"""`Parameter`, a tensor that a module trains, and the other kinds of tensor that a module takes note of."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NoReturn

from tenon.core.device import Device
from tenon.core.dtypes import DType
from tenon.core.errors import ArgumentError, ArgumentTypeError
from tenon.core.tensor import Tensor
from tenon.ops.creation import zeros


class Parameter(Tensor):
    """A leaf on the memory of `data`. Assigned to an attribute of a `Module`, it joins that module's `parameters()`."""

    def __init__(self, data: Tensor | None = None, requires_grad: bool = True) -> None:
        if data is None:
            data = zeros(0)
        elif not isinstance(data, Tensor):
            raise ArgumentTypeError(f"Parameter: data must be a tensor, but got {type(data).__name__}")
        self._point_at(data)
        self.requires_grad_(requires_grad)

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"


class Buffer(Tensor):
    """A tensor on the memory of `data`. Assigned to an attribute of a `Module`, it joins that module's `buffers()`."""

    def __init__(self, data: Tensor | None = None, *, persistent: bool = True) -> None:
        self._point_at(zeros(0) if data is None else data)
        self.requires_grad_(data is not None and data.requires_grad)
        self.persistent = persistent


class _Uninitialized(Tensor):
    _becomes: type[Tensor]

    def materialize(self, shape: Sequence[int], device: Device | str | None = None, dtype: DType | None = None) -> None:
        """Take this shape, filled with zeros, and become an ordinary tensor. An optimizer may hold it already."""
        self.data = zeros(shape, device=device, dtype=dtype or self.dtype)
        self.__class__ = self._becomes  # type: ignore[assignment]

    def numel(self) -> NoReturn:
        """Raise, since a count of zero would mislead."""
        raise ArgumentError(f"an {type(self).__name__} has no size until its module's first call")

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"


class UninitializedParameter(_Uninitialized, Parameter):
    """A parameter whose shape is not known yet."""

    _becomes = Parameter

    def __init__(
        self, requires_grad: bool = True, device: Device | str | None = None, dtype: DType | None = None
    ) -> None:
        super().__init__(zeros(0, device=device, dtype=dtype), requires_grad)


class UninitializedBuffer(_Uninitialized, Buffer):
    """A buffer whose shape is not known yet."""

    _becomes = Buffer

    def __init__(
        self,
        requires_grad: bool = False,
        device: Device | str | None = None,
        dtype: DType | None = None,
        persistent: bool = True,
    ) -> None:
        super().__init__(zeros(0, device=device, dtype=dtype, requires_grad=requires_grad), persistent=persistent)


def is_lazy(param: object) -> bool:
    """Return whether `param` is a parameter or a buffer whose shape is not known yet."""
    return isinstance(param, _Uninitialized)


def blank(*sizes: int, device: Device | str | None, dtype: DType | None) -> Parameter:
    """Return a parameter for a layer's `reset_parameters` to fill."""
    return Parameter(zeros(sizes, device=device, dtype=dtype))
