"""Sums and maxima of bags of a table's rows, and products of pairs of rows. No row is copied on the way.

Position `i` puts row `indices[i]` in bag `bags[i]`. The positions are first sorted by bag, stably, so that one task
makes each row of the result and takes its terms in order. The tables and results are dense.
"""

from __future__ import annotations

import contextlib
import operator
from collections.abc import Iterator
from typing import Any, NamedTuple

from tenon.algebra.varying import larger
from tenon.codegen.language import part
from tenon.codegen.values import I64, Index, Type, Value, ceil_div, multiply_add, select
from tenon.kernels import loops
from tenon.kernels.buffer import Buffer
from tenon.kernels.indexing import ELEMENTS_PER_TASK, clamped
from tenon.kernels.program import Operand, Program, Task
from tenon.kernels.vector_math import fold_lanes

_VECTORS = 4  # Of one row at a time: enough sums to hide their latency, and few enough to stay in registers.


class _Groups(NamedTuple):
    """Bag `b` holds `positions[edges[b] : edges[b + 1]]`. Inside a kernel the buffers are operands."""

    edges: Any
    positions: Any
    task_bags: Index


def sums(program: Program, table: Buffer, indices: Buffer, bags: Buffer, scales: Buffer, result: Buffer) -> None:
    """Append the sum of each bag's rows, each times its position's scale."""
    groups, count = _grouped(program, bags, *result.shape), result.shape[0]
    program.launch(_sum_task, ceil_div(count, groups.task_bags), groups, table, indices, scales, result)


def argmaxima(program: Program, table: Buffer, indices: Buffer, bags: Buffer, result: Buffer) -> None:
    """Append the first row of each bag that is largest in each column, or 0 for an empty bag."""
    groups, count = _grouped(program, bags, *result.shape), result.shape[0]
    program.launch(_argmax_task, ceil_div(count, groups.task_bags), groups, table, indices, result)


def products(program: Program, a: Buffer, a_rows: Buffer, b: Buffer, b_rows: Buffer, result: Buffer) -> None:
    """Append the inner product of `a[a_rows[i]]` and `b[b_rows[i]]` for each `i`."""
    task_pairs = larger(ELEMENTS_PER_TASK // a.shape[1], 1)
    program.launch(_product_task, ceil_div(result.size, task_pairs), a, a_rows, b, b_rows, result, task_pairs)


def _grouped(program: Program, bags: Buffer, count: int, width: int) -> _Groups:
    edges, positions = Buffer.dense((count + 1,), I64), Buffer.dense(bags.shape, I64)
    loops.fill_zeros(program, edges)
    program.launch(_sort_task, 1, bags, edges, positions)
    return _Groups(edges, positions, larger(ELEMENTS_PER_TASK // (width * ceil_div(bags.size, count)), 1))


def _sort_task(k: Task, bags: Operand, edges: Operand, positions: Operand) -> None:
    """A counting sort. Whatever is in no bag goes after the last."""
    (size,), (slots,) = bags.shape, edges.shape
    with k.loop(size) as position:
        edges.start[clamped(bags.at(position)[0], slots, False)] += 1
    with k.loop(slots, 1) as bag:
        edges.start[bag] += edges.start[bag - 1]
    with k.loop(size) as done:
        edge = edges.at(clamped(bags.at(size - 1 - done)[0], slots, False))
        edge[0] = place = clamped(edge[0] - 1, size, False)
        positions.start[place] = size - 1 - done


@contextlib.contextmanager
def _each_bag(k: Task, groups: _Groups, count: Index) -> Iterator[tuple[Index, Value, Value]]:
    """Loop over this task's bags. The block receives each, and the stop and start of its sorted positions."""
    first, task_count = part(count, groups.task_bags, k.number)
    with k.loop(first + task_count, first) as bag:
        yield bag, groups.edges.start[bag + 1], groups.edges.start[bag]


def _row(indices: Operand, position: Index, table: Operand) -> Value:
    return clamped(indices.at(position)[0], table.shape[0], False)


def _sum_task(k: Task, groups: _Groups, table: Operand, indices: Operand, scales: Operand, result: Operand) -> None:
    dtype = table.start.dtype
    lanes = _VECTORS * k.lanes(dtype)
    with _each_bag(k, groups, result.shape[0]) as (bag, stop, start):
        for column, count in k.spans(result.shape[1], lanes):
            total = k.variable(k.constant(0, Type(dtype, lanes)))
            with k.loop(stop, start) as member:
                position = clamped(groups.positions.start[member], indices.shape[0], False)
                values = (table.at(_row(indices, position, table)) + column).load(lanes, count)
                total.value = multiply_add(values, scales.at(position)[0], total.value)
            (result.at(bag) + column).store(total.value, count)


def _argmax_task(k: Task, groups: _Groups, table: Operand, indices: Operand, result: Operand) -> None:
    dtype = table.start.dtype
    lanes = k.lanes(dtype)
    with _each_bag(k, groups, result.shape[0]) as (bag, stop, start):
        for column, count in k.spans(result.shape[1], lanes):
            best, winner = (k.variable(k.constant(0, Type(kind, lanes))) for kind in (dtype, I64))
            with k.loop(stop, start) as member:
                row = _row(indices, clamped(groups.positions.start[member], indices.shape[0], False), table)
                values = (table.at(row) + column).load(lanes, count)
                is_new = (~(values <= best.value) & (best.value == best.value)) | (k.index(member) == start)
                best.value, winner.value = select(is_new, values, best.value), select(is_new, row, winner.value)
            (result.at(bag) + column).store(winner.value, count)


def _product_task(
    k: Task, a: Operand, a_rows: Operand, b: Operand, b_rows: Operand, result: Operand, task_pairs: Index
) -> None:
    dtype = a.start.dtype
    lanes = k.lanes(dtype)
    first, pairs = part(result.shape[0], task_pairs, k.number)
    with k.loop(first + pairs, first) as pair:
        x, y = a.at(_row(a_rows, pair, a)), b.at(_row(b_rows, pair, b))
        total = k.variable(k.constant(0, Type(dtype, lanes)))
        for column, count in k.spans(a.shape[1], lanes):
            total.value = multiply_add((x + column).load(lanes, count), (y + column).load(lanes, count), total.value)
        result.at(pair).store(fold_lanes(total.value, operator.add))
