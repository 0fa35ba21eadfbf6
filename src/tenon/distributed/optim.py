"""An optimizer whose state is divided among the ranks of a job."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tenon.autograd.modes import enable_grad
from tenon.core.errors import OperationError, UnsupportedError
from tenon.core.state import depends_on
from tenon.core.tensor import Tensor
from tenon.distributed import groups, objects, replicas
from tenon.optim.lbfgs import LBFGS
from tenon.optim.optimizer import Group, Optimizer, Params

__all__ = ["ZeroRedundancyOptimizer"]

_NAME = "ZeroRedundancyOptimizer"


class ZeroRedundancyOptimizer(Optimizer):
    """`optimizer_class(params, **defaults)`, of which each rank keeps the state for its own share of the parameters.

    A step updates that share, and then the ranks exchange their results. They must start it with the same gradients,
    as `DistributedDataParallel` leaves them. `optim` is the optimizer within, whose `state_dict` is this rank's part.
    `parameters_as_bucket_view` changes nothing: the parameters of a dtype always travel as one message.
    """

    def __init__(
        self,
        params: Params,
        optimizer_class: Callable[..., Optimizer],
        process_group: groups.Group = None,
        parameters_as_bucket_view: bool = False,
        overlap_with_ddp: bool = False,
        **defaults: Any,
    ) -> None:
        if overlap_with_ddp:
            raise UnsupportedError(f"{_NAME}: overlap_with_ddp is not supported; compile the whole step instead")
        self.process_group = group = groups.resolve(_NAME, process_group)
        self.rank, self.world_size = group.rank(), group.size()
        self.optim = optimizer_class(params, **defaults)
        if isinstance(self.optim, LBFGS):
            raise UnsupportedError(f"{_NAME}: LBFGS treats all parameters as one vector, which cannot be divided")
        # The very same objects, so that a schedule's changes reach the optimizer within.
        self.defaults, self.param_groups, self.state = self.optim.defaults, self.optim.param_groups, self.optim.state
        self._hooks = None
        self._shards: list[list[Tensor]] = [[] for _ in range(self.world_size)]
        self._consolidated: tuple[list[int], dict[int, Any]] | None = None
        self._deal(self._parameters())

    def add_param_group(self, param_group: Group) -> None:
        """Add a group, on every rank alike. The parameters so far stay with their ranks."""
        self.optim.add_param_group(param_group)
        self._deal(self.param_groups[-1]["params"])

    def step(self, closure: Callable[[], Any] | None = None, **kwargs: Any) -> Any:
        """Update this rank's parameters, and take in the others'. A `closure` is called first."""
        depends_on(self)
        with enable_grad():
            loss = None if closure is None else closure()
        hidden = [(parameter, parameter.grad) for parameter in self._of_others()]
        try:
            for parameter, _ in hidden:
                parameter.grad = None
            self.optim.step(**kwargs)
        finally:
            for parameter, grad in hidden:
                parameter.grad = grad
        if self.world_size > 1:
            replicas.share_shards(_NAME, groups.resolve(_NAME, self.process_group), self._shards)
        return loss

    def consolidate_state_dict(self, to: int = 0) -> None:
        """Gather the whole state on the rank `to` of the group, for `state_dict`. Every rank must call it."""
        root = groups.member("consolidate_state_dict", self.process_group, "to", None, to)
        parts = objects.gathered("consolidate_state_dict", self.process_group, self.optim.state_dict()["state"], root)
        state = dict(sorted(entry for part in parts for entry in part.items()))
        self._consolidated = (self._versions(), state) if parts else None

    def state_dict(self) -> dict[str, Any]:
        """Return what `optimizer_class` would, on the rank that `consolidate_state_dict` has just gathered it on."""
        if self._consolidated is None or self._consolidated[0] != self._versions():
            raise OperationError(
                f"state_dict: the optimizer state has not been consolidated on this rank since the last step; "
                f"call consolidate_state_dict(to={self.rank}) on all ranks first"
            )
        self._notify("before saving")
        return self._revised("after saving", self.optim.state_dict() | {"state": dict(self._consolidated[1])})

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Take this rank's part of a whole state, which may come from any number of ranks or a plain optimizer."""
        self.optim.load_state_dict(self._revised("before loading", dict(state_dict)))
        self._drop_others_state()
        self._consolidated = None
        self._notify("after loading")

    def _deal(self, parameters: list[Tensor]) -> None:
        """Give each parameter, the largest first, to the rank that has the fewest elements."""
        replicas.check_alike(_NAME, self.process_group, {f"parameter {n}": x for n, x in enumerate(parameters)})
        loads = [sum(parameter.numel() for parameter in shard) for shard in self._shards]
        for parameter in sorted(parameters, key=Tensor.numel, reverse=True):
            rank = loads.index(min(loads))
            self._shards[rank].append(parameter)
            loads[rank] += parameter.numel()
        self._drop_others_state()

    def _drop_others_state(self) -> None:
        for parameter in self._of_others():
            self.state.pop(parameter, None)

    def _of_others(self) -> list[Tensor]:
        return [parameter for rank, shard in enumerate(self._shards) if rank != self.rank for parameter in shard]

    def _versions(self) -> list[int]:
        return [parameter._storage.version for parameter in self._parameters()]
