"""`profile` and `record_function`, in PyTorch's spelling."""

from __future__ import annotations

import contextlib
import enum
import json
import os
import socket
import time
import warnings
from collections.abc import Callable, Iterable
from typing import Any, Self

from tenon.core.errors import ArgumentTypeError, OperationError
from tenon.core.observing import seam
from tenon.core.state import thread
from tenon.profiler.events import BACKWARD, KERNEL, OPERATOR, SCOPE, EventList, FunctionEvent, write_trace
from tenon.profiler.recording import Details, Recording
from tenon.profiler.schedules import ProfilerAction

_RECORDED = (ProfilerAction.RECORD, ProfilerAction.RECORD_AND_SAVE)


class ProfilerActivity(enum.Enum):
    """The kinds of device that can be named. Only the CPU is profiled."""

    CPU = 0
    XPU = 1
    CUDA = 2


def supported_activities() -> set[ProfilerActivity]:
    """Return the kinds of device that can be profiled."""
    return {ProfilerActivity.CPU}


class profile:
    """Records the operators and kernels that any thread runs inside a `with` block, or between `start` and `stop`.

    With a `schedule`, call `step` after each step of a loop: only the chosen steps are recorded, and `on_trace_ready`
    is called with this profile after each cycle, whose events replace the last one's unless `acc_events`.
    `record_shapes` and `with_stack` note each call's shapes and lines. `profile_memory` counts the bytes of each
    eager kernel's results, and `with_flops` the arithmetic of eager products. `with_modules` concerns TorchScript.
    """

    def __init__(
        self,
        *,
        activities: Iterable[ProfilerActivity] | None = None,
        schedule: Callable[[int], ProfilerAction] | None = None,
        on_trace_ready: Callable[[profile], Any] | None = None,
        record_shapes: bool = False,
        profile_memory: bool = False,
        with_stack: bool = False,
        with_flops: bool = False,
        with_modules: bool = False,
        acc_events: bool = False,
        use_cuda: bool = False,
    ) -> None:
        wanted = supported_activities() if activities is None else set(activities)
        if ProfilerActivity.CPU not in wanted:
            raise OperationError(f"profile: Tenon runs on the CPU, so activities must hold it, but are {wanted}")
        if use_cuda or len(wanted) > 1:
            warnings.warn("profile: Tenon runs on the CPU, so only that is profiled", stacklevel=2)
        self.step_num = 0
        self._schedule, self._on_trace_ready, self._accumulates = schedule, on_trace_ready, acc_events
        self._details = Details(record_shapes, profile_memory, with_stack, with_flops)
        self._events: list[FunctionEvent] = []
        self._metadata: dict[str, Any] = {}
        self._recording: Recording | None = None
        self._step: FunctionEvent | None = None
        self._is_started = False

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def start(self) -> None:
        """Begin."""
        if self._is_started:
            raise OperationError("profile: it has been started already")
        self._begin_step()
        self._is_started = True

    def stop(self) -> None:
        """End."""
        self._is_started = False
        self._end_cycle()

    def step(self) -> None:
        """Mark the end of one step of a loop."""
        if self._recording is not None and self._step is not None:
            self._recording.close(self._step)
        ends_cycle = self._action() is ProfilerAction.RECORD_AND_SAVE
        self.step_num += 1
        if ends_cycle or self._action() not in _RECORDED:
            self._end_cycle()
        if self._is_started:
            self._begin_step()

    def events(self) -> EventList:
        """Return each call, in the order in which they began."""
        return EventList(self._events if self._recording is None else self._recording.events)

    def key_averages(self, group_by_input_shape: bool = False, group_by_stack_n: int = 0) -> EventList:
        """Return the sums by name, and if asked also by the inputs' shapes or by the innermost lines of the stack."""
        return self.events().key_averages(group_by_input_shape, group_by_stack_n)

    def table(self, sort_by: str | None = "cpu_time_total", row_limit: int = 100, **layout: Any) -> str:
        """Return two tables, by operator and by kernel. The arguments are those of `EventList.table`."""
        tables = []
        for title, categories in (("By operator", (OPERATOR, BACKWARD, SCOPE)), ("By kernel", (KERNEL,))):
            sums = EventList(each for each in self.key_averages() if each.category in categories)
            if KERNEL not in categories:
                self._count_kernels_in(sums)
            tables.append(f"{title}\n{sums.table(sort_by, row_limit, **layout)}")
        return "\n".join(tables)

    def export_chrome_trace(self, path: str | os.PathLike[str]) -> None:
        """Write the events as a trace that Perfetto opens: compressed, if `path` ends in `.gz`."""
        write_trace(path, self.events(), **self._metadata)

    def add_metadata(self, key: str, value: str) -> None:
        """Add a text to the trace."""
        self._metadata[key] = str(value)

    def add_metadata_json(self, key: str, value: str) -> None:
        """Add a value, which is given as JSON, to the trace."""
        self._metadata[key] = json.loads(value)

    def __str__(self) -> str:
        return self.table()

    def _count_kernels_in(self, sums: EventList) -> None:
        """In a table without the kernels, their time is their operator's own."""
        by_name = {(total.key, total.category): total for total in sums}
        for event in self.events():
            if event.category == KERNEL and (parent := event.cpu_parent) is not None:
                total = by_name[parent.key, parent.category]
                total.self_cpu_time_total += event.self_cpu_time_total
                total.self_cpu_memory_usage += event.self_cpu_memory_usage
                total.flops += event.flops

    def _action(self) -> ProfilerAction:
        return ProfilerAction.RECORD if self._schedule is None else self._schedule(self.step_num)

    def _begin_step(self) -> None:
        if self._action() not in _RECORDED:
            return
        if self._recording is None:
            recording = Recording(self._details)
            recording.events += self._events if self._accumulates else []
            recording.start()
            self._recording = recording
        if self._schedule is not None:
            self._step = self._recording.open(f"ProfilerStep#{self.step_num}", SCOPE)

    def _end_cycle(self) -> None:
        if self._recording is not None:
            self._recording.stop()
            self._events, self._recording = self._recording.events, None
            if self._on_trace_ready is not None:
                self._on_trace_ready(self)


class record_function(contextlib.ContextDecorator):
    """Gives a `with` block, or each call of a function, a row and a span called `name`. `args` goes into the trace.

    Inside a compiled function it does nothing, since the steps of that are fused across it.
    """

    def __init__(self, name: str, args: str | None = None) -> None:
        if not isinstance(name, str):
            raise ArgumentTypeError(f"record_function: name must be a str, but got {type(name).__name__}")
        self.name, self.args = name, args
        self._entered: list[tuple[Recording, FunctionEvent] | None] = []

    def _recreate_cm(self) -> record_function:
        return record_function(self.name, self.args)  # Threads may call one decorated function at once.

    def __enter__(self) -> Self:
        recording = seam.observer
        if isinstance(recording, Recording) and thread.interpreter is None:
            self._entered.append((recording, event := recording.open(self.name, SCOPE)))
            event.note = self.args and str(self.args)
        else:
            self._entered.append(None)
        return self

    def __exit__(self, *exception: object) -> None:
        if (entered := self._entered.pop()) is not None:
            entered[0].close(entered[1])


def tensorboard_trace_handler(
    dir_name: str | os.PathLike[str], worker_name: str | None = None, use_gzip: bool = False
) -> Callable[[profile], None]:
    """Return an `on_trace_ready` that writes each cycle's trace into the folder `dir_name`."""

    def write(profiled: profile) -> None:
        os.makedirs(dir_name, exist_ok=True)
        worker = worker_name or f"{socket.gethostname()}_{os.getpid()}"
        name = f"{worker}.{time.time_ns()}.pt.trace.json{'.gz' * use_gzip}"
        profiled.export_chrome_trace(os.path.join(dir_name, name))

    return write
