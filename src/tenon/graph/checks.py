"""Runs a recording's guards on each call, in a time that hardly grows with the size of the model.

Nearly all that the guards read, they find as they found it last time. So once the full check has passed a few times it
is settled: what it fetched becomes constants, and most of its lines give way to the `facts` on which they rest. The
short check that is left decides only while those hold. Otherwise the full one does, and is then settled afresh.
"""

from __future__ import annotations

import collections
import functools
import itertools
import re
from collections.abc import Callable, Iterable, Sequence
from types import CodeType
from typing import Any, NamedTuple

from tenon.graph import facts
from tenon.graph.facts import Facts

PASSES_TO_SETTLE = 2
"""The first is the recording's own. Settling costs as much as some dozens of checks, so each time this doubles."""
MOST_PASSES_TO_SETTLE = 256

_BREAKS_FORGIVEN = 1
_VARIABLES = re.compile(r"\b(?:v\d+|args|kwargs)\b")
_UNSURE = object()

Basis = tuple[Any, ...]
"""A function of `facts`, and then the names of its arguments."""


class Line(NamedTuple):
    """A step of a check: `variable` takes the value of `expression`, which without a variable must be true."""

    expression: str
    variable: str | None = None
    basis: Basis | None = None
    """All that the expression reads that could change, or None if that is not known."""
    is_data: bool = False
    """Whether the value is the call's own, and so must not be kept."""

    def __str__(self) -> str:
        return f"{self.variable} = {self.expression}" if self.variable else f"if not ({self.expression}): return None"


class _Settled(NamedTuple):
    check: Callable[..., Any]
    values: dict[str, Any]
    """Of the variables that have become constants."""
    grounds: dict[int, Facts]
    """What each settled line rests on, by its number."""


class Checks:
    """`lines` in the names of `constants`. `tensors` must be distinct objects, and `lists` is what a pass gives."""

    def __init__(
        self, lines: list[Line], constants: dict[str, Any], tensors: list[str], lists: Sequence[Sequence[str]]
    ) -> None:
        self._lines, self._constants, self._tensors, self._lists = lines, constants, tensors, lists
        ending = [_distinct(tensors), "if seen is not None: seen.update(locals())", _returning(lists)]
        self._full = _function([*map(str, lines), *ending], constants)
        self._settled: _Settled | None = None
        self._breaks: collections.Counter[int] = collections.Counter()
        self._passes, self._patience = 0, PASSES_TO_SETTLE

    def check(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Return the values of the lists, or None if the call is unlike the recorded one."""
        settled = self._settled
        if settled is not None and (found := settled.check(args, kwargs)) is not _UNSURE:
            return found
        found = self._full(args, kwargs)
        if settled is not None:
            self._unsettle(settled, None if found is None else self._observe(args, kwargs))
        elif found is not None and facts.CAN_CHECK:
            self._passes += 1
            if self._passes >= self._patience:
                self._passes, self._patience = 0, min(2 * self._patience, MOST_PASSES_TO_SETTLE)
                self._settled = self._settle(args, kwargs)
        return found

    def _observe(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any] | None:
        """Return the value of every name in a full check, if it passes."""
        seen: dict[str, Any] = {}
        self._full(args, kwargs, seen)
        seen.pop("seen", None)
        return self._constants | seen if seen else None

    def _settle(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> _Settled | None:
        if (seen := self._observe(args, kwargs)) is None:
            return None
        values: dict[str, Any] = {}
        grounds: dict[int, Facts] = {}
        from_arguments, early, late = {"args", "kwargs"}, [], []
        for number, line in enumerate(self._lines):
            variables = set(_VARIABLES.findall(line.expression))
            if variables and variables <= from_arguments:  # First, so that another shape is turned away at once.
                early.append(str(line))
                from_arguments.add(line.variable or "args")
            elif line.is_data or self._breaks[number] > _BREAKS_FORGIVEN or not variables <= values.keys():
                late.append(str(line))
            else:
                if (ground := _ground_of(line, seen)) is not None:
                    grounds[number] = ground
                elif line.variable:  # It is still fetched, but what follows may take it to be this object.
                    late.append(f"if ({line.expression}) is not {line.variable}: return UNSURE")
                else:
                    late.append(str(line))
                if line.variable:
                    values[line.variable] = seen[line.variable]

        holds = facts.checker({fact: kept for ground in grounds.values() for fact, kept in ground.items()})
        fixed = self._constants | values
        names = {"holds": holds, "UNSURE": _UNSURE, "taken": {id(fixed[x]) for x in self._tensors if x in fixed}}
        others = [name for name in self._tensors if name not in fixed]
        source = [*early, "if not holds(): return UNSURE", *late, _distinct(others)]
        source += [f"if id({name}) in taken: return None" for name in others]
        source.append(_returning([_folded(expressions, fixed, names) for expressions in self._lists]))
        check = _function(source, fixed | names)

        # Another thread may have changed something between the check above and the reading of the facts.
        again = self._observe(args, kwargs)
        is_sound = again is not None and all(again[name] is value for name, value in values.items()) and holds()
        settled = _Settled(check, values, grounds)
        if not is_sound:
            self._unsettle(settled, again)
        return settled if is_sound else None

    def _unsettle(self, settled: _Settled, seen: dict[str, Any] | None) -> None:
        """Let go of what was settled. If the call passed all the same, and so was `seen`, note what had changed."""
        self._settled = None
        if seen is None:
            return
        for number, line in enumerate(self._lines):
            is_replaced = line.variable in settled.values and seen[line.variable] is not settled.values[line.variable]
            ground = settled.grounds.get(number)
            if is_replaced or (ground and ground.keys() != (_ground_of(line, seen) or {}).keys()):
                self._breaks[number] += 1


def _ground_of(line: Line, seen: dict[str, Any]) -> Facts | None:
    return line.basis[0](*[seen[name] for name in line.basis[1:]]) if line.basis else None


def _distinct(tensors: Sequence[str]) -> str:
    identities = ", ".join(f"id({name})" for name in tensors)
    return f"if len({{{identities}}}) != {len(tensors)}: return None" if len(tensors) > 1 else "pass"


def _returning(lists: Iterable[Sequence[str]]) -> str:
    return "return (" + "".join(f"[{', '.join(expressions)}], " for expressions in lists) + ")"


def _folded(expressions: Sequence[str], fixed: dict[str, Any], names: dict[str, Any]) -> list[str]:
    """Return `expressions` with each run of `fixed` names as one starred tuple, which is added to `names`."""
    folded: list[str] = []
    for is_fixed, run in itertools.groupby(expressions, fixed.__contains__):
        if is_fixed:
            folded.append(f"*run{len(names)}")
            names[f"run{len(names)}"] = tuple(map(fixed.__getitem__, run))
        else:
            folded += run
    return folded


def _function(lines: Sequence[str], constants: dict[str, Any]) -> Callable[..., Any]:
    body = "\n  ".join(lines)
    # Whatever goes wrong on the way to a value, the call is not like the recorded one.
    source = f"def check(args, kwargs, seen=None):\n try:\n  {body}\n except Exception:\n  return None"
    namespace = dict(constants)
    exec(_code_of(source), namespace)
    return namespace.pop("check")


@functools.lru_cache(maxsize=16)
def _code_of(source: str) -> CodeType:
    """Shapes are among the constants, so the recordings of one function mostly have one source."""
    return compile(source, "<tenon guards>", "exec")
