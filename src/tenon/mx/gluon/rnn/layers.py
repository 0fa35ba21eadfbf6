"""Recurrent layers that run a whole sequence, through all their levels, as one operator."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

from tenon.core.errors import ArgumentError, ExpectationError
from tenon.mx.gluon.block import HybridBlock
from tenon.mx.gluon.parameter import Parameter
from tenon.mx.gluon.rnn.stepping import is_listed, make_states
from tenon.mx.ndarray.ndarray import NDArray
from tenon.mx.operators.recurrent import GATES


class _RNNLayer(HybridBlock):
    def __init__(
        self,
        mode: str,
        hidden_size: int,
        num_layers: int,
        layout: str,
        dropout: float,
        bidirectional: bool,
        input_size: int,
        initializers: dict[str, Any],
        dtype: Any,
        projection_size: int | None = None,
        **kwargs: Any,
    ) -> None:
        if layout not in ("TNC", "NTC"):
            raise ExpectationError(f"{type(self).__name__}: layout must be TNC or NTC, but is {layout!r}")
        super().__init__(**kwargs)
        self._hidden_size, self._num_layers, self._layout = hidden_size, num_layers, layout
        self._sides, self._dtype = "lr" if bidirectional else "l", dtype
        self._kwargs: dict[str, Any] = {"mode": mode, "state_size": hidden_size, "num_layers": num_layers}
        self._kwargs |= {"bidirectional": bidirectional, "p": dropout, "projection_size": projection_size}
        width, rows = projection_size or hidden_size, GATES[mode] * hidden_size
        self._state_widths = [width, hidden_size] if mode == "lstm" else [width]
        for level, side in itertools.product(range(num_layers), self._sides):
            columns = width * len(self._sides) if level else input_size
            shapes = {"i2h_weight": (rows, columns), "h2h_weight": (rows, width), "i2h_bias": rows, "h2h_bias": rows}
            if projection_size:
                shapes["h2r_weight"] = (projection_size, hidden_size)
            for role, shape in shapes.items():
                name, settings = f"{side}{level}_{role}", {"init": initializers[role], "dtype": dtype}
                setattr(self, name, self.params.get(name, shape=shape, allow_deferred_init=True, **settings))

    def state_info(self, batch_size: int = 0) -> list[dict[str, Any]]:
        """Return the shape, the layout and the dtype of each state."""
        shapes = [(self._num_layers * len(self._sides), batch_size, width) for width in self._state_widths]
        return [{"shape": shape, "__layout__": "LNC", "dtype": self._dtype} for shape in shapes]

    def begin_state(self, batch_size: int = 0, func: Callable[..., Any] | None = None, **kwargs: Any) -> list[Any]:
        """Return the first states: `func`, by default `mx.nd.zeros`, of each one's shape and `kwargs`."""
        names = (f"{self.prefix}h0_{position}" for position in itertools.count())
        return make_states(self.state_info(batch_size), names, func, kwargs)

    def cast(self, dtype: Any) -> None:
        """Convert the parameters, and the first states, to `dtype`."""
        super().cast(dtype)
        self._dtype = dtype

    def __call__(self, inputs: Any, states: Any = None, sequence_length: Any = None) -> Any:
        """Return the outputs; or if `states` are given, the outputs and the last states."""
        states = states if states is None or is_listed(states) else [states]
        if states is not None and isinstance(inputs, NDArray):
            wanted = [info["shape"] for info in self.state_info(inputs.shape[self._layout.index("N")])]
            if (found := [state.shape for state in states]) != wanted:
                raise ArgumentError(f"{self.name}: the states must have the shapes {wanted}, but have {found}")
        return super().__call__(inputs, states, sequence_length)

    def hybrid_forward(
        self, F: Any, inputs: Any, states: Any = None, sequence_length: Any = None, **weights: Any
    ) -> Any:
        def swapped(sequence: Any) -> Any:
            return F.swapaxes(sequence, 0, 1) if self._layout == "NTC" else sequence

        data = swapped(inputs)
        ordered = sorted(weights, key=lambda name: name.endswith("bias"))  # The operator takes all the biases last.
        packed = F._internal._rnn_param_concat(*[F.reshape(weights[name], shape=(-1,)) for name in ordered], dim=0)
        lengths = {} if sequence_length is None else {"sequence_length": sequence_length, "use_sequence_length": True}
        first = self._zero_states(F, data) if states is None else states
        output, *last = F.RNN(data, packed, *first, state_outputs=True, **lengths, **self._kwargs)
        return swapped(output) if states is None else (swapped(output), last)

    def __repr__(self) -> str:
        parts = [f"{self._reg_params['l0_i2h_weight'].shape[1] or None} -> {self._hidden_size}", self._layout]
        parts += [f"num_layers={self._num_layers}"] * (self._num_layers > 1)
        parts += [f"dropout={self._kwargs['p']}"] * bool(self._kwargs["p"]) + ["bidirectional"] * (self._sides == "lr")
        return f"{type(self).__name__}({', '.join(parts)})"

    def _zero_states(self, F: Any, data: Any) -> list[Any]:
        """Zeros take their batch size from `data`, so that a graph needs no inference for each new size."""
        column = F.zeros_like(F.slice_axis(F.slice_axis(data, axis=0, begin=0, end=1), axis=2, begin=0, end=1))
        shapes = (info["shape"] for info in self.state_info())
        return [F.broadcast_axis(column, axis=(0, 2), size=(levels, width)) for levels, _, width in shapes]

    def _collect_params_with_prefix(self, prefix: str = "") -> dict[str, Parameter]:
        """MXNet saves these layers as though they were stacks of cells."""
        named = {}
        for name, parameter in self._reg_params.items():
            place, _, role = name.partition("_")
            path = [prefix, "_unfused", place[1:], f"{place[0]}_cell" * (self._sides == "lr"), role]
            named[".".join(filter(None, path))] = parameter
        return named


def _by_role(*initializers: Any) -> dict[str, Any]:
    return dict(zip(("i2h_weight", "h2h_weight", "i2h_bias", "h2h_bias", "h2r_weight"), initializers, strict=False))


class RNN(_RNNLayer):
    """Levels of `h = activation(i2h(x) + h2h(h))`, with "relu" or "tanh". `dropout` acts between the levels."""

    def __init__(
        self,
        hidden_size: int,
        num_layers: int = 1,
        activation: str = "relu",
        layout: str = "TNC",
        dropout: float = 0,
        bidirectional: bool = False,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        input_size: int = 0,
        dtype: Any = "float32",
        **kwargs: Any,
    ) -> None:
        if (mode := f"rnn_{activation}") not in GATES:
            raise ArgumentError(f"RNN: activation must be 'relu' or 'tanh', but is {activation!r}")
        inits = _by_role(i2h_weight_initializer, h2h_weight_initializer, i2h_bias_initializer, h2h_bias_initializer)
        super().__init__(
            mode, hidden_size, num_layers, layout, dropout, bidirectional, input_size, inits, dtype, **kwargs
        )


class LSTM(_RNNLayer):
    """Levels of long short-term memory, with the states `[h, c]`.

    With `projection_size`, a further weight narrows `h` to that size. `state_clip_min` and `state_clip_max` bound `c`.
    """

    def __init__(
        self,
        hidden_size: int,
        num_layers: int = 1,
        layout: str = "TNC",
        dropout: float = 0,
        bidirectional: bool = False,
        input_size: int = 0,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        projection_size: int | None = None,
        h2r_weight_initializer: Any = None,
        state_clip_min: float | None = None,
        state_clip_max: float | None = None,
        state_clip_nan: bool = False,
        dtype: Any = "float32",
        **kwargs: Any,
    ) -> None:
        inits = _by_role(
            i2h_weight_initializer,
            h2h_weight_initializer,
            i2h_bias_initializer,
            h2h_bias_initializer,
            h2r_weight_initializer,
        )
        super().__init__(
            "lstm",
            hidden_size,
            num_layers,
            layout,
            dropout,
            bidirectional,
            input_size,
            inits,
            dtype,
            projection_size,
            **kwargs,
        )
        self._kwargs |= {"lstm_state_clip_min": state_clip_min, "lstm_state_clip_max": state_clip_max}
        self._kwargs["lstm_state_clip_nan"] = state_clip_nan


class GRU(_RNNLayer):
    """Levels of gated recurrent units. `input_size` 0 is inferred, and `dropout` acts between the levels."""

    def __init__(
        self,
        hidden_size: int,
        num_layers: int = 1,
        layout: str = "TNC",
        dropout: float = 0,
        bidirectional: bool = False,
        input_size: int = 0,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        dtype: Any = "float32",
        **kwargs: Any,
    ) -> None:
        inits = _by_role(i2h_weight_initializer, h2h_weight_initializer, i2h_bias_initializer, h2h_bias_initializer)
        super().__init__(
            "gru", hidden_size, num_layers, layout, dropout, bidirectional, input_size, inits, dtype, **kwargs
        )
