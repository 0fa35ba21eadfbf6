from math import inf, nan

import numpy as np

from tests.mx.cases import Case, integers, normal, values

X = normal(2, 3, 2)
HOLES = values([1, nan, 2], [nan, nan, -3])
TIES = values([1, 3, 3], [2, 2, 2])
WHOLE = integers(-9, 9, 2, 3, dtype="int32")
NAMES = ["sum", "mean", "prod", "nansum", "nanprod", "max", "min"]

CASES = [
    *(Case(name, "everything", X) for name in NAMES),
    *(Case(name, "two axes, kept", X, axis=(0, -1), keepdims=True) for name in NAMES),
    *(Case(name, "int32", WHOLE, axis=1) for name in NAMES),
    Case("sum", "excluded", X, axis=1, exclude=True),
    Case("sum", "no axis, excluded", X, axis=(), exclude=True),
    Case("sum", "all axes excluded", X, axis=(0, 1, 2), exclude=True),
    Case("sum", "everything, kept", X, keepdims=True),
    Case("sum", "float16", normal(2, 5, dtype="float16"), axis=1),
    Case("sum", "uint8 wraps", values(200, 100, dtype="uint8")),
    Case("sum", "axis out of range", X, axis=3).refused(),
    Case("sum", "axis twice", X, axis=(1, 1)).refused(),
    Case("nansum", "NaN", HOLES, axis=1),
    Case("nanprod", "NaN", HOLES, axis=0),
    Case("prod", "a zero", values([2, 0, 3], [1, 2, 4]), axis=1).differenced(),
    Case("max", "ties", TIES, axis=1).compiled(),
    Case("min", "ties", TIES),
    Case("max", "NaN", HOLES, axis=0).forward_only(),
    Case("norm", "everything", X),
    Case("norm", "of order 1", X, ord=1, axis=(0, 2), keepdims=True),
    Case("norm", "widened", X, axis=-1, out_dtype="float64").defined_by(
        lambda x: np.linalg.norm(x.astype(float), axis=-1)
    ),
    Case("norm", "of order 3", X, ord=3).refused(),
    Case("argmax", "ties", TIES, axis=1),
    Case("argmax", "kept", X, axis=0, keepdims=True),
    Case("argmax", "int32", WHOLE, axis=-1),
    Case("argmax", "a vector", normal(4), axis=0),
    Case("argmin", "ties", TIES, axis=1),
    Case("argmax_channel", "ordinary", TIES).forward_only(),
    Case("moments", "one axis", X, axes=(1,)),
    Case("moments", "kept", X, axes=(0, 2), keepdims=True),
    Case("cumsum", "flattened", X),
    Case("cumsum", "converted", WHOLE, axis=1, dtype="float64"),
    Case("cumsum", "int32", WHOLE, axis=0),
    Case("all_finite", "yes", X).forward_only().only("nd"),
    Case("all_finite", "no", values(1, inf)).forward_only().only("nd"),
    Case("multi_all_finite", "no", X, HOLES, num_arrays=2).forward_only(),
    Case("contrib.allclose", "yes", X, X + 0.01, atol=0.02)
    .defined_by(lambda *_: values(1, dtype="uint8"))
    .forward_only(),
    Case("contrib.allclose", "NaN", HOLES, HOLES, equal_nan=False)
    .defined_by(lambda *_: values(0, dtype="uint8"))
    .forward_only(),
    Case("histogram", "equal bins", values(0, 1, 1.5, 4, 9, -1), bins=4, range=(0, 4)).forward_only(),
    Case("histogram", "edges", X, values(-1, 0, 0.25, 3)).forward_only(),
    Case("histogram", "its own range", values(1, 2, 2, 5), bins=2).forward_only().only("nd"),
    Case("multi_sum_sq", "two", X, TIES, num_arrays=2).forward_only(),
    Case("norm", "squares would overflow", values(1e30, 1e30)).forward_only().compiled(),
    Case("norm", "squares would vanish", values(1e-30, 1e-30)).forward_only(),
    Case("norm", "int32", values(3, -4, 1, dtype="int32")).defined_by(lambda _: values(5, dtype="int32")),
    Case("cumsum", "booleans are counted", values(1, 0, 1, dtype="bool")).only("nd"),
    Case("histogram", "on rounded edges", values(0.1, 0.3, 0.7), bins=10, range=(0, 1)).forward_only(),
]
