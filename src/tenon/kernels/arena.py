"""Places a program's temporaries in one arena.

A block lives from the first step that touches it to the last. Blocks whose lives do not overlap may share bytes.
"""

from __future__ import annotations

import bisect
from collections.abc import Container, Sequence

from tenon.codegen.pages import CACHE_LINE
from tenon.kernels.buffer import Memory
from tenon.kernels.program import Step


def plan_arena(steps: Sequence[Step], elsewhere: Container[Memory]) -> tuple[dict[Memory, int], int]:
    """Return the offset of each block that `steps` touch, other than those `elsewhere`, and the arena's size."""
    touched = [dict.fromkeys(b.memory for b in step.buffers if b.memory not in elsewhere) for step in steps]
    last_use = {memory: number for number, memories in enumerate(touched) for memory in memories}
    offsets: dict[Memory, int] = {}
    live: list[tuple[int, int]] = []  # Sorted, disjoint ranges of bytes.
    total = 0
    for number, memories in enumerate(touched):
        for memory in memories:
            if memory not in offsets:
                start = offsets[memory] = _tightest_gap(live, padded_size(memory))
                bisect.insort(live, (start, start + padded_size(memory)))
                total = max(total, live[-1][1])
        for memory in memories:
            if last_use[memory] == number:
                del live[bisect.bisect_left(live, (offsets[memory], 0))]
    return offsets, total


def padded_size(memory: Memory) -> int:
    """Return the room that `memory` takes: whole cache lines, so that threads writing neighbours never share one."""
    return (memory.nbytes // CACHE_LINE + 1) * CACHE_LINE


def _tightest_gap(live: list[tuple[int, int]], size: int) -> int:
    ends = [0, *(end for _, end in live)]
    gaps = [(start - end, end) for end, (start, _) in zip(ends, live, strict=False) if start - end >= size]
    return min(gaps)[1] if gaps else ends[-1]
