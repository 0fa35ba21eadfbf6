"""Windows that slide over each channel apart: depthwise convolution, max pooling, and their gradients.

Images are `(batch, height, width, channels)`. A task takes some whole lines of the output.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator

from tenon.algebra.varying import larger
from tenon.codegen.halves import computed
from tenon.codegen.language import Variable, part
from tenon.codegen.values import I32, Index, Type, ceil_div, multiply_add, select
from tenon.kernels import loops
from tenon.kernels.buffer import Buffer
from tenon.kernels.formula import Fused, feed
from tenon.kernels.lines import Channels, Line, Run, Slides, channel_vectors, runs, tap_count
from tenon.kernels.program import Operand, Program, Task, unravel

_WORK_PER_TASK = 1 << 16
_MOST_PARTS = 64
_LONGEST_RUN = 8  # Enough sums to keep two multipliers busy. Half as many where each output takes two registers.


def depthwise(program: Program, x: Buffer, weight: Buffer, slides: Slides, epilogue: Fused) -> None:
    """Append the convolution of each channel of `x` with its own filter in `weight`, `(rows, columns, channels)`."""
    _launch(program, _depthwise_task, slides, epilogue.outputs[0], x, loops.in_order(program, weight), epilogue)


def max_pool(program: Program, x: Buffer, slides: Slides, values: Buffer, places: Buffer | None) -> None:
    """Append each window's maximum and, if wanted, its position in the flattened plane."""
    _launch(program, _max_pool_task, slides, values, x, values, places)


def max_pool_grad(
    program: Program, grad: Buffer, places: Buffer, slides: Slides, own_places: Buffer, epilogue: Fused
) -> None:
    """Append, for each element, the sum of `grad` over the windows whose entry in `places` is its `own_places`."""
    _launch(program, _max_pool_grad_task, slides, epilogue.outputs[0], grad, places, own_places, epilogue)


def depthwise_weight_grad(program: Program, x: Buffer, grad: Buffer, slides: Slides, result: Buffer) -> None:
    """Append the gradient of `depthwise` for its weight."""
    batch, height, width, channels = grad.shape
    task_lines = larger(_WORK_PER_TASK // (width * channels * tap_count(slides)), ceil_div(batch * height, _MOST_PARTS))
    partial = Buffer.dense((ceil_div(batch * height, task_lines), *result.shape), computed(result.dtype))
    program.launch(_weight_grad_task, partial.shape[0], slides, task_lines, x, grad, partial)
    loops.evaluate(program, Fused.storing(result.expand(partial.shape)).feeding(partial, "sum"), axes=(0,))


def _launch(program: Program, emit: Callable[..., None], slides: Slides, output: Buffer, *arguments: object) -> None:
    batch, height, width, channels = output.shape
    task_lines = larger(_WORK_PER_TASK // (width * channels * tap_count(slides)), 1)
    program.launch(emit, ceil_div(batch * height, task_lines), slides, task_lines, *arguments)


@contextlib.contextmanager
def _lines(k: Task, output: Operand, task_lines: Index) -> Iterator[list[Index]]:
    """Loop over this task's lines of `output`, with the sample and the row of each."""
    batch, height, *_ = output.shape
    first, count = part(batch * height, task_lines, k.number)
    with k.loop(first + count, first) as line:
        yield unravel(line, (batch, height))


def _along(k: Task, output: Operand, lanes: int, longest: int) -> Iterator[tuple[Run, Channels]]:
    for run in runs(k, output.shape[-2], longest):
        for channels in channel_vectors(k, output.shape[-1], lanes):
            yield run, channels


def _filled(k: Task, run: Run, number: float, type: Type) -> list[Variable]:
    return [k.variable(k.constant(number, type)) for _ in range(run.size)]


def depthwise_line(k: Task, line: Line, weight: Operand, epilogue: Fused) -> None:
    """Emit `epilogue`, which ranges over `(width, channels)`, of one line of a depthwise convolution."""
    dtype = weight.start.dtype
    for run, channels in _along(k, epilogue.outputs[0], k.lanes(dtype), _LONGEST_RUN):
        totals = _filled(k, run, 0, Type(dtype, channels.lanes))
        for taps, reads in line.stretches(run, channels):
            weights = [channels.load(weight, *tap) for tap in taps]
            for _, (seen,), uses in reads:
                for output, tap in uses:
                    totals[output].value = multiply_add(seen, weights[tap], totals[output].value)
        own = epilogue.from_position([run.first, channels.first])
        for output, total in enumerate(totals):
            feed(k, own, total.value, [output, 0], channels.present)


def _depthwise_task(k: Task, slides: Slides, task_lines: Index, x: Operand, weight: Operand, epilogue: Fused) -> None:
    with _lines(k, epilogue.outputs[0], task_lines) as (sample, row):
        depthwise_line(k, Line(k, slides, [x.select(sample)], row), weight, epilogue.select(sample, row))


def max_pool_line(k: Task, line: Line, width: Index, values: Operand, places: Operand | None) -> None:
    """Emit one line of the max pooling of an image of `width`."""
    dtype = values.start.dtype
    for run, channels in _along(k, values, k.lanes(dtype), _LONGEST_RUN // 2):
        bests = _filled(k, run, -math.inf, Type(dtype, channels.lanes))
        best_places = _filled(k, run, -1, Type(I32, channels.lanes))
        for _, reads in line.stretches(run, channels):
            for (row, column), (seen,), uses in reads:
                for best, best_place in ((bests[output], best_places[output]) for output, _ in uses):
                    wins = (seen > best.value) | (seen != seen)
                    best.value = select(wins, seen, best.value)
                    if places is not None:
                        place = k.index(row * width + column).to(I32)
                        best_place.value = select(wins | (best_place.value < 0), place, best_place.value)
        for target, results in ((values, bests), (places, best_places)):
            if target is not None:
                start = target.at(run.first, channels.first)
                for output, result in enumerate(results):
                    (start + output * target.strides[0]).store(result.value, channels.present, target.strides[1])


def _max_pool_task(
    k: Task, slides: Slides, task_lines: Index, x: Operand, values: Operand, places: Operand | None
) -> None:
    with _lines(k, values, task_lines) as (sample, row):
        line = Line(k, slides, [x.select(sample)], row)
        max_pool_line(k, line, x.shape[2], values.select(sample, row), places and places.select(sample, row))


def _max_pool_grad_task(
    k: Task, slides: Slides, task_lines: Index, grad: Operand, places: Operand, own_places: Operand, epilogue: Fused
) -> None:
    dtype = grad.start.dtype
    with _lines(k, epilogue.outputs[0], task_lines) as (sample, row):
        line = Line(k, slides, [places.select(sample), grad.select(sample)], row)
        for run, channels in _along(k, epilogue.outputs[0], k.lanes(dtype), _LONGEST_RUN // 2):
            own = [k.index(own_places.at(sample, row, run.first + output)).to(I32) for output in range(run.size)]
            totals = _filled(k, run, 0, Type(dtype, channels.lanes))
            for _, reads in line.stretches(run, channels):
                for _, (place, share), uses in reads:
                    for output, _ in uses:
                        totals[output].value += select(place == own[output], share, 0.0)
            for output, total in enumerate(totals):
                feed(k, epilogue, total.value, [sample, row, run.first + output, channels.first], channels.present)


def _weight_grad_task(k: Task, slides: Slides, task_lines: Index, x: Operand, grad: Operand, partial: Operand) -> None:
    _, height, width, channel_count = grad.shape
    dtype = x.start.dtype
    every_tap = [(row, column) for row in range(slides[0].taps) for column in range(slides[1].taps)]
    # A line at a time, so that each is fetched once for all its channels, and no running sum grows long.
    with _lines(k, grad, task_lines) as (sample, row):
        line = Line(k, slides, [x.select(sample)], row)
        for channels in channel_vectors(k, channel_count, k.lanes(dtype)):
            totals = {tap: k.variable(k.constant(0, Type(dtype, channels.lanes))) for tap in every_tap}
            for run in runs(k, width, _LONGEST_RUN // 2):
                shares = [channels.load(grad, sample, row, run.first + output) for output in range(run.size)]
                for taps, reads in line.stretches(run, channels):
                    for _, (seen,), uses in reads:
                        for total, share in ((totals[taps[tap]], shares[output]) for output, tap in uses):
                            total.value = multiply_add(seen, share, total.value)
            for tap, total in totals.items():
                target = partial.at(k.number, *tap, channels.first)
                with k.when(sample * height + row != k.number * task_lines):
                    total.value += target.load(channels.lanes, channels.present)
                target.store(total.value, channels.present)
