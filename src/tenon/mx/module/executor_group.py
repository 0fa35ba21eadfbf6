"""A module's executors: one for each context, each with its part of the batch.

They share the weights. As in MXNet, each has its own gradients and batch statistics, so a script that was written for
several GPUs gives the same numbers.
"""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Mapping, Sequence
from typing import Any

from tenon.mx.base import MXNetError
from tenon.mx.context import Context
from tenon.mx.io import DataDesc
from tenon.mx.module.feeding import FedExecutor
from tenon.mx.ndarray import NDArray, array, concatenate
from tenon.mx.symbol import Symbol


class DataParallelExecutorGroup:
    """Binds `symbol` once for each of `contexts`. `requests` has each argument's `grad_req`."""

    def __init__(
        self,
        symbol: Symbol,
        contexts: Sequence[Context],
        workload: Sequence[float],
        data_shapes: list[DataDesc],
        label_shapes: list[DataDesc] | None,
        param_names: list[str],
        requests: Mapping[str, str],
        shared_group: DataParallelExecutorGroup | None,
    ) -> None:
        self.symbol, self.contexts, self.workload, self.param_names = symbol, contexts, workload, param_names
        self.arg_names, self.aux_names = symbol.list_arguments(), symbol.list_auxiliary_states()
        self.output_names, self.grad_req = symbol.list_outputs(), requests
        self._inputs = [name for name in self.arg_names if name not in param_names]
        self._describe(data_shapes, label_shapes)
        types = {desc.name: desc.dtype for desc in self._fed}
        is_trained = any(request != "null" for request in requests.values())
        others = [name for name in self._inputs if name not in self.data_names]
        self._absent = () if is_trained else [name for name in others if name in symbol._graph.loss_labels]
        self.execs: list[FedExecutor] = []
        for number, context in enumerate(contexts):
            shared = shared_group.execs[number] if shared_group else None
            weights = {name: self.execs[0].arg_dict[name] for name in param_names} if number else None
            shapes = self._part_shapes(number)
            bound = symbol.simple_bind(context, requests, types, None, None, param_names, shared, weights, **shapes)
            self.execs.append(FedExecutor(bound, self._inputs, self._absent))

    @property
    def param_arrays(self) -> list[list[NDArray]]:
        """For each parameter, its array in each executor."""
        return [[each.arg_dict[name] for each in self.execs] for name in self.param_names]

    @property
    def grad_arrays(self) -> list[list[Any]]:
        """For each parameter, its gradient in each executor, or None if it is fixed."""
        return [[each.grad_dict[name] for each in self.execs] for name in self.param_names]

    @property
    def aux_arrays(self) -> list[list[NDArray]]:
        """For each auxiliary state, its array in each executor."""
        return [[each.aux_dict[name] for each in self.execs] for name in self.aux_names]

    def reshape(self, data_shapes: list[DataDesc], label_shapes: list[DataDesc] | None) -> None:
        """Give the inputs these shapes."""
        self._describe(data_shapes, label_shapes)
        for number, each in enumerate(self.execs):
            each.resize(self._part_shapes(number))

    def set_params(self, arg_params: Mapping[str, NDArray], aux_params: Any, allow_extra: bool = False) -> None:
        """Copy these values in. If one is refused, none is copied."""
        for each in self.execs:
            each.copy_params_from(arg_params, aux_params, allow_extra)

    def get_params(self, arg_params: dict[str, NDArray], aux_params: dict[str, NDArray]) -> None:
        """Copy the parameters, and the means of the auxiliary states, into these dicts."""
        weights = {name: self.execs[0].arg_dict[name] for name in self.param_names}
        means = {name: _mean(parts) for name, parts in zip(self.aux_names, self.aux_arrays, strict=True)}
        for targets, sources in ((arg_params, weights), (aux_params, means)):
            for name, source in sources.items():
                if name in targets:
                    source.copyto(targets[name])
                else:
                    targets[name] = source.copy()

    def count_writes(self) -> int:
        """Return a number that grows whenever a parameter or an auxiliary state is written to, by anything."""
        arrays = itertools.chain(*self.param_arrays, *self.aux_arrays)
        return sum(array._tensor._storage.writes for array in arrays)

    def forward(self, data_batch: Any, is_train: bool = False) -> None:
        """Run on a batch of any shape: anything with a list `data`, and perhaps a list `label`."""
        data, labels = data_batch.data, getattr(data_batch, "label", None)
        if not isinstance(data, list | tuple) or len(data) < len(self.data_names):
            raise MXNetError(f"forward: the batch's data must be a list with an array for each of {self.data_names}")
        if not labels and len(self.execs) == 1 and self.execs[0].feed_if_alike(self.data_names, data):
            self.execs[0].forward(is_train)
            return
        pairs = [*zip(self.data_names, data, strict=False), *zip(self.label_names, labels or (), strict=False)]
        given = {name: value if isinstance(value, NDArray) else array(value) for name, value in pairs}
        if any(desc.name in given and given[desc.name].shape != desc.shape for desc in self._descs):
            self._follow(given)
        fed = [desc for desc in self._fed if desc.name in given and desc.name not in self._absent]
        for number, each in enumerate(self.execs):
            each.feed({desc.name: self._part(given[desc.name], self._axes[desc.name], number) for desc in fed})
            each.forward(is_train)

    def backward(self, out_grads: Any = None) -> None:
        """Compute the gradients. A loss layer needs no `out_grads`."""
        seeds = [out_grads] if isinstance(out_grads, NDArray) else out_grads or []
        for number, each in enumerate(self.execs):
            each.backward(
                [self._part(seed, axis, number) for seed, axis in zip(seeds, self._output_axes, strict=False)]
            )

    def gradients(self) -> dict[str, NDArray]:
        """Return the gradient of each parameter that is not fixed, summed over the executors."""
        pairs = zip(self.param_names, self.grad_arrays, strict=True)
        return {name: functools.reduce(operator.add, parts) for name, parts in pairs if parts[0] is not None}

    def get_outputs(self, merge_multi_context: bool = True) -> list[Any]:
        """Return each output: whole, or as a list of each executor's part."""
        if merge_multi_context and len(self.execs) == 1:
            return list(self.execs[0].outputs)
        outputs = [list(parts) for parts in zip(*(each.outputs for each in self.execs), strict=True)]
        return list(map(_merged, outputs, self._output_axes)) if merge_multi_context else outputs

    def get_input_grads(self, merge_multi_context: bool = True) -> list[Any]:
        """Return the gradient of each data array likewise."""
        grads = [[each.grad_dict[name] for each in self.execs] for name in self.data_names]
        return list(map(_merged, grads, map(self._axes.get, self.data_names))) if merge_multi_context else grads

    def get_arguments(self, names: Sequence[str], merge_multi_context: bool) -> list[Any]:
        """Return the arguments `names` likewise."""
        arrays = [[each.arg_dict[name] for each in self.execs] for name in names]
        return [_merged(parts, 0) for parts in arrays] if merge_multi_context else arrays

    def set_arguments(self, names: Sequence[str], values: Sequence[Any]) -> None:
        """Write to each of the arguments `names` a number, a whole array, or a list of each executor's part."""
        for name, value in zip(names, values, strict=True):
            for number, each in enumerate(self.execs):
                part = self._part(value, 0, number) if isinstance(value, NDArray) else value
                each.arg_dict[name][:] = part[number] if isinstance(part, list | tuple) else part

    def update_metric(self, eval_metric: Any, names: Sequence[str], labels: Any, pre_sliced: bool) -> None:
        """Pass each executor's outputs to the metric, with its part of `labels`, which have these `names`."""
        for number, each in enumerate(self.execs):
            named = dict(zip(names, labels[number] if pre_sliced else labels or (), strict=False))
            if not pre_sliced:
                named = {name: self._part(label, self._axes.get(name, 0), number) for name, label in named.items()}
            eval_metric.update_dict(named, dict(zip(self.output_names, each.outputs, strict=True)))

    @functools.cached_property
    def _output_axes(self) -> list[int]:
        return [DataDesc.get_batch_axis(output.attr("__layout__")) for output in self.symbol]

    def _describe(self, data_shapes: list[DataDesc], label_shapes: list[DataDesc] | None) -> None:
        descs = [*data_shapes, *(label_shapes or ())]
        axes = {desc.name: DataDesc.get_batch_axis(desc.layout) for desc in descs}
        self.batch_size = next((desc.shape[axes[desc.name]] for desc in descs if axes[desc.name] >= 0), 1)
        self.slices = split_batch(self.batch_size, self.workload)
        self.data_shapes, self.label_shapes, self._descs, self._axes = data_shapes, label_shapes, descs, axes
        self.data_names, self.label_names = ([desc.name for desc in x] for x in (data_shapes, label_shapes or ()))
        self._fed = [desc for desc in descs if desc.name in self._inputs]

    def _follow(self, given: Mapping[str, NDArray]) -> None:
        def resized(descs: list[DataDesc]) -> list[DataDesc]:
            return [DataDesc(x.name, given[x.name].shape, x.dtype, x.layout) if x.name in given else x for x in descs]

        self._describe(resized(self.data_shapes), self.label_shapes and resized(self.label_shapes))

    def _part(self, whole: NDArray, axis: int, number: int) -> NDArray:
        if len(self.slices) == 1 or axis < 0:
            return whole
        return whole[(slice(None),) * axis + (self.slices[number],) if axis else self.slices[number]]

    def _part_shapes(self, number: int) -> dict[str, Any]:
        shapes = {desc.name: list(desc.shape) for desc in self._fed}
        for name, shape in shapes.items():
            if len(self.slices) > 1 and (axis := self._axes[name]) >= 0:
                shape[axis] = self.slices[number].stop - self.slices[number].start
        return {name: tuple(shape) for name, shape in shapes.items()}


def split_batch(batch_size: int, work_load_list: Sequence[float]) -> list[slice]:
    """Return the part of a batch that each context gets, in proportion to its load."""
    sizes = [round(share * batch_size / sum(work_load_list)) for share in work_load_list[:-1]]
    parts = list(itertools.starmap(slice, itertools.pairwise([0, *itertools.accumulate(sizes), batch_size])))
    if any(part.start >= part.stop for part in parts):
        raise ValueError(f"a batch of {batch_size} is too small to split among {len(parts)} contexts")
    return parts


def _merged(parts: list[Any], axis: Any) -> Any:
    return parts[0] if axis < 0 else concatenate(parts, axis, always_copy=False)


def _mean(parts: list[Any]) -> NDArray:
    return parts[0] if len(parts) == 1 else functools.reduce(operator.add, parts) / len(parts)
