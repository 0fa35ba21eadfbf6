from tests.mx.cases import Case, integers, normal, values

X = normal(2, 4, 2)
TIES = values([1, 3, 3, 1], [2, 2, 5, 2])

CASES = [
    Case("sort", "last axis", X, axis=-1),
    Case("sort", "descending", X, axis=1, is_ascend=False),
    Case("sort", "flattened", X, axis=None).forward_only(),
    Case("argsort", "ties", TIES),
    Case("argsort", "descending ties", TIES, is_ascend=False, dtype="int32").forward_only(),
    Case("argsort", "flattened", TIES, axis=None),
    Case("topk", "the largest's position", X),
    Case("topk", "values", X, axis=1, k=2, ret_typ="value"),
    Case("topk", "both", X, axis=1, k=3, ret_typ="both", is_ascend=True).compiled(),
    Case("topk", "both, with int32", integers(0, 99, 5, dtype="int64"), k=2, ret_typ="both", dtype="int32"),
    Case("topk", "mask", X, axis=1, k=2, ret_typ="mask"),
    Case("topk", "flattened mask", X, axis=None, k=3, ret_typ="mask"),
    Case("topk", "flattened", X, axis=None, k=3),
    Case("topk", "all", X, axis=1, k=0),
    Case("topk", "too many", X, k=3).refused(),
]
