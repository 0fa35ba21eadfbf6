"""Windows that slide over each channel of bytes apart: depthwise convolution and max pooling.

Images are channels-last and `padded`, so every tap lies inside, and a whole vector can be read at any position.
"""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass

from tenon.algebra.varying import larger
from tenon.codegen.language import part
from tenon.codegen.values import I32, Index, Type, ceil_div, greatest
from tenon.kernels import loops
from tenon.kernels.buffer import Buffer
from tenon.kernels.formula import Fused
from tenon.kernels.hoisting import feeder
from tenon.kernels.integer_dots import U8, Dot
from tenon.kernels.integer_staging import padded
from tenon.kernels.lines import MOST_UNROLLED_TAPS, Slides, tap_count
from tenon.kernels.program import Operand, Program, Task, unravel
from tenon.kernels.windows import margins_of, windows_of

_WORK_PER_TASK = 1 << 17


@dataclass(frozen=True)
class _Filter:
    dot: Dot
    taps: tuple[int, ...]


def depthwise(program: Program, dot: Dot, windows: Buffer, weight: Buffer, epilogue: Fused) -> None:
    """Append `epilogue` of the sum of each of `windows`, weighted by `(channels, *taps, 1)`."""
    *outer, width, channels = epilogue.outputs[0].shape
    taps = weight.shape[1:-1]
    weight = loops.in_order(program, weight.permute((*range(1, len(taps) + 1), 0)))
    task_lines = larger(_WORK_PER_TASK // (width * channels * math.prod(taps)), 1)
    tasks = ceil_div(math.prod(outer), task_lines)
    program.launch(_depthwise_task, tasks, _Filter(dot, taps), windows, weight, epilogue, task_lines)


def max_pool(program: Program, x: Buffer, slides: Slides, result: Buffer) -> None:
    """Append the maximum of each window of the uint8 image `x`."""
    batch, *outputs, channels = result.shape
    margins = margins_of(x, slides, outputs)
    windows = windows_of(padded(program, x, U8, None, margins), slides, margins, outputs)
    task_lines = larger(_WORK_PER_TASK // (outputs[1] * channels * tap_count(slides)), 1)
    program.launch(_max_pool_task, ceil_div(batch * outputs[0], task_lines), slides, windows, result, task_lines)


def _depthwise_task(
    k: Task, kind: _Filter, windows: Operand, weight: Operand, epilogue: Fused, task_lines: Index
) -> None:
    *outer, width, channels = epilogue.outputs[0].shape
    dot, lanes, taps = kind.dot, k.lanes(I32), list(itertools.product(*map(range, kind.taps)))
    first_line, line_count = part(math.prod(outer), task_lines, k.number)
    with k.loop(line_count) as line:
        indices = unravel(first_line + line, outer)
        for channel, count in k.spans(channels, lanes):
            weights = [dot.alone(weight.at(*tap, channel).load(lanes, count), is_weight=True) for tap in taps]
            feed = feeder(k, epilogue.select(*indices), channel, lanes, count)
            with k.loop(width) as column:
                total, corner = k.constant(0, Type(I32, lanes)), windows.at(*indices, column) + channel
                for tap, own in zip(taps, weights, strict=True):
                    seen = (corner + windows.offset(tap, len(outer) + 1)).load(lanes)
                    total = dot.add(total, dot.alone(seen, is_weight=False), own)
                feed(total, [column])


def _max_pool_task(k: Task, slides: Slides, windows: Operand, result: Operand, task_lines: Index) -> None:
    batch, height, width, channels = result.shape
    lanes, taps = k.lanes(U8), [slide.taps for slide in slides]
    unrolled = tap_count(slides) if tap_count(slides) <= MOST_UNROLLED_TAPS else 1
    first_line, line_count = part(batch * height, task_lines, k.number)
    with k.loop(line_count) as line, k.loop(width) as column:
        pixel = [*unravel(first_line + line, (batch, height)), column]
        for channel, count in k.spans(channels, lanes):
            best, corner = k.variable(k.constant(0, Type(U8, lanes))), windows.at(*pixel) + channel
            with k.loop(tap_count(slides), step=unrolled) as first:
                for extra in range(unrolled):
                    seen = (corner + windows.offset(unravel(first + extra, taps), len(pixel))).load(lanes)
                    best.value = greatest(seen, best.value)
            result.at(*pixel, channel).store(best.value, count)
