"""Primitives that count: evenly spaced values, each in one loop, and runs of positions."""

from __future__ import annotations

import numpy as np

from tenon.core import dtypes
from tenon.core.dims import Dim
from tenon.core.dispatch import Primitive
from tenon.core.dtypes import DType
from tenon.core.errors import OperationError
from tenon.core.settings import with_settings
from tenon.core.spec import Spec
from tenon.core.tensor import Tensor
from tenon.prims.arithmetic import where
from tenon.prims.base import Composite
from tenon.prims.creation import Iota
from tenon.prims.pointwise import cast, power


@with_settings
class Progression(Composite):
    """`count` values, `step` apart from `start`, computed in the dtype of those and then rounded to `dtype`."""

    count: Dim
    dtype: DType

    def composite(self, start: Tensor, step: Tensor) -> Tensor:
        return cast(cast(Iota(self.count)(), start.dtype) * step + start, self.dtype)


@with_settings
class Between(Composite):
    """`count` values with `gaps` equal gaps from `first` to `last`, or `base` to those powers, rounded to `dtype`."""

    count: Dim
    dtype: DType

    def composite(self, first: Tensor, last: Tensor, gaps: Tensor, base: Tensor | None = None) -> Tensor:
        position, gap = Iota(self.count)(), (last - first) / gaps
        # Count from the nearer end, so that both ends are exact.
        values = where(position * 2 <= gaps, first + gap * position, last - gap * (gaps - position))
        return cast(values if base is None else power(base, values), self.dtype)


@with_settings
class RepeatedPositions(Primitive):
    """Each position in the vector of counts, as many times as it says. They must add up to `total`."""

    total: Dim

    def shape(self, counts: Spec) -> Spec:
        return Spec((self.total,), dtypes.int64)

    def reference(self, counts: np.ndarray) -> np.ndarray:
        if (counts < 0).any():
            raise OperationError("repeats cannot be negative")
        if counts.sum() != self.total:
            raise OperationError(f"output_size is {self.total}, but the repeats make {counts.sum()}")
        return np.repeat(np.arange(counts.size, dtype=np.int64), counts)
