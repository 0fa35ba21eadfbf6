"""Max pooling over boxes whose bounds are data, which serves three axes, adaptive windows and random ones."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tenon.algebra.varying import larger
from tenon.codegen.language import part
from tenon.codegen.values import Index, Type, ceil_div, greatest, least, select
from tenon.kernels.buffer import Buffer
from tenon.kernels.program import Operand, Program, Task, unravel

_ELEMENTS_PER_TASK = 1 << 13


def lowest(dtype: np.dtype[Any]) -> Any:
    """Return the value of `dtype` that no other is below."""
    return int(np.iinfo(dtype).min) if dtype.kind in "iu" else -math.inf


def box_max(
    program: Program, x: Buffer, bounds: Sequence[Buffer], gaps: Sequence[int], values: Buffer, places: Buffer
) -> None:
    """Append the maximum of each box of `x`, and its position. Bounds are cut down to the input before use."""
    lines = math.prod(values.shape[:3])
    task_lines = larger(_ELEMENTS_PER_TASK * lines // larger(x.size, values.size), 1)
    program.launch(_box_max_task, ceil_div(lines, task_lines), x, bounds, gaps, values, places, task_lines)


def _box_max_task(
    k: Task,
    x: Operand,
    bounds: Sequence[Operand],
    gaps: Sequence[Index],
    values: Operand,
    places: Operand,
    task_lines: Index,
) -> None:
    planes, depth, height, width = values.shape
    first_line, line_count = part(planes * depth * height, task_lines, k.number)
    with k.loop(line_count) as line:
        plane, *outer = unravel(first_line + line, (planes, depth, height))
        with k.loop(width) as last:
            box = [*outer, last]
            starts = [greatest(bounds[2 * axis].at(plane, at).load(), 0) for axis, at in enumerate(box)]
            stops = [least(bounds[2 * axis + 1].at(plane, at).load(), x.shape[axis + 1]) for axis, at in enumerate(box)]
            best, best_place = k.variable(k.constant(lowest(x.start.dtype), Type(x.start.dtype))), k.variable(-1)
            with contextlib.ExitStack() as nest:
                layer, row, column = (
                    nest.enter_context(k.loop(*span)) for span in zip(stops, starts, gaps, strict=True)
                )
                seen = x.at(plane, layer, row, column).load()
                wins = (seen > best.value) | (seen != seen) | (best_place.value < 0)
                best.value = select(wins, seen, best.value)
                best_place.value = select(wins, (layer * x.shape[2] + row) * x.shape[3] + column, best_place.value)
            values.at(plane, *box).store(best.value)
            places.at(plane, *box).store(best_place.value)
