"""A softmax over many classes that spends less on the rare ones."""

# ruff: noqa: D102  (A layer's `forward` is described on its class.)

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from tenon.core.device import Device
from tenon.core.dtypes import DType
from tenon.core.errors import ArgumentError, OperationError, ShapeError
from tenon.core.state import thread
from tenon.core.tensor import Tensor
from tenon.nn import functional as F
from tenon.nn.containers import ModuleList, Sequential
from tenon.nn.linear import Linear
from tenon.nn.module import Module
from tenon.prims.arithmetic import where
from tenon.prims.indexing import CheckIndex
from tenon.prims.views import Concat


class TargetScores(NamedTuple):
    """The log-probability of each target, and the negative of their mean."""

    output: Tensor
    loss: Tensor


class AdaptiveLogSoftmaxWithLoss(Module):
    """A softmax in two levels, over classes that are numbered from the commonest.

    The head scores the classes below the first of `cutoffs`, and a cluster for each further range. A cluster scores its
    own classes from `div_value` times fewer features than the one before. Run eagerly, it sees only the samples whose
    target it holds; compiled, shapes cannot depend on the targets, so it sees them all.
    """

    def __init__(
        self,
        in_features: int,
        n_classes: int,
        cutoffs: Sequence[int],
        div_value: float = 4.0,
        head_bias: bool = False,
        device: Device | str | None = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__()
        steps = itertools.pairwise([0, *cutoffs, n_classes])
        if not len(cutoffs) or any(start >= stop or stop != int(stop) for start, stop in steps):
            raise ArgumentError(
                f"AdaptiveLogSoftmaxWithLoss: cutoffs must ascend from 1 to {n_classes - 1}, but are {cutoffs}"
            )
        self.in_features, self.n_classes, self.div_value, self.head_bias = in_features, n_classes, div_value, head_bias
        self.cutoffs = [*map(int, cutoffs), n_classes]
        self.shortlist_size, self.n_clusters = self.cutoffs[0], len(cutoffs)
        self.head_size = self.shortlist_size + self.n_clusters
        self.head = Linear(in_features, self.head_size, head_bias, device, dtype)
        self.tail = ModuleList()
        for depth, (start, stop) in enumerate(itertools.pairwise(self.cutoffs), 1):
            widths = in_features, int(in_features // div_value**depth), stop - start
            self.tail.append(Sequential(*(Linear(*pair, False, device, dtype) for pair in itertools.pairwise(widths))))

    def reset_parameters(self) -> None:
        """Draw the weights of the head and of each cluster afresh."""
        for layer in self.modules():
            if isinstance(layer, Linear):
                layer.reset_parameters()

    def forward(self, input_: Tensor, target_: Tensor) -> TargetScores:
        if target_.ndim > 1 or input_.ndim != target_.ndim + 1 or input_.shape[:-1] != target_.shape:
            raise ShapeError(
                f"AdaptiveLogSoftmaxWithLoss: input must be (batch, features) or (features,), with a target for each "
                f"sample, but they are {tuple(input_.shape)} and {tuple(target_.shape)}"
            )
        check = CheckIndex(self.n_classes, "target {index} is out of bounds for {size} classes", OperationError)
        x, target = input_.reshape(target_.numel(), self.in_features), check(target_.reshape(target_.numel()))
        entries, losses = target, x.new_zeros(target.shape)
        for number, (start, stop) in enumerate(itertools.pairwise(self.cutoffs)):
            is_member, cluster = (target >= start) & (target < stop), self.tail[number]
            entries = where(is_member, self.shortlist_size + number, entries)
            if thread.interpreter is not None:
                losses = losses + F.cross_entropy(cluster(x), where(is_member, target - start, -100), reduction="none")
            elif (rows := is_member.nonzero()[:, 0]).numel():
                own = F.cross_entropy(cluster(x[rows]), target[rows] - start, reduction="none")
                losses = losses.to(own.dtype).index_add(0, rows, own)  # Under autocast, a loss is float32.
        losses = losses + F.cross_entropy(self.head(x), entries, reduction="none")
        return TargetScores(-losses.reshape(target_.shape), losses.mean())

    def log_prob(self, input: Tensor) -> Tensor:
        """Return the log-probability of every class, for `(batch, features)`."""
        head = self.head(input).log_softmax(1)
        tails = (
            cluster(input).log_softmax(1) + head[:, entry, None]
            for entry, cluster in enumerate(self.tail, self.shortlist_size)
        )
        return Concat(1)(head[:, : self.shortlist_size], *tails)

    def predict(self, input: Tensor) -> Tensor:
        """Return the likeliest class of each sample."""
        return self.log_prob(input).argmax(1)
