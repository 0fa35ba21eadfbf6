from tests.ops.cases import INF, NAN, Case, Refusal, each_dtype, find, integers, normal, scalar, values

X, BY_PRODUCT = normal(3, 4), "use_mm_for_euclid_dist"

CASES = [
    Case("cdist", "batches broadcast", normal(2, 1, 2, 3), normal(2, 1, 3)),
    Case("cdist", "by a product", normal(2, 2, 3), normal(3, 3), compute_mode=BY_PRODUCT),
    Case("cdist", "points coincide", values([1.0, 2.0]), values([1.0, 2.0], [1.0, 0.0])),
    Case("cdist", "NaN and infinity", values([NAN, 1.0], [INF, 0.0]).constant(), normal(1, 2).constant()),
    Case("cdist", "no points", normal(0, 3), normal(2, 3)),
    Case("cdist", "no features", normal(2, 0), normal(3, 0), INF),
    Refusal("cdist", "features differ", X, normal(3, 2)),
    Refusal("cdist", "vectors", normal(3), normal(3)),
    Refusal("cdist", "negative p", X, X, -1.0),
    Refusal("cdist", "integers", integers(2, 2), integers(2, 2)),
    Refusal("cdist", "unknown mode", X, X, compute_mode="fast"),
    Case("pdist", "one point", normal(1, 3)),
    Case("pdist", "no points", normal(0, 3).constant()),  # PyTorch crashes in the gradient.
    Refusal("pdist", "a vector", normal(3)),
    Case("pairwise_distance", "broadcast", X, normal(4), eps=0.1, keepdim=True),
    Case("pairwise_distance", "0-dim", scalar(1.0), scalar(3.0)),
    *each_dtype("pairwise_distance", (2, 3), (2, 3), without=("bool",)),
    Case("cosine_similarity", "broadcast", normal(2, 3, 1), normal(3, 2), -1),
    Case("cosine_similarity", "shorter than eps", values([0.1, 0.1]), values([1.0, 2.0]), eps=1.0).up_to_order(
        1, "PyTorch's second mixes the true length with eps"
    ),
    Case("cosine_similarity", "zeros", values([0.0, 0.0]).constant(), normal(1, 2).constant()),
    Refusal("cosine_similarity", "dim out of range", normal(3), normal(3)),
    *each_dtype("cosine_similarity", (2, 3), (2, 3)),
    Case("aten.cdist", "by a product", X, X, 2.0, 1),
    Case("aten.pdist", "ordinary", X, 1.0),
    Case("aten.pairwise_distance", "ordinary", X, X),
    Case("aten.cosine_similarity", "ordinary", X, X, 0),
    Case("aten._pdist_backward", "ordinary", normal(3).constant(), X.constant()).through(
        lambda torch, grad, x: find(torch, "aten._pdist_backward")(grad, x, 3.0, torch.pdist(x, 3.0))
    ),
    Case(
        "cosine_similarity", "0-dim promotes", normal(3, dtype="float16").constant(), scalar(2.0).constant(), -1
    ).loosely(50, "PyTorch normalises in float16"),
]
for p in (0.0, 0.5, 1.0, 2.0, 2.5, 3.0, INF):
    CASES += [Case("cdist", f"p of {p}", X, normal(2, 4), p), Case("pdist", f"p of {p}", X, p)]
    CASES += [Case("pairwise_distance", f"p of {p}", X, X, p)]
