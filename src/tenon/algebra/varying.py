"""Numbers that have a value now, and remember how to find it for other sizes.

Ordinary code computes with a `Varying` as with an int. Its `Ledger` notes each step of arithmetic, and the outcome of
each comparison. Replaying those few notes on other inputs gives every number that the code would have computed, or
shows that it would have branched another way. Where the value itself is needed, as by `range`, it must stay the same.
"""

from __future__ import annotations

import functools
import math
import numbers
import operator
import sys
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

import numpy as np

from tenon.algebra import polynomials
from tenon.algebra.polynomials import Terms
from tenon.algebra.substitution import Substitution

_Thing = TypeVar("_Thing")
_Rule = TypeVar("_Rule", bound=Callable[..., Any])

_ALGEBRA: dict[Any, Callable[[Terms, Terms], Terms]] = {
    operator.add: polynomials.add,
    operator.sub: lambda left, right: polynomials.add(left, right, -1),
    operator.mul: polynomials.multiply,
    operator.floordiv: polynomials.divide,
    operator.mod: polynomials.remainder,
}


class Ledger:
    """What has been computed from `inputs`, which now are these `numbers`."""

    def __init__(self, numbers: Sequence[int]) -> None:
        self._values: list[Any] = []
        self._lines: list[tuple[Callable[..., Any], Callable[[list[Any]], Any], int]] = []
        """A function, what picks its operands, and the slot of its result. One that is a bool must not change."""
        self._known: dict[Hashable, Any] | None = {}
        """The slots of constants, and results by their line or their polynomial."""
        self.inputs = [self._new(number) for number in numbers]

    def replay(self, numbers: Sequence[int]) -> list[Any] | None:
        """Return the value in each slot for other inputs, or None if some comparison would come out another way."""
        values = [*numbers, *self._values[len(numbers) :]]
        try:
            for function, operands, slot in self._lines:
                result, earlier = function(*operands(values)), values[slot]
                if result.__class__ is not type(earlier) or (type(earlier) is bool and result is not earlier):
                    return None
                values[slot] = result
        except (ArithmeticError, ValueError):
            return None
        return values

    def close(self) -> None:
        """Refuse any more arithmetic, so that a number that was overlooked cannot pass for one of another size."""
        self._known = None

    def apply(self, function: Callable[..., Any], *operands: Any) -> Any:
        """Return `function(*operands)`, for a function that depends on nothing else."""
        if self._known is None:
            raise RuntimeError("a size was used after the recording that it belongs to")
        line = function, tuple([x.slot if type(x) is Varying else self._slot_of(x) for x in operands])
        if line not in self._known:
            self._known[line] = self._compute(*line, operands)
        return self._known[line]

    def _slot_of(self, constant: Hashable) -> int:
        assert self._known is not None
        slot = self._known.setdefault((type(constant), constant or repr(constant)), len(self._values))
        if slot == len(self._values):
            self._values.append(constant)
        return slot

    def _compute(self, function: Callable[..., Any], slots: tuple[int, ...], operands: Sequence[Any]) -> Any:
        assert self._known is not None
        value, terms = function(*map(current, operands)), None
        if function in _ALGEBRA and all(x.__class__ is int for x in operands):
            # Sizes that are always equal become one object, and a stack of layers adds no lines after its first.
            if function in (operator.floordiv, operator.mod):
                bool(operands[1])  # The algebra cancels a divisor, which must then not be 0.
            terms = _ALGEBRA[function](*(x.terms if type(x) is Varying else polynomials.constant(x) for x in operands))
            if not any(terms):
                return value
            if (same := self._known.get(frozenset(terms.items()))) is not None:
                return same
        pick = operator.itemgetter(*slots) if len(slots) > 1 else operator.itemgetter(slice(slots[0], slots[0] + 1))
        self._lines.append((function, pick, len(self._values)))
        result = self._new(value, terms)
        if isinstance(value, tuple):
            items = (self.apply(operator.getitem, result, position) for position in range(len(value)))
            return getattr(value, "_make", tuple)(items)
        return value if type(value) is bool else result

    def _new(self, value: Any, terms: Terms | None = None) -> Any:
        assert self._known is not None
        number = Varying(self, len(self._values), value, terms or {(f"s{len(self._values)}",): 1})
        self._values.append(value)
        self._known[frozenset(number.terms.items())] = number
        return number


def _binary(function: Callable[[Any, Any], Any], is_reflected: bool = False) -> Any:
    def method(self: Varying, other: Any) -> Any:
        operands = (other, self) if is_reflected else (self, other)
        if type(other) in (int, float, bool) or (type(other) is Varying and other.ledger is self.ledger):
            return self.ledger.apply(function, *operands)
        return function(*map(_kept, operands)) if isinstance(other, numbers.Number | np.generic) else NotImplemented

    return method


def _both_ways(function: Callable[[Any, Any], Any]) -> tuple[Any, Any]:
    return _binary(function), _binary(function, is_reflected=True)


def _noting(function: Any) -> Any:
    return lambda self, *others: self.ledger.apply(function, self, *others)


def _keeping(function: Any) -> Any:
    """Return a method that needs the value itself."""
    return lambda self, *args, **kwargs: function(_kept(self), *args, **kwargs)


class Varying:
    """A `value` that follows from the inputs of a `ledger`, which keeps it in one `slot`."""

    __slots__ = ("ledger", "slot", "terms", "value")

    def __init__(self, ledger: Ledger, slot: int, value: Any, terms: Terms) -> None:
        self.ledger, self.slot, self.value, self.terms = ledger, slot, value, terms

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        """It passes `isinstance(x, int)`. A true subclass would let C code read its value unnoticed."""
        return type(self.value)

    def __hash__(self) -> int:
        # Tenon's tables only save work, so there it need not be found under its value. A user's may decide a branch.
        is_own = str(sys._getframe(1).f_globals.get("__name__")).startswith("tenon.")
        return id(self) >> 4 if is_own else hash(_kept(self))

    def __getattr__(self, name: str) -> Any:
        getattr(self.value, name)  # Asking for what no number has, as a test for a tensor does, must not keep it.
        return getattr(_kept(self), name)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        return getattr(ufunc, method)(*fixed(args), **kwargs)  # As an array it would widen a float32, unlike an int.

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return function(*fixed(args), **fixed(kwargs))

    def __divmod__(self, other: Any) -> Any:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> Any:
        return other // self, other % self

    def __neg__(self) -> Any:
        return self * -1

    def bit_length(self) -> Any:
        """Return the number of binary digits."""
        return self.ledger.apply(_bit_length, self)

    __add__, __radd__ = _both_ways(operator.add)
    __sub__, __rsub__ = _both_ways(operator.sub)
    __mul__, __rmul__ = _both_ways(operator.mul)
    __truediv__, __rtruediv__ = _both_ways(operator.truediv)
    __floordiv__, __rfloordiv__ = _both_ways(operator.floordiv)
    __mod__, __rmod__ = _both_ways(operator.mod)
    __pow__, __rpow__ = _both_ways(operator.pow)
    __lshift__, __rlshift__ = _both_ways(operator.lshift)
    __rshift__, __rrshift__ = _both_ways(operator.rshift)
    __and__, __rand__ = _both_ways(operator.and_)
    __or__, __ror__ = _both_ways(operator.or_)
    __xor__, __rxor__ = _both_ways(operator.xor)
    __eq__, __ne__, __lt__ = map(_binary, (operator.eq, operator.ne, operator.lt))
    __le__, __gt__, __ge__ = map(_binary, (operator.le, operator.gt, operator.ge))
    __bool__, __abs__, __pos__, __invert__ = map(_noting, (bool, abs, operator.pos, operator.invert))
    __floor__, __ceil__, __trunc__, __round__ = map(_noting, (math.floor, math.ceil, math.trunc, round))
    __index__, __int__, __float__, __complex__ = map(_keeping, (operator.index, int, float, complex))
    __repr__, __format__, __array__ = map(_keeping, (repr, format, np.array))


def size_rule(function: _Rule) -> _Rule:
    """Mark a function of numbers as one step for a ledger, so that the branches within it need not stay the same.

    Its arguments go by position, and must be hashable. It returns numbers, alone or in tuples.
    """

    @functools.wraps(function)
    def rule(*arguments: Any) -> Any:
        for argument in arguments:
            if type(argument) is Varying:
                return argument.ledger.apply(rule, *arguments)
        return function(*arguments)

    return rule  # type: ignore[return-value]


smaller, larger, _bit_length = size_rule(min), size_rule(max), size_rule(int.bit_length)


def current(number: Any) -> Any:
    """Return the value that `number` has now. Nothing that must hold for other sizes may depend on it."""
    return number.value if type(number) is Varying else number


def fixed(thing: _Thing) -> _Thing:
    """Return `thing` with plain numbers in it, and note that they must stay as they are."""
    return Substitution(Varying, _kept)(thing)


def reading(values: Sequence[Any]) -> Substitution:
    """Return the substitution that gives each number its value from a replay."""
    return Substitution(Varying, lambda number: values[number.slot])


def _kept(number: Any) -> Any:
    if type(number) is not Varying:
        return number
    number.ledger.apply(_is_same, number, number.value)
    return number.value


def _is_same(number: Any, value: Any) -> bool:
    return bool(number == value) and (bool(value) or repr(number) == repr(value))  # The two zeros are not the same.
