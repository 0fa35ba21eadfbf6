from tests.ops.cases import Case, Refusal, integers, normal, scalar, uniform, values
from tests.ops.old_torch import old

X, CHANCES, WEIGHT = normal(2, 3), uniform(2, 3, low=0.1, high=0.9), uniform(3).constant()
LABELS, SIGNS, LISTS = values(2, 0), values(1, -1), values([0, 2, -1], [1, -1, 0])
IMAGES, PIXELS, TOTAL = normal(2, 3, 1, 2), integers(2, 1, 2, high=3), scalar(2.5).constant()
FIXED, FIXED_CHANCES = X.constant(), CHANCES.constant()

CASES = [
    Refusal("aten.nll_loss", "images", IMAGES, PIXELS),
    Refusal("aten.nll_loss2d", "a matrix", X, LABELS),
]
for reduction in range(3):
    each, per_row, per_pixel = (normal(*(() if reduction else shape)).constant() for shape in ((2, 3), (2,), (2, 1, 2)))
    rows = {
        **dict.fromkeys(("mse_loss", "l1_loss", "soft_margin_loss"), (X, X, reduction)),
        **dict.fromkeys(("smooth_l1_loss", "huber_loss"), (X, X, reduction, 0.7)),
        **dict.fromkeys(("mse_loss_backward", "soft_margin_loss_backward"), (each, X, FIXED, reduction)),
        **dict.fromkeys(("smooth_l1_loss_backward", "huber_loss_backward"), (each, X, FIXED, reduction, 0.7)),
        "binary_cross_entropy": (CHANCES, CHANCES, WEIGHT, reduction),
        "binary_cross_entropy_backward": (each, CHANCES, FIXED_CHANCES, WEIGHT, reduction),
        "binary_cross_entropy_with_logits": (X, CHANCES, WEIGHT, WEIGHT, reduction),
        "kl_div": (X, CHANCES, reduction),
        "poisson_nll_loss": (CHANCES, CHANCES, False, True, 0.1, reduction),
        "cross_entropy_loss": (X, LABELS, WEIGHT, reduction, 0, 0.1),
        **dict.fromkeys(("nll_loss", "nll_loss_forward"), (X, LABELS, WEIGHT, reduction, 0)),
        **dict.fromkeys(("nll_loss2d", "nll_loss2d_forward"), (IMAGES, PIXELS, WEIGHT, reduction, -100)),
        "nll_loss_backward": (per_row, FIXED, LABELS, WEIGHT, reduction, 0, TOTAL),
        "nll_loss2d_backward": (per_pixel, IMAGES.constant(), PIXELS, None, reduction, 1, TOTAL),
        "ctc_loss": (normal(3, 2, 3), values(1, 2, 1), [3, 2], [2, 1], 0, reduction),
        "hinge_embedding_loss": (normal(2), SIGNS, 2.0, reduction),
        "margin_ranking_loss": (normal(2), normal(2), SIGNS, 1.0, reduction),
        "cosine_embedding_loss": (X, X, SIGNS, -0.5, reduction),
        "triplet_margin_loss": (X, X, X, 0.0, 1.0, 0.1, True, reduction),
        "multi_margin_loss": (X, LABELS, 1, 2.0, WEIGHT, reduction),
        "multi_margin_loss_backward": (per_row, FIXED, LABELS, 2, 2.0, WEIGHT, reduction),
        **dict.fromkeys(("multilabel_margin_loss", "multilabel_margin_loss_forward"), (X, LISTS, reduction)),
        "multilabel_margin_loss_backward": (
            per_row,
            FIXED,
            LISTS,
            reduction,
            values([1.0, 0, 1], [0, 1, 0]).constant(),
        ),
    }
    CASES += [Case(f"aten.{name}", f"reduction {reduction}", *args) for name, args in rows.items()]

GRAD = normal().constant()
DROPPED = {
    "l1_loss_backward": (GRAD, FIXED, FIXED, 1),
    "kl_div_backward": (FIXED, FIXED, FIXED_CHANCES, 0),
    "binary_cross_entropy_with_logits_backward": (GRAD, FIXED, FIXED_CHANCES, WEIGHT, WEIGHT, 2),
}
CASES += [
    Case(f"aten.{name}", "as in 1.8", *args).like(old("1.8.1", f"ops.aten.{name}")) for name, args in DROPPED.items()
]
