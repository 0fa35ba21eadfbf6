"""Sizes that are names rather than numbers, so that one shape rule serves real tensors and proofs alike.

A `Symbolic` size is a polynomial in names and floor divisions, kept in a normal form. `==` compares those forms, so
two different names are different sizes. An inequality that holds only for some sizes is a `Condition`: `known` treats
it as false, and `require` accepts it and notes it down.
"""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeAlias

from tenon.core.errors import ShapeError, TenonError

Dim: TypeAlias = Any
"""An `int` or a `Symbolic`. Code is written as for integers, and type checkers see it that way."""

Shape: TypeAlias = tuple[Dim, ...]


@dataclass(frozen=True)
class _Quotient:
    dividend: Dim
    divisor: Dim

    def __str__(self) -> str:
        dividend, divisor = (f"({x})" if not str(x).isalnum() else str(x) for x in (self.dividend, self.divisor))
        return f"{dividend}//{divisor}"


_Monomial: TypeAlias = tuple[str | _Quotient, ...]
_Terms: TypeAlias = dict[_Monomial, int]


class Symbolic:
    """A size written in terms of named sizes, each of which is at least 1."""

    def __init__(self, terms: _Terms) -> None:
        self._terms = terms

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Symbolic) and self._terms == other._terms

    def __hash__(self) -> int:
        return hash(frozenset(self._terms.items()))

    def __add__(self, other: Dim) -> Dim:
        total = Counter(self._terms)
        total.update(_terms_of(other))
        return _normal(total)

    def __mul__(self, other: Dim) -> Dim:
        product: Counter[_Monomial] = Counter()
        for left, left_factor in self._terms.items():
            for right, right_factor in _terms_of(other).items():
                product[tuple(sorted(left + right, key=str))] += left_factor * right_factor
        return _normal(product)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Dim:
        return self * -1

    def __sub__(self, other: Dim) -> Dim:
        return self + -other

    def __rsub__(self, other: Dim) -> Dim:
        return -self + other

    def __floordiv__(self, other: Dim) -> Dim:
        return _floor_divide(self, other)

    def __rfloordiv__(self, other: Dim) -> Dim:
        return _floor_divide(other, self)

    def __mod__(self, other: Dim) -> Dim:
        return self - self // other * other

    def __rmod__(self, other: Dim) -> Dim:
        return other - other // self * self

    def __ge__(self, other: Dim) -> bool | Condition:
        if _is_never_negative(self - other):
            return True
        return False if _is_never_negative(other - self - 1) else Condition(f"{self} >= {other}")

    def __le__(self, other: Dim) -> bool | Condition:
        verdict = -self >= -other
        return Condition(f"{self} <= {other}") if isinstance(verdict, Condition) else verdict

    def __gt__(self, other: Dim) -> bool | Condition:
        return self >= other + 1

    def __lt__(self, other: Dim) -> bool | Condition:
        return self <= other - 1

    def __index__(self) -> int:
        raise ShapeError(f"the size {self} is symbolic, but a number is needed here")

    def __repr__(self) -> str:
        parts = []
        for monomial, factor in sorted(self._terms.items(), key=lambda term: (not term[0], term[1] < 0, str(term[0]))):
            factors: list[object] = [abs(factor)] if abs(factor) != 1 or not monomial else []
            is_alone = len(monomial) == 1 and factor == 1
            factors += [atom if isinstance(atom, str) or is_alone else f"({atom})" for atom in monomial]
            parts.append(("-" if factor < 0 else "+") + "*".join(map(str, factors)))
        return "".join(parts).removeprefix("+")


@dataclass(frozen=True)
class Condition:
    """A statement about symbolic sizes that holds for some values and not for others."""

    text: str

    def __bool__(self) -> bool:
        raise ShapeError(f"cannot decide whether {self.text}")


def symbol(name: str) -> Symbolic:
    """Return the size called `name`."""
    return Symbolic({(name,): 1})


def known(statement: object) -> bool:
    """Return whether `statement` holds for every value of the sizes in it."""
    return not isinstance(statement, Condition) and bool(statement)


_assumed: ContextVar[list[Condition] | None] = ContextVar("assumed", default=None)


def require(statement: object, cause: Callable[[], str], error: type[TenonError] = ShapeError) -> None:
    """Raise `error(cause())` if `statement` is false. If that depends on the sizes, note it as a condition."""
    if isinstance(statement, Condition):
        assumed = _assumed.get()
        if assumed is not None and statement not in assumed:
            assumed.append(statement)
    elif not statement:
        raise error(cause())


@contextlib.contextmanager
def collecting_conditions() -> Iterator[list[Condition]]:
    """Gather the conditions that `require` accepts inside the block."""
    assumed: list[Condition] = []
    token = _assumed.set(assumed)
    try:
        yield assumed
    finally:
        _assumed.reset(token)


def _terms_of(size: Dim) -> _Terms:
    return size._terms if isinstance(size, Symbolic) else {(): size}


def _normal(terms: _Terms) -> Dim:
    terms = {monomial: factor for monomial, factor in terms.items() if factor}
    return Symbolic(terms) if any(terms) else terms.get((), 0)


def _floor_divide(dividend: Dim, divisor: Dim) -> Dim:
    """Divide out every term that the divisor goes into, and keep the rest as one quotient."""
    if dividend == divisor:
        return 1
    (names, scale), *others = _terms_of(divisor).items()
    whole: _Terms = {}
    for monomial, factor in _terms_of(dividend).items():
        divides = factor % scale == 0 or (not monomial and not names)
        if not others and divides and Counter(names) <= Counter(monomial):
            whole[tuple((Counter(monomial) - Counter(names)).elements())] = factor // scale
    rest = dividend - _normal(whole) * divisor
    if isinstance(rest, int) and (rest == 0 or isinstance(divisor, int)):
        return _normal(whole)
    return _normal(whole) + Symbolic({(_Quotient(rest, divisor),): 1})


def _is_never_negative(size: Dim) -> bool:
    """A cautious test: every term must grow with its names, and the sum is taken where each is least."""
    least = 0
    for monomial, factor in _terms_of(size).items():
        quotients = [atom for atom in monomial if isinstance(atom, _Quotient)]
        if (monomial and factor < 0) or not all(_is_never_negative(atom.dividend) for atom in quotients):
            return False
        least += 0 if quotients else factor
    return least >= 0
