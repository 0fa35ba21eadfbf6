"""Windows that slide over each channel apart: depthwise convolution, max pooling, and their gradients.

Images are `(batch, height, width, channels)`, and vectors lie along the channels. A tap that falls outside the image is
skipped, so nothing is padded.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from tenon.codegen.halves import computed
from tenon.codegen.language import part
from tenon.codegen.values import I32, U64, Index, Type, Value, ceil_div, multiply_add, select
from tenon.kernels import loops
from tenon.kernels.buffer import Buffer
from tenon.kernels.formula import Fused, feed
from tenon.kernels.program import Operand, Program, Task, unravel

MOST_UNROLLED_TAPS = 49
_WORK_PER_TASK = 1 << 16
_MOST_PARTS = 64


@dataclass(frozen=True)
class Slide:
    """Along one axis, tap `t` of output position `i` reads input position `origin + i * stride + t * gap`."""

    taps: int
    stride: int
    gap: int
    origin: int

    def margins(self, size: int, outputs: int) -> tuple[int, int]:
        """Return how far the taps reach before and after an input of `size`."""
        last = self.origin + (outputs - 1) * self.stride + (self.taps - 1) * self.gap
        return max(-self.origin, 0), max(last + 1 - size, 0)


Slides = Sequence[Slide]


def tap_count(slides: Slides) -> int:
    """Return the number of taps in a window."""
    return math.prod(slide.taps for slide in slides)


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
    task_lines = max(_WORK_PER_TASK // (width * channels * tap_count(slides)), ceil_div(batch * height, _MOST_PARTS))
    partial = Buffer.dense((ceil_div(batch * height, task_lines), *result.shape), computed(result.dtype))
    program.launch(_weight_grad_task, partial.shape[0], slides, task_lines, x, grad, partial)
    loops.evaluate(program, Fused.storing(result.expand(partial.shape)).feeding(partial, "sum"), axes=(0,))


def _launch(program: Program, emit: Callable[..., None], slides: Slides, output: Buffer, *arguments: object) -> None:
    batch, height, width, channels = output.shape
    task_lines = max(_WORK_PER_TASK // (width * channels * tap_count(slides)), 1)
    program.launch(emit, ceil_div(batch * height, task_lines), slides, task_lines, *arguments)


def _positions(
    k: Task, output: Operand, task_lines: Index, lanes: int
) -> Iterator[tuple[list[Index], int, Index | None]]:
    """Loop over this task's share of `output`, yielding the indices, the vector's width and its count of lanes."""
    batch, height, width, channels = output.shape
    first_line, line_count = part(batch * height, task_lines, k.number)
    with k.loop(line_count) as line, k.loop(width) as column:
        pixel = [*unravel(first_line + line, (batch, height)), column]
        # Two registers at a time, which halves the cost of testing the taps.
        for channel, left in k.spans(channels, 2 * lanes):
            if left is None:
                yield [*pixel, channel], 2 * lanes, None
            else:
                for extra, count in k.spans(left, lanes):
                    yield [*pixel, channel + extra], lanes, count


def _taps(k: Task, slides: Slides, x: Operand, pixel: Sequence[Index]) -> Iterator[tuple[list[Index], list[Index]]]:
    """Visit the taps that fall inside `x`, yielding each one's number and position along both axes."""

    def along(axis: int) -> Iterator[tuple[Index, Index]]:
        slide = slides[axis - 1]

        def visit(tap: Index) -> Iterator[tuple[Index, Index]]:
            position = pixel[axis] * slide.stride + (tap * slide.gap + slide.origin)
            with k.when(k.index(position).to(U64) < k.index(x.shape[axis]).to(U64)):  # A negative one is huge.
                yield tap, position

        if tap_count(slides) <= MOST_UNROLLED_TAPS:
            for tap in range(slide.taps):
                yield from visit(tap)
        else:
            with k.loop(slide.taps) as tap:
                yield from visit(tap)

    for row_tap, row in along(1):
        for column_tap, column in along(2):
            yield [row_tap, column_tap], [row, column]


def _load(x: Operand, indices: Sequence[Index], lanes: int, count: Index | None) -> Value:
    return x.at(*indices).load(lanes, count, x.strides[-1]).broadcast(lanes)


def _depthwise_task(k: Task, slides: Slides, task_lines: Index, x: Operand, weight: Operand, epilogue: Fused) -> None:
    dtype = x.start.dtype
    for indices, lanes, count in _positions(k, epilogue.outputs[0], task_lines, k.lanes(dtype)):
        sample, *_, channel = indices
        total = k.variable(k.constant(0, Type(dtype, lanes)))
        for tap, place in _taps(k, slides, x, indices):
            seen = _load(x, [sample, *place, channel], lanes, count)
            total.value = multiply_add(seen, _load(weight, [*tap, channel], lanes, count), total.value)
        feed(k, epilogue, total.value, indices, count)


def _max_pool_task(
    k: Task, slides: Slides, task_lines: Index, x: Operand, values: Operand, places: Operand | None
) -> None:
    dtype = x.start.dtype
    for indices, lanes, count in _positions(k, values, task_lines, k.lanes(dtype)):
        sample, *_, channel = indices
        best, best_place = (
            k.variable(k.constant(-math.inf, Type(dtype, lanes))),
            k.variable(k.constant(-1, Type(I32, lanes))),
        )
        for _, (row, column) in _taps(k, slides, x, indices):
            seen = _load(x, [sample, row, column, channel], lanes, count)
            wins = (seen > best.value) | (seen != seen)
            best.value = select(wins, seen, best.value)
            if places is not None:
                place = k.index(row * x.shape[2] + column).to(I32)
                best_place.value = select(wins | (best_place.value < 0), place, best_place.value)
        for output, result in ((values, best), (places, best_place)):
            if output is not None:
                output.at(*indices).store(result.value, count, output.strides[-1])


def _max_pool_grad_task(
    k: Task, slides: Slides, task_lines: Index, grad: Operand, places: Operand, own_places: Operand, epilogue: Fused
) -> None:
    dtype = grad.start.dtype
    for indices, lanes, count in _positions(k, epilogue.outputs[0], task_lines, k.lanes(dtype)):
        sample, *_, channel = indices
        own_place = k.index(own_places.at(*indices)).to(I32)
        total = k.variable(k.constant(0, Type(dtype, lanes)))
        for _, window in _taps(k, slides, grad, indices):
            place, share = (_load(source, [sample, *window, channel], lanes, count) for source in (places, grad))
            total.value += select(place == own_place, share, 0.0)
        feed(k, epilogue, total.value, indices, count)


def _weight_grad_task(k: Task, slides: Slides, task_lines: Index, x: Operand, grad: Operand, partial: Operand) -> None:
    batch, height, width, channels = grad.shape
    dtype = x.start.dtype
    lanes = k.lanes(dtype)
    first_line, line_count = part(batch * height, task_lines, k.number)
    taps = [(row, column) for row in range(slides[0].taps) for column in range(slides[1].taps)]
    # A line at a time, so that each is fetched once for all its channels, and no running sum grows long.
    with k.loop(line_count) as line:
        sample, row = unravel(first_line + line, (batch, height))
        for channel, count in k.spans(channels, lanes):
            totals = {tap: k.variable(k.constant(0, Type(dtype, lanes))) for tap in taps}
            with k.loop(width) as column:
                share = _load(grad, [sample, row, column, channel], lanes, count)
                for tap, place in _taps(k, slides, x, [sample, row, column]):
                    total = totals[tap[0], tap[1]]
                    total.value = multiply_add(_load(x, [sample, *place, channel], lanes, count), share, total.value)
            for (row_tap, column_tap), total in totals.items():
                target = partial.at(k.number, row_tap, column_tap, channel)
                with k.when(line != 0):
                    total.value += target.load(lanes, count)
                target.store(total.value, count)
