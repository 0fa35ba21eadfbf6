"""`mx.lr_scheduler`: the learning rate as a function of the number of updates so far."""

from __future__ import annotations

import itertools
import logging
import math
from collections.abc import Sequence
from typing import Any

__all__ = ["CosineScheduler", "FactorScheduler", "LRScheduler", "MultiFactorScheduler", "PolyScheduler"]


class LRScheduler:
    """A schedule. A subclass defines `__call__(num_update)`.

    For the first `warmup_steps` updates the rate is `warmup_begin_lr` ("constant"), or climbs from that to `base_lr`
    ("linear"). An optimizer that is given a `learning_rate` writes it to `base_lr`.
    """

    def __init__(
        self, base_lr: float = 0.01, warmup_steps: int = 0, warmup_begin_lr: float = 0, warmup_mode: str = "linear"
    ) -> None:
        if warmup_steps < 0:
            raise ValueError(f"warmup_steps must not be negative, but is {warmup_steps}")
        if warmup_begin_lr > base_lr:
            raise ValueError(f"warmup_begin_lr must be at most base_lr, {base_lr}, but is {warmup_begin_lr}")
        if warmup_mode not in ("linear", "constant"):
            raise ValueError(f"warmup_mode must be 'linear' or 'constant', but is {warmup_mode!r}")
        self.base_lr = self.warmup_final_lr = base_lr
        self.warmup_steps, self.warmup_begin_lr, self.warmup_mode = warmup_steps, warmup_begin_lr, warmup_mode

    def get_warmup_lr(self, num_update: int) -> float:
        """Return the rate for an update within the warm-up."""
        progress = num_update / self.warmup_steps if self.warmup_mode == "linear" else 0
        return self.warmup_begin_lr + progress * (self.warmup_final_lr - self.warmup_begin_lr)

    def __call__(self, num_update: int) -> float:
        """Return the rate for update number `num_update`, which never falls from one call to the next."""
        raise NotImplementedError(f"{type(self).__name__} must define __call__")


class _Stepped(LRScheduler):
    """Multiplies `base_lr` itself by `factor` at each milestone, so a script may set it midway."""

    def __init__(self, factor: float, *warmup: Any) -> None:
        super().__init__(*warmup)
        if factor > 1:
            raise ValueError(f"factor must be at most 1, but is {factor}")
        self.factor, self.count = factor, 0

    def _next_milestone(self) -> float:
        raise NotImplementedError

    def _lower(self) -> None:
        raise NotImplementedError

    def __call__(self, num_update: int) -> float:
        if num_update < self.warmup_steps:
            return self.get_warmup_lr(num_update)
        while num_update > (milestone := self._next_milestone()):
            self.count = int(milestone)
            self._lower()
            logging.info("Update[%d]: Change learning rate to %0.5e", num_update, self.base_lr)
        return self.base_lr


class FactorScheduler(_Stepped):
    """Multiplies the rate by `factor` after every `step` updates, down to `stop_factor_lr`."""

    def __init__(
        self,
        step: int,
        factor: float = 1,
        stop_factor_lr: float = 1e-8,
        base_lr: float = 0.01,
        warmup_steps: int = 0,
        warmup_begin_lr: float = 0,
        warmup_mode: str = "linear",
    ) -> None:
        super().__init__(factor, base_lr, warmup_steps, warmup_begin_lr, warmup_mode)
        if step < 1:
            raise ValueError(f"step must be at least 1, but is {step}")
        self.step, self.stop_factor_lr = step, stop_factor_lr

    def _next_milestone(self) -> float:
        return self.count + self.step

    def _lower(self) -> None:
        self.base_lr = max(self.base_lr * self.factor, self.stop_factor_lr)


class MultiFactorScheduler(_Stepped):
    """Multiplies the rate by `factor` after each of the updates that `step` lists."""

    def __init__(
        self,
        step: Sequence[int],
        factor: float = 1,
        base_lr: float = 0.01,
        warmup_steps: int = 0,
        warmup_begin_lr: float = 0,
        warmup_mode: str = "linear",
    ) -> None:
        super().__init__(factor, base_lr, warmup_steps, warmup_begin_lr, warmup_mode)
        if not len(step) or step[0] < 1 or any(later <= earlier for earlier, later in itertools.pairwise(step)):
            raise ValueError(f"step must list rising numbers of updates, from 1 up, but is {step}")
        self.step, self.cur_step_ind = step, 0

    def _next_milestone(self) -> float:
        return self.step[self.cur_step_ind] if self.cur_step_ind < len(self.step) else math.inf

    def _lower(self) -> None:
        self.base_lr *= self.factor
        self.cur_step_ind += 1


class _Annealed(LRScheduler):
    """Falls along a curve from the `base_lr` that it was made with, whatever an optimizer has written since."""

    def __init__(self, max_update: int, final_lr: float, *warmup: Any) -> None:
        super().__init__(*warmup)
        if max_update < 1:
            raise ValueError(f"max_update must be at least 1, but is {max_update}")
        self.max_update, self.final_lr = max_update, final_lr
        self.base_lr_orig, self.max_steps = self.base_lr, max_update - self.warmup_steps

    def _height(self, progress: float) -> float:
        raise NotImplementedError

    def __call__(self, num_update: int) -> float:
        if num_update < self.warmup_steps:
            return self.get_warmup_lr(num_update)
        if num_update <= self.max_update:
            progress = (num_update - self.warmup_steps) / self.max_steps if self.max_steps else 1
            self.base_lr = self.final_lr + (self.base_lr_orig - self.final_lr) * self._height(progress)
        return self.base_lr


class PolyScheduler(_Annealed):
    """Falls to `final_lr` at `max_update`, as `(1 - progress) ** pwr`."""

    def __init__(
        self,
        max_update: int,
        base_lr: float = 0.01,
        pwr: float = 2,
        final_lr: float = 0,
        warmup_steps: int = 0,
        warmup_begin_lr: float = 0,
        warmup_mode: str = "linear",
    ) -> None:
        super().__init__(max_update, final_lr, base_lr, warmup_steps, warmup_begin_lr, warmup_mode)
        self.power = pwr

    def _height(self, progress: float) -> float:
        return (1 - progress) ** self.power


class CosineScheduler(_Annealed):
    """Falls to `final_lr` at `max_update`, along half a wave of the cosine."""

    def __init__(
        self,
        max_update: int,
        base_lr: float = 0.01,
        final_lr: float = 0,
        warmup_steps: int = 0,
        warmup_begin_lr: float = 0,
        warmup_mode: str = "linear",
    ) -> None:
        super().__init__(max_update, final_lr, base_lr, warmup_steps, warmup_begin_lr, warmup_mode)

    def _height(self, progress: float) -> float:
        return (1 + math.cos(math.pi * progress)) / 2
