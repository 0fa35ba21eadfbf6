"""Kernels whose addresses come from data. `check` vets the indices into a copy, and the others read only that."""

from __future__ import annotations

from collections.abc import Callable

from tenon.codegen.language import part
from tenon.codegen.values import I32, I64, U64, Index, ceil_div, select
from tenon.kernels import loops
from tenon.kernels.buffer import Buffer
from tenon.kernels.program import Operand, Program, Task, unravel

_ELEMENTS_PER_TASK = 1 << 14
_FEWEST_COLUMNS = 64


def check(
    program: Program, index: Buffer, result: Buffer, size: int, wraps: bool, refusal: Callable[[int], Exception]
) -> None:
    """Append a copy of `index` to the dense `result`, which raises `refusal(i)` at the first `i` out of range."""
    index = loops.in_order(program, index)
    program.launch(_check_task, 1, _flat(index), _flat(result), size, wraps, refusal=refusal)


def take(program: Program, x: Buffer, axis: int, index: Buffer, result: Buffer) -> None:
    """Append a copy of the slices of `x` at the checked `index` to the dense `result`."""
    x = _around(program, x, axis)
    outer, _, inner = x.shape
    task_rows = max(_ELEMENTS_PER_TASK // inner, 1)
    tasks = ceil_div(outer * index.size, task_rows)
    program.launch(_take_task, tasks, x, _flat(index), _flat(result), task_rows, inner == 1)


def put(program: Program, values: Buffer, axis: int, index: Buffer, result: Buffer, accumulate: bool) -> None:
    """Append a write, or an addition, of `values` to the slices of the dense `result` at the checked `index`.

    Tasks share out the columns and never the indices, so repeats are taken in order.
    """
    result = _around(program, result, axis)
    outer, _, inner = result.shape
    task_columns = max(_ELEMENTS_PER_TASK // index.size // _FEWEST_COLUMNS, 1) * _FEWEST_COLUMNS
    values = _flat(loops.in_order(program, values))
    tasks = outer * ceil_div(inner, task_columns)
    program.launch(_put_task, tasks, values, _flat(index), result, task_columns, accumulate, inner == 1)


def _flat(dense: Buffer) -> Buffer:
    return dense.restride((dense.size,), (1,))


def _around(program: Program, x: Buffer, axis: int) -> Buffer:
    """Return `x` with three axes: those before `axis`, `axis`, and those after."""
    after = x.permute(range(axis + 1, len(x.shape))).size
    shape = x.permute(range(axis)).size, x.shape[axis], after
    view = x.reshape(shape) or loops.in_order(program, x).reshape(shape)
    assert view is not None
    return view


def _check_task(k: Task, index: Operand, result: Operand, size: Index, wraps: bool) -> None:
    with k.loop(index.shape[0]) as position:
        given = index.start[position]
        wrapped = select(given < 0, given + size, given) if wraps else given
        with k.when(wrapped.to(U64) >= k.index(size).to(U64)):  # A negative one is huge.
            k.refuse(given.to(I64))
        result.start[position] = wrapped


def _take_task(k: Task, x: Operand, index: Operand, result: Operand, task_rows: Index, is_narrow: bool) -> None:
    (outer, _, inner), (count,) = x.shape, index.shape
    lanes = 1 if is_narrow else k.lanes(I32)
    first_row, row_count = part(outer * count, task_rows, k.number)
    with k.loop(first_row + row_count, first_row) as row:
        plane, position = unravel(row, (outer, count))
        chosen = index.start[position]
        for column, left in k.spans(inner, lanes):
            value = x.at(plane, chosen, column).load(lanes, left, x.strides[2]).broadcast(lanes)
            result.at(row * inner + column).store(value, left)


def _put_task(
    k: Task, values: Operand, index: Operand, result: Operand, task_columns: Index, accumulate: bool, is_narrow: bool
) -> None:
    (outer, _, inner), (count,) = result.shape, index.shape
    lanes = 1 if is_narrow else k.lanes(I32)
    plane, column_group = unravel(k.number, (outer, ceil_div(inner, task_columns)))
    first_column, column_count = part(inner, task_columns, column_group)
    with k.loop(count) as position:
        source = values.at((plane * count + position) * inner + first_column)
        target = result.at(plane, index.start[position], first_column)
        for column, left in k.spans(column_count, lanes):
            value = (source + column).load(lanes, left)
            if accumulate:
                earlier = (target + column).load(lanes, left)
                value = earlier | value if value.dtype.kind == "b" else earlier + value
            (target + column).store(value, left)
