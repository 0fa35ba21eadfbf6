from tests.ops.cases import INF, NAN, Case, Refusal, each_dtype, integers, normal, uniform, values

RUNNING = normal(3).constant(), uniform(3).constant()
AFFINE = normal(3), normal(3)
IMAGES = normal(2, 3, 2, 2)

CASES = [
    Case("batch_norm", "training", IMAGES, *RUNNING, *AFFINE, training=True),
    Case("batch_norm", "momentum and eps", normal(4, 3), *RUNNING, training=True, momentum=0.7, eps=0.5),
    Case("batch_norm", "no running statistics", normal(2, 3, 3), None, None, bias=normal(3), training=True),
    Case("batch_norm", "evaluation", IMAGES, *RUNNING, *AFFINE, eps=0.1),
    Case("batch_norm", "evaluation of one sample, not affine", normal(1, 3), *RUNNING),
    Case("batch_norm", "an empty batch teaches nothing", normal(0, 3).constant(), *RUNNING, training=True),
    Case(
        "batch_norm", "NaN stays in its channel", values([NAN, 1.0], [0.0, 2.0]).constant(), None, None, training=True
    ),
    Case(
        "batch_norm", "bfloat16 with float32 state", normal(6, 3, dtype="bfloat16").constant(), *RUNNING, training=True
    ),
    Case("batch_norm", "overwritten in place", normal(4, 3)).through(
        lambda library, x: library.nn.functional.batch_norm(x, None, None, training=True).relu_()
    ),
    Refusal("batch_norm", "one value per channel", normal(1, 3), *RUNNING, training=True),
    Refusal("batch_norm", "channels differ", normal(4, 2), *RUNNING, training=True),
    Refusal("batch_norm", "weight too short", normal(4, 3), *RUNNING, normal(2), training=True),
    Refusal("batch_norm", "evaluation without statistics", normal(4, 3), None, None),
    Refusal("batch_norm", "mixed dtypes", normal(4, 3, dtype="float64"), *RUNNING),
    Refusal("batch_norm", "integers", integers(4, 3), None, None, training=True),
    Refusal("batch_norm", "zero eps in training", normal(4, 3), *RUNNING, training=True, eps=0.0),
    Case("layer_norm", "ordinary", normal(2, 2, 3), (3,), *AFFINE),
    Case("layer_norm", "two axes, and eps", normal(2, 2, 3), [2, 3], normal(2, 3), eps=0.5),
    Case("layer_norm", "a large mean", values(1e6, 1e6 + 1, 1e6 + 3, dtype="float64").constant(), (3,)),
    Case("layer_norm", "constant and infinite rows", values([2.0, 2.0], [INF, 1.0]).constant(), (2,)),
    Case("layer_norm", "empty batch", normal(0, 3), (3,), *AFFINE),
    Refusal("layer_norm", "shape is not the last axes", normal(3, 2), (3,)),
    Refusal("layer_norm", "an int as shape", normal(2, 3), 3),
    Refusal("layer_norm", "weight of another shape", normal(2, 3), (3,), normal(1, 3)),
    *each_dtype("layer_norm", (2, 8), normalized_shape=(8,), eps=0.5),
    Case("group_norm", "ordinary", normal(2, 4, 3), 2, normal(4), normal(4)),
    Case("group_norm", "a group for each channel", IMAGES, 3, eps=0.1),
    Case("group_norm", "no spatial axes", normal(2, 3), 1, normal(3)),
    Refusal("group_norm", "groups do not divide", IMAGES, 2),
    Refusal("group_norm", "a vector", normal(4), 2),
    Case("rms_norm", "ordinary", normal(2, 3), (3,), normal(3)),
    Case("rms_norm", "two axes, and eps", normal(2, 2, 3), (2, 3), eps=0.5),
    Case("rms_norm", "the default eps", values(1e-4, 0.0).constant(), (2,)),
    Case("rms_norm", "the default eps of float16", values(1e-2, 0.0, dtype="float16").constant(), (2,)),
    Refusal("rms_norm", "shape is not the last axes", normal(3, 2), (3,)),
    Case("normalize", "ordinary", normal(2, 3)),
    Case("normalize", "p and dim", normal(2, 3), 1, 0),
    Case("normalize", "shorter than eps", values([0.0, 0.0], [0.1, 0.0]), eps=0.5).up_to_order(
        1, "the second is NaN by accident"
    ),
]
