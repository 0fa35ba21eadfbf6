"""Collects what a program needs of its sizes, and states it briefly: `(h+1)//2 >= 4` is `h >= 7`."""

# ruff: noqa: D102  (The methods of an inquiry are documented on `Inquiry`.)

from __future__ import annotations

import bisect
import sys
from collections.abc import Mapping

from tenon.algebra.polynomials import Count
from tenon.core.dims import Condition, Dim, Symbolic, evaluate, known, names_in, substitute, symbol
from tenon.shapes.branches import surviving_truth
from tenon.shapes.divisibility import plain
from tenon.shapes.inquiries import PlacedInquiry, asker
from tenon.shapes.interpreter import Checker
from tenon.shapes.reports import CheckError, Place, is_users

_LARGEST = 2**31 - 1
"""A bound this high is a limit of the machine, and is not worth a mention."""


class Ledger(PlacedInquiry):
    """The conditions of one run of `checker`, each with the line that first needed it."""

    def __init__(self, checker: Checker) -> None:
        super().__init__()
        self._checker = checker
        self._differences: list[tuple[Symbolic, Dim]] = []
        self._step = 0

    def gaps(self) -> list[Dim]:
        """Return the differences between the sizes that were last found unequal, the latest first."""
        is_recent = self._checker.steps == self._step
        return [left - right for left, right in reversed(self._differences)] if is_recent else []

    def differ(self, left: Symbolic, right: Dim) -> None:
        if self._step != self._checker.steps:
            self._step, self._differences = self._checker.steps, []
        self._differences.append((left, right))
        # The user's `if n == 1` goes the way of most sizes, and so the proof leaves out the others.
        if isinstance(right, int) and is_users(frame := asker()) and not (known(left > right) or known(left < right)):
            if any(isinstance(name, Count) for name in names_in(left)) and surviving_truth(frame) is None:
                super().decide(Condition(left, "==", right))
            self.assume(Condition(left, "!=", right))

    def decide(self, condition: Condition) -> bool:
        truth = surviving_truth(asker())
        return super().decide(condition) if truth is None else self.settle(condition, truth)


def tidied(places: Mapping[Condition, Place]) -> dict[Condition, Place]:
    """Return conditions that say the same: the tightest bounds on each name, and the others that those do not imply."""
    bounds: dict[tuple[str, str], tuple[int, Place]] = {}
    least: dict[str, Dim] = {}
    others: dict[Condition, Place] = {}
    for stated, place in places.items():
        condition = Condition(plain(stated.left), stated.relation, plain(stated.right))
        if condition.relation == "<=" and known(condition.right >= _LARGEST):
            continue
        if (bound := _as_bound(condition)) is None:
            others.setdefault(condition, place)
            continue
        name, relation, number = bound
        so_far = bounds.get((name, relation), (None,))[0]
        if so_far is None or (number > so_far if relation == ">=" else number < so_far):
            bounds[name, relation] = number, place
        if (name, "<=") in bounds and (low := bounds.get((name, ">="), (0,))[0]) > (high := bounds[name, "<="][0]):
            raise CheckError(place, f"no size fits: {name} must be at least {low}, and at most {high}")

    for condition in others:
        if condition.relation == "divisible by" and isinstance(condition.right, int):
            (name,) = names_in(condition.left)
            least[name] = condition.right - evaluate(condition.left, {name: 0})
    kept = {}
    for (name, relation), (number, place) in bounds.items():
        if relation == "<=" or number > least.get(name, _least(name)):
            kept[Condition(symbol(name), relation, number)] = place
            least |= {name: number} if relation == ">=" else {}
    raised = {name: symbol(name) + number - _least(name) for name, number in least.items()}
    kept |= {condition: place for condition, place in others.items() if not _follows(condition, raised)}
    return dict(sorted(kept.items(), key=lambda item: names_in(item[0].left)))


def _least(name: str) -> int:
    return 0 if isinstance(name, Count) else 1


def _excess(condition: Condition) -> Dim:
    """Return what an inequality says is not negative."""
    return (condition.left - condition.right) * (-1 if condition.relation == "<=" else 1)


def _as_bound(condition: Condition) -> tuple[str, str, int] | None:
    """Solve an inequality in one name, if its sides draw apart steadily."""
    if condition.relation not in (">=", "<=") or len(names := names_in(excess := _excess(condition))) != 1:
        return None
    (name,) = names
    growth = substitute(excess, {name: symbol(name) + 1}) - excess
    sizes, least = range(sys.maxsize), _least(name)
    if known(growth >= 0):
        return name, ">=", bisect.bisect(sizes, False, least, key=lambda size: condition.holds({name: size}))
    if known(growth <= 0):
        return name, "<=", bisect.bisect(sizes, False, least, key=lambda size: not condition.holds({name: size})) - 1
    return None


def _follows(condition: Condition, raised: Mapping[str, Dim]) -> bool:
    """Return whether `condition` holds once each name is `raised` to its least value."""
    excess = substitute(_excess(condition), raised)
    if condition.relation == "!=":
        return known(excess > 0) or known(excess < 0)
    return condition.relation != "divisible by" and known(excess >= 0)
