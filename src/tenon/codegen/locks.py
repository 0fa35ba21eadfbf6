"""Locks that a forked child can take, though only the thread that forked lives on in it."""

from __future__ import annotations

import contextlib
import os
import signal
import threading
import weakref
from collections.abc import Iterator
from typing import Any

_freed: weakref.WeakSet[Any] = weakref.WeakSet()


def awaited_by_fork() -> threading.RLock:
    """Return a lock that a fork waits for, so that the child finds what it guards whole. It is never collected."""
    lock = threading.RLock()
    os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)
    return lock


def freed_by_fork() -> threading.RLock:
    """Return a lock that another thread's hold on ends in the child, for work that can simply be done again."""
    _freed.add(lock := threading.RLock())
    return lock


@contextlib.contextmanager
def in_llvm() -> Iterator[None]:
    """Hold LLVM's lock, and put off Ctrl-C, which could have llvmlite free an object twice or after its owner."""
    with llvm_lock:
        handler = signal.getsignal(signal.SIGINT)
        if not callable(handler) or threading.current_thread() is not threading.main_thread():
            yield
            return
        heard = []
        signal.signal(signal.SIGINT, lambda *arguments: heard.append(arguments))
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, handler)
            if heard:
                handler(*heard[0])


def _free_orphans() -> None:
    for lock in _freed:
        if lock.acquire(blocking=False):
            lock.release()
        else:
            lock._at_fork_reinit()  # As `logging` does with its own.


os.register_at_fork(after_in_child=_free_orphans)

llvm_lock = awaited_by_fork()
"""Held around every use of LLVM, its import included: a fork in the middle would leave the child's locked for good."""
