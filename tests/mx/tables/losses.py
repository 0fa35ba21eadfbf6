from tests.mx.cases import Case, normal, uniform, values

X, LABELS = normal(3, 4), values(0, 3, 1)
MAPS, MAP_LABELS = normal(2, 3, 2), values([0, 2], [1, 1])
MODES = ("null", "batch", "valid")
IGNORING = {"use_ignore": True, "ignore_label": 1}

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
]
