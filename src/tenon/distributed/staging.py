"""Brings tensors to the wire and back: several become one flat array, and a contiguous one is not copied."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tenon.autograd.mutation import check_writable
from tenon.core.errors import ArgumentTypeError, DTypeError, TenonError, UnsupportedError
from tenon.core.spec import Spec
from tenon.core.state import thread
from tenon.core.tensor import Tensor, wrap
from tenon.distributed.groups import ProcessGroup
from tenon.distributed.work import Steps, Work
from tenon.prims.effects import perform
from tenon.prims.writes import count_write, store

Transfer = Callable[[Any, np.ndarray, np.ndarray], Steps]
"""A function of `wire`: of a communicator, a source and a target."""


def check_tensors(name: str, reads: Sequence[Any], writes: Sequence[Any]) -> None:
    """Raise unless all are dense tensors of one dtype, and `writes` can be written."""
    for tensor in (tensors := [*reads, *writes]):
        if not isinstance(tensor, Tensor):
            raise ArgumentTypeError(f"{name}: expected a tensor, but got {type(tensor).__name__}")
        if tensor._detour is not None:
            raise UnsupportedError(f"{name}: only dense tensors can be sent")
        if tensor.dtype is not tensors[0].dtype:
            raise DTypeError(f"{name}: the tensors must have one dtype, but got {tensors[0].dtype} and {tensor.dtype}")
    try:
        for tensor in writes:
            check_writable(tensor)
    except TenonError as error:
        error.operator = name
        raise


def collective(
    name: str,
    group: ProcessGroup,
    transfer: Transfer,
    reads: Sequence[Tensor],
    writes: Sequence[Tensor],
    call: str,
    async_op: bool,
    balance: int = 0,
) -> Work | None:
    """Run `transfer` from the elements of `reads` to those of `writes`. `call` must be the same on every rank."""
    dtype = [*reads, *writes][0].dtype
    call = f" of {dtype}, {call}"
    if thread.interpreter is None:
        work = group._start(name, staged(name, group, transfer, reads, writes), call, balance, async_op)
        work._result = list(writes or reads)
        if async_op:
            return work
        work.wait()
        return None

    specs, read_specs = [x._spec for x in writes], [x._spec for x in reads]

    def run(*arrays: np.ndarray) -> list[np.ndarray]:
        sources = [wrap(array, spec) for array, spec in zip(arrays, read_specs, strict=True)]
        targets = [wrap(np.empty(spec.shape, dtype._numpy), spec) for spec in specs]
        group._start(name, staged(name, group, transfer, sources, targets), call, balance).wait()
        return [target._data for target in targets]

    for target, value in zip(writes, perform(name, run, reads, specs), strict=True):
        store(target, value)
    return Work(name, group, iter(()), peers=(), result=list(writes or reads)) if async_op else None


def staged(
    name: str, group: ProcessGroup, transfer: Transfer, reads: Sequence[Tensor], writes: Sequence[Tensor]
) -> Steps:
    """Return the steps of `transfer` on the memory of these tensors."""
    sources, targets = ([tensor._array(f"{name}()") for tensor in tensors] for tensors in (reads, writes))
    dtype = [*sources, *targets][0].dtype
    is_direct = len(targets) == 1 and targets[0].flags.c_contiguous
    target = targets[0].reshape(-1) if is_direct else np.empty(sum(array.size for array in targets), dtype)
    if len(sources) != 1:
        source = np.concatenate([np.empty(0, dtype), *sources], axis=None)
    elif is_direct and sources[0] is targets[0]:
        source = target
    else:
        source = sources[0].flatten() if np.may_share_memory(sources[0], target) else sources[0].ravel()

    def steps() -> Steps:
        outcome = yield from transfer(group._comm, source, target)  # type: ignore[func-returns-value]
        if not is_direct:
            for array, part in zip(targets, cut(target, [x._spec for x in writes]), strict=True):
                array[...] = part
        for tensor in writes:
            count_write(tensor)
        return outcome

    return steps()


def cut(flat: Any, specs: Sequence[Spec]) -> list[Any]:
    """Return the consecutive parts of a flat array or tensor that have these shapes."""
    edges = itertools.accumulate((math.prod(spec.shape) for spec in specs), initial=0)
    return [
        flat[start:end].reshape(spec.shape) for spec, (start, end) in zip(specs, itertools.pairwise(edges), strict=True)
    ]
