from numpy import inf, nan

from tests.mx.cases import Case, normal, uniform, values

ANYWHERE = """abs arcsinh arctan cbrt cos cosh degrees erf exp expm1 negative radians rcbrt reciprocal relu sigmoid
sign sin sinh softsign square tan tanh identity BlockGrad"""
POSITIVE = "gamma gammaln log log10 log1p log2 rsqrt sqrt"
HALVES = values(-2.5, -1.5, -0.5, -0.4, 0.49999997, 0.5, 1.5, 2.5, 2.6, 8388609, inf, nan)

CASES = [
    *(Case(name, "ordinary", normal(2, 3)) for name in ANYWHERE.split()),
    *(Case(name, "ordinary", uniform(0.2, 4, 2, 3)) for name in POSITIVE.split()),
    *(Case(name, "ordinary", uniform(-0.9, 0.9, 2, 3)) for name in ("arccos", "arcsin", "arctanh", "erfinv")),
    *(Case(name, "halves", HALVES).forward_only() for name in ("ceil", "fix", "floor", "rint", "round", "trunc")),
    *(Case(name, "integers", values(7, 2, 0, dtype="int32")) for name in ("sqrt", "exp", "round", "abs", "square")),
    *(Case(name, "not finite", values(nan, inf, -inf, 0)).forward_only() for name in ("relu", "sign", "log", "tanh")),
    Case("arccosh", "ordinary", uniform(1.1, 4, 2, 3)),
    Case("_internal._copyto", "MXNet needs out", normal(3)).defined_by(lambda x: x),
    Case("gamma", "negative", values(-0.5, -1.5)).forward_only(),
    Case("exp", "float16", normal(4, dtype="float16")),
    Case("log", "float64", uniform(1, 2, 4, dtype="float64")),
    Case("relu", "the gradient at zero", values(0, 1)),
    Case("logical_not", "ordinary", values(0, 2, -1)).forward_only(),
    Case("clip", "bounds keep their gradient", values(-2, -1, 0, 1.5, 3), a_min=-1, a_max=1.5),
    Case("clip", "integers", values(-5, 0, 5, dtype="int32"), a_min=-1, a_max=2),
    Case("clip", "unknown parameter", normal(2), a_min=0, a_max=1, b_max=2).refused(),
    Case("clip", "missing parameter", normal(2), a_min=0).refused(),
    Case("hard_sigmoid", "ordinary", values(-9, -1, 0.5, 9), alpha=0.3, beta=0.4),
    Case("Cast", "truncates", values(-1.7, 1.7), dtype="int32").forward_only(),
    Case("Cast", "widens", normal(3), dtype="float64"),
    Case("amp_cast", "narrows", normal(3), dtype="float16"),
    Case("add_n", "three", normal(2, 2), normal(2, 2, seed=1), normal(2, 2, seed=2)),
    Case("add_n", "shapes differ", normal(2, 2), normal(2, 1)).refused(),
    Case("_internal._identity_with_attr_like_rhs", "ordinary", normal(3), normal(3, seed=1)),
    Case("amp_cast", "spares indices", values(2049, dtype="int32"), dtype="float16").only("nd"),
    Case("amp_multicast", "spares float64", normal(2), normal(3, dtype="float64"), num_outputs=2).only("nd"),
    Case("contrib.div_sqrt_dim", "integers", values(3, 7, dtype="int32")),
    Case("amp_multicast", "widest", normal(2, dtype="float16"), normal(3), num_outputs=2),
    Case("amp_multicast", "narrowest", normal(2, dtype="float16"), normal(3), num_outputs=2, cast_narrow=True).only(
        "nd"
    ),
    Case("contrib.quadratic", "ordinary", normal(4), a=2, b=-1, c=3),
    Case("contrib.gradientmultiplier", "reversal", normal(4), scalar=-0.5),
    Case("contrib.round_ste", "halves", values(-1.5, 0.4, 2.5)),
    Case("contrib.sign_ste", "ordinary", values(-1.5, 0, 2.5)),
    *(
        Case(f"contrib.{name}", "extremes", values(1, "nan", "inf", "-inf")).forward_only().only("nd")
        for name in ("isnan", "isinf", "isfinite")
    ),
]
