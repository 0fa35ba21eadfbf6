"""Loss layers. Those named `...Output` ignore the gradient that reaches them, and emit their own."""

from __future__ import annotations

import math
from typing import Literal

from tenon.core import dtypes
from tenon.core.tensor import Tensor
from tenon.mx.adapting import Open, expect_shape, ops, with_gradient
from tenon.mx.base import MXNetError
from tenon.mx.registry import mxnet_operator
from tenon.prims.arithmetic import where
from tenon.prims.creation import positions
from tenon.prims.pointwise import cast
from tenon.prims.views import reshape


@mxnet_operator("SoftmaxOutput", "Softmax", own_dtype=["label"], keeps_shape=True)
def softmax_output(
    data: Tensor,
    label: Tensor | None,
    *,
    grad_scale: float = 1,
    ignore_label: float = -1,
    multi_output: bool = False,
    use_ignore: bool = False,
    preserve_shape: bool = False,
    normalization: Literal["null", "batch", "valid"] = "null",
    out_grad: bool = False,
    smooth_alpha: float = 0,
) -> Tensor:
    """Return the softmax, whose gradient is that of the cross entropy with `label`: classes, or probabilities.

    The classes lie along axis 1 with `multi_output`, along the last with `preserve_shape`, and else along all but the
    first. `normalization` divides the gradient by the number of rows, or of labels that are not `ignore_label`.
    """
    shape = tuple(data.shape)
    if multi_output and len(shape) < 2:
        raise MXNetError(f"multi_output needs data of two axes or more, but it is {shape}")
    first, last = (1, 2) if multi_output else (len(shape) - 1 if preserve_shape else 1, len(shape))
    rows, classes, places = (math.prod(part) for part in (shape[:first], shape[first:last], shape[last:]))
    grid = (rows, classes, places) if multi_output else (rows, classes)
    is_soft = label is not None and not isinstance(label, Open) and label.shape == shape
    if not is_soft:
        usual = (rows, places)[: len(shape) - 1] if multi_output else shape[:-1] or (1,)
        fits = label is not None and not isinstance(label, Open) and label.numel() == rows * places
        label = label if fits else expect_shape("label", label, usual)

    def gradient(grad: Tensor, output: Tensor, label: Tensor) -> Tensor:
        if is_soft:
            return (output - cast(label, output.dtype)) * (grad * grad_scale if out_grad else grad_scale)
        chosen = cast(reshape(label, (rows, 1, *grid[2:])), dtypes.int64)
        is_chosen, is_valid = positions(grid, 1) == chosen, chosen != int(ignore_label)
        smoothing = 0 if multi_output else smooth_alpha
        error = reshape(output, grid) - where(
            is_chosen, cast(1 - smoothing, output.dtype), smoothing / max(classes - 1, 1)
        )
        if use_ignore:
            error = where(is_valid, error, 0)
        if normalization == "valid":
            error = error * (grad_scale / cast(ops.clamp_min(ops.sum(is_valid), 1), output.dtype))
        else:
            error = error * (grad_scale / (places * (rows if normalization == "batch" else 1)))
        return reshape(error, shape) * grad if out_grad else reshape(error, shape)

    output = reshape(ops.softmax(reshape(data, grid), 1), shape)
    return with_gradient(output, [data], gradient, output, label)


@mxnet_operator("smooth_l1", keeps_shape=True)
def smooth_l1(data: Tensor, *, scalar: float = 1) -> Tensor:
    """Return `(scalar * data) ** 2 / 2` within `1 / scalar ** 2` of zero, and the tangent lines beyond."""
    beta = 1 / scalar**2 if scalar else math.inf
    return ops.smooth_l1_loss(data, ops.zeros_like(data), reduction="none", beta=beta)
