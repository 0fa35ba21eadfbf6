"""`checked`: shape annotations, enforced on real calls."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any, TypeVar

from tenon.core.errors import ArgumentTypeError
from tenon.core.state import thread
from tenon.nn.module import Module
from tenon.shapes.annotations import declared_by
from tenon.shapes.interpreter import Checker
from tenon.shapes.matching import Contract
from tenon.shapes.reports import Place, user_place

_Callable = TypeVar("_Callable", bound=Callable[..., Any])


def checked(function: _Callable) -> _Callable:
    """Have each call raise `ShapeError` unless its arguments and result fit the function's shape annotations.

    On a module or its class, it checks `forward`.
    """
    target: Any = function
    if isinstance(target, Module) or (isinstance(target, type) and issubclass(target, Module)):
        target.forward = checked(target.forward)
        return function
    if not hasattr(inspect.unwrap(target), "__code__"):
        raise ArgumentTypeError(f"checked: expected a function or a module, but got {type(function).__name__}")
    signature, code = inspect.signature(function), inspect.unwrap(function).__code__
    declared = functools.cache(lambda: declared_by(function))  # Later, when the names that they use exist.

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if isinstance(thread.interpreter, Checker):  # It watches every call itself.
            return function(*args, **kwargs)

        def where() -> Place:
            return user_place(sys._getframe())

        arguments = signature.bind(*args, **kwargs)
        arguments.apply_defaults()
        contract = Contract(code, declared())
        contract.enter(arguments.arguments, where)
        result = function(*args, **kwargs)
        contract.leave(result, where)
        return result

    return call  # type: ignore[return-value]
