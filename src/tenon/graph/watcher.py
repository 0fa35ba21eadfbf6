"""Watches the Python frames that run during a recording, and guards every outside value that they name.

As each frame starts, its bytecode says what it can reach. Those values are noted before the frame can change them, so
the same notes tell afterwards whether the function changed Python state, which a replay would not.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

from tenon.core.tensor import Tensor
from tenon.graph.bytecode import reads_of
from tenon.graph.effects import RandomStates, effect_of
from tenon.graph.guards import is_plain
from tenon.graph.sightings import Sightings, is_library

_WATCHED_LIBRARY = ("tenon.nn", "tenon.optim")


class Watcher:
    """A context manager around one call of a function."""

    def __init__(self, sightings: Sightings) -> None:
        self._sightings = sightings
        self._is_watched: dict[CodeType, bool] = {}
        self._visits: set[tuple[Any, ...]] = set()
        self._earlier: Any = None
        self._is_active = False
        self._random_states = RandomStates()
        self.user_names: set[Any] = set()
        """Every name and string in the user's own frames."""

    def __enter__(self) -> None:
        self._earlier, self._is_active = sys.getprofile(), True
        sys.setprofile(self._hear)

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def stop(self) -> None:
        """Hand the profiling hook back."""
        if self._is_active:
            self._is_active = False
            is_native = self._earlier is not None and not callable(self._earlier)  # cProfile's.
            sys.setprofile(None if is_native else self._earlier)
            if is_native:
                self._earlier.enable()

    def unwatched(self, action: Callable[[], Any]) -> Any:
        """Return `action()`, which is the compiler's own business."""
        hook = sys.getprofile()
        sys.setprofile(None)
        try:
            return action()
        finally:
            sys.setprofile(hook)

    def objection(self) -> str | None:
        """Return why a replay would not have the effect that the watched call had, if it would not."""
        return self._sightings.objection or self._random_states.change() or self._sightings.change()

    def _hear(self, frame: FrameType, event: str, argument: Any) -> None:
        if event == "call":
            is_watched = self._is_watched.get(frame.f_code)
            if is_watched is None:
                module = frame.f_globals.get("__name__")
                is_watched = not is_library(module) or str(module).startswith(_WATCHED_LIBRARY)
                self._is_watched[frame.f_code] = is_watched
            if is_watched:
                self._visit(frame)
            elif frame.f_back is not None and self._is_watched.get(frame.f_back.f_code):
                self._visit_library(frame)
        elif event == "c_call" and (effect := effect_of(argument, frame)):
            self._sightings.object_to(f"it {effect} at {user_line(frame)}")

    def _visit(self, frame: FrameType) -> None:
        sightings, code, local = self._sightings, frame.f_code, frame.f_locals
        reads = reads_of(code)
        roots = {c.root: local[c.root] for c in reads.chains if c.scope == "local" and c.root in local}
        visit = (code, *(id(value) if sightings.knows(value) else type(value) for value in roots.values()))
        if visit in self._visits:
            return
        self._visits.add(visit)

        is_users = not is_library(frame.f_globals.get("__name__"))
        if is_users:
            self.user_names.update(code.co_names, (text for text in code.co_consts if isinstance(text, str)))
        sightings.loosen(reads.loose)
        for scope, name, steps in reads.chains:
            if scope == "global":
                sightings.follow_global(frame.f_globals, name, steps)
            elif scope == "module":
                sightings.follow_module(name)
            elif name not in roots or not (isinstance(roots[name], Tensor) or is_plain(roots[name])):
                sightings.follow(roots.get(name), steps)
        if reads.is_reflective:
            sightings.reflect(None if is_users else list(roots.values()))

    def _visit_library(self, frame: FrameType) -> None:
        """The standard library may read anything of what it is handed: `copy.copy` and `dataclasses.asdict` do."""
        if not str(frame.f_globals.get("__name__")).startswith(("tenon.", "importlib")):
            self._sightings.reflect(list(frame.f_locals.values()))


def user_line(frame: FrameType | None) -> str:
    """Return `file:line` for the innermost frame, from `frame` outward, that is the user's."""
    while frame is not None and is_library(frame.f_globals.get("__name__")):
        frame = frame.f_back
    return "an unknown line" if frame is None else f"{frame.f_code.co_filename}:{frame.f_lineno}"
