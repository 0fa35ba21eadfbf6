"""Activation functions and softmax. `relu`, `sigmoid` and `tanh` are with the other pointwise operators."""

from __future__ import annotations

from collections.abc import Callable

from tenon.autograd.mutation import update
from tenon.core.dtypes import DType, float32
from tenon.core.errors import ArgumentError, OperationError, UnsupportedError
from tenon.core.spec import resolve_axis
from tenon.core.tensor import Tensor
from tenon.ops.arguments import owned
from tenon.ops.registry import functional, operator
from tenon.prims import activation
from tenon.prims.arithmetic import widen
from tenon.prims.creation import copy
from tenon.prims.pointwise import cast
from tenon.prims.softmax import LogSoftmax, Softmax
from tenon.prims.views import reshape

_GELUS = {"none": activation.Gelu(), "tanh": activation.TanhGelu()}
_RELU6 = activation.Hardtanh(0.0, 6.0)
_SILU = activation.Silu()


@functional()
def relu6(input: Tensor, inplace: bool = False) -> Tensor:
    """Return `input` held between 0 and 6."""
    return _apply(_RELU6, input, inplace)


@functional()
def hardtanh(input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False) -> Tensor:
    """Return `input` held between `min_val` and `max_val`. Unlike `clamp`, it has no gradient at the bounds."""
    if min_val > max_val:
        raise ArgumentError(f"min_val {min_val} is greater than max_val {max_val}")
    if min_val < 0 and not input.dtype.is_signed:
        raise OperationError(f"min_val {min_val} is negative, but input is {input.dtype}")
    return _apply(activation.Hardtanh(float(min_val), float(max_val)), input, inplace)


@functional()
def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    """Return `input` where it is positive, and `negative_slope * input` elsewhere."""
    return _apply(activation.LeakyRelu(float(negative_slope)), input, inplace)


@functional()
def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """Return `input` where it is positive, and `alpha * (exp(input) - 1)` elsewhere."""
    return _apply(activation.Elu(float(alpha)), input, inplace)


@functional(out=True)
def gelu(input: Tensor, approximate: str = "none") -> Tensor:
    """Return `input` times the normal distribution function of it. `approximate="tanh"` is GPT-2's form."""
    if approximate not in _GELUS:
        raise OperationError(f"approximate must be 'none' or 'tanh', but got {approximate!r}")
    return _GELUS[approximate](input)


@functional()
def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """Return `input * sigmoid(input)`."""
    return _apply(_SILU, input, inplace)


@functional(out=True)
def softplus(input: Tensor, beta: float = 1.0, threshold: float = 20.0) -> Tensor:
    """Return `log(1 + exp(beta * input)) / beta`, or `input` itself where `beta * input` exceeds `threshold`."""
    return activation.Softplus(float(beta), float(threshold))(input)


@functional(out=True)
def logsigmoid(input: Tensor) -> Tensor:
    """Return `log(sigmoid(input))`, which stays finite where the sigmoid underflows."""
    return activation.LogSigmoid()(input)


@functional()
def hardsigmoid(input: Tensor, inplace: bool = False) -> Tensor:
    """Return `relu6(input + 3) / 6`."""
    return _apply(activation.Hardsigmoid(), input, inplace)


@functional()
def hardswish(input: Tensor, inplace: bool = False) -> Tensor:
    """Return `input * relu6(input + 3) / 6`."""
    return _apply(activation.Hardswish(), input, inplace)


@operator()
def softmax(input: Tensor, dim: int, dtype: DType | None = None) -> Tensor:
    """Return `exp(input) / sum(exp(input))` along `dim`, after a cast to `dtype`. A row of -inf gives NaN."""
    return _along(Softmax, input, dim, dtype)


@operator()
def log_softmax(input: Tensor, dim: int, dtype: DType | None = None) -> Tensor:
    """Return `log(softmax(input, dim, dtype))`, which stays finite where the softmax underflows."""
    return _along(LogSoftmax, input, dim, dtype)


def _apply(primitive: activation.Activation, input: Tensor, inplace: bool) -> Tensor:
    return update(input, lambda: primitive(input)) if inplace else primitive(input)


def _along(kind: Callable[[int], Softmax | LogSoftmax], input: Tensor, dim: int, dtype: DType | None) -> Tensor:
    shape, given = input._spec
    primitive = kind(resolve_axis(dim, len(shape)))
    if dtype is None and given is float32 and shape and 0 not in shape:
        return primitive(input)
    x = input if dtype is None else cast(input, dtype)
    dtype = dtype or given
    if 0 in shape:
        return copy(x)
    if not dtype.is_floating_point:
        raise UnsupportedError(f"not defined for {dtype}")
    if not shape:
        return cast(owned(reshape(primitive(reshape(widen(x), (1,))), ())), dtype)
    return cast(primitive(widen(x)), dtype)
