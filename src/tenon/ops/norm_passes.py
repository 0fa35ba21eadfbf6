"""The explicit backward passes of the normalisations, and batch normalisation in parts, for a batch that is shared out.

`centre` is a mean and `scale` an inverse deviation, as the forward passes save them.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TypeAlias

from tenon.autograd.modes import no_grad
from tenon.core import dtypes
from tenon.core.dims import Shape
from tenon.core.errors import OperationError, ShapeError
from tenon.core.tensor import Tensor
from tenon.ops.arguments import owned
from tenon.ops.standardizing import (
    batch_axes,
    batch_size,
    check_operands,
    grouped,
    inverse_deviation,
    per_channel,
    trailing_axes,
    update_running,
)
from tenon.prims.arithmetic import where, widen
from tenon.prims.creation import copy
from tenon.prims.normalization import Standardize, StandardizeGrad, standardize_slope
from tenon.prims.pointwise import cast
from tenon.prims.reduction import Total, sum_to
from tenon.prims.views import reshape

Gradients: TypeAlias = tuple[Tensor, Tensor, Tensor]
"""By the input, the weight and the bias."""


def batch_norm_gradients(
    grad: Tensor, input: Tensor, weight: Tensor | None, centre: Tensor | None, scale: Tensor | None, training: bool
) -> Gradients:
    """Return the gradients of `batch_norm`. Unless `training`, the statistics did not depend on the input."""
    if centre is None or scale is None:
        raise OperationError(f"the {'saved' if training else 'running'} mean and variance are needed")
    sizes = per_channel(input, weight=weight, mean=centre, invstd=scale)
    check_operands(input, input._spec.shape, grad_output=grad)
    gradients = _gradients(grad, input, weight, centre, scale, batch_axes(input), sizes, training)
    return _shaped_like(gradients, input, weight, sizes[:1])


def layer_norm_gradients(
    grad: Tensor, input: Tensor, normalized_shape: Sequence[int], weight: Tensor | None, centre: Tensor, scale: Tensor
) -> Gradients:
    """Return the gradients of `layer_norm`."""
    axes, sizes = trailing_axes(input, normalized_shape), tuple(normalized_shape)
    check_operands(input, sizes, weight=weight)
    check_operands(input, input._spec.shape, grad_output=grad)
    return _shaped_like(_gradients(grad, input, weight, centre, scale, axes, sizes), input, weight, sizes)


def group_norm_gradients(
    grad: Tensor, input: Tensor, groups: int, weight: Tensor | None, centre: Tensor, scale: Tensor
) -> Gradients:
    """Return the gradients of `group_norm`."""
    channels, *ones = per_channel(input, weight=weight)
    check_operands(input, input._spec.shape, grad_output=grad)
    x = grouped(input, groups)
    axes, sizes = tuple(range(2, x.ndim)), (*x._spec.shape[1:3], *ones)
    gradients = _gradients(grouped(grad, groups), x, weight, centre, scale, axes, sizes)
    return _shaped_like(gradients, input, weight, (channels,))


def batch_statistics(
    input: Tensor, running_mean: Tensor | None = None, running_var: Tensor | None = None, momentum: float = 0.0
) -> tuple[Tensor, Tensor]:
    """Return the mean and biased variance of each channel, and move the running ones towards them."""
    sizes = per_channel(input, running_mean=running_mean, running_var=running_var)
    if input.numel() == 0:
        raise ShapeError(f"input {input._spec.shape} has no elements")
    with no_grad():
        _, centre, variance = Standardize(batch_axes(input), 1.0)(widen(input))
        update_running(running_mean, running_var, centre, variance, batch_size(input), momentum)
    return copy(reshape(centre, sizes[:1])), copy(reshape(variance, sizes[:1]))


def pooled_statistics(
    input: Tensor,
    centres: Tensor,
    scales: Tensor,
    counts: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    momentum: float,
    eps: float,
) -> tuple[Tensor, Tensor]:
    """Return a batch's statistics from those of its parts `(parts, channels)`, and update the running ones."""
    channels, *_ = per_channel(input, running_mean=running_mean, running_var=running_var)
    check_operands(input, (counts.numel(), channels), mean=centres, invstd=scales)
    with no_grad():
        centres, scales, total = widen(centres), widen(scales), Total((0,))
        counts = reshape(cast(counts, centres.dtype), (counts.numel(), 1))
        count, is_empty = total(counts), counts == 0
        centre = total(where(is_empty, 0, centres * counts)) / count
        spreads = 1 / (scales * scales) - eps + (centres - centre) * (centres - centre)
        variance = total(where(is_empty, 0, spreads * counts)) / count
        update_running(running_mean, running_var, centre, variance, count, momentum)
        return centre, inverse_deviation(variance, eps)


def gradient_sums(grad: Tensor, input: Tensor, centre: Tensor, scale: Tensor) -> Gradients:
    """Return each channel's sums of `grad`, of `grad * (input - centre)`, and of that times `scale`."""
    sizes = per_channel(input, mean=centre, invstd=scale)
    check_operands(input, input._spec.shape, grad_output=grad)
    total = Total(batch_axes(input))
    along = total(widen(grad) * (widen(input) - reshape(centre, sizes)))
    return total(widen(grad)), along, along * scale


def gradient_from_sums(
    grad: Tensor,
    input: Tensor,
    weight: Tensor | None,
    centre: Tensor,
    scale: Tensor,
    sums: tuple[Tensor, Tensor],
    counts: Tensor,
) -> Tensor:
    """Return the gradient of `batch_norm` by a part of its input, from the first two `gradient_sums` of all parts."""
    sizes = per_channel(input, weight=weight, mean=centre, invstd=scale, sum_dy=sums[0], sum_dy_xmu=sums[1])
    check_operands(input, input._spec.shape, grad_output=grad)
    centre, scale, level, along = (reshape(widen(x), sizes) for x in (centre, scale, *sums))
    count = Total(tuple(range(counts.ndim)))(cast(counts, scale.dtype))
    factor = scale if weight is None else scale * reshape(weight, sizes)
    standard = (widen(input) - centre) * scale
    return cast(standardize_slope(widen(grad), standard, level / count, along * scale / count, factor), input.dtype)


def _gradients(
    grad: Tensor,
    x: Tensor,
    weight: Tensor | None,
    centre: Tensor,
    scale: Tensor,
    axes: tuple[int, ...],
    sizes: Shape,
    training: bool = True,
) -> Gradients:
    """The statistics were taken along `axes`, and the weight broadcasts from `sizes`."""
    kept = tuple(1 if axis in axes else size for axis, size in enumerate(x._spec.shape))
    if not centre.numel() == scale.numel() == math.prod(kept):
        shapes = f"{centre._spec.shape} and {scale._spec.shape}"
        raise ShapeError(f"the saved statistics must have {math.prod(kept)} elements each, but are {shapes}")
    dtype = dtypes.widened(x.dtype)
    grad, centre, scale = cast(grad, dtype), reshape(cast(centre, dtype), kept), reshape(cast(scale, dtype), kept)
    standard = (widen(x) - centre) * scale
    inner = grad if weight is None else grad * reshape(widen(weight), sizes)
    by_input = StandardizeGrad(axes, 0.0)(inner, standard, 1 / (scale * scale)) if training else inner * scale
    return by_input, sum_to(grad * standard, sizes), copy(sum_to(grad, sizes))


def _shaped_like(gradients: Gradients, input: Tensor, weight: Tensor | None, sizes: Shape) -> Gradients:
    dtype = (input if weight is None else weight).dtype
    by_weight, by_bias = (owned(reshape(cast(x, dtype), sizes)) for x in gradients[1:])
    return owned(reshape(cast(gradients[0], input.dtype), input._spec.shape)), by_weight, by_bias
