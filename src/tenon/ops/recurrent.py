"""Recurrent networks, and their single steps."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenon.core import dtypes
from tenon.core.tensor import Tensor
from tenon.ops.registry import operator
from tenon.ops.sweeping import run_dense, run_packed, run_step
from tenon.prims.cells import GRU, LSTM, RNN_RELU, RNN_TANH, Cell


@operator(method=False, out=False)
def lstm(*args: Any, **kwargs: Any) -> tuple[Tensor, ...]:
    """Run an LSTM, and return its outputs, last hidden states and last cells.

    Takes `(input, hx, params, has_biases, num_layers, dropout, train, bidirectional, batch_first)`, where `input` is
    `(time, batch, features)`. For packed sequences, `data` and `batch_sizes` replace `input`, and `batch_first` goes.

    `hx` is the first hidden states and cells, each `(layers * directions, batch, hidden)`. For each layer and then
    each direction, `params` holds `weight_ih`, `weight_hh`, then `bias_ih` and `bias_hh` if it `has_biases`, and
    then `weight_hr` if the hidden states are projected.
    """
    return _run(LSTM, args, kwargs)


@operator(method=False, out=False)
def gru(*args: Any, **kwargs: Any) -> tuple[Tensor, ...]:
    """Run a GRU on the arguments of `lstm`, with one tensor as `hx`. Return its outputs and last hidden states."""
    return _run(GRU, args, kwargs)


@operator(method=False, out=False)
def rnn_tanh(*args: Any, **kwargs: Any) -> tuple[Tensor, ...]:
    """Run layers of `rnn_tanh_cell`, with the arguments and results of `gru`."""
    return _run(RNN_TANH, args, kwargs)


@operator(method=False, out=False)
def rnn_relu(*args: Any, **kwargs: Any) -> tuple[Tensor, ...]:
    """Run layers of `rnn_relu_cell`, with the arguments and results of `gru`."""
    return _run(RNN_RELU, args, kwargs)


@operator(method=False, out=False)
def lstm_cell(
    input: Tensor,
    hx: Sequence[Tensor],
    w_ih: Tensor,
    w_hh: Tensor,
    b_ih: Tensor | None = None,
    b_hh: Tensor | None = None,
) -> tuple[Tensor, ...]:
    """Return the next hidden state and cell. The weights stack the input, forget, candidate and output gates."""
    return tuple(run_step(LSTM, input, hx, w_ih, w_hh, b_ih, b_hh))


@operator(method=False, out=False)
def gru_cell(
    input: Tensor, hx: Tensor, w_ih: Tensor, w_hh: Tensor, b_ih: Tensor | None = None, b_hh: Tensor | None = None
) -> Tensor:
    """Return a GRU's next hidden state. The weights stack the reset, update and candidate gates."""
    return run_step(GRU, input, hx, w_ih, w_hh, b_ih, b_hh)[0]


@operator(method=False, out=False)
def rnn_tanh_cell(
    input: Tensor, hx: Tensor, w_ih: Tensor, w_hh: Tensor, b_ih: Tensor | None = None, b_hh: Tensor | None = None
) -> Tensor:
    """Return `tanh(linear(input, w_ih, b_ih) + linear(hx, w_hh, b_hh))`."""
    return run_step(RNN_TANH, input, hx, w_ih, w_hh, b_ih, b_hh)[0]


@operator(method=False, out=False)
def rnn_relu_cell(
    input: Tensor, hx: Tensor, w_ih: Tensor, w_hh: Tensor, b_ih: Tensor | None = None, b_hh: Tensor | None = None
) -> Tensor:
    """Return `relu(linear(input, w_ih, b_ih) + linear(hx, w_hh, b_hh))`."""
    return run_step(RNN_RELU, input, hx, w_ih, w_hh, b_ih, b_hh)[0]


def is_packed(args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    """Return which form of a network is called. The two take as many arguments, and differ in the second."""
    second = args[1] if len(args) > 1 else kwargs.get("batch_sizes")
    return isinstance(second, Tensor) and second.dtype is dtypes.int64 and second.ndim == 1


def _run(cell: Cell, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Tensor, ...]:
    return (run_packed if is_packed(args, kwargs) else run_dense)(cell, *args, **kwargs)
