"""What stands for the names of NumPy and of Python's library in a file.

NumPy's own `__setstate__` methods trust their input, so none is called.
"""

from __future__ import annotations

import argparse
import collections
import datetime
import functools
import math
import pathlib
import re
import types
from typing import Any

import numpy as np

from tenon.formats.allowed import ALLOWED, Maker, Unfinished, admit, as_key
from tenon.formats.blocks import checked_shape
from tenon.formats.source import Source, one_line


@admit("numpy.dtype")
def _numpy_dtype(source: Source, code: str, align: int = False, copy: int = True) -> Unfinished:
    def finish(state: Any) -> np.dtype[Any]:
        match state:
            case (int(), str("<" | ">" | "|" | "=" as order), None, None, None, *_):
                return np.dtype(order + code)
        raise TypeError("a NumPy dtype has an unknown state")

    if not re.fullmatch(r"[biufcSU]\d{1,6}", code):
        raise source.error(f"holds a NumPy array of dtype {one_line(code)}; only numbers and strings are read")
    return Unfinished(finish)


@admit("numpy._core.numeric._frombuffer")
def array_of(source: Source, content: bytes | bytearray | str, dtype: np.dtype, shape: tuple, order: str) -> np.ndarray:
    """Return a NumPy array of numbers or strings with a copy of `content`."""
    content = content.encode(*source.encoding) if isinstance(content, str) else content  # From Python 2.
    if math.prod(checked_shape(source, shape)) * dtype.itemsize != len(content) or order not in ("C", "F"):
        raise ValueError(f"a NumPy array of shape {shape} has {len(content)} bytes")
    array = np.ndarray(shape, dtype, bytearray(content), order="F" if order == "F" else "C")
    if dtype.kind == "U" and np.frombuffer(content, f"{dtype.byteorder}u4").max(initial=0) > 0x10FFFF:
        raise ValueError("a NumPy string is not Unicode")
    return (
        np.asarray(array.view(np.uint8) != 0)
        if dtype.kind == "b"
        else array.astype(dtype.newbyteorder("="), copy=False)
    )


@admit("numpy._core.multiarray._reconstruct")
def _blank_array(source: Source, kind: Maker, shape: tuple, code: bytes | str) -> Unfinished:
    def finish(state: Any) -> np.ndarray:
        match state:
            case (int(), tuple(shape), np.dtype() as dtype, int(is_fortran), bytes(content) | str(content)):
                return array_of(source, content, dtype, shape, "F" if is_fortran else "C")
        raise TypeError("a NumPy array has an unknown state")

    return Unfinished(finish)


@admit("numpy._core.multiarray.scalar")
def _scalar(source: Source, dtype: np.dtype, content: bytes | str = b"") -> Any:
    return array_of(source, content, dtype, (), "C")[()] if dtype.itemsize else dtype.type()


@admit("collections.OrderedDict")
def _ordered_dict(source: Source, pairs: list | tuple = ()) -> collections.OrderedDict:
    if not all(isinstance(pair, list | tuple) for pair in pairs):
        raise TypeError("OrderedDict takes pairs")
    return collections.OrderedDict((as_key(key), value) for key, value in pairs)


@admit("collections.Counter")
def _counter(source: Source, counts: dict | None = None) -> collections.Counter:
    return collections.Counter(counts)


@admit("collections.defaultdict")
def _default_dict(source: Source, factory: Maker | None = None) -> collections.defaultdict:
    factories = {f"builtins.{kind.__name__}": kind for kind in (int, float, str, list, dict, set)}
    return collections.defaultdict(factories[factory.name] if factory else None)


@admit("collections.deque")
def _deque(source: Source, items: list | tuple = (), most: int | None = None) -> collections.deque:
    return collections.deque(items, most)


@admit("builtins.str", "builtins.unicode", "torch.torch_version.TorchVersion")
def _text(source: Source, text: str = "") -> str:
    return text


@admit("_codecs.encode", "builtins.bytes")
def _bytes(source: Source, text: str = "", encoding: str = "latin1") -> bytes:
    if encoding not in ("latin1", "latin-1"):
        raise ValueError("bytes are not in Latin-1")
    return text.encode("latin1")


@admit("builtins.bytearray")
def _bytearray(source: Source, content: bytes | str = b"", encoding: str = "latin1") -> bytearray:
    return bytearray(_bytes(source, content, encoding) if isinstance(content, str) else content)


@admit("pathlib.PosixPath", "pathlib.PurePosixPath", "pathlib.Path")
def _path(source: Source, *parts: str) -> pathlib.Path:
    return pathlib.Path(*parts)


@admit("pathlib.WindowsPath", "pathlib.PureWindowsPath")
def _windows_path(source: Source, *parts: str) -> pathlib.PureWindowsPath:
    return pathlib.PureWindowsPath(*parts)


@admit("datetime.date")
def _date(source: Source, state: bytes) -> datetime.date:
    return datetime.date(state).replace()  # type: ignore[call-arg, arg-type]  # `replace` checks the fields.


@admit("datetime.datetime")
def _datetime(source: Source, state: bytes, zone: datetime.timezone | None = None) -> datetime.datetime:
    return datetime.datetime(state, zone).replace()  # type: ignore[call-arg, arg-type]


@admit("datetime.timezone")
def _zone(source: Source, offset: datetime.timedelta, name: str | None = None) -> datetime.timezone:
    return datetime.timezone(offset) if name is None else datetime.timezone(offset, name)


def _of_numbers(kind: type, source: Source, *numbers: int | float | None) -> Any:
    return kind(*numbers)


def _of_keys(kind: type, source: Source, items: list | tuple = ()) -> Any:
    return kind(map(as_key, items))


def _empty(kind: type, source: Source) -> Any:
    return kind()


for _stand_in, _classes in (
    (_of_numbers, (int, float, complex, range, slice, datetime.timedelta)),
    (_of_keys, (set, frozenset)),
    (_empty, (list, dict, argparse.Namespace, types.SimpleNamespace)),
):
    for _class in _classes:
        admit(f"{_class.__module__}.{_class.__name__}")(functools.partial(_stand_in, _class))
ALLOWED.update({"builtins.xrange": ALLOWED["builtins.range"], "builtins.long": ALLOWED["builtins.int"]})
