from tests.mx.cases import Case, integers, normal

X = normal(2, 3, 2)
IMAGES = normal(1, 2, 3, 3)
WIDTHS = (0, 0, 0, 0, 1, 2, 2, 0)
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
    Case("split_v2", "sections", X, indices_or_sections=3, axis=1, squeeze_axis=True),
    Case("split_v2", "positions", normal(5, 2), indices_or_sections=(1, 3)),
    Case("squeeze", "all", normal(1, 2, 1)),
    Case("squeeze", "to nothing", normal(1, 1)),
    Case("squeeze", "one", normal(1, 2, 1), axis=-1),
    Case("squeeze", "not of size 1", X, axis=0).refused(),
    Case("reshape_like", "whole", X, normal(4, 3)),
    Case("reshape_like", "part", normal(6, 2), X, lhs_begin=0, lhs_end=-1, rhs_begin=-2),
    Case("reshape_like", "another size", X, normal(5)).refused(),
    Case("shape_array", "ordinary", X).forward_only(),
    Case("size_array", "ordinary", X).forward_only(),
    Case("stack", "first", X, normal(2, 3, 2, seed=1)),
    Case("stack", "last", normal(2), normal(2, seed=1), axis=-1),
    Case("stack", "shapes clash", normal(2), normal(3)).refused(),
    Case("swapaxes", "ordinary", X, dim1=0, dim2=-2),
    Case("flip", "one axis", X, axis=1),
    Case("reverse", "two axes", X, axis=(0, 2)),
    Case("tile", "fewer", X, reps=(2,)),
    Case("tile", "more", normal(2), reps=(2, 1, 2)),
    Case("repeat", "flattened", normal(2, 2), repeats=2),
    Case("repeat", "an axis", X, repeats=2, axis=-2),
    Case("repeat", "int32", integers(0, 9, 2, dtype="int32"), repeats=3, axis=0),
    *(
        Case("Pad", mode, IMAGES, mode=mode, pad_width=WIDTHS, constant_value=2)
        for mode in ("constant", "edge", "reflect")
    ),
    Case("pad", "volumes", normal(1, 1, 2, 2, 2), mode="edge", pad_width=(*WIDTHS, 0, 1)),
    Case("pad", "channels", IMAGES, mode="constant", pad_width=(0, 0, 1, 0, 0, 0, 0, 0)).refused(),
    Case("diag", "from a vector", normal(2), k=-1),
    Case("diag", "from a matrix", normal(3, 4), k=2),
    Case("diag", "from two axes", X, k=1, axis1=2, axis2=1),
    Case("depth_to_space", "ordinary", normal(1, 8, 1, 2), block_size=2),
    Case("depth_to_space", "uneven", IMAGES, block_size=2).refused(),
    Case("space_to_depth", "ordinary", normal(1, 2, 2, 4), block_size=2),
    Case("pad", "a negative width crops", IMAGES, mode="constant", pad_width=(0, 0, 0, 0, -1, 0, 0, 1)).forward_only(),
]
