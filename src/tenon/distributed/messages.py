"""Tensors from one rank to another. Those with one sender, receiver and `tag` arrive in order."""

from __future__ import annotations

import operator
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tenon.core.errors import ArgumentError, ShapeError
from tenon.core.tensor import Tensor
from tenon.distributed.groups import Group, ProcessGroup, is_outside, member, resolve
from tenon.distributed.job import mpi
from tenon.distributed.staging import check_tensors, staged
from tenon.distributed.wire import as_bytes
from tenon.distributed.work import Steps, Work


def isend(
    tensor: Tensor, dst: int | None = None, group: Group = None, tag: int = 0, group_dst: int | None = None
) -> Work | None:
    """Begin to send `tensor` to the global rank `dst`."""
    if is_outside(group):
        return None
    found = resolve("send", group)
    peer = member("send", found, "dst", dst, group_dst)
    check_tensors("send", [tensor], [])
    _check_tag("send", tag)

    def transfer(comm: Any, source: np.ndarray, target: np.ndarray) -> Steps:
        yield comm.Isend(as_bytes(source), peer, tag)

    return Work("send", found, staged("send", found, transfer, [tensor], []), [found._ranks[peer]], [tensor])


def irecv(
    tensor: Tensor, src: int | None = None, group: Group = None, tag: int = 0, group_src: int | None = None
) -> Work | None:
    """Begin to receive `tensor` from the global rank `src`, or by default from any."""
    if is_outside(group):
        return None
    found = resolve("recv", group)
    peer = None if src is group_src is None else member("recv", found, "src", src, group_src)
    check_tensors("recv", [], [tensor])
    _check_tag("recv", tag)

    def transfer(comm: Any, source: np.ndarray, target: np.ndarray) -> Generator[Any, None, int]:
        yield (receipt := _Receipt(comm, mpi().ANY_SOURCE if peer is None else peer, tag, target))
        if (sent := receipt.status.count) != target.nbytes:
            raise ShapeError(f"recv: the tensor {tuple(tensor.shape)} has {target.nbytes} bytes, but {sent} were sent")
        return receipt.status.source

    senders = _others(found) if peer is None else [found._ranks[peer]]
    return Work("recv", found, staged("recv", found, transfer, [], [tensor]), senders, [tensor])


def send(
    tensor: Tensor, dst: int | None = None, group: Group = None, tag: int = 0, group_dst: int | None = None
) -> None:
    """Send `tensor` to the global rank `dst`, and return once it may be changed."""
    if not is_outside(group):
        found = resolve("send", group)
        if member("send", found, "dst", dst, group_dst) == found.rank():
            raise ArgumentError("send: dst is this rank, which would wait for itself; use isend")
    if work := isend(tensor, dst, group, tag, group_dst):
        work.wait()


def recv(
    tensor: Tensor, src: int | None = None, group: Group = None, tag: int = 0, group_src: int | None = None
) -> int:
    """Receive `tensor` from the global rank `src`, or by default from any. Return the sender's, or -1 off the group."""
    work = irecv(tensor, src, group, tag, group_src)
    return -1 if work is None else work._group._ranks[work.source_rank()]


@dataclass
class P2POp:
    """A call of `op`, which is `isend` or `irecv`, for `batch_isend_irecv` to make."""

    op: Callable[..., Work | None]
    tensor: Tensor
    peer: int | None = None
    group: Group = None
    tag: int = 0
    group_peer: int | None = None

    def __post_init__(self) -> None:
        if self.op not in (isend, irecv):
            raise ArgumentError(f"P2POp: op must be isend or irecv, but got {self.op!r}")


def batch_isend_irecv(p2p_op_list: Sequence[P2POp]) -> list[Work]:
    """Begin all these calls, and return their `Work`."""
    if not p2p_op_list or not all(isinstance(each, P2POp) for each in p2p_op_list):
        raise ArgumentError("batch_isend_irecv: p2p_op_list must be a list of one or more P2POp")
    begun = [each.op(each.tensor, each.peer, each.group, each.tag, each.group_peer) for each in p2p_op_list]
    return [work for work in begun if work is not None]


class _Receipt:
    """A request to receive, which looks at a message before taking it.

    So one of the wrong size leaves `target` alone. And MPICH can lose a message to a plain receive from any source,
    when some senders share its host and others do not.
    """

    def __init__(self, comm: Any, peer: int, tag: int, target: np.ndarray) -> None:
        self._comm, self._peer, self._tag, self._target = comm, peer, tag, target
        self._request: Any = None
        self.status: Any = None
        _unmatched.append(self)

    def Test(self) -> bool:
        while self._request is None and (
            message := self._comm.Improbe(self._peer, self._tag, status := mpi().Status())
        ):
            rivals = (each for each in _unmatched if each._comm is self._comm and each._tag == self._tag)
            next(each for each in rivals if each._peer in (status.source, mpi().ANY_SOURCE))._take(message, status)
        return self._request is not None and self._request.Test()

    def _take(self, message: Any, status: Any) -> None:
        _unmatched.remove(self)
        if status.count != self._target.nbytes:
            self._target = np.empty(status.count, np.uint8)
        self._request, self.status = message.Irecv(as_bytes(self._target)), status


_unmatched: list[_Receipt] = []
"""In the order of their calls, since a message goes to the earliest that can take it."""


def _others(group: ProcessGroup) -> list[int]:
    return [rank for position, rank in enumerate(group._ranks) if position != group.rank()]


def _check_tag(name: str, tag: int) -> None:
    if not 0 <= operator.index(tag) <= (largest := mpi().COMM_WORLD.Get_attr(mpi().TAG_UB)):
        raise ArgumentError(f"{name}: tag must be from 0 to {largest}, but is {tag}")
