"""The parent's side of the worker processes: starting them, dealing tasks round, and noticing that one has died."""

from __future__ import annotations

import collections
import contextlib
import multiprocessing
import os
import signal
import sys
import time
import weakref
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection, wait
from typing import Any

from tenon.core.errors import OperationError
from tenon.data.fetching import End, Lookup, Stream, Task, describe
from tenon.data.transport import Inbox
from tenon.data.worker import GRACE, Failure, WorkerInfo, serve

_parent_ends: weakref.WeakSet[Connection] = weakref.WeakSet()


class WorkerTimeout(OperationError, TimeoutError):
    """No batch came in the time allowed."""


class Pool:
    """`count` processes, each with its own copy of `fetch`. They end with the pool, or with this process."""

    def __init__(
        self, fetch: Lookup | Stream, count: int, seed: int, initialize: Callable[[int], Any] | None, context: Any
    ) -> None:
        self.workers: list[_Worker] = []
        self._stop = weakref.finalize(self, _stop, self.workers, os.getpid())
        if context is None:
            chosen = multiprocessing.get_start_method(allow_none=True)
            context = multiprocessing.get_context(chosen or ("fork" if sys.platform == "linux" else "spawn"))
        # A worker inherits the mask, so no Ctrl-C reaches it before it can ignore that.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            for number in range(count):
                info = WorkerInfo(number, count, worker_seed(seed, number), fetch.dataset)
                self.workers.append(_Worker(context, fetch, info, initialize))
        except BaseException:
            self.kill()
            raise
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    @property
    def is_running(self) -> bool:
        """Whether the pool has not been stopped."""
        return self._stop.alive

    def stop(self) -> None:
        """End the workers, once they have finished the batches that they are at."""
        self._stop()

    def kill(self) -> None:
        """End the workers now."""
        for worker in self.workers:
            worker.process.kill()
        self.stop()

    def answer(self, worker: _Worker, timeout: float | None) -> tuple[Task, Callable[[], Any]]:
        """Wait for a worker's next answer. Whatever interrupts that ends the pool, whose pipes may be half read."""
        if not self.is_running:
            raise OperationError("the DataLoader's workers were stopped by an earlier error; start a new pass")
        deadline = time.monotonic() + (timeout or float("inf"))
        awaited = [worker.inbox.connection, *(each.process.sentinel for each in self.workers)]
        try:
            while worker.inbox.connection not in wait(awaited, min(max(deadline - time.monotonic(), 0), 1)):
                if dead := next((each for each in self.workers if each.process.exitcode is not None), None):
                    raise dead.obituary()
                if time.monotonic() >= deadline:
                    raise WorkerTimeout(f"DataLoader timed out after {timeout} seconds{worker.occupation()}")
            return worker.receive()
        except BaseException:
            self.kill()
            raise


class Deliveries:
    """The answers to one pass's `tasks`, in their order. Each worker is kept `ahead` tasks in advance.

    Tasks go round the workers from the one numbered `first`. A worker whose stream has ended gets no more.
    """

    def __init__(self, pool: Pool, tasks: Iterator[Task], first: int, ahead: int, timeout: float | None) -> None:
        self._pool, self._tasks, self._timeout = pool, tasks, timeout
        self._turns: collections.deque[_Worker] = collections.deque()
        self._stale = {worker: len(worker.pending) for worker in pool.workers}  # From a pass that was left early.
        for turn in range(first, first + ahead * len(pool.workers)):
            self._request(pool.workers[turn % len(pool.workers)])

    def __iter__(self) -> Deliveries:
        return self

    def __next__(self) -> tuple[Task, Any]:
        while self._turns:
            worker = self._turns[0]
            task, unpickle = self._pool.answer(worker, self._timeout)
            if self._stale[worker]:
                self._stale[worker] -= 1
                continue
            self._turns.popleft()
            if (batch := unpickle()) is End:
                continue
            self._request(worker)
            if isinstance(batch, Failure):
                raise batch.exception()
            return task, batch
        raise StopIteration

    def _request(self, worker: _Worker) -> None:
        if (task := next(self._tasks, None)) is not None:
            worker.request(task)
            self._turns.append(worker)


def worker_seed(seed: int, number: int) -> int:
    """Return the seed of a worker, from that of its pass."""
    return (seed + number) % 2**63


class _Worker:
    def __init__(self, context: Any, fetch: Lookup | Stream, info: WorkerInfo, initialize: Any) -> None:
        self.number, self.pending = info.id, collections.deque[Task]()
        requests, self.requests = context.Pipe(duplex=False)
        results, far_results = context.Pipe()  # A socket, which can carry a file descriptor.
        _parent_ends.update((self.requests, results))
        self.inbox = Inbox(results)
        self.process = context.Process(target=serve, args=(fetch, info, initialize, requests, far_results), daemon=True)
        with requests, far_results:
            self.process.start()

    def request(self, task: Task) -> None:
        with contextlib.suppress(ConnectionError):  # A death is reported in its batch's turn.
            self.requests.send((task, self.inbox.take_dropped()))
        self.pending.append(task)

    def receive(self) -> tuple[Task, Callable[[], Any]]:
        try:
            unpickle = self.inbox.receive()
        except (EOFError, ConnectionError):
            raise self.obituary() from None
        return self.pending.popleft(), unpickle

    def occupation(self) -> str:
        key = self.pending[0].key if self.pending else None
        return "" if key is None else f", with worker {self.number} still owing {describe(key)}"

    def obituary(self) -> OperationError:
        self.process.join(GRACE)
        code = self.process.exitcode or 0
        cause = f"was killed by signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"had the exit code {code}"
        hint = "; the system does that when memory runs out" * (code == -signal.SIGKILL)
        return OperationError(
            f"DataLoader worker {self.number} (pid {self.process.pid}) exited unexpectedly{self.occupation()}. "
            f"It {cause}{hint}"
        )


def _stop(workers: list[_Worker], parent: int) -> None:
    if os.getpid() != parent:
        return
    for worker in workers:
        worker.requests.close()
        worker.inbox.close()
    deadline = time.monotonic() + GRACE
    try:
        for worker in workers:
            worker.process.join(max(deadline - time.monotonic(), 0))
    finally:
        for worker in workers:
            worker.process.kill()
            worker.process.join()
        workers.clear()


def _close_parent_ends() -> None:
    """A worker learns of its parent's death from its pipe, so no fork may hold the other end open."""
    for connection in list(_parent_ends):
        connection.close()
    _parent_ends.clear()


os.register_at_fork(after_in_child=_close_parent_ends)
