"""Losses of a score for each class. `reduction` is `"mean"`, `"sum"`, or `"none"` for the loss of each sample.

`size_average` and `reduce` are an older way to say the same, and take precedence.
"""

from __future__ import annotations

import math

from tenon.core import dtypes
from tenon.core.dims import Shape
from tenon.core.errors import ArgumentError, DTypeError, OperationError, RangeError, ShapeError, UnsupportedError
from tenon.core.promotion import result_type
from tenon.core.tensor import Tensor
from tenon.ops.arguments import as_int
from tenon.ops.linear import linear
from tenon.ops.loss_rules import check_floating, chosen_reduction, reduced, unreduced
from tenon.ops.registry import functional
from tenon.prims.arithmetic import where, widen
from tenon.prims.class_losses import CountedMean, Labels, Pick, PickGrad
from tenon.prims.indexing import CheckIndex, Take
from tenon.prims.normalization import CrossEntropy
from tenon.prims.pointwise import cast
from tenon.prims.reduction import Sum
from tenon.prims.softmax import LogSoftmax
from tenon.prims.views import reshape


@functional()
def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """Return `-log_softmax(input)` at each `target`, for logits `(classes,)` or `(batch, classes, ...)`.

    `target` holds classes and lacks the class axis, or holds probabilities and has the shape of `input`. `weight`
    scales each class. For classes, the mean divides by the total weight of the targets that are not `ignore_index`.
    `label_smoothing` is the fraction of each target that is spread evenly over all classes.
    """
    axis, reduction = _class_axis(input, weight), chosen_reduction(size_average, reduce, reduction)
    if not 0 <= label_smoothing <= 1:
        raise OperationError(f"label_smoothing must be between 0 and 1, but got {label_smoothing}")
    x, classes = widen(input), input._spec.shape[axis]
    if target._spec.shape == input._spec.shape:
        if not target.dtype.is_floating_point:
            raise DTypeError(f"a target of the shape of input holds probabilities, but this one is {target.dtype}")
        if ignore_index >= 0:
            raise OperationError("ignore_index needs a target of classes, not of probabilities")
        shares = widen(target)
        if label_smoothing != 0:
            shares = shares * (1 - label_smoothing) + label_smoothing / classes
        losses = _weighted_total(-LogSoftmax(axis)(x) * shares, weight, axis)
        return reduced(losses, reduction, result_type(input, target), _without(input._spec.shape, axis))

    labels, is_counted = _labels(input, target, axis, ignore_index)
    losses = CrossEntropy(axis)(x, labels)[0]
    if reduction == "mean" and weight is None and label_smoothing == 0:
        return cast(CountedMean()(losses, is_counted), input.dtype)
    losses, counts = _weigh(losses, labels, is_counted, weight)
    if label_smoothing != 0:
        spread = where(is_counted, _weighted_total(-LogSoftmax(axis)(x), weight, axis), 0)
        losses = losses * (1 - label_smoothing) + spread * (label_smoothing / classes)
    return reduced(losses, reduction, input.dtype, _without(input._spec.shape, axis), counts)


@functional()
def linear_cross_entropy(
    input: Tensor,
    linear_weight: Tensor,
    target: Tensor,
    *,
    linear_bias: Tensor | None = None,
    weight: Tensor | None = None,
    reduction: str = "mean",
    ignore_index: int | None = None,
    label_smoothing: float = 0.0,
    options: None = None,
) -> Tensor:
    """Return `cross_entropy` of the logits that `linear_weight` `(classes, ..., features)` makes of `input`.

    `input` is `(features,)` or `(batch, features)`. `options`, which ask for the logits in chunks, are refused.
    """
    if options is not None:
        raise UnsupportedError("options are not supported: the logits are computed whole")
    if input.ndim not in (1, 2) or linear_weight.ndim < 2:
        raise ShapeError(
            f"input must be (features,) or (batch, features), and linear_weight (classes, ..., features), "
            f"but they are {input._spec.shape} and {linear_weight._spec.shape}"
        )
    sizes, features = linear_weight._spec.shape[:-1], linear_weight._spec.shape[-1]
    if len(sizes) > 1 and input.ndim == 1:
        raise ShapeError(f"linear_weight {linear_weight._spec.shape} needs an input of (batch, features)")
    if linear_bias is not None and linear_bias._spec.shape != sizes:
        raise ShapeError(f"linear_bias is {linear_bias._spec.shape}, but linear_weight needs {sizes}")
    shape, count = (*input._spec.shape[:-1], *sizes), math.prod(sizes)
    if ignore_index is not None and target._spec.shape == shape:
        raise OperationError("ignore_index needs a target of classes, not of probabilities")
    bias = None if linear_bias is None else reshape(linear_bias, (count,))
    logits = reshape(linear(input, reshape(linear_weight, (count, features)), bias), shape)
    ignored = -100 if ignore_index is None else ignore_index
    return cross_entropy(logits, target, weight, None, ignored, None, reduction, label_smoothing)


@functional()
def nll_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Return `-input` at each class in `target`: `cross_entropy` for an input that holds log-probabilities."""
    axis, reduction = _class_axis(input, weight), chosen_reduction(size_average, reduce, reduction)
    labels, is_counted = _labels(input, target, axis, ignore_index)
    losses = -widen(Pick(axis)(input, labels))
    if reduction == "mean" and weight is None:
        return cast(CountedMean()(losses, is_counted), input.dtype)
    losses, counts = _weigh(losses, labels, is_counted, weight)
    return reduced(losses, reduction, input.dtype, _without(input._spec.shape, axis), counts)


def nll_total_weight(input: Tensor, target: Tensor, weight: Tensor | None, ignore_index: int) -> Tensor:
    """Return what the mean of `nll_loss` divides by."""
    labels, is_counted = _labels(input, target, _class_axis(input, weight), ignore_index)
    _, counts = _weigh(widen(cast(is_counted, input.dtype)), labels, is_counted, weight)
    return reduced(counts.detach(), "sum", input.dtype)


def nll_loss_gradient(
    grad: Tensor, input: Tensor, target: Tensor, weight: Tensor | None, reduction: str, ignore_index: int, total: Tensor
) -> Tensor:
    """Return the gradient of `nll_loss` by its input, given the `total` weight."""
    axis, shape = _class_axis(input, weight), input._spec.shape
    labels, is_counted = _labels(input, target, axis, ignore_index)
    grad = reshape(unreduced(grad, reduction, _without(shape, axis), widen(total)), labels._spec.shape)
    scaled, _ = _weigh(-grad, labels, is_counted, weight)
    return PickGrad(axis, shape[axis])(cast(scaled, input.dtype), labels)


def _class_axis(input: Tensor, weight: Tensor | None) -> int:
    shape, dtype = input._spec
    if not shape:
        raise RangeError("input must be (classes,) or (batch, classes, ...), but has no dimensions")
    check_floating(dtype)
    axis = min(len(shape) - 1, 1)
    if weight is not None and weight._spec.shape != (shape[axis],):
        raise ShapeError(f"weight is {weight._spec.shape}, but input {shape} has {shape[axis]} classes")
    return axis


def _without(shape: Shape, axis: int) -> Shape:
    return shape[:axis] + shape[axis + 1 :]


def _labels(input: Tensor, target: Tensor, axis: int, ignore_index: int) -> tuple[Tensor, Tensor]:
    """Return the checked classes, with size 1 along `axis` and 0 where they are ignored, and which of them count."""
    shape, given = input._spec.shape, target._spec.shape
    expected = _without(shape, axis)
    if given != expected and (expected, given) != ((), (1,)):
        batches_differ = given[:1] != expected[:1] if expected else len(given) == 1
        error = ArgumentError if batches_differ else ShapeError
        raise error(f"target is {given}, but input {shape} needs classes of shape {expected}")
    if target.dtype not in (dtypes.int64, dtypes.uint8):
        raise DTypeError(f"target must hold classes of tenon.int64, but is {target.dtype}; convert it with .long()")
    sizes = (*shape[:axis], 1, *shape[axis + 1 :])
    labels, is_counted = Labels(sizes, as_int(ignore_index, "ignore_index"))(cast(target, dtypes.int64))
    return CheckIndex(shape[axis], "target {index} is out of bounds for {size} classes")(labels), is_counted


def _weigh(losses: Tensor, labels: Tensor, is_counted: Tensor, weight: Tensor | None) -> tuple[Tensor, Tensor]:
    """Return each loss times the weight of its label, and that weight. Both are 0 where the label does not count."""
    if weight is None:
        return where(is_counted, losses, 0), cast(is_counted, losses.dtype)
    if dtypes.widened(weight.dtype) is not losses.dtype:
        raise DTypeError(f"weight is {weight.dtype}, but must have the dtype of input")
    weights = where(is_counted, Take(0)(widen(weight), labels), 0)
    return where(is_counted, losses, 0) * weights, weights


def _weighted_total(terms: Tensor, weight: Tensor | None, axis: int) -> Tensor:
    if weight is not None:
        terms = terms * reshape(widen(weight), (*weight.shape, *[1] * (terms.ndim - 1 - axis)))
    return Sum((axis,))(terms)
