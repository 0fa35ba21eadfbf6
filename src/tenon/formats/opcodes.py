"""Splits a pickle into instructions, each a name and an argument. Those that differ only in width share a name.

`pickletools` does the same, but at a third of the speed, and takes a length in the file on trust.
"""

from __future__ import annotations

import functools
import pickle
import struct
from collections.abc import Callable
from typing import Any, NamedTuple

from tenon.formats.source import Source

MOST_VALUES = 50_000_000
"""How many instructions a pickle may have, and how many values it may make, a shared one counting each time."""

_FIRST_TAKE = 1 << 8
_LONGEST_NAME = 1000


def _by_code(table: dict[str, Any]) -> dict[int, Any]:
    return {getattr(pickle, name)[0]: entry for name, entry in table.items()}


_AS_NAMED = "MARK TUPLE BINPERSID SETITEMS APPENDS ADDITEMS FROZENSET BUILD POP EMPTY_LIST EMPTY_DICT EMPTY_SET"
_BARE = _by_code(
    {
        **{name: (name, None) for name in _AS_NAMED.split()},
        **{"NONE": ("PUSH", None), "NEWTRUE": ("PUSH", True), "NEWFALSE": ("PUSH", False), "EMPTY_TUPLE": ("PUSH", ())},
        **{"TUPLE1": ("TUPLE", 1), "TUPLE2": ("TUPLE", 2), "TUPLE3": ("TUPLE", 3), "MEMOIZE": ("PUT", None)},
        **{"SETITEM": ("SETITEM", 2), "APPEND": ("APPEND", 1), "STACK_GLOBAL": ("GLOBAL", None)},
        **{"REDUCE": ("CALL", None), "NEWOBJ": ("CALL", None)},
    }
)

_text = functools.partial(str, encoding="utf-8", errors="surrogatepass")
_long = functools.partial(int.from_bytes, byteorder="little", signed=True)
_LAYOUTS: dict[str, tuple[str, str, Callable[[bytes], Any] | None]] = {
    # A number follows. If there is a function, that many bytes follow too, and it makes the argument of them.
    **{"BININT1": ("PUSH", "B", None), "BININT2": ("PUSH", "<H", None), "BININT": ("PUSH", "<i", None)},
    **{"BINFLOAT": ("PUSH", ">d", None), "LONG1": ("PUSH", "B", _long), "LONG4": ("PUSH", "<I", _long)},
    **{"BINPUT": ("PUT", "B", None), "LONG_BINPUT": ("PUT", "<I", None), "PROTO": ("PROTO", "B", None)},
    **{"BINGET": ("GET", "B", None), "LONG_BINGET": ("GET", "<I", None), "FRAME": ("FRAME", "<Q", None)},
    **{"SHORT_BINUNICODE": ("PUSH", "B", _text), "BINUNICODE": ("PUSH", "<I", _text)},
    **{"SHORT_BINBYTES": ("PUSH", "B", bytes), "BINBYTES": ("PUSH", "<I", bytes), "BINBYTES8": ("PUSH", "<Q", bytes)},
    **{"SHORT_BINSTRING": ("STRING", "B", bytes), "BINSTRING": ("STRING", "<I", bytes)},
    **{"BINUNICODE8": ("PUSH", "<Q", _text), "BYTEARRAY8": ("PUSH", "<Q", bytearray)},
}
_NUMBERED = _by_code({key: (name, struct.Struct(form), make) for key, (name, form, make) in _LAYOUTS.items()})


class Program(NamedTuple):
    """A pickle's instructions, and its size in bytes."""

    instructions: list[tuple[str, Any]]
    size: int


def read_program(source: Source) -> Program:
    """Return the pickle that comes next in `source`. Its length is not known until its end is met."""
    found: list[tuple[str, Any]] = []
    start, wanted = source.position, _FIRST_TAKE
    while True:
        data = source.peek(wanted)
        try:
            used, needed = _split(data, found)
        except ValueError as error:
            raise source.damaged(f"its pickle cannot be read: {error}") from None
        source.skip(used)
        if len(found) > MOST_VALUES:
            raise source.error(f"has a pickle of more than {MOST_VALUES} instructions")
        if not needed:
            return Program(found, source.position - start)
        source.require(source.position + needed)
        wanted = max(needed, min(8 * wanted, 1 << 20))


def _split(data: bytes, found: list[tuple[str, Any]]) -> tuple[int, int]:
    """Add the whole instructions in `data` to `found`. Return their size, and the least that the next one needs."""
    at, size = 0, len(data)
    while at < size:
        code, end = data[at], at + 1
        if instruction := _BARE.get(code):
            found.append(instruction)
        elif code in _NUMBERED:
            name, layout, make = _NUMBERED[code]
            if (end := end + layout.size) > size:
                return at, end - at
            (argument,) = layout.unpack_from(data, at + 1)
            if make:
                if (end := end + argument) > size:
                    return at, end - at
                argument = make(data[end - argument : end])
            found.append((name, argument))
        elif code == pickle.STOP[0]:
            return end, 0
        elif code in (pickle.GLOBAL[0], pickle.INT[0], pickle.LONG[0]):  # Python 2 wrote large ints as lines of text.
            count = 2 if code == pickle.GLOBAL[0] else 1
            *lines, _ = data[end : end + _LONGEST_NAME].split(b"\n", count)
            if len(lines) < count:
                if size - end >= _LONGEST_NAME:
                    raise ValueError("a name is too long")
                return at, size - at + 1
            text = b".".join(lines).decode()
            found.append(("GLOBAL", text) if count == 2 else ("PUSH", int(text.removesuffix("L"))))
            end += sum(map(len, lines)) + count
        else:
            raise ValueError("it has an instruction that no checkpoint needs, or is of protocol 0")
        at = end
    return at, 1
