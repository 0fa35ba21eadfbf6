"""Connectionist temporal classification: the probability of a labelling, summed over its alignments in time.

An alignment walks through states: the labels, with a blank before, between and after. At each step it stays, moves on,
or skips a blank between different labels. `kernels.ctc` says how the states of a batch are laid out.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tenon.core import dtypes
from tenon.core.dims import Dim
from tenon.core.dispatch import Call, Gradients, Primitive
from tenon.core.errors import OperationError
from tenon.core.settings import with_settings
from tenon.core.spec import Spec
from tenon.core.tensor import Tensor
from tenon.kernels import ctc, loops
from tenon.kernels.buffer import Buffer
from tenon.kernels.ctc import GAP, NEGLIGIBLE
from tenon.kernels.program import Program
from tenon.prims.base import Native

_LEAST = np.finfo(np.float64).min
_WORK_PER_STEP = 1 << 9  # The reference takes a dozen calls for each step, however few the states are.


@with_settings
class States(Primitive):
    """The checked `labels` and `runs` of a batch. A place that holds no state has the label -1.

    The inputs are int64: the targets, padded to `(batch, length)` or joined end to end, and each sample's number of
    steps and of labels.
    """

    blank: int
    time: Dim
    classes: Dim

    def shape(self, targets: Spec, steps: Spec, counts: Spec) -> list[Spec]:
        (batch,) = steps.shape
        return [Spec((2 * targets.numel() + (GAP + 1) * batch + GAP,), dtypes.int64), Spec((batch, 3), dtypes.int64)]

    def reference(self, targets: np.ndarray, steps: np.ndarray, counts: np.ndarray) -> list[np.ndarray]:
        runs = np.stack([counts, counts, steps], 1)
        counts, steps = runs[:, 1].copy(), runs[:, 2]  # What is checked is then what the kernels get.
        if (is_outside := (steps < 0) | (steps > self.time)).any():
            raise OperationError(f"input_lengths must be from 0 to {self.time}, but holds {steps[is_outside][0]}")
        joined = _joined(targets, counts)
        if (is_outside := (joined < 0) | (joined >= self.classes)).any():
            raise OperationError(f"target {joined[is_outside][0]} is out of bounds for {self.classes} classes")
        runs[:, 1] = sizes = 2 * counts + 1
        runs[:, 0] = np.cumsum(sizes + GAP) - sizes
        samples = np.repeat(np.arange(len(counts)), counts)
        places = 2 * np.arange(len(joined)) + (GAP + 1) * (samples + 1)
        labels = np.full(2 * targets.size + (GAP + 1) * len(counts) + GAP, -1, np.int64)
        labels[runs[:, 0]] = labels[places + 1] = self.blank
        labels[places] = joined
        return [labels, runs]


class _Aligning(Native):
    def work(self, inputs: Sequence[Spec], outputs: Sequence[Spec]) -> int:
        time = next(spec for spec in inputs if spec.ndim == 3).shape[0]
        return super().work(inputs, outputs) + time * _WORK_PER_STEP


@with_settings
class Ctc(_Aligning):
    """The negative log-likelihood of each sample, from log-probabilities `(time, batch, classes)` and its `States`.

    The second output, for the gradient, is the log-likelihood of each state after each of its sample's steps. With
    `zero_infinity`, a sample that cannot be aligned has no loss and no gradient.
    """

    zero_infinity: bool
    saves = (0, 1, 2, ~1)

    def shape(self, log_probs: Spec, labels: Spec, runs: Spec) -> list[Spec]:
        time, batch, _ = log_probs.shape
        return [Spec((batch,), log_probs.dtype), Spec((time + 1, *labels.shape), dtypes.float64)]

    def reference(self, log_probs: np.ndarray, labels: np.ndarray, runs: np.ndarray) -> list[np.ndarray]:
        lattice, prefixes = _Lattice(log_probs, labels, runs), np.full((len(log_probs) + 1, len(labels)), -np.inf)
        prefixes[0, runs[:, 0]] = 0
        for step in range(lattice.steps.max()):
            prefixes[step + 1] = lattice.emitted(step, _arrivals(prefixes[step], labels))
        losses = -lattice.likelihoods(prefixes)
        return [np.where(self.zero_infinity & (losses == np.inf), 0, losses).astype(log_probs.dtype), prefixes]

    def gradient(self, grads: tuple[Tensor, None], call: Call) -> Gradients:
        return CtcGrad(self.zero_infinity)(grads[0], *call.inputs, call.output[1].detach()), None, None

    def lower(self, program: Program, outputs: Sequence[Buffer], *inputs: Buffer) -> None:
        losses, prefixes = outputs
        ctc.forward(program, [loops.in_order(program, x) for x in inputs], losses, prefixes, self.zero_infinity)


@with_settings
class CtcGrad(_Aligning):
    """The gradient of `Ctc`: each class's probability, less the share of alignments that pass through it.

    As in PyTorch, that is the gradient by the logits. It differs from the one by the log-probabilities in a direction
    that `log_softmax` ignores.
    """

    zero_infinity: bool

    def shape(self, grad: Spec, log_probs: Spec, *others: Spec) -> Spec:
        return log_probs

    def reference(
        self, grad: np.ndarray, log_probs: np.ndarray, labels: np.ndarray, runs: np.ndarray, prefixes: np.ndarray
    ) -> np.ndarray:
        lattice = _Lattice(log_probs, labels, runs)
        totals, result = lattice.likelihoods(prefixes), np.exp(log_probs, order="C")
        suffixes = np.full(len(labels), -np.inf)
        for step in reversed(range(lattice.steps.max())):
            suffixes[lattice.lasts[lattice.steps == step + 1]] = 0
            suffixes = _arrivals(suffixes[::-1], labels[::-1])[::-1]
            shares = np.where(labels < 0, 0, np.exp(prefixes[step + 1] + suffixes - totals[lattice.samples]))
            result[step] -= np.bincount(lattice.cells, shares, result[step].size).reshape(len(grad), -1)
            suffixes = lattice.emitted(step, suffixes)
        is_impossible = totals == -np.inf
        result *= np.where(is_impossible, np.nan, grad)[:, None]
        result[(np.arange(len(result))[:, None] >= lattice.steps) | (is_impossible & self.zero_infinity)] = 0
        return result

    def lower(self, program: Program, outputs: Sequence[Buffer], grad: Buffer, *inputs: Buffer) -> None:
        ctc.backward(program, grad, [loops.in_order(program, x) for x in inputs], outputs[0], self.zero_infinity)


class _Lattice:
    """The states of a batch, for the references: only time is a loop, and each step covers every sample."""

    def __init__(self, log_probs: np.ndarray, labels: np.ndarray, runs: np.ndarray) -> None:
        firsts, sizes, self.steps = runs.T
        self.log_probs, self.lasts = log_probs, firsts + sizes - 1
        self.samples = np.searchsorted(firsts[1:], np.arange(len(labels)), "right")
        self.cells = self.samples * log_probs.shape[2] + np.maximum(labels, 0)
        """Where each state finds its probability among those of one step."""
        self._durations = np.where(labels < 0, 0, self.steps[self.samples])

    def emitted(self, step: int, arrivals: np.ndarray) -> np.ndarray:
        """Return `arrivals` with the log-probability of each state's label at `step` added."""
        return np.where(step < self._durations, arrivals + self.log_probs[step].take(self.cells), -np.inf)

    def likelihoods(self, prefixes: np.ndarray) -> np.ndarray:
        """Return each sample's log-likelihood."""
        return np.logaddexp(prefixes[self.steps, self.lasts], prefixes[self.steps, self.lasts - 1])


def _arrivals(here: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the log of the total probability of staying in each state, stepping to it and skipping to it."""
    ways = np.full((3, len(here)), -np.inf)
    ways[0], ways[1, 1:], ways[2, 2:] = here, here[:-1], np.where(labels[2:] != labels[:-2], here[:-2], -np.inf)
    peak = ways.max(0)
    return np.log(np.exp(np.maximum(ways - np.maximum(peak, _LEAST), NEGLIGIBLE)).sum(0)) + peak


def _joined(targets: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return a copy of each sample's labels, end to end."""
    if (is_outside := (counts < 0) | (counts > targets.shape[-1])).any():
        raise OperationError(f"target_lengths must be from 0 to {targets.shape[-1]}, but holds {counts[is_outside][0]}")
    if targets.ndim == 2:
        return targets[np.arange(targets.shape[1]) < counts[:, None]]
    if counts.sum() != len(targets):
        raise OperationError(f"target_lengths add up to {counts.sum()}, but targets holds {len(targets)} labels")
    return targets.copy()
