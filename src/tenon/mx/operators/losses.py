"""Loss layers. Those named `...Output` ignore the gradient that reaches them, and emit their own."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Literal

from tenon.core import dtypes
from tenon.core.dims import Dim, Shape
from tenon.core.tensor import Tensor
from tenon.mx.adapting import Open, expect_shape, ops, overwrite, with_gradient
from tenon.mx.base import MXNetError
from tenon.mx.modes import is_training
from tenon.mx.registry import mxnet_operator
from tenon.prims.arithmetic import where
from tenon.prims.creation import full, positions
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
        label = _expect_label(label, usual, rows * places)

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


@mxnet_operator("LinearRegressionOutput", keeps_shape=True)
def linear_regression_output(data: Tensor, label: Tensor | None, *, grad_scale: float = 1) -> Tensor:
    """Return `data`, whose gradient is `data - label` over the number of outputs of a sample."""
    return _regression(data, data, label, grad_scale)


@mxnet_operator("LogisticRegressionOutput", keeps_shape=True)
def logistic_regression_output(data: Tensor, label: Tensor | None, *, grad_scale: float = 1) -> Tensor:
    """Return the sigmoid, whose gradient is that of the cross entropy over the number of outputs of a sample."""
    return _regression(data, ops.sigmoid(data), label, grad_scale)


@mxnet_operator("MAERegressionOutput", keeps_shape=True)
def mae_regression_output(data: Tensor, label: Tensor | None, *, grad_scale: float = 1) -> Tensor:
    """Return `data`, whose gradient is the sign of `data - label` over the number of outputs of a sample."""
    return _regression(data, data, label, grad_scale, lambda error: where(error > 0, cast(1, error.dtype), -1))


def _regression(
    data: Tensor, output: Tensor, label: Tensor | None, scale: float, slope: Callable[[Tensor], Tensor] = lambda x: x
) -> Tensor:
    shape = tuple(data.shape)
    label = _expect_label(label, shape[:1] if shape[1:] == (1,) else shape, data.numel())

    def gradient(grad: Tensor, output: Tensor, label: Tensor) -> Tensor:
        return slope(output - reshape(label, shape)) * (scale / math.prod(shape[1:]))

    return with_gradient(output, [data], gradient, output, label)


def _expect_label(label: Tensor | None, usual: Shape, count: Dim) -> Tensor | None:
    """A label may have any shape with the right number of elements."""
    fits = label is not None and not isinstance(label, Open) and label.numel() == count
    return label if fits else expect_shape("label", label, usual)


@mxnet_operator("SVMOutput", keeps_shape=True)
def svm_output(
    data: Tensor,
    label: Tensor | None,
    *,
    margin: float = 1,
    regularization_coefficient: float = 1,
    use_linear: bool = False,
) -> Tensor:
    """Return `data`, whose gradient is that of each class's hinge loss against the rest: squared, or `use_linear`."""
    rows = data.shape[0]

    def gradient(grad: Tensor, data: Tensor, label: Tensor) -> Tensor:
        scores = reshape(data, (rows, math.prod(data.shape[1:])))
        is_chosen = positions(scores.shape, 1) == cast(reshape(label, (rows, 1)), dtypes.int64)
        side = where(is_chosen, cast(-1, data.dtype), 1)
        shortfall = ops.relu(margin + side * scores)
        slope = ops.sign(shortfall) if use_linear else 2 * shortfall
        return reshape(side * slope * regularization_coefficient, data.shape)

    return with_gradient(data, [data], gradient, data, _expect_label(label, (rows,), rows))


@mxnet_operator("MakeLoss", keeps_shape=True)
def make_scaled_loss(
    data: Tensor,
    *,
    grad_scale: float = 1,
    valid_thresh: float = 0,
    normalization: Literal["null", "batch", "valid"] = "null",
) -> Tensor:
    """Return `data`, whose gradient is `grad_scale`: alone, over the batch, or over the count above `valid_thresh`."""

    def gradient(grad: Tensor, data: Tensor) -> Tensor:
        if normalization == "valid":
            return ops.full_like(data, grad_scale) / cast(ops.clamp_min(ops.sum(data > valid_thresh), 1), data.dtype)
        return ops.full_like(data, grad_scale / (data.shape[0] if normalization == "batch" else 1))

    return with_gradient(data, [data], gradient, data)


@mxnet_operator("make_loss", outputs=("loss",), keeps_shape=True)
def make_loss(data: Tensor) -> Tensor:
    """Return `data`, whose gradient is 1."""
    return with_gradient(data, [data], ops.ones_like)


@mxnet_operator(
    "IdentityAttachKLSparseReg",
    auxiliary=("moving_avg",),
    initializers={"moving_avg": '["zero", {}]'},
    keeps_shape=True,
)
def identity_attach_kl_sparse_reg(
    data: Tensor, moving_avg: Tensor, *, sparseness_target: float = 0.1, penalty: float = 1e-3, momentum: float = 0.9
) -> Tensor:
    """Return `data`, and add to its gradient a pull of each unit's moving average towards `sparseness_target`."""
    if data.ndim != 2:
        raise MXNetError(f"data must be (batch, units), but is {tuple(data.shape)}")
    moving_avg = expect_shape("moving_avg", moving_avg, data.shape[1:])
    average = moving_avg.detach() * momentum + ops.mean(data.detach(), 0) * (1 - momentum)
    if is_training():
        overwrite(moving_avg, average)

    def gradient(grad: Tensor, average: Tensor) -> Tensor:
        return grad + penalty * ((1 - sparseness_target) / (1 - average) - sparseness_target / average)

    return with_gradient(data, [data], gradient, average)


@mxnet_operator("softmax_cross_entropy")
def softmax_cross_entropy(data: Tensor, label: Tensor) -> Tensor:
    """Return the cross entropy of the scores `(batch, classes)` with the classes in `label`, summed over the batch."""
    if data.ndim != 2:
        raise MXNetError(f"data must be (batch, classes), but is {tuple(data.shape)}")
    return ops.cross_entropy(data, cast(expect_shape("label", label, data.shape[:1]), dtypes.int64), reduction="sum")


@mxnet_operator(
    "CTCLoss",
    "ctc_loss",
    "_contrib_CTCLoss",
    "_contrib_ctc_loss",
    only_if={
        "data_lengths": lambda use_data_lengths: use_data_lengths,
        "label_lengths": lambda use_label_lengths: use_label_lengths,
    },
    outputs=("output0",),
    stored_outputs=2,
    own_dtype=("label", "data_lengths", "label_lengths"),
)
def ctc_loss(
    data: Tensor,
    label: Tensor,
    data_lengths: Tensor | None,
    label_lengths: Tensor | None,
    *,
    use_data_lengths: bool = False,
    use_label_lengths: bool = False,
    blank_label: Literal["first", "last"] = "first",
) -> Tensor:
    """Return each sample's connectionist temporal classification loss, for the scores `(time, batch, classes)`.

    Without `label_lengths`, a row of `label` ends at its first 0 if the blank class is "first", and else at its first
    -1. A sample that is too short for its labels has no loss.
    """
    if data.ndim != 3 or label.ndim != 2:
        raise MXNetError(f"data {data.shape} must be (time, batch, classes), and label {label.shape} (batch, length)")
    time, batch, classes = data.shape
    blank, padding = (0, 0) if blank_label == "first" else (classes - 1, -1)
    steps = full((batch,), time, dtypes.int64) if data_lengths is None else data_lengths
    counts = ops.sum(ops.cumsum(label == padding, 1) == 0, 1) if label_lengths is None else label_lengths
    steps, counts = expect_shape("data_lengths", steps, (batch,)), expect_shape("label_lengths", counts, (batch,))
    label, steps, counts = (cast(each, dtypes.int64) for each in (label, steps, counts))
    return ops.ctc_loss(ops.log_softmax(data, 2), label, steps, counts, blank, "none", zero_infinity=True)
