"""`Parameter`: a tensor that a module trains."""

from __future__ import annotations

from tenon.core.device import Device
from tenon.core.dtypes import DType
from tenon.core.errors import ArgumentTypeError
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


def blank(*sizes: int, device: Device | str | None, dtype: DType | None) -> Parameter:
    """Return a parameter for a layer's `reset_parameters` to fill."""
    return Parameter(zeros(sizes, device=device, dtype=dtype))
