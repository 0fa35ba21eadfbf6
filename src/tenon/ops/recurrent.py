"""Recurrent networks."""

from __future__ import annotations

from collections.abc import Sequence

from tenon.core.errors import OperationError, ShapeError, UnsupportedError
from tenon.core.tensor import Tensor
from tenon.ops import dropout as dropping
from tenon.ops.arguments import owned
from tenon.ops.linear import linear
from tenon.ops.registry import operator
from tenon.prims.recurrent import LSTMLayer
from tenon.prims.views import Concat, Select, permute, reshape, reverse


@operator(method=False, out=False)
def lstm(
    input: Tensor,
    hx: Sequence[Tensor],
    params: Sequence[Tensor],
    has_biases: bool,
    num_layers: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
    batch_first: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    """Run an LSTM over `(time, batch, features)`, and return its outputs, last hidden states and last cells.

    `hx` is the first hidden states and cells, each `(layers * directions, batch, hidden)`. For each layer and then
    each direction, `params` holds `weight_ih`, `weight_hh` and, if it `has_biases`, `bias_ih` and `bias_hh`.
    """
    directions, group = 2 if bidirectional else 1, 4 if has_biases else 2
    if input.ndim != 3:
        raise ShapeError(f"input must have 3 dimensions, but is {input._spec.shape}")
    if not input.dtype.is_floating_point:
        raise UnsupportedError(f"not defined for {input.dtype}")
    if num_layers < 1 or len(params) != num_layers * directions * group:
        raise OperationError(f"{num_layers} layers take {directions * group} params each, but got {len(params)} in all")
    x = permute(input, (1, 0, 2)) if batch_first else input
    if x.shape[0] == 0:
        raise ShapeError(f"input {input._spec.shape} has no time steps")
    _check_states(hx, (num_layers * directions, x.shape[1], params[1].shape[-1]))

    last_hiddens: list[Tensor] = []
    last_cells: list[Tensor] = []
    for layer in range(num_layers):
        if layer > 0:
            x = dropping.dropout(x, dropout, train)
        outputs = []
        for direction in range(directions):
            index = layer * directions + direction
            h, c = (Select(0, index).cut(states) for states in hx)
            output, h, c = _sweep(x, h, c, params[index * group : (index + 1) * group], is_backward=direction == 1)
            outputs.append(output)
            last_hiddens.append(h)
            last_cells.append(c)
        x = Concat(2)(*outputs) if bidirectional else outputs[0]
    h, c = (owned(reshape(Concat(0)(*states), hx[0].shape)) for states in (last_hiddens, last_cells))
    return owned(permute(x, (1, 0, 2))) if batch_first else x, h, c


def _check_states(hx: Sequence[Tensor], expected: tuple[int, ...]) -> None:
    if isinstance(hx, Tensor) or len(hx) != 2:
        raise OperationError("hx must be a pair of tensors: the hidden states and the cells")
    for name, states in zip(("hidden states", "cells"), hx, strict=True):
        if states._spec.shape != expected:
            raise ShapeError(
                f"the {name} are {states._spec.shape}, but (layers * directions, batch, hidden) is {expected}"
            )


def _sweep(x: Tensor, h: Tensor, c: Tensor, params: Sequence[Tensor], is_backward: bool) -> tuple[Tensor, ...]:
    """Run one layer in one direction, and return its hidden states, the last of them and the last cell."""
    input_weight, hidden_weight, *biases = params
    projected = linear(reverse(x, 0) if is_backward else x, input_weight, biases[0] + biases[1] if biases else None)
    hiddens, c, _, _ = LSTMLayer()(projected, h, c, hidden_weight)
    return reverse(hiddens, 0) if is_backward else hiddens, Select(0, x.shape[0] - 1).cut(hiddens), c
