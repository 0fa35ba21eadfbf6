"""TorchScript's names, for code that uses them. Tenon has no TorchScript, so that code runs as the Python that it is.

`tenon.compile` is the way to speed, and `tenon.onnx.export` to a file that runs without Python.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, Final, NoReturn, TypeVar

from tenon.autograd.modes import no_grad
from tenon.core.errors import ArgumentTypeError, UnsupportedError
from tenon.nn.module import Module

__all__ = [
    "Final", "ScriptModule", "annotate", "export", "ignore", "is_scripting", "is_tracing", "load", "save", "script",
    "script_if_tracing", "script_method", "trace", "unused",
]  # fmt: skip

_Code = TypeVar("_Code")


class ScriptModule(Module):
    """The base of modules whose methods are marked with `script_method`. It is a plain `Module`."""


def script(obj: _Code) -> _Code:
    """Return a function, class or module as it is."""
    if not callable(obj):
        raise ArgumentTypeError(f"jit.script: expected a function, a class or a module, but got {type(obj).__name__}")
    return obj


def trace(
    func: Callable[..., Any],
    example_inputs: Any = None,
    *,
    check_trace: bool = True,
    strict: bool = True,
    example_kwarg_inputs: Mapping[str, Any] | None = None,
) -> Any:
    """Call a function or module on the example, and return it as it is.

    Nothing is frozen: later calls take their own branches. So `check_trace` and `strict` have nothing to check.
    """
    if not callable(func):
        raise ArgumentTypeError(f"jit.trace: expected a function or a module, but got {type(func).__name__}")
    if (example_inputs is None) == (example_kwarg_inputs is None):
        raise ArgumentTypeError("jit.trace: give either example_inputs or example_kwarg_inputs")
    with no_grad():
        if example_kwarg_inputs is not None:
            func(**example_kwarg_inputs)
        else:
            func(*example_inputs if isinstance(example_inputs, tuple | list) else [example_inputs])
    return func


def export(fn: _Code) -> _Code:
    """Return `fn` as it is. The mark tells TorchScript what to compile, and changes no call from Python."""
    return fn


script_if_tracing = script_method = unused = export


def ignore(drop: Any = False) -> Any:
    """Mark a function as `export` does, with or without parentheses."""
    return export if isinstance(drop, bool) else drop


def annotate(the_type: Any, the_value: _Code) -> _Code:
    """Return `the_value`. Its type is a hint for TorchScript."""
    return the_value


def is_scripting() -> bool:
    """Return False: no code runs as TorchScript."""
    return False


def is_tracing() -> bool:
    """Return False: `trace` makes an ordinary call."""
    return False


def save(*args: Any, **kwargs: Any) -> NoReturn:
    """Refuse, and name what to use instead."""
    raise UnsupportedError("jit.save: Tenon has no TorchScript; save the state_dict(), or use tenon.onnx.export")


def load(*args: Any, **kwargs: Any) -> NoReturn:
    """Refuse, and name what to use instead."""
    raise UnsupportedError("jit.load: Tenon cannot run TorchScript; tenon.load reads the weights in such a file")
