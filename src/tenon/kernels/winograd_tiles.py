"""The code that takes tiles of an image to their values at Winograd's points, and back.

Values are `(points * points, tiles, channels)`. Tiles are numbered through the batch, a row of the `grid` at a time.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from tenon.codegen.language import Kernel, part
from tenon.codegen.values import F32, I32, Index, Value, greatest, least, multiply_add, select
from tenon.kernels.formula import Fused, feed
from tenon.kernels.lines import Channels, channel_vectors
from tenon.kernels.program import Operand, unravel

Matrix = tuple[tuple[float, ...], ...]


class Tiling(NamedTuple):
    """A `grid` of tiles over each image, `step` apart from `origins`. Outside the image are zeros."""

    grid: tuple[Index, Index]
    step: Index
    origins: Sequence[Index] = (0, 0)


def evaluate(k: Kernel, matrix: Matrix, image: Operand, tiling: Tiling, tile: Index, values: Operand) -> None:
    """Emit `matrix @ tile @ matrix.T` for each channel, into `values` `(points * points, channels)`."""
    lanes, side = k.lanes(F32), len(matrix[0])
    sample, *place = unravel(tile, (None, *tiling.grid))
    top, left = (k.index(at * tiling.step + origin) for at, origin in zip(place, tiling.origins, strict=True))
    image = image.select(sample)

    def transform(load: Callable[[Channels, int, int], Value]) -> None:
        for channels in channel_vectors(k, image.shape[2], lanes):
            halfway = [_times(matrix, [load(channels, i, j) for i in range(side)]) for j in range(side)]
            start = values.at(0, channels.first)
            for i, row in enumerate(zip(*halfway, strict=True)):
                for j, value in enumerate(_times(matrix, row)):
                    (start + (i * len(matrix) + j) * values.strides[0]).store(value, channels.present)

    is_inside = (least(top, left) >= 0) & (top + side <= image.shape[0]) & (left + side <= image.shape[1])
    with k.when(is_inside):
        corner = image._replace(start=image.at(top, left))
        transform(lambda channels, i, j: channels.load(corner, i, j))
    with k.when(~is_inside):
        # Reads outside the image go to its edge, and are then masked.
        nearest, masks = [], []
        for first, size in zip((top, left), image.shape, strict=False):
            nearest.append([least(greatest(first + i, 0), size - 1) for i in range(side)])
            masks.append([(first + i != at).to(I32).broadcast(lanes) == 0 for i, at in enumerate(nearest[-1])])
        (rows, columns), (down, across) = nearest, masks
        transform(lambda channels, i, j: select(down[i] & across[j], channels.load(image, rows[i], columns[j]), 0.0))


def interpolate(
    k: Kernel, matrix: Matrix, values: Operand, grid: tuple[Index, Index], tile: Index, epilogue: Fused
) -> None:
    """Emit `epilogue` of `matrix @ values @ matrix.T` for each channel of `values`, `(points * points, channels)`."""
    side, points = len(matrix), len(matrix[0])
    sample, *place = unravel(tile, (None, *grid))
    (top, height), (left, width) = map(part, epilogue.outputs[0].shape[1:3], (side, side), place)
    for channels in channel_vectors(k, values.shape[1], k.lanes(F32)):
        columns = ([channels.load(values, i * points + j) for i in range(points)] for j in range(points))
        halfway = [_times(matrix, column) for column in columns]
        corner = epilogue.from_position([sample, top, left, channels.first])
        for i, row in enumerate(zip(*halfway, strict=True)):
            with k.when(i == 0 or i < height):
                for j, value in enumerate(_times(matrix, row)):
                    with k.when(j == 0 or j < width):
                        feed(k, corner, value, [0, i, j, 0], channels.present)


def _times(matrix: Matrix, vector: Sequence[Value]) -> list[Value]:
    """Return `matrix @ vector`. Opposite points share their work, as they differ only in the sign of odd powers."""
    rows, vector = [list(row) for row in matrix], list(vector)
    for j in _opposites(list(zip(*rows, strict=True))):
        vector[j : j + 2] = vector[j] + vector[j + 1], vector[j] - vector[j + 1]
        for row in rows:
            row[j : j + 2] = _even_and_odd(*row[j : j + 2])
    results = {}
    for i in _opposites(rows):
        even, odd = zip(*map(_even_and_odd, *rows[i : i + 2]), strict=True)
        shared, signed = _dot(even, vector), _dot(odd, vector)
        results[i], results[i + 1] = shared + signed, shared - signed
    return [results[i] if i in results else _dot(row, vector) for i, row in enumerate(rows)]


def _opposites(lines: Sequence[Sequence[float]]) -> list[int]:
    """Return the positions of the lines that differ from the next in signs alone."""
    sizes = [list(map(abs, line)) for line in lines]
    return [n for n in range(len(lines) - 1) if sizes[n] == sizes[n + 1]]


def _even_and_odd(first: float, second: float) -> tuple[float, float]:
    return (first + second) / 2, (first - second) / 2


def _dot(row: Sequence[float], vector: Sequence[Value]) -> Value:
    """Return the sum of products, with no work for a zero, and no multiplication for a first 1."""
    pairs = (pair for pair in zip(row, vector, strict=True) if pair[0])
    (factor, total), *rest = sorted(pairs, key=lambda pair: pair[0] != 1)
    total = total if factor == 1 else total * factor
    for factor, x in rest:
        total = total + x if factor == 1 else total - x if factor == -1 else multiply_add(x, factor, total)
    return total
