"""Scaled dot-product attention and its gradient, whose kernels never hold more than a block of the scores."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from tenon.core import dtypes
from tenon.core.dims import Dim
from tenon.core.dispatch import OUTPUT, Call, Gradients
from tenon.core.settings import with_settings
from tenon.core.spec import Spec
from tenon.core.tensor import Tensor
from tenon.kernels.attention import attend
from tenon.kernels.attention_gradient import attend_backward
from tenon.kernels.attention_sheets import MOST_FEATURES, Heads
from tenon.kernels.buffer import Buffer
from tenon.kernels.program import Program
from tenon.prims.arithmetic import where, widen
from tenon.prims.base import Composite, Order
from tenon.prims.creation import positions
from tenon.prims.matmul import MatMul
from tenon.prims.pointwise import cast, exp
from tenon.prims.reduction import Max, Sum
from tenon.prims.softmax import Softmax, SoftmaxGrad
from tenon.prims.views import reshape, transposed


def scores_of(query: Tensor, key: Tensor, scale: Tensor | float, is_causal: bool, mask: Tensor | None = None) -> Tensor:
    """Return `query @ key.mT * scale + mask`, with -inf for what a bool mask or causality hides."""
    scores = MatMul()(query, transposed(key)) * scale
    shape = scores._spec.shape
    if mask is not None:
        scores = where(mask, scores, -math.inf) if mask.dtype is dtypes.bool_ else scores + cast(mask, scores.dtype)
    if is_causal:
        scores = where(positions(shape, len(shape) - 1) <= positions(shape, len(shape) - 2), scores, -math.inf)
    return scores


def weights_of(scores: Tensor) -> Tensor:
    """Return the softmax of each query's `scores`, or zeros if it sees no key."""
    return scores if scores._spec.shape[-1] == 0 else Softmax(scores.ndim - 1, masked=True)(scores)


def multiplications(query: Spec, value: Spec) -> Dim:
    """Return how many multiplications attention's two products take."""
    return math.prod(query.shape[:-1]) * value.shape[-2] * (query.shape[-1] + value.shape[-1])


@with_settings
class _Attending(Composite):
    """Its first inputs are the query, the key and the value, with the same leading axes, and the 0-dim scale.

    The last may be a mask, which broadcasts. With 16-bit floats, the scale and all that is computed are float32.
    """

    is_causal: bool
    is_inlined = False
    least_work = 1 << 16

    def work(self, inputs: Sequence[Spec], outputs: Sequence[Spec]) -> int:
        return multiplications(inputs[0], inputs[2])

    def has_kernel(self, inputs: Sequence[Spec], outputs: Sequence[Spec]) -> bool:
        fits = all(x.shape[-1] <= MOST_FEATURES for x in inputs[:3])
        return fits and outputs[0].dtype.is_floating_point

    def eager_order(self, output: Spec, inputs: Sequence[Buffer]) -> Order:
        """Results lie as the query does, so that heads which were cut from one projection merge with no copy."""
        *leading, last = range(len(inputs[0].shape))
        return (*inputs[0].permute(leading).order, last) if output.ndim > last else None


@with_settings
class Attention(_Attending):
    """`weights_of(scores_of(...)) @ value`.

    If it `is_differentiable`, it also returns each query's log-sum-exp in two parts: the largest score, and the inverse
    of the sum that remains. As one number, a huge score would round the sum away.
    """

    is_differentiable: bool

    saves = (0, 1, 2, 3, OUTPUT)

    def saved_for(self, wanted: Sequence[bool]) -> Sequence[int]:
        return (*range(len(wanted)), OUTPUT)

    def shape(self, query: Spec, key: Spec, value: Spec, scale: Spec, *mask: Spec) -> list[Spec]:
        rows = Spec(query.shape[:-1], scale.dtype)
        return [Spec((*rows.shape, value.shape[-1]), query.dtype), *[rows, rows] * self.is_differentiable]

    def composite(self, query: Tensor, key: Tensor, value: Tensor, scale: Tensor, *mask: Tensor) -> tuple[Tensor, ...]:
        scores, axes = scores_of(widen(query), widen(key), scale, self.is_causal, *mask), (query.ndim - 1,)
        out = cast(MatMul()(weights_of(scores), widen(value)), value.dtype)
        if not self.is_differentiable:
            return (out,)
        is_hidden = (highest := Max(axes)(scores)) == -math.inf
        peaks = where(is_hidden, 0, highest)
        factors = where(is_hidden, 0, 1 / Sum(axes)(exp(scores - peaks)))
        return out, reshape(peaks, query.shape[:-1]), reshape(factors, query.shape[:-1])

    def gradient(self, grads: Sequence[Tensor], call: Call) -> Gradients:
        query, key, value, scale, *mask = call.inputs
        saved = (x.detach() for x in call.output)
        return (
            *AttentionGrad(self.is_causal)(query, key, value, scale, grads[0], *saved, *mask),
            None,
            *[None] * len(mask),
        )

    def lower(self, program: Program, outputs: Sequence[Buffer], *inputs: Buffer) -> None:
        query, key, value, scale, *mask = inputs
        attend(program, Heads(query, key, value, mask[0] if mask else None, *outputs), scale, self.is_causal)


@with_settings
class AttentionGrad(_Attending):
    """The gradients for the query, the key and the value. After the scale come the gradient and `Attention`'s results.

    Only the kernel reads those results, so the definition differentiates again without them.
    """

    def shape(self, *inputs: Spec) -> list[Spec]:
        return list(inputs[:3])

    def composite(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        (query, key, value, scale, grad), mask = map(widen, inputs[:5]), inputs[8:]
        weights = weights_of(scores_of(query, key, scale, self.is_causal, *mask))
        slopes = SoftmaxGrad(query.ndim - 1)(MatMul()(grad, transposed(value)), weights) * scale
        factors = (slopes, key), (transposed(slopes), query), (transposed(weights), grad)
        return tuple(cast(MatMul()(*pair), inputs[0].dtype) for pair in factors)

    def lower(self, program: Program, outputs: Sequence[Buffer], *inputs: Any) -> None:
        query, key, value, scale, grad, out, peaks, factors, *mask = inputs
        heads = Heads(query, key, value, mask[0] if mask else None, out, peaks, factors)
        attend_backward(program, heads, scale, self.is_causal, grad, outputs)
