"""`mx.model`: checkpoints, and `FeedForward`, the interface that came before `Module`."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from typing import Any

import numpy as np

from tenon.mx.checkpoints import load_checkpoint, load_params, save_checkpoint
from tenon.mx.io import NDArrayIter
from tenon.mx.metric import create as create_metric
from tenon.mx.module.base_module import DEFAULT_INITIALIZER, BatchEndParam, unpadded
from tenon.mx.module.module import Module
from tenon.mx.ndarray import NDArray

__all__ = ["BatchEndParam", "FeedForward", "load_checkpoint", "load_params", "save_checkpoint"]

_ARGUMENTS_OF_FIT = (
    "eval_data",
    "eval_metric",
    "epoch_end_callback",
    "batch_end_callback",
    "kvstore",
    "logger",
    "work_load_list",
    "eval_end_callback",
    "eval_batch_end_callback",
)


class FeedForward:
    """A symbol with its parameters, which trains and predicts on NumPy arrays or iterators.

    Arrays are cut into batches of `numpy_batch_size`. `epoch_size` batches make an epoch, by default one pass. `kwargs`
    are the optimizer's.
    """

    def __init__(
        self,
        symbol: Any,
        ctx: Any = None,
        num_epoch: int | None = None,
        epoch_size: int | None = None,
        optimizer: Any = "sgd",
        initializer: Any = DEFAULT_INITIALIZER,
        numpy_batch_size: int = 128,
        arg_params: Any = None,
        aux_params: Any = None,
        allow_extra_params: bool = False,
        begin_epoch: int = 0,
        **kwargs: Any,
    ) -> None:
        if callable(symbol) and not hasattr(symbol, "list_inputs"):
            raise TypeError("FeedForward: symbol must be a Symbol; for a function of the bucket use BucketingModule")
        self.symbol, self.ctx, self.arg_params, self.aux_params = symbol, ctx, arg_params, aux_params
        self.num_epoch, self.epoch_size, self.begin_epoch = num_epoch, epoch_size, begin_epoch
        self.optimizer, self.initializer, self.kwargs = optimizer, initializer, kwargs
        self.numpy_batch_size, self.allow_extra_params = numpy_batch_size, allow_extra_params
        self._predictor: tuple[Any, Module] | None = None

    @staticmethod
    def load(prefix: Any, epoch: int, ctx: Any = None, **kwargs: Any) -> FeedForward:
        """Return the model in a checkpoint. `kwargs` are `FeedForward`'s."""
        symbol, arg_params, aux_params = load_checkpoint(prefix, epoch)
        return FeedForward(symbol, ctx, arg_params=arg_params, aux_params=aux_params, begin_epoch=epoch, **kwargs)

    @staticmethod
    def create(symbol: Any, X: Any, y: Any = None, *args: Any, **kwargs: Any) -> FeedForward:
        """Return a model that has been fitted. The other arguments are those of `FeedForward` and of `fit`."""
        of_fit = {key: kwargs.pop(key) for key in _ARGUMENTS_OF_FIT if key in kwargs}
        model = FeedForward(symbol, *args, **kwargs)
        model.fit(X, y, **of_fit)
        return model

    def save(self, prefix: Any, epoch: int | None = None, remove_amp_cast: bool = True) -> None:
        """Write a checkpoint, by default under the number `num_epoch`."""
        if (epoch := self.num_epoch if epoch is None else epoch) is None:
            raise ValueError("save: give an epoch, since this model has no num_epoch")
        save_checkpoint(prefix, epoch, self.symbol, self.arg_params, self.aux_params, remove_amp_cast)

    def fit(
        self,
        X: Any,
        y: Any = None,
        eval_data: Any = None,
        eval_metric: Any = "acc",
        epoch_end_callback: Any = None,
        batch_end_callback: Any = None,
        kvstore: Any = "local",
        logger: Any = None,
        work_load_list: Any = None,
        monitor: Any = None,
        eval_end_callback: Any = None,
        eval_batch_end_callback: Any = None,
    ) -> None:
        """Train on an iterator, or on the arrays `X` and `y`, shuffled. Parameters that have values start from them."""
        data = self._batches(X, y, is_training=True)
        if isinstance(eval_data, list | tuple):
            eval_data = self._batches(eval_data[0], eval_data[1], is_training=True)
        data.reset()
        module = Module(self.symbol, *_names(data), logger or logging, self.ctx, work_load_list)
        module.fit(
            data if self.epoch_size is None else _Epochs(data, self.epoch_size),
            *(eval_data, eval_metric, epoch_end_callback, batch_end_callback, kvstore, self.optimizer, self.kwargs),
            *(eval_end_callback, eval_batch_end_callback, self.initializer, self.arg_params, self.aux_params),
            allow_missing=True,
            begin_epoch=self.begin_epoch,
            num_epoch=self.num_epoch,
            monitor=monitor,
        )
        self.arg_params, self.aux_params = module.get_params()

    def predict(self, X: Any, num_batch: int | None = None, return_data: bool = False, reset: bool = True) -> Any:
        """Return the output as a NumPy array, or a list of several. With `return_data`, the data and labels follow."""
        data = self._batches(X)
        parts = []
        for outputs, _, batch in self._module_for(data).iter_predict(data, num_batch, reset):
            inputs = ([unpadded(x, batch) for x in arrays or ()] for arrays in (batch.data, batch.label))
            parts.append([outputs, *inputs] if return_data else [outputs])
        joined = tuple(map(_joined, zip(*parts, strict=True)))
        return joined if return_data else joined[0]

    def score(
        self,
        X: Any,
        eval_metric: Any = "acc",
        num_batch: int | None = None,
        batch_end_callback: Any = None,
        reset: bool = True,
    ) -> Any:
        """Return the value of the metric on an iterator."""
        data, eval_metric = self._batches(X), create_metric(eval_metric)
        self._module_for(data).score(data, eval_metric, num_batch, batch_end_callback, reset=reset)
        return eval_metric.get()[1]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_predictor": None}

    def _batches(self, X: Any, y: Any = None, is_training: bool = False) -> Any:
        if not isinstance(X, np.ndarray | NDArray | list):
            return X
        if is_training and y is None:
            raise ValueError("fit: an array X needs its labels y")
        X = np.array(X) if isinstance(X, list) else X
        y = np.zeros(len(X)) if y is None else np.asarray(y)
        y, size = y.ravel() if y.shape[1:] == (1,) else y, min(len(X), self.numpy_batch_size)
        return NDArrayIter(X, y, size, is_training, "roll_over" if is_training else "pad")

    def _module_for(self, data: Any) -> Module:
        """Return the module that predicts. It serves every shape, until the model is given other arrays."""
        args, states = self.arg_params or {}, self.aux_params or {}
        data_names, label_names = _names(data)
        arrays = [self.symbol, *args.values(), *states.values()]
        key = (data_names, list(map(id, arrays)))
        if self._predictor is None or self._predictor[0][0] != key:
            context = self.ctx[0] if isinstance(self.ctx, list | tuple) else self.ctx
            others = [name for name in self.symbol.list_arguments() if name.endswith("label")]
            module = Module(self.symbol, data_names, [*label_names, *others], context=context)
            module.bind(data.provide_data, for_training=False)
            module.set_params(args, states)
            module._exec_group.execs[0].defer_compiling()  # A copy in a pool's worker serves only one call.
            self._predictor = (key, arrays), module
        return self._predictor[1]


class _Epochs:
    """Passes of `size` batches, which go on where the last left off, and start `data` again when it ends."""

    def __init__(self, data: Any, size: int) -> None:
        self.provide_data, self.provide_label = data.provide_data, data.provide_label
        self._data, self._size, self._batches = data, size, iter(data)

    def reset(self) -> None:
        pass

    def __iter__(self) -> Iterator[Any]:
        for _ in range(self._size):
            if (batch := next(self._batches, None)) is None:
                self._data.reset()
                self._batches = iter(self._data)
                batch = next(self._batches)
            yield batch


def _names(data: Any) -> tuple[list[str], list[str]]:
    return [desc[0] for desc in data.provide_data], [desc[0] for desc in getattr(data, "provide_label", None) or ()]


def _joined(batches: tuple[list[NDArray], ...]) -> Any:
    arrays = [np.concatenate([part.asnumpy() for part in parts]) for parts in zip(*batches, strict=True)]
    return arrays[0] if len(arrays) == 1 else arrays
