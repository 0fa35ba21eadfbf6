"""Runs a stack of recurrent layers of any cell, over a batch of sequences that is dense or packed."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tenon.core.errors import ArgumentTypeError, OperationError, ShapeError, UnsupportedError
from tenon.core.tensor import Tensor, from_array
from tenon.ops import dropout as dropping
from tenon.ops.arguments import owned
from tenon.ops.linear import linear
from tenon.ops.packing import Packing, take_rows
from tenon.prims.arithmetic import widen
from tenon.prims.cells import GRU, LSTM, Cell
from tenon.prims.creation import full, zeros_like
from tenon.prims.indexing import Take
from tenon.prims.matmul import MatMul
from tenon.prims.pointwise import cast
from tenon.prims.recurrent import Recurrence
from tenon.prims.views import Concat, Paste, Select, expand, permute, reshape, reverse, split

States = Tensor | Sequence[Tensor]
"""The hidden states, or for an LSTM the pair of them and the cells."""


def run_dense(
    cell: Cell,
    input: Tensor,
    hx: States,
    params: Sequence[Tensor],
    has_biases: bool,
    num_layers: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
    batch_first: bool,
) -> tuple[Tensor, ...]:
    """Return the outputs and the last states, for sequences of one length."""
    if input.ndim != 3:
        raise ShapeError(f"input must have 3 dimensions, but is {input._spec.shape}")
    x = permute(input, (1, 0, 2)) if batch_first else input
    if x.shape[0] == 0:
        raise ShapeError(f"input {input._spec.shape} has no time steps")
    x, *last = _run(cell, x, None, hx, params, has_biases, num_layers, dropout if train else 0.0, bidirectional)
    return owned(permute(x, (1, 0, 2)) if batch_first else x), *last


def run_packed(
    cell: Cell,
    data: Tensor,
    batch_sizes: Tensor,
    hx: States,
    params: Sequence[Tensor],
    has_biases: bool,
    num_layers: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
) -> tuple[Tensor, ...]:
    """Return the packed outputs, and the states after each sequence's own last step."""
    if data.ndim != 2:
        raise ShapeError(f"packed data must have 2 dimensions, but is {data._spec.shape}")
    if data.dtype.is_complex:  # Padding relies on infinite gate inputs, which saturate only a real sigmoid.
        raise UnsupportedError(f"packed sequences must be real, but are {data.dtype}")
    packing = Packing.of(data, batch_sizes)
    return _run(cell, data, packing, hx, params, has_biases, num_layers, dropout if train else 0.0, bidirectional)


def run_step(cell: Cell, input: Tensor, hx: States, *params: Tensor | None) -> list[Tensor]:
    """Return the states after one step on `(batch, features)`. `params` is two weights, and two biases or Nones."""
    if input.ndim != 2:
        raise ShapeError(f"input must be (batch, features), but is {input._spec.shape}")
    states = checked_states(cell, hx, input.shape[:1], params[1], None)
    _, *last = _sweep(cell, reshape(input, (1, *input.shape)), None, False, states, *params)  # type: ignore[arg-type]
    return [owned(state) for state in last]


def _run(
    cell: Cell,
    x: Tensor,
    packing: Packing | None,
    hx: States,
    params: Sequence[Tensor],
    has_biases: bool,
    num_layers: int,
    dropout: float,
    bidirectional: bool,
) -> tuple[Tensor, ...]:
    directions, usual = 2 if bidirectional else 1, 4 if has_biases else 2
    sweeps = num_layers * directions
    is_projected = cell is LSTM and len(params) == sweeps * (usual + 1)
    group = usual + is_projected
    if num_layers < 1 or len(params) != sweeps * group:
        raise OperationError(f"{num_layers} layers take {directions * group} params each, but got {len(params)} in all")
    batch = x.shape[1] if packing is None else packing.batch
    states = checked_states(cell, hx, (sweeps, batch), params[1], params[usual] if is_projected else None)

    lasts = []
    for layer in range(num_layers):
        if layer > 0:
            x = dropping.dropout(x, dropout)
        outputs = []
        for direction in range(directions):
            index = layer * directions + direction
            own = params[index * group : (index + 1) * group]
            weights = *own[:usual], *[None] * (4 - usual), *own[usual:]
            first = [Select(0, index).cut(each) for each in states]
            output, *last = _sweep(cell, x, packing, direction == 1, first, *weights)  # type: ignore[arg-type]
            outputs.append(output)
            lasts.append(last)
        x = Concat(x.ndim - 1)(*outputs) if bidirectional else outputs[0]
    stacked = (Concat(0)(*each) for each in zip(*lasts, strict=True))
    return x, *(owned(reshape(last, first.shape)) for last, first in zip(stacked, states, strict=True))


def checked_states(
    cell: Cell, hx: States, leading: tuple[int, ...], weight: Tensor | None, projection: Tensor | None
) -> list[Tensor]:
    """Return `hx` as a list, having checked it against the `leading` sizes and the hidden state's `weight`."""
    if cell is LSTM and (isinstance(hx, Tensor) or len(hx) != 2):
        raise OperationError("hx must be a pair of tensors: the hidden states and the cells")
    if cell is not LSTM and not isinstance(hx, Tensor):
        raise ArgumentTypeError(f"hx must be a tensor, but got {type(hx).__name__}")
    if weight is None or weight.ndim != 2 or (projection is not None and projection.ndim != 2):
        raise ShapeError("the weights must be matrices")
    states = [hx] if isinstance(hx, Tensor) else list(hx)
    sizes = weight.shape[1], (weight if projection is None else projection).shape[1]
    for name, state, size in zip(("hidden states", "cells"), states, sizes, strict=False):
        if state._spec.shape != (*leading, size):
            axes = "(layers * directions, batch, hidden)" if len(leading) == 2 else "(batch, hidden)"
            raise ShapeError(f"the {name} are {state._spec.shape}, but {axes} is {(*leading, size)}")
    return states


def _sweep(
    cell: Cell,
    x: Tensor,
    packing: Packing | None,
    is_backward: bool,
    states: Sequence[Tensor],
    input_weight: Tensor,
    weight: Tensor,
    input_bias: Tensor | None,
    bias: Tensor | None,
    projection: Tensor | None = None,
) -> tuple[Tensor, ...]:
    """Run one layer in one direction, and return its hidden states and its last `states`."""
    if not (x.dtype.is_floating_point or x.dtype.is_complex):
        raise UnsupportedError(f"not defined for {x.dtype}")
    gates = _gate_inputs(cell, reverse(x, 0) if is_backward and packing is None else x, input_weight, input_bias, bias)
    if packing is not None:
        gates = _padded(cell, gates, packing, is_backward)
    h, memory = states[0], states[-1]
    if projection is not None:
        # Recur on the state before its projection, which folds into the weight. The first state has no such form.
        gates = Paste(Select(0, 0), accumulate=True)(gates, linear(h, weight))
        h, weight = zeros_like(memory), MatMul()(weight, projection)
    # The cells' own gradients are for real numbers, so complex ones are differentiated step by step.
    recur = Recurrence(cell).composite if x.dtype.is_complex else Recurrence(cell)
    operands = gates, h, memory, weight
    if all(each.dtype is x.dtype for each in operands):  # 16-bit floats recur in float32.
        operands = widen(gates), widen(h), widen(memory), widen(weight)
    hiddens, memory = (cast(each, x.dtype) for each in recur(*operands)[:2])
    if projection is not None:
        hiddens = linear(hiddens, projection)

    if packing is None:
        output, h = reverse(hiddens, 0) if is_backward else hiddens, Select(0, x.shape[0] - 1).cut(hiddens)
    else:
        ends = (packing.lengths - 1) * packing.batch + np.arange(packing.batch)
        output, h = take_rows(hiddens, packing.places(is_backward)), take_rows(hiddens, ends)
    return (output, h, memory) if cell is LSTM else (output, h)


def _gate_inputs(cell: Cell, x: Tensor, weight: Tensor, input_bias: Tensor | None, bias: Tensor | None) -> Tensor:
    """Return all that feeds the gates but the hidden state."""
    for each in (input_bias, bias):
        if each is not None and each._spec.shape != weight._spec.shape[:1]:
            raise ShapeError(f"a bias is {each._spec.shape}, but the input's weight is {weight._spec.shape}")
    if cell is not GRU:
        both = bias if input_bias is None else input_bias if bias is None else input_bias + bias
        return linear(x, weight, both)
    # The reset gate scales the candidate's hidden bias, which therefore stays apart from the input's share.
    hidden, last = weight.shape[0] // 3, x.ndim - 1
    sizes = 2 * hidden, weight.shape[0] - 2 * hidden
    blank = full(weight.shape[:1], 0, x.dtype)
    (gate_bias, recalled), (gate_weight, fresh_weight) = (
        split(blank if bias is None else bias, 0, sizes),
        split(weight, 0, sizes),
    )
    own_bias, fresh_bias = split(blank if input_bias is None else input_bias, 0, sizes)
    fresh = linear(x, fresh_weight, fresh_bias)
    return Concat(last)(
        linear(x, gate_weight, gate_bias + own_bias), expand(cast(recalled, x.dtype), fresh._spec.shape), fresh
    )


def _padded(cell: Cell, gates: Tensor, packing: Packing, is_backward: bool) -> Tensor:
    """Return packed gate inputs as `(time, batch, ...)`. Past a sequence's end, they leave its memory as it is."""
    count, width = gates.shape
    idle = np.array(cell.idle)[np.arange(width) * cell.gates // width]
    rows = np.full(packing.steps * packing.batch, count, np.int64)
    rows[packing.places(is_backward)] = np.arange(count)
    table = Concat(0)(gates, cast(from_array(idle[None]), gates.dtype))
    return Take(0)(table, from_array(rows.reshape(packing.steps, packing.batch)))
