"""Losses of a score for each class. Labels have the shape of the scores, but size 1 along the class axis."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tenon.core.dims import Dim, Shape
from tenon.core.dispatch import Call, Gradients
from tenon.core.errors import OperationError
from tenon.core.settings import with_settings
from tenon.core.spec import Spec
from tenon.core.tensor import Tensor
from tenon.kernels import indexing, loops, margins
from tenon.kernels.buffer import Buffer
from tenon.kernels.program import Program
from tenon.prims.arithmetic import where
from tenon.prims.base import Composite, Native
from tenon.prims.creation import Iota, positions
from tenon.prims.pointwise import cast, only
from tenon.prims.reduction import Sum
from tenon.prims.views import reshape


@with_settings
class Labels(Composite):
    """The classes of an int64 target, under `sizes` and 0 where they are ignored, and which of them count."""

    sizes: Shape
    ignored: Dim

    def composite(self, target: Tensor) -> tuple[Tensor, Tensor]:
        labels = reshape(target, self.sizes)
        is_counted = labels != self.ignored
        return where(is_counted, labels, 0), is_counted


@with_settings
class CountedMean(Composite):
    """The mean of `losses` where they count, with no axes. As one primitive, it costs one entry on the tape."""

    saves = (1,)

    def composite(self, losses: Tensor, is_counted: Tensor) -> Tensor:
        total = Sum(tuple(range(losses.ndim)))
        return reshape(total(where(is_counted, losses, 0)) / total(cast(is_counted, losses.dtype)), ())

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        _, is_counted = call.inputs
        count = Sum(tuple(range(is_counted.ndim)))(cast(is_counted, grad.dtype))
        return only(is_counted, reshape(grad, count.shape) / count), None


@with_settings
class Pick(Composite):
    """The element of `x` at each checked label. Compiled, it is a masked sum, which joins the loop that made `x`."""

    axis: int
    saves = (1,)

    def composite(self, x: Tensor, labels: Tensor) -> Tensor:
        return Sum((self.axis,))(where(positions(x.shape, self.axis) == labels, x, 0))

    def runner(self, inputs: Sequence[Spec], output: Any) -> Callable[..., Any]:
        return functools.partial(np.take_along_axis, axis=self.axis)

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        x, labels = call.inputs
        return PickGrad(self.axis, x.shape[self.axis])(grad, labels), None


@with_settings
class PickGrad(Composite):
    """The gradient of `Pick`: zeros for all `classes`, with `grad` at each label."""

    axis: int
    classes: Dim

    def composite(self, grad: Tensor, labels: Tensor) -> Tensor:
        return where(Iota(self.classes, labels.ndim - 1 - self.axis)() == labels, grad, 0)


@with_settings
class MultiMargin(Composite):
    """The sum of `max(0, margin - x[label] + x[i]) ** p` over the other classes of `(batch, classes)`."""

    p: int
    margin: float
    saves = (0, 1)

    def composite(self, x: Tensor, labels: Tensor) -> Tensor:
        excess, is_counted = self.violations(x, labels)
        return Sum((1,))(where(is_counted, excess if self.p == 1 else excess * excess, 0))

    def violations(self, x: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """Return how far each class is inside the margin, and where that counts."""
        excess = self.margin - Pick(1).composite(x, labels) + x
        return excess, (excess > 0) & (positions(x.shape, 1) != labels)

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        return MultiMarginGrad(self)(grad, *call.inputs), None


@with_settings
class MultiMarginGrad(Composite):
    """The gradient of `loss`. The label loses what the other classes gain."""

    loss: MultiMargin

    def composite(self, grad: Tensor, x: Tensor, labels: Tensor) -> Tensor:
        excess, is_counted = self.loss.violations(x, labels)
        slopes = cast(is_counted, x.dtype) if self.loss.p == 1 else where(is_counted, 2 * excess, 0)
        return grad * where(positions(x.shape, 1) == labels, -Sum((1,))(slopes), slopes)


@with_settings
class MultiLabelMargin(Native):
    """The sum of `max(0, 1 - x[label] + x[i])` over each row's labels, and the classes `i` that are not among them.

    Both inputs are `(batch, classes)`, and a row's labels end at its first -1. The further outputs carry no gradient:
    the slopes, and 1 where a class is a label.
    """

    saves = (~1,)

    def shape(self, x: Spec, labels: Spec) -> list[Spec]:
        return [Spec((x.shape[0], 1), x.dtype), x, x]

    def reference(self, x: np.ndarray, labels: np.ndarray) -> list[np.ndarray]:
        if (is_outside := (labels < -1) | (labels >= x.shape[1])).any():
            raise _not_a_class(x.shape[1], labels[is_outside][0])
        is_listed = np.logical_and.accumulate(labels >= 0, 1)
        is_label, slopes = np.zeros(x.shape, x.dtype), np.zeros(x.shape, x.dtype)
        is_label[np.nonzero(is_listed)[0], labels[is_listed]] = 1
        rivals, losses = np.where(is_label, -np.inf, x), np.zeros(len(x))
        for slot in range(is_listed.sum(1).max(initial=0)):
            rows = np.flatnonzero(is_listed[:, slot])
            chosen = rows, labels[rows, slot]
            excess = rivals[rows]
            excess += (1 - x[chosen])[:, None]
            is_counted = excess > 0
            losses[rows] += np.fmax(excess, 0, excess).sum(1)
            slopes[rows] += is_counted
            slopes[chosen] -= is_counted.sum(1)
        return [losses[:, None].astype(x.dtype), slopes, is_label]

    def gradient(self, grad: tuple[Tensor, None, None], call: Call) -> Gradients:
        return grad[0] * call.output[1].detach(), None

    def lower(self, program: Program, outputs: Sequence[Buffer], x: Buffer, labels: Buffer) -> None:
        indexing.vet(program, labels, x.shape[1], 1, functools.partial(_not_a_class, x.shape[1]))
        margins.multilabel(program, loops.in_order(program, x), labels, outputs)


def _not_a_class(classes: int, label: int) -> OperationError:
    return OperationError(f"target {label} is out of bounds for {classes} classes")
