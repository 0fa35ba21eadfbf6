"""`Trainer`: applies an optimizer to parameters."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

from tenon.core.errors import ArgumentError, ExpectationError
from tenon.mx import ndarray as nd
from tenon.mx import optimizer as optimizers
from tenon.mx.base import MXNetError, blaming
from tenon.mx.gluon.parameter import Parameter
from tenon.mx.gluon.parameter.collection import Path
from tenon.mx.kvstore import store_for
from tenon.mx.modes import switched
from tenon.mx.ndarray.files import read_file, write_file

__all__ = ["Trainer"]


class Trainer:
    """Updates `params` with an `optimizer`, or with the one of that name that `optimizer_params` configure.

    The gradients on a parameter's contexts are summed in this process, and every copy gets the same update. That is
    what each local `kvstore` does, whatever `update_on_kvstore` says. With "dist_sync" they are summed over the
    workers too, and a parameter takes the value of worker 0 just before its first update.
    """

    def __init__(
        self,
        params: Mapping[str, Parameter] | Sequence[Parameter],
        optimizer: Any,
        optimizer_params: Mapping[str, Any] | None = None,
        kvstore: Any = "device",
        compression_params: Mapping[str, Any] | None = None,
        update_on_kvstore: bool | None = None,
    ) -> None:
        listed = [params[name] for name in sorted(params)] if isinstance(params, Mapping) else params
        if not (isinstance(listed, list | tuple) and all(isinstance(each, Parameter) for each in listed)):
            raise ArgumentError("Trainer: params must be a list or a dict of Parameters, as collect_params() returns")
        self._params = list(dict.fromkeys(listed))
        has_copies = any(len(parameter.list_ctx()) > 1 for parameter in self._params)
        if compression_params or (has_copies and not kvstore):
            raise MXNetError("Trainer: compression is not supported, and several contexts need a kvstore")
        self._kvstore = store_for(kvstore)
        self._shared: set[int] = set()
        if isinstance(optimizer, str):
            optimizer = optimizers.create(optimizer, **(optimizer_params or {}))
        elif optimizer_params:
            raise ExpectationError("Trainer: optimizer_params go with an optimizer's name, not with an instance")
        self._updater = optimizers.get_updater(optimizer)
        self._optimizer.param_dict = dict(enumerate(self._params))
        self._scale = optimizer.rescale_grad

    @property
    def optimizer(self) -> Any:
        """The optimizer."""
        return self._updater.optimizer

    _optimizer = optimizer  # Scripts read it under this name.

    @property
    def learning_rate(self) -> float:
        """The rate now, from the optimizer's schedule if it has one."""
        return self._optimizer.learning_rate

    def set_learning_rate(self, lr: float) -> None:
        """Set the rate of an optimizer that has no schedule."""
        self._optimizer.set_learning_rate(lr)

    def step(self, batch_size: float, ignore_stale_grad: bool = False) -> None:
        """Do `allreduce_grads`, then `update`."""
        fresh = self._fresh(ignore_stale_grad)
        self.allreduce_grads()
        self._update(fresh, batch_size)

    def allreduce_grads(self) -> None:
        """Replace each gradient with its sum over the contexts and the workers."""
        with switched(recording=False):
            for parameter in self._params:
                if parameter.grad_req != "null" and len(parameter._copies) > 1:
                    total = nd.add_n(*parameter.list_grad())
                    for gradient in parameter.list_grad():
                        total.copyto(gradient)
            if self._kvstore.num_workers > 1:
                self._sum_over_workers()

    def update(self, batch_size: float, ignore_stale_grad: bool = False) -> None:
        """Move each parameter by its gradient over `batch_size`.

        One that no `backward` has reached since the last update is an error, or with `ignore_stale_grad` is skipped.
        """
        self._update(self._fresh(ignore_stale_grad), batch_size)

    def save_states(self, fname: Path) -> None:
        """Write the optimizer and its state, such as momentum, to a file."""
        with blaming(f"cannot save {os.fspath(fname)}"):
            write_file(fname, self._updater.get_states(dump_optimizer=True))

    def load_states(self, fname: Path) -> None:
        """Take the optimizer and its state from a file of `save_states`."""
        with blaming(f"cannot load {os.fspath(fname)}"):
            self._updater.set_states(read_file(fname))

    def _sum_over_workers(self) -> None:
        ready = {index: parameter for index, parameter in enumerate(self._params) if parameter._copies}
        self._kvstore._take_first_workers([x for n in ready if n not in self._shared for x in ready[n].list_data()])
        self._shared.update(ready)
        trained = [parameter.list_grad() for parameter in ready.values() if parameter.grad_req != "null"]
        totals = self._kvstore._summed_over_workers([gradients[0] for gradients in trained])
        for gradients, total in zip(trained, totals, strict=True):
            for gradient in gradients:
                total.copyto(gradient)

    def _fresh(self, ignore_stale: bool) -> dict[int, Parameter]:
        fresh = {}
        for index, parameter in enumerate(self._params):
            if parameter.grad_req == "null":
                continue
            stale = [array.context for array in parameter.list_data() if not (array._sink and array._sink.is_fresh)]
            if stale and not ignore_stale:
                raise UserWarning(  # MXNet raises this class, and scripts catch it.
                    f"no backward() has reached {parameter.name} on {stale[0]} since the last step; "
                    "if the network means to leave it unused, pass ignore_stale_grad=True"
                )
            if len(stale) < len(parameter._copies):
                fresh[index] = parameter
        return fresh

    def _update(self, parameters: Mapping[int, Parameter], batch_size: float) -> None:
        self._optimizer.rescale_grad = self._scale / batch_size
        with switched(recording=False):
            for index, parameter in parameters.items():
                first, *others = parameter.list_data()
                self._updater(index, first.grad, first)
                for other in others:
                    first.copyto(other)
                for array in (first, *others):
                    assert array._sink is not None
                    array._sink.is_fresh = False
