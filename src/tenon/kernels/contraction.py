"""Sums of products over strided views: matrix products, and convolutions restated as such.

    for each batch, row and column:
        epilogue(sum(a[batch, row, depth] * b[batch, depth, column] for each depth))

Batch, row and depth may each be several axes. `a` is read where it lies. `b` is read as panels one tile wide: in place
if it is already so, packed ahead if many tasks will read it, and otherwise packed by each task into its own cache.
A task owns some rows and panels, and goes through the depth in blocks that keep its panels in the second-level cache.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from tenon.codegen.language import Pointer, part
from tenon.codegen.threads import SCRATCH_BYTES
from tenon.codegen.values import Index, Type, ceil_div, is_constant, least
from tenon.kernels import loops
from tenon.kernels.buffer import Buffer, merge_axes
from tenon.kernels.formula import Fused, feed
from tenon.kernels.program import Operand, Program, Task, unravel
from tenon.kernels.relayout import copy_block, pack_panels
from tenon.kernels.tiles import Sums, Tile, choose_tile

_PACKED_BYTES = SCRATCH_BYTES // 2  # A task's scratch holds its packed panels, and then its unfinished sums.
_TASK_WORK = 1 << 21  # Multiplications: some tens of microseconds.
_SMALLEST_TASK = 1 << 16
_ENOUGH_TASKS = 16
_ROWS_PER_PACKING = 384


@dataclass(frozen=True)
class _Nest:
    tile: Tile
    batch_rank: int
    row_rank: int
    packs: bool


class _Blocking(NamedTuple):
    """How much one task does. The depth is `lines` of one `run` each; a block takes some lines, or part of one."""

    columns: Any
    task_batches: Any
    task_tiles: Any
    task_panels: Any
    block_lines: Any
    block_run: Any
    task_blocks: Any


def contract(
    program: Program, a: Buffer, b: Buffer, epilogue: Fused, batch_rank: int, row_rank: int, is_b_reused: bool = False
) -> None:
    """Append `epilogue(a @ b)`, for `a` `(batch, row, depth)`, `b` `(batch, depth, column)` and an epilogue over
    `(batch, row, column)`. `is_b_reused` says that other products will read the same `b`.
    """
    depth_rank = len(a.shape) - batch_rank - row_rank
    batch_axes, row_axes = range(batch_rank), range(batch_rank, batch_rank + row_rank)
    a_rows = merge_axes([a], row_axes)[0]
    a_depth = a.permute(range(batch_rank + row_rank, len(a.shape)))
    batches, rows, columns = math.prod(a.shape[:batch_rank]), a_rows.size, b.shape[-1]
    tile = choose_tile(program.target, program.lanes(a.dtype), rows, a_rows.shape[-1], columns, program.specialise)

    b_depth_axes = range(batch_rank, batch_rank + depth_rank)
    is_plain = len(merge_axes([a_depth, b.permute(b_depth_axes)])[0].shape) == 1
    is_shared = is_b_reused or b.memory.steady or rows > 2 * _ROWS_PER_PACKING or not is_plain
    if _is_usable_in_place(b, tile, rows):
        panels, packs = _as_panels(b, tile.width), False
    else:
        panels, packs = (_pack_ahead(program, b, tile.width, batch_rank), False) if is_shared else (b, True)
        panels = _as_panels(b, tile.width) if packs else panels

    a_batch, b_batch = merge_axes([a, panels.select(0, 0)], batch_axes)
    a_depth, b_depth = merge_axes([a_depth, panels.select(0, 0).permute(b_depth_axes)])
    blocking = _choose_blocking(program, tile, batches, rows, a_depth.shape, columns, a.dtype.itemsize, packs)
    parts = ceil_div(_block_count(a_depth.shape, blocking), blocking.task_blocks)

    # With few results and a long sum, tasks share the depth out too, and a loop adds up their parts.
    shape = epilogue.outputs[0].shape
    partial = Buffer.dense((parts, *shape), a.dtype)
    store = epilogue if parts == 1 else Fused.storing(partial.select(0, 0))
    grouped = zip(
        merge_axes(store.operands, batch_axes), merge_axes(store.operands, row_axes), store.operands, strict=True
    )
    stored = [_join(batch, row, operand.permute([-1])) for batch, row, operand in grouped]
    store_batch_rank = len(merge_axes(store.operands, batch_axes)[0].shape)

    program.launch(
        _task,
        parts * math.prod(_task_grid(tile, batches, rows, blocking)),
        _Nest(tile, len(a_batch.shape), len(a_rows.shape), packs),
        _join(a_batch, a_rows, a_depth),
        _join(b_batch, b_depth, panels.permute([0, -1])),
        store.over(stored),
        range(store_batch_rank),
        partial.strides[0] if parts > 1 else None,
        blocking,
    )
    if parts > 1:
        loops.evaluate(program, epilogue.map(lambda x: x.expand(partial.shape)).feeding(partial, "sum"), axes=(0,))


def matmul(program: Program, a: Buffer, b: Buffer, epilogue: Fused, is_b_reused: bool = False) -> None:
    """Append `epilogue(a @ b)`. The leading axes of both broadcast to the epilogue's."""
    *batch, rows, _ = epilogue.outputs[0].shape
    a = a.expand((*batch, rows, a.shape[-1]))
    if len(b.shape) == 2:
        contract(program, a, b, epilogue, 0, len(batch) + 1, is_b_reused)
    else:
        contract(program, a, b.expand((*batch, *b.shape[-2:])), epilogue, len(batch), 1, is_b_reused)


def _join(*parts: Buffer) -> Buffer:
    return parts[0].restride(sum((x.shape for x in parts), ()), sum((x.strides for x in parts), ()))


def _is_usable_in_place(b: Buffer, tile: Tile, rows: int) -> bool:
    """Rows of `b` that lie far apart crowd into a few cache sets, which matters once they are read more than twice."""
    is_compact = abs(b.strides[-2]) * b.dtype.itemsize <= 512 and not b.memory.steady
    return b.strides[-1] == 1 and b.shape[-1] % tile.width == 0 and (is_compact or rows <= 2 * tile.rows)


def _as_panels(b: Buffer, width: int) -> Buffer:
    """Return `(..., columns)` as `(panels, ..., width)`. The last panel may reach past the edge."""
    return b.restride((ceil_div(b.shape[-1], width), *b.shape[:-1], width), (width * b.strides[-1], *b.strides))


def _pack_ahead(program: Program, b: Buffer, width: int, batch_rank: int) -> Buffer:
    distinct = b
    for axis in range(batch_rank):
        distinct = distinct if b.strides[axis] else distinct.slice(axis, 0, 1)
    panels = pack_panels(program, distinct, width)
    return panels.expand((panels.shape[0], *b.shape[:-1], width))


def _choose_blocking(
    program: Program,
    tile: Tile,
    batches: int,
    rows: int,
    depth_shape: tuple[int, ...],
    columns: int,
    itemsize: int,
    packs: bool,
) -> _Blocking:
    depth, run = math.prod(depth_shape), depth_shape[-1]
    tiles, panels = ceil_div(rows, tile.rows), ceil_div(columns, tile.width)
    cached = program.target.panel_bytes // (itemsize * tile.width)  # The depth of one panel that stays in cache.
    is_deep = depth > 8 * max(rows, columns)  # Then `a` is as long as `b`, and must stay in cache beside it.
    longest = min(cached // 4, 512) if is_deep and rows > tile.rows else min(cached, 2048)
    block_run = _even_share(run, longest)
    block_lines = _even_share(depth // run, max(longest // run, 1))
    blocks = ceil_div(depth // run, block_lines) * ceil_div(run, block_run)

    work = batches * tiles * tile.rows * panels * tile.width * depth
    wanted = max(work // _TASK_WORK, min(work // _SMALLEST_TASK, _ENOUGH_TASKS), 1)
    if is_deep and blocks > 1 and batches * tiles * panels < 32 * min(wanted, _ENOUGH_TASKS):
        parts = min(blocks, wanted, 4 * _ENOUGH_TASKS, max(depth // (4 * min(rows, columns)), 1))
    else:
        parts = 1
    wanted = ceil_div(wanted, parts * batches)

    # Cut the columns first where that spares packing, and otherwise the rows, so that `a` is read once.
    most_sums = _PACKED_BYTES // (itemsize * tile.rows * tile.width)  # In tiles.
    most_panels = min(max(cached // (block_lines * block_run), 1), most_sums)
    if packs or tiles < 2 * wanted:
        most_panels = min(most_panels, max(panels // min(wanted, _ENOUGH_TASKS), 1))
    task_panels = _even_share(panels, most_panels)
    panel_groups = ceil_div(panels, task_panels)
    task_tiles = ceil_div(tiles, ceil_div(wanted, panel_groups))
    if packs or blocks > 1:  # Each task then fetches its panels anew, so it should use them for many rows.
        task_tiles = max(
            task_tiles, min(ceil_div(_ROWS_PER_PACKING, tile.rows), ceil_div(tiles * panel_groups * parts * batches, 2))
        )
    task_tiles = _even_share(tiles, min(task_tiles, most_sums // task_panels))
    task_batches = max(min(_SMALLEST_TASK * batches // work, batches), 1)
    return _Blocking(columns, task_batches, task_tiles, task_panels, block_lines, block_run, ceil_div(blocks, parts))


def _even_share(total: int, most: int) -> int:
    """Return the size of equal pieces of `total`, as few as can be with none over `most`."""
    return ceil_div(total, ceil_div(total, most))


def _block_count(depth_shape: tuple[Index, ...], blocking: _Blocking) -> Index:
    return ceil_div(math.prod(depth_shape[:-1]), blocking.block_lines) * ceil_div(depth_shape[-1], blocking.block_run)


def _task_grid(tile: Tile, batches: Index, rows: Index, blocking: _Blocking) -> tuple[Index, Index, Index]:
    """Rows vary fastest, so that a thread's next task finds the same panels still in its cache."""
    return (
        ceil_div(batches, blocking.task_batches),
        ceil_div(ceil_div(blocking.columns, tile.width), blocking.task_panels),
        ceil_div(ceil_div(rows, tile.rows), blocking.task_tiles),
    )


def _task(
    k: Task,
    nest: _Nest,
    a: Operand,
    b: Operand,
    store: Fused,
    store_batch: range,
    part_stride: Index | None,
    blocking: _Blocking,
) -> None:
    tile, dtype, depth_axis = nest.tile, a.start.dtype, nest.batch_rank + nest.row_rank
    batch_shape, row_shape = a.shape[: nest.batch_rank], a.shape[nest.batch_rank : depth_axis]
    batches, rows = math.prod(batch_shape), math.prod(row_shape)
    depth_shape = a.shape[depth_axis:]
    lines, run = math.prod(depth_shape[:-1]), depth_shape[-1]
    *_, b_step, panel_stride, column_stride = b.strides
    blocks = _block_count(depth_shape, blocking)

    part_number, batch_group, panel_group, tile_group = unravel(
        k.number, (None, *_task_grid(tile, batches, rows, blocking))
    )
    first_batch, batch_count = part(batches, blocking.task_batches, batch_group)
    first_panel, panel_count = part(b.shape[-2], blocking.task_panels, panel_group)
    first_tile, tile_count = part(ceil_div(rows, tile.rows), blocking.task_tiles, tile_group)
    first_block, block_count = part(blocks, blocking.task_blocks, part_number)
    if part_stride is not None:
        store = store.over(x._replace(start=x.start + part_number * part_stride) for x in store.operands)
    packed = k.scratch(dtype)
    unfinished = packed + _PACKED_BYTES // dtype.itemsize

    with k.loop(batch_count) as batch, k.loop(block_count) as block:
        batch += first_batch
        a_start, b_start = (x.at(*unravel(batch, batch_shape)) for x in (a, b))
        line_block, run_block = unravel(first_block + block, (None, ceil_div(run, blocking.block_run)))
        first_line, line_count = part(lines, blocking.block_lines, line_block)
        run_start, run_length = part(run, blocking.block_run, run_block)
        a_start += run_start * a.strides[-1]
        b_start += run_start * b_step + first_panel * panel_stride

        if nest.packs:
            with k.loop(panel_count) as panel:
                width = _panel_width(tile, blocking.columns, first_panel + panel)
                source = Operand(b_start + panel * panel_stride, (run_length, width), (b_step, column_stride))
                copy_block(k, source, packed + panel * run_length * tile.width, tile.width, tile.width)
            b_start, b_step, panel_stride = packed, tile.width, run_length * tile.width

        with k.loop(tile_count) as tile_number:
            row = (first_tile + tile_number) * tile.rows
            a_rows = _row_offsets(tile, a, nest.batch_rank, row, row_shape)
            with k.loop(panel_count) as panel:
                sums = Sums(k, tile, Type(dtype, tile.lanes))
                with k.loop(line_count) as line:
                    indices = unravel(first_line + line, depth_shape[:-1])
                    a_line = a_start + a.offset(indices, depth_axis)
                    b_line = b_start + (panel * panel_stride + b.offset(indices, nest.batch_rank))
                    sums.add_products([a_line + offset for offset in a_rows], a.strides[-1], b_line, b_step, run_length)

                place = (tile_number * panel_count + panel) * (tile.rows * tile.width)
                spilled = unfinished + place * least(block_count - 1, 1)  # With one block, always the same hot lines.
                with k.when(block == 0):
                    sums.spill(spilled, accumulate=False)
                with k.when(block != 0):
                    sums.spill(spilled, accumulate=True)
                with k.when(block == block_count - 1):
                    height = tile.rows if is_constant(rows % tile.rows, 0) else least(rows - row, tile.rows)
                    _finish(k, tile, store, len(store_batch), spilled, batch, row, height, first_panel + panel)


def _panel_width(tile: Tile, columns: Index, panel: Index) -> Index:
    return part(columns, tile.width, panel)[1]


def _row_offsets(tile: Tile, a: Operand, first_axis: int, row: Index, row_shape: tuple[Index, ...]) -> list[Index]:
    """Return where each row of a tile starts in `a`. Rows past the edge repeat the last, and are never stored."""
    if tile.is_even:
        first = a.offset(unravel(row, row_shape), first_axis)
        return [first + i * a.strides[first_axis + len(row_shape) - 1] for i in range(tile.rows)]
    last = math.prod(row_shape) - 1
    return [a.offset(unravel(least(row + i, last), row_shape), first_axis) for i in range(tile.rows)]


def _finish(
    k: Task,
    tile: Tile,
    store: Fused,
    batch_rank: int,
    sums: Pointer,
    batch: Index,
    row: Index,
    height: Index,
    panel: Index,
) -> None:
    """Emit the epilogue over a spilled tile. It is a loop, since unrolling would cost more to compile than it saves."""
    *shape, columns = store.outputs[0].shape
    batch_indices, column = unravel(batch, shape[:batch_rank]), panel * tile.width
    is_even = is_constant(columns % tile.lanes, 0)
    with k.loop(height) as i:
        indices = [*batch_indices, *unravel(row + i, shape[batch_rank:])]
        for j, count in k.spans(_panel_width(tile, columns, panel), tile.lanes, is_even):
            feed(k, store, (sums + (i * tile.width + j)).load(tile.lanes), [*indices, column + j], count)
