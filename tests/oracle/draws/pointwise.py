from hypothesis import strategies as st

from tests.ops.tables.special import POLYNOMIALS, special
from tests.oracle.strategies import (
    ANY,
    FLOATS,
    INEXACT,
    INTEGERS,
    NUMERIC,
    ORDERED,
    REAL,
    broadcasting_to,
    call,
    draws,
    filled,
    shapes,
    tensors,
)

SMALL = shapes(max_dims=3)
NUMBERS = st.sampled_from([2, -3, 1, 0.5, -1.25, 2.5])
BITS = (*INTEGERS, "bool")


def operands(draw, count, dtypes, low=None, high=None):
    """Tensors that broadcast together, each of its own dtype."""
    shape = draw(SMALL)
    return [draw(tensors(broadcasting_to(shape), dtypes, low, high)) for _ in range(count)]


def alike(draw, count, dtypes):
    return operands(draw, count, [draw(st.sampled_from(dtypes))])


@draws(
    *("neg", "abs", "sign", "sgn", "floor", "ceil", "trunc", "positive", "relu", "signbit", "frexp"),
    *("conj_physical", "resolve_conj", "is_conj", "real", "isreal", "logical_not"),
    *("isnan", "isinf", "isfinite", "isposinf", "isneginf", "nan_to_num", "square", "deg2rad", "rad2deg"),
)
def exact(draw, name):
    return call(name, draw(tensors(SMALL, ANY)))


@draws("conj")
def conjugate(draw, name):
    # PyTorch's is a view with a pending conjugation.
    return call(name, draw(tensors(SMALL, ANY))).like(lambda torch, x: torch.conj_physical(x))


@draws("exp", "exp2", "expm1", "sin", "cos", "sinh", "cosh", "asinh", "angle", "frac")
def smooth(draw, name):
    return call(name, draw(tensors(SMALL, NUMERIC)))


@draws("tan", "tanh", "atan", "sigmoid", "sinc", "reciprocal", "sqrt", "rsqrt", "log", "log1p", "log2", "log10")
def with_poles(draw, name):
    # Single precision near a pole would compare rounding errors.
    anywhere = tensors(SMALL, ("float64", "complex128"))
    return call(name, draw(anywhere | tensors(SMALL, FLOATS, 0.2, 1.3) | tensors(SMALL, INTEGERS)))


@draws("asin", "acos", "atanh", "erfinv", "logit", "special.ndtri")
def within_one(draw, name):
    settings = {"eps": draw(st.sampled_from([None, 0.3]))} if name == "logit" else {}
    return call(name, draw(tensors(SMALL, (*FLOATS, "complex128"), 0.1, 0.9) | tensors(SMALL, BITS)), **settings)


@draws("acosh")
def above_one(draw, name):
    return call(name, draw(tensors(SMALL, FLOATS, 1.2, 9) | tensors(SMALL, ("complex128", "int32"))))


@draws("round")
def rounding(draw, name):
    return call(name, draw(tensors(SMALL, FLOATS, -300, 300)), decimals=draw(st.integers(-2, 2)))


@draws("imag", "view_as_real")
def parts(draw, name):
    return call(name, draw(tensors(SMALL, INEXACT[::-1])))


@draws("view_as_complex")
def pairs(draw, name):
    return call(name, draw(tensors(shapes(max_dims=3, low=1).map(lambda shape: (*shape, 2)))))


@draws("complex", "polar")
def from_parts(draw, name):
    # PyTorch's gradient has the wrong sign for a negative magnitude.
    return call(name, *operands(draw, 2, [draw(st.sampled_from(FLOATS))], 0.3, 3))


@draws("add", "sub", "rsub")
def sums(draw, name):
    x, y = operands(draw, 2, (*NUMERIC, "bool"))
    return call(name, x, draw(st.just(y) | NUMBERS), alpha=draw(st.sampled_from([1, 2, -0.5])))


@draws("mul", "eq", "ne", "lt", "le", "gt", "ge", "copysign")
def tensor_or_number(draw, name):
    x, y = operands(draw, 2, (*REAL, "bool", "complex64") if name in ("mul", "eq", "ne") else (*REAL, "bool"))
    return call(name, x, draw(st.just(y) | NUMBERS))


@draws("maximum", "minimum", "fmax", "fmin", "logical_and", "logical_or", "logical_xor", "equal")
def two_tensors(draw, name):
    case = call(name, *operands(draw, 2, (*REAL, "bool")))
    return case.reading_values() if name == "equal" else case


@draws("div", "floor_divide", "remainder", "fmod")
def quotients(draw, name):
    x = draw(tensors(SMALL, REAL))
    y = draw(tensors(broadcasting_to(x.shape), REAL, 1, 4) | NUMBERS)
    settings = {"rounding_mode": draw(st.sampled_from([None, "floor", "trunc"]))} if name == "div" else {}
    return call(name, x, y, **settings)


@draws("pow", "float_power", "xlogy", "special.xlog1py")
def of_positives(draw, name):
    x, y = operands(draw, 2, (draw(st.sampled_from(FLOATS)), "int64"), 1, 3)
    return call(name, *draw(st.sampled_from([(x, y), (x, draw(NUMBERS)), (2.5, y)])))


@draws("float_power_")
def in_double(draw, name):
    return call(name, draw(tensors(SMALL, FLOATS[::-1], 1, 3)), draw(NUMBERS))


@draws("atan2", "hypot", "logaddexp", "logaddexp2", "nextafter", "heaviside")
def two_floats(draw, name):
    return call(name, *alike(draw, 2, (*FLOATS, "complex128"))).loosely(10, "ill-conditioned near the origin")


@draws("ldexp")
def scaled(draw, name):
    x = draw(tensors(SMALL, REAL))
    # PyTorch's gradient takes a negative whole exponent's power to be 0. It also rounds the power of a float32
    # exponent to float32, even for a float64 result.
    return call(name, x, draw(tensors(st.just(x.shape), (x.dtype, "int32"), 0, 5)))


@draws("bitwise_and", "bitwise_or", "bitwise_xor", "bitwise_left_shift", "bitwise_right_shift", "gcd", "lcm")
def of_integers(draw, name):
    return call(name, *operands(draw, 2, BITS))


@draws("bitwise_not")
def inverted(draw, name):
    return call(name, draw(tensors(SMALL, BITS)))


@draws("clamp", "clamp_min", "clamp_max")
def clamps(draw, name):
    x, *bounds = alike(draw, 3 if name == "clamp" else 2, REAL)
    return call(name, x, *(bounds if draw(st.booleans()) else [draw(NUMBERS) for _ in bounds]))


@draws("lerp")
def between(draw, name):
    start, end, weight = alike(draw, 3, INEXACT)
    return call(name, start, end, draw(st.just(weight) | NUMBERS))


@draws("addcmul", "addcdiv")
def plus_a_product(draw, name):
    return call(name, *operands(draw, 3, (draw(st.sampled_from(FLOATS)), "int32"), 1, 4), value=draw(NUMBERS))


@draws("isclose", "allclose")
def closeness(draw, name):
    case = call(name, *alike(draw, 2, NUMERIC), *(draw(st.sampled_from([0.0, 0.3, 2.0])) for _ in range(2)))
    return case.reading_values() if name == "allclose" else case


@draws("where", "masked_fill")
def choices(draw, name):
    x = draw(tensors(SMALL, ORDERED))
    condition = filled(draw(broadcasting_to(x.shape)), "bool")
    if name == "masked_fill":
        return call(name, x, condition, draw(NUMBERS.map(abs)))
    return call(name, condition, x, draw(tensors(st.just(x.shape), [x.dtype, "int32"]) | NUMBERS.map(abs)))


@draws("erf", "erfc", "i0", *special("erfcx ndtr log_ndtr i0e i1 i1e spherical_bessel_j0 modified_bessel_i0"))
def special_everywhere(draw, name):
    return call(name, draw(tensors(SMALL, FLOATS, -2, 2) | tensors(SMALL, BITS))).loosely(10, "derivatives cancel")


@draws(
    *("lgamma", "digamma"),
    *special("entr airy_ai bessel_j0 bessel_j1 bessel_y0 bessel_y1 modified_bessel_i1 modified_bessel_k0"),
    *special("modified_bessel_k1 scaled_modified_bessel_k0 scaled_modified_bessel_k1"),
)
def special_of_positives(draw, name):
    x = draw(tensors(SMALL, REAL, 1, 5))
    return call(name, x).loosely(100 if x.dtype == "float64" else 1, "PyTorch's trigamma has nine digits")


@draws("polygamma", "Tensor.polygamma", "mvlgamma")
def of_an_order(draw, name):
    x, order = draw(tensors(SMALL, REAL, 2, 6)), draw(st.integers(0, 4) if "poly" in name else st.integers(1, 4))
    arguments = (order, x) if name == "polygamma" else (x, order)
    return call(name, *arguments).loosely(100 if x.dtype == "float64" else 1, "PyTorch's trigamma has nine digits")


@draws("igamma", "igammac", "special.zeta")
def differentiable_in_the_second(draw, name):
    x, y = operands(draw, 2, [draw(st.sampled_from(FLOATS))], 1.5, 5)
    return call(name, x.constant(), y)


@draws(*POLYNOMIALS)
def polynomials(draw, name):
    x = draw(tensors(SMALL, FLOATS, -1.2, 1.2))
    degree = draw(tensors(broadcasting_to(x.shape), ("int64",), -1, 6) | st.integers(0, 8))
    return call(name, x, degree).loosely(10, "PyTorch's recurrence runs in single precision")
