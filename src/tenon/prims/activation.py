"""Activations that take several elementwise steps. Each runs as one kernel and keeps only its input.

The commonest also have a reference of their own, since on small inputs each step of a definition costs more than its
arithmetic.
"""

from __future__ import annotations

import math

import numpy as np

from tenon.core.dispatch import Call, Gradients
from tenon.core.errors import UnsupportedError
from tenon.core.settings import with_settings
from tenon.core.spec import Spec
from tenon.core.tensor import Tensor
from tenon.prims.arithmetic import where, widen
from tenon.prims.base import Composite
from tenon.prims.pointwise import (
    FLOAT,
    INEXACT,
    Compound,
    absolute,
    cast,
    conjugate,
    erf,
    exp,
    expm1,
    log,
    log1p,
    sigmoid,
    tanh,
)
from tenon.prims.views import Concat, split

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


@with_settings
class ActivationGrad(Composite):
    """The gradient of `forward`, from its output's gradient and its input."""

    forward: Activation

    def composite(self, grad: Tensor, x: Tensor) -> Tensor:
        return cast(self.forward.derivative(widen(grad), conjugate(widen(x))), x.dtype)


@with_settings
class Gelu(Activation):
    """`x` times the normal distribution function."""

    def formula(self, x: Tensor) -> Tensor:
        return x * 0.5 * (1 + erf(x * _SQRT_HALF))

    def reference(self, x: np.ndarray) -> np.ndarray:
        return super().reference(x) if x.itemsize == 2 else x * 0.5 * (1 + erf.reference(x * _SQRT_HALF))

    def derivative(self, grad: Tensor, x: Tensor) -> Tensor:
        density = exp(x * x * -0.5) * _NORMAL_PEAK
        return grad * (0.5 * (1 + erf(x * _SQRT_HALF)) + x * density)


@with_settings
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


@with_settings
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


@with_settings
class LogSigmoid(Activation):
    """`log(sigmoid(x))`, without overflow."""

    def formula(self, x: Tensor) -> Tensor:
        return where(x < 0, x, 0) - log1p(exp(-absolute(x)))

    def derivative(self, grad: Tensor, x: Tensor) -> Tensor:
        return grad * sigmoid(-x)


@with_settings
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


@with_settings
class Mish(Activation):
    """`x * tanh(log(1 + exp(x)))`."""

    def formula(self, x: Tensor) -> Tensor:
        return x * self._gate(x)

    def derivative(self, grad: Tensor, x: Tensor) -> Tensor:
        gate = self._gate(x)
        return grad * (gate + x * sigmoid(x) * (1 - gate * gate))

    @staticmethod
    def _gate(x: Tensor) -> Tensor:
        # The tanh of a logarithm is a ratio, which is 1 to the last bit well before exp overflows.
        power = exp(where(x > 20, 20, x))
        excess = power * (power + 2)
        return excess / (excess + 2)


@with_settings
class Softsign(Activation):
    """`x / (1 + abs(x))`."""

    def formula(self, x: Tensor) -> Tensor:
        return x / (absolute(x) + 1)

    def derivative(self, grad: Tensor, x: Tensor) -> Tensor:
        spread = absolute(x) + 1
        return grad / spread / spread


@with_settings
class Tanhshrink(Activation):
    """`x - tanh(x)`."""

    kinds = INEXACT

    def formula(self, x: Tensor) -> Tensor:
        return x - tanh(x)

    def derivative(self, grad: Tensor, x: Tensor) -> Tensor:
        curve = tanh(x)
        return grad * (curve * curve)


@with_settings
class Logit(Activation):
    """`log(x / (1 - x))`, after holding `x` at least `eps` from 0 and 1."""

    eps: float | None

    @staticmethod
    def within(eps: float | None) -> Logit:
        """Return the primitive for an operator's `eps`, which holds nothing back if it is None or negative."""
        return Logit(None if eps is None or eps < 0 else float(eps))

    def formula(self, x: Tensor) -> Tensor:
        if self.eps is not None:
            x = where(x < self.eps, self.eps, where(x > 1 - self.eps, 1 - self.eps, x))
        return log(x / (1 - x))

    def derivative(self, grad: Tensor, x: Tensor) -> Tensor:
        margin, outside = (0, math.nan) if self.eps is None else (self.eps, 0)
        return where((x < margin) | (x > 1 - margin), outside, grad / (x * (1 - x)))


@with_settings
class Elu(Activation):
    """`scale` times: `x` above zero, and `alpha * (exp(x * input_scale) - 1)` below."""

    alpha: float
    scale: float = 1.0
    input_scale: float = 1.0

    def formula(self, x: Tensor) -> Tensor:
        return where(x > 0, _times(x, self.scale), expm1(_times(x, self.input_scale)) * (self.alpha * self.scale))

    def derivative(self, grad: Tensor, x: Tensor) -> Tensor:
        # Mask before exp: an inf in the unused branch would make the second derivative NaN.
        height = exp(_times(where(x < 0, x, 0), self.input_scale)) * (self.alpha * self.scale)
        return self._slope(grad, x <= 0, height)

    def derivative_from_result(self, grad: Tensor, out: Tensor) -> Tensor:
        """Return `derivative`, for a caller who kept the result and not the input."""
        return self._slope(grad, out <= 0, out + self.alpha * self.scale)

    def _slope(self, grad: Tensor, is_curved: Tensor, height: Tensor) -> Tensor:
        """`height` is the curve's, above its asymptote."""
        return grad * where(is_curved, _times(height, self.input_scale), self.scale)


@with_settings
class Glu(Composite):
    """The first half of `axis`, times the sigmoid of the second half."""

    axis: int
    saves = (0,)

    def composite(self, x: Tensor) -> Tensor:
        return _gated(*self._halves(x))

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        halves = _gated.gradient(grad, Call(self._halves(call.inputs[0]), None, (True, True)))
        return (Concat(self.axis)(*halves),)  # type: ignore[arg-type]

    def _halves(self, x: Tensor) -> list[Tensor]:
        return split(x, self.axis, [x.shape[self.axis] // 2] * 2)


_gated = Compound(
    "glu",
    lambda x, y: x * sigmoid(y),
    FLOAT,
    lambda grad, y: grad * sigmoid(y),
    lambda grad, x, y: grad * x * ((1 - (gate := sigmoid(y))) * gate),
)


def _times(x: Tensor, factor: float) -> Tensor:
    return x if factor == 1 else x * factor
