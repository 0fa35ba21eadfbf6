"""Products with a banded matrix along one axis, which is all that resizing and average pooling need."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tenon.codegen.language import part
from tenon.codegen.values import Index, Type, ceil_div, multiply_add
from tenon.kernels.buffer import Buffer
from tenon.kernels.program import Operand, Program, Task, unravel

_ELEMENTS_PER_TASK = 1 << 14
_MOST_COLUMNS = 1 << 10
_MOST_KEPT_BYTES = 1 << 16


class Band(NamedTuple):
    """A matrix whose row `i` holds `weights[i]`, or else ones, in `lengths[i]` columns from `starts[i]`.

    Neither end of a row lies to the left of that of the row above. The fields are arrays, or in a kernel operands.
    """

    starts: Any
    lengths: Any
    weights: Any = None

    def transposed(self, size: int) -> Band:
        """Return the transpose of this matrix, which has `size` columns."""
        columns = np.arange(size)
        starts = np.searchsorted(self.starts + self.lengths, columns, "right")
        lengths = np.searchsorted(self.starts, columns, "right") - starts
        if self.weights is None:
            return Band(starts, lengths)
        rows = np.minimum(starts[:, None] + np.arange(lengths.max(initial=1)), len(self.starts) - 1)
        taps = np.clip(columns[:, None] - self.starts[rows], 0, self.weights.shape[1] - 1)
        return Band(starts, lengths, self.weights[rows, taps])


def multiply(program: Program, make_band: Callable[[], Band], x: Buffer, axis: int, result: Buffer) -> None:
    """Append the product of a band with `x` along `axis`. Both buffers are dense and row-major."""
    outer, inner = math.prod(x.shape[:axis]), math.prod(x.shape[axis + 1 :])
    sizes = (x, x.shape[axis]), (result, result.shape[axis])
    operands = [each.restride((outer, size, inner), (size * inner, inner, 1)) for each, size in sizes]
    # Vectors lie along the axes after `axis`, unless those would leave most lanes idle.
    is_across = 2 * inner < program.lanes(x.dtype) and outer > inner
    if is_across:
        operands = [operand.permute((2, 1, 0)) for operand in operands]
    planes, rows, columns = operands[1].shape
    width = min(columns, program.lanes(x.dtype) if is_across else _MOST_COLUMNS)
    budget = max(_ELEMENTS_PER_TASK // (width * max(int(make_band().lengths.max()), 1)), 1)
    height = min(rows, budget)
    pieces, task_pieces = ceil_div(columns, width) * ceil_div(rows, height) * planes, budget // height
    arguments = _tables(program, make_band, x), *operands, (pieces, task_pieces, height, width), is_across, columns == 1
    program.launch(_multiply_task, ceil_div(pieces, task_pieces), *arguments)


def _tables(program: Program, make_band: Callable[[], Band], x: Buffer) -> Band:
    """Return the band as buffers, and append the step that fills them."""
    arrays = [table for table in make_band() if table is not None]
    buffers = [Buffer.dense(table.shape, table.dtype) for table in arrays]

    def fill(*targets: np.ndarray) -> None:
        for target, table in zip(targets[: len(buffers)], make_band(), strict=False):
            target[...] = table

    # A step that reads nothing runs once, and its results are kept. Eager programs are many, one for each length of
    # a signal, so those with long tables depend on `x` and fill them anew.
    is_kept = program.specialise or sum(table.nbytes for table in arrays) <= _MOST_KEPT_BYTES
    program.call_python(fill, buffers, [] if is_kept else [x])
    return Band(*buffers)


def _multiply_task(
    k: Task, band: Band, x: Operand, result: Operand, sizes: Sequence[Index], is_across: bool, is_scalar: bool
) -> None:
    pieces, task_pieces, height, width = sizes
    planes, rows, columns = result.shape
    lanes = 1 if is_scalar else k.lanes(x.start.dtype)
    first_piece, piece_count = part(pieces, task_pieces, k.number)
    with k.loop(piece_count) as piece:
        blocks = ceil_div(columns, width), ceil_div(rows, height), planes
        column_block, row_block, plane = unravel(first_piece + piece, blocks)
        first_row, row_count = part(rows, height, row_block)
        first_column, column_count = part(columns, width, column_block)
        if is_across or is_scalar:
            for column, count in k.spans(column_count, lanes):
                with k.loop(first_row + row_count, first_row) as row:
                    _combine(k, band, x, result, (plane, row, first_column + column), lanes, count)
            return
        with k.loop(first_row + row_count, first_row) as row:
            for column, left in k.spans(column_count, 4 * lanes):
                if left is None:
                    _combine(k, band, x, result, (plane, row, first_column + column), 4 * lanes, None)
                else:
                    for extra, count in k.spans(left, lanes):
                        _combine(k, band, x, result, (plane, row, first_column + column + extra), lanes, count)


def _combine(
    k: Task, band: Band, x: Operand, result: Operand, indices: Sequence[Index], lanes: int, count: Index | None
) -> None:
    plane, row, column = indices
    start, length = band.starts.start[row], band.lengths.start[row]
    total = k.variable(k.constant(0, Type(x.start.dtype, lanes)))
    with k.when(length > 0):
        total.value = -total.value  # Adding to -0.0 changes nothing, so a row with one tap copies exactly.
    with k.loop(length) as tap:
        seen = x.at(plane, start + tap, column).load(lanes, count, x.strides[2])
        if band.weights is None:
            total.value += seen
        else:
            total.value = multiply_add(seen, band.weights.at(row, tap).load(), total.value)
    result.at(*indices).store(total.value, count, result.strides[2])
