from tests.mx.cases import Case, normal

X = normal(2, 3, 2)
CODES = [(4, -1), (0, -1), (-1, 0), (-2, 1), (-3, 0), (0, -3), (-4, 1, -1, -2), (0, -4, -1, 3, 0), "[6L, 2L]"]

CASES = [
    *(Case("Reshape", f"codes {codes}", X, shape=codes) for codes in CODES),
    Case("Reshape", "from the right", X, shape=(-1, 0), reverse=True),
    Case("Reshape", "target_shape", X, target_shape=(0, 4)),
    Case("Reshape", "keep_highest", X, target_shape=(9, 6), keep_highest=True),
    Case("Reshape", "too large", X, shape=(5, 5)).refused(),
    Case("Reshape", "two inferred", X, shape=(-1, -1)).refused(),
    Case("Flatten", "ordinary", X),
    Case("Flatten", "a vector", normal(3)),
    Case("expand_dims", "last", X, axis=-1),
    Case("transpose", "reversed", X),
    Case("transpose", "given", X, axes=(1, 0, 2)),
    Case("Concat", "axis 1 by default", X, normal(2, 1, 2)).compiled(),
    Case("concat", "last", X, X, normal(2, 3, 1), dim=-1),
    Case("concat", "shapes clash", X, normal(1, 3, 2)).refused(),
    Case("SliceChannel", "ordinary", normal(2, 4), num_outputs=2).compiled(),
    Case("split", "squeezed", X, num_outputs=2, axis=-1, squeeze_axis=True),
    Case("split", "uneven", X, num_outputs=2).refused(),
]
