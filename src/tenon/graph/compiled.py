"""`tenon.compile`: records a function on its first call, and runs that recording for as long as it stays true."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from types import FunctionType, MethodType
from typing import Any

from tenon.core.errors import ArgumentTypeError, OperationError, UnsupportedError
from tenon.core.state import thread
from tenon.graph.recordings import CompileWarning, Recordings

__all__ = ["CompileWarning", "Compiled", "compile"]

_MODES = (None, "default", "lite", "reduce-overhead", "max-autotune", "max-autotune-no-cudagraphs")


def compile(
    model: Any = None,
    *,
    fullgraph: bool = False,
    dynamic: bool | None = None,
    backend: str = "inductor",
    mode: str | None = None,
    options: dict[str, Any] | None = None,
    disable: bool = False,
) -> Any:
    """Return a function or module that runs as generated code: a whole training step becomes one native call.

    Each call, the first included, has the effect of one call of `model`. It is recorded again when a shape, a dtype or
    a Python value that it reads has changed. What cannot be recorded runs eagerly with a `CompileWarning`, or under
    `fullgraph=True` raises a `CompileError`. Without `model`, this returns a decorator.

    With `dynamic=True` the kernels read their sizes at run time, so a new shape costs a plan and no machine code, and
    there may be any number of shapes. Otherwise each shape has kernels of its own, and unless `dynamic` is False, a
    `CompileWarning` says so once there have been several.

    `disable` returns `model` as it is. `mode`, `options` and a named `backend` tune PyTorch's compiler, and change no
    result. Tenon has one compiler, so they change nothing here.
    """
    if mode not in _MODES:
        raise OperationError(f"compile: mode must be one of {_MODES}, but got {mode!r}")
    if not isinstance(backend, str):
        raise UnsupportedError("compile: Tenon makes no FX graph, so it cannot call a backend of your own")
    if model is None:
        return functools.partial(compile, fullgraph=fullgraph, dynamic=dynamic, disable=disable)
    if disable:
        return model
    if not callable(model):
        raise ArgumentTypeError(f"compile: expected a function or a module, but got {type(model).__name__}")
    if isinstance(model, type):
        raise ArgumentTypeError(f"compile: {model.__name__} is a class; compile an instance of it, or its forward")
    original = model.__wrapped__ if isinstance(model, Compiled) else model
    kind = CompiledModule if hasattr(original, "named_modules") else CompiledFunction
    return kind(original, fullgraph, dynamic)


class Compiled:
    """A compiled callable. Its attributes are those of the original."""

    __wrapped__: Any
    _recordings: Recordings

    def __init__(self, original: Any, fullgraph: bool, dynamic: bool | None = None) -> None:
        vars(self).update(__wrapped__=original, _recordings=Recordings(original, fullgraph, dynamic))

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Have exactly the effect of one call of the original."""
        if thread.interpreter is not None:  # Inside another recording, of which this call is a part.
            return self.__wrapped__(*args, **kwargs)
        return self._recordings.call(args, kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self.__wrapped__, name, value)

    def __delattr__(self, name: str) -> None:
        delattr(self.__wrapped__, name)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.__wrapped__, self._recordings.fullgraph, self._recordings.dynamic)

    def __repr__(self) -> str:
        return f"compile({self.__wrapped__!r})"


class CompiledFunction(Compiled):
    """A compiled function. In the body of a class it is a method."""

    def __init__(self, original: Any, fullgraph: bool, dynamic: bool | None = None) -> None:
        super().__init__(original, fullgraph, dynamic)
        names = (name for name in functools.WRAPPER_ASSIGNMENTS if hasattr(original, name))
        vars(self).update({name: getattr(original, name) for name in names})

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        is_method = instance is not None and isinstance(self.__wrapped__, FunctionType)
        return MethodType(self, instance) if is_method else self


class CompiledModule(Compiled):
    """A compiled module. It passes for the original, so it can be a child of another, under the same names."""

    forward = Compiled.__call__

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return type(self.__wrapped__)

    def __getattr__(self, name: str) -> Any:
        original = self.__wrapped__
        attribute = getattr(original, name)
        if not isinstance(attribute, MethodType):
            return attribute

        @functools.wraps(attribute)
        def method(*args: Any, **kwargs: Any) -> Any:
            result = attribute(*args, **kwargs)
            return self if result is original else result  # `model = model.eval()` must stay compiled.

        return method

    def __bool__(self) -> bool:
        return bool(self.__wrapped__)

    def __len__(self) -> int:
        return len(self.__wrapped__)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.__wrapped__)

    def __getitem__(self, key: Any) -> Any:
        return self.__wrapped__[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        self.__wrapped__[key] = value
