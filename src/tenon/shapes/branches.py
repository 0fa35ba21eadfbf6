"""Tells a guard such as `assert n <= 1024` from a true branch, by whether one of its ways can only raise."""

from __future__ import annotations

import dis
import functools
from types import CodeType, FrameType

_BEFORE_A_JUMP = {"COMPARE_OP", "TO_BOOL", "COPY", "EXTENDED_ARG"}


def surviving_truth(frame: FrameType) -> bool | None:
    """Return the truth with which the test that `frame` is making does not raise, if there is just one."""
    steps, positions = _instructions(frame.f_code)
    at = max(position for offset, position in positions.items() if offset <= frame.f_lasti)
    while steps[at].opname in _BEFORE_A_JUMP:
        at += 1
    jump = steps[at]
    if "IF_TRUE" not in jump.opname and "IF_FALSE" not in jump.opname:
        return None
    taken, passed = (_always_raises(frame.f_code, start) for start in (positions[jump.argval], at + 1))
    return None if taken == passed else ("IF_TRUE" in jump.opname) == passed


@functools.lru_cache(maxsize=256)
def _instructions(code: CodeType) -> tuple[list[dis.Instruction], dict[int, int]]:
    steps = list(dis.get_instructions(code))
    return steps, {step.offset: position for position, step in enumerate(steps)}


def _always_raises(code: CodeType, start: int) -> bool:
    steps, positions = _instructions(code)
    pending, seen = [start], set()
    while pending:
        if (at := pending.pop()) in seen:
            continue
        seen.add(at)
        step = steps[at]
        if step.opname.startswith(("RETURN", "YIELD")):
            return False
        if step.opcode in dis.hasjrel:
            pending.append(positions[step.argval])
        if not step.opname.startswith(("RAISE", "RERAISE", "JUMP_FORWARD", "JUMP_BACKWARD")):
            pending.append(at + 1)
    return any(steps[at].opname.startswith("RAISE") for at in seen)
