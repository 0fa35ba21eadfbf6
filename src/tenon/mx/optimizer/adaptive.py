"""Optimizers that give each element a rate of its own, from the history of its gradients."""

from __future__ import annotations

import math
from typing import Any

from tenon.core.tensor import Tensor
from tenon.mx.adapting import ops
from tenon.mx.ndarray import NDArray
from tenon.mx.operators import optimizer as updates
from tenon.mx.optimizer.optimizer import Optimizer, register, zero_states
from tenon.prims import clipped_updates as rules
from tenon.prims.views import reshape


class _WithHistory(Optimizer):
    _state_count = 2

    def create_state(self, index: Any, weight: NDArray) -> Any:
        return zero_states(weight, self._state_count)


class _WithMoments(_WithHistory):
    """Keeps running means of the gradient and of its square, which fade by `beta1` and `beta2`."""

    def __init__(self, beta1: float, beta2: float, epsilon: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if not (0 <= beta1 < 1 and 0 <= beta2 < 1):
            raise ValueError(f"{type(self).__name__}: beta1 and beta2 must lie in [0, 1), but are {beta1} and {beta2}")
        self.beta1, self.beta2, self.epsilon = beta1, beta2, epsilon

    def _settings(self, index: Any) -> dict[str, Any]:
        return super()._settings(index) | {"beta1": self.beta1, "beta2": self.beta2, "epsilon": self.epsilon}

    def _corrections(self, index: Any) -> tuple[float, float]:
        """Return how far short the running mean and root mean square fall, for having started at 0."""
        count = self._index_update_count[index]
        return 1 - self.beta1**count, math.sqrt(1 - self.beta2**count)


@register
class Adam(_WithMoments):
    """Moves by the gradient's running mean over its root mean square. `epsilon` is added before bias is corrected."""

    def __init__(
        self,
        learning_rate: float = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        lazy_update: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(beta1, beta2, epsilon, learning_rate=learning_rate, **kwargs)
        self.lazy_update = lazy_update

    def _step(self, index: Any, weight: Tensor, grad: Tensor, mean: Tensor, var: Tensor) -> Tensor:
        settings, (of_mean, of_root) = self._settings(index), self._corrections(index)
        settings["lr"] *= of_root / of_mean
        return updates.adam_update(weight, grad, mean, var, **settings)


@register
class Adamax(_WithMoments):
    """Adam with a fading maximum of the gradient's size in place of its root mean square."""

    def __init__(self, learning_rate: float = 0.002, beta1: float = 0.9, beta2: float = 0.999, **kwargs: Any) -> None:
        super().__init__(beta1, beta2, 0, learning_rate=learning_rate, **kwargs)

    def _step(self, index: Any, weight: Tensor, grad: Tensor, mean: Tensor, peak: Tensor) -> Tensor:
        step_size = self._get_lr(index) / self._corrections(index)[0]
        numbers = *self._clipping(), self._get_wd(index), step_size, 1 - self.beta1, self.beta2, self.epsilon
        return updates.run_update(rules.ADAMAX, weight, grad, numbers, mean=mean, peak=peak)


@register
class Nadam(_WithMoments):
    """Adam with Nesterov's momentum, which rises towards `beta1` at a pace that `schedule_decay` sets."""

    def __init__(
        self,
        learning_rate: float = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        schedule_decay: float = 0.004,
        **kwargs: Any,
    ) -> None:
        super().__init__(beta1, beta2, epsilon, learning_rate=learning_rate, **kwargs)
        self.schedule_decay, self.m_schedule = schedule_decay, 1.0

    def _step(self, index: Any, weight: Tensor, grad: Tensor, mean: Tensor, var: Tensor) -> Tensor:
        lr, count = self._get_lr(index), self._index_update_count[index]
        now, later = (self.beta1 * (1 - 0.96 ** (t * self.schedule_decay) / 2) for t in (count, count + 1))
        self.m_schedule *= now  # As in MXNet, all the weights advance this one product.
        steps = lr * (1 - now) / (1 - self.m_schedule), lr * later / (1 - self.m_schedule * later)
        fading = self._corrections(index)[1], *updates.adam_numbers(self.beta1, self.beta2, self.epsilon)
        numbers = *self._clipping(), self._get_wd(index), *steps, *fading
        return updates.run_update(rules.NADAM, weight, grad, numbers, mean=mean, var=var)


@register
class FTML(_WithMoments):
    """Follows the moving leader: the weight minimises a fading sum of the past losses' quadratic models."""

    _state_count = 3

    def __init__(self, beta1: float = 0.6, beta2: float = 0.999, epsilon: float = 1e-8, **kwargs: Any) -> None:
        super().__init__(beta1, beta2, epsilon, **kwargs)

    def _step(self, index: Any, weight: Tensor, grad: Tensor, *state: Tensor) -> Tensor:
        settings = self._settings(index)
        settings["clip_grad"] = settings.pop("clip_gradient")
        return updates.ftml_update(weight, grad, *state, t=self._index_update_count[index], **settings)


@register
class LAMB(_WithMoments):
    """Moves in Adam's direction, by the rate times the weight's own norm, which is kept within the bounds."""

    def __init__(
        self,
        learning_rate: float = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-6,
        lower_bound: float | None = None,
        upper_bound: float | None = None,
        bias_correction: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(beta1, beta2, epsilon, learning_rate=learning_rate, **kwargs)
        self.lower_bound, self.upper_bound, self.bias_correction = lower_bound, upper_bound, bias_correction

    def _step(self, index: Any, weight: Tensor, grad: Tensor, mean: Tensor, var: Tensor) -> Tensor:
        settings = self._settings(index) | {"t": self._index_update_count[index]}
        lr, lower, upper = settings.pop("lr"), self.lower_bound or -1, self.upper_bound or -1
        direction = updates.lamb_update_phase1(
            weight, grad, mean, var, bias_correction=self.bias_correction, **settings
        )
        norms = (reshape(ops["linalg.vector_norm"](x), (1,)) for x in (weight, direction))
        return updates.lamb_update_phase2(weight, direction, *norms, lr=lr, lower_bound=lower, upper_bound=upper)


@register
class AdaGrad(Optimizer):
    """Divides the gradient by the root of `eps` plus the sum of all its squares so far."""

    def __init__(self, eps: float = 1e-7, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.float_stable_eps = eps

    def create_state(self, index: Any, weight: NDArray) -> Any:
        """Return the sum of squares."""
        return zero_states(weight, 1)[0]

    def _step(self, index: Any, weight: Tensor, grad: Tensor, history: Tensor) -> Tensor:
        return updates.adagrad_update(weight, grad, history, epsilon=self.float_stable_eps, **self._settings(index))

    def _is_lazy(self, weight: NDArray) -> bool:
        return True


@register
class AdaDelta(_WithHistory):
    """Scales the gradient by the root mean square of past moves over that of past gradients. It needs no rate."""

    def __init__(self, rho: float = 0.9, epsilon: float = 1e-5, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.rho, self.epsilon = rho, epsilon

    def _step(self, index: Any, weight: Tensor, grad: Tensor, square: Tensor, moved: Tensor) -> Tensor:
        numbers = *self._clipping(), self._get_wd(index), 1, self.rho, 1 - self.rho, self.epsilon
        return updates.run_update(rules.ADADELTA, weight, grad, numbers, square=square, moved=moved)


@register
class RMSProp(_WithHistory):
    """Divides the gradient by its root mean square, or if `centered` by its deviation, with a momentum of `gamma2`."""

    def __init__(
        self,
        learning_rate: float = 0.001,
        gamma1: float = 0.9,
        gamma2: float = 0.9,
        epsilon: float = 1e-8,
        centered: bool = False,
        clip_weights: float | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.gamma1, self.gamma2, self.epsilon = gamma1, gamma2, epsilon
        self.centered, self.clip_weights, self._state_count = centered, clip_weights, 3 if centered else 1

    def _step(self, index: Any, weight: Tensor, grad: Tensor, *state: Tensor) -> Tensor:
        settings = self._settings(index)
        settings.update(gamma1=self.gamma1, epsilon=self.epsilon, clip_weights=self.clip_weights or -1)
        if self.centered:
            return updates.rmspropalex_update(weight, grad, *state, gamma2=self.gamma2, **settings)
        return updates.rmsprop_update(weight, grad, *state, **settings)


@register
class Ftrl(_WithHistory):
    """Follows the regularised leader, whose L1 penalty `lamda1` keeps weights at exactly 0."""

    def __init__(self, lamda1: float = 0.01, learning_rate: float = 0.1, beta: float = 1, **kwargs: Any) -> None:
        super().__init__(**kwargs)  # As in MXNet, a scheduler keeps its own base_lr.
        self.lamda1, self.lr, self.beta = lamda1, learning_rate, beta

    def _step(self, index: Any, weight: Tensor, grad: Tensor, z: Tensor, n: Tensor) -> Tensor:
        return updates.ftrl_update(weight, grad, z, n, lamda1=self.lamda1, beta=self.beta, **self._settings(index))

    def _is_lazy(self, weight: NDArray) -> bool:
        return weight.stype == "row_sparse"
