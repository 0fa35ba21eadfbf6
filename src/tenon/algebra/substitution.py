"""Copies a structure with the numbers of one kind replaced, wherever they lie in it."""

from __future__ import annotations

import dataclasses
import functools
import operator
from collections.abc import Callable, Sequence
from types import MethodType
from typing import Any, TypeVar

_Thing = TypeVar("_Thing")

_Parts = Callable[[Any], Sequence[Any]]
_Rebuild = Callable[[Any, list[Any]], Any]

_BUILT_IN: dict[type, tuple[_Parts, _Rebuild]] = {
    dict: (lambda x: [*x, *x.values()], lambda x, parts: dict(zip(parts[: len(x)], parts[len(x) :], strict=True))),
    slice: (lambda x: (x.start, x.stop, x.step), lambda _, parts: slice(*parts)),
    MethodType: (lambda x: (x.__func__, x.__self__), lambda _, parts: MethodType(*parts)),
    functools.partial: (
        lambda x: (x.keywords, x.func, *x.args),
        lambda _, parts: functools.partial(parts[1], *parts[2:], **parts[0]),
    ),
}


class Substitution:
    """Gives `replace(number)` for each number of one `kind` in containers, dataclasses and partial functions.

    What holds none is returned as it is. An object that is met twice is copied once, so a graph stays a graph.
    """

    def __init__(self, kind: type, replace: Callable[[Any], Any]) -> None:
        self._kind, self._replace = kind, replace
        self._copies: dict[int, tuple[Any, Any]] = {}
        """By id: each original, which keeps that id its own, and its copy."""

    def __call__(self, thing: _Thing) -> _Thing:
        """Return `thing` with its numbers replaced."""
        kind: Any = type(thing)
        if kind is self._kind:
            return self._replace(thing)
        if (anatomy := _anatomy_of(kind)) is None:
            return thing
        if (known := self._copies.get(id(thing))) is None:
            old = anatomy[0](thing)
            new = [part if type(part) is int else self(part) for part in old]
            is_same = all(map(operator.is_, old, new))
            known = self._copies[id(thing)] = thing, thing if is_same else anatomy[1](thing, new)
        return known[1]


@functools.lru_cache(maxsize=1024)
def _anatomy_of(kind: Any) -> tuple[_Parts, _Rebuild] | None:
    """Return how to take an object apart and make another like it, or None if it has no parts."""
    if issubclass(kind, tuple | list | set | frozenset):
        make = getattr(kind, "_make", kind)
        return tuple, lambda _, parts: make(parts)
    if dataclasses.is_dataclass(kind):
        names = [field.name for field in dataclasses.fields(kind)]
        return lambda x: [getattr(x, name) for name in names], lambda x, parts: type(x)(*parts)
    return _BUILT_IN.get(kind)
