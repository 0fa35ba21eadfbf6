"""Optimizer updates, each one kernel over a parameter, its gradient and its state.

Settings arrive as 0-dim tensors of the dtype that the arithmetic is done in, so a new value needs no new kernel. Flags
are fields. The results are the new parameter and then the new state, for the caller to store in place.
"""

from __future__ import annotations

from dataclasses import dataclass

from tenon.core.tensor import Tensor
from tenon.prims.arithmetic import widen
from tenon.prims.base import Composite
from tenon.prims.pointwise import cast, maximum, sqrt


@dataclass(frozen=True)
class SGDUpdate(Composite):
    """A step of gradient descent. For momentum, the velocity, `momentum` and the gradient's share follow."""

    maximize: bool
    decays: bool
    nesterov: bool

    def composite(
        self, parameter: Tensor, grad: Tensor, lr: Tensor, decay: Tensor, *moving: Tensor
    ) -> tuple[Tensor, ...]:
        x = widen(parameter)
        direction = -widen(grad) if self.maximize else widen(grad)
        if self.decays:
            direction = direction + decay * x
        state = []
        if moving:
            velocity, momentum, share = moving
            velocity = widen(velocity) * momentum + share * direction
            direction = direction + momentum * velocity if self.nesterov else velocity
            state.append(velocity)
        return tuple(cast(result, parameter.dtype) for result in (x - lr * direction, *state))


@dataclass(frozen=True)
class AdamUpdate(Composite):
    """A step of Adam. For AMSGrad, the largest `square` so far follows the other inputs.

    `step_size` and `root_correction` hold the bias corrections. If `is_decoupled`, `decay` is the factor that the
    parameter shrinks by, and otherwise the weight of the penalty that joins the gradient.
    """

    maximize: bool
    decays: bool
    is_decoupled: bool

    def composite(
        self,
        parameter: Tensor,
        grad: Tensor,
        step_size: Tensor,
        root_correction: Tensor,
        average_share: Tensor,
        beta2: Tensor,
        square_share: Tensor,
        eps: Tensor,
        decay: Tensor,
        average: Tensor,
        square: Tensor,
        *peak: Tensor,
    ) -> tuple[Tensor, ...]:
        x, average = widen(parameter), widen(average)
        grad = -widen(grad) if self.maximize else widen(grad)
        if self.decays and self.is_decoupled:
            x = x * decay
        elif self.decays:
            grad = grad + decay * x
        average = average + average_share * (grad - average)
        square = widen(square) * beta2 + square_share * grad * grad
        state = [average, square, *(maximum(widen(earlier), square) for earlier in peak)]
        x = x - step_size * average / (sqrt(state[-1]) / root_correction + eps)
        return tuple(cast(result, parameter.dtype) for result in (x, *state))
