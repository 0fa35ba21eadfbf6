"""Python's arithmetic and comparison operators on tensors, with promotion. Gradients are written in these."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from tenon.core import dtypes
from tenon.core.detours import reasons
from tenon.core.dtypes import HALF_DTYPES, DType, Kind
from tenon.core.errors import DTypeError, TenonError
from tenon.core.promotion import Operand, kind_of, literal, result_type
from tenon.core.tensor import Tensor, from_array
from tenon.prims import pointwise
from tenon.prims.pointwise import Pointwise, WithDerivatives, cast

_SCALING = (pointwise.mul, pointwise.div)


def inexact(dtype: DType) -> DType:
    """Return `dtype`, or the default floating-point dtype in place of an integer or boolean one."""
    return dtype if dtype._kind >= Kind.FLOAT else dtypes.get_default_dtype()


def promote(*operands: Operand) -> list[Tensor]:
    """Return tensors and numbers as tensors of their common dtype."""
    dtype = result_type(*operands)
    return [cast(operand, dtype) for operand in operands]


def binary(primitive: WithDerivatives, x: Operand, y: Operand) -> Tensor:
    """Apply `primitive` to two tensors or numbers, in their common dtype."""
    dtype = result_type(x, y)
    if primitive is pointwise.div:
        dtype = inexact(dtype)
    elif primitive is pointwise.sub and dtypes.bool_ in (result_type(x), result_type(y)):
        raise DTypeError("cannot subtract with a bool tensor; use ^ or logical_xor, or ~ to invert a mask")
    if dtype in HALF_DTYPES and primitive in _SCALING and result_type(x) is not result_type(y):
        # A scale such as 1e5 does not fit in 16 bits, though the product may.
        return cast(primitive(cast(x, dtypes.float32), cast(y, dtypes.float32)), dtype)
    return primitive(cast(x, dtype), cast(y, dtype))


def where(condition: Tensor, x: Operand, y: Operand) -> Tensor:
    """Return `x` where `condition` holds and `y` elsewhere, in their common dtype."""
    return pointwise.select(condition, *promote(x, y))


def widen(x: Tensor) -> Tensor:
    """Return `x`, as float32 if it is a 16-bit float."""
    return cast(x, dtypes.widened(x._spec.dtype))


def _operator(primitive: Pointwise, is_reflected: bool = False) -> Callable[[Tensor, Any], Any]:
    apply = primitive.__call__

    def method(self: Tensor, other: Any) -> Any:
        try:
            if reasons and (detour := self._detour or getattr(other, "_detour", None)):
                if not isinstance(other, Tensor) and kind_of(other) is None:
                    return NotImplemented
                operands = (other, self) if is_reflected else (self, other)
                return detour(primitive.name, functools.partial(binary, primitive), operands, {})
            dtype = self._spec.dtype
            if dtype is dtypes.float32:  # Nearly every call, and it needs no promotion.
                if type(other) is float or type(other) is int:
                    other = literal(other, dtype)
                    return apply(other, self) if is_reflected else apply(self, other)
                if isinstance(other, Tensor) and other._spec.dtype is dtype and not is_reflected:
                    return apply(self, other)
            if isinstance(other, np.ndarray):
                other = from_array(other.copy())
            elif not isinstance(other, Tensor) and kind_of(other) is None:
                return NotImplemented
            return binary(primitive, other, self) if is_reflected else binary(primitive, self, other)
        except TenonError as error:
            error.operator = primitive.name
            raise

    return method


def _negate(self: Tensor) -> Tensor:
    try:
        return pointwise.neg(self) if self._detour is None else self._detour("neg", pointwise.neg, (self,), {})
    except TenonError as error:
        error.operator = "neg"
        raise


def _attach() -> None:
    arithmetic = {"add": pointwise.add, "sub": pointwise.sub, "mul": pointwise.mul, "truediv": pointwise.div}
    arithmetic |= {"and": pointwise.bitwise_and, "or": pointwise.bitwise_or, "xor": pointwise.bitwise_xor}
    for name, primitive in arithmetic.items():
        setattr(Tensor, f"__{name}__", _operator(primitive))
        setattr(Tensor, f"__r{name}__", _operator(primitive, is_reflected=True))
    orderings = pointwise.less, pointwise.less_equal, pointwise.greater, pointwise.greater_equal
    for primitive in (pointwise.equal, pointwise.not_equal, *orderings):
        setattr(Tensor, f"__{primitive.name}__", _operator(primitive))
    setattr(Tensor, "__neg__", _negate)  # noqa: B010


_attach()
