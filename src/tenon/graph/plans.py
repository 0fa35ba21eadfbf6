"""Keeps a bounded number of a dynamic function's recordings, and finds the few that a call may be like."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Hashable
from typing import NamedTuple

from tenon.core.dtypes import DType
from tenon.graph.guards import Check
from tenon.graph.variant import Variant

MOST_PLANS = 256
MOST_PLANNED_STEPS = 100_000

Mode = tuple[bool, bool, bool, bool, DType, object]


class Entry(NamedTuple):
    """A recording, and how to tell whether a call is like it."""

    mode: Mode
    check: Check
    variant: Variant | None
    """None for calls that are known not to compile."""


class Plans:
    """A dynamic function's plans, by the call's signature. Those that were used longest ago make way for new ones."""

    def __init__(self) -> None:
        self._by_signature: OrderedDict[Hashable, tuple[Entry, ...]] = OrderedDict()
        self._count = self._steps = 0

    def __len__(self) -> int:
        return self._count

    def like(self, signature: Hashable) -> tuple[Entry, ...]:
        """Return the recordings with this signature, the latest first."""
        try:
            self._by_signature.move_to_end(signature)
            return self._by_signature[signature]
        except KeyError:
            return ()

    def add(self, signature: Hashable, entry: Entry) -> None:
        """Keep `entry`. Only one thread at a time may call this."""
        self._by_signature[signature] = (entry, *self.like(signature))
        self._count, self._steps = self._count + 1, self._steps + _steps_of(entry)
        while self._count > MOST_PLANS or (self._steps > MOST_PLANNED_STEPS and self._count > 1):
            oldest, (*others, dropped) = self._by_signature.popitem(last=False)
            self._count, self._steps = self._count - 1, self._steps - _steps_of(dropped)
            if others:
                self._by_signature[oldest] = tuple(others)
                self._by_signature.move_to_end(oldest, last=False)


def _steps_of(entry: Entry) -> int:
    return 0 if entry.variant is None else len(entry.variant.linked.executable.steps)
