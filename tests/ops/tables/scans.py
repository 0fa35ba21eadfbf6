from tests.ops.cases import INF, NAN, Case, Named, Refusal, each_dtype, integers, mask, normal, values

WITH_NAN = values([1.0, NAN, 5.0, NAN], [INF, -INF, 0.0, 1.0]).constant()
POINTS = values(0.0, 0.5, 2.0, 2.25)

CASES = [
    Case("cumsum", "dtype", integers(3), 0, dtype=Named("float32")),
    Case("cumprod", "int8 widens", values(100, 100, dtype="int8"), 0),
    Case("cumprod", "zeros", values([2.0, 0.0, 3.0, 4.0], [0.0, 5.0, 0.0, 2.0]), 1),
    Case("logcumsumexp", "exp would overflow", values(-1e4, 1e4, 1e4).constant(), 0),
    Case("logcumsumexp", "masked at the end", values(0.5, 1.0, -INF), 0).up_to_order(1, "PyTorch's second is NaN"),
    Case("cummax", "ties go to the last", values(1.0, 1.0, 0.0, 1.0), 0),
    Case("cummin", "ties go to the last", values(1.0, 1.0, 2.0, 1.0), 0),
    Case("diff", "twice", normal(2, 4), 2),
    Case("diff", "no times", normal(3), 0),
    Case("diff", "more often than there are elements", normal(2), 3),
    Case("diff", "both ends", normal(2, 2), dim=0, prepend=normal(1, 2), append=normal(2, 2)),
    Case("diff", "special values", WITH_NAN),
    *each_dtype("diff", (4,)),
    Refusal("diff", "0-dim", normal()),
    Refusal("diff", "a negative count", normal(3), -1),
    Refusal("diff", "an end that does not fit", normal(2, 2), prepend=normal(3, 1)),
    Case("gradient", "every dimension", normal(3, 4)),
    Case("gradient", "distances", normal(3, 2), spacing=[2.0, 0.5]),
    Case("gradient", "second-order edges", normal(4), spacing=2, edge_order=2),
    Case("gradient", "coordinates", normal(2, 4), spacing=[POINTS], dim=1, edge_order=2).loosely(10, "close points"),
    *each_dtype("gradient", (3,), without=("bool",)),
    Refusal("gradient", "too few samples", normal(2), edge_order=2),
    Refusal("gradient", "too many spacings", normal(3), spacing=[1.0, 2.0]),
]
for name in ("cumsum", "cumprod", "logcumsumexp", "cummax", "cummin"):
    CASES += [
        Case(name, "last", normal(2, 5), -1),
        Case(name, "first", normal(3, 2), dim=0),
        Case(name, "0-dim", normal(), 0),
        Case(name, "empty axis", normal(2, 0), dim=1),
        Case(name, "special values", WITH_NAN, 1),
        *each_dtype(name, (3,), dim=0),
        Refusal(name, "no such dimension", normal(2), 1),
    ]
for name in ("trapezoid", "cumulative_trapezoid"):
    CASES += [
        Case(name, "unit steps", normal(2, 3)),
        Case(name, "dx", normal(3, 2), dx=0.5, dim=0),
        Case(name, "points", normal(4, 2), POINTS, dim=0),
        Case(name, "points for each row", normal(2, 2, 3), normal(2, 3)),
        Case(name, "integers", integers(3)),
        Case(name, "one sample", normal(2, 1)),
        Refusal(name, "too few points", normal(3), normal(2)),
        Refusal(name, "booleans", mask(3)),
    ]
CASES += [Case("trapezoid", "neighbours whose sum is beyond uint8", values(1, 200, 200, 1, dtype="uint8"))]
