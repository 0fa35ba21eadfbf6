"""Distances between all pairs of points. The differences of a pair live only in the registers of one loop."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from tenon.core.dispatch import OUTPUT, Call, Gradients, Primitive
from tenon.core.settings import with_settings
from tenon.core.spec import Spec, broadcast
from tenon.core.tensor import Tensor
from tenon.prims.arithmetic import where
from tenon.prims.base import Composite, on_arrays
from tenon.prims.creation import zeros_like
from tenon.prims.losses import at_least
from tenon.prims.pointwise import absolute, cast, exp, log, sign, sqrt
from tenon.prims.reduction import Max, Sum

_ROWS_PER_BLOCK = 128


class _OverPairs(Composite):
    is_inlined = False  # Shared between a distance and its gradient, the differences would be stored.

    def work(self, inputs: Sequence[Spec], outputs: Sequence[Spec]) -> int:
        return math.prod(broadcast(*(spec.shape for spec in inputs)))


@with_settings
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


@with_settings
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


@with_settings
class OverDistance(Composite):
    """`x / distance`, or 0 where the points coincide."""

    def composite(self, x: Tensor, distance: Tensor) -> Tensor:
        is_zero = distance == 0
        return where(is_zero, 0, x / where(is_zero, 1, distance))


@with_settings
class DistanceFromProducts(Composite):
    """The Euclidean distance, from half the squared length of each point and their inner product."""

    saves = (OUTPUT,)

    def composite(self, half_a: Tensor, half_b: Tensor, product: Tensor) -> Tensor:
        return sqrt(at_least(2 * (half_a + half_b - product), 0))

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        ratio = OverDistance()(grad, call.output)
        return ratio, ratio, -ratio


@with_settings
class RowDistances(Primitive):
    """The `Distance` of each row of a matrix from each later one, in one vector."""

    p: float
    saves = (0, OUTPUT)

    def shape(self, x: Spec) -> Spec:
        return Spec((x.shape[0] * (x.shape[0] - 1) // 2,), x.dtype)

    def reference(self, x: np.ndarray) -> np.ndarray:
        result = np.empty(len(x) * (len(x) - 1) // 2, x.dtype)
        for start, stop, is_pair, pairs in _blocks(len(x)):
            result[pairs] = on_arrays(Distance(self.p), x[start:stop, None], x[None, start:])[..., 0][is_pair]
        return result

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        return (RowDistancesGrad(self.p)(grad, call.inputs[0], call.output),)


@with_settings
class RowDistancesGrad(Primitive):
    """The gradient of `RowDistances`, from its output's gradient, its input and its output."""

    p: float

    def shape(self, grad: Spec, x: Spec, out: Spec) -> Spec:
        return x

    def reference(self, grad: np.ndarray, x: np.ndarray, out: np.ndarray) -> np.ndarray:
        result = np.zeros(x.shape, x.dtype)
        by_rows, by_later = (functools.partial(Distance(self.p).by_first, axis=axis) for axis in (1, 0))
        for start, stop, is_pair, pairs in _blocks(len(x)):
            rows, size = x[start:stop, None], stop - start
            weights, distances = (_unpacked(each[pairs], is_pair) for each in (grad, out))
            result[start:stop] += on_arrays(by_rows, weights, rows, x[None, start:], distances)[:, 0]
            result[stop:] += on_arrays(by_later, weights[:, size:], x[None, stop:], rows, distances[:, size:])[0]
        return result


def _blocks(count: int) -> Iterator[tuple[int, int, np.ndarray, slice]]:
    """Yield the start and stop of some rows, their pairs as a mask over the rows from there on, and their span."""
    done = 0
    for start in range(0, count, _ROWS_PER_BLOCK):
        stop = min(start + _ROWS_PER_BLOCK, count)
        is_pair = ~np.tri(stop - start, count - start, dtype=np.bool_)
        yield start, stop, is_pair, slice(done, done := done + int(np.count_nonzero(is_pair)))


def _unpacked(values: np.ndarray, is_pair: np.ndarray) -> np.ndarray:
    """Return a block `(rows, partners, 1)` of `values`, with the pairs among its own rows both ways round."""
    block = np.zeros(is_pair.shape, values.dtype)
    block[is_pair] = values
    square = block[:, : len(block)]
    square += square.T
    return block[..., None]


def _power(x: Tensor, exponent: float) -> Tensor:
    """Return `x ** exponent` for `x` of no sign, by steps that run in vectors."""
    return x * x if exponent == 2 else x * x * x if exponent == 3 else exp(log(x) * exponent)
