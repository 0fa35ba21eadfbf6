"""Pauses Python's cycle collector while any thread is recording. There is one collector for all of them."""

from __future__ import annotations

import gc
import os
import threading

from tenon.codegen.locks import awaited_by_fork

_lock = awaited_by_fork()
_pausing: dict[object, int] = {}
"""Who wants the pause, and on which thread."""


def pause(holder: object) -> None:
    """Stop collections until `resume(holder)`, unless the program has stopped them itself."""
    with _lock:
        if _pausing or gc.isenabled():
            _pausing[holder] = threading.get_ident()
            gc.disable()


def resume(holder: object) -> None:
    """End the pause of `holder`, if it has one."""
    with _lock:
        if holder in _pausing:
            if len(_pausing) == 1:
                gc.enable()
            del _pausing[holder]


def _forget_other_threads() -> None:
    for holder in [holder for holder, thread in _pausing.items() if thread != threading.get_ident()]:
        resume(holder)


os.register_at_fork(after_in_child=_forget_other_threads)
