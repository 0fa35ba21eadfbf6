"""The loops over data that every module shares: fitting, scoring and predicting."""

from __future__ import annotations

import itertools
import logging
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tenon.mx import metric
from tenon.mx.base import MXNetError, listed
from tenon.mx.checkpoints import read_params, write_params
from tenon.mx.initializer import Uniform
from tenon.mx.io import DataBatch
from tenon.mx.ndarray import NDArray, array, concatenate

DEFAULT_INITIALIZER = Uniform(0.01)
DEFAULT_OPTIMIZER_PARAMS = (("learning_rate", 0.01),)

_STEP_THAT_SETS = {"binded": "bind", "params_initialized": "init_params", "optimizer_initialized": "init_optimizer"}


class BatchEndParam(NamedTuple):
    """What a callback is told at the end of a batch."""

    epoch: int
    nbatch: int
    eval_metric: Any
    locals: dict[str, Any] | None


class BaseModule:
    """A model that is bound, then initialised, then run.

    A subclass defines `bind`, `init_params`, `get_params`, `init_optimizer`, `forward`, `backward`, `update`,
    `get_outputs` and `update_metric`, as `Module` does.
    """

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    def __init__(self, logger: Any = logging) -> None:
        self.logger = logger
        self.binded = self.params_initialized = self.optimizer_initialized = False
        self.for_training = self.inputs_need_grad = False
        self._symbol: Any = None

    @property
    def symbol(self) -> Any:
        """The symbol, if the module has one."""
        return self._symbol

    def forward_backward(self, data_batch: Any) -> None:
        """Compute the outputs and the gradients for a batch."""
        self.forward(data_batch, is_train=True)
        self.backward()

    def prepare(self, data_batch: Any, sparse_row_id_fn: Any = None) -> None:
        """Get ready for a batch. Every row of a sparse parameter is at hand, so `sparse_row_id_fn` is not needed."""

    def fit(
        self,
        train_data: Any,
        eval_data: Any = None,
        eval_metric: Any = "acc",
        epoch_end_callback: Any = None,
        batch_end_callback: Any = None,
        kvstore: Any = "local",
        optimizer: Any = "sgd",
        optimizer_params: Any = DEFAULT_OPTIMIZER_PARAMS,
        eval_end_callback: Any = None,
        eval_batch_end_callback: Any = None,
        initializer: Any = DEFAULT_INITIALIZER,
        arg_params: Any = None,
        aux_params: Any = None,
        allow_missing: bool = False,
        force_rebind: bool = False,
        force_init: bool = False,
        begin_epoch: int = 0,
        num_epoch: int | None = None,
        validation_metric: Any = None,
        monitor: Any = None,
        sparse_row_id_fn: Any = None,
    ) -> None:
        """Bind, initialise, and train from `begin_epoch` up to `num_epoch`, scoring `eval_data` after each epoch.

        A callback may be a list. `epoch_end_callback` takes the epoch, the symbol, and the two dicts of `get_params`.
        The others take a `BatchEndParam`.
        """
        if num_epoch is None:
            raise ValueError("fit: num_epoch is required")
        if monitor is not None:
            self.install_monitor(monitor)
        shapes = {"data_shapes": train_data.provide_data, "label_shapes": train_data.provide_label}
        self.bind(**shapes, for_training=True, force_rebind=force_rebind)
        given = {"arg_params": arg_params, "aux_params": aux_params, "allow_missing": allow_missing}
        self.init_params(initializer=initializer, force_init=force_init, **given)
        self.init_optimizer(kvstore=kvstore, optimizer=optimizer, optimizer_params=optimizer_params)
        eval_metric = metric.create(eval_metric)
        validation_metric = eval_metric if validation_metric is None else validation_metric

        for epoch in range(begin_epoch, num_epoch):
            start = time.time()
            for name, value in self._train_once(train_data, eval_metric, epoch, batch_end_callback):
                self.logger.info("Epoch[%d] Train-%s=%f", epoch, name, value)
            self.logger.info("Epoch[%d] Time cost=%.3f", epoch, time.time() - start)
            params = self.get_params()
            self.set_params(*params)  # Each context takes the mean of all their statistics.
            _notify(epoch_end_callback, epoch, self.symbol, *params)
            if eval_data is not None:
                callbacks = {"batch_end_callback": eval_batch_end_callback, "score_end_callback": eval_end_callback}
                for name, value in self.score(eval_data, validation_metric, epoch=epoch, **callbacks):
                    self.logger.info("Epoch[%d] Validation-%s=%f", epoch, name, value)
            train_data.reset()

    def score(
        self,
        eval_data: Any,
        eval_metric: Any,
        num_batch: int | None = None,
        batch_end_callback: Any = None,
        score_end_callback: Any = None,
        reset: bool = True,
        epoch: int = 0,
        sparse_row_id_fn: Any = None,
    ) -> list[tuple[str, float]]:
        """Return the metric's names and values. As in MXNet, the samples that pad the last batch count too."""
        eval_metric, count = metric.create(eval_metric), 0
        eval_metric.reset()
        for nbatch, eval_batch in self._forwarded(eval_data, num_batch, reset):
            self.update_metric(eval_metric, eval_batch.label)
            _notify(batch_end_callback, BatchEndParam(epoch, nbatch, eval_metric, locals()))
            count += 1
        _notify(score_end_callback, BatchEndParam(epoch, count, eval_metric, locals()))
        return eval_metric.get_name_value()

    def iter_predict(
        self, eval_data: Any, num_batch: int | None = None, reset: bool = True, sparse_row_id_fn: Any = None
    ) -> Iterator[tuple[list[NDArray], int, Any]]:
        """Yield each batch's outputs without their padding, its number, and the batch."""
        for nbatch, batch in self._forwarded(eval_data, num_batch, reset):
            yield [unpadded(output, batch) for output in self.get_outputs()], nbatch, batch

    def predict(
        self,
        eval_data: Any,
        num_batch: int | None = None,
        merge_batches: bool = True,
        reset: bool = True,
        always_output_list: bool = False,
        sparse_row_id_fn: Any = None,
    ) -> Any:
        """Return the outputs for all of an iterator's samples, or the first output for one array.

        A lone output is not put in a list, unless `always_output_list`. Without `merge_batches`, the result is a list
        of each batch's outputs.
        """
        if isinstance(eval_data, NDArray | np.ndarray):
            self.forward(DataBatch([eval_data if isinstance(eval_data, NDArray) else array(eval_data)]), is_train=False)
            return self.get_outputs()[0].detach()
        batches = [outputs for outputs, _, _ in self.iter_predict(eval_data, num_batch, reset)]
        if not (merge_batches and batches):
            return batches
        outputs = [concatenate(parts, always_copy=False) for parts in zip(*batches, strict=True)]
        return outputs if always_output_list or len(outputs) > 1 else outputs[0]

    def set_params(
        self,
        arg_params: Any,
        aux_params: Any,
        allow_missing: bool = False,
        force_init: bool = True,
        allow_extra: bool = False,
    ) -> None:
        """Copy these values into the parameters and the auxiliary states."""
        given = {"arg_params": arg_params, "aux_params": aux_params, "allow_missing": allow_missing}
        self.init_params(initializer=None, force_init=force_init, allow_extra=allow_extra, **given)

    def save_params(self, fname: Any) -> None:
        """Write the parameters and the auxiliary states to a `.params` file."""
        write_params(fname, *self.get_params())

    def load_params(self, fname: Any) -> None:
        """Take the parameters and the auxiliary states from a `.params` file."""
        self.set_params(*read_params(fname))

    def install_monitor(self, mon: Any) -> None:
        """Refuse: compiled code keeps no value between layers for a monitor to read."""
        raise MXNetError("monitors are not supported; to see a layer's values, bind symbol.get_internals()")

    def _train_once(self, train_data: Any, eval_metric: Any, epoch: int, callbacks: Any) -> list[tuple[str, float]]:
        eval_metric.reset()
        readings = None
        for nbatch, data_batch in enumerate(train_data):
            self.prepare(data_batch)
            self.forward_backward(data_batch)
            self.update()
            self.update_metric(eval_metric, data_batch.label)
            if callbacks:  # One may reset the metric.
                readings = list(eval_metric.get_global_name_value())
                _notify(callbacks, BatchEndParam(epoch, nbatch, eval_metric, locals()))
        return readings or eval_metric.get_global_name_value()

    def _forwarded(self, data: Any, num_batch: int | None, reset: bool) -> Iterator[tuple[int, Any]]:
        self._require("binded", "params_initialized")
        if reset:
            data.reset()
        for nbatch, batch in enumerate(itertools.islice(data, num_batch)):
            self.prepare(batch)
            self.forward(batch, is_train=False)
            yield nbatch, batch

    def _require(self, *flags: str) -> None:
        for flag in flags:
            if not getattr(self, flag):
                raise MXNetError(f"this module is not ready for that; call {_STEP_THAT_SETS[flag]} first")


def unpadded(rows: NDArray, batch: Any) -> NDArray:
    """Return `rows` without those that pad `batch`."""
    pad = getattr(batch, "pad", None)
    return rows[: len(rows) - pad] if pad else rows.detach()


def _notify(callbacks: Any, *arguments: Any) -> None:
    for callback in () if callbacks is None else listed(callbacks):
        callback(*arguments)
