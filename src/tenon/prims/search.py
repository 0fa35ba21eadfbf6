"""Finding values among others: in sorted rows, in a set, and in bins."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tenon.core import dtypes
from tenon.core.dispatch import Primitive
from tenon.core.errors import OperationError
from tenon.core.settings import with_settings
from tenon.core.spec import Spec
from tenon.kernels import search
from tenon.kernels.buffer import Buffer
from tenon.kernels.program import Program
from tenon.prims.base import Native

_BLOCK = 1 << 16  # Elements binned at a time, so that the temporaries stay in cache.


@with_settings
class CountBelow(Native):
    """For each of `values` `(rows, k)`, how many elements of its row of ascending `edges` `(rows, n)` are smaller.

    If it `is_inclusive`, equal ones count too. Every edge is below NaN.
    """

    is_inclusive: bool = False
    least_work = 1 << 12

    def shape(self, edges: Spec, values: Spec) -> Spec:
        return Spec(values.shape, dtypes.int64)

    def reference(self, edges: np.ndarray, values: np.ndarray) -> np.ndarray:
        # NumPy searches one row at a time. This halves the interval of every row at once.
        size, stops = edges.shape[1], np.greater if self.is_inclusive else np.greater_equal
        count = np.zeros(values.shape, np.int64)
        for bit in reversed(range(size.bit_length())):
            trial = np.minimum(count + (1 << bit), size)
            count = np.where(stops(np.take_along_axis(edges, trial - 1, 1), values), count, trial)
        return count

    def work(self, inputs: Sequence[Spec], outputs: Sequence[Spec]) -> int:
        return outputs[0].numel()

    def lower(self, program: Program, outputs: Sequence[Buffer], edges: Buffer, values: Buffer) -> None:
        search.count_below(program, edges, values, outputs[0], self.is_inclusive)


class IsIn(Primitive):
    """Whether each element equals any of `others`."""

    def shape(self, x: Spec, others: Spec) -> Spec:
        return Spec(x.shape, dtypes.bool_)

    def reference(self, x: np.ndarray, others: np.ndarray) -> np.ndarray:
        return np.isin(x, others)


@with_settings
class BinRange(Primitive):
    """The ends of a histogram of `x`: `ends`, or else those of the data. Equal ends each move out by `margin`."""

    ends: tuple[float, float] | None
    margin: float

    def shape(self, x: Spec) -> Spec:
        return Spec((2,), dtypes.float64)

    def reference(self, x: np.ndarray) -> np.ndarray:
        low, high = map(float, self.ends or ((x.min(), x.max()) if x.size else (0, 1)))
        if not np.isfinite(high - low):
            raise OperationError(f"the range [{low}, {high}] is not finite")
        if low > high:
            raise OperationError(f"the range [{low}, {high}] ends before it starts")
        return np.array([low, high] if low < high else [low - self.margin, high + self.margin])


@with_settings
class CountInBins(Primitive):
    """How many elements of the vector `x` are in each of `bins` equal parts of `ends`. The last part has its end."""

    bins: int

    def shape(self, x: Spec, ends: Spec) -> Spec:
        return Spec((self.bins,), dtypes.int64)

    def reference(self, x: np.ndarray, ends: np.ndarray) -> np.ndarray:
        (low, high), counts, step = ends.astype(x.dtype), np.zeros(self.bins, np.int64), max(_BLOCK, self.bins)
        for start in range(0, x.size, step):
            block = x[start : start + step]
            places = (block[(block >= low) & (block <= high)] - low) * self.bins / (high - low)
            counts += np.bincount(places.astype(np.int64).clip(0, self.bins - 1), minlength=self.bins)
        return counts
