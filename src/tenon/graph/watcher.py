"""Watches the Python frames that run during a recording, and guards every outside value that they name.

As each frame starts, its bytecode says what it can reach. Those values are noted before the frame can change them, so
the same notes tell afterwards whether the function changed Python state, which its compiled form would not.
"""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any, TypeVar

from tenon.core.tensor import Tensor
from tenon.graph import collector
from tenon.graph.bytecode import reads_of
from tenon.graph.effects import Effects, user_line
from tenon.graph.objects import is_library, is_plain
from tenon.graph.reach import Reach
from tenon.graph.sightings import Sightings

_Result = TypeVar("_Result")

_WATCHED_LIBRARY = tuple(
    f"tenon.{name}" for name in ("distributions", "nn", "optim", "mx.export", "amp.autocast_mode", "amp.grad_scaler")
)


class Watcher:
    """Listens on the thread's profiling hook, from `start` to `stop`."""

    def __init__(self, sightings: Sightings, effects: Effects) -> None:
        self.reach = Reach(sightings, effects)
        self._sightings, self._effects = sightings, effects
        self._is_watched: dict[int, bool] = {}
        """By the id of the code, since hashing a code object reads all of it."""
        self._codes: list[CodeType] = []  # So that those ids stay theirs.
        self._visits: set[tuple[Any, ...]] = set()
        self._earlier: Any = None
        self._is_active = False

    def start(self) -> None:
        """Take the profiling hook."""
        self._earlier, self._is_active = sys.getprofile(), True
        collector.pause(self)  # Or the finalisers and callbacks of a collection would pass for the function's own code.
        sys.setprofile(self._hear)

    def stop(self) -> None:
        """Hand the profiling hook back."""
        if self._is_active:
            is_native = self._earlier is not None and not callable(self._earlier)  # cProfile's.
            sys.setprofile(None if is_native else self._earlier)
            if is_native:
                self._earlier.enable()
            collector.resume(self)
            self._is_active = False  # Last, so that if Ctrl-C cuts this short, the next call finishes it.

    def unwatched(self, action: Callable[..., _Result], *arguments: Any) -> _Result:
        """Return `action(*arguments)`, which is the compiler's own business."""
        hook = sys.getprofile()
        sys.setprofile(None)
        try:
            return action(*arguments)
        finally:
            sys.setprofile(hook)

    def _hear(self, frame: FrameType, event: str, argument: Any) -> None:
        if event == "c_call":
            self._effects.hear(argument, frame)
        elif event == "call":
            caller, is_watched = frame.f_back, self._is_watched.get
            if caller and is_watched(id(frame.f_code)) is False and is_watched(id(caller.f_code)) is False:
                return  # Most calls: within an operator.
            try:
                if self._watches(frame):
                    self._visit(frame)
                elif caller is not None and self._watches(caller):
                    self._visit_library(frame)
            except RecursionError:
                self._effects.object_to("it reaches objects that are nested too deeply", user_line(frame))

    def _watches(self, frame: FrameType) -> bool:
        if (key := id(frame.f_code)) not in self._is_watched:
            module = frame.f_globals.get("__name__")
            self._codes.append(frame.f_code)
            self._is_watched[key] = not is_library(module) or str(module).startswith(_WATCHED_LIBRARY)
        return self._is_watched[key]

    def _visit(self, frame: FrameType) -> None:
        reach, code = self.reach, frame.f_code
        is_users, reads = not is_library(frame.f_globals.get("__name__")), reads_of(code)
        reach.enter(code)
        local = frame.f_locals
        if is_users:
            for name in _packed_names(code):
                if type(local.get(name)) in (tuple, dict):
                    reach.follow_packed(local[name])

        roots = {root: local.get(root) for scope, root, _ in reads.chains if scope == "local"}
        visit = (id(code), *[self._sightings.find(value) or type(value) for value in roots.values()])
        if visit in self._visits:
            return
        self._visits.add(visit)

        if is_users:
            self._effects.enter(code)
            if isinstance(local.get("__class__"), type):
                reach.follow_super(local["__class__"])
        reach.loosen(reads.loose)
        for scope, root, steps in reads.chains:
            if scope == "global":
                reach.follow_global(frame.f_globals, root, steps)
            elif scope == "module":
                reach.follow_module(root)
            elif self._sightings.find(value := roots[root]) or not (isinstance(value, Tensor) or is_plain(value)):
                reach.follow(value, steps)
        if reads.is_reflective and is_users:
            reach.reflect_all()
        elif reads.is_reflective:
            reach.reflect(roots.values())

    def _visit_library(self, frame: FrameType) -> None:
        """The standard library may read anything of what it is handed: `copy.copy` and `dataclasses.asdict` do."""
        if not str(frame.f_globals.get("__name__")).startswith(("tenon.", "importlib")):
            self.reach.reflect(list(frame.f_locals.values()))


def _packed_names(code: CodeType) -> tuple[str, ...]:
    """Return the names of the `*args` and `**kwargs` of `code`."""
    first = code.co_argcount + code.co_kwonlyargcount
    count = bool(code.co_flags & inspect.CO_VARARGS) + bool(code.co_flags & inspect.CO_VARKEYWORDS)
    return code.co_varnames[first : first + count]
