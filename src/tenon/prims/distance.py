"""Distances between all pairs of points. The differences of a pair live only in the registers of one loop."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tenon.core.dims import Dim
from tenon.core.dispatch import OUTPUT, Call, Gradients, Primitive
from tenon.core.spec import Spec, broadcast
from tenon.core.state import interpreting
from tenon.core.tensor import Tensor, from_array
from tenon.prims.arithmetic import where
from tenon.prims.base import Composite
from tenon.prims.creation import zeros_like
from tenon.prims.losses import at_least
from tenon.prims.pointwise import absolute, cast, exp, log, sign, sqrt
from tenon.prims.reduction import Max, Sum
from tenon.prims.views import reshape

_ROWS_PER_BLOCK = 128


class _OverPairs(Composite):
    is_inlined = False  # Shared between a distance and its gradient, the differences would be stored.

    def work(self, inputs: Sequence[Spec], outputs: Sequence[Spec]) -> int:
        return math.prod(broadcast(*(spec.shape for spec in inputs)))


@dataclass(frozen=True)
class Distance(_OverPairs):
    """The `p`-norm of `a - b` along the last axis, for `(..., n, 1, features)` and `(..., 1, m, features)`."""

    p: float
    saves = (0, 1, OUTPUT)

    def composite(self, a: Tensor, b: Tensor) -> Tensor:
        gap, axes = a - b, (a.ndim - 1,)
        if self.p == 2:
            return sqrt(Sum(axes)(gap * gap))
        if self.p == math.inf and gap.shape[-1] != 0:
            return Max(axes)(absolute(gap))
        if self.p in (0, 1, math.inf):
            return Sum(axes)(absolute(gap) if self.p else where(gap != gap, gap, cast(gap != 0, gap.dtype)))
        return _power(Sum(axes)(_power(absolute(gap), self.p)), 1 / self.p)

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        a, b = call.inputs
        a_wanted, b_wanted = call.wanted
        return (
            self.by_first(grad, a, b, call.output, a.ndim - 2) if a_wanted else None,
            self.by_first(grad, b, a, call.output, a.ndim - 3) if b_wanted else None,
        )

    def by_first(self, grad: Tensor, a: Tensor, b: Tensor, out: Tensor, axis: int) -> Tensor:
        """Return the gradient by `a`, whose partners in `b` lie along `axis`."""
        if self.p == 0:
            return zeros_like(a)
        if self.p == 2:  # Divide once for each pair, not for each feature.
            grad = OverDistance()(grad, out)
        return DistanceGrad(self.p, axis)(grad, a, b, out)


@dataclass(frozen=True)
class DistanceGrad(_OverPairs):
    """The sum along `axis` of `grad` times the slope of `Distance`. For `p` of 2, `grad` is over the distance."""

    p: float
    axis: int

    def composite(self, grad: Tensor, a: Tensor, b: Tensor, out: Tensor) -> Tensor:
        gap = a - b
        if self.p == 2:
            slope = gap
        elif self.p == 1:
            slope = sign(gap)
        elif self.p == math.inf:
            slope = where(absolute(gap) == out, sign(gap), 0)
        else:
            slope = where(gap == 0, 0, sign(gap) * _power(absolute(gap) / out, self.p - 1))
        return Sum((self.axis,))(grad * slope)


@dataclass(frozen=True)
class OverDistance(Composite):
    """`x / distance`, or 0 where the points coincide."""

    def composite(self, x: Tensor, distance: Tensor) -> Tensor:
        is_zero = distance == 0
        return where(is_zero, 0, x / where(is_zero, 1, distance))


@dataclass(frozen=True)
class DistanceFromProducts(Composite):
    """The Euclidean distance, from half the squared length of each point and their inner product."""

    saves = (OUTPUT,)

    def composite(self, half_a: Tensor, half_b: Tensor, product: Tensor) -> Tensor:
        return sqrt(at_least(2 * (half_a + half_b - product), 0))

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        ratio = OverDistance()(grad, call.output)
        return ratio, ratio, -ratio


@dataclass(frozen=True)
class RowDistances(Primitive):
    """The `Distance` of each row of a matrix from each later one, in one vector."""

    p: float
    saves = (0, OUTPUT)

    def shape(self, x: Spec) -> Spec:
        return Spec((x.shape[0] * (x.shape[0] - 1) // 2,), x.dtype)

    def reference(self, x: np.ndarray) -> np.ndarray:
        result, done = np.empty(len(x) * (len(x) - 1) // 2, x.dtype), 0
        for start in range(0, len(x), _ROWS_PER_BLOCK):
            rows, later = x[start : start + _ROWS_PER_BLOCK], x[start:]
            with interpreting(None, grad_enabled=False):
                block = Distance(self.p)(from_array(rows[:, None]), from_array(later[None]))._data[..., 0]
            kept = block[np.arange(len(rows))[:, None] < np.arange(len(later))]
            result[done : done + len(kept)] = kept
            done += len(kept)
        return result

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        return (self.by_rows(grad, call.inputs[0], call.output),)

    def by_rows(self, grad: Tensor, x: Tensor, out: Tensor) -> Tensor:
        """Return the gradient by the matrix `x`."""
        count, features = x.shape
        a, b, square = reshape(x, (count, 1, features)), reshape(x, (1, count, features)), _Square(count)
        return reshape(Distance(self.p).by_first(square(grad), a, b, square(out), 1), (count, features))


@dataclass(frozen=True)
class _Square(Primitive):
    """The symmetric `(count, count, 1)` that has a vector above its diagonal, and zeros on it."""

    count: Dim

    def shape(self, pairs: Spec) -> Spec:
        return Spec((self.count, self.count, 1), pairs.dtype)

    def reference(self, pairs: np.ndarray) -> np.ndarray:
        from scipy.spatial.distance import squareform  # Slow, so only on first use.

        return squareform(pairs)[: self.count, : self.count, None]


def _power(x: Tensor, exponent: float) -> Tensor:
    """Return `x ** exponent` for `x` of no sign, by steps that run in vectors."""
    return x * x if exponent == 2 else x * x * x if exponent == 3 else exp(log(x) * exponent)
