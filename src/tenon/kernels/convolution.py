"""Convolution over any number of axes, and pooling over two, restated for the contraction and sliding kernels.

Arguments are in PyTorch's axis order, and are computed channels-last. The windows of an image are a strided view of
it, so a convolution is a matrix product with no buffer of columns. An input's gradient is a convolution too: one for
each phase of the stride, over the taps that reach that phase.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tenon.algebra.varying import larger
from tenon.codegen.values import I64, ceil_div
from tenon.kernels import chain, depthwise, loops, pairs, sliding, winograd
from tenon.kernels.buffer import Buffer
from tenon.kernels.contraction import contract
from tenon.kernels.formula import Fused
from tenon.kernels.lines import MOST_UNROLLED_TAPS, Slide, Slides, tap_count
from tenon.kernels.program import COUNTING, Program
from tenon.kernels.windows import Margins, by_group, margins_of, windows_of

CHANNELS_LAST = (0, 2, 3, 1)


def channels_last(ndim: int) -> tuple[int, ...]:
    """Return the memory order in which images of `ndim` axes are computed."""
    return (0, *range(2, ndim), 1)


def convolve(program: Program, x: Buffer, weight: Buffer, slides: Slides, groups: int, epilogue: Fused) -> None:
    """Append `epilogue` of the convolution of `x` with `weight`."""
    x, epilogue = _channels_last(x), epilogue.map(_channels_last)
    _correlate(program, x, _filters(weight, groups), slides, margins_of(x, slides, _extent(epilogue)), epilogue)


class Layer(NamedTuple):
    """A convolution in a chain, or with no `weight` a max pooling."""

    x: Buffer
    weight: Buffer | None
    slides: Slides
    epilogue: Fused


def convolve_chain(program: Program, before: Layer | None, middle: Layer, after: Layer | None) -> None:
    """Append a depthwise convolution or a pooling, and the convolutions of one group that feed and follow it."""

    def dense(layer: Layer) -> chain.Dense:
        assert layer.weight is not None
        x, epilogue = _channels_last(layer.x), layer.epilogue.map(_channels_last)
        margins = margins_of(x, layer.slides, _extent(epilogue))
        windows = windows_of(_padded(program, x, margins), layer.slides, margins, _extent(epilogue))
        return chain.Dense(windows, _filters(layer.weight, 1).select(0, 0), epilogue)

    x = _vectorisable(program, _channels_last(middle.x))
    taps = middle.weight and loops.in_order(program, middle.weight.permute((2, 3, 0)))
    sliding_layer = chain.Middle(x, middle.slides, taps, middle.epilogue.map(_channels_last))
    chain.run(program, before and dense(before), sliding_layer, after and dense(after))


def convolve_input_grad(
    program: Program, grad: Buffer, weight: Buffer, slides: Slides, groups: int, epilogue: Fused
) -> None:
    """Append `epilogue` of the gradient of `convolve` for its input."""
    grad, phases = _channels_last(grad), list(_phases(program, slides, epilogue.map(_channels_last)))
    reaches = [margins_of(grad, phase.slides, _extent(phase.epilogue)) for phase in phases]
    margins = tuple((max(r[0] for r in axis), larger(0, *[r[1] for r in axis])) for axis in zip(*reaches, strict=True))
    for phase in phases:
        reaching = _filters(weight, groups, is_transposed=True)
        for axis, taps in enumerate(phase.taps, start=1):
            reaching = reaching.slice(axis, taps.start, len(taps), taps.step)
        _correlate(program, grad, reaching, phase.slides, margins, phase.epilogue)


def convolve_weight_grad(
    program: Program, grad: Buffer, x: Buffer, slides: Slides, groups: int, result: Buffer
) -> None:
    """Append the gradient of `convolve` for its weight. `result` is best in `weight_grad_order`."""
    grad, x, rank = _vectorisable(program, _channels_last(grad)), _channels_last(x), len(slides)
    margins = margins_of(x, slides, grad.shape[1:-1])
    is_unrolled = tap_count(slides[-2:]) <= MOST_UNROLLED_TAPS
    if result.shape[:2] == (groups, 1) and rank <= 3 and is_unrolled:
        depthwise.weight_grad(
            program, _for_depthwise(program, x, margins), grad, slides, result.permute((*range(2, rank + 2), 0))
        )
        return
    if groups == 1 and (scheme := winograd.choose(program, slides, x, grad, are_filters_steady=False)):
        winograd.weight_grad(program, scheme, grad, _vectorisable(program, x), slides, _filters(result, 1).select(0, 0))
        return
    if pairs.can_pair(program, x) and x.shape[0] > 1:  # Samples pair up, since every tap sees them alike.
        x, grad = (pairs.paired(program, image, 0) for image in (_padded(program, x, margins), grad))
    else:
        x, grad = _padded(program, pairs.widened(program, x), margins), pairs.widened(program, grad)
    windows = by_group(windows_of(x, slides, margins, grad.shape[1:-1]), groups)
    pixels, taps, channel = range(1, rank + 2), range(rank + 2, 2 * rank + 2), 2 * rank + 2
    grad = by_group(grad, groups)
    if tap_count(slides) == 1:
        seen, store = windows.permute((0, *pixels, channel)), Fused.storing(result.split(0, groups).permute((0, 1, 2)))
        contract(program, grad.permute((0, -1, *pixels)), seen, store, batch_rank=1, row_rank=1)
    else:
        seen, store = windows.permute((0, *taps, channel, *pixels)), Fused.storing(_filters(result, groups))
        contract(program, seen, grad, store, batch_rank=1, row_rank=rank + 1)


def weight_grad_order(shape: Sequence[int]) -> tuple[int, ...]:
    """Return the memory order in which `convolve_weight_grad` makes a gradient of `shape`."""
    return tuple(range(len(shape))) if math.prod(shape[2:]) == 1 else (*range(2, len(shape)), 1, 0)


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
    sizes = _extent(epilogue)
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
    """`filters` is `(groups, *taps, channels, filters)`, and the images are channels-last."""
    groups = filters.shape[0]
    if filters.shape[-2:] == (1, 1) and len(slides) <= 3:
        taps = filters.permute((*range(1, len(slides) + 1), 0))
        depthwise.correlate(program, _for_depthwise(program, x, margins), taps, slides, epilogue)
        return
    if groups == 1 and (scheme := winograd.choose(program, slides, x, epilogue.outputs[0], filters.memory.steady)):
        winograd.correlate(program, scheme, _vectorisable(program, x), filters.select(0, 0), slides, epilogue)
        return
    if pairs.can_pair(program, x) and filters.shape[-2] % 2 == 0:
        channel = len(slides) + 1
        x, filters = (pairs.paired(program, each, channel) for each in (_padded(program, x, margins), filters))
    else:
        x = _padded(program, pairs.widened(program, x), margins)
    windows = by_group(windows_of(x, slides, margins, _extent(epilogue)), groups)
    contract(program, windows, filters, epilogue.map(lambda y: by_group(y, groups)), 1, row_rank=len(slides) + 1)


def _filters(weight: Buffer, groups: int, is_transposed: bool = False) -> Buffer:
    """Return a weight as `(groups, *taps, channels, filters)`, or with the last two swapped."""
    taps = range(3, len(weight.shape) + 1)
    return weight.split(0, groups).permute((0, *taps, *((1, 2) if is_transposed else (2, 1))))


def _for_depthwise(program: Program, x: Buffer, margins: Margins) -> Buffer:
    """Return the image `x` as `depthwise` reads it: a volume has zeros before and after its planes."""
    if len(margins) < 3:
        return _vectorisable(program, x)
    return _padded(program, x, (margins[0], (0, 0), (0, 0))).slice(1, margins[0][0], x.shape[1])


def _extent(epilogue: Fused) -> tuple[int, ...]:
    return epilogue.outputs[0].shape[1:-1]


def _padded(program: Program, x: Buffer, margins: Margins) -> Buffer:
    """Return the image `x` with zeros around it."""
    if not any(map(any, margins)):
        return _vectorisable(program, x)

    def pad() -> Buffer:
        sizes = (size + sum(margin) for size, margin in zip(x.shape[1:-1], margins, strict=True))
        inside = padded = Buffer.dense((x.shape[0], *sizes, x.shape[-1]), x.dtype)
        for axis, (before, after) in enumerate(margins, start=1):
            loops.fill_zeros(program, inside.slice(axis, 0, before))
            loops.fill_zeros(program, inside.slice(axis, before + x.shape[axis], after))
            inside = inside.slice(axis, before, x.shape[axis])
        loops.copy(program, x, inside)
        return padded

    return program.derive(x, margins, pad)


def _channels_last(image: Buffer) -> Buffer:
    return image.permute(channels_last(len(image.shape)))


def _vectorisable(program: Program, image: Buffer) -> Buffer:
    return image if image.strides[-1] == 1 or image.shape[-1] == 1 else loops.in_order(program, image)
