"""Saves all that a training run depends on in one file, so that it can go on to the same bits after being killed."""

from __future__ import annotations

import copy
import hashlib
import os
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tenon import distributed
from tenon.core.errors import ArgumentError, ArgumentTypeError
from tenon.core.tensor import Tensor
from tenon.data import randomness
from tenon.data.states import has_state, load_state, state_of
from tenon.data.transport import is_plain
from tenon.distributed.optim import ZeroRedundancyOptimizer
from tenon.formats import load, save

_RUN = "__run__"
"""The file is a dict of the first rank's states by name. This entry has the rest, and the other ranks' such dicts."""


class TrainingState:
    """The named `parts` of a run, and the global random generators of Tenon, NumPy and Python.

    A part is anything with `state_dict` and `load_state_dict`, such as a model, optimizer, scheduler, scaler or
    `DataLoader`; or a tensor; or a generator of one of those three libraries. A part that is None is left out.
    In a distributed run, every rank calls `save` and `restore`, and only the first touches the file.
    """

    def __init__(self, **parts: Any) -> None:
        self._parts = {name: _own_share(part) for name, part in parts.items() if part is not None}
        for name, part in self._parts.items():
            if not has_state(part):
                raise ArgumentTypeError(
                    f"TrainingState: {name} is {type(part).__name__}, which has no state_dict and load_state_dict; "
                    "plain values go to save()"
                )

    def save(self, path: str | os.PathLike[str], /, **values: Any) -> None:
        """Write the parts and some plain `values`, such as the epoch. `path` is replaced whole or not at all."""
        own = {name: state_of(part) for name, part in self._parts.items()}
        own[_RUN] = {"values": values, "random": randomness.snapshot()}
        own[_RUN]["other_ranks"] = _from_other_ranks(own)
        _on_first_rank(lambda: save(own, path))

    def restore(self, path: str | os.PathLike[str], /, **defaults: Any) -> dict[str, Any]:
        """Put back what `save` wrote and return its values, over `defaults`. Call it last before the training loop.

        If there is no such file, nothing changes and the result is `defaults`: the run is starting.
        """
        ranks = _on_first_rank(lambda: _read(path))
        if ranks is None:
            return defaults
        rank, count = (distributed.get_rank(), distributed.get_world_size()) if _has_ranks() else (0, 1)
        if len(ranks) != count:
            raise ArgumentError(f"restore: {path} was saved by {len(ranks)} ranks, but this run has {count}")
        # Tensors of the other ranks that were merely equal have been stored as one.
        own = _replaced(ranks[rank], Tensor, lambda x: x.clone()) if rank else dict(ranks[0])
        run = own.pop(_RUN)
        if own.keys() != self._parts.keys():
            raise ArgumentError(f"restore: {path} holds {sorted(own)}, but this state has {sorted(self._parts)}")
        for name, part in self._parts.items():
            try:
                load_state(part, own[name])
            except Exception as error:
                error.add_note(f"while restoring {name} from {path}")
                raise
        randomness.restore(run["random"])
        return defaults | run["values"]


class _Shared(NamedTuple):
    """Stands for a tensor that the first rank has too."""

    digest: bytes


def _read(path: str | os.PathLike[str]) -> list[dict[str, Any]] | None:
    try:
        first = load(path)
    except FileNotFoundError:
        return None
    if not isinstance(first, dict) or _RUN not in first:
        raise ArgumentError(f"restore: {path} was not written by TrainingState.save; read it with tenon.load")
    return [first, *first[_RUN].pop("other_ranks")]


def _own_share(part: Any) -> Any:
    """A sharded optimizer's own `state_dict` is that of all ranks, and has to be gathered first."""
    return part.optim if isinstance(part, ZeroRedundancyOptimizer) else part


def _has_ranks() -> bool:
    return distributed.is_initialized() and distributed.get_world_size() > 1


def _on_first_rank(action: Callable[[], Any]) -> Any:
    """Run `action` on one rank. All wait for it, and get its result or its error."""
    if not _has_ranks():
        return action()
    outcome: list[Any] = [None, None]
    if distributed.get_rank() == 0:
        try:
            outcome[0] = action()
        except Exception as error:
            outcome[1] = error
    distributed.broadcast_object_list(outcome, 0)
    if outcome[1] is not None:
        raise outcome[1]
    return outcome[0]


def _from_other_ranks(own: dict[str, Any]) -> list[dict[str, Any]]:
    """Gather the other ranks' states on the first. Tensors that it has too, such as weights, are not sent or stored."""
    if not _has_ranks():
        return []
    is_first, tensors = distributed.get_rank() == 0, dict[bytes, Tensor]()
    if is_first:
        _replaced(own, Tensor, lambda x: tensors.setdefault(_digest(x), x) if is_plain(x) else x)
    known = _on_first_rank(lambda: set(tensors))

    def abridged(x: Tensor) -> Any:
        return _Shared(digest) if is_plain(x) and (digest := _digest(x)) in known else x

    gathered: list[Any] = [None] * distributed.get_world_size()
    distributed.gather_object(None if is_first else _replaced(own, Tensor, abridged), gathered if is_first else None, 0)
    return _replaced(gathered[1:], _Shared, lambda shared: tensors[shared.digest])


def _digest(x: Tensor) -> bytes:
    hasher = hashlib.sha256(repr((x.shape, x.dtype)).encode())
    hasher.update(np.ascontiguousarray(x._data).reshape(-1).view(np.uint8).data)
    return hasher.digest()


def _replaced(nest: Any, kind: type, replace: Callable[[Any], Any]) -> Any:
    """Return a copy of nested dicts, lists and tuples, with `replace` applied to each instance of `kind`."""
    if isinstance(nest, kind):
        return replace(nest)
    if isinstance(nest, dict):
        twin = copy.copy(nest)
        for key, value in nest.items():
            twin[key] = _replaced(value, kind, replace)
        return twin
    return type(nest)(_replaced(item, kind, replace) for item in nest) if type(nest) in (list, tuple) else nest
