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
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from tenon.algebra.varying import larger, smaller
from tenon.codegen.halves import computed
from tenon.codegen.language import Pointer, part
from tenon.codegen.target import Target
from tenon.codegen.threads import SCRATCH_BYTES
from tenon.codegen.values import F32, Index, ceil_div
from tenon.kernels import loops, pairs, winograd_tiles
from tenon.kernels.buffer import Buffer
from tenon.kernels.contraction import contract
from tenon.kernels.formula import Fused
from tenon.kernels.inner import Weights, multiply, pack_weights
from tenon.kernels.lines import Slides
from tenon.kernels.program import Operand, Program, Task
from tenon.kernels.winograd_tiles import Matrix, Tiling

# For each side of an output tile. These points round far less than the usual 1 and 2, and are exact in binary.
_POINTS = {2: (0, 1, -1), 4: (0, Fraction(5, 8), Fraction(-5, 8), Fraction(3, 2), Fraction(-3, 2))}

# Costs, in multiplications of a large product.
_PER_TRANSFORMED = 14  # An element that a transform writes and a product reads, or the reverse.
_PER_WEIGHT_READ = 6  # A weight that comes from memory for one product.
_LEAST_GAIN = 1.15

_BLOCK_TILES, _LEAST_BLOCKS = 12, 4
_STREAMED_PANELS = 6  # A block's filters may overflow the cache this far, as they are read in order.
_ELEMENTS_PER_TASK = 1 << 14
_ELEMENTS_PER_PASS = 1 << 20  # Of transformed images, so that they stay in cache between the three steps.


@dataclass(frozen=True)
class Scheme:
    """The transforms for output tiles of one `side`. Each matrix has a row for each point."""

    side: int
    image: Matrix
    filter: Matrix
    output: Matrix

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
    per_read = _PER_WEIGHT_READ * max(program.lanes(F32) // 8, 1) ** 2  # Memory has not kept up with wider vectors.
    per_weight = per_read + (0 if are_filters_steady else 3 * _PER_TRANSFORMED)

    def cost(scheme: Scheme) -> int:
        tiles = output.shape[0] * math.prod(scheme.grid(output))
        per_point = channels * filters * (tiles + per_weight) + _PER_TRANSFORMED * tiles * (channels + filters)
        return scheme.points**2 * per_point

    best = min(map(_scheme, _POINTS), key=cost)
    direct = 9 * channels * (output.size + filters * per_read)
    if pairs.can_pair(program, x):  # The transforms would magnify bfloat16's rounding, so they stay in float32.
        return best if cost(best) < direct // 2 + _PER_TRANSFORMED * x.size else None  # Padding and pairing copy `x`.
    return best if cost(best) * _LEAST_GAIN < direct else None


def correlate(program: Program, scheme: Scheme, x: Buffer, filters: Buffer, slides: Slides, epilogue: Fused) -> None:
    """Append `epilogue` of the cross-correlation of `x` with `filters`."""
    output, (channels, count) = epilogue.outputs[0], filters.shape[-2:]

    def transform_filters() -> Buffer:
        as_images = loops.in_order(program, filters).permute((2, 0, 1, 3))
        return _evaluate(program, scheme.filter, as_images, Tiling((1, 1), 0))

    at_points, grid = program.derive(filters, scheme, transform_filters), scheme.grid(output)
    tiling, tile_count = Tiling(grid, scheme.side, [slide.origin for slide in slides]), x.shape[0] * math.prod(grid)
    if program.specialise and (block := _cached_block(program.target, scheme, tile_count, channels, count)):
        columns, panels = pack_weights(program, at_points, block)
        weights = Weights(columns, panels.permute((1, 0, 2, 3)))
        program.launch(_block_task, ceil_div(tile_count, block), scheme, x, tiling, weights, epilogue, block)
        return
    per_image = scheme.points**2 * math.prod(grid) * (channels + count)
    # A pass must be long enough to pay for reading all the filters again.
    images = ceil_div(
        output.shape[0], larger(output.shape[0] * per_image // larger(_ELEMENTS_PER_PASS, 4 * at_points.size), 1)
    )
    for some in _passes(output.shape[0], images):
        tiles = _evaluate(program, scheme.image, some(x), tiling)
        products = _new_points(scheme.points, tiles.shape[1], count)
        contract(program, tiles, at_points, Fused.storing(products), 1, 1, is_b_reused=images < output.shape[0])
        _interpolate(program, scheme.output, products, grid, epilogue.map(some))


def weight_grad(program: Program, scheme: Scheme, grad: Buffer, x: Buffer, slides: Slides, filters: Buffer) -> None:
    """Append the gradient of `correlate` for its filters."""
    grid = scheme.grid(grad)
    per_image = scheme.points**2 * math.prod(grid) * (x.shape[-1] + grad.shape[-1])
    room = max(
        _ELEMENTS_PER_PASS, 8 * scheme.points**2 * math.prod(filters.shape[-2:])
    )  # Each pass reads the sums again.
    images, products = ceil_div(x.shape[0], ceil_div(x.shape[0] * per_image, room)), None
    for some in _passes(x.shape[0], images):
        tiles = _evaluate(program, scheme.image, some(x), Tiling(grid, scheme.side, [slide.origin for slide in slides]))
        grads = _evaluate(program, scheme.output, some(grad), Tiling(grid, scheme.side))
        earlier, products = products, _new_points(scheme.points, *filters.shape[-2:])
        store = Fused.storing(products) if earlier is None else Fused.storing(products).adding(earlier)
        contract(program, tiles.permute((0, 2, 1)), grads, store, 1, 1)
    assert products is not None
    _interpolate(program, scheme.filter, products, (1, 1), Fused.storing(filters.permute((2, 0, 1, 3))))


def _passes(batch: int, images: int) -> Iterator[Callable[[Buffer], Buffer]]:
    """Yield the functions that cut a `batch` into runs of so many `images`."""
    for number in range(ceil_div(batch, images)):
        first = number * images
        yield functools.partial(Buffer.slice, axis=0, start=first, size=smaller(images, batch - first))


@functools.cache
def _scheme(side: int) -> Scheme:
    """Toom and Cook's construction. The last point is infinity, where a polynomial is its leading coefficient."""
    points = _POINTS[side]
    others = [[other for other in points if other != point] for point in points]
    scales = [math.prod(point - other for other in rest) for point, rest in zip(points, others, strict=True)]

    def powers(count: int, divisors: Sequence[Fraction | int]) -> Matrix:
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


def _cached_block(target: Target, scheme: Scheme, tiles: int, channels: int, filters: int) -> int:
    """Return how many tiles a task can take through all three steps in its own cache, or 0 if too few are worth it."""
    touched = scheme.points**2 * (channels * filters + _BLOCK_TILES * (channels + filters)) * F32.itemsize
    fits = touched <= min(_STREAMED_PANELS * target.panel_bytes, SCRATCH_BYTES)
    return _BLOCK_TILES if fits and tiles >= _LEAST_BLOCKS * _BLOCK_TILES else 0


def _evaluate(program: Program, matrix: Matrix, image: Buffer, tiling: Tiling) -> Buffer:
    """Return the values of the tiles at each pair of points."""
    result = _new_points(len(matrix), image.shape[0] * math.prod(tiling.grid), image.shape[-1])
    task_tiles = larger(_ELEMENTS_PER_TASK * result.shape[1] // result.size, 1)
    tasks = ceil_div(result.shape[1], task_tiles)
    program.launch(_evaluation_task, tasks, matrix, image, tiling, result.permute((1, 0, 2)), task_tiles)
    return result


def _interpolate(program: Program, matrix: Matrix, values: Buffer, grid: tuple[int, int], epilogue: Fused) -> None:
    """Append `epilogue` of the tiles that the transpose of `matrix` gives from their `values`."""
    task_tiles = larger(_ELEMENTS_PER_TASK * values.shape[1] // values.size, 1)
    tasks = ceil_div(values.shape[1], task_tiles)
    program.launch(
        _interpolation_task, tasks, _transposed(matrix), values.permute((1, 0, 2)), epilogue, grid, task_tiles
    )


def _evaluation_task(
    k: Task, matrix: Matrix, image: Operand, tiling: Tiling, values: Operand, task_tiles: Index
) -> None:
    first, count = part(values.shape[0], task_tiles, k.number)
    with k.loop(first + count, first) as tile:
        winograd_tiles.evaluate(k, matrix, image, tiling, tile, values.select(tile))


def _interpolation_task(
    k: Task, matrix: Matrix, values: Operand, epilogue: Fused, grid: tuple[Index, Index], task_tiles: Index
) -> None:
    first, count = part(values.shape[0], task_tiles, k.number)
    with k.loop(first + count, first) as tile:
        winograd_tiles.interpolate(k, matrix, values.select(tile), grid, tile, epilogue)


def _block_task(
    k: Task, scheme: Scheme, x: Operand, tiling: Tiling, weights: Weights, epilogue: Fused, block: int
) -> None:
    """All three steps on one `block` of tiles. A short last block multiplies what its scratch happens to hold."""
    points, filters, lanes = scheme.points**2, weights.columns.count, k.lanes(F32)

    def room(start: Pointer, channels: int) -> Operand:
        pitch = ceil_div(channels, lanes) * lanes
        return Operand(start, (block, points, channels), (points * pitch + lanes, pitch, 1))

    def at_point(values: Operand, point: Index, rows: Index) -> Operand:
        return Operand(values.at(0, point), (rows, values.shape[2]), (values.strides[0], 1))

    tiles = room(k.scratch(F32), x.shape[3])
    products = room(tiles.at(block), filters)
    first, count = part(x.shape[0] * math.prod(tiling.grid), block, k.number)
    with k.loop(count) as tile:
        winograd_tiles.evaluate(k, scheme.image, x, tiling, first + tile, tiles.select(tile))
    with k.loop(points) as point:
        store = Fused.storing(at_point(products, point, count))
        multiply(k, at_point(tiles, point, count), weights._replace(panels=weights.panels.select(point)), store)
    with k.loop(count) as tile:
        winograd_tiles.interpolate(
            k, _transposed(scheme.output), products.select(tile), tiling.grid, first + tile, epilogue
        )


def _transposed(matrix: Matrix) -> Matrix:
    return tuple(zip(*matrix, strict=True))
