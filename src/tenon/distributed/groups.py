"""Process groups: the one of all ranks, which `init_process_group` opens, and those cut from it."""

from __future__ import annotations

import operator
import weakref
from collections.abc import Hashable, Sequence
from datetime import timedelta
from typing import Any

from tenon.core.errors import ArgumentError, ArgumentTypeError, UnsupportedError
from tenon.core.state import depends_on, needs_data
from tenon.distributed import job, wire
from tenon.distributed.work import Steps, Work

_DEFAULT_TIMEOUT = timedelta(minutes=30)


class Backend:
    """The names of backends. MPI carries the messages of both."""

    MPI = "mpi"
    GLOO = "gloo"


class ProcessGroup:
    """Some ranks of the job, which make the same collective calls in the same order."""

    def __init__(self, comm: Any, ranks: Sequence[int], key: Hashable, timeout: timedelta) -> None:
        self._comm, self._ranks, self._key, self._timeout = comm, tuple(ranks), key, timeout
        self._rank: int = comm.rank
        self._is_open = True
        # An MPI has only some thousands of communicators.
        weakref.finalize(self, comm.free).atexit = False

    def rank(self) -> int:
        """Return this process's rank within the group."""
        return self._rank

    def size(self) -> int:
        """Return the number of ranks."""
        return len(self._ranks)

    def __deepcopy__(self, memo: object) -> ProcessGroup:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        if self._ranks != resolve("pickle", None)._ranks:
            raise ArgumentTypeError("only the group of all ranks can be pickled")
        return resolve, ("unpickle", None)

    def __repr__(self) -> str:
        return f"ProcessGroup(ranks={list(self._ranks)})"

    def _start(self, name: str, steps: Steps, call: str, balance: int = 0, is_async: bool = False) -> Work:
        """Begin a collective, which fails unless every rank describes its `call` alike, and the balances cancel."""
        return Work(name, self, wire.agreed(self._comm, steps, f"{name}{call}", balance, is_async))

    def _twin(self, name: str) -> ProcessGroup:
        """Return a group of the same ranks, whose calls need not keep in order with this one's."""
        comm, request = self._comm.Idup()
        Work(name, self, iter([request])).wait()
        return ProcessGroup(comm, self._ranks, (self._key, job.calls[self._key]), self._timeout)


class GroupMember:
    """`WORLD` is the group of all ranks, once there is one. `new_group` gives `NON_GROUP_MEMBER` to those left out."""

    WORLD: ProcessGroup | None = None
    NON_GROUP_MEMBER = -100


Group = ProcessGroup | int | None

_everyone: ProcessGroup | None = None
"""It outlives `destroy_process_group`, since a process can start MPI only once."""


def init_process_group(
    backend: str | None = None,
    init_method: str | None = None,
    timeout: timedelta | None = None,
    world_size: int = -1,
    rank: int = -1,
    store: Any = None,
    group_name: str = "",
    pg_options: Any = None,
    device_id: Any = None,
) -> None:
    """Join the ranks that `mpiexec` started, or without it form a group of one.

    From here on an uncaught exception ends the whole job, and the ranks on a host divide its cores. The launcher
    decides `rank` and `world_size`, so they are only checked. Ranks meet through it too, so nothing is opened at
    `init_method`. A call that waits longer than `timeout` raises.
    """
    global _everyone
    name = "init_process_group"
    if is_initialized():
        raise ArgumentError(f"{name}: trying to initialize the default process group twice")
    _check_options(name, backend, timeout, store=store, pg_options=pg_options, device_id=device_id)
    if init_method is not None and not init_method.startswith(("env://", "tcp://", "file://")):
        raise ArgumentError(f"{name}: init_method must start with env://, tcp:// or file://, but is {init_method!r}")
    if _everyone is None:
        comm = job.join()
        _everyone = ProcessGroup(comm, range(comm.size), "world", _DEFAULT_TIMEOUT)
    for argument, given, actual in (("world_size", world_size, _everyone.size()), ("rank", rank, _everyone.rank())):
        if given not in (-1, actual):
            raise ArgumentError(f"{name}: {argument} is {given}, but MPI says {actual}; start the ranks with mpiexec")
    _everyone._timeout, _everyone._is_open = timeout or _DEFAULT_TIMEOUT, True
    GroupMember.WORLD = _everyone


def destroy_process_group(group: Group = None) -> None:
    """Close `group`, or by default the group of all ranks. It waits for no other rank."""
    if not is_outside(group):
        closed = resolve("destroy_process_group", group)
        closed._is_open = False
        if closed is GroupMember.WORLD:
            GroupMember.WORLD = None


def new_group(
    ranks: Sequence[int] | None = None,
    timeout: timedelta | None = None,
    backend: str | None = None,
    pg_options: Any = None,
    use_local_synchronization: bool = False,
    group_desc: str | None = None,
    device_id: Any = None,
) -> Any:
    """Return a group of these global `ranks`, in ascending order. Every rank of the job must call it alike.

    With `use_local_synchronization`, only the members need to.
    """
    needs_data("new_group() makes a process group")
    world = resolve("new_group", None)
    _check_options("new_group", backend, timeout, pg_options=pg_options, device_id=device_id)
    members = sorted(map(operator.index, world._ranks if ranks is None else ranks))
    if len(set(members)) != len(members) or not set(members) <= set(world._ranks):
        raise ArgumentError(f"new_group: ranks must be distinct and from 0 to {world.size() - 1}, but are {members}")
    if not use_local_synchronization:
        world._start("new_group", iter(()), f" of {members}").wait()
    if world.rank() not in members:
        return GroupMember.NON_GROUP_MEMBER
    everyone = world._comm.Get_group()
    comm = world._comm.Create_group(chosen := everyone.Incl(members))
    chosen.Free()
    everyone.Free()
    job.calls[kind := tuple(members)] += 1
    return ProcessGroup(comm, members, (kind, job.calls[kind]), timeout or world._timeout)


def new_subgroups_by_enumeration(
    ranks_per_subgroup_list: Sequence[Sequence[int]], timeout: timedelta | None = None, backend: str | None = None
) -> tuple[Any, list[Any]]:
    """Make a group of each list of ranks. Return the one that holds this rank, or None, and all of them."""
    listed = [rank for ranks in ranks_per_subgroup_list for rank in ranks]
    if not listed or len(set(listed)) != len(listed):
        raise ArgumentError(f"new_subgroups: needs groups that share no rank, but got {ranks_per_subgroup_list}")
    groups = [new_group(ranks, timeout, backend) for ranks in ranks_per_subgroup_list]
    return next((group for group in groups if not is_outside(group)), None), groups


def new_subgroups(
    group_size: int, group: Group = None, timeout: timedelta | None = None, backend: str | None = None
) -> tuple[Any, list[Any]]:
    """Cut `group` into runs of `group_size` ranks. Return the one that holds this rank, and all of them."""
    ranks = resolve("new_subgroups", group)._ranks
    if group_size < 1 or len(ranks) % group_size:
        raise ArgumentError(f"new_subgroups: group_size must divide the {len(ranks)} ranks, but is {group_size}")
    runs = [ranks[start : start + group_size] for start in range(0, len(ranks), group_size)]
    return new_subgroups_by_enumeration(runs, timeout, backend)


def is_initialized() -> bool:
    """Return whether `init_process_group` has been called, and `destroy_process_group` not since."""
    world = GroupMember.WORLD
    depends_on(GroupMember, lambda: GroupMember.WORLD is world)
    return world is not None


def get_rank(group: Group = None) -> int:
    """Return this process's rank in `group`, or -1 if it is no member."""
    return -1 if is_outside(group) else resolve("get_rank", group).rank()


def get_world_size(group: Group = None) -> int:
    """Return the number of ranks in `group`, or -1 if this process is no member."""
    return -1 if is_outside(group) else resolve("get_world_size", group).size()


def get_backend(group: Group = None) -> str:
    """Return "mpi"."""
    resolve("get_backend", group)
    return Backend.MPI


def get_process_group_ranks(group: Group) -> list[int]:
    """Return the global ranks of the members of `group`."""
    return list(resolve("get_process_group_ranks", group)._ranks)


def get_group_rank(group: Group, global_rank: int) -> int:
    """Return the rank within `group` of a global rank."""
    return member("get_group_rank", resolve("get_group_rank", group), "rank", global_rank, None)


def get_global_rank(group: Group, group_rank: int) -> int:
    """Return the global rank of a rank within `group`."""
    found = resolve("get_global_rank", group)
    return found._ranks[member("get_global_rank", found, "rank", None, group_rank)]


def is_outside(group: Group) -> bool:
    """Return whether `group` is what `new_group` gave to a rank that it left out."""
    return type(group) is int and group == GroupMember.NON_GROUP_MEMBER


def resolve(name: str, group: Group) -> ProcessGroup:
    """Return the open group that the argument of the function `name` stands for."""
    if not is_initialized():
        raise ArgumentError(f"{name}: the default process group has not been initialized; call init_process_group")
    found = GroupMember.WORLD if group is None else group
    if is_outside(found):
        raise ArgumentError(f"{name}: this rank is not in the group")
    if not isinstance(found, ProcessGroup):
        raise ArgumentTypeError(f"{name}: group must be a ProcessGroup or None, but got {type(found).__name__}")
    if not found._is_open:
        raise ArgumentError(f"{name}: the group has been destroyed")
    depends_on(found, lambda: found._is_open)
    return found


def member(name: str, group: ProcessGroup, argument: str, global_rank: int | None, group_rank: int | None) -> int:
    """Return the rank within `group` that is given either globally as `argument`, or as `group_<argument>`."""
    if global_rank is not None and group_rank is None:
        if operator.index(global_rank) not in group._ranks:
            raise ArgumentError(f"{name}: {argument} is {global_rank}, which is not a rank of {group}")
        return group._ranks.index(global_rank)
    if group_rank is None or global_rank is not None:
        raise ArgumentError(f"{name}: give either {argument} or group_{argument}")
    if not 0 <= operator.index(group_rank) < group.size():
        raise ArgumentError(f"{name}: group_{argument} must be from 0 to {group.size() - 1}, but is {group_rank}")
    return operator.index(group_rank)


def _check_options(name: str, backend: str | None, timeout: timedelta | None, **unsupported: Any) -> None:
    if backend is not None and str(backend).lower().removeprefix("cpu:") not in (Backend.MPI, Backend.GLOO):
        raise ArgumentError(f"{name}: backend must be 'mpi' or 'gloo', which both run on MPI, but got {backend!r}")
    if timeout is not None and not isinstance(timeout, timedelta):
        raise ArgumentTypeError(f"{name}: timeout must be a datetime.timedelta, but got {type(timeout).__name__}")
    for argument, value in unsupported.items():
        if value is not None:
            raise UnsupportedError(f"{name}: {argument} has no meaning on MPI; leave it out")
