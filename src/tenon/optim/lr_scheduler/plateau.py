"""The schedule that follows a measurement."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from tenon.core.tensor import Tensor
from tenon.optim.lr_scheduler.base import LRScheduler
from tenon.optim.optimizer import Optimizer


class ReduceLROnPlateau(LRScheduler):
    """Multiplies the rate by `factor`, down to `min_lr`, when a metric has not improved for over `patience` epochs.

    An improvement beats the best so far by `threshold`: a fraction of it, or an amount if `threshold_mode="abs"`. The
    `cooldown` epochs after a reduction are not counted, and a reduction of `eps` or less is not made.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: float | Sequence[float] = 0,
        eps: float = 1e-8,
    ) -> None:
        self._require(factor < 1, "factor must be below 1", factor)
        self._require_choice("mode", mode, ("min", "max"))
        self._require_choice("threshold_mode", threshold_mode, ("rel", "abs"))
        self.min_lrs = self._per_group(optimizer, "min_lr", min_lr)
        self.default_min_lr = None if isinstance(min_lr, Sequence) else min_lr
        self.mode, self.factor, self.patience, self.cooldown, self.eps = mode, factor, patience, cooldown, eps
        self.threshold, self.threshold_mode = threshold, threshold_mode
        self.best = self.mode_worse = math.inf if mode == "min" else -math.inf
        self.last_epoch = self.num_bad_epochs = self.cooldown_counter = 0
        self._last_lr = self._rates()

    @property
    def in_cooldown(self) -> bool:
        """Whether the next epoch is one of those after a reduction that are not counted."""
        return self.cooldown_counter > 0

    def step(self, metrics: Any, epoch: int | None = None) -> None:  # type: ignore[override]
        """Take in one epoch's metric."""
        value = metrics.item() if isinstance(metrics, Tensor) else float(metrics)
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        self.num_bad_epochs += 1
        if self._is_better(value):
            self.best, self.num_bad_epochs = value, 0
        if self.in_cooldown:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown_counter - 1, 0

        rates = self._rates()
        if self.num_bad_epochs > self.patience:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown, 0
            if len(self.min_lrs) != len(rates):  # A group has been added.
                floors = self.min_lrs if self.default_min_lr is None else self.default_min_lr
                self.min_lrs = self._per_group(self.optimizer, "min_lr", floors)
            lowered = (max(rate * self.factor, floor) for rate, floor in zip(rates, self.min_lrs, strict=True))
            rates = [new if old - new > self.eps else old for old, new in zip(rates, lowered, strict=True)]
        self._set_rates(rates)

    def _is_better(self, value: float) -> bool:
        margin = -self.threshold if self.mode == "min" else self.threshold
        bar = self.best * (1 + margin) if self.threshold_mode == "rel" else self.best + margin
        return value < bar if self.mode == "min" else value > bar
