"""Finds what sizes must be divisible by for two of them to be equal, as `2*(h//2)` and `h` are in a U-Net's skip.

Once `h` is assumed divisible by 16, the program runs again on `16 * (h/16)`, in which every halving is exact.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from tenon.algebra import polynomials
from tenon.algebra.polynomials import Count, Quotient, Share
from tenon.core.dims import Condition, Dim, names_in, size_of, substitute, symbol, terms_of

_LONGEST_PERIOD = 512

_Multiples = dict[str, tuple[Dim, Dim]]
"""For each name: a divisor, and what must be added to the name to make it a multiple."""


@dataclass(frozen=True)
class Divisibility:
    """What is assumed of the names so far."""

    multiples: _Multiples = field(default_factory=dict)

    def size(self, declared: Dim) -> Dim:
        """Return what stands for the size `declared` while the program runs."""
        return substitute(
            declared, {name: self._stand_in(name) for name in names_in(declared) if name in self.multiples}
        )

    def _stand_in(self, name: str) -> Dim:
        divisor, shift = self.multiples[name]
        share = size_of(Share.of(terms_of(symbol(name) + shift), terms_of(divisor)))
        return self.size(divisor) * share - self.size(shift)

    def conditions(self) -> list[Condition]:
        """Return what is assumed of each name."""
        return [Condition(symbol(name) + shift, "divisible by", k) for name, (k, shift) in self.multiples.items()]

    def closing(self, gap: Dim, names: Sequence[str]) -> Divisibility | None:
        """Return further assumptions under which `gap` is 0, if there are any. They fall on the later of `names`."""
        atoms = sorted(
            (atom for atom in names_in(gap) if not isinstance(atom, Count) and _name_of(atom) in names),
            key=lambda atom: names.index(_name_of(atom)),
        )
        found = next((each for each in _candidates(gap, atoms) if _closes(gap, each)), None)
        if found is None:
            return None
        multiples = dict(self.multiples)
        for atom in (atom for atom in atoms if atom in found):
            step, offset = found[atom]
            divisor, shift = multiples.get(_name_of(atom), (1, 0))
            if isinstance(step, int):
                step = next(k for k in _divisors(step) if _closes(gap, found | {atom: (k, offset % k)}))
                found[atom] = step, offset = step, offset % step
            if step != 1:
                multiples[_name_of(atom)] = divisor * plain(step), shift + divisor * offset
        return Divisibility(multiples) if multiples != self.multiples and not _is_circular(multiples) else None


def plain(size: Dim) -> Dim:
    """Return `size` in the names that the user wrote."""
    return size_of(polynomials.without_shares(terms_of(size)))


def _name_of(atom: str) -> str:
    return names_in(size_of(atom.dividend))[0] if isinstance(atom, Share) else atom


def _candidates(gap: Dim, atoms: Sequence[str]) -> Iterator[_Multiples]:
    periods = {atom: period for atom, period in polynomials.periods(terms_of(gap)).items() if atom in atoms}
    if periods:
        yield {atom: (period, 0) for atom, period in periods.items()}
    for quotient in polynomials.atoms_in(terms_of(gap)):
        if type(quotient) is Quotient and any(quotient.divisor):
            divisor, inside = size_of(quotient.divisor), names_in(size_of(quotient.dividend))
            yield from (
                {atom: (divisor, 0)} for atom in atoms[::-1] if atom in inside and atom not in names_in(divisor)
            )
    for atom, period in periods.items():
        yield from ({atom: (period, shift)} for shift in range(1, period if period <= _LONGEST_PERIOD else 0))


def _closes(gap: Dim, multiples: _Multiples) -> bool:
    values = {atom: divisor * symbol(atom) - shift for atom, (divisor, shift) in multiples.items()}
    try:
        return substitute(gap, values) == 0
    except ZeroDivisionError:
        return False


def _divisors(number: int) -> list[int]:
    small = [k for k in range(1, math.isqrt(number) + 1) if number % k == 0]
    return small + [number // k for k in reversed(small)]


def _is_circular(multiples: _Multiples) -> bool:
    """Return whether a name would be a multiple of itself, by way of others."""
    pending = {name: set(names_in(divisor)) for name, (divisor, _) in multiples.items()}
    while ready := [name for name, others in pending.items() if others.isdisjoint(pending)]:
        del pending[ready[0]]
    return bool(pending)
