"""Prepares results on threads while the caller is busy. Decoders and kernels release the GIL, so they overlap."""

from __future__ import annotations

import collections
import itertools
import threading
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")


def prefetch(
    work: Callable[[_Job], _Result], jobs: Iterable[_Job], workers: int, ahead: int, timeout: float | None = None
) -> Generator[_Result, None, None]:
    """Yield `work(job)` for each job in order, with up to `ahead` later ones under way on `workers` threads.

    `jobs` is read on the caller's thread, so what it draws at random does not depend on `workers`. An error arrives
    in its job's turn, and a wait of more than `timeout` seconds is a `TimeoutError`. Closing the generator ends
    the threads.
    """
    if workers < 1:
        yield from map(work, jobs)
        return
    jobs, pool, is_stuck = iter(jobs), ThreadPoolExecutor(workers, "tenon-prefetch"), False
    caller = threading.get_ident()
    try:
        pending = collections.deque(pool.submit(work, job) for job in itertools.islice(jobs, max(ahead, 1)))
        while pending:
            result = pending.popleft().result(timeout)
            pending.extend(pool.submit(work, job) for job in itertools.islice(jobs, 1))
            yield result
    except TimeoutError:
        is_stuck = True
        raise
    finally:
        # The garbage collector may close this on a worker, which cannot wait for itself.
        pool.shutdown(wait=not is_stuck and threading.get_ident() == caller, cancel_futures=True)
