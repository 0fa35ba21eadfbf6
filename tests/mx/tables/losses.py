from tests.mx.cases import Case, normal, uniform, values

X, LABELS = normal(3, 4), values(0, 3, 1)
MAPS, MAP_LABELS = normal(2, 3, 2), values([0, 2], [1, 1])
MODES = ("null", "batch", "valid")
IGNORING = {"use_ignore": True, "ignore_label": 1}
SCORES, PAIRS = normal(4, 2, 3), values([1, 2], [2, 2])

CASES = [
    Case("SoftmaxOutput", "scaled", X, LABELS, grad_scale=2).training().compiled(),
    *(Case("SoftmaxOutput", mode, X, LABELS, normalization=mode, **IGNORING) for mode in MODES),
    *(
        Case("SoftmaxOutput", f"maps {mode}", MAPS, MAP_LABELS, multi_output=True, normalization=mode, **IGNORING)
        for mode in MODES
    ),
    Case("SoftmaxOutput", "valid without use_ignore", X, LABELS, normalization="valid", ignore_label=1),
    Case("SoftmaxOutput", "last axis", normal(2, 2, 3), MAP_LABELS, preserve_shape=True, normalization="batch"),
    Case("SoftmaxOutput", "smoothed", X, LABELS, smooth_alpha=0.3),
    Case("SoftmaxOutput", "probabilities", X, uniform(0, 1, 3, 4), grad_scale=3, normalization="batch"),
    Case("SoftmaxOutput", "too few labels", X, values(0, 1)).refused(),
    Case("smooth_l1", "ordinary", values(-2, -0.2, 0, 0.1, 0.3), scalar=2),
    Case("Softmax", "the old name", X, LABELS),
    *(
        Case(f"{kind}RegressionOutput", label, data, target, grad_scale=2)
        for kind in ("Linear", "Logistic", "MAE")
        for label, data, target in (
            ("rows", X, normal(3, 4, seed=1)),
            ("column", normal(3, 1), LABELS),
            ("exact", X, X),
        )
    ),
    Case("LinearRegressionOutput", "too few labels", X, LABELS).refused(),
    *(
        Case(
            "SVMOutput", f"linear {linear}", X, LABELS, margin=0.5, regularization_coefficient=2, use_linear=linear
        ).constant(1)
        for linear in (False, True)
    ),
    *(Case("MakeLoss", mode, X, grad_scale=2, valid_thresh=0.3, normalization=mode) for mode in MODES),
    Case("make_loss", "ordinary", X),
    Case(
        "IdentityAttachKLSparseReg",
        "ordinary",
        uniform(0, 1, 3, 2),
        moving_avg=values(0.3, 0.6),
        sparseness_target=0.2,
        penalty=0.5,
        momentum=0.7,
    )
    .training()
    .constant(1)
    .only("sym"),
    Case("softmax_cross_entropy", "ordinary", X, LABELS).constant(1),
    *(
        case.training().constant(1, 2, 3)
        for case in (
            Case("CTCLoss", "blank first", SCORES, values([1, 2, 0], [2, 2, 1])).compiled(),
            Case("ctc_loss", "blank last", SCORES, values([0, 1], [1, -1]), blank_label="last"),
            Case(
                "contrib.CTCLoss",
                "lengths",
                SCORES,
                PAIRS,
                values(3, 4),
                values(1, 2),
                use_data_lengths=True,
                use_label_lengths=True,
            ),
            Case(
                "contrib.ctc_loss",
                "label lengths alone",
                SCORES,
                PAIRS,
                label_lengths=values(2, 1),
                use_label_lengths=True,
            ),
            Case("CTCLoss", "too short for its labels", SCORES, values([1, 1, 1], [2, 0, 0])).forward_only(),
        )
    ),
]
