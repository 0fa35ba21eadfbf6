"""Adam, with its weight decay in the gradient or decoupled from it."""

from __future__ import annotations

from tenon.core import dtypes
from tenon.core.errors import ArgumentError, UnsupportedError
from tenon.core.state import setting
from tenon.core.tensor import Tensor
from tenon.optim.optimizer import Group, Optimizer, Params
from tenon.prims.pointwise import cast, exp, log, sqrt
from tenon.prims.updates import AdamUpdate

_MOMENTS = ("exp_avg", "exp_avg_sq")


class Adam(Optimizer):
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
        maximize: bool = False,
        decoupled_weight_decay: bool = False,
    ) -> None:
        self._check_not_negative(lr=lr, eps=eps, weight_decay=weight_decay)
        if len(betas) != 2 or not all(0 <= beta < 1 for beta in betas):
            raise ArgumentError(f"{type(self).__name__}: betas must be two numbers in [0, 1), but got {betas}")
        settings = {"lr": lr, "betas": tuple(betas), "eps": eps, "weight_decay": weight_decay}
        flags = {"amsgrad": amsgrad, "maximize": maximize, "decoupled_weight_decay": decoupled_weight_decay}
        super().__init__(params, settings | flags)

    def _check_parameters(self, parameters: list[Tensor]) -> None:
        super()._check_parameters(parameters)
        if any(parameter.dtype.is_complex for parameter in parameters):
            raise UnsupportedError(f"{type(self).__name__}: complex parameters are not supported")

    def _update(self, parameter: Tensor, grad: Tensor, group: Group) -> None:
        lr, eps, decay = setting(group, "lr"), setting(group, "eps"), setting(group, "weight_decay")
        beta1, beta2 = setting(group, "betas")
        step = self._state(parameter, "step", (), dtypes.float32)
        keys = (*_MOMENTS, "max_exp_avg_sq") if group["amsgrad"] else _MOMENTS
        moments = [self._state(parameter, key, *parameter._spec) for key in keys]

        # In float32, 1 - 0.999 would keep four digits.
        count = cast(step, dtypes.float64) + 1
        step_size, root_correction = lr / _correction(beta1, count), sqrt(_correction(beta2, count))
        is_decoupled = group["decoupled_weight_decay"]
        numbers = (
            step_size,
            root_correction,
            1 - beta1,
            beta2,
            1 - beta2,
            eps,
            1 - lr * decay if is_decoupled else decay,
        )
        dtype = dtypes.widened(parameter.dtype)
        update = AdamUpdate(group["maximize"], bool(decay != 0), is_decoupled)
        results = update(parameter, grad, *[cast(number, dtype) for number in numbers], *moments)
        self._store([parameter, *moments, step], [*results, count])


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
    ) -> None:
        super().__init__(params, lr, betas, eps, weight_decay, amsgrad, maximize=maximize, decoupled_weight_decay=True)


def _correction(beta: float, count: Tensor) -> Tensor:
    """Return `1 - beta ** count`: the total weight of the gradients in a running mean that started at zero."""
    return 1 - exp(count * log(cast(beta, dtypes.float64)))
