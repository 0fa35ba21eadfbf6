"""More functions on vectors, built from those of `vector_math` and under its rules. They are within 6 ulps.

Powers and logarithms to other bases work in float64 lanes, which leaves exact results exact.
"""

from __future__ import annotations

import math

from tenon.codegen.values import F32, F64, I32, I64, Value, greatest, intrinsic, least, multiply_add, select, unify
from tenon.kernels.vector_math import cos, exp, expm1, for_float32, log1p, logarithm_of, polynomial, sin, unless_rare

_ATAN = (0.00292048171, -0.0163671587, 0.0432107267, -0.0755212797, 0.106659686, -0.142110473, 0.19993772, -0.333331527)
_ERFCX = (
    0.0116912189,
    -0.0674954104,
    0.0465093128,
    0.0973234891,
    -0.102960699,
    -0.172019147,
    0.145743376,
    0.558942964,
    0.687160928,
    0.510791357,
)
_LN2 = math.log(2)
# Taylor series: of 2 ** r, and of log2((1 + s) / (1 - s)) / s in the square of s.
_EXP2 = tuple(_LN2**n / math.factorial(n) for n in reversed(range(9)))
_LOG2 = tuple(2 / _LN2 / (2 * n + 1) for n in reversed(range(7)))
_WIDE_ROUNDER = 1.5 * 2**52
_WIDE_MANTISSA_BITS = 52
_HUGE = 1e9  # From here on, adding 1 to a square changes nothing.


@for_float32
def exp2(x: Value) -> Value:
    """Return `2 ** x`."""
    return _wide_exp2(x.to(F64))


@for_float32
def log2(x: Value) -> Value:
    """Return the logarithm to base 2."""
    return logarithm_of(x, wide_log2(x).to(F32))


@for_float32
def log10(x: Value) -> Value:
    """Return the logarithm to base 10."""
    return logarithm_of(x, (wide_log2(x) * math.log10(2)).to(F32))


@for_float32
def pow(x: Value, y: Value) -> Value:
    """Return `x ** y`."""
    x, y = unify(x, y)
    size = _wide_exp2(select(x == 0.0, -math.inf, wide_log2(abs(x))) * y.to(F64))
    is_whole = intrinsic("floor", y) == y
    is_odd = is_whole & (intrinsic("floor", y * 0.5) != y * 0.5)
    signed = select(is_odd, _signed(size, x), select((x < 0.0) & ~is_whole, math.nan, size))
    return unless_rare(select(y == 0.0, 1.0, signed), ~((abs(x) < math.inf) & (abs(y) < math.inf)), "pow", x, y)


@for_float32
def fmod(x: Value, y: Value) -> Value:
    """Return what is left of `x` after dividing by `y`, with the sign of `x`. It is exact."""
    x, y = unify(x, y)
    dividend, divisor = x.to(F64), y.to(F64)
    quotient = intrinsic("trunc", dividend / divisor)
    left = _signed((dividend - quotient * divisor).to(F32), x)
    return unless_rare(left, ~((abs(quotient) < 2.0**24) & (abs(y) < math.inf)), "fmod", x, y)


def remainder(x: Value, y: Value) -> Value:
    """Return what is left of `x` after dividing by `y`, with the sign of `y`."""
    left = fmod(x, y)
    return _signed(select(_is_opposed(left, y), left + y, left), y)


def floor_divide(x: Value, y: Value) -> Value:
    """Return the whole quotient that goes with `remainder`."""
    left, ratio = fmod(x, y), x / y
    nearly_whole = (x - left) / y - _is_opposed(left, y).to(x.dtype)
    below = intrinsic("floor", nearly_whole)
    return select(y == 0.0, ratio, _signed(select(nearly_whole - below > 0.5, below + 1.0, below), ratio))


@for_float32
def hypot(x: Value, y: Value) -> Value:
    """Return `sqrt(x ** 2 + y ** 2)`."""
    a, b = x.to(F64), y.to(F64)
    is_infinite = (abs(x) == math.inf) | (abs(y) == math.inf)
    return select(is_infinite, math.inf, intrinsic("sqrt", multiply_add(a, a, b * b)).to(F32))


@for_float32
def tan(x: Value) -> Value:
    """Return the tangent."""
    return sin(x) / cos(x)


@for_float32
def atan2(y: Value, x: Value) -> Value:
    """Return the angle of the point `(x, y)`."""
    y, x = unify(y, x)
    rise, run = abs(y), abs(x)
    is_steep = rise > run
    ratio = select(is_steep, run, rise) / select(is_steep, rise, run)
    slope = select(rise == run, (rise != 0.0).to(F32), ratio)  # Two zeros or two infinities have no ratio.
    square = slope * slope
    acute = multiply_add(slope * square, polynomial(square, _ATAN), slope)
    angle = select(is_steep, math.pi / 2 - acute, acute)
    return _signed(select(x.bits_as(I32) < 0, math.pi - angle, angle), y)


@for_float32
def atan(x: Value) -> Value:
    """Return the angle whose tangent is `x`."""
    return atan2(*unify(x, 1.0))


@for_float32
def asin(x: Value) -> Value:
    """Return the angle whose sine is `x`."""
    return atan2(x, _other_leg(x))


@for_float32
def acos(x: Value) -> Value:
    """Return the angle whose cosine is `x`."""
    return atan2(_other_leg(x), x)


@for_float32
def sinh(x: Value) -> Value:
    """Return the hyperbolic sine."""
    is_far = abs(x) > 20.0  # Then go by way of the square root, which is finite wherever the result is.
    excess = expm1(select(is_far, abs(x) * 0.5, abs(x)))
    power = excess + 1.0
    return _signed(select(is_far, power * 0.5 * power, (excess + excess / power) * 0.5), x)


@for_float32
def cosh(x: Value) -> Value:
    """Return the hyperbolic cosine."""
    is_far = abs(x) > 20.0
    power = exp(select(is_far, abs(x) * 0.5, abs(x)))
    return select(is_far, power * 0.5 * power, multiply_add(power, 0.5, 0.5 / power))


@for_float32
def asinh(x: Value) -> Value:
    """Return the inverse of `sinh`."""
    size = abs(x)
    square = size * size
    return _signed(_log_of_one_plus(size + square / (1.0 + intrinsic("sqrt", square + 1.0)), size), x)


@for_float32
def acosh(x: Value) -> Value:
    """Return the inverse of `cosh`."""
    excess = x - 1.0
    return select(x < 1.0, math.nan, _log_of_one_plus(excess + intrinsic("sqrt", excess * (x + 1.0)), x))


@for_float32
def atanh(x: Value) -> Value:
    """Return the inverse of `tanh`."""
    size = abs(x)
    return _signed(log1p((size + size) / (1.0 - size)) * 0.5, x)


@for_float32
def erfc(x: Value) -> Value:
    """Return `1 - erf(x)`, accurately where that is small."""
    size = least(10.2, abs(x))
    wide = size.to(F64)  # The rounding of a float32 square would be magnified by the exponential.
    t = 2.0 / (size + 2.0)
    tail = _wide_exp2(wide * wide * (-1 / _LN2)) * (t * polynomial(t - 0.5, _ERFCX))
    return select(x < 0.0, 2.0 - tail, tail)


def _signed(size: Value, source: Value) -> Value:
    return intrinsic("copysign", size, source)


def _is_opposed(left: Value, divisor: Value) -> Value:
    return (left != 0.0) & ((left < 0.0) ^ (divisor < 0.0))


def _other_leg(x: Value) -> Value:
    return intrinsic("sqrt", (1.0 - x) * (1.0 + x))


def _log_of_one_plus(excess: Value, size: Value) -> Value:
    """`excess` is about twice `size` when that is huge, and may then have overflowed."""
    is_huge = size > _HUGE
    logarithm = log1p(select(is_huge, size, excess))
    return select(is_huge, logarithm + _LN2, logarithm)


def wide_log2(x: Value) -> Value:
    """Return, in float64, the logarithm of a float32 that is positive and finite."""
    bits = x.to(F64).bits_as(I64)
    exponent = (bits - 0x3FE6A09E667F3BCD) >> _WIDE_MANTISSA_BITS  # The bits of sqrt(1/2).
    mantissa = (bits - (exponent << _WIDE_MANTISSA_BITS)).bits_as(F64)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    return multiply_add(s, polynomial(s * s, _LOG2), exponent.to(I32).to(F64))


def _wide_exp2(x: Value) -> Value:
    """Return, in float32, the power of a float64."""
    x = greatest(-200.0, least(200.0, x))
    shifted = x + _WIDE_ROUNDER
    scale = ((shifted.bits_as(I64) + 1023) << _WIDE_MANTISSA_BITS).bits_as(F64)
    return (polynomial(x - (shifted - _WIDE_ROUNDER), _EXP2) * scale).to(F32)
