"""The wrappers that scripts put around a model to spread its batch over processes or GPUs."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from tenon.core.errors import ArgumentError, OperationError
from tenon.core.state import thread
from tenon.nn.module import Module
from tenon.nn.parameter import is_lazy

__all__ = ["DataParallel", "DistributedDataParallel"]

_FIRST_BUCKET_MIB, _BUCKET_MIB = 1, 25


class DataParallel(Module):
    """Calls `module`, whose keys gain the prefix `module.`. As in PyTorch with no GPU, the batch is not split."""

    def __init__(
        self, module: Module, device_ids: Sequence[Any] | None = None, output_device: Any = None, dim: int = 0
    ) -> None:
        super().__init__()
        self.module, self.dim = module, dim
        self.device_ids: list[int] = []

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Return `module(*args, **kwargs)`."""
        return self.module(*args, **kwargs)


class DistributedDataParallel(Module):
    """Calls `module` on this rank's part of a batch, and has `backward` average the gradients over the ranks.

    With `init_sync`, the ranks' models are checked to be alike in shape, and take the first rank's values. The buffers
    do so again before each forward pass that follows a training one, unless `forward_sync_buffers` is False.
    `broadcast_buffers=False` leaves them alone at the start too.

    Gradients set off in buckets of `bucket_cap_mb` MiB while `backward` goes on: by default 1, and then 25. A parameter
    that no rank uses keeps a `grad` of None. One that only some use needs `find_unused_parameters` or `static_graph`.
    `gradient_as_bucket_view` saves memory in PyTorch, and changes nothing here. As there, `check_reduction` does
    nothing, and `dim` matters only among GPUs.
    """

    def __init__(
        self,
        module: Module,
        device_ids: Sequence[Any] | None = None,
        output_device: Any = None,
        dim: int = 0,
        broadcast_buffers: bool | None = None,
        init_sync: bool = True,
        process_group: Any = None,
        bucket_cap_mb: float | None = None,
        find_unused_parameters: bool = False,
        check_reduction: bool = False,
        gradient_as_bucket_view: bool = False,
        static_graph: bool = False,
        *,
        forward_sync_buffers: bool | None = None,
    ) -> None:
        from tenon.distributed import groups, reducer, replicas  # Most programs never need these.

        super().__init__()
        name = "DistributedDataParallel"
        self.process_group = group = groups.resolve(name, process_group)
        if device_ids or output_device is not None:
            raise ArgumentError(f"{name}: device_ids and output_device name GPUs; leave them None for a CPU module")
        if bucket_cap_mb is not None and not bucket_cap_mb >= 0:
            raise ArgumentError(f"{name}: bucket_cap_mb must not be negative, but got {bucket_cap_mb}")
        self._ignored = frozenset(getattr(module, "_ddp_params_and_buffers_to_ignore", ()))
        parameters = {key: x for key, x in module.named_parameters() if key not in self._ignored}
        buffers = {key: x for key, x in module.named_buffers() if key not in self._ignored}
        if forward_sync_buffers is None:
            forward_sync_buffers = broadcast_buffers is None or broadcast_buffers
            buffers = buffers if forward_sync_buffers else {}
        if any(map(is_lazy, parameters.values())):
            raise OperationError(f"{name}: the module has uninitialized parameters; run a forward pass first")
        if init_sync:
            replicas.check_alike(name, group, parameters | buffers)
        if not any(parameter.requires_grad for parameter in parameters.values()):
            raise OperationError(f"{name}: it is not needed for a module with no parameter that requires a gradient")
        if init_sync:
            replicas.copy_from_first(group, [*parameters.values(), *buffers.values()])

        self.module, self.dim, self.device_ids, self.output_device = module, dim, None, None
        self.broadcast_buffers, self.find_unused_parameters = forward_sync_buffers, find_unused_parameters
        self.static_graph, self.gradient_as_bucket_view = static_graph, gradient_as_bucket_view
        self.require_backward_grad_sync = True
        self._reducer = None
        if group.size() > 1:
            first, later = (_FIRST_BUCKET_MIB, _BUCKET_MIB) if bucket_cap_mb is None else (bucket_cap_mb,) * 2
            names, sizes = {x: key for key, x in parameters.items()}, (first * 2**20, later * 2**20)
            self._reducer = reducer.Reducer(group._twin(name), names, sizes, find_unused_parameters or static_graph)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Return `module(*args, **kwargs)`."""
        if self._reducer is None:
            return self.module(*args, **kwargs)
        is_training = thread.grad_enabled and self.require_backward_grad_sync
        if self.broadcast_buffers:
            buffers = [buffer for key, buffer in self.module.named_buffers() if key not in self._ignored]
            self._reducer.before_forward(buffers, is_training)
        output = self.module(*args, **kwargs)
        if is_training:
            self._reducer.after_forward()
        return output

    @contextlib.contextmanager
    def no_sync(self) -> Iterator[None]:
        """Let the gradients of the forward passes in the block accumulate on each rank. The next pass averages all."""
        before, self.require_backward_grad_sync = self.require_backward_grad_sync, False
        try:
            yield
        finally:
            self.require_backward_grad_sync = before
