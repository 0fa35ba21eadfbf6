"""Batch, instance, layer, group and local response normalisation, and scaling to unit length."""

from __future__ import annotations

import math
from typing import Any, Literal

from tenon.core.dims import Shape
from tenon.core.spec import resolve_axis
from tenon.core.tensor import Tensor
from tenon.mx.adapting import expect_shape, ops, overwrite
from tenon.mx.base import MXNetError
from tenon.mx.modes import is_training
from tenon.mx.registry import mxnet_operator
from tenon.ops.standardizing import affine, inverse_deviation, scaled_about
from tenon.prims.arithmetic import widen
from tenon.prims.normalization import Standardize
from tenon.prims.pointwise import cast
from tenon.prims.views import reshape

_BY_BATCH: dict[str, Any] = {
    "outputs": lambda output_mean_var: ("output", "mean", "var") if output_mean_var else ("output",),
    "stored_outputs": 3,
    "auxiliary": ("moving_mean", "moving_var"),
    "initializers": {"moving_mean": '["zero", {}]', "moving_var": '["one", {}]'},
    "own_dtype": ("gamma", "beta", "moving_mean", "moving_var"),
    "keeps_shape": True,
}
_BY_SAMPLE: dict[str, Any] = {
    "outputs": lambda output_mean_var: ("output", "mean", "std") if output_mean_var else ("output",),
    "stored_outputs": 3,
    "keeps_shape": True,
}


@mxnet_operator("BatchNorm", **_BY_BATCH)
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
    inputs = data, gamma, beta, moving_mean, moving_var
    result, mean, variance = _by_batch(*inputs, eps, momentum, fix_gamma, use_global_stats, axis)
    return [result, mean, ops.rsqrt(variance + eps)] if output_mean_var else [result]


@mxnet_operator("_contrib_BatchNormWithReLU", **_BY_BATCH | {"stored_outputs": 4})
def batch_norm_with_relu(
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
    """Do `BatchNorm`, then `relu`."""
    inputs = data, gamma, beta, moving_mean, moving_var
    result, mean, variance = _by_batch(*inputs, eps, momentum, fix_gamma, use_global_stats, axis)
    return [ops.relu(result), mean, ops.rsqrt(variance + eps)]


@mxnet_operator("BatchNorm_v1", **_BY_BATCH)
def batch_norm_v1(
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
) -> list[Tensor]:
    """The older `BatchNorm`, along axis 1. Its further outputs are the mean and the variance itself."""
    inputs = data, gamma, beta, moving_mean, moving_var
    return _by_batch(*inputs, eps, momentum, fix_gamma, use_global_stats, axis=1)


@mxnet_operator("_contrib_SyncBatchNorm", **_BY_BATCH)
def sync_batch_norm(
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
    ndev: int = 1,
    key: str = "",
) -> list[Tensor]:
    """`BatchNorm_v1` over the batch that it is given. There is one device, so `ndev` and `key` have nothing to join."""
    inputs = data, gamma, beta, moving_mean, moving_var
    return _by_batch(*inputs, eps, momentum, fix_gamma, use_global_stats, axis=1)


@mxnet_operator("InstanceNorm", stored_outputs=3, keeps_shape=True)
def instance_norm(data: Tensor, gamma: Tensor, beta: Tensor, *, eps: float = 1e-3) -> Tensor:
    """Standardise each channel of each sample of `(batch, channels, ...)`, then scale by `gamma` and add `beta`."""
    _check_rank(data, 3)
    return _by_sample(data, gamma, beta, 1, tuple(range(2, data.ndim)), eps)[0]


@mxnet_operator("LayerNorm", **_BY_SAMPLE)
def layer_norm(
    data: Tensor, gamma: Tensor, beta: Tensor, *, axis: int = -1, eps: float = 1e-5, output_mean_var: bool = False
) -> list[Tensor]:
    """Standardise along `axis`, then scale by `gamma` and add `beta`. Further outputs are the mean and deviation."""
    axis = resolve_axis(axis, data.ndim, "axis")
    if axis == data.ndim - 1 and not output_mean_var:
        size = data.shape[-1:]
        return [ops.layer_norm(data, size, expect_shape("gamma", gamma, size), expect_shape("beta", beta, size), eps)]
    return _by_sample(data, gamma, beta, axis, (axis,), eps)


@mxnet_operator("GroupNorm", **_BY_SAMPLE)
def group_norm(
    data: Tensor, gamma: Tensor, beta: Tensor, *, num_groups: int = 1, eps: float = 1e-5, output_mean_var: bool = False
) -> list[Tensor]:
    """Standardise each sample within groups of channels. `gamma` and `beta` hold a value for each group."""
    _check_rank(data, 3)
    if num_groups < 1 or data.shape[1] % num_groups != 0:
        raise MXNetError(f"the {data.shape[1]} channels of data do not divide into {num_groups} groups")
    groups = data.shape[0], num_groups
    grouped = reshape(data, (*groups, data.shape[1] // num_groups * math.prod(data.shape[2:])))
    result, mean, deviation = _by_sample(grouped, gamma, beta, 1, (2,), eps)
    return [reshape(result, data.shape), reshape(mean, groups), reshape(deviation, groups)]


@mxnet_operator("L2Normalization", stored_outputs=2, keeps_shape=True)
def l2_normalization(
    data: Tensor, *, eps: float = 1e-10, mode: Literal["instance", "channel", "spatial"] = "instance"
) -> Tensor:
    """Return `data / sqrt(sum(data ** 2) + eps)`, summing over each sample, over the channels, or over each plane."""
    _check_rank(data, {"instance": 1, "channel": 2, "spatial": 3}[mode])
    axes = (1,) if mode == "channel" else tuple(range(1 if mode == "instance" else 2, data.ndim))
    x = widen(data)
    return cast(x / ops.sqrt((ops.sum(x * x, axes, True) if axes else x * x) + eps), data.dtype)


@mxnet_operator("LRN", stored_outputs=2, keeps_shape=True)
def lrn(data: Tensor, *, alpha: float = 1e-4, beta: float = 0.75, knorm: float = 2, nsize: int) -> Tensor:
    """Return `data / (knorm + alpha * mean(data ** 2)) ** beta`, the mean being over `nsize` channels around each."""
    if nsize % 2 == 0:
        raise MXNetError(f"nsize must be odd, but is {nsize}")
    return ops.local_response_norm(data, nsize, alpha, beta, knorm)


def _by_batch(
    data: Tensor,
    gamma: Tensor,
    beta: Tensor,
    moving_mean: Tensor,
    moving_var: Tensor,
    eps: float,
    momentum: float,
    fix_gamma: bool,
    use_global_stats: bool,
    axis: int,
) -> list[Tensor]:
    """Return the result of batch normalisation, and the mean and variance that it used."""
    axis = resolve_axis(axis, data.ndim, "axis")
    channels, sizes = (data.shape[axis],), _along(data, axis)
    given = {"gamma": gamma, "beta": beta, "moving_mean": moving_mean, "moving_var": moving_var}
    gamma, beta, moving_mean, moving_var = (expect_shape(name, value, channels) for name, value in given.items())

    if fix_gamma and is_training():
        overwrite(gamma, cast(1, gamma.dtype))
    weight = None if fix_gamma else gamma
    if use_global_stats or not is_training():
        mean, variance = moving_mean.detach(), moving_var.detach()
        return [scaled_about(data, weight, beta, mean, inverse_deviation(variance, eps), sizes), mean, variance]
    standard, mean, variance = Standardize(tuple(each for each in range(data.ndim) if each != axis), eps)(widen(data))
    mean, variance = reshape(mean.detach(), channels), reshape(variance.detach(), channels)
    overwrite(moving_mean, moving_mean.detach() * momentum + mean * (1 - momentum))
    overwrite(moving_var, moving_var.detach() * momentum + variance * (1 - momentum))
    return [affine(standard, weight, beta, sizes, data.dtype), mean, variance]


def _by_sample(data: Tensor, gamma: Tensor, beta: Tensor, axis: int, axes: tuple[int, ...], eps: float) -> list[Tensor]:
    """Standardise over `axes`, and scale and shift along `axis`. Return that, the mean and the deviation."""
    x, size = widen(data), (data.shape[axis],)
    gamma, beta = expect_shape("gamma", gamma, size), expect_shape("beta", beta, size)
    standard, mean, variance = Standardize(axes, eps)(x)
    result = affine(standard, gamma, beta, _along(data, axis), data.dtype)
    return [cast(each, data.dtype) for each in (result, mean.detach(), ops.sqrt(variance.detach() + eps))]


def _along(data: Tensor, axis: int) -> Shape:
    """Return the shape in which a vector broadcasts along `axis`."""
    return data.shape[axis], *[1] * (data.ndim - axis - 1)


def _check_rank(data: Tensor, least: int) -> None:
    if data.ndim < least:
        raise MXNetError(f"data must have at least {least} axes, but is {tuple(data.shape)}")
