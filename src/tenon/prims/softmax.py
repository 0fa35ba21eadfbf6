"""Softmax and its logarithm, each as one kernel. Inputs are float32 or float64: operators widen 16-bit floats first."""

from __future__ import annotations

import numpy as np

from tenon.core.dispatch import OUTPUT, Call, Gradients
from tenon.core.settings import with_settings
from tenon.core.tensor import Tensor
from tenon.prims.arithmetic import where
from tenon.prims.base import Composite
from tenon.prims.pointwise import exp, log
from tenon.prims.reduction import Max, Sum


@with_settings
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

    def has_plain_reference(self) -> bool:
        return self.masked

    def reference(self, x: np.ndarray) -> np.ndarray:
        if self.masked:
            return super().reference(x)
        powers = np.exp(x - np.maximum.reduce(x, self.axis, keepdims=True))
        powers /= np.add.reduce(powers, self.axis, keepdims=True)
        return powers

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        return (SoftmaxGrad(self.axis)(grad, call.output),)


@with_settings
class SoftmaxGrad(Composite):
    """The gradient of `Softmax`, from its output's gradient and its output."""

    axis: int

    def composite(self, grad: Tensor, out: Tensor) -> Tensor:
        return out * (grad - Sum((self.axis,))(grad * out))


@with_settings
class LogSoftmax(Composite):
    """`x - log(sum(exp(x)))` along `axis`."""

    axis: int
    saves = (OUTPUT,)

    def composite(self, x: Tensor) -> Tensor:
        shifted = x - Max((self.axis,))(x)
        return shifted - log(Sum((self.axis,))(exp(shifted)))

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        return (LogSoftmaxGrad(self.axis)(grad, call.output),)


@with_settings
class LogSoftmaxGrad(Composite):
    """The gradient of `LogSoftmax`, from its output's gradient and its output."""

    axis: int

    def composite(self, grad: Tensor, out: Tensor) -> Tensor:
        return grad - exp(out) * Sum((self.axis,))(grad)
