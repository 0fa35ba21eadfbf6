"""Extreme values, kinks, ties, NaN and overflow.

Every row treats the slices along the first dimension of its tensors separately, so that `tests/numerics/test_edges.py`
can repeat them until the kernels take over.
"""

from tests.ops.cases import INF, NAN, Case, Named, Refusal, values

FAR = values([1e4, -1e4, 0.0], [-1e4, -1e4, -1e4], [1e4, 1e4, 9999.0])
FAR_TARGETS = values([0.0, 1.0, 0.5], [0.0, 1.0, 0.5], [1.0, 0.0, 0.5]).constant()
MASKED = values([-INF, -INF, -INF], [0.5, -INF, 1.0], [-INF, 2.0, -INF])
LABELS = values(1, 2, 1)
ZEROS = values([0.0, -0.0, 0.0], [0.0, 1.0, -1.0])
TIES = values([2.0, 2.0, 1.0, 1.0], [0.0, 0.0, 0.0, 0.0])
NANS = values([1.0, NAN, 3.0, -1.0], [NAN, INF, NAN, -INF], [0.0, 2.0, -2.0, 1.0], [4.0, 3.0, 2.0, NAN])
NAN_IMAGES = values([[[1.0, NAN, 0.0, 1.0], [3.0, 2.0, 5.0, 2.0]]], [[[-INF, -INF, NAN, 9.0], [-INF, -INF, 1.0, 2.0]]])
TIED_IMAGES = values([[[1.0, 1.0, 0.0, 2.0], [1.0, 1.0, 2.0, 2.0]]])
HEADS = values([[[1.0, 0.5], [0.0, -1.0]]])
EACH = {"reduction": "none"}
_NAN_SLOPE = "the slope at NaN is a listed difference"


def extremes(dtype, bits):
    return values(2 ** (bits - 1) - 1, -(2 ** (bits - 1)), -7, dtype=dtype)


CASES = [
    *(Case(name, "at 1e4", FAR, 1) for name in ("softmax", "log_softmax")),
    *(
        Case(name, "at 1e4", FAR, 1).loosely(50, "float32 is 1e-3 apart there")
        for name in ("logsumexp", "logcumsumexp")
    ),
    *(Case(name, "at 1e4", FAR) for name in ("sigmoid", "logsigmoid", "softplus", "silu", "gelu", "elu", "tanh")),
    *(
        Case(name, "masked rows", MASKED, 1).up_to_order(1, _NAN_SLOPE)
        for name in ("softmax", "log_softmax", "logsumexp")
    ),
    Case("cross_entropy", "at 1e4", FAR, LABELS, **EACH),
    Case("cross_entropy", "smoothed at 1e4", FAR, LABELS, label_smoothing=0.1, **EACH),
    Case("cross_entropy", "masked classes", MASKED, LABELS, **EACH).up_to_order(1, _NAN_SLOPE),
    Case("cross_entropy", "an ignored row is masked", MASKED, values(-100, 2, 1), **EACH).up_to_order(0, _NAN_SLOPE),
    Case("binary_cross_entropy_with_logits", "at 1e4", FAR, FAR_TARGETS, **EACH),
    Case(
        "binary_cross_entropy", "certain", values(0.0, 1.0, 0.0), values(1.0, 0.0, 0.0).constant(), **EACH
    ).up_to_order(1, "the second derivative is infinite"),
    Case("kl_div", "targets of 0", FAR, FAR_TARGETS, **EACH),
    Case("multilabel_soft_margin_loss", "at 1e4", FAR, FAR_TARGETS, **EACH),
    Case("multi_margin_loss", "at 1e4", FAR, LABELS, **EACH).up_to_order(1, "PyTorch has no second derivative"),
    Case("huber_loss", "at 1e4", FAR, FAR_TARGETS, **EACH),
    Case(
        "scaled_dot_product_attention", "a masked row", HEADS, HEADS, HEADS, values([[[False, False], [True, False]]])
    ),
    *(Case(name, "at 0", ZEROS) for name in ("relu", "leaky_relu", "abs", "elu", "relu6", "hardtanh", "sign")),
    Case("sqrt", "at 0", values(0.0, 4.0)).up_to_order(1, "the slope is infinite"),
    Case("pow", "at 0", values(0.0, 0.0, 0.0, 2.0), values(0.0, 1.0, 2.0, 0.0)).up_to_order(1, "log(0) follows"),
    Case("clamp", "at its bounds", ZEROS, 0.0, 1.0),
    Case("linalg.vector_norm", "at 0", ZEROS, 2, 1).up_to_order(1, "the slope jumps"),
    Case("std", "of equal values", TIES, 1).up_to_order(1, "the slope jumps"),
    Case("prod", "with zeros", ZEROS, 1).up_to_order(1, "three zeros"),
    Case("l1_loss", "at 0", ZEROS, ZEROS, **EACH),
    *(Case(name, "ties", TIES, 1) for name in ("amax", "amin", "max", "min", "cummax")),
    *(Case(name, "ties", TIES, TIES) for name in ("maximum", "minimum")),
    Case("sort", "ties", TIES, dim=1, stable=True, descending=True),
    Case("max_pool2d", "ties", TIED_IMAGES, 2),
    *(
        case.up_to_order(0, _NAN_SLOPE)
        for case in (
            *(Case(name, "NaN", NANS) for name in ("relu", "leaky_relu", "relu6", "hardswish")),
            *(Case(name, "NaN", NANS, 1) for name in ("amax", "amin", "max", "min", "argmax", "argmin", "cummax")),
            *(Case(name, "NaN", NANS, values(*[[0.0]] * 4)) for name in ("maximum", "minimum", "fmax")),
            Case("clamp", "NaN", NANS, -1.0, 1.0),
            Case("sort", "NaN", NANS, dim=1, stable=True),
            Case("sort", "NaN first", NANS, dim=1, stable=True, descending=True),
            Case("topk", "NaN", values([1.0, NAN, INF, 2.0]), 2),
            Case("median", "NaN", NANS, 1),
            Case("avg_pool2d", "NaN", NAN_IMAGES, 2),
            Case("adaptive_avg_pool2d", "NaN", NAN_IMAGES, (1, 3)),
            Case("max_pool1d", "NaN", NANS, 2),
        )
    ),
    Case("max_pool2d", "NaN", NAN_IMAGES, 2),
    Case("max_pool2d", "where the NaN is", NAN_IMAGES, 2, return_indices=True),
    Case("adaptive_max_pool2d", "NaN", NAN_IMAGES, (1, 3)),
    *(
        case
        for dtype, bits in (("int8", 8), ("int64", 64))
        for case in (
            *(Case(name, f"{dtype} wraps", extremes(dtype, bits), extremes(dtype, bits)) for name in ("add", "mul")),
            *(Case(name, f"{dtype} wraps", extremes(dtype, bits)) for name in ("neg", "abs")),
        )
    ),
    Case("sub", "uint8 wraps", values(0, 3, dtype="uint8"), values(1, 255, dtype="uint8")),
    Case("pow", "int32 wraps", extremes("int32", 32), 5),
    Case("sum", "int32 widens", values([2**31 - 1] * 3, dtype="int32"), 1),
    Case("sum", "int8 wraps", values([100] * 3, dtype="int8"), 1, dtype=Named("int8")),
    *(Case(name, "int64 wraps", values([2**62 + 1] * 3), 1) for name in ("sum", "prod", "cumsum")),
    Case("bmm", "int32 wraps", values([[2**30, 3]], dtype="int32"), values([[6], [2**30]], dtype="int32")),
    Case("bitwise_left_shift", "past the width", values(1, 1, -1, dtype="int32"), values(31, 32, 99, dtype="int32")),
    *(Case(name, "the least int8 by -1", extremes("int8", 8), -1) for name in ("floor_divide", "remainder", "fmod")),
    *(Case(name, "floats by zero", values(1.0, -1.0, 0.0).constant(), 0.0) for name in ("div", "floor_divide", "fmod")),
    Case("div", "integers by zero", values(1, -1, 0), values(0, 0, 0)),
    *(Refusal(name, "integers by zero", values(1, 2), values(1, 0)) for name in ("floor_divide", "remainder", "fmod")),
    Refusal("div", "truncated by zero", values(1, 2), values(1, 0), rounding_mode="trunc"),
]
