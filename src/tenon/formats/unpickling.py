"""Reads a pickle without running any of it.

`pickletools` splits it into instructions, and the machine here follows them. Python's own machine is not safe even
behind an allow-list: a file can make it set attributes on what is allowed, take any amount of memory, or overflow the
C stack.
"""

from __future__ import annotations

import argparse
import collections
import pickletools
import types
from collections.abc import Callable
from typing import Any

from tenon.formats import allowed
from tenon.formats.allowed import Maker, Scaffold, Unfinished, as_key
from tenon.formats.kinds import MAX_DEPTH
from tenon.formats.source import FileError, Source

Instructions = list[tuple[str, Any]]

MOST_VALUES = 50_000_000
"""How many instructions a pickle may have, and how many values it may make, a shared one counting each time."""

_LITERALS = {
    *("INT", "LONG", "BININT", "BININT1", "BININT2", "LONG1", "LONG4", "BINFLOAT", "NONE"),
    *("BINUNICODE", "SHORT_BINUNICODE", "BINUNICODE8", "BINBYTES", "SHORT_BINBYTES", "BINBYTES8", "BYTEARRAY8"),
}
_FRESH: dict[str, Callable[[], Any]] = {
    **{"EMPTY_LIST": list, "EMPTY_DICT": dict, "EMPTY_TUPLE": tuple, "EMPTY_SET": set},
    **{"NEWTRUE": lambda: True, "NEWFALSE": lambda: False},
}
_TEXTUAL = {"STRING", "UNICODE", "FLOAT", "PUT", "GET", "PERSID", "INST"}
_OPCODES = {opcode.code.encode("latin1"): opcode for opcode in pickletools.opcodes}
_ATOMS = {str, int, float, bool, bytes, type(None)}
_COPIED = (str, bytes, bytearray, tuple, list, dict)
_AHEAD = 1 << 16


def instructions(source: Source) -> Instructions:
    """Return the names and arguments of the instructions in the pickle that comes next in `source`."""
    stream = _Stream(source)
    found: Instructions = []
    while len(found) < MOST_VALUES:
        opcode = _OPCODES.get(stream.read(1))
        if opcode is None or opcode.name in _TEXTUAL:
            raise source.damaged("its pickle has an instruction that is unknown, or of protocol 0")
        if opcode.name == "STOP":
            stream.close()
            return found
        try:
            if opcode.name == "GLOBAL":  # The library's reader would follow escapes in it.
                found.append(("GLOBAL", f"{stream.readline()[:-1].decode()}.{stream.readline()[:-1].decode()}"))
            else:
                found.append((opcode.name, opcode.arg and opcode.arg.reader(stream)))  # type: ignore[arg-type]
        except FileError:
            raise
        except ValueError as error:
            raise source.damaged(f"its pickle cannot be read: {error}") from None
    raise source.error(f"has a pickle of more than {MOST_VALUES} instructions")


class _Stream:
    """Reads a `Source` in small steps, from bytes that it takes ahead."""

    def __init__(self, source: Source) -> None:
        self._source, self._held, self._at = source, b"", 0

    def read(self, count: int) -> bytes:
        if self._at + count > len(self._held):
            self.close()
            self._held = self._source.take(max(count, min(_AHEAD, self._source.size - self._source.position)))
        self._at += count
        return self._held[self._at - count : self._at]

    def readline(self) -> bytes:
        line = b""
        while not line.endswith(b"\n"):
            if len(line) > 1000:
                raise ValueError("a name is too long")
            line += self.read(max(self._held.find(b"\n", self._at, self._at + 1000) + 1 - self._at, 1))
        return line

    def close(self) -> None:
        self._source.position -= len(self._held) - self._at
        self._held, self._at = b"", 0


class Machine:
    """Follows one pickle's instructions. `fetch` returns the storage that a persistent id stands for."""

    def __init__(self, source: Source, fetch: Callable[[Any], Any] | None = None) -> None:
        self.source, self._fetch = source, fetch
        self._stack: list[Any] = []
        self._marked: list[list[Any]] = []
        self._memo: dict[int, Any] = {}
        self._credit = 0

    def load(self, program: Instructions) -> Any:
        """Return the value that `program` makes, which holds only finished values, within the limits."""
        value = self.run(program)
        _Survey(self.source).measure(value, 0)
        return value

    def run(self, program: Instructions) -> Any:
        """Return the value that `program` makes, unchecked."""
        # Calls copy their arguments, and a pickle can pass the same large one again and again.
        self._credit = (1 << 20) + 16 * sum(len(each) if isinstance(each, _COPIED) else 1 for _, each in program)
        with self.source.understanding("its pickle"):
            for name, argument in program:
                if name in _LITERALS:
                    self._stack.append(argument)
                else:
                    self._step(name, argument)
            return self._stack.pop()

    def find(self, name: str) -> Any:
        """Return what stands for a class or function."""
        return allowed.find(self.source, name)

    def call(self, maker: Any, arguments: Any) -> Any:
        """Return the result of a call."""
        if not (isinstance(maker, Maker) and isinstance(arguments, tuple)):
            raise TypeError(f"it calls {type(maker).__name__} with {type(arguments).__name__}")
        self._charge(arguments)
        return maker.function(self.source, *arguments)

    def build(self, target: Any, state: Any) -> Any:
        """Return `target` with its state."""
        self._charge(state if isinstance(state, tuple) else (state,))
        if isinstance(target, Unfinished):
            target.value = target.finish(state)
            return target.value
        if isinstance(target, collections.OrderedDict | argparse.Namespace | types.SimpleNamespace):
            return allowed.with_attributes(target, state)
        raise TypeError(f"it sets the state of {type(target).__name__}")

    def fill(self, target: Any, items: list[Any], kind: type) -> None:
        """Add `items` to `target`, which should be a `kind`. For a dict, they are keys and values in turn."""
        if kind is dict and isinstance(target, dict):
            for key, value in zip(items[::2], items[1::2], strict=True):
                target[as_key(key)] = value
        elif kind is set and isinstance(target, set):
            target.update(map(as_key, items))
        elif kind is list and isinstance(target, list | collections.deque):
            target.extend(items)
        else:
            raise TypeError(f"it takes {type(target).__name__} for a {kind.__name__}")

    def _step(self, name: str, argument: Any) -> None:
        stack = self._stack
        match name:
            case "BINPUT" | "LONG_BINPUT" | "MEMOIZE":
                self._memo[len(self._memo) if argument is None else argument] = stack[-1]
            case "BINGET" | "LONG_BINGET":
                value = self._memo[argument]
                stack.append(value.value if type(value) is Unfinished and value.value is not None else value)
            case "MARK":
                self._marked.append(stack)
                self._stack = []
            case "TUPLE" | "FROZENSET":
                items = self._since_mark()
                self._stack.append(tuple(items) if name == "TUPLE" else frozenset(map(as_key, items)))
            case "TUPLE1" | "TUPLE2" | "TUPLE3":
                stack.append(tuple(self._popped(int(name[-1]))))
            case "REDUCE" | "NEWOBJ":
                stack.append(self.call(*self._popped(2)))
            case _ if name in _FRESH:
                stack.append(_FRESH[name]())
            case "BINPERSID" if self._fetch:
                stack.append(self._fetch(stack.pop()))
            case "SETITEMS" | "APPENDS" | "ADDITEMS":
                items = self._since_mark()
                self.fill(self._stack[-1], items, {"SETITEMS": dict, "APPENDS": list, "ADDITEMS": set}[name])
            case "SETITEM" | "APPEND":
                items = self._popped(2 if name == "SETITEM" else 1)
                self.fill(stack[-1], items, dict if name == "SETITEM" else list)
            case "BUILD":
                stack.append(self.build(*self._popped(2)))
            case "GLOBAL" | "STACK_GLOBAL":
                stack.append(self.find(".".join(self._popped(2)) if argument is None else argument))
            case "SHORT_BINSTRING" | "BINSTRING":
                stack.append(self._old_string(argument.encode("latin1")))
            case "POP":
                stack.pop()
            case "PROTO" | "FRAME":
                pass
            case _:
                raise ValueError(f"it has the instruction {name}, which no checkpoint needs")

    def _since_mark(self) -> list[Any]:
        items, self._stack = self._stack, self._marked.pop()
        return items

    def _popped(self, count: int) -> list[Any]:
        return [self._stack.pop() for _ in range(count)][::-1]

    def _old_string(self, content: bytes) -> str | bytes:
        """Python 2 had one type for text and bytes."""
        try:
            return content if self.source.encoding[0] == "bytes" else content.decode(*self.source.encoding)
        except UnicodeDecodeError:
            return content

    def _charge(self, arguments: tuple[Any, ...]) -> None:
        self._credit -= len(arguments) + sum(len(each) for each in arguments if isinstance(each, _COPIED))
        if self._credit < 0:
            raise ValueError("it copies the same values over and over")


class _Survey:
    """Holds a loaded value to the limits, visiting each shared part once."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._seen: dict[int, tuple[int, int]] = {}

    def measure(self, value: Any, depth: int) -> tuple[int, int]:
        """Return the number of values in `value`, and of the levels below it."""
        if isinstance(value, Scaffold):
            what = getattr(value, "name", "a bare storage or an unfinished object")
            raise self._source.error(f"holds {what} as a value, and only data is loaded")
        if id(value) not in self._seen and depth <= MAX_DEPTH:
            parts = allowed.children(value)
            sizes = [self.measure(part, depth + 1) for part in parts if type(part) not in _ATOMS]
            height = max((levels + 1 for _, levels in sizes), default=int(len(parts) > 0))
            self._seen[id(value)] = len(parts) + sum(count for count, _ in sizes), height
        count, height = self._seen.get(id(value), (0, 0))
        if depth + height > MAX_DEPTH:
            raise self._source.error(f"holds a value that contains itself, or is nested more than {MAX_DEPTH} deep")
        if count > MOST_VALUES:
            raise self._source.error(f"holds more than {MOST_VALUES} values")
        return count, height
