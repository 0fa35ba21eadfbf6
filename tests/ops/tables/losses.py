from tests.ops.cases import INF, NAN, Case, Refusal, each_dtype, integers, normal, scalar, uniform, values

LOGITS, LABELS, WEIGHT = normal(4, 3), values(2, 0, 1, 2), uniform(3).constant()
CHANCES = uniform(4, 3, low=0.05, high=0.95)
BCE, BCE_LOGITS = "binary_cross_entropy", "binary_cross_entropy_with_logits"

CASES = [
    Case("cross_entropy", "exp would overflow", values([1000.0, -1000.0], [0.0, 500.0]), values(1, 1)),
    Case("cross_entropy", "a class ruled out by -inf", values([0.0, -INF, 1.0]), values(0)).up_to_order(
        1, "the second is NaN by accident"
    ),
    Case("cross_entropy", "an ignored NaN", values([NAN, 0.0], [1.0, 0.0]).constant(), values(-100, 1)),
    Case("cross_entropy", "smoothed probabilities", normal(2, 3, 2), uniform(2, 3, 2), WEIGHT, label_smoothing=0.2),
    Refusal("cross_entropy", "smoothing above 1", LOGITS, LABELS, label_smoothing=1.5),
    Refusal("cross_entropy", "integer probabilities", LOGITS, integers(4, 3, high=2)),
    Refusal("cross_entropy", "ignore_index with probabilities", LOGITS, CHANCES, ignore_index=1),
    Case("smooth_l1_loss", "beta", normal(6), normal(6), beta=0.5),
    Case("smooth_l1_loss", "beta of 0", normal(3), normal(3), beta=0.0),
    Case("smooth_l1_loss", "infinite error", values(INF, 0.5), values(0.0, 0.0)).up_to_order(1, "inf times 0"),
    Refusal("smooth_l1_loss", "negative beta", normal(3), normal(3), beta=-1.0),
    Case("l1_loss", "no error, no gradient", values(1.0, 2.0), values(1.0, 0.0)),
    Case("l1_loss", "a sum of integers", integers(3), integers(3), reduction="sum"),
    Case("mse_loss", "mixed dtypes", normal(3), normal(3, dtype="float64")).loosely(1e4, "input has float32's digits"),
    Case(BCE, "logs stop at -100", values(0.0, 1.0, 0.0, 1.0), values(1.0, 0.0, 0.0, 1.0).constant()).up_to_order(
        1, "PyTorch caps the second in another way"
    ),
    Refusal(BCE, "input above 1", values(1.5), values(1.0)),
    Refusal(BCE, "NaN input", values(NAN), values(1.0)),
    Refusal(BCE, "negative target", values(0.5), values(-1.0)),
    Refusal(BCE, "integer target", values(0.5), values(1)),
    Case(BCE_LOGITS, "pos_weight", LOGITS, CHANCES, pos_weight=WEIGHT),
    Case(BCE_LOGITS, "exp would overflow", values(-200.0, 0.0, 200.0), values(1.0, 0.3, 0.0), reduction="none"),
    Refusal(BCE_LOGITS, "integer target", values(0.5), values(1)),
]
for reduction in ("mean", "sum", "none"):
    options = {"ignore_index": 0, "reduction": reduction}
    CASES += [
        Case("cross_entropy", f"{reduction}, smoothed", LOGITS, LABELS, WEIGHT, label_smoothing=0.2, **options),
        Case("cross_entropy", f"{reduction} of probabilities", LOGITS, CHANCES, reduction=reduction),
        *(Case(name, reduction, LOGITS, LABELS, WEIGHT, **options) for name in ("cross_entropy", "nll_loss")),
        *(Case(name, reduction, CHANCES, CHANCES, WEIGHT, reduction=reduction) for name in (BCE, BCE_LOGITS)),
        *(Case(f"{name}_loss", reduction, LOGITS, LOGITS, reduction=reduction) for name in ("mse", "l1", "smooth_l1")),
    ]
for name in ("cross_entropy", "nll_loss"):
    CASES += [
        Case(name, "ordinary", LOGITS, LABELS),
        Case(name, "one sample", normal(3), scalar(1), reduction="none"),
        Case(name, "images", normal(2, 3, 2, 2), integers(2, 2, 2, high=3), WEIGHT, reduction="none"),
        Case(name, "uint8 labels", LOGITS, integers(4, high=3, dtype="uint8")),
        Case(name, "bfloat16", normal(4, 3, dtype="bfloat16"), LABELS),
        Case(name, "all ignored", normal(2, 3), values(-100, -100)).up_to_order(1, "the second is NaN by accident"),
        Case(name, "empty batch", normal(0, 3), integers(0)),
        Refusal(name, "label too large", LOGITS, values(0, 1, 2, 3)),
        Refusal(name, "negative label", LOGITS, values(0, 1, 2, -1)),
        Refusal(name, "batches differ", LOGITS, values(0, 1)),
        Refusal(name, "a column of labels", LOGITS, integers(4, 1, high=3)),
        Refusal(name, "float labels", LOGITS, values(0.0, 1.0, 2.0, 0.0)),
        Refusal(name, "int32 labels", LOGITS, integers(4, high=3, dtype="int32")),
        Refusal(name, "weight too short", LOGITS, LABELS, uniform(2).constant()),
        Refusal(name, "unknown reduction", LOGITS, LABELS, reduction="max"),
    ]
for name in ("mse_loss", "l1_loss", "smooth_l1_loss"):
    CASES += [
        Case(name, "0-dim", scalar(1.0), scalar(3.0)),
        Case(name, "empty", normal(0), normal(0)),
        Refusal(name, "shapes do not broadcast", normal(3), normal(2)),
        *each_dtype(name, (3,), (3,)),
    ]
CASES += [Refusal(name, "shapes differ", uniform(2, 1, low=0, high=1), values(0.0, 1.0)) for name in (BCE, BCE_LOGITS)]
