"""Cross entropy and standardisation: reductions whose result is spread back over their input.

Each is written once, in elementwise steps and reductions, and the loop generator makes one kernel of it. Inputs are
float32 or float64: operators widen 16-bit floats first.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tenon.core.dispatch import OUTPUT, Call, Gradients
from tenon.core.settings import with_settings
from tenon.core.spec import Spec
from tenon.core.tensor import Tensor
from tenon.kernels.buffer import Buffer
from tenon.kernels.neighbours import window_sums
from tenon.kernels.program import Program
from tenon.prims.arithmetic import where
from tenon.prims.base import Composite, Native, is_differentiating
from tenon.prims.creation import positions
from tenon.prims.pointwise import exp, log, sqrt
from tenon.prims.reduction import Max, Sum, mean


@with_settings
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


@with_settings
class CrossEntropyGrad(Composite):
    """The gradient of `CrossEntropy`: the softmax, less 1 at the label."""

    axis: int

    def composite(self, grad: Tensor, x: Tensor, labels: Tensor, peak: Tensor, total: Tensor) -> Tensor:
        return exp(x - peak) * (grad / total) - where(positions(x.shape, self.axis) == labels, grad, 0)


@with_settings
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


@with_settings
class StandardizeGrad(Composite):
    """The gradient of `Standardize`, from its output's gradient, its output and the variance."""

    axes: tuple[int, ...]
    eps: float

    def composite(self, grad: Tensor, standard: Tensor, variance: Tensor) -> Tensor:
        along = mean(grad * standard, self.axes)
        return standardize_slope(grad, standard, mean(grad, self.axes), along, 1 / sqrt(variance + self.eps))


@with_settings
class Affine(Composite):
    """`x * weight + bias`, where those two have the rank and dtype of `x`, and broadcast to it."""

    saves = (0, 1)

    def composite(self, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return x * weight + bias

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        x, weight, _ = call.inputs
        axes = tuple(axis for axis, size in enumerate(x.shape) if size != weight.shape[axis])
        return grad * weight if call.wanted[0] else None, SumOfProducts(axes)(grad, x) if call.wanted[1] else None, grad


@with_settings
class SumOfProducts(Composite):
    """The sum of `x * y` along `axes`, which may be none."""

    axes: tuple[int, ...]

    def composite(self, x: Tensor, y: Tensor) -> Tensor:
        return Sum(self.axes)(x * y) if self.axes else x * y


@with_settings
class NeighbourSum(Native):
    """The sum of each channel of `(batch, channels, ...)`, those `before` it and those `after` it."""

    before: int
    after: int

    def shape(self, x: Spec) -> Spec:
        return x

    def reference(self, x: np.ndarray) -> np.ndarray:
        total = x.copy()
        for distance in range(1, min(max(self.before, self.after) + 1, x.shape[1])):
            if distance <= self.before:
                total[:, distance:] += x[:, :-distance]
            if distance <= self.after:
                total[:, :-distance] += x[:, distance:]
        return total

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        return (NeighbourSum(self.after, self.before)(grad),)

    def lower(self, program: Program, outputs: Sequence[Buffer], x: Buffer) -> None:
        window_sums(program, x, 1, min(self.before, x.shape[1]), min(self.after, x.shape[1]), outputs[0])


def standardize_slope(grad: Tensor, standard: Tensor, level: Tensor, along: Tensor, scale: Tensor) -> Tensor:
    """Return the gradient of standardising by `scale`, given the means of `grad` and of `grad * standard`."""
    return (grad - level - standard * along) * scale
