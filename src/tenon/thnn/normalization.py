"""Batch normalisation. `save_std` holds the inverse of the deviation."""

from __future__ import annotations

from typing import Any

from tenon.core.tensor import Tensor
from tenon.ops import standardizing
from tenon.ops.norm_passes import batch_norm_gradients
from tenon.thnn.vocabulary import kernel


def _normalize(
    input: Tensor, weight: Tensor | None, bias: Tensor | None, running_mean: Tensor | None, running_var: Tensor | None,
    train: bool, momentum: float, eps: float,
) -> Any:  # fmt: skip
    if not train:
        return standardizing.by_running(input, weight, bias, running_mean, running_var, eps), None, None
    result = standardizing.by_batch(input, weight, bias, running_mean, running_var, momentum, eps)
    return result.output, *result.statistics(eps, input._spec.shape[1:2], input.dtype)


def _gradients(
    input: Tensor, gradOutput: Tensor, weight: Tensor | None, running_mean: Tensor | None, running_var: Tensor | None,
    save_mean: Tensor | None, save_std: Tensor | None, train: bool, eps: float,
) -> Any:  # fmt: skip
    if train:
        standardizing.per_channel(input, save_mean=save_mean, save_std=save_std)
        return batch_norm_gradients(gradOutput, input, weight, save_mean, save_std, True)
    standardizing.per_channel(input, running_mean=running_mean, running_var=running_var)
    scale = None if running_var is None else standardizing.inverse_deviation(running_var, eps)
    return batch_norm_gradients(gradOutput, input, weight, running_mean, scale, False)


kernel(
    "BatchNormalization", "each channel standardised by the batch's statistics, or by the running ones",
    updateOutput=(
        "input >output weight? bias? =running_mean? =running_var? >save_mean? >save_std? train momentum eps",
        _normalize,
    ),
    backward=(
        "input gradOutput >gradInput? +gradWeight? +gradBias? weight? running_mean? running_var? save_mean? save_std? "
        "train scale eps",
        _gradients,
    ),
)  # fmt: skip
