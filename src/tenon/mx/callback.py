"""`mx.callback`: what `fit` calls after a batch or an epoch. The log lines have MXNet's layout, which tools parse."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Callable
from typing import Any

from tenon.mx.checkpoints import save_checkpoint

__all__ = [
    "LogValidationMetricsCallback",
    "ProgressBar",
    "Speedometer",
    "do_checkpoint",
    "log_train_metric",
    "module_checkpoint",
]


def do_checkpoint(prefix: str, period: int = 1) -> Callable[..., None]:
    """Return an `epoch_end_callback` that saves the symbol and the parameters after every `period` epochs."""

    def save(epoch: int, symbol: Any, arg_params: Any, aux_params: Any) -> None:
        if (epoch + 1) % max(1, int(period)) == 0:
            save_checkpoint(prefix, epoch + 1, symbol, arg_params, aux_params)

    return save


def module_checkpoint(
    mod: Any, prefix: str, period: int = 1, save_optimizer_states: bool = False
) -> Callable[..., None]:
    """Return an `epoch_end_callback` that calls `mod.save_checkpoint` after every `period` epochs."""

    def save(epoch: int, *unused: Any) -> None:
        if (epoch + 1) % max(1, int(period)) == 0:
            mod.save_checkpoint(prefix, epoch + 1, save_optimizer_states)

    return save


def log_train_metric(period: int, auto_reset: bool = False) -> Callable[[Any], None]:
    """Return a `batch_end_callback` that logs the metric every `period` batches, and may then start it afresh."""

    def log(param: Any) -> None:
        if param.nbatch % period == 0:
            for name, value in _readings(param.eval_metric, auto_reset):
                logging.info("Iter[%d] Batch[%d] Train-%s=%f", param.epoch, param.nbatch, name, value)

    return log


class Speedometer:
    """Logs the speed and the metric every `frequent` batches. With `auto_reset` the metric is of those alone."""

    def __init__(self, batch_size: int, frequent: int = 50, auto_reset: bool = True) -> None:
        self.batch_size, self.frequent, self.auto_reset = batch_size, frequent, auto_reset
        self.init, self.tic, self.last_count = False, 0.0, 0

    def __call__(self, param: Any) -> None:
        """Note that a batch has ended."""
        count, is_timing = param.nbatch, self.init and param.nbatch >= self.last_count
        self.init, self.last_count = True, count
        if is_timing and count % self.frequent:
            return
        if is_timing:
            elapsed = time.time() - self.tic
            speed = f"Speed: {self.frequent * self.batch_size / elapsed if elapsed > 0 else math.inf:.2f} samples/sec"
            if param.eval_metric is None:
                logging.info("Iter[%d] Batch [%d]\t%s", param.epoch, count, speed)
            else:
                first = count - self.frequent if self.auto_reset else 0
                scores = "".join(f"\t{name}={value:f}" for name, value in _readings(param.eval_metric, self.auto_reset))
                logging.info("Epoch[%d] Batch [%d-%d]\t%s%s", param.epoch, first, count, speed, scores)
        self.tic = time.time()


class ProgressBar:
    """Logs a bar of `length` characters, which is full after `total` batches."""

    def __init__(self, total: int, length: int = 80) -> None:
        self.total, self.bar_len = total, length

    def __call__(self, param: Any) -> None:
        """Note that a batch has ended."""
        bar = "=" * round(self.bar_len * param.nbatch / self.total)
        logging.info("[%s] %d%%\r", bar.ljust(self.bar_len, "-"), math.ceil(100 * param.nbatch / self.total))


class LogValidationMetricsCallback:
    """An `eval_end_callback` that logs the metric."""

    def __call__(self, param: Any) -> None:
        """Note that an evaluation has ended."""
        for name, value in _readings(param.eval_metric, reset=False):
            logging.info("Epoch[%d] Validation-%s=%f", param.epoch, name, value)


def _readings(metric: Any, reset: bool) -> list[tuple[str, float]]:
    if metric is None:
        return []
    readings = list(metric.get_name_value())
    if reset:
        metric.reset_local()
    return readings
