"""What all losses share: how their elements are reduced, and how an element loss is applied and differentiated."""

from __future__ import annotations

from collections.abc import Sequence

from tenon.core import dtypes
from tenon.core.dims import Shape
from tenon.core.dtypes import DType
from tenon.core.errors import ArgumentError, UnsupportedError
from tenon.core.spec import broadcast
from tenon.core.tensor import Tensor
from tenon.ops.arguments import owned
from tenon.prims.arithmetic import widen
from tenon.prims.losses import ElementLoss, LossGrad, Summed
from tenon.prims.pointwise import cast
from tenon.prims.reduction import Sum
from tenon.prims.views import expand, reshape

REDUCTIONS = ("none", "mean", "sum")
"""In the order by which ATen numbers them."""


def chosen_reduction(size_average: bool | None, reduce: bool | None, reduction: str) -> str:
    """Return `reduction`, unless one of the two flags that it replaced is given. A flag left out then holds."""
    if size_average is None and reduce is None:
        return reduction
    if reduce is not None and not reduce:
        return "none"
    return "mean" if size_average is None or size_average else "sum"


def reduced(
    losses: Tensor, reduction: str, dtype: DType, shape: Shape | None = None, counts: Tensor | None = None
) -> Tensor:
    """Return `losses` as `dtype`: in `shape`, or summed, or over the total of `counts`, which default to ones."""
    if reduction == "none":
        return cast(losses, dtype) if shape is None else owned(reshape(cast(losses, dtype), shape))
    _check_reduction(reduction)
    total = _total(losses)
    if reduction == "mean":
        total = total / (losses.numel() if counts is None else _total(counts))
    return _as_scalar(total, dtype)


def unreduced(grad: Tensor, reduction: str, shape: Shape, count: Tensor | int) -> Tensor:
    """Return the gradient of each of the losses, of `shape`, from that of their reduction over `count`."""
    grad = widen(grad)
    return expand(grad / count if reduction == "mean" else grad, shape)


def element_loss(
    loss: ElementLoss, inputs: Sequence[Tensor], reduction: str, dtype: DType, weight: Tensor | None = None
) -> Tensor:
    """Return the reduction of `weight` times the `loss` of `inputs`, which broadcast, as `dtype`."""
    operands = aligned(inputs, dtype)
    if weight is not None:
        return reduced(loss(*operands) * expand(widen(weight), operands[0]._spec.shape), reduction, dtype)
    if reduction == "none" or operands[0].ndim == 0:
        return reduced(loss(*operands), reduction, dtype)
    _check_reduction(reduction)
    total = Summed(loss)(*operands)
    return _as_scalar(total / operands[0].numel() if reduction == "mean" else total, dtype)


def element_loss_gradient(
    loss: ElementLoss, grad: Tensor, inputs: Sequence[Tensor], reduction: str, weight: Tensor | None = None
) -> Tensor:
    """Return the gradient of `element_loss` by the first of `inputs`."""
    dtype = inputs[0].dtype
    operands = aligned(inputs, dtype)
    shape = operands[0]._spec.shape
    grad = unreduced(grad, reduction, shape, operands[0].numel())
    if weight is not None:
        grad = grad * expand(widen(weight), shape)
    return cast(LossGrad(loss, 0)(cast(grad, operands[0].dtype), *operands), dtype)


def aligned(inputs: Sequence[Tensor], dtype: DType) -> list[Tensor]:
    """Return `inputs` in their common shape, and in the dtype in which a floating-point `dtype` is computed."""
    check_floating(dtype)
    shapes = {x._spec.shape for x in inputs}
    shape = shapes.pop() if len(shapes) == 1 else broadcast(*(x._spec.shape for x in inputs))
    return [expand(cast(x, dtypes.widened(dtype)), shape) for x in inputs]


def check_floating(dtype: DType) -> None:
    """Raise unless `dtype` is a real floating-point one."""
    if not dtype.is_floating_point:
        raise UnsupportedError(f"not defined for {dtype}")


def _check_reduction(reduction: str) -> None:
    if reduction not in REDUCTIONS:
        raise ArgumentError(f"reduction must be 'mean', 'sum' or 'none', but got {reduction!r}")


def _total(x: Tensor) -> Tensor:
    return Sum(tuple(range(x.ndim)))(x) if x.ndim else x


def _as_scalar(total: Tensor, dtype: DType) -> Tensor:
    return owned(reshape(cast(total, dtype), ()))
