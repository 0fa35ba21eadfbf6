"""Batch, layer, group and RMS normalisation, and scaling to unit length."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from tenon.autograd.modes import no_grad
from tenon.autograd.mutation import assign
from tenon.core import dtypes
from tenon.core.dims import Shape
from tenon.core.errors import ArgumentError, ArgumentTypeError, DTypeError, OperationError, ShapeError, UnsupportedError
from tenon.core.tensor import Tensor
from tenon.ops.arguments import owned
from tenon.ops.arithmetic import clamp_min
from tenon.ops.reduction import norm
from tenon.ops.registry import functional
from tenon.prims.arithmetic import widen
from tenon.prims.creation import copy
from tenon.prims.normalization import Standardize
from tenon.prims.pointwise import cast, sqrt
from tenon.prims.reduction import mean
from tenon.prims.views import reshape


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
    shape = input._spec.shape
    if len(shape) < 2:
        raise ShapeError(f"input must be (batch, channels, ...), but is {shape}")
    count = math.prod((shape[0], *shape[2:]))
    if training and count == 1:
        raise ArgumentError(f"training needs more than 1 value per channel, but input is {shape}")
    if eps < 0 or (training and eps == 0):
        raise ArgumentError(f"eps must be positive, but got {eps}")
    _check(input, shape[1:2], running_mean=running_mean, running_var=running_var, weight=weight, bias=bias)
    per_channel = (shape[1], *[1] * (len(shape) - 2))

    if not training:
        if running_mean is None or running_var is None:
            raise OperationError("running_mean and running_var are needed unless training is set")
        # All that can be is done per channel, which leaves one multiply-add for each element.
        scale = (1 if weight is None else widen(weight)) / sqrt(widen(running_var) + eps)
        shift = -widen(running_mean) * scale
        if bias is not None:
            shift = shift + widen(bias)
        return _affine(widen(input), scale, shift, per_channel, input.dtype)

    if (running_mean is None) != (running_var is None):
        raise ArgumentError("running_mean and running_var must be given together")
    standard, centre, variance = Standardize((0, *range(2, len(shape))), float(eps))(widen(input))
    if running_mean is not None and running_var is not None and count != 0:
        with no_grad():
            _move_towards(running_mean, centre, momentum)
            _move_towards(running_var, variance * (cast(count, variance.dtype) / (count - 1)), momentum)
    return _affine(standard, weight, bias, per_channel, input.dtype)


@functional()
def layer_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Return `(input - mean) / sqrt(variance + eps) * weight + bias` over the last axes, of `normalized_shape`."""
    axes = _trailing_axes(input, normalized_shape)
    sizes = tuple(normalized_shape)
    _check(input, sizes, weight=weight, bias=bias)
    standard, _, _ = Standardize(axes, float(eps))(widen(input))
    return _affine(standard, weight, bias, sizes, input.dtype)


@functional()
def group_norm(
    input: Tensor, num_groups: int, weight: Tensor | None = None, bias: Tensor | None = None, eps: float = 1e-5
) -> Tensor:
    """Standardise each sample of `(batch, channels, ...)` within groups of channels, then scale and shift each one."""
    shape = input._spec.shape
    if len(shape) < 2:
        raise ShapeError(f"input must be (batch, channels, ...), but is {shape}")
    if num_groups < 1 or shape[1] % num_groups != 0:
        raise ShapeError(f"input {shape} has {shape[1]} channels, which do not divide into {num_groups} groups")
    if math.prod(shape) == num_groups:
        raise ArgumentError(f"there must be more than 1 value per group, but input is {shape}")
    _check(input, shape[1:2], weight=weight, bias=bias)
    groups = num_groups, shape[1] // num_groups
    grouped = reshape(widen(input), (shape[0], *groups, *shape[2:]))
    standard, _, _ = Standardize(tuple(range(2, grouped.ndim)), float(eps))(grouped)
    return owned(reshape(_affine(standard, weight, bias, (*groups, *[1] * (len(shape) - 2)), input.dtype), shape))


@functional()
def rms_norm(
    input: Tensor, normalized_shape: Sequence[int], weight: Tensor | None = None, eps: float | None = None
) -> Tensor:
    """Return `input / sqrt(mean(input ** 2) + eps) * weight` over the last axes, of `normalized_shape`.

    `eps` defaults to the machine epsilon of the dtype that the arithmetic is done in.
    """
    axes = _trailing_axes(input, normalized_shape)
    sizes = tuple(normalized_shape)
    _check(input, sizes, weight=weight)
    x = widen(input)
    if eps is None:
        eps = float(np.finfo(x.dtype._numpy).eps)
    return _affine(x * (1 / sqrt(mean(x * x, axes) + eps)), weight, None, sizes, input.dtype)


@functional(out=True)
def normalize(input: Tensor, p: float = 2.0, dim: int | tuple[int, ...] = 1, eps: float = 1e-12) -> Tensor:
    """Return `input` over its `p`-norm along `dim`, or over `eps` where the norm is smaller."""
    return input / clamp_min(norm(input, p, dim, keepdim=True), eps)


def _trailing_axes(input: Tensor, normalized_shape: Sequence[int]) -> tuple[int, ...]:
    if not isinstance(normalized_shape, tuple | list):
        raise ArgumentTypeError(f"normalized_shape must be a tuple of ints, but got {normalized_shape!r}")
    shape, sizes = input._spec.shape, tuple(normalized_shape)
    if not sizes or shape[-len(sizes) :] != sizes:
        raise ShapeError(f"normalized_shape {sizes} must be the last one or more sizes of input {shape}")
    return tuple(range(len(shape) - len(sizes), len(shape)))


def _check(input: Tensor, sizes: Shape, **tensors: Tensor | None) -> None:
    """Raise unless `input` is of a floating-point dtype, and each of `tensors` has `sizes` and goes with it."""
    dtype = input._spec.dtype
    if not dtype.is_floating_point:
        raise UnsupportedError(f"not defined for {dtype}")
    for name, tensor in tensors.items():
        if tensor is None:
            continue
        if tensor._spec.shape != sizes:
            raise ShapeError(f"{name} is {tensor._spec.shape}, but input {input._spec.shape} needs {sizes}")
        if tensor._spec.dtype not in (dtype, dtypes.widened(dtype)):
            raise DTypeError(f"{name} is {tensor.dtype}, but input is {dtype}")


def _affine(x: Tensor, weight: Tensor | None, bias: Tensor | None, sizes: Shape, dtype: dtypes.DType) -> Tensor:
    """Return `x * weight + bias` as `dtype`, with both broadcast from `sizes`."""
    result = x
    if weight is not None:
        result = result * _shaped(widen(weight), sizes)
    if bias is not None:
        result = result + _shaped(widen(bias), sizes)
    result = cast(result, dtype)
    # The gradient reads `x`, and the caller is free to overwrite the result.
    return copy(x) if result is x and x._requires_grad else result


def _shaped(x: Tensor, sizes: Shape) -> Tensor:
    return x if x._spec.shape == sizes else reshape(x, sizes)


def _move_towards(running: Tensor, statistic: Tensor, momentum: float | Tensor) -> None:
    assign(running, reshape(statistic, running._spec.shape) * momentum + widen(running) * (1 - momentum))
