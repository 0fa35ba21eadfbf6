"""Optimizers that treat a weight as a matrix, and not as separate numbers."""

from __future__ import annotations

import math
from typing import Any

from tenon.autograd.mutation import assign
from tenon.core.errors import ArgumentError, UnsupportedError
from tenon.core.limits import finfo
from tenon.core.tensor import Tensor
from tenon.optim.optimizer import Group, Optimizer, Params, arguments, settings
from tenon.prims.arithmetic import widen
from tenon.prims.pointwise import cast, exp, log, maximum, minimum, sqrt
from tenon.prims.updates import toward

_RATE_FACTORS = {
    None: lambda rows, columns: math.sqrt(max(1, rows / columns)),
    "match_rms_adamw": lambda rows, columns: 0.2 * math.sqrt(max(rows, columns)),
}
_RATE_FACTORS["original"] = _RATE_FACTORS[None]


class _Real(Optimizer):
    def _check_parameters(self, parameters: list[Any]) -> None:
        super()._check_parameters(parameters)
        if any(parameter.dtype.is_complex for parameter in parameters):
            raise UnsupportedError(f"{type(self).__name__}: complex parameters are not supported")


class Adafactor(_Real):
    """Scales the gradient by its root mean square, which for a matrix is kept only by row and by column.

    A move's root mean square is at most `d * min(lr, 1 / sqrt(step))` times the parameter's, or times `eps[1]` if that
    is more. The running means take in `step ** beta2_decay` of each new square.
    """

    def __init__(
        self,
        params: Params,
        lr: float | Tensor = 1e-2,
        beta2_decay: float = -0.8,
        eps: tuple[float | None, float] = (None, 1e-3),
        d: float = 1.0,
        weight_decay: float = 0.0,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
    ) -> None:
        self._check_not_negative(lr=lr, eps=min(eps[0] or 0, eps[1]), weight_decay=weight_decay)
        if not (beta2_decay <= 0 and d >= 1):
            raise ArgumentError(f"Adafactor: needs beta2_decay <= 0 and d >= 1, but got {beta2_decay} and {d}")
        super().__init__(params, arguments(locals()))

    def _update(self, parameter: Tensor, grad: Tensor, group: Group) -> None:
        lr, exponent, (floor, least_size), limit = settings(group, "lr", "beta2_decay", "eps", "d")
        floor = finfo(parameter.dtype).eps if floor is None else floor
        x, grad = widen(parameter), -widen(grad) if group["maximize"] else widen(grad)
        count = self._count_step(parameter)
        share, square = cast(exp(exponent * log(count)), x.dtype), grad * grad

        def running(key: str, value: Tensor) -> Tensor:
            mean = self._state(parameter, key, value._spec.shape, parameter.dtype)
            return widen(assign(mean, toward(widen(mean), value, share)))

        if grad.ndim > 1:
            rows = running("row_var", square.mean(-1, keepdim=True))
            columns = running("col_var", square.mean(-2, keepdim=True))
            square = rows / _at_least(rows.mean(-2, keepdim=True), floor) * columns
        else:
            square = running("variance", square)
        move = grad / sqrt(_at_least(square, floor * floor))
        rate = _at_least(_rms(x), least_size) * cast(minimum(cast(lr, count.dtype), 1 / sqrt(count)), x.dtype)
        assign(parameter, _decayed(x, group) - rate / _at_least(_rms(move) / limit, 1) * move)


class Muon(_Real):
    """Moves each matrix along its momentum, with the singular values brought near 1 by Newton-Schulz iterations.

    `adjust_lr_fn` scales `lr` by the matrix's shape: `"original"` by `sqrt(max(1, rows / columns))`, and
    `"match_rms_adamw"` by `0.2 * sqrt(max(rows, columns))`. The iterations run in float32 or wider.
    """

    def __init__(
        self,
        params: Params,
        lr: float | Tensor = 1e-3,
        weight_decay: float = 0.1,
        momentum: float = 0.95,
        nesterov: bool = True,
        ns_coefficients: tuple[float, float, float] = (3.4445, -4.775, 2.0315),
        eps: float = 1e-7,
        ns_steps: int = 5,
        adjust_lr_fn: str | None = None,
    ) -> None:
        self._check_not_negative(lr=lr, momentum=momentum, weight_decay=weight_decay)
        if adjust_lr_fn not in _RATE_FACTORS:
            raise ArgumentError(f"Muon: adjust_lr_fn must be 'original' or 'match_rms_adamw', not {adjust_lr_fn!r}")
        super().__init__(params, arguments(locals()))

    def _check_parameters(self, parameters: list[Any]) -> None:
        super()._check_parameters(parameters)
        for parameter in parameters:
            if parameter.ndim != 2:
                raise ArgumentError(f"Muon: every parameter must be a matrix, but one is {tuple(parameter.shape)}")

    def _update(self, parameter: Tensor, grad: Tensor, group: Group) -> None:
        lr, momentum, (a, b, c), eps = settings(group, "lr", "momentum", "ns_coefficients", "eps")
        (velocity,), grad = self._moments(parameter, "momentum_buffer"), widen(grad)
        move = widen(assign(velocity, toward(widen(velocity), grad, 1 - momentum)))
        if group["nesterov"]:
            move = toward(grad, move, momentum)

        rows, columns = parameter.shape
        move = move.T if rows > columns else move  # So that the Gram matrix is the smaller one.
        move = move / _at_least(sqrt((move * move).sum()), eps)
        for _ in range(group["ns_steps"]):
            gram = move @ move.T
            move = a * move + (b * gram + c * (gram @ gram)) @ move
        rate = lr * _RATE_FACTORS[group["adjust_lr_fn"]](rows, columns)
        assign(parameter, _decayed(widen(parameter), group) - rate * (move.T if rows > columns else move))


def _decayed(x: Tensor, group: Group) -> Tensor:
    lr, decay = settings(group, "lr", "weight_decay")
    return x * (1 - lr * decay)


def _rms(x: Tensor) -> Tensor:
    return sqrt((x * x).mean())


def _at_least(x: Tensor, floor: float) -> Tensor:
    return maximum(x, cast(floor, x.dtype))
