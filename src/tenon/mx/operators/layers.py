"""Layers that work on each position alone: dense, activation, softmax and dropout."""

from __future__ import annotations

import math
from typing import Literal

from tenon.core import dtypes
from tenon.core.dtypes import DType
from tenon.core.spec import resolve_axis
from tenon.core.tensor import Tensor
from tenon.mx.adapting import Open, expect_shape, ops
from tenon.mx.base import MXNetError
from tenon.mx.modes import is_training
from tenon.mx.operators import shape
from tenon.mx.registry import mxnet_operator
from tenon.ops.random import draw_bits
from tenon.prims.arithmetic import where
from tenon.prims.creation import positions
from tenon.prims.dropout import Drop
from tenon.prims.piecewise import prelu
from tenon.prims.pointwise import cast
from tenon.prims.views import reshape


@mxnet_operator("FullyConnected", only_if={"bias": lambda no_bias: not no_bias})
def fully_connected(
    data: Tensor, weight: Tensor, bias: Tensor | None, *, num_hidden: int, no_bias: bool = False, flatten: bool = True
) -> Tensor:
    """Return `data @ weight.T + bias`; `flatten` first merges all axes after the batch."""
    if flatten:
        data = shape.flatten(data)
    weight = expect_shape("weight", weight, (num_hidden, data.shape[-1]))
    if no_bias:
        return ops.linear(data, weight)
    bias = expect_shape("bias", bias, (num_hidden,), or_else=(num_hidden, 1))
    return ops.linear(data, weight, ops.flatten(bias))


@mxnet_operator("Activation", keeps_shape=True)
def activation(data: Tensor, *, act_type: Literal["relu", "sigmoid", "softrelu", "softsign", "tanh"]) -> Tensor:
    """Apply the function `act_type` to each element. "softrelu" is `log(1 + exp(data))`."""
    return ops["softplus" if act_type == "softrelu" else act_type](data)


@mxnet_operator(
    "LeakyReLU",
    only_if={"gamma": lambda act_type: act_type == "prelu"},
    outputs=lambda act_type: ("output", "mask") if act_type == "rrelu" else ("output",),
    initializers={"gamma": '["Constant", {"value": 0.25}]'},
    keeps_shape=True,
)
def leaky_relu(
    data: Tensor,
    gamma: Tensor | None,
    *,
    act_type: Literal["elu", "gelu", "leaky", "prelu", "rrelu", "selu"] = "leaky",
    slope: float = 0.25,
    lower_bound: float = 0.125,
    upper_bound: float = 0.334,
) -> Tensor | list[Tensor]:
    """Apply a rectifier that lets some of a negative input through.

    "leaky" and "elu" scale that side by `slope`, and "prelu" by `gamma`, which is learnt for each channel. "rrelu"
    draws its slopes between the bounds in training, takes the middle otherwise, and returns them too.
    """
    if gamma is not None:
        return prelu(data, _slopes(data, gamma))
    if act_type == "rrelu":
        fraction = ops.rand_like(data) if is_training() else ops.full_like(data, 0.5)
        slopes = lower_bound + (upper_bound - lower_bound) * fraction
        return [prelu(data, slopes), slopes]
    if act_type in ("gelu", "selu"):
        return ops[act_type](data)
    return (ops.elu if act_type == "elu" else ops.leaky_relu)(data, slope)


def _slopes(data: Tensor, gamma: Tensor) -> Tensor:
    """A vector runs along the channels. Anything larger broadcasts from the first axis."""
    if isinstance(gamma, Open) or (gamma.ndim == 1 and gamma.shape != (1,)):
        gamma = expect_shape("gamma", gamma, data.shape[1:2] or (1,))
    shape = (*[1] * (gamma.ndim == 1), *gamma.shape, *[1] * data.ndim)[: data.ndim]
    if gamma.ndim > data.ndim or any(size not in (1, whole) for size, whole in zip(shape, data.shape, strict=True)):
        raise MXNetError(f"gamma {tuple(gamma.shape)} does not broadcast to data {tuple(data.shape)}")
    return reshape(gamma, shape)


def _tempered(data: Tensor, temperature: float | None, dtype: DType | None) -> Tensor:
    data = cast(data, dtype or data.dtype)
    return data if temperature in (None, 1) else data / temperature


@mxnet_operator("softmax", only_if={"length": lambda use_length: use_length}, own_dtype=["length"], keeps_shape=True)
def softmax(
    data: Tensor,
    length: Tensor | None,
    *,
    axis: int = -1,
    temperature: float | None = None,
    dtype: DType | None = None,
    use_length: bool | None = False,
) -> Tensor:
    """Return the softmax of `data / temperature` along `axis`. Positions from each row's `length` on get 0."""
    scores, axis = _tempered(data, temperature, dtype), resolve_axis(axis, data.ndim, "axis")
    if length is None:
        return ops.softmax(scores, axis)
    before, after = data.shape[:axis], data.shape[axis + 1 :]
    length = reshape(expect_shape("length", length, (*before, *after) or (1,)), (*before, 1, *after))
    is_inside = positions(data.shape, axis) < cast(length, dtypes.int64)
    return where(is_inside, ops.softmax(where(is_inside, scores, -math.inf), axis), 0)


@mxnet_operator("log_softmax", keeps_shape=True)
def log_softmax(
    data: Tensor,
    *,
    axis: int = -1,
    temperature: float | None = None,
    dtype: DType | None = None,
    use_length: bool | None = False,
) -> Tensor:
    """Return the logarithm of the softmax of `data / temperature` along `axis`."""
    if use_length:
        raise MXNetError("only softmax takes use_length")
    return ops.log_softmax(_tempered(data, temperature, dtype), axis)


@mxnet_operator("softmin", keeps_shape=True)
def softmin(
    data: Tensor,
    *,
    axis: int = -1,
    temperature: float | None = None,
    dtype: DType | None = None,
    use_length: bool | None = False,
) -> Tensor:
    """Return the softmax of `-data / temperature` along `axis`."""
    if use_length:
        raise MXNetError("only softmax takes use_length")
    return ops.softmax(-_tempered(data, temperature, dtype), axis)


@mxnet_operator("SoftmaxActivation", keeps_shape=True)
def softmax_activation(data: Tensor, *, mode: Literal["instance", "channel"] = "instance") -> Tensor:
    """Return the softmax along the last axis, or over the channels at each position."""
    return ops.softmax(data, 1 if mode == "channel" else -1)


@mxnet_operator("Dropout", stored_outputs=2, keeps_shape=True)
def dropout(
    data: Tensor,
    *,
    p: float = 0.5,
    mode: Literal["training", "always"] = "training",
    axes: tuple[int, ...] = (),
    cudnn_off: bool | None = False,
) -> Tensor:
    """In training, zero each element with probability `p` and scale up the rest. Along `axes` one draw serves all."""
    is_active = mode == "always" or is_training()
    if not (axes and is_active and 0 < p < 1):
        return ops.dropout(data, p, is_active)
    shared = {resolve_axis(axis, data.ndim, "axes") for axis in axes}
    return Drop(p)(data, draw_bits(tuple(1 if axis in shared else size for axis, size in enumerate(data.shape))))
