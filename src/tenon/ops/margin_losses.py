"""Losses that ask one score or distance to beat another by a margin. They reduce as those of `losses` do."""

from __future__ import annotations

from collections.abc import Callable

from tenon.core import dtypes
from tenon.core.dims import Shape
from tenon.core.errors import ArgumentError, DTypeError, OperationError, RangeError, ShapeError
from tenon.core.promotion import result_type
from tenon.core.tensor import Tensor
from tenon.ops.arguments import owned
from tenon.ops.distance import pairwise_distance
from tenon.ops.loss_rules import aligned, check_floating, chosen_reduction, element_loss, reduced, unreduced
from tenon.ops.registry import functional
from tenon.prims.arithmetic import binary, inexact, where, widen
from tenon.prims.class_losses import MultiLabelMargin, MultiMargin, MultiMarginGrad
from tenon.prims.indexing import CheckIndex, Take
from tenon.prims.losses import Hinge, HingeEmbedding, LogitCrossEntropy, at_least
from tenon.prims.pointwise import cast, minimum, sqrt
from tenon.prims.reduction import Total
from tenon.prims.views import reshape

_LEAST_SQUARED_LENGTH = 1e-12


@functional()
def hinge_embedding_loss(
    input: Tensor,
    target: Tensor,
    margin: float = 1.0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Return `input` where `target` is 1, and `max(0, margin - input)` where it is -1."""
    reduction = chosen_reduction(size_average, reduce, reduction)
    signs = cast(target, dtypes.int8) if target.dtype is dtypes.uint8 else target.detach()  # There -1 is 255.
    return element_loss(HingeEmbedding(float(margin)), (input, signs), reduction, inexact(input.dtype))


@functional()
def margin_ranking_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Return `max(0, margin - target * (input1 - input2))`: a `target` of 1 says that `input1` should be larger."""
    _check_ranks(input1=input1, input2=input2, target=target)
    reduction, dtype = chosen_reduction(size_average, reduce, reduction), inexact(result_type(input1, input2, target))
    first, second = aligned((input1, input2), dtype)
    return element_loss(Hinge(float(margin)), (first - second, target), reduction, dtype)


@functional()
def cosine_embedding_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Return `1 - cosine` of each pair of rows where `target` is 1, and `max(0, cosine - margin)` where it is -1."""
    if target.ndim > 1 or not input1.ndim == input2.ndim == target.ndim + 1:
        shapes = ", ".join(str(x._spec.shape) for x in (input1, input2, target))
        raise ShapeError(f"needs two matrices and a vector of targets, or two vectors and one target, but got {shapes}")
    dtype = inexact(result_type(input1, input2))
    check_floating(dtype)
    a, b, total = widen(cast(input1, dtype)), widen(cast(input2, dtype)), Total((target.ndim,))
    cosine = total(a * b) / sqrt((total(a * a) + _LEAST_SQUARED_LENGTH) * (total(b * b) + _LEAST_SQUARED_LENGTH))
    losses = where(target == 1, 1 - cosine, where(target == -1, at_least(cosine - margin, 0), 0))
    return reduced(losses, chosen_reduction(size_average, reduce, reduction), dtype)


@functional()
def triplet_margin_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: float = 1.0,
    p: float = 2,
    eps: float = 1e-6,
    swap: bool = False,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Return `triplet_margin_with_distance_loss` under the `pairwise_distance` of `p` and `eps`."""
    return triplet_margin_with_distance_loss(
        anchor,
        positive,
        negative,
        distance_function=lambda a, b: pairwise_distance(a, b, p, eps),
        margin=margin,
        swap=swap,
        reduction=chosen_reduction(size_average, reduce, reduction),
    )


@functional()
def triplet_margin_with_distance_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    *,
    distance_function: Callable[[Tensor, Tensor], Tensor] | None = None,
    margin: float = 1.0,
    swap: bool = False,
    reduction: str = "mean",
) -> Tensor:
    """Return `max(0, margin + distance(anchor, positive) - distance(anchor, negative))`.

    With `swap`, the negative is measured from the nearer of the other two. The default is `pairwise_distance`.
    """
    if margin <= 0:
        raise ArgumentError(f"margin must be positive, but got {margin}")
    return triplet_loss(anchor, positive, negative, distance_function or pairwise_distance, margin, swap, reduction)


@functional()
def multi_margin_loss(
    input: Tensor,
    target: Tensor,
    p: int = 1,
    margin: float = 1.0,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Return the sum of `max(0, margin - input[target] + input[i]) ** p` over the other classes, over their number.

    `input` is `(classes,)` or `(batch, classes)`, `p` is 1 or 2, and `weight[target]` scales each sample.
    """
    x, labels, scale = _labelled(input, target, p, weight)
    losses = MultiMargin(int(p), float(margin))(x, labels) * scale
    shape = x._spec.shape[:1] if target.ndim else ()
    return reduced(losses, chosen_reduction(size_average, reduce, reduction), input.dtype, shape)


@functional()
def multilabel_margin_loss(
    input: Tensor, target: Tensor, size_average: bool | None = None, reduce: bool | None = None, reduction: str = "mean"
) -> Tensor:
    """Return the sum of `max(0, 1 - input[label] + input[other])` over labels and other classes, over the classes.

    `target` has the shape of `input`, `(classes,)` or `(batch, classes)`. Each row lists its labels up to a -1.
    """
    return multilabel_margin(input, target, chosen_reduction(size_average, reduce, reduction))[0]


@functional()
def multilabel_soft_margin_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Return the mean over the last axis of `binary_cross_entropy_with_logits`, times `weight`."""
    if input.ndim == 0:
        raise RangeError("input must be (..., classes), but has no dimensions")
    check_floating(input.dtype)
    dtype = result_type(input, target) if weight is None else result_type(input, target, weight)
    losses = LogitCrossEntropy()(*aligned((input, target), dtype))
    means = Total((input.ndim - 1,))(losses if weight is None else losses * widen(weight)) / input._spec.shape[-1]
    return reduced(means, chosen_reduction(size_average, reduce, reduction), dtype)


def triplet_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    distance: Callable[[Tensor, Tensor], Tensor],
    margin: float,
    swap: bool,
    reduction: str,
) -> Tensor:
    """Return `triplet_margin_with_distance_loss`, for a `margin` of any sign."""
    _check_ranks(anchor=anchor, positive=positive, negative=negative)
    near, far = distance(anchor, positive), distance(anchor, negative)
    if swap:
        far = binary(minimum, far, distance(positive, negative))
    losses = at_least(margin + near - far, 0)
    return reduced(widen(losses), reduction, losses.dtype)


def multi_margin_gradient(
    grad: Tensor, input: Tensor, target: Tensor, p: int, margin: float, weight: Tensor | None, reduction: str
) -> Tensor:
    """Return the gradient of `multi_margin_loss` by its input."""
    x, labels, scale = _labelled(input, target, p, weight)
    gradient = MultiMarginGrad(MultiMargin(int(p), float(margin)))(_per_row(grad, reduction, x) * scale, x, labels)
    return _like(input, gradient)


def multilabel_margin(input: Tensor, target: Tensor, reduction: str) -> tuple[Tensor, Tensor]:
    """Return `multilabel_margin_loss`, and a tensor like `input` that is 1 at each label and 0 elsewhere."""
    x, labels = _listed(input, target)
    losses, _, is_label = MultiLabelMargin()(x, labels)
    loss = reduced(losses / x._spec.shape[1], reduction, input.dtype, input._spec.shape[:-1])
    return loss, _like(input, is_label.detach())


def multilabel_margin_gradient(grad: Tensor, input: Tensor, target: Tensor, reduction: str) -> Tensor:
    """Return the gradient of `multilabel_margin_loss` by its input."""
    x, labels = _listed(input.detach(), target)
    _, slopes, _ = MultiLabelMargin()(x, labels)
    return _like(input, _per_row(grad, reduction, x) / x._spec.shape[1] * slopes)


def _check_ranks(**tensors: Tensor) -> None:
    if len({x.ndim for x in tensors.values()}) > 1:
        shapes = ", ".join(f"{name} is {x._spec.shape}" for name, x in tensors.items())
        raise ShapeError(f"the tensors must have one number of dimensions, but {shapes}")


def _scores(input: Tensor, target: Tensor) -> Tensor:
    """Return `input` as a matrix with a row for each sample."""
    shape: Shape = (1, 1, *input._spec.shape)[-2:]
    if input.ndim > 2 or shape[1] == 0:
        raise ShapeError(f"input must be (classes,) or (batch, classes), with some classes, but is {input._spec.shape}")
    check_floating(input.dtype)
    if target.dtype is not dtypes.int64:
        raise DTypeError(f"target must hold classes of tenon.int64, but is {target.dtype}; convert it with .long()")
    return reshape(widen(input), shape)


def _labelled(input: Tensor, target: Tensor, p: int, weight: Tensor | None) -> tuple[Tensor, Tensor, Tensor | float]:
    """Return the scores, a column of checked labels, and the factor of each row's sum."""
    if p not in (1, 2):
        raise ArgumentError(f"p must be 1 or 2, but got {p}")
    if weight is not None and weight.ndim != 1:
        raise ArgumentError(f"weight must be a vector, but is {weight._spec.shape}")
    x = _scores(input, target)
    batch, classes = x._spec.shape
    if target.ndim > 1 or target.numel() != batch:
        raise ShapeError(f"target is {target._spec.shape}, but input {input._spec.shape} needs {batch} classes")
    check = CheckIndex(classes, "target {index} is out of bounds for {size} classes", OperationError)
    labels = check(reshape(target, (batch, 1)))
    if weight is None:
        return x, labels, 1 / cast(classes, x.dtype)
    if weight._spec != ((classes,), input.dtype):
        raise ShapeError(f"weight is {weight._spec.shape} of {weight.dtype}, not ({classes},) of {input.dtype}")
    return x, labels, Take(0)(widen(weight), labels) / classes


def _listed(input: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    x = _scores(input, target)
    if (target._spec.shape or (1,)) != (input._spec.shape or (1,)):
        raise ShapeError(f"target is {target._spec.shape}, but must have the shape of input, {input._spec.shape}")
    return x, reshape(target, x._spec.shape)


def _per_row(grad: Tensor, reduction: str, x: Tensor) -> Tensor:
    batch = x._spec.shape[0]
    return reshape(unreduced(cast(grad, x.dtype), reduction, (batch,), batch), (batch, 1))


def _like(model: Tensor, x: Tensor) -> Tensor:
    return owned(reshape(cast(x, model.dtype), model._spec.shape))
