"""Recurrent layers."""

# ruff: noqa: D102  (`extra_repr` is described on `Module`.)

from __future__ import annotations

import math
from collections.abc import Sequence

from tenon.core.device import Device
from tenon.core.dtypes import DType
from tenon.core.errors import ArgumentError, ShapeError, UnsupportedError
from tenon.core.tensor import Tensor
from tenon.nn import init
from tenon.nn.module import Module
from tenon.nn.parameter import blank
from tenon.ops.recurrent import lstm
from tenon.prims.creation import full


class LSTM(Module):
    """A stack of long short-term memory layers, with `dropout` between them.

    Layer `k` has `weight_ih_l{k}`, `weight_hh_l{k}`, `bias_ih_l{k}` and `bias_hh_l{k}`, and if `bidirectional` the same
    again with `_reverse`. Each stacks the input, forget, candidate and output gates. `proj_size` is refused.
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: Device | str | None = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__()
        if proj_size != 0:
            raise UnsupportedError("LSTM: proj_size is not supported")
        if min(input_size, hidden_size, num_layers) < 1:
            sizes = input_size, hidden_size, num_layers
            raise ArgumentError(f"LSTM: input_size, hidden_size and num_layers must be positive, but got {sizes}")
        if not 0 <= dropout <= 1:
            raise ArgumentError(f"LSTM: dropout must be between 0 and 1, but got {dropout}")
        self.input_size, self.hidden_size, self.num_layers = input_size, hidden_size, num_layers
        self.bias, self.batch_first, self.bidirectional = bias, batch_first, bidirectional
        self.dropout = float(dropout)

        gates, suffixes = 4 * hidden_size, ("", "_reverse") if bidirectional else ("",)
        for layer in range(num_layers):
            features = hidden_size * len(suffixes) if layer else input_size
            shapes: dict[str, tuple[int, ...]] = {"weight_ih": (gates, features), "weight_hh": (gates, hidden_size)}
            if bias:
                shapes |= {"bias_ih": (gates,), "bias_hh": (gates,)}
            for suffix in suffixes:
                for name, shape in shapes.items():
                    self.register_parameter(f"{name}_l{layer}{suffix}", blank(*shape, device=device, dtype=dtype))
        self._weight_count = len(self._parameters)  # A subclass may register more.
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw every weight and bias uniformly within `1 / sqrt(hidden_size)`."""
        bound = 1 / math.sqrt(self.hidden_size)
        for parameter in self.parameters():
            init.uniform_(parameter, -bound, bound)

    def flatten_parameters(self) -> None:
        """Do nothing. PyTorch's prepares the weights for a GPU, and scripts call it on the CPU too."""

    def forward(self, input: Tensor, hx: Sequence[Tensor] | None = None) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        """Return the last layer's outputs, and every layer's last hidden state and cell.

        `input` is `(time, batch, features)`, `(batch, time, features)` if `batch_first`, or `(time, features)`. `hx` is
        the first hidden states and cells, `(layers * directions, [batch,] hidden_size)`, and defaults to zeros.
        """
        if input.ndim not in (2, 3):
            raise ArgumentError(f"LSTM: input must have 2 or 3 dimensions, but is {tuple(input.shape)}")
        if input.shape[-1] != self.input_size:
            raise ShapeError(f"LSTM: input {tuple(input.shape)} must have input_size={self.input_size} features")
        weights = list(self._parameters.values())[: self._weight_count]
        if input.dtype is not self.weight_ih_l0.dtype:
            raise ArgumentError(f"LSTM: input is {input.dtype}, but the weights are {self.weight_ih_l0.dtype}")
        batch_axis, is_batched = 0 if self.batch_first else 1, input.ndim == 3
        if not is_batched:
            input = input.unsqueeze(batch_axis)
            hx = None if hx is None else [states.unsqueeze(1) for states in hx]
        if hx is None:
            layers = self.num_layers * (2 if self.bidirectional else 1)
            hx = [full((layers, input.shape[batch_axis], self.hidden_size), 0, input.dtype)] * 2
        settings = self.bias, self.num_layers, self.dropout, self.training, self.bidirectional, self.batch_first
        output, h, c = lstm(input, hx, weights, *settings)
        return (output, (h, c)) if is_batched else (output.squeeze(batch_axis), (h.squeeze(1), c.squeeze(1)))

    def extra_repr(self) -> str:
        defaults = {"num_layers": 1, "bias": True, "batch_first": False, "dropout": 0, "bidirectional": False}
        changed = [self._settings(name) for name in defaults if getattr(self, name) != defaults[name]]
        return ", ".join([str(self.input_size), str(self.hidden_size), *changed])
