"""`BucketingModule`: a symbol for each length of sequence, all on the same parameters."""

from __future__ import annotations

import logging
from collections.abc import Callable
from typing import Any

from tenon.mx import checkpoints, ndarray
from tenon.mx.base import numeric_types
from tenon.mx.module.base_module import BaseModule
from tenon.mx.module.module import Module
from tenon.mx.name import NameManager


def _of_current(name: str) -> Any:
    """Return the property that stands for this attribute or method of the current bucket's module."""
    return property(lambda self: getattr(self._curr_module, name), doc=f"`Module.{name}` of the current bucket.")


class BucketingModule(BaseModule):
    """Runs each batch on the module for its `bucket_key`, from `sym_gen(key)`: a symbol, its data and label names.

    The default bucket's symbol must have all the parameters. The other arguments are those of `Module`.
    """

    def __init__(
        self,
        sym_gen: Callable[[Any], Any],
        default_bucket_key: Any = None,
        logger: Any = logging,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        super().__init__(logger)
        if default_bucket_key is None:
            raise ValueError("BucketingModule: default_bucket_key is required")
        self._sym_gen, self._settings = sym_gen, (args, kwargs)
        self._default_bucket_key = self._curr_bucket_key = default_bucket_key
        self._default = self._curr_module = self._module_for(default_bucket_key)
        self._buckets = {default_bucket_key: self._default}
        self._grad_req: Any = "write"

    symbol, data_names, output_names = map(_of_current, ("symbol", "data_names", "output_names"))
    data_shapes, label_shapes, output_shapes = map(_of_current, ("data_shapes", "label_shapes", "output_shapes"))

    @staticmethod
    def load(
        prefix: Any, epoch: int, sym_gen: Any = None, default_bucket_key: Any = None, **kwargs: Any
    ) -> BucketingModule:
        """Return a module that takes the parameters of a checkpoint when it is bound."""
        module = BucketingModule(sym_gen, default_bucket_key, **kwargs)
        module._default._preset(*checkpoints.load_params(prefix, epoch))
        module.params_initialized = module._default.params_initialized = True
        return module

    def save_checkpoint(self, prefix: Any, epoch: int, remove_amp_cast: bool = False) -> None:
        """Write the parameters, and the symbol of each bucket that has been used."""
        self.save_params(checkpoints.epoch_path(prefix, epoch))
        for key, module in self._buckets.items():
            module.symbol.save(f"{prefix}-{key}-symbol.json", remove_amp_cast)
        if all(isinstance(key, numeric_types) for key in self._buckets):  # MXNet's `load` needs this list.
            ndarray.save(f"{prefix}.buckets", ndarray.array(list(self._buckets), dtype="int32"))

    def bind(
        self,
        data_shapes: Any,
        label_shapes: Any = None,
        for_training: bool = True,
        inputs_need_grad: bool = False,
        force_rebind: bool = False,
        shared_module: BucketingModule | None = None,
        grad_req: Any = "write",
    ) -> None:
        """Bind the default bucket. The others are bound when their first batch comes."""
        if self.binded and not force_rebind:
            self.logger.warning("Already bound, ignoring bind()")
            return
        shared = None if shared_module is None else shared_module._default
        self._default.bind(data_shapes, label_shapes, for_training, inputs_need_grad, force_rebind, shared, grad_req)
        self._curr_bucket_key, self._curr_module = self._default_bucket_key, self._default
        self._buckets, self._grad_req = {self._default_bucket_key: self._default}, grad_req
        self.binded, self.params_initialized = True, self._default.params_initialized
        self.for_training, self.inputs_need_grad = for_training, inputs_need_grad

    def switch_bucket(self, bucket_key: Any, data_shapes: Any, label_shapes: Any = None) -> None:
        """Make this bucket the current one, and bind it if it is new."""
        self._require("binded")
        if bucket_key not in self._buckets:
            module, purpose = self._module_for(bucket_key), (self.for_training, self.inputs_need_grad)
            module.bind(data_shapes, label_shapes, *purpose, shared_module=self._default, grad_req=self._grad_req)
            self._buckets[bucket_key] = module
        self._curr_bucket_key, self._curr_module = bucket_key, self._buckets[bucket_key]

    def get_params(self) -> tuple[checkpoints.Params, checkpoints.Params]:
        """Return copies of the parameters and of the auxiliary states."""
        return self._default.get_params()

    def init_params(self, *args: Any, **kwargs: Any) -> None:
        """Do `Module.init_params` for all the buckets."""
        self._default.init_params(*args, **kwargs)
        self.params_initialized = True

    def init_optimizer(self, *args: Any, **kwargs: Any) -> None:
        """Do `Module.init_optimizer`. All the buckets share the optimizer and its states."""
        self._default.init_optimizer(*args, **kwargs)
        for module in self._buckets.values():
            module.borrow_optimizer(self._default)
        self.optimizer_initialized = True

    def forward(self, data_batch: Any, is_train: bool | None = None) -> None:
        """Switch to the batch's bucket, and compute the outputs."""
        self.switch_bucket(data_batch.bucket_key, data_batch.provide_data, data_batch.provide_label)
        self._curr_module.forward(data_batch, is_train)

    backward, update, update_metric = map(_of_current, ("backward", "update", "update_metric"))
    get_outputs, get_input_grads = map(_of_current, ("get_outputs", "get_input_grads"))
    get_states, set_states = map(_of_current, ("get_states", "set_states"))

    def _module_for(self, key: Any) -> Module:
        with NameManager():  # Unnamed layers must get the same names in every bucket.
            symbol, data_names, label_names = self._sym_gen(key)
        return Module(symbol, data_names, label_names, self.logger, *self._settings[0], **self._settings[1])
