"""Recognises what a function does outside its tensors and Python objects: output, clocks and other random numbers."""

from __future__ import annotations

import builtins
import datetime
import io
import os
import pickle
import random
import time
from types import FrameType
from typing import Any

import numpy as np

_EFFECTS: dict[Any, str] = {
    **dict.fromkeys((builtins.print, builtins.input, builtins.open, os.read, os.write), "does input or output"),
    **dict.fromkeys((time.time, time.perf_counter, time.monotonic, time.process_time), "reads a clock"),
    **dict.fromkeys((time.time_ns, time.perf_counter_ns, time.monotonic_ns, datetime.datetime.now), "reads a clock"),
    time.sleep: "sleeps",
    os.urandom: "draws random numbers from the system",
}
_METHOD_EFFECTS = {
    random.Random: "draws from Python's random module",
    random.SystemRandom: "draws random numbers from the system",
    **dict.fromkeys((io.TextIOWrapper, io.BufferedReader, io.BufferedWriter, io.StringIO), "does input or output"),
}


def effect_of(function: Any, caller: FrameType) -> str | None:
    """Return what the built-in `function` does that a replay would not, if anything."""
    effect = _EFFECTS.get(function) or _METHOD_EFFECTS.get(type(getattr(function, "__self__", None)))
    frame: FrameType | None = caller if effect else None
    while frame is not None and not str(frame.f_globals.get("__name__")).startswith("tenon.graph."):
        if str(frame.f_globals.get("__name__")).startswith("importlib"):
            return None  # A first import reads files, but later calls would not either.
        frame = frame.f_back
    return effect


def is_numpy_generator(value: object) -> bool:
    """Return whether `value` draws random numbers in code that no hook hears."""
    return isinstance(value, np.random.Generator | np.random.RandomState | np.random.BitGenerator)


class RandomStates:
    """Notices a draw from NumPy's global generator."""

    def __init__(self) -> None:
        self._before = pickle.dumps(np.random.get_state())

    def change(self) -> str | None:
        """Return a reason not to compile, if there has been a draw."""
        is_same = pickle.dumps(np.random.get_state()) == self._before
        return None if is_same else "it draws from np.random (tenon.rand and its kin compile)"
