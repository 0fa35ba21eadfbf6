"""This process's part in an MPI job: joining it, sharing a host, and leaving it so that no other rank hangs.

A rank that raises ends the whole job. One that merely exits tells the others how many collectives it took part in, so
a rank that waits for one more gets an error.
"""

from __future__ import annotations

import atexit
import contextlib
import functools
import os
import re
import signal
import sys
import time
from collections import Counter
from collections.abc import Hashable
from pathlib import Path
from types import TracebackType
from typing import Any

from tenon.codegen.threads import share_cores
from tenon.core.errors import OperationError

_LAUNCHED_SIZES = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS", "WORLD_SIZE")
_SECONDS_TO_FORWARD_OUTPUT = 0.2
_SECONDS_TO_JOIN = 5

calls: Counter[Hashable] = Counter()
"""How many collectives this rank has begun, by the key of their group."""

_departed: dict[int, Counter[Hashable]] = {}
_farewells: Any = None


@functools.cache
def mpi() -> Any:
    """Return mpi4py's `MPI`. The first call starts MPI."""
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:  # The second is from an mpi4py that finds no MPI library.
        raise ImportError('tenon.distributed needs mpi4py and an MPI: pip install "tenon-ml[mpi]"') from error
    return MPI


def join() -> Any:
    """Take part in the job, and return a communicator of all its ranks. Call it once."""
    global _farewells
    world = mpi().COMM_WORLD
    if world.size > 1:
        _end_job_on_error()
        _farewells = world.Dup()
        atexit.register(_leave, os.getpid())
    else:
        _check_launched_alone()
    host = world.Split_type(mpi().COMM_TYPE_SHARED)
    _share_host(host)
    place = {"RANK": world.rank, "WORLD_SIZE": world.size, "LOCAL_RANK": host.rank, "LOCAL_WORLD_SIZE": host.size}
    os.environ.update({name: str(number) for name, number in place.items()})
    everyone = world.Dup()
    host.Barrier()
    _unlink_shared_memory(os.getpid())
    host.Free()
    return everyone


def departed() -> dict[int, Counter[Hashable]]:
    """Return the final `calls` of each rank whose program has ended."""
    while _farewells is not None and (message := _farewells.improbe()):
        rank, final = message.recv()
        _departed[rank] = final
    return _departed


def _launched_size(variable: str) -> int:
    return int(size) if (size := os.environ.get(variable, "")).isdecimal() else 1


def _check_launched_alone() -> None:
    for name in _LAUNCHED_SIZES:
        if (size := _launched_size(name)) > 1:
            raise OperationError(
                f"init_process_group: {name} is {size}, but MPI sees one process; "
                "start the job with the mpiexec of the MPI that mpi4py uses, or with srun --mpi=pmi2"
            )


def _share_host(host: Any) -> None:
    """Divide the cores among the ranks that may run on them. A launcher may have given each rank its own."""
    mine = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else {0}
    sharers = [rank for rank, cores in enumerate(host.allgather(mine)) if cores & mine]
    share_cores(sharers.index(host.rank), len(sharers))


def _unlink_shared_memory(process: int) -> None:
    """MPICH removes its segment only at a clean exit. Once every rank has mapped it, it needs no name."""
    with contextlib.suppress(OSError):
        for path in set(re.findall(r"/dev/shm/mpich_\w+$", Path(f"/proc/{process}/maps").read_text(), re.MULTILINE)):
            Path(path).unlink(missing_ok=True)


def _end_job_on_error() -> None:
    """Have an uncaught exception reported as it is now, and then end the job."""
    report, process = sys.excepthook, os.getpid()

    def abort(kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
        if os.getpid() != process:  # A forked child is no rank.
            report(kind, error, traceback)
            return
        try:
            report(kind, error, traceback)
            sys.stderr.flush()
            sys.stdout.flush()
        finally:
            _abort()

    sys.excepthook = abort


def _abort() -> None:
    if _farewells is None:  # The launcher would let the others wait for this rank, unless it joins or is killed.
        _die_after(_SECONDS_TO_JOIN)
        join()
    world = mpi().COMM_WORLD
    print(f"Rank {world.rank} of {world.size} failed with this error, which ends the job.", file=sys.stderr, flush=True)
    time.sleep(_SECONDS_TO_FORWARD_OUTPUT)
    world.Abort(1)


def _die_after(seconds: float) -> None:
    """Starting MPI holds the interpreter until every rank has come, so a child keeps the time."""
    rank = os.getpid()
    if os.fork() == 0:
        try:
            time.sleep(seconds)
            if os.getppid() == rank:
                _unlink_shared_memory(rank)
                os.kill(rank, signal.SIGKILL)
        finally:
            os._exit(0)


def _leave(process: int) -> None:
    if os.getpid() != process or mpi().Is_finalized():
        return
    rank, size = _farewells.rank, _farewells.size
    sent = [_farewells.isend((rank, calls), other) for other in range(size) if other != rank]
    while len(departed()) < size - 1:  # MPI would wait for them too, but with a busy core.
        time.sleep(0.002)
    mpi().Request.waitall(sent)


# A rank may fail before it joins. What a rank starts after joining inherits its variables, but has RANK too.
if _launched_size("PMI_SIZE") > 1 and "RANK" not in os.environ:
    _end_job_on_error()
