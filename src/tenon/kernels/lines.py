"""Walks the windows along one line of an image's outputs, several neighbours at a time.

Neighbouring windows overlap, so each input is loaded once for all that see it, and their sums do not wait for each
other. A tap that falls outside the image is skipped, so nothing is padded. Vectors lie along the channels.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tenon.algebra.varying import larger
from tenon.codegen.language import Kernel
from tenon.codegen.values import U64, Index, Value, ceil_div
from tenon.kernels.program import Operand

MOST_UNROLLED_TAPS = 49


@dataclass(frozen=True)
class Slide:
    """Along one axis, tap `t` of output position `i` reads input position `origin + i * stride + t * gap`."""

    taps: int
    stride: int
    gap: int
    origin: int

    @property
    def reach(self) -> int:
        """The number of positions from a window's first tap to its last."""
        return (self.taps - 1) * self.gap + 1

    def margins(self, size: int, outputs: int) -> tuple[int, int]:
        """Return how far the taps reach before and after an input of `size`."""
        return max(-self.origin, 0), larger(self.origin + (outputs - 1) * self.stride + self.reach - size, 0)


Slides = Sequence[Slide]


def tap_count(slides: Slides) -> int:
    """Return the number of taps in a window."""
    return math.prod(slide.taps for slide in slides)


class Channels(NamedTuple):
    """One vector of channels, of which only so many are `present`, if that is given."""

    first: Index
    lanes: int
    present: Index | None

    def load(self, x: Operand, *indices: Index) -> Value:
        """Return these channels of `x` at `indices`."""
        return x.at(*indices, self.first).load(self.lanes, self.present, x.strides[-1]).broadcast(self.lanes)


def channel_vectors(k: Kernel, channels: Index, lanes: int) -> Iterator[Channels]:
    """Loop over `channels`."""
    for first, count in k.spans(channels, lanes):
        yield Channels(first, lanes, count)


class Run(NamedTuple):
    """`size` neighbouring outputs from column `first`, which is at least `lowest` and at most `highest`."""

    first: Index
    size: int
    lowest: int
    highest: Index


def runs(k: Kernel, width: Index, longest: int) -> Iterator[Run]:
    """Loop over a line of `width` outputs."""
    size = ceil_div(width, ceil_div(width, longest)) if isinstance(width, int) else ceil_div(longest, 2)
    for first, left in k.spans(width, size):
        if left is None:
            yield Run(first, size, 0, width - width % size - size)
        elif isinstance(left, int):
            yield Run(first, left, first, first)
        else:
            with k.loop(width, first) as column:
                yield Run(column, 1, 0, column)


class Read(NamedTuple):
    """An input position, what each image holds there, and the pairs of output and tap that see it."""

    place: tuple[Index, Index]
    values: list[Value]
    uses: list[tuple[int, int]]


class Line:
    """The windows of output line `row` over `images`, which are `(height, width, channels)`.

    With a `ring`, the images hold only that many lines, each at its number modulo the ring.
    """

    def __init__(self, k: Kernel, slides: Slides, images: Sequence[Operand], row: Index, ring: int | None = None):
        self._k, (self._down, self._across), self._images, self._ring = k, slides, images, ring
        self._top = row * self._down.stride + self._down.origin
        is_unrolled = tap_count(slides) <= MOST_UNROLLED_TAPS
        self._rows = [self._row(tap) for tap in range(self._down.taps)] if is_unrolled else None

    def stretches(self, run: Run, channels: Channels) -> Iterator[tuple[list[tuple[Index, Index]], Iterator[Read]]]:
        """Visit the taps in order, some of one row at a time. Yield those, and the reads that they make."""
        k, across = self._k, self._across
        for row_tap, row, is_inside, lines in self._rows or self._looped_rows():
            with k.when(is_inside):
                together = across.taps if across.taps <= MOST_UNROLLED_TAPS else 1
                with k.loop(across.taps, step=together) as first:
                    taps = [(row_tap, first + tap) for tap in range(together)]
                    yield taps, self._reads(run, channels, row, lines, across.origin + first * across.gap, together)

    def _looped_rows(self) -> Iterator[tuple[Index, Index, Value | bool, list[Operand]]]:
        with self._k.loop(self._down.taps) as tap:
            yield self._row(tap)

    def _row(self, tap: Index) -> tuple[Index, Index, Value | bool, list[Operand]]:
        row = self._top + tap * self._down.gap
        kept = row if self._ring is None else row % self._ring
        lines = [x.select(kept) for x in self._images]
        return tap, row, self._is_within(row, self._images[0].shape[0]), lines

    def _reads(
        self, run: Run, channels: Channels, row: Index, lines: list[Operand], origin: Index, taps: int
    ) -> Iterator[Read]:
        stride, width = self._across.stride, lines[0].shape[0]
        uses = defaultdict(list)
        for output in range(run.size):
            for tap in range(taps):
                uses[output * stride + tap * self._across.gap].append((output, tap))
        left = run.first * stride + origin
        lines = [x._replace(start=x.at(left, channels.first)) for x in lines]
        is_known = all(isinstance(x, int) for x in (origin, run.highest, width))
        for step in sorted(uses):
            is_safe = is_known and -run.lowest * stride <= origin + step < width - run.highest * stride
            if (is_inside := is_safe or self._is_within(left + step, width)) is not False:
                with self._k.when(is_inside):
                    values = [channels._replace(first=0).load(x, step) for x in lines]
                    yield Read((row, left + step), values, uses[step])

    def _is_within(self, position: Index, size: Index) -> Value | bool:
        if isinstance(position, int) and isinstance(size, int):
            return 0 <= position < size
        return self._k.index(position).to(U64) < self._k.index(size).to(U64)  # A negative one is huge.
