"""What is timed. Weights and inputs come from seeded NumPy generators, so every contender gets the same ones."""

import math
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from benchmarks import models
from benchmarks.library import F, nn, torch

Input = Callable[[np.random.Generator], np.ndarray]


def floats(*shape):
    """Return an input of standard normal float32."""
    return lambda random: random.standard_normal(shape, np.float32)


def indices(limit, *shape):
    """Return an input of int64 below `limit`."""
    return lambda random: random.integers(limit, size=shape)


@dataclass(frozen=True)
class Workload:
    """A function and its inputs."""

    name: str
    description: str
    inputs: Sequence[Input]
    tolerance = 1e-4
    """The largest difference allowed between two contenders, as a share of the largest value in the result."""

    def arrays(self):
        """Return the inputs as NumPy arrays."""
        random = np.random.default_rng(0)
        return [draw(random) for draw in self.inputs]

    def tensors(self):
        """Return the inputs as tensors that own their memory."""
        return [torch.from_numpy(array).clone() for array in self.arrays()]

    def function(self):
        """Return what is called with the inputs."""
        raise NotImplementedError


@dataclass(frozen=True)
class Inference(Workload):
    """A forward pass with gradients off. `flops` counts a multiply-add as two, done the direct way."""

    model: Callable
    flops: int | None = None

    def function(self):
        """Return the model."""
        return _with_fixed_weights(self.model()).eval()


@dataclass(frozen=True)
class Training(Workload):
    """A whole step on inputs and labels: forward, cross entropy, backward and the update."""

    model: Callable
    optimizer: Callable

    def function(self):
        """Return the step, which returns its loss."""
        model = _with_fixed_weights(self.model())
        optimizer = self.optimizer(model.parameters())

        def step(x, labels):
            optimizer.zero_grad()
            loss = F.cross_entropy(model(x).flatten(0, -2), labels)
            loss.backward()
            optimizer.step()
            return loss.detach()

        return step


@dataclass(frozen=True)
class Operation(Workload):
    """One small eager operation on inputs that require grad, so that it also makes a tape entry."""

    operation: Callable

    def tensors(self):
        """Return the inputs as leaves that require grad."""
        return [tensor.requires_grad_() for tensor in super().tensors()]

    def function(self):
        """Return the operation."""
        return self.operation


@dataclass(frozen=True)
class Operator(Operation):
    """One large eager operation, and the gradients of its floating-point inputs."""

    is_random: bool = False
    tolerance = 2e-3  # PyTorch's gradient of the CTC loss is no closer than this to its own in float64.

    def tensors(self):
        """Return the inputs, of which the floating-point ones require grad."""
        return [tensor.requires_grad_(tensor.dtype.is_floating_point) for tensor in Workload.tensors(self)]

    def function(self):
        """Return the call, which returns the result and then the gradients."""
        seeds = []

        def call(*tensors):
            result = self.operation(*tensors)
            if not result.requires_grad:
                return (result,)
            if not seeds:
                seeds.append(torch.tensor(floats(*result.shape)(np.random.default_rng(1))))
            return result, *torch.autograd.grad(result, [x for x in tensors if x.requires_grad], seeds[0])

        return call


def _with_fixed_weights(model):
    for name, tensor in model.state_dict().items():
        if tensor.dtype.is_floating_point:
            tensor.copy_(torch.from_numpy(_weights(name, tuple(tensor.shape))))
    return model


def _weights(name, shape):
    """Return values that keep activations near 1 through a deep model, so that its output depends on its input."""
    noise = np.random.default_rng(zlib.crc32(name.encode())).standard_normal(shape, np.float32)
    if len(shape) > 1:
        gain = 2 if len(shape) == 4 else 1
        return noise * math.sqrt(gain / math.prod(shape[1:]))
    return noise * 0.1 + name.endswith(("weight", "running_var"))


def _sgd(lr):
    return lambda parameters: torch.optim.SGD(parameters, lr=lr, momentum=0.9)


def _adam(lr):
    return lambda parameters: torch.optim.Adam(parameters, lr=lr)


def _adamw(lr):
    return lambda parameters: torch.optim.AdamW(parameters, lr=lr)


def _matmul(rows, depth, columns, batch=()):
    sizes = "x".join(map(str, (*batch, rows, depth, columns)))
    inputs = [floats(*batch, rows, depth), floats(*batch, depth, columns)]
    flops = 2 * math.prod(batch) * rows * depth * columns
    return Inference(f"matmul-{sizes}", "a @ b", inputs, models.MatMul, flops)


def _conv(kernel, channels, side, batch, channels_last=True):
    def images(random):
        values = floats(batch, side, side, channels)(random).transpose(0, 3, 1, 2)
        return values if channels_last else np.ascontiguousarray(values)

    return Inference(
        f"conv{kernel}x{kernel}-{channels}{'' if channels_last else '-nchw'}",
        f"{side}x{side}, batch {batch}, channels {'last' if channels_last else 'first'}",
        [images],
        partial(nn.Conv2d, channels, channels, kernel, padding=kernel // 2, bias=False),
        flops=2 * batch * (side * channels * kernel) ** 2,
    )


def _operation(name, description, operation):
    return Operation(name, description, [floats(4, 4), floats(4, 4)], operation)


_wide_mlp = partial(models.mlp, 784, 1024, 1024, 1024, 10)
_lstm = partial(models.LstmLanguageModel, vocabulary=256, width=256, depth=2)

MODELS = [
    Training(
        "mlp-train",
        "3 hidden layers of 1024, batch 256, Adam",
        [floats(256, 784), indices(10, 256)],
        _wide_mlp,
        _adam(1e-4),
    ),
    Inference("mlp-infer", "3 hidden layers of 1024, batch 256", [floats(256, 784)], _wide_mlp),
    Training(
        "resnet-train",
        "ResNet-20, 32x32, batch 32, SGD",
        [floats(32, 3, 32, 32), indices(10, 32)],
        models.resnet20,
        _sgd(1e-3),
    ),
    Inference("resnet-infer", "ResNet-18, 224x224, batch 4", [floats(4, 3, 224, 224)], models.resnet18),
    Training(
        "mobilenet-train",
        "MobileNetV2, 96x96, batch 16, SGD",
        [floats(16, 3, 96, 96), indices(100, 16)],
        partial(models.mobilenet_v2, classes=100),
        _sgd(2e-5),
    ),
    Inference(
        "mobilenet-infer",
        "MobileNetV2, 224x224, batch 4",
        [floats(4, 3, 224, 224)],
        partial(models.mobilenet_v2, classes=1000),
    ),
    Training(
        "transformer-train",
        "GPT, 4 layers of 256, 8x128 tokens, AdamW",
        [indices(1024, 8, 128), indices(1024, 8 * 128)],
        partial(models.gpt, vocabulary=1024, width=256, heads=4, depth=4),
        _adamw(1e-4),
    ),
    Inference(
        "transformer-infer",
        "MiniLM-sized encoder, 6 layers of 384, 4x128 tokens",
        [indices(30522, 4, 128)],
        partial(models.encoder, vocabulary=30522, width=384, heads=12, depth=6),
    ),
    Training(
        "lstm-train",
        "2 layers of 256, 32x64 tokens, Adam",
        [indices(256, 32, 64), indices(256, 32 * 64)],
        _lstm,
        _adam(1e-3),
    ),
    Inference("lstm-infer", "2 layers of 256, 32x64 tokens", [indices(256, 32, 64)], _lstm),
]

TINY = Training(
    "tiny-train",
    "MLP of 3,498 parameters, batch 32, SGD",
    [floats(32, 16), indices(10, 32)],
    partial(models.mlp, 16, 64, 32, 10),
    _sgd(1e-2),
)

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
