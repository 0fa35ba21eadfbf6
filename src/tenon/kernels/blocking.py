"""Cuts a contraction into tasks, and its depth into blocks that stay in cache.

The cut depends on sizes and the target alone, never on the number of threads, since it fixes the order of each sum.
"""

from __future__ import annotations

from typing import NamedTuple

from tenon.algebra.varying import size_rule
from tenon.codegen.target import Target
from tenon.codegen.threads import SCRATCH_BYTES
from tenon.codegen.values import Index, ceil_div
from tenon.kernels.tiles import Tile

SCRATCH_PART = SCRATCH_BYTES // 3
"""A task's scratch holds its packed `b`, its packed `a` and its unfinished sums, in this many bytes each."""

_TASK_WORK = 1 << 24  # Multiplications: some hundreds of microseconds.
_SMALLEST_TASK = 1 << 16
_ENOUGH_TASKS = 16
_MOST_PARTS = 64
_LONGEST_SUM = 2048  # Beyond this, rounding errors show.
_PACKED_A_DEPTH, _PACKED_A_ROWS = 256, 192


class Problem(NamedTuple):
    """The sizes of a contraction. Its depth is `lines` of one `run` each."""

    batches: Index
    rows: Index
    lines: Index
    run: Index
    columns: Index


class Blocking(NamedTuple):
    """How much one task does. A block of the depth takes some whole lines, or part of one."""

    task_batches: Index
    task_tiles: Index
    task_panels: Index
    task_blocks: Index
    block_lines: Index
    block_run: Index

    def block_count(self, problem: Problem) -> Index:
        """Return how many blocks the whole depth has."""
        return ceil_div(problem.lines, self.block_lines) * ceil_div(problem.run, self.block_run)

    def grid(self, problem: Problem, tile: Tile) -> tuple[Index, Index, Index, Index]:
        """Return how many tasks there are along the depth, the batches, the columns and the rows.

        Rows vary fastest, so that a thread's next task finds the same panels still in its cache.
        """
        return (
            ceil_div(self.block_count(problem), self.task_blocks),
            ceil_div(problem.batches, self.task_batches),
            ceil_div(ceil_div(problem.columns, tile.width), self.task_panels),
            ceil_div(ceil_div(problem.rows, tile.rows), self.task_tiles),
        )


@size_rule
def choose_blocking(target: Target, tile: Tile, itemsize: int, packs_a: bool, packs_b: bool, *problem: int) -> Blocking:
    """Return the blocking for a `Problem`, given which operands each task packs for itself."""
    batches, rows, lines, run, columns = problem
    depth, tiles, panels = lines * run, ceil_div(rows, tile.rows), ceil_div(columns, tile.width)
    cached = target.panel_bytes // (itemsize * tile.width)  # The depth of one panel that stays in cache.
    is_deep = depth > 8 * max(rows, columns) and rows > tile.rows  # Then `a` must stay in cache beside `b`.
    longest = _PACKED_A_DEPTH if packs_a else min(cached // 4, 512) if is_deep else min(cached, _LONGEST_SUM)
    block_run, block_lines = _even_share(run, longest), _even_share(lines, max(longest // run, 1))
    blocks = ceil_div(lines, block_lines) * ceil_div(run, block_run)

    work = batches * tiles * tile.rows * panels * tile.width * depth
    refetches = packs_a or packs_b or blocks > 1  # Then each task starts cold, and fewer tasks waste less.
    scale = 2 if refetches else 1
    wanted = max(work // (_TASK_WORK * scale), min(work // _SMALLEST_TASK, _ENOUGH_TASKS // scale), 1)

    # With few results and a long sum, tasks share the depth out too, as far as their parts stay smaller than `b`.
    parts = 1
    if depth > 8 * max(rows, columns) and batches * tiles * panels < 32 * _ENOUGH_TASKS:
        parts = min(blocks, wanted, _MOST_PARTS, max(depth // (4 * min(rows, columns)), 1))

    most_sums = SCRATCH_PART // (itemsize * tile.rows * tile.width)
    most_tiles = min(_PACKED_A_ROWS // tile.rows if packs_a else tiles, most_sums if blocks > 1 else tiles)
    task_panels = _even_share(panels, min(max(cached // (block_lines * block_run), 1), most_sums))
    task_tiles = _even_share(tiles, min(most_tiles, most_sums // task_panels if blocks > 1 else tiles))
    while parts * batches * ceil_div(tiles, task_tiles) * ceil_div(panels, task_panels) < wanted:
        # Panels that stay in cache from task to task make rows free to cut. Otherwise keep each task square.
        height = (task_tiles if refetches else tiles) * tile.rows
        if task_panels > 1 and (task_panels * tile.width > height or task_tiles == 1):
            task_panels = _even_share(panels, ceil_div(task_panels, 2))
        elif task_tiles > 1:
            task_tiles = _even_share(tiles, ceil_div(task_tiles, 2))
        else:
            break
    task_batches = max(min(_SMALLEST_TASK * batches // work, batches), 1)
    return Blocking(task_batches, task_tiles, task_panels, ceil_div(blocks, parts), block_lines, block_run)


def packed_pitch(rows: Index) -> Index:
    """Return the distance between steps of a packed `a`: an odd number of cache lines, so that they spread out."""
    return ceil_div(rows, 16) // 2 * 32 + 16


def _even_share(total: int, most: int) -> int:
    """Return the size of equal pieces of `total`, as few as can be with none over `most`."""
    return ceil_div(total, ceil_div(total, most))
