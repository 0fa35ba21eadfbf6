"""What has been recorded of one function, and the choice on each call: run a recording, make one, or run eagerly."""

from __future__ import annotations

import contextlib
import functools
import warnings
from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple

from tenon.autograd.anomaly import anomaly
from tenon.codegen import denormals
from tenon.codegen.locks import freed_by_fork
from tenon.core.dtypes import get_default_dtype
from tenon.core.errors import CompileError
from tenon.core.state import thread
from tenon.graph import collector
from tenon.graph.bytecode import why_unreadable
from tenon.graph.general import Generals
from tenon.graph.plans import Entry, Mode, Plans
from tenon.graph.recorder import Recorder
from tenon.graph.results import Unreturnable, has_escapee
from tenon.graph.signatures import shapes_in, signature
from tenon.graph.variant import Execute, Variant
from tenon.graph.workspace import Workspace

MOST_RECORDINGS = 32
MOST_FAILURES = 8
SHAPES_TO_SUGGEST_DYNAMIC = 8

_HAZARD = "it writes to a tensor that overlaps another one that it uses"
_UNSETTLED = f"its shapes or the Python values that it reads have changed {MOST_RECORDINGS} times"
_HOPELESS = f"{MOST_FAILURES} attempts to record it have failed"


class CompileWarning(UserWarning):
    """A function passed to `tenon.compile` runs eagerly, or is compiled for one shape after another."""


class _Eager(NamedTuple):
    """The outcome of a recording that was given up, and became an eager call."""

    result: Any
    reason: str


class Recordings:
    """The recordings of `function`, the latest first."""

    def __init__(self, function: Callable[..., Any], fullgraph: bool, dynamic: bool | None = None) -> None:
        self.function, self.fullgraph, self.dynamic = function, fullgraph, dynamic
        self.count = 0
        """How many have been compiled."""
        self._entries: tuple[Entry, ...] = ()
        self._plans = Plans()
        """Takes the place of the entries, if the function is dynamic."""
        self.generals = Generals()
        self._workspace = Workspace() if dynamic else None
        self._shapes: set[tuple[Any, ...]] = set()
        self._floats: dict[str, float | None] = {}
        self._failures = 0
        self._has_warned = False
        self._lock = freed_by_fork()

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any], execute: Execute | None = None) -> Any:
        """Have the effect of one call. `execute`, if given, runs the kernels in place of the usual way."""
        mode, attempts = _mode(), self.count + self._failures
        entries = self._plans.like(signature(args, kwargs)) if self.dynamic else self._entries
        for entry in entries:
            if entry.mode == mode and (found := entry.check(args, kwargs)) is not None:
                variant = entry.variant
                break
        else:
            if self.dynamic and self._resize(args, kwargs, mode):
                return self.call(args, kwargs, execute)
            if reason := why_unreadable():
                self._decline(reason)
                return self.function(*args, **kwargs)
            if (self.count >= MOST_RECORDINGS and not self.dynamic) or self._failures >= MOST_FAILURES:
                self._decline(_UNSETTLED if self._failures < MOST_FAILURES else _HOPELESS)
                return self.function(*args, **kwargs)
            with self._lock:  # A thread that had to wait here may find its recording made.
                outcome = self._record(args, kwargs, mode) if attempts == self.count + self._failures else None
            if isinstance(outcome, _Eager):
                self._decline(outcome.reason)
                return outcome.result
            if outcome is None:
                return self.call(args, kwargs, execute)
            variant, found = outcome
            self._suggest_dynamic(args, kwargs)

        if variant is not None:
            inputs, values, floats = found
            if not variant.has_hazard(inputs):
                return variant.run(inputs, values, floats, execute)
            self._decline(_HAZARD)
        return self.function(*args, **kwargs)

    def _resize(self, args: tuple[Any, ...], kwargs: dict[str, Any], mode: Mode) -> bool:
        """Make a plan for the call without running its Python, if a general recording serves it."""
        sizes = signature(args, kwargs)
        with self._lock:
            if (entry := self.generals.find(sizes, mode, args, kwargs)) is not None:
                self._plans.add(sizes, entry)
        return entry is not None

    def _record(self, args: tuple[Any, ...], kwargs: dict[str, Any], mode: Mode) -> tuple[Variant, Any] | _Eager:
        """Run the function's Python, once. Return a variant and what to run it on, or else finish the call eagerly."""
        recorder, sizes = Recorder(self._floats, is_strict=self.fullgraph), signature(args, kwargs)
        try:
            result, variant = self._watch(recorder, list(args), dict(kwargs), mode)
            if variant is not None:
                collector.pause(recorder)  # Until it stops: collections would take a third of a plan's time.
                with _modes_as_before(recorder):
                    again = functools.partial(self._record_again, recorder, mode)
                    if resized := self.dynamic and self.generals.attempt(sizes, mode, args, kwargs, again):
                        variant = resized
                    else:
                        variant.detach(recorder)
                        variant.link()
                    found = variant.check(args, kwargs)
                if found is None:
                    recorder.interruption = recorder.effects.located("a value changed while it was being recorded")
                else:
                    self._keep(sizes, Entry(mode, variant.check, variant))
                    self.count += 1
                    if not variant.has_hazard(found[0]):
                        return variant, found
                    recorder.interruption = recorder.effects.located(_HAZARD)
            if not self.fullgraph:
                self._note_failure(recorder, mode, sizes)
                recorder.replay()
            return _Eager(result, str(recorder.interruption))
        except Exception as error:
            if self.fullgraph and recorder.interruption is not None:
                raise self._refusal(recorder.interruption) from error
            recorder.replay()  # An eager call would have had its effect up to here.
            raise
        finally:
            recorder.close()

    def _record_again(self, first: Recorder, mode: Mode, args: list[Any], kwargs: dict[str, Any]) -> Variant | None:
        """Record the call that `first` has, on stand-ins for its arguments. Return None unless it does the same."""
        recorder = Recorder(self._floats, is_strict=True)
        try:
            _, variant = self._watch(recorder, args, kwargs, mode)
            if variant is None or recorder.outline() != first.outline():
                return None
            variant.detach(recorder)
            return variant
        finally:
            for namespace, switched in recorder.sightings.switched_modes():
                namespace["training"] = not switched
            recorder.close()

    def _watch(
        self, recorder: Recorder, args: list[Any], kwargs: dict[str, Any], mode: Mode
    ) -> tuple[Any, Variant | None]:
        """Call the function under `recorder`. Return its result, and a variant unless there is an interruption."""
        recorder.begin(self.function, args, kwargs)
        result, variant = self.function(*args, **kwargs), None
        if recorder.interruption is None:
            unwatched, effects = recorder.watcher.unwatched, recorder.effects
            try:
                if reason := unwatched(effects.objection):
                    raise CompileError(reason)
                if unwatched(has_escapee, recorder, (result, recorder.grads)):
                    raise Unreturnable("a tensor that it makes escapes, other than by being returned")
                if _mode() != mode:
                    raise Unreturnable("it leaves the gradient mode, autocast or the default dtype changed")
                with recorder.speculating():
                    variant = Variant(recorder, result, self._workspace)
                recorder.interruption = recorder.interruption or unwatched(effects.objection)  # A custom backward's.
            except Unreturnable as error:
                recorder.interruption = effects.located(str(error))
            except CompileError as error:
                recorder.interruption = str(error)
        recorder.stop()
        return result, variant if recorder.interruption is None else None

    def _keep(self, sizes: Hashable, entry: Entry) -> None:
        if self.dynamic:
            self._plans.add(sizes, entry)
        else:
            self._entries = (*self._entries, entry) if entry.variant is None else (entry, *self._entries)

    def _suggest_dynamic(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        if self.dynamic is None and len(self._shapes) < SHAPES_TO_SUGGEST_DYNAMIC:
            self._shapes.add(tuple(shapes_in((*args, *kwargs.values()))))
            if len(self._shapes) == SHAPES_TO_SUGGEST_DYNAMIC:
                message = (
                    f"{self._name()} has been compiled for {len(self._shapes)} different shapes; pass dynamic=True to "
                    "compile it once for all sizes, or dynamic=False to go on compiling for each"
                )
                warnings.warn(message, CompileWarning, stacklevel=4)

    def _note_failure(self, recorder: Recorder, mode: Mode, sizes: Hashable) -> None:
        self._failures += 1
        self._floats.clear()  # So that a function that runs eagerly is not handed stand-ins, which it might keep.
        if recorder.effects.is_lasting:
            self._keep(sizes, Entry(mode, recorder.guards.build(), None))

    def _decline(self, reason: str) -> None:
        if self.fullgraph:
            raise self._refusal(reason)
        if not self._has_warned:
            self._has_warned = True
            warnings.warn(f"{self._name()} runs eagerly, because {reason}", CompileWarning, stacklevel=4)

    def _refusal(self, reason: str) -> CompileError:
        return CompileError(f"cannot compile {self._name()} as one graph: {reason}")

    def _name(self) -> str:
        return getattr(self.function, "__qualname__", type(self.function).__name__)


def _mode() -> Mode:
    dtype, are_flushed = get_default_dtype(), denormals.are_flushed
    return thread.grad_enabled, thread.is_inferring, anomaly.is_enabled, are_flushed, dtype, thread.autocast


@contextlib.contextmanager
def _modes_as_before(recorder: Recorder) -> Iterator[None]:
    """Undo the recorded call's `train()` and `eval()` inside the block, since its guards describe how it started."""
    switched = recorder.sightings.switched_modes()
    try:
        for namespace, mode in switched:
            namespace["training"] = not mode
        yield
    finally:
        for namespace, mode in switched:
            namespace["training"] = mode
