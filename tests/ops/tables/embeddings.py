from tests.ops.cases import Case, Refusal, find, integers, normal, values

TABLE, INDICES, OFFSETS = normal(5, 2), values(1, 2, 1, 4), values(0, 3, 3)
FIXED = TABLE.constant()

CASES = [
    Case("embedding", "by frequency, with padding", values([1, 1], [4, 0]), TABLE, -1, scale_grad_by_freq=True),
    Case("embedding", "max_norm rewrites the rows read", INDICES, FIXED, max_norm=0.5, norm_type=1.0),
    Refusal("embedding", "max_norm and a bad index", values(1, 5), FIXED, max_norm=0.1),
    Refusal("embedding", "padding beyond the table", INDICES, TABLE, 5),
    Case("embedding_bag", "per_sample_weights", INDICES, TABLE, OFFSETS, mode="sum", per_sample_weights=normal(4)),
    Case("embedding_bag", "max_norm", INDICES, FIXED, OFFSETS, 0.5),
    Case("embedding_bag", "bfloat16", INDICES, normal(5, 2, dtype="bfloat16"), OFFSETS),
    Refusal("embedding_bag", "offsets start late", INDICES, TABLE, values(1, 2)),
    Refusal("embedding_bag", "offsets pass the end", INDICES, TABLE, values(0, 5)),
    Refusal("embedding_bag", "index too large", values(5), TABLE, values(0)),
    Refusal("embedding_bag", "no offsets", INDICES, TABLE),
    Refusal("embedding_bag", "weights for a mean", INDICES, TABLE, OFFSETS, per_sample_weights=normal(4)),
    Refusal("embedding_bag", "unknown mode", INDICES, TABLE, OFFSETS, mode="min"),
    Case("aten.one_hot", "ordinary", INDICES, 5),
    Case("aten.embedding", "padding", TABLE, INDICES, 2, True),
    Case("aten.embedding", "-1 is no padding", TABLE, INDICES),
    Case("aten.embedding_backward", "ordinary", normal(4, 2), INDICES, 5, 2, False, False),
    Case("aten.embedding_dense_backward", "by frequency", normal(4, 2).constant(), INDICES, 5, -1, True),
    Case("aten.embedding_renorm", "negative index", FIXED, values(-1, 1, 1), 0.5, 2.0),
    Case("aten.embedding_bag", "mean", TABLE, INDICES, OFFSETS, False, 1),
    Case("aten.embedding_bag", "max", TABLE, INDICES, OFFSETS, False, 2, False, None, False, 1),
    # PyTorch does not fill in the other results of a sum.
    Case("aten.embedding_bag", "sum", TABLE, INDICES, OFFSETS).through(
        lambda torch, *args: find(torch, "aten.embedding_bag")(*args)[0]
    ),
]
for mode in ("sum", "mean", "max"):
    CASES += [
        Case("embedding_bag", f"{mode}, an empty bag", INDICES, TABLE, OFFSETS, mode=mode),
        Case("embedding_bag", f"{mode} of rows", integers(2, 3, high=5, dtype="int32"), TABLE, mode=mode),
        Case("embedding_bag", f"{mode}, no indices", integers(0), TABLE, values(0, 0), mode=mode),
        Case(
            "embedding_bag",
            f"{mode}, padded",
            INDICES,
            TABLE,
            values(0, 3, 4),
            mode=mode,
            include_last_offset=True,
            padding_idx=-1,
        ),
    ]
