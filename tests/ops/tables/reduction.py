from tests.ops.cases import INF, NAN, Case, Named, Probe, Refusal, each_dtype, integers, mask, normal, scalar, values

OVER_SEVERAL = (
    "nansum",
    "nanmean",
    "var_mean",
    "std_mean",
    "sum",
    "mean",
    "var",
    "std",
    "amax",
    "amin",
    "any",
    "all",
    "logsumexp",
    "norm",
)
TIES = values([1.0, 3.0, 3.0], [2.0, 2.0, 2.0])
WITH_NAN = values([1.0, NAN, 5.0, NAN], [INF, -INF, 0.0, 1.0]).constant()

CASES = [
    Case("sum", "dtype", values(1.6, 1.6), dtype=Named("int32")),
    Case("sum", "NumPy's keywords", normal(2, 3), axis=1, keepdims=True),
    Case("sum", "int8 widens", values(100, 100, dtype="int8")),
    Case("sum", "many bfloat16", integers(1000, low=1, high=2, dtype="bfloat16").constant()),
    Case("mean", "integers with a dtype", integers(3), dtype=Named("float64")),
    Case("mean", "the sum is beyond float16", values(6e4, 6e4, dtype="float16")),
    Case("prod", "one zero", values(2.0, 0.0, 3.0)),
    Case("prod", "two zeros", values(0.0, 0.0, 3.0)).up_to_order(1, "the second is checked with one zero"),
    Case("std", "all equal", values(2.0, 2.0)).up_to_order(1, "the root has no second slope at 0"),
    Case("var", "a large offset", values(1e4 + 1, 1e4 + 2, 1e4 + 3)),
    Case("logsumexp", "exp would overflow", values(1e4, 1e4).constant(), 0),
    Case("logsumexp", "infinities", values([-INF, -INF], [INF, 0.0]).constant(), 1),
    *(Case("norm", f"order {p}", normal(2, 3), p, 1) for p in (0, 1, 2, 3, 0.5, -1, INF, -INF)),
    Case("norm", "of a matrix is Frobenius", normal(2, 3), 2),
    Case("norm", "nuclear", normal(2, 3, dtype="float64"), "nuc"),
    Case("norm", "dtype", normal(3), dtype=Named("float64")),
    *(Case("norm", f"order {p} at zero", values(0.0, 0.0), p).up_to_order(1, "no second slope at 0") for p in (2, 3)),
    Case("nansum", "NaN has no gradient", values(1.0, NAN, 2.0), dtype=Named("float64")),
    Case("nanmean", "NaN has no gradient", values([1.0, NAN, 2.0], [3.0, 4.0, 5.0]), 1),
    Case("sum_to_size", "leading and stretched", normal(2, 3, 2), 3, 1),
    Case("sum_to_size", "the same size", normal(2), (2,)),
    Case("sum_to_size", "integers widen", integers(2, 2, dtype="int8"), ()),
    Refusal("sum_to_size", "does not broadcast", normal(2, 1), 2, 3),
    Case("dist", "broadcast", normal(2, 3), normal(3), 3),
    Case("dist", "empty", normal(0), normal()),
    *each_dtype("dist", (3,), (3,)),
    *(Case("norm_except_dim", f"dim {dim}", normal(2, 3, 2), 2, dim) for dim in (0, 1, 2, -1)),
    Case("norm_except_dim", "a vector", normal(3), 1),
    Case("renorm", "some slices", values([3.0, 4.0], [0.1, 0.2]), 2, 0, 1.0),
    Case("renorm", "order 1", normal(2, 3, 2), 1, -2, 0.5),
    Case("renorm", "special values", WITH_NAN, 2, 1, 1.0),
    *each_dtype("renorm", (2, 2), p=2, dim=0, maxnorm=1.0),
    Refusal("renorm", "a vector", normal(3), 2, 0, 1.0),
    Refusal("renorm", "order 0", normal(2, 2), 0, 0, 1.0),
    Case("msort", "matrix", normal(3, 2)),
    Case("count_nonzero", "all", values([0.0, NAN], [1.0, 0.0])),
    Case("count_nonzero", "along", integers(2, 3, high=2), 1),
    Case("max", "two tensors", normal(3), normal(3)),
    Case("min", "two tensors", normal(3), other=normal(3)),
    Case("sort", "descending is stable", TIES, descending=True, stable=True),
    Case("argsort", "descending is stable", TIES, descending=True, stable=True),
    Case("topk", "largest", normal(2, 4), 2),
    Case("topk", "smallest", normal(4, 2), 3, dim=0, largest=False),
    Case("topk", "none", normal(3), 0),
    Case("topk", "0-dim", normal(), 1),
    Case("topk", "NaN is largest", values(1.0, NAN, INF), 2),
    Case("topk", "integers", values(3, 9, -1, dtype="int8"), 2),
    Refusal("topk", "too many", normal(3), 4),
]
for name in (*OVER_SEVERAL, "prod", "max", "min", "argmax", "argmin", "aminmax"):
    CASES += [
        Case(name, "along", normal(2, 3), dim=-1),
        Case(name, "keepdim", normal(3, 2), dim=0, keepdim=True),
        Case(name, "0-dim", normal().constant(), dim=0),
        Case(name, "special values", WITH_NAN, dim=1),
        Case(name, "no rows", normal(0, 3), dim=1),
        Probe(name, "empty axis", normal(2, 0).constant(), dim=1),
        Refusal(name, "no such dimension", normal(2), dim=1),
        *each_dtype(name, (2, 3), dim=1),
    ]
    if name != "logsumexp":
        CASES += [Case(name, "everything", normal(2, 2)), Probe(name, "nothing", normal(0).constant())]
for name in OVER_SEVERAL:
    CASES += [
        Case(name, "several dimensions", normal(2, 2, 2), dim=(2, 0)),
        Refusal(name, "a dimension twice", normal(2, 2), dim=(0, -2)),
    ]
for name in ("sum", "amax", "any"):
    CASES += [Case(name, "an empty list of dimensions", mask(2, 2), dim=[])]
for name in ("var", "std", "var_mean", "std_mean"):
    CASES += [
        Case(name, "biased", normal(2, 3), 1, unbiased=False),
        Case(name, "biased by position", normal(3), False),
        Case(name, "correction", normal(4), correction=2),
        Case(name, "no freedom left", normal(2).constant(), correction=3),
    ]
for name in ("amax", "amin", "max", "min", "argmax", "argmin"):
    CASES += [Case(name, "ties", TIES), Case(name, "ties along", TIES, 1)]
for name in ("sort", "argsort"):
    CASES += [
        Case(name, "along", normal(3, 2), dim=0),
        Case(name, "NaN is largest", WITH_NAN, stable=True),
        Case(name, "0-dim", scalar(1.0)),
        Case(name, "empty", normal(2, 0)),
        *each_dtype(name, (4,), stable=True),
    ]
CASES += [Case("prod", "zeros cancel an overflow", values(0, 0, 1e30, 1e30)).up_to_order(1, "the second overflows")]
