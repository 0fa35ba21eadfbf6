"""The gamma function's relatives and the inverse error function on float32 vectors, under the rules of `vector_math`.

The gamma functions work in float64 lanes. A recurrence takes them a few steps up, to where Stirling's series is exact.
"""

from __future__ import annotations

import math

from tenon.codegen.values import F32, F64, Value, intrinsic, multiply_add, select
from tenon.kernels.derived_math import wide_log2
from tenon.kernels.vector_math import cos, for_float32, log, polynomial, sin, unless_rare

_STEPS = 6
_BERNOULLI = {10: 5 / 66, 8: -1 / 30, 6: 1 / 42, 4: -1 / 30, 2: 1 / 6}
# Taylor series of lgamma(1 + t) / t, from values of the zeta function, and of lgamma(2 + t) / t, which adds log1p.
_NEAR_ONE = (-0.2073855510, 0.2705808084, -0.4006856344, 0.8224670334, -0.5772156649)
_NEAR_TWO = tuple(term + (-1) ** n / (5 - n) for n, term in enumerate(_NEAR_ONE))
_NEAR = 1 / 64
# Fits of erfinv(x) / x in w = -log(1 - x * x): around w = 2, and in the square root of w around 3.
_ERFINV = (
    1.90726878e-7,
    -4.33969451e-6,
    8.04645977e-6,
    2.14623159e-4,
    -1.69281413e-3,
    -1.9671075e-3,
    0.249768338,
    1.37721508,
)
_ERFINV_TAIL = (
    1.24646117e-4,
    -3.21543892e-4,
    -6.23039532e-5,
    1.49682645e-3,
    -3.5984937e-3,
    5.68390554e-3,
    -7.63636523e-3,
    9.44544451e-3,
    1.00167488,
    2.8329768,
)


@for_float32
def lgamma(x: Value) -> Value:
    """Return the logarithm of the size of the gamma function."""
    wide = x.to(F64)
    z, (product, _, _) = wide + _STEPS, _rising(wide)
    inverse = 1.0 / z
    series = inverse * polynomial(inverse * inverse, [b / (n * (n - 1)) for n, b in _BERNOULLI.items()])
    result = (z - 0.5) * _log(z) - z + math.log(2 * math.pi) / 2 + series - _log(product)
    for root, taylor in ((1.0, _NEAR_ONE), (2.0, _NEAR_TWO)):  # There the difference would cancel.
        t = wide - root
        result = select(abs(t) < _NEAR, multiply_add(t, polynomial(t, taylor), 0.0), result)
    return unless_rare(result, ~((x > 0.0) & (x < math.inf)), "lgamma", wide).to(F32)


def digamma(x: Value) -> Value:
    """Return the derivative of `lgamma`. Where that crosses zero, the error is small but not relative."""
    wide = _mirrored(x)
    z, (product, slope, _) = wide + _STEPS, _rising(wide)
    inverse = 1.0 / z
    series = inverse * polynomial(inverse * inverse, [b / n for n, b in _BERNOULLI.items()])
    direct = _log(z) - inverse * (series + 0.5) - slope / product
    angle = _angle(x)
    reflected = select(angle == 0.0, math.nan, direct - math.pi * cos(angle).to(F64) / sin(angle).to(F64))
    return select(x == math.inf, x, select(x < 0.0, reflected, select(x == 0.0, -1.0 / x.to(F64), direct)).to(F32))


def trigamma(x: Value) -> Value:
    """Return the derivative of `digamma`."""
    wide = _mirrored(x)
    product, slope, curvature = _rising(wide)
    inverse, scale = 1.0 / (wide + _STEPS), 1.0 / product
    series = inverse * polynomial(inverse * inverse, list(_BERNOULLI.values()))
    direct = inverse * (1.0 + inverse * (series + 0.5)) + (slope * scale) * (slope * scale) - curvature * scale
    cosecant = math.pi / sin(_angle(x)).to(F64)
    result = select(x < 0.0, cosecant * cosecant - direct, direct).to(F32)
    return select(x == math.inf, 0.0, select((x == 0.0) | (x == -math.inf), math.inf, result))


def erfinv(x: Value) -> Value:
    """Return the inverse of `erf`."""
    w = -log((1.0 - x) * (1.0 + x))
    ratio = select(w < 4.0, polynomial(w - 2.0, _ERFINV), polynomial(intrinsic("sqrt", w) - 3.0, _ERFINV_TAIL))
    return x * ratio


def _rising(x: Value) -> tuple[Value, Value, Value]:
    """Return `x * (x + 1) * ...`, which is `gamma(x + _STEPS) / gamma(x)`, and its first two derivatives."""
    product, slope, curvature = x * (x + 1.0), x + x + 1.0, x.kernel.constant(2, x.type)
    for step in range(2, _STEPS):
        factor = x + step
        curvature = multiply_add(curvature, factor, slope + slope)
        product, slope = product * factor, multiply_add(slope, factor, product)
    return product, slope, curvature


def _log(x: Value) -> Value:
    return wide_log2(x) * math.log(2)


def _mirrored(x: Value) -> Value:
    """Return, in float64, the argument from which the reflection formula reaches a negative `x`."""
    return select(x < 0.0, 1.0 - x.to(F64), x.to(F64))


def _angle(x: Value) -> Value:
    """Return `pi * x`, less whole half turns."""
    return (x - intrinsic("rint", x)) * math.pi
