"""Switches for recording gradients. Each is a context manager and a decorator, and acts on its own thread."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Generator
from typing import Any, TypeVar

from tenon.core.state import thread

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Result = TypeVar("_Result")


def call_in_mode(mode: bool, function: Callable[..., _Result], *arguments: Any) -> _Result:
    """Return `function(*arguments)`, run with recording on or off. Ctrl-C can skip an `__exit__`, but not this."""
    before = thread.grad_enabled
    try:
        thread.grad_enabled = mode
        return function(*arguments)
    finally:
        thread.grad_enabled = before


class _GradMode:
    def __init__(self, mode: bool) -> None:
        self._mode = mode
        self._before: list[bool] = []

    def __enter__(self) -> None:
        self._before.append(thread.grad_enabled)
        thread.grad_enabled = self._mode

    def __exit__(self, *exception: object) -> None:
        thread.grad_enabled = self._before.pop()

    def _fresh(self) -> _GradMode:
        return _GradMode(self._mode)

    def __call__(self, function: _Function) -> _Function:
        fresh = self._fresh

        def plain(*args: Any, **kwargs: Any) -> Any:
            with fresh():
                return function(*args, **kwargs)

        def resumable(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            # The mode holds while the generator runs, not while its caller does.
            generator = function(*args, **kwargs)
            resume, sent = generator.send, None
            while True:
                try:
                    with fresh():
                        item = resume(sent)
                except StopIteration as stop:
                    return stop.value
                try:
                    resume, sent = generator.send, (yield item)
                except BaseException as error:
                    resume, sent = generator.throw, error

        wrapper: Any = functools.wraps(function)(resumable if inspect.isgeneratorfunction(function) else plain)
        return wrapper


class _FixedGradMode(_GradMode):
    _MODE: bool

    def __new__(cls, function: Any = None) -> Any:
        return super().__new__(cls) if function is None else cls()(function)  # Used as `@no_grad`, with no call.

    def __init__(self) -> None:
        super().__init__(self._MODE)


class no_grad(_FixedGradMode):
    """Record no history inside the block or the decorated function."""

    _MODE = False


class enable_grad(_FixedGradMode):
    """Record history inside the block or the decorated function, even under `no_grad`."""

    _MODE = True


class set_grad_enabled(_GradMode):
    """Switch recording on or off: from now on, or for a block or a decorated function."""

    def __init__(self, mode: bool) -> None:
        super().__init__(bool(mode))
        super().__enter__()

    def __enter__(self) -> None:
        thread.grad_enabled = self._mode

    def __call__(self, function: _Function) -> _Function:
        """Return `function`, made to run in this mode."""
        self.__exit__()
        return super().__call__(function)


class inference_mode(_GradMode):
    """`no_grad`, or with `mode=False` `enable_grad`. Unlike PyTorch's, the tensors made inside are ordinary ones."""

    def __new__(cls, mode: Any = True) -> Any:
        """Make the switch, or decorate a function if one is given in place of the mode."""
        return cls()(mode) if callable(mode) else super().__new__(cls)

    def __init__(self, mode: bool = True) -> None:
        super().__init__(not mode)

    def __enter__(self) -> None:
        super().__enter__()
        self._before.append(thread.is_inferring)
        thread.is_inferring = not self._mode

    def __exit__(self, *exception: object) -> None:
        thread.is_inferring = self._before.pop()
        super().__exit__()

    def _fresh(self) -> _GradMode:
        return inference_mode(not self._mode)


def is_inference_mode_enabled() -> bool:
    """Return whether this thread is inside `inference_mode`."""
    return thread.is_inferring


def is_grad_enabled() -> bool:
    """Return whether this thread records history."""
    return thread.grad_enabled
