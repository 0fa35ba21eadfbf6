"""Gradient descent and its variants, in which all of a weight's elements share one rate."""

from __future__ import annotations

from typing import Any

from tenon.core.tensor import Tensor
from tenon.mx.adapting import ops, overwrite
from tenon.mx.ndarray import NDArray
from tenon.mx.operators import optimizer as updates
from tenon.mx.optimizer.optimizer import Optimizer, register, zero_states
from tenon.prims import clipped_updates as rules


class _WithMomentum(Optimizer):
    def __init__(self, momentum: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.momentum = momentum

    def create_state(self, index: Any, weight: NDArray) -> Any:
        return zero_states(weight, 1)[0] if self.momentum else None


@register
class SGD(_WithMomentum):
    """Moves by the velocity `momentum * velocity - lr * (grad + wd * weight)`."""

    def __init__(self, momentum: float = 0.0, lazy_update: bool = True, **kwargs: Any) -> None:
        super().__init__(momentum, **kwargs)
        self.lazy_update = lazy_update

    def _step(self, index: Any, weight: Tensor, grad: Tensor, *velocity: Tensor) -> Tensor:
        if velocity:
            return updates.sgd_mom_update(weight, grad, *velocity, momentum=self.momentum, **self._settings(index))
        return updates.sgd_update(weight, grad, **self._settings(index))


@register
class ccSGD(SGD):
    """An old name for `SGD`."""


@register
class NAG(_WithMomentum):
    """Gradient descent with Nesterov's momentum."""

    def _step(self, index: Any, weight: Tensor, grad: Tensor, *velocity: Tensor) -> Tensor:
        if velocity:
            return updates.nag_mom_update(weight, grad, *velocity, momentum=self.momentum, **self._settings(index))
        return updates.sgd_update(weight, grad, **self._settings(index))


@register
class Signum(_WithMomentum):
    """Moves by the rate, against the sign of the gradient's running mean. `wd_lh` is a decay that bypasses the mean."""

    def __init__(self, learning_rate: float = 0.01, momentum: float = 0.9, wd_lh: float = 0.0, **kwargs: Any) -> None:
        super().__init__(momentum, learning_rate=learning_rate, **kwargs)
        self.wd_lh = wd_lh

    def _step(self, index: Any, weight: Tensor, grad: Tensor, *velocity: Tensor) -> Tensor:
        settings = self._settings(index)
        if velocity:
            return updates.signum_update(weight, grad, *velocity, momentum=self.momentum, wd_lh=self.wd_lh, **settings)
        settings["wd"] += self.wd_lh  # With no mean to bypass, the two decays are alike.
        return updates.signsgd_update(weight, grad, **settings)


@register
class SGLD(Optimizer):
    """Langevin dynamics: half a step of descent, and normal noise whose variance is the rate."""

    def _step(self, index: Any, weight: Tensor, grad: Tensor) -> Tensor:
        noise = ops.randn(weight.shape, dtype=weight.dtype)
        numbers = *self._clipping(), self._get_wd(index), self._get_lr(index), noise
        return updates.run_update(rules.LANGEVIN, weight, grad, numbers)


@register
class DCASGD(_WithMomentum):
    """Descent that makes up for a stale gradient, by adding `lamda * grad ** 2` times the weight's last move."""

    def __init__(self, momentum: float = 0.0, lamda: float = 0.04, **kwargs: Any) -> None:
        super().__init__(momentum, **kwargs)
        self.lamda = lamda

    def create_state(self, index: Any, weight: NDArray) -> Any:
        """Return the velocity, if there is momentum, and the previous weight."""
        return super().create_state(index, weight), weight.copy()

    def _step(self, index: Any, weight: Tensor, grad: Tensor, *state: Tensor) -> Tensor:
        numbers = *self._clipping(), self._get_wd(index), self._get_lr(index), self.momentum, self.lamda
        named = dict(zip(("previous", "velocity"), reversed(state), strict=False))
        return updates.run_update(rules.DELAY_COMPENSATED, weight, grad, numbers, **named)


@register
class Test(Optimizer):
    """Adds the rescaled gradient to the weight, and keeps a copy. Examples of `mx.kv` use it."""

    def create_state(self, index: Any, weight: NDArray) -> Any:
        """Return the array for the copy."""
        return zero_states(weight, 1)[0]

    def _step(self, index: Any, weight: Tensor, grad: Tensor, copy: Tensor) -> Tensor:
        overwrite(copy, updates.sgd_update(weight, grad, lr=-1, rescale_grad=self.rescale_grad))
        return copy
