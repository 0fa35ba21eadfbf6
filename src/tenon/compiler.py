"""Lets a function ask whether `tenon.compile` is recording it, or keep itself out of recordings."""

from __future__ import annotations

import functools
from typing import Any

from tenon.core.errors import ArgumentTypeError
from tenon.core.state import needs_data, thread
from tenon.graph.compiled import compile
from tenon.graph.recorder import Recorder
from tenon.nn.module import Module

__all__ = ["compile", "disable", "is_compiling", "is_dynamo_compiling"]


def is_compiling() -> bool:
    """Return whether `tenon.compile` is recording the calling code."""
    return isinstance(thread.interpreter, Recorder)


is_dynamo_compiling = is_compiling


def disable(fn: Any = None, recursive: bool = True, *, reason: str | None = None) -> Any:
    """Return a function that is never recorded, or a decorator for one. A module or class is marked in place.

    A compiled function is one graph or none, so one that calls `fn` runs eagerly, whatever `recursive` is. Its
    `CompileWarning` gives the `reason`.
    """
    if fn is None:
        return functools.partial(disable, recursive=recursive, reason=reason)
    if not callable(fn):
        raise ArgumentTypeError(f"compiler.disable: expected a function or a module, but got {type(fn).__name__}")
    name = getattr(fn, "__qualname__", type(fn).__name__)
    cause = f"it calls {name}, for which compiling is disabled" + (f" ({reason})," if reason else ",")
    if isinstance(fn, Module):
        fn.register_forward_pre_hook(functools.partial(_leave_recording, cause))
        return fn
    if isinstance(fn, type):
        fn.__call__ = disable(fn.__call__, reason=reason)  # type: ignore[method-assign]
        return fn

    @functools.wraps(fn)
    def call(*args: Any, **kwargs: Any) -> Any:
        _leave_recording(cause)
        return fn(*args, **kwargs)

    return call


def _leave_recording(cause: str, *hook_arguments: Any) -> None:
    if is_compiling():  # The shape checker and the exporter must still see inside.
        needs_data(cause)
