"""Reads an operator's settings from Python values or from the strings in a saved symbol, and writes those strings.

The annotation of a setting chooses its parser. Text is matched and converted, never evaluated.
"""

from __future__ import annotations

import re
import types
import typing
from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from tenon.core.dtypes import DType
from tenon.mx.base import MXNetError, as_dtype
from tenon.mx.context import Context

Parser = Callable[[Any], Any]

_TRUTHS = {"true": True, "1": True, "false": False, "0": False}


def parser_for(annotation: Any) -> tuple[Parser, str]:
    """Return the function that reads a setting of this type, and the words for what it accepts.

    The types are `int`, `float`, `bool`, `str`, `DType`, `Context`, a `Literal` of strings, `tuple[T, ...]` and
    `T | None`. The function raises `ValueError` or `TypeError` for anything else.
    """
    origin, members = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is Literal:
        return lambda value: members[members.index(value)], f"one of {', '.join(map(repr, members))}"
    if origin is tuple:
        item, words = parser_for(members[0])
        return lambda value: tuple(map(item, _items(value))), f"a tuple in which each is {words}"
    if origin in (types.UnionType, typing.Union):
        (present,) = (member for member in members if member is not type(None))
        inner, words = parser_for(present)
        return lambda value: None if is_none(value) else inner(value), f"{words} or None"
    return _PLAIN[annotation]


def is_none(value: Any) -> bool:
    """Return whether `value` is None, or the text for it."""
    return value is None or (isinstance(value, str) and value.strip() == "None")


def as_text(value: Any) -> str:
    """Return a setting as MXNet spells it in a saved symbol."""
    if isinstance(value, np.ndarray | range):
        value = tuple(value)
    if isinstance(value, tuple | list):
        inside = ", ".join(map(as_text, value))
        return f"[{inside}]" if isinstance(value, list) else f"({inside}{',' * (len(value) == 1)})"
    if isinstance(value, DType | np.dtype | type):
        return as_dtype(value)._numpy.name
    return str(value)


def _items(value: Any) -> Any:
    if not isinstance(value, str):
        return value if np.iterable(value) else (value,)
    text = value.strip()
    if text[:1] + text[-1:] in ("()", "[]"):
        text = text[1:-1].strip().removesuffix(",")
    return text.split(",") if text else ()


def _int(value: Any) -> int:
    if isinstance(value, str):
        return int(value.strip().removesuffix("L"))  # Python 2 wrote its long integers so.
    if value != int(value):
        raise ValueError
    return int(value)


def _bool(value: Any) -> bool:
    return _TRUTHS[str(value).strip().lower()]


def _dtype(value: Any) -> DType:
    try:
        return as_dtype(value)
    except MXNetError:
        raise ValueError from None


def _context(value: Any) -> Context | None:
    if isinstance(value, Context) or value == "":
        return value or None
    match = re.fullmatch(r"(cpu|gpu|cpu_pinned|cpu_shared)(?:\((\d+)\))?", value)
    if match is None:
        raise ValueError
    return Context(match[1], int(match[2] or 0))


_PLAIN: dict[Any, tuple[Parser, str]] = {
    int: (_int, "an integer"),
    float: (float, "a number"),
    bool: (_bool, "True or False"),
    str: (as_text, "a string"),
    DType: (_dtype, "a dtype"),
    Context: (_context, "a context"),
}
