"""Locks that a forked child can take, though only the thread that forked lives on in it."""

from __future__ import annotations

import os
import threading
import weakref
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


def _free_orphans() -> None:
    for lock in _freed:
        if lock.acquire(blocking=False):
            lock.release()
        else:
            lock._at_fork_reinit()  # As `logging` does with its own.


os.register_at_fork(after_in_child=_free_orphans)

llvm_lock = awaited_by_fork()
"""Held around every use of LLVM, its import included: a fork in the middle would leave the child's locked for good."""
