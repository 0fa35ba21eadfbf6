"""Losses that compare tensors element by element. Each is one loop forwards, its sum included, and one backwards.

Inputs have one shape, and are float32 or float64.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from tenon.core import dtypes
from tenon.core.dispatch import Call, Gradients
from tenon.core.settings import with_settings
from tenon.core.tensor import Tensor
from tenon.prims.arithmetic import where
from tenon.prims.base import Composite
from tenon.prims.pointwise import absolute, cast, exp, log, log1p, sigmoid, sign
from tenon.prims.reduction import Sum

_LEAST_LOG = -100.0
_LEAST_VARIANCE = 1e-12


class ElementLoss(Composite):
    """A loss of the elements at each position. `composite` is its formula."""

    saves = (0, 1)

    def slope(self, position: int, *inputs: Any, **unused: Any) -> Tensor:
        """Return the derivative by the input at `position`."""
        raise NotImplementedError

    def saved_for(self, wanted: Sequence[bool]) -> Sequence[int]:
        return range(len(wanted))

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        return [LossGrad(self, at)(grad, *call.inputs) if wanted else None for at, wanted in enumerate(call.wanted)]


@with_settings
class LossGrad(Composite):
    """The gradient of `loss`, or of its sum, by the input at `position`."""

    loss: ElementLoss
    position: int

    def composite(self, grad: Tensor, *inputs: Tensor) -> Tensor:
        return grad * self.loss.slope(self.position, *inputs)


@with_settings
class Summed(ElementLoss):
    """The sum of `loss` over all axes, which stay with size 1."""

    loss: ElementLoss

    def composite(self, *inputs: Tensor) -> Tensor:
        return Sum(tuple(range(inputs[0].ndim)))(self.loss.composite(*inputs))

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        return self.loss.gradient(grad, call)


@with_settings
class SquaredError(ElementLoss):
    """`(x - y) ** 2`."""

    def composite(self, x: Tensor, y: Tensor) -> Tensor:
        error = x - y
        return error * error

    def slope(self, position: int, x: Tensor, y: Tensor) -> Tensor:
        return 2 * _error(position, x, y)


@with_settings
class AbsoluteError(ElementLoss):
    """`abs(x - y)`."""

    def composite(self, x: Tensor, y: Tensor) -> Tensor:
        return absolute(x - y)

    def slope(self, position: int, x: Tensor, y: Tensor) -> Tensor:
        return sign(_error(position, x, y))


@with_settings
class Huber(ElementLoss):
    """A parabola of the error within `delta`, continued by straight lines of this `steepness`."""

    delta: float
    steepness: float

    def composite(self, x: Tensor, y: Tensor) -> Tensor:
        size = absolute(x - y)
        curve = size * size * (0.5 * self.steepness / self.delta)
        return where(size < self.delta, curve, (size - 0.5 * self.delta) * self.steepness)

    def slope(self, position: int, x: Tensor, y: Tensor) -> Tensor:
        error = _error(position, x, y)
        return where(absolute(error) >= self.delta, sign(error), error / self.delta) * self.steepness


@with_settings
class BinaryCrossEntropy(ElementLoss):
    """`-(y log(x) + (1 - y) log(1 - x))`. Both it and its slope in `x` are capped, to stay finite at 0 and 1."""

    def composite(self, x: Tensor, y: Tensor) -> Tensor:
        return (y - 1) * at_least(log1p(-x), _LEAST_LOG) - y * at_least(log(x), _LEAST_LOG)

    def slope(self, position: int, x: Tensor, y: Tensor) -> Tensor:
        return log1p(-x) - log(x) if position else (x - y) / at_least((1 - x) * x, _LEAST_VARIANCE)


@with_settings
class LogitCrossEntropy(ElementLoss):
    """`BinaryCrossEntropy` of `sigmoid(x)`, with no cap. A third input scales the term of the positive class."""

    def composite(self, x: Tensor, y: Tensor, boost: Tensor | None = None) -> Tensor:
        surprise = _softplus(-x)
        return (1 - y) * x + (surprise if boost is None else surprise * ((boost - 1) * y + 1))

    def slope(self, position: int, x: Tensor, y: Tensor, boost: Tensor | None = None) -> Tensor:
        if boost is None:
            return -x if position else sigmoid(x) - y
        if position == 0:
            return ((boost - 1) * y + 1) * sigmoid(x) - boost * y
        return (boost - 1) * _softplus(-x) - x if position == 1 else y * _softplus(-x)


@with_settings
class SoftMargin(ElementLoss):
    """`log(1 + exp(-x y))`."""

    def composite(self, x: Tensor, y: Tensor) -> Tensor:
        return _softplus(-x * y)

    def slope(self, position: int, x: Tensor, y: Tensor) -> Tensor:
        return -(x if position else y) * sigmoid(-x * y)


@with_settings
class Hinge(ElementLoss):
    """`max(0, margin - x y)`."""

    margin: float

    def composite(self, x: Tensor, y: Tensor) -> Tensor:
        return at_least(self.margin - x * y, 0)

    def slope(self, position: int, x: Tensor, y: Tensor) -> Tensor:
        return where(x * y <= self.margin, -(x if position else y), 0)


@with_settings
class HingeEmbedding(ElementLoss):
    """`x` unless `y` is -1, plus `max(0, margin - x)` unless `y` is 1. `y` must be a constant."""

    margin: float

    def composite(self, x: Tensor, y: Tensor) -> Tensor:
        return where(y != -1, x, 0) + where(y != 1, at_least(self.margin - x, 0), 0)

    def slope(self, position: int, x: Tensor, y: Tensor) -> Tensor:
        return cast(y != -1, x.dtype) - cast((y != 1) & (x <= self.margin), x.dtype)


@with_settings
class Divergence(ElementLoss):
    """`y (log(y) - x)`, which is 0 where `y` is. With `is_log`, the second input is `log(y)`."""

    is_log: bool

    def composite(self, x: Tensor, y: Tensor) -> Tensor:
        return exp(y) * (y - x) if self.is_log else y * (log(where(y == 0, 1, y)) - x)

    def slope(self, position: int, x: Tensor, y: Tensor) -> Tensor:
        if position == 0:
            return -(exp(y) if self.is_log else y)
        return exp(y) * (y - x + 1) if self.is_log else log(y) - x + 1


@with_settings
class Poisson(ElementLoss):
    """The surprise of the count `y` at the rate `x`, or `exp(x)` if `is_log`. `is_full` adds Stirling's `log(y!)`."""

    is_log: bool
    is_full: bool
    eps: float

    def composite(self, x: Tensor, y: Tensor) -> Tensor:
        loss = exp(x) - y * x if self.is_log else x - y * log(x + self.eps)
        if not self.is_full:
            return loss
        return loss + where(y <= 1, 0, (y + 0.5) * log(y) - y + 0.5 * math.log(2 * math.pi))

    def slope(self, position: int, x: Tensor, y: Tensor) -> Tensor:
        if position == 0:
            return exp(x) - y if self.is_log else 1 - y / (x + self.eps)
        slope = -(x if self.is_log else log(x + self.eps))
        if not self.is_full:
            return slope
        count = at_least(y, 1)
        return slope + where(y <= 1, 0, log(count) + 0.5 / count)


@with_settings
class Gaussian(ElementLoss):
    """`(log(variance) + (x - y) ** 2 / variance) / 2 + constant`, with the variance raised to `eps`."""

    eps: float
    constant: float

    def composite(self, x: Tensor, y: Tensor, variance: Tensor) -> Tensor:
        error, variance = x - y, at_least(variance, self.eps)
        return 0.5 * (log(variance) + error * error / variance) + self.constant

    def slope(self, position: int, x: Tensor, y: Tensor, variance: Tensor) -> Tensor:
        variance = raised_to(variance, self.eps)
        scaled = _error(position, x, y) / variance
        return scaled if position < 2 else 0.5 * (1 / variance - scaled * scaled)


@with_settings
class CountOutside(Composite):
    """How many elements are below `low` or above `high`, or are NaN if that `counts_nan`. The axes stay."""

    low: float
    high: float
    counts_nan: bool

    def composite(self, x: Tensor) -> Tensor:
        is_outside = (x < self.low) | (x > self.high)
        faults = cast(is_outside | (x != x) if self.counts_nan else is_outside, dtypes.int64)
        return Sum(tuple(range(x.ndim)))(faults) if x.ndim else faults


def at_least(x: Tensor, least: float) -> Tensor:
    """Return `max(x, least)`. NaN stays, and a tie gives `x` the whole gradient."""
    return where(x < least, least, x)


def raised_to(x: Tensor, least: float) -> Tensor:
    """Return `max(x, least)`, with a slope of 1 throughout: a guard for a divisor, which must not stop training."""
    return where(x < least, x - x.detach() + least, x)


def _error(position: int, x: Tensor, y: Tensor) -> Tensor:
    return y - x if position else x - y


def _softplus(x: Tensor) -> Tensor:
    is_positive = x > 0  # One choice for both terms, so that their slopes add up to a half at 0.
    return where(is_positive, x, 0) + log1p(exp(where(is_positive, -x, x)))
