from tests.ops.cases import INF, NAN, Case, Named, Refusal, each_dtype, integers, normal, scalar, uniform, values

IN_PLACE = ["relu6", "hardtanh", "leaky_relu", "elu", "silu", "hardsigmoid", "hardswish"]
ELEMENTWISE = [*IN_PLACE, "gelu", "softplus", "logsigmoid"]
CORNERS = values(-3.0, -1.0, 0.0, 1.0, 3.0, 6.0)

CASES = [
    Case("hardtanh", "bounds", normal(6), -0.5, 0.25),
    Case("hardtanh", "integers truncate the bounds", integers(6, low=-4, high=5), -1.5, 2.5),
    Refusal("hardtanh", "bounds the wrong way round", normal(2), 1.0, -1.0),
    Case("leaky_relu", "slope", normal(6), 0.3),
    Case("elu", "alpha", normal(6), alpha=0.5),
    Case("gelu", "tanh", uniform(8, low=-4, high=4), approximate="tanh"),
    Case("gelu", "tanh, far out", values(-100.0, 100.0), approximate="tanh"),
    Refusal("gelu", "unknown approximation", normal(2), approximate="sigmoid"),
    Case("hardsigmoid", "float64", normal(3, dtype="float64")).loosely(100, "PyTorch's slope is a float32 sixth"),
    Case("softplus", "threshold applies after beta", values(0.4, 0.6), beta=2.0, threshold=1.0),
    Case("dropout", "evaluation returns the input", normal(3), 0.5, training=False),
    Case("dropout", "p of 0 returns the input", normal(3), 0.0),
    Case("dropout", "p of 1", values(1.0, NAN, -2.0), 1.0),
    Case("dropout", "ordinary", normal(3, 4), 0.3).random(),
    Case("dropout", "bfloat16", normal(3, dtype="bfloat16")).random(),
    Case("dropout", "empty", normal(0, 4), 0.3).random(),
    Refusal("dropout", "p above 1", normal(3), 1.5),
    Refusal("dropout", "integers", integers(3)),
    Case("dropout2d", "ordinary", normal(2, 3, 2, 2), 0.3).random(),
    Refusal("dropout2d", "no channels", normal(3)),
]
for name in ELEMENTWISE:
    CASES += [
        Case(name, "ordinary", uniform(2, 5, low=-7, high=7)),
        Case(name, "corners", CORNERS).up_to_order(1, "there is no second derivative at a corner"),
        Case(name, "exp would overflow", values(-1e4, -100.0, 100.0, 1e4)),
        Case(name, "NaN", values(NAN, 1.0).constant()),
        Case(name, "0-dim", scalar(0.5)),
        Case(name, "empty", normal(0, 2)),
        *each_dtype(name, (3,), without=("bool", "float64") if name == "hardsigmoid" else ("bool",)),
    ]
CASES += [Case(name, "inplace", uniform(5, low=-4, high=4), inplace=True) for name in IN_PLACE]
for name in ("softmax", "log_softmax"):
    CASES += [
        Case(name, "last axis", normal(2, 5), -1),
        Case(name, "middle axis", normal(2, 3, 2), dim=1),
        Case(name, "exp would overflow", values(1000.0, 999.0, -1000.0), 0),
        Case(name, "-inf, in part and throughout", values([0.0, -INF], [-INF, -INF], [NAN, 1.0]).constant(), 1),
        Case(name, "dtype", integers(4), 0, dtype=Named("float64")),
        Case(name, "0-dim", scalar(2.0), 0),
        Case(name, "empty axis", normal(2, 0), 1),
        Refusal(name, "dim out of range", normal(2, 3), 2),
        *each_dtype(name, (2, 3), dim=1),
    ]
