from tests.ops.cases import INF, NAN, Case, Refusal, each_dtype, integers, normal, scalar, uniform, values

WITH_NAN = values([1.0, NAN, 5.0, 3.0], [INF, -INF, 0.0, 1.0])
EDGES = values(1.0, 3.0, 3.0, 7.0).constant()
SOUGHT = values([3.0, 0.0, NAN], [INF, 7.0, 2.0])

CASES = [
    Case("kthvalue", "second", normal(2, 4), 2),
    Case("kthvalue", "last, keepdim", normal(3, 2), 3, 0, True),
    Case("kthvalue", "NaN is largest", WITH_NAN, 4),
    Case("kthvalue", "0-dim", normal(), 1),
    Case("kthvalue", "integers", values(3, -1, 9, dtype="int8"), 2),
    Refusal("kthvalue", "k of 0", normal(3), 0),
    Refusal("kthvalue", "k too large", normal(3), 4),
    Case("mode", "the smallest of the commonest", values([2.0, 1.0, 2.0, 1.0], [5.0, 5.0, 0.0, 3.0])),
    Case("mode", "keepdim", integers(5, 2, high=3), 0, True),
    Case("mode", "0-dim", normal()),
    *each_dtype("mode", (5,)),
    Refusal("mode", "empty axis", normal(2, 0)),
    Case("cov", "rows", normal(2, 4)),
    Case("cov", "a vector", normal(4), correction=0),
    Case("cov", "weights", normal(2, 4), fweights=integers(4, low=1, high=4), aweights=uniform(4)),
    Case("cov", "one observation", normal(2, 1).constant()),
    Refusal("cov", "fractional repeats", normal(2, 3), fweights=uniform(3)),
    Refusal("cov", "negative weights", normal(2, 2), aweights=values(1.0, -2.0)),
    Refusal("cov", "weights of zero", normal(2, 2), fweights=values(0, 0)),
    Refusal("cov", "three dimensions", normal(2, 2, 2)),
    *each_dtype("cov", (2, 4)),
    Case("corrcoef", "rows", normal(3, 5, dtype="float64")),
    Case("corrcoef", "a vector", normal(4).constant()),
    Case("corrcoef", "complex", normal(2, 4, dtype="complex64").constant()),
    Case("searchsorted", "left", EDGES, SOUGHT),
    Case("searchsorted", "right, int32", EDGES, SOUGHT, side="right", out_int32=True),
    Case("searchsorted", "rows", values([1, 2, 4], [0, 0, 9]), integers(2, 2), right=True),
    Case("searchsorted", "a number", values(1, 2, 4), 2.5),
    Case("searchsorted", "sorter", values(7.0, 1.0, 3.0), SOUGHT, sorter=values(1, 2, 0)),
    Case("searchsorted", "no edges", normal(0), normal(2)),
    Refusal("searchsorted", "sorter out of range", values(7.0, 1.0), SOUGHT, sorter=values(1, 2)),
    Refusal("searchsorted", "rows differ", normal(2, 3), normal(3, 1)),
    Refusal("searchsorted", "sides differ", EDGES, SOUGHT, side="left", right=True),
    Case("bucketize", "left", SOUGHT, EDGES),
    Case("bucketize", "right", 3, EDGES, right=True),
    Refusal("bucketize", "a matrix", normal(2), normal(2, 2)),
    Case("isin", "NaN is nowhere", SOUGHT, values(NAN, 3.0, INF)),
    Case("isin", "inverted, promoted", integers(2, 3, high=3), values(1.0, 1.5), invert=True),
    Case("isin", "a number", 2, integers(3, high=3)),
    Case("isin", "among none", normal(2), normal(0)),
    *each_dtype("isin", (3,), (2,)),
    Case("bincount", "counts", integers(6, high=4), minlength=6).reading_values(),
    Case("bincount", "weights", integers(6, high=4), normal(6)).reading_values(),
    Case("bincount", "integer weights", integers(3, dtype="uint8"), integers(3)).reading_values(),
    Case("bincount", "empty", integers(0), minlength=2).reading_values(),
    Refusal("bincount", "negative", values(1, -1)).reading_values(),
    Refusal("bincount", "floats", normal(2)),
    Case("histc", "own range", normal(9).constant(), 4),
    Case("histc", "given range", SOUGHT.constant(), 7, 0, 7),
    Case("histc", "all equal", values(2.0, 2.0, dtype="float64").constant(), 3),
    Case("histc", "empty", normal(0).constant(), 2),
    Refusal("histc", "own range is not finite", SOUGHT),
    Refusal("histc", "no bins", normal(3), 0),
    Case("histogram", "own range", normal(3, 3).constant(), 4),
    Case("histogram", "range, density", normal(9).constant(), 3, range=(-1.0, 2.0), density=True),
    Case(
        "histogram",
        "edges, weights",
        SOUGHT.constant(),
        values(0.0, 3.0, 7.0).constant(),
        weight=normal(2, 3).constant(),
    ),
    Case("histogram", "empty", normal(0).constant(), 2),
    Refusal("histogram", "range backwards", normal(3), 2, range=(1.0, 0.0)),
    Case("histogramdd", "counts", normal(8, 2).constant(), [2, 3], density=True),
    Case(
        "histogramdd",
        "range",
        normal(2, 4, 2).constant(),
        2,
        range=[0.0, 1.0, -2.0, 2.0],
        weight=normal(2, 4).constant(),
    ),
    Refusal("histogramdd", "too few bins", normal(3, 2), [2]),
]
for name in ("median", "nanmedian"):
    CASES += [
        Case(name, "the lower middle", normal(2, 2)),
        Case(name, "ties share", values(2.0, 1.0, 2.0, 2.0)),
        Case(name, "along", normal(4, 2), 0, True),
        Case(name, "special values", WITH_NAN),
        Case(name, "special values along", WITH_NAN, 1),
        Case(name, "0-dim", normal(), 0),
        Case(name, "nothing", normal(0).constant()),
        Refusal(name, "empty axis", normal(2, 0), 1),
        *each_dtype(name, (5,)),
    ]
for name in ("quantile", "nanquantile"):
    CASES += [
        *(
            Case(name, how, normal(2, 4), 0.4, 1, interpolation=how)
            for how in ("lower", "higher", "nearest", "midpoint")
        ),
        Case(name, "several", normal(3, 2), values(0.1, 0.75), 0, True),
        Case(name, "everything", normal(2, 3, dtype="float64"), 0.3, keepdim=True),
        Case(name, "NaN", values([1.0, NAN, 5.0], [NAN, NAN, NAN], [2.0, 0.0, 1.0]).constant(), 0.25, 1),
        Case(name, "0-dim", normal(), scalar(0.5).constant()),
        Refusal(name, "a share above 1", normal(3), values(0.5, 1.5)),
        Refusal(name, "integers", integers(3), 0.5),
        Refusal(name, "empty", normal(0), 0.5),
    ]
for name in ("unique", "unique_consecutive"):
    ALL = {"return_inverse": True, "return_counts": True}
    CASES += [
        case.reading_values()
        for case in (
            Case(name, "elements", integers(2, 4, high=3), **ALL),
            Case(name, "columns", values([1, 1, 0, 1], [2, 2, 5, 2]), dim=1, **ALL),
            Case(name, "every NaN", values(NAN, 1.0, 1.0, NAN, -INF).constant(), return_counts=True),
            Case(name, "0-dim", scalar(3), **ALL),
            Case(name, "empty", integers(0), **ALL),
            *(
                Case(name, dtype, integers(5, high=2, dtype=dtype).constant())
                for dtype in ("bool", "uint8", "bfloat16")
            ),
        )
    ]
