"""Reads from a function's bytecode which outside values it can reach.

`self.layers[0].bias` is a chain: a root name and then steps. What a chain ends on may be used in any way, and an
attribute of anything else (a loop variable, the result of a call) is loose: it could be read from any such object.
"""

from __future__ import annotations

import dis
import functools
import inspect
import sys
from types import CodeType
from typing import Any, NamedTuple

NEWEST_PYTHON = (3, 15)
"""The last whose instructions have been checked against these lists. `docs/contributing.md` says how to raise it."""

_ATTRIBUTE_OPERATIONS = {"LOAD_ATTR", "LOAD_METHOD", "STORE_ATTR", "DELETE_ATTR"}
_LOOSE_OPERATIONS = {*_ATTRIBUTE_OPERATIONS, "LOAD_SUPER_ATTR", "IMPORT_FROM"}
_CONSTANT_OPERATIONS = {"LOAD_CONST", "LOAD_SMALL_INT", "LOAD_COMMON_CONSTANT"}
_GLOBAL_OPERATIONS = {"LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS", "STORE_GLOBAL", "DELETE_GLOBAL"}
_OUTSIDE_STORES = {"STORE_ATTR", "STORE_GLOBAL", "STORE_DEREF"}
_SCAFFOLDING = {"EXTENDED_ARG", "PUSH_NULL", "PRECALL"}
_LOOKUPS = {"getattr", "hasattr"}
_REFLECTION = {*_LOOKUPS, "setattr", "delattr", "vars", "dir", "__dict__", "attrgetter", "__getattribute__"}


class Item(NamedTuple):
    """A step by a constant subscript. A step by attribute is its name."""

    key: Any


class Chain(NamedTuple):
    """A root name, whose scope is "global", "local" or "module", and the steps taken from it."""

    scope: str
    root: str
    steps: tuple[str | Item, ...]


class Reads(NamedTuple):
    """All that one function's own code can reach."""

    chains: tuple[Chain, ...]
    loose: frozenset[str]
    is_reflective: bool
    """Whether it can read attributes by names that are not in its code."""
    mentions: dict[str, int]
    """The first line on which each name or string occurs."""
    stores: dict[str, int]
    """The first line on which each attribute, global or nonlocal is assigned."""


def why_unreadable() -> str | None:
    """Return why this Python's bytecode cannot be trusted to show every read, if it cannot."""
    if sys.implementation.name == "cpython" and sys.version_info[:2] <= NEWEST_PYTHON:
        return None
    return "this release of Tenon can guard only the bytecode of CPython up to {}.{}".format(*NEWEST_PYTHON)


@functools.lru_cache(maxsize=4096)
def reads_of(code: CodeType) -> Reads:
    """Return what `code` reads."""
    cursor = _Cursor(code)
    chains = [Chain("local", name, ()) for name in _lent_to_classes(code)]
    loose: set[str] = set()
    is_reflective = False
    while instruction := cursor.peek():
        operation, name = instruction.opname, instruction.argval
        if found := cursor.lookup() or cursor.chains():
            chains += found
            is_reflective |= not _REFLECTION.isdisjoint((found[-1].root, *found[-1].steps))
            continue
        cursor.position += 1
        if operation in _LOOSE_OPERATIONS:
            loose.add(name)
        elif operation == "IMPORT_NAME":
            chains.append(Chain("module", name, ()))
        is_reflective |= operation == "MATCH_CLASS"

    is_reflective |= not _REFLECTION.isdisjoint(loose)
    stores = [instruction for instruction in cursor.instructions if instruction.opname in _OUTSIDE_STORES]
    return Reads(
        tuple(dict.fromkeys(chains)), frozenset(loose), is_reflective, _lines(cursor.instructions), _lines(stores)
    )


class _Cursor:
    """A place in a function's instructions. Each method takes a pattern that starts there, or takes nothing."""

    def __init__(self, code: CodeType) -> None:
        self.instructions: list[dis.Instruction] = []
        self._joins: set[int] = set()
        for instruction in dis.get_instructions(code):
            if instruction.is_jump_target:
                self._joins.add(len(self.instructions))
            if instruction.opname not in _SCAFFOLDING:
                self.instructions.append(instruction)
        stores = (step for step in self.instructions if step.opname.startswith(("STORE_FAST", "STORE_DEREF")))
        self._rebound = {name for step in stores for name in _names(step)}
        self.position = 0

    def peek(self) -> dis.Instruction | None:
        return self.instructions[self.position] if self.position < len(self.instructions) else None

    def chains(self) -> list[Chain]:
        """Take a name and the steps from it. Newer Pythons load two names at once, and so may give two chains."""
        instruction = self.instructions[self.position]
        is_global = instruction.opname in _GLOBAL_OPERATIONS
        if not (is_global or "LOAD_FAST" in instruction.opname or instruction.opname == "LOAD_DEREF"):
            return []
        self.position += 1
        *others, name = _names(instruction)
        # A local that is assigned again may hold something else by the time that its steps are taken.
        steps = tuple(iter(self._step, None)) if is_global or name not in self._rebound else ()
        last = Chain("global" if is_global else "local", name, steps)
        return [*(Chain("local", other, ()) for other in others), last]

    def lookup(self) -> list[Chain]:
        """Take `getattr(chain, "name", constant)` or `hasattr(chain, "name")`, which is one more step of the chain."""
        start, instruction = self.position, self.instructions[self.position]
        if instruction.opname == "LOAD_GLOBAL" and instruction.argval in _LOOKUPS:
            self.position += 1
            found = self.chains()
            for count in (1, 2) if len(found) == 1 and found[0].root not in self._rebound else ():
                *constants, call = self._straight(count + 1) or [instruction]
                is_call = (call.opname, call.arg) == ("CALL", count + 1)
                if is_call and all(step.opname in _CONSTANT_OPERATIONS for step in constants):
                    self.position += count + 1
                    return [found[0]._replace(steps=(*found[0].steps, str(constants[0].argval)))]
        self.position = start
        return []

    def _step(self) -> str | Item | None:
        if self.instructions[self.position - 1].opname.startswith(("STORE_ATTR", "STORE_GLOBAL", "DELETE")):
            return None
        match self._straight(1), self._straight(2):
            case [instruction], _ if instruction.opname in _ATTRIBUTE_OPERATIONS:
                self.position += 1
                return instruction.argval
            case _, [key, subscript] if key.opname in _CONSTANT_OPERATIONS and type(key.argval) in (int, str):
                if subscript.opname == "BINARY_SUBSCR" or (subscript.opname, subscript.argrepr) == ("BINARY_OP", "[]"):
                    self.position += 2
                    return Item(key.argval)
        return None

    def _straight(self, count: int) -> list[dis.Instruction]:
        """Return the next `count` instructions, or none if a jump leads in among them."""
        span = range(self.position, self.position + count)
        is_straight = span.stop <= len(self.instructions) and self._joins.isdisjoint(span)
        return self.instructions[span.start : span.stop] if is_straight else []


def _lent_to_classes(code: CodeType) -> list[str]:
    """Return the variables of `code` that its class bodies read, since their own frames do not show them."""
    inner = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return [name for body in inner if not body.co_flags & inspect.CO_OPTIMIZED for name in body.co_freevars]


def _names(instruction: dis.Instruction) -> tuple[Any, ...]:
    return instruction.argval if isinstance(instruction.argval, tuple) else (instruction.argval,)


def _lines(instructions: list[dis.Instruction]) -> dict[str, int]:
    return {
        name: line
        for instruction in reversed(instructions)
        if (line := instruction.positions and instruction.positions.lineno)
        for name in _names(instruction)
        if isinstance(name, str)
    }
