"""Collects events from every thread, through the seams of the dispatcher, the tape and the executables."""

# ruff: noqa: D102  (The methods of an observer are documented on `Observer`.)

from __future__ import annotations

import collections
import itertools
import sys
import threading
import time
from collections.abc import Callable, Sequence
from types import FrameType
from typing import Any, NamedTuple

from tenon.core.detours import Reason
from tenon.core.dispatch import View, observe
from tenon.core.errors import OperationError
from tenon.core.observing import seam
from tenon.core.spec import Spec
from tenon.core.state import thread
from tenon.core.tensor import Tensor
from tenon.graph.lowering import Label
from tenon.graph.objects import is_library
from tenon.kernels.executable import Arrays, Executable
from tenon.prims.attention import Attention
from tenon.prims.base import is_kernel
from tenon.prims.matmul import Bilinear
from tenon.profiler.events import BACKWARD, KERNEL, OPERATOR, SCOPE, FunctionEvent

_DEEPEST_STACK = 16
_EPOCH = time.perf_counter()
_switch = threading.Lock()


class Details(NamedTuple):
    """What to note of each event, beside its time."""

    shapes: bool = False
    memory: bool = False
    stack: bool = False
    flops: bool = False


def now() -> float:
    """Return the time in microseconds."""
    return (time.perf_counter() - _EPOCH) * 1e6


class _Open(threading.local):
    def __init__(self) -> None:
        self.events: list[FunctionEvent] = []


class Recording:
    """The events between `start` and `stop`. Only an outermost operator is one: the others are how it is written."""

    def __init__(self, details: Details) -> None:
        self.events: list[FunctionEvent] = []
        self.details, self._open = details, _Open()
        self._reason: Reason | None = None

    def start(self) -> None:
        """Begin to observe."""
        with _switch:
            if seam.observer is not None:
                raise OperationError("profile: another profile is recording; there can be only one at a time")
            self._reason, Executable.observer = Reason(), self._run_compiled
            observe(self)

    def stop(self) -> None:
        """End that, and what this thread has left open."""
        with _switch:
            if seam.observer is self:
                self._reason = Executable.observer = None
                observe(None)
        while self._open.events:
            self.close(self._open.events[-1])

    def open(self, name: str, category: str, operands: Sequence[Any] = ()) -> FunctionEvent:
        """Return an event that begins now, inside those that are open on this thread."""
        stack = self._open.events
        event = FunctionEvent(name, category, threading.get_native_id(), 0.0, cpu_parent=stack[-1] if stack else None)
        if self.details.shapes:
            event.input_shapes = [list(x.shape) if isinstance(x, Tensor | Spec) else [] for x in operands]
        if self.details.stack:
            event.stack = _user_stack(sys._getframe())
        if stack:
            stack[-1].cpu_children.append(event)
        stack.append(event)
        self.events.append(event)
        event.start = now()
        return event

    def close(self, event: FunctionEvent) -> None:
        """End `event` now, unless it has ended."""
        if event in self._open.events:
            event.cpu_time_total = now() - event.start
            self._open.events.remove(event)

    def operator(self, name: str, operands: Sequence[Any], call: Callable[..., Any], *arguments: Any) -> Any:
        if thread.interpreter is not None or self._is_inside(OPERATOR, KERNEL):
            return call(*arguments)
        return self._timed(self.open(name, OPERATOR, operands), call, arguments)

    def backward(self, step: Any, call: Callable[..., Any], *arguments: Any) -> Any:
        if thread.interpreter is not None:
            return call(*arguments)
        return self._timed(self.open(step.name(), BACKWARD, step.specs), call, arguments)

    def runner(self, primitive: Any, run: Callable[..., Any], inputs: Any, output: Any) -> Callable[..., Any]:
        name = getattr(primitive, "name", type(primitive).__name__)
        outputs, is_view = [output] if isinstance(output, Spec) else output, isinstance(primitive, View)
        title = f"{name} [{'view' if is_view else 'native' if is_kernel(run) else 'NumPy'}]"
        has_flops = self.details.flops and isinstance(primitive, Bilinear | Attention)
        flops = 2 * primitive.work(inputs, outputs) if has_flops else 0
        size = sum(x.numel() * x.dtype.itemsize for x in outputs) if self.details.memory and not is_view else 0

        def kernel(*arrays: Any) -> Any:
            if self._is_inside(KERNEL):  # A reference that is written in other primitives.
                return run(*arrays)
            if not self._is_inside(OPERATOR, BACKWARD):  # `x + y` goes straight to its primitive.
                return self._timed(self.open(f"aten::{name}", OPERATOR, inputs), kernel, arrays)
            event = self.open(title, KERNEL, inputs)
            event.flops, event.self_cpu_memory_usage = flops, size
            return self._timed(event, run, arrays)

        return kernel

    def _run_compiled(self, executable: Executable, arrays: Arrays) -> bool:
        """Run a compiled function one step at a time. An eager call's kernels have no labels, and are one event."""
        if not any(isinstance(step.label, Label) for step in executable.steps):
            return False
        whole = self.open("CompiledFunction", SCOPE)
        timed = zip(executable.steps, self._timed(whole, executable.time_steps, (arrays,)), strict=True)
        start = whole.start
        for _, group in itertools.groupby(timed, lambda pair: id(pair[0].label)):
            steps, seconds = zip(*group, strict=True)
            label, parent, duration = steps[0].label, whole, sum(seconds) * 1e6
            counts = collections.Counter(label.parts).items()
            fused = " + ".join(name if count == 1 else f"{count} {name}" for name, count in counts)
            kind = "NumPy" if any(callable(step.action) for step in steps) else "compiled"
            for name, category in (
                (f"aten::{label.operator or label.parts[0]}", OPERATOR),
                (f"{fused} [{kind}]", KERNEL),
            ):
                event = FunctionEvent(name, category, whole.thread, start, duration, parent, stack=whole.stack)
                event.input_shapes = [list(label.shape)] if self.details.shapes else []
                parent.cpu_children.append(event)
                self.events.append(parent := event)
            start += duration
        return True

    def _is_inside(self, *categories: str) -> bool:
        stack = self._open.events
        return bool(stack) and stack[-1].category in categories

    def _timed(self, event: FunctionEvent, call: Callable[..., Any], arguments: Sequence[Any]) -> Any:
        try:
            return call(*arguments)
        finally:
            self.close(event)


def _user_stack(frame: FrameType | None) -> list[str]:
    lines: list[str] = []
    while frame is not None and len(lines) < _DEEPEST_STACK:
        if not is_library(frame.f_globals.get("__name__")):
            lines.append(f"{frame.f_code.co_filename}({frame.f_lineno}): {frame.f_code.co_name}")
        frame = frame.f_back
    return lines
