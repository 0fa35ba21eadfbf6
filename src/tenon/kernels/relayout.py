"""Copies between two memory orders, a square of vectors at a time, transposed in registers."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from tenon.algebra.varying import larger, smaller
from tenon.codegen.halves import pair
from tenon.codegen.language import Kernel, Pointer, part
from tenon.codegen.values import Index, Value, ceil_div, is_constant, least
from tenon.kernels.buffer import Buffer, merge_axes
from tenon.kernels.program import Operand, Program, Task, unravel

_ELEMENTS_PER_TASK = 1 << 14
_COLUMNS_PER_TASK = 64
_ROWS_AHEAD = 12


@dataclass(frozen=True)
class _Panel:
    width: int
    is_padded: bool


def transposing_copy(program: Program, source: Buffer, target: Buffer) -> None:
    """Copy `source` to `target`, which has its shape, one axis with stride 1, and another order."""
    source, target = merge_axes([source, target], target.order)
    _launch(program, source, target, _COLUMNS_PER_TASK, _COLUMNS_PER_TASK, is_padded=False)


def pack_panels(
    program: Program, matrix: Buffer, width: int, dtype: np.dtype[Any] | None = None, gap: int | None = None
) -> Buffer:
    """Return `(..., columns)` cut into `(panels, ..., width)`, each panel dense, and the last one padded.

    The panels may have another `dtype`. With a `gap` they hold pairs, as in `copy_block`.
    """

    def pack() -> Buffer:
        *outer, columns = matrix.shape
        panels = Buffer.dense((ceil_div(columns, width), *outer, width), matrix.dtype if dtype is None else dtype)
        merged = merge_axes([matrix, panels.select(0, 0)], range(len(outer)))
        source, target = (
            rows.restride((*rows.shape, columns), (*rows.strides, stride))
            for rows, stride in zip(merged, (matrix.strides[-1], 1), strict=True)
        )
        _launch(program, source, target, width, panels.strides[0], is_padded=True, gap=gap)
        return panels

    return program.derive(matrix, ("panels", width, dtype, gap), pack)


def _launch(
    program: Program,
    source: Buffer,
    target: Buffer,
    width: int,
    panel_stride: int,
    is_padded: bool,
    gap: int | None = None,
) -> None:
    """The last axis holds the columns. The rows are along the other axis that is fastest in `source`."""
    *others, column_axis = range(len(source.shape))
    row_axis = min(others, key=lambda axis: abs(source.strides[axis]) or math.inf)
    if source.strides[row_axis] < 0:
        source, target = source.flip(row_axis), target.flip(row_axis)
    others.remove(row_axis)
    source, target = (buffer.permute([*others, row_axis, column_axis]) for buffer in (source, target))

    *outer, rows, columns = source.shape
    task_rows = smaller(rows, _ELEMENTS_PER_TASK // smaller(width, 1 << columns.bit_length()))
    task_planes = larger(_ELEMENTS_PER_TASK // (task_rows * smaller(width, columns)), 1)
    tasks = ceil_div(math.prod(outer), task_planes) * ceil_div(rows, task_rows) * ceil_div(columns, width)
    program.launch(
        _copy_task, tasks, source, target, _Panel(width, is_padded), panel_stride, task_planes, task_rows, gap
    )


def _copy_task(
    k: Task,
    source: Operand,
    target: Operand,
    panel: _Panel,
    panel_stride: Index,
    task_planes: Index,
    task_rows: Index,
    gap: Index | None,
) -> None:
    *outer, rows, columns = source.shape
    planes, width = math.prod(outer), panel.width
    groups = ceil_div(planes, task_planes), ceil_div(rows, task_rows), ceil_div(columns, width)
    plane_group, row_group, panel_number = unravel(k.number, groups)
    first_plane, plane_count = part(planes, task_planes, plane_group)
    first_row, row_count = part(rows, task_rows, row_group)
    first_column, column_count = part(columns, width, panel_number)
    with k.loop(plane_count) as plane:
        indices = unravel(first_plane + plane, outer)
        origin = source.at(*indices, first_row, first_column)
        destination = target.at(*indices, first_row) + panel_number * panel_stride
        block = Operand(origin, (row_count, column_count), source.strides[-2:])
        copy_block(k, block, destination, target.strides[-2], width if panel.is_padded else None, gap)


def copy_block(
    k: Kernel, block: Operand, target: Pointer, target_stride: Index, padded_width: int | None, gap: Index | None = None
) -> None:
    """Emit a copy of the matrix `block` to contiguous rows at `target`, padded with junk to `padded_width`.

    With a `gap`, the block has contiguous rows of bfloat16, and each element is paired with the one that far on.
    """
    (rows, columns), (row_stride, column_stride) = block.shape, block.strides
    lanes = min(k.lanes(_shuffled(target.dtype)), padded_width or 1 << 30)
    is_whole = is_constant(columns % lanes, 0) and (padded_width is None or is_constant(columns, padded_width))

    def columns_from(column: Index) -> Index | None:
        return None if is_whole else least(columns - column, lanes)  # Zero or less inside the padding.

    def store(vector: Value, row: Index, column: Index, count: Index | None) -> None:
        (target + (row * target_stride + column)).store(vector.broadcast(lanes), None if padded_width else count)

    if is_constant(column_stride, 1) or not is_constant(row_stride, 1):
        with k.loop(rows) as row, k.loop(padded_width or columns, step=lanes) as column:
            count = columns_from(column)
            vectors = []
            for distance in [0] if gap is None else [0, gap]:
                # The hardware would find each short row too late.
                (block.at(row + _ROWS_AHEAD, column) + distance).prefetch()
                vectors.append((block.at(row, column) + distance).load(lanes, count, column_stride))
            store(vectors[0] if gap is None else pair(*vectors), row, column, count)
        return

    for row, row_count in k.spans(rows, lanes):
        with k.loop(padded_width or columns, step=lanes) as column:
            count = columns_from(column)
            # Past the edge, read the last column again: what it adds is masked, or is padding that nothing keeps.
            places = (column + lane if is_whole else least(column + lane, columns - 1) for lane in range(lanes))
            square = _transpose([block.at(row, place).load(lanes, row_count) for place in places])
            for lane, vector in enumerate(square[: row_count if isinstance(row_count, int) else lanes]):
                with k.when(row_count is None or lane < row_count):
                    store(vector, row + lane, column, count)


def _shuffled(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """A square of narrow elements would not fit in the registers, so they go as many at a time as floats do."""
    return dtype if dtype.itemsize >= 4 else np.dtype(np.float32)


def _transpose(vectors: list[Value]) -> list[Value]:
    """Swap the off-diagonal blocks of the square, from the smallest blocks to the largest."""
    size, block = len(vectors), 1
    while block < size:
        upper = [lane + size - block if lane & block else lane for lane in range(size)]
        lower = [lane + size if lane & block else lane + block for lane in range(size)]
        vectors = [
            vectors[row - block].shuffle(vector, lower) if row & block else vector.shuffle(vectors[row + block], upper)
            for row, vector in enumerate(vectors)
        ]
        block *= 2
    return vectors
