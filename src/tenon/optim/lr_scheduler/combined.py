"""Schedules that are made of others."""

# ruff: noqa: D102  (The methods are described on `LRScheduler`.)

from __future__ import annotations

import bisect
from collections.abc import Sequence
from typing import Any

from tenon.optim.lr_scheduler.base import LRScheduler
from tenon.optim.lr_scheduler.plateau import ReduceLROnPlateau
from tenon.optim.optimizer import Optimizer


class _Combined(LRScheduler):
    def __init__(self, schedulers: Sequence[LRScheduler], optimizer: Optimizer | None) -> None:
        self._require(len(schedulers) > 0, "needs at least one scheduler", schedulers)
        for scheduler in schedulers:
            name = type(scheduler).__name__
            if not isinstance(scheduler, LRScheduler):
                raise TypeError(f"{type(self).__name__}: expected schedulers, but got {name}")
            optimizer = optimizer or scheduler.optimizer
            self._require(not isinstance(scheduler, ReduceLROnPlateau), "its schedulers get no metric", name)
            self._require(scheduler.optimizer is optimizer, "every scheduler must have the same optimizer", name)
        self._attach(schedulers[0].optimizer)
        self._schedulers, self._last_lr = list(schedulers), self._rates()

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"_schedulers": [scheduler.state_dict() for scheduler in self._schedulers]}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        for scheduler, state in zip(self._schedulers, state_dict["_schedulers"], strict=True):
            scheduler.load_state_dict(state)
        super().load_state_dict(state_dict | {"_schedulers": self._schedulers})


class ChainedScheduler(_Combined):
    """Steps all of `schedulers`, in order, at every epoch."""

    def __init__(self, schedulers: Sequence[LRScheduler], optimizer: Optimizer | None = None) -> None:
        super().__init__(schedulers, optimizer)

    def step(self) -> None:  # type: ignore[override]
        for scheduler in self._schedulers:
            scheduler.step()
        self._last_lr = self._rates()


class SequentialLR(_Combined):
    """Follows one of `schedulers` at a time. At each epoch in `milestones`, the next one starts from its beginning."""

    def __init__(
        self, optimizer: Optimizer, schedulers: Sequence[LRScheduler], milestones: Sequence[int], last_epoch: int = -1
    ) -> None:
        super().__init__(schedulers, optimizer)
        count = len(schedulers) - 1
        self._require(len(milestones) == count, f"{count + 1} schedulers need {count} milestones", milestones)
        self._milestones, self.last_epoch = list(milestones), last_epoch + 1
        # Each of them took a first step when it was made. Only the first one's should count.
        self._set_rates([group["initial_lr"] for group in optimizer.param_groups])
        for scheduler in schedulers:
            _rewind(scheduler)
        _start(schedulers[0])
        self._last_lr = self._rates()

    def step(self) -> None:  # type: ignore[override]
        self.last_epoch += 1
        scheduler = self._schedulers[bisect.bisect_right(self._milestones, self.last_epoch)]
        if self.last_epoch not in self._milestones:
            scheduler.step()
        elif isinstance(scheduler, _Combined):
            self._set_rates([group["initial_lr"] for group in self.optimizer.param_groups])
            _start(scheduler)
        else:
            scheduler.last_epoch = -1
            if type(scheduler)._get_closed_form_lr is LRScheduler._get_closed_form_lr:
                scheduler.step()  # A schedule of the user's may have a `step` that takes no epoch.
            else:
                scheduler.step(0)
        self._last_lr = self._rates()


def _rewind(scheduler: LRScheduler) -> None:
    if isinstance(scheduler, _Combined):
        for part in scheduler._schedulers:
            _rewind(part)
    else:
        scheduler.last_epoch = -1


def _start(scheduler: LRScheduler) -> None:
    if not isinstance(scheduler, _Combined):
        scheduler._initial_step()
        return
    for part in scheduler._schedulers[: 1 if isinstance(scheduler, SequentialLR) else None]:
        _start(part)
