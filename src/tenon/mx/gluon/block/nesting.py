"""Blocks take and return arrays in nested lists, with None for one that is left out. Graphs have a flat row of them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any


def leaves(nested: Any) -> list[Any]:
    """Return everything in `nested` that is not a list, a tuple or None, in order."""
    if isinstance(nested, list | tuple):
        return [leaf for item in nested for leaf in leaves(item)]
    return [] if nested is None else [nested]


def outline(nested: Any) -> Any:
    """Return the nesting alone, which can be hashed."""
    if isinstance(nested, list | tuple):
        return list if isinstance(nested, list) else tuple, tuple(map(outline, nested))
    return None if nested is None else ...


def refill(form: Any, items: Iterator[Any]) -> Any:
    """Return `items`, nested as in an `outline`."""
    if isinstance(form, tuple):
        kind, parts = form
        return kind([refill(part, items) for part in parts])
    return None if form is None else next(items)
