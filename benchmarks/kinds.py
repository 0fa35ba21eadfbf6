"""The kinds of workload. Weights and inputs come from seeded NumPy generators, so every contender gets the same."""

import contextlib
import math
import zlib
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial

import numpy as np

from benchmarks.library import F, torch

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
    _: KW_ONLY
    is_tuned: bool = False
    """Whether it is set up as an expert in PyTorch would: images channels-last, and the optimizer fused."""
    is_double: bool = False
    is_mixed: bool = False
    """Whether a training step's forward pass runs under autocast to bfloat16."""
    free_axes: Sequence[Sequence[int]] = ()
    """For each argument of the function, the axes whose sizes change from call to call."""
    needs_grad = True
    tolerance = 1e-4
    """The largest difference allowed between two contenders, as a share of the largest value in the result."""

    def arrays(self):
        """Return the inputs as NumPy arrays."""
        random = np.random.default_rng(0)
        return [draw(random) for draw in self.inputs]

    def tensors(self):
        """Return the inputs as tensors that own their memory."""
        tensors = [torch.from_numpy(array).clone() for array in self.arrays()]
        if self.is_double:
            tensors = [x.double() if x.dtype.is_floating_point else x for x in tensors]
        if self.is_tuned and not isinstance(self, Kernel | Decoding):
            tensors = [x.contiguous(memory_format=torch.channels_last) if x.dim() == 4 else x for x in tensors]
        return tensors

    def function(self):
        """Return what is called with the inputs."""
        raise NotImplementedError

    def bind(self, function, inputs):
        """Return what is timed: a call without arguments. The inputs are tensors or arrays."""
        return partial(function, *inputs)

    def first_arguments(self):
        """Return the tensors that the function is first called with."""
        return self.tensors()

    def for_onnx_runtime(self, exported):
        """Return the bytes of the model that ONNX Runtime is to run, from those that PyTorch has exported."""
        return exported


@dataclass(frozen=True)
class Inference(Workload):
    """A forward pass with gradients off."""

    model: Callable
    needs_grad = False

    def function(self):
        """Return the model."""
        return _built(self).eval()


@dataclass(frozen=True)
class Kernel(Inference):
    """One layer, on inputs whose layout stays as given. `flops` counts a multiply-add as two, done the direct way."""

    flops: int


@dataclass(frozen=True)
class Decoding(Inference):
    """A pass for each token and position, which are the first two inputs. The rest are the cache at the start."""

    def bind(self, function, inputs):
        """Return the loop over the tokens. They are given, so that a near tie cannot send contenders apart."""
        steps = list(zip(*inputs[:2], strict=True))

        def decode():
            cache = inputs[2:]
            for token, position in steps:
                logits, *cache = function(token, position, *cache)
            return logits

        return decode

    def first_arguments(self):
        """Return the first token, its position and the cache."""
        tokens, positions, *cache = self.tensors()
        return [tokens[0], positions[0], *cache]


@dataclass(frozen=True)
class Stream(Inference):
    """A forward pass for each input. No two have the same size."""

    def bind(self, function, inputs):
        """Return the loop over the inputs."""
        return lambda: [function(x) for x in inputs]

    def first_arguments(self):
        """Return the first input."""
        return self.tensors()[:1]


@dataclass(frozen=True)
class Training(Workload):
    """A whole step on inputs and labels: forward, cross entropy, backward and the update."""

    model: Callable
    optimizer: Callable
    wrapper: Callable = lambda model: model

    def function(self):
        """Return the step, which returns its loss. Its attribute `model` is what it trains."""
        model, is_mixed = self.wrapper(_built(self)), self.is_mixed
        optimizer = self.optimizer(model.parameters(), fused=self.is_tuned or None)

        def step(x, labels):
            optimizer.zero_grad()
            with torch.autocast("cpu") if is_mixed else contextlib.nullcontext():
                loss = F.cross_entropy(model(x).flatten(0, -2), labels)
            loss.backward()
            optimizer.step()
            return loss.detach()

        step.model = model
        return step


@dataclass(frozen=True)
class MixedTraining(Training):
    """A training step that some contenders take in float32, and others under autocast."""

    tolerance = 2e-2  # A few of bfloat16's roundings.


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


def _built(workload):
    model = workload.model()
    for name, tensor in model.state_dict().items():
        if tensor.dtype.is_floating_point:
            tensor.copy_(torch.from_numpy(_weights(name, tuple(tensor.shape))))
    if workload.is_tuned:
        model = model.to(memory_format=torch.channels_last)
    return model.double() if workload.is_double else model


def _weights(name, shape):
    """Return values that keep activations near 1 through a deep model, so that its output depends on its input."""
    noise = np.random.default_rng(zlib.crc32(name.encode())).standard_normal(shape, np.float32)
    if len(shape) > 1:
        gain = 2 if len(shape) == 4 else 1
        return noise * math.sqrt(gain / math.prod(shape[1:]))
    return noise * 0.1 + name.endswith(("weight", "running_var"))
