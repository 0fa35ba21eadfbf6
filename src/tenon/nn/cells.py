"""Recurrent layers that take one step at a time."""

# ruff: noqa: D102  (A layer's `forward` is described on its class.)

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from tenon.core.device import Device
from tenon.core.dtypes import DType
from tenon.core.errors import ArgumentError, OperationError
from tenon.core.tensor import Tensor
from tenon.nn import init
from tenon.nn.module import Module
from tenon.nn.parameter import blank
from tenon.ops.recurrent import gru_cell, lstm_cell, rnn_relu_cell, rnn_tanh_cell
from tenon.prims.creation import full


class RNNCellBase(Module):
    """The weights of a cell with `num_chunks` gates. It steps on `([batch,] input_size)`; states default to zeros."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool,
        num_chunks: int,
        device: Device | str | None = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__()
        self.input_size, self.hidden_size, self.bias = input_size, hidden_size, bias
        gates = num_chunks * hidden_size
        self.weight_ih = blank(gates, input_size, device=device, dtype=dtype)
        self.weight_hh = blank(gates, hidden_size, device=device, dtype=dtype)
        for name in ("bias_ih", "bias_hh"):
            self.register_parameter(name, blank(gates, device=device, dtype=dtype) if bias else None)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw every weight and bias uniformly within `1 / sqrt(hidden_size)`."""
        bound = 1 / math.sqrt(self.hidden_size or 1)
        for parameter in self.parameters():
            init.uniform_(parameter, -bound, bound)

    def _step(self, cell: Callable[..., Any], input: Tensor, states: Sequence[Tensor | None]) -> Any:
        for each in (input, *states):
            if each is not None and each.ndim not in (1, 2):
                raise ArgumentError(f"{type(self).__name__}: expected 1 or 2 dimensions, but got {tuple(each.shape)}")
        shape = (*input.shape[:-1], self.hidden_size)
        given = [input, *(full(shape, 0, input.dtype) if each is None else each for each in states)]
        x, *hx = given if input.ndim == 2 else [each.unsqueeze(0) for each in given]
        result = cell(x, hx if len(hx) > 1 else hx[0], self.weight_ih, self.weight_hh, self.bias_ih, self.bias_hh)
        if input.ndim == 2:
            return result
        return result.squeeze(0) if isinstance(result, Tensor) else tuple(each.squeeze(0) for each in result)

    def extra_repr(self) -> str:
        return f"{self.input_size}, {self.hidden_size}" + ("" if self.bias else f", bias={self.bias}")


class RNNCell(RNNCellBase):
    """One step of an `RNN` layer."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        nonlinearity: str = "tanh",
        device: Device | str | None = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, 1, device, dtype)
        self.nonlinearity = nonlinearity

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        if self.nonlinearity not in ("tanh", "relu"):
            raise OperationError(f"RNNCell: nonlinearity must be 'tanh' or 'relu', but got {self.nonlinearity!r}")
        return self._step(rnn_tanh_cell if self.nonlinearity == "tanh" else rnn_relu_cell, input, [hx])

    def extra_repr(self) -> str:
        return super().extra_repr() + ("" if self.nonlinearity == "tanh" else f", nonlinearity={self.nonlinearity}")


class GRUCell(RNNCellBase):
    """One step of a `GRU` layer."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        device: Device | str | None = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, 3, device, dtype)

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        return self._step(gru_cell, input, [hx])


class LSTMCell(RNNCellBase):
    """One step of an `LSTM` layer. It takes and returns the pair of the hidden state and the cell."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        device: Device | str | None = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, 4, device, dtype)

    def forward(self, input: Tensor, hx: Sequence[Tensor] | None = None) -> tuple[Tensor, Tensor]:
        return self._step(lstm_cell, input, [None, None] if hx is None else hx)
