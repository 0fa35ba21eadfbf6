"""`Variable`, which older scripts wrap around their tensors."""

from __future__ import annotations

import warnings
from typing import Any

from tenon.core.errors import ArgumentTypeError
from tenon.core.tensor import Tensor


class _AnyTensor(type):
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, Tensor)


class Variable(metaclass=_AnyTensor):
    """Return `data.detach().requires_grad_(requires_grad)`. Every tensor counts as an instance."""

    def __new__(cls, data: Tensor, requires_grad: bool = False, volatile: bool = False) -> Any:
        """Make the tensor."""
        if not isinstance(data, Tensor):
            raise ArgumentTypeError(f"Variable: data must be a tensor, but got {type(data).__name__}")
        if volatile:
            warnings.warn("Variable: volatile has no effect; use no_grad()", stacklevel=2)
        return data.detach().requires_grad_(requires_grad)
