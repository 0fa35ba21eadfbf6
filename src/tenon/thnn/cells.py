"""The steps of a GRU and an LSTM after their matrix products: `input` and `hidden` are `(batch, gates * units)`."""

from __future__ import annotations

from typing import Any

from tenon.core.errors import ShapeError
from tenon.core.tensor import Tensor
from tenon.ops import fused_cells
from tenon.thnn.arguments import expect, expect_rank
from tenon.thnn.vocabulary import kernel


def _expect_gates(count: int, state: Tensor, **tensors: Tensor) -> None:
    expect((*state.shape[:-1], count * state.shape[-1]), **tensors)


def _biased(count: int, state: Tensor, input: Tensor, hidden: Tensor, **biases: Tensor | None) -> list[Tensor]:
    _expect_gates(count, state, input=input, hidden=hidden)
    for name, bias in biases.items():
        if bias is not None and bias.shape not in (input.shape[-1:], (1, input.shape[-1])):
            raise ShapeError(f"{name} is {bias._spec.shape}, but must be ({input.shape[-1]},)")
    return [x if bias is None else x + bias.flatten() for x, bias in zip((input, hidden), biases.values(), strict=True)]


def _gru(input: Tensor, hidden: Tensor, bias1: Tensor | None, bias2: Tensor | None, hx: Tensor) -> Any:
    expect_rank((1, 2), hx=hx)
    from_input, from_hidden = _biased(3, hx, input, hidden, bias1=bias1, bias2=bias2)
    return fused_cells.gru_step(from_input, from_hidden, hx)


def _gru_gradients(gradOutput: Tensor, storage: Tensor) -> Any:
    expect_rank((1, 2), gradOutput=gradOutput)
    _expect_gates(5, gradOutput, storage=storage)
    return fused_cells.gru_step_gradients(gradOutput, storage)


kernel(
    "GRUFused", "a GRU's next state, and the `storage` that its gradient reads",
    updateOutput=("input hidden bias1? bias2? hx >output >storage", _gru),
    updateGradInput=(">gradInInput >gradInHidden gradOutput >gradInputHx storage", _gru_gradients),
)  # fmt: skip


def _lstm(input: Tensor, hidden: Tensor, bias1: Tensor | None, bias2: Tensor | None, cell: Tensor) -> Any:
    expect_rank((1, 2), cell=cell)
    from_input, from_hidden = _biased(4, cell, input, hidden, bias1=bias1, bias2=bias2)
    output, next_cell, gates = fused_cells.lstm_step(from_input + from_hidden, cell)
    input.copy_(gates)
    return output, next_cell


def _lstm_gradients(storage: Tensor, cx: Tensor, cy: Tensor, gradOutput: Tensor, gradOutputCell: Tensor) -> Any:
    expect_rank((1, 2), cx=cx)
    expect(cx.shape, cy=cy, gradOutput=gradOutput, gradOutputCell=gradOutputCell)
    _expect_gates(4, cx, storage=storage)
    return fused_cells.lstm_step_gradients(gradOutput, gradOutputCell, cx, cy, storage)


kernel(
    "LSTMFused", "an LSTM's next state and cell. `input` becomes the `storage` that the gradient reads",
    updateOutput=("=input hidden bias1? bias2? cell >output >outputCell", _lstm),
    updateGradInput=("storage >gradInGates cx cy gradOutput gradOutputCell >gradInputCx", _lstm_gradients),
)  # fmt: skip
