"""Two-dimensional convolution and pooling, restated for the contraction and sliding kernels.

Arguments are in PyTorch's axis order, and are computed channels-last. The windows of an image are a strided view of
it, so a convolution is a matrix product with no buffer of columns. An input's gradient is a convolution too: one for
each phase of the stride, over the taps that reach that phase.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from tenon.codegen.values import I64, ceil_div
from tenon.kernels import loops, sliding
from tenon.kernels.buffer import Buffer
from tenon.kernels.contraction import contract
from tenon.kernels.formula import Fused
from tenon.kernels.program import COUNTING, Program
from tenon.kernels.sliding import Slide, Slides

CHANNELS_LAST = (0, 2, 3, 1)
FILTERS_LAST = (2, 3, 1, 0)

Margins = tuple[tuple[int, int], ...]


def convolve(program: Program, x: Buffer, weight: Buffer, slides: Slides, groups: int, epilogue: Fused) -> None:
    """Append `epilogue` of the convolution of `x` with `weight`."""
    filters = weight.split(0, groups).permute((0, 3, 4, 2, 1))
    epilogue = epilogue.map(_channels_last)
    margins = _margins(slides, x.shape[2:], epilogue.outputs[0].shape[1:3])
    _correlate(program, _channels_last(x), filters, slides, margins, epilogue)


def convolve_input_grad(
    program: Program, grad: Buffer, weight: Buffer, slides: Slides, groups: int, epilogue: Fused
) -> None:
    """Append `epilogue` of the gradient of `convolve` for its input."""
    filters = weight.split(0, groups).permute((0, 3, 4, 1, 2))
    phases = list(_phases(program, slides, epilogue.map(_channels_last)))
    reaches = [_margins(phase.slides, grad.shape[2:], phase.epilogue.outputs[0].shape[1:3]) for phase in phases]
    margins = tuple((max(r[axis][0] for r in reaches), max(r[axis][1] for r in reaches)) for axis in (0, 1) if reaches)
    for phase in phases:
        reaching = filters
        for axis, taps in enumerate(phase.taps, start=1):
            reaching = reaching.slice(axis, taps.start, len(taps), taps.step)
        _correlate(program, _channels_last(grad), reaching, phase.slides, margins, phase.epilogue)


def convolve_weight_grad(
    program: Program, grad: Buffer, x: Buffer, slides: Slides, groups: int, result: Buffer
) -> None:
    """Append the gradient of `convolve` for its weight. `result` is best in `weight_grad_order`."""
    grad, x = _vectorisable(program, _channels_last(grad)), _channels_last(x)
    if result.shape[:2] == (groups, 1) and sliding.tap_count(slides) <= sliding.MOST_UNROLLED_TAPS:
        sliding.depthwise_weight_grad(program, _vectorisable(program, x), grad, slides, result.permute((2, 3, 0)))
        return
    margins = _margins(slides, x.shape[1:3], grad.shape[1:3])
    windows = _windows(program, x, slides, margins, grad.shape[1:3], groups)
    by_group = result.split(0, groups)
    if sliding.tap_count(slides) == 1:
        seen, store = windows.permute((0, 1, 2, 3, 6)), Fused.storing(by_group.permute((0, 1, 2)))
        contract(program, grad.split(3, groups).permute((3, 4, 0, 1, 2)), seen, store, batch_rank=1, row_rank=1)
    else:
        seen, store = windows.permute((0, 4, 5, 6, 1, 2, 3)), Fused.storing(by_group.permute((0, 3, 4, 2, 1)))
        contract(program, seen, grad.split(3, groups).permute((3, 0, 1, 2, 4)), store, batch_rank=1, row_rank=3)


def weight_grad_order(shape: Sequence[int]) -> tuple[int, ...]:
    """Return the memory order in which `convolve_weight_grad` makes a gradient of `shape`."""
    return (0, 1, 2, 3) if math.prod(shape[2:]) == 1 else FILTERS_LAST


def max_pool(program: Program, x: Buffer, slides: Slides, values: Buffer, places: Buffer | None) -> None:
    """Append each window's maximum and, if wanted, its position in the flattened plane."""
    x = _vectorisable(program, _channels_last(x))
    sliding.max_pool(program, x, slides, _channels_last(values), places and _channels_last(places))


def max_pool_grad(program: Program, grad: Buffer, places: Buffer, slides: Slides, epilogue: Fused) -> None:
    """Append `epilogue` of the gradient of `max_pool`."""
    grad, places = (_vectorisable(program, _channels_last(x)) for x in (grad, places))
    epilogue = epilogue.map(_channels_last)
    shape = epilogue.outputs[0].shape
    numbering = Buffer(COUNTING, I64, shape, (0, shape[2], 1, 0))
    for phase in _phases(program, slides, epilogue):
        sliding.max_pool_grad(
            program, grad, places, phase.slides, _phase_of(numbering, slides, phase.start), phase.epilogue
        )


class _Phase(NamedTuple):
    """The input positions that are congruent to `start`, and the windows of the output's gradient that reach them."""

    start: tuple[int, ...]
    taps: tuple[range, ...]
    slides: tuple[Slide, ...]
    epilogue: Fused


def _phases(program: Program, slides: Slides, epilogue: Fused) -> Iterator[_Phase]:
    """Yield each phase that some tap reaches, and append `epilogue` of zero for the others."""
    sizes = epilogue.outputs[0].shape[1:3]
    for start in itertools.product(*(range(min(s.stride, size)) for s, size in zip(slides, sizes, strict=True))):
        own = epilogue.over(_phase_of(x, slides, start) for x in epilogue.operands)
        taps, backward = zip(*map(_reverse, slides, start), strict=True)
        if all(taps):
            yield _Phase(start, taps, backward, own)
        else:
            loops.evaluate(program, own.feeding(None))


def _reverse(slide: Slide, start: int) -> tuple[range, Slide]:
    """Return the taps that read the inputs `start + i * stride`, last first, and the outputs that they feed."""
    common = math.gcd(slide.stride, slide.gap)
    distance = start - slide.origin
    last = max((tap for tap in range(slide.taps) if (distance - tap * slide.gap) % slide.stride == 0), default=-1)
    taps = range(last, -1, -(slide.stride // common))
    return taps, Slide(len(taps), 1, slide.gap // common, (distance - last * slide.gap) // slide.stride)


def _phase_of(image: Buffer, slides: Slides, start: Sequence[int]) -> Buffer:
    for axis, (slide, first) in enumerate(zip(slides, start, strict=True), start=1):
        image = image.slice(axis, first, ceil_div(image.shape[axis] - first, slide.stride), slide.stride)
    return image


def _correlate(program: Program, x: Buffer, filters: Buffer, slides: Slides, margins: Margins, epilogue: Fused) -> None:
    """`filters` is `(groups, rows, columns, channels, filters)`, and the images are channels-last."""
    groups = filters.shape[0]
    if filters.shape[3:] == (1, 1):
        sliding.depthwise(program, _vectorisable(program, x), filters.permute((1, 2, 0)), slides, epilogue)
        return
    windows = _windows(program, x, slides, margins, epilogue.outputs[0].shape[1:3], groups)
    by_group = epilogue.map(lambda y: y.split(3, groups).permute((3, 0, 1, 2, 4)))
    contract(program, windows, filters, by_group, batch_rank=1, row_rank=3)


def _margins(slides: Slides, sizes: Sequence[int], outputs: Sequence[int]) -> Margins:
    return tuple(slide.margins(size, count) for slide, size, count in zip(slides, sizes, outputs, strict=True))


def _windows(
    program: Program, x: Buffer, slides: Slides, margins: Margins, outputs: Sequence[int], groups: int
) -> Buffer:
    """Return the view `(groups, batch, output row, output column, tap row, tap column, channels)` of the image `x`."""
    image = _padded(program, x, margins).split(3, groups)
    sample, row, column, group, channel = image.strides
    down, across = (replace(s, origin=s.origin + before) for s, (before, _) in zip(slides, margins, strict=True))
    return image.restride(
        (groups, x.shape[0], *outputs, down.taps, across.taps, image.shape[4]),
        (group, sample, row * down.stride, column * across.stride, row * down.gap, column * across.gap, channel),
        skip=row * down.origin + column * across.origin,
    )


def _padded(program: Program, x: Buffer, margins: Margins) -> Buffer:
    """Return the image `x` with zeros around it."""
    if not any(map(any, margins)):
        return _vectorisable(program, x)

    def pad() -> Buffer:
        (top, bottom), (left, right) = margins
        batch, height, width, channels = x.shape
        padded = Buffer.dense((batch, top + height + bottom, left + width + right, channels), x.dtype)
        band = padded.slice(1, top, height)
        loops.copy(program, x, band.slice(2, left, width))
        above, below = padded.slice(1, 0, top), padded.slice(1, top + height, bottom)
        for border in (above, below, band.slice(2, 0, left), band.slice(2, left + width, right)):
            loops.fill_zeros(program, border)
        return padded

    return program.derive(x, margins, pad)


def _channels_last(image: Buffer) -> Buffer:
    return image.permute(CHANNELS_LAST)


def _vectorisable(program: Program, image: Buffer) -> Buffer:
    return image if image.strides[3] == 1 or image.shape[3] == 1 else loops.in_order(program, image)
