"""Counter-based random bits (Philox 4x32-10): the same from NumPy, from a kernel and on any number of threads."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from tenon.core import dtypes
from tenon.core.dims import Dim, Shape
from tenon.core.settings import with_settings
from tenon.core.spec import Spec
from tenon.kernels.buffer import Buffer
from tenon.kernels.philox import BLOCKS_PER_GROUP, GROUP, KEY_STEPS, LOW_HALF, MULTIPLIERS, ROUNDS, random_bits
from tenon.kernels.program import Program
from tenon.prims.base import Native


@with_settings
class RandomBits(Native):
    """Uniform uint32 words of `sizes`, from a state of two int64: the seed, and the first counter to use."""

    sizes: Shape

    @property
    def counters_used(self) -> Dim:
        """How far the caller must advance the counter."""
        return (math.prod(self.sizes) + GROUP - 1) // GROUP * BLOCKS_PER_GROUP

    def shape(self, state: Spec) -> Spec:
        return Spec(self.sizes, dtypes.uint32)

    def reference(self, state: np.ndarray) -> np.ndarray:
        seed, first = state.astype(np.uint64)
        counter = first + np.arange(self.counters_used, dtype=np.uint64)
        a, b, c, d = counter & LOW_HALF, counter >> 32, np.zeros_like(counter), np.zeros_like(counter)
        for round in range(ROUNDS):
            keys = [((int(seed) >> 32 * half) + round * KEY_STEPS[half]) & LOW_HALF for half in (0, 1)]
            left, right = a * MULTIPLIERS[0], c * MULTIPLIERS[1]
            a, b, c, d = right >> 32 ^ b ^ keys[0], right & LOW_HALF, left >> 32 ^ d ^ keys[1], left & LOW_HALF
        words = np.stack([word.reshape(-1, BLOCKS_PER_GROUP) for word in (a, b, c, d)], axis=1)
        return words.astype(np.uint32).ravel()[: math.prod(self.sizes)].reshape(self.sizes)

    def lower(self, program: Program, outputs: Sequence[Buffer], state: Buffer) -> None:
        random_bits(program, state, outputs[0])
