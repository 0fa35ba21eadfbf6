"""Puts the operands of an integer product in the form that the target's `Dot` reads."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tenon.algebra.varying import larger
from tenon.codegen.language import Pointer, part
from tenon.codegen.values import I8, I32, U64, Index, Type, Value, ceil_div
from tenon.kernels import loops
from tenon.kernels.buffer import Buffer, Memory, dense_strides
from tenon.kernels.formula import FED, INPUT, Formula, Fused, Term, constant
from tenon.kernels.integer_dots import U8, Dot
from tenon.kernels.program import Operand, Program, Task, unravel
from tenon.kernels.relayout import pack_panels
from tenon.kernels.windows import Margins

_SLACK = 64
"""So many elements after a staged image may be read, and are then multiplied by zero or dropped."""
_BYTES_PER_TASK = 1 << 15
_MOST_INTERLEAVED, _INTERLEAVED_PIXELS = 4, 16


def converted(program: Program, x: Buffer, dtype: np.dtype[Any]) -> Buffer:
    """Return the bytes `x` in `dtype`, plus `shift`. The last axis is contiguous."""
    if x.dtype == dtype:
        return x if x.strides[-1] == 1 or x.shape[-1] == 1 else loops.in_order(program, x)

    def convert() -> Buffer:
        terms = [Term(INPUT, x.dtype, (), 0), Term("cast", dtype, (0,))]
        if shift(x.dtype, dtype):
            terms += [constant(np.array(128).astype(dtype)), Term("xor", dtype, (1, 2))]
        result = Buffer.dense(x.shape, dtype)
        loops.evaluate(program, Fused(Formula(tuple(terms), (len(terms) - 1,)), (x,), (result,)))
        return result

    return program.derive(x, dtype, convert)


def shift(old: np.dtype[Any], new: np.dtype[Any]) -> int:
    """Return what must be added to numbers of the dtype `old` for them to fit in `new`."""
    return {(I8, U8): 128, (U8, I8): -128}.get((old, new), 0)


def corrected(program: Program, epilogue: Fused, zero_point: Buffer, offset: int, weight: Buffer) -> Fused:
    """Return `epilogue`, for sums over `x + offset` in place of `x - zero_point`. Its last axis is along the filters.

    The two differ by `(zero_point + offset) * sum(weight)`, which spares the inner loop a subtraction.
    """
    count = len(epilogue.inputs)
    before = [Term(FED, I32), Term(INPUT, I32, (), count), Term(INPUT, I32, (), count + 1)]
    if offset:
        before += [constant(np.array(offset, I32)), Term("add", I32, (2, 3))]
    before += [Term("mul", I32, (1, len(before) - 1))]
    fed = Term("sub", I32, (0, len(before) - 1))
    moved = (
        fed if term.operation == FED else term._replace(arguments=tuple(a + len(before) for a in term.arguments))
        for term in epilogue.formula.terms
    )
    formula = Formula((*before, *moved), tuple(result + len(before) for result in epilogue.formula.results))
    added = (x.expand(epilogue.outputs[0].shape) for x in (_filter_sums(program, weight), zero_point))
    return Fused(formula, (*epilogue.inputs, *added), epilogue.outputs)


def _filter_sums(program: Program, weight: Buffer) -> Buffer:
    def add_up() -> Buffer:
        sums, others = Buffer.dense(weight.shape[:1], I32), range(1, len(weight.shape))
        formula = Formula((Term(INPUT, I8, (), 0), Term("cast", I32, (0,)), Term("sum", I32, (1,))), (2,))
        spread = sums.restride(weight.shape, (1, *[0] * len(others)))
        loops.evaluate(program, Fused(formula, (weight,), (spread,)), others)
        return sums

    return program.derive(weight, "sums", add_up)


def packed(program: Program, dot: Dot, weight: Buffer, run: int, width: int) -> Buffer:
    """Return `(groups, filters, *depth)` as `(panels, groups, lines, steps, width)`, for lines of `run` weights.

    An element is a word of `dot.depth` weights. Zeros fill up the last of each line.
    """

    def pack() -> Buffer:
        groups, filters, *depth = weight.shape
        shape = (groups, filters, math.prod(depth) // run, ceil_div(run, dot.depth))
        rows = loops.in_order(program, weight)
        if run % dot.depth or rows.offset % dot.depth:
            source = loops.reshaped(program, rows, (*shape[:-1], run))
            rows = Buffer.dense((*shape[:-1], shape[-1] * dot.depth), I8)
            loops.fill_zeros(program, rows)
            loops.copy(program, source, rows.slice(3, 0, run))
        words = Buffer(rows.memory, np.dtype(f"u{dot.depth}"), shape, dense_strides(shape), rows.offset // dot.depth)
        return pack_panels(program, words.permute((0, 2, 3, 1)), width)

    return program.derive(weight, (dot, run, width), pack)


@dataclass(frozen=True)
class _Padding:
    offset: int
    planes: int
    """The number of channels, if they lie in planes that are to be interleaved, and otherwise 0."""


def padded(program: Program, x: Buffer, dtype: np.dtype[Any], zero_point: Buffer | None, margins: Margins) -> Buffer:
    """Return the channels-last image `x` as `converted` does, dense, with each sample's `zero_point` or 0 around it."""

    def pad() -> Buffer:
        batch, *sizes, channels = x.shape
        is_planar = x.dtype == dtype and 1 < channels <= _MOST_INTERLEAVED and x.strides[-2] == 1
        source = x if is_planar else converted(program, x, dtype)
        if not (is_planar or source.permute((-2, -1)).is_dense()):
            source = loops.in_order(program, source)
        shape = (batch, *(size + sum(margin) for size, margin in zip(sizes, margins, strict=True)), channels)
        image = Buffer(Memory((math.prod(shape) + _SLACK) * dtype.itemsize), dtype, shape, dense_strides(shape))
        task_lines = larger(_BYTES_PER_TASK // (shape[-2] * channels), 1)
        padding, starts = _Padding(shift(x.dtype, dtype), channels * is_planar), [before for before, _ in margins]
        tasks = ceil_div(math.prod(shape[:-2]), task_lines)
        program.launch(_pad_task, tasks, padding, source, zero_point, image, starts, task_lines)
        return image

    return program.derive(x, (dtype, zero_point, margins), pad)


def _pad_task(
    k: Task,
    padding: _Padding,
    x: Operand,
    zero_point: Operand | None,
    image: Operand,
    starts: Sequence[Index],
    lines: Index,
) -> None:
    *outer, width, channels = image.shape
    first_line, line_count = part(math.prod(outer), lines, k.number)
    with k.loop(line_count) as line:
        sample, *place = unravel(first_line + line, outer)
        zero = k.index(0) if zero_point is None else zero_point.at(sample).load()
        target, filler = image.at(sample, *place), (zero + padding.offset).to(x.start.dtype)
        inner = [position - start for position, start in zip(place, starts, strict=False)]
        is_inside: Any = k.index(0) == 0
        for position, size in zip(inner, x.shape[1:], strict=False):
            is_inside &= k.index(position).to(U64) < k.index(size).to(U64)  # A negative one is huge.
        with k.when(~is_inside):
            _fill(k, target, width * channels, filler)
        with k.when(is_inside):
            start, stop = starts[-1] * channels, (starts[-1] + x.shape[-2]) * channels
            _fill(k, target, start, filler)
            _fill(k, target + stop, width * channels - stop, filler)
            _copy_line(k, padding, x, x.at(sample, *inner), target + start)


def _fill(k: Task, target: Pointer, count: Index, value: Value) -> None:
    lanes = 16 // value.dtype.itemsize
    for start, left in k.spans(count, lanes):
        if left is None:
            (target + start).store(value.broadcast(lanes))
        else:
            with k.loop(left) as extra:
                target[start + extra] = value


def _copy_line(k: Task, padding: _Padding, x: Operand, source: Pointer, target: Pointer) -> None:
    pixels, channels = x.shape[-2:]
    if not padding.planes:
        k.written.add(target.origin)
        k.call("memcpy", Type(U64), target, source, k.index(pixels * channels * source.dtype.itemsize))
        return
    planes, lanes = padding.planes, _INTERLEAVED_PIXELS
    for start, left in k.spans(pixels, lanes):
        if left is None:
            rows = [(source + (min(plane, planes - 1) * x.strides[-1] + start)).load(lanes) for plane in range(4)]
            low, high = (a.shuffle(b, range(2 * lanes)) for a, b in (rows[:2], rows[2:]))
            picks = [plane * lanes + pixel for pixel in range(lanes) for plane in range(planes)]
            (target + start * planes).store(low.shuffle(high, picks))
        else:
            with k.loop(start + left, start) as pixel:
                for plane in range(planes):
                    target[pixel * planes + plane] = source[plane * x.strides[-1] + pixel]
