"""Activation functions and softmax. `relu`, `sigmoid` and `tanh` are with the other pointwise operators."""

from __future__ import annotations

import math
from collections.abc import Callable

from tenon.autograd.mutation import update
from tenon.core.dims import known, require
from tenon.core.dtypes import DType, bool_, float32, widened
from tenon.core.errors import ArgumentError, OperationError, ShapeError, UnsupportedError
from tenon.core.spec import resolve_axis
from tenon.core.tensor import Tensor
from tenon.ops.arguments import as_element, owned
from tenon.ops.generator import Generator
from tenon.ops.layouts import row_major
from tenon.ops.random import draw_uniform
from tenon.ops.registry import functional, operator
from tenon.ops.unary import floating
from tenon.prims import activation, piecewise
from tenon.prims.arithmetic import where, widen
from tenon.prims.creation import copy, positions
from tenon.prims.pointwise import absolute, cast, log
from tenon.prims.softmax import LogSoftmax, Softmax
from tenon.prims.views import reshape

_GELUS = {"none": activation.Gelu(), "tanh": activation.TanhGelu()}
_RELU6 = piecewise.Hardtanh(0.0, 6.0)
_SILU = activation.Silu()
# The two constants for which a standard normal input gives an output of mean 0 and variance 1.
_SELU = activation.Elu(1.6732632423543772, 1.0507009873554805)


@functional()
def relu6(input: Tensor, inplace: bool = False) -> Tensor:
    """Return `input` held between 0 and 6."""
    return _apply(_RELU6, input, inplace)


@functional(in_place=True)
def hardtanh(input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False) -> Tensor:
    """Return `input` held between `min_val` and `max_val`. Unlike `clamp`, it has no gradient at the bounds."""
    if min_val > max_val:
        raise ArgumentError(f"min_val {min_val} is greater than max_val {max_val}")
    if min_val < 0 and not input.dtype.is_signed:
        raise OperationError(f"min_val {min_val} is negative, but input is {input.dtype}")
    return _apply(piecewise.Hardtanh(float(min_val), float(max_val)), input, inplace)


@functional(in_place=True)
def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    """Return `input` where it is positive, and `negative_slope * input` elsewhere."""
    return _apply(piecewise.LeakyRelu(float(negative_slope)), input, inplace)


@functional(in_place=True)
def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """Return `input` where it is positive, and `alpha * (exp(input) - 1)` elsewhere."""
    return _apply(activation.Elu(float(alpha)), input, inplace)


@functional(function=True, in_place=True)
def selu(input: Tensor, inplace: bool = False) -> Tensor:
    """Return `elu`, scaled so that it keeps a mean of 0 and a variance of 1."""
    return _apply(_SELU, input, inplace)


@functional(function=True, in_place=True)
def celu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """Return `input` where it is positive, and `alpha * (exp(input / alpha) - 1)` elsewhere."""
    if alpha == 0:
        raise OperationError("alpha cannot be 0")
    return _apply(activation.Elu(float(alpha), 1.0, 1 / float(alpha)), input, inplace)


@functional(function=True, method=True)
def prelu(input: Tensor, weight: Tensor) -> Tensor:
    """Return `leaky_relu` with slopes that can be learnt: `weight` holds one, or one for each index of dimension 1."""
    return piecewise.prelu(input, channel_slopes(input, weight))


@functional(function=True, in_place=True)
def rrelu(
    input: Tensor,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = False,
    inplace: bool = False,
    *,
    generator: Generator | None = None,
) -> Tensor:
    """Return `leaky_relu` with each slope drawn from `[lower, upper)` if `training`, and otherwise midway."""
    if not math.isfinite(lower - upper) or lower > upper:
        raise OperationError(f"lower and upper must be finite and in order, but are {lower} and {upper}")
    if not training:
        return leaky_relu(input, (lower + upper) / 2, inplace)
    slopes = random_slopes(input, lower, upper, generator)
    return input.mul_(slopes) if inplace else input * slopes


@functional(function=True, in_place=True)
def threshold(input: Tensor, threshold: float, value: float, inplace: bool = False) -> Tensor:
    """Return `input` where it exceeds `threshold`, and `value` elsewhere."""
    for name, number in (("threshold", threshold), ("value", value)):
        as_element(number, widened(input.dtype), name)
    settings = (each if isinstance(each, int) else float(each) for each in (threshold, value))
    return _apply(piecewise.Threshold(*settings), input, inplace)


@functional(function=True, method=True, out=True)
def hardshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    """Return 0 where `abs(input) <= lambd`, and `input` elsewhere."""
    return piecewise.Hardshrink(float(lambd))(input)


@functional(out=True)
def softshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    """Move each element toward 0 by `lambd`, but not past it."""
    if not 0 <= lambd < math.inf:
        raise OperationError(f"lambd must be finite and not negative, but is {lambd}")
    return piecewise.Softshrink(float(lambd))(input)


@functional()
def tanhshrink(input: Tensor) -> Tensor:
    """Return `input - tanh(input)`."""
    if input.dtype is bool_:
        raise UnsupportedError(f"not defined for {input.dtype}")
    return activation.Tanhshrink()(floating(input))


@functional()
def softsign(input: Tensor) -> Tensor:
    """Return `input / (1 + abs(input))`."""
    return activation.Softsign()(input) if input.dtype.is_floating_point else input / (absolute(input) + 1)


@functional()
def mish(input: Tensor, inplace: bool = False) -> Tensor:
    """Return `input * tanh(softplus(input))`."""
    return _apply(activation.Mish(), input, inplace)


@functional()
def glu(input: Tensor, dim: int = -1) -> Tensor:
    """Split `input` in two along `dim`, and return the first half times the sigmoid of the second."""
    return gate_along(input, dim)(input)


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
    return row_major(activation.LogSigmoid()(input))


@functional()
def hardsigmoid(input: Tensor, inplace: bool = False) -> Tensor:
    """Return `relu6(input + 3) / 6`."""
    return _apply(piecewise.Hardsigmoid(), input, inplace)


@functional()
def hardswish(input: Tensor, inplace: bool = False) -> Tensor:
    """Return `input * relu6(input + 3) / 6`."""
    return _apply(piecewise.Hardswish(), input, inplace)


@operator()
def softmax(input: Tensor, dim: int, dtype: DType | None = None) -> Tensor:
    """Return `exp(input) / sum(exp(input))` along `dim`, after a cast to `dtype`. A row of -inf gives NaN."""
    return _along(Softmax, input, dim, dtype)


@operator()
def log_softmax(input: Tensor, dim: int, dtype: DType | None = None) -> Tensor:
    """Return `log(softmax(input, dim, dtype))`, which stays finite where the softmax underflows."""
    return _along(LogSoftmax, input, dim, dtype)


@functional()
def gumbel_softmax(logits: Tensor, tau: float = 1, hard: bool = False, eps: float = 1e-10, dim: int = -1) -> Tensor:
    """Return a differentiable draw from `softmax(logits)`, nearer to one-hot the lower the temperature `tau`.

    With `hard` it is one-hot, and keeps the soft draw's gradient. No uniform number behind the noise is below `eps`.
    """
    uniform = draw_uniform(logits._spec.shape, widened(logits.dtype)).clamp_min(eps)
    soft = softmax(cast((logits - log(-log(uniform))) / tau, logits.dtype), dim)
    if not hard:
        return soft
    winner = soft.argmax(dim, keepdim=True)
    is_winner = winner == (positions(soft.shape, resolve_axis(dim, soft.ndim)) if soft.ndim else 0)
    return is_winner + (soft - soft.detach())


def channel_slopes(input: Tensor, weight: Tensor) -> Tensor:
    """Return the `weight` of `prelu`, laid out to broadcast along the channels of `input`."""
    if weight.ndim > 1:
        raise ShapeError(f"weight must have at most one dimension, but is {weight._spec.shape}")
    if known(weight.numel() == 1):
        return reshape(weight, ())
    channels = input.shape[1] if input.ndim > 1 else 1
    require(
        weight.numel() == channels,
        lambda: f"weight has {weight.numel()} slopes, but input {input._spec.shape} takes 1 or {channels}",
    )
    return reshape(weight, (channels, *[1] * (input.ndim - 2)))


def random_slopes(input: Tensor, lower: float, upper: float, generator: Generator | None) -> Tensor:
    """Return what `rrelu` multiplies each element by in training: 1 for those that are positive."""
    if not input.dtype.is_floating_point:
        raise UnsupportedError(f"not defined for {input.dtype}")
    shares = draw_uniform(input._spec.shape, widened(input.dtype), generator)
    return cast(where(input <= 0, lower + (upper - lower) * shares, 1), input.dtype)


def gate_along(input: Tensor, dim: int) -> activation.Glu:
    """Return the primitive of `glu`, having checked that `input` can be halved along `dim`."""
    if not input.ndim:
        raise ShapeError("input needs a dimension to split, but is 0-dim")
    axis = resolve_axis(dim, input.ndim)
    require(input.shape[axis] % 2 == 0, lambda: f"dimension {dim} of input {input._spec.shape} must be even")
    return activation.Glu(axis)


def _apply(primitive: activation.Activation, input: Tensor, inplace: bool) -> Tensor:
    return update(input, lambda: primitive(input)) if inplace else primitive(input)


def _along(kind: Callable[[int], Softmax | LogSoftmax], input: Tensor, dim: int, dtype: DType | None) -> Tensor:
    shape, given = input._spec
    primitive = kind(resolve_axis(dim, len(shape)))
    if dtype is None and given is float32 and shape and 0 not in shape:
        return row_major(primitive(input))
    x = input if dtype is None else cast(input, dtype)
    dtype = dtype or given
    if 0 in shape:
        return copy(x)
    if not dtype.is_floating_point:
        raise UnsupportedError(f"not defined for {dtype}")
    if not shape:
        return cast(owned(reshape(primitive(reshape(widen(x), (1,))), ())), dtype)
    return row_major(cast(primitive(widen(x)), dtype))
