"""`tenon.compile`: records a function on its first call, and runs that recording for as long as it stays true."""

from __future__ import annotations

import functools
import types
import warnings
from collections.abc import Callable
from typing import Any

from tenon.core import dtypes
from tenon.core.errors import ArgumentTypeError, CompileError
from tenon.core.state import thread
from tenon.graph.guards import Check
from tenon.graph.recorder import Recorder
from tenon.graph.results import Unreturnable, has_escapee
from tenon.graph.variant import Variant

MOST_RECORDINGS = 32
_MOST_CHANGES_OF_STATE = 3  # A function that fills a cache on its first call gets another chance.


class CompileWarning(UserWarning):
    """A function passed to `tenon.compile` runs eagerly."""


class Compiled:
    """A compiled function or module. Attributes are those of the original, so a module's methods all work."""

    __wrapped__: Any

    def __init__(self, function: Any, fullgraph: bool) -> None:
        if isinstance(function, types.FunctionType | types.MethodType):
            vars(self).update(
                {name: getattr(function, name) for name in functools.WRAPPER_ASSIGNMENTS if hasattr(function, name)}
            )
        vars(self).update(__wrapped__=function, _recordings=_Recordings(function, fullgraph))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Have exactly the effect of one call of the original."""
        if thread.interpreter is not None:  # Inside another recording, of which this call is a part.
            return self.__wrapped__(*args, **kwargs)
        return self._recordings.call(args, kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        is_method = instance is not None and isinstance(self.__wrapped__, types.FunctionType)
        return types.MethodType(self, instance) if is_method else self

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self.__wrapped__, name, value)

    def __reduce__(self) -> tuple[Any, ...]:
        return Compiled, (self.__wrapped__, self._recordings.fullgraph)

    def __repr__(self) -> str:
        return f"compile({self.__wrapped__!r})"


def compile(model: Any = None, *, fullgraph: bool = False) -> Any:
    """Return a function or module that runs as generated code: a whole training step becomes one native call.

    Each call, the first included, has the effect of one call of `model`. It is recorded again when a shape, a dtype or
    a Python value that it reads has changed. What cannot be recorded runs eagerly with a `CompileWarning`, or under
    `fullgraph=True` raises a `CompileError`. Without `model`, this returns a decorator.
    """
    if model is None:
        return functools.partial(compile, fullgraph=fullgraph)
    if not callable(model):
        raise ArgumentTypeError(f"compile: expected a function or a module, but got {type(model).__name__}")
    return Compiled(model.__wrapped__ if isinstance(model, Compiled) else model, fullgraph)


class _Recordings:
    """What has been recorded of one function. A guard with no variant marks calls that are known to need data."""

    def __init__(self, function: Callable[..., Any], fullgraph: bool) -> None:
        self.fullgraph = fullgraph
        self._function = function
        self._name = getattr(function, "__qualname__", type(function).__name__)
        self._entries: list[tuple[Any, Check, Variant | None]] = []
        self._floats: dict[str, float | None] = {}
        self._recordings = self._changes_of_state = 0
        self._has_warned = False

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any], observe: Callable[..., Any] | None = None) -> Any:
        """Make one call. `observe`, if given, receives the variant, and returns what should execute its steps."""
        mode = thread.grad_enabled, dtypes.get_default_dtype()
        for recorded_mode, check, variant in self._entries:
            if recorded_mode == mode and (found := check(args, kwargs)) is not None:
                if variant is None:
                    return self._function(*args, **kwargs)
                if hazard := variant.hazard(found[0]):
                    self._decline(hazard)
                    return self._function(*args, **kwargs)
                return variant.run(*found, observe and observe(variant))
        if self._changes_of_state >= _MOST_CHANGES_OF_STATE:
            return self._function(*args, **kwargs)
        if self._recordings >= MOST_RECORDINGS:
            self._decline(f"its shapes or the Python values that it reads have changed {MOST_RECORDINGS} times")
            return self._function(*args, **kwargs)
        return self._record(args, kwargs, mode, observe)

    def _record(self, args: tuple[Any, ...], kwargs: dict[str, Any], mode: Any, observe: Any) -> Any:
        recorder = Recorder(self._floats, is_strict=self.fullgraph)
        try:
            result, variant = self._watch(recorder, list(args), dict(kwargs))
            reason = recorder.interruption
            if variant is not None:
                variant.link(recorder)
                found = variant.check(args, kwargs)
                reason = variant.hazard(found[0]) if found else "a value that it reads does not equal itself"
                if reason is None:
                    self._entries.insert(0, (mode, variant.check, variant))
                    self._recordings += 1
                    recorder.log.clear()
                    recorder.grads.clear()
                    return variant.run(*found, observe and observe(variant))
        except CompileError as error:
            if recorder.interruption is None:
                raise
            raise CompileError(f"cannot compile {self._name} as one graph: {recorder.interruption}") from error
        except Exception:
            recorder.replay()  # An eager call would have had its effect up to here.
            raise
        finally:
            recorder.stop()
            recorder.outside.clear()

        if not self.fullgraph:
            recorder.replay()
            self._recordings += 1
            if recorder.needs_data:
                self._entries.insert(0, (mode, recorder.guards.build([], []), None))
            else:
                self._changes_of_state += 1
        self._decline(str(reason))
        return result

    def _watch(self, recorder: Recorder, args: list[Any], kwargs: dict[str, Any]) -> tuple[Any, Variant | None]:
        """Call the function under `recorder`. Return its result, and a variant unless the recording was given up."""
        was_grad_enabled = thread.grad_enabled
        recorder.sightings.start(self._function, args, kwargs)
        thread.interpreter = recorder
        with recorder.watcher:
            result = self._function(*args, **kwargs)
            if recorder.interruption is not None:
                return result, None
            try:
                is_escaped = recorder.watcher.unwatched(lambda: has_escapee(recorder, (result, recorder.grads)))
                with recorder.speculating():
                    variant = Variant(recorder, result)
            except (Unreturnable, CompileError) as error:
                recorder.interruption = str(error)
        reason = recorder.interruption or recorder.watcher.objection()
        if reason is None and is_escaped:
            reason = "a tensor that it makes escapes, other than by being returned"
        if reason is None and thread.grad_enabled != was_grad_enabled:
            reason = "it leaves the gradient mode changed"
        if reason is not None:
            code = getattr(getattr(self._function, "forward", self._function), "__code__", None)
            recorder.interruption = (
                f"{reason} (defined at {code.co_filename}:{code.co_firstlineno})" if code else reason
            )
            return result, None
        recorder.stop()
        return result, variant

    def _decline(self, reason: str) -> None:
        if self.fullgraph:
            raise CompileError(f"cannot compile {self._name} as one graph: {reason}")
        if not self._has_warned:
            self._has_warned = True
            warnings.warn(f"{self._name} runs eagerly, because {reason}", CompileWarning, stacklevel=4)
