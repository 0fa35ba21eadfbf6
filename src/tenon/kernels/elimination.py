"""Gaussian elimination and substitution for many small matrices, each done whole, with vectors along its rows."""

from __future__ import annotations

from tenon.algebra.varying import larger
from tenon.codegen.language import part
from tenon.codegen.values import I32, Index, ceil_div, multiply_add, select
from tenon.kernels import loops
from tenon.kernels.buffer import Buffer
from tenon.kernels.program import Operand, Program, Task

_OPERATIONS_PER_TASK = 1 << 16
_VECTORS = 2  # Of right-hand sides at a time. Each is a chain of sums, and two hide each other's latency.


def eliminate(program: Program, a: Buffer, factors: Buffer, pivots: Buffer) -> None:
    """Append the LU decomposition of `(count, height, width)`, as LAPACK packs it, to dense buffers."""
    loops.copy(program, a, factors)
    count, height, width = a.shape
    task_count = larger(_OPERATIONS_PER_TASK // (height * width * pivots.shape[1]), 1)
    program.launch(_eliminate_task, ceil_div(count, task_count), factors, pivots, task_count)


def substitute(program: Program, a: Buffer, b: Buffer, x: Buffer, is_upper: bool, is_unit: bool) -> None:
    """Append the solution of `count` triangular systems `a @ x = b` to the dense `x`."""
    count, size, sides = b.shape
    b = b if b.strides[2] == 1 else loops.in_order(program, b)
    if is_upper:  # Read backwards, an upper triangle is a lower one.
        a, b, x = a.flip(1).flip(2), b.flip(1), x.flip(1)
    task_count = larger(_OPERATIONS_PER_TASK // (size * size * sides), 1)
    program.launch(_substitute_task, ceil_div(count, task_count), a, b, x, task_count, is_unit, sides == 1)


def _eliminate_task(k: Task, a: Operand, pivots: Operand, task_count: Index) -> None:
    (count, height, width), lanes = a.shape, k.lanes(a.start.dtype)
    first, matrices = part(count, task_count, k.number)
    with k.loop(first + matrices, first) as matrix, k.loop(pivots.shape[1]) as step:
        partner, largest = k.variable(step), k.variable(abs(a.at(matrix, step)[step]))
        with k.loop(height, step + 1) as row:
            size = abs(a.at(matrix, row)[step])
            is_larger = ~(size <= largest.value) & (largest.value == largest.value)
            partner.value, largest.value = select(is_larger, row, partner.value), select(is_larger, size, largest.value)
        pivots.at(matrix, step).store((partner.value + 1).to(I32))
        top, other = a.at(matrix, step), a.at(matrix, partner.value)
        for column, left in k.spans(width, lanes):
            displaced = (top + column).load(lanes, left)
            (top + column).store((other + column).load(lanes, left), left)
            (other + column).store(displaced, left)
        pivot = select(top[step] == 0.0, 1.0, top[step])
        start = step // lanes * lanes  # Every step cuts a row into the same vectors, so loads meet whole stores.
        with k.loop(height, step + 1) as row:
            below = a.at(matrix, row)
            ratio = below[step] / pivot
            for offset, left in k.spans(width - start, lanes):
                column = start + offset
                old, behind = (below + column).load(lanes, left), k.index(step - column).to(I32)
                new = multiply_add(-ratio, (top + column).load(lanes, left), old)
                lane = k.vector(range(lanes), I32)
                (below + column).store(select(lane > behind, new, select(lane == behind, ratio, old)), left)


def _substitute_task(
    k: Task, a: Operand, b: Operand, x: Operand, task_count: Index, is_unit: bool, is_narrow: bool
) -> None:
    count, size, sides = x.shape
    lanes = 1 if is_narrow else _VECTORS * k.lanes(x.start.dtype)
    first, matrices = part(count, task_count, k.number)
    with k.loop(first + matrices, first) as matrix:
        for column, left in k.spans(1 if is_narrow else sides, lanes):
            with k.loop(size) as row:
                rest = k.variable((b.at(matrix, row) + column).load(lanes, left))
                with k.loop(row) as earlier:
                    known = (x.at(matrix, earlier) + column).load(lanes, left)
                    rest.value = multiply_add(-a.at(matrix, row, earlier)[0], known, rest.value)
                solved = rest.value if is_unit else rest.value / a.at(matrix, row, row)[0]
                (x.at(matrix, row) + column).store(solved, left)
