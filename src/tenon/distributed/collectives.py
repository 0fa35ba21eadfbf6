"""The collectives on tensors. They write in place and leave no history.

Every rank of the group makes the same call. It returns None when done, or with `async_op` a `Work` at once. On a rank
outside the group it does nothing. `src` and `dst` are global ranks, and `group_src` and `group_dst` count in the group.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from tenon.core.errors import ArgumentError, ArgumentTypeError, ShapeError, UnsupportedError
from tenon.core.state import thread
from tenon.core.tensor import Tensor
from tenon.distributed import wire
from tenon.distributed.groups import Group, ProcessGroup, is_outside, member, resolve
from tenon.distributed.staging import check_tensors, collective
from tenon.distributed.wire import ReduceOp
from tenon.distributed.work import Work, settle
from tenon.prims.effects import perform

Tensors = Sequence[Tensor]


def barrier(
    group: Group = None,
    async_op: bool = False,
    device_ids: Sequence[int] | None = None,
    timeout: timedelta | None = None,
) -> Work | None:
    """Wait until every rank has come here, and this rank's earlier collectives are done, or raise after `timeout`."""
    if device_ids:
        raise UnsupportedError("barrier: there are no GPUs, so leave out device_ids")
    if is_outside(group):
        return None
    found = resolve("barrier", group)
    if async_op and thread.interpreter is None:
        work = found._start("barrier", iter(()), "")
        work._timeout = timeout or work._timeout
        return work
    perform("barrier", functools.partial(_meet, found, timeout))
    return Work("barrier", found, iter(()), peers=()) if async_op else None


def monitored_barrier(group: Group = None, timeout: timedelta | None = None) -> None:
    """Do `barrier`, with this `timeout`."""
    barrier(group, timeout=timeout)


def broadcast(
    tensor: Tensor, src: int | None = None, group: Group = None, async_op: bool = False, group_src: int | None = None
) -> Work | None:
    """Copy `tensor` from the rank `src` to all the others."""
    if is_outside(group):
        return None
    found = resolve(name := "broadcast", group)
    root = member(name, found, "src", src, group_src)
    reads, writes = ([tensor], []) if found.rank() == root else ([], [tensor])
    check_tensors(name, reads, writes)
    transfer = functools.partial(wire.broadcast, root=root)
    return collective(name, found, transfer, reads, writes, f"{tensor.numel()} elements from {root}", async_op)


def all_reduce(tensor: Tensor, op: ReduceOp = ReduceOp.SUM, group: Group = None, async_op: bool = False) -> Work | None:
    """Replace `tensor` with the combination of all ranks' by `op`. Every rank gets the same bits."""
    if is_outside(group):
        return None
    found = resolve(name := "all_reduce", group)
    _check_reduction(name, [tensor], [tensor], op)
    transfer = functools.partial(wire.all_reduce, op=op)
    return collective(name, found, transfer, [tensor], [tensor], f"{tensor.numel()} elements by {op.name}", async_op)


def reduce(
    tensor: Tensor,
    dst: int | None = None,
    op: ReduceOp = ReduceOp.SUM,
    group: Group = None,
    async_op: bool = False,
    group_dst: int | None = None,
) -> Work | None:
    """Do `all_reduce`, but leave `tensor` as it is on every rank other than `dst`."""
    if is_outside(group):
        return None
    found = resolve(name := "reduce", group)
    root = member(name, found, "dst", dst, group_dst)
    writes = [tensor] if found.rank() == root else []
    _check_reduction(name, [tensor], writes, op)
    transfer, call = (
        functools.partial(wire.reduce, op=op, root=root),
        f"{tensor.numel()} elements by {op.name} to {root}",
    )
    return collective(name, found, transfer, [tensor], writes, call, async_op)


def all_gather(tensor_list: Tensors, tensor: Tensor, group: Group = None, async_op: bool = False) -> Work | None:
    """Fill `tensor_list` with each rank's `tensor`. Their sizes may differ."""
    if is_outside(group):
        return None
    found = resolve(name := "all_gather", group)
    counts = _counts(name, found, "tensor_list", tensor_list, tensor)
    check_tensors(name, [tensor], tensor_list)
    transfer = functools.partial(wire.all_gather, counts=counts)
    return collective(name, found, transfer, [tensor], tensor_list, f"{counts} elements", async_op)


def all_gather_into_tensor(
    output_tensor: Tensor, input_tensor: Tensor, group: Group = None, async_op: bool = False
) -> Work | None:
    """Fill `output_tensor` with the ranks' `input_tensor`, concatenated or stacked along the first dimension."""
    if is_outside(group):
        return None
    found = resolve(name := "all_gather_into_tensor", group)
    check_tensors(name, [input_tensor], [output_tensor])
    counts = _equal_counts(name, found, output_tensor, input_tensor)
    transfer = functools.partial(wire.all_gather, counts=counts)
    return collective(name, found, transfer, [input_tensor], [output_tensor], f"{counts[0]} elements", async_op)


def gather(
    tensor: Tensor,
    gather_list: Tensors | None = None,
    dst: int | None = None,
    group: Group = None,
    async_op: bool = False,
    group_dst: int | None = None,
) -> Work | None:
    """Fill `gather_list`, which only the rank `dst` gives, with each rank's `tensor`. `dst` is 0 by default."""
    if is_outside(group):
        return None
    found = resolve(name := "gather", group)
    root = member(name, found, "dst", 0 if dst is group_dst is None else dst, group_dst)
    parts = _roots_list(name, found, root, "gather_list", gather_list, tensor)
    check_tensors(name, [tensor], parts)
    transfer = functools.partial(wire.gather, counts=[tensor.numel()] * found.size(), root=root)
    return collective(name, found, transfer, [tensor], parts, f"{tensor.numel()} elements to {root}", async_op)


def scatter(
    tensor: Tensor,
    scatter_list: Tensors | None = None,
    src: int | None = None,
    group: Group = None,
    async_op: bool = False,
    group_src: int | None = None,
) -> Work | None:
    """Fill each rank's `tensor` from `scatter_list`, which only the rank `src` gives. `src` is 0 by default."""
    if is_outside(group):
        return None
    found = resolve(name := "scatter", group)
    root = member(name, found, "src", 0 if src is group_src is None else src, group_src)
    parts = _roots_list(name, found, root, "scatter_list", scatter_list, tensor)
    check_tensors(name, parts, [tensor])
    transfer = functools.partial(wire.scatter, counts=[tensor.numel()] * found.size(), root=root)
    return collective(name, found, transfer, parts, [tensor], f"{tensor.numel()} elements from {root}", async_op)


def reduce_scatter(
    output: Tensor, input_list: Tensors, op: ReduceOp = ReduceOp.SUM, group: Group = None, async_op: bool = False
) -> Work | None:
    """Fill the `output` of rank `n` with the combination of all ranks' `input_list[n]`."""
    if is_outside(group):
        return None
    found = resolve(name := "reduce_scatter", group)
    counts = _counts(name, found, "input_list", input_list, output)
    _check_reduction(name, input_list, [output], op)
    transfer = functools.partial(wire.reduce_scatter, op=op, counts=counts)
    return collective(name, found, transfer, input_list, [output], f"{counts} elements by {op.name}", async_op)


def reduce_scatter_tensor(
    output: Tensor, input: Tensor, op: ReduceOp = ReduceOp.SUM, group: Group = None, async_op: bool = False
) -> Work | None:
    """Do `reduce_scatter` on equal parts of `input`, concatenated or stacked along the first dimension."""
    if is_outside(group):
        return None
    found = resolve(name := "reduce_scatter_tensor", group)
    _check_reduction(name, [input], [output], op)
    counts = _equal_counts(name, found, input, output)
    transfer = functools.partial(wire.reduce_scatter, op=op, counts=counts)
    return collective(name, found, transfer, [input], [output], f"{counts[0]} elements by {op.name}", async_op)


def all_to_all(
    output_tensor_list: Tensors, input_tensor_list: Tensors, group: Group = None, async_op: bool = False
) -> Work | None:
    """Send `input_tensor_list[n]` to rank `n`, and receive `output_tensor_list[n]` from it."""
    if is_outside(group):
        return None
    found = resolve(name := "all_to_all", group)
    sent = _counts(name, found, "input_tensor_list", input_tensor_list)
    got = _counts(name, found, "output_tensor_list", output_tensor_list)
    check_tensors(name, input_tensor_list, output_tensor_list)
    return _deal(name, found, input_tensor_list, output_tensor_list, sent, got, async_op)


def all_to_all_single(
    output: Tensor,
    input: Tensor,
    output_split_sizes: Sequence[int] | None = None,
    input_split_sizes: Sequence[int] | None = None,
    group: Group = None,
    async_op: bool = False,
) -> Work | None:
    """Do `all_to_all` on parts along the first dimension: of these sizes, or by default equal."""
    if is_outside(group):
        return None
    found = resolve(name := "all_to_all_single", group)
    check_tensors(name, [input], [output])
    sent, got = _split(name, found, input, input_split_sizes), _split(name, found, output, output_split_sizes)
    return _deal(name, found, [input], [output], sent, got, async_op)


def _meet(group: ProcessGroup, timeout: timedelta | None) -> None:
    group._start("barrier", iter(()), "").wait(timeout)
    settle(group)


def _deal(
    name: str, group: ProcessGroup, reads: Tensors, writes: Tensors, sent: list[int], got: list[int], async_op: bool
) -> Work | None:
    # Each message is counted once by its sender and once against that by its receiver.
    me, balance = group.rank(), 0
    for other in range(group.size()):
        balance += wire.fingerprint((me, other, sent[other])) - wire.fingerprint((other, me, got[other]))
    transfer = functools.partial(wire.all_to_all, sent=sent, got=got)
    return collective(name, group, transfer, reads, writes, "where each part must fit its place", async_op, balance)


def _check_reduction(name: str, reads: Tensors, writes: Tensors, op: ReduceOp) -> None:
    check_tensors(name, reads, writes)
    if not isinstance(op, ReduceOp):
        raise ArgumentTypeError(f"{name}: op must be a ReduceOp, but got {op!r}")
    dtype = reads[0].dtype
    if dtype.is_complex and op not in (ReduceOp.SUM, ReduceOp.AVG):
        raise ArgumentError(f"{name}: {op} is not defined for {dtype}")
    is_whole = not (dtype.is_complex or dtype.is_floating_point)
    if op is ReduceOp.AVG if is_whole else op in (ReduceOp.BAND, ReduceOp.BOR, ReduceOp.BXOR):
        raise UnsupportedError(f"{name}: {op} is not defined for {dtype}")


def _counts(name: str, group: ProcessGroup, argument: str, parts: Any, own: Tensor | None = None) -> list[int]:
    """Return the sizes of `parts`, which has a tensor for each rank: for this one, of the size of `own`."""
    if not isinstance(parts, list | tuple):
        raise ArgumentTypeError(f"{name}: {argument} must be a list of tensors, but got {type(parts).__name__}")
    if len(parts) != group.size():
        raise ShapeError(f"{name}: {argument} needs a tensor for each of {group.size()} ranks, but has {len(parts)}")
    check_tensors(name, parts if own is None else [own, *parts], ())
    if own is not None and (place := parts[group.rank()]).numel() != own.numel():
        raise ShapeError(f"{name}: {argument}[{group.rank()}] is {tuple(place.shape)}, but must be {tuple(own.shape)}")
    return [part.numel() for part in parts]


def _roots_list(name: str, group: ProcessGroup, root: int, argument: str, parts: Any, own: Tensor) -> Tensors:
    if bool(parts is not None and len(parts)) != (group.rank() == root):
        raise ArgumentError(f"{name}: {argument} must be given on rank {group._ranks[root]}, and on no other")
    if group.rank() != root:
        return []
    if len(set(counts := _counts(name, group, argument, parts, own))) > 1:
        raise ShapeError(f"{name}: the tensors of {argument} must have one size, but have {counts} elements")
    return parts


def _equal_counts(name: str, group: ProcessGroup, whole: Tensor, part: Tensor) -> list[int]:
    if whole.numel() != part.numel() * group.size():
        raise ShapeError(f"{name}: {tuple(whole.shape)} is not {group.size()} parts of {tuple(part.shape)}")
    return [part.numel()] * group.size()


def _split(name: str, group: ProcessGroup, whole: Tensor, sizes: Sequence[int] | None) -> list[int]:
    if not whole.ndim:
        raise ShapeError(f"{name}: a 0-dim tensor cannot be split")
    rows = [len(whole) // group.size()] * group.size() if sizes is None or not len(sizes) else list(map(int, sizes))
    if len(rows) != group.size() or min(rows) < 0 or sum(rows) != len(whole):
        raise ShapeError(f"{name}: {tuple(whole.shape)} does not split among {group.size()} ranks as {rows}")
    return [count * math.prod(whole.shape[1:]) for count in rows]
