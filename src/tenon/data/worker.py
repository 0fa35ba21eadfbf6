"""What runs in a worker process."""

from __future__ import annotations

import contextlib
import ctypes
import gc
import os
import pickle
import queue
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

from tenon.codegen.threads import set_num_threads
from tenon.data.fetching import Lookup, Stream, Task
from tenon.data.randomness import seed_all, snapshot
from tenon.data.transport import Outbox

GRACE = 2.0
"""The seconds that a worker has to finish its batch once it is no longer wanted."""

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


@dataclass(frozen=True)
class WorkerInfo:
    """A worker's number, how many there are, the seed that it started from, and its own copy of the data set."""

    id: int
    num_workers: int
    seed: int
    dataset: Any


_current: WorkerInfo | None = None


def get_worker_info() -> WorkerInfo | None:
    """In a loader's worker process, return its `id`, `num_workers`, `seed` and `dataset`. Elsewhere, return None."""
    return _current


class Failure:
    """An exception on its way from a worker to the caller."""

    def __init__(self, error: BaseException, worker: int) -> None:
        self.kinds = [kind for kind in type(error).__mro__ if issubclass(kind, Exception) and _can_pickle(kind)][:-1]
        self.text = f"Caught {type(error).__name__} in DataLoader worker process {worker}.\nOriginal "
        self.text += "".join(traceback.format_exception(error)).rstrip()

    def exception(self) -> Exception:
        """Return an exception that shows the traceback, of the original's class or the nearest base that can."""
        for kind in self.kinds:
            with contextlib.suppress(Exception):
                if self.text in str(error := kind(_Verbatim(self.text))):
                    return error
        return RuntimeError(self.text)


def serve(
    fetch: Lookup | Stream,
    info: WorkerInfo,
    initialize: Callable[[int], Any] | None,
    requests: Connection,
    results: Connection,
) -> None:
    """Answer each task with its batch or its `Failure`, until the parent closes `requests` or dies."""
    global _current
    _current, outbox, failure = info, Outbox(results), None
    _settle_in()
    tasks: queue.SimpleQueue[Task | None] = queue.SimpleQueue()
    is_unwanted = threading.Event()
    threading.Thread(target=_listen, args=(requests, tasks, outbox, is_unwanted), daemon=True).start()
    seed_all(info.seed)
    if initialize is not None:
        try:
            before = snapshot()
            initialize(info.id)
            if isinstance(fetch, Stream):  # Its workers may need one seed, to divide the same shuffle between them.
                fetch.is_seeded_by_user = snapshot() != before
        except Exception as error:
            failure = Failure(error, info.id)
    while (task := tasks.get()) is not None and not is_unwanted.is_set():
        try:
            message = outbox.pack(failure or fetch(task))
        except Exception as error:
            message = outbox.pack(Failure(error, info.id))
        with contextlib.suppress(ConnectionError):
            outbox.send(*message)


def _listen(
    requests: Connection, tasks: queue.SimpleQueue[Task | None], outbox: Outbox, is_unwanted: threading.Event
) -> None:
    """Read on a thread, so that the parent never waits to write, and its death is seen even from a stuck data set."""
    try:
        while True:
            task, returned = requests.recv()
            outbox.returned.extend(returned)
            tasks.put(task)
    except (EOFError, ConnectionError):
        pass
    except Exception:
        traceback.print_exc()
    is_unwanted.set()
    tasks.put(None)
    time.sleep(GRACE)
    os._exit(1)


def _settle_in() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to act on.
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # An inherited handler might write a checkpoint.
    gc.freeze()  # Collecting would touch, and so copy, every page of the parent's objects.
    set_num_threads(1)
    if "cv2" in sys.modules:
        sys.modules["cv2"].setNumThreads(0)  # Its threads did not survive the fork.
    os.environ["OPENCV_FOR_THREADS_NUM"] = "1"
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        # Left alone, glibc gives a batch's samples back to the system, and the next batch faults them in again.
        mallopt(_M_TRIM_THRESHOLD, 1 << 29)
        mallopt(_M_MMAP_THRESHOLD, 1 << 25)


def _can_pickle(kind: type) -> bool:
    try:
        pickle.dumps(kind)
    except (pickle.PicklingError, AttributeError):
        return False
    return True


class _Verbatim(str):
    """Text that keeps its lines in a `KeyError`, which shows its argument's `repr`."""

    def __repr__(self) -> str:
        return str.__str__(self)
