"""Images read at fractional coordinates. The derivative by a coordinate is the same reading, with other weights."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tenon.core.dims import Shape
from tenon.core.dispatch import Call, Gradients
from tenon.core.settings import with_settings
from tenon.core.spec import Spec
from tenon.core.tensor import Tensor
from tenon.kernels import loops, warping
from tenon.kernels.buffer import Buffer
from tenon.kernels.program import Program
from tenon.kernels.warping import Filter
from tenon.prims.arithmetic import where
from tenon.prims.base import Composite, Native, is_differentiating, on_arrays
from tenon.prims.pointwise import absolute, floor
from tenon.prims.reduction import Sum
from tenon.prims.views import reshape

_LARGEST_SIDE = 1 << 24  # Past this, float32 cannot tell a position from the next.


@with_settings
class ToPixels(Composite):
    """Coordinates from -1 to 1 as positions from 0 to `last`, brought inside the image as `padding` says.

    `last` is a 0-dim tensor rather than a setting, so that one kernel serves every size.
    """

    padding: str
    aligns_corners: bool
    saves = (0, 1)

    def composite(self, x: Tensor, last: Tensor) -> Tensor:
        return self.with_slope(x, last)[0]

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        return ToPixelsGrad(self)(grad, *call.inputs), None

    def with_slope(self, x: Tensor, last: Tensor) -> tuple[Tensor, Tensor]:
        """Return the positions, and their derivatives."""
        margin = 0.0 if self.aligns_corners else 0.5
        span = last + 2 * margin
        slope = span / 2
        x = (x + 1) * slope - margin
        if self.padding == "reflection":
            distance = absolute(x + margin)
            phase = distance - floor(distance / (2 * span)) * (2 * span)
            slope = where((x + margin < 0) ^ (phase > span), -slope, slope)
            x = where(phase > span, 2 * span - phase, phase) - margin
        if self.padding == "zeros":
            return x, slope
        return where(x > 0, where(x < last, x, last), 0), where((x > 0) & (x < last), slope, 0)


@with_settings
class ToPixelsGrad(Composite):
    """The gradient of `forward`, from the output's gradient and the inputs."""

    forward: ToPixels

    def composite(self, grad: Tensor, x: Tensor, last: Tensor) -> Tensor:
        return grad * self.forward.with_slope(x, last)[1]


class _Warp(Native):
    least_work = 1 << 12  # The reference takes several calls for each tap.

    def has_kernel(self, inputs: Sequence[Spec], outputs: Sequence[Spec]) -> bool:
        plane = max(inputs[0].shape, outputs[0].shape, key=len)[2:]
        return super().has_kernel(inputs, outputs) and math.prod(plane) < 2**31 and max(plane) <= _LARGEST_SIDE

    def saved_for(self, wanted: Sequence[bool]) -> Sequence[int]:
        return range(0 if any(wanted[1:]) else 1, len(wanted))


@with_settings
class Sample(_Warp):
    """The `(batch, channels, points)` values of images at pixel coordinates, given as `(batch, points)` per axis."""

    filter: Filter
    saves = (0, 1, 2, 3)

    def shape(self, x: Spec, *coordinates: Spec) -> Spec:
        return Spec((*x.shape[:2], coordinates[0].shape[1]), x.dtype)

    def reference(self, x: np.ndarray, *coordinates: np.ndarray) -> np.ndarray:
        flat, total = x.ravel(), np.zeros((*x.shape[:2], coordinates[0].shape[1]), x.dtype)
        for index, is_inside, weight in _corners(self.filter, x.shape, coordinates):
            total += np.where(is_inside, flat[index], 0) * weight
        return total

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        x, *coordinates = call.inputs
        by_image = Splat(self.filter, tuple(x.shape))(grad, *coordinates) if call.wanted[0] else None
        return by_image, *_by_coordinates(self.filter, x, grad, call)

    def lower(self, program: Program, outputs: Sequence[Buffer], x: Buffer, *coordinates: Buffer) -> None:
        warping.sample(program, self.filter, loops.in_order(program, x), coordinates, outputs[0])


@with_settings
class Splat(_Warp):
    """Images of `sizes` to which values were added at pixel coordinates: the transpose of `Sample`."""

    filter: Filter
    sizes: Shape
    saves = (0, 1, 2, 3)

    def shape(self, values: Spec, *coordinates: Spec) -> Spec:
        return Spec(self.sizes, values.dtype)

    def reference(self, values: np.ndarray, *coordinates: np.ndarray) -> np.ndarray:
        total = np.zeros(math.prod(self.sizes))
        for index, is_inside, weight in _corners(self.filter, self.sizes, coordinates):
            total += np.bincount(index.ravel(), np.where(is_inside, values * weight, 0).ravel(), total.size)
        return total.astype(values.dtype).reshape(self.sizes)

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        values, *coordinates = call.inputs
        by_values = Sample(self.filter)(grad, *coordinates) if call.wanted[0] else None
        return by_values, *_by_coordinates(self.filter, grad, values, call)

    def lower(self, program: Program, outputs: Sequence[Buffer], values: Buffer, *coordinates: Buffer) -> None:
        warping.splat(program, self.filter, values, coordinates, outputs[0])


@with_settings
class Slopes(_Warp):
    """The derivative of `sum(values * Sample(image))` by each of the coordinates."""

    filter: Filter

    def shape(self, image: Spec, values: Spec, *coordinates: Spec) -> list[Spec]:
        return list(coordinates)

    def composite(self, image: Tensor, values: Tensor, *coordinates: Tensor) -> list[Tensor]:
        """Compute from primitives that differentiate again, at the cost of reading the image for each axis."""
        return [
            reshape(Sum((1,))(Sample(self.filter.along(axis))(image, *coordinates) * values), x.shape)
            for axis, x in enumerate(coordinates)
        ]

    def reference(self, *inputs: np.ndarray) -> list[np.ndarray]:
        return on_arrays(self.composite, *inputs)

    def lower(
        self, program: Program, outputs: Sequence[Buffer], image: Buffer, values: Buffer, *coordinates: Buffer
    ) -> None:
        warping.slopes(program, self.filter, loops.in_order(program, image), values, coordinates, outputs)


def _by_coordinates(filter: Filter, image: Tensor, values: Tensor, call: Call) -> Gradients:
    if not any(call.wanted[1:]):
        return [None] * len(filter.orders)
    slopes, inputs = Slopes(filter), (image, values, *call.inputs[1:])
    return slopes.composite(*inputs) if is_differentiating(inputs) else slopes(*inputs)


def _corners(filter: Filter, shape: Shape, coordinates: Sequence[np.ndarray]) -> Iterator[tuple[Any, ...]]:
    """Yield each tap's positions in the flattened images, whether they are inside, and their weights."""
    planes = np.arange(shape[0] * shape[1]).reshape(*shape[:2], 1)
    axes = (filter.taps(axis, x[:, None], x.dtype.type(shape[2 + axis])) for axis, x in enumerate(coordinates))
    for corner in itertools.product(*axes):
        index, is_inside, weight = planes, True, 1.0
        for size, (place, is_within, share) in zip(shape[2:], corner, strict=True):
            index, is_inside, weight = index * size + place.astype(np.int64), is_inside & is_within, weight * share
        yield index, is_inside, weight
