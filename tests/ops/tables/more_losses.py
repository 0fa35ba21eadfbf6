from tests.ops.cases import INF, NAN, Case, Refusal, each_dtype, integers, normal, scalar, uniform, values

X, POSITIVE, LABELS, SIGNS = normal(3, 4), uniform(3, 4), values(3, 0, 1), values(1, -1, 1)
WEIGHT, LISTS = uniform(4).constant(), values([1, 1, -1, 2], [3, 0, 2, -1], [-1, 0, 0, 0])
TRIPLET, ANY_TRIPLET = "triplet_margin_loss", "triplet_margin_with_distance_loss"
SCORES, PADDED, LENGTHS = normal(5, 2, 3), values([1, 1, 0], [2, 1, 2]), ((4, 5), (2, 3))

CASES = [
    Case("mse_loss", "size_average off", X, X, False),
    Case("l1_loss", "reduce off beats reduction", X, X, None, False, "sum"),
    Case("cross_entropy", "old flags by position", X, LABELS, None, False, 0, True),
    Case("huber_loss", "infinite and NaN errors", values(INF, NAN, 0.5).constant(), values(0, 0, 0), "none"),
    Refusal("huber_loss", "delta of 0", X, X, delta=0.0),
    Refusal("mse_loss", "weight of another shape", X, X, weight=WEIGHT),
    Case("kl_div", "batchmean", X, POSITIVE, reduction="batchmean"),
    Case("kl_div", "zero and negative targets", normal(3), values(0.0, -1.0, 1.0).constant(), reduction="none"),
    Case("poisson_nll_loss", "Stirling's term", uniform(4), values(0.0, 1.0, 2.0, 9.0).constant(), False, True),
    Case("gaussian_nll_loss", "variance below eps", normal(2), normal(2), values(0.1, 2.0), eps=0.5),
    Case("gaussian_nll_loss", "a variance for each row", X, X, uniform(3), True),
    Case("gaussian_nll_loss", "a number", X, X, 0.5),
    Refusal("gaussian_nll_loss", "negative variance", normal(2), normal(2), values(1.0, -1.0)),
    Refusal("gaussian_nll_loss", "a variance for each column", X, X, uniform(4)),
    Case("hinge_embedding_loss", "a target of neither sign", normal(3), values(1, 0, -1), reduction="none"),
    Refusal("margin_ranking_loss", "ranks differ", X, X, values(1)),
    Case("cosine_embedding_loss", "one pair", normal(3), normal(3), scalar(1), reduction="none"),
    Refusal("cosine_embedding_loss", "a matrix of targets", X, X, integers(3, 1)),
    Refusal(TRIPLET, "margin of 0", X, X, X, 0.0),
    Case(ANY_TRIPLET, "own distance", X, X, X, distance_function=lambda a, b: (a * b).sum(-1), swap=True),
    Case("multi_margin_loss", "one sample", normal(3), scalar(1), reduction="none"),
    Case("multi_margin_loss", "empty batch", normal(0, 3), integers(0), reduction="none"),
    Refusal("multi_margin_loss", "label too large", X, values(0, 1, 4)),
    Refusal("multi_margin_loss", "p of 3", X, LABELS, 3),
    Case("multilabel_margin_loss", "one sample", normal(3), values(2, -1, 0), reduction="none"),
    Refusal("multilabel_margin_loss", "label too large", normal(2), values(2, 0)),
    Refusal("multilabel_margin_loss", "shapes differ", X, LABELS),
    Case("linear_cross_entropy", "ordinary", X, normal(4, 4), LABELS, linear_bias=normal(4), ignore_index=0),
    Case("linear_cross_entropy", "further axes", X, normal(3, 2, 4), integers(3, 2, high=3), reduction="none"),
    Refusal("linear_cross_entropy", "ignoring probabilities", X, normal(4, 4), POSITIVE, ignore_index=-100),
    Case("ctc_loss", "joined targets", SCORES, values(1, 1, 2, 1, 2, dtype="int32"), values(4, 5), values(2, 3)),
    Case("ctc_loss", "another blank", SCORES, values([0, 1], [1, 0]), (5, 3), (2, 1), 2),
    Case("ctc_loss", "no labels, no steps", SCORES, PADDED, (3, 0), (0, 0)),
    Case("ctc_loss", "one sample", normal(4, 3), values(1, 2), scalar(4), scalar(2), reduction="none"),
    Case("ctc_loss", "too short", SCORES, PADDED, (2, 5), (2, 3), reduction="none"),
    Case("ctc_loss", "zero_infinity", SCORES, PADDED, (2, 5), (2, 3), zero_infinity=True),
    Refusal("ctc_loss", "more steps than there are", SCORES, PADDED, (6, 5), (2, 3)),
    Refusal("ctc_loss", "more labels than there are", SCORES, PADDED, (5, 5), (2, 4)),
    Refusal("ctc_loss", "lengths do not add up", SCORES, values(1, 2), *LENGTHS),
    Refusal("ctc_loss", "too few lengths", SCORES, PADDED, (5,), (2,)),
    Refusal("ctc_loss", "blank out of range", SCORES, PADDED, *LENGTHS, 3),
    Case("huber_loss", "a wider target", normal(3).constant(), normal(3, dtype="float64").constant()),
    Case(
        "l1_loss", "a sum of int8 widens", values(100, 100, dtype="int8"), values(0, 0, dtype="int8"), reduction="sum"
    ),
    Case("hinge_embedding_loss", "-1 in uint8", normal(3), values(255, 1, 0, dtype="uint8"), reduction="none"),
]
for reduction in ("mean", "sum", "none"):
    rows = [
        *((name, "weighted", X, X, {"weight": POSITIVE}) for name in ("mse_loss", "l1_loss", "huber_loss")),
        ("huber_loss", "delta", X, X, {"delta": 0.5}),
        ("kl_div", "plain", X, POSITIVE, {}),
        ("kl_div", "log_target", X, X, {"log_target": True}),
        ("poisson_nll_loss", "full", X, POSITIVE, {"full": True}),
        ("gaussian_nll_loss", "plain", X, X, POSITIVE, {}),
        ("soft_margin_loss", "plain", X, X, {}),
        ("hinge_embedding_loss", "margin", normal(3), SIGNS, {"margin": 2.0}),
        ("margin_ranking_loss", "margin", normal(3), normal(3), SIGNS, {"margin": 0.5}),
        ("cosine_embedding_loss", "margin", X, X, SIGNS, {"margin": -0.5}),
        (TRIPLET, "swapped", X, X, X, {"p": 3, "swap": True}),
        ("multi_margin_loss", "squared", X, LABELS, {"p": 2, "margin": 0.5, "weight": WEIGHT}),
        ("multilabel_margin_loss", "repeated and no labels", X, LISTS, {}),
        ("multilabel_soft_margin_loss", "weighted", X, POSITIVE, {"weight": WEIGHT}),
        ("ctc_loss", "padded", SCORES, PADDED, *LENGTHS, {}),
    ]
    CASES += [
        Case(name, f"{note}, {reduction}", *args, **kwargs, reduction=reduction) for name, note, *args, kwargs in rows
    ]
for name in ("huber_loss", "kl_div", "poisson_nll_loss", "soft_margin_loss"):
    CASES += [
        Case(name, "0-dim", scalar(1.0), scalar(3.0)),
        Case(name, "empty", normal(0), normal(0)),
        Refusal(name, "shapes do not broadcast", normal(3), normal(2)),
        *each_dtype(name, (3,), (3,), without=("bool", "complex64")),
    ]
CASES += [Case("poisson_nll_loss", "integers are float32", values(1, 2), values(1, 2, dtype="bfloat16").constant())]
CASES += [
    Case("poisson_nll_loss", "integers by a 0-dim target", values(1, 2), scalar(1.5, "float64").constant()).loosely(
        1e3, "PyTorch takes exp in float32"
    )
]
