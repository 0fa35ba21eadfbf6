"""Where temporaries are placed."""

import itertools
import random

import numpy as np
import pytest

from tenon.codegen.target import current_target
from tenon.kernels import contraction, loops
from tenon.kernels.arena import Life, find_lives, place
from tenon.kernels.buffer import Buffer
from tenon.kernels.formula import Fused
from tenon.kernels.program import Program


@pytest.mark.parametrize("count", [0, 1, 30, 400])
def test_blocks_that_live_together_share_no_byte(count):
    draw = random.Random(count)
    sizes = [64 << draw.randrange(10) for _ in range(count)]
    lives = [Life(first, first + draw.choice([0, 1, 5, 40])) for first in sorted(draw.choices(range(99), k=count))]
    offsets, total = place(sizes, lives)
    blocks = list(zip(offsets, sizes, lives, strict=True))
    for (start, size, life), (later_start, later_size, later) in itertools.combinations(blocks, 2):
        assert later.first > life.last or start + size <= later_start or later_start + later_size <= start
    assert total == max((start + size for start, size, _ in blocks), default=0)


def test_a_small_block_does_not_split_the_room_of_a_large_one():
    _, total = place([640, 64, 1280], [Life(0, 1), Life(1, 2), Life(2, 3)])
    assert total == 1280 + 64


def _square():
    return Buffer.dense((8, 8), np.dtype(np.float32))


def _scaled(program, x, y):
    contraction.matmul(program, _square(), _square(), Fused.storing(y).adding(x))


def _multiplied(program, x, y):
    contraction.matmul(program, x, _square(), Fused.storing(y).adding(x))


def _read_again(program, x, y):
    loops.copy(program, x, y)
    loops.copy(program, x, _square())


@pytest.mark.parametrize(
    ("append", "overwrites"),
    [
        (loops.copy, True),
        (_scaled, True),
        (_multiplied, False),
        (_read_again, False),
        (lambda program, x, y: loops.copy(program, x.flip(0), y), False),
        (lambda program, x, y: loops.copy(program, x.permute((1, 0)), y), False),
        (lambda program, x, y: loops.copy(program, x.slice(0, 0, 1), y), False),
    ],
    ids=["copy", "epilogue", "factor", "read again", "flipped", "transposed", "broadcast"],
)
def test_a_result_overwrites_only_an_input_that_is_read_in_step_and_for_the_last_time(append, overwrites):
    program, x, y = Program(current_target(), specialise=False), _square(), _square()
    loops.fill_zeros(program, x)
    append(program, x, y)
    hosts, _ = find_lives(program.steps, ())
    assert (hosts[y.memory] is x.memory) == overwrites
