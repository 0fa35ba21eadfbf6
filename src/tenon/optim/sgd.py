"""Stochastic gradient descent, and its averaged form."""

from __future__ import annotations

from tenon.autograd.mutation import assign
from tenon.core import dtypes
from tenon.core.errors import ArgumentError
from tenon.core.state import creating_state, needs_data, setting
from tenon.core.tensor import Tensor
from tenon.optim.optimizer import Group, Optimizer, Params, arguments, settings
from tenon.prims.arithmetic import where
from tenon.prims.pointwise import cast, exp, log
from tenon.prims.updates import ASGDUpdate, SGDUpdate
from tenon.sparse.stored import is_sparse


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
        foreach: bool | None = None,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        self._check_not_negative(lr=lr, momentum=momentum, weight_decay=weight_decay)
        if nesterov and (momentum == 0 or dampening != 0):
            raise ArgumentError("SGD: nesterov needs a momentum and no dampening")
        super().__init__(params, arguments(locals()))

    def _update(self, parameter: Tensor, grad: Tensor, group: Group) -> None:
        lr, momentum = settings(group, "lr", "momentum")
        numbers, state = [lr], []
        if momentum != 0 and is_sparse(self.state.get(parameter, {}).get("momentum_buffer")):
            with creating_state(self.state):
                self.state[parameter]["momentum_buffer"] = self.state[parameter]["momentum_buffer"].to_dense()
        if momentum != 0:
            numbers += momentum, self._gradient_share(parameter, setting(group, "dampening"))
            state = self._moments(parameter, "momentum_buffer")
        self._apply(SGDUpdate, parameter, grad, group, numbers, state, group["nesterov"])

    def _update_sparsely(self, parameter: Tensor, grad: Tensor, group: Group) -> None:
        """The velocity is sparse too, and holds every row that has had a gradient."""
        self._check_no_decay(group)
        needs_data("a sparse gradient reads a tensor's values")
        move = grad = -grad if group["maximize"] else grad
        if (momentum := float(group["momentum"])) != 0:
            state = self.state[parameter]
            if (velocity := state.get("momentum_buffer")) is None:
                velocity = grad.coalesce().clone()
            else:
                velocity = (velocity * momentum).add(grad.coalesce(), alpha=1 - group["dampening"])
            state["momentum_buffer"] = velocity
            move = (velocity * momentum).add(grad) if group["nesterov"] else velocity
        parameter.add_(move, alpha=-float(group["lr"]))

    def _gradient_share(self, parameter: Tensor, dampening: float) -> Tensor | int:
        """Return how much of the gradient joins the velocity. The first is not dampened, so steps are counted."""
        state = self.state.get(parameter, {})
        if "step" not in state and dampening == 0:
            return 1
        self._state(parameter, "step", (), dtypes.float32, start=state.get("momentum_buffer") is not None)
        return where(self._count_step(parameter) == 1, 1, cast(1 - dampening, dtypes.float64))


class ASGD(Optimizer):
    """Gradient descent at the rate `lr / (1 + lambd * lr * step) ** alpha`, with a decay of `lambd` times that.

    From step `t0` on, `state[parameter]["ax"]` is the mean of the parameter's values.
    """

    def __init__(
        self,
        params: Params,
        lr: float | Tensor = 1e-2,
        lambd: float = 1e-4,
        alpha: float = 0.75,
        t0: float = 1e6,
        weight_decay: float = 0,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
        capturable: bool = False,
    ) -> None:
        self._check_not_negative(lr=lr, weight_decay=weight_decay)
        super().__init__(params, arguments(locals()))

    def _update(self, parameter: Tensor, grad: Tensor, group: Group) -> None:
        lr, lambd, alpha, start = settings(group, "lr", "lambd", "alpha", "t0")
        count = self._count_step(parameter)
        rate = self._state(parameter, "eta", (), dtypes.float32, start=group["lr"])
        share = self._state(parameter, "mu", (), dtypes.float32, start=1)
        numbers = rate, 1 - lambd * cast(rate, dtypes.float64), share
        self._apply(ASGDUpdate, parameter, grad, group, numbers, self._moments(parameter, "ax"))
        assign(rate, lr * exp(-alpha * log(1 + lambd * lr * count)))
        assign(share, where(count - start > 1, 1 / (count - start), 1))
