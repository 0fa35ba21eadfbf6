"""Philox 4x32-10 random bits (Salmon, Moraes, Dror and Shaw, 2011).

Each counter gives a block of four words. Blocks go in groups of sixteen, which store their first words, then their
second, and so on. That order is the same on every target, and needs no shuffle on any.
"""

from __future__ import annotations

from tenon.codegen.language import part
from tenon.codegen.values import U32, U64, Index, Type, ceil_div, least
from tenon.kernels.buffer import Buffer
from tenon.kernels.program import Operand, Program, Task

ROUNDS = 10
MULTIPLIERS = (0xD2511F53, 0xCD9E8D57)
KEY_STEPS = (0x9E3779B9, 0xBB67AE85)
LOW_HALF = 0xFFFFFFFF
BLOCKS_PER_GROUP = 16
GROUP = 4 * BLOCKS_PER_GROUP

_WORDS_PER_TASK = 256 * GROUP


def random_bits(program: Program, state: Buffer, result: Buffer) -> None:
    """Append a step that fills the dense `result` from `state`: the seed and the first counter."""
    program.launch(_task, ceil_div(result.size, _WORDS_PER_TASK), state, result.restride((result.size,), (1,)))


def _task(k: Task, state: Operand, result: Operand) -> None:
    seed, first_counter = (state.at(word).load().to(U64) for word in (0, 1))
    first, size = part(result.shape[0], _WORDS_PER_TASK, k.number)
    for start, count in k.spans(size, GROUP):
        place: Index = first + start
        counter = k.vector(range(BLOCKS_PER_GROUP), U64) + (first_counter + k.index(place // 4).to(U64))
        # Words stay in 64-bit lanes, where the widening multiplication wants them. Their high halves are junk.
        a, b, c, d = counter, counter >> 32, *[k.constant(0, Type(U64, BLOCKS_PER_GROUP))] * 2
        for round in range(ROUNDS):
            keys = [(seed >> 32 * half) + round * KEY_STEPS[half] for half in (0, 1)]
            left, right = (a & LOW_HALF) * MULTIPLIERS[0], (c & LOW_HALF) * MULTIPLIERS[1]
            a, b, c, d = right >> 32 ^ b ^ keys[0], right, left >> 32 ^ d ^ keys[1], left
        for number, word in enumerate((a, b, c, d)):
            offset = number * BLOCKS_PER_GROUP
            result.at(place + offset).store(
                word.to(U32), None if count is None else least(count - offset, BLOCKS_PER_GROUP)
            )
