from tests.ops.cases import INF, NAN, Case, Refusal, each_dtype, integers, normal, values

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
