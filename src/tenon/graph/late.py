"""Floats that a compiled function reads afresh on each call, such as a learning rate.

Arithmetic on one builds an expression, which the guard function evaluates in Python on each call. A comparison becomes
a guard on its outcome, and any other use a guard on the value itself.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Container
from typing import TYPE_CHECKING, Any

import numpy as np

from tenon.core.dtypes import DType
from tenon.core.promotion import LateFloat, literal
from tenon.core.state import thread
from tenon.core.tensor import Tensor
from tenon.graph.guards import is_same
from tenon.prims.pointwise import cast

if TYPE_CHECKING:
    from tenon.graph.recorder import Recorder

_FLOATS = (float, np.float64)  # A schedule written with np.cos gives the second.
_LONGEST = 400  # Python's parser refuses an expression that is nested without end.


class LateFloats:
    """The late floats of one recording.

    `history` holds each float's value in the last recording, by path, and None once it has been seen to change.
    """

    def __init__(self, recorder: Recorder, history: dict[str, float | None]) -> None:
        self.recorder, self.guards = recorder, recorder.guards
        self.is_recording = True
        self._history = history
        self._replaced: list[tuple[Late, float, Callable[[], Any], Callable[[Any], None]]] = []
        self._settings: list[tuple[str, str, Any]] = []

    def is_live(self) -> bool:
        """Return whether this thread's primitive calls go to the recording."""
        return thread.interpreter is self.recorder

    def replace_if_changing(
        self, value: Any, variable: str, path: str, read: Callable[[], Any], write: Callable[[Any], None]
    ) -> Any:
        """Write a stand-in over a float that has changed between recordings. Return what is there now."""
        if type(value) not in _FLOATS or is_same(self._history.setdefault(path, value), value):
            return value
        self._history[path] = None
        self.guards.require_type(variable, value)
        write(late := self._late(value, variable))
        self._replaced.append((late, value, read, write))
        return late

    def setting(self, value: Any, variable: str, key: str) -> Any:
        """Return a stand-in for an optimizer's setting, if that is a float or a tuple of them."""
        if type(value) in _FLOATS:
            self._settings.append((key, variable, value))
            return self._late(value, variable)
        if type(value) is tuple and all(type(number) in _FLOATS for number in value):
            self._settings.append((key, variable, value))
            self.guards.require(f"len({variable}) == {len(value)}")
            return tuple(self._late(number, f"{variable}[{position}]") for position, number in enumerate(value))
        return value

    def stop(self, user_names: Container[str]) -> None:
        """Put the floats back, and drop the guard on each setting that the user's own code cannot have read."""
        self.is_recording = False
        while self._replaced:
            late, value, read, write = self._replaced.pop()
            if type(now := read()) is Late:
                write(value if now is late else now.value)
        while self._settings:
            key, variable, value = self._settings.pop()
            if "param_groups" not in user_names and key not in user_names:
                self.guards.require_type(variable, value)

    def _late(self, value: float, variable: str) -> Late:
        return Late(float(value), variable if type(value) is float else f"float({variable})", self)


def _binary(symbol: str, function: Callable[[Any, Any], Any], is_reflected: bool = False) -> Callable[[Late, Any], Any]:
    def method(self: Late, other: Any) -> Any:
        if isinstance(other, Tensor):
            return NotImplemented
        operands = (other, self) if is_reflected else (self, other)
        if not self._floats.is_live() or type(other) not in (Late, float, int, bool):
            return function(*(float(x) if type(x) is Late else x for x in operands))
        result = function(*(x.value if type(x) is Late else x for x in operands))
        guards = self._floats.guards
        left, right = (x.expression if type(x) is Late else guards.constant(x) for x in operands)
        expression = f"({left} {symbol} {right})"
        if type(result) is not float:
            guards.require_outcome(expression, result)
            return result
        if len(expression) > _LONGEST:
            expression = guards.fetch(expression, is_data=True)
        return Late(result, expression, self._floats)

    return method


def _arithmetic(symbol: str, function: Callable[[Any, Any], Any]) -> tuple[Any, Any]:
    return _binary(symbol, function), _binary(symbol, function, is_reflected=True)


def _fixing(function: Any) -> Any:
    """Return a method that needs the value itself, and so guards it."""
    return lambda self, *args, **kwargs: function(float(self), *args, **kwargs)


class Late(LateFloat):
    """A float's value in this call, and the expression that gives it in any call."""

    def __init__(self, value: float, expression: str, floats: LateFloats) -> None:
        self.value, self.expression, self._floats = value, expression, floats

    # It passes `isinstance(x, float)`. A true subclass would let C code read its value without a guard.
    __class__ = float  # type: ignore[assignment]

    def as_tensor(self, dtype: DType) -> Tensor:
        floats = self._floats
        return cast(floats.recorder.late_input(self), dtype) if floats.is_live() else literal(float(self), dtype)

    def __float__(self) -> float:
        if self._floats.is_recording:
            self._floats.guards.require_outcome(self.expression, self.value)
        return self.value

    def __bool__(self) -> bool:
        return self != 0

    def __neg__(self) -> Any:
        return self * -1

    def __getattr__(self, name: str) -> Any:
        getattr(self.value, name)  # Asking for what no float has, as a test for a tensor does, must not fix the value.
        return getattr(float(self), name)

    __add__, __radd__ = _arithmetic("+", operator.add)
    __sub__, __rsub__ = _arithmetic("-", operator.sub)
    __mul__, __rmul__ = _arithmetic("*", operator.mul)
    __truediv__, __rtruediv__ = _arithmetic("/", operator.truediv)
    __floordiv__, __rfloordiv__ = _arithmetic("//", operator.floordiv)
    __mod__, __rmod__ = _arithmetic("%", operator.mod)
    __pow__, __rpow__ = _arithmetic("**", operator.pow)
    __eq__, __ne__ = _binary("==", operator.eq), _binary("!=", operator.ne)
    __lt__, __le__ = _binary("<", operator.lt), _binary("<=", operator.le)
    __gt__, __ge__ = _binary(">", operator.gt), _binary(">=", operator.ge)
    __abs__, __pos__, __int__, __round__, __trunc__ = map(_fixing, (abs, operator.pos, int, round, int))
    __hash__, __repr__, __format__, __complex__ = map(_fixing, (hash, repr, format, complex))
    __array__ = _fixing(np.array)
