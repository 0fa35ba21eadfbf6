from tests.ops.cases import INF, NAN, Case, Refusal, each_dtype, integers, normal, uniform, values
from tests.ops.layer_rows import layer

IMAGE, SEQUENCE = normal(1, 2, 4, 5), normal(2, 1, 7)
ONE_NAN = values([[NAN, 1.0, 2.0, 3.0, 4.0], [5.0, 6.0, 7.0, 8.0, INF], [0.0, 1.0, 2.0, 3.0, 4.0]]).constant()

CASES = [
    Case("max_pool2d", "indices", IMAGE, 3, 2, 1, return_indices=True),
    Case("max_pool2d", "dilation", IMAGE, 2, 1, dilation=(2, 3)),
    Case("max_pool2d", "ties go to the first", values([[1.0, 1.0], [1.0, 1.0]]), 2, return_indices=True),
    Case("max_pool2d", "padding never wins", values([[-INF, -2.0]]), 2, 1, 1, return_indices=True),
    Case("max_pool2d", "overwritten in place", IMAGE, 2).through(
        lambda library, x, size: library.nn.functional.max_pool2d(x, size).relu_()
    ),
    Case("max_pool1d", "all settings", SEQUENCE, 3, 2, 1, 2, ceil_mode=True, return_indices=True),
    Case("avg_pool2d", "padding not counted", IMAGE, 3, 2, 1, count_include_pad=False),
    Case("avg_pool2d", "overhang, padding not counted", IMAGE, 3, 2, 1, True, False),
    Case("avg_pool2d", "divisor_override", IMAGE, 2, ceil_mode=True, divisor_override=3),
    Case("avg_pool2d", "integers truncate", integers(1, 4, 4, low=-9), 2),
    Refusal("avg_pool2d", "zero divisor", IMAGE, 2, divisor_override=0),
    Case("avg_pool1d", "all settings", SEQUENCE, 4, 3, 1, True, False),
    Case("adaptive_max_pool2d", "indices of uneven windows", IMAGE, (3, 2), True),
    Case("adaptive_max_pool2d", "indices of even windows", IMAGE, (2, 1), True),
    Case("adaptive_max_pool1d", "indices", SEQUENCE, 3, True),
]
for kind in ("max", "avg"):
    pool, adaptive = f"{kind}_pool2d", f"adaptive_{kind}_pool2d"
    CASES += [
        Case(pool, "stride defaults to the kernel", IMAGE, 2),
        Case(pool, "overlapping and padded", IMAGE, (3, 2), (1, 2), 1),
        Case(pool, "ceil_mode", IMAGE, 3, 2, (1, 0), ceil_mode=True),
        Case(pool, "ceil_mode starts no window in the padding", normal(1, 5, 5), 2, 2, 1, ceil_mode=True),
        Case(pool, "ceil_mode with a kernel larger than the input", normal(1, 2, 2), 3, 2, ceil_mode=True),
        Case(pool, "NaN stays in its window", ONE_NAN, 2, 1),
        Case(pool, "empty batch", normal(0, 1, 2, 2), 2),
        Refusal(pool, "padding over half the kernel", IMAGE, 3, 1, 2),
        Refusal(pool, "kernel larger than the input", IMAGE, 5),
        Refusal(pool, "zero kernel", IMAGE, 0),
        Refusal(pool, "no channels", normal(1, 0, 2, 2), 2),
        *each_dtype(pool, (1, 2, 4), kernel_size=2),
        Case(f"{kind}_pool1d", "unbatched", normal(2, 5), 2),
        Case(adaptive, "global", IMAGE, 1),
        Case(adaptive, "even windows", normal(1, 4, 6), 2),
        Case(adaptive, "uneven windows", IMAGE, 3),
        Case(adaptive, "more outputs than inputs", normal(1, 2, 3), (3, 5)),
        Case(adaptive, "None keeps an axis", IMAGE, (None, 2)),
        Case(adaptive, "the same size", normal(1, 2, 2), 2),
        Case(adaptive, "no outputs", IMAGE, (0, 2)).up_to_order(0, "PyTorch refuses the gradient"),
        Case(adaptive, "NaN stays in its window", ONE_NAN, (2, 3)),
        Refusal(adaptive, "negative size", IMAGE, -1),
        *each_dtype(adaptive, (1, 3, 3), output_size=2),
        Case(f"adaptive_{kind}_pool1d", "uneven windows", SEQUENCE, 4),
        Case(f"adaptive_{kind}_pool1d", "unbatched and global", normal(2, 3), 1),
    ]

VOLUME = normal(1, 1, 3, 4, 3)
INPUTS = {1: SEQUENCE, 2: IMAGE, 3: VOLUME}
OFFSETS = {2: uniform(1, 2, 2, low=0, high=1).constant(), 3: uniform(1, 1, 3, low=0, high=1).constant()}
PAIR, PLACES = normal(1, 1, 1, 2), values([[[5, 2]]])

CASES += [
    Case("max_pool3d", "all settings", VOLUME, (2, 3, 2), (1, 2, 2), 1, (2, 1, 1), True, True),
    Case("max_pool3d", "ties go to the first", values([[[1.0, 1.0]], [[1.0, 1.0]]]), (2, 1, 2), return_indices=True),
    Case(
        "max_pool3d",
        "NaN wins, and -inf has a place",
        values([[[NAN, 1.0, -INF, -INF]]]),
        (1, 1, 2),
        None,
        0,
        1,
        False,
        True,
    ),
    Case("avg_pool3d", "overhang, padding not counted", VOLUME, 3, 2, 1, True, False),
    Case("avg_pool3d", "divisor_override", VOLUME, 2, 1, divisor_override=5),
    Refusal("avg_pool3d", "kernel larger than the unpadded input", VOLUME, 4, 1, 1),
    Case("adaptive_max_pool3d", "indices", VOLUME, (2, 3, None), True),
    Case("lp_pool2d", "overhang", uniform(1, 3, 3), 3, 2, ceil_mode=True),
    Case("lp_pool2d", "a window of zeros", values([[0.0, 0.0, 3.0, -4.0]]), 2, (1, 2)).up_to_order(1, "singular"),
    Case("lp_pool2d", "infinite norm", IMAGE, INF, 2),
    Case("lp_pool2d", "least magnitude", IMAGE, -INF, 2),
    Case("fractional_max_pool2d", "ratio", IMAGE, 2, None, (0.5, 0.7), True, OFFSETS[2]),
    Case("fractional_max_pool2d", "draws its offsets", IMAGE, 2, 2).random(),
    Refusal("fractional_max_pool2d", "no size", IMAGE, 2),
    Refusal("fractional_max_pool2d", "too many windows", IMAGE, 2, 4),
    Case("max_unpool1d", "unbatched", normal(1, 2), values([0, 3]), 2),
    Case("max_unpool2d", "smallest size", PAIR, PLACES, 2),
    Case("max_unpool2d", "output_size", PAIR, PLACES, 2, output_size=(1, 1, 3, 5)),
    Case("max_unpool3d", "stride and padding", normal(1, 1, 1, 1, 2), values([[[[2, 0]]]]), 3, 2, 1),
    Refusal("max_unpool2d", "index outside", PAIR, values([[[8, 2]]]), 2),
    Refusal("max_unpool2d", "negative index", PAIR, values([[[-1, 2]]]), 2),
    Refusal("max_unpool2d", "output_size too far", PAIR, PLACES, 2, output_size=(4, 4)),
    Refusal("max_unpool2d", "indices of another shape", PAIR, values([[[1]]]), 2),
]
for kind in ("max", "avg"):
    CASES += [
        Case(f"{kind}_pool3d", "unbatched", normal(2, 2, 3, 2), 2),
        Case(f"{kind}_pool3d", "empty batch", normal(0, 1, 2, 2, 2), 2),
        Case(f"adaptive_{kind}_pool3d", "uneven windows", VOLUME, (2, 3, 4)),
        Case(f"adaptive_{kind}_pool3d", "global", VOLUME, 1),
        Refusal(f"{kind}_pool3d", "an image", normal(2, 2, 2), 2),
    ]
for rank, x in INPUTS.items():
    CASES += [
        Case(f"lp_pool{rank}d", "two-norm", x, 2, 2, 1),
        Case(f"max_pool{rank}d_with_indices", "plain", x, 2),
        Case(f"adaptive_max_pool{rank}d_with_indices", "whatever the flag", x, 2, False),
        layer(f"MaxPool{rank}d", [x], 3, 2, 1, 1, True, True),
        layer(f"AvgPool{rank}d", [x], 3, 2, 1, True, False),
        layer(f"LPPool{rank}d", [x], 2, 2, 1),
        layer(f"AdaptiveAvgPool{rank}d", [x], 2),
        layer(f"AdaptiveMaxPool{rank}d", [x], 2, True),
        layer(f"MaxUnpool{rank}d", [normal(*[1] * (rank + 2)), integers(*[1] * (rank + 2), high=2)], 2),
    ]
for rank, offsets in OFFSETS.items():
    CASES += [
        Case(f"fractional_max_pool{rank}d", "given offsets", INPUTS[rank], 1, 2, _random_samples=offsets),
        Case(f"fractional_max_pool{rank}d_with_indices", "plain", INPUTS[rank], 2, 1, _random_samples=offsets),
        layer(f"FractionalMaxPool{rank}d", [INPUTS[rank]], 1, None, 0.7, True, offsets),
    ]
