"""Communication in flight. MPI advances only while it is called, so waiting is polling.

Every call is MPI's nonblocking one, since that cannot be matched with a blocking one on another rank.
"""

from __future__ import annotations

import contextlib
import itertools
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any, TypeAlias

from tenon.core.errors import OperationError
from tenon.distributed import job

if TYPE_CHECKING:
    from tenon.distributed.groups import ProcessGroup

Steps: TypeAlias = Iterator[Any]
"""A generator that yields each MPI request that it needs complete before it goes on. Its frame holds the buffers."""

_SECONDS_ALERT = 0.02
_POLLS_BETWEEN_NAPS = 32
_SECONDS_FOR_LAST_MESSAGE = 3.0

_pending: dict[Work, None] = {}
_lock = threading.RLock()


class DistError(OperationError):
    """The ranks did not make the same call, one of them is gone, or MPI failed."""


class Work:
    """A call in flight, as `async_op=True`, `isend` and `irecv` return it. Leave its tensors alone until it is done."""

    def __init__(
        self, name: str, group: ProcessGroup, steps: Steps, peers: Sequence[int] | None = None, result: Any = None
    ) -> None:
        """Start `steps`: a collective of `group`, or else a message that any of the global ranks `peers` can settle."""
        self._name, self._group, self._steps, self._peers, self._result = name, group, steps, peers, result
        self._timeout = group._timeout
        self._request: Any = None
        self._error: Exception | None = None
        self._sender: int | None = None
        with _lock:
            job.calls[group._key] += peers is None
            self._number = job.calls[group._key]
            _pending[self] = None
            self._advance()

    def is_completed(self) -> bool:
        """Advance the call, and return whether it is over."""
        advance()
        return self not in _pending

    def is_success(self) -> bool:
        """Return whether the call is over and did not fail."""
        return self.is_completed() and self._error is None

    def exception(self) -> Exception | None:
        """Return the error with which the call failed, if it has."""
        return self._error

    def wait(self, timeout: timedelta | None = None) -> bool:
        """Return True once the call is over. Raise if it fails, or takes longer than `timeout` or the group's."""
        if not self.is_completed():
            self._poll((timeout or self._timeout).total_seconds())
        if self._error is not None:
            raise self._error
        return True

    def result(self) -> Any:
        """Wait, and return the list of tensors that the call wrote."""
        self.wait()
        return self._result

    def get_future(self) -> Future:
        """Return a future of `result()`."""
        return Future(self.result, self.is_completed)

    def source_rank(self) -> int:
        """Wait for an `irecv`, and return the sender's rank in the group."""
        self.wait()
        if self._sender is None:
            raise OperationError(f"source_rank: only a receive has a source, and this is {self._name}")
        return self._sender

    def _poll(self, limit: float) -> None:
        """Poll without pause at first, and then with naps that grow, so that a long wait leaves the core free."""
        start, hopeless_at = time.monotonic(), float("inf")
        for poll in itertools.count(1):
            if self.is_completed():
                return
            if poll % _POLLS_BETWEEN_NAPS:
                continue
            waited = time.monotonic() - start
            if waited < _SECONDS_ALERT:
                os.sched_yield()  # The rank that we wait for may need this very core.
                continue
            if gone := self._missing_for_good():
                hopeless_at = min(hopeless_at, waited + _SECONDS_FOR_LAST_MESSAGE * (self._peers is not None))
                if waited >= hopeless_at:
                    raise DistError(f"{self._name}: rank {gone[0]} has exited without taking part in this call")
            if waited > limit:
                raise DistError(f"{self._name}: timed out after {limit:g} s; every rank must make the same calls")
            time.sleep(min(waited / 500, 0.002))

    def _advance(self) -> None:
        try:
            while self._request is None or self._request.Test():
                self._request = next(self._steps)
            return
        except StopIteration as stop:
            self._sender = stop.value
        except job.mpi().Exception as error:
            self._error = DistError(f"{self._name}: {error}")
        except Exception as error:  # It belongs to whoever waits for this call, not to whoever polled.
            self._error = error
        del _pending[self]

    def _missing_for_good(self) -> list[int]:
        gone = job.departed()
        if self._peers is not None:
            return list(self._peers) if gone.keys() >= set(self._peers) else []
        return [rank for rank in gone if rank in self._group._ranks and gone[rank][self._group._key] < self._number]


class Future:
    """The outcome of a `Work`, to come. A function given to `then` runs when its own result is first asked for."""

    def __init__(self, compute: Callable[[], Any], done: Callable[[], bool]) -> None:
        self._compute, self.done = compute, done
        self._values: list[Any] = []

    def wait(self) -> Any:
        """Return the outcome, once there is one."""
        self._values = self._values or [self._compute()]
        return self._values[0]

    value = wait

    def then(self, callback: Callable[[Future], Any]) -> Future:
        """Return the future of `callback(self)`."""
        return Future(lambda: callback(self), self.done)


def advance() -> None:
    """Let every call in flight make progress."""
    with _lock:
        for work in list(_pending):
            work._advance()


def settle(group: ProcessGroup) -> None:
    """Wait for the collectives of `group` that are in flight. Their errors are left to their own `wait`."""
    for work in list(_pending):
        if work._group is group and work._peers is None:
            with contextlib.suppress(DistError):
                work.wait()
