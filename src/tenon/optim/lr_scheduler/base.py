"""`LRScheduler`: counts epochs, and writes a learning rate into each of an optimizer's groups."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable
from types import FunctionType
from typing import Any

from tenon.autograd.modes import no_grad
from tenon.core.errors import ArgumentError, ArgumentTypeError
from tenon.core.state import needs_data
from tenon.core.tensor import Tensor
from tenon.optim.optimizer import Optimizer

Curve = Callable[[float, float, float], float]

CURVES: dict[str, Curve] = {
    "cos": lambda start, end, progress: end + (start - end) * (1 + math.cos(math.pi * progress)) / 2,
    "linear": lambda start, end, progress: start + (end - start) * progress,
}


class LRScheduler:
    """The base of all schedules. A subclass defines `get_lr`, from `last_epoch` and `base_lrs` or the current rates.

    Constructing one takes the step to epoch `last_epoch + 1`. To resume, the optimizer's state must be loaded first.
    """

    _is_initial = False
    """Whether the constructor is taking its step, at which a resumed optimizer has the right rates already."""

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        self._attach(optimizer)
        for number, group in enumerate(optimizer.param_groups):
            if last_epoch == -1:
                group.setdefault("initial_lr", float(group["lr"]))
            elif "initial_lr" not in group:
                raise KeyError(f"group {number} has no 'initial_lr', which resuming at last_epoch={last_epoch} needs")
        self.base_lrs = [group["initial_lr"] for group in optimizer.param_groups]
        self.last_epoch: Any = last_epoch
        self._initial_step()

    def get_lr(self) -> list[float]:
        """Compute each group's rate for `last_epoch`. To read the rates, call `get_last_lr`."""
        raise NotImplementedError(f"{type(self).__name__} has no get_lr method")

    def get_last_lr(self) -> list[float]:
        """Return each group's rate as this schedule last left it."""
        return self._last_lr

    def step(self, epoch: int | None = None) -> None:
        """Move on by one epoch, or jump to `epoch`. Call it after the optimizer's step."""
        needs_data("a learning-rate schedule counts its steps in Python")
        self._step_count += 1
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        self._set_rates(self.get_lr() if epoch is None else self._get_closed_form_lr())

    def state_dict(self) -> dict[str, Any]:
        """Return every attribute but the optimizer."""
        return {key: value for key, value in vars(self).items() if key != "optimizer"}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Take the attributes from a result of `state_dict`. The rates themselves are the optimizer's state."""
        vars(self).update(state_dict)

    def _get_closed_form_lr(self) -> list[float]:
        """Compute the rates from `base_lrs` alone, for a jump."""
        return self.get_lr()

    def _attach(self, optimizer: Optimizer) -> None:
        if not isinstance(optimizer, Optimizer):
            raise ArgumentTypeError(f"{type(self).__name__}: expected an Optimizer, but got {type(optimizer).__name__}")
        self.optimizer = optimizer

    def _initial_step(self) -> None:
        self._step_count, self._is_initial = 0, True
        self.step()
        self._is_initial = False

    def _rates(self) -> list[float]:
        return [float(group["lr"]) for group in self.optimizer.param_groups]

    def _set_rates(self, rates: Iterable[Any]) -> None:
        for group, rate in zip(self.optimizer.param_groups, rates, strict=False):
            if isinstance(group["lr"], Tensor):
                with no_grad():
                    group["lr"].fill_(rate)
            else:
                group["lr"] = float(rate)  # An int or a NumPy float would cost a compiled step another recording.
        self._last_lr = self._rates()

    def _per_group(self, optimizer: Optimizer, name: str, value: Any) -> list[Any]:
        """Return a setting that may be given once, or as a list with an entry for each group."""
        self._attach(optimizer)
        count = len(optimizer.param_groups)
        values = list(value) if isinstance(value, list | tuple) else [value] * count
        self._require(len(values) == count, f"{name} must have one value for each of {count} groups", len(values))
        return values

    def _require(self, holds: bool, need: str, given: object) -> None:
        if not holds:
            raise ArgumentError(f"{type(self).__name__}: {need}, but got {given!r}")

    def _require_choice(self, name: str, given: object, choices: Collection[str]) -> None:
        self._require(given in choices, f"{name} must be one of {', '.join(map(repr, choices))}", given)


def state_of(function: Any) -> dict[str, Any] | None:
    """Return what is saved of a schedule's function: a callable object's attributes, and nothing of a plain one."""
    return None if isinstance(function, FunctionType) or not hasattr(function, "__dict__") else dict(vars(function))


def restore(function: Any, state: dict[str, Any] | None) -> None:
    """Undo `state_of`."""
    if state is not None:
        vars(function).update(state)
