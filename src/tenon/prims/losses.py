"""Losses whose gradient is not simply the derivative of their formula."""

from __future__ import annotations

from dataclasses import dataclass

from tenon.core.dispatch import Call, Gradients
from tenon.core.tensor import Tensor
from tenon.prims.arithmetic import where
from tenon.prims.base import Composite
from tenon.prims.pointwise import log, log1p

_LEAST_LOG = -100.0
_LEAST_VARIANCE = 1e-12


@dataclass(frozen=True)
class BinaryCrossEntropy(Composite):
    """`-(y log(x) + (1 - y) log(1 - x))`. Both it and its slope in `x` are capped, to stay finite at 0 and 1."""

    saves = (0, 1)

    def composite(self, x: Tensor, y: Tensor) -> Tensor:
        return (y - 1) * _at_least(log1p(-x), _LEAST_LOG) - y * _at_least(log(x), _LEAST_LOG)

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        x, y = call.inputs
        x_wanted, y_wanted = call.wanted
        return (
            grad * (x - y) / _at_least((1 - x) * x, _LEAST_VARIANCE) if x_wanted else None,
            grad * (log1p(-x) - log(x)) if y_wanted else None,
        )


def _at_least(x: Tensor, least: float) -> Tensor:
    return where(x < least, least, x)
