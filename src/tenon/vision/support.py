"""What the operators of this package share: their name on errors, and small tensors that compile."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar, cast

from tenon.core.dims import Dim
from tenon.core.dtypes import DType
from tenon.core.tensor import Tensor
from tenon.ops.rearranging import stack
from tenon.ops.registry import named
from tenon.prims.creation import Iota, full

_Function = TypeVar("_Function", bound=Callable[..., object])


def public(body: _Function) -> _Function:
    """Return `body`, with its name put on the errors that leave it."""
    return cast(_Function, named(body.__name__, body))


def positions(size: Dim, dtype: DType) -> Tensor:
    """Return 0, 1, ... `size - 1`."""
    return Iota(size)().to(dtype)


def constants(values: Sequence[float | Tensor], dtype: DType) -> Tensor:
    """Return a vector of `values`."""
    return stack([full((), value, dtype) for value in values])
