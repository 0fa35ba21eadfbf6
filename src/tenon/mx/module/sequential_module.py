"""`SequentialModule`: a chain of modules, each fed the outputs of the one before."""

from __future__ import annotations

import collections
import copy
import logging
from typing import Any, NamedTuple

from tenon.mx.base import MXNetError
from tenon.mx.checkpoints import Params
from tenon.mx.io import DataDesc
from tenon.mx.module.base_module import DEFAULT_INITIALIZER, BaseModule


class _Link(NamedTuple):
    module: Any
    takes_labels: bool
    renames_inputs: bool


def _of_link(position: int, name: str) -> Any:
    """Return the property that stands for this attribute or method of one module of the chain."""
    doc = f"`Module.{name}` of the {'last' if position else 'first'} module."
    return property(lambda self: getattr(self._links[position].module, name), doc=doc)


class SequentialModule(BaseModule):
    """Runs and trains the modules that `add` gives it, in order. Each has its own optimizer."""

    def __init__(self, logger: Any = logging) -> None:
        super().__init__(logger)
        self._links: list[_Link] = []
        self.label_shapes: Any = None

    data_names, data_shapes = _of_link(0, "data_names"), _of_link(0, "data_shapes")
    output_names, output_shapes = _of_link(-1, "output_names"), _of_link(-1, "output_shapes")
    get_input_grads, get_outputs = _of_link(0, "get_input_grads"), _of_link(-1, "get_outputs")

    def add(self, module: BaseModule, take_labels: bool = False, auto_wiring: bool = False) -> SequentialModule:
        """Append `module`, and return the chain. With `auto_wiring`, its inputs are matched by position, not name."""
        self._links.append(_Link(module, take_labels, auto_wiring))
        self.binded = self.params_initialized = self.optimizer_initialized = False
        return self

    def bind(
        self,
        data_shapes: Any,
        label_shapes: Any = None,
        for_training: bool = True,
        inputs_need_grad: bool = False,
        force_rebind: bool = False,
        shared_module: None = None,
        grad_req: Any = "write",
    ) -> None:
        """Bind each module to the shapes that the one before gives."""
        if self.binded and not force_rebind:
            self.logger.warning("Already bound, ignoring bind()")
            return
        if shared_module is not None or not self._links:
            raise MXNetError("bind: a SequentialModule needs at least one module, and takes no shared_module")
        for position, (module, takes_labels, renames_inputs) in enumerate(self._links):
            if renames_inputs:
                data_shapes = _renamed(data_shapes, module.data_names)
            needs_grad = for_training if position else inputs_need_grad
            labels = label_shapes if takes_labels else None
            module.bind(data_shapes, labels, for_training, needs_grad, force_rebind, None, grad_req)
            data_shapes = module.output_shapes
        self.label_shapes = label_shapes if any(link.takes_labels for link in self._links) else None
        self.binded, self.for_training, self.inputs_need_grad = True, for_training, inputs_need_grad

    def get_params(self) -> tuple[Params, Params]:
        """Return the parameters and the auxiliary states of all the modules."""
        self._require("binded", "params_initialized")
        args, states = zip(*(link.module.get_params() for link in self._links), strict=True)
        return dict(collections.ChainMap(*args[::-1])), dict(collections.ChainMap(*states[::-1]))

    def init_params(
        self,
        initializer: Any = DEFAULT_INITIALIZER,
        arg_params: Any = None,
        aux_params: Any = None,
        allow_missing: bool = False,
        force_init: bool = False,
        allow_extra: bool = False,
    ) -> None:
        """Do `Module.init_params` for each module. No two may have a parameter of the same name."""
        if self.params_initialized and not force_init:
            return
        self._require("binded")
        owners: collections.Counter[str] = collections.Counter()
        for module, _, _ in self._links:
            module.init_params(initializer, arg_params, aux_params, allow_missing, force_init, allow_extra)
            owners.update(name for params in module.get_params() for name in params)
        if repeated := [name for name, count in owners.items() if count > 1]:
            raise MXNetError(f"init_params: several modules have {', '.join(repeated[:10])}; rename their layers")
        self.params_initialized = True

    def init_optimizer(self, *args: Any, **kwargs: Any) -> None:
        """Do `Module.init_optimizer` for each module."""
        self._require("binded", "params_initialized")
        for link in self._links:
            link.module.init_optimizer(*args, **kwargs)
        self.optimizer_initialized = True

    def forward(self, data_batch: Any, is_train: bool | None = None) -> None:
        """Pass a batch down the chain."""
        self._require("binded", "params_initialized")
        batch = copy.copy(data_batch)
        for link in self._links[:-1]:
            link.module.forward(batch, is_train)
            batch.data, batch.provide_data = link.module.get_outputs(), None
        self._links[-1].module.forward(batch, is_train)

    def backward(self, out_grads: Any = None) -> None:
        """Pass gradients up the chain."""
        self._require("binded", "params_initialized")
        for link in self._links[:0:-1]:
            link.module.backward(out_grads)
            out_grads = link.module.get_input_grads()
        self._links[0].module.backward(out_grads)

    def update(self) -> None:
        """Move each module's parameters by its last gradients."""
        self._require("optimizer_initialized")
        for link in self._links:
            link.module.update()

    def update_metric(self, eval_metric: Any, labels: Any, pre_sliced: bool = False) -> None:
        """Pass the outputs of each module that takes labels, and `labels`, to the metric."""
        for link in self._links:
            if link.takes_labels:
                link.module.update_metric(eval_metric, labels, pre_sliced)


def _renamed(shapes: Any, names: list[str]) -> list[DataDesc]:
    if len(shapes) != len(names):
        raise MXNetError(f"auto_wiring: {len(shapes)} arrays reach a module that takes {', '.join(names)}")
    return [DataDesc(name, shape) for name, (_, shape) in zip(names, shapes, strict=True)]
