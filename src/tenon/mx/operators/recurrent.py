"""`RNN`: stacked recurrent layers whose weights all lie in one vector."""

from __future__ import annotations

import math
from typing import Literal

from tenon.core.dims import Dim, Shape
from tenon.core.tensor import Tensor
from tenon.mx.adapting import expect_shape, ops
from tenon.mx.base import MXNetError
from tenon.mx.modes import is_training
from tenon.mx.registry import mxnet_operator
from tenon.prims.arithmetic import where
from tenon.prims.views import reshape, split

GATES = {"rnn_relu": 1, "rnn_tanh": 1, "gru": 3, "lstm": 4}
"""How many gates each `mode` has."""


def _outputs(mode: str, state_outputs: bool) -> tuple[str, ...]:
    return ("output", "state_output", "statecell_output")[: 1 + state_outputs * (1 + (mode == "lstm"))]


@mxnet_operator(
    "RNN",
    only_if={
        "state_cell": lambda mode: mode == "lstm",
        "sequence_length": lambda use_sequence_length: use_sequence_length,
    },
    outputs=_outputs,
    own_dtype=("sequence_length",),
)
def rnn(
    data: Tensor,
    parameters: Tensor,
    state: Tensor,
    state_cell: Tensor | None,
    sequence_length: Tensor | None,
    *,
    state_size: int,
    num_layers: int,
    bidirectional: bool = False,
    mode: Literal["rnn_relu", "rnn_tanh", "lstm", "gru"],
    p: float = 0,
    state_outputs: bool = False,
    projection_size: int | None = None,
    lstm_state_clip_min: float | None = None,
    lstm_state_clip_max: float | None = None,
    lstm_state_clip_nan: bool = False,
    use_sequence_length: bool = False,
) -> list[Tensor]:
    """Run `num_layers` over `(time, batch, features)`. Return every output, and with `state_outputs` the last states.

    `parameters` holds the input, hidden and projection weights of each layer and direction, and then all their biases.
    In training, `p` is the dropout between layers. Past its `sequence_length` a sample gives zeros and keeps its state.
    """
    bounds = lstm_state_clip_min, lstm_state_clip_max
    if data.ndim != 3:
        raise MXNetError(f"data must be (time, batch, features), but is {tuple(data.shape)}")
    if min(state_size, num_layers, 1 if projection_size is None else projection_size) < 1:
        raise MXNetError("state_size, num_layers and projection_size must be positive")
    if mode != "lstm" and (projection_size or bounds != (None, None)):
        raise MXNetError(f"only an LSTM projects or clips its state, but mode is {mode!r}")
    directions, width = 1 + bidirectional, projection_size or state_size
    stacked = num_layers * directions, data.shape[1]
    features = [data.shape[2]] * directions + [width * directions] * (stacked[0] - directions)
    cells = _unpacked(parameters, features, GATES[mode], state_size, projection_size)
    states = [expect_shape("state", state, (*stacked, width))]
    if state_cell is not None:
        states.append(expect_shape("state_cell", state_cell, (*stacked, state_size)))
    lengths = expect_shape("sequence_length", sequence_length, stacked[1:])

    if lengths is None and bounds == (None, None):
        weights, first = [weight for cell in cells for weight in cell], states if mode == "lstm" else states[0]
        return list(ops[mode](data, first, weights, True, num_layers, p, is_training(), bidirectional, False))

    def step(x: Tensor, before: list[Tensor], weights: list[Tensor]) -> list[Tensor]:
        if mode != "lstm":
            return [ops[f"{mode}_cell"](x, before[0], *weights)]
        return _lstm_step(x, before, weights, bounds, lstm_state_clip_nan)

    lasts = []
    for layer in range(num_layers):
        steps, sweeps = ops.unbind(ops.dropout(data, p, is_training()) if layer else data), []
        for direction in range(directions):
            index, outputs = layer * directions + direction, {}
            current = [each[index] for each in states]
            for time in sorted(range(len(steps)), reverse=direction == 1):
                after = step(steps[time], current, cells[index])
                is_live = ops.unsqueeze(lengths > time, 1) if lengths is not None else None
                outputs[time] = after[0] if is_live is None else where(is_live, after[0], 0)
                current = (
                    after if is_live is None else [where(is_live, *pair) for pair in zip(after, current, strict=True)]
                )
            sweeps.append(ops.stack([outputs[time] for time in sorted(outputs)]))
            lasts.append(current)
        data = ops.cat(sweeps, 2)
    return [data, *map(ops.stack, zip(*lasts, strict=True))]


def _unpacked(
    parameters: Tensor, features: list[Dim], gates: int, hidden: int, projected: int | None
) -> list[list[Tensor]]:
    """Return each cell's two weights, its two biases and any projection, for cells that read so many `features`."""
    rows, projection = gates * hidden, [(projected, hidden)] if projected else []
    shapes: list[Shape] = [
        shape for size in features for shape in ((rows, size), (rows, projected or hidden), *projection)
    ]
    shapes += [(rows,)] * (2 * len(features))
    sizes = [math.prod(shape) for shape in shapes]
    parts = map(reshape, split(expect_shape("parameters", parameters, (sum(sizes),)), 0, sizes), shapes)
    weights = [[next(parts) for _ in range(2 + len(projection))] for _ in features]
    return [[*own[:2], next(parts), next(parts), *own[2:]] for own in weights]


def _lstm_step(
    x: Tensor, states: list[Tensor], weights: list[Tensor], bounds: tuple[float | None, float | None], clips_nan: bool
) -> list[Tensor]:
    """The output is made from the memory after clipping, so the fused cell cannot serve."""
    gates = ops.linear(x, weights[0], weights[2]) + ops.linear(states[0], weights[1], weights[3])
    admit, keep, candidate, show = ops.chunk(gates, 4, 1)
    memory = ops.sigmoid(keep) * states[1] + ops.sigmoid(admit) * ops.tanh(candidate)
    if bounds != (None, None):
        memory = ops.clamp(where(ops.isnan(memory), -math.inf, memory) if clips_nan else memory, *bounds)
    hidden = ops.sigmoid(show) * ops.tanh(memory)
    return [ops.linear(hidden, weights[4]) if len(weights) > 4 else hidden, memory]
