"""Depthwise convolution of bytes, with vectors along the channels and a filter's taps held in registers."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass

from tenon.codegen.language import part
from tenon.codegen.values import I32, Index, Type, ceil_div
from tenon.kernels import loops
from tenon.kernels.buffer import Buffer
from tenon.kernels.formula import Fused, feed
from tenon.kernels.integer_dots import Dot
from tenon.kernels.program import Operand, Program, Task, unravel

_WORK_PER_TASK = 1 << 17


@dataclass(frozen=True)
class _Filter:
    dot: Dot
    taps: tuple[int, ...]


def correlate(program: Program, dot: Dot, windows: Buffer, weight: Buffer, epilogue: Fused) -> None:
    """Append `epilogue` of each window's sum.

    `windows` is `(channels, batch, *outputs, *taps, 1)` over a `padded` image, and `weight` is `(channels, *taps, 1)`.
    """
    *outer, width, channels = epilogue.outputs[0].shape
    taps = weight.shape[1:-1]
    windows, weight = (x.permute((*range(1, len(x.shape) - 1), 0)) for x in (windows, weight))
    task_lines = max(_WORK_PER_TASK // (width * channels * math.prod(taps)), 1)
    arguments = _Filter(dot, taps), windows, loops.in_order(program, weight), epilogue, task_lines
    program.launch(_task, ceil_div(math.prod(outer), task_lines), *arguments)


def _task(k: Task, kind: _Filter, windows: Operand, weight: Operand, epilogue: Fused, task_lines: Index) -> None:
    *outer, width, channels = epilogue.outputs[0].shape
    dot, lanes, taps = kind.dot, k.lanes(I32), list(itertools.product(*map(range, kind.taps)))
    first_line, line_count = part(math.prod(outer), task_lines, k.number)
    with k.loop(line_count) as line:
        indices = unravel(first_line + line, outer)
        for channel, count in k.spans(channels, lanes):
            weights = [dot.alone(weight.at(*tap, channel).load(lanes, count), is_weight=True) for tap in taps]
            with k.loop(width) as column:
                total = k.constant(0, Type(I32, lanes))
                for tap, own in zip(taps, weights, strict=True):
                    seen = windows.at(*indices, column, *tap, channel).load(lanes)  # The image has slack at its end.
                    total = dot.add(total, dot.alone(seen, is_weight=False), own)
                feed(k, epilogue, total, [*indices, column, channel], count)
