"""Schedules that rise and fall."""

# ruff: noqa: D102  (The methods are described on `LRScheduler`.)

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from tenon.core.errors import ArgumentError
from tenon.optim.lr_scheduler.base import CURVES, LRScheduler, restore, state_of
from tenon.optim.optimizer import Optimizer

PerGroup = float | Sequence[float]

_cosine, _line = CURVES["cos"], CURVES["linear"]


class CosineAnnealingLR(LRScheduler):
    """Lowers the rate to `eta_min` along half a cosine in `T_max` epochs, and then follows that cosine on."""

    def __init__(self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1) -> None:
        self.T_max, self.eta_min = T_max, eta_min
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        if self._is_initial:
            return self._rates()
        # From the current rates, which something else may have changed too.
        before, now = (_cosine(1, 0, epoch / self.T_max) for epoch in (self.last_epoch - 1, self.last_epoch))
        if before == 0:
            return [rate + (base - self.eta_min) * now for rate, base in zip(self._rates(), self.base_lrs, strict=True)]
        return [self.eta_min + (rate - self.eta_min) * now / before for rate in self._rates()]

    def _get_closed_form_lr(self) -> list[float]:
        return [_cosine(base, self.eta_min, self.last_epoch / self.T_max) for base in self.base_lrs]


class CosineAnnealingWarmRestarts(LRScheduler):
    """Lowers the rate to `eta_min` along half a cosine, and starts over. The first period of `T_0` grows by `T_mult`.

    `step` takes fractions of an epoch.
    """

    def __init__(
        self, optimizer: Optimizer, T_0: int, T_mult: int = 1, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        for name, value in ("T_0", T_0), ("T_mult", T_mult):
            self._require(isinstance(value, int) and value > 0, f"{name} must be a positive int", value)
        self.T_0, self.T_i, self.T_mult, self.eta_min = T_0, T_0, T_mult, eta_min
        self.T_cur: float = last_epoch
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        return [_cosine(base, self.eta_min, self.T_cur / self.T_i) for base in self.base_lrs]

    def step(self, epoch: Any = None) -> None:
        if epoch is None:
            self.T_cur = 0 if self.last_epoch < 0 else self.T_cur + 1
        else:
            self._require(epoch >= 0, "epoch must not be negative", epoch)
            self.T_cur, self.T_i = epoch % self.T_0 if self.T_mult == 1 else epoch, self.T_0
        while self.T_cur >= self.T_i:
            self.T_cur, self.T_i = self.T_cur - self.T_i, self.T_i * self.T_mult
        super().step(None if epoch is None else math.floor(epoch))


class _WithMomentum(LRScheduler):
    """A schedule that can move the momentum, or Adam's first beta, against the rate."""

    def _cycle_momentum(self, base_momentum: PerGroup, max_momentum: PerGroup, last_epoch: int) -> None:
        optimizer = self.optimizer
        if not {"momentum", "betas"} & optimizer.defaults.keys():
            raise ArgumentError(
                f"{type(self).__name__}: {type(optimizer).__name__} has no momentum; pass cycle_momentum=False"
            )
        self.use_beta1 = "betas" in optimizer.defaults
        self.base_momentums = self._per_group(optimizer, "base_momentum", base_momentum)
        self.max_momentums = self._per_group(optimizer, "max_momentum", max_momentum)
        if last_epoch == -1:
            self._set_all("base_momentum", self.base_momentums)
            self._set_all("max_momentum", self.max_momentums)

    def _set_all(self, key: str, values: Iterable[float]) -> None:
        for group, value in zip(self.optimizer.param_groups, values, strict=True):
            group[key] = value

    def _set_momentums(self, values: Iterable[float]) -> None:
        for group, value in zip(self.optimizer.param_groups, map(float, values), strict=True):
            group.update({"betas": (value, *group["betas"][1:])} if self.use_beta1 else {"momentum": value})


class CyclicLR(_WithMomentum):
    """Moves the rate straight up from `base_lr` to `max_lr` and back down, over and over. Step it after each batch.

    `"triangular2"` halves the height on each cycle, and `"exp_range"` scales it by `gamma ** step`. A `scale_fn`
    replaces the mode, and is given the cycle's number or the step's, as `scale_mode` says.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        base_lr: PerGroup,
        max_lr: PerGroup,
        step_size_up: int = 2000,
        step_size_down: int | None = None,
        mode: str = "triangular",
        gamma: float = 1.0,
        scale_fn: Callable[[float], float] | None = None,
        scale_mode: str = "cycle",
        cycle_momentum: bool = True,
        base_momentum: PerGroup = 0.8,
        max_momentum: PerGroup = 0.9,
        last_epoch: int = -1,
    ) -> None:
        if scale_fn is None:
            self._require_choice("mode", mode, ("triangular", "triangular2", "exp_range"))
            scale_mode = "iterations" if mode == "exp_range" else "cycle"
        base_lrs = self._per_group(optimizer, "base_lr", base_lr)
        self.max_lrs = self._per_group(optimizer, "max_lr", max_lr)
        self.total_size = float(step_size_up + (step_size_up if step_size_down is None else step_size_down))
        self.step_ratio = step_size_up / self.total_size
        self.mode, self.gamma, self.scale_mode, self._scale_fn_custom = mode, gamma, scale_mode, scale_fn
        self.cycle_momentum = cycle_momentum
        if cycle_momentum:
            self._cycle_momentum(base_momentum, max_momentum, last_epoch)
        if last_epoch == -1:
            self._set_rates(base_lrs)
        super().__init__(optimizer, last_epoch)
        self.base_lrs = base_lrs

    def scale_fn(self, x: float) -> float:
        """Return the factor on the height, for the cycle or step `x`."""
        if self._scale_fn_custom is not None:
            return self._scale_fn_custom(x)
        if self.mode == "exp_range":
            return self.gamma**x
        return 0.5 ** (x - 1) if self.mode == "triangular2" else 1.0

    def get_lr(self) -> list[float]:
        done, phase = divmod(self.last_epoch / self.total_size, 1)
        height = phase / self.step_ratio if phase <= self.step_ratio else (1 - phase) / (1 - self.step_ratio)
        height *= self.scale_fn(int(done) + 1 if self.scale_mode == "cycle" else self.last_epoch)
        if self.cycle_momentum:
            pairs = zip(self.max_momentums, self.base_momentums, strict=True)
            self._set_momentums(_line(*pair, height) for pair in pairs)
        return [_line(*pair, height) for pair in zip(self.base_lrs, self.max_lrs, strict=True)]

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"_scale_fn_custom": state_of(self._scale_fn_custom)}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        restore(self._scale_fn_custom, state_dict["_scale_fn_custom"])
        super().load_state_dict(state_dict | {"_scale_fn_custom": self._scale_fn_custom})


class OneCycleLR(_WithMomentum):
    """Raises the rate from `max_lr / div_factor` to `max_lr`, then lowers it to the first over `final_div_factor`.

    Step it after each batch. The rise takes the fraction `pct_start` of `total_steps`, or of `epochs *
    steps_per_epoch`. With `three_phase` it first comes back down as it went up.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        max_lr: PerGroup,
        total_steps: int | None = None,
        epochs: int | None = None,
        steps_per_epoch: int | None = None,
        pct_start: float = 0.3,
        anneal_strategy: str = "cos",
        cycle_momentum: bool = True,
        base_momentum: PerGroup = 0.85,
        max_momentum: PerGroup = 0.95,
        div_factor: float = 25.0,
        final_div_factor: float = 1e4,
        three_phase: bool = False,
        last_epoch: int = -1,
    ) -> None:
        counts: list[Any] = [epochs, steps_per_epoch] if total_steps is None else [total_steps]
        are_counts = all(isinstance(count, int) and count > 0 for count in counts)
        self._require(are_counts, "total_steps, or else epochs and steps_per_epoch, must be positive ints", counts)
        self._require(0 <= pct_start <= 1, "pct_start must be in [0, 1]", pct_start)
        self._require_choice("anneal_strategy", anneal_strategy, CURVES)
        max_lrs = self._per_group(optimizer, "max_lr", max_lr)
        self.total_steps, self._anneal_func_type = math.prod(counts), anneal_strategy

        # The step at which each phase ends, and the keys in a group of the rate and momentum that it ends on.
        peak = pct_start * self.total_steps - 1
        turns = [(0, "initial_lr", "max_momentum"), (peak, "max_lr", "base_momentum")]
        turns += [(2 * peak, "initial_lr", "max_momentum")] if three_phase else []
        turns += [(self.total_steps - 1, "min_lr", "max_momentum")]
        self._schedule_phases: list[dict[str, Any]] = [
            {
                "end_step": end[0],
                "start_lr": start[1],
                "end_lr": end[1],
                "start_momentum": start[2],
                "end_momentum": end[2],
            }
            for start, end in itertools.pairwise(turns)
        ]
        self.cycle_momentum = cycle_momentum
        if cycle_momentum:
            self._cycle_momentum(base_momentum, max_momentum, last_epoch)
        if last_epoch == -1:
            self._set_all("initial_lr", (rate / div_factor for rate in max_lrs))
            self._set_all("max_lr", max_lrs)
            self._set_all("min_lr", (rate / div_factor / final_div_factor for rate in max_lrs))
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        step, start = self.last_epoch, 0.0
        self._require(step <= self.total_steps, f"it can take {self.total_steps} steps", step)
        for phase in self._schedule_phases:
            if step <= phase["end_step"] or phase is self._schedule_phases[-1]:
                break
            start = phase["end_step"]
        progress = (step - start) / (phase["end_step"] - start) if phase["end_step"] != start else 1.0

        def annealed(what: str) -> list[float]:
            first, last, curve = phase[f"start_{what}"], phase[f"end_{what}"], CURVES[self._anneal_func_type]
            return [curve(group[first], group[last], progress) for group in self.optimizer.param_groups]

        if self.cycle_momentum:
            self._set_momentums(annealed("momentum"))
        return annealed("lr")
