"""One time step of a recurrent layer as one launch: the products with the hidden state, and then the cells.

A task takes every gate of some hidden units, so its cells find their sums in the first-level cache. The same thread
takes the same units at each step, and keeps their weights.
"""

from __future__ import annotations

from tenon.codegen.language import part
from tenon.codegen.pages import CACHE_LINE
from tenon.codegen.values import Index, ceil_div
from tenon.kernels.buffer import Buffer
from tenon.kernels.formula import Evaluation, Fused
from tenon.kernels.inner import Weights, multiply_panel
from tenon.kernels.program import Operand, Program, Task, unravel

_TILES_PER_TASK = 4
_LEAST_SHARED_WORK = 1 << 17  # Multiplications. Waiting for other threads would take longer than fewer do.


def step(program: Program, h: Buffer, weights: Weights, sums: Fused, cells: Fused) -> None:
    """Append `sums` of `h @ weights`, which ranges over `(gates, batch, hidden)`, and then `cells`, which read it."""
    tile, (batch, hidden) = weights.columns.tile, h.shape
    parts = ceil_div(hidden, tile.width) * ceil_div(batch, _TILES_PER_TASK * tile.rows)
    task_parts = parts if batch * weights.panels.size < _LEAST_SHARED_WORK else 1
    program.launch(_task, parts // task_parts, h, weights, sums, cells, task_parts)


def _task(k: Task, h: Operand, weights: Weights, sums: Fused, cells: Fused, task_parts: Index) -> None:
    tile, batch = weights.columns.tile, h.shape[0]
    height = _TILES_PER_TASK * tile.rows
    whole, left = divmod(weights.columns.count, tile.width)
    with k.loop(task_parts) as number:
        panel, row_group = unravel(k.number * task_parts + number, (None, ceil_div(batch, height)))
        top, rows = part(batch, height, row_group)
        own = h._replace(start=h.at(top), shape=(rows, h.shape[1]))
        for columns, applies in [(tile.width, panel < whole)] * (whole > 0) + [(left, panel == whole)] * (left > 0):
            with k.when(applies):
                with k.loop(weights.panels.shape[1]) as gate:
                    store = sums.select(gate).from_position([top, panel * tile.width])
                    with k.loop(rows) as row:  # The projected input comes from far, and arrives meanwhile.
                        for column in range(0, columns, CACHE_LINE // h.dtype.itemsize):
                            store.inputs[0].at(row, column).prefetch()
                    multiply_panel(k, tile, own, weights.panels.select(panel, gate), columns, store)
                corner = cells.from_position([top, panel * tile.width])
                with k.loop(rows) as row:
                    for column, count in k.spans(columns, tile.lanes):
                        Evaluation(k, corner, [row, column], -1, tile.lanes, count).store(range(len(cells.outputs)))
