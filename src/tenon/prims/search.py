"""Binary search in sorted rows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from tenon.core import dtypes
from tenon.core.dispatch import Primitive
from tenon.core.spec import Spec


@dataclass(frozen=True)
class CountBelow(Primitive):
    """For each of `values` `(rows, k)`, how many elements of its row of ascending `edges` `(rows, n)` are smaller."""

    def shape(self, edges: Spec, values: Spec) -> Spec:
        return Spec(values.shape, dtypes.int64)

    def reference(self, edges: np.ndarray, values: np.ndarray) -> np.ndarray:
        # NumPy searches one row at a time. This halves the interval of every row at once.
        size = edges.shape[1]
        count = np.zeros(values.shape, np.int64)
        for bit in reversed(range(size.bit_length())):
            trial = np.minimum(count + (1 << bit), size)
            count = np.where(np.take_along_axis(edges, trial - 1, 1) < values, trial, count)
        return count
