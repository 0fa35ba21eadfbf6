"""What is timed."""

import math
from functools import partial

import numpy as np

from benchmarks import models
from benchmarks.kinds import Decoding, Inference, Kernel, Operation, Stream, Training, floats, indices
from benchmarks.library import F, nn, torch


def _sgd(lr):
    return partial(torch.optim.SGD, lr=lr, momentum=0.9)


def _adam(lr):
    return partial(torch.optim.Adam, lr=lr)


def _adamw(lr):
    return partial(torch.optim.AdamW, lr=lr)


def _matmul(rows, depth, columns, batch=()):
    sizes = "x".join(map(str, (*batch, rows, depth, columns)))
    inputs = [floats(*batch, rows, depth), floats(*batch, depth, columns)]
    flops = 2 * math.prod(batch) * rows * depth * columns
    return Kernel(f"matmul-{sizes}", "a @ b", inputs, models.MatMul, flops)


def _conv(kernel, channels, side, batch, channels_last=True):
    def images(random):
        values = floats(batch, side, side, channels)(random).transpose(0, 3, 1, 2)
        return values if channels_last else np.ascontiguousarray(values)

    return Kernel(
        f"conv{kernel}x{kernel}-{channels}{'' if channels_last else '-nchw'}",
        f"{side}x{side}, batch {batch}, channels {'last' if channels_last else 'first'}",
        [images],
        partial(nn.Conv2d, channels, channels, kernel, padding=kernel // 2, bias=False),
        flops=2 * batch * (side * channels * kernel) ** 2,
    )


def _operation(name, description, operation):
    return Operation(name, description, [floats(4, 4), floats(4, 4)], operation)


def _images(name, title, model, batch):
    return Inference(f"{name}-infer-{batch}", f"{title}, 224x224, batch {batch}", [floats(batch, 3, 224, 224)], model)


def _sentences(batch, length):
    description = f"MiniLM-sized encoder, {batch}x{length} tokens"
    return Inference(f"transformer-infer-{batch}", description, [indices(30522, batch, length)], _minilm)


def _decoding(past, steps, vocabulary, width, heads, depth):
    cache = [floats(1, heads, past, width // heads)] * 2 * depth
    return Decoding(
        "transformer-decode",
        f"GPT, {depth} layers of {width}, {steps} tokens after {past}",
        [indices(vocabulary, steps, 1, 1), lambda _: np.arange(past, past + steps).reshape(-1, 1), *cache],
        partial(models.CachedGpt, vocabulary, width, heads, depth),
        free_axes=[(), (), *[(2,)] * len(cache)],
    )


def _resnet_training(name, batch):
    inputs = [floats(batch, 3, 32, 32), indices(10, batch)]
    return Training(name, f"ResNet-20, 32x32, batch {batch}, SGD", inputs, models.resnet20, _sgd(1e-3))


def _gpt_training(name, batch, length):
    inputs = [indices(1024, batch, length), indices(1024, batch * length)]
    model = partial(models.gpt, vocabulary=1024, width=256, heads=4, depth=4)
    return Training(name, f"GPT, 4 layers of 256, {batch}x{length} tokens, AdamW", inputs, model, _adamw(1e-4))


def _lstm_training(name, batch, length):
    inputs = [indices(256, batch, length), indices(256, batch * length)]
    return Training(name, f"2 layers of 256, {batch}x{length} tokens, Adam", inputs, _lstm, _adam(1e-3))


_wide_mlp = partial(models.mlp, 784, 1024, 1024, 1024, 10)
_lstm = partial(models.LstmLanguageModel, vocabulary=256, width=256, depth=2)
_mobilenet = partial(models.mobilenet_v2, classes=1000)
_minilm = partial(models.encoder, vocabulary=30522, width=384, heads=12, depth=6)

MODELS = [
    Training(
        "mlp-train",
        "3 hidden layers of 1024, batch 256, Adam",
        [floats(256, 784), indices(10, 256)],
        _wide_mlp,
        _adam(1e-4),
    ),
    Inference("mlp-infer", "3 hidden layers of 1024, batch 256", [floats(256, 784)], _wide_mlp),
    _resnet_training("resnet-train", batch=32),
    *(_images("resnet", "ResNet-18", models.resnet18, batch) for batch in (1, 16)),
    *(_images("resnet50", "ResNet-50", models.resnet50, batch) for batch in (1, 16)),
    Training(
        "mobilenet-train",
        "MobileNetV2, 96x96, batch 16, SGD",
        [floats(16, 3, 96, 96), indices(100, 16)],
        partial(models.mobilenet_v2, classes=100),
        _sgd(2e-5),
    ),
    *(_images("mobilenet", "MobileNetV2", _mobilenet, batch) for batch in (1, 16)),
    _gpt_training("transformer-train", batch=8, length=128),
    _sentences(batch=1, length=77),
    _sentences(batch=16, length=128),
    _decoding(past=37, steps=24, vocabulary=10007, width=512, heads=8, depth=6),
    _lstm_training("lstm-train", batch=32, length=64),
    Inference("lstm-infer", "2 layers of 256, 32x64 tokens", [indices(256, 32, 64)], _lstm),
]

TINY = Training(
    "tiny-train",
    "MLP of 3,498 parameters, batch 32, SGD",
    [floats(32, 16), indices(10, 32)],
    partial(models.mlp, 16, 64, 32, 10),
    _sgd(1e-2),
)

STREAMS = [
    Stream(
        "pyramid",
        "MobileNetV2, 33x45 to 231x243",
        [floats(1, 3, side, side + 12) for side in range(231, 32, -2)],
        _mobilenet,
        free_axes=[(2, 3)],
    ),
    Stream(
        "sentences",
        "MiniLM-sized encoder, 4 to 103 tokens",
        [indices(30522, 1, 4 + (50 + 37 * number) % 100) for number in range(100)],
        _minilm,
        free_axes=[(1,)],
    ),
]

TENFOLD = {
    name: (make(f"{name}-1x", 1), make(f"{name}-10x", 10))
    for name, make in {
        "resnet-batch": lambda name, times: _resnet_training(name, batch=32 * times),
        "transformer-length": lambda name, times: _gpt_training(name, batch=8, length=50 * times),
        "lstm-length": lambda name, times: _lstm_training(name, batch=32, length=64 * times),
    }.items()
}
"""Pairs of workloads, of which the second has ten times the data."""

KERNELS = [
    _matmul(1024, 1024, 1024),
    _matmul(2048, 2048, 2048),
    _matmul(4096, 768, 3072),
    _matmul(512, 512, 512, batch=(16,)),
    _conv(3, channels=64, side=56, batch=16),
    _conv(3, channels=128, side=28, batch=16),
    _conv(3, channels=256, side=14, batch=32),
    _conv(1, channels=512, side=28, batch=16),
    _conv(3, channels=256, side=14, batch=32, channels_last=False),
]

OPERATIONS = [
    _operation("op-add", "x + y", lambda x, y: x + y),
    _operation("op-mul", "x * y", lambda x, y: x * y),
    _operation("op-scale", "x * 0.5", lambda x, y: x * 0.5),
    _operation("op-relu", "x.relu()", lambda x, y: x.relu()),
    _operation("op-exp", "x.exp()", lambda x, y: x.exp()),
    _operation("op-sum", "x.sum()", lambda x, y: x.sum()),
    _operation("op-matmul", "x @ y", lambda x, y: x @ y),
    _operation("op-linear", "F.linear(x, y)", lambda x, y: F.linear(x, y)),
    _operation("op-softmax", "x.softmax(1)", lambda x, y: x.softmax(1)),
    _operation("op-view", "x.view(16)", lambda x, y: x.view(16)),
    _operation("op-slice", "x[1:]", lambda x, y: x[1:]),
]
