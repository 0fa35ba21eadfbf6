"""The rarer elementwise functions, in the form that `pointwise` describes."""

from __future__ import annotations

import math

import numpy as np

from tenon.core.dtypes import float64, real_of
from tenon.core.tensor import Tensor
from tenon.prims.arithmetic import where
from tenon.prims.pointwise import (
    FLOAT,
    INEXACT,
    NUMERIC,
    Compound,
    Pointwise,
    absolute,
    cos,
    exp,
    log,
    log1p,
    only,
    real,
    sigmoid,
    sin,
    sqrt,
    unless,
)

_LN2 = math.log(2)


def _inverse_square(x: Tensor, y: Tensor) -> Tensor:
    square = x * x + y * y
    return unless(square == 0, 1 / square)


def _log_of_sum(x: Tensor, y: Tensor, unit: float) -> Tensor:
    """Return the logarithm of the sum of two powers, in the base whose natural logarithm is `unit`."""
    is_first = real(x) > real(y) if x.dtype.is_complex else x > y
    larger, smaller = where(is_first, x, y), where(is_first, y, x)
    gap = unless(x == y, smaller - larger)  # Two like infinities have no difference.
    return larger + (log1p(exp(gap)) if unit == 1 else log1p(exp(gap * unit)) / unit)


def _times(x: Tensor, logarithm: Tensor, y: Tensor) -> Tensor:
    return unless((x == 0) & (y == y), x * logarithm)


def _sinc(x: Tensor) -> Tensor:
    angle = x * math.pi
    return where(x == 0, 1, sin(angle) / angle)


def _sinc_slope(grad: Tensor, x: Tensor) -> Tensor:
    # Near 0 the closed form cancels, so the series stands in. It also has the right slope at 0.
    is_small = absolute(x) < (2e-3 if real_of(x.dtype) is float64 else 0.05)
    near, far = only(is_small, x) * math.pi, where(is_small, 1, x)
    series = near * (-1 / 3 + near * near * (1 / 30 - near * near / 840)) * math.pi
    return grad * where(is_small, series, (cos(far * math.pi) - _sinc(far)) / far)


tan = Pointwise("tan", np.tan, INEXACT, lambda grad, out: grad * (1 + out * out))
asin = Pointwise("asin", np.arcsin, INEXACT, lambda grad, x: grad / sqrt(1 - x * x))
acos = Pointwise("acos", np.arccos, INEXACT, lambda grad, x: -grad / sqrt(1 - x * x))
atan = Pointwise("atan", np.arctan, INEXACT, lambda grad, x: grad / (1 + x * x))
atan2 = Pointwise(
    "atan2",
    np.arctan2,
    FLOAT,
    lambda grad, x, y: grad * y * _inverse_square(x, y),
    lambda grad, x, y: -grad * x * _inverse_square(x, y),
)
sinh: Pointwise = Pointwise("sinh", np.sinh, INEXACT, lambda grad, x: grad * cosh(x))
cosh: Pointwise = Pointwise("cosh", np.cosh, INEXACT, lambda grad, x: grad * sinh(x))
log2 = Pointwise("log2", np.log2, INEXACT, lambda grad, x: grad / (x * _LN2))
log10 = Pointwise("log10", np.log10, INEXACT, lambda grad, x: grad / (x * math.log(10)))
exp2 = Pointwise("exp2", np.exp2, INEXACT, lambda grad, out: grad * out * _LN2)
asinh = Pointwise("asinh", np.arcsinh, INEXACT, lambda grad, x: grad / sqrt(x * x + 1))
acosh = Pointwise(
    "acosh",
    np.arccosh,
    INEXACT,
    lambda grad, x: grad / (sqrt(x + 1) * sqrt(x - 1) if x.dtype.is_complex else sqrt(x * x - 1)),
)
atanh = Pointwise("atanh", np.arctanh, INEXACT, lambda grad, x: grad / (1 - x * x))
hypot = Pointwise(
    "hypot", np.hypot, FLOAT, lambda grad, x, out: grad * (x / out), lambda grad, y, out: grad * (y / out)
)

rsqrt = Compound("rsqrt", lambda x: 1 / sqrt(x), INEXACT, lambda grad, out: grad * -0.5 * (out * out * out))
cube = Compound("cube", lambda x: x * x * x, NUMERIC, lambda grad, x: grad * (3 * (x * x)))
sinc = Compound("sinc", _sinc, INEXACT, _sinc_slope)
logaddexp = Compound(
    "logaddexp",
    lambda x, y: _log_of_sum(x, y, 1),
    INEXACT,
    lambda grad, x, y: grad * sigmoid(x - y),
    lambda grad, x, y: grad * sigmoid(y - x),
)
logaddexp2 = Compound(
    "logaddexp2",
    lambda x, y: _log_of_sum(x, y, _LN2),
    FLOAT,
    lambda grad, x, y: grad * sigmoid((x - y) * _LN2),
    lambda grad, x, y: grad * sigmoid((y - x) * _LN2),
)
xlogy = Compound(
    "xlogy",
    lambda x, y: _times(x, log(y), y),
    FLOAT,
    lambda grad, x, y: unless((x == 0) & (y <= 0), _times(grad, log(y), y)),
    lambda grad, x, y: grad * x / y,
)
xlog1py = Compound(
    "xlog1py",
    lambda x, y: _times(x, log1p(y), y),
    FLOAT,
    lambda grad, x, y: unless((x == 0) & (y <= -1), _times(grad, log1p(y), y)),
    lambda grad, x, y: grad * x / (y + 1),
)
