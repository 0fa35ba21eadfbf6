"""Optimizer updates, each one kernel over a parameter, its gradient and its state.

Settings arrive as 0-dim tensors of the dtype that the arithmetic is done in, so a new value needs no new kernel. Flags
are fields. The results are the new parameter and then the new state, for the caller to store in place.

Bias corrections and schedules are the caller's to fold into the settings, so one rule serves several conventions.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenon.core.settings import with_settings
from tenon.core.tensor import Tensor
from tenon.prims.arithmetic import where, widen
from tenon.prims.base import Composite
from tenon.prims.pointwise import absolute, cast, imag, maximum, minimum, real, sign, sqrt


@with_settings
class Update(Composite):
    """What all updates share. The inputs are the parameter, its gradient, `decay`, and then those of `rule`.

    If `is_decoupled`, `decay` is the factor that the parameter shrinks by, and otherwise the weight of the penalty that
    joins the gradient. The two parts of a complex number are updated as two real numbers.
    """

    maximize: bool
    decays: bool
    is_decoupled: bool

    def rule(self, x: Tensor, grad: Tensor, *rest: Any, **unused: Any) -> Sequence[Tensor]:
        """Return the new parameter and state, from the settings and then the state."""
        raise NotImplementedError

    def composite(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        dtype = inputs[0].dtype
        if not dtype.is_complex:
            return tuple(cast(result, dtype) for result in self._real(*map(widen, inputs)))
        parts = (self._real(*(part(x) if x.dtype.is_complex else x for x in inputs)) for part in (real, imag))
        return tuple(cast(re + 1j * im, dtype) for re, im in zip(*parts, strict=True))

    def _real(self, x: Tensor, grad: Tensor, decay: Tensor, *rest: Tensor) -> Sequence[Tensor]:
        if self.maximize:
            grad = -grad
        if self.decays and self.is_decoupled:
            x = x * decay
        elif self.decays:
            grad = grad + decay * x
        return self.rule(x, grad, *rest)


def toward(mean: Tensor, value: Tensor, share: Tensor) -> Tensor:
    """Return a running mean after `value` has joined it with this `share`."""
    return mean + share * (value - mean)


def _mean_square(square: Tensor, value: Tensor, kept: Tensor, share: Tensor) -> Tensor:
    """Unlike `toward`, this stays infinite once a square has overflowed, and does not become NaN."""
    return square * kept + share * value * value


@with_settings
class SGDUpdate(Update):
    """Gradient descent. For momentum, `momentum`, the gradient's share and the velocity follow."""

    nesterov: bool

    def rule(self, x: Tensor, grad: Tensor, lr: Tensor, *moving: Tensor) -> Sequence[Tensor]:
        if not moving:
            return (x - lr * grad,)
        momentum, share, velocity = moving
        velocity = velocity * momentum + share * grad
        return x - lr * (grad + momentum * velocity if self.nesterov else velocity), velocity


class AdamUpdate(Update):
    """Adam. For AMSGrad, the largest `square` so far follows."""

    def rule(self, x: Tensor, grad: Tensor, *rest: Tensor) -> Sequence[Tensor]:
        step_size, root_correction, average_share, beta2, square_share, eps, average, square, *peak = rest
        average, square = toward(average, grad, average_share), _mean_square(square, grad, beta2, square_share)
        state = [average, square, *(maximum(earlier, square) for earlier in peak)]
        return x - step_size * average / (sqrt(state[-1]) / root_correction + eps), *state


class NAdamUpdate(Update):
    """Adam that looks ahead, by moving along a mix of the gradient and its running mean."""

    def rule(self, x: Tensor, grad: Tensor, *rest: Tensor) -> Sequence[Tensor]:
        grad_step, average_step, root_correction, average_share, beta2, square_share, eps, average, square = rest
        average, square = toward(average, grad, average_share), _mean_square(square, grad, beta2, square_share)
        move = (grad_step * grad + average_step * average) / (sqrt(square) / root_correction + eps)
        return x - move, average, square


class RAdamUpdate(Update):
    """Adam that divides by the root mean square only when `rectifier` is positive."""

    def rule(self, x: Tensor, grad: Tensor, *rest: Tensor) -> Sequence[Tensor]:
        step_size, rectifier, average_share, beta2, square_share, eps, average, square = rest
        average, square = toward(average, grad, average_share), _mean_square(square, grad, beta2, square_share)
        return x - step_size * average * where(rectifier > 0, rectifier / (sqrt(square) + eps), 1), average, square


class AdamaxUpdate(Update):
    """Adam with a fading maximum of the gradient's size in place of its root mean square."""

    def rule(self, x: Tensor, grad: Tensor, *rest: Tensor) -> Sequence[Tensor]:
        step_size, average_share, beta2, eps, average, peak = rest
        average, peak = toward(average, grad, average_share), maximum(peak * beta2, absolute(grad) + eps)
        return x - step_size * average / peak, average, peak


class AdagradUpdate(Update):
    """Descent scaled by the root of the sum of all squared gradients."""

    def rule(self, x: Tensor, grad: Tensor, lr: Tensor, eps: Tensor, total: Tensor) -> Sequence[Tensor]:
        total = total + grad * grad
        return x - lr * grad / (sqrt(total) + eps), total


class AdadeltaUpdate(Update):
    """Descent scaled by the root mean square of past moves over that of past gradients."""

    def rule(self, x: Tensor, grad: Tensor, *rest: Tensor) -> Sequence[Tensor]:
        lr, rho, share, eps, square, moved = rest
        square = _mean_square(square, grad, rho, share)
        move = sqrt(moved + eps) / sqrt(square + eps) * grad
        return x - lr * move, square, _mean_square(moved, move, rho, share)


@with_settings
class RMSpropUpdate(Update):
    """Descent scaled by the gradient's root mean square. Its mean follows if `is_centered`, and then any velocity."""

    is_centered: bool

    def rule(self, x: Tensor, grad: Tensor, *rest: Tensor) -> Sequence[Tensor]:
        lr, alpha, share, eps, momentum, square, *others = rest
        spread = _mean_square(square, grad, alpha, share)
        state = [spread]
        if self.is_centered:
            state.append(mean := toward(others.pop(0), grad, share))
            spread = spread - mean * mean
        move = grad / (sqrt(spread) + eps)
        if others:
            state.append(move := others[0] * momentum + move)
        return x - lr * move, *state


class RpropUpdate(Update):
    """A move by each element's own step, which grows while its gradient keeps its sign and shrinks when that turns."""

    def rule(self, x: Tensor, grad: Tensor, *rest: Tensor) -> Sequence[Tensor]:
        shrink, grow, least, most, previous, step = rest
        agreement = grad * previous
        step = step * where(agreement > 0, grow, where(agreement < 0, shrink, 1))
        step, grad = minimum(maximum(step, least), most), where(agreement < 0, 0, grad)
        return x - sign(grad) * step, grad, step


class ASGDUpdate(Update):
    """Gradient descent that also keeps a running mean of the parameter."""

    def rule(self, x: Tensor, grad: Tensor, *rest: Tensor) -> Sequence[Tensor]:
        lr, kept, share, mean = rest
        x = x * kept - lr * grad
        return x, where(share == 1, x, toward(mean, x, share))
