"""Batch, instance, layer, group, RMS and local response normalisation, and scaling to unit length."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from tenon.core.errors import ArgumentError, OperationError
from tenon.core.tensor import Tensor
from tenon.ops import standardizing
from tenon.ops.arithmetic import clamp_min
from tenon.ops.layouts import row_major
from tenon.ops.loss_rules import check_floating
from tenon.ops.reduction import norm
from tenon.ops.registry import functional
from tenon.ops.standardizing import affine, batch_size, check_operands, trailing_axes
from tenon.prims.arithmetic import binary, widen
from tenon.prims.normalization import NeighbourSum
from tenon.prims.pointwise import cast, power, sqrt
from tenon.prims.reduction import mean


@functional()
def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float | Tensor = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Return `(input - mean) / sqrt(variance + eps) * weight + bias` for each channel of `(batch, channels, ...)`.

    In `training` the statistics are the batch's, and the running ones move towards them in place by the fraction
    `momentum`. The batch is scaled by its biased variance, but the running variance takes the unbiased one.
    """
    if training and batch_size(input) == 1:
        raise ArgumentError(f"training needs more than 1 value per channel, but input is {input._spec.shape}")
    if eps < 0 or (training and eps == 0):
        raise ArgumentError(f"eps must be positive, but got {eps}")
    if not training:
        return _as_viewable(standardizing.by_running(input, weight, bias, running_mean, running_var, eps))
    return _as_viewable(standardizing.by_batch(input, weight, bias, running_mean, running_var, momentum, eps).output)


@functional()
def instance_norm(
    input: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Do `batch_norm` on each sample alone. The running statistics move towards the average of the samples'."""
    if not use_input_stats:
        return _as_viewable(standardizing.by_running(input, weight, bias, running_mean, running_var, eps))
    if math.prod(input._spec.shape[2:]) == 1:
        raise ArgumentError(f"each channel of a sample needs more than 1 value, but input is {input._spec.shape}")
    return _as_viewable(
        standardizing.by_batch(input, weight, bias, running_mean, running_var, momentum, eps, per_sample=True).output
    )


@functional()
def layer_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Return `(input - mean) / sqrt(variance + eps) * weight + bias` over the last axes, of `normalized_shape`."""
    return row_major(standardizing.by_layer(input, normalized_shape, weight, bias, eps).output)


@functional()
def group_norm(
    input: Tensor, num_groups: int, weight: Tensor | None = None, bias: Tensor | None = None, eps: float = 1e-5
) -> Tensor:
    """Standardise each sample of `(batch, channels, ...)` within groups of channels, then scale and shift each one."""
    if input.ndim > 1 and input.numel() == num_groups and input._spec.shape[1] == num_groups:
        raise ArgumentError(f"there must be more than 1 value per group, but input is {input._spec.shape}")
    return _as_viewable(standardizing.by_group(input, num_groups, weight, bias, eps).output)


@functional(function=True)
def rms_norm(
    input: Tensor, normalized_shape: Sequence[int], weight: Tensor | None = None, eps: float | None = None
) -> Tensor:
    """Return `input / sqrt(mean(input ** 2) + eps) * weight` over the last axes, of `normalized_shape`.

    `eps` defaults to the machine epsilon of the dtype that the arithmetic is done in.
    """
    axes = trailing_axes(input, normalized_shape)
    sizes = tuple(normalized_shape)
    check_operands(input, sizes, weight=weight)
    x = widen(input)
    if eps is None:
        eps = float(np.finfo(x.dtype._numpy).eps)
    return _as_viewable(affine(x * (1 / sqrt(mean(x * x, axes) + eps)), weight, None, sizes, input.dtype))


@functional(out=True)
def normalize(input: Tensor, p: float = 2.0, dim: int | tuple[int, ...] = 1, eps: float = 1e-12) -> Tensor:
    """Return `input` over its `p`-norm along `dim`, or over `eps` where the norm is smaller."""
    return input / clamp_min(norm(input, p, dim, keepdim=True), eps)


@functional()
def local_response_norm(input: Tensor, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0) -> Tensor:
    """Return `input / (k + alpha * mean(input ** 2)) ** beta`, the mean being over `size` channels around each.

    `input` is `(batch, channels, ...)`. Channels past either end count as zeros.
    """
    if input.ndim < 3:
        raise ArgumentError(f"input must be (batch, channels, length, ...), but is {input._spec.shape}")
    if size < 1:
        raise OperationError(f"size must be positive, but got {size}")
    check_floating(input.dtype)
    x = widen(input)
    energy = NeighbourSum(size // 2, (size - 1) // 2)(x * x)
    return cast(x * binary(power, energy * (alpha / size) + k, -beta), input.dtype)


def _as_viewable(result: Tensor) -> Tensor:
    return row_major(result, or_channels_last=True)
