"""Sums of products over strided views: matrix products, and convolutions restated as such.

    for each batch, row and column:
        epilogue(sum(a[batch, row, depth] * b[batch, depth, column] for each depth))

Batch, row and depth may each be several axes. `a` is read where it lies, unless it is a wide transposed matrix. `b` is
read as panels one tile wide: in place if it is already so, packed ahead if many tasks will read it, and otherwise
packed by each task into its own cache. A task owns some rows and panels, and goes through the depth in blocks that
keep its panels in the second-level cache.

The sums of 16-bit floats are float32. `pairs` says how those operands are read.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tenon.codegen.halves import PAIR, computed
from tenon.codegen.language import Pointer, part
from tenon.codegen.pages import CACHE_LINE
from tenon.codegen.values import F32, Index, Type, ceil_div, is_constant, least
from tenon.kernels import loops, pairs
from tenon.kernels.blocking import SCRATCH_PART, Blocking, Problem, choose_blocking, packed_pitch
from tenon.kernels.buffer import Buffer, merge_axes
from tenon.kernels.formula import Fused, feed
from tenon.kernels.program import Operand, Program, Task, unravel
from tenon.kernels.relayout import copy_block, pack_panels
from tenon.kernels.tiles import Stream, Sums, Tile, choose_tile

_MOST_ROWS_TO_PACK_FOR = 768  # With more, several tasks would each pack the same panels.
_WIDEST_PREFETCHED_STEP = 512  # Bytes.
_FEW_ROWS = 256
_FEW_COLUMNS = 16
_MOST_ROWS_TO_FETCH_FOR = 1024  # With more, the first tile's wait for its panel hardly counts.


class Gaps(NamedTuple):
    """For an operand whose bfloat16 are paired as it is packed: the distance from each element to its partner."""

    a: Index | None = None
    b: Index | None = None


_NO_GAPS = Gaps()


@dataclass(frozen=True)
class _Nest:
    """What a kernel's code depends on, beyond its operands. Each rank counts axes after merging."""

    tile: Tile
    dtype: np.dtype[Any]
    """What the tile multiplies."""
    batch_rank: int
    row_rank: int
    store_batch_rank: int
    packs_a: bool
    packs_b: bool
    pace: int
    """How many elements of the next panels each step in depth asks for, if fetching them takes much of the time."""


def matmul(program: Program, a: Buffer, b: Buffer, epilogue: Fused, is_b_reused: bool = False) -> None:
    """Append `epilogue(a @ b)`. The leading axes of both broadcast to the epilogue's."""
    *batch, rows, columns = epilogue.outputs[0].shape
    a, gaps = a.expand((*a.shape[:-2], rows, a.shape[-1])), _NO_GAPS
    if pairs.can_pair(program, a):
        a_rows = a.permute(range(len(a.shape) - 1) if len(b.shape) == 2 else [-2])
        a, a_gap = pairs.for_packing(program, a, len(a.shape) - 1, has_rows=merge_axes([a_rows])[0].strides == (1,))
        b, b_gap = pairs.for_packing(program, b, len(b.shape) - 2, has_rows=b.strides[-1] == 1)
        gaps = Gaps(a_gap, b_gap)
    elif columns > _FEW_COLUMNS:  # With fewer, each element of `a` is loaded only once or twice.
        a = pairs.widened(program, a)
    a = a.expand((*batch, rows, a.shape[-1]))
    if len(b.shape) == 2:
        contract(program, a, b, epilogue, 0, len(batch) + 1, is_b_reused, gaps)
    else:
        contract(program, a, b.expand((*batch, *b.shape[-2:])), epilogue, len(batch), 1, is_b_reused, gaps)


def contract(
    program: Program,
    a: Buffer,
    b: Buffer,
    epilogue: Fused,
    batch_rank: int,
    row_rank: int,
    is_b_reused: bool = False,
    gaps: Gaps = _NO_GAPS,
) -> None:
    """Append `epilogue(a @ b)`, for `a` `(batch, row, depth)` and `b` `(batch, depth, column)`.

    The epilogue ranges over `(batch, row, column)`. `is_b_reused` says that other products will read the same `b`.
    """
    batch_axes, row_axes = range(batch_rank), range(batch_rank, batch_rank + row_rank)
    b_depth_axes = range(batch_rank, len(b.shape) - 1)
    a_rows, a_depth = merge_axes([a], row_axes)[0], a.permute(range(row_axes.stop, len(a.shape)))
    rows, columns = a_rows.size, b.shape[-1]
    dtype = computed(a.dtype) if gaps.a is None else PAIR
    tile = choose_tile(program.target, program.lanes(dtype), rows, a_rows.shape[-1], columns, program.specialise)

    is_plain = len(merge_axes([a_depth, b.permute(b_depth_axes)])[0].shape) == 1
    is_shared = is_b_reused or b.memory.steady or rows > _MOST_ROWS_TO_PACK_FOR or not is_plain
    is_in_place = gaps.b is None and _is_usable_in_place(b, tile, rows)
    if is_shared and not is_in_place:
        stays_narrow = gaps.b is None and (b.memory.steady or rows <= _FEW_ROWS)
        panels = _pack_ahead(program, b, tile.width, batch_rank, b.dtype if stays_narrow else dtype, gaps.b)
    else:
        panels = _as_panels(b, tile)

    a_batch, b_batch = merge_axes([a, panels.select(0, 0)], batch_axes)
    a_depth, b_depth = merge_axes([a_depth, panels.select(0, 0).permute(b_depth_axes)])
    packs_a, packs_b = gaps.a is not None or _is_scattered(a_rows, a_depth), not (is_shared or is_in_place)
    problem = Problem(a_batch.size, rows, math.prod(a_depth.shape[:-1]), a_depth.shape[-1], columns)
    blocking = choose_blocking(program.target, tile, dtype.itemsize, packs_a, packs_b, *problem)
    pace = 0 if packs_b or is_in_place else _pace(tile, rows, program.specialise, b.memory.steady)
    grid = blocking.grid(problem, tile)

    # Where tasks share the depth out, each stores its part, and a loop adds those up before the epilogue.
    is_split = grid[0] > 1
    partial = Buffer.dense((grid[0], *epilogue.outputs[0].shape), _sum_dtype(dtype))
    store = Fused.storing(partial.select(0, 0)) if is_split else epilogue
    store_batches, store_rows = (merge_axes(store.operands, axes) for axes in (batch_axes, row_axes))
    ranks = len(a_batch.shape), len(a_rows.shape), len(store_batches[0].shape)
    program.launch(
        _task,
        math.prod(grid),
        _Nest(tile, dtype, *ranks, packs_a, packs_b, pace),
        _join(a_batch, a_rows, a_depth),
        _join(b_batch, b_depth, panels.permute([0, -1])),
        store.over(map(_join, store_batches, store_rows, (x.permute([-1]) for x in store.operands))),
        partial.strides[0] if is_split else None,
        problem,
        blocking,
        gaps if packs_b else Gaps(gaps.a),
        is_elementwise=not is_split,
        swept=(a.memory, panels.memory),
    )
    if is_split:
        loops.evaluate(program, epilogue.map(lambda x: x.expand(partial.shape)).feeding(partial, "sum"), axes=(0,))


def _pace(tile: Tile, rows: int, is_exact: bool, is_steady: bool) -> int:
    """Return the share of a panel's width that falls to each tile of rows. Kernels for any size have one of few."""
    if is_steady and not is_exact:  # One pace suits a model's weights well enough, and spares a lowering for each.
        return 0 if tile.rows == 1 else tile.width // 4
    if not tile.rows < rows <= _MOST_ROWS_TO_FETCH_FOR:
        return 0  # One tile reads its panels at an even rate, which the hardware follows by itself.
    share = ceil_div(tile.width, ceil_div(rows, tile.rows))
    return share if is_exact else tile.width if 4 * share > tile.width else tile.width // 4


def _sum_dtype(multiplied: np.dtype[Any]) -> np.dtype[Any]:
    return F32 if multiplied == PAIR else multiplied


def _join(*parts: Buffer) -> Buffer:
    return parts[0].restride(sum((x.shape for x in parts), ()), sum((x.strides for x in parts), ()))


def _is_usable_in_place(b: Buffer, tile: Tile, rows: int) -> bool:
    """Rows of `b` that lie far apart crowd into a few cache sets, which matters once they are read more than twice."""
    is_one_panel = b.strides[-2] == tile.width
    is_read_once = not b.memory.steady and rows <= 2 * tile.rows
    return b.strides[-1] == 1 and b.shape[-1] % tile.width == 0 and (is_one_panel or is_read_once)


def _is_scattered(a_rows: Buffer, a_depth: Buffer) -> bool:
    """Return whether `a` is a transposed matrix so wide that each step in depth leaves the prefetcher behind."""
    is_transposed = a_rows.strides == (1,) and len(a_depth.shape) == 1
    return is_transposed and abs(a_depth.strides[0]) * a_depth.dtype.itemsize >= _WIDEST_PREFETCHED_STEP


def _as_panels(b: Buffer, tile: Tile) -> Buffer:
    """Return `(..., columns)` as `(panels, ..., width)`. The last panel may reach past the edge."""
    shape = (ceil_div(b.shape[-1], tile.width), *b.shape[:-1], tile.width)
    return b.restride(shape, (tile.width * b.strides[-1], *b.strides))


def _pack_ahead(
    program: Program, b: Buffer, width: int, batch_rank: int, dtype: np.dtype[Any], gap: int | None
) -> Buffer:
    distinct = b
    for axis in range(batch_rank):
        distinct = distinct if b.strides[axis] else distinct.slice(axis, 0, 1)
    panels = pack_panels(program, distinct, width, dtype, gap)
    return panels.expand((panels.shape[0], *b.shape[:-1], width))


def _task(
    k: Task,
    nest: _Nest,
    a: Operand,
    b: Operand,
    store: Fused,
    part_stride: Index | None,
    problem: Problem,
    blocking: Blocking,
    gaps: Gaps,
) -> None:
    tile, dtype, depth_axis = nest.tile, _sum_dtype(nest.dtype), nest.batch_rank + nest.row_rank
    *_, b_step, panel_stride, column_stride = b.strides
    packed_b, packed_a, unfinished = (
        k.scratch(held) + n * SCRATCH_PART // held.itemsize for n, held in enumerate((nest.dtype, nest.dtype, dtype))
    )

    part_number, batch_group, panel_group, tile_group = unravel(k.number, blocking.grid(problem, tile))
    first_block, block_count = part(blocking.block_count(problem), blocking.task_blocks, part_number)
    first_batch, batch_count = part(problem.batches, blocking.task_batches, batch_group)
    first_panel, panel_count = part(ceil_div(problem.columns, tile.width), blocking.task_panels, panel_group)
    first_tile, tile_count = part(ceil_div(problem.rows, tile.rows), blocking.task_tiles, tile_group)
    if part_stride is not None:
        store = store.over(x._replace(start=x.start + part_number * part_stride) for x in store.operands)

    with k.loop(batch_count) as batch, k.loop(block_count) as block:
        batch += first_batch
        line_block, run_block = unravel(first_block + block, (None, ceil_div(problem.run, blocking.block_run)))
        first_line, line_count = part(problem.lines, blocking.block_lines, line_block)
        run_start, run_length = part(problem.run, blocking.block_run, run_block)
        a_start, b_start = (x.at(*unravel(batch, a.shape[: nest.batch_rank])) for x in (a, b))
        a_start, a_step = a_start + run_start * a.strides[-1], a.strides[-1]
        b_start += run_start * b_step + first_panel * panel_stride

        later_start = _later_panels(nest, b, problem, blocking, batch, panel_group, first_block + block)
        if nest.packs_b:
            with k.loop(panel_count) as panel:
                _, width = part(problem.columns, tile.width, first_panel + panel)
                source = Operand(b_start + panel * panel_stride, (run_length, width), (b_step, column_stride))
                copy_block(k, source, packed_b + panel * run_length * tile.width, tile.width, tile.width, gaps.b)
            b_start, b_step, panel_stride = packed_b, tile.width, run_length * tile.width
        if nest.packs_a:
            first_row, row_count = part(problem.rows, blocking.task_tiles * tile.rows, tile_group)
            pitch = packed_pitch(blocking.task_tiles * tile.rows)
            source = Operand(a_start + first_row, (run_length, row_count), (a_step, 1))
            copy_block(k, source, packed_a, pitch, None, gaps.a)
            a_start, a_step = packed_a + -first_row, pitch

        with k.loop(tile_count) as tile_number:
            row = (first_tile + tile_number) * tile.rows
            row_offsets = _row_offsets(nest, a, row)
            with k.loop(panel_count) as panel:
                results = _Results(k, nest, store, problem, batch, row, first_panel + panel)
                with k.when(block == block_count - 1):
                    results.prefetch()
                sums = Sums(k, tile, Type(dtype, tile.lanes))
                with k.loop(line_count) as line:
                    indices = unravel(first_line + line, a.shape[depth_axis:-1])
                    a_line = a_start + a.offset(indices, depth_axis)
                    b_line = b_start + (panel * panel_stride + b.offset(indices, nest.batch_rank))
                    a_rows = [Stream(a_line + offset, a_step) for offset in row_offsets]
                    later = None
                    if later_start:  # Each tile of rows fetches its share, or else the last share again.
                        share = panel * panel_stride + b.offset(indices, nest.batch_rank)
                        later = Stream(
                            later_start
                            + (
                                share
                                + least(first_tile + tile_number, ceil_div(tile.width, nest.pace) - 1)
                                * run_length
                                * nest.pace
                            ),
                            nest.pace,
                        )
                    sums.add_products(a_rows, Stream(b_line, b_step), run_length, later)

                place = (tile_number * panel_count + panel) * (tile.rows * tile.width)
                spilled = unfinished + place * least(block_count - 1, 1)  # With one block, always the same hot lines.
                with k.when(block == 0):
                    sums.spill(spilled, accumulate=False)
                with k.when(block != 0):
                    sums.spill(spilled, accumulate=True)
                with k.when(block == block_count - 1):
                    results.finish(spilled)


def _later_panels(
    nest: _Nest, b: Operand, problem: Problem, blocking: Blocking, batch: Index, panel_group: Index, block: Index
) -> Pointer | None:
    """Return the start of the block of `b` that this thread should need after the given one."""
    if not nest.pace:
        return None
    groups, runs = blocking.grid(problem, nest.tile)[2], ceil_div(problem.run, blocking.block_run)
    lines = ceil_div(problem.lines, blocking.block_lines)
    following = (batch * groups + panel_group) * lines * runs + block + 1
    batch, panel_group, line_block, run_block = unravel(following, (None, groups, lines, runs))
    line = unravel(line_block * blocking.block_lines, b.shape[nest.batch_rank : -3])
    place = *line, run_block * blocking.block_run, panel_group * blocking.task_panels
    return b.at(*unravel(batch, b.shape[: nest.batch_rank]), *place)


def _row_offsets(nest: _Nest, a: Operand, row: Index) -> list[Index]:
    """Return where each row of a tile starts in `a`. Rows past the edge repeat the last, and are never stored."""
    axes = range(nest.batch_rank, nest.batch_rank + nest.row_rank)
    shape = a.shape[axes.start : axes.stop]
    if nest.tile.is_even:
        first = a.offset(unravel(row, shape), axes.start)
        return [first + i * a.strides[axes[-1]] for i in range(nest.tile.rows)]
    return [a.offset(unravel(least(row + i, math.prod(shape) - 1), shape), axes.start) for i in range(nest.tile.rows)]


class _Results:
    """One tile's share of the epilogue."""

    def __init__(
        self, k: Task, nest: _Nest, store: Fused, problem: Problem, batch: Index, row: Index, panel: Index
    ) -> None:
        self._k, self._tile, self._store, self._row = k, nest.tile, store, row
        shape = store.outputs[0].shape
        self._batch, self._row_shape = unravel(batch, shape[: nest.store_batch_rank]), shape[nest.store_batch_rank : -1]
        is_whole = is_constant(problem.rows % nest.tile.rows, 0)
        self._height = nest.tile.rows if is_whole else least(problem.rows - row, nest.tile.rows)
        self._column, self._width = part(problem.columns, nest.tile.width, panel)
        self._is_even = is_constant(problem.columns % nest.tile.lanes, 0)

    def prefetch(self) -> None:
        """Ask for the epilogue's full-sized operands, which then arrive while the sums are made."""
        rows_of_vectors = (x for x in self._store.operands if is_constant(x.strides[-1], 1))
        operands = [x for x in rows_of_vectors if isinstance(x.start, Pointer) and not is_constant(x.strides[-2], 0)]
        with self._k.loop(self._height) as i:
            for operand in operands:
                start = operand.at(*self._indices(i), self._column)
                for j in range(0, self._tile.width, CACHE_LINE // 4):
                    (start + j).prefetch()

    def finish(self, sums: Pointer) -> None:
        """Emit the epilogue over the spilled `sums`, as a loop, which is quick to compile."""
        k, tile = self._k, self._tile
        with k.loop(self._height) as i:
            indices = self._indices(i)
            for j, count in k.spans(self._width, tile.lanes, self._is_even):
                feed(
                    k, self._store, (sums + (i * tile.width + j)).load(tile.lanes), [*indices, self._column + j], count
                )

    def _indices(self, i: Index) -> list[Index]:
        return [*self._batch, *unravel(self._row + i, self._row_shape)]
