"""Activations that take several elementwise steps. Each runs as one kernel and keeps only its input.

The commonest also have a reference of their own, since on small inputs each step of a definition costs more than its
arithmetic.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from tenon.core.dispatch import Call, Gradients
from tenon.core.errors import UnsupportedError
from tenon.core.spec import Spec
from tenon.core.tensor import Tensor
from tenon.prims.arithmetic import where, widen
from tenon.prims.base import Composite
from tenon.prims.pointwise import (
    FLOAT,
    INEXACT,
    REAL,
    absolute,
    cast,
    conjugate,
    erf,
    exp,
    expm1,
    log1p,
    maximum,
    minimum,
    sigmoid,
    tanh,
)

_SQRT_HALF = math.sqrt(0.5)
_NORMAL_PEAK = 1 / math.sqrt(2 * math.pi)
_TANH_SCALE = math.sqrt(2 / math.pi)
_TANH_CUBIC = 0.044715


class Activation(Composite):
    """A function of each element, given as a formula and its derivative. 16-bit floats are computed in float32."""

    kinds = FLOAT
    saves = (0,)

    def formula(self, x: Tensor) -> Tensor:
        """Return the function's values."""
        raise NotImplementedError

    def derivative(self, grad: Tensor, x: Tensor) -> Tensor:
        """Return `grad` times the function's slope at `x`."""
        raise NotImplementedError

    def shape(self, x: Spec) -> Spec:
        if x.dtype._kind not in self.kinds:
            raise UnsupportedError(f"not defined for {x.dtype}")
        return x

    def composite(self, x: Tensor) -> Tensor:
        return cast(self.formula(widen(x)), x.dtype)

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        return (ActivationGrad(self)(grad, call.inputs[0]),)


@dataclass(frozen=True)
class ActivationGrad(Composite):
    """The gradient of `forward`, from its output's gradient and its input."""

    forward: Activation

    def composite(self, grad: Tensor, x: Tensor) -> Tensor:
        return cast(self.forward.derivative(widen(grad), conjugate(widen(x))), x.dtype)


@dataclass(frozen=True)
class Gelu(Activation):
    """`x` times the normal distribution function."""

    def formula(self, x: Tensor) -> Tensor:
        return x * 0.5 * (1 + erf(x * _SQRT_HALF))

    def reference(self, x: np.ndarray) -> np.ndarray:
        return super().reference(x) if x.itemsize == 2 else x * 0.5 * (1 + erf.reference(x * _SQRT_HALF))

    def derivative(self, grad: Tensor, x: Tensor) -> Tensor:
        density = exp(x * x * -0.5) * _NORMAL_PEAK
        return grad * (0.5 * (1 + erf(x * _SQRT_HALF)) + x * density)


@dataclass(frozen=True)
class TanhGelu(Activation):
    """`Gelu`, with the distribution function approximated by the tanh of a cubic."""

    def formula(self, x: Tensor) -> Tensor:
        return x * 0.5 * (1 + self._curve(x))

    def derivative(self, grad: Tensor, x: Tensor) -> Tensor:
        curve = self._curve(x)
        cubic_slope = _TANH_SCALE + 3 * _TANH_SCALE * _TANH_CUBIC * (x * x)
        return grad * (0.5 * (1 + curve + x * (1 - curve * curve) * cubic_slope))

    @staticmethod
    def _curve(x: Tensor) -> Tensor:
        return tanh(x * (_TANH_SCALE + _TANH_SCALE * _TANH_CUBIC * (x * x)))


@dataclass(frozen=True)
class Silu(Activation):
    """`x * sigmoid(x)`."""

    kinds = INEXACT

    def formula(self, x: Tensor) -> Tensor:
        return x * sigmoid(x)

    def reference(self, x: np.ndarray) -> np.ndarray:
        return super().reference(x) if x.itemsize == 2 else x / (1 + np.exp(-x))

    def derivative(self, grad: Tensor, x: Tensor) -> Tensor:
        gate = sigmoid(x)
        return grad * gate * (1 + x * (1 - gate))


@dataclass(frozen=True)
class LogSigmoid(Activation):
    """`log(sigmoid(x))`, without overflow."""

    def formula(self, x: Tensor) -> Tensor:
        return where(x < 0, x, 0) - log1p(exp(-absolute(x)))

    def derivative(self, grad: Tensor, x: Tensor) -> Tensor:
        return grad * sigmoid(-x)


@dataclass(frozen=True)
class Softplus(Activation):
    """`log(1 + exp(beta * x)) / beta`, or `x` where `beta * x` exceeds `threshold`."""

    beta: float
    threshold: float

    def formula(self, x: Tensor) -> Tensor:
        scaled = x * self.beta
        return where(scaled > self.threshold, x, log1p(exp(scaled)) / self.beta)

    def derivative(self, grad: Tensor, x: Tensor) -> Tensor:
        scaled = x * self.beta
        return where(scaled > self.threshold, grad, grad * sigmoid(scaled))


@dataclass(frozen=True)
class Elu(Activation):
    """`x` above zero, and `alpha * (exp(x) - 1)` below."""

    alpha: float

    def formula(self, x: Tensor) -> Tensor:
        return where(x > 0, x, expm1(x) * self.alpha)

    def derivative(self, grad: Tensor, x: Tensor) -> Tensor:
        # Mask before exp: an inf in the unused branch would make the second derivative NaN.
        is_curved = x <= 0
        return where(is_curved, grad * self.alpha * exp(where(is_curved, x, 0)), grad)


@dataclass(frozen=True)
class LeakyRelu(Activation):
    """`x` above zero, and `slope * x` below."""

    slope: float

    def formula(self, x: Tensor) -> Tensor:
        return where(x > 0, x, x * self.slope)

    def derivative(self, grad: Tensor, x: Tensor) -> Tensor:
        return where(x > 0, grad, grad * self.slope)


@dataclass(frozen=True)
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


@dataclass(frozen=True)
class Hardsigmoid(Activation):
    """A ramp from 0 at -3 to 1 at 3."""

    def formula(self, x: Tensor) -> Tensor:
        return _clip(x + 3, 0, 6) / 6

    def derivative(self, grad: Tensor, x: Tensor) -> Tensor:
        return where((x > -3) & (x < 3), grad * (1 / 6), 0)


@dataclass(frozen=True)
class Hardswish(Activation):
    """`x` times `Hardsigmoid`."""

    def formula(self, x: Tensor) -> Tensor:
        return x * _clip(x + 3, 0, 6) / 6

    def derivative(self, grad: Tensor, x: Tensor) -> Tensor:
        return where(x <= -3, 0, where(x < 3, grad * (x / 3 + 0.5), grad))


def _clip(x: Tensor, low: float, high: float) -> Tensor:
    return minimum(maximum(x, cast(low, x.dtype)), cast(high, x.dtype))
