"""Notices what a recorded call does that its compiled form would not: output, clocks, changes to Python objects."""

from __future__ import annotations

import builtins
import datetime
import functools
import io
import os
import pickle
import random
import re
import time
from collections.abc import Callable, Hashable
from types import CodeType, FrameType
from typing import Any

import numpy as np

from tenon.graph.bytecode import reads_of
from tenon.graph.objects import is_library

_FUNCTIONS: dict[Any, str] = {
    **dict.fromkeys((builtins.print, builtins.input, builtins.open, os.read, os.write), "does input or output"),
    **dict.fromkeys((time.time, time.perf_counter, time.monotonic, time.process_time), "reads a clock"),
    **dict.fromkeys((time.time_ns, time.perf_counter_ns, time.monotonic_ns, datetime.datetime.now), "reads a clock"),
    time.sleep: "sleeps",
    os.urandom: "draws random numbers from the system",
}
_RECEIVERS: dict[type, str] = {random.Random: "draws from Python's random module", io.IOBase: "does input or output"}


class Effects:
    """Collects the reasons why one call cannot stand for later ones, and finds the user's line for each."""

    def __init__(self) -> None:
        self.is_lasting = False
        """Whether the objection would be the same on every like call. A cache, by contrast, is filled only once."""
        self.mentions: dict[str, str] = {}
        """A `file:line` for every name and string in the user's own code that has run."""
        self._stores: dict[str, str] = {}
        self._entry = ""
        self._objection: tuple[str, str] | None = None
        self._expectations: dict[Hashable, tuple[str, Callable[[], bool]]] = {}
        self._numpy_state = pickle.dumps(np.random.get_state())

    def enter(self, code: CodeType) -> None:
        """Hear that the user's `code` runs."""
        reads = reads_of(code)
        self._entry = self._entry or f"{code.co_filename}:{code.co_firstlineno}"
        for known, lines in ((self.mentions, reads.mentions), (self._stores, reads.stores)):
            for name, line in lines.items():
                known.setdefault(name, f"{code.co_filename}:{line}")

    def hear(self, function: Any, caller: FrameType) -> None:
        """Hear that `caller` calls the built-in `function`."""
        receiver: type = type(getattr(function, "__self__", None))
        effect = _FUNCTIONS.get(function) or _effect_of_methods(receiver)
        if effect and not _is_importing(caller):
            self.object_to(f"it {effect}", user_line(caller))

    def object_to(self, reason: str, where: str) -> None:
        """Note a lasting `reason`. `where` is a `file:line`, or the path to a value."""
        self._objection, self.is_lasting = self._objection or (reason, where), True

    def expect(self, topic: Hashable, path: str, is_unchanged: Callable[[], bool]) -> None:
        """Note how to tell, after the call, that it left `path` alone. This replaces an earlier note on `topic`."""
        self._expectations[topic] = path, is_unchanged

    def objection(self) -> str | None:
        """Return why the compiled form would not have the effect that the call had, if it would not."""
        if self._objection is not None:
            return self.located(*self._objection)
        if pickle.dumps(np.random.get_state()) != self._numpy_state:
            return self.located("it draws from np.random (tenon.rand and its kin compile)", "random")
        for path, is_unchanged in reversed(self._expectations.values()):  # The latest are the most specific.
            if not is_unchanged():
                return self.located(f"it changes Python state ({path})", path)
        return None

    def located(self, reason: str, where: str = "") -> str:
        """Return `reason` with a line: `where` if that is one, or else the likeliest to use the value at that path."""
        if not re.search(r":\d+$", where):
            names = re.findall(r"[^\W\d]\w*", where)[::-1]
            lines = (self._stores.get(name) or self.mentions.get(name) for name in names)
            where = next(filter(None, lines), self._entry)
        return f"{reason} at {where}" if where else reason


def user_line(frame: FrameType | None) -> str:
    """Return `file:line` for the innermost frame, from `frame` outward, that is the user's."""
    while frame is not None and is_library(frame.f_globals.get("__name__")):
        frame = frame.f_back
    return "an unknown line" if frame is None else f"{frame.f_code.co_filename}:{frame.f_lineno}"


@functools.lru_cache(maxsize=256)
def _effect_of_methods(receiver: type) -> str | None:
    return next((effect for kind, effect in _RECEIVERS.items() if issubclass(receiver, kind)), None)


def _is_importing(frame: FrameType | None) -> bool:
    """Return whether the call is in the middle of an import, which later calls would not repeat either."""
    while frame is not None and frame.f_globals.get("__name__") != "tenon.graph.recordings":
        if frame.f_code.co_filename.startswith("<frozen importlib"):
            return True
        frame = frame.f_back
    return False
