"""The normalisations. A flag that lets cuDNN run one has no effect on its mathematics."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

from tenon.aten.vocabulary import aten, same
from tenon.core import dtypes
from tenon.core.errors import ShapeError
from tenon.core.tensor import Tensor
from tenon.ops import norm_passes, normalization, standardizing
from tenon.ops.norm_passes import Gradients
from tenon.prims.creation import full
from tenon.prims.pointwise import cast

_Maybe: TypeAlias = Tensor | None
_Pair: TypeAlias = tuple[Tensor, Tensor]
_Saved: TypeAlias = tuple[Tensor, Tensor, Tensor]

same("rms_norm")


@aten(exposed=True)
def batch_norm(
    input: Tensor,
    weight: _Maybe,
    bias: _Maybe,
    running_mean: _Maybe,
    running_var: _Maybe,
    training: bool,
    momentum: float,
    eps: float,
    cudnn_enabled: bool,
) -> Tensor:
    """Standardise each channel by the statistics of the batch, or unless `training` by the running ones."""
    return native_batch_norm(input, weight, bias, running_mean, running_var, training, momentum, eps)[0]


@aten(out=["out", "save_mean", "save_invstd"], exposed=True)
def native_batch_norm(
    input: Tensor,
    weight: _Maybe,
    bias: _Maybe,
    running_mean: _Maybe,
    running_var: _Maybe,
    training: bool,
    momentum: float,
    eps: float,
) -> _Saved:
    """Return `batch_norm`, and the batch's mean and inverse deviation, which are empty unless `training`."""
    dtype = _saved_dtype(input, weight, bias, running_mean)
    if not training:
        output = standardizing.by_running(input, weight, bias, running_mean, running_var, eps)
        return output, full((0,), 0, dtype), full((0,), 0, dtype)
    result = standardizing.by_batch(input, weight, bias, running_mean, running_var, momentum, eps)
    return result.output, *result.statistics(eps, input._spec.shape[1:2], dtype)


@aten()
def native_batch_norm_backward(
    grad_out: Tensor,
    input: Tensor,
    weight: _Maybe,
    running_mean: _Maybe,
    running_var: _Maybe,
    save_mean: _Maybe,
    save_invstd: _Maybe,
    train: bool,
    eps: float,
    output_mask: Sequence[bool],
) -> tuple[_Maybe, ...]:
    """Return those gradients of `batch_norm`, by its input, weight and bias, that `output_mask` asks for."""
    if not train:
        save_mean = running_mean
        save_invstd = None if running_var is None else standardizing.inverse_deviation(running_var, eps)
    return _masked(
        norm_passes.batch_norm_gradients(grad_out, input, weight, save_mean, save_invstd, train), output_mask
    )


@aten(exposed=True)
def miopen_batch_norm(
    input: Tensor,
    weight: Tensor,
    bias: _Maybe,
    running_mean: _Maybe,
    running_var: _Maybe,
    training: bool,
    exponential_average_factor: float,
    epsilon: float,
) -> _Saved:
    """Return `native_batch_norm`."""
    return native_batch_norm(
        input, weight, bias, running_mean, running_var, training, exponential_average_factor, epsilon
    )


@aten()
def miopen_batch_norm_backward(
    input: Tensor,
    grad_output: Tensor,
    weight: Tensor,
    running_mean: _Maybe,
    running_var: _Maybe,
    save_mean: _Maybe,
    save_var: _Maybe,
    epsilon: float,
) -> Gradients:
    """Return the gradients of `batch_norm` in training. `save_var` is the saved inverse deviation."""
    return norm_passes.batch_norm_gradients(grad_output, input, weight, save_mean, save_var, True)


@aten(exposed=True)
def cudnn_batch_norm(
    input: Tensor,
    weight: Tensor,
    bias: _Maybe,
    running_mean: _Maybe,
    running_var: _Maybe,
    training: bool,
    exponential_average_factor: float,
    epsilon: float,
) -> tuple[Tensor, ...]:
    """Return `native_batch_norm`, and an empty workspace."""
    results = native_batch_norm(
        input, weight, bias, running_mean, running_var, training, exponential_average_factor, epsilon
    )
    return *results, full((0,), 0, dtypes.uint8)


@aten()
def cudnn_batch_norm_backward(
    input: Tensor,
    grad_output: Tensor,
    weight: Tensor,
    running_mean: _Maybe,
    running_var: _Maybe,
    save_mean: _Maybe,
    save_var: _Maybe,
    epsilon: float,
    reserveSpace: _Maybe = None,
) -> Gradients:
    """Return `miopen_batch_norm_backward`, which needs no workspace."""
    return norm_passes.batch_norm_gradients(grad_output, input, weight, save_mean, save_var, True)


@aten(exposed=True)
def batch_norm_update_stats(input: Tensor, running_mean: _Maybe, running_var: _Maybe, momentum: float) -> _Pair:
    """Return the mean and biased variance of each channel, and move the running ones towards them."""
    centre, variance = norm_passes.batch_statistics(input, running_mean, running_var, momentum)
    dtype = _saved_dtype(input, running_mean, running_var)
    return cast(centre, dtype), cast(variance, dtype)


@aten(exposed=True)
def batch_norm_stats(input: Tensor, eps: float) -> _Pair:
    """Return the mean and inverse deviation of each channel."""
    centre, variance = norm_passes.batch_statistics(input)
    return centre, standardizing.inverse_deviation(variance, eps)


@aten(out=True, exposed=True)
def batch_norm_elemt(input: Tensor, weight: _Maybe, bias: _Maybe, mean: Tensor, invstd: Tensor, eps: float) -> Tensor:
    """Return `(input - mean) * invstd * weight + bias` for each channel. `eps` is already in `invstd`."""
    return standardizing.by_statistics(input, weight, bias, mean, invstd)


@aten(exposed=True)
def batch_norm_gather_stats(
    input: Tensor,
    mean: Tensor,
    invstd: Tensor,
    running_mean: _Maybe,
    running_var: _Maybe,
    momentum: float,
    eps: float,
    count: int,
) -> _Pair:
    """Return `batch_norm_gather_stats_with_counts` for parts that each have `count` values of a channel."""
    counts = full(mean._spec.shape[:1], count, dtypes.int64)
    return norm_passes.pooled_statistics(input, mean, invstd, counts, running_mean, running_var, momentum, eps)


@aten(exposed=True)
def batch_norm_gather_stats_with_counts(
    input: Tensor,
    mean: Tensor,
    invstd: Tensor,
    running_mean: _Maybe,
    running_var: _Maybe,
    momentum: float,
    eps: float,
    counts: Tensor,
) -> _Pair:
    """Return the `batch_norm_stats` of a batch from those of its parts, and update the running statistics."""
    return norm_passes.pooled_statistics(input, mean, invstd, counts, running_mean, running_var, momentum, eps)


@aten(exposed=True)
def batch_norm_backward_reduce(
    grad_out: Tensor,
    input: Tensor,
    mean: Tensor,
    invstd: Tensor,
    weight: _Maybe,
    input_g: bool,
    weight_g: bool,
    bias_g: bool,
) -> tuple[_Maybe, ...]:
    """Return the two sums that `batch_norm_backward_elemt` takes, and the gradients by the weight and the bias."""
    level, along, by_weight = norm_passes.gradient_sums(grad_out, input, mean, invstd)
    dtype = level.dtype if weight is None else weight.dtype
    results = level, along, cast(by_weight, dtype), cast(level.clone(), dtype)
    return _masked(results, (input_g, input_g, weight_g, bias_g))


@aten(exposed=True)
def batch_norm_backward_elemt(
    grad_out: Tensor,
    input: Tensor,
    mean: Tensor,
    invstd: Tensor,
    weight: _Maybe,
    sum_dy: Tensor,
    sum_dy_xmu: Tensor,
    count: Tensor,
) -> Tensor:
    """Return the gradient by one part of a batch, from the sums over all parts and the `count` of each."""
    return norm_passes.gradient_from_sums(grad_out, input, weight, mean, invstd, (sum_dy, sum_dy_xmu), count)


@aten(exposed=True)
def instance_norm(
    input: Tensor,
    weight: _Maybe,
    bias: _Maybe,
    running_mean: _Maybe,
    running_var: _Maybe,
    use_input_stats: bool,
    momentum: float,
    eps: float,
    cudnn_enabled: bool,
) -> Tensor:
    """Standardise each channel of each sample."""
    return normalization.instance_norm(input, running_mean, running_var, weight, bias, use_input_stats, momentum, eps)


@aten(exposed=True)
def layer_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: _Maybe = None,
    bias: _Maybe = None,
    eps: float = 1e-5,
    cudnn_enable: bool = True,
) -> Tensor:
    """Standardise over the last axes."""
    return normalization.layer_norm(input, normalized_shape, weight, bias, eps)


@aten(exposed=True)
def native_layer_norm(
    input: Tensor, normalized_shape: Sequence[int], weight: _Maybe, bias: _Maybe, eps: float
) -> _Saved:
    """Return `layer_norm`, and its mean and inverse deviation, which keep the reduced axes."""
    result = standardizing.by_layer(input, normalized_shape, weight, bias, eps)
    return result.output, *result.statistics(eps, result.centre._spec.shape, _saved_dtype(input, weight, bias))


@aten()
def native_layer_norm_backward(
    grad_out: Tensor,
    input: Tensor,
    normalized_shape: Sequence[int],
    mean: Tensor,
    rstd: Tensor,
    weight: _Maybe,
    bias: _Maybe,
    output_mask: Sequence[bool],
) -> tuple[_Maybe, ...]:
    """Return those gradients of `layer_norm`, by its input, weight and bias, that `output_mask` asks for."""
    return _masked(norm_passes.layer_norm_gradients(grad_out, input, normalized_shape, weight, mean, rstd), output_mask)


@aten(exposed=True)
def group_norm(
    input: Tensor,
    num_groups: int,
    weight: _Maybe = None,
    bias: _Maybe = None,
    eps: float = 1e-5,
    cudnn_enabled: bool = True,
) -> Tensor:
    """Standardise each sample within groups of channels."""
    return standardizing.by_group(input, num_groups, weight, bias, eps).output


@aten(exposed=True)
def native_group_norm(
    input: Tensor, weight: _Maybe, bias: _Maybe, N: int, C: int, HxW: int, group: int, eps: float
) -> _Saved:
    """Return `group_norm` of an input that is taken as `(N, C, HxW)`, and each group's mean and inverse deviation."""
    result = standardizing.by_group(input.reshape(N, C, HxW), group, weight, bias, eps)
    saved = result.statistics(eps, (N, group), _saved_dtype(input, weight, bias))
    return result.output.reshape(input.shape), *saved


@aten()
def native_group_norm_backward(
    grad_out: Tensor,
    input: Tensor,
    mean: Tensor,
    rstd: Tensor,
    weight: _Maybe,
    N: int,
    C: int,
    HxW: int,
    group: int,
    output_mask: Sequence[bool],
) -> tuple[_Maybe, ...]:
    """Return those gradients of `group_norm`, by its input, weight and bias, that `output_mask` asks for."""
    grad, x = grad_out.reshape(N, C, HxW), input.reshape(N, C, HxW)
    by_input, *others = norm_passes.group_norm_gradients(grad, x, group, weight, mean, rstd)
    return _masked((by_input.reshape(input.shape), *others), output_mask)


def _saved_dtype(input: Tensor, *parameters: _Maybe) -> dtypes.DType:
    """Statistics have the dtype of the parameters, which may be wider than that of a 16-bit input."""
    return next((x for x in parameters if x is not None), input).dtype


def _masked(results: Sequence[Tensor], mask: Sequence[bool]) -> tuple[_Maybe, ...]:
    if len(mask) != len(results):
        raise ShapeError(f"output_mask must hold {len(results)} flags, but is {mask}")
    return tuple(result if is_wanted else None for result, is_wanted in zip(results, mask, strict=True))
