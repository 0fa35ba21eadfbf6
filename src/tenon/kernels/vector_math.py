"""Elementary functions on vectors, with no branches and no tables.

For float32 each reduces its argument to a short interval and evaluates a polynomial there. The coefficients are minimax
fits, highest degree first, and the results are within 3 ulps. float64 calls the C library for each lane.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence

from tenon.codegen.values import F32, F64, I32, Type, Value, greatest, intrinsic, least, multiply_add, select, unify

_EXP = (0.00138825226, 0.00836651395, 0.0416671996, 0.166665437, 0.499999982)
_LOG = (-0.0763449302, 0.127615756, -0.131601831, 0.142017582, -0.166233573, 0.200012269, -0.25000821, 0.333333317)
_TANH = (-0.00571704451, 0.0206505868, -0.0537434979, 0.133314913, -0.333332839)
_ERF = (-0.000594314491, 0.00498437932, -0.0267611073, 0.112816818, -0.376124831, 0.128379148)
_LOG_ERFC = (-1.21504291e-05, 0.000331987515, -0.00367972844, 0.023840727, -0.10632801, -0.635096332, -1.128662)
_SIN = (-0.000195172989, 0.00833217815, -0.166666549)
_COS = (2.44384514e-05, -0.00138873675, 0.0416666469, -0.5)

# ln 2 in two parts. The first has so few bits that its product with an exponent is exact.
_LN2_HIGH = 355 / 512
_LN2_LOW = math.log(2) - _LN2_HIGH
_ROUNDER = 1.5 * 2**23  # Adding it leaves the nearest integer in the low bits.
_MANTISSA_BITS = 23
_LARGEST_REDUCIBLE = 1e5


def per_lane(name: str, *operands: Value) -> Value:
    """Call the C library's function `name` on each lane."""
    values = unify(*operands)
    k, scalar = values[0].kernel, Type(values[0].dtype)
    result = k.variable(values[0])
    with k.loop(values[0].lanes) as lane:
        answer = k.call(name + "f" * (scalar.dtype == F32), scalar, *(value[lane] for value in values))
        result.value = result.value.with_lane(lane, answer)
    return result.value


def for_float32(function: Callable[..., Value]) -> Callable[..., Value]:
    """Return `function`, with the C library's function of the same name standing in for float64."""

    @functools.wraps(function)
    def either(*operands: Value) -> Value:
        return function(*operands) if operands[0].dtype == F32 else per_lane(function.__name__, *operands)

    return either


def unless_rare(ordinary: Value, is_rare: Value, name: str, *operands: Value) -> Value:
    """Return `ordinary`, but in the lanes that are rare, what the C library's function `name` gives."""
    k = ordinary.kernel
    result = k.variable(ordinary)
    with k.when(fold_lanes(is_rare, lambda a, b: a | b)):
        result.value = select(is_rare, per_lane(name, *operands), result.value)
    return result.value


@for_float32
def exp(x: Value) -> Value:
    """Return `e ** x`."""
    vanishes = x < -104.0  # Computing an underflow takes a slow path in the CPU, and masked softmax is full of them.
    n, excess = _reduce_exponent(least(89.0, select(vanishes, 0.0, x)))
    half = n >> 1  # In two steps, so that subnormal results and those near overflow come out right.
    return select(vanishes, 0.0, (excess + 1.0) * _power_of_two(half) * _power_of_two(n - half))


def exp_of_negative(x: Value) -> Value:
    """Return `e ** x` for `x <= 0`, in fewer steps. A float32 result under 2e-35, which no sum with 1 shows, is 0."""
    if x.dtype != F32:
        return exp(x)
    return select(x < -80.0, 0.0, _moderate_exp(greatest(-80.0, x)))


@for_float32
def expm1(x: Value) -> Value:
    """Return `e ** x - 1`, accurately near 0."""
    n, excess = _reduce_exponent(least(89.0, select(x < -30.0, -30.0, x)))
    half_scale = _power_of_two(n - 1)
    return select(abs(x) < 1e-8, x, multiply_add(half_scale, excess, half_scale - 0.5) * 2.0)


@for_float32
def log(x: Value) -> Value:
    """Return the natural logarithm."""
    is_subnormal = x < 2.0**-126
    bits = select(is_subnormal, x * 2.0**_MANTISSA_BITS, x).bits_as(I32)
    exponent = (bits - 0x3F3504F3) >> _MANTISSA_BITS  # The bits of sqrt(1/2): the mantissa then lies around 1.
    f = (bits - (exponent << _MANTISSA_BITS)).bits_as(F32) - 1.0
    n = select(is_subnormal, exponent - _MANTISSA_BITS, exponent).to(F32)
    small = multiply_add(f * f, multiply_add(f, polynomial(f, _LOG), -0.5), n * _LN2_LOW)
    ordinary = multiply_add(n, _LN2_HIGH, f + small)
    return logarithm_of(x, ordinary)


def logarithm_of(x: Value, ordinary: Value) -> Value:
    """Return `ordinary` where `x` is positive and finite, and elsewhere what every logarithm gives."""
    special = select(x == 0.0, -math.inf, select(x < 0.0, math.nan, x))
    return select((x > 0.0) & (x < math.inf), ordinary, special)


@for_float32
def log1p(x: Value) -> Value:
    """Return `log(1 + x)`, accurately near 0."""
    rounded = x + 1.0
    lost = select((rounded > 0.0) & (x < 1e8), (x - (rounded - 1.0)) / rounded, 0.0)
    return select(rounded == 1.0, x, log(rounded) + lost)


@for_float32
def tanh(x: Value) -> Value:
    """Return the hyperbolic tangent."""
    size = least(10.0, abs(x))
    square = size * size
    near_zero = multiply_add(size * square, polynomial(square, _TANH), size)
    far = 1.0 - 2.0 / (_moderate_exp(size + size) + 1.0)
    return intrinsic("copysign", select(size < 0.625, near_zero, far), x)


@for_float32
def erf(x: Value) -> Value:
    """Return the error function."""
    size = least(4.0, abs(x))
    near_zero = multiply_add(size, polynomial(size * size, _ERF), size)
    far = 1.0 - _moderate_exp(size * polynomial(size, _LOG_ERFC))
    return intrinsic("copysign", select(size < 0.9375, near_zero, far), x)


@for_float32
def sin(x: Value) -> Value:
    """Return the sine."""
    return select(x == 0.0, x, _sinusoid(x, 0, "sin"))


@for_float32
def cos(x: Value) -> Value:
    """Return the cosine."""
    return _sinusoid(x, 1, "cos")


def sigmoid(x: Value) -> Value:
    """Return `1 / (1 + e ** -x)`."""
    return 1.0 / (exp(-x) + 1.0)


def polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """Return the polynomial with these `coefficients`, highest degree first, at `x`."""
    total = multiply_add(x, coefficients[0], coefficients[1])
    for coefficient in coefficients[2:]:
        total = multiply_add(total, x, coefficient)
    return total


def _reduce_exponent(x: Value) -> tuple[Value, Value]:
    """Return the integer `n` and the small `excess` for which `e ** x` is `2 ** n * (1 + excess)`."""
    shifted = multiply_add(x, 1 / math.log(2), _ROUNDER)
    n = shifted - _ROUNDER
    r = multiply_add(n, -_LN2_LOW, multiply_add(n, -_LN2_HIGH, x))
    return shifted.bits_as(I32) - 0x4B400000, multiply_add(r * r, polynomial(r, _EXP), r)  # The bits of _ROUNDER.


def _power_of_two(n: Value) -> Value:
    return ((n + 127) << _MANTISSA_BITS).bits_as(F32)


def _moderate_exp(x: Value) -> Value:
    """`exp` for arguments that can neither overflow nor underflow."""
    n, excess = _reduce_exponent(x)
    scale = _power_of_two(n)
    return multiply_add(scale, excess, scale)


def _sinusoid(x: Value, quarter_turns: int, exact: str) -> Value:
    """Return `sin(x + quarter_turns * pi / 2)`. The C library's `exact` takes over where the reduction would fail."""
    shifted = multiply_add(x, 2 / math.pi, _ROUNDER)
    quadrant = shifted.bits_as(I32) + quarter_turns
    n, quarter = (shifted - _ROUNDER).to(F64), round(math.pi / 2 * 2**32) / 2**32
    r = multiply_add(n, quarter - math.pi / 2 - math.cos(math.pi / 2), multiply_add(n, -quarter, x.to(F64))).to(F32)
    square = r * r
    sine = multiply_add(r * square, polynomial(square, _SIN), r)
    cosine = multiply_add(square, polynomial(square, _COS), 1.0)
    magnitude = select((quadrant & 1) == 0, sine, cosine)
    return unless_rare(select((quadrant & 2) == 0, magnitude, -magnitude), abs(x) > _LARGEST_REDUCIBLE, exact, x)


def fold_lanes(vector: Value, combine: Callable[[Value, Value], Value]) -> Value:
    """Return all the lanes of `vector`, whose width is a power of two, combined pairwise."""
    while vector.lanes > 1:
        half = vector.lanes // 2
        vector = combine(vector.shuffle(vector, range(half)), vector.shuffle(vector, range(half, 2 * half)))
    return vector
