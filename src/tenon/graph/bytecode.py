"""Reads from a function's bytecode which outside values it can reach.

`self.layers[0].bias` is a chain: a root name and then steps. What a chain ends on may be used in any way, and an
attribute of anything else (a loop variable, the result of a call) is loose: it could be read from any such object.
"""

from __future__ import annotations

import dis
import functools
from types import CodeType
from typing import Any, NamedTuple

_ATTRIBUTE_OPERATIONS = {"LOAD_ATTR", "LOAD_METHOD", "STORE_ATTR", "DELETE_ATTR"}
_LOOSE_OPERATIONS = {*_ATTRIBUTE_OPERATIONS, "LOAD_SUPER_ATTR", "IMPORT_FROM"}
_CONSTANT_OPERATIONS = {"LOAD_CONST", "LOAD_SMALL_INT"}
_GLOBAL_OPERATIONS = {"LOAD_GLOBAL", "LOAD_NAME", "STORE_GLOBAL", "DELETE_GLOBAL"}
_REFLECTION = {"getattr", "hasattr", "setattr", "vars", "__dict__", "attrgetter", "__getattribute__"}


class Item(NamedTuple):
    """A step by a constant subscript. A step by attribute is its name."""

    key: Any


class Chain(NamedTuple):
    """A root name, which is "global", "local" or "module", and the steps taken from it."""

    scope: str
    root: str
    steps: tuple[str | Item, ...]


class Reads(NamedTuple):
    """All that one function's own code can reach."""

    chains: tuple[Chain, ...]
    loose: frozenset[str]
    is_reflective: bool
    """Whether it can read attributes by names that are not in its code."""


@functools.lru_cache(maxsize=4096)
def reads_of(code: CodeType) -> Reads:
    """Return what `code` reads."""
    instructions = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    stores = (step for step in instructions if step.opname.startswith(("STORE_FAST", "STORE_DEREF")))
    rebound = {name for step in stores for name in _names(step)}
    chains: dict[Chain, None] = {}
    loose: set[str] = set()
    position = 0
    while position < len(instructions):
        instruction = instructions[position]
        operation, position = instruction.opname, position + 1
        if operation in _LOOSE_OPERATIONS:
            loose.add(instruction.argval)
        elif operation == "IMPORT_NAME":
            chains[Chain("module", instruction.argval, ())] = None
        elif operation in _GLOBAL_OPERATIONS:
            steps, position = _steps(instructions, position)
            chains[Chain("global", instruction.argval, steps)] = None
        elif "LOAD_FAST" in operation or operation == "LOAD_DEREF":
            *others, name = _names(instruction)
            steps, position = ((), position) if name in rebound else _steps(instructions, position)
            chains.update(
                dict.fromkeys([*(Chain("local", other, ()) for other in others), Chain("local", name, steps)])
            )
    return Reads(tuple(chains), frozenset(loose), not _REFLECTION.isdisjoint(code.co_names))


def _names(instruction: dis.Instruction) -> tuple[str, ...]:
    return instruction.argval if isinstance(instruction.argval, tuple) else (instruction.argval,)


def _steps(instructions: list[dis.Instruction], position: int) -> tuple[tuple[str | Item, ...], int]:
    """Return the steps that start at `position`, and the position after them."""
    steps: list[str | Item] = []
    while position + 1 < len(instructions) and not instructions[position].is_jump_target:
        instruction, following = instructions[position : position + 2]
        is_subscript = following.opname == "BINARY_SUBSCR" or (following.opname, following.argrepr) == (
            "BINARY_OP",
            "[]",
        )
        if instruction.opname in _ATTRIBUTE_OPERATIONS:
            steps.append(instruction.argval)
            position += 1
            if not instruction.opname.startswith("LOAD"):
                break
        elif instruction.opname in _CONSTANT_OPERATIONS and type(instruction.argval) in (int, str) and is_subscript:
            if following.is_jump_target:
                break
            steps.append(Item(instruction.argval))
            position += 2
        else:
            break
    return tuple(steps), position
