"""Lays the registry out as `mx.nd` and `mx.sym` have it: the top level, `op`, `_internal`, `contrib` and the rest."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Sequence
from types import MethodType, ModuleType
from typing import Any, TypeAlias

from tenon.mx.base import MXNetError
from tenon.mx.registry import Operator, Settings, all_front_ends, all_operators

Apply: TypeAlias = Callable[[Operator, str, tuple[Any, ...], dict[str, Any]], Any]
"""Applies an operator, which was called by this name, to these positional and keyword arguments."""

_PREFIXED = ("contrib", "image", "linalg", "random", "sparse")


def populate(module_name: str, apply: Apply) -> None:
    """Give a module every operator and front end that it does not define itself, and the namespaces under it."""
    top = sys.modules[module_name]
    spaces = {"": top}
    for title in ("op", "_internal", *_PREFIXED):
        spaces[title] = ModuleType(f"{module_name}.{title}", f"MXNet's `{title}` operators.")
        sys.modules[spaces[title].__name__] = vars(top)[title] = spaces[title]
    own = set(vars(top))

    def place(title: str, name: str, function: Any) -> None:
        if title or name not in own:
            setattr(spaces[title], name, function)

    for spelling, operator in all_operators().items():
        function = _function(operator, spelling, apply)
        for title in ("_internal",) if spelling.startswith("_") else ("", "op"):
            place(title, spelling, function)
        title, _, name = spelling[1:].partition("_")
        if spelling.startswith("_") and title in _PREFIXED:
            place(title, name, _function(operator, name, apply))
    for path, front_end in all_front_ends().items():
        title, _, name = path.rpartition(".")
        place(title, name, MethodType(front_end, top))


def _function(operator: Operator, name: str, apply: Apply) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        return apply(operator, name, args, kwargs)

    call.__name__ = call.__qualname__ = name
    call.__doc__ = operator.body.__doc__
    return call


def sort_arguments(
    operator: Operator, kind: type, args: Sequence[Any], kwargs: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Any], Settings]:
    """Return a call's inputs by name, its settings as they were given, and all its settings parsed.

    Inputs are instances of `kind`. Each that the operator needs is listed, in order, with None if it was left out.
    """
    slots = operator.input_slots
    if operator.is_variadic:
        listed = list(args[0] if len(args) == 1 and isinstance(args[0], list | tuple) else args)
        named = {key: value for key, value in kwargs.items() if isinstance(value, kind)}
        given = {key: value for key, value in kwargs.items() if key not in named}
        if operator.counts_inputs:
            given.setdefault("num_args", len(listed) + len(named))
    else:
        listed, given = [], kwargs
        named = dict(zip(slots, args, strict=False))
        if len(args) > len(slots):
            if len(args) > len(slots) + len(operator.parsers):
                raise MXNetError(f"{len(args)} positional arguments are too many")
            given = dict(zip(operator.parsers, args[len(slots) :], strict=False)) | kwargs
        if kwargs:
            if twice := kwargs.keys() & [*slots, *operator.parsers][: len(args)]:
                raise MXNetError(f"{min(twice)} is given both by position and by name")
            named |= {key: value for key, value in kwargs.items() if key in slots or isinstance(value, kind)}
            given = {key: value for key, value in given.items() if key not in named}

    settings = operator.parse(given)
    names = operator.input_names(settings, len(listed) + len(named))
    if operator.is_variadic:
        if operator.inputs is None and not named.keys() <= set(names):  # Such inputs go in order, whatever their names.
            listed, named = [*listed, *named.values()], {}
        if len(listed) > len(names) or not (names or operator.inputs):
            raise MXNetError(f"got {len(listed)} inputs, but takes {len(names) or 'at least 1'}")
        named |= zip(names, listed, strict=False)
    elif operator.only_if:
        named = _closed_up(named, names, slots[: len(args)])
    for key, value in named.items():
        if value is not None and key not in names:
            raise MXNetError(f"with these parameters there is no input {key}; the inputs are {', '.join(names)}")
        if value is not None and not isinstance(value, kind):
            raise MXNetError(f"{key} must be of type {kind.__name__}, but is of type {type(value).__name__}")
    return {name: named.get(name) for name in names}, given, settings


def _closed_up(named: dict[str, Any], names: Sequence[str], by_position: Sequence[str]) -> dict[str, Any]:
    """Inputs that come by position skip the optional ones that are absent: the third may be the fourth slot's."""
    values = [named[slot] for slot in by_position if named[slot] is not None]
    if len(values) > len(names) or all(named[slot] is None or slot in names for slot in by_position):
        return named
    return {key: named[key] for key in named if key not in by_position} | dict(zip(names, values, strict=False))


@functools.cache
def operator_named(name: str) -> Operator:
    """Return the operator that has this spelling."""
    return all_operators()[name]
