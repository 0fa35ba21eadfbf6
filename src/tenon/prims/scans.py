"""Primitives whose result at each position along an axis takes in all the positions before it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np

from tenon.core import dtypes
from tenon.core.dispatch import OUTPUT, Call, Gradients, Primitive
from tenon.core.errors import UnsupportedError
from tenon.core.settings import with_settings
from tenon.core.spec import Spec
from tenon.core.tensor import Tensor
from tenon.kernels import scan
from tenon.kernels.buffer import Buffer
from tenon.kernels.program import Program
from tenon.prims.base import Native
from tenon.prims.creation import full
from tenon.prims.pointwise import conjugate, exp
from tenon.prims.reduction import accumulator
from tenon.prims.views import Concat, Slice, reverse


@with_settings
class Scan(Native):
    """A scan along `axis`. Floats are carried in float64."""

    axis: int
    rule: ClassVar[scan.Rule]
    takes_halves = True

    def shape(self, x: Spec, *others: Spec) -> Any:
        return x

    def has_kernel(self, inputs: Sequence[Spec], outputs: Sequence[Spec]) -> bool:
        return inputs[0].dtype is not dtypes.bool_ and super().has_kernel(inputs, outputs)

    def lower(self, program: Program, outputs: Sequence[Buffer], *inputs: Buffer) -> None:
        scan.scan(program, self.rule, self.axis, inputs, outputs)


class CumSum(Scan):
    """The running sum."""

    rule = scan.SUM

    def reference(self, x: np.ndarray) -> np.ndarray:
        return np.asarray(np.cumsum(x, self.axis, accumulator(x)), x.dtype, order="C")

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        # An element feeds every output from its own onward, so sum from the far end.
        return (reverse(self(reverse(grad, self.axis)), self.axis),)


class CumProd(Scan):
    """The running product."""

    rule = scan.PRODUCT
    saves = (0, OUTPUT)

    def reference(self, x: np.ndarray) -> np.ndarray:
        return np.asarray(np.cumprod(x, self.axis, accumulator(x)), x.dtype, order="C")

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        # The product before an element, times what flows back to it. Dividing by the element would fail at a zero.
        before = _delayed(call.output, self.axis, 1)
        return (conjugate(before) * _flowing_back(conjugate(call.inputs[0]), grad, self.axis),)


class Recurrence(Scan):
    """`y[i] = factor[i] * y[i - 1] + term[i]`, where `y[0]` is `term[0]`."""

    rule = scan.RECURRENCE
    saves = (0, OUTPUT)

    def reference(self, factor: np.ndarray, term: np.ndarray) -> np.ndarray:
        def join(earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
            return np.stack([later[0] * earlier[0], later[0] * earlier[1] + later[1]])

        pairs = np.stack([factor, term]).astype(accumulator(term))
        return _by_doubling(join, pairs, self.axis + 1)[1].astype(term.dtype, order="C")

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        flow = _flowing_back(conjugate(call.inputs[0]), grad, self.axis)
        return flow * conjugate(_delayed(call.output, self.axis, 0)), flow


@with_settings
class CumExtreme(Scan):
    """The largest or smallest element so far, or NaN after one, and the last position where it stands."""

    largest: bool

    @property
    def rule(self) -> scan.Rule:  # type: ignore[override]
        return scan.LARGEST if self.largest else scan.SMALLEST

    def shape(self, x: Spec, *others: Spec) -> list[Spec]:
        if x.dtype.is_complex:
            raise UnsupportedError(f"not defined for {x.dtype}, which has no order")
        return [x, Spec(x.shape, dtypes.int64)]

    def reference(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        best = (np.maximum if self.largest else np.minimum).accumulate(x, self.axis)
        positions = np.arange(x.shape[self.axis]).reshape(-1, *[1] * (x.ndim - self.axis - 1))
        latest = np.maximum.accumulate(np.where((x == best) | (x != x), positions, 0), self.axis)
        return np.ascontiguousarray(best), np.ascontiguousarray(latest)


@with_settings
class LogCumSumExp(Primitive):
    """The logarithm of the running sum of `exp(x)` along `axis`."""

    axis: int
    saves = (0, OUTPUT)

    def shape(self, x: Spec) -> Spec:
        return x

    def reference(self, x: np.ndarray) -> np.ndarray:
        def join(earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
            is_later_larger = later.real >= earlier.real
            larger, smaller = np.where(is_later_larger, later, earlier), np.where(is_later_larger, earlier, later)
            return larger + np.log1p(np.exp(smaller - larger))

        if x.dtype.kind != "c":
            return np.asarray(np.logaddexp.accumulate(x, self.axis, np.float64), x.dtype, order="C")
        return _by_doubling(join, x.astype(np.complex128), self.axis).astype(x.dtype, order="C")

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        # Each sum is the next one times a factor of at most 1, so nothing overflows.
        (x,), out = call.inputs, call.output
        shrink = exp(_delayed(out, self.axis, -float("inf")) - out)
        return (conjugate(exp(x - out)) * _flowing_back(conjugate(shrink), grad, self.axis),)


def _delayed(x: Tensor, axis: int, first: float) -> Tensor:
    """Return `x` one step later along `axis`, starting with `first`."""
    shape, dtype = x._spec
    if shape[axis] == 0:
        return x
    start = full((*shape[:axis], 1, *shape[axis + 1 :]), first, dtype)
    return Concat(axis)(start, Slice(axis, 0, shape[axis] - 1).cut(x))


def _flowing_back(factor: Tensor, grad: Tensor, axis: int) -> Tensor:
    """Return `r[i] = grad[i] + factor[i + 1] * r[i + 1]`."""
    return reverse(Recurrence(axis)(_delayed(reverse(factor, axis), axis, 0), reverse(grad, axis)), axis)


def _by_doubling(join: Callable[[np.ndarray, np.ndarray], np.ndarray], x: np.ndarray, axis: int) -> np.ndarray:
    """Scan `x` in place with an associative `join`, in a number of passes that is logarithmic in its length."""
    along = np.moveaxis(x, axis, -1)
    for bit in range(max(along.shape[-1] - 1, 0).bit_length()):
        along[..., 1 << bit :] = join(along[..., : -(1 << bit)], along[..., 1 << bit :])
    return x
