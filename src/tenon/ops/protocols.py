"""Python's protocols on tensors: the remaining operator signs, conversion to numbers, iteration, printing."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tenon.core import dlpack
from tenon.core.dtypes import Kind
from tenon.core.errors import ArgumentError, ArgumentTypeError, OperationError
from tenon.core.printing import describe
from tenon.core.promotion import kind_of
from tenon.core.state import Encoded
from tenon.core.tensor import Tensor, from_array
from tenon.ops import arithmetic, comparison, products, rearranging, splitting, subscripts, unary
from tenon.ops.registry import OPERATORS, attach

__all__ = ["to_dlpack"]

_WITHOUT_SIGNS = {
    "pow": arithmetic.pow,
    "floordiv": arithmetic.floor_divide,
    "mod": arithmetic.remainder,
    "lshift": comparison.bitwise_left_shift,
    "rshift": comparison.bitwise_right_shift,
    "matmul": products.matmul,
}
_AUGMENTED = {
    "add": "add",
    "sub": "sub",
    "mul": "mul",
    "truediv": "div",
    "pow": "pow",
    "floordiv": "floor_divide",
    "mod": "remainder",
    "and": "bitwise_and",
    "or": "bitwise_or",
    "xor": "bitwise_xor",
    "lshift": "bitwise_left_shift",
    "rshift": "bitwise_right_shift",
}


def _sign(function: Any, is_reflected: bool = False) -> Callable[[Tensor, Any], Tensor]:
    def method(input: Tensor, other: Any) -> Tensor:
        if not isinstance(other, Tensor) and kind_of(other) is None:
            if not isinstance(other, np.ndarray):
                return NotImplemented
            other = from_array(other.copy())
        return function(other, input) if is_reflected else function(input, other)

    return method


for _name, _function in _WITHOUT_SIGNS.items():
    attach(_sign(_function), f"__{_name}__")
    attach(_sign(_function, is_reflected=True), f"__r{_name}__")
for _name, _operator in _AUGMENTED.items():
    attach(_sign(OPERATORS[_operator].in_place), f"__i{_name}__")
attach(unary.abs, "__abs__")
attach(comparison.bitwise_not, "__invert__")
attach(subscripts.getitem, "__getitem__")
attach(subscripts.setitem, "__setitem__")


@attach
def __pos__(input: Tensor) -> Tensor:
    return input


@attach
def __bool__(input: Tensor) -> bool:
    if input.numel() != 1:
        raise OperationError(f"the truth of a tensor {input._spec.shape} is ambiguous; use any() or all()")
    return bool(_only_element(input, "a condition on a tensor"))


@attach
def __int__(input: Tensor) -> int:
    return int(_only_element(input, "int()"))


@attach
def __float__(input: Tensor) -> float:
    return float(_only_element(input, "float()"))


@attach
def __complex__(input: Tensor) -> complex:
    return complex(_only_element(input, "complex()"))


@attach
def __index__(input: Tensor) -> int:
    if input.dtype._kind > Kind.INTEGER or input.numel() != 1:
        raise ArgumentTypeError(f"only one integer can be an index, not a tensor {input._spec.shape} of {input.dtype}")
    return int(input._array("using a tensor as an int").item())


@attach
def __len__(input: Tensor) -> int:
    if not input._spec.shape:
        raise ArgumentTypeError("a 0-dim tensor has no len()")
    return input._spec.shape[0]


@attach
def __iter__(input: Tensor) -> Iterator[Tensor]:
    if not input._spec.shape:
        raise ArgumentTypeError("cannot iterate over a 0-dim tensor")
    return iter(splitting.unbind(input))


@attach
def __reversed__(input: Tensor) -> Tensor:
    return rearranging.flip(input, 0)


@attach
def __contains__(input: Tensor, element: Any) -> bool:
    return bool(comparison.eq(input, element)._array("the `in` operator").any())


@attach
def __repr__(input: Tensor) -> str:
    return input._data.describe(input) if isinstance(input._data, Encoded) else describe(input)


@attach
def __format__(input: Tensor, format_spec: str) -> str:
    if not input._spec.shape:
        return format(_only_element(input, "formatting"), format_spec)
    return object.__format__(input, format_spec)


@attach
def __dlpack__(input: Tensor, **options: Any) -> Any:
    if input.requires_grad:
        raise BufferError("__dlpack__: this tensor requires grad; use tensor.detach()")
    return dlpack.to_capsule(input.numpy(), **options)


@attach
def __dlpack_device__(input: Tensor) -> tuple[int, int]:
    return dlpack.CPU_DEVICE


def to_dlpack(tensor: Tensor) -> Any:
    """Return a DLPack capsule on a tensor's memory, or on a copy if that is read-only or runs backwards."""
    if not isinstance(tensor, Tensor):
        raise ArgumentTypeError(f"to_dlpack: expected a tensor, but got {type(tensor).__name__}")
    return dlpack.to_capsule(tensor.numpy(force=True))


@attach
def as_subclass(input: Tensor, cls: type[Tensor]) -> Tensor:
    """Return a view of this tensor that is an instance of `cls`, and keeps its history."""
    view, result = subscripts.getitem(input, ...), object.__new__(cls)
    result._point_at(view)
    result._requires_grad, result._edge, result._cut = view._requires_grad, view._edge, view._cut
    return result


def _only_element(x: Tensor, reader: str) -> Any:
    if x.numel() != 1:
        raise ArgumentError(f"{reader} needs a tensor of one element, but this one is {x._spec.shape}")
    return x._array(reader).item() if x._detour is None else x.item()
