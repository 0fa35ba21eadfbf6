"""The cases of every kernel. Settings differ between axes, so that taking height for width shows."""

import numpy as np

from tests.thnn.harness import PASSES, Case, noise

IMAGES, IMAGE, VOLUMES, VOLUME = (2, 2, 4, 5), (2, 5, 4), (2, 1, 3, 4, 5), (2, 4, 3, 5)
MATRIX = (3, 4)
SIGNS = np.sign(noise("signs", MATRIX))
SHARES = noise("shares", MATRIX, 0.05, 0.95)


def axes(order, **settings):
    """Spell out `k=(2, 3)` as `kW=2, kH=3`, for the `order` "WH"."""
    return {stem + axis: values[at] for stem, values in settings.items() for at, axis in enumerate(order)}


def hw(a, stem):
    return tuple(a[stem + axis] for axis in "THW" if stem + axis in a)


def _activations():
    def of_input(name, function, **arguments):
        arguments.setdefault("input", MATRIX)
        return Case(name, arguments.pop("label", ""), modern=lambda t, F, a: function(t, F, a["input"]), **arguments)

    yield from (Case(name, input=MATRIX) for name in ("Sigmoid", "Tanh", "LogSigmoid"))
    yield of_input("Abs", lambda t, F, x: x.abs())
    yield of_input("Square", lambda t, F, x: x.square())
    yield of_input("Sqrt", lambda t, F, x: (x + 0.25).sqrt(), input=SHARES, eps=0.25)
    yield of_input("SoftMax", lambda t, F, x: x.softmax(1), input=(2, 3, 2), dim=1)
    yield of_input("LogSoftMax", lambda t, F, x: x.log_softmax(0), dim=0)
    yield of_input("Threshold", lambda t, F, x: F.threshold(x, 0.3, -5), threshold=0.3, val=-5)
    yield Case("GatedLinear", input=(2, 4, 3), dim=1)
    yield Case("SoftShrink", input=MATRIX, lambd=0.6)
    yield Case("SoftPlus", input=MATRIX, beta=1.5, threshold=20.0)
    yield Case("SoftPlus", "uneven at the threshold", input=noise("x", MATRIX, 0, 1.2), beta=1.5, threshold=1.0)
    yield Case("HardTanh", "uneven at the bounds", input=np.array([-0.5, 0, 1.0]), min_val=-0.5, max_val=1.0)
    for label, inplace in (("", False), ("in place", True)):
        yield Case("HardTanh", label, input=MATRIX, min_val=-0.5, max_val=1.2, inplace=inplace)
        yield Case("LeakyReLU", label, input=MATRIX, negval=0.2, inplace=inplace)
        yield Case("ELU", label, input=MATRIX, alpha=0.8, scale=1.3, inplace=inplace)
        yield Case("RReLU", label, input=MATRIX, lower=0.1, upper=0.4, train=False, inplace=inplace)
    yield Case("RReLU", "training", input=MATRIX, lower=0.3, upper=0.3, train=True)
    for label, input, count in (("", (2, 3, 2), 3), ("shared", MATRIX, 1), ("unbatched", (4,), 4)):
        yield Case("PReLU", label, input=input, weight=(count,), modern=_prelu)


def _prelu(torch, F, a):
    return F.prelu(a["input"], a["weight"]) if a["input"].ndim > 1 else F.prelu(a["input"][None], a["weight"])[0]


def _criteria():
    labels = np.array([[2, 0, -1, 1], [3, -1, 0, 0], [1, 3, 2, -1]])
    weights, classes = noise("weights", (4,), 0.5, 2), np.array([2, 0, 3])
    for how, average, reduce in (("mean", True, True), ("sum", False, True), ("none", True, False)):

        def case(name, label="", how=how, average=average, reduce=reduce, **arguments):
            arguments.setdefault("input", MATRIX)
            return Case(name, f"{how} {label}", sizeAverage=average, reduce=reduce, **arguments)

        yield from (case(name, target=MATRIX) for name in ("AbsCriterion", "MSECriterion", "SmoothL1Criterion"))
        yield case("SoftMarginCriterion", target=SIGNS)
        yield case(
            "BCECriterion", input=SHARES, target=SHARES.T.reshape(MATRIX), weights=SHARES[::-1] if reduce else None
        )
        yield case("DistKLDivCriterion", target=SHARES, modern=lambda t, F, a, how=how: _divergence(F, a, how))
        total = np.zeros(0 if reduce else 1)  # THNN resizes it even when it does not write it.
        yield case("ClassNLLCriterion", target=classes, weights=weights, ignore_index=0, total_weight=total)
        yield case("SpatialClassNLLCriterion", input=(2, 4, 1, 3), target=np.array([[[2, 0, 3]], [[1, 1, 2]]]),
                   weights=weights, ignore_index=3, total_weight=total)  # fmt: skip
        yield case("MultiMarginCriterion", target=classes, p=1 + average, weights=weights, margin=0.8)
        yield case("MultiLabelMarginCriterion", input=noise("x", MATRIX, -2, 1.7), target=labels)
        if reduce:
            yield case("ClassNLLCriterion", "unbatched", input=(4,), target=classes[:1], weights=None, ignore_index=-1)
            yield case(
                "MultiMarginCriterion", "unbatched", input=weights, target=classes[:1], p=1, weights=None, margin=1
            )
            yield case("MultiLabelMarginCriterion", "unbatched", input=weights, target=labels[0])
            yield Case(
                "MarginCriterion", how, input=MATRIX, target=SIGNS, sizeAverage=average, margin=0.7, modern=_hinge
            )
    mean = {"sizeAverage": True, "reduce": True, "weights": None}
    yield Case("ClassNLLCriterion", "all ignored", input=MATRIX, target=classes * 0, ignore_index=0, **mean)
    yield Case("BCECriterion", "uneven at 0 and 1", input=np.array([0.0, 1, 0]), target=np.array([1, 0.3, 0]), **mean)
    yield Case("L1Cost", input=MATRIX, modern=lambda t, F, a: a["input"].abs().sum())


def _hinge(torch, F, a):
    terms = (a["margin"] - a["input"] * a["target"]).clamp(min=0)
    return terms.mean() if a["sizeAverage"] else terms.sum()


def _divergence(F, a, how):
    terms = F.kl_div(a["input"], a["target"], reduction="none")
    return terms if how == "none" else getattr(terms, how)()


def _convolutions():
    plane = axes("WH", k=(3, 2), d=(2, 1), pad=(0, 1))
    gaps, adjust = axes("WH", dilation=(1, 2)), axes("WH", adj=(1, 0))
    steps, taps = axes("TWH", d=(1, 2, 3)), axes("TWH", k=(1, 3, 2))
    pads, extra = axes("TWH", p=(0, 1, 0), pad=(0, 1, 0)), axes("TWH", a=(0, 1, 2))
    volume = dict(steps, **taps, **pads, **axes("TWH", dilation=(2, 1, 2)))
    for label, image, block in (("", IMAGES, VOLUMES), ("unbatched", IMAGE, (1, 3, 3, 4))):
        flat, deep = dict(plane, input=image, bias=(3,)), {"input": block, "bias": (2,)}
        yield Case("SpatialConvolutionMM", label, weight=(3, 12) if label else (3, 2, 2, 3), **flat)
        yield Case("SpatialDilatedConvolution", label, weight=(3, 2, 2, 3), **flat, **gaps)
        yield Case("VolumetricDilatedConvolution", label, weight=(2, 1, 1, 2, 3), **deep, **volume)
        yield Case("VolumetricConvolution", label, weight=(2, 1, 1, 2, 3), **deep, **steps, **pads,
                   modern=_volumetric)  # fmt: skip
        yield Case("SpatialSubSampling", label, input=image, weight=(2,), bias=(2,), modern=_subsampling,
                   **axes("WH", k=(3, 2), d=(1, 2)))  # fmt: skip
        flat["input"], deep["input"] = ((2, 2, 2, 3), (2, 1, 2, 1, 3)) if not label else ((2, 3, 2), (1, 1, 2, 2))
        yield Case("SpatialFullDilatedConvolution", label, weight=(2, 3, 2, 3), **flat, **gaps, **adjust)
        yield Case("SpatialFullConvolution", label, weight=(2, 3, 2, 3), **flat, **adjust,
                   modern=lambda t, F, a: _transposed(F.conv_transpose2d, a, "pad", "adj"))  # fmt: skip
        yield Case("VolumetricFullDilatedConvolution", label, weight=(1, 2, 1, 2, 3), **deep, **volume, **extra)
        yield Case("VolumetricFullConvolution", label, weight=(1, 2, 1, 2, 3), **deep, **steps, **taps, **pads, **extra,
                   modern=lambda t, F, a: _transposed(F.conv_transpose3d, a, "p", "a"))  # fmt: skip
        batch = () if label else (2,)
        yield Case("SpatialConvolutionLocal", label, input=(*batch, 2, 2, 5), bias=(2, 3, 2), modern=_local, **plane,
                   weight=(3, 2, 2, 2, 2, 3) if label else (6, 2, 12),
                   inputWidth=5, inputHeight=2, outputWidth=2, outputHeight=3)  # fmt: skip
        yield Case("TemporalConvolution", label, input=(*batch, 7, 2), weight=(4, 6), bias=(4,), kW=3, dW=2,
                   inputFrameSize=2, outputFrameSize=4, modern=_temporal)  # fmt: skip
        rows = {"weight": (3, 1, 2), "bias": (3,), "kW": 2, "dW": 2}
        yield Case("TemporalRowConvolution", label, input=(*batch, 3, 6), padW=0, featFirst=True, **rows)
        yield Case("TemporalRowConvolution", f"time first, padded {label}", input=(*batch, 6, 3), padW=1,
                   featFirst=False, modern=_rows, **rows)  # fmt: skip
    yield Case("SpatialConvolutionMM", "no bias", input=IMAGE, weight=(1, 12), bias=None, **plane)


def _volumetric(torch, F, a):
    return F.conv3d(a["input"], a["weight"], a["bias"], hw(a, "d"), hw(a, "p"))


def _rows(torch, F, a):
    return F.conv1d(a["input"].mT, a["weight"], a["bias"], a["dW"], a["padW"], groups=3).mT


def _transposed(function, a, padding, extra):
    return function(a["input"], a["weight"], a["bias"], hw(a, "d"), hw(a, padding), hw(a, extra))


def _subsampling(torch, F, a):
    sums = F.avg_pool2d(a["input"], hw(a, "k"), hw(a, "d"), divisor_override=1)
    return sums * a["weight"][:, None, None] + a["bias"][:, None, None]


def _local(torch, F, a):
    columns = F.unfold(a["input"], hw(a, "k"), 1, hw(a, "pad"), hw(a, "d"))
    return torch.einsum("...kp,pok->...op", columns, a["weight"].reshape(6, 2, 12)).unflatten(-1, (3, 2)) + a["bias"]


def _temporal(torch, F, a):
    return F.linear(a["input"].unfold(-2, a["kW"], a["dW"]).mT.flatten(-2), a["weight"], a["bias"])


def _with_indices(pair):
    return {"output": pair[0], "indices": pair[1]}


def _poolings():
    plane, gaps = axes("WH", k=(3, 2), d=(2, 1), pad=(0, 1)), axes("WH", dilation=(1, 2))
    volume = axes("TWH", k=(1, 3, 2), d=(1, 3, 2), p=(0, 1, 0), pad=(0, 1, 0))
    for label, image, block, flag in (("", IMAGES, VOLUMES, False), ("unbatched", IMAGE, VOLUME, True)):
        yield Case("SpatialAveragePooling", label, input=image, ceil_mode=flag, count_include_pad=flag, **plane)
        yield Case("VolumetricAveragePooling", label, input=block, ceil_mode=flag, count_include_pad=flag, **volume)
        yield Case("SpatialDilatedMaxPooling", label, input=image, ceil_mode=flag, **plane, **gaps)
        yield Case("VolumetricDilatedMaxPooling", label, input=block, ceilMode=flag, **volume,
                   **axes("TWH", dilation=(2, 1, 2)))  # fmt: skip
        yield Case("SpatialMaxPooling", label, input=image, ceil_mode=flag, **plane, modern=_maxima)
        yield Case("VolumetricMaxPooling", label, input=block, ceilMode=flag, **volume, modern=_maxima)
        yield Case("TemporalMaxPooling", label, input=(7, 2) if flag else (2, 7, 3), kW=3, dW=2, modern=_frame_maxima)
        for kind in ("Average", "Max"):
            yield Case(f"SpatialAdaptive{kind}Pooling", label, input=image, osizeW=3, osizeH=2)
            yield Case(f"VolumetricAdaptive{kind}Pooling", label, input=block, osizeT=2, osizeW=3, osizeH=1)
        batch = () if flag else (2,)
        yield Case("SpatialFractionalMaxPooling", label, input=(*batch, 2, 5, 8), outputW=4, outputH=3, kW=3, kH=2,
                   randomSamples=noise("samples", (2 - flag, 2, 2), 0, 1))  # fmt: skip
        yield Case("VolumetricFractionalMaxPooling", label, input=(*batch, 1, 3, 5, 7), modern=_fractional,
                   randomSamples=noise("samples", (2 - flag, 1, 3), 0, 1),
                   **axes("TWH", output=(2, 4, 3), poolSize=(1, 3, 2)))  # fmt: skip
        places = np.broadcast_to(np.array([[[0, 7], [9, 4]], [[11, 2], [5, 6]]]), (*batch, 2, 2, 2))
        yield Case("SpatialMaxUnpooling", label, input=places.shape, indices=places, owidth=4, oheight=3)
        yield Case("VolumetricMaxUnpooling", label, input=(*batch, 2, 1, 2, 2), indices=places[..., None, :, :] * 2,
                   **axes("TWH", o=(2, 4, 3), d=(2, 2, 1), p=(0, 0, 0)))  # fmt: skip
        yield Case("FeatureLPPooling", label, input=noise("x", (*batch, 7, 2), 0.2, 2), power=3 - flag / 2, width=3,
                   stride=2, batchMode=not flag)  # fmt: skip


def _maxima(torch, F, a):
    pool, ceil = (F.max_pool3d, a["ceilMode"]) if "kT" in a else (F.max_pool2d, a["ceil_mode"])
    return _with_indices(pool(a["input"], hw(a, "k"), hw(a, "d"), hw(a, "pad"), 1, ceil, True))


def _frame_maxima(torch, F, a):
    return _with_indices([x.mT for x in F.max_pool1d(a["input"].mT, a["kW"], a["dW"], return_indices=True)])


def _fractional(torch, F, a):
    settings = hw(a, "poolSize"), hw(a, "output"), None, True, a["randomSamples"]
    return _with_indices(F.fractional_max_pool3d(a["input"], *settings))


def _resizings():
    sides = {"pad_left": 2, "pad_right": -1, "pad_top": 0, "pad_bottom": 1, "pad_front": 1, "pad_back": 0}
    shapes = {"Temporal": (2, 4), "Spatial": (1, 2, 4), "Volumetric": (1, 2, 1, 4)}
    for name in PASSES:
        prefix = next((prefix for prefix in shapes if name.startswith(prefix)), "")
        if name.endswith("Padding"):
            yield Case(name, input=(2, *shapes[prefix]), **sides)
            yield Case(name, "unbatched", input=shapes[prefix], **sides)
        elif "UpSampling" in name:
            shape = (2, *shapes[prefix][:-1], 3)
            sizes = axes("BC" + "THW"[5 - len(shape) :], isize=shape)
            yield Case(name, input=shape, scale_factor=2, **sizes, **axes("THW", osize=(3, 2, 5)))
    columns = axes("HW", k=(2, 3), d=(2, 1), pad=(0, 1), s=(1, 2))
    for label, batch in (("", (2,)), ("unbatched", ())):
        yield Case("Im2Col", label, input=(*batch, 1, 4, 5), inputHeight=4, inputWidth=5, **columns)
        yield Case("Col2Im", label, input=(*batch, 6, 6), outputHeight=4, outputWidth=5, **columns)
        for mode, prefix, image, grid in (
            (0, "Spatial", (2, 3, 4), (2, 3, 2)),
            (1, "Volumetric", (1, 2, 3, 4), (1, 2, 3, 3)),
        ):
            yield Case(f"{prefix}GridSamplerBilinear", label, input=(*batch, *image), modern=_sampled,
                       grid=noise("grid", (*batch, *grid), -1.3, 1.3), padding_mode=mode ^ len(batch))  # fmt: skip


def _sampled(torch, F, a):
    x, grid, lead = a["input"], a["grid"], a["input"].ndim - a["grid"].shape[-1] - 1
    x, grid = (each if lead else each[None] for each in (x, grid))
    result = F.grid_sample(x, grid, "bilinear", ("zeros", "border")[a["padding_mode"]], True)
    return result if lead else result[0]


def _others():
    running = {"running_mean": (3,), "running_var": noise("var", (3,), 0.5, 2), "momentum": 0.3, "eps": 0.01}
    for label, train, affine in (("", True, (3,)), ("evaluation", False, (3,)), ("not affine", True, None)):
        yield Case("BatchNormalization", label, input=(2, 3, 2, 2), weight=affine, bias=affine, train=train,
                   modern=_batch_norm, **running)  # fmt: skip
    for label, biased in (("", True), ("no biases", False)):
        gru, lstm = ({"input": (2, n), "hidden": (2, n), "bias1": (n,), "bias2": (n,)} for n in (9, 12))
        for gates in () if biased else (gru, lstm):
            gates.update(bias1=None, bias2=None)
        yield Case("GRUFused", label, hx=(2, 3), modern=_gru, **gru)
        names = {"storage": "input", "cx": "cell", "cy": "outputCell"}
        yield Case("LSTMFused", label, cell=(2, 3), modern=_lstm, names=names, **lstm)
    layer = {"weight": (2, 5), "bias": (2,), "weightDecay": 0.1, "learningRate": 0.3}
    triples = np.array([[1, 2, 0.5], [1, 5, -1.5], [3, 2, 2.0], [3, 4, 0.25]])
    pairs = np.array([[[2, 0.5], [5, -1.5]], [[2, 2.0], [1, 0.0]], [[4, 1.0], [4, 0.5]]])
    passes = ["updateOutput", "accGradParameters", "updateParameters", "zeroGradParameters"]
    yield Case("SparseLinear", input=triples, lastInput=triples, output=np.zeros((4, 2)), passes=passes, **layer)
    yield Case("SparseLinear", "legacy", input=pairs, passes=["legacyUpdateOutput", "legacyAccGradParameters"], **layer)


def _batch_norm(torch, F, a):
    running = [a[name].clone() for name in ("running_mean", "running_var")]
    output, mean, scale = torch.native_batch_norm(a["input"], a["weight"], a["bias"], *running, a["train"], 0.3, 0.01)
    saved = {"save_mean": mean, "save_std": scale, "running_mean": running[0], "running_var": running[1]}
    return dict(saved if a["train"] else {}, output=output)


def _biased(a):
    return [
        a[name] if a[bias] is None else a[name] + a[bias] for name, bias in (("input", "bias1"), ("hidden", "bias2"))
    ]


def _gru(torch, F, a):
    # With these weights the products pass `input` on, and `hidden` enters as each sample's bias.
    (x, hidden), weights = _biased(a), (torch.eye(9).double(), torch.zeros(9, 3).double())
    return torch.cat([torch.gru_cell(x[[i]], a["hx"][[i]], *weights, x[i] * 0, hidden[i]) for i in range(2)])


def _lstm(torch, F, a):
    weights = torch.eye(12).double(), torch.zeros(12, 3).double()
    h, c = torch.lstm_cell(sum(_biased(a)), (a["cell"] * 0, a["cell"]), *weights)
    return {"output": h, "outputCell": c}


FAMILIES = {
    family.__name__[1:]: list(family())
    for family in (_activations, _criteria, _convolutions, _poolings, _resizings, _others)
}
CASES = [case for cases in FAMILIES.values() for case in cases]
