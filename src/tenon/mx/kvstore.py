"""`mx.kv`: a store of arrays, which sums what several devices push, or what the workers of an MPI job do."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Callable
from typing import Any

from tenon import distributed
from tenon.core.detours import flat
from tenon.mx.autograd import pause
from tenon.mx.base import MXNetError, blaming, listed
from tenon.mx.checkpoints import read_states, write_states
from tenon.mx.ndarray import NDArray
from tenon.mx.optimizer import Optimizer, Updater
from tenon.mx.storage import retained

__all__ = ["KVStore", "create"]

_LOCAL_TYPES = ("local", "device", "nccl", "local_update_cpu", "local_allreduce_cpu", "local_allreduce_device")
_SYNCHRONOUS_TYPES = ("dist", "dist_sync", "dist_device_sync", "dist_sync_device")


class KVStore:
    """Arrays under integers or strings. Each method takes a key or a list of keys, and for each an array or a list."""

    OPTIMIZER = "optimizer"
    rank = 0
    num_workers = 1

    def __init__(self, type: str = "local") -> None:
        self.type = type
        self._stored: dict[Any, NDArray] = {}
        self._updater: Callable[[Any, NDArray, NDArray], Any] | None = None

    @staticmethod
    def is_capable(capability: str) -> bool:
        """Return whether the store has `capability`. It has "optimizer"."""
        return capability.lower() == KVStore.OPTIMIZER

    def init(self, key: Any, value: Any) -> None:
        """Store a copy of `value` under a new key."""
        groups = _grouped(key, value)
        if taken := [name for name in groups if name in self._stored]:
            raise MXNetError(f"init: the key {taken[0]!r} is in the store already")
        copies = {name: arrays[0].detach().copy() for name, arrays in groups.items()}
        self._take_first_workers(list(copies.values()))
        self._stored.update(copies)

    def push(self, key: Any, value: Any, priority: int = 0) -> None:
        """Store the sum of the arrays, or hand it to the optimizer as a gradient. Nothing waits on `priority`."""
        with pause():
            groups = self._known("push", key, value)
            totals = self._summed_over_workers([functools.reduce(operator.add, arrays) for arrays in groups.values()])
            for name, total in zip(groups, totals, strict=True):
                if self._updater is None:
                    total.copyto(self._stored[name])
                else:
                    self._updater(name, total, self._stored[name])

    def pull(self, key: Any, out: Any = None, priority: int = 0, ignore_sparse: bool = True) -> None:
        """Copy the stored array into each of `out`. With `ignore_sparse`, sparse ones are left to `row_sparse_pull`."""
        with pause():
            for name, arrays in self._known("pull", key, out).items():
                for array in arrays:
                    if array.stype == "default" or not ignore_sparse:
                        self._stored[name].copyto(array)

    def row_sparse_pull(self, key: Any, out: Any = None, priority: int = 0, row_ids: Any = None) -> None:
        """Give each row-sparse array of `out` the stored rows at `row_ids`: one array for all, or one for each."""
        groups = self._known("row_sparse_pull", key, out)
        targets = [(name, array) for name, arrays in groups.items() for array in arrays]
        rows = list(flat(row_ids)) if isinstance(row_ids, list | tuple) else [row_ids]
        if len(rows) not in (1, len(targets)) or not all(isinstance(each, NDArray) for each in rows):
            raise MXNetError(f"row_sparse_pull: row_ids must be an NDArray, or a list of {len(targets)}")
        if any(array.stype != "row_sparse" or self._stored[name].stype == "csr" for name, array in targets):
            raise MXNetError("row_sparse_pull: out must be row_sparse, and what is stored row_sparse or dense")
        with pause(), blaming("row_sparse_pull"):
            pairs = zip(targets, itertools.cycle(rows))
            parts = [retained(self._stored[name]._tensor, ids.asnumpy()) for (name, _), ids in pairs]
            for (_, array), part in zip(targets, parts, strict=True):
                NDArray(part).copyto(array)

    def pushpull(self, key: Any, value: Any, out: Any = None, priority: int = 0) -> None:
        """Do `push`, and then `pull` into `out`, or into `value` itself."""
        self.push(key, value)
        self.pull(key, value if out is None else out)

    def broadcast(self, key: Any, value: Any, out: Any, priority: int = 0) -> None:
        """Do `init`, and then `pull`."""
        self.init(key, value)
        self.pull(key, out)

    def set_optimizer(self, optimizer: Optimizer) -> None:
        """Have `push` update the stored arrays with `optimizer`."""
        self._set_updater(Updater(optimizer))

    def set_gradient_compression(self, compression_params: Any) -> None:
        """Refuse: gradients travel as they are."""
        raise MXNetError("gradient compression is not supported")

    def save_optimizer_states(self, fname: Any, dump_optimizer: bool = False) -> None:
        """Write the optimizer's states, and with `dump_optimizer` its settings."""
        write_states(fname, self._with_states(), dump_optimizer)

    def load_optimizer_states(self, fname: Any) -> None:
        """Read what `save_optimizer_states` wrote."""
        read_states(fname, self._with_states())

    def _barrier(self) -> None:
        """Wait for the other workers."""

    def _take_first_workers(self, arrays: list[NDArray]) -> None:
        """Give `arrays` the values that they have on worker 0."""

    def _summed_over_workers(self, arrays: list[NDArray]) -> list[NDArray]:
        return arrays

    def _set_updater(self, updater: Callable[[Any, NDArray, NDArray], Any]) -> None:
        self._updater = updater

    def _with_states(self) -> Updater:
        if not isinstance(self._updater, Updater):
            raise MXNetError("this store has no optimizer; call set_optimizer first")
        return self._updater

    def _known(self, caller: str, key: Any, value: Any) -> dict[Any, list[NDArray]]:
        groups = _grouped(key, value)
        for name, arrays in groups.items():
            if name not in self._stored:
                raise MXNetError(f"{caller}: the key {name!r} is not in the store; call init first")
            if wrong := [array.shape for array in arrays if array.shape != self._stored[name].shape]:
                raise MXNetError(
                    f"{caller}: the key {name!r} holds an array {self._stored[name].shape}, not {wrong[0]}"
                )
        return groups


class _SynchronousStore(KVStore):
    """The workers are the ranks of an MPI job. There is no server: each keeps every array, and updates it alike."""

    def __init__(self, type: str) -> None:
        super().__init__(type)
        if not distributed.is_initialized():
            distributed.init_process_group()
        self.rank, self.num_workers = distributed.get_rank(), distributed.get_world_size()

    def _barrier(self) -> None:
        distributed.barrier()

    def _take_first_workers(self, arrays: list[NDArray]) -> None:
        for array in arrays:
            dense = array if array.stype == "default" else array.tostype("default")
            distributed.broadcast(dense._tensor, 0)
            if dense is not array:
                dense.copyto(array)

    def _summed_over_workers(self, arrays: list[NDArray]) -> list[NDArray]:
        totals = [array.detach().tostype("default") for array in arrays]  # Sparse ones travel dense.
        for work in [distributed.all_reduce(total._tensor, async_op=True) for total in totals]:
            assert work is not None
            work.wait()
        return [x if own.stype == "default" else x.tostype(own.stype) for x, own in zip(totals, arrays, strict=True)]


def create(name: str = "local") -> KVStore:
    """Return an empty store. The types for one machine are all alike, and "dist_sync" spans the ranks of `mpiexec`."""
    if not isinstance(name, str):
        raise TypeError(f"create: name must be a string, but is of type {type(name).__name__}")
    if name.lower() in _SYNCHRONOUS_TYPES:
        return _SynchronousStore(name.lower())
    if name.lower() not in _LOCAL_TYPES:
        raise MXNetError(f"the kvstore {name!r} is not supported; use 'local', 'device' or 'dist_sync'")
    return KVStore(name.lower())


def store_for(kvstore: KVStore | str | None) -> KVStore:
    """Return the store that the argument of a trainer or a module stands for."""
    return kvstore if isinstance(kvstore, KVStore) else create(kvstore or "local")


def _grouped(key: Any, value: Any) -> dict[Any, list[NDArray]]:
    keys, values = (key, value) if isinstance(key, list | tuple) else ([key], [value])
    if not isinstance(values, list | tuple) or len(keys) != len(values):
        raise MXNetError(f"{len(keys)} keys need a list of {len(keys)} values")
    groups: dict[Any, list[NDArray]] = {}
    for name, given in zip(keys, values, strict=True):
        arrays = listed(given)
        if not arrays or not all(isinstance(array, NDArray) for array in arrays):
            raise MXNetError(f"the key {name!r} needs an NDArray or a list of them")
        groups.setdefault(name, []).extend(arrays)
    return groups
