"""Activation functions and softmax."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tenon.core.dispatch import Primitive
from tenon.core.tensor import Tensor
from tenon.ops import activation
from tenon.ops.backward_passes import gradient_from, prelu_input_gradient, prelu_slope_gradient, softmax_gradient
from tenon.ops.generator import Generator
from tenon.prims import piecewise, pointwise
from tenon.prims.activation import Elu, LogSigmoid, Softplus
from tenon.prims.arithmetic import where
from tenon.prims.softmax import LogSoftmax, Softmax
from tenon.thnn.arguments import expect
from tenon.thnn.vocabulary import kernel

_FORWARD, _BACKWARD = "input >output ...", "input gradOutput >gradInput ..."
_FROM_BOTH, _FROM_OUTPUT = "input gradOutput >gradInput output ...", "gradOutput >gradInput output"


def _gradient(primitive: Primitive, gradOutput: Tensor, saved: Tensor) -> Tensor:
    expect(primitive.shape(saved._spec).shape, gradOutput=gradOutput)
    return gradient_from(primitive, gradOutput, saved)


def _from_input(name: str, result: str, primitive: Primitive, settings: str = "") -> None:
    kernel(
        name, result, settings,
        updateOutput=(_FORWARD, lambda input: primitive(input)),
        updateGradInput=(_BACKWARD, lambda input, gradOutput: _gradient(primitive, gradOutput, input)),
    )  # fmt: skip


def _from_output(name: str, result: str, primitive: Primitive) -> None:
    kernel(
        name, result,
        updateOutput=(_FORWARD, lambda input: primitive(input)),
        updateGradInput=(_FROM_OUTPUT, lambda gradOutput, output: _gradient(primitive, gradOutput, output)),
    )  # fmt: skip


_from_input("Abs", "`abs(input)`", pointwise.absolute)
_from_input("Square", "`input * input`", pointwise.square)
_from_input("LogSigmoid", "`log(sigmoid(input))`", LogSigmoid(), "~buffer")
_from_output("Sigmoid", "`sigmoid(input)`", pointwise.sigmoid)
_from_output("Tanh", "`tanh(input)`", pointwise.tanh)


def _hardtanh_gradient(input: Tensor, gradOutput: Tensor, min_val: float, max_val: float) -> Tensor:
    return _gradient(piecewise.Hardtanh(float(min_val), float(max_val)), gradOutput, input)


kernel(
    "HardTanh", "`input` held between two bounds", "min_val max_val inplace",
    updateOutput=(_FORWARD, lambda input, min_val, max_val: activation.hardtanh(input, min_val, max_val)),
    updateGradInput=(_BACKWARD, _hardtanh_gradient),
)  # fmt: skip


def _leaky_gradient(input: Tensor, gradOutput: Tensor, negval: float) -> Tensor:
    return _gradient(piecewise.LeakyRelu(float(negval)), gradOutput, input)


kernel(
    "LeakyReLU", "`input`, times `negval` where it is negative", "negval inplace",
    updateOutput=(_FORWARD, lambda input, negval: activation.leaky_relu(input, negval)),
    updateGradInput=(_BACKWARD, _leaky_gradient),
)  # fmt: skip


def _threshold_gradient(input: Tensor, gradOutput: Tensor, threshold: float) -> Tensor:
    return _gradient(piecewise.Threshold(float(threshold), 0), gradOutput, input)


kernel(
    "Threshold", "`input` where it exceeds `threshold`, and `val` elsewhere", "threshold val inplace",
    updateOutput=(_FORWARD, lambda input, threshold, val: activation.threshold(input, threshold, val)),
    updateGradInput=(_BACKWARD, _threshold_gradient),
)  # fmt: skip


def _shrink_gradient(input: Tensor, gradOutput: Tensor, lambd: float) -> Tensor:
    return _gradient(piecewise.Softshrink(float(lambd)), gradOutput, input)


kernel(
    "SoftShrink", "`input` moved towards 0 by `lambd`", "lambd",
    updateOutput=(_FORWARD, lambda input, lambd: activation.softshrink(input, lambd)),
    updateGradInput=(_BACKWARD, _shrink_gradient),
)  # fmt: skip


def _gate_gradient(input: Tensor, gradOutput: Tensor, dim: int) -> Tensor:
    return _gradient(activation.gate_along(input, dim), gradOutput, input)


kernel(
    "GatedLinear", "one half of `input` times the sigmoid of the other", "dim",
    updateOutput=(_FORWARD, activation.glu),
    updateGradInput=(_BACKWARD, _gate_gradient),
)  # fmt: skip


def _elu_gradient(gradOutput: Tensor, output: Tensor, alpha: float, scale: float) -> Tensor:
    expect(output.shape, gradOutput=gradOutput)
    return Elu(float(alpha), float(scale)).derivative_from_result(gradOutput, output)


kernel(
    "ELU", "`scale * elu(input, alpha)`", "alpha scale",
    updateOutput=(f"{_FORWARD} inplace", lambda input, alpha, scale: Elu(float(alpha), float(scale))(input)),
    updateGradInput=(f"{_FROM_OUTPUT} ...", _elu_gradient),
)  # fmt: skip


def _softplus_gradient(input: Tensor, gradOutput: Tensor, output: Tensor, beta: float, threshold: float) -> Tensor:
    expect(input.shape, output=output)
    gradient = _gradient(Softplus(float(beta), float(threshold)), gradOutput, input)
    return where(output * beta > threshold, gradOutput, gradient)  # THNN tests the output here, not the input.


kernel(
    "SoftPlus", "`log(1 + exp(beta * input)) / beta`", "beta threshold",
    updateOutput=(_FORWARD, activation.softplus),
    updateGradInput=(_FROM_BOTH, _softplus_gradient),
)  # fmt: skip


def _sqrt_gradient(input: Tensor, gradOutput: Tensor, output: Tensor) -> Tensor:
    expect(input.shape, output=output)
    return where(output == 0, 0, _gradient(pointwise.sqrt, gradOutput, output))


kernel(
    "Sqrt", "`sqrt(input + eps)`",
    updateOutput=("input >output eps", lambda input, eps: pointwise.sqrt(input if eps == 0 else input + eps)),
    updateGradInput=(_FROM_BOTH, _sqrt_gradient),
)  # fmt: skip


def _softmax(name: str, forward: Callable[..., Tensor], kind: type[Softmax | LogSoftmax]) -> None:
    def gradient(input: Tensor, gradOutput: Tensor, output: Tensor, dim: int) -> Tensor:
        expect(input.shape, output=output, gradOutput=gradOutput)
        return softmax_gradient(kind, gradOutput, output, dim)

    passes = {"updateOutput": (_FORWARD, forward), "updateGradInput": (_FROM_BOTH, gradient)}
    kernel(name, f"`{forward.__name__}(input, dim)`", "dim", **passes)


_softmax("SoftMax", activation.softmax, Softmax)
_softmax("LogSoftMax", activation.log_softmax, LogSoftmax)


def _slopes(input: Tensor, weight: Tensor) -> Tensor:
    """A vector is one sample's channels."""
    return activation.channel_slopes(input.unsqueeze(0) if input.ndim == 1 else input, weight)


def _prelu_by_input(input: Tensor, gradOutput: Tensor, weight: Tensor) -> Tensor:
    expect(input.shape, gradOutput=gradOutput)
    return prelu_input_gradient(gradOutput, input, _slopes(input, weight))


def _prelu_by_weight(input: Tensor, gradOutput: Tensor, weight: Tensor) -> Tensor:
    expect(input.shape, gradOutput=gradOutput)
    return prelu_slope_gradient(gradOutput, input, _slopes(input, weight)).reshape(weight.shape)


kernel(
    "PReLU", "`input`, times its channel's `weight` where it is negative", "weight",
    updateOutput=(_FORWARD, lambda input, weight: piecewise.prelu(input, _slopes(input, weight))),
    updateGradInput=(_BACKWARD, _prelu_by_input),
    accGradParameters=("input gradOutput ~gradInput weight +gradWeight scale", _prelu_by_weight),
)  # fmt: skip


def _rrelu(input: Tensor, lower: float, upper: float, train: bool, generator: Generator | None) -> Any:
    if not train:
        return activation.rrelu(input, lower, upper), None
    slopes = activation.random_slopes(input, lower, upper, generator)
    return input * slopes, slopes


def _rrelu_gradient(input: Tensor, gradOutput: Tensor, noise: Tensor, lower: float, upper: float, train: bool) -> Any:
    if not train:
        return _leaky_gradient(input, gradOutput, (lower + upper) / 2)
    expect(input.shape, gradOutput=gradOutput, noise=noise)
    return gradOutput * noise


kernel(
    "RReLU", "`input`, times a random slope where it is negative", "lower upper train inplace",
    updateOutput=("input >output >noise ... generator", _rrelu),
    updateGradInput=("input gradOutput >gradInput noise ...", _rrelu_gradient),
)  # fmt: skip
