from tests.ops.cases import INF, NAN, Case, Refusal, each_dtype, integers, normal, scalar, uniform, values

ON_FLOATS = "hypot logaddexp logaddexp2 xlogy copysign nextafter ldexp float_power rsub fmax fmin"
EDGES = (NAN, INF, -INF, 0.0, -2.0)

CASES = [
    Case("hypot", "the squares would overflow", values(3e30, 3e-30), values(4e30, 4e-30)).up_to_order(1, "overflow"),
    Refusal("hypot", "a number", normal(2), 1.0),
    Case("logaddexp", "exp would overflow", values(1e4, -1e4, 5.0), values(1e4, -1e4 + 1, 5.0)).up_to_order(1, "NaN"),
    Case("xlogy", "zero times anything", values(0.0, 0.0, 0.0), values(0.0, -1.0, 2.0)).up_to_order(1, "NaN"),
    Case("xlogy", "a number first", 2.0, uniform(3)),
    Case("xlogy", "a number second", normal(3), 2.0),
    Case("copysign", "the sign of zero", normal(3), -0.0),
    Case("copysign", "either sign", values(1.0, -2.0, 0.0, 3.0), values(-1.0, 1.0, -1.0, 0.0)).up_to_order(1, "NaN"),
    Case("nextafter", "is one step", values(1.0, 1.0, 0.0).constant(), values(2.0, 0.0, 0.0).constant()).through(
        lambda torch, x, y: (torch.nextafter(x, y) - x) * 2**24
    ),
    Case("ldexp", "whole exponents", normal(3), values(0, 1, 4)),
    Case("ldexp", "the power would overflow", values(2.0**-100, 0.0).constant(), values(200, 5000)),
    Case("float_power", "a number first", 2, normal(3)),
    Case("float_power", "negative powers of integers", integers(3, low=1), -2),
    Case("float_power", "a complex number", uniform(3), 1j),
    Case("float_power_", "float64", uniform(3, dtype="float64"), normal(3)),
    Refusal("float_power_", "float32", uniform(3), 2),
    Case("fmax", "the gradient passes over NaN", values(NAN, 1.0, 2.0), values(1.0, NAN, 2.0)),
    Case("fmin", "the gradient passes over NaN", values(NAN, 1.0, 2.0), values(1.0, NAN, 2.0)),
    Case("heaviside", "special values", values(*EDGES, 1.0), scalar(0.5)),
    Case("heaviside", "empty", normal(0, 2), normal(2)),
    Refusal("heaviside", "two dtypes", normal(2), integers(2)),
    *each_dtype("heaviside", (2,), (2,)),
    Case("rsub", "alpha scales the first", normal(3), 2.0, alpha=3),
]
for name in ON_FLOATS.split():
    CASES += [
        Case(name, "broadcasts", uniform(2, 1), uniform(3)),
        Case(name, "special values", values(*([edge] for edge in EDGES)).constant(), values(*EDGES).constant()),
        Case(name, "0-dim", scalar(0.75), scalar(2.0, "float64")),
        Case(name, "empty", normal(0, 2), normal(2)),
        *each_dtype(name, (2,), (2,)),
    ]
for name in ("gcd", "lcm"):
    CASES += [
        Case(name, "signs and zeros", values([12], [-8], [0]), values(18, -6, 0)),
        Case(name, "empty", integers(0), scalar(3)),
        *each_dtype(name, (2,), (2,)),
    ]
