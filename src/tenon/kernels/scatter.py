"""Kernels that move single elements along one axis, each by an index of its own."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from tenon.algebra.varying import larger, smaller
from tenon.codegen.language import part
from tenon.codegen.values import Index, Value, ceil_div, select
from tenon.kernels.buffer import Buffer, merge_axes
from tenon.kernels.indexing import ELEMENTS_PER_TASK, FEWEST_COLUMNS, clamped
from tenon.kernels.program import Operand, Program, Task, unravel

_ON_NUMBERS: dict[str, Callable[[Value, Value], Value]] = {
    "sum": lambda old, new: old + new,
    "prod": lambda old, new: old * new,
    "amax": lambda old, new: select((new > old) | (new != new), new, old),
    "amin": lambda old, new: select((new < old) | (new != new), new, old),
}


def gather(program: Program, x: Buffer, axis: int, index: Buffer, result: Buffer) -> None:
    """Append a read of `x` into `result`, at each position's vetted `index` along `axis`."""
    _launch(program, x, axis, index, result, None)


def scatter(program: Program, values: Buffer, axis: int, index: Buffer, result: Buffer, combine: str) -> None:
    """Append a write of `values` to the places in `result` that `gather` would read.

    No two tasks share a line along `axis`, so repeats are taken in order.
    """
    _launch(program, result, axis, index, values, combine)


def _launch(program: Program, indexed: Buffer, axis: int, index: Buffer, aligned: Buffer, combine: str | None) -> None:
    """Restate the operands with the axes (rows..., `axis`, columns), and cut those into tasks."""
    size, step = indexed.shape[axis], indexed.strides[axis]
    buffers = [indexed.restride(index.shape, _without(indexed.strides, axis)), index, aligned]
    befores, afters = merge_axes(buffers, range(axis)), merge_axes(buffers, range(axis + 1, len(index.shape)))
    operands = [
        whole.restride(
            (*before.shape, *after.shape[:-1], whole.shape[axis], after.shape[-1]),
            (*before.strides, *after.strides[:-1], whole.strides[axis], after.strides[-1]),
        )
        for whole, before, after in zip(buffers, befores, afters, strict=True)
    ]
    *rows, depth, columns = operands[0].shape
    task_depth = depth if combine else smaller(larger(ELEMENTS_PER_TASK // columns, 1), depth)
    task_columns = smaller(larger(ELEMENTS_PER_TASK // task_depth // FEWEST_COLUMNS, 1) * FEWEST_COLUMNS, columns)
    tile = larger(ELEMENTS_PER_TASK // (task_depth * task_columns), 1), task_depth, task_columns
    tasks = math.prod(map(ceil_div, (math.prod(rows), depth, columns), tile))
    program.launch(_move_task, tasks, *operands, size, step, tile, columns == 1, combine)


def _without(strides: Sequence[int], axis: int) -> list[int]:
    return [0 if along == axis else stride for along, stride in enumerate(strides)]


def _move_task(
    k: Task,
    indexed: Operand,
    index: Operand,
    aligned: Operand,
    size: Index,
    step: Index,
    tile: tuple[Index, ...],
    is_narrow: bool,
    combine: str | None,
) -> None:
    *rows, depth, columns = index.shape
    extents = math.prod(rows), depth, 1 if is_narrow else columns
    tile = (*tile[:2], 1) if is_narrow else tile
    numbers = unravel(k.number, list(map(ceil_div, extents, tile)))
    spans = [(start + count, start) for start, count in map(part, extents, tile, numbers)]
    with k.loop(*spans[0]) as row:
        leading = unravel(row, rows)
        with k.loop(*spans[1]) as position, k.loop(*spans[2]) as column:
            at = *leading, position, column
            place = indexed.at(*at) + clamped(index.at(*at)[0], size, False) * step
            if combine is None:
                aligned.at(*at).store(place[0])
            else:
                value = aligned.at(*at)[0]
                place.store(value if combine == "replace" else _combined(combine, place[0], value))


def _combined(combine: str, old: Value, new: Value) -> Value:
    if old.dtype.kind == "b":
        return old | new if combine in ("sum", "amax") else old & new
    return _ON_NUMBERS[combine](old, new)
