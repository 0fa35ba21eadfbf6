"""Reads a pickle without running any of it.

Python's own machine is not safe even behind an allow-list: a file can make it set attributes on what is allowed, take
any amount of memory, or overflow the C stack.
"""

from __future__ import annotations

import argparse
import collections
import types
from collections.abc import Callable
from typing import Any

from tenon.core.tensor import Tensor
from tenon.formats import allowed, resolving
from tenon.formats.allowed import Maker, Scaffold, Unfinished, as_key
from tenon.formats.kinds import MAX_DEPTH
from tenon.formats.opcodes import MOST_VALUES, Program
from tenon.formats.source import Source

_COPIED = (str, bytes, bytearray, tuple, list, dict)
_ATOMS = {str, int, float, bool, bytes, type(None), Tensor}
_FRESH: dict[str, Callable[[], Any]] = {"EMPTY_LIST": list, "EMPTY_DICT": dict, "EMPTY_SET": set}
_FILLED = {"SETITEMS": dict, "SETITEM": dict, "APPENDS": list, "APPEND": list, "ADDITEMS": set}


class Machine:
    """Follows one pickle's instructions. `fetch` returns the storage that a persistent id stands for."""

    def __init__(self, source: Source, fetch: Callable[[Any], Any] | None = None) -> None:
        self.source, self._fetch = source, fetch
        self._credit = 0

    def load(self, program: Program) -> Any:
        """Return the value that `program` makes, which holds only finished values, within the limits."""
        value = self.run(program)
        _Survey(self.source).measure(value, 0)
        return value

    def run(self, program: Program) -> Any:
        """Return the value that `program` makes, unchecked."""
        # Calls copy their arguments, and a pickle can pass the same large one again and again.
        self._credit = (1 << 20) + 16 * program.size
        stack: list[Any] = []
        marked: list[list[Any]] = []
        memo: dict[int, Any] = {}
        with self.source.understanding("its pickle"):
            for name, argument in program.instructions:  # The commonest come first.
                if name == "PUSH":
                    stack.append(argument)
                elif name == "PUT":
                    memo[len(memo) if argument is None else argument] = stack[-1]
                elif name == "GET":
                    value = memo[argument]
                    stack.append(value.value if type(value) is Unfinished and value.value is not None else value)
                elif name == "MARK":
                    marked.append(stack)
                    stack = []
                elif name == "TUPLE":
                    items, stack = (stack, marked.pop()) if argument is None else (_popped(stack, argument), stack)
                    stack.append(tuple(items))
                elif name == "CALL":
                    arguments = stack.pop()
                    stack[-1] = self.call(stack[-1], arguments)
                elif name == "BINPERSID" and self._fetch:
                    stack[-1] = self._fetch(stack[-1])
                elif name in _FILLED:
                    items, stack = (stack, marked.pop()) if argument is None else (_popped(stack, argument), stack)
                    self.fill(stack[-1], items, _FILLED[name])
                elif name == "FROZENSET":
                    items, stack = stack, marked.pop()
                    stack.append(frozenset(map(as_key, items)))
                else:
                    self._step(stack, name, argument)
            return stack.pop()

    def find(self, name: str) -> Any:
        """Return what stands for a class or function."""
        return resolving.find(self.source, name)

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

    def _step(self, stack: list[Any], name: str, argument: Any) -> None:
        match name:
            case _ if name in _FRESH:
                stack.append(_FRESH[name]())
            case "BUILD":
                stack.append(self.build(*_popped(stack, 2)))
            case "GLOBAL":
                stack.append(self.find(".".join(_popped(stack, 2)) if argument is None else argument))
            case "STRING":
                stack.append(self._old_string(argument))
            case "POP":
                stack.pop()
            case "PROTO" | "FRAME":
                pass
            case _:
                raise ValueError(f"it has the instruction {name} where no checkpoint needs it")

    def _old_string(self, content: bytes) -> str | bytes:
        """Python 2 had one type for text and bytes."""
        try:
            return content if self.source.encoding[0] == "bytes" else content.decode(*self.source.encoding)
        except UnicodeDecodeError:
            return content

    def _charge(self, arguments: tuple[Any, ...]) -> None:
        for each in arguments:
            self._credit -= len(each) + 1 if isinstance(each, _COPIED) else 1
        if self._credit < 0:
            raise ValueError("it copies the same values over and over")


def _popped(stack: list[Any], count: int) -> list[Any]:
    items = stack[-count:]
    if len(items) < count:
        raise ValueError("it takes more values than it has made")
    del stack[-count:]
    return items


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
