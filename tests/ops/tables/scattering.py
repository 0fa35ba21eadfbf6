from tests.ops.cases import INF, NAN, Case, Probe, Refusal, integers, mask, normal, sample, scalar, values

MATRIX, BLOCK, GROUPS = normal(2, 3), normal(2, 2, 3), values([0, 0], [2, 1])
DTYPES = ("bool", "uint8", "int32", "float16", "bfloat16", "float64", "complex64")
REDUCTIONS = ("sum", "prod", "mean", "amax", "amin")

CASES = [
    *(
        Case("scatter_reduce", f"{how}, include_self={keeps}", MATRIX, 1, GROUPS, normal(2, 2), how, include_self=keeps)
        for how in REDUCTIONS
        for keeps in (True, False)
    ),
    *(
        Case(
            "index_reduce",
            f"{how}, include_self={keeps}",
            MATRIX,
            1,
            values(2, 2),
            normal(2, 2),
            how,
            include_self=keeps,
        )
        for how in REDUCTIONS[1:]
        for keeps in (True, False)
    ),
    *(
        Case("scatter_reduce", dtype, sample(3, dtype=dtype), 0, values(1, 1), sample(2, dtype=dtype), "prod")
        for dtype in DTYPES
    ),
    Case("scatter_reduce", "ties share", values(1.0, 0.0), 0, values(0, 0, 1), values(1.0, 1.0, -INF), "amax"),
    Case(
        "scatter_reduce", "NaN wins", values(NAN, 1.0).constant(), 0, values(0, 1), values(0.0, NAN).constant(), "amin"
    ),
    Case(
        "scatter_reduce", "a zero factor", values(2.0, 3.0), 0, values(0, 0, 1), values(0.0, 4.0, 5.0), "prod"
    ).up_to_order(1, "PyTorch's second derivative drops the zero's slope"),
    Case("scatter_reduce", "an integer mean floors", values(-1, 7), 0, values(0), values(-2), "mean"),
    Case(
        "scatter_reduce", "integer extremes", integers(3), 0, values(0, 0), values(-5, -7), "amax", include_self=False
    ),
    Case("scatter_reduce", "0-dim", normal(), 0, scalar(0), normal(), "mean"),
    Case("scatter_reduce", "nothing", MATRIX, 1, integers(2, 0), normal(2, 0), "sum", include_self=False),
    Refusal("scatter_reduce", "unknown", MATRIX, 1, GROUPS, normal(2, 2), "median"),
    Refusal("scatter_reduce", "out of range", normal(2), 0, values(2), normal(1), "sum"),
    Refusal("index_reduce", "sum", normal(2), 0, values(0), normal(1), "sum"),
    Refusal("index_reduce", "out of range", normal(2), 0, values(2), normal(1), "amax"),
    Case("scatter", "adding", MATRIX.constant(), 1, GROUPS, normal(2, 2).constant(), reduce="add"),
    Case("scatter", "multiplying by a number", integers(2, 3), 1, GROUPS, 2, reduce="multiply"),
    Refusal("scatter", "unknown reduction", MATRIX, 1, GROUPS, 2.0, reduce="sum"),
    Case("index_copy", "columns", MATRIX, -1, values(2, 0), normal(2, 2)),
    Case("index_copy", "0-dim", normal(), 0, values(0), normal()),
    Case("index_copy", "nothing", integers(2), 0, integers(0), integers(0)),
    Refusal("index_copy", "negative", normal(3), 0, values(-1), normal(1)),
    Refusal("index_copy", "too many slices", normal(3), 0, values(0), normal(2)),
    Refusal("index_copy", "wrong dtype", normal(3), 0, values(0), integers(1)),
    Case("index_fill", "from the end", MATRIX, 1, values(-1, 0), INF),
    Case("index_fill", "a tensor counts a repeat once", MATRIX, 0, values(1, 1), normal()),
    Case("index_fill", "bool", mask(3), 0, scalar(1), True),
    Refusal("index_fill", "out of range", MATRIX, 0, values(2), 1.0),
    Refusal("index_fill", "a vector as the value", MATRIX, 0, values(0), normal(3)),
    Case("take", "any shape, from either end", MATRIX, values([5, -6], [2, 2])),
    Case("take", "0-dim", normal(), scalar(-1)),
    Case("take", "nothing", normal(0, 2), integers(0)),
    Refusal("take", "out of range", MATRIX, values(6)),
    Refusal("take", "int32", MATRIX, values(0, dtype="int32")),
    Case("put", "replaces", MATRIX, values([-1], [1]), normal(2)),
    Case("put", "accumulates", MATRIX, values(4, 4), normal(2), accumulate=True),
    Refusal("put", "out of range", MATRIX, values(0, 6), normal(2)),
    Refusal("put", "counts differ", MATRIX, values(0), normal(2)),
    Case("take_along_dim", "both broadcast", normal(1, 3, 2), integers(2, 2, 1, high=3), 1),
    Case("take_along_dim", "flattened", MATRIX, values([5], [0])),
    Probe("take_along_dim", "negative", MATRIX, values([-1]), 1),
    Refusal("take_along_dim", "ranks differ", MATRIX, values(0), 1),
    Case("masked_scatter", "spare elements", MATRIX, values(True, False, True), normal(5)),
    Case("masked_scatter", "input broadcasts", normal(3), mask(2, 3), normal(2, 3)),
    Case("masked_scatter", "nothing", integers(2), values(False, False), integers(0)),
    Refusal("masked_scatter", "too few", normal(2), values(True, True), normal(1)),
    Refusal("masked_scatter", "wrong dtype", normal(2), mask(2), integers(2)),
]
