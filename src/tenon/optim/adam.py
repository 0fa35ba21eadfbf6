"""Adam and its relatives, which scale a running mean of the gradient by a running measure of its size."""

from __future__ import annotations

from typing import Any

from tenon.autograd.mutation import assign
from tenon.core import dtypes
from tenon.core.errors import ArgumentError, UnsupportedError
from tenon.core.state import needs_data
from tenon.core.tensor import Tensor
from tenon.optim.optimizer import Group, Optimizer, Params, arguments, settings
from tenon.prims.arithmetic import where
from tenon.prims.pointwise import cast, exp, log, sqrt
from tenon.prims.updates import AdamaxUpdate, AdamUpdate, NAdamUpdate, RAdamUpdate
from tenon.sparse.stored import is_sparse

_MOMENTS = ("exp_avg", "exp_avg_sq")


class _WithMoments(Optimizer):
    def __init__(self, params: Params, defaults: dict[str, Any]) -> None:
        self._check_not_negative(lr=defaults["lr"], eps=defaults["eps"], weight_decay=defaults.get("weight_decay", 0))
        betas = defaults["betas"]
        if len(betas) != 2 or not all(0 <= beta < 1 for beta in betas):
            raise ArgumentError(f"{type(self).__name__}: betas must be two numbers in [0, 1), but got {betas}")
        super().__init__(params, defaults)


class Adam(_WithMoments):
    """Moves each parameter by `-lr * average / (sqrt(square) + eps)`.

    Those are running means of the gradient and of its square, which keep the fractions `betas` on each step and are
    corrected for starting at zero. `amsgrad` uses the largest `square` so far. `weight_decay * parameter` joins the
    gradient, unless `decoupled_weight_decay` asks for the decay of `AdamW`.
    """

    def __init__(
        self,
        params: Params,
        lr: float | Tensor = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
        decoupled_weight_decay: bool = False,
    ) -> None:
        super().__init__(params, arguments(locals()))

    def _update(self, parameter: Tensor, grad: Tensor, group: Group) -> None:
        lr, (beta1, beta2), eps = settings(group, "lr", "betas", "eps")
        count = self._count_step(parameter)
        keys = (*_MOMENTS, "max_exp_avg_sq") if group["amsgrad"] else _MOMENTS
        step_size, root_correction = lr / (1 - _power(beta1, count)), sqrt(1 - _power(beta2, count))
        numbers = step_size, root_correction, 1 - beta1, beta2, 1 - beta2, eps
        self._apply(AdamUpdate, parameter, grad, group, numbers, self._moments(parameter, *keys))


class AdamW(Adam):
    """`Adam` whose weight decay leaves the gradient alone, and shrinks each parameter by `1 - lr * weight_decay`."""

    def __init__(
        self,
        params: Params,
        lr: float | Tensor = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        super().__init__(params, **arguments(locals()), decoupled_weight_decay=True)


class SparseAdam(_WithMoments):
    """`Adam` for sparse gradients. Only the rows that a gradient names are moved, and only their means are updated."""

    def __init__(
        self,
        params: Params,
        lr: float | Tensor = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        maximize: bool = False,
    ) -> None:
        if not (lr > 0 and eps > 0):
            raise ArgumentError(f"SparseAdam: lr and eps must be positive, but got {lr} and {eps}")
        super().__init__(params, arguments(locals()))
        if any(is_sparse(parameter) or parameter.dtype.is_complex for parameter in self._parameters()):
            raise ArgumentError("SparseAdam: the parameters must be dense and real; only their gradients are sparse")

    def _update(self, parameter: Tensor, grad: Tensor, group: Group) -> None:
        raise UnsupportedError("SparseAdam does not support dense gradients; use Adam")

    def _update_sparsely(self, parameter: Tensor, grad: Tensor, group: Group) -> None:
        needs_data("a sparse gradient reads a tensor's values")
        beta1, beta2 = group["betas"]
        count = self.state[parameter]["step"] = int(self.state[parameter].get("step", 0)) + 1
        step_size = group["lr"] * (1 - beta2**count) ** 0.5 / (1 - beta1**count)
        numbers = step_size, 1, 1 - beta1, beta2, 1 - beta2, group["eps"]
        self._apply(AdamUpdate, parameter, grad, group, numbers, self._moments(parameter, *_MOMENTS))


class Adamax(_WithMoments):
    """`Adam` that divides by the largest recent gradient, which fades by `betas[1]` on each step."""

    def __init__(
        self,
        params: Params,
        lr: float | Tensor = 2e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        capturable: bool = False,
    ) -> None:
        super().__init__(params, arguments(locals()))

    def _update(self, parameter: Tensor, grad: Tensor, group: Group) -> None:
        lr, (beta1, beta2), eps = settings(group, "lr", "betas", "eps")
        numbers = lr / (1 - _power(beta1, self._count_step(parameter))), 1 - beta1, beta2, eps
        self._apply(AdamaxUpdate, parameter, grad, group, numbers, self._moments(parameter, "exp_avg", "exp_inf"))


class NAdam(_WithMoments):
    """`Adam` with Nesterov's momentum, which warms up as `betas[0] * (1 - 0.96 ** (step * momentum_decay) / 2)`."""

    def __init__(
        self,
        params: Params,
        lr: float | Tensor = 2e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum_decay: float = 4e-3,
        decoupled_weight_decay: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
    ) -> None:
        self._check_not_negative(momentum_decay=momentum_decay)
        super().__init__(params, arguments(locals()))

    def _update(self, parameter: Tensor, grad: Tensor, group: Group) -> None:
        lr, (beta1, beta2), eps, pace = settings(group, "lr", "betas", "eps", "momentum_decay")
        count = self._count_step(parameter)
        momentum, following = [beta1 * (1 - _power(0.96, step * pace) / 2) for step in (count, count + 1)]
        stored = self._state(parameter, "mu_product", (), dtypes.float32, start=1)
        product = cast(assign(stored, stored * cast(momentum, stored.dtype)), dtypes.float64)
        step_sizes = lr * (1 - momentum) / (1 - product), lr * following / (1 - product * following)
        numbers = *step_sizes, sqrt(1 - _power(beta2, count)), 1 - beta1, beta2, 1 - beta2, eps
        self._apply(NAdamUpdate, parameter, grad, group, numbers, self._moments(parameter, *_MOMENTS))


class RAdam(_WithMoments):
    """`Adam` that warms itself up: it scales by the gradient's size only as far as that is known reliably."""

    def __init__(
        self,
        params: Params,
        lr: float | Tensor = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        decoupled_weight_decay: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
    ) -> None:
        super().__init__(params, arguments(locals()))

    def _update(self, parameter: Tensor, grad: Tensor, group: Group) -> None:
        lr, (beta1, beta2), eps = settings(group, "lr", "betas", "eps")
        count = self._count_step(parameter)
        faded = _power(beta2, count)
        # How many gradients the mean square amounts to: in the end, and now.
        limit = 2 / (1 - beta2) - 1
        length = limit - 2 * count * faded / (1 - faded)
        trust = (length - 4) * (length - 2) * limit / ((limit - 4) * (limit - 2) * length)
        rectifier = where(length > 5, sqrt(trust * (1 - faded)), 0)
        numbers = lr / (1 - _power(beta1, count)), rectifier, 1 - beta1, beta2, 1 - beta2, eps
        self._apply(RAdamUpdate, parameter, grad, group, numbers, self._moments(parameter, *_MOMENTS))


def _power(base: float, exponent: Tensor) -> Tensor:
    return exp(exponent * log(cast(base, dtypes.float64)))
