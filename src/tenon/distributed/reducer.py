"""Averages gradients over the ranks, a bucket at a time, while the backward pass goes on.

Buckets hold the parameters in reverse order, which is roughly that of their gradients, and set off in that order on
every rank. Each ends with a count, for each of its parameters, of the ranks that have a gradient for it. Setting off,
polling and arriving are effects, so a compiled step has them at the same places among its kernels.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from tenon.autograd.listeners import Listener
from tenon.autograd.modes import no_grad
from tenon.core.dtypes import DType, widened
from tenon.core.errors import GradientError, UnsupportedError
from tenon.core.spec import Spec
from tenon.core.state import depends_on, on_each_call, thread
from tenon.core.tensor import Tensor, from_array
from tenon.distributed import wire
from tenon.distributed.groups import ProcessGroup, resolve
from tenon.distributed.replicas import BufferSharing, joined
from tenon.distributed.staging import cut
from tenon.distributed.work import Work, advance
from tenon.kernels.memory import allocate
from tenon.prims.creation import full
from tenon.prims.effects import perform
from tenon.prims.pointwise import cast
from tenon.prims.writes import store

_NAME = "DistributedDataParallel"


def plan_buckets(parameters: Iterable[Tensor], first_bytes: float, later_bytes: float) -> list[list[Tensor]]:
    """Return the trained `parameters`, last first, in buckets of one dtype that close on reaching these sizes."""
    closed: list[list[Tensor]] = []
    filling: dict[DType, tuple[list[Tensor], int]] = {}
    for parameter in reversed([each for each in parameters if each.requires_grad]):
        dtype = widened(parameter.dtype)
        members, size = filling.pop(dtype, ([], 0))
        members.append(parameter)
        size += parameter.numel() * dtype.itemsize
        if size >= (later_bytes if closed else first_bytes):
            closed.append(members)
        else:
            filling[dtype] = members, size
    return closed + [members for members, _ in filling.values()]


class Reducer(Listener):
    """The communication of one model. `group` is its own, so it need not keep in order with any other."""

    def __init__(
        self, group: ProcessGroup, names: Mapping[Any, str], bucket_bytes: tuple[float, float], finds_unused: bool
    ) -> None:
        self.leaves = self.names = names
        self.group, self.bucket_bytes, self.finds_unused = group, bucket_bytes, finds_unused
        self._buffers = BufferSharing(group)

    def before_forward(self, buffers: Sequence[Tensor], is_training: bool) -> None:
        """Give `buffers` the first rank's values, if training may have changed them."""
        depends_on(self)
        self._buffers.before_forward(buffers, is_training)

    def after_forward(self) -> None:
        """Have the backward pass through the operations so far average its gradients."""
        depends_on(self)
        on_each_call(self.expect)

    def begin(self) -> _Reduction:
        """Return the averaging of one backward pass."""
        resolve(_NAME, self.group)
        return _Reduction(self)


class _Reduction:
    def __init__(self, reducer: Reducer) -> None:
        self._buckets = [_Bucket(reducer, members) for members in plan_buckets(reducer.leaves, *reducer.bucket_bytes)]
        self._awaited = {leaf: bucket for bucket in self._buckets for leaf in bucket.members}
        self._sent = 0

    def hear(self, leaf: Tensor) -> None:
        if (bucket := self._awaited.pop(leaf, None)) is None:
            return
        bucket.awaited -= 1
        if self._sent and leaf.ndim > 1:  # After each layer with weights, which is where the time goes.
            perform("advance buckets", advance)
        while self._sent < len(self._buckets) and not self._buckets[self._sent].awaited:
            with no_grad():
                self._buckets[self._sent].send()
            self._sent += 1

    def finish(self) -> None:
        with no_grad():
            for bucket in self._buckets:
                bucket.receive()


class _Bucket:
    """The gradients of `members` on their way. They travel in their own array, outside a compiled step's arena."""

    def __init__(self, reducer: Reducer, members: list[Tensor]) -> None:
        self._reducer, self.members, self.awaited = reducer, members, len(members)
        self._dtype = widened(members[0].dtype)

    def send(self) -> None:
        grads = [member.grad for member in self.members]
        for member, grad in zip(self.members, grads, strict=True):
            if grad is not None and grad._detour is not None:
                raise UnsupportedError(f"{_NAME}: the gradient of {self._reducer.names[member]} is not dense")
        parts = [
            full(member.shape, 0, self._dtype) if grad is None else cast(grad, self._dtype)
            for member, grad in zip(self.members, grads, strict=True)
        ]
        flat = joined([*parts, from_array(np.array([grad is not None for grad in grads], self._dtype._numpy))])
        self._transfer = _Transfer(self._reducer.group, flat._spec, is_lent=thread.interpreter is not None)
        perform("send bucket", self._transfer.start, [flat])

    def receive(self) -> None:
        reducer, members = self._reducer, self.members
        missing = {n: reducer.names[member] for n, member in enumerate(members) if member.grad is None}
        if not reducer.finds_unused:
            self._transfer.unused = {n - len(members): name for n, name in missing.items()}
        (flat,) = perform("receive bucket", self._transfer.finish, specs=[self._transfer.spec])
        *sums, users = cut(flat, [*(member._spec for member in members), Spec((len(members),), self._dtype)])
        is_used_elsewhere = np.zeros(len(members), bool)
        if missing and reducer.finds_unused:
            is_used_elsewhere = users._array("find_unused_parameters=True") != 0
        for position, (member, total) in enumerate(zip(members, sums, strict=True)):
            if (grad := member.grad) is None and not is_used_elsewhere[position]:
                continue
            average = cast(total / reducer.group.size(), member.dtype)
            if grad is None or grad.requires_grad:
                member.grad = average
            else:
                store(grad, average)


class _Transfer:
    """The part of a bucket that runs on every call of a compiled step. If it `is_lent` its array, it takes a copy."""

    def __init__(self, group: ProcessGroup, spec: Spec, is_lent: bool) -> None:
        self._group, self.spec, self._is_lent = group, spec, is_lent
        self.unused: dict[int, str] = {}
        """The parameters for which no rank may have a gradient, by the position of their count."""

    def start(self, flat: np.ndarray) -> None:
        if self._is_lent:
            lent, flat = flat, allocate(self.spec.new_buffer())
            flat[...] = lent
        self._work: Work | None = Work(_NAME, self._group, wire.all_reduce(self._group._comm, flat, flat), result=flat)

    def finish(self) -> list[np.ndarray]:
        work, self._work = self._work, None
        assert work is not None
        flat = work.result()
        if names := [name for position, name in self.unused.items() if flat[position]]:
            raise GradientError(
                f"{_NAME}: {', '.join(names)} received a gradient on other ranks, but not on rank "
                f"{self._group._ranks[self._group.rank()]}; pass find_unused_parameters=True if that is intended"
            )
        return [flat]
