"""The bodies of the normalisations, which also give the statistics that they used."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from tenon.autograd.modes import no_grad
from tenon.autograd.mutation import assign
from tenon.core import dtypes
from tenon.core.dims import Dim, Shape
from tenon.core.errors import ArgumentError, ArgumentTypeError, DTypeError, OperationError, ShapeError, UnsupportedError
from tenon.core.tensor import Tensor
from tenon.ops.arguments import owned
from tenon.prims.arithmetic import widen
from tenon.prims.creation import copy
from tenon.prims.normalization import Affine, Standardize
from tenon.prims.pointwise import cast, sqrt
from tenon.prims.reduction import mean
from tenon.prims.views import reshape


class Standardized(NamedTuple):
    """A result, and the mean and biased variance behind it. Those keep the reduced axes, and must be detached."""

    output: Tensor
    centre: Tensor
    variance: Tensor

    def statistics(self, eps: float, shape: Shape, dtype: dtypes.DType) -> tuple[Tensor, Tensor]:
        """Return the mean and the inverse deviation, in this `shape` and `dtype`."""
        pair = self.centre.detach(), inverse_deviation(self.variance.detach(), eps)
        centre, scale = (copy(reshape(cast(x, dtype), shape)) for x in pair)
        return centre, scale


def by_batch(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    momentum: float | Tensor,
    eps: float,
    per_sample: bool = False,
) -> Standardized:
    """Standardise each channel by the statistics of the batch, or of each sample, and update the running ones."""
    sizes = per_channel(input, running_mean=running_mean, running_var=running_var, weight=weight, bias=bias)
    if (running_mean is None) != (running_var is None):
        raise ArgumentError("running_mean and running_var must be given together")
    axes = batch_axes(input)[per_sample:]
    standard, centre, variance = Standardize(axes, float(eps))(widen(input))
    if running_mean is not None and input.numel() != 0:
        count = math.prod(input._spec.shape[axis] for axis in axes)
        with no_grad():
            level, spread = (mean(centre, (0,)), mean(variance, (0,))) if per_sample else (centre, variance)
            update_running(running_mean, running_var, level, spread, count, momentum)
    return Standardized(affine(standard, weight, bias, sizes, input.dtype), centre, variance)


def by_running(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    eps: float,
) -> Tensor:
    """Standardise each channel by its running statistics."""
    per_channel(input, running_mean=running_mean, running_var=running_var)
    if running_mean is None or running_var is None:
        raise OperationError("running_mean and running_var are needed unless the input's own statistics are used")
    return by_statistics(input, weight, bias, running_mean, inverse_deviation(running_var, eps))


def by_statistics(input: Tensor, weight: Tensor | None, bias: Tensor | None, centre: Tensor, scale: Tensor) -> Tensor:
    """Return `(input - centre) * scale * weight + bias` for each channel."""
    sizes = per_channel(input, mean=centre, invstd=scale, weight=weight, bias=bias)
    return scaled_about(input, weight, bias, centre, scale, sizes)


def scaled_about(
    input: Tensor, weight: Tensor | None, bias: Tensor | None, centre: Tensor, scale: Tensor, sizes: Shape
) -> Tensor:
    """Do `by_statistics` unchecked, along any axis: the other tensors broadcast from `sizes`."""
    # All that can be is done per channel, which leaves one multiply-add for each element.
    scale = widen(scale) if weight is None else widen(scale) * widen(weight)
    shift = -widen(centre) * scale
    return affine(widen(input), scale, shift if bias is None else shift + widen(bias), sizes, input.dtype)


def by_layer(
    input: Tensor, normalized_shape: Sequence[int], weight: Tensor | None, bias: Tensor | None, eps: float
) -> Standardized:
    """Standardise over the last axes."""
    axes = trailing_axes(input, normalized_shape)
    sizes = tuple(normalized_shape)
    check_operands(input, sizes, weight=weight, bias=bias)
    standard, centre, variance = Standardize(axes, float(eps))(widen(input))
    return Standardized(affine(standard, weight, bias, sizes, input.dtype), centre, variance)


def by_group(input: Tensor, groups: int, weight: Tensor | None, bias: Tensor | None, eps: float) -> Standardized:
    """Standardise each sample within groups of channels."""
    per_channel(input, weight=weight, bias=bias)
    x = grouped(widen(input), groups)
    standard, centre, variance = Standardize(tuple(range(2, x.ndim)), float(eps))(x)
    output = affine(standard, weight, bias, (*x._spec.shape[1:3], *[1] * (x.ndim - 3)), input.dtype)
    return Standardized(owned(reshape(output, input._spec.shape)), centre, variance)


def update_running(
    running_mean: Tensor | None,
    running_var: Tensor | None,
    centre: Tensor,
    variance: Tensor,
    count: Dim | Tensor,
    momentum: float | Tensor,
) -> None:
    """Move the running statistics towards those of `count` values. Call it with gradients off."""
    if running_mean is not None:
        _move_towards(running_mean, centre, momentum)
    if running_var is not None:
        _move_towards(running_var, variance * (cast(count, variance.dtype) / (count - 1)), momentum)


def inverse_deviation(variance: Tensor, eps: float) -> Tensor:
    """Return what standardising multiplies by."""
    return 1 / sqrt(widen(variance) + eps)


def grouped(x: Tensor, groups: int) -> Tensor:
    """Return `(batch, channels, ...)` as `(batch, groups, channels in a group, ...)`."""
    shape = x._spec.shape
    if groups < 1 or shape[1] % groups != 0:
        raise ShapeError(f"input {shape} has {shape[1]} channels, which do not divide into {groups} groups")
    return reshape(x, (shape[0], groups, shape[1] // groups, *shape[2:]))


def batch_axes(input: Tensor) -> tuple[int, ...]:
    """Return all the axes but that of the channels."""
    return 0, *range(2, input.ndim)


def batch_size(input: Tensor) -> Dim:
    """Return how many values each channel has."""
    return math.prod((*input._spec.shape[:1], *input._spec.shape[2:]))


def per_channel(input: Tensor, **tensors: Tensor | None) -> Shape:
    """Return the shape in which `tensors` broadcast to `input`, having checked that each has a value per channel."""
    shape = input._spec.shape
    if len(shape) < 2:
        raise ShapeError(f"input must be (batch, channels, ...), but is {shape}")
    check_operands(input, shape[1:2], **tensors)
    return shape[1], *[1] * (len(shape) - 2)


def trailing_axes(input: Tensor, normalized_shape: Sequence[int]) -> tuple[int, ...]:
    """Return the last axes of `input`, which must have `normalized_shape`."""
    if not isinstance(normalized_shape, tuple | list):
        raise ArgumentTypeError(f"normalized_shape must be a tuple of ints, but got {normalized_shape!r}")
    shape, sizes = input._spec.shape, tuple(normalized_shape)
    if not sizes or shape[-len(sizes) :] != sizes:
        raise ShapeError(f"normalized_shape {sizes} must be the last one or more sizes of input {shape}")
    return tuple(range(len(shape) - len(sizes), len(shape)))


def check_operands(input: Tensor, sizes: Shape, **tensors: Tensor | None) -> None:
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


def affine(x: Tensor, weight: Tensor | None, bias: Tensor | None, sizes: Shape, dtype: dtypes.DType) -> Tensor:
    """Return `x * weight + bias` as `dtype`, with both broadcast from `sizes`."""
    if weight is not None and bias is not None and weight.dtype is bias.dtype is x.dtype:
        sizes = *[1] * (x.ndim - len(sizes)), *sizes
        return cast(Affine()(x, _shaped(weight, sizes), _shaped(bias, sizes)), dtype)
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
