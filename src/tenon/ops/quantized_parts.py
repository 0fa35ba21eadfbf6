"""The questions that only a quantized tensor answers. Its detour takes them over; these bodies meet other tensors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NoReturn, TypeVar

from tenon.core.dtypes import QuantizedDType, float32
from tenon.core.errors import UnsupportedError
from tenon.core.tensor import Tensor
from tenon.ops.registry import attach, attach_property, named
from tenon.prims.pointwise import cast

__all__ = [
    "dequantize",
    "int_repr",
    "q_per_channel_axis",
    "q_per_channel_scales",
    "q_per_channel_zero_points",
    "q_scale",
    "q_zero_point",
]

_Function = TypeVar("_Function", bound=Callable[..., Any])


def _method(body: _Function) -> _Function:
    return attach(named(body.__name__, body))  # type: ignore[return-value]


def _refuse(x: Tensor) -> NoReturn:
    raise UnsupportedError(f"expected a quantized tensor, but got one of {x.dtype}")


@attach_property
def is_quantized(input: Tensor) -> bool:
    """Whether this is a quantized tensor."""
    return isinstance(input.dtype, QuantizedDType)


@_method
def dequantize(input: Tensor | Sequence[Tensor]) -> Any:
    """Return the float32 numbers that a quantized tensor stands for, or a tuple for a list. Other tensors are cast."""
    return tuple(map(dequantize, input)) if isinstance(input, tuple | list) else cast(input, float32)  # type: ignore[arg-type]


@_method
def int_repr(input: Tensor) -> Tensor:
    """Return a copy of a quantized tensor's integers."""
    _refuse(input)


@_method
def qscheme(input: Tensor) -> Any:
    """Return how a tensor is quantized, such as `tenon.per_tensor_affine`."""
    _refuse(input)


@_method
def q_scale(input: Tensor) -> float:
    """Return the scale of a tensor that is quantized per tensor."""
    _refuse(input)


@_method
def q_zero_point(input: Tensor) -> int:
    """Return the integer that stands for zero in a tensor that is quantized per tensor."""
    _refuse(input)


@_method
def q_per_channel_scales(input: Tensor) -> Tensor:
    """Return the scales of a tensor that is quantized per channel."""
    _refuse(input)


@_method
def q_per_channel_zero_points(input: Tensor) -> Tensor:
    """Return the zero points of a tensor that is quantized per channel."""
    _refuse(input)


@_method
def q_per_channel_axis(input: Tensor) -> int:
    """Return the dimension along which a tensor is quantized per channel."""
    _refuse(input)
