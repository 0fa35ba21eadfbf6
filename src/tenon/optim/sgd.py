"""Stochastic gradient descent."""

from __future__ import annotations

from tenon.autograd.mutation import assign
from tenon.core import dtypes
from tenon.core.errors import ArgumentError
from tenon.core.state import setting
from tenon.core.tensor import Tensor
from tenon.optim.optimizer import Group, Optimizer, Params
from tenon.prims.arithmetic import where
from tenon.prims.pointwise import cast
from tenon.prims.updates import SGDUpdate


class SGD(Optimizer):
    """Moves each parameter by `-lr * (grad + weight_decay * parameter)`.

    With `momentum` it moves by a velocity instead, which starts as the first gradient and then becomes
    `momentum * velocity + (1 - dampening) * grad`. `nesterov` moves by `grad + momentum * velocity`.
    """

    def __init__(
        self,
        params: Params,
        lr: float | Tensor = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
    ) -> None:
        self._check_not_negative(lr=lr, momentum=momentum, weight_decay=weight_decay)
        if nesterov and (momentum == 0 or dampening != 0):
            raise ArgumentError("SGD: nesterov needs a momentum and no dampening")
        settings = {"lr": lr, "momentum": momentum, "dampening": dampening, "weight_decay": weight_decay}
        super().__init__(params, settings | {"nesterov": nesterov, "maximize": maximize})

    def _update(self, parameter: Tensor, grad: Tensor, group: Group) -> None:
        dtype = dtypes.widened(parameter.dtype)
        decay, momentum = setting(group, "weight_decay"), setting(group, "momentum")
        inputs = [parameter, grad, cast(setting(group, "lr"), dtype), cast(decay, dtype)]
        targets = [parameter]
        if momentum != 0:
            share = self._gradient_share(parameter, setting(group, "dampening"), dtype)
            velocity = self._state(parameter, "momentum_buffer", *parameter._spec)
            inputs += velocity, cast(momentum, dtype), share
            targets.append(velocity)
        self._store(targets, SGDUpdate(group["maximize"], bool(decay != 0), group["nesterov"])(*inputs))

    def _gradient_share(self, parameter: Tensor, dampening: float, dtype: dtypes.DType) -> Tensor:
        """Return how much of the gradient joins the velocity. The first is not dampened, so steps are counted."""
        state = self.state.get(parameter, {})
        if "step" not in state and dampening == 0:
            return cast(1, dtype)
        step = self._state(parameter, "step", (), dtypes.float32, start=int(state.get("momentum_buffer") is not None))
        share = where(step == 0, 1, cast(1 - dampening, dtype))
        assign(step, step + 1)
        return share
