"""Softmax, cross entropy and standardisation: reductions whose result is spread back over their input.

Each is written once, in elementwise steps and reductions, and the loop generator makes one kernel of it. Inputs are
float32 or float64: operators widen 16-bit floats first.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from tenon.core.dispatch import OUTPUT, Call, Gradients
from tenon.core.tensor import Tensor
from tenon.prims.arithmetic import where
from tenon.prims.base import Composite, is_differentiating
from tenon.prims.creation import positions
from tenon.prims.pointwise import exp, log, sqrt
from tenon.prims.reduction import Max, Sum, mean


@dataclass(frozen=True)
class Softmax(Composite):
    """`exp(x) / sum(exp(x))` along `axis`. With `masked`, a row that is all -inf gives zeros instead of NaN."""

    axis: int
    masked: bool = False
    saves = (OUTPUT,)

    def composite(self, x: Tensor) -> Tensor:
        peak = Max((self.axis,))(x)
        is_hidden = peak == -float("inf") if self.masked else None
        powers = exp(x - (peak if is_hidden is None else where(is_hidden, 0, peak)))
        scale = 1 / Sum((self.axis,))(powers)
        return powers * (scale if is_hidden is None else where(is_hidden, 0, scale))

    def reference(self, x: np.ndarray) -> np.ndarray:
        if self.masked:
            return super().reference(x)
        powers = np.exp(x - np.maximum.reduce(x, self.axis, keepdims=True))
        powers /= np.add.reduce(powers, self.axis, keepdims=True)
        return powers

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        return (SoftmaxGrad(self.axis)(grad, call.output),)


@dataclass(frozen=True)
class SoftmaxGrad(Composite):
    """The gradient of `Softmax`, from its output's gradient and its output."""

    axis: int

    def composite(self, grad: Tensor, out: Tensor) -> Tensor:
        return out * (grad - Sum((self.axis,))(grad * out))


@dataclass(frozen=True)
class LogSoftmax(Composite):
    """`x - log(sum(exp(x)))` along `axis`."""

    axis: int
    saves = (OUTPUT,)

    def composite(self, x: Tensor) -> Tensor:
        shifted = x - Max((self.axis,))(x)
        return shifted - log(Sum((self.axis,))(exp(shifted)))

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        return (LogSoftmaxGrad(self.axis)(grad, call.output),)


@dataclass(frozen=True)
class LogSoftmaxGrad(Composite):
    """The gradient of `LogSoftmax`, from its output's gradient and its output."""

    axis: int

    def composite(self, grad: Tensor, out: Tensor) -> Tensor:
        return grad - exp(out) * Sum((self.axis,))(grad)


@dataclass(frozen=True)
class CrossEntropy(Composite):
    """`-log_softmax(x)` at each label, then each row's peak and sum of powers, which only the gradient uses.

    `labels` has the shape of `x`, but size 1 along `axis`. They are compared, never used as addresses, so the caller
    checks their range for the user's sake alone.
    """

    axis: int
    saves = (0, 1, OUTPUT)

    def composite(self, x: Tensor, labels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        peak = Max((self.axis,))(x)
        shifted = x - peak
        total = Sum((self.axis,))(exp(shifted))
        chosen = Sum((self.axis,))(where(positions(x.shape, self.axis) == labels, shifted, 0))
        return log(total) - chosen, peak, total

    def gradient(self, grad: tuple[Tensor, None, None], call: Call) -> Gradients:
        x, labels = call.inputs
        _, peak, total = call.output
        if is_differentiating([x]):  # The saved sums would pass for constants.
            _, peak, total = self.composite(x, labels)
        return CrossEntropyGrad(self.axis)(grad[0], x, labels, peak, total), None


@dataclass(frozen=True)
class CrossEntropyGrad(Composite):
    """The gradient of `CrossEntropy`: the softmax, less 1 at the label."""

    axis: int

    def composite(self, grad: Tensor, x: Tensor, labels: Tensor, peak: Tensor, total: Tensor) -> Tensor:
        return exp(x - peak) * (grad / total) - where(positions(x.shape, self.axis) == labels, grad, 0)


@dataclass(frozen=True)
class Standardize(Composite):
    """`(x - mean) / sqrt(variance + eps)` along `axes`, then that mean and biased variance, which carry no gradient.

    It is the core of layer, batch, group and instance normalisation.
    """

    axes: tuple[int, ...]
    eps: float
    saves = (0, OUTPUT)

    def composite(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        centre = mean(x, self.axes)
        deviation = x - centre
        variance = mean(deviation * deviation, self.axes)
        return deviation * (1 / sqrt(variance + self.eps)), centre, variance

    def gradient(self, grad: tuple[Tensor, None, None], call: Call) -> Gradients:
        (x,) = call.inputs
        standard, _, variance = self.composite(x) if is_differentiating([x]) else call.output
        return (StandardizeGrad(self.axes, self.eps)(grad[0], standard, variance),)


@dataclass(frozen=True)
class StandardizeGrad(Composite):
    """The gradient of `Standardize`, from its output's gradient, its output and the variance."""

    axes: tuple[int, ...]
    eps: float

    def composite(self, grad: Tensor, standard: Tensor, variance: Tensor) -> Tensor:
        along_standard = standard * mean(grad * standard, self.axes)
        return (grad - mean(grad, self.axes) - along_standard) * (1 / sqrt(variance + self.eps))
