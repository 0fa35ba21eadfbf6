from tests.ops.cases import Case, Named, integers, mask, normal, values
from tests.ops.old_torch import old

X = normal(2, 3)
REPEATS = values([1, 1, 0], [1, 1, 0], [2, 2, 2])

CASES = [
    *(
        Case(f"aten.{name}", "along, keepdim", X, 0, True)
        for name in ("argmax", "argmin", "max", "min", "median", "nanmedian", "mode", "prod", "sort", "argsort")
    ),
    *(
        Case(f"aten.{name}", "along, keepdim", X, [1], True)
        for name in ("amax", "amin", "logsumexp", "mean", "nanmean", "nansum", "sum")
    ),
    *(Case(f"aten.{name}", "along", X, 1) for name in ("cummax", "cummin", "cumprod", "cumsum", "logcumsumexp")),
    *(Case(f"aten.{name}", "biased", X, [1], False, True) for name in ("std", "var", "std_mean", "var_mean")),
    *(Case(f"aten.{name}", "correction", X, correction=2) for name in ("std", "var", "std_mean", "var_mean")),
    *(Case(f"aten.{name}", "along", mask(2, 3), 1) for name in ("all", "any", "count_nonzero")),
    *(Case(f"aten.{name}", "higher", X, 0.3, 1, interpolation="higher") for name in ("quantile", "nanquantile")),
    *(
        Case(f"aten.{name}_values", "1.1", X.constant(), [1], True).like(old("1.1.0", f"ops.aten.{name}_values"))
        for name in ("max", "min")
    ),
    Case("aten._mode", "1.8", REPEATS, 1, True).like(old("1.8.1", "_mode")),
    Case("aten._aminmax", "everything", X.constant()),
    Case("aten._aminmax", "along", X.constant(), 1, True),
    Case("aten.bincount", "weights", integers(4, high=3), normal(4), 5).reading_values(),
    Case("aten.bucketize", "right", X, values(-1.0, 0.5), right=True),
    Case("aten.cummaxmin_backward", "repeats add", X, X.constant(), integers(2, 3, high=2), 1),
    Case("aten.diff", "twice", X, 2, 1, normal(2, 1)),
    Case("aten.histc", "range", X.constant(), 3, -1, 1),
    Case("aten.isin", "inverted", REPEATS, values(0, 2), invert=True),
    Case("aten.kthvalue", "second", X, 2, 1, True),
    Case("aten.norm", "default", X),
    Case("aten.norm", "along", X, 1, [0], True, dtype=Named("float64")),
    Case("aten.norm_except_dim", "columns", X, 2, 1),
    Case("aten.renorm", "rows", X, 2, 0, 0.5),
    Case("aten.searchsorted", "right", values(-1.0, 0.5), X, side="right"),
    Case("aten.sum_to_size", "rows", X, [1, 3]),
    Case("aten.topk", "smallest", X, 2, 1, False),
    *(
        case.reading_values()
        for case in (
            Case("aten._unique", "inverse", REPEATS, True, True),
            Case("aten._unique2", "counts", REPEATS, True, True, True),
            Case("aten._unique2", "neither", REPEATS),
            Case("aten.unique_consecutive", "counts", REPEATS, False, True),
            Case("aten.unique_consecutive", "rows", REPEATS, dim=0),
            Case("aten.unique_dim", "columns", REPEATS, 1),
            Case("aten.unique_dim_consecutive", "rows", REPEATS, 0, True),
        )
    ),
]
