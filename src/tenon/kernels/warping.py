"""Reading images at fractional coordinates, and the transpose of that: adding values there.

Images are `(batch, channels, ...)`, values `(batch, channels, points)`, and each axis's coordinates `(batch, points)`.
A tap is used only if its position, still a float, lies inside the image, which no NaN does.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from tenon.algebra.varying import larger
from tenon.codegen.language import part
from tenon.codegen.values import I32, I64, Index, Value, ceil_div, intrinsic, multiply_add, select
from tenon.kernels import loops
from tenon.kernels.buffer import Buffer
from tenon.kernels.program import Operand, Program, Task, unravel

_ELEMENTS_PER_TASK = 1 << 13
_TASK_CHANNELS = 32
_FEWEST_IN_VECTORS = 8

# For each tap, its weight as a polynomial in the coordinate's fractional part, from the highest power down.
_WEIGHTS: dict[str, Any] = {
    "nearest": [[1.0]],
    "bilinear": [[-1.0, 1.0], [1.0, 0.0]],
    "bicubic": [[-0.75, 1.5, -0.75, 0.0], [1.25, -2.25, 0.0, 1.0], [-1.25, 1.5, 0.75, 0.0], [0.75, -0.75, 0.0, 0.0]],
}

# The few NumPy functions that `Filter.taps` calls, for values in a kernel.
_EMITTING = SimpleNamespace(
    floor=lambda x: intrinsic("floor", x), rint=lambda x: intrinsic("roundeven", x), where=select
)


@dataclass(frozen=True)
class Filter:
    """How to interpolate, what lies outside the image, and how often to differentiate by each coordinate."""

    mode: str
    padding: str
    aligns_corners: bool
    orders: tuple[int, ...]

    def taps(self, axis: int, coordinate: Any, size: Any, xp: Any = np) -> Iterator[tuple[Any, Any, Any]]:
        """Yield each tap's position along `axis` (0 if it is outside), whether it is inside, and its weight."""
        polynomials = _WEIGHTS[self.mode]
        base = xp.rint(coordinate) if self.mode == "nearest" else xp.floor(coordinate)
        fraction = coordinate - base
        for offset, polynomial in enumerate(polynomials, -((len(polynomials) - 1) // 2)):
            place = self._padded(base + float(offset), size, xp)
            is_inside = (place >= 0.0) & (place < size)
            weight, *others = np.polyder(polynomial, self.orders[axis]).tolist() or [0.0]
            for coefficient in others:
                weight = weight * fraction + coefficient
            yield xp.where(is_inside, place, 0.0), is_inside, weight

    def along(self, axis: int) -> Filter:
        """Return the filter that reads this one's derivative by the coordinate along `axis`."""
        return replace(self, orders=tuple(order + (other == axis) for other, order in enumerate(self.orders)))

    def _padded(self, place: Any, size: Any, xp: Any) -> Any:
        if self.padding == "zeros":
            return place
        if self.padding == "reflection":
            margin = 0.0 if self.aligns_corners else 1.0
            period = xp.where(size > 1.0, 2.0 * (size - 1.0 + margin), 1.0)
            place = place - xp.floor(place / period) * period
            place = xp.where(place < size, place, period - margin - place)
        return xp.where(place > 0.0, xp.where(place < size, place, size - 1.0), 0.0)


def sample(program: Program, filter: Filter, x: Buffer, coordinates: Sequence[Buffer], result: Buffer) -> None:
    """Append the values of the dense `x` at `coordinates`."""
    program.launch(_sample_task, _tasks(result), filter, x, coordinates, result, _task_points(result))


def slopes(
    program: Program,
    filter: Filter,
    x: Buffer,
    values: Buffer,
    coordinates: Sequence[Buffer],
    results: Sequence[Buffer],
) -> None:
    """Append the derivative of the sum of `values` times the samples of the dense `x`, by each of `coordinates`."""
    program.launch(_slopes_task, _tasks(values), filter, x, values, coordinates, results, _task_points(values))


def splat(program: Program, filter: Filter, values: Buffer, coordinates: Sequence[Buffer], result: Buffer) -> None:
    """Append the transpose of `sample`. Tasks share out planes and never points, so sums keep their order."""
    batch, channels, _ = values.shape
    is_wide = channels >= _FEWEST_IN_VECTORS  # Then vectors run along the channels, which have to be last in memory.
    total = Buffer.dense(result.shape, result.dtype, (0, *range(2, len(result.shape)), 1)) if is_wide else result
    values = loops.in_order(program, values, (0, 2, 1)) if is_wide else values
    loops.fill_zeros(program, total)
    program.launch(_splat_task, batch * ceil_div(channels, _TASK_CHANNELS), filter, values, coordinates, total, is_wide)
    if is_wide:
        loops.copy(program, total, result)


def _task_points(values: Buffer) -> int:
    return larger(_ELEMENTS_PER_TASK // values.shape[1] // 64, 1) * 64


def _tasks(values: Buffer) -> int:
    return values.shape[0] * ceil_div(values.shape[2], _task_points(values))


def _corners(
    k: Task, filter: Filter, image: Operand, point: Sequence[Value], width: np.dtype[Any] = I32
) -> list[tuple[Value, Value, Value]]:
    """Return each tap's offset in a plane of `image`, of dtype `width`, whether it is inside, and its weight."""
    dtype, lanes = point[0].type
    axes = []
    for axis, (coordinate, size, stride) in enumerate(zip(point, image.shape[2:], image.strides[2:], strict=True)):
        taps = filter.taps(axis, coordinate, k.index(size).to(dtype).broadcast(lanes), _EMITTING)
        axes.append([(place.to(width) * k.index(stride).to(width), *rest) for place, *rest in taps])
    corners = []
    for (offset, is_inside, weight), *others in itertools.product(*axes):
        for other in others:
            offset, is_inside, weight = offset + other[0], is_inside & other[1], weight * other[2]
        corners.append((offset, is_inside, weight))
    return corners


def _points(
    k: Task, coordinates: Sequence[Operand], task_points: Index
) -> Iterator[tuple[Index, Index, Index | None, list[Value]]]:
    """Cover this task's points in vectors. Yield their image, the first, their count and their coordinates."""
    (batch, points), lanes = coordinates[0].shape, k.lanes(coordinates[0].start.dtype)
    image, block = unravel(k.number, (batch, ceil_div(points, task_points)))
    first_point, point_count = part(points, task_points, block)
    for start, count in k.spans(point_count, lanes):
        at = first_point + start
        yield image, at, count, [x.at(image, at).load(lanes, count, x.strides[1]).broadcast(lanes) for x in coordinates]


def _sample_task(
    k: Task, filter: Filter, x: Operand, coordinates: Sequence[Operand], result: Operand, task_points: Index
) -> None:
    for image, at, count, point in _points(k, coordinates, task_points):
        corners = _corners(k, filter, x, point)
        with k.loop(x.shape[1]) as channel:
            total = k.constant(0, point[0].type)
            for offset, is_inside, weight in corners:
                total = multiply_add(x.at(image, channel).gather(offset, is_inside), weight, total)
            result.at(image, channel, at).store(total, count)


def _slopes_task(
    k: Task,
    filter: Filter,
    x: Operand,
    values: Operand,
    coordinates: Sequence[Operand],
    results: Sequence[Operand],
    task_points: Index,
) -> None:
    for image, at, count, point in _points(k, coordinates, task_points):
        zeros = k.constant(0, point[0].type)
        corners = _corners(k, filter, x, point)
        overlaps = [k.variable(zeros) for _ in corners]  # The axes differ only in how they weigh these.
        with k.loop(x.shape[1]) as channel:
            value = values.at(image, channel, at).load(zeros.lanes, count, values.strides[2])
            for (offset, is_inside, _), overlap in zip(corners, overlaps, strict=True):
                overlap.value = multiply_add(x.at(image, channel).gather(offset, is_inside), value, overlap.value)
        for axis, result in enumerate(results):
            total = zeros
            for (_, _, weight), overlap in zip(_corners(k, filter.along(axis), x, point), overlaps, strict=True):
                total = multiply_add(overlap.value, weight, total)
            result.at(image, at).store(total, count)


def _splat_task(
    k: Task, filter: Filter, values: Operand, coordinates: Sequence[Operand], result: Operand, is_wide: bool
) -> None:
    (batch, channels, points), lanes = values.shape, k.lanes(result.start.dtype) if is_wide else 1
    image, block = unravel(k.number, (batch, ceil_div(channels, _TASK_CHANNELS)))
    first_channel, channel_count = part(channels, _TASK_CHANNELS, block)
    with k.loop(points) as at:
        corners = _corners(k, filter, result, [each.at(image, at).load() for each in coordinates], I64)
        for channel, count in k.spans(channel_count, lanes):
            value = values.at(image, first_channel + channel, at).load(lanes, count)
            for offset, is_inside, weight in corners:
                with k.when(is_inside):
                    target = result.at(image, first_channel + channel) + offset
                    target.store(multiply_add(value, weight, target.load(lanes, count)), count)
