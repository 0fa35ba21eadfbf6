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
        yield (receipt := _Receipt(comm.Irecv(as_bytes(target), mpi().ANY_SOURCE if peer is None else peer, tag)))
        if receipt.is_cut_short or receipt.status.count != target.nbytes:
            sent = "more" if receipt.is_cut_short else receipt.status.count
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
    """A request to receive, which remembers what came."""

    def __init__(self, request: Any) -> None:
        self._request, self.status, self.is_cut_short = request, mpi().Status(), False

    def Test(self) -> bool:
        try:
            return self._request.Test(self.status)
        except mpi().Exception as error:
            self.is_cut_short = error.error_class == mpi().ERR_TRUNCATE
            if not self.is_cut_short:
                raise
            return True


def _others(group: ProcessGroup) -> list[int]:
    return [rank for position, rank in enumerate(group._ranks) if position != group.rank()]


def _check_tag(name: str, tag: int) -> None:
    if not 0 <= operator.index(tag) <= (largest := mpi().COMM_WORLD.Get_attr(mpi().TAG_UB)):
        raise ArgumentError(f"{name}: tag must be from 0 to {largest}, but is {tag}")
