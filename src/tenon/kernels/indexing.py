"""Kernels whose addresses come from data.

`vet` refuses an index that is out of range before anything is written. The other kernels also clamp each index as they
read it, so they stay inside their buffers even if another thread changes it in between.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

from tenon.algebra.varying import larger
from tenon.codegen.language import part
from tenon.codegen.values import I32, I64, U64, Index, Value, ceil_div, greatest, least, select
from tenon.kernels import loops
from tenon.kernels.buffer import Buffer
from tenon.kernels.program import Operand, Program, Task, unravel

ELEMENTS_PER_TASK = 1 << 14
FEWEST_COLUMNS = 64


def vet(program: Program, index: Buffer, size: int, shift: int, refusal: Callable[[int], Exception]) -> None:
    """Append a check that raises `refusal(i)` at an `i` in `index` outside `[-shift, size)`, unless one came before."""
    distinct = index.permute([axis for axis, stride in enumerate(index.strides) if stride])
    distinct = _flat(loops.in_order(program, distinct, distinct.order))

    def check() -> Buffer:
        farthest = Buffer.dense((ceil_div(distinct.size, ELEMENTS_PER_TASK),), U64)
        program.launch(_farthest_task, farthest.size, distinct, farthest, shift)
        program.launch(_verdict_task, 1, distinct, farthest, shift, size, refusal=refusal)
        return farthest

    program.derive(distinct, ("vetted", size, shift), check)  # A gradient's would hold back every write before it.


def settle(program: Program, index: Buffer, result: Buffer, size: int, wraps: bool) -> None:
    """Append a copy of the vetted `index` to the dense `result`, with every element counted from the front."""
    index = _flat(loops.in_order(program, index))
    program.launch(_settle_task, ceil_div(index.size, ELEMENTS_PER_TASK), index, _flat(result), size, wraps)


def take(program: Program, x: Buffer, axes: range, index: Buffer, result: Buffer, wraps: bool) -> None:
    """Append a copy of the slices of `x` at the vetted `index`, along its merged `axes`, to the dense `result`."""
    x, index = loops.around(program, x, axes), _flat(loops.in_order(program, index))
    outer, _, inner = x.shape
    task_rows = larger(ELEMENTS_PER_TASK // inner, 1)
    tasks = ceil_div(outer * index.size, task_rows)
    program.launch(_take_task, tasks, x, index, _flat(result), task_rows, inner == 1, wraps)


def put(
    program: Program, values: Buffer, axes: range, index: Buffer, result: Buffer, accumulate: bool, wraps: bool
) -> None:
    """Append a write, or an addition, of `values` to the slices of the dense `result` that `take` would read.

    Tasks share out the columns and never the indices, so repeats are taken in order.
    """
    result, index = loops.around(program, result, axes), _flat(loops.in_order(program, index))
    outer, _, inner = result.shape
    task_columns = larger(ELEMENTS_PER_TASK // index.size // FEWEST_COLUMNS, 1) * FEWEST_COLUMNS
    values = loops.reshaped(program, values, (outer, index.size, inner))
    tasks = outer * ceil_div(inner, task_columns)
    program.launch(_put_task, tasks, values, index, result, task_columns, accumulate, inner == 1, wraps)


def positions(program: Program, indices: Sequence[Buffer], sizes: tuple[int, ...], result: Buffer) -> None:
    """Append the row-major positions, in a tensor of `sizes`, that vetted `indices` name. They broadcast and wrap."""
    flat = [loops.reshaped(program, index.expand(result.shape), (result.size,)) for index in indices]
    program.launch(_positions_task, ceil_div(result.size, ELEMENTS_PER_TASK), flat, sizes, _flat(result))


def coordinates(program: Program, position: Buffer, sizes: tuple[int, ...], result: Buffer) -> None:
    """Append the indices, in a row-major tensor of `sizes`, of each `position`, as the rows of the dense `result`."""
    position = _flat(loops.in_order(program, position))
    program.launch(_coordinates_task, ceil_div(position.size, ELEMENTS_PER_TASK), position, sizes, _flat(result))


def clamped(given: Value, size: Index, wraps: bool) -> Value:
    """Return an index as a position in `[0, size)`."""
    position = select(given < 0, given + size, given) if wraps else given
    return least(position.to(U64), given.kernel.index(size - 1).to(U64)).to(I64)  # A negative one is huge.


def _flat(dense: Buffer) -> Buffer:
    return dense.restride((dense.size,), (1,))


def _farthest_task(k: Task, index: Operand, farthest: Operand, shift: Index) -> None:
    lanes = k.lanes(I64)
    first, count = part(index.shape[0], ELEMENTS_PER_TASK, k.number)
    found = k.variable(k.index(0).to(U64).broadcast(lanes))
    for position, left in k.spans(count, lanes):
        found.value = greatest((index.at(first + position).load(lanes, left) + shift).to(U64), found.value)
    farthest.start[k.number] = functools.reduce(greatest, [found.value[lane] for lane in range(lanes)])


def _verdict_task(k: Task, index: Operand, farthest: Operand, shift: Index, size: Index) -> None:
    limit = k.index(size + shift).to(U64)
    with k.loop(farthest.shape[0]) as task, k.when(farthest.start[task] >= limit):
        first, count = part(index.shape[0], ELEMENTS_PER_TASK, task)
        with k.loop(first + count, first) as position, k.when((index.start[position] + shift).to(U64) >= limit):
            k.refuse(index.start[position])


def _settle_task(k: Task, index: Operand, result: Operand, size: Index, wraps: bool) -> None:
    lanes = k.lanes(I64)
    first, count = part(index.shape[0], ELEMENTS_PER_TASK, k.number)
    for position, left in k.spans(count, lanes):
        result.at(first + position).store(clamped(index.at(first + position).load(lanes, left), size, wraps), left)


def _take_task(
    k: Task, x: Operand, index: Operand, result: Operand, task_rows: Index, is_narrow: bool, wraps: bool
) -> None:
    (outer, size, inner), (count,) = x.shape, index.shape
    inner, lanes = (1, 1) if is_narrow else (inner, k.lanes(I32))
    first_row, row_count = part(outer * count, task_rows, k.number)
    last_row = first_row + row_count
    with k.loop(ceil_div(last_row, count), first_row // count) as plane:  # So that no row costs a division.
        base = plane * count
        with k.loop(least(last_row - base, count), greatest(first_row - base, 0)) as position:
            source = x.at(plane, clamped(index.start[position], size, wraps))
            for column, left in k.spans(inner, lanes):
                value = (source + column * x.strides[2]).load(lanes, left, x.strides[2]).broadcast(lanes)
                result.at((base + position) * inner + column).store(value, left)


def _put_task(
    k: Task,
    values: Operand,
    index: Operand,
    result: Operand,
    task_columns: Index,
    accumulate: bool,
    is_narrow: bool,
    wraps: bool,
) -> None:
    (outer, size, inner), (count,) = result.shape, index.shape
    lanes = 1 if is_narrow else k.lanes(I32)
    plane, column_group = unravel(k.number, (outer, ceil_div(inner, task_columns)))
    first_column, column_count = (0, 1) if is_narrow else part(inner, task_columns, column_group)
    with k.loop(count) as position:
        target = result.at(plane, clamped(index.start[position], size, wraps), first_column)
        for column, left in k.spans(column_count, lanes):
            source = values.at(plane, position, first_column + column)
            value = source.load(lanes, left, values.strides[2]).broadcast(lanes)
            if accumulate:
                earlier = (target + column).load(lanes, left)
                value = earlier | value if value.dtype.kind == "b" else earlier + value
            (target + column).store(value, left)


def _positions_task(k: Task, indices: tuple[Operand, ...], sizes: tuple[Index, ...], result: Operand) -> None:
    first, count = part(result.shape[0], ELEMENTS_PER_TASK, k.number)
    with k.loop(first + count, first) as row:
        position: Index = 0
        for index, size in zip(indices, sizes, strict=True):
            position = position * size + clamped(index.at(row)[0], size, wraps=True)
        result.start[row] = position


def _coordinates_task(k: Task, position: Operand, sizes: tuple[Index, ...], result: Operand) -> None:
    first, count = part(position.shape[0], ELEMENTS_PER_TASK, k.number)
    with k.loop(first + count, first) as row:
        for axis, along in enumerate(unravel(position.start[row], sizes)):
            result.start[row * len(sizes) + axis] = along
