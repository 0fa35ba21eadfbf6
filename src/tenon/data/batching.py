"""Cuts a stream of samples, or of their indices, into batches, and decides what becomes of the remainder."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple, TypeAlias

from tenon.core.errors import ArgumentError

Remainder: TypeAlias = Literal["keep", "drop", "wrap", "carry"]
"""A last, short batch is kept as it is, dropped, filled from the start of the pass, or carried into the next pass."""


class Batch(NamedTuple):
    """The items of one batch. `borrowed` of them were wrapped around, or carried over from the pass before."""

    items: list[Any]
    borrowed: int = 0


class Batcher:
    """Makes batches of `size` items, one pass at a time. Between passes it holds only what it carries over."""

    def __init__(self, size: int, remainder: Remainder = "keep") -> None:
        if isinstance(size, bool) or not hasattr(size, "__index__") or size < 1:
            raise ArgumentError(f"batch_size must be a positive integer, but is {size!r}")
        self.size, self.remainder = size, remainder
        self.carried: list[Any] = []

    def count(self, length: int) -> int:
        """Return how many batches the next pass makes of `length` items."""
        whole, rest = divmod(length + len(self.carried), self.size)
        return whole + (rest > 0 and self.remainder in ("keep", "wrap"))

    def batches(self, items: Iterable[Any]) -> Iterator[Batch]:
        """Yield the batches of one pass over `items`."""
        borrowed = len(self.carried)
        stream = itertools.chain(self.carried, items)
        self.carried = []
        first = chunk = list(itertools.islice(stream, self.size))
        while len(chunk) == self.size:
            yield Batch(chunk, borrowed)
            borrowed, chunk = 0, list(itertools.islice(stream, self.size))
        if self.remainder == "carry":
            self.carried = chunk
        elif chunk and self.remainder == "keep":
            yield Batch(chunk)
        elif chunk and self.remainder == "wrap":
            missing = self.size - len(chunk)
            yield Batch([*chunk, *itertools.islice(itertools.cycle(first), missing)], missing)
