"""Quantized operators. The tables hold ordinary tensors, so a row makes its quantized ones, and takes them apart."""

import functools

from tests.ops.cases import INF, NAN, Case, Named, Refusal, find, integers, normal, uniform, values
from tests.ops.old_torch import old

QUINT8, QINT8, QINT32 = Named("quint8"), Named("qint8"), Named("qint32")
TIES = values(-1.25, -0.75, -0.25, 0.25, 0.75, 1.25, 300.0, -300.0, INF, -INF).constant()
SCALES, ZEROS = values(0.05, 0.3, 0.011).constant(), values(3, 0, 100)
NARROW = values(3, 0, 9, dtype="int32")


def floats(*shape):
    return normal(*shape).constant()


def making(kind, name, note, *args):
    """A row whose operator returns a quantized tensor."""

    def call(library, *args):
        result = find(library, f"aten.{name}")(*args)
        return result.int_repr(), result.dequantize()

    return kind(f"aten.{name}", note, *args).through(call)


def taking(kind, name, note, x, dtype, *args):
    """A row whose operator gets `x` quantized."""

    def call(library, x, dtype, *args):
        result = find(library, f"aten.{name}")(library.quantize_per_tensor(x, 0.02, 61, dtype), *args)
        return (result.int_repr(), result.dequantize()) if result.is_quantized else result

    return kind(f"aten.{name}", note, x, dtype, *args).through(call)


CASES = [
    *(making(Case, "quantize_per_tensor", f"ties to {to.name}", TIES, 0.5, 3, to) for to in (QUINT8, QINT8)),
    making(Case, "quantize_per_tensor", "qint32", floats(3, 7), 1e-6, -5, QINT32),
    making(Case, "quantize_per_tensor", "NaN", values(NAN).constant(), 0.1, 0, QUINT8),
    making(Case, "quantize_per_tensor", "empty", floats(0, 2), 0.1, 0, QUINT8),
    making(Refusal, "quantize_per_tensor", "a zero point out of range", floats(2), 0.1, 256, QUINT8),
    making(Refusal, "quantize_per_tensor", "float64", normal(2, dtype="float64"), 0.1, 0, QUINT8),
    making(Refusal, "quantize_per_tensor", "a plain dtype", floats(2), 0.1, 0, Named("uint8")),
    making(Case, "quantize_per_channel", "rows", floats(3, 5), SCALES, ZEROS, 0, QINT8),
    making(Case, "quantize_per_channel", "a middle axis", floats(2, 3, 2), SCALES, ZEROS, 1, QUINT8),
    making(Case, "quantize_per_channel", "float zero points", floats(3, 4), SCALES, SCALES, 0, QUINT8),
    making(Refusal, "quantize_per_channel", "too few scales", floats(3, 5), SCALES, ZEROS, 1, QINT8),
    making(Refusal, "quantize_per_channel", "a negative axis", floats(3, 3), SCALES, ZEROS, -1, QINT8),
    making(Case, "_make_per_tensor_quantized_tensor", "int8", integers(4, low=-128, dtype="int8"), 0.1, -3),
    making(Refusal, "_make_per_tensor_quantized_tensor", "int64", integers(4), 0.1, 3),
    making(Case, "_make_per_channel_quantized_tensor", "uint8", integers(2, 3, dtype="uint8"), SCALES, ZEROS, 1),
    Case("aten.quantize_linear", "ties and clipping", values(-9.0, -0.75, 0.25, 1.3, 300.0).constant(), 0.5, 3)
    .through(lambda library, *args: library.aten.quantize_linear(*args).int_repr())
    .like(old("1.1.0", "quantize_linear", then="int_repr")),
    taking(Case, "int_repr", "qint32", floats(2, 3), QINT32),
    Refusal("aten.int_repr", "floats", floats(2)),
    taking(Case, "dequantize", "qint8", floats(2, 3), QINT8),
    Case("aten.dequantize", "float64", normal(2, dtype="float64").constant()),
    taking(Case, "quantized_max_pool1d", "overlapping", floats(2, 2, 7), QINT8, [3], [2], [1]),
    taking(Case, "quantized_max_pool2d", "the default stride", floats(1, 2, 4, 5), QUINT8, [2, 2]),
    taking(Case, "quantized_max_pool2d", "every setting", floats(2, 7, 6), QINT8, [3, 2], [2, 2], [1, 0], [1, 2], True),
    Refusal("aten.quantized_max_pool2d", "floats", floats(1, 1, 2, 2), [2, 2]),
    *(
        taking(Case, "quantized_batch_norm", note, x, to, *[floats(3)] * 3, uniform(3).constant(), 1e-5, 0.05, 20)
        for note, x, to in (("images", floats(2, 3, 2, 3), QUINT8), ("rows", floats(4, 3), QINT8))
    ),
    taking(Refusal, "quantized_batch_norm", "no weight", floats(2, 3), QUINT8, None, None, SCALES, SCALES, 0.1, 0.1, 0),
    Case("aten.choose_qparams_optimized", "four bits", floats(64), 64, 200, 0.16, 4).reading_values(),
    Case("aten.choose_qparams_optimized", "two bits of a part", floats(40), 30, 50, 0.5, 2).reading_values(),
    Refusal("aten.choose_qparams_optimized", "too many", floats(4), 5, 50, 0.5, 2),
]

for suffix in ("", "_cachemask"):
    tensor, channel = f"aten.fake_quantize_per_tensor_affine{suffix}", f"aten.fake_quantize_per_channel_affine{suffix}"
    CASES += [
        Case(tensor, "some are clipped", normal(3, 5), 0.1, 8, 0, 15),
        Case(tensor, "ties and an odd zero point", TIES, 0.5, 3, 0, 255),
        Case(tensor, "float64", normal(4, dtype="float64"), 0.1, 0, -8, 7),
        Case(tensor, "float16", normal(4, dtype="float16"), 0.1, 0, -8, 7),
        Refusal(tensor, "a zero point out of range", normal(2), 0.1, 16, 0, 15),
        Refusal(tensor, "an empty range", normal(2), 0.1, 0, 1, 0),
        Case(channel, "some are clipped", normal(2, 3, 4), SCALES, NARROW, 1, 0, 15),
        Case(channel, "float zero points", normal(3, 4), SCALES, values(1.3, 7.0, 2.5).constant(), 0, 0, 15),
        Refusal(channel, "int64 zero points", normal(3), SCALES, ZEROS, 0, 0, 255),
        Refusal(channel, "a zero point out of range", normal(3), SCALES, NARROW, 0, 0, 7),
    ]

LEARNED = {
    "tensor": (values(0.13), values(6.6), 0, 15, 0.5),
    "channel": (values(0.13, 0.3, 0.05), values(6.6, -2.0, 3.2), 1, 0, 15, 0.5),
}
for per, arguments in LEARNED.items():
    name = f"aten._fake_quantize_learnable_per_{per}_affine"
    CASES += [
        Case(name, "some are clipped", normal(4, 3, 2), *arguments).up_to_order(1, "PyTorch has no second"),
        Case(f"{name}_backward", "some are clipped", *[normal(4, 3)] * 2, *arguments).up_to_order(
            0, "PyTorch has none"
        ),
    ]
CASES.append(
    Case(
        "aten.fake_quantize_per_tensor_affine", "tensor parameters", normal(6), values(0.2).constant(), values(2), 0, 7
    )
)


def fbgemm(library, weight):
    """Return what the int8 layers take for `weight`: its integers, their packed form, offsets, scale and zero point."""
    integers, offsets, scale, zero_point = library.fbgemm_linear_quantize_weight(weight)
    return integers, library.fbgemm_pack_quantized_matrix(integers), offsets, scale, zero_point


def twelve(library, w_ih, w_hh, b_ih, b_hh):
    pairs = list(zip(fbgemm(library, w_ih), fbgemm(library, w_hh), strict=True))
    return [each for pair in (pairs[0], (b_ih, b_hh), *pairs[1:]) for each in pair]


def int8_linear(name, library, x, weight, bias):
    return find(library, name)(x, *fbgemm(library, weight), bias)


def half_linear(name, library, x, weight, bias):
    return find(library, name)(x, library.fbgemm_pack_gemm_matrix_fp16(weight.clone()), bias)


def cell(name, library, x, hx, *weights):
    return find(library, name)(x, hx, *twelve(library, *weights))


def network(name, library, inputs, hx, layers, *settings):
    if library.__name__ == "torch":  # It has since wrapped the same twelve values in an object.
        params = [library.ops.quantized.make_quantized_cell_params(*layer) for layer in layers]
    else:
        params = [each for layer in layers for each in twelve(library, *layer)]
    return find(library, name)(*inputs, hx, params, True, *settings)


def row(call, name, note, *args, kind=Case):
    case = kind(f"aten.{name}", note, *args).through(functools.partial(call, f"aten.{name}"))
    return case if call is half_linear else case.reading_values()


def weights(gates, features):
    return [floats(3 * gates, features), floats(3 * gates, 3), floats(3 * gates), floats(3 * gates)]


for suffix in ("", "_fp32_activation"):
    whole, half = f"fbgemm_linear_int8_weight{suffix}", f"fbgemm_linear_fp16_weight{suffix}"
    CASES += [
        row(int8_linear, whole, "a batch of matrices", floats(2, 3, 8), floats(4, 8), floats(4)),
        row(int8_linear, whole, "all positive", uniform(2, 5).constant(), uniform(3, 5).constant(), floats(3)),
        row(int8_linear, whole, "zeros", values([0.0, 0.0]).constant(), floats(3, 2), floats(3)),
        row(half_linear, half, "a batch of matrices", floats(2, 3, 8), floats(4, 8), floats(4)),
        row(half_linear, half, "weights are clipped", floats(2, 2), values([1e6, -1e5]).constant(), floats(1)),
        row(half_linear, half, "other features", floats(2, 3), floats(4, 8), floats(4), kind=Refusal),
    ]
for name, gates in {"lstm": 4, "gru": 3, "rnn_tanh": 1, "rnn_relu": 1}.items():
    state = [floats(2, 3)] * 2 if name == "lstm" else floats(2, 3)
    CASES.append(row(cell, f"quantized_{name}_cell", "a batch", floats(2, 5), state, *weights(gates, 5)))
for name, gates in {"lstm": 4, "gru": 3}.items():
    one, four = ([floats(count, 2, 3)] * 2 if name == "lstm" else floats(count, 2, 3) for count in (1, 4))
    deep, name = [weights(gates, features) for features in (5, 5, 6, 6)], f"quantized_{name}"
    CASES += [
        row(network, name, "batch first", [floats(2, 4, 5)], one, deep[:1], 1, 0.0, False, False, True),
        row(network, name, "deep and both ways", [floats(3, 2, 5)], four, deep, 2, 0.0, False, True, False),
        row(network, name, "packed", [floats(5, 5), values(2, 2, 1)], four, deep, 2, 0.0, False, True),
    ]
CASES += [
    Case("aten.fbgemm_linear_quantize_weight", "a matrix", floats(3, 6)).reading_values(),
    row(
        lambda _, *args: int8_linear("aten.fbgemm_linear_int8_weight", *args),
        "fbgemm_pack_quantized_matrix",
        "in use",
        floats(2, 4),
        floats(3, 4),
        floats(3),
    ),
    Case("aten.fbgemm_pack_gemm_matrix_fp16", "in use", floats(2, 4), floats(3, 4), floats(3)).through(
        functools.partial(half_linear, "aten.fbgemm_linear_fp16_weight")
    ),
]
