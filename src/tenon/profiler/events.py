"""What a profile found: spans of time, their sums by name, and both as a table or a trace. Times are microseconds."""

from __future__ import annotations

import gzip
import json
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from tenon.core.errors import ArgumentError
from tenon.formats.atomic import replace_file

OPERATOR, BACKWARD, KERNEL, SCOPE = "operator", "backward", "kernel", "user_annotation"


@dataclass(eq=False, repr=False)
class FunctionEvent:
    """One call. Its `category` is "operator", "backward", "kernel" or, from `record_function`, "user_annotation"."""

    name: str
    category: str
    thread: int
    start: float
    cpu_time_total: float = 0.0
    cpu_parent: FunctionEvent | None = None
    cpu_children: list[FunctionEvent] = field(default_factory=list)
    input_shapes: list[list[int]] = field(default_factory=list)
    stack: list[str] = field(default_factory=list)
    flops: int = 0
    self_cpu_memory_usage: int = 0
    note: str | None = None

    count = 1

    @property
    def key(self) -> str:
        """Its name."""
        return self.name

    @property
    def cpu_time(self) -> float:
        """How long it took."""
        return self.cpu_time_total

    @property
    def self_cpu_time_total(self) -> float:
        """How long it took outside the events in it."""
        return max(self.cpu_time_total - sum(child.cpu_time_total for child in self.cpu_children), 0.0)

    @property
    def cpu_memory_usage(self) -> int:
        """The bytes of the results that were made during it."""
        return self.self_cpu_memory_usage + sum(child.cpu_memory_usage for child in self.cpu_children)

    def __repr__(self) -> str:
        return f"<FunctionEvent {self.name!r} {_duration(self.cpu_time_total)}>"


class FunctionEventAvg:
    """The sums over `events`, which are called `key`."""

    def __init__(self, key: str, events: Sequence[Any]) -> None:
        self.key = self.name = key
        self.category = events[0].category if events else OPERATOR
        self.input_shapes: list[list[int]] = []
        self.stack: list[str] = []
        self.count = sum(event.count for event in events)
        self.cpu_time_total = sum(event.cpu_time_total for event in events)
        self.self_cpu_time_total = sum(event.self_cpu_time_total for event in events)
        self.cpu_memory_usage = sum(event.cpu_memory_usage for event in events)
        self.self_cpu_memory_usage = sum(event.self_cpu_memory_usage for event in events)
        self.flops = sum(event.flops for event in events)
        self.cpu_time = self.cpu_time_total / (self.count or 1)

    def __repr__(self) -> str:
        return f"<FunctionEventAvg {self.key!r} {self.count} calls, {_duration(self.cpu_time_total)}>"


_SORT_KEYS = (
    "cpu_time", "cpu_time_total", "self_cpu_time_total", "cpu_memory_usage", "self_cpu_memory_usage", "count", "flops",
)  # fmt: skip


class EventList(list[Any]):
    """Events, or their sums, which print as a table."""

    @property
    def self_cpu_time_total(self) -> float:
        """The time of all the events, none counted twice."""
        return sum(event.self_cpu_time_total for event in self)

    def key_averages(self, group_by_input_shape: bool = False, group_by_stack_n: int = 0) -> EventList:
        """Return the sums by name, and if asked also by the inputs' shapes or by the innermost lines of the stack."""
        groups: dict[Any, list[Any]] = {}
        for event in self:
            shapes = str(event.input_shapes) if group_by_input_shape else ""
            groups.setdefault((event.key, event.category, shapes, *event.stack[:group_by_stack_n]), []).append(event)
        sums = EventList(FunctionEventAvg(key[0], events) for key, events in groups.items())
        for total, (first, *_) in zip(sums, groups.values(), strict=True):
            total.input_shapes = first.input_shapes if group_by_input_shape else []
            total.stack = first.stack[:group_by_stack_n]
        return sums

    def total_average(self) -> FunctionEventAvg:
        """Return the sums over all the events."""
        return FunctionEventAvg("Total", self)

    def table(
        self,
        sort_by: str | None = None,
        row_limit: int = 100,
        max_src_column_width: int = 75,
        max_name_column_width: int = 55,
        max_shapes_column_width: int = 80,
        header: str | None = None,
        top_level_events_only: bool = False,
    ) -> str:
        """Return a row for each of the first `row_limit` events (all, if it is -1), the largest by `sort_by` first."""
        if sort_by is not None and sort_by not in _SORT_KEYS:
            raise ArgumentError(f"table: sort_by must be one of {', '.join(_SORT_KEYS)}, but got {sort_by!r}")
        events = [each for each in self if not (top_level_events_only and getattr(each, "cpu_parent", None))]
        if sort_by is not None:
            events.sort(key=lambda event: getattr(event, sort_by), reverse=True)
        whole = self.self_cpu_time_total
        columns: dict[str, Callable[[Any], str]] = {
            "Name": lambda event: _clipped(event.key, max_name_column_width),
            "Self CPU %": lambda event: f"{event.self_cpu_time_total / (whole or 1):.2%}",
            "Self CPU": lambda event: _duration(event.self_cpu_time_total),
            "CPU total %": lambda event: f"{event.cpu_time_total / (whole or 1):.2%}",
            "CPU total": lambda event: _duration(event.cpu_time_total),
            "CPU time avg": lambda event: _duration(event.cpu_time),
            "# of Calls": lambda event: str(event.count),
        }
        if any(event.cpu_memory_usage for event in events):
            columns["CPU Mem"] = lambda event: _size(event.cpu_memory_usage)
            columns["Self CPU Mem"] = lambda event: _size(event.self_cpu_memory_usage)
        if any(event.flops for event in events):
            columns["Total MFLOPs"] = lambda event: f"{event.flops / 1e6:.3f}" if event.flops else "--"
        if any(event.input_shapes for event in events):
            columns["Input Shapes"] = lambda event: _clipped(str(event.input_shapes), max_shapes_column_width)
        if any(event.stack for event in events):
            columns["Source Location"] = lambda event: "".join(event.stack[:1])[-max_src_column_width:]
        shown = events if row_limit < 0 else events[:row_limit]
        lines = aligned(list(columns), [[cell(event) for cell in columns.values()] for event in shown])
        return "\n".join([*([header] if header else []), *lines, f"Self CPU time total: {_duration(whole)}", ""])

    def __str__(self) -> str:
        return self.table()


def aligned(titles: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    """Return the lines of a table whose first column is text, and whose others are set to the right."""
    widths = [max(map(len, column)) for column in zip(titles, *rows, strict=True)]
    rule = ["-" * width for width in widths]
    return [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])])
        for row in (rule, titles, rule, *rows, rule)
    ]


def write_trace(path: Any, events: Iterable[FunctionEvent], others: Iterable[Any] = (), **metadata: Any) -> None:
    """Write events, and `others` as they are, in Chrome's trace format: compressed, if `path` ends in `.gz`."""
    process = os.getpid()
    entries = [{"ph": "M", "name": "process_name", "pid": process, "tid": 0, "args": {"name": "Tenon"}}, *others]
    for event in events:
        details = {
            "Input Dims": event.input_shapes,
            "Call stack": event.stack,
            "flops": event.flops,
            "args": event.note,
        }
        details = {key: value for key, value in (details | {"bytes": event.cpu_memory_usage}).items() if value}
        # Whole nanoseconds, since a viewer drops a span that outlasts the one around it by any rounding.
        start, stop = round(event.start, 3), round(event.start + event.cpu_time_total, 3)
        span = {"pid": process, "tid": event.thread, "ts": start, "dur": round(stop - start, 3)}
        entries.append({"ph": "X", "cat": event.category, "name": event.name, **span, "args": details})
    content = json.dumps({**metadata, "displayTimeUnit": "ms", "traceEvents": entries}).encode()
    replace_file(path, gzip.compress(content) if os.fspath(path).endswith(".gz") else content)


def _clipped(text: str, width: int | None) -> str:
    """Return `text` on one line, with nothing that a terminal would act on."""
    text = "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)
    return text if width is None or len(text) <= width else text[: max(width - 3, 1)] + "..."


def _duration(microseconds: float) -> str:
    scale, unit = (1e6, "s") if microseconds >= 1e6 else (1e3, "ms") if microseconds >= 1e3 else (1, "us")
    return f"{microseconds / scale:.3f}{unit}"


def _size(count: int) -> str:
    power = min(max(count.bit_length() - 1, 0) // 10, 3)
    return f"{count / 1024**power:.2f} {'KMG'[power - 1]}B" if power else f"{count} B"
