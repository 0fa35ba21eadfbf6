"""Limited-memory BFGS, after chapters 3 and 7 of Nocedal and Wright's Numerical Optimization.

It branches on values at every iteration, so its step runs eagerly. The closure may be compiled.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from tenon.autograd.modes import enable_grad, no_grad
from tenon.autograd.mutation import assign
from tenon.core.errors import ArgumentError, OperationError
from tenon.core.tensor import Tensor
from tenon.nn.utils.vectors import parameters_to_vector, split_like
from tenon.optim.optimizer import Optimizer, Params, arguments
from tenon.prims.creation import zeros_like

_DECREASE, _CURVATURE = 1e-4, 0.9  # The constants of the two Wolfe conditions.
_LEAST_CURVATURE = 1e-10


class _Trial(NamedTuple):
    """The loss at `length` along the search direction, its slope there, and the whole gradient."""

    length: float
    loss: float
    slope: float
    grad: Tensor


class LBFGS(Optimizer):
    """A quasi-Newton method that remembers `history_size` moves. It takes one group, and `step` needs a closure.

    A step runs up to `max_iter` iterations and about `max_eval` evaluations. With `line_search_fn="strong_wolfe"` each
    iteration searches for its length; otherwise that is `lr`.
    """

    def __init__(
        self,
        params: Params,
        lr: float | Tensor = 1,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: str | None = None,
    ) -> None:
        self._check_not_negative(lr=lr)
        if line_search_fn not in (None, "strong_wolfe"):
            raise OperationError(f"LBFGS: line_search_fn must be 'strong_wolfe' or None, but got {line_search_fn!r}")
        max_eval = max_iter * 5 // 4 if max_eval is None else max_eval
        super().__init__(params, arguments(locals()))
        if len(self.param_groups) != 1:
            raise ArgumentError(f"LBFGS: takes one group of parameters, but got {len(self.param_groups)}")

    @no_grad()
    def step(self, closure: Callable[[], Any]) -> Any:
        """Iterate, and return the first loss. `closure` clears the gradients, calls `backward` and returns the loss."""
        (group,), parameters = self.param_groups, self._parameters()
        state = self.state[parameters[0]]
        if not state:
            state.update(func_evals=0, n_iter=0, old_dirs=[], old_stps=[], ro=[], H_diag=1)
        budget, tolerance = state["func_evals"] + group["max_eval"], group["tolerance_change"]

        def evaluate() -> tuple[Any, Tensor]:
            with enable_grad():
                loss = closure()
            state["func_evals"] += 1
            return loss, parameters_to_vector([zeros_like(x) if x.grad is None else x.grad for x in parameters])

        def move_to(length: float) -> None:
            for parameter, part in zip(parameters, split_like(origin + length * direction, parameters), strict=True):
                assign(parameter, part if parameter.dtype.is_complex else part.real)

        def attempt(length: float) -> _Trial:
            move_to(length)
            loss, grad = evaluate()
            return _Trial(length, _number(loss), _dot(grad, direction), grad)

        first_loss, grad = evaluate()
        loss = _number(first_loss)
        for remaining in reversed(range(group["max_iter"])):
            if _largest(grad) <= group["tolerance_grad"]:
                break
            state["n_iter"] += 1
            origin, direction = parameters_to_vector(parameters), _direction(state, grad, group["history_size"])
            length = float(group["lr"]) * (min(1, 1 / grad.abs().sum().item()) if state["n_iter"] == 1 else 1)
            state.update(d=direction, t=length, prev_flat_grad=grad, prev_loss=loss)
            here = _Trial(0.0, loss, _dot(grad, direction), grad)
            if here.slope > -tolerance:
                break
            if group["line_search_fn"] is not None:
                found = _search(attempt, here, length, tolerance / _largest(direction), budget - state["func_evals"])
                move_to(found.length)
            elif remaining:
                found = attempt(length)
            else:
                move_to(length)
                break
            state["t"], loss, _, grad = found
            has_stalled = _largest(direction) * found.length <= tolerance or abs(loss - here.loss) < tolerance
            if has_stalled or state["func_evals"] >= budget:
                break
        return first_loss


def _direction(state: dict[str, Any], grad: Tensor, history_size: int) -> Tensor:
    """Remember the last move, and return minus the estimated inverse Hessian times `grad`."""
    history = changes, moves, weights = state["old_dirs"], state["old_stps"], state["ro"]
    if "d" in state:
        change, move = grad - state["prev_flat_grad"], state["d"] * state["t"]
        if (curvature := _dot(change, move)) > _LEAST_CURVATURE:
            for entries, entry in zip(history, (change, move, 1 / curvature), strict=True):
                entries[:] = [*entries, entry][-history_size:]
            state["H_diag"] = curvature / _dot(change, change)

    direction, shares = -grad, []
    for change, move, weight in zip(changes[::-1], moves[::-1], weights[::-1], strict=True):
        shares.append(weight * _dot(move, direction))
        direction = direction - shares[-1] * change
    direction = direction * state["H_diag"]
    for change, move, weight in zip(*history, strict=True):
        direction = direction + (shares.pop() - weight * _dot(change, direction)) * move
    return direction


def _search(attempt: Callable[[float], _Trial], start: _Trial, length: float, resolution: float, tries: int) -> _Trial:
    """Return a point that meets the strong Wolfe conditions, or the best one found in so many `tries`."""
    best, beyond = start, None  # Once there is a `beyond`, such a point lies between the two.
    for _ in range(max(tries, 1)):
        earlier, trial = best, attempt(length)
        if not (trial.loss <= start.loss + _DECREASE * length * start.slope and trial.loss <= best.loss):
            beyond = trial
        elif abs(trial.slope) <= -_CURVATURE * start.slope:
            return trial
        else:
            has_passed = trial.slope * (1 if beyond is None else beyond.length - best.length) >= 0
            best, beyond = trial, best if has_passed else beyond

        if beyond is None:
            length = _cubic_minimum(earlier, trial, length + (length - earlier.length) / 100, 10 * length)
        else:
            low, high = sorted((best.length, beyond.length))
            if high - low < resolution:
                break
            length = _cubic_minimum(best, beyond, low + (high - low) / 10, high - (high - low) / 10)
    return best


def _cubic_minimum(a: _Trial, b: _Trial, low: float, high: float) -> float:
    """Return the minimum of the cubic through two trials, held within bounds, or the midpoint if it has none."""
    try:
        bend = a.slope + b.slope - 3 * (a.loss - b.loss) / (a.length - b.length)
        root = math.copysign(math.sqrt(bend * bend - a.slope * b.slope), b.length - a.length)
        length = b.length - (b.length - a.length) * (b.slope + root - bend) / (b.slope - a.slope + 2 * root)
    except (ValueError, ZeroDivisionError):
        length = math.nan
    return min(max(length, low), high) if math.isfinite(length) else (low + high) / 2


def _dot(x: Tensor, y: Tensor) -> float:
    return (x.conj() * y).sum().item().real


def _largest(x: Tensor) -> float:
    return x.abs().max().item()


def _number(loss: Any) -> float:
    return loss.item() if isinstance(loss, Tensor) else float(loss)
