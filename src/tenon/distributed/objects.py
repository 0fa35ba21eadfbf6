"""Collectives on Python objects. They travel as pickles, so every rank of a job must be trusted."""

from __future__ import annotations

import functools
import pickle
from collections.abc import Sequence
from typing import Any

import numpy as np

from tenon.core.errors import ArgumentError
from tenon.core.state import needs_data
from tenon.core.tensor import from_array
from tenon.distributed import wire
from tenon.distributed.groups import Group, ProcessGroup, is_outside, member, resolve
from tenon.distributed.messages import recv, send
from tenon.distributed.work import Work


def all_gather_object(object_list: list[Any], obj: Any, group: Group = None) -> None:
    """Fill `object_list` with each rank's `obj`."""
    if not is_outside(group):
        found = resolve(name := "all_gather_object", group)
        _check_length(name, "object_list", object_list, found.size())
        object_list[:] = gathered(name, found, obj)


def gather_object(
    obj: Any,
    object_gather_list: list[Any] | None = None,
    dst: int | None = None,
    group: Group = None,
    group_dst: int | None = None,
) -> None:
    """Fill the `object_gather_list` of the rank `dst`, by default 0, with each rank's `obj`."""
    if not is_outside(group):
        found = resolve(name := "gather_object", group)
        root = member(name, found, "dst", 0 if dst is group_dst is None else dst, group_dst)
        if found.rank() == root:
            _check_length(name, "object_gather_list", object_gather_list, found.size())
        objects = gathered(name, found, obj, root)
        if found.rank() == root and object_gather_list is not None:
            object_gather_list[:] = objects


def broadcast_object_list(
    object_list: list[Any],
    src: int | None = None,
    group: Group = None,
    device: Any = None,
    group_src: int | None = None,
) -> None:
    """Replace the items of `object_list` with those of the rank `src`, by default 0. The only `device` is the CPU."""
    if is_outside(group):
        return
    found = resolve(name := "broadcast_object_list", group)
    root = member(name, found, "src", 0 if src is group_src is None else src, group_src)
    data = _pickled(name, list(object_list) if found.rank() == root else None)
    sizes = _sizes(name, found, data, f" of {len(object_list)} from {root}")
    target = data if found.rank() == root else np.empty(sizes[root], np.uint8)
    Work(name, found, wire.broadcast(found._comm, data, target, root)).wait()
    if found.rank() != root:
        object_list[:] = pickle.loads(target.data)


def scatter_object_list(
    scatter_object_output_list: list[Any],
    scatter_object_input_list: Sequence[Any] | None = None,
    src: int | None = None,
    group: Group = None,
    group_src: int | None = None,
) -> None:
    """Put the `n`th input of the rank `src`, by default 0, first in the output list of rank `n`."""
    if is_outside(group):
        return
    found = resolve(name := "scatter_object_list", group)
    root = member(name, found, "src", 0 if src is group_src is None else src, group_src)
    if not isinstance(scatter_object_output_list, list) or not scatter_object_output_list:
        raise ArgumentError(f"{name}: scatter_object_output_list must be a list with room for an object")
    parts = []
    if found.rank() == root:
        _check_length(name, "scatter_object_input_list", scatter_object_input_list, found.size())
        parts = [_pickled(name, each) for each in scatter_object_input_list or ()]
    sizes = gathered(name, found, [part.size for part in parts], call=f" from {root}")[root]
    target = np.empty(sizes[found.rank()], np.uint8)
    Work(name, found, wire.scatter(found._comm, np.concatenate(parts or [target]), target, sizes, root)).wait()
    scatter_object_output_list[0] = pickle.loads(target.data)


def send_object_list(
    object_list: list[Any],
    dst: int | None = None,
    group: Group = None,
    device: Any = None,
    group_dst: int | None = None,
) -> None:
    """Send the items of `object_list` to the rank `dst`. The only `device` is the CPU."""
    data = _pickled("send_object_list", list(object_list))
    for array in (np.array([data.size]), data):
        send(from_array(array), dst, group, group_dst=group_dst)


def recv_object_list(
    object_list: list[Any],
    src: int | None = None,
    group: Group = None,
    device: Any = None,
    group_src: int | None = None,
) -> int:
    """Replace the items of `object_list` with those that `send_object_list` sent, and return the sender's rank."""
    needs_data("recv_object_list() receives Python objects")
    size = np.zeros(1, np.int64)
    if (sender := recv(from_array(size), src, group, group_src=group_src)) >= 0:
        recv(from_array(data := np.empty(size[0], np.uint8)), sender, group)
        objects = pickle.loads(data.data)
        _check_length("recv_object_list", "object_list", object_list, len(objects))
        object_list[:] = objects
    return sender


def gathered(name: str, group: ProcessGroup, obj: Any, root: int | None = None, call: str = "") -> list[Any]:
    """Return each rank's `obj`: on every rank, or on `root` alone."""
    data = _pickled(name, obj)
    sizes = _sizes(name, group, data, call if root is None else f" to {root}")
    is_receiver = root in (None, group.rank())
    target = np.empty(sum(sizes) * is_receiver, np.uint8)
    transfer = wire.all_gather if root is None else functools.partial(wire.gather, root=root)
    Work(name, group, transfer(group._comm, data, target, sizes)).wait()
    return [pickle.loads(part.data) for part in np.split(target, np.cumsum(sizes)[:-1]) if is_receiver]


def _pickled(name: str, obj: Any) -> np.ndarray:
    needs_data(f"{name}() sends Python objects")
    return np.frombuffer(bytearray(pickle.dumps(obj)), np.uint8)


def _sizes(name: str, group: ProcessGroup, data: np.ndarray, call: str) -> list[int]:
    own, sizes = np.array([data.size], np.int64), np.empty(group.size(), np.int64)
    group._start(name, wire.all_gather(group._comm, own, sizes, [1] * group.size()), call).wait()
    return sizes.tolist()


def _check_length(name: str, argument: str, objects: Any, length: int) -> None:
    if not isinstance(objects, list | tuple) or len(objects) != length:
        got = len(objects) if isinstance(objects, list | tuple) else type(objects).__name__
        raise ArgumentError(f"{name}: {argument} must be a list of {length} items, but got {got}")
