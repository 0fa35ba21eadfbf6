"""Activations made of straight or quadratic pieces, in the form that `activation` describes."""

from __future__ import annotations

import numpy as np

from tenon.core.settings import with_settings
from tenon.core.tensor import Tensor
from tenon.prims.activation import Activation
from tenon.prims.arithmetic import where
from tenon.prims.pointwise import FLOAT, REAL, Compound, absolute, cast, maximum, minimum, unless

prelu = Compound(
    "prelu",
    lambda x, y: where(x > 0, x, x * y),
    FLOAT,
    lambda grad, x, y: where(x > 0, grad, grad * y),
    lambda grad, x: unless(x > 0, grad * x),
)


@with_settings
class LeakyRelu(Activation):
    """`x` above zero, and `slope * x` below."""

    slope: float

    def formula(self, x: Tensor) -> Tensor:
        return where(x > 0, x, x * self.slope)

    def derivative(self, grad: Tensor, x: Tensor) -> Tensor:
        return where(x > 0, grad, grad * self.slope)


@with_settings
class Hardtanh(Activation):
    """`x` held between `low` and `high`. Unlike a clamp, it has no slope at the bounds."""

    low: float
    high: float
    kinds = REAL

    def formula(self, x: Tensor) -> Tensor:
        return _clip(x, self.low, self.high)

    def reference(self, x: np.ndarray) -> np.ndarray:
        return np.minimum(np.maximum(x, self.low), self.high) if x.dtype.kind == "f" else super().reference(x)

    def derivative(self, grad: Tensor, x: Tensor) -> Tensor:
        return where((x <= self.low) | (x >= self.high), 0, grad)


@with_settings
class Hardsigmoid(Activation):
    """A ramp from 0 at -3 to 1 at 3."""

    def formula(self, x: Tensor) -> Tensor:
        return _clip(x + 3, 0, 6) / 6

    def derivative(self, grad: Tensor, x: Tensor) -> Tensor:
        return where((x > -3) & (x < 3), grad * (1 / 6), 0)


@with_settings
class Hardswish(Activation):
    """`x` times `Hardsigmoid`."""

    def formula(self, x: Tensor) -> Tensor:
        return x * _clip(x + 3, 0, 6) / 6

    def derivative(self, grad: Tensor, x: Tensor) -> Tensor:
        return where(x <= -3, 0, where(x < 3, grad * (x / 3 + 0.5), grad))


@with_settings
class Threshold(Activation):
    """`x` above `threshold`, and `value` elsewhere."""

    threshold: float
    value: float
    kinds = REAL

    def formula(self, x: Tensor) -> Tensor:
        return where(x <= cast(self.threshold, x.dtype), cast(self.value, x.dtype), x)

    def derivative(self, grad: Tensor, x: Tensor) -> Tensor:
        return unless(x <= cast(self.threshold, x.dtype), grad)


@with_settings
class Hardshrink(Activation):
    """0 within `radius` of zero, and `x` beyond."""

    radius: float

    def formula(self, x: Tensor) -> Tensor:
        return unless(absolute(x) <= self.radius, x)

    def derivative(self, grad: Tensor, x: Tensor) -> Tensor:
        return unless(absolute(x) <= self.radius, grad)


@with_settings
class Softshrink(Hardshrink):
    """`x` moved toward zero by `radius`, but not past it."""

    def formula(self, x: Tensor) -> Tensor:
        return x - _clip(x, -self.radius, self.radius)


def _clip(x: Tensor, low: float, high: float) -> Tensor:
    return minimum(maximum(x, cast(low, x.dtype)), cast(high, x.dtype))
