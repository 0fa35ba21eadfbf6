"""Activation functions and softmax, and their gradients."""

from __future__ import annotations

from tenon.aten.vocabulary import aten, same
from tenon.autograd.mutation import assign
from tenon.core.dispatch import Primitive
from tenon.core.dtypes import DType
from tenon.core.errors import DTypeError, OperationError, ShapeError, UnsupportedError
from tenon.core.promotion import Number, Operand
from tenon.core.tensor import Tensor
from tenon.ops import activation, arithmetic
from tenon.ops.arguments import owned
from tenon.ops.backward_passes import gradient_from, prelu_input_gradient, prelu_slope_gradient, softmax_gradient
from tenon.ops.generator import Generator
from tenon.prims import piecewise, pointwise
from tenon.prims.activation import Elu, Gelu, Logit, LogSigmoid, Softplus
from tenon.prims.arithmetic import promote
from tenon.prims.creation import copy
from tenon.prims.pointwise import cast
from tenon.prims.softmax import LogSoftmax, Softmax
from tenon.prims.views import reshape

_GRAD_INPUT = ["grad_input"]

same("relu", "selu", "celu", "sigmoid", "tanh", "prelu", "hardshrink", "softshrink", "softplus")
same("softmax", "log_softmax")
same("glu", "leaky_relu", "threshold", out=True)
aten(name="log_sigmoid", out=True)(activation.logsigmoid)


@aten(in_place=True, out=True)
def elu(input: Tensor, alpha: float = 1.0, scale: float = 1.0, input_scale: float = 1.0) -> Tensor:
    """Return `scale` times: `input` where it is positive, and `alpha * (exp(input * input_scale) - 1)` elsewhere."""
    return Elu(float(alpha), float(scale), float(input_scale))(input)


@aten(in_place=True, out=True)
def hardtanh(input: Tensor, min_val: float = -1.0, max_val: float = 1.0) -> Tensor:
    """Return `input` held between the bounds. If they are the wrong way round, `max_val` wins."""
    return activation.hardtanh(input, min(min_val, max_val), max_val)


@aten(in_place=True)
def rrelu(
    input: Tensor,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = False,
    generator: Generator | None = None,
) -> Tensor:
    """Return `nn.functional.rrelu`."""
    return activation.rrelu(input, lower, upper, training, generator=generator)


@aten(in_place=True, out=True)
def rrelu_with_noise(
    input: Tensor,
    noise: Tensor,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = False,
    generator: Generator | None = None,
) -> Tensor:
    """Return `rrelu`. In training, write to `noise` what each element was multiplied by."""
    if noise.shape != input.shape:
        raise ShapeError(f"noise is {tuple(noise.shape)}, but must have the shape of input, {tuple(input.shape)}")
    if not training:
        return activation.leaky_relu(input, (lower + upper) / 2)
    slopes = activation.random_slopes(input, lower, upper, generator)
    assign(noise, slopes)
    return input * slopes


@aten(in_place=True, out=True, exposed=True)
def _add_relu(input: Tensor, other: Operand, alpha: Number = 1) -> Tensor:
    """Return `relu(input + alpha * other)`."""
    return pointwise.relu(arithmetic.add(input, other, alpha=alpha))


@aten(out=True, exposed=True)
def _log_softmax(input: Tensor, dim: int, half_to_float: bool) -> Tensor:
    """Return `log_softmax(input, dim)`. As on PyTorch's CPU, `half_to_float` must be False."""
    if half_to_float:
        raise OperationError("half_to_float is not supported; pass dtype to log_softmax()")
    return activation.log_softmax(input, dim)


@aten(out=_GRAD_INPUT, exposed=True)
def _softmax_backward_data(grad_output: Tensor, output: Tensor, dim: int, input_dtype: DType) -> Tensor:
    """Return the gradient of `softmax`, from its result."""
    return _along(Softmax, grad_output, output, dim, input_dtype)


@aten(out=True, exposed=True)
def _log_softmax_backward_data(grad_output: Tensor, output: Tensor, dim: int, input_dtype: DType) -> Tensor:
    """Return the gradient of `log_softmax`, from its result."""
    return _along(LogSoftmax, grad_output, output, dim, input_dtype)


@aten(out=_GRAD_INPUT)
def elu_backward(
    grad_output: Tensor, alpha: float, scale: float, input_scale: float, is_result: bool, self_or_result: Tensor
) -> Tensor:
    """Return the gradient of `elu`, from its input or, if `is_result`, from its result."""
    primitive = Elu(float(alpha), float(scale), float(input_scale))
    if not is_result:
        return _backward(primitive, grad_output, self_or_result)
    _check_sign_survives("alpha", alpha)
    return primitive.derivative_from_result(*promote(grad_output, self_or_result))


@aten(out=_GRAD_INPUT)
def glu_backward(grad_output: Tensor, input: Tensor, dim: int) -> Tensor:
    """Return the gradient of `glu`."""
    gate = activation.gate_along(input, dim)
    _check_shape(grad_output, gate.shape(input._spec).shape)
    return _backward(gate, grad_output, input)


@aten(out=_GRAD_INPUT)
def hardshrink_backward(grad_out: Tensor, input: Tensor, lambd: float) -> Tensor:
    """Return the gradient of `hardshrink`."""
    return _backward(piecewise.Hardshrink(float(lambd)), grad_out, input)


@aten(out=_GRAD_INPUT)
def softshrink_backward(grad_output: Tensor, input: Tensor, lambd: float) -> Tensor:
    """Return the gradient of `softshrink`."""
    return _backward(piecewise.Softshrink(float(lambd)), grad_output, input)


@aten(out=_GRAD_INPUT)
def hardtanh_backward(grad_output: Tensor, input: Tensor, min_val: float, max_val: float) -> Tensor:
    """Return the gradient of `hardtanh`."""
    return _backward(piecewise.Hardtanh(float(min_val), float(max_val)), grad_output, input)


@aten()
def infinitely_differentiable_gelu_backward(grad: Tensor, input: Tensor) -> Tensor:
    """Return the gradient of `gelu`."""
    return _backward(Gelu(), grad, input)


@aten(out=_GRAD_INPUT)
def leaky_relu_backward(grad_output: Tensor, input: Tensor, negative_slope: float, self_is_result: bool) -> Tensor:
    """Return the gradient of `leaky_relu`, from its input or its result, which have the same signs."""
    if self_is_result:
        _check_sign_survives("negative_slope", negative_slope)
    return _backward(piecewise.LeakyRelu(float(negative_slope)), grad_output, input)


@aten(out=_GRAD_INPUT)
def log_sigmoid_backward(grad_output: Tensor, input: Tensor, buffer: Tensor) -> Tensor:
    """Return the gradient of `log_sigmoid`. `buffer` only caches `exp(-abs(input))`, which is computed afresh."""
    return _backward(LogSigmoid(), grad_output, input)


@aten(out=_GRAD_INPUT)
def logit_backward(grad_output: Tensor, input: Tensor, eps: float | None = None) -> Tensor:
    """Return the gradient of `logit`."""
    return _backward(Logit.within(eps), grad_output, input)


@aten()
def prelu_backward(grad_output: Tensor, input: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    """Return the gradients of `prelu` for `input` and for `weight`."""
    _check_shape(grad_output, input._spec.shape)
    slopes = activation.channel_slopes(input, weight)
    by_slope = cast(prelu_slope_gradient(grad_output, input, slopes), weight.dtype)
    return prelu_input_gradient(grad_output, input, slopes), owned(reshape(by_slope, weight._spec.shape))


@aten(out=True)
def rrelu_with_noise_backward(
    grad_output: Tensor, input: Tensor, noise: Tensor, lower: float, upper: float, training: bool, self_is_result: bool
) -> Tensor:
    """Return the gradient of `rrelu_with_noise`."""
    if training:
        return arithmetic.mul(grad_output, noise)
    return leaky_relu_backward(grad_output, input, (lower + upper) / 2, self_is_result)


@aten(out=_GRAD_INPUT)
def sigmoid_backward(grad_output: Tensor, output: Tensor) -> Tensor:
    """Return the gradient of `sigmoid`, from its result."""
    return _backward(pointwise.sigmoid, grad_output, output)


@aten(out=_GRAD_INPUT)
def tanh_backward(grad_output: Tensor, output: Tensor) -> Tensor:
    """Return the gradient of `tanh`, from its result."""
    return _backward(pointwise.tanh, grad_output, output)


@aten(out=_GRAD_INPUT)
def softplus_backward(grad_output: Tensor, input: Tensor, beta: float, threshold: float) -> Tensor:
    """Return the gradient of `softplus`."""
    return _backward(Softplus(float(beta), float(threshold)), grad_output, input)


@aten(out=_GRAD_INPUT)
def threshold_backward(grad_output: Tensor, input: Tensor, threshold: float) -> Tensor:
    """Return the gradient of `threshold`, and so of `relu`."""
    return _backward(piecewise.Threshold(threshold, 0), grad_output, input)


def _backward(primitive: Primitive, grad: Tensor, saved: Tensor) -> Tensor:
    grad, saved = promote(*arithmetic.as_tensors(grad, saved))
    primitive.shape(saved._spec)
    return gradient_from(primitive, grad, saved)


def _along(kind: type[Softmax | LogSoftmax], grad: Tensor, output: Tensor, dim: int, input_dtype: DType) -> Tensor:
    _check_shape(grad, output._spec.shape)
    if not grad.dtype.is_floating_point:
        raise UnsupportedError(f"not defined for {grad.dtype}")
    if output.dtype is not grad.dtype:
        raise DTypeError(f"grad_output is {grad.dtype} and output is {output.dtype}, but they must have one dtype")
    gradient = softmax_gradient(kind, grad, output, dim)
    return cast(copy(grad) if gradient is grad else owned(gradient), input_dtype)


def _check_shape(grad: Tensor, shape: tuple[int, ...]) -> None:
    if grad._spec.shape != shape:
        raise ShapeError(f"grad_output is {grad._spec.shape}, but the result is {shape}")


def _check_sign_survives(name: str, factor: float) -> None:
    if factor < 0:
        raise OperationError(f"{name} is {factor}, so the result does not tell the input's sign; pass the input")
