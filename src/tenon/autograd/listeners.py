"""Hands some leaves their gradients as soon as those are complete, while the backward pass goes on.

Nodes run from the newest to the oldest, so a leaf's gradient is complete once the oldest node that reads it has run.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Collection, Sequence
from typing import Any, Protocol

from tenon.autograd.tape import Node, next_sequence
from tenon.core.tensor import Tensor

listening: weakref.WeakKeyDictionary[Listener, int] = weakref.WeakKeyDictionary()
"""Each listener, and the sequence number at which its latest forward pass ended."""


class Hearing(Protocol):
    """A listener's part in one backward pass."""

    def hear(self, leaf: Tensor) -> None:
        """Hear that the `grad` of `leaf` is final. This comes once for each of the listener's leaves."""

    def finish(self) -> None:
        """Hear that the pass is over."""


class Listener:
    """Takes part in each backward pass that reaches one of its `leaves` through operations from before `expect`."""

    leaves: Collection[Tensor]

    def expect(self) -> None:
        """Mark the end of a forward pass."""
        listening[self] = next_sequence()

    def begin(self) -> Hearing:
        """Return what hears of a backward pass that is about to start."""
        raise NotImplementedError


class Audience:
    """The listeners to one backward pass over `nodes`, which are listed oldest first."""

    def __init__(
        self, nodes: Sequence[Node], targets: Collection[Any] | None, deliver: Callable[[Tensor, Tensor], None]
    ) -> None:
        edges = ((edge, node.sequence) for node in reversed(nodes) for edge in node.edges)
        oldest = {edge: at for edge, at in edges if isinstance(edge, Tensor) and (targets is None or edge in targets)}
        self._deliver = deliver
        self._hearings: list[Hearing] = []
        self._due: list[tuple[float, Tensor, Hearing]] = []
        never = float("inf")  # A leaf that nothing reads is complete from the start.
        for listener, until in list(listening.items()):
            if any(oldest.get(leaf, never) < until for leaf in listener.leaves):
                self._hearings.append(hearing := listener.begin())
                self._due += [(oldest.get(leaf, never), leaf, hearing) for leaf in listener.leaves]
        self._due.sort(key=lambda due: due[0])

    def before(self, sequence: int, arrived: dict[Any, Tensor]) -> None:
        """Take out of `arrived` the gradients to which no node from `sequence` down can add."""
        while self._due and self._due[-1][0] > sequence:
            _, leaf, hearing = self._due.pop()
            if (gradient := arrived.pop(leaf, None)) is not None:
                self._deliver(leaf, gradient)
            hearing.hear(leaf)

    def finish(self) -> None:
        """Tell the listeners that every `grad` is final."""
        self.before(-1, {})
        for hearing in self._hearings:
            hearing.finish()
