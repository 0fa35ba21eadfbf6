"""Watches the Python calls of a check: to hold each annotated function to its annotations, and to put modules back."""

from __future__ import annotations

import contextlib
import copy
import dis
import gc
import inspect
import sys
from collections.abc import Iterator
from types import CodeType, FrameType, FunctionType
from typing import Any

from tenon.core.errors import TenonError
from tenon.nn.module import Module
from tenon.shapes.annotations import declared_by
from tenon.shapes.matching import Contract
from tenon.shapes.reports import CheckError, Place, is_users, user_place

_MODULE_ENTRIES = (Module.__call__.__code__, Module.__setattr__.__code__, Module._register.__code__)
_SUSPENDS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


class Calls:
    """Hears the calls of one check, which may run its program several times."""

    def __init__(self) -> None:
        self._declared: dict[CodeType, dict[str, Any] | None] = {code: {} for code in _MODULE_ENTRIES}
        """None for the code of libraries, which is of no interest."""
        self._contracts: dict[FrameType, Contract] = {}
        self._attributes: dict[int, tuple[Module, dict[str, Any], dict[str, Any]]] = {}

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """Watch inside the block, and then give each module that was used the attributes that it had."""
        before = sys.getprofile()
        sys.setprofile(self._hear)
        try:
            yield
        finally:
            sys.setprofile(before if callable(before) else None)
            if before is not None and not callable(before):
                before.enable()  # cProfile's hook is no Python function.
            for module, attributes, contents in self._attributes.values():
                for name, items in contents.items():
                    _refill(attributes[name], items)
                _refill(vars(module), attributes)
            self._attributes.clear()
            self._contracts.clear()

    def _hear(self, frame: FrameType, event: str, result: Any) -> None:
        if event == "call":
            code = frame.f_code
            if code not in self._declared:
                self._declared[code] = _declared(frame) if is_users(frame) else None
            if (declared := self._declared[code]) is not None:
                self._enter(frame, declared)
        elif event == "return" and frame in self._contracts:
            contract = self._contracts.pop(frame)
            if result is not None or dis.opname[frame.f_code.co_code[frame.f_lasti]].startswith("RETURN"):
                contract.leave(result, lambda: user_place(frame))

    def _enter(self, frame: FrameType, declared: dict[str, Any]) -> None:
        code, arguments = frame.f_code, frame.f_locals
        if code.co_argcount and isinstance(module := arguments.get(code.co_varnames[0]), Module):
            self._remember(module)
        if declared:
            self._contracts[frame] = contract = Contract(code, declared)
            contract.enter(dict(arguments), lambda: user_place(frame.f_back))

    def _remember(self, module: Module) -> None:
        """A cache that `forward` fills would otherwise be left with tensors that have no data."""
        if id(module) not in self._attributes:
            attributes = dict(vars(module))
            contents = {
                name: copy.copy(value) for name, value in attributes.items() if isinstance(value, list | dict | set)
            }
            self._attributes[id(module)] = module, attributes, contents


def _refill(container: Any, items: Any) -> None:
    container.clear()
    (container.extend if isinstance(container, list) else container.update)(items)


def _declared(frame: FrameType) -> dict[str, Any]:
    code = frame.f_code
    if code.co_name.startswith("<") or code.co_flags & _SUSPENDS or (function := _function_of(frame)) is None:
        return {}
    try:
        return declared_by(function)
    except TenonError as error:
        raise CheckError(Place(code.co_filename, code.co_firstlineno), str(error)) from error


def _function_of(frame: FrameType) -> FunctionType | None:
    """A frame knows its code but not its function, which is found by name or, more slowly, by its reference."""
    code = frame.f_code
    first, *path = code.co_qualname.split(".")
    found = frame.f_globals.get(first)
    for name in path:
        found = inspect.getattr_static(found, name, None)
    found = inspect.unwrap(found) if callable(found) else None
    if isinstance(found, FunctionType) and found.__code__ is code:
        return found
    return next((each for each in gc.get_referrers(code) if type(each) is FunctionType and each.__code__ is code), None)
