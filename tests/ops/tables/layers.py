from tests.ops.cases import INF, Case, Refusal, each_dtype, integers, mask, normal, scalar, values

ATTENTION = "scaled_dot_product_attention"
QKV = normal(1, 2, 3, 2), normal(1, 2, 4, 2), normal(1, 2, 4, 3)
IMAGE, FILTERS = normal(1, 2, 4, 5), normal(2, 2, 2, 3)


def lstm(kind, note, layers=1, directions=1, has_biases=True, batch_first=False, time=3, batch=2, dropout=0.0):
    params = []
    for layer in range(layers):
        weights = [normal(8, 2 * directions if layer else 3), normal(8, 2)]
        params += (weights + [normal(8)] * 2 * has_biases) * directions
    input = normal(2, time, 3) if batch_first else normal(time, 2, 3)
    states = [normal(layers * directions, batch, 2)] * 2
    return kind("lstm", note, input, states, params, has_biases, layers, dropout, True, directions == 2, batch_first)


CASES = [
    Case("linear", "ordinary", normal(2, 3), normal(4, 3), normal(4)),
    Case("linear", "no bias, two batch axes", normal(2, 2, 3), normal(2, 3)),
    Case("linear", "one sample", normal(3), normal(2, 3), normal(2)),
    Case("linear", "a vector as weight", normal(2, 3), normal(3)),
    Case("linear", "empty batch", normal(0, 3), normal(2, 3), normal(2)),
    Case("linear", "no features", normal(2, 0), normal(2, 0), normal(2)),
    Refusal("linear", "transposed weight", normal(2, 3), normal(3, 4)),
    Refusal("linear", "bias too long", normal(2, 3), normal(4, 3), normal(5)),
    Refusal("linear", "bias would grow the output", normal(2, 3), normal(1, 3), normal(5)),
    Refusal("linear", "mixed dtypes", normal(2, 3, dtype="float64"), normal(4, 3)),
    Refusal("linear", "0-dim input", scalar(1.0), normal(4, 1)),
    *each_dtype("linear", (2, 3), (2, 3), (2,)),
    Case("conv2d", "ordinary", normal(2, 2, 3, 4), FILTERS, normal(2)),
    Case("conv2d", "stride and padding", IMAGE, FILTERS, stride=(2, 3), padding=(1, 2)),
    Case("conv2d", "dilation", IMAGE, FILTERS, dilation=2),
    Case("conv2d", "groups", normal(1, 4, 3, 3), normal(2, 2, 2, 2), normal(2), groups=2),
    Case("conv2d", "depthwise with a multiplier", normal(1, 2, 3, 3), normal(4, 1, 2, 2), groups=2),
    Case("conv2d", "same, with an even kernel", IMAGE, FILTERS, padding="same"),
    Case("conv2d", "valid", IMAGE, FILTERS, padding="valid"),
    Case("conv2d", "unbatched", normal(2, 3, 3), FILTERS, normal(2)),
    Case("conv2d", "empty batch", normal(0, 2, 3, 3), FILTERS, normal(2)),
    Refusal("conv2d", "channels differ", normal(1, 3, 4, 4), FILTERS),
    Refusal("conv2d", "kernel larger than the input", normal(1, 2, 2, 2), FILTERS),
    Refusal("conv2d", "same with a stride", IMAGE, FILTERS, stride=2, padding="same"),
    Refusal("conv2d", "unknown padding", IMAGE, FILTERS, padding="full"),
    Refusal("conv2d", "negative padding", IMAGE, FILTERS, padding=-1),
    Refusal("conv2d", "zero stride", IMAGE, FILTERS, stride=0),
    Refusal("conv2d", "three strides", IMAGE, FILTERS, stride=(1, 1, 1)),
    Refusal("conv2d", "fractional stride", IMAGE, FILTERS, stride=1.5),
    Refusal("conv2d", "bias too long", IMAGE, FILTERS, normal(3)),
    Refusal("conv2d", "mixed dtypes", normal(1, 2, 4, 4, dtype="float64"), FILTERS),
    Refusal("conv2d", "a matrix as input", normal(4, 4), FILTERS),
    *each_dtype("conv2d", (1, 1, 2, 3), (2, 1, 2, 2), (2,)),
    Case("conv1d", "all settings", normal(2, 2, 7), normal(4, 1, 3), normal(4), 2, 1, 2, 2),
    Case("conv1d", "unbatched, same", normal(2, 5), normal(3, 2, 2), padding="same"),
    Refusal("conv1d", "an image's weight", normal(1, 2, 5), FILTERS),
    Case("embedding", "repeats", values([0, 2], [2, 3]), normal(4, 2)),
    Case("embedding", "padding_idx", values(0, 3, 3, 1), normal(4, 2), -1),
    Case("embedding", "int32, 0-dim", scalar(2, "int32"), normal(4, 2)),
    Case("embedding", "empty", integers(0), normal(4, 2)),
    Refusal("embedding", "index too large", values(0, 4), normal(4, 2)),
    Refusal("embedding", "negative index", values(-1), normal(4, 2)),
    Refusal("embedding", "float indices", values(1.0), normal(4, 2)),
    Refusal("embedding", "a vector as weight", values(1), normal(4)),
    Case("one_hot", "ordinary", values([0, 2], [1, 1]), 4),
    Case("one_hot", "counts the classes", values(0, 2)).reading_values(),
    Refusal("one_hot", "class too large", values(3), 3),
    Refusal("one_hot", "negative class", values(-1), 3),
    Refusal("one_hot", "empty, with no count", integers(0)),
    Refusal("one_hot", "floats", values(1.0), 3),
    Case(ATTENTION, "ordinary", *QKV),
    Case(ATTENTION, "causal, with more keys than queries", *QKV, is_causal=True),
    Case(ATTENTION, "scale", *QKV, scale=2.0),
    Case(ATTENTION, "bool mask", *QKV, mask(2, 3, 4)),
    Case(ATTENTION, "float mask", *QKV, normal(3, 4)),
    Case(ATTENTION, "a query that sees nothing", *QKV, values([False], [True], [True])),
    Case(ATTENTION, "a row of -inf", *QKV, values([0.0], [-INF], [1.0]).constant()),
    Case(ATTENTION, "no batch", normal(2, 3), normal(2, 3), normal(2, 1)),
    Case(ATTENTION, "grouped heads", normal(1, 4, 2, 2), *QKV[1:], enable_gqa=True),
    Case(ATTENTION, "dropout", *QKV, dropout_p=0.5).random(),
    Refusal(ATTENTION, "heads differ", normal(1, 4, 2, 2), *QKV[1:]),
    Refusal(ATTENTION, "heads do not divide", normal(1, 3, 2, 2), *QKV[1:], enable_gqa=True),
    Refusal(ATTENTION, "features differ", normal(1, 2, 3, 5), *QKV[1:]),
    Refusal(ATTENTION, "integer mask", *QKV, integers(3, 4)),
    Refusal(ATTENTION, "mask of the wrong shape", *QKV, normal(4, 3)),
    *each_dtype(ATTENTION, (1, 2, 2), (1, 2, 2), (1, 2, 2), without=("complex64",)),
    lstm(Case, "ordinary"),
    lstm(Case, "one step, no biases", time=1, has_biases=False),
    lstm(Case, "two layers, both ways, batch first", layers=2, directions=2, batch_first=True),
    lstm(Case, "dropout between layers", layers=2, dropout=1.0),
    lstm(Refusal, "no steps", time=0),
    Case("pad", "constant", normal(2, 3), (1, 0, 0, 2), value=1.5),
    Case("pad", "zeros, and a crop", normal(4), (2, -1)),
    Refusal("pad", "unknown mode", normal(1, 3), (1, 1), "mirror"),
    Refusal("pad", "reflects as far as the size", normal(1, 3), (3, 0), "reflect"),
    Refusal("pad", "wraps more than once", normal(1, 3), (0, 4), "circular"),
    Case("pad", "replicates beyond the size", normal(1, 2), (3, 4), "replicate"),
]
for mode in ("reflect", "replicate", "circular"):
    CASES += [
        Case("pad", f"{mode} a sequence", normal(2, 4), (3, 1), mode),
        Case("pad", f"{mode} an image", normal(1, 1, 3, 3), (2, 0, 1, 2), mode),
        Case("pad", f"{mode} and crop", normal(1, 5), (2, -1), mode),
        Refusal("pad", f"{mode} with a value", normal(1, 3), (1, 1), mode, 2.0),
        Refusal("pad", f"{mode} one axis of an image", normal(1, 1, 3, 3), (1, 1), mode),
    ]
