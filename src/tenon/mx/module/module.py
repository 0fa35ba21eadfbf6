"""`Module`: one symbol, bound to arrays, with an optimizer."""

from __future__ import annotations

import logging
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from tenon.mx import checkpoints
from tenon.mx import kvstore as stores
from tenon.mx import optimizer as optimizers
from tenon.mx.base import MXNetError, listed
from tenon.mx.checkpoints import Params
from tenon.mx.context import Context, cpu
from tenon.mx.export import to_module
from tenon.mx.initializer import InitDesc
from tenon.mx.io import DataDesc
from tenon.mx.module.base_module import DEFAULT_INITIALIZER, DEFAULT_OPTIMIZER_PARAMS, BaseModule
from tenon.mx.module.executor_group import DataParallelExecutorGroup
from tenon.mx.ndarray import empty
from tenon.mx.symbol import Symbol


class Module(BaseModule):
    """Runs and trains `symbol`. Its arguments are parameters, but for the data, the labels and `state_names`.

    Several contexts split each batch, in proportion to `work_load_list`, and run one after another. Every group of
    `group2ctxs` is the CPU.
    """

    def __init__(
        self,
        symbol: Symbol,
        data_names: Sequence[str] | None = ("data",),
        label_names: Sequence[str] | None = ("softmax_label",),
        logger: Any = logging,
        context: Context | Sequence[Context] | None = None,
        work_load_list: Sequence[float] | None = None,
        fixed_param_names: Sequence[str] | None = None,
        state_names: Sequence[str] | None = None,
        group2ctxs: Any = None,
        compression_params: Any = None,
    ) -> None:
        super().__init__(logger)
        if compression_params:
            raise MXNetError("Module: gradient compression is not supported")
        self._symbol, self._context = symbol, list(listed(context or cpu()))
        self._work_load_list = work_load_list or [1] * len(self._context)
        if len(self._work_load_list) != len(self._context):
            raise ValueError(f"Module: work_load_list must have a share for each of {len(self._context)} contexts")
        self._data_names, self._label_names = list(data_names or ()), list(label_names or ())
        self._state_names, self._fixed_param_names = list(state_names or ()), list(fixed_param_names or ())
        self._aux_names, self._output_names = symbol.list_auxiliary_states(), symbol.list_outputs()
        arguments = symbol.list_arguments()
        for name in self._data_names + self._state_names + self._fixed_param_names:
            if name not in arguments:
                raise ValueError(f"Module: the symbol has no argument {name!r}; it has {', '.join(arguments[:12])}")
        unnamed_labels = [name for name in symbol._graph.loss_labels if name.endswith("label")]
        inputs = {*self._data_names, *self._label_names, *self._state_names, *unnamed_labels}
        self._param_names = [name for name in arguments if name not in inputs]
        self._params: tuple[Params, Params] = {}, {}
        self._writes_copied: int | None = None
        self._exec_group: Any = None
        self._optimizer: Any = None
        self._updater: Any = None
        self._indices: dict[str, int] = {}
        self._preload_opt_states: str | None = None

    @staticmethod
    def load(prefix: Any, epoch: int, load_optimizer_states: bool = False, **kwargs: Any) -> Module:
        """Return a module for a checkpoint, which takes its parameters when it is bound. `kwargs` are `Module`'s."""
        symbol, arg_params, aux_params = checkpoints.load_checkpoint(prefix, epoch)
        module = Module(symbol, **kwargs)
        module._params, module.params_initialized = (arg_params, aux_params), True
        if load_optimizer_states:
            module._preload_opt_states = checkpoints.epoch_path(prefix, epoch, "states")
        return module

    def save_checkpoint(
        self, prefix: Any, epoch: int, save_optimizer_states: bool = False, remove_amp_cast: bool = True
    ) -> None:
        """Write the symbol, the parameters, and perhaps the optimizer's states."""
        checkpoints.save_checkpoint(prefix, epoch, self._symbol, *self.get_params(), remove_amp_cast)
        if save_optimizer_states:
            self.save_optimizer_states(checkpoints.epoch_path(prefix, epoch, "states"))

    @property
    def data_names(self) -> list[str]:
        """The names of the data inputs."""
        return self._data_names

    @property
    def label_names(self) -> list[str]:
        """The names of the labels."""
        return self._label_names

    @property
    def output_names(self) -> list[str]:
        """The names of the outputs."""
        return self._output_names

    @property
    def data_shapes(self) -> list[DataDesc]:
        """The names and shapes of the data, as they were last bound or fed."""
        self._require("binded")
        return self._exec_group.data_shapes

    @property
    def label_shapes(self) -> list[DataDesc] | None:
        """Those of the labels, or None if the module was bound without."""
        self._require("binded")
        return self._exec_group.label_shapes

    @property
    def output_shapes(self) -> list[tuple[str, tuple[int, ...]]]:
        """Those of the outputs."""
        shapes = self._symbol.infer_shape_partial(**{desc.name: desc.shape for desc in self.data_shapes})[1]
        last = (output.shape for output in self._exec_group.get_outputs())
        return [(name, shape or seen) for name, shape, seen in zip(self._output_names, shapes, last, strict=True)]

    # Scripts reach for these: `label_shapes=mod._label_shapes` is in a well-known recipe.
    _data_shapes = property(lambda self: self.data_shapes if self.binded else None)
    _label_shapes = property(lambda self: self.label_shapes if self.binded else None)
    _arg_params = property(
        lambda self: self.get_params()[0], lambda self, params: self._preset(params, self._params[1])
    )
    _aux_params = property(
        lambda self: self.get_params()[1], lambda self, params: self._preset(self._params[0], params)
    )

    def bind(
        self,
        data_shapes: Any,
        label_shapes: Any = None,
        for_training: bool = True,
        inputs_need_grad: bool = False,
        force_rebind: bool = False,
        shared_module: Module | None = None,
        grad_req: Any = "write",
    ) -> None:
        """Allocate the arrays for these `(name, shape)` pairs, or use the parameters of `shared_module`.

        The shapes size the parameters. Batches of other shapes may follow.
        """
        if self.binded and not force_rebind:
            self.logger.warning("Already bound, ignoring bind()")
            return
        if inputs_need_grad and not for_training:
            raise ValueError("bind: inputs_need_grad needs for_training")
        if shared_module is not None:
            shared_module._require("binded", "params_initialized")
        requests = self._requests(grad_req if for_training else "null", inputs_need_grad)
        shared = None if shared_module is None else shared_module._exec_group
        descs = self._described(data_shapes, label_shapes)
        group = DataParallelExecutorGroup(
            self._symbol, self._context, self._work_load_list, *descs, self._param_names, requests, shared
        )
        if shared is None and self.params_initialized:
            group.set_params(*self.get_params(), allow_extra=True)
        self._exec_group, self._params, self._writes_copied, self.binded = group, ({}, {}), None, True
        self.for_training, self.inputs_need_grad = for_training, inputs_need_grad
        if shared_module is not None:
            self.params_initialized = True
            if shared_module.optimizer_initialized:
                self.borrow_optimizer(shared_module)

    def reshape(self, data_shapes: Any, label_shapes: Any = None) -> None:
        """Take other input shapes. `forward` does this by itself."""
        self._require("binded")
        self._exec_group.reshape(*self._described(data_shapes, label_shapes))

    def get_params(self) -> tuple[Params, Params]:
        """Return copies of the parameters and of the auxiliary states. A later call refreshes the same copies."""
        self._require("params_initialized")
        if self.binded and self._writes_copied != self._exec_group.count_writes():
            self._sync_params_from_devices()
        return self._params

    def init_params(
        self,
        initializer: Any = DEFAULT_INITIALIZER,
        arg_params: Any = None,
        aux_params: Any = None,
        allow_missing: bool = False,
        force_init: bool = False,
        allow_extra: bool = False,
    ) -> None:
        """Copy from `arg_params` and `aux_params`. `initializer` serves for None, and for what may be missing.

        As in MXNet, values that the symbol has no use for are passed over, whatever `allow_extra` says.
        """
        if self.params_initialized and not force_init:
            warnings.warn("the parameters have values already; pass force_init=True to replace them", stacklevel=2)
            return
        self._require("binded")
        executor = self._exec_group.execs[0]
        args = self._values(self._param_names, executor.arg_dict, arg_params, initializer, allow_missing)
        states = self._values(self._aux_names, executor.aux_dict, aux_params, initializer, allow_missing)
        self._exec_group.set_params(args, states)
        self.params_initialized = True

    def set_params(
        self,
        arg_params: Any,
        aux_params: Any,
        allow_missing: bool = False,
        force_init: bool = True,
        allow_extra: bool = False,
    ) -> None:
        """Copy these values in. With `allow_missing`, each must have a place in the symbol, unless `allow_extra`."""
        if allow_missing and not allow_extra:
            known = set(self._symbol.list_inputs())
            if extra := [name for name in (*(arg_params or ()), *(aux_params or ())) if name not in known]:
                raise ValueError(f"set_params: the symbol has no {', '.join(extra[:10])}; pass allow_extra=True")
        super().set_params(arg_params, aux_params, allow_missing, force_init, allow_extra)

    def init_optimizer(
        self,
        kvstore: Any = "local",
        optimizer: Any = "sgd",
        optimizer_params: Any = DEFAULT_OPTIMIZER_PARAMS,
        force_init: bool = False,
    ) -> None:
        """Take an optimizer, or make the one of this name, whose `rescale_grad` is by default 1 / the batch size."""
        self._require("binded", "params_initialized")
        if self.optimizer_initialized and not force_init:
            self.logger.warning("optimizer already initialized, ignoring...")
            return
        self._kvstore = store = stores.store_for(kvstore)
        store._take_first_workers([array for arrays in self._exec_group.param_arrays for array in arrays])
        names, rescale = dict(enumerate(self._param_names)), 1 / (self._exec_group.batch_size * store.num_workers)
        if isinstance(optimizer, str):
            settings = {"rescale_grad": rescale, "sym": self._symbol, "param_idx2name": names} | dict(optimizer_params)
            optimizer = optimizers.create(optimizer, **settings)
        elif optimizer.rescale_grad != rescale:
            message = f"the optimizer's rescale_grad is {optimizer.rescale_grad}, but 1 / the batch size is {rescale}"
            warnings.warn(message, stacklevel=2)
        optimizer.idx2name = optimizer.idx2name or names
        self._optimizer, self._updater = optimizer, optimizers.get_updater(optimizer)
        self._indices, self.optimizer_initialized = {name: index for index, name in names.items()}, True
        if self._preload_opt_states is not None:
            self.load_optimizer_states(self._preload_opt_states)
            self._preload_opt_states = None

    def borrow_optimizer(self, shared_module: Module) -> None:
        """Use the optimizer of another module, and its states for the parameters that have the same names."""
        shared_module._require("optimizer_initialized")
        self._optimizer, self._updater = shared_module._optimizer, shared_module._updater
        self._kvstore = shared_module._kvstore
        self._indices, self.optimizer_initialized = shared_module._indices, True

    def forward(self, data_batch: Any, is_train: bool | None = None) -> None:
        """Compute the outputs for a batch of any shape. By default this trains if the module was bound for that."""
        self._require("binded", "params_initialized")
        self._exec_group.forward(data_batch, self.for_training if is_train is None else is_train)

    def backward(self, out_grads: Any = None) -> None:
        """Compute the gradients. Outputs that are not loss layers take theirs from `out_grads`."""
        self._require("binded", "params_initialized")
        if not self.for_training:
            raise MXNetError("backward: this module was bound with for_training=False")
        self._exec_group.backward(out_grads)

    def update(self) -> None:
        """Move the parameters by the last gradients."""
        self._require("binded", "params_initialized", "optimizer_initialized")
        weights = self._exec_group.execs[0].arg_dict
        grads = self._exec_group.gradients()
        for name, grad in zip(grads, self._kvstore._summed_over_workers(list(grads.values())), strict=True):
            self._updater(self._indices.setdefault(name, len(self._indices)), grad, weights[name])

    def get_outputs(self, merge_multi_context: bool = True) -> list[Any]:
        """Return the last outputs: each whole, or as a list of each context's part."""
        self._require("binded", "params_initialized")
        return self._exec_group.get_outputs(merge_multi_context)

    def get_input_grads(self, merge_multi_context: bool = True) -> list[Any]:
        """Return the gradients of the data likewise."""
        if not self.inputs_need_grad:
            raise MXNetError("get_input_grads: bind the module with inputs_need_grad=True")
        return self._exec_group.get_input_grads(merge_multi_context)

    def get_states(self, merge_multi_context: bool = True) -> list[Any]:
        """Return the arrays of `state_names` likewise."""
        self._require("binded")
        return self._exec_group.get_arguments(self._state_names, merge_multi_context)

    def set_states(self, states: Any = None, value: float | None = None) -> None:
        """Copy `states`, in either form that `get_states` returns, into the arrays of `state_names`, or fill those."""
        if (states is None) == (value is None):
            raise ValueError("set_states: give either states or value")
        self._require("binded")
        self._exec_group.set_arguments(
            self._state_names, [value] * len(self._state_names) if states is None else states
        )

    def update_metric(self, eval_metric: Any, labels: Any, pre_sliced: bool = False) -> None:
        """Pass the last outputs and `labels` to the metric. If `pre_sliced`, there is a list for each context."""
        self._require("binded")
        names = self._exec_group.label_names or self._label_names or [f"label{n}" for n in range(len(labels or ()))]
        self._exec_group.update_metric(eval_metric, names, labels, pre_sliced)

    def save_optimizer_states(self, fname: Any) -> None:
        """Write the optimizer's states, in a format of Tenon's own."""
        self._require("optimizer_initialized")
        checkpoints.write_states(fname, self._updater)

    def load_optimizer_states(self, fname: Any) -> None:
        """Read what `save_optimizer_states` wrote."""
        self._require("optimizer_initialized")
        checkpoints.read_states(fname, self._updater)

    def _to_module(self) -> Any:
        return to_module(self.symbol, *self.get_params())

    def _sync_params_from_devices(self) -> None:
        self._exec_group.get_params(*self._params)
        self._writes_copied = self._exec_group.count_writes()

    def _preset(self, arg_params: Params, aux_params: Params) -> None:
        self._params = arg_params, aux_params

    def _described(self, data_shapes: Any, label_shapes: Any) -> tuple[list[DataDesc], list[DataDesc] | None]:
        data, labels = (
            [
                DataDesc(x[0], tuple(x[1]), *((x.dtype, x.layout) if isinstance(x, DataDesc) else ()))
                for x in shapes or ()
            ]
            for shapes in (data_shapes, label_shapes)
        )
        if sorted(names := [desc.name for desc in data]) != sorted(self._data_names):
            raise ValueError(f"the data is called {names}, but the module's data_names are {self._data_names}")
        inputs = set(self._symbol.list_arguments()).difference(self._param_names, self._data_names, self._state_names)
        if labels and (unfed := inputs.difference(desc.name for desc in labels)) and not inputs - unfed:
            raise ValueError(f"the labels are called {[x.name for x in labels]}, but the symbol takes {sorted(unfed)}")
        return data, labels or None

    def _requests(self, grad_req: Any, inputs_need_grad: bool) -> dict[str, str]:
        arguments = self._symbol.list_arguments()
        if not isinstance(grad_req, str | Mapping):
            return dict(zip(arguments, grad_req, strict=True))
        wanted = set(self._param_names).difference(self._fixed_param_names)
        wanted.update(self._data_names if inputs_need_grad else ())
        usual, chosen = (grad_req, {}) if isinstance(grad_req, str) else ("write", grad_req)
        return {name: chosen.get(name, usual if name in wanted else "null") for name in arguments}

    def _values(self, names: list[str], bound: Params, given: Any, initializer: Any, allow_missing: bool) -> Params:
        """Return the new value of each of `names` that gets one."""
        missing = sorted(name for name in names if name not in (given or ()))
        if missing and not allow_missing and (given is not None or initializer is None):
            raise MXNetError(f"there is no value for {', '.join(missing[:10])}; pass allow_missing=True to do without")
        values = {name: given[name] for name in names if name in (given or ())}
        if missing and initializer is not None:
            attributes = self._symbol.attr_dict()
            for name in missing:
                values[name] = empty(bound[name].shape, dtype=bound[name].dtype)
                initializer(InitDesc(name, attributes.get(name)), values[name])
        return values
