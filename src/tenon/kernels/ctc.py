"""Sums over the alignments of connectionist temporal classification: a task for each sample, vectors along its states.

The states of a batch lie in one vector of `labels`, with a `GAP` around each sample's. A row of `runs` holds the place
of a sample's first state, its number of states and its number of steps. Logarithms of probabilities add up in float64,
but only their small differences pass through `exp` and `log`, and for those the precision of the input is enough.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tenon.codegen.language import Pointer
from tenon.codegen.values import F64, Index, Type, Value, greatest, select
from tenon.kernels.buffer import Buffer
from tenon.kernels.program import Operand, Program, Task
from tenon.kernels.vector_math import exp, log

GAP = 2
"""Places that no alignment reaches: as many as the longest move, so that none leads from one sample to another."""

NEGLIGIBLE = -60.0
"""The logarithm of a term that is lost when added to 1. Computing a smaller one risks the slow path of underflow."""


def forward(program: Program, inputs: Sequence[Buffer], losses: Buffer, prefixes: Buffer, zero_infinity: bool) -> None:
    """Append each sample's loss, from the dense `log_probs`, `labels` and `runs`, and the `prefixes` that led to it."""
    program.launch(_forward_task, losses.size, *inputs, losses, prefixes, zero_infinity)


def backward(program: Program, grad: Buffer, inputs: Sequence[Buffer], result: Buffer, zero_infinity: bool) -> None:
    """Append the gradient of `forward`, from its inputs and then its `prefixes`."""
    spare = Buffer.dense((2, inputs[1].size), F64)
    program.launch(_backward_task, grad.size, grad, *inputs, spare, result, zero_infinity)


def _forward_task(
    k: Task,
    log_probs: Operand,
    labels: Operand,
    runs: Operand,
    losses: Operand,
    prefixes: Operand,
    zero_infinity: bool,
) -> None:
    sample, dtype = k.number, log_probs.start.dtype
    first, states, steps = (runs.at(sample)[field] for field in range(3))
    _close(k, prefixes.at(0, first - GAP), GAP + states)
    prefixes.at(0, first).store(k.constant(0, Type(F64)))
    with k.loop(steps) as step:
        _close(k, prefixes.at(step + 1, first - GAP), GAP)
        for state, count in k.spans(states, k.lanes(dtype)):
            arrived = _arrivals(k, prefixes.at(step, first + state), labels.at(first + state), count, -1, dtype)
            emitted = _emissions(k, log_probs.at(step, sample), labels.at(first + state), count)
            prefixes.at(step + 1, first + state).store(arrived + emitted, count)
    loss = -_likelihood(prefixes.at(steps, first + states))
    losses.at(sample).store(select(zero_infinity and loss == math.inf, 0.0, loss).to(dtype))


def _backward_task(
    k: Task,
    grad: Operand,
    log_probs: Operand,
    labels: Operand,
    runs: Operand,
    prefixes: Operand,
    spare: Operand,
    result: Operand,
    zero_infinity: bool,
) -> None:
    (time, _, classes), sample, dtype = result.shape, k.number, result.start.dtype
    lanes = k.lanes(dtype)
    first, states, steps = (runs.at(sample)[field] for field in range(3))
    total = _likelihood(prefixes.at(steps, first + states))
    scale = select(total == -math.inf, math.nan, grad.at(sample).load())
    steps = select(zero_infinity and total == -math.inf, 0, steps)
    with k.loop(time, steps) as step:
        for column, count in k.spans(classes, lanes):
            result.at(step, sample, column).store(k.constant(0, Type(dtype, lanes)), count)

    # The log-likelihood of finishing from each state, that step's emission included. A step after the last, every
    # alignment is in the last state, which it reached from there or from the one before.
    suffixes, shares = spare.at(0, first), spare.at(1, first)
    _close(k, suffixes, states + GAP)
    suffixes[states - 1] = k.constant(0, Type(F64))
    with k.loop(steps) as done:
        step = steps - 1 - done
        given, row = log_probs.at(step, sample), result.at(step, sample)
        for state, count in k.spans(states, lanes):  # In place: a state reads only itself and later ones.
            suffix = _arrivals(k, suffixes + state, labels.at(first + state), count, 1, dtype)
            (suffixes + state).store(suffix + _emissions(k, given, labels.at(first + state), count), count)
            through = prefixes.at(step + 1, first + state).load(lanes, count) + suffix - total
            (shares + state).store(exp(through.to(dtype)).to(F64), count)
        for column, count in k.spans(classes, lanes):
            (row + column).store(exp((given + column).load(lanes, count)) * scale, count)
        with k.loop(states) as state:
            row[labels.at(first)[state]] -= shares[state].to(dtype) * scale


def _close(k: Task, places: Pointer, count: Index) -> None:
    with k.loop(count) as place:
        places[place] = k.constant(-math.inf, Type(F64))


def _arrivals(k: Task, here: Pointer, labels: Pointer, count: Index | None, side: int, dtype: np.dtype[Any]) -> Value:
    """Return the log of the total probability of each state, its neighbour on one `side`, and the one a skip away."""
    lanes = k.lanes(dtype)
    stay, move, skip = ((here + distance * side).load(lanes, count) for distance in range(3))
    can_skip = labels.load(lanes, count) != (labels + 2 * side).load(lanes, count)
    return _log_of_sum([stay, move, select(can_skip, skip, -math.inf)], dtype)


def _emissions(k: Task, log_probs: Pointer, labels: Pointer, count: Index | None) -> Value:
    lanes = k.lanes(log_probs.dtype)
    return log_probs.gather(labels.load(lanes, count), k.first_lanes(lanes, lanes)).to(F64)


def _likelihood(end: Pointer) -> Value:
    """An alignment ends on the last label or on the blank after it."""
    return _log_of_sum([end[-1], end[-2]], F64)


def _log_of_sum(logarithms: Sequence[Value], dtype: np.dtype[Any]) -> Value:
    peak = functools.reduce(greatest, logarithms)
    level = select(peak == -math.inf, 0.0, peak)
    first, *others = (exp(greatest(NEGLIGIBLE, (each - level).to(dtype))) for each in logarithms)
    return log(sum(others, first)).to(F64) + peak
