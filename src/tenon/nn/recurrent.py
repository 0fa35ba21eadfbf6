"""Recurrent layers over whole sequences."""

# ruff: noqa: D102  (`extra_repr` is described on `Module`.)

from __future__ import annotations

import math
import warnings
from typing import Any

from tenon.core.device import Device
from tenon.core.dtypes import DType
from tenon.core.errors import ArgumentError, ArgumentTypeError, ShapeError
from tenon.core.state import is_autocasting
from tenon.core.tensor import Tensor
from tenon.nn import init
from tenon.nn.module import Module
from tenon.nn.parameter import blank
from tenon.nn.utils.rnn import PackedSequence
from tenon.ops.recurrent import gru, lstm, rnn_relu, rnn_tanh
from tenon.prims.cells import CELLS
from tenon.prims.creation import full

_NETWORKS = {"LSTM": lstm, "GRU": gru, "RNN_TANH": rnn_tanh, "RNN_RELU": rnn_relu}


class RNNBase(Module):
    """A stack of recurrent layers with `dropout` between them. `mode` is "LSTM", "GRU", "RNN_TANH" or "RNN_RELU".

    Layer `k` has `weight_ih_l{k}`, `weight_hh_l{k}`, `bias_ih_l{k}` and `bias_hh_l{k}`, and if `bidirectional` the same
    again with `_reverse`.
    """

    def __init__(
        self,
        mode: str,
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
        self.mode, self.input_size, self.hidden_size, self.num_layers = mode, input_size, hidden_size, num_layers
        self.bias, self.batch_first, self.bidirectional = bias, batch_first, bidirectional
        self.dropout, self.proj_size = float(dropout), proj_size
        self._check_settings()

        gates, width = CELLS[mode].weighted * hidden_size, proj_size or hidden_size
        suffixes = ("", "_reverse") if bidirectional else ("",)
        self._all_weights: list[list[str]] = []
        for layer in range(num_layers):
            features = width * len(suffixes) if layer else input_size
            shapes: dict[str, tuple[int, ...]] = {"weight_ih": (gates, features), "weight_hh": (gates, width)}
            if bias:
                shapes |= {"bias_ih": (gates,), "bias_hh": (gates,)}
            if proj_size:
                shapes["weight_hr"] = proj_size, hidden_size
            for suffix in suffixes:
                self._all_weights.append(names := [f"{name}_l{layer}{suffix}" for name in shapes])
                for name, shape in zip(names, shapes.values(), strict=True):
                    self.register_parameter(name, blank(*shape, device=device, dtype=dtype))
        self.reset_parameters()

    def _check_settings(self) -> None:
        name, sizes = type(self).__name__, (self.input_size, self.hidden_size, self.num_layers)
        if self.mode not in CELLS:
            raise ArgumentError(f"{name}: mode must be one of {list(CELLS)}, but got {self.mode!r}")
        if not all(hasattr(size, "__index__") for size in sizes):
            raise ArgumentTypeError(f"{name}: input_size, hidden_size and num_layers must be ints, but got {sizes}")
        if min(sizes) < 1:
            raise ArgumentError(f"{name}: input_size, hidden_size and num_layers must be positive, but got {sizes}")
        if not 0 <= self.dropout <= 1:
            raise ArgumentError(f"{name}: dropout must be between 0 and 1, but got {self.dropout}")
        if self.proj_size and self.mode != "LSTM":
            raise ArgumentError(f"{name}: only an LSTM takes proj_size")
        if not 0 <= self.proj_size < self.hidden_size:
            raise ArgumentError(f"{name}: proj_size must be from 0 to {self.hidden_size - 1}, but got {self.proj_size}")
        if self.dropout and self.num_layers == 1:
            warnings.warn(f"{name}: dropout acts between layers, so with one layer it does nothing", stacklevel=4)

    @property
    def all_weights(self) -> list[list[Tensor]]:
        """The weights and biases of each layer, in each direction."""
        return [[getattr(self, name) for name in names] for names in self._all_weights]

    def reset_parameters(self) -> None:
        """Draw every weight and bias uniformly within `1 / sqrt(hidden_size)`."""
        bound = 1 / math.sqrt(self.hidden_size)
        for parameter in self.parameters():
            init.uniform_(parameter, -bound, bound)

    def flatten_parameters(self) -> None:
        """Do nothing. PyTorch's prepares the weights for a GPU, and scripts call it on the CPU too."""

    def forward(self, input: Tensor | PackedSequence, hx: Any = None) -> tuple[Any, Any]:
        """Return the last layer's outputs, and every layer's last states.

        `input` is `(time, batch, features)`, `(batch, time, features)` if `batch_first`, `(time, features)`, or packed.
        `hx` is the first hidden states, `(layers * directions, [batch,] hidden_size)`, and defaults to zeros. An LSTM
        takes and returns a pair: the hidden states and the cells.
        """
        weights = [weight for group in self.all_weights for weight in group]
        self._check_input(input.data if isinstance(input, PackedSequence) else input, weights[0].dtype)
        settings = weights, self.bias, self.num_layers, self.dropout, self.training, self.bidirectional
        network, states = _NETWORKS[self.mode], None if hx is None else [hx] if isinstance(hx, Tensor) else list(hx)
        if isinstance(input, PackedSequence):
            data, batch_sizes, order, inverse = input
            first = self._zeros(int(batch_sizes[0]), data.dtype) if states is None else _reordered(states, order)
            output, *last = network(data, batch_sizes, _as_hx(first), *settings)
            return input._replace(data=output), _as_hx(_reordered(last, inverse))

        batch_axis, is_batched = 0 if self.batch_first else 1, input.ndim == 3
        if not is_batched:
            input, states = input.unsqueeze(batch_axis), states and [each.unsqueeze(1) for each in states]
        first = states or self._zeros(input.shape[batch_axis], input.dtype)
        output, *last = network(input, _as_hx(first), *settings, self.batch_first)
        if not is_batched:
            output, last = output.squeeze(batch_axis), [each.squeeze(1) for each in last]
        return output, _as_hx(last)

    def _check_input(self, input: Tensor, dtype: DType) -> None:
        name, shape = type(self).__name__, tuple(input.shape)
        if input.ndim not in (2, 3):
            raise ArgumentError(f"{name}: input must have 2 or 3 dimensions, but is {shape}")
        if input.dtype is not dtype and not is_autocasting():
            raise ArgumentError(f"{name}: input is {input.dtype}, but the weights are {dtype}")
        if shape[-1] != self.input_size:
            raise ShapeError(f"{name}: input {shape} must have input_size={self.input_size} features")

    def _zeros(self, batch: int, dtype: DType) -> list[Tensor]:
        widths = [self.proj_size or self.hidden_size, self.hidden_size] if self.mode == "LSTM" else [self.hidden_size]
        return [full((len(self._all_weights), batch, width), 0, dtype) for width in widths]

    def extra_repr(self) -> str:
        defaults = {
            "proj_size": 0,
            "num_layers": 1,
            "bias": True,
            "batch_first": False,
            "dropout": 0,
            "bidirectional": False,
        }
        changed = [self._settings(name) for name in defaults if getattr(self, name) != defaults[name]]
        return ", ".join([str(self.input_size), str(self.hidden_size), *changed])


class RNN(RNNBase):
    """Layers of `h = tanh(linear(x) + linear(h))`, or with `nonlinearity="relu"`. The rest is as in `RNNBase`."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        nonlinearity: str = "tanh",
        *args: Any,
        **kwargs: Any,
    ) -> None:
        if nonlinearity not in ("tanh", "relu"):
            raise ArgumentError(f"RNN: nonlinearity must be 'tanh' or 'relu', but got {nonlinearity!r}")
        super().__init__(f"RNN_{nonlinearity.upper()}", input_size, hidden_size, num_layers, *args, **kwargs)
        self.nonlinearity = nonlinearity


class GRU(RNNBase):
    """Gated recurrent layers, with the arguments of `RNNBase`. Weights stack the reset, update and candidate gates."""

    def __init__(self, input_size: int, hidden_size: int, *args: Any, **kwargs: Any) -> None:
        super().__init__("GRU", input_size, hidden_size, *args, **kwargs)


class LSTM(RNNBase):
    """Long short-term memory layers, with the arguments of `RNNBase`.

    Weights stack the input, forget, candidate and output gates. With a `proj_size`, `weight_hr_l{k}` projects each
    hidden state down to that size.
    """

    def __init__(self, input_size: int, hidden_size: int, *args: Any, **kwargs: Any) -> None:
        super().__init__("LSTM", input_size, hidden_size, *args, **kwargs)


def _as_hx(states: list[Tensor]) -> Any:
    return states[0] if len(states) == 1 else tuple(states)


def _reordered(states: list[Tensor], order: Tensor | None) -> list[Tensor]:
    if order is None:
        return states
    for each in states:
        if each.shape[1:2] != order.shape:
            raise ShapeError(f"the states are {tuple(each.shape)}, but the batch has {order.numel()} sequences")
    return [each.index_select(1, order) for each in states]
