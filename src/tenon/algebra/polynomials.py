"""The algebra behind symbolic sizes: polynomials with integer factors, in names and floor divisions.

A polynomial is a dict from each product of atoms to its factor, with no factor of 0. An atom is a string: a plain one
is a name, and the others are spelled like the formula that they stand for, so they sort and hash as cheaply.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

Terms: TypeAlias = dict[tuple[str, ...], Any]

_MOST_CASES = 4096


class Count(str):
    """The name of a size that depends on data. It may be 0, where any other name is at least 1."""


class Quotient(str):
    """`dividend // divisor`."""

    dividend: Terms
    divisor: Terms

    @classmethod
    def of(cls, dividend: Terms, divisor: Terms) -> Terms:
        """Return the polynomial that is this atom alone."""
        atom = cls(("//" if cls is Quotient else "/").join(_bracketed(spell(each)) for each in (dividend, divisor)))
        atom.dividend, atom.divisor = dividend, divisor
        return {(atom,): 1}


class Share(Quotient):
    """A division that is assumed to leave no remainder. The algebra treats it as a name of its own."""


def constant(number: Any) -> Terms:
    """Return the polynomial of a number."""
    return {(): number} if number else {}


def add(left: Terms, right: Terms, scale: Any = 1) -> Terms:
    """Return `left + scale * right`."""
    total = dict(left)
    for monomial, factor in right.items():
        total[monomial] = total.get(monomial, 0) + scale * factor
    return {monomial: factor for monomial, factor in total.items() if factor}


def multiply(left: Terms, right: Terms) -> Terms:
    """Return `left * right`."""
    product: Terms = {}
    for atoms, scale in left.items():
        product = add(product, {tuple(sorted(atoms + others)): factor for others, factor in right.items()}, scale)
    return product


def divide(dividend: Terms, divisor: Terms) -> Terms:
    """Return `dividend // divisor`: the terms that the divisor goes into, and the rest as one quotient."""
    if not divisor:
        raise ZeroDivisionError("integer division or modulo by zero")
    if any(divisor):
        return _divide_by_polynomial(dividend, divisor)
    number = divisor[()]
    if number < 0:
        dividend, number = add({}, dividend, -1), -number
    whole = {atoms: factor // number for atoms, factor in dividend.items() if not atoms or factor % number == 0}
    rest = add(dividend, whole, -number)
    if not any(rest):
        return add({}, whole)
    if (common := math.gcd(number, *(factor for atoms, factor in rest.items() if atoms))) > 1:
        return add(whole, divide({atoms: factor // common for atoms, factor in rest.items()}, {(): number // common}))
    for atoms, factor in rest.items():
        if factor == 1 and len(atoms) == 1 and (first := _fixed_divisor(inner := atoms[0])):
            assert isinstance(inner, Quotient)  # (x // a + y) // b is (x + a * y) // (a * b).
            return add(whole, divide(add(inner.dividend, add(rest, {atoms: -1}), first), {(): first * number}))
    return add(whole, Quotient.of(rest, {(): number}))


def remainder(dividend: Terms, divisor: Terms) -> Terms:
    """Return `dividend % divisor`."""
    return add(dividend, multiply(divide(dividend, divisor), divisor), -1)


def _divide_by_polynomial(dividend: Terms, divisor: Terms) -> Terms:
    """Long division, which is kept if it is exact or the divisor is one term."""
    leading = max(divisor, key=_degree)
    whole: Terms = {}
    rest = dividend
    while fits := [a for a in rest if rest[a] % divisor[leading] == 0 and Counter(leading) <= Counter(a)]:
        atoms = max(fits, key=_degree)
        term = {tuple((Counter(atoms) - Counter(leading)).elements()): rest[atoms] // divisor[leading]}
        whole, rest = add(whole, term), add(rest, multiply(term, divisor), -1)
    if not rest:
        return whole
    if len(divisor) > 1:
        return Quotient.of(dividend, divisor)
    for atom in leading:
        if all(atom in atoms for atoms in rest):
            return add(whole, divide(*(_divide_by_polynomial(each, {(atom,): 1}) for each in (rest, divisor))))
    return add(whole, Quotient.of(rest, divisor))


def _degree(atoms: tuple[str, ...]) -> tuple[int, tuple[str, ...]]:
    return len(atoms), atoms


def _fixed_divisor(atom: str) -> int:
    """Return the number that `atom` divides by, or 0 if it is no floor division by a number."""
    return atom.divisor[()] if type(atom) is Quotient and not any(atom.divisor) else 0


def _rebuilt(terms: Terms, replace: Callable[[str], Terms]) -> Terms:
    total: Terms = {}
    for atoms, factor in terms.items():
        product: Terms = {(): factor}
        for atom in atoms:
            product = multiply(product, replace(atom))
        total = add(total, product)
    return total


def substitute(terms: Terms, values: Mapping[str, Terms]) -> Terms:
    """Return `terms` with `values` in place of those names."""

    def replace(atom: str) -> Terms:
        if type(atom) is Quotient:
            return divide(substitute(atom.dividend, values), substitute(atom.divisor, values))
        return values.get(atom, {(atom,): 1})

    return _rebuilt(terms, replace)


def without_shares(terms: Terms) -> Terms:
    """Return `terms` in the names that its shares were cut from: 8 of the shares `h/16` are `h//2`."""
    total: Terms = {}
    for atoms, factor in terms.items():
        product = {tuple(atom for atom in atoms if not isinstance(atom, Quotient)): factor}
        for atom in (atom for atom in atoms if isinstance(atom, Quotient)):
            dividend, divisor = atom.dividend, atom.divisor
            if type(atom) is Share and not any(divisor):
                common = constant(math.gcd(divisor[()], *product.values()))
                product, divisor = divide(product, common), divide(divisor, common)
            elif type(atom) is Share and multiply(fewer := divide(product, divisor), divisor) == product:
                product, divisor = fewer, {(): 1}
            product = multiply(product, divide(without_shares(dividend), without_shares(divisor)))
        total = add(total, product)
    return total


def value_of(terms: Terms, number: Callable[[str], int]) -> int:
    """Return the value of `terms`, where `number` gives that of each name."""

    def value(atom: str) -> int:
        if isinstance(atom, Quotient):
            return value_of(atom.dividend, number) // value_of(atom.divisor, number)
        return number(atom)

    return sum(factor * math.prod(map(value, atoms)) for atoms, factor in terms.items())


def atoms_in(terms: Terms) -> Iterator[str]:
    """Yield each atom, and those inside floor divisions."""
    for atoms in terms:
        for atom in atoms:
            yield atom
            if type(atom) is Quotient:
                yield from atoms_in(atom.dividend)
                yield from atoms_in(atom.divisor)


def periods(terms: Terms) -> dict[str, int]:
    """Return, for each name that is divided by numbers, a multiple of it that all those divisions go into."""
    found: dict[str, int] = {}
    for atom in (atom for atoms in terms for atom in atoms):
        if divisor := _fixed_divisor(atom):
            assert isinstance(atom, Quotient)
            inner = periods(atom.dividend)
            for name in (name for name in atoms_in(atom.dividend) if type(name) is not Quotient):
                found[name] = math.lcm(found.get(name, 1), divisor * inner.get(name, 1))
    return found


def is_zero(terms: Terms) -> bool:
    """Return whether `terms` is always 0. Each remainder of a name is a case in which its divisions are exact."""
    cycles = periods(terms)
    if not cycles or math.prod(cycles.values()) > _MOST_CASES or not all(map(_fixed_divisor, _quotients(terms))):
        return not terms
    name, period = cycles.popitem()
    return all(is_zero(substitute(terms, {name: add({(name,): period}, {(): rest})})) for rest in range(period))


def _quotients(terms: Terms) -> Iterator[Quotient]:
    return (atom for atom in atoms_in(terms) if type(atom) is Quotient)


def is_never_negative(terms: Terms) -> bool:
    """A cautious test of `terms >= 0`."""
    if (least := _least(terms)) is not None and least >= 0:
        return True
    # k * (x // k) lies between x - k + 1 and x, which settles the likes of h - h // 2 >= 0.
    for atoms, factor in sorted(terms.items(), key=lambda term: term[1]):
        for position, atom in enumerate(atoms):
            others = {atoms[:position] + atoms[position + 1 :]: 1}
            if (divisor := _fixed_divisor(atom)) and is_never_negative(others):
                assert isinstance(atom, Quotient)
                bound = add(atom.dividend, constant(1 - divisor if factor > 0 else 0))
                rest = add({(): divisor - 1}, add(terms, {atoms: -factor}), divisor)  # Above -1 is enough.
                return is_never_negative(add(rest, multiply(others, bound), factor))
    return False


def _least(terms: Terms) -> int | None:
    """Return a number that `terms` is never below, if it grows with each of its atoms."""
    floors: dict[str, Any] = {atom: _least_of_atom(atom) for atoms in terms for atom in atoms}
    if None in floors.values():
        return None
    excess = _rebuilt(terms, lambda atom: {(atom,): 1, (): floors[atom]})
    return excess.get((), 0) if all(factor > 0 for atoms, factor in excess.items() if atoms) else None


def _least_of_atom(atom: str) -> int | None:
    if type(atom) is not Quotient:
        return 0 if isinstance(atom, Count) else 1
    least = _least(atom.dividend)
    if least is not None and (divisor := _fixed_divisor(atom)):
        return least // divisor
    return 0 if least is not None and least >= 0 and is_never_negative(atom.divisor) else None


def spell(terms: Terms) -> str:
    """Return `terms` as a Python expression with no spaces."""
    named = [atoms for atoms in terms if atoms]
    if () in terms and len(named) == 1 and terms[named[0]] == 1 and len(named[0]) == 1:
        (atom,) = named[0]
        if terms[()] < 0 and isinstance(atom, Quotient) and _fixed_divisor(atom) and () in atom.dividend:
            return spell(Quotient.of(add(atom.dividend, atom.divisor, terms[()]), atom.divisor))  # Not (h+1)//2-1.
    parts = []
    for atoms, factor in sorted(terms.items(), key=lambda term: (term[1] < 0, not term[0], term[0])):
        factors = [str(abs(factor))] if abs(factor) != 1 or not atoms else []
        factors += atoms if len(atoms) == 1 and factor == 1 else map(_bracketed, atoms)
        parts.append(("-" if factor < 0 else "+") + "*".join(factors))
    return "".join(parts).removeprefix("+") or "0"


def _bracketed(text: str) -> str:
    return text if text.isidentifier() or text.isdigit() else f"({text})"
