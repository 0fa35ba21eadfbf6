"""Averages of a model's weights over training: stochastic weight averaging, and exponential moving averages."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from tenon.autograd.modes import no_grad
from tenon.autograd.mutation import assign
from tenon.core import dtypes
from tenon.core.device import Device
from tenon.core.errors import ArgumentError
from tenon.core.tensor import Tensor
from tenon.nn.channel_norms import _BatchNorm
from tenon.nn.module import Module
from tenon.optim.lr_scheduler.base import CURVES, LRScheduler
from tenon.optim.optimizer import Optimizer
from tenon.prims.arithmetic import where
from tenon.prims.creation import full

__all__ = [
    "SWALR",
    "AveragedModel",
    "get_ema_avg_fn",
    "get_ema_multi_avg_fn",
    "get_swa_avg_fn",
    "get_swa_multi_avg_fn",
    "update_bn",
]

Average = Callable[[Tensor, Tensor, Any], Tensor]
MultiAverage = Callable[[Sequence[Tensor], Sequence[Tensor], Any], None]


def get_swa_avg_fn() -> Average:
    """Return the `avg_fn` that weights every model equally."""
    return _equal_average


def get_ema_avg_fn(decay: float = 0.999) -> Average:
    """Return the `avg_fn` that keeps the fraction `decay` of the average on each update."""
    if not 0 <= decay <= 1:
        raise ArgumentError(f"decay must be in [0, 1], but got {decay}")
    return functools.partial(_fading_average, decay)


def get_swa_multi_avg_fn() -> MultiAverage:
    """Return `get_swa_avg_fn()` as a `multi_avg_fn`."""
    return functools.partial(_average_each, get_swa_avg_fn())


def get_ema_multi_avg_fn(decay: float = 0.999) -> MultiAverage:
    """Return `get_ema_avg_fn(decay)` as a `multi_avg_fn`."""
    return functools.partial(_average_each, get_ema_avg_fn(decay))


class AveragedModel(Module):
    """A copy of `model`, in `module`, whose parameters are an average of those shown to `update_parameters`.

    `avg_fn(average, new, count)` returns a tensor's next average; `multi_avg_fn` takes lists, and writes in place.
    Buffers are averaged too with `use_buffers`, and otherwise copied.
    """

    def __init__(
        self,
        model: Module,
        device: Device | str | None = None,
        avg_fn: Average | None = None,
        multi_avg_fn: MultiAverage | None = None,
        use_buffers: bool = False,
    ) -> None:
        super().__init__()
        if avg_fn is not None and multi_avg_fn is not None:
            raise ArgumentError("AveragedModel: give avg_fn or multi_avg_fn, not both")
        self.module = copy.deepcopy(model).to(device)
        self.register_buffer("n_averaged", full((), 0, dtypes.int64))
        self.avg_fn, self.multi_avg_fn, self.use_buffers = avg_fn, multi_avg_fn, use_buffers

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Run the averaged model."""
        return self.module(*args, **kwargs)

    def update_parameters(self, model: Module) -> None:
        """Take `model` into the average. No value is read, so this can be part of a compiled step."""
        averages, news = (
            [*each.parameters(), *(each.buffers() if self.use_buffers else ())] for each in (self.module, model)
        )
        with no_grad():
            if self.multi_avg_fn is not None:
                self.multi_avg_fn(averages, news, self.n_averaged)
            else:
                _average_each(self.avg_fn or _equal_average, averages, news, self.n_averaged)
            is_first = self.n_averaged == 0
            for average, new in zip(averages, news, strict=True):
                assign(average, where(is_first, new, average))
            if not self.use_buffers:
                for own, new in zip(self.module.buffers(), model.buffers(), strict=True):
                    assign(own, new)
            self.n_averaged.add_(1)


class SWALR(LRScheduler):
    """Brings the rate to `swa_lr` in `anneal_epochs`, along a `"cos"` or `"linear"` curve, and holds it there."""

    def __init__(
        self,
        optimizer: Optimizer,
        swa_lr: float | Sequence[float],
        anneal_epochs: int = 10,
        anneal_strategy: str = "cos",
        last_epoch: int = -1,
    ) -> None:
        self._require_choice("anneal_strategy", anneal_strategy, CURVES)
        is_count = isinstance(anneal_epochs, int) and anneal_epochs >= 0
        self._require(is_count, "anneal_epochs must be an int, and not negative", anneal_epochs)
        for rate, group in zip(self._per_group(optimizer, "swa_lr", swa_lr), optimizer.param_groups, strict=True):
            group["swa_lr"] = rate
        self.anneal_epochs, self._anneal_strategy = anneal_epochs, anneal_strategy
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        """Shrink each rate's distance from `swa_lr` as the curve does, so that other schedules may act on it too."""
        step, targets = self._step_count - 1, [group["swa_lr"] for group in self.optimizer.param_groups]
        if step >= self.anneal_epochs:
            return targets
        before, now = (CURVES[self._anneal_strategy](1, 0, max(at, 0) / self.anneal_epochs) for at in (step - 1, step))
        return [target + (rate - target) * now / before for rate, target in zip(self._rates(), targets, strict=True)]


@no_grad()
def update_bn(loader: Iterable[Any], model: Module, device: Device | str | None = None) -> None:
    """Set every batch norm's running statistics to their means over `loader`. Of a tuple, the first item is input."""
    momentums = {module: module.momentum for module in model.modules() if isinstance(module, _BatchNorm)}
    if not momentums:
        return
    was_training = model.training
    for module in momentums:
        module.reset_running_stats()
        module.momentum = None
    model.train()
    try:
        for batch in loader:
            input = batch[0] if isinstance(batch, list | tuple) else batch
            model(input if device is None else input.to(device))
    finally:
        for module, momentum in momentums.items():
            module.momentum = momentum
        model.train(was_training)


def _equal_average(average: Tensor, new: Tensor, count: Any) -> Tensor:
    return average + (new - average) / (count + 1)


def _fading_average(decay: float, average: Tensor, new: Tensor, count: Any) -> Tensor:
    return decay * average + (1 - decay) * new


@no_grad()
def _average_each(function: Average, averages: Sequence[Tensor], news: Sequence[Tensor], count: Any) -> None:
    for average, new in zip(averages, news, strict=True):
        assign(average, function(average, new, count))
