"""Kernels that carry a state along one axis: running sums, products and extremes, and linear recurrences."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tenon.algebra.varying import larger
from tenon.codegen.language import part
from tenon.codegen.values import F64, I64, Index, Value, ceil_div, select
from tenon.kernels import loops
from tenon.kernels.buffer import Buffer
from tenon.kernels.program import Operand, Program, Task, unravel

_ELEMENTS_PER_TASK = 1 << 14
_COLUMNS = 16  # A cache line of float32, which is also enough independent sums to hide their latency.


class Rule(NamedTuple):
    """How a scan's state, which has a part for each output, starts from the first inputs and takes in the next."""

    start: Callable[..., Sequence[Value]]
    step: Callable[..., Sequence[Value]]


def _wide(x: Value) -> Value:
    return x.to(F64) if x.dtype.kind == "f" else x


def _extreme(replaces: Callable[[Value, Value], Value]) -> Rule:
    def step(position: Value, best: Value, where: Value, x: Value) -> Sequence[Value]:
        is_new = replaces(x, best) | (x != x)
        return select(is_new, x, best), select(is_new, position, where)

    return Rule(lambda x: [x, x.kernel.index(0).broadcast(x.lanes)], step)


SUM = Rule(lambda x: [_wide(x)], lambda position, total, x: [total + _wide(x)])
PRODUCT = Rule(lambda x: [_wide(x)], lambda position, total, x: [total * _wide(x)])
RECURRENCE = Rule(
    lambda factor, term: [_wide(term)], lambda position, y, factor, term: [_wide(factor) * y + _wide(term)]
)
LARGEST, SMALLEST = _extreme(lambda x, best: x >= best), _extreme(lambda x, best: x <= best)


def scan(program: Program, rule: Rule, axis: int, inputs: Sequence[Buffer], outputs: Sequence[Buffer]) -> None:
    """Append a scan of `inputs` along `axis`, which stores each state in the dense `outputs`."""
    sources, targets = ([loops.around(program, x, range(axis, axis + 1)) for x in each] for each in (inputs, outputs))
    outer, length, inner = targets[0].shape
    lines, lanes = outer * ceil_div(inner, _COLUMNS), 1 if inner == 1 else _COLUMNS
    task_lines = larger(_ELEMENTS_PER_TASK // (length * lanes), 1)
    program.launch(_task, ceil_div(lines, task_lines), rule, sources, targets, task_lines, inner == 1)


def _task(
    k: Task, rule: Rule, inputs: Sequence[Operand], outputs: Sequence[Operand], task_lines: Index, is_narrow: bool
) -> None:
    (outer, length, inner), lanes = outputs[0].shape, 1 if is_narrow else _COLUMNS
    groups = ceil_div(inner, lanes)
    first_line, line_count = part(outer * groups, task_lines, k.number)
    with k.loop(first_line + line_count, first_line) as line:
        plane, group = unravel(line, (outer, groups))
        first_column, width = part(inner, lanes, group)
        for _, count in k.spans(width, lanes, is_even=is_narrow):

            def read(position: Index, count: Any = count) -> list[Value]:
                places = ((x.at(plane, position, first_column), x.strides[2]) for x in inputs)
                return [place.load(lanes, count, stride).broadcast(lanes) for place, stride in places]

            def write(position: Index, state: Sequence[Value], count: Any = count) -> None:
                for output, value in zip(outputs, state, strict=True):
                    output.at(plane, position, first_column).store(value.to(output.start.dtype), count)

            write(0, first := rule.start(*read(0)))
            state = [k.variable(value) for value in first]
            with k.loop(length, 1) as position:
                following = rule.step(k.index(position).to(I64), *(each.value for each in state), *read(position))
                write(position, following)
                for each, value in zip(state, following, strict=True):
                    each.value = value
