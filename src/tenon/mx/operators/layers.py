"""The commonest layers that work on each position alone: dense, activation, softmax, dropout and batch norm."""

from __future__ import annotations

import math
from typing import Literal

from tenon.core import dtypes
from tenon.core.dtypes import DType
from tenon.core.spec import resolve_axis
from tenon.core.tensor import Tensor
from tenon.mx.adapting import expect_shape, ops, overwrite
from tenon.mx.base import MXNetError
from tenon.mx.modes import is_training
from tenon.mx.operators import shape
from tenon.mx.registry import mxnet_operator
from tenon.ops.random import draw_bits
from tenon.prims.arithmetic import where, widen
from tenon.prims.creation import positions
from tenon.prims.dropout import Drop
from tenon.prims.normalization import Standardize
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


@mxnet_operator(
    "BatchNorm",
    outputs=lambda output_mean_var: ("output", "mean", "var") if output_mean_var else ("output",),
    stored_outputs=3,
    auxiliary=("moving_mean", "moving_var"),
    initializers={"moving_mean": '["zero", {}]', "moving_var": '["one", {}]'},
    own_dtype=("gamma", "beta", "moving_mean", "moving_var"),
    keeps_shape=True,
)
def batch_norm(
    data: Tensor,
    gamma: Tensor,
    beta: Tensor,
    moving_mean: Tensor,
    moving_var: Tensor,
    *,
    eps: float = 1e-3,
    momentum: float = 0.9,
    fix_gamma: bool = True,
    use_global_stats: bool = False,
    output_mean_var: bool = False,
    axis: int = 1,
    cudnn_off: bool = False,
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
) -> list[Tensor]:
    """Standardise each channel along `axis`, then scale by `gamma`, or by 1 if `fix_gamma`, and shift by `beta`.

    Training uses the batch's statistics, and the moving ones keep the fraction `momentum` of their values. The further
    outputs are the mean and `1 / sqrt(variance + eps)`.
    """
    x, axis = widen(data), resolve_axis(axis, data.ndim, "axis")
    channels = (data.shape[axis],)
    given = {"gamma": gamma, "beta": beta, "moving_mean": moving_mean, "moving_var": moving_var}
    gamma, beta, moving_mean, moving_var = (expect_shape(name, value, channels) for name, value in given.items())

    def spread(value: Tensor) -> Tensor:
        return reshape(cast(value, x.dtype), (*channels, *[1] * (data.ndim - axis - 1)))

    if fix_gamma and is_training():
        overwrite(gamma, cast(1, gamma.dtype))
    if is_training() and not use_global_stats:
        standard, mean, variance = Standardize(tuple(each for each in range(x.ndim) if each != axis), eps)(x)
        mean, variance = reshape(mean.detach(), channels), reshape(variance.detach(), channels)
        overwrite(moving_mean, moving_mean.detach() * momentum + mean * (1 - momentum))
        overwrite(moving_var, moving_var.detach() * momentum + variance * (1 - momentum))
        result = (standard if fix_gamma else standard * spread(gamma)) + spread(beta)
    else:  # All that can be is done per channel, which leaves one multiply-add for each element.
        mean, variance = moving_mean.detach(), moving_var.detach()
        scale = (1 if fix_gamma else widen(gamma)) / ops.sqrt(widen(variance) + eps)
        result = x * spread(scale) + spread(beta - mean * scale)
    return [cast(result, data.dtype), *([mean, ops.rsqrt(variance + eps)] if output_mean_var else [])]
