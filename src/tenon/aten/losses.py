"""The losses. ATen numbers its reductions: 0 for none, 1 for the mean and 2 for the sum."""

from __future__ import annotations

import functools

from tenon.aten.vocabulary import aten
from tenon.core.errors import OperationError, ShapeError
from tenon.core.tensor import Tensor
from tenon.ops import ctc, element_losses, losses, margin_losses
from tenon.ops.distance import pairwise_distance
from tenon.ops.loss_rules import REDUCTIONS, element_loss_gradient
from tenon.prims import losses as formulas

_backward = aten(out=["grad_input"])


@aten(out=True)
def mse_loss(input: Tensor, target: Tensor, reduction: int = 1) -> Tensor:
    """Return the squared error."""
    return element_losses.mse_loss(input, target, reduction=_named(reduction))


@_backward
def mse_loss_backward(grad_output: Tensor, input: Tensor, target: Tensor, reduction: int) -> Tensor:
    """Return the gradient of `mse_loss` by its input."""
    return element_loss_gradient(formulas.SquaredError(), grad_output, (input, target), _named(reduction))


@aten(out=True)
def l1_loss(input: Tensor, target: Tensor, reduction: int = 1) -> Tensor:
    """Return the absolute error."""
    return element_losses.l1_loss(input, target, reduction=_named(reduction))


@_backward
def l1_loss_backward(grad_output: Tensor, input: Tensor, target: Tensor, reduction: int) -> Tensor:
    """Return the gradient of `l1_loss` by its input."""
    return element_loss_gradient(formulas.AbsoluteError(), grad_output, (input, target), _named(reduction))


@aten(out=True)
def smooth_l1_loss(input: Tensor, target: Tensor, reduction: int = 1, beta: float = 1.0) -> Tensor:
    """Return the absolute error, rounded off below `beta`."""
    return element_losses.smooth_l1_loss(input, target, reduction=_named(reduction), beta=beta)


@_backward
def smooth_l1_loss_backward(
    grad_output: Tensor, input: Tensor, target: Tensor, reduction: int, beta: float = 1.0
) -> Tensor:
    """Return the gradient of `smooth_l1_loss` by its input."""
    return element_loss_gradient(element_losses.smooth_l1(beta), grad_output, (input, target), _named(reduction))


@aten(out=True)
def huber_loss(input: Tensor, target: Tensor, reduction: int = 1, delta: float = 1.0) -> Tensor:
    """Return half the squared error, which grows linearly beyond `delta`."""
    return element_losses.huber_loss(input, target, _named(reduction), delta)


@_backward
def huber_loss_backward(grad_output: Tensor, input: Tensor, target: Tensor, reduction: int, delta: float) -> Tensor:
    """Return the gradient of `huber_loss` by its input."""
    return element_loss_gradient(element_losses.huber(delta), grad_output, (input, target), _named(reduction))


@aten(out=True)
def binary_cross_entropy(input: Tensor, target: Tensor, weight: Tensor | None = None, reduction: int = 1) -> Tensor:
    """Return the loss of one probability against another."""
    return element_losses.binary_cross_entropy(input, target, weight, reduction=_named(reduction))


@_backward
def binary_cross_entropy_backward(
    grad_output: Tensor, input: Tensor, target: Tensor, weight: Tensor | None = None, reduction: int = 1
) -> Tensor:
    """Return the gradient of `binary_cross_entropy` by its input."""
    return element_loss_gradient(formulas.BinaryCrossEntropy(), grad_output, (input, target), _named(reduction), weight)


@aten(exposed=True)
def binary_cross_entropy_with_logits(
    input: Tensor, target: Tensor, weight: Tensor | None = None, pos_weight: Tensor | None = None, reduction: int = 1
) -> Tensor:
    """Return the loss of a logit against a probability."""
    return element_losses.binary_cross_entropy_with_logits(
        input, target, weight, reduction=_named(reduction), pos_weight=pos_weight
    )


@aten()
def binary_cross_entropy_with_logits_backward(
    grad_output: Tensor,
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    pos_weight: Tensor | None = None,
    reduction: int = 1,
) -> Tensor:
    """Return the gradient of `binary_cross_entropy_with_logits` by its input."""
    inputs = [input, target] if pos_weight is None else [input, target, pos_weight]
    return element_loss_gradient(formulas.LogitCrossEntropy(), grad_output, inputs, _named(reduction), weight)


@aten(exposed=True)
def kl_div(input: Tensor, target: Tensor, reduction: int = 1, *, log_target: bool = False) -> Tensor:
    """Return the divergence of log-probabilities from a target distribution."""
    return element_losses.kl_div(input, target, reduction=_named(reduction), log_target=log_target)


@aten()
def kl_div_backward(
    grad_output: Tensor, input: Tensor, target: Tensor, reduction: int = 1, log_target: bool = False
) -> Tensor:
    """Return the gradient of `kl_div` by its input."""
    return element_loss_gradient(formulas.Divergence(bool(log_target)), grad_output, (input, target), _named(reduction))


@aten(exposed=True)
def poisson_nll_loss(input: Tensor, target: Tensor, log_input: bool, full: bool, eps: float, reduction: int) -> Tensor:
    """Return the loss of a rate against a count."""
    return element_losses.poisson_nll_loss(input, target, log_input, full, eps=eps, reduction=_named(reduction))


@aten(out=True)
def soft_margin_loss(input: Tensor, target: Tensor, reduction: int = 1) -> Tensor:
    """Return the logistic loss of a score against a sign."""
    return element_losses.soft_margin_loss(input, target, reduction=_named(reduction))


@_backward
def soft_margin_loss_backward(grad_output: Tensor, input: Tensor, target: Tensor, reduction: int) -> Tensor:
    """Return the gradient of `soft_margin_loss` by its input."""
    return element_loss_gradient(formulas.SoftMargin(), grad_output, (input, target), _named(reduction))


@aten()
def cross_entropy_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    reduction: int = 1,
    ignore_index: int = -100,
    label_smoothing: float = 0.0,
) -> Tensor:
    """Return the loss of logits against classes or probabilities."""
    return losses.cross_entropy(input, target, weight, None, ignore_index, None, _named(reduction), label_smoothing)


def _declare_nll(name: str, ranks: tuple[int, ...]) -> None:
    """Declare `nll_loss`, its `_forward` and its `_backward` under a `name` that takes inputs of these `ranks`."""

    def check(input: Tensor) -> None:
        if input.ndim not in ranks:
            raise ShapeError(f"input must have {' or '.join(map(str, ranks))} dimensions, but is {input._spec.shape}")

    @aten(name=name, out=True)
    def loss(
        input: Tensor, target: Tensor, weight: Tensor | None = None, reduction: int = 1, ignore_index: int = -100
    ) -> Tensor:
        """Return the loss of log-probabilities against classes."""
        check(input)
        return losses.nll_loss(input, target, weight, ignore_index=ignore_index, reduction=_named(reduction))

    @aten(name=f"{name}_forward", out=["output", "total_weight"])
    def forward(
        input: Tensor, target: Tensor, weight: Tensor | None, reduction: int, ignore_index: int
    ) -> tuple[Tensor, Tensor]:
        """Return the loss, and the total weight of the targets, which is 0 for a batch that is not reduced."""
        output = loss(input, target, weight, reduction, ignore_index)
        total = input.new_zeros(()) if output.ndim else losses.nll_total_weight(input, target, weight, ignore_index)
        return output, total

    @aten(name=f"{name}_backward", out=["grad_input"])
    def backward(
        grad_output: Tensor,
        input: Tensor,
        target: Tensor,
        weight: Tensor | None,
        reduction: int,
        ignore_index: int,
        total_weight: Tensor,
    ) -> Tensor:
        """Return the gradient of the loss by its input."""
        check(input)
        return losses.nll_loss_gradient(
            grad_output, input, target, weight, _named(reduction), ignore_index, total_weight
        )


_declare_nll("nll_loss", (1, 2))
_declare_nll("nll_loss2d", (4,))


@aten(exposed=True)
def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: ctc.Lengths,
    target_lengths: ctc.Lengths,
    blank: int = 0,
    reduction: int = 1,
    zero_infinity: bool = False,
) -> Tensor:
    """Return the loss of a sequence of log-probabilities against unaligned labels."""
    return ctc.ctc_loss(log_probs, targets, input_lengths, target_lengths, blank, _named(reduction), zero_infinity)


@aten(exposed=True)
def hinge_embedding_loss(input: Tensor, target: Tensor, margin: float = 1.0, reduction: int = 1) -> Tensor:
    """Return the distance of similar pairs, and how far others are inside `margin`."""
    return margin_losses.hinge_embedding_loss(input, target, margin, reduction=_named(reduction))


@aten(exposed=True)
def margin_ranking_loss(
    input1: Tensor, input2: Tensor, target: Tensor, margin: float = 0.0, reduction: int = 1
) -> Tensor:
    """Return how far the score that should lead falls short of leading by `margin`."""
    return margin_losses.margin_ranking_loss(input1, input2, target, margin, reduction=_named(reduction))


@aten(exposed=True)
def cosine_embedding_loss(
    input1: Tensor, input2: Tensor, target: Tensor, margin: float = 0.0, reduction: int = 1
) -> Tensor:
    """Return how far the cosine of similar pairs is below 1, and that of others above `margin`."""
    return margin_losses.cosine_embedding_loss(input1, input2, target, margin, reduction=_named(reduction))


@aten(exposed=True)
def triplet_margin_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: float = 1.0,
    p: float = 2.0,
    eps: float = 1e-6,
    swap: bool = False,
    reduction: int = 1,
) -> Tensor:
    """Return how far a negative falls short of being `margin` further from the anchor than a positive."""
    distance = functools.partial(pairwise_distance, p=p, eps=eps)
    return margin_losses.triplet_loss(anchor, positive, negative, distance, margin, swap, _named(reduction))


@aten(out=True)
def multi_margin_loss(
    input: Tensor, target: Tensor, p: int = 1, margin: float = 1, weight: Tensor | None = None, reduction: int = 1
) -> Tensor:
    """Return how far the target's score falls short of leading each other by `margin`."""
    return margin_losses.multi_margin_loss(input, target, p, margin, weight, reduction=_named(reduction))


@_backward
def multi_margin_loss_backward(
    grad_output: Tensor,
    input: Tensor,
    target: Tensor,
    p: int,
    margin: float,
    weight: Tensor | None = None,
    reduction: int = 1,
) -> Tensor:
    """Return the gradient of `multi_margin_loss` by its input."""
    return margin_losses.multi_margin_gradient(grad_output, input, target, p, margin, weight, _named(reduction))


@aten(out=True)
def multilabel_margin_loss(input: Tensor, target: Tensor, reduction: int = 1) -> Tensor:
    """Return how far each label's score falls short of leading those of the other classes by 1."""
    return margin_losses.multilabel_margin_loss(input, target, reduction=_named(reduction))


@aten(out=["output", "is_target"])
def multilabel_margin_loss_forward(input: Tensor, target: Tensor, reduction: int) -> tuple[Tensor, Tensor]:
    """Return `multilabel_margin_loss`, and which classes are labels."""
    return margin_losses.multilabel_margin(input, target, _named(reduction))


@_backward
def multilabel_margin_loss_backward(
    grad_output: Tensor, input: Tensor, target: Tensor, reduction: int, is_target: Tensor
) -> Tensor:
    """Return the gradient of `multilabel_margin_loss` by its input. `is_target` only repeats what `target` says."""
    if is_target._spec.shape != target._spec.shape:
        raise ShapeError(f"is_target is {is_target._spec.shape}, but target is {target._spec.shape}")
    return margin_losses.multilabel_margin_gradient(grad_output, input, target, _named(reduction))


def _named(reduction: int) -> str:
    if reduction not in range(len(REDUCTIONS)):
        raise OperationError(f"reduction must be 0 (none), 1 (mean) or 2 (sum), but got {reduction!r}")
    return REDUCTIONS[reduction]
