"""Floats that a compiled function reads afresh on each call, such as a learning rate.

Arithmetic on one builds an expression, which the guard function evaluates in Python on each call. A comparison becomes
a guard on its outcome, and any other use a guard on the value itself.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from tenon.core.dtypes import DType
from tenon.core.promotion import LateFloat, literal
from tenon.core.state import thread
from tenon.core.tensor import Tensor
from tenon.prims.pointwise import cast

if TYPE_CHECKING:
    from tenon.graph.recorder import Recorder

_LONGEST_EXPRESSION = 400


def _binary(symbol: str, function: Callable[[Any, Any], Any], is_reflected: bool = False) -> Callable[[Late, Any], Any]:
    def method(self: Late, other: Any) -> Any:
        if isinstance(other, Tensor):
            return NotImplemented
        is_symbolic = self._is_live() and type(other) in (Late, float, int, bool)
        operands = [self, other][:: -1 if is_reflected else 1]
        if not is_symbolic:
            return function(*(float(x) if type(x) is Late else x for x in operands))
        result = function(*(x.value if type(x) is Late else x for x in operands))
        guards = self._recorder.guards
        left, right = (x.expression if type(x) is Late else guards.constant(x) for x in operands)
        expression = f"({left} {symbol} {right})"
        if type(result) is float:
            return Late(
                result,
                guards.fetch(expression) if len(expression) > _LONGEST_EXPRESSION else expression,
                self._recorder,
            )
        guards.require_value(guards.fetch(expression), result)
        return result

    return method


def _arithmetic(symbol: str, function: Callable[[Any, Any], Any]) -> tuple[Any, Any]:
    return _binary(symbol, function), _binary(symbol, function, is_reflected=True)


def _fixing(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, *args, **kwargs: function(float(self), *args, **kwargs)


class Late(LateFloat):
    """A float's value in this call, and the expression that gives it in any call."""

    def __init__(self, value: float, expression: str, recorder: Recorder) -> None:
        self.value, self.expression, self._recorder = value, expression, recorder

    # It passes `isinstance(x, float)`. A true subclass would let C code read its value without a guard.
    __class__ = float  # type: ignore[assignment]

    def as_tensor(self, dtype: DType) -> Tensor:
        return cast(self._recorder.late_tensor(self), dtype) if self._is_live() else literal(self.value, dtype)

    def _is_live(self) -> bool:
        return thread.interpreter is self._recorder

    def __float__(self) -> float:
        if self._recorder.is_recording:
            guards = self._recorder.guards
            guards.require_value(guards.fetch(self.expression), self.value)
        return self.value

    def __bool__(self) -> bool:
        return self != 0

    def __neg__(self) -> Any:
        return self * -1

    def __getattr__(self, name: str) -> Any:
        return getattr(float(self), name)

    __add__, __radd__ = _arithmetic("+", operator.add)
    __sub__, __rsub__ = _arithmetic("-", operator.sub)
    __mul__, __rmul__ = _arithmetic("*", operator.mul)
    __truediv__, __rtruediv__ = _arithmetic("/", operator.truediv)
    __floordiv__, __rfloordiv__ = _arithmetic("//", operator.floordiv)
    __mod__, __rmod__ = _arithmetic("%", operator.mod)
    __pow__, __rpow__ = _arithmetic("**", operator.pow)
    __eq__, __ne__ = _binary("==", operator.eq), _binary("!=", operator.ne)  # type: ignore[assignment]
    __lt__, __le__ = _binary("<", operator.lt), _binary("<=", operator.le)
    __gt__, __ge__ = _binary(">", operator.gt), _binary(">=", operator.ge)
    __abs__, __pos__, __int__, __round__, __trunc__ = map(_fixing, (abs, operator.pos, int, round, int))
    __hash__, __repr__, __format__, __complex__ = map(_fixing, (hash, repr, format, complex))  # type: ignore[assignment]
    __array__ = _fixing(np.array)
