"""Kernels that move the elements under a mask to or from a vector.

Each task takes a stretch of the mask. A first pass counts, so that every task knows where its part of the vector is.
"""

from __future__ import annotations

import operator
from collections.abc import Callable

from tenon.codegen.language import part
from tenon.codegen.values import I32, I64, Index, Type, ceil_div, greatest, least, select
from tenon.kernels import loops
from tenon.kernels.buffer import Buffer
from tenon.kernels.indexing import ELEMENTS_PER_TASK
from tenon.kernels.program import Operand, Program, Task
from tenon.kernels.vector_math import fold_lanes


def compress(program: Program, x: Buffer, mask: Buffer, result: Buffer) -> None:
    """Append a copy of the elements of `x` under `mask` to the vector `result`: as many as fit, and then zeros."""
    x, mask = (loops.reshaped(program, each, (each.size,)) for each in (x, mask))
    edges = _edges(program, mask)
    program.launch(_compress_task, edges.size - 1, x, mask, edges, result)
    program.launch(_padding_task, ceil_div(result.size, ELEMENTS_PER_TASK), edges, result)


def refill(
    program: Program, x: Buffer, mask: Buffer, source: Buffer, result: Buffer, refusal: Callable[[int], Exception]
) -> None:
    """Append a copy of `x` with the vector `source` under `mask`. It raises `refusal(count)` if that runs out."""
    x, mask, result = (loops.reshaped(program, each, (each.size,)) for each in (x, mask, result))
    edges = _edges(program, mask)
    program.launch(_supply_task, 1, edges, source.size, refusal=refusal)
    program.launch(_refill_task, edges.size - 1, x, mask, edges, source, result)


def _edges(program: Program, mask: Buffer) -> Buffer:
    """Return how often `mask` holds before each task's stretch, and then in all."""
    edges = Buffer.dense((ceil_div(mask.size, ELEMENTS_PER_TASK) + 1,), I64)
    program.launch(_count_task, edges.size - 1, mask, edges)
    program.launch(_accumulate_task, 1, edges)
    return edges


def _count_task(k: Task, mask: Operand, edges: Operand) -> None:
    lanes = k.lanes(I32)
    first, size = part(mask.shape[0], ELEMENTS_PER_TASK, k.number)
    counts = k.variable(k.constant(0, Type(I32, lanes)))
    for position, left in k.spans(size, lanes):
        holds = mask.at(first + position).load(lanes, left, mask.strides[0])
        counts.value += (holds & k.first_lanes(lanes if left is None else left, lanes)).to(I32)
    edges.start[k.number + 1] = fold_lanes(counts.value, operator.add).to(I64)


def _accumulate_task(k: Task, edges: Operand) -> None:
    edges.start[0] = 0
    with k.loop(edges.shape[0], 1) as task:
        edges.start[task] += edges.start[task - 1]


def _compress_task(k: Task, x: Operand, mask: Operand, edges: Operand, result: Operand) -> None:
    first, size = part(x.shape[0], ELEMENTS_PER_TASK, k.number)
    place, end = k.variable(edges.start[k.number]), least(edges.start[k.number + 1], result.shape[0])
    with k.loop(first + size, first) as position:
        # Write every element and advance past the chosen ones: a branch on the mask could not be predicted.
        with k.when(place.value < end):
            result.at(place.value).store(x.at(position)[0])
        place.value += mask.at(position)[0].to(I64)


def _padding_task(k: Task, edges: Operand, result: Operand) -> None:
    first, size = part(result.shape[0], ELEMENTS_PER_TASK, k.number)
    with k.loop(first + size, greatest(edges.start[edges.shape[0] - 1], first)) as place:
        result.at(place).store(k.index(0).to(result.start.dtype))


def _supply_task(k: Task, edges: Operand, supply: Index) -> None:
    count = edges.start[edges.shape[0] - 1]
    with k.when(count > supply):
        k.refuse(count)


def _refill_task(k: Task, x: Operand, mask: Operand, edges: Operand, source: Operand, result: Operand) -> None:
    first, size = part(x.shape[0], ELEMENTS_PER_TASK, k.number)
    place = k.variable(edges.start[k.number])
    with k.loop(first + size, first) as position:
        is_chosen, offered = mask.at(position)[0], source.at(least(place.value, source.shape[0] - 1))[0]
        result.at(position).store(select(is_chosen, offered, x.at(position)[0]))
        place.value += is_chosen.to(I64)
