"""Puts temporaries in the memory of outputs that are written only later.

A weight's gradient is made late in a step, and until then its bytes can hold an activation. So the arena and the
gradients together take about what the fullest moment needs, as they do when tensors are freed one by one.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from tenon.codegen.pages import CACHE_LINE
from tenon.graph.writeback import last_exit
from tenon.kernels.arena import Life, find_lives
from tenon.kernels.buffer import Buffer, Memory
from tenon.kernels.program import Step

_SMALLEST_LODGER = 1 << 16


def lodge(steps: Sequence[Step], outputs: Collection[Memory], external: Collection[Memory]) -> None:
    """Move temporaries of `steps` into `outputs`, for as long as that lowers the most that the arena holds at once."""
    roomy = {memory for memory in outputs if memory.nbytes >= _SMALLEST_LODGER}
    if not roomy:
        return
    touched = [[buffer.memory for buffer in step.buffers] for step in steps]
    steady = {memory for memories in touched for memory in memories if memory.steady}
    hosts, lives = find_lives(steps, {*external, *steady})
    arrivals: dict[Memory, int] = {}
    for number, memories in enumerate(touched):
        for memory in filter(roomy.__contains__, memories):
            arrivals.setdefault(memory, number)

    # An output may be the last call's gradient, which a run that ends early must leave as it is.
    lodgings = _choose(lives, arrivals, last_exit(steps), len(steps))
    moves = {memory: lodgings[host] for memory, host in hosts.items() if host in lodgings}
    for step, memories in zip(steps, touched, strict=True):
        if not moves.keys().isdisjoint(memories):
            step.words = [
                _moved(x, *moves[x.memory]) if type(x) is Buffer and x.memory in moves else x for x in step.words
            ]
            step.written = {moves[memory][0] if memory in moves else memory for memory in step.written}


def _choose(
    lives: dict[Memory, Life], arrivals: dict[Memory, int], last_early: int, step_count: int
) -> dict[Memory, tuple[Memory, int]]:
    """Return an output and a byte offset for some blocks. `arrivals` has each output's first step, in order."""
    in_use = np.zeros(step_count + 1, np.int64)
    for memory, life in lives.items():
        in_use[life.first : life.last + 1] += memory.nbytes
    taken = dict.fromkeys(arrivals, 0)
    lodgings = {}
    able = [block for block, life in lives.items() if life.first > last_early and block.nbytes >= _SMALLEST_LODGER]
    able.sort(key=lambda block: -block.nbytes)
    fullest = in_use.argmax()
    while block := next((x for x in able if lives[x].first <= fullest <= lives[x].last), None):
        able.remove(block)
        first, last = lives[block]
        if output := next((x for x in arrivals if arrivals[x] > last and taken[x] + block.nbytes <= x.nbytes), None):
            lodgings[block] = output, taken[output]
            taken[output] += block.nbytes + -block.nbytes % CACHE_LINE
            in_use[first : last + 1] -= block.nbytes
            fullest = in_use.argmax()
    return lodgings


def _moved(buffer: Buffer, memory: Memory, start: int) -> Buffer:
    return replace(buffer, memory=memory, offset=buffer.offset + start // buffer.dtype.itemsize)
