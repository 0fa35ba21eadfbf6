"""Winograd's 3x3 convolution and its weight gradient, in up to a quarter of the multiplications (Lavin and Gray, 2016).

A convolution multiplies polynomials, and a product is known from its values at a few points. So each tile of the image
and each filter is evaluated at those points along both axes; one matrix product per point sums over the channels; and
the results are interpolated back into a tile of the output.

It rounds differently from the direct sum, and a NaN or an infinity reaches its whole tile. `TENON_WINOGRAD=0` turns it
off. Images are channels-last, and filters `(3, 3, channels, filters)`.
"""

from __future__ import annotations

import functools
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from tenon.codegen.halves import computed
from tenon.codegen.language import part
from tenon.codegen.values import F32, I32, Index, Value, ceil_div, greatest, least, multiply_add, select
from tenon.kernels import loops, pairs
from tenon.kernels.buffer import Buffer
from tenon.kernels.contraction import contract
from tenon.kernels.formula import Fused, feed
from tenon.kernels.lines import Slides
from tenon.kernels.program import Operand, Program, Task, unravel

# For each side of an output tile. These points round far less than the usual 1 and 2, and are exact in binary.
_POINTS = {2: (0, 1, -1), 4: (0, Fraction(5, 8), Fraction(-5, 8), Fraction(3, 2), Fraction(-3, 2))}

# Costs, in multiplications of a large product.
_PER_TRANSFORMED = 14  # An element that a transform writes and a product reads, or the reverse.
_PER_WEIGHT_READ = 6  # A weight that comes from memory for one product.
_LEAST_GAIN = 1.15

_ELEMENTS_PER_TASK = 1 << 14
_ELEMENTS_PER_PASS = 1 << 20  # Of transformed images, so that they stay in cache between the three steps.

_Matrix = tuple[tuple[float, ...], ...]


@dataclass(frozen=True)
class Scheme:
    """The transforms for output tiles of one `side`. Each matrix has a row for each point."""

    side: int
    image: _Matrix
    filter: _Matrix
    output: _Matrix

    @property
    def points(self) -> int:
        """The number of points along one axis."""
        return self.side + 2

    def grid(self, image: Buffer) -> tuple[int, int]:
        """Return how many tiles cover an output's height and width."""
        return ceil_div(image.shape[1], self.side), ceil_div(image.shape[2], self.side)


def choose(program: Program, slides: Slides, x: Buffer, output: Buffer, are_filters_steady: bool) -> Scheme | None:
    """Return the scheme that should be fastest for a convolution of one group, or None if the direct sum should be."""
    is_3x3 = [(slide.taps, slide.stride, slide.gap) for slide in slides] == [(3, 1, 1)] * 2
    if not is_3x3 or computed(x.dtype) != F32 or os.environ.get("TENON_WINOGRAD", "").strip() == "0":
        return None
    channels, filters = x.shape[-1], output.shape[-1]
    per_weight = _PER_WEIGHT_READ + (0 if are_filters_steady else 3 * _PER_TRANSFORMED)

    def cost(scheme: Scheme) -> int:
        tiles = output.shape[0] * math.prod(scheme.grid(output))
        per_point = channels * filters * (tiles + per_weight) + _PER_TRANSFORMED * tiles * (channels + filters)
        return scheme.points**2 * per_point

    best = min(map(_scheme, _POINTS), key=cost)
    direct = 9 * channels * (output.size + filters * _PER_WEIGHT_READ)
    if pairs.can_pair(program, x):  # The transforms would magnify bfloat16's rounding, so they stay in float32.
        direct //= 2
    return best if cost(best) * _LEAST_GAIN < direct else None


def correlate(program: Program, scheme: Scheme, x: Buffer, filters: Buffer, slides: Slides, epilogue: Fused) -> None:
    """Append `epilogue` of the cross-correlation of `x` with `filters`."""
    output, (channels, count) = epilogue.outputs[0], filters.shape[-2:]

    def transform_filters() -> Buffer:
        as_images = loops.in_order(program, filters).permute((2, 0, 1, 3))
        return _evaluate(program, scheme.filter, as_images, (1, 1), 0, (0, 0))

    at_points, grid = program.derive(filters, scheme, transform_filters), scheme.grid(output)
    per_image = scheme.points**2 * math.prod(grid) * (channels + count)
    # A pass must be long enough to pay for reading all the filters again.
    images = ceil_div(
        output.shape[0], max(output.shape[0] * per_image // max(_ELEMENTS_PER_PASS, 4 * at_points.size), 1)
    )
    for first in range(0, output.shape[0], images):
        some = functools.partial(Buffer.slice, axis=0, start=first, size=min(images, output.shape[0] - first))
        tiles = _evaluate(program, scheme.image, some(x), grid, scheme.side, [slide.origin for slide in slides])
        products = _new_points(scheme.points, tiles.shape[1], count)
        contract(program, tiles, at_points, Fused.storing(products), 1, 1, is_b_reused=images < output.shape[0])
        _interpolate(program, scheme.output, products, grid, epilogue.map(some))


def weight_grad(program: Program, scheme: Scheme, grad: Buffer, x: Buffer, slides: Slides, filters: Buffer) -> None:
    """Append the gradient of `correlate` for its filters."""
    grid = scheme.grid(grad)
    tiles = _evaluate(program, scheme.image, x, grid, scheme.side, [slide.origin for slide in slides])
    grads = _evaluate(program, scheme.output, grad, grid, scheme.side, (0, 0))
    products = _new_points(scheme.points, *filters.shape[-2:])
    contract(program, tiles.permute((0, 2, 1)), grads, Fused.storing(products), 1, 1)
    _interpolate(program, scheme.filter, products, (1, 1), Fused.storing(filters.permute((2, 0, 1, 3))))


@functools.cache
def _scheme(side: int) -> Scheme:
    """Toom and Cook's construction. The last point is infinity, where a polynomial is its leading coefficient."""
    points = _POINTS[side]
    others = [[other for other in points if other != point] for point in points]
    scales = [math.prod(point - other for other in rest) for point, rest in zip(points, others, strict=True)]

    def powers(count: int, divisors: Sequence[Fraction | int]) -> _Matrix:
        rows = (
            [point**power / divisor for power in range(count)] for point, divisor in zip(points, divisors, strict=True)
        )
        return *(tuple(map(float, row)) for row in rows), (*[0.0] * (count - 1), 1.0)

    def with_roots(roots: Sequence[Fraction | int]) -> tuple[float, ...]:
        return *map(float, np.poly([float(root) for root in roots])[::-1]), *[0.0] * (len(points) - len(roots))

    return Scheme(side, tuple(map(with_roots, [*others, points])), powers(3, scales), powers(side, [1] * len(points)))


def _new_points(points: int, tiles: int, channels: int) -> Buffer:
    """Return room for `(points * points, tiles, channels)`, with each tile in one piece."""
    return Buffer.dense((points * points, tiles, channels), F32, (1, 0, 2))


def _evaluate(
    program: Program, matrix: _Matrix, image: Buffer, grid: tuple[int, int], step: int, origins: Sequence[int]
) -> Buffer:
    """Return the values at each pair of points of the tiles that start `step` apart. Outside the image are zeros."""
    result = _new_points(len(matrix), image.shape[0] * math.prod(grid), image.shape[-1])
    task_tiles = max(_ELEMENTS_PER_TASK * result.shape[1] // result.size, 1)
    tasks = ceil_div(result.shape[1], task_tiles)
    program.launch(_evaluation_task, tasks, matrix, image, result, grid, step, origins, task_tiles)
    return result


def _interpolate(program: Program, matrix: _Matrix, values: Buffer, grid: tuple[int, int], epilogue: Fused) -> None:
    """Append `epilogue` of the tiles that the transpose of `matrix` gives from their `values`."""
    task_tiles = max(_ELEMENTS_PER_TASK * values.shape[1] // values.size, 1)
    tasks = ceil_div(values.shape[1], task_tiles)
    program.launch(_interpolation_task, tasks, tuple(zip(*matrix, strict=True)), values, epilogue, grid, task_tiles)


def _evaluation_task(
    k: Task,
    matrix: _Matrix,
    image: Operand,
    result: Operand,
    grid: tuple[Index, Index],
    step: Index,
    origins: Sequence[Index],
    task_tiles: Index,
) -> None:
    (_, tiles, channels), lanes, side = result.shape, k.lanes(F32), len(matrix[0])
    first, count = part(tiles, task_tiles, k.number)
    with k.loop(first + count, first) as tile:
        sample, *place = unravel(tile, (None, *grid))
        # Reads outside the image go to its edge, and are then masked.
        offsets, masks = [], []
        for axis in (1, 2):
            wanted = [k.index(place[axis - 1] * step + origins[axis - 1] + i) for i in range(side)]
            nearest = [least(greatest(position, 0), image.shape[axis] - 1) for position in wanted]
            offsets.append([position * image.strides[axis] for position in nearest])
            masks.append([(a != b).to(I32).broadcast(lanes) == 0 for a, b in zip(wanted, nearest, strict=True)])
        for channel, left in k.spans(channels, lanes):
            start, halfway = image.at(sample, 0, 0, channel), []
            for across, is_inside in zip(offsets[1], masks[1], strict=True):
                column = ((start + across + down).load(lanes, left, image.strides[3]) for down in offsets[0])
                column = (select(mask & is_inside, x, 0.0) for mask, x in zip(masks[0], column, strict=True))
                halfway.append(_times(matrix, list(column)))
            for i, row in enumerate(zip(*halfway, strict=True)):
                for j, value in enumerate(_times(matrix, row)):
                    result.at(i * len(matrix) + j, tile, channel).store(value, left)


def _interpolation_task(
    k: Task, matrix: _Matrix, values: Operand, epilogue: Fused, grid: tuple[Index, Index], task_tiles: Index
) -> None:
    (_, tiles, channels), lanes, side, points = values.shape, k.lanes(F32), len(matrix), len(matrix[0])
    first, count = part(tiles, task_tiles, k.number)
    scratch = k.scratch(F32)
    with k.loop(first + count, first) as tile:
        sample, *place = unravel(tile, (None, *grid))
        (top, height), (start, width) = map(part, epilogue.outputs[0].shape[1:3], (side, side), place)
        for channel, left in k.spans(channels, lanes):
            columns = (
                [values.at(i * points + j, tile, channel).load(lanes, left) for i in range(points)]
                for j in range(points)
            )
            halfway = [_times(matrix, column) for column in columns]
            for i, row in enumerate(zip(*halfway, strict=True)):
                for j, value in enumerate(_times(matrix, row)):
                    (scratch + (i * side + j) * lanes).store(value)
            with k.loop(height) as i, k.loop(width) as j:
                value = (scratch + (i * side + j) * lanes).load(lanes)
                feed(k, epilogue, value, [sample, top + i, start + j, channel], left)


def _times(matrix: _Matrix, vector: Sequence[Value]) -> list[Value]:
    """Return `matrix @ vector`, with no work for a zero, and no multiplication for a first 1."""
    results = []
    for row in matrix:
        (factor, total), *rest = sorted(
            (pair for pair in zip(row, vector, strict=True) if pair[0]), key=lambda pair: pair[0] != 1
        )
        total = total if factor == 1 else total * factor
        for factor, x in rest:
            total = total + x if factor == 1 else total - x if factor == -1 else multiply_add(x, factor, total)
        results.append(total)
    return results
