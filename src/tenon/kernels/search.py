"""Binary search in sorted rows."""

from __future__ import annotations

from tenon.codegen.language import part
from tenon.codegen.values import Index, ceil_div, least, select
from tenon.kernels.buffer import Buffer
from tenon.kernels.program import Operand, Program, Task, unravel

_SEARCHES_PER_TASK = 1 << 12


def count_below(program: Program, edges: Buffer, values: Buffer, result: Buffer, is_inclusive: bool) -> None:
    """Append, for each of `values` `(rows, k)`, a count of the smaller elements in its row of `edges` `(rows, n)`."""
    rows, columns = values.shape
    tasks = rows * ceil_div(columns, _SEARCHES_PER_TASK)
    program.launch(_task, tasks, edges, values, result, edges.shape[1].bit_length(), is_inclusive)


def _task(k: Task, edges: Operand, values: Operand, result: Operand, bits: Index, is_inclusive: bool) -> None:
    rows, columns = values.shape
    row, group = unravel(k.number, (rows, ceil_div(columns, _SEARCHES_PER_TASK)))
    first, count = part(columns, _SEARCHES_PER_TASK, group)
    with k.loop(first + count, first) as column:
        result.at(row, column).store(k.index(0))
    # Each bit for every search in turn: no load then waits for the one before, and no branch is guessed.
    with k.loop(bits) as bit, k.loop(first + count, first) as column:
        found, value = result.at(row, column).load(), values.at(row, column).load()
        trial = least(found + (k.index(1) << (bits - 1 - bit)), edges.shape[1])
        edge = edges.at(row, trial - 1).load()
        result.at(row, column).store(select(edge > value if is_inclusive else edge >= value, found, trial))
