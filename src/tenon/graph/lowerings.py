"""The programs for a graph whose sizes vary.

Each lowering has a ledger of its own, which says for which sizes it would choose the same kernels. Those cost a replay
of the ledger. Any other size is lowered again, but not recorded again.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tenon.algebra.substitution import Substitution
from tenon.algebra.varying import Ledger, reading
from tenon.codegen.jit import shared_library
from tenon.graph import collector
from tenon.graph.lowering import Linked, Lowered
from tenon.kernels.resizing import Resizable

MOST_LOWERINGS = 32

Lower = Callable[[Substitution], Lowered]
"""Lowers a graph, once the substitution has given it its sizes."""


class Sizes(NamedTuple):
    """Inputs that the ledger of a recording accepts, and the substitution that gives the recording those sizes."""

    recorded: Ledger
    numbers: Sequence[int]
    resize: Substitution

    @staticmethod
    def on(recorded: Ledger, numbers: Sequence[int]) -> Sizes | None:
        """Return None if the recording would have gone another way for these `numbers`."""
        values = recorded.replay(numbers)
        return None if values is None else Sizes(recorded, numbers, reading(values))


class Lowerings:
    """The programs for one graph, the last used first. Several threads may use it at once."""

    def __init__(self) -> None:
        self._known: tuple[_Lowering, ...] = ()

    def at(self, sizes: Sizes, lower: Lower) -> Linked:
        """Return the program for `sizes`."""
        numbers = sizes.numbers
        for lowering in self._known:
            if (values := lowering.ledger.replay(numbers)) is not None:
                break
        else:
            try:
                lowering = _Lowering(sizes.recorded, numbers, lower)
            except Exception:  # Some kernel needs true ints, or else the error comes again.
                return lower(sizes.resize).link()
            values = lowering.ledger.replay(numbers)
        self._known = (lowering, *(other for other in self._known if other is not lowering))[:MOST_LOWERINGS]
        return lowering.at(values)


class _Lowering:
    def __init__(self, recorded: Ledger, numbers: Sequence[int], lower: Lower) -> None:
        self.ledger = Ledger(numbers)
        try:
            collector.pause(self)  # Collections would take a third of the time.
            values = recorded.replay(self.ledger.inputs)
            assert values is not None
            lowered = lower(reading(values))
            self._resizable = Resizable(lowered.program, lowered.memories, shared_library(lowered.program.target))
        finally:
            self.ledger.close()
            collector.resume(self)
        self._constants, self._outputs, self._early_outputs = lowered.constants, lowered.outputs, lowered.early_outputs
        self._arrays = [None if constant.varies else constant.to_array() for constant in self._constants]
        self._first: Linked | None = None

    def at(self, values: Any) -> Linked:
        resize = reading(values)
        pairs = zip(self._arrays, self._constants, strict=True)
        constants = tuple([resize(constant).to_array() if array is None else array for array, constant in pairs])
        linked = Linked(self._resizable.at(values), constants, resize(self._outputs), self._early_outputs, self._first)
        self._first = self._first or linked
        return linked
