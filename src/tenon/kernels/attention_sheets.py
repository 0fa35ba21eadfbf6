"""What the attention kernels share: their operands, their block sizes, and products on sheets.

A sheet is a matrix in a thread's scratch with a column for each query of a block. With vectors along the queries,
softmax never combines lanes, and keys and values are only ever broadcast: so they are read where they lie, whatever
their strides and the size of a head. A panel is as many of a sheet's columns as one tile is wide.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from tenon.codegen.language import Pointer, part
from tenon.codegen.values import BOOL, I8, Index, Type, Value, ceil_div, is_constant, least, select
from tenon.kernels.buffer import Buffer, merge_axes
from tenon.kernels.inner import product_of
from tenon.kernels.pairs import widened
from tenon.kernels.program import Operand, Program, Task, unravel
from tenon.kernels.relayout import copy_block
from tenon.kernels.tiles import Stream, Tile, choose_tile

QUERY_BLOCK = 64  # A multiple of every tile's width.
KEY_BLOCK = 96  # A multiple of every tile's height.
MOST_FEATURES = 512  # The sheets of larger heads would not fit in the scratch.

PITCH = QUERY_BLOCK + 16
"""The distance between a sheet's rows: an odd number of cache lines, so that a panel spreads over the cache."""


class Heads(NamedTuple):
    """Attention's operands, which have the same leading axes. The weights are `exp(scores - peaks) * factors`."""

    query: Any
    key: Any
    value: Any
    mask: Any
    out: Any
    peaks: Any = None
    factors: Any = None


@dataclass(frozen=True)
class Plan:
    """What a kernel's code depends on, beyond its operands. A head's size is fixed, since a model has few."""

    tile: Tile
    features: int
    value_features: int
    batch_rank: int
    is_causal: bool


def prepare(program: Program, heads: Heads, is_causal: bool, *others: Buffer) -> tuple[Plan, Heads, list[Buffer]]:
    """Return the plan, and `heads` and `others` with as few leading axes as their strides allow."""
    *batch, queries, features = heads.query.shape
    if (mask := heads.mask) is not None:
        # Bytes are cheaper than bits to transpose.
        mask = Buffer(mask.memory, I8 if mask.dtype == BOOL else mask.dtype, mask.shape, mask.strides, mask.offset)
        heads = heads._replace(mask=mask.expand((*batch, queries, heads.key.shape[-2])))
    rank, present = len(batch), [x for x in (*heads, *others) if x is not None]
    leading = merge_axes(present, range(rank))
    merged = (
        x.restride(lead.shape + x.shape[rank:], lead.strides + x.strides[rank:])
        for x, lead in zip(present, leading, strict=True)
    )
    tile = choose_tile(program.target, program.lanes(heads.query.dtype), KEY_BLOCK, KEY_BLOCK, queries, is_exact=False)
    plan = Plan(tile, features, heads.value.shape[-1], len(leading[0].shape), is_causal)
    return plan, Heads(*(x and next(merged) for x in heads)), list(merged)


def for_broadcasts(program: Program, heads: Heads) -> Heads:
    """Return `heads` with keys and values that sheets can broadcast: 16-bit floats would be widened one by one."""
    return heads._replace(key=widened(program, heads.key), value=widened(program, heads.value))


def one_head(plan: Plan, operands: Sequence[Operand | None], number: Index) -> list[Any]:
    """Return each operand at position `number` of the leading axes."""
    rank = plan.batch_rank
    indices = unravel(number, next(x for x in operands if x).shape[:rank])
    return [x and x.select(*indices) for x in operands]


def masked(scores: Value, mask: Value) -> Value:
    """Return `scores` plus a floating-point `mask`, or hidden where any other is zero."""
    return scores + mask.to(scores.dtype) if mask.dtype.kind == "f" else select(mask != 0, scores, -math.inf)


def shift_for(peak: Value) -> Value:
    """Return what to subtract from scores whose largest is `peak`. Hidden ones must stay -inf, not become NaN."""
    return select(peak == -math.inf, 0.0, peak)


def factor_for(total: Value) -> Value:
    """Return what makes weights with this `total` add up to 1, or 0 for a query that sees nothing."""
    return select(total == 0.0, 0.0, 1.0 / total)


class Span(NamedTuple):
    """Consecutive queries or keys."""

    first: Index
    size: Index


class Sheets:
    """Emits work on the sheets of one head."""

    def __init__(self, k: Task, plan: Plan, head: Heads, scale: Operand) -> None:
        self.k, self.plan, self.head, self._scale = k, plan, head, scale
        self.lanes, self.columns = plan.tile.lanes, range(0, plan.tile.width, plan.tile.lanes)
        self._dtype, self._used = head.query.start.dtype, 0
        self._mask = head.mask and self.reserve(KEY_BLOCK * PITCH, head.mask.start.dtype)

    def reserve(self, count: int, dtype: Any = None) -> Pointer:
        """Return room in the scratch for `count` elements."""
        start = self.k.scratch(I8) + self._used
        self._used += count * self._dtype.itemsize
        return Pointer(self.k, start.name, self._dtype if dtype is None else dtype)

    def new(self, rows: int) -> Pointer:
        """Return a sheet of `rows`."""
        return self.reserve(rows * PITCH)

    def scale(self) -> Value:
        """Return the scores' scale in every lane."""
        return self._scale.start.load().broadcast(self.lanes)

    def constant(self, number: float) -> Value:
        """Return `number` in every lane."""
        return self.k.constant(number, Type(self._dtype, self.lanes))

    @contextlib.contextmanager
    def panels(self, block: Span) -> Iterator[tuple[Index, Span]]:
        """Loop over the panels of a block of queries, with the first column and the queries of each."""
        with self.k.loop(ceil_div(block.size, self.plan.tile.width)) as panel:
            column, size = part(block.size, self.plan.tile.width, panel)
            yield column, Span(block.first + column, size)

    @contextlib.contextmanager
    def key_blocks(self, queries: Span) -> Iterator[Span]:
        """Loop over the blocks of keys that any of `queries` may see."""
        length = self.seen(Span(0, self.head.key.shape[0]), queries).size
        with self.k.loop(ceil_div(length, KEY_BLOCK)) as number:
            yield Span(*part(length, KEY_BLOCK, number))

    def seen(self, keys: Span, queries: Span) -> Span:
        """Return `keys` less those that causality hides from all of `queries`. The size may be negative."""
        return keys._replace(size=least(keys.size, sum(queries) - keys.first)) if self.plan.is_causal else keys

    def fill(self, panel: Pointer, rows: Index, number: float, start: Index = 0) -> None:
        """Set the rows of `panel` from `start` up to `rows`."""
        with self.k.loop(rows, start) as row:
            for column in self.columns:
                (panel + (row * PITCH + column)).store(self.constant(number))

    def pack(self, matrix: Operand, queries: Span, width: Index, panel: Pointer) -> None:
        """Copy `width` columns of the rows of `queries`, transposed, into `panel`."""
        block = Operand(matrix.at(queries.first), (width, queries.size), matrix.strides[::-1])
        copy_block(self.k, block, panel, PITCH, self.plan.tile.width)

    def unpack(self, panel: Pointer, queries: Span, width: int, matrix: Operand) -> None:
        """Undo `pack`, for a `matrix` with contiguous rows."""
        block = Operand(panel, (queries.size, width), (1, PITCH))
        copy_block(self.k, block, matrix.at(queries.first), matrix.strides[0], None)

    def compare(self, matrix: Operand, keys: Span, features: int, panel: Pointer, target: Pointer) -> None:
        """Emit `target = matrix[keys] @ panel`. The last tile repeats the last key."""
        tile = self.plan.tile
        with self.k.loop(keys.size, step=tile.rows) as first:
            places = (keys.first + least(first + row, keys.size - 1) for row in range(tile.rows))
            a_rows = [Stream(matrix.at(place), matrix.strides[1]) for place in places]
            product, corner = product_of(self.k, tile, a_rows, Stream(panel, PITCH), features), target + first * PITCH
            for row, vectors in product.rows():
                for column, total in vectors:
                    (corner + (row * PITCH + column)).store(total)

    def mix(
        self, matrix: Operand, keys: Span, features: int, panel: Pointer, target: Pointer, kept: Pointer | None = None
    ) -> None:
        """Emit `target = target * kept + matrix[keys].T @ panel`, in tiles whose heights differ by one at most."""
        tiles = ceil_div(features, self.plan.tile.rows)
        short, taller = divmod(features, tiles)
        border = taller * (short + 1)
        for start, stop, height in [(0, border, short + 1)] * (taller > 0) + [(border, features, short)]:
            tile = Tile(height, self.plan.tile.vectors, self.lanes, is_even=True)
            with self.k.loop(stop, start, height) as first:
                origin, (step, stride) = matrix.at(keys.first, first), matrix.strides
                a_rows = [Stream(origin + row * stride, step) for row in range(height)]
                corner = target + first * PITCH
                for row, vectors in product_of(self.k, tile, a_rows, Stream(panel, PITCH), keys.size).rows():
                    for column, total in vectors:
                        place = corner + (row * PITCH + column)
                        earlier = place.load(self.lanes)
                        place.store(total + (earlier * (kept + column).load(self.lanes) if kept else earlier))

    def scores(self, queries: Span, keys: Span, panel: Pointer, target: Pointer) -> Iterator[tuple[Index, int, Value]]:
        """Yield the place in `target`, the column and the value of each vector of scores, from packed queries.

        The body of a Python `for` over this is generated inside loops over the keys.
        """
        k, mask = self.k, self.head.mask
        self.compare(self.head.key, keys, self.plan.features, panel, target)
        is_mask_packed = mask and not is_constant(mask.strides[0], 0)
        if is_mask_packed:
            self.pack(mask._replace(start=mask.at(0, keys.first)), queries, keys.size, self._mask)
        scale, lead = self.scale(), keys.first - queries.first
        # Only the keys after the first query are hidden from some queries.
        plain = least(keys.size, select(lead > 0, 0, 1 - lead)) if self.plan.is_causal else keys.size
        for start, stop, is_diagonal in [(0, plain, False)] + [(plain, keys.size, True)] * self.plan.is_causal:
            with k.loop(stop, start) as row:
                for column in self.columns:
                    place = row * PITCH + column
                    score = (target + place).load(self.lanes) * scale
                    if mask:
                        own = (self._mask + place).load(self.lanes) if is_mask_packed else None
                        score = masked(score, mask.at(0, keys.first + row).load() if own is None else own)
                    if is_diagonal:
                        score = select(k.first_lanes(lead + row - column, self.lanes), -math.inf, score)
                    yield place, column, score
