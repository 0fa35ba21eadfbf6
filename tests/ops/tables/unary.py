from tests.ops.cases import INF, NAN, Case, Refusal, each_dtype, normal, scalar, uniform, values

EVERYWHERE = "neg abs sign floor ceil trunc round frac exp expm1 sin cos tan atan sinh cosh tanh sigmoid erf relu"
POSITIVE = "reciprocal sqrt rsqrt log log1p log2 log10"
WITHIN_ONE = "asin acos erfinv"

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
    Case("conj", "real", normal(2)),
    Case("conj", "complex", normal(2, dtype="complex64")),
    Case("real", "real", normal(2)),
    Case("real", "complex", normal(2, dtype="complex64")),
    Case("imag", "complex", normal(2, dtype="complex64")),
    Refusal("imag", "real", normal(2)),
    Refusal("exp", "a number", 1.0),
]
for name in f"{EVERYWHERE} {POSITIVE} {WITHIN_ONE}".split():
    CASES += [
        Case(name, "special values", values(NAN, INF, -INF, 0.0, -1.0).constant()),
        Case(name, "0-dim", scalar(0.75)),
        Case(name, "empty", normal(0, 2)),
        *each_dtype(name, (2,)),
    ]
