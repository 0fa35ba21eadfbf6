from tests.ops.cases import INF, NAN, Case, Refusal, each_dtype, normal, scalar, uniform, values


def special(names):
    return [f"special.{name}" for name in names.split()]


OF_ONE = [
    *("erfc", "lgamma", "digamma", "i0"),
    *special("entr erfcx ndtr ndtri log_ndtr i0e i1 i1e airy_ai spherical_bessel_j0"),
    *special("bessel_j0 bessel_j1 bessel_y0 bessel_y1 scaled_modified_bessel_k0 scaled_modified_bessel_k1"),
    *special("modified_bessel_i0 modified_bessel_i1 modified_bessel_k0 modified_bessel_k1"),
]
POLYNOMIALS = [
    *special("hermite_polynomial_h hermite_polynomial_he laguerre_polynomial_l legendre_polynomial_p"),
    *(f"special.{shift}chebyshev_polynomial_{kind}" for shift in ("", "shifted_") for kind in "tuvw"),
]
RENAMED = special("digamma erf erfc erfinv exp2 expit expm1 gammaln i0 log1p logit psi round sinc")

CASES = [
    *(Case(name, "ordinary", uniform(2, low=0.1, high=0.9)) for name in RENAMED),
    Case("special.gammainc", "ordinary", uniform(2).constant(), uniform(2)),
    Case("special.gammaincc", "ordinary", uniform(2).constant(), uniform(2)),
    Case("special.multigammaln", "ordinary", uniform(2, low=1), 2),
    Case("special.logsumexp", "ordinary", normal(2, 2), 1),
    Case("special.softmax", "ordinary", normal(2, 2), 1),
    Case("lgamma", "negative", values(-0.5, -2.25)),
    Case("lgamma", "infinities", values(INF, -INF).constant()),
    Case("digamma", "negative", values(-0.5, -2.25, dtype="float64")).loosely(100, "PyTorch's trigamma is rough"),
    Case("digamma", "the sign of zero", values(0.0, -0.0, INF).constant()),
    Case("special.log_ndtr", "ndtr would underflow", values(-50.0, 9.0).constant()),
    Case("special.i1", "slope at zero", values(0.0)).up_to_order(1, "PyTorch's second is NaN"),
    Case("special.i1e", "slope at zero", values(0.0)).up_to_order(1, "PyTorch's second is NaN"),
    *(Case("polygamma", f"order {n}", n, uniform(3)) for n in (0, 1, 2, 5)),
    Case("polygamma", "negative", 2, values(-0.25, -3.75)),
    Case("polygamma", "integers", 1, values(1, 2)),
    Case("polygamma", "empty", 1, normal(0)),
    Refusal("polygamma", "negative order", -1, uniform(2)),
    Case("Tensor.polygamma", "the order comes second", uniform(3), 2),
    Case("mvlgamma", "three dimensions", uniform(3, low=1.5, high=4), 3),
    Case("mvlgamma", "0-dim", scalar(2.0), 1),
    Case("mvlgamma", "empty", normal(0), 2),
    Refusal("mvlgamma", "no dimensions", uniform(2), 0),
    *each_dtype("mvlgamma", (2,), p=1),
    Case("special.zeta", "broadcasts", uniform(2, 1, low=1.5, high=4).constant(), uniform(3)),
    Case("special.zeta", "numbers", 2, values(1, 2)),
    Case("special.zeta", "outside the domain", values(1.0, 0.5, 2.0, 2.5), values(1.0, 1.0, -1.0, -0.5)),
    Case("special.xlog1py", "broadcasts", normal(2, 1), uniform(3)),
    Case("special.xlog1py", "zero times anything", 0, values(-1.0, -2.0, NAN, INF).constant()),
]
for name in OF_ONE:
    CASES += [
        Case(name, "ordinary", uniform(2, 2, low=0.1, high=0.9 if "ndtri" in name else 4)),
        Case(name, "special values", values(NAN, 0.0, -1.0, 1.0).constant()),
        Case(name, "0-dim", scalar(0.75)),
        Case(name, "empty", normal(0, 2)),
        Case(name, "integers", values(1, 2)),
    ]
for name in ("erfc", "lgamma", "i0"):
    CASES += each_dtype(name, (2,))
for name in ("igamma", "igammac"):
    CASES += [
        Case(name, "broadcasts", uniform(2, 1).constant(), uniform(3)),
        Case(name, "special values", values([0.0], [-1.0], [2.0]), values(0.0, 1.0, INF, -1.0)),
        Case(name, "empty", normal(0).constant(), scalar(1.0)),
        *each_dtype(name, (2,), (2,)),
    ]
for name in POLYNOMIALS:
    CASES += [
        Case(name, "each degree", values([-1.5], [0.3], [1.0]), values(-1.0, -0.5, 1.0, 2.7, 7.0)),
        Case(name, "a number as the degree", normal(2, dtype="float64"), 3),
        Case(name, "integers", 2, values(0, 3)),
    ]
CASES += [
    Case("polygamma", "an even order well below zero", 2, values(-1000.25, -20.75, -3.25, dtype="float64")),
    Case("special.zeta", "well below zero", values(2.0, 3.0, 2.5).constant(), values(-99.25).constant()),
]
CASES += [Case("lgamma", "subnormal", values(1e-313, -1e-313, dtype="float64").constant())]
