"""Sizes that are names rather than numbers, so that one shape rule serves real tensors and proofs alike.

A `Symbolic` size is a polynomial in names and floor divisions. `==` asks whether two are equal for all values, so two
different names are different sizes. An inequality that holds only for some sizes is a `Condition`: `known` treats it
as false, and `require` accepts it and notes it down.
"""

from __future__ import annotations

import contextlib
import functools
import math
import numbers
import operator
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, TypeAlias

from tenon.algebra import polynomials
from tenon.algebra.polynomials import Terms
from tenon.core.errors import ShapeError, TenonError

Dim: TypeAlias = Any
"""An `int` or a `Symbolic`. Code is written as for integers, and type checkers see it that way."""

Shape: TypeAlias = tuple[Dim, ...]


class NotProvableError(ShapeError):
    """A program needs the value of a symbolic size, or data that a check does not have."""


def _arithmetic(
    combine: Callable[[Terms, Terms], Terms], inexact: Callable[[Any, Any], Any]
) -> Callable[[Symbolic, Any], Dim]:
    def method(self: Symbolic, other: Any) -> Dim:
        if isinstance(other, Symbolic | numbers.Integral):
            return size_of(combine(self._terms, terms_of(other)))
        return inexact(_as_real(self), other) if isinstance(other, numbers.Real) else NotImplemented

    return method


def _as_real(size: Dim) -> Any:
    return (_inquiry.get() or Inquiry()).as_real(size) if isinstance(size, Symbolic) else size


class Symbolic:
    """A size written in terms of named sizes, each of which is at least 1.

    As a float it is NaN, unless an `Inquiry` knows better. That may scale a tensor but never turns back into a size.
    """

    def __init__(self, terms: Terms) -> None:
        self._terms = terms

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Symbolic | numbers.Integral):
            return NotImplemented
        terms = terms_of(other)
        if self._terms == terms:
            return True
        if hash(self) == hash(other) and polynomials.is_zero(polynomials.add(self._terms, terms, -1)):
            return True
        return (inquiry := _inquiry.get()) is not None and bool(inquiry.differ(self, other))

    def __hash__(self) -> int:
        return self._sample

    @functools.cached_property
    def _sample(self) -> int:
        """The hash of the value at one arbitrary point, so that sizes that are always equal hash alike."""
        try:
            return hash(polynomials.value_of(self._terms, lambda name: zlib.crc32(name.encode())))
        except ZeroDivisionError:
            return 0

    def __bool__(self) -> bool:
        return self != 0

    __add__ = __radd__ = _arithmetic(polynomials.add, operator.add)
    __sub__ = _arithmetic(lambda left, right: polynomials.add(left, right, -1), operator.sub)
    __rsub__ = _arithmetic(lambda right, left: polynomials.add(left, right, -1), lambda right, left: left - right)
    __floordiv__ = _arithmetic(polynomials.divide, operator.floordiv)
    __rfloordiv__ = _arithmetic(lambda right, left: polynomials.divide(left, right), lambda right, left: left // right)
    __mod__ = _arithmetic(polynomials.remainder, operator.mod)
    __rmod__ = _arithmetic(lambda right, left: polynomials.remainder(left, right), lambda right, left: left % right)
    _times = _arithmetic(polynomials.multiply, operator.mul)

    def __mul__(self, other: Any) -> Dim:
        if isinstance(other, float) and math.isfinite(other) and (ratio := Fraction(other)).denominator <= 1 << 16:
            return _Ratio.of(self * ratio.numerator, ratio.denominator)
        return self._times(other)

    __rmul__ = __mul__

    def __divmod__(self, other: Dim) -> tuple[Dim, Dim]:
        return self // other, self % other

    def __truediv__(self, other: Any) -> Any:
        is_ratio = isinstance(other, Symbolic | int) and known(other > 0)
        return _Ratio.of(self, other) if is_ratio else _inexact(operator.truediv, self, other)

    def __rtruediv__(self, other: Any) -> Any:
        return _inexact(operator.truediv, other, self)

    def __pow__(self, other: Any) -> Any:
        is_product = isinstance(other, int) and other >= 0
        return math.prod([self] * other) if is_product else _inexact(operator.pow, self, other)

    def __rpow__(self, other: Any) -> Any:
        return _inexact(operator.pow, other, self)

    def __neg__(self) -> Dim:
        return self * -1

    def __pos__(self) -> Dim:
        return self

    __floor__ = __ceil__ = __round__ = __pos__

    def __abs__(self) -> Dim:
        return self if self >= 0 else -self

    def __float__(self) -> float:
        return float(_as_real(self))

    sqrt = log = __float__  # NumPy's functions of an unknown object call these.

    def _compare(self, relation: str, other: Any, margin: int = 0) -> Any:
        if isinstance(other, float) and math.isinf(other):
            return _RELATIONS[relation](0, other)
        if isinstance(other, float) and not math.isnan(other):
            other = math.ceil(other) if (relation == ">=") == (margin == 0) else math.floor(other)
        if not isinstance(other, Symbolic | numbers.Integral):
            return NotImplemented
        bound = other + margin
        excess = terms_of(self - bound if relation == ">=" else bound - self)
        if polynomials.is_never_negative(excess):
            return True
        is_false = polynomials.is_never_negative(polynomials.add({(): -1}, excess, -1))
        return False if is_false else Condition(self, relation, bound)

    def __ge__(self, other: Dim) -> bool | Condition:
        return self._compare(">=", other)

    def __le__(self, other: Dim) -> bool | Condition:
        return self._compare("<=", other)

    def __gt__(self, other: Dim) -> bool | Condition:
        return self._compare(">=", other, 1)

    def __lt__(self, other: Dim) -> bool | Condition:
        return self._compare("<=", other, -1)

    def __index__(self) -> int:
        raise NotProvableError(f"the size {self} is symbolic, but a number is needed here (as in len, int or a loop)")

    def __repr__(self) -> str:
        return polynomials.spell(polynomials.without_shares(self._terms))


def _inexact(function: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    are_numbers = isinstance(left, Symbolic | numbers.Real) and isinstance(right, Symbolic | numbers.Real)
    return function(_as_real(left), _as_real(right)) if are_numbers else NotImplemented


class _Ratio(float):
    """The NaN that is `n / 2`, which `math.floor` and `math.ceil` can still make a size of."""

    _dividend: Dim
    _divisor: Dim

    @staticmethod
    def of(dividend: Dim, divisor: Dim) -> Any:
        if (real := _as_real(dividend)) is not math.nan:
            return real / divisor
        ratio = _Ratio("nan")
        ratio._dividend, ratio._divisor = dividend, divisor
        return ratio

    def __floor__(self) -> Dim:
        return self._dividend // self._divisor

    def __ceil__(self) -> Dim:
        return (self._dividend + self._divisor - 1) // self._divisor


_RELATIONS: dict[str, Callable[[Any, Any], bool]] = {
    ">=": operator.ge,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    "divisible by": lambda size, divisor: size % divisor == 0,
}


@dataclass(frozen=True, eq=False)
class Condition:
    """A statement about symbolic sizes that holds for some values and not for others."""

    left: Dim
    relation: str
    right: Dim

    @property
    def text(self) -> str:
        """The statement, such as "h >= 7" or "h divisible by 32"."""
        return f"{self.left} {self.relation} {self.right}"

    def holds(self, values: Mapping[str, int]) -> bool:
        """Return whether it is true when each name has its number from `values`."""
        return _RELATIONS[self.relation](evaluate(self.left, values), evaluate(self.right, values))

    def __bool__(self) -> bool:
        return (_inquiry.get() or Inquiry()).decide(self)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Condition | str) and self.text == str(other)

    def __hash__(self) -> int:
        return hash(self.text)

    def __repr__(self) -> str:
        return self.text


class Inquiry:
    """Hears what a program asks of symbolic sizes that has no one answer."""

    def __init__(self) -> None:
        self.conditions: list[Condition] = []

    def assume(self, condition: Condition) -> None:
        """Note that what follows holds only under `condition`."""
        if condition not in self.conditions:
            self.conditions.append(condition)

    def differ(self, left: Symbolic, right: Dim) -> bool | None:
        """Hear that two sizes are different, though some values may make them equal. True takes them for equal."""
        return None

    def as_real(self, size: Symbolic) -> Any:
        """Return what stands for `size` in arithmetic that gives a float."""
        return math.nan

    def choose(self, condition: Condition) -> bool:
        """Return which way to go, where the shapes that follow are right if it is False."""
        return False

    def decide(self, condition: Condition) -> bool:
        """Return which way a branch on `condition` goes."""
        raise NotProvableError(f"cannot decide whether {condition}")


_inquiry: ContextVar[Inquiry | None] = ContextVar("inquiry", default=None)


def symbol(name: str) -> Symbolic:
    """Return the size called `name`."""
    return Symbolic({(name,): 1})


def evaluate(size: Dim, values: Mapping[str, int]) -> int:
    """Return the number that `size` is when each name has its number from `values`."""
    return polynomials.value_of(terms_of(size), values.__getitem__)


def substitute(size: Dim, values: Mapping[str, Dim]) -> Dim:
    """Return `size` with `values`, which may be symbolic too, in place of those names."""
    return size_of(polynomials.substitute(terms_of(size), {name: terms_of(value) for name, value in values.items()}))


def names_in(size: Dim) -> list[str]:
    """Return the names that `size` is written in."""
    atoms = polynomials.atoms_in(terms_of(size))
    return list(dict.fromkeys(atom for atom in atoms if type(atom) is not polynomials.Quotient))


def known(statement: object) -> bool:
    """Return whether `statement` holds for every value of the sizes in it."""
    return not isinstance(statement, Condition) and bool(statement)


def taken(statement: object) -> bool:
    """Return `known(statement)`, for a branch whose values are right only if a statement that is not known is false."""
    return (_inquiry.get() or Inquiry()).choose(statement) if isinstance(statement, Condition) else bool(statement)


def require(statement: object, cause: Callable[[], str], error: type[TenonError] = ShapeError) -> None:
    """Raise `error(cause())` if `statement` is false. If that depends on the sizes, note it as a condition."""
    if isinstance(statement, Condition):
        if (inquiry := _inquiry.get()) is not None:
            inquiry.assume(statement)
    elif not statement:
        raise error(cause())


@contextlib.contextmanager
def collecting_conditions(inquiry: Inquiry | None = None) -> Iterator[list[Condition]]:
    """Gather the conditions that `require` accepts inside the block."""
    inquiry = inquiry or Inquiry()
    token = _inquiry.set(inquiry)
    try:
        yield inquiry.conditions
    finally:
        _inquiry.reset(token)


def terms_of(size: Dim) -> Terms:
    """Return the polynomial of a size."""
    return size._terms if isinstance(size, Symbolic) else polynomials.constant(int(size))


def size_of(terms: Terms) -> Dim:
    """Return the size of a polynomial: an int if it has no names."""
    return Symbolic(terms) if any(terms) else terms.get((), 0)
