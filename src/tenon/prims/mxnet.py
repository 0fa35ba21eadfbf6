"""Fused functions that only MXNet has, or that it defines in its own way. Nothing is promoted."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from tenon.core.dtypes import float64
from tenon.core.settings import with_settings
from tenon.core.tensor import Tensor
from tenon.prims import pointwise
from tenon.prims.arithmetic import where
from tenon.prims.base import Composite
from tenon.prims.pointwise import FLOAT, Pointwise, absolute, cast, floor, from_scipy, trunc
from tenon.prims.reduction import Sum
from tenon.prims.special import polygamma


@with_settings
class Formula(Composite):
    """A function of tensors, written in elementwise steps and reductions, as one loop. It serves as a decorator."""

    function: Callable[..., Tensor]

    def composite(self, *inputs: Tensor) -> Tensor:
        return self.function(*inputs)


@with_settings
class WideSumOfSquares(Composite):
    """The sum of the squares along `axes` in float64, where those of a narrower type neither overflow nor vanish."""

    axes: tuple[int, ...]

    def composite(self, x: Tensor) -> Tensor:
        wide = cast(x, float64)
        return Sum(self.axes)(wide * wide)


cbrt = Pointwise("cbrt", np.cbrt, FLOAT, lambda grad, out: grad / (3 * out * out))
gamma = Pointwise("gamma", from_scipy("gamma"), FLOAT, lambda grad, x, out: grad * out * polygamma(0)(x))


@Formula
def round_half_away(x: Tensor) -> Tensor:
    """The nearest integer, with halves sent away from zero."""
    whole = trunc(x)
    return where(absolute(x - whole) >= 0.5, whole + pointwise.sign(x), whole)


@Formula
def round_half_down(x: Tensor) -> Tensor:
    """The nearest integer, with halves sent down."""
    below = floor(x)
    return where(x - below > 0.5, below + 1, below)


@Formula
def modulo(x: Tensor, y: Tensor) -> Tensor:
    """The remainder with the sign of `y`, or 0 where `y` is."""
    is_zero = y == 0
    return where(is_zero, cast(0, x.dtype), pointwise.remainder(x, where(is_zero, cast(1, y.dtype), y)))


@Formula
def left_maximum(x: Tensor, y: Tensor) -> Tensor:
    """The larger, or NaN if either is. A tie gives `x` the whole gradient."""
    return where((x >= y) | (x != x), x, y)


@Formula
def left_minimum(x: Tensor, y: Tensor) -> Tensor:
    """The smaller, or NaN if either is. A tie gives `x` the whole gradient."""
    return where((x <= y) | (x != x), x, y)


@Formula
def to_every_tie(grad: Tensor, x: Tensor, extreme: Tensor) -> Tensor:
    """The gradient of a maximum or a minimum, all of which goes to each element that reaches it."""
    return where(x == extreme, grad, cast(0, grad.dtype))


@Formula
def where_equal(x: Tensor, y: Tensor, then: Tensor, otherwise: Tensor) -> Tensor:
    """`then` where `x` equals `y`."""
    return where(x == y, then, otherwise)


@Formula
def where_nonzero(condition: Tensor, then: Tensor, otherwise: Tensor) -> Tensor:
    """`then` where `condition`, of any dtype, is not 0."""
    return where(condition != 0, then, otherwise)


@Formula
def clipped_index(index: Tensor, size: Tensor) -> Tensor:
    """The int64 in `[0, size)` that is nearest to the truncated `index`."""
    return pointwise.maximum(pointwise.minimum(cast(index, size.dtype), size - 1), cast(0, size.dtype))


@Formula
def wrapped_index(index: Tensor, size: Tensor) -> Tensor:
    """The truncated `index`, modulo `size`."""
    return pointwise.remainder(cast(index, size.dtype), size)


@Formula
def root_flat_at_zero(x: Tensor) -> Tensor:
    """The square root, with a slope of 0 at 0 in place of an infinite one."""
    is_zero = x == 0
    return where(is_zero, cast(0, x.dtype), pointwise.sqrt(where(is_zero, cast(1, x.dtype), x)))
