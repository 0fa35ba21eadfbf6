"""Depthwise convolution over one to three axes, restated for the sliding kernels, which take two.

Images are channels-last, and weights are `(*taps, channels)`. A sequence is an image of one row. A volume is a batch of
planes for each tap in depth, whose results add up; its memory must hold zeros in the planes that taps reach beyond it.
"""

from __future__ import annotations

from collections.abc import Iterator

from tenon.codegen.halves import computed
from tenon.kernels import loops, sliding
from tenon.kernels.buffer import Buffer
from tenon.kernels.formula import Fused
from tenon.kernels.lines import Slide, Slides
from tenon.kernels.program import Program

_ONE_ROW = Slide(taps=1, stride=1, gap=1, origin=0)


def correlate(program: Program, x: Buffer, weight: Buffer, slides: Slides, epilogue: Fused) -> None:
    """Append `epilogue` of the convolution of each channel of `x` with its own filter."""
    if len(slides) == 1:
        sliding.depthwise(program, _row(x), weight.split(0, 1), (_ONE_ROW, *slides), epilogue.map(_row))
    elif len(slides) == 2:
        sliding.depthwise(program, x, weight, slides, epilogue)
    else:
        batch, *volume = epilogue.outputs[0].shape
        partial = Buffer.dense((slides[0].taps, *volume), computed(x.dtype))
        for sample in range(batch):
            for tap, planes in enumerate(_planes(x.select(0, sample), slides[0], volume[0])):
                store = Fused.storing(partial.select(0, tap))
                sliding.depthwise(program, planes, weight.select(0, tap), slides[1:], store)
            _add_up(program, partial, epilogue.over(y.select(0, sample) for y in epilogue.operands))


def weight_grad(program: Program, x: Buffer, grad: Buffer, slides: Slides, result: Buffer) -> None:
    """Append the gradient of `correlate` for its weight."""
    if len(slides) == 1:
        sliding.depthwise_weight_grad(program, _row(x), _row(grad), (_ONE_ROW, *slides), result.split(0, 1))
    elif len(slides) == 2:
        sliding.depthwise_weight_grad(program, x, grad, slides, result)
    else:
        partial = Buffer.dense((x.shape[0], *result.shape), computed(x.dtype))
        for sample in range(x.shape[0]):
            own_grad, own_result = grad.select(0, sample), partial.select(0, sample)
            for tap, planes in enumerate(_planes(x.select(0, sample), slides[0], grad.shape[1])):
                sliding.depthwise_weight_grad(program, planes, own_grad, slides[1:], own_result.select(0, tap))
        _add_up(program, partial, Fused.storing(result))


def _row(sequence: Buffer) -> Buffer:
    return sequence.split(1, 1)


def _planes(volume: Buffer, depth: Slide, count: int) -> Iterator[Buffer]:
    """Yield, for each tap in depth, the planes that it sees from `count` positions."""
    for tap in range(depth.taps):
        yield volume.slice(0, depth.origin + tap * depth.gap, count, depth.stride)


def _add_up(program: Program, partial: Buffer, epilogue: Fused) -> None:
    if partial.shape[0] == 1:
        loops.evaluate(program, epilogue.feeding(partial.select(0, 0)))
    else:
        loops.evaluate(program, epilogue.map(lambda y: y.expand(partial.shape)).feeding(partial, "sum"), axes=(0,))
