"""A matrix product inside another kernel's task, for operands that are in cache already.

It has no blocks and no tasks of its own, and runs its epilogue on each sum straight from the register. The epilogue
may store a row twice, so it must not read what it writes.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from tenon.codegen.language import Kernel
from tenon.codegen.values import Index, Type, ceil_div, least
from tenon.kernels.buffer import Buffer
from tenon.kernels.formula import Fused, feed
from tenon.kernels.program import Operand, Program, unravel
from tenon.kernels.relayout import pack_panels
from tenon.kernels.tiles import Stream, Sums, Tile, choose_tile


def product_of(k: Kernel, tile: Tile, a_rows: Sequence[Stream], b: Stream, depth: Index) -> Sums:
    """Emit one tile of `a @ b`."""
    product = Sums(k, tile, Type(b.start.dtype, tile.lanes))
    product.add_products(a_rows, b, depth)
    return product


@dataclass(frozen=True)
class Columns:
    """How many columns a product has, which a model fixes, and the tile that covers them."""

    count: int
    tile: Tile


class Weights(NamedTuple):
    """The second operand of a product, as `(panels, *depth, width)`."""

    columns: Columns
    panels: Any


def pack_weights(program: Program, matrix: Buffer, rows: int) -> Weights:
    """Return `matrix`, `(*depth, columns)`, packed for products with so many `rows`."""
    columns = matrix.shape[-1]
    tile = choose_tile(program.target, program.lanes(matrix.dtype), rows, rows, columns, program.specialise)
    return Weights(Columns(columns, tile), pack_panels(program, matrix, tile.width))


def multiply(k: Kernel, a: Operand, weights: Weights, epilogue: Fused) -> None:
    """Emit `epilogue(a @ weights)`, for `a` `(rows, *depth)`."""
    width = weights.columns.tile.width
    for column, left in k.spans(weights.columns.count, width):
        panel, own = weights.panels.select(column // width), epilogue.from_position([0, column])
        multiply_panel(k, weights.columns.tile, a, panel, left or width, own)


def multiply_panel(k: Kernel, tile: Tile, a: Operand, panel: Operand, columns: int, epilogue: Fused) -> None:
    """Emit `epilogue(a @ panel)`, for the first `columns` of a panel `(*depth, width)`."""
    tile, (height, *lines, run) = replace(tile, vectors=ceil_div(columns, tile.lanes)), a.shape
    with k.loop(height, step=tile.rows) as top:
        # Rows past the edge repeat the last.
        below = [i if tile.is_even else least(i, height - 1 - top) for i in range(tile.rows)]
        corner, own = a.at(top), epilogue.from_position([top])
        product = Sums(k, tile, Type(panel.start.dtype, tile.lanes))
        with k.loop(math.prod(lines)) as line:
            indices: list[Index] = unravel(line, lines)
            start = corner + a.offset(indices, 1)
            a_rows = [Stream(start + i * a.strides[0], a.strides[-1]) for i in below]
            product.add_products(a_rows, Stream(panel.at(*indices), panel.strides[-2]), run)
        for i, vectors in product.rows():
            for column, total in vectors:
                count = None if column + tile.lanes <= columns else columns - column
                feed(k, own, total, [below[i], column], count)
