"""Places a program's temporaries in one arena.

A block lives from the first step that touches it to the last. Blocks whose lives do not overlap may share bytes, and
an elementwise step writes its result over an input that it is the last to read, whose lines are then in cache.
"""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Container, Sequence
from typing import NamedTuple

from tenon.codegen.pages import CACHE_LINE
from tenon.kernels.buffer import Buffer, Memory
from tenon.kernels.program import Step

_TOLERATED_GAPS = 1 / 32  # Of the bytes that are in use at once.
_MOST_SORTED = 256  # Placing by size takes a time quadratic in their number.

Range = tuple[int, int]


class Life(NamedTuple):
    """The numbers of the first and the last step that need a block."""

    first: int
    last: int


def plan_arena(steps: Sequence[Step], elsewhere: Container[Memory]) -> tuple[dict[Memory, int], int]:
    """Return the offset of each block that `steps` touch, other than those `elsewhere`, and the arena's size."""
    hosts, lives = find_lives(steps, elsewhere)
    offsets, total = place([padded_size(memory) for memory in lives], list(lives.values()))
    starts = dict(zip(lives, offsets, strict=True))
    return {memory: starts[host] for memory, host in hosts.items()}, total


def padded_size(memory: Memory) -> int:
    """Return the room that `memory` takes: whole cache lines, so that threads writing neighbours never share one."""
    return (memory.nbytes // CACHE_LINE + 1) * CACHE_LINE


def find_lives(steps: Sequence[Step], elsewhere: Container[Memory]) -> tuple[dict[Memory, Memory], dict[Memory, Life]]:
    """Return each block's host, itself unless it overwrites another, and the hosts' lives in order of birth."""
    touched = [dict.fromkeys(b.memory for b in step.buffers if b.memory not in elsewhere) for step in steps]
    last_use = {memory: number for number, memories in enumerate(touched) for memory in memories}
    hosts: dict[Memory, Memory] = {}
    lives: dict[Memory, Life] = {}
    for number, (step, memories) in enumerate(zip(steps, touched, strict=True)):
        spent = [x for x in memories if x in hosts and last_use[x] == number and x not in step.written]
        for memory in memories:
            if memory not in hosts:
                overwritten = next((x for x in spent if can_overwrite(step, x, memory)), None)
                if overwritten is None:
                    hosts[memory], lives[memory] = memory, Life(number, last_use[memory])
                else:
                    spent.remove(overwritten)
                    host = hosts[memory] = hosts[overwritten]
                    lives[host] = Life(lives[host].first, last_use[memory])
    return hosts, lives


def can_overwrite(step: Step, source: Memory, result: Memory) -> bool:
    """Return whether `step` reads each element of `source` just where it writes that element of `result`."""
    if not step.is_elementwise or source in step.swept or result not in step.written or source.nbytes != result.nbytes:
        return False
    first, *others = (b for b in step.buffers if b.memory in (source, result))
    is_whole = first.size * first.dtype.itemsize == result.nbytes
    return is_whole and all(_places(other) == _places(first) for other in others)


def _places(buffer: Buffer) -> tuple[object, ...]:
    return buffer.shape, buffer.strides, buffer.offset, buffer.dtype.itemsize


def place(sizes: Sequence[int], lives: Sequence[Life]) -> tuple[list[int], int]:
    """Return the offsets of blocks that come in order of birth, and the size of the arena that holds them."""

    def extent(offsets: list[int]) -> int:
        return max((offset + size for offset, size in zip(offsets, sizes, strict=True)), default=0)

    offsets = _place_in_turn(sizes, lives, {})
    if extent(offsets) > _most_in_use(sizes, lives) * (1 + _TOLERATED_GAPS):
        offsets = min(offsets, _place_in_turn(sizes, lives, _place_largest(sizes, lives)), key=extent)
    return offsets, extent(offsets)


def _most_in_use(sizes: Sequence[int], lives: Sequence[Life]) -> int:
    changes = [0] * (2 + max((life.last for life in lives), default=0))
    for size, (first, last) in zip(sizes, lives, strict=True):
        changes[first] += size
        changes[last + 1] -= size
    return max(itertools.accumulate(changes))


def _place_largest(sizes: Sequence[int], lives: Sequence[Life]) -> dict[int, int]:
    """Return the offsets of the largest blocks, by number. Placed before the others, they need no gap to be left."""
    offsets: dict[int, int] = {}
    for block in sorted(range(len(sizes)), key=lambda block: -sizes[block])[:_MOST_SORTED]:
        offsets[block] = _tightest_gap(sorted(_rivals(lives[block], offsets, sizes, lives)), sizes[block])
    return offsets


def _place_in_turn(sizes: Sequence[int], lives: Sequence[Life], fixed: dict[int, int]) -> list[int]:
    """Give each block that is not `fixed` the tightest gap that there is at its birth."""
    offsets = []
    live: list[Range] = []
    deaths: list[tuple[int, Range]] = []  # The earliest last.
    for block, (size, life) in enumerate(zip(sizes, lives, strict=True)):
        if block in fixed:
            offsets.append(fixed[block])
            continue
        while deaths and -deaths[-1][0] < life.first:
            del live[bisect.bisect_left(live, deaths.pop()[1])]
        start = _tightest_gap(sorted(live + _rivals(life, fixed, sizes, lives)) if fixed else live, size)
        offsets.append(start)
        bisect.insort(live, (start, start + size))
        bisect.insort(deaths, (-life.last, (start, start + size)))
    return offsets


def _rivals(life: Life, offsets: dict[int, int], sizes: Sequence[int], lives: Sequence[Life]) -> list[Range]:
    """Return the bytes of the blocks at `offsets` that are alive at some time in `life`."""
    first, last = life
    return [(at, at + sizes[n]) for n, at in offsets.items() if lives[n].first <= last and first <= lives[n].last]


def _tightest_gap(taken: list[Range], size: int) -> int:
    """`taken` is sorted, and its ranges may overlap."""
    gaps, end = [], 0
    for start, stop in taken:
        if start - end >= size:
            gaps.append((start - end, end))
        if stop > end:
            end = stop
    return min(gaps)[1] if gaps else end
