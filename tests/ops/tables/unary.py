from tests.ops.cases import INF, NAN, Case, Refusal, each_dtype, normal, scalar, uniform, values

EVERYWHERE = "neg abs sign floor ceil trunc round frac exp expm1 sin cos tan atan sinh cosh tanh sigmoid erf relu"
EVERYWHERE += " exp2 asinh sinc deg2rad rad2deg positive signbit isposinf isneginf frexp"
POSITIVE = "reciprocal sqrt rsqrt log log1p log2 log10"
WITHIN_ONE = "asin acos erfinv atanh logit"

CASES = [
    *(Case(name, "ordinary", normal(2, 2)) for name in EVERYWHERE.split()),
    *(Case(name, "ordinary", uniform(2, 2)) for name in POSITIVE.split()),
    *(Case(name, "ordinary", uniform(2, 2, low=-0.9, high=0.9)) for name in WITHIN_ONE.split()),
    Case("abs", "slope at zero", values(0.0, -0.0)),
    Case("relu", "slope at zero", values(0.0, -0.0)),
    Case("sqrt", "slope at zero", values(0.0)).up_to_order(1, "the first is already infinite"),
    Case("sigmoid", "exp would overflow", values(-1e4, 1e4)),
    Case("expm1", "tiny", values(1e-12, dtype="float64")),
    Case("round", "ties go to even", values(0.5, 1.5, 2.5, -0.5, -1.5)),
    Case("round", "decimals", normal(4), decimals=2),
    Case("round", "negative decimals", values(1234.0, -1250.0), decimals=-2),
    Refusal("round", "decimals of integers", values(1234), decimals=1),
    Case("nan_to_num", "defaults", values(NAN, INF, -INF, 1.5)),
    Case("nan_to_num", "replacements", values(NAN, INF, -INF, 1.5), nan=1.0, posinf=2.0, neginf=-3.0),
    *each_dtype("nan_to_num", (2,), without=("complex64",)),
    Case("logit", "eps", values(-1.0, 0.01, 0.3, 0.99, 2.0), eps=0.1).up_to_order(1, "the mask hides the second"),
    Case("logit", "outside the domain", values(-1.0, 0.0, 1.0, 2.0)).up_to_order(1, "the first is not finite"),
    Case("sinc", "near zero", values(0.0, 1e-3, -0.04, dtype="float64")).up_to_order(1, "PyTorch's second is NaN at 0"),
    *each_dtype("acosh", (0,)),
    Case("acosh", "ordinary", uniform(4, low=1.1, high=9)),
    Case("acosh", "complex", normal(4, dtype="complex64")),
    Case("acosh", "special values", values(NAN, INF, -INF, 0.0, 1.0).constant()),
    Refusal("exp", "a number", 1.0),
]
for name in f"{EVERYWHERE} {POSITIVE} {WITHIN_ONE}".split():
    CASES += [
        Case(name, "special values", values(NAN, INF, -INF, 0.0, -1.0).constant()),
        Case(name, "0-dim", scalar(0.75)),
        Case(name, "empty", normal(0, 2)),
        *each_dtype(name, (2,)),
    ]
