from tests.ops.cases import Case, Refusal, mask, normal

X = normal(2, 2, 2)

CASES = [
    Refusal("dropout1d", "a vector", normal(3)),
    Case("aten.native_dropout", "random", X, 0.5, None).random(),
    Case("aten.native_dropout", "evaluation", X.constant(), 0.5, False),
    Case("aten.native_dropout_backward", "ordinary", X, mask(2, 2, 2), 2.0),
]
for name in (
    "dropout1d",
    "dropout3d",
    "alpha_dropout",
    "feature_alpha_dropout",
    "aten.dropout",
    "aten.feature_dropout",
    "aten.alpha_dropout",
    "aten.feature_alpha_dropout",
):
    x = normal(2, 2, 2, 1, 1) if name == "dropout3d" else X
    CASES += [
        Case(name, "random", x, 0.3, True).random(),
        Case(name, "evaluation", x, 0.3, False),
        Case(name, "everything", x, 1.0, True),
        Refusal(name, "p above 1", x, 1.5, True),
    ]
