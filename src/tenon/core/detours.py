"""The one hook by which an operator's call leaves its usual path: for another layout, for autocast, or for "meta".

Looking at each call's arguments would tax small operations, so the registry looks only while there are `reasons`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

Detour: TypeAlias = Callable[[str, Callable[..., Any], tuple[Any, ...], dict[str, Any]], Any]
"""Takes over a call, given the operator's name, its body and its arguments."""

reasons: set[object] = set()
"""A token for each live thing that may need a detour: a tensor that is not plain, or a thread in a special mode."""

makers: dict[str, Callable[..., Any]] = {}
"""How dense operators make a sparse result: from "entries", or of "zeros". `tenon.sparse` fills this in."""


class Reason:
    """Keeps operators looking for detours for as long as it lives."""

    _reasons = reasons  # The module's names may be gone when the last one dies.

    def __init__(self) -> None:
        self._reasons.add(id(self))

    def __del__(self) -> None:
        self._reasons.discard(id(self))

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return type(self), ()  # A copy needs a token of its own.


def flat(arguments: Sequence[Any]) -> Iterator[Any]:
    """Yield the arguments, and in place of a list or tuple its items."""
    for argument in arguments:
        yield from argument if isinstance(argument, tuple | list) else [argument]
