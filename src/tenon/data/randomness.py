"""The three global generators that user code draws from, Tenon's, NumPy's and Python's, treated as one."""

from __future__ import annotations

import random
from typing import Any, TypeAlias

import numpy as np

from tenon.ops.generator import Generator, default_generator

Snapshot: TypeAlias = dict[str, Any]

_WORD = 2**64 - 1
_GOLDEN = 0x9E3779B97F4A7C15


def snapshot() -> Snapshot:
    """Return the state of the three generators, in plain values."""
    numpy_state = plain(np.random.get_state(legacy=False))
    return {"tenon": _state_of(default_generator).tolist(), "numpy": numpy_state, "python": random.getstate()}


def restore(state: Snapshot) -> None:
    """Take the three generators back to a `snapshot`."""
    _write(default_generator, *state["tenon"])
    np.random.set_state(state["numpy"])
    random.setstate(state["python"])


def seed_all(seed: int) -> None:
    """Restart the three generators from a seed below 2**63."""
    _write(default_generator, seed, 0)
    np.random.seed(derive(seed, 0) >> 31)
    random.seed(seed)


def branch() -> Snapshot:
    """Return a state in which each generator is seeded by its own next draw. The generators do not move."""
    before = snapshot()
    _write(default_generator, draw_seed(), 0)
    np.random.seed(np.random.randint(2**31))
    random.seed(random.getrandbits(64))
    after = snapshot()
    restore(before)
    return after


def derive(seed: int, number: int) -> int:
    """Return the `number`th of the unrelated seeds that `seed` stands for."""
    return _scrambled(_scrambled(seed & _WORD) + (number + 1) * _GOLDEN & _WORD) >> 1


def draw_seed(generator: Generator | None = None) -> int:
    """Draw 63 bits from one of Tenon's generators. This takes a fraction of the time of a random operator."""
    generator = generator or default_generator
    seed, counter = _state_of(generator).tolist()
    _write(generator, seed, counter + 1)
    return derive(seed, counter)


def plain(state: Any) -> Any:
    """Return the state of a NumPy generator with lists for its arrays, which every format can hold."""
    if isinstance(state, dict):
        return {key: plain(value) for key, value in state.items()}
    return state.tolist() if isinstance(state, np.ndarray) else state


class Aside:
    """A state that the three generators have only inside `with` blocks. Each block goes on where the last stopped."""

    def __init__(self, state: Snapshot | None = None) -> None:
        self._state = state

    def __enter__(self) -> None:
        self._outer = snapshot()
        if self._state is not None:
            restore(self._state)

    def __exit__(self, *exception: object) -> None:
        self._state = snapshot()
        restore(self._outer)


class _Draws(random.Random):
    def random(self) -> float:
        return (draw_seed() >> 10) / 2**53

    def getrandbits(self, k: int) -> int:
        return draw_seed() >> 63 - k if k <= 63 else draw_seed() | self.getrandbits(k - 63) << 63


draws = _Draws()
"""Python's `uniform`, `randint`, `shuffle` and the rest, drawn from Tenon's default generator."""


def _scrambled(word: int) -> int:
    """SplitMix64's bijection, in which each bit of the word flips half of the result's."""
    word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9 & _WORD
    word = (word ^ word >> 27) * 0x94D049BB133111EB & _WORD
    return word ^ word >> 31


def _state_of(generator: Generator) -> np.ndarray:
    return generator._state._array("drawing for a loader or a transform")


def _write(generator: Generator, seed: int, counter: int) -> None:
    state = _state_of(generator)
    state[0], state[1] = seed, counter
    generator._state._storage.writes += 1
