"""Losses that compare an input with its target element by element. They reduce as those of `losses` do."""

from __future__ import annotations

import math
import warnings

from tenon.core import dtypes
from tenon.core.dtypes import DType, Kind
from tenon.core.errors import ArgumentError, ArgumentTypeError, DTypeError, OperationError, UnsupportedError
from tenon.core.promotion import result_type
from tenon.core.spec import broadcast
from tenon.core.tensor import Tensor
from tenon.ops.loss_rules import aligned, check_floating, chosen_reduction, element_loss, reduced
from tenon.ops.registry import functional
from tenon.prims import losses
from tenon.prims.arithmetic import inexact, widen
from tenon.prims.checks import verify_none
from tenon.prims.losses import CountOutside, ElementLoss
from tenon.prims.pointwise import INEXACT, NUMERIC, absolute, cast
from tenon.prims.views import expand, reshape


@functional()
def mse_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    """Return `weight * (input - target) ** 2`. The mean divides by the total weight."""
    reduction = chosen_reduction(size_average, reduce, reduction)
    return _error_loss(losses.SquaredError(), input, target, reduction, weight, weight)


@functional()
def l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    """Return `weight * abs(input - target)`. The mean divides by the total weight."""
    reduction = chosen_reduction(size_average, reduce, reduction)
    if dtypes.promote_types(input.dtype, target.dtype).is_floating_point:
        return _error_loss(losses.AbsoluteError(), input, target, reduction, weight, weight)
    dtype = _compared(input, target, weight)
    if dtype._kind not in (INEXACT if reduction == "mean" and weight is None else NUMERIC):
        raise UnsupportedError(f"not defined for {dtype}")
    errors = absolute(cast(input, dtype) - cast(target, dtype))
    is_counted = reduction == "sum" and errors.dtype._kind is Kind.INTEGER
    errors = cast(errors, dtypes.int64) if is_counted else errors
    return _weighted(errors, errors.dtype, reduction, weight, weight)


@functional()
def smooth_l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    beta: float = 1.0,
) -> Tensor:
    """Return `error ** 2 / (2 * beta)` for errors smaller than `beta`, and `abs(error) - beta / 2` for the rest."""
    return _error_loss(smooth_l1(beta), input, target, chosen_reduction(size_average, reduce, reduction))


@functional()
def huber_loss(
    input: Tensor, target: Tensor, reduction: str = "mean", delta: float = 1.0, weight: Tensor | None = None
) -> Tensor:
    """Return `weight * delta` times `smooth_l1_loss` with a beta of `delta`. The mean divides by the count."""
    loss = _error_loss(huber(delta), input, target, reduction, weight)
    if not input.dtype.is_floating_point:
        return loss
    return cast(loss, input.dtype if weight is None else dtypes.promote_types(input.dtype, weight.dtype))


@functional()
def binary_cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Return `-weight * (target * log(input) + (1 - target) * log(1 - input))`, with no log below -100."""
    _check_binary(input, target)
    if target.dtype is not input.dtype:
        raise DTypeError(f"target is {target.dtype}, but input is {input.dtype}")
    reduction = chosen_reduction(size_average, reduce, reduction)
    result = element_loss(losses.BinaryCrossEntropy(), (input, target), reduction, input.dtype, weight)
    for name, x in (("input", input), ("target", target)):
        faults = CountOutside(0, 1, True)(widen(x.detach()))
        verify_none(faults, f"all elements of {name} must be between 0 and 1")
    return result


@functional()
def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    """Return `binary_cross_entropy` of `sigmoid(input)`, without overflow. `pos_weight` scales the positive term."""
    _check_binary(input, target)
    if not target.dtype.is_floating_point:
        raise DTypeError(f"target must hold floating-point probabilities, but is {target.dtype}")
    inputs = [input, target] if pos_weight is None else [input, target, expand(pos_weight, input._spec.shape)]
    reduction = chosen_reduction(size_average, reduce, reduction)
    return element_loss(losses.LogitCrossEntropy(), inputs, reduction, target.dtype, weight)


@functional()
def kl_div(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    log_target: bool = False,
) -> Tensor:
    """Return `target * (log(target) - input)`, for log-probabilities `input`. With `log_target`, `target` is one too.

    The divergence of each sample, averaged, is `reduction="batchmean"`: `"mean"` also divides by the classes.
    """
    for name, x in (("input", input), ("target", target)):
        if not x.dtype.is_floating_point:
            raise DTypeError(f"{name} must be of a floating-point dtype, but is {x.dtype}")
    reduction = chosen_reduction(size_average, reduce, reduction)
    loss, dtype = losses.Divergence(bool(log_target)), result_type(input, target)
    if reduction != "batchmean":
        return element_loss(loss, (input, target), reduction, dtype)
    total = element_loss(loss, (input, target), "sum", dtypes.widened(dtype))
    return cast(total / input._spec.shape[0] if input.ndim else total, dtype)


@functional()
def poisson_nll_loss(
    input: Tensor,
    target: Tensor,
    log_input: bool = True,
    full: bool = False,
    size_average: bool | None = None,
    eps: float = 1e-8,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Return `exp(input) - target * input`, or without `log_input`, `input - target * log(input + eps)`.

    `full` adds Stirling's approximation of `log(target!)` where `target` exceeds 1.
    """
    product, input = inexact(result_type(input, target)), cast(input, inexact(input.dtype))
    dtype = dtypes.promote_types(product, result_type(input, target))
    loss = losses.Poisson(bool(log_input), bool(full), float(eps))
    return element_loss(loss, (input, target), chosen_reduction(size_average, reduce, reduction), dtype)


@functional()
def gaussian_nll_loss(
    input: Tensor, target: Tensor, var: Tensor | float, full: bool = False, eps: float = 1e-6, reduction: str = "mean"
) -> Tensor:
    """Return `(log(var) + (input - target) ** 2 / var) / 2`, with `var` at least `eps`. `full` adds `log(2 pi) / 2`.

    `var` is a number, or has the shape of `input`: perhaps with one size of 1, or without the last axis.
    """
    shape = input._spec.shape
    if isinstance(var, float):
        var = expand(cast(var, inexact(input.dtype)), shape)
    elif not isinstance(var, Tensor):
        raise ArgumentTypeError(f"var must be a tensor or a float, but got {type(var).__name__}")
    sizes = var._spec.shape
    differing = [own for own, size in zip(sizes, shape, strict=False) if own != size]
    if shape and sizes == shape[:-1]:
        var = reshape(var, (*sizes, 1))
    elif len(sizes) != len(shape) or differing not in ([], [1]):
        raise ArgumentError(f"var is {sizes}, but must be input's {shape}, but for one size of 1 or the last axis")
    loss = losses.Gaussian(float(eps), 0.5 * math.log(2 * math.pi) if full else 0.0)
    result = element_loss(loss, (input, target, var), reduction, inexact(result_type(input, target, var)))
    verify_none(CountOutside(0, math.inf, False)(widen(var.detach())), "var must not be negative", ArgumentError)
    return result


@functional()
def soft_margin_loss(
    input: Tensor, target: Tensor, size_average: bool | None = None, reduce: bool | None = None, reduction: str = "mean"
) -> Tensor:
    """Return `log(1 + exp(-target * input))`, for targets of 1 and -1, without overflow."""
    inputs = input, expand(target, input._spec.shape)
    return element_loss(losses.SoftMargin(), inputs, chosen_reduction(size_average, reduce, reduction), input.dtype)


def smooth_l1(beta: float) -> ElementLoss:
    """Return the primitive of `smooth_l1_loss`."""
    if beta < 0:
        raise OperationError(f"beta must not be negative, but got {beta}")
    return losses.Huber(float(beta), 1.0) if beta else losses.AbsoluteError()


def huber(delta: float) -> ElementLoss:
    """Return the primitive of `huber_loss`."""
    if delta <= 0:
        raise OperationError(f"delta must be positive, but got {delta}")
    return losses.Huber(float(delta), float(delta))


def _error_loss(
    loss: ElementLoss,
    input: Tensor,
    target: Tensor,
    reduction: str,
    weight: Tensor | None = None,
    counts: Tensor | None = None,
) -> Tensor:
    dtype = _compared(input, target, weight)
    if weight is None:
        return element_loss(loss, (input, target), reduction, dtype)
    return _weighted(loss(*aligned((input, target), dtype)), dtype, reduction, weight, counts)


def _weighted(errors: Tensor, dtype: DType, reduction: str, weight: Tensor | None, counts: Tensor | None) -> Tensor:
    if weight is not None:
        errors, dtype = errors * widen(weight), dtypes.promote_types(dtype, weight.dtype)
    dtype = inexact(dtype) if reduction == "mean" else dtype
    return reduced(errors, reduction, dtype, counts=None if counts is None else widen(counts))


def _compared(input: Tensor, target: Tensor, weight: Tensor | None) -> DType:
    """Return the dtype of the error of `input`, having looked at the shapes."""
    shape, given = input._spec.shape, target._spec.shape
    if weight is not None and weight._spec.shape != shape:
        raise ArgumentError(f"weight is {weight._spec.shape}, but must have the shape of input, {shape}")
    if shape != given:
        broadcast(shape, given)  # Shapes that cannot be are an error, and not a warning.
        warnings.warn(f"target {given} and input {shape} differ in shape, and are broadcast together", stacklevel=5)
    return dtypes.promote_types(input.dtype, target.dtype)


def _check_binary(input: Tensor, target: Tensor) -> None:
    if target._spec.shape != input._spec.shape:
        raise ArgumentError(f"target is {target._spec.shape}, but must have the shape of input, {input._spec.shape}")
    check_floating(input.dtype)
