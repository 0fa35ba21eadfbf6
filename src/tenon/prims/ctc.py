"""Connectionist temporal classification: the probability of a labelling, summed over its alignments in time.

An alignment walks through states: the labels, with a blank before, between and after. At each step it stays, moves on,
or skips a blank between different labels. Only time is a Python loop, and each step covers every sample and state.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tenon.core.dispatch import Call, Gradients, Primitive
from tenon.core.errors import OperationError
from tenon.core.spec import Spec
from tenon.core.tensor import Tensor

_LEAST = np.finfo(np.float64).min


@dataclass(frozen=True)
class Ctc(Primitive):
    """The negative log-likelihood of each sample's labels, from log-probabilities `(time, batch, classes)`.

    The other inputs are int64: the labels, padded to `(batch, length)` or joined end to end, and each sample's number
    of steps and of labels. With `zero_infinity`, a sample that cannot be aligned has no loss and no gradient.
    """

    blank: int
    zero_infinity: bool
    saves = (0, 1, 2, 3)

    def shape(self, log_probs: Spec, *labelling: Spec) -> Spec:
        return Spec(log_probs.shape[1:2], log_probs.dtype)

    def reference(self, log_probs: np.ndarray, *labelling: np.ndarray) -> np.ndarray:
        losses = -_Lattice(self.blank, log_probs, *labelling).likelihoods()
        return np.where(self.zero_infinity & (losses == np.inf), 0, losses).astype(log_probs.dtype)

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        return CtcGrad(self)(grad, *call.inputs), None, None, None


@dataclass(frozen=True)
class CtcGrad(Primitive):
    """The gradient of `loss`: each class's probability, less the share of alignments that pass through it.

    As in PyTorch, that is the gradient by the logits. It differs from the one by the log-probabilities in a direction
    that `log_softmax` ignores.
    """

    loss: Ctc

    def shape(self, grad: Spec, log_probs: Spec, *labelling: Spec) -> Spec:
        return log_probs

    def reference(self, grad: np.ndarray, log_probs: np.ndarray, *labelling: np.ndarray) -> np.ndarray:
        lattice = _Lattice(self.loss.blank, log_probs, *labelling)
        prefixes: list[np.ndarray] = []
        totals = lattice.likelihoods(prefixes)
        result = np.exp(log_probs, order="C")
        for step, suffix in lattice.suffixes():
            shares = np.exp(prefixes.pop() + suffix - totals)
            result[step] -= np.bincount(lattice.cells.ravel(), shares.ravel(), result[step].size).reshape(len(grad), -1)
        is_impossible = totals == -np.inf
        result *= np.where(is_impossible, np.nan, grad)[:, None]
        result[(np.arange(len(result))[:, None] >= lattice.steps) | (is_impossible & self.loss.zero_infinity)] = 0
        return result


class _Lattice:
    """The states of a batch, in arrays `(states, batch)` of float64 logarithms."""

    def __init__(
        self, blank: int, log_probs: np.ndarray, targets: np.ndarray, steps: np.ndarray, counts: np.ndarray
    ) -> None:
        time, batch, classes = log_probs.shape
        if (is_outside := (steps < 0) | (steps > time)).any():
            raise OperationError(f"input_lengths must be from 0 to {time}, but holds {steps[is_outside][0]}")
        labels = _padded(targets, counts, blank)
        if (is_outside := (labels < 0) | (labels >= classes)).any():
            raise OperationError(f"target {labels[is_outside][0]} is out of bounds for {classes} classes")
        states = np.full((2 * len(labels) + 1, batch), blank)
        states[1::2] = labels
        self.log_probs, self.steps, self.duration = log_probs, steps, steps.max(initial=0)
        self.cells = states + np.arange(batch) * classes
        """Where each state finds its probability among those of one step."""
        self.skips = np.where(states[2:] != states[:-2], 0, -np.inf)
        remaining = 2 * counts - np.arange(len(states))[:, None]
        self.endings = np.where((remaining == 0) | (remaining == 1), 0, -np.inf)

    def likelihoods(self, prefixes: list[np.ndarray] | None = None) -> np.ndarray:
        """Return each sample's log-likelihood. `prefixes` gathers that of being in each state after each step."""
        prefix = np.full(self.cells.shape, -np.inf)
        prefix[0] = 0
        final = prefix.copy()
        for step in range(self.duration):
            prefix = _advance(prefix, self.skips) + self.log_probs[step].take(self.cells)
            np.copyto(final, prefix, where=self.steps == step + 1)
            if prefixes is not None:
                prefixes.append(prefix)
        return np.logaddexp.reduce(np.where(self.endings == 0, final, -np.inf), 0)

    def suffixes(self) -> Iterator[tuple[int, np.ndarray]]:
        """Yield each step, from the last, with the log-likelihood of finishing from each state after it."""
        suffix = self.endings
        for step in reversed(range(self.duration)):
            suffix = np.where(self.steps == step + 1, self.endings, suffix)
            yield step, suffix
            suffix = _advance((suffix + self.log_probs[step].take(self.cells))[::-1], self.skips[::-1])[::-1]


def _advance(here: np.ndarray, skips: np.ndarray) -> np.ndarray:
    """Return the log of the total probability of staying in each state, stepping to it and skipping to it."""
    ways = np.full((3, *here.shape), -np.inf)
    ways[0], ways[1, 1:], ways[2, 2:] = here, here[:-1], here[:-2] + skips
    peak = ways.max(0)
    ways -= np.maximum(peak, _LEAST)
    # NumPy's exp leaves its vector path on underflow, and a term this small is lost in the sum anyway.
    return np.log(np.exp(np.maximum(ways, -60, out=ways), out=ways).sum(0)) + peak


def _padded(targets: np.ndarray, counts: np.ndarray, blank: int) -> np.ndarray:
    """Return the labels as `(longest, batch)`, with `blank` after each sample's own."""
    if (is_outside := (counts < 0) | (counts > targets.shape[-1])).any():
        raise OperationError(f"target_lengths must be from 0 to {targets.shape[-1]}, but holds {counts[is_outside][0]}")
    if targets.ndim == 1 and counts.sum() != len(targets):
        raise OperationError(f"target_lengths add up to {counts.sum()}, but targets holds {len(targets)} labels")
    is_label = np.arange(counts.max(initial=0)) < counts[:, None]
    labels = np.full(is_label.shape, blank)
    labels[is_label] = targets if targets.ndim == 1 else targets[np.nonzero(is_label)]
    return labels.T
