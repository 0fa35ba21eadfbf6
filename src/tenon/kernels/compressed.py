"""A matrix in compressed rows times a dense one.

Row `r` holds `scales[e]` in column `columns[e]`, for `e` from `edges[r]` to `edges[r + 1]`. One task makes each row of
the result, and takes its terms in order. Edges and columns are clamped as they are read, so none can lead outside.
"""

from __future__ import annotations

import operator
from typing import Any

from tenon.codegen.language import Pointer, part
from tenon.codegen.pages import CACHE_LINE
from tenon.codegen.values import Index, Type, Value, ceil_div, least, multiply_add
from tenon.kernels.buffer import Buffer
from tenon.kernels.indexing import clamped
from tenon.kernels.program import Operand, Program, Task
from tenon.kernels.vector_math import fold_lanes

_STEPS_PER_TASK = 1 << 14
_VECTORS = 8  # Of one row of the result, which stay in registers while its entries go by.
_LINES_AHEAD = 48  # Cache lines of a large table that are on their way at any time.
_WINDOW = 2048  # Terms that are computed at once, and stay in the first-level cache.


def product(program: Program, edges: Buffer, columns: Buffer, scales: Buffer, table: Buffer, result: Buffer) -> None:
    """Append the product with `table`. Its rows, and those of `result`, are dense."""
    rows, width = result.shape
    vectors = ceil_div(width, program.lanes(table.dtype))
    task_rows = max(_STEPS_PER_TASK * rows // ((columns.size + rows) * vectors), 1)
    matrix, tasks = (edges, columns, scales), ceil_div(rows, task_rows)
    if width == 1:
        program.launch(_vector_task, tasks, matrix, table.select(1, 0), result, task_rows)
        return
    # The last block of a row takes what is left over. A range, unlike an int, is known while generating.
    last = range((vectors - 1) % _VECTORS + 1)
    is_cached = table.size * table.dtype.itemsize <= 2 * program.target.panel_bytes
    program.launch(_matrix_task, tasks, matrix, table, result, task_rows, last, vectors > _VECTORS, is_cached)


def _edge(edges: Operand, row: Index, most: Index) -> Value:
    return clamped(edges.at(row)[0], most + 1, False)


def _row(table: Operand, columns: Operand, entry: Index) -> Pointer:
    return table.at(clamped(columns.at(entry)[0], table.shape[0], False))


def _matrix_task(
    k: Task,
    matrix: tuple[Operand, Operand, Operand],
    table: Operand,
    result: Operand,
    task_rows: Index,
    last: range,
    is_wide: bool,
    is_cached: bool,
) -> None:
    edges, columns, scales = matrix
    dtype, entries, width = table.start.dtype, columns.shape[0], result.shape[1]
    lanes = k.lanes(dtype)
    whole = (ceil_div(width, lanes) - len(last)) * lanes if is_wide else 0

    def block(row: Index, column: Index, counts: list[Any]) -> None:
        """Emit a vector of the result for each of `counts`, which says how many of its lanes exist."""
        sums = [k.variable(k.constant(0, Type(dtype, lanes))) for _ in counts]
        lines = range(0, len(counts) * lanes, CACHE_LINE // dtype.itemsize)
        with k.loop(_edge(edges, row + 1, entries), _edge(edges, row, entries)) as entry:
            if not is_cached:  # This looks past the end of the row, so the next does not start cold.
                later = _row(table, columns, least(entry + min(_LINES_AHEAD // len(lines), 16), entries - 1)) + column
                for line in lines:
                    (later + line).prefetch()
            source, scale = _row(table, columns, entry) + column, scales.at(entry)[0]
            for vector, (total, count) in enumerate(zip(sums, counts, strict=True)):
                total.value = multiply_add((source + vector * lanes).load(lanes, count), scale, total.value)
        for vector, (total, count) in enumerate(zip(sums, counts, strict=True)):
            (result.at(row) + (column + vector * lanes)).store(total.value, count)

    first, rows = part(result.shape[0], task_rows, k.number)
    with k.loop(first + rows, first) as row:
        if is_wide:
            with k.loop(whole, step=_VECTORS * lanes) as column:
                block(row, column, [None] * _VECTORS)
        block(row, whole, [*[None] * last[-1], width - whole - last[-1] * lanes])


def _vector_task(
    k: Task, matrix: tuple[Operand, Operand, Operand], vector: Operand, result: Operand, task_rows: Index
) -> None:
    """A loop over each row's few entries would mispredict its end and so stall the loads of the next row.

    So terms are computed a window at a time with no regard to rows, and each row then sums its own as vectors.
    """
    edges, columns, scales = matrix
    dtype = vector.start.dtype
    lanes, terms = k.lanes(dtype), k.scratch(dtype)
    first, rows = part(result.shape[0], task_rows, k.number)
    end = _edge(edges, first + rows, columns.shape[0])
    opening, closing = k.variable(0), k.variable(0)
    with k.loop(first + rows, first) as row:
        total, stop = k.variable(k.constant(0, Type(dtype, lanes))), _edge(edges, row + 1, end)
        with k.loop(stop, _edge(edges, row, end), lanes) as entry:
            count = least(stop - entry, lanes)
            with k.when((entry + count > closing.value) | (entry < opening.value)):
                opening.value, closing.value = entry, least(entry + _WINDOW, end)
                with k.loop(closing.value, entry) as each:
                    terms[each - entry] = scales.at(each)[0] * _row(vector, columns, each)[0]
            total.value += (terms + (entry - opening.value)).load(lanes, count)
        result.at(row).store(fold_lanes(total.value, operator.add))
