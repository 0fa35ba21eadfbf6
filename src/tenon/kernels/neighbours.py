"""Sums over a window that slides along the middle one of three axes, with vectors along the last."""

from __future__ import annotations

from tenon.algebra.varying import larger
from tenon.codegen.language import part
from tenon.codegen.values import Index, Type, ceil_div, greatest, least
from tenon.kernels import loops
from tenon.kernels.buffer import Buffer
from tenon.kernels.indexing import ELEMENTS_PER_TASK
from tenon.kernels.program import Operand, Program, Task, unravel


def window_sums(program: Program, x: Buffer, axis: int, before: int, after: int, result: Buffer) -> None:
    """Append the sum of each element of `x` and its neighbours along `axis` to the dense `result`."""
    x, result = (loops.around(program, each, range(axis, axis + 1)) for each in (loops.in_order(program, x), result))
    outer, length, inner = x.shape
    task_lines = larger(ELEMENTS_PER_TASK // inner, 1)
    program.launch(_task, ceil_div(outer * length, task_lines), x, before, after, result, task_lines)


def _task(k: Task, x: Operand, before: Index, after: Index, result: Operand, task_lines: Index) -> None:
    (outer, length, inner), dtype = x.shape, x.start.dtype
    lanes = k.lanes(dtype)
    first, line_count = part(outer * length, task_lines, k.number)
    with k.loop(first + line_count, first) as line:
        plane, position = unravel(line, (outer, length))
        for column, count in k.spans(inner, lanes):
            total = k.variable(k.constant(0, Type(dtype, lanes)))
            with k.loop(least(position + after + 1, length), greatest(position - before, 0)) as neighbour:
                total.value += (x.at(plane, neighbour) + column).load(lanes, count)
            (result.at(plane, position) + column).store(total.value, count)
