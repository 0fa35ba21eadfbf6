"""The thread pool: its size, its workers, and the call that runs a table of steps on it."""

from __future__ import annotations

import ctypes
import operator
import os
import threading
from typing import Any

import numpy as np

from tenon.codegen import runtime
from tenon.codegen.capacity import available_cores
from tenon.codegen.jit import shared_library
from tenon.codegen.pages import aligned_block
from tenon.codegen.target import current_target

MAX_THREADS = 1024

SCRATCH_BYTES = 3 << 20
"""The memory that a task may use as it likes. Each thread has its own."""

TUPLE_ITEMS = tuple.__basicsize__
ARRAY_DATA = object.__basicsize__
"""Kernels find their memory through a tuple of NumPy arrays, at these byte offsets in each kind of object."""

_WORD = ctypes.c_int64
_lock = threading.Lock()
_requested: int | None = None
_pool: _Pool | None = None


def get_num_threads() -> int:
    """Return how many threads kernels run on."""
    return _requested or min(available_cores(), MAX_THREADS)


def set_num_threads(count: int, /) -> None:
    """Run kernels on `count` threads. Results are the same bits for any count."""
    global _requested
    if not 1 <= operator.index(count) <= MAX_THREADS:
        raise RuntimeError(f"set_num_threads: the count must be from 1 to {MAX_THREADS}, but is {count}")
    with _lock:
        _requested = operator.index(count)
        if _pool is not None:
            _pool.resize(_requested)


def share_cores(position: int, sharers: int) -> None:
    """Take this process's part of the cores that it shares with others, unless a number of threads has been set."""
    if _requested is None and sharers > 1:
        set_num_threads(max(1, len(range(position, get_num_threads(), sharers))))


def run_steps(table: int, count: int, arrays: tuple[np.ndarray, ...]) -> int:
    """Run `count` steps from the address `table`, without the GIL. Return 0, or a refusing step's number plus 1."""
    pool = _pool or _start()
    # At exit Python frees a daemon thread's thread-locals while it still runs, but not what its frames hold.
    _scratch, address = _caller.scratch
    return pool.run(table, count, id(arrays) + TUPLE_ITEMS, pool.address, address)


def refusal_detail() -> int:
    """Return the word that a refusing step left at the start of this thread's scratch memory."""
    words, _ = _caller.scratch
    return int(words[0])


def _aligned_words(count: int) -> np.ndarray:
    block, start = aligned_block(8 * count)
    return block[start : start + 8 * count].view(np.int64)


class _Caller(threading.local):
    def __init__(self) -> None:
        words = _aligned_words(SCRATCH_BYTES // 8)
        self.scratch = words, words.ctypes.data


class _Pool:
    def __init__(self) -> None:
        target = current_target()
        library = _immortal(shared_library(target))
        leader, self._work = library.load([runtime.leader_source(target), runtime.worker_source(target)])
        self.run = ctypes.CFUNCTYPE(_WORD, *[_WORD] * 5)(leader)
        self._state = _immortal(_aligned_words(runtime.SHARES + MAX_THREADS * runtime.LINE))
        self._state[:] = 0
        self.address = self._state.ctypes.data
        self._libc = ctypes.CDLL(None)
        self._libc.pthread_mutex_init(_WORD(self.address + 8 * runtime.MUTEX), None)
        self._libc.pthread_cond_init(_WORD(self.address + 8 * runtime.WAKE), None)
        self._started = 1

    def resize(self, count: int) -> None:
        while self._started < count:
            scratch = _immortal(_aligned_words(SCRATCH_BYTES // 8))
            record = _immortal(np.array([self.address, self._started, scratch.ctypes.data], np.int64))
            if self._libc.pthread_create(ctypes.byref(_WORD()), None, _WORD(self._work), _WORD(record.ctypes.data)):
                break  # The system allows no more threads. Fewer give the same results.
            self._started += 1
        self._state[runtime.THREADS] = min(count, self._started)


def _immortal(thing: Any) -> Any:
    """Workers outlive the interpreter's shutdown, so what they touch must never be freed."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(thing))
    return thing


def _start() -> _Pool:
    global _pool
    with _lock:
        if _pool is None:
            pool = _Pool()
            pool.resize(get_num_threads())
            _pool = pool
        return _pool


def _forget_workers() -> None:
    global _pool, _lock
    _pool, _lock = None, threading.Lock()


_caller = _Caller()
os.register_at_fork(after_in_child=_forget_workers)
