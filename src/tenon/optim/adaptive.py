"""Optimizers that give each element a learning rate of its own, from the history of its gradient."""

from __future__ import annotations

from tenon.core import dtypes
from tenon.core.errors import ArgumentError
from tenon.core.tensor import Tensor
from tenon.optim.optimizer import Group, Optimizer, Params, arguments, settings
from tenon.prims.updates import AdadeltaUpdate, AdagradUpdate, RMSpropUpdate, RpropUpdate


class Adagrad(Optimizer):
    """Moves each parameter by `-lr * grad / (sqrt(sum) + eps)`, where `sum` adds up every squared gradient so far.

    After `n` steps, `lr` is divided by `1 + n * lr_decay`.
    """

    def __init__(
        self,
        params: Params,
        lr: float | Tensor = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        self._check_not_negative(lr=lr, lr_decay=lr_decay, weight_decay=weight_decay, eps=eps)
        self._check_not_negative(initial_accumulator_value=initial_accumulator_value)
        super().__init__(params, arguments(locals()))
        for parameter in self._parameters():  # As in PyTorch, this optimizer has state before its first step.
            self._state(parameter, "step", (), dtypes.float32)
            self._total(parameter)

    def _total(self, parameter: Tensor) -> Tensor:
        return self._state(parameter, "sum", *parameter._spec, start=self.defaults["initial_accumulator_value"])

    def _update(self, parameter: Tensor, grad: Tensor, group: Group) -> None:
        lr, lr_decay, eps = settings(group, "lr", "lr_decay", "eps")
        numbers = lr / (1 + (self._count_step(parameter) - 1) * lr_decay), eps
        self._apply(AdagradUpdate, parameter, grad, group, numbers, [self._total(parameter)])

    def _update_sparsely(self, parameter: Tensor, grad: Tensor, group: Group) -> None:
        self._check_no_decay(group)
        self._update(parameter, grad, group)


class Adadelta(Optimizer):
    """Scales the gradient by the root mean square of past moves over that of past gradients. Both means keep `rho`."""

    def __init__(
        self,
        params: Params,
        lr: float | Tensor = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        capturable: bool = False,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        self._check_not_negative(lr=lr, eps=eps, weight_decay=weight_decay)
        if not 0 <= rho <= 1:
            raise ArgumentError(f"Adadelta: rho must be in [0, 1], but got {rho}")
        super().__init__(params, arguments(locals()))

    def _update(self, parameter: Tensor, grad: Tensor, group: Group) -> None:
        lr, rho, eps = settings(group, "lr", "rho", "eps")
        self._count_step(parameter)
        state = self._moments(parameter, "square_avg", "acc_delta")
        self._apply(AdadeltaUpdate, parameter, grad, group, (lr, rho, 1 - rho, eps), state)


class RMSprop(Optimizer):
    """Moves each parameter by `-lr * grad / (sqrt(square) + eps)`, where that running mean keeps `alpha` on each step.

    `centered` uses the gradient's variance for `square`. `momentum` gathers the scaled gradients in a velocity.
    """

    def __init__(
        self,
        params: Params,
        lr: float | Tensor = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        self._check_not_negative(lr=lr, alpha=alpha, eps=eps, weight_decay=weight_decay, momentum=momentum)
        super().__init__(params, arguments(locals()))

    def _update(self, parameter: Tensor, grad: Tensor, group: Group) -> None:
        lr, alpha, eps, momentum = settings(group, "lr", "alpha", "eps", "momentum")
        self._count_step(parameter)
        is_kept = {"square_avg": True, "grad_avg": group["centered"], "momentum_buffer": momentum > 0}
        state = self._moments(parameter, *filter(is_kept.get, is_kept))
        numbers = lr, alpha, 1 - alpha, eps, momentum
        self._apply(RMSpropUpdate, parameter, grad, group, numbers, state, group["centered"])


class Rprop(Optimizer):
    """Moves each element against the sign of its gradient, by a step of its own that starts at `lr`.

    The step is multiplied by `etas[0]` when the sign turns and by `etas[1]` when it holds, within `step_sizes`.
    """

    def __init__(
        self,
        params: Params,
        lr: float | Tensor = 1e-2,
        etas: tuple[float, float] = (0.5, 1.2),
        step_sizes: tuple[float, float] = (1e-6, 50),
        *,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        self._check_not_negative(lr=lr)
        if not 0 < etas[0] < 1 < etas[1]:
            raise ArgumentError(f"Rprop: etas must be a factor in (0, 1) and one above 1, but got {etas}")
        super().__init__(params, arguments(locals()))

    def _update(self, parameter: Tensor, grad: Tensor, group: Group) -> None:
        _, etas, limits = settings(group, "lr", "etas", "step_sizes")  # A new `lr` must not cause a new recording.
        self._count_step(parameter)
        state = *self._moments(parameter, "prev"), self._state(parameter, "step_size", *parameter._spec, group["lr"])
        self._apply(RpropUpdate, parameter, grad, group, (*etas, *limits), state)
