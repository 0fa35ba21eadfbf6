"""Loss functions. `reduction` is `"mean"`, `"sum"`, or `"none"` for the loss of each element."""

from __future__ import annotations

import warnings

from tenon.core import dtypes
from tenon.core.dims import Shape
from tenon.core.dtypes import DType, Kind
from tenon.core.errors import (
    ArgumentError,
    DTypeError,
    OperationError,
    RangeError,
    ShapeError,
    UnsupportedError,
)
from tenon.core.promotion import result_type
from tenon.core.tensor import Tensor
from tenon.ops.arguments import owned
from tenon.ops.registry import functional
from tenon.prims.activation import LogSigmoid
from tenon.prims.arithmetic import where, widen
from tenon.prims.creation import positions
from tenon.prims.indexing import CheckIndex, Take
from tenon.prims.losses import BinaryCrossEntropy
from tenon.prims.normalization import CrossEntropy
from tenon.prims.pointwise import FLOAT, INEXACT, NUMERIC, absolute, cast
from tenon.prims.reduction import Sum
from tenon.prims.softmax import LogSoftmax
from tenon.prims.views import expand, reshape


@functional()
def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """Return `-log_softmax(input)` at each `target`, for logits `(classes,)` or `(batch, classes, ...)`.

    `target` holds classes and lacks the class axis, or holds probabilities and has the shape of `input`. `weight`
    scales each class. For classes, the mean divides by the total weight of the targets that are not `ignore_index`.
    `label_smoothing` is the fraction of each target that is spread evenly over all classes.
    """
    axis = _class_axis(input, weight)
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
        return _reduce(losses, reduction, result_type(input, target), _without(input._spec.shape, axis))

    labels, is_counted = _labels(input, target, axis, ignore_index)
    losses, counts = _weigh(CrossEntropy(axis)(x, labels)[0], labels, is_counted, weight)
    if label_smoothing != 0:
        spread = where(is_counted, _weighted_total(-LogSoftmax(axis)(x), weight, axis), 0)
        losses = losses * (1 - label_smoothing) + spread * (label_smoothing / classes)
    return _reduce(losses, reduction, input.dtype, _without(input._spec.shape, axis), counts)


@functional()
def nll_loss(
    input: Tensor, target: Tensor, weight: Tensor | None = None, *, ignore_index: int = -100, reduction: str = "mean"
) -> Tensor:
    """Return `-input` at each class in `target`: `cross_entropy` for an input that holds log-probabilities."""
    axis = _class_axis(input, weight)
    labels, is_counted = _labels(input, target, axis, ignore_index)
    chosen = Sum((axis,))(where(positions(input.shape, axis) == labels, widen(input), 0))
    losses, counts = _weigh(-chosen, labels, is_counted, weight)
    return _reduce(losses, reduction, input.dtype, _without(input._spec.shape, axis), counts)


@functional()
def mse_loss(input: Tensor, target: Tensor, *, reduction: str = "mean") -> Tensor:
    """Return `(input - target) ** 2`."""
    error, dtype = _difference(input, target)
    return _reduce(error * error, reduction, dtype)


@functional()
def l1_loss(input: Tensor, target: Tensor, *, reduction: str = "mean") -> Tensor:
    """Return `abs(input - target)`."""
    error, dtype = _difference(input, target, INEXACT if reduction == "mean" else NUMERIC)
    return _reduce(absolute(error), reduction, dtypes.real_of(dtype))


@functional()
def smooth_l1_loss(input: Tensor, target: Tensor, *, reduction: str = "mean", beta: float = 1.0) -> Tensor:
    """Return `error ** 2 / (2 * beta)` for errors smaller than `beta`, and `abs(error) - beta / 2` for the rest."""
    if beta < 0:
        raise OperationError(f"beta must not be negative, but got {beta}")
    error, dtype = _difference(input, target)
    losses = absolute(error)
    if beta != 0:
        is_small = losses < beta
        small = where(is_small, error, 0)  # An inf in the unused branch would turn its zero gradient into NaN.
        losses = where(is_small, 0.5 * small * small / beta, losses - 0.5 * beta)
    return _reduce(losses, reduction, dtype)


@functional()
def binary_cross_entropy(
    input: Tensor, target: Tensor, weight: Tensor | None = None, *, reduction: str = "mean"
) -> Tensor:
    """Return `-weight * (target * log(input) + (1 - target) * log(1 - input))`, with no log below -100."""
    _check_binary(input, target)
    if target.dtype is not input.dtype:
        raise DTypeError(f"target is {target.dtype}, but input is {input.dtype}")
    x, y = _probabilities("input", widen(input)), _probabilities("target", widen(target))
    return _reduce(_scaled(BinaryCrossEntropy()(x, y), weight), reduction, input.dtype)


@functional()
def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    """Return `binary_cross_entropy` of `sigmoid(input)`, without overflow. `pos_weight` scales the positive term."""
    _check_binary(input, target)
    if not target.dtype.is_floating_point:
        raise DTypeError(f"target must hold floating-point probabilities, but is {target.dtype}")
    x, y = widen(input), widen(target)
    log_positive = LogSigmoid()(x)
    if pos_weight is not None:
        log_positive = log_positive * ((expand(widen(pos_weight), x._spec.shape) - 1) * y + 1)
    return _reduce(_scaled((1 - y) * x - log_positive, weight), reduction, target.dtype)


def _reduce(
    losses: Tensor, reduction: str, dtype: DType, shape: Shape | None = None, counts: Tensor | None = None
) -> Tensor:
    """Return `losses` as `dtype`: in `shape`, or summed, or over the total of `counts`, which default to ones."""
    if reduction == "none":
        return cast(losses, dtype) if shape is None else owned(reshape(cast(losses, dtype), shape))
    if reduction not in ("mean", "sum"):
        raise ArgumentError(f"reduction must be 'mean', 'sum' or 'none', but got {reduction!r}")
    if losses.ndim == 0:
        return cast(losses, dtype)
    add_up = Sum(tuple(range(losses.ndim)))
    total = add_up(losses)
    if reduction == "mean":
        total = total / (losses.numel() if counts is None else add_up(counts))
    return owned(reshape(cast(total, dtype), ()))


def _class_axis(input: Tensor, weight: Tensor | None) -> int:
    shape, dtype = input._spec
    if not shape:
        raise RangeError("input must be (classes,) or (batch, classes, ...), but has no dimensions")
    if not dtype.is_floating_point:
        raise UnsupportedError(f"not defined for {dtype}")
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
    labels = reshape(cast(target, dtypes.int64), (*shape[:axis], 1, *shape[axis + 1 :]))
    is_counted = labels != ignore_index
    check = CheckIndex(shape[axis], "target {index} is out of bounds for {size} classes")
    return check(where(is_counted, labels, 0)), is_counted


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


def _difference(input: Tensor, target: Tensor, kinds: frozenset[Kind] = FLOAT) -> tuple[Tensor, DType]:
    """Return `input - target` in the dtype to compute in, and the dtype of the loss."""
    shape, given = input._spec.shape, target._spec.shape
    dtype = dtypes.promote_types(input.dtype, target.dtype)
    if dtype._kind not in kinds:
        raise UnsupportedError(f"not defined for {dtype}")
    error = widen(cast(input, dtype)) - widen(cast(target, dtype))
    if shape != given:
        warnings.warn(f"target {given} and input {shape} differ in shape, and are broadcast together", stacklevel=4)
    return error, dtype


def _check_binary(input: Tensor, target: Tensor) -> None:
    if target._spec.shape != input._spec.shape:
        raise ArgumentError(f"target is {target._spec.shape}, but must have the shape of input, {input._spec.shape}")
    if not input.dtype.is_floating_point:
        raise UnsupportedError(f"not defined for {input.dtype}")


def _probabilities(name: str, x: Tensor) -> Tensor:
    """Return `x`, once all of it is known to lie in `[0, 1]`. An index check does that without leaving the graph."""
    faults = where((x >= 0) & (x <= 1), 0, 1)
    zeros = CheckIndex(1, f"all elements of {name} must be between 0 and 1", OperationError)(faults)
    return x + cast(zeros, x.dtype)


def _scaled(losses: Tensor, weight: Tensor | None) -> Tensor:
    return losses if weight is None else losses * expand(widen(weight), losses._spec.shape)
