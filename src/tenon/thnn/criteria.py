"""The losses. A reduced one is 0-dim, or `(1,)` if its targets are classes. Its `gradOutput` may be either."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tenon.core.dims import Shape
from tenon.core.errors import ShapeError
from tenon.core.tensor import Tensor
from tenon.ops import losses, margin_losses
from tenon.ops.element_losses import smooth_l1
from tenon.ops.index_arguments import with_an_axis
from tenon.ops.loss_rules import chosen_reduction, element_loss, element_loss_gradient
from tenon.ops.torch7_layers import floored_cross_entropy
from tenon.prims import losses as formulas
from tenon.prims.arithmetic import where
from tenon.prims.pointwise import relu
from tenon.thnn.arguments import expect, expect_rank
from tenon.thnn.vocabulary import kernel


def _reduction(sizeAverage: bool, reduce: bool) -> str:
    return chosen_reduction(sizeAverage, reduce, "mean")


def _one_element(name: str, x: Tensor) -> Tensor:
    if x.numel() != 1:
        raise ShapeError(f"{name} must have one element, but is {x._spec.shape}")
    return x.reshape(())


def _fitted(loss: Tensor, output: Tensor) -> Tensor:
    """Return a loss of one element in the shape of `output`, if that is ready for one."""
    return loss.reshape(output.shape) if {loss._spec.shape, output._spec.shape} <= {(), (1,)} else loss


def _upstream(gradOutput: Tensor, reduce: bool, shape: Shape) -> Tensor:
    """Return `gradOutput` as `ops` takes it, for losses that have `shape` until they are reduced."""
    if reduce or not shape:
        return _one_element("gradOutput", gradOutput)
    expect(shape, gradOutput=gradOutput)
    return gradOutput


def _elementwise(name: str, result: str, loss: formulas.ElementLoss, read: Callable[..., Tensor] | None = None) -> None:
    def operands(input: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        expect(input.shape, target=target)
        return input, read(target) if read else target

    def forward(input: Tensor, target: Tensor, output: Tensor, sizeAverage: bool, reduce: bool) -> Tensor:
        reduction = _reduction(sizeAverage, reduce)
        return _fitted(element_loss(loss, operands(input, target), reduction, input.dtype), output)

    def gradient(input: Tensor, target: Tensor, gradOutput: Tensor, sizeAverage: bool, reduce: bool) -> Tensor:
        grad = _upstream(gradOutput, reduce, input.shape)
        return element_loss_gradient(loss, grad, operands(input, target), _reduction(sizeAverage, reduce))

    kernel(
        name, result, "sizeAverage reduce",
        updateOutput=("input target >output ...", forward),
        updateGradInput=("input target gradOutput >gradInput ...", gradient),
    )  # fmt: skip


_elementwise("AbsCriterion", "the absolute error", formulas.AbsoluteError())
_elementwise("MSECriterion", "the squared error", formulas.SquaredError())
_elementwise("SmoothL1Criterion", "the absolute error, rounded off below 1", smooth_l1(1.0))
_elementwise("SoftMarginCriterion", "the logistic loss of a score against a sign", formulas.SoftMargin())
# A target that is not positive adds nothing.
_elementwise("DistKLDivCriterion", "the divergence of log-probabilities", formulas.Divergence(False), relu)


def _like(input: Tensor, name: str, x: Tensor | None) -> Any:
    """`BCECriterion` counts elements, so that a column of probabilities may meet a vector of targets."""
    if x is not None and x.numel() != input.numel():
        raise ShapeError(f"{name} is {x._spec.shape}, but must have as many elements as input, {input._spec.shape}")
    return None if x is None else x.reshape(input.shape)


def _bce(
    input: Tensor, target: Tensor, output: Tensor, sizeAverage: bool, weights: Tensor | None, reduce: bool
) -> Tensor:
    target, weights = _like(input, "target", target), _like(input, "weights", weights)
    return _fitted(floored_cross_entropy(input, target, weights, _reduction(sizeAverage, reduce)), output)


def _bce_gradient(
    input: Tensor, target: Tensor, gradOutput: Tensor, sizeAverage: bool, weights: Tensor | None, reduce: bool
) -> Tensor:
    operands, weights = (input, _like(input, "target", target)), _like(input, "weights", weights)
    grad, reduction = _upstream(gradOutput, reduce, input.shape), _reduction(sizeAverage, reduce)
    return element_loss_gradient(formulas.BinaryCrossEntropy(), grad, operands, reduction, weights)


kernel(
    "BCECriterion", "the loss of one probability against another", "sizeAverage weights? reduce",
    updateOutput=("input target >output ...", _bce),
    updateGradInput=("input target gradOutput >gradInput ...", _bce_gradient),
)  # fmt: skip


def _hinge(input: Tensor, target: Tensor, output: Tensor, sizeAverage: bool, margin: float) -> Tensor:
    expect(input.shape, target=target)
    loss = element_loss(formulas.Hinge(float(margin)), (input, target), _reduction(sizeAverage, True), input.dtype)
    return _fitted(loss, output)


def _hinge_gradient(input: Tensor, target: Tensor, sizeAverage: bool, margin: float) -> Tensor:
    expect(input.shape, target=target)
    reduction = _reduction(sizeAverage, True)
    return element_loss_gradient(formulas.Hinge(float(margin)), input.new_ones(()), (input, target), reduction)


kernel(
    "MarginCriterion", "`max(0, margin - input * target)`, summed or averaged", "sizeAverage margin",
    updateOutput=("input target >output ...", _hinge),
    updateGradInput=("input target >gradInput ...", _hinge_gradient),
)  # fmt: skip


def _l1_gradient(input: Tensor, gradOutput: Tensor | None) -> Tensor:
    # THNN takes a `gradOutput` of the input's shape, which cannot be the gradient of one number, and never reads it.
    if gradOutput is None or (gradOutput.shape == input.shape and input.numel() != 1):
        gradOutput = input.new_ones(())
    grad = _one_element("gradOutput", gradOutput)
    return element_loss_gradient(formulas.AbsoluteError(), grad, (input, input.new_zeros(())), "sum")


kernel(
    "L1Cost", "the sum of the absolute values",
    updateOutput=("input >output", lambda input, output: _fitted(input.abs().sum(), output)),
    updateGradInput=("input gradOutput? >gradInput", _l1_gradient),
)  # fmt: skip


def _nll_operands(input: Tensor, target: Tensor, weights: Tensor | None, rank: int) -> tuple[Tensor, Tensor]:
    """Return a batch of log-probabilities, and their classes."""
    expect_rank((rank + 1, rank + 2), input=input)
    if input.ndim == rank + 1:
        input = input.unsqueeze(0)
        target = target.unsqueeze(0) if target.ndim == rank else target
    expect(input.shape[1:2], weights=weights)
    return input, target


def _nll(
    input: Tensor, target: Tensor, output: Tensor,
    sizeAverage: bool, weights: Tensor | None, total_weight: Tensor, ignore_index: int, reduce: bool, rank: int,
) -> tuple[Tensor, Tensor]:  # fmt: skip
    x, classes = _nll_operands(input, target, weights, rank)
    loss = losses.nll_loss(x, classes, weights, ignore_index=ignore_index, reduction=_reduction(sizeAverage, reduce))
    if not reduce:
        return with_an_axis(loss.reshape(target.shape)), _fitted(input.new_zeros((1,)), total_weight)
    total = with_an_axis(losses.nll_total_weight(x, classes, weights, ignore_index))
    return _fitted(where(total == 0, 0, loss), output), _fitted(total, total_weight)


def _nll_gradient(
    input: Tensor, target: Tensor, gradOutput: Tensor,
    sizeAverage: bool, weights: Tensor | None, total_weight: Tensor, ignore_index: int, reduce: bool, rank: int,
) -> Tensor:  # fmt: skip
    x, classes = _nll_operands(input, target, weights, rank)
    grad, reduction = _upstream(gradOutput, reduce, target.shape), _reduction(sizeAverage, reduce)
    total = _one_element("total_weight", total_weight) if reduction == "mean" else input.new_ones(())
    total = where(total == 0, 1, total)
    return losses.nll_loss_gradient(grad, x, classes, weights, reduction, ignore_index, total).reshape(input.shape)


for _name in ("ClassNLLCriterion", "SpatialClassNLLCriterion"):
    kernel(
        _name, "the loss of log-probabilities against classes", "ignore_index reduce",
        updateOutput=("input #target >output sizeAverage weights? >total_weight ...", _nll),
        updateGradInput=("input #target gradOutput >gradInput sizeAverage weights? total_weight ...", _nll_gradient),
    )  # fmt: skip


def _multi_margin(
    input: Tensor, target: Tensor, output: Tensor,
    sizeAverage: bool, p: int, weights: Tensor | None, margin: float, reduce: bool,
) -> Tensor:  # fmt: skip
    expect(input.shape[-1:], weights=weights)
    loss = margin_losses.multi_margin_loss(input, target, p, margin, weights, sizeAverage, reduce)
    return _fitted(with_an_axis(loss), output)


def _multi_margin_gradient(
    input: Tensor, target: Tensor, gradOutput: Tensor,
    sizeAverage: bool, p: int, weights: Tensor | None, margin: float, reduce: bool,
) -> Tensor:  # fmt: skip
    expect(input.shape[-1:], weights=weights)
    grad, reduction = _upstream(gradOutput, reduce, input.shape[:-1]), _reduction(sizeAverage, reduce)
    return margin_losses.multi_margin_gradient(grad, input, target, p, margin, weights, reduction)


kernel(
    "MultiMarginCriterion", "the hinge loss of scores against one class", "sizeAverage p weights? margin reduce",
    updateOutput=("input #target >output ...", _multi_margin),
    updateGradInput=("input #target gradOutput >gradInput ...", _multi_margin_gradient),
)  # fmt: skip


def _multilabel(input: Tensor, target: Tensor, output: Tensor, sizeAverage: bool, reduce: bool) -> Any:
    loss, is_target = margin_losses.multilabel_margin(input, target, _reduction(sizeAverage, reduce))
    return _fitted(with_an_axis(loss), output), is_target


def _multilabel_gradient(input: Tensor, target: Tensor, gradOutput: Tensor, sizeAverage: bool, reduce: bool) -> Tensor:
    grad = _upstream(gradOutput, reduce, input.shape[:-1])
    return margin_losses.multilabel_margin_gradient(grad, input, target, _reduction(sizeAverage, reduce))


kernel(
    "MultiLabelMarginCriterion", "the hinge loss of scores against several classes", "sizeAverage reduce",
    updateOutput=("input #target >output >isTarget? ...", _multilabel),
    updateGradInput=("input #target gradOutput >gradInput ~isTarget ...", _multilabel_gradient),
)  # fmt: skip
