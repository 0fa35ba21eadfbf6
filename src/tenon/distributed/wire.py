"""MPI's collectives on flat, contiguous NumPy arrays, as the steps of a `Work`.

What is only moved travels as bytes, so any dtype will do. A `root` is a rank of `comm`, and `counts` are in elements.
"""

from __future__ import annotations

import enum
import functools
import itertools
import zlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tenon.core import dtypes
from tenon.core.dispatch import run_quietly
from tenon.distributed.job import mpi
from tenon.distributed.work import DistError, Steps


class ReduceOp(enum.Enum):
    """How a reduction combines the ranks' values. `MIN` and `MAX` keep a NaN, and 16-bit floats are rounded once."""

    SUM = "SUM"
    AVG = "AVG"
    PRODUCT = "PROD"
    MIN = "MIN"
    MAX = "MAX"
    BAND = "BAND"
    BOR = "BOR"
    BXOR = "BXOR"


_ON_BOOLS = {"SUM": "BOR", "MAX": "BOR", "PROD": "BAND", "MIN": "BAND"}
_EXTREMES = {"MIN": np.minimum, "MAX": np.maximum}


def fingerprint(value: object) -> int:
    """Return a hash of the text of `value` that is the same in every process."""
    return zlib.crc32(repr(value).encode())


def agreed(comm: Any, steps: Steps, call: str, balance: int, is_async: bool) -> Steps:
    """Run `steps`, having checked that every rank makes the same `call`: MPI would hang, or mix up the data."""
    sums = np.array([fingerprint(call), balance], np.int64)
    check = comm.Iallreduce(mpi().IN_PLACE, sums)
    begun = list(itertools.islice(steps, int(is_async)))  # Or a later call could get ahead of this one.
    yield check
    if sums.tolist() != [comm.size * fingerprint(call), 0]:
        _abandoned.append(steps)
        raise DistError(f"the ranks' calls differ in kind, size or dtype: on rank {comm.rank} it is {call}")
    yield from begun
    yield from steps


_abandoned: list[Steps] = []
"""Calls that MPI may never finish, and whose buffers must therefore stay."""


def broadcast(comm: Any, source: np.ndarray, target: np.ndarray, root: int) -> Steps:
    """Copy the root's `source` to the others' `target`."""
    yield comm.Ibcast(as_bytes(source if comm.rank == root else target), root)


def all_gather(comm: Any, source: np.ndarray, target: np.ndarray, counts: Sequence[int]) -> Steps:
    """Join every rank's `source` in `target`."""
    yield comm.Iallgatherv(as_bytes(source), _in_parts(target, counts))


def gather(comm: Any, source: np.ndarray, target: np.ndarray, counts: Sequence[int], root: int) -> Steps:
    """Join every rank's `source` in the root's `target`."""
    yield comm.Igatherv(as_bytes(source), _in_parts(target, counts) if comm.rank == root else None, root)


def scatter(comm: Any, source: np.ndarray, target: np.ndarray, counts: Sequence[int], root: int) -> Steps:
    """Deal the parts of the root's `source` to the ranks."""
    yield comm.Iscatterv(_in_parts(source, counts) if comm.rank == root else None, as_bytes(target), root)


def all_to_all(comm: Any, source: np.ndarray, target: np.ndarray, sent: Sequence[int], got: Sequence[int]) -> Steps:
    """Deal the parts of every rank's `source` to the ranks."""
    yield comm.Ialltoallv(_in_parts(source, sent), _in_parts(target, got))


def all_reduce(comm: Any, source: np.ndarray, target: np.ndarray, op: ReduceOp = ReduceOp.SUM) -> Steps:
    """Combine every rank's `source` in `target`, which may be the same array."""
    return _reduction(comm.Iallreduce, source, target, op, comm.size)


def reduce(comm: Any, source: np.ndarray, target: np.ndarray, op: ReduceOp, root: int) -> Steps:
    """Combine every rank's `source` in the root's `target`. The others' is empty."""
    source = source.copy() if source is target else source  # MPICH has had faults in reducing in place to a root.

    def begin(operand: Any, total: Any, how: Any) -> Any:
        return comm.Ireduce(operand, total if comm.rank == root else None, how, root)

    return _reduction(begin, source, target, op, comm.size)


def reduce_scatter(comm: Any, source: np.ndarray, target: np.ndarray, op: ReduceOp, counts: Sequence[int]) -> Steps:
    """Combine every rank's `source`, and deal the parts of the result to the ranks."""
    return _reduction(lambda x, total, how: comm.Ireduce_scatter(x, total, counts, how), source, target, op, comm.size)


def as_bytes(array: np.ndarray) -> list[Any]:
    """Return the message that is the memory of `array`."""
    return [array.view(np.uint8), mpi().BYTE]


def _in_parts(array: np.ndarray, counts: Sequence[int]) -> list[Any]:
    return [array.view(np.uint8), [count * array.itemsize for count in counts], mpi().BYTE]


def _reduction(begin: Callable[..., Any], source: np.ndarray, target: np.ndarray, op: ReduceOp, ranks: int) -> Steps:
    dtype, name = dtypes.from_numpy_dtype(source.dtype), "SUM" if op is ReduceOp.AVG else op.value
    if dtype is dtypes.bool_:
        dtype, name = dtypes.uint8, _ON_BOOLS.get(name, name)
    operand = source.astype(dtypes.widened(dtype)._numpy, copy=False)
    total = (
        operand
        if source is target
        else target
        if target.dtype == operand.dtype
        else np.empty_like(target, operand.dtype)
    )
    how = _extreme(name, operand.dtype) if name in _EXTREMES else getattr(mpi(), name)
    yield begin(mpi().IN_PLACE if total is operand else operand, total, how)
    if op is ReduceOp.AVG:
        run_quietly(np.divide, total, ranks, total)
    if total is not target:
        run_quietly(np.copyto, target, total, "unsafe")


@functools.cache
def _extreme(name: str, dtype: np.dtype[Any]) -> Any:
    """MPI's own would keep or drop a NaN by the order of the operands, which differs from rank to rank."""

    def combine(theirs: Any, ours: Any, datatype: Any) -> None:
        total = np.frombuffer(ours, dtype)
        _EXTREMES[name](np.frombuffer(theirs, dtype), total, out=total)

    return mpi().Op.Create(combine, commute=True) if dtype.kind == "f" else getattr(mpi(), name)
