"""The standard's elementwise functions, and the operator signs of its arrays."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tenon.array_api.array import Array, standard
from tenon.array_api.data_types import floating, promoted
from tenon.array_api.linalg import matmul
from tenon.core.dtypes import Kind
from tenon.core.errors import ArgumentError, ArgumentTypeError
from tenon.core.promotion import Operand, kind_of
from tenon.core.tensor import Tensor
from tenon.ops import complex as complex_numbers
from tenon.ops.creation import zeros_like
from tenon.ops.from_data import tensor
from tenon.ops.registry import OPERATORS
from tenon.prims.pointwise import cast

_Function = Callable[..., Any]


def _unary(name: str, operator: str | None = None, *, is_inexact: bool = False) -> _Function:
    function = OPERATORS[operator or name].function

    def body(x: Tensor, /) -> Tensor:
        return function(floating(x) if is_inexact else x)

    body.__doc__ = f"Return `{function.__name__}` of each element."
    return standard(body, name)


def _binary(name: str, operator: str | None = None, *, is_inexact: bool = False) -> _Function:
    function = OPERATORS[operator or name].function

    def body(x1: Operand, x2: Operand, /) -> Tensor:
        operands = promoted(x1, x2)
        return function(*(map(floating, operands) if is_inexact else operands))

    body.__doc__ = f"Return `{function.__name__}` of each pair of elements, in their common dtype."
    return standard(body, name)


def _inexact(names: str, make: _Function = _unary) -> list[_Function]:
    return [make(name, is_inexact=True) for name in names.split()]


sin, cos, tan, asin, acos, atan = _inexact("sin cos tan asin acos atan")
sinh, cosh, tanh, asinh, acosh, atanh = _inexact("sinh cosh tanh asinh acosh atanh")
exp, expm1, log, log1p, log2, log10, sqrt, reciprocal = _inexact("exp expm1 log log1p log2 log10 sqrt reciprocal")
atan2, copysign, hypot, logaddexp, nextafter = _inexact("atan2 copysign hypot logaddexp nextafter", _binary)
abs, ceil, floor, trunc, square, signbit = map(_unary, ("abs", "ceil", "floor", "trunc", "square", "signbit"))
isfinite, isinf, isnan, logical_not = map(_unary, ("isfinite", "isinf", "isnan", "logical_not"))
negative, positive = _unary("negative", "neg"), _unary("positive", "clone")
conj, bitwise_invert = _unary("conj"), _unary("bitwise_invert", "bitwise_not")

add, subtract, multiply = _binary("add"), _binary("subtract", "sub"), _binary("multiply", "mul")
divide = _binary("divide", "div", is_inexact=True)
floor_divide, remainder, pow, maximum, minimum = map(
    _binary, ("floor_divide", "remainder", "pow", "maximum", "minimum")
)
equal, not_equal = _binary("equal", "eq"), _binary("not_equal", "ne")
less, less_equal = _binary("less", "lt"), _binary("less_equal", "le")
greater, greater_equal = _binary("greater", "gt"), _binary("greater_equal", "ge")
logical_and, logical_or, logical_xor = map(_binary, ("logical_and", "logical_or", "logical_xor"))
bitwise_and, bitwise_or, bitwise_xor = map(_binary, ("bitwise_and", "bitwise_or", "bitwise_xor"))
bitwise_left_shift, bitwise_right_shift = map(_binary, ("bitwise_left_shift", "bitwise_right_shift"))


@standard
def real(x: Tensor, /) -> Tensor:
    """Return the real part of each element."""
    return complex_numbers.real(x)


@standard
def imag(x: Tensor, /) -> Tensor:
    """Return the imaginary part of each element."""
    return complex_numbers.imag(x) if x.dtype.is_complex else zeros_like(x)


@standard
def round(x: Tensor, /) -> Tensor:
    """Return the nearest integer to each element, or to each of its parts. Halves go to the even one."""
    if x.dtype.is_complex:
        return complex_numbers.complex(complex_numbers.real(x).round(), complex_numbers.imag(x).round())
    return x.round()


@standard
def sign(x: Tensor, /) -> Tensor:
    """Return each element divided by its size: 0 for zero, and NaN for NaN."""
    return x.sgn().where(x == x, x) if x.dtype.is_floating_point else x.sgn()


@standard
def clip(x: Tensor, /, min: Operand | None = None, max: Operand | None = None) -> Tensor:
    """Return `x` brought within `min` and `max`, in its own dtype."""
    result = x.clone() if min is None and max is None else x
    for bound, choose in ((min, Tensor.maximum), (max, Tensor.minimum)):
        if isinstance(bound, int) and x.dtype._kind is Kind.INTEGER:
            limits = np.iinfo(x.dtype._numpy)
            bound = sorted((limits.min, bound, limits.max))[1]
        if bound is not None:
            result = choose(*promoted(result, bound))
    return cast(result, x.dtype)


def _is_operand(other: object) -> bool:
    return isinstance(other, Array | Tensor | np.ndarray) or kind_of(other) is not None


def _adopted(operand: Any) -> Any:
    return tensor(operand) if isinstance(operand, np.ndarray) else operand


def _attach_sign(name: str, function: _Function, is_arithmetic: bool = True) -> None:
    def forward(self: Array, other: Any, /) -> Any:
        return function(self, _adopted(other)) if _is_operand(other) else NotImplemented

    def reflected(self: Array, other: Any, /) -> Any:
        return function(_adopted(other), self) if _is_operand(other) else NotImplemented

    def in_place(self: Array, other: Any, /) -> Any:
        if not _is_operand(other):
            return NotImplemented
        result = function(Array(self.tensor.clone()) if self.tensor.requires_grad else self, _adopted(other))
        if result.dtype is not self.dtype:
            raise ArgumentTypeError(f"{function.__name__}: the result is {result.dtype}, but the array is {self.dtype}")
        if result.shape != self.shape:
            raise ArgumentError(f"{function.__name__}: the result is {result.shape}, but the array is {self.shape}")
        self.tensor.copy_(result.tensor)
        return self

    setattr(Array, f"__{name}__", forward)
    if is_arithmetic:
        setattr(Array, f"__r{name}__", reflected)
        setattr(Array, f"__i{name}__", in_place)


for _name, _function in {
    "add": add, "sub": subtract, "mul": multiply, "truediv": divide, "floordiv": floor_divide, "mod": remainder,
    "pow": pow, "matmul": matmul, "and": bitwise_and, "or": bitwise_or, "xor": bitwise_xor,
    "lshift": bitwise_left_shift, "rshift": bitwise_right_shift,
}.items():  # fmt: skip
    _attach_sign(_name, _function)
for _name, _function in {
    "eq": equal, "ne": not_equal, "lt": less, "le": less_equal, "gt": greater, "ge": greater_equal,
}.items():  # fmt: skip
    _attach_sign(_name, _function, is_arithmetic=False)
for _name, _function in {"neg": negative, "pos": positive, "abs": abs, "invert": bitwise_invert}.items():
    setattr(Array, f"__{_name}__", _function)
