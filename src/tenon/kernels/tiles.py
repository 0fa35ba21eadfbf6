"""The microkernel that every matrix product and convolution shares, and the choice of its shape."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tenon.codegen.halves import PAIR, add_pair_products
from tenon.codegen.language import Kernel, Pointer, Variable
from tenon.codegen.pages import CACHE_LINE
from tenon.codegen.target import Target
from tenon.codegen.values import Index, Type, Value, ceil_div, multiply_add

_UNROLLED_PRODUCTS = 96  # In one pass of the inner loop.
_MOST_VECTORS = 4
_MOST_FREE_ROWS = 8  # Rows at arbitrary addresses take a general register each.
_LATENCY = 10  # Fewer independent sums than this leave the two multipliers waiting.


@dataclass(frozen=True)
class Tile:
    """A block of the result whose sums stay in registers: `rows` by `vectors` of `lanes`."""

    rows: int
    vectors: int
    lanes: int
    is_even: bool
    """Whether the rows of every tile lie at equal distances, with none past the edge."""

    @property
    def width(self) -> int:
        """The number of columns."""
        return self.vectors * self.lanes


def choose_tile(target: Target, lanes: int, rows: int, run: int, columns: int, is_exact: bool) -> Tile:
    """Return the tile that covers `rows` by `columns` in the fewest cycles.

    Rows lie at equal distances in stretches of `run`. Unless the kernel `is_exact` to these sizes, the choice is among
    a few tiles that suit any size.
    """

    def tallest(vectors: int) -> int:
        return target.registers * 3 // 4 // vectors  # The rest hold rows of b and broadcasts, which load ahead.

    def cycles(tile: Tile) -> float:
        sums, loads = tile.rows * tile.vectors, tile.rows + tile.vectors
        # Each load costs a little even when the multipliers are the limit, and one from the panel comes from further.
        step = max(sums, loads, _LATENCY) + 0.3 * tile.rows + 0.3 * tile.vectors
        return ceil_div(rows, tile.rows) * ceil_div(columns, tile.width) * step

    widest = _MOST_VECTORS if target.registers > 16 else 2
    if not is_exact:
        vectors = widest if columns > 2 * lanes else int(ceil_div(columns, lanes))
        return Tile(1 if rows == 1 else min(tallest(vectors), _MOST_FREE_ROWS), vectors, lanes, is_even=False)
    candidates = [
        Tile(height, vectors, lanes, is_even=run % height == 0)
        for vectors in range(1, widest + 1)
        for height in range(1, tallest(vectors) + 1)
        if run % height == 0 or height <= _MOST_FREE_ROWS
    ]
    return min(candidates, key=cycles)


class Stream(NamedTuple):
    """Addresses that advance by `step` elements with each step in depth."""

    start: Pointer
    step: Index

    def at(self, position: Index) -> Pointer:
        """Return the address at `position` in depth."""
        return self.start + position * self.step


class Sums:
    """The running sums of one tile."""

    def __init__(self, k: Kernel, tile: Tile, type: Type) -> None:
        self._k, self._tile = k, tile
        k.vacate_registers()
        zero = k.constant(0, type)
        self._sums: list[list[Variable]] = [[k.variable(zero) for _ in range(tile.vectors)] for _ in range(tile.rows)]

    def add_products(self, a_rows: Sequence[Stream], b: Stream, depth: Index, later: Stream | None = None) -> None:
        """Emit the loop that adds `a @ b`. Meanwhile it prefetches along `later`, whose step is known."""
        k, tile = self._k, self._tile
        add_product = add_pair_products if b.start.dtype == PAIR else multiply_add

        def add(position: Index) -> None:
            b_row = [(b.at(position) + j * tile.lanes).load(tile.lanes) for j in range(tile.vectors)]
            for a_row, sums in zip(a_rows, self._sums, strict=True):
                a_value = a_row.at(position).load().broadcast(tile.lanes)
                for b_value, total in zip(b_row, sums, strict=True):
                    total.value = add_product(a_value, b_value, total.value)
            k.keep_order()

        # Steps that are known only at run time would take a general register for each address.
        is_fixed = all(isinstance(stream.step, int) for stream in (*a_rows, b))
        is_small = is_fixed and 8 * tile.rows * tile.vectors <= _UNROLLED_PRODUCTS
        steps = 8 if is_small else 4
        for start, count in k.spans(depth, steps):
            if count is None:
                for extra in range(steps):
                    if later:
                        line = CACHE_LINE // b.start.dtype.itemsize
                        for offset in range(ceil_div(extra * later.step, line) * line, (extra + 1) * later.step, line):
                            (later.at(start) + offset).prefetch()
                    add(start + extra)
            else:
                with k.loop(count) as extra:
                    add(start + extra)

    def rows(self) -> Iterator[tuple[int, list[tuple[int, Value]]]]:
        """Yield the number of each row, and its vectors with the columns where they start."""
        for row, sums in enumerate(self._sums):
            yield row, [(j * self._tile.lanes, total.value) for j, total in enumerate(sums)]
        self._k.vacate_registers()

    def spill(self, target: Pointer, accumulate: bool) -> None:
        """Emit a store of the sums to the dense block at `target`, or their addition to what is there."""
        for i, sums in enumerate(self._sums):
            for j, total in enumerate(sums):
                place = target + (i * self._tile.width + j * self._tile.lanes)
                place.store(total.value + place.load(self._tile.lanes) if accumulate else total.value)
        self._k.vacate_registers()
