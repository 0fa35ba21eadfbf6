"""`mx.profiler`: MXNet's switches and markers on `tenon.profiler`. There is one process, which is the "worker"."""

from __future__ import annotations

import atexit
import json
import os
import threading
from typing import Any, Self

from tenon.mx.base import MXNetError
from tenon.profiler.events import FunctionEvent, aligned, write_trace
from tenon.profiler.recording import Details, Recording, now

__all__ = [
    "Counter", "Domain", "Event", "Frame", "Marker", "Task", "dump", "dump_profile", "dumps", "pause",
    "profiler_set_config", "profiler_set_state", "resume", "set_config", "set_state",
]  # fmt: skip

_SWITCHES = {"profile_all", "profile_symbolic", "profile_imperative", "profile_api", "aggregate_stats"}
_COLUMNS = {"count": "Count", "total": "Total", "min": "Min", "max": "Max", "avg": "Avg"}


class _Profiler:
    def __init__(self) -> None:
        self.filename: Any = "profile.json"
        self.recording = Recording(Details())
        self.is_running = self.is_dumped_at_exit = False
        self.marks: list[dict[str, Any]] = []
        self.summarised = 0
        """How many events `dumps` has been told to forget."""

    def switch(self, is_running: bool) -> None:
        if is_running != self.is_running:
            (self.recording.start if is_running else self.recording.stop)()
            self.is_running = is_running

    def mark(self, phase: str, name: str, domain: Any, **fields: Any) -> None:
        if self.is_running:
            place = {"pid": os.getpid(), "tid": threading.get_native_id(), "ts": now()}
            self.marks.append({"ph": phase, "name": name, "cat": str(domain), **place, **fields})


_profiler = _Profiler()


@atexit.register
def _dump_at_exit() -> None:
    if _profiler.is_dumped_at_exit and _profiler.recording.events:
        dump()


def set_config(**kwargs: Any) -> None:
    """Choose the `filename` of the trace, and with `profile_memory` count the bytes of results.

    `continuous_dump` writes the trace when the program ends. Imperative and symbolic work are always recorded, and
    statistics are always kept, so the other switches of MXNet's are accepted and add nothing.
    """
    _check_process(kwargs.pop("profile_process", "worker"))
    if unknown := kwargs.keys() - _SWITCHES - {"filename", "profile_memory", "continuous_dump", "dump_period"}:
        raise MXNetError(f"set_config: there is no setting {min(unknown)!r}")
    _profiler.filename = kwargs.get("filename", _profiler.filename)
    _profiler.is_dumped_at_exit = bool(kwargs.get("continuous_dump"))
    _profiler.recording.details = Details(memory=bool(kwargs.get("profile_memory") or kwargs.get("profile_all")))


def profiler_set_config(mode: str = "symbolic", filename: str = "profile.json") -> None:
    """The older `set_config`."""
    if mode not in ("symbolic", "all"):
        raise MXNetError(f"profiler_set_config: mode must be 'symbolic' or 'all', but got {mode!r}")
    set_config(filename=filename)


def set_state(state: str = "stop", profile_process: str = "worker") -> None:
    """Start recording with "run", or end it with "stop"."""
    _check_process(profile_process)
    if state not in ("run", "stop"):
        raise MXNetError(f"set_state: state must be 'run' or 'stop', but got {state!r}")
    _profiler.switch(state == "run")


def pause(profile_process: str = "worker") -> None:
    """Stop recording until `resume`."""
    set_state("stop", profile_process)


def resume(profile_process: str = "worker") -> None:
    """Record again."""
    set_state("run", profile_process)


def dump(finished: bool = True, profile_process: str = "worker") -> None:
    """Write all that has been recorded as a trace that Perfetto opens, and if `finished` stop recording."""
    _check_process(profile_process)
    if finished:
        _profiler.switch(False)
    write_trace(_profiler.filename, _profiler.recording.events, _profiler.marks)


profiler_set_state, dump_profile = set_state, dump


def dumps(reset: bool = False, format: str = "table", sort_by: str = "total", ascending: bool = False) -> str:
    """Return each name's count and times in milliseconds, as a "table" or as "json". `reset` starts them afresh."""
    if format not in ("table", "json") or sort_by not in _COLUMNS:
        raise MXNetError(f"dumps: format must be 'table' or 'json', and sort_by one of {', '.join(_COLUMNS)}")
    events = _profiler.recording.events[_profiler.summarised :]
    _profiler.summarised += len(events) * bool(reset)
    groups: dict[str, dict[str, list[float]]] = {}
    for event in events:
        groups.setdefault(event.category, {}).setdefault(event.name, []).append(event.cpu_time_total / 1e3)
    sections = {}
    for category, times in groups.items():
        rows = {name: (len(x), sum(x), min(x), max(x), sum(x) / len(x)) for name, x in times.items()}
        named = [(name, dict(zip(_COLUMNS.values(), row, strict=True))) for name, row in rows.items()]
        sections[category] = dict(sorted(named, key=lambda pair: pair[1][_COLUMNS[sort_by]], reverse=not ascending))
    if format == "json":
        return json.dumps({"Time": sections, "Memory": {}, "Unit": {"Time": "ms", "Memory": "kB"}}, indent=4)
    titles = ["Name", "Total Count", "Time (ms)", "Min Time (ms)", "Max Time (ms)", "Avg Time (ms)"]
    lines = ["Profile Statistics:"]
    for category, statistics in sections.items():
        cells = [[name, str(row.pop("Count")), *(f"{x:.4f}" for x in row.values())] for name, row in statistics.items()]
        lines += ["", category, *aligned(titles, cells)]
    return "\n".join([*lines, ""])


def _check_process(process: str) -> None:
    if process != "worker":
        raise MXNetError(f"profile_process must be 'worker', since there are no servers, but got {process!r}")


class Domain:
    """A name under which tasks, frames, counters and markers are listed."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __str__(self) -> str:
        return self.name

    def new_task(self, name: str) -> Task:
        """Return a task in this domain."""
        return Task(self, name)

    def new_frame(self, name: str) -> Frame:
        """Return a frame in this domain."""
        return Frame(self, name)

    def new_counter(self, name: str, value: int | None = None) -> Counter:
        """Return a counter in this domain."""
        return Counter(self, name, value)

    def new_marker(self, name: str) -> Marker:
        """Return a marker in this domain."""
        return Marker(self, name)


class Task:
    """A span of time from `start` to `stop`, which may be called on another thread."""

    def __init__(self, domain: Domain | str, name: str) -> None:
        self.domain, self.name = domain, name
        self._start: float | None = None

    def __str__(self) -> str:
        return self.name

    def start(self) -> None:
        """Begin the span."""
        self._start = now()

    def stop(self) -> None:
        """End the span."""
        if self._start is not None and _profiler.is_running:
            # Spans need not nest, so each is drawn on a track of its own.
            span = FunctionEvent(self.name, str(self.domain), id(self) % 2**31, self._start, now() - self._start)
            _profiler.recording.events.append(span)
        self._start = None


class Frame(Task):
    """A span of time that recurs, such as one batch."""


class Event(Task):
    """A span of time in no domain."""

    def __init__(self, name: str) -> None:
        super().__init__("event", name)


class Counter:
    """A number whose changes are drawn in the trace."""

    def __init__(self, domain: Domain, name: str, value: int | None = None) -> None:
        self.domain, self.name, self._value = domain, name, 0
        if value is not None:
            self.set_value(value)

    def __str__(self) -> str:
        return self.name

    def set_value(self, value: int) -> None:
        """Set it."""
        self._value = int(value)
        _profiler.mark("C", self.name, self.domain, args={self.name: self._value})

    def increment(self, delta: int = 1) -> None:
        """Add to it."""
        self.set_value(self._value + delta)

    def decrement(self, delta: int = 1) -> None:
        """Subtract from it."""
        self.set_value(self._value - delta)

    def __iadd__(self, delta: int) -> Self:
        self.increment(delta)
        return self

    def __isub__(self, delta: int) -> Self:
        self.decrement(delta)
        return self


class Marker:
    """An instant in the trace."""

    def __init__(self, domain: Domain, name: str) -> None:
        self.domain, self.name = domain, name

    def mark(self, scope: str = "process") -> None:
        """Mark now, across the "global" trace, the "process", or a "thread", "task" or "marker"."""
        if scope not in ("global", "process", "thread", "task", "marker"):
            raise MXNetError(f"mark: there is no scope {scope!r}")
        _profiler.mark("i", self.name, self.domain, s={"global": "g", "process": "p"}.get(scope, "t"))
