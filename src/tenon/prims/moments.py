"""Reductions of real numbers that take several steps, each as one loop. A reduced axis stays, with size 1."""

from __future__ import annotations

import math

from tenon.core.dispatch import OUTPUT, Call, Gradients
from tenon.core.settings import with_settings
from tenon.core.tensor import Tensor
from tenon.prims.arithmetic import where
from tenon.prims.base import Composite
from tenon.prims.pointwise import absolute, exp, log, relu, sqrt
from tenon.prims.reduction import Max, Sum, mean


@with_settings
class _Along(Composite):
    axes: tuple[int, ...]


class SquaredDeviations(_Along):
    """The sum of the squared distances from the mean."""

    saves = (0,)

    def composite(self, x: Tensor) -> Tensor:
        centred = x - mean(x, self.axes)
        squares = Sum(self.axes)(centred * centred)
        # The mean was rounded, which adds its error's square to every term. Far from 0 that can exceed the variance.
        excess = Sum(self.axes)(centred) * mean(centred, self.axes)
        return where(squares == math.inf, squares, relu(squares - excess))

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        return (_ScaledDeviations(self.axes)(call.inputs[0], 2 * grad),)


class _ScaledDeviations(_Along):
    def composite(self, x: Tensor, scale: Tensor) -> Tensor:
        return (x - mean(x, self.axes)) * scale


class Length(_Along):
    """The root of the sum of squares. Where that is 0, so is the gradient."""

    saves = (0, OUTPUT)

    def composite(self, x: Tensor) -> Tensor:
        return sqrt(Sum(self.axes)(x * x))

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        is_zero = call.output == 0
        return (call.inputs[0] * where(is_zero, 0, grad / where(is_zero, 1, call.output)),)


class LogSumExp(_Along):
    """`log(sum(exp(x)))`, without overflow."""

    saves = (0, OUTPUT)

    def composite(self, x: Tensor) -> Tensor:
        peak = finite_peak(x, self.axes)
        return log(Sum(self.axes)(exp(x - peak))) + peak

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        return (_ScaledShares()(call.inputs[0], call.output, grad),)


class _ScaledShares(Composite):
    def composite(self, x: Tensor, total: Tensor, scale: Tensor) -> Tensor:
        return exp(x - total) * scale


def finite_peak(x: Tensor, axes: tuple[int, ...]) -> Tensor:
    """Return the largest element along `axes`, or 0 if it is infinite, since infinity less itself would be NaN."""
    peak = Max(axes)(x)
    return where(absolute(peak) == math.inf, 0, peak)
