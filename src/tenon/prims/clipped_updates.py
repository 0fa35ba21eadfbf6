"""Updates that scale and clip the gradient in the same kernel, and the rules that only they use.

A rule is a function of the parameter, the prepared gradient, its settings and its state, as in `updates`. It returns
the new parameter and the new state.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Literal, TypeAlias

from tenon.core.settings import with_settings
from tenon.core.tensor import Tensor
from tenon.prims.arithmetic import where, widen
from tenon.prims.base import Composite
from tenon.prims.pointwise import absolute, cast, maximum, minimum, sign, sqrt
from tenon.prims.updates import AdadeltaUpdate, AdamaxUpdate, AdamUpdate, NAdamUpdate, SGDUpdate, toward

Rule: TypeAlias = Callable[..., Sequence[Tensor]]
Decay: TypeAlias = Literal["before clipping", "after clipping", "decoupled", "left to the rule"]


@with_settings
class ClippedUpdate(Composite):
    """`rule`, on a gradient that is multiplied by `scale` and then kept within `limit`, which may be infinite.

    `decay * x` joins the gradient, or is taken off the parameter, or `decay` is the rule's first setting.
    """

    rule: Rule
    decay: Decay

    def composite(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        x, grad, scale, limit, decay, *rest = map(widen, inputs)
        grad = _within(limit, grad * scale + decay * x if self.decay == "before clipping" else grad * scale)
        if self.decay == "after clipping":
            grad = grad + decay * x
        elif self.decay == "decoupled":
            x = x - decay * x
        elif self.decay == "left to the rule":
            rest = [decay, *rest]
        return tuple(cast(result, inputs[0].dtype) for result in self.rule(x, grad, *rest))


def _within(limit: Tensor, x: Tensor) -> Tensor:
    return minimum(maximum(x, -limit), limit)


def _velocity(x: Tensor, grad: Tensor, lr: Tensor, momentum: Tensor, velocity: Tensor) -> Sequence[Tensor]:
    """The velocity holds moves, not gradients, so a new rate does not rescale it."""
    velocity = momentum * velocity - lr * grad
    return x + velocity, velocity


def _nesterov(x: Tensor, grad: Tensor, *rest: Tensor) -> Sequence[Tensor]:
    """The velocity that is kept takes its decay from the new parameter, as MXNet's does when it updates in place."""
    decay, lr, momentum, velocity = rest
    velocity, move = momentum * velocity, lr * (grad + decay * x)
    x = x + (momentum * (velocity - move) - move)
    return x, velocity - lr * (grad + decay * x)


def _sign_descent(x: Tensor, grad: Tensor, lr: Tensor) -> Sequence[Tensor]:
    return (x - lr * sign(grad),)


def _signum(x: Tensor, grad: Tensor, lr: Tensor, kept: Tensor, share: Tensor, velocity: Tensor) -> Sequence[Tensor]:
    velocity = toward(velocity, -grad, share)
    return kept * x + lr * sign(velocity), velocity


def _adagrad(x: Tensor, grad: Tensor, lr: Tensor, eps: Tensor, total: Tensor) -> Sequence[Tensor]:
    total = total + grad * grad
    return x - lr * grad / sqrt(total + eps), total


def _rmsprop(x: Tensor, grad: Tensor, *rest: Tensor) -> Sequence[Tensor]:
    lr, kept, share, eps, bound, square = rest
    square = kept * square + share * grad * grad
    return _within(bound, x - lr * grad / sqrt(square + eps)), square


def _centered_rmsprop(x: Tensor, grad: Tensor, *rest: Tensor) -> Sequence[Tensor]:
    lr, kept, share, eps, bound, momentum, square, mean, velocity = rest
    square, mean = kept * square + share * grad * grad, toward(mean, grad, share)
    x, velocity = _velocity(x, grad / sqrt(square - mean * mean + eps), lr, momentum, velocity)
    return _within(bound, x), square, mean, velocity


def _ftrl(x: Tensor, grad: Tensor, *rest: Tensor) -> Sequence[Tensor]:
    l2, lr, l1, beta, linear, old_total = rest
    total = old_total + grad * grad
    linear = linear + (grad - (sqrt(total) - sqrt(old_total)) * x / lr)
    leader = (sign(linear) * l1 - linear) / ((beta + sqrt(total)) / lr + l2)
    return where(absolute(linear) <= l1, 0, leader), linear, total


def _ftml(x: Tensor, grad: Tensor, *rest: Tensor) -> Sequence[Tensor]:
    step_size, correction, beta1, linear_share, square_share, eps, old_curvature, square, linear = rest
    square = toward(square, grad * grad, square_share)
    curvature = (sqrt(square / correction) + eps) / step_size
    linear = toward(linear, grad, linear_share) - (curvature - beta1 * old_curvature) * x
    return -linear / curvature, curvature, square, linear


def _lamb_direction(x: Tensor, grad: Tensor, decay: Tensor, *rest: Tensor) -> Sequence[Tensor]:
    """Return the direction of Adam's step, negated and with the decay, in place of the new parameter."""
    return ADAM.rule(decay * x, grad, -rest[0], *rest[1:])


def _langevin(x: Tensor, grad: Tensor, lr: Tensor, noise: Tensor) -> Sequence[Tensor]:
    return (x - lr / 2 * grad + sqrt(lr) * noise,)


def _delay_compensated(x: Tensor, grad: Tensor, *rest: Tensor) -> Sequence[Tensor]:
    decay, lr, momentum, strength, previous, *velocity = rest
    grad = grad + decay * x + strength * grad * grad * (x - previous)
    moved, *velocity = _velocity(x, grad, lr, momentum, *velocity) if velocity else [x - lr * grad]
    return moved, x, *velocity


_PLAIN = False, False, False  # The flags of `Update`, which only its own preparation of the gradient reads.

DESCENT = ClippedUpdate(SGDUpdate(*_PLAIN, nesterov=False).rule, "after clipping")
MOMENTUM = ClippedUpdate(_velocity, "after clipping")
NESTEROV = ClippedUpdate(_nesterov, "left to the rule")
SIGN_DESCENT = ClippedUpdate(_sign_descent, "decoupled")
SIGNUM = ClippedUpdate(_signum, "after clipping")
LANGEVIN = ClippedUpdate(_langevin, "after clipping")
DELAY_COMPENSATED = ClippedUpdate(_delay_compensated, "left to the rule")
ADAM = ClippedUpdate(AdamUpdate(*_PLAIN).rule, "before clipping")
ADAMW = ClippedUpdate(ADAM.rule, "decoupled")
ADAMAX = ClippedUpdate(AdamaxUpdate(*_PLAIN).rule, "before clipping")
NADAM = ClippedUpdate(NAdamUpdate(*_PLAIN).rule, "before clipping")
LAMB_DIRECTION = ClippedUpdate(_lamb_direction, "left to the rule")
ADAGRAD = ClippedUpdate(_adagrad, "decoupled")
ADADELTA = ClippedUpdate(AdadeltaUpdate(*_PLAIN).rule, "decoupled")
RMSPROP = ClippedUpdate(_rmsprop, "before clipping")
CENTERED_RMSPROP = ClippedUpdate(_centered_rmsprop, "before clipping")
FTRL = ClippedUpdate(_ftrl, "left to the rule")
FTML = ClippedUpdate(_ftml, "before clipping")
