"""Streams of random numbers.

A generator's state is a tensor of its seed and its counter, and a draw advances it by an ordinary write. So a compiled
function draws exactly what the same code draws eagerly.
"""

from __future__ import annotations

import os

import numpy as np

from tenon.autograd.mutation import assign
from tenon.core import dtypes
from tenon.core.device import Device, cpu_only
from tenon.core.errors import ArgumentError, ArgumentTypeError
from tenon.core.spec import Spec
from tenon.core.tensor import Tensor, from_array
from tenon.prims.creation import copy

__all__ = ["Generator", "default_generator", "get_rng_state", "initial_seed", "manual_seed", "seed", "set_rng_state"]

_STATE = Spec((2,), dtypes.int64)
_FIRST_SEED = 67280421310721  # What `Generator().initial_seed()` gives in PyTorch.


class Generator:
    """An independent stream of random numbers, for the `generator` argument of the random operators."""

    def __init__(self, device: Device | str = "cpu") -> None:
        self.device = cpu_only(device)
        self._state = from_array(np.array([_FIRST_SEED, 0], np.int64))

    def manual_seed(self, seed: int) -> Generator:
        """Restart the stream from `seed`, and return this generator."""
        seed = int(seed)
        if not -(2**63) <= seed < 2**64:
            raise ArgumentError(f"manual_seed: the seed {seed} does not fit in 64 bits")
        assign(self._state, from_array(np.array([seed % 2**64, 0], np.uint64).view(np.int64)))
        return self

    def seed(self) -> int:
        """Restart the stream from a seed that the operating system picks, and return that seed."""
        seed = int.from_bytes(os.urandom(8), "little")
        self.manual_seed(seed)
        return seed

    def initial_seed(self) -> int:
        """Return the seed that the stream started from."""
        return int(self._state._array("initial_seed()")[0]) % 2**64

    def get_state(self) -> Tensor:
        """Return a copy of the state, for `set_state`."""
        return copy(self._state)

    def set_state(self, new_state: Tensor) -> Generator:
        """Go back to a state that `get_state` returned, and return this generator."""
        if not isinstance(new_state, Tensor) or new_state._spec != _STATE:
            raise ArgumentTypeError("set_state: expected the tensor of two int64 that get_state() returns")
        assign(self._state, new_state)
        return self


default_generator = Generator()
"""The generator of every draw that names no other."""
default_generator.seed()


def manual_seed(seed: int) -> Generator:
    """Restart the default generator from `seed`, and return it."""
    return default_generator.manual_seed(seed)


def seed() -> int:
    """Restart the default generator from a seed that the operating system picks, and return that seed."""
    return default_generator.seed()


def initial_seed() -> int:
    """Return the seed that the default generator started from."""
    return default_generator.initial_seed()


def get_rng_state() -> Tensor:
    """Return a copy of the default generator's state."""
    return default_generator.get_state()


def set_rng_state(new_state: Tensor) -> None:
    """Take the default generator back to a state that `get_rng_state` returned."""
    default_generator.set_state(new_state)
