"""The three classic cells. Each weight holds all the gates, one above another."""

from __future__ import annotations

from typing import Any, ClassVar

from tenon.mx.gluon.rnn.stepping import HybridRecurrentCell


class _GatedCell(HybridRecurrentCell):
    _gate_count: ClassVar[int]
    _state_count: ClassVar[int] = 1

    def __init__(
        self,
        hidden_size: int,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        input_size: int = 0,
        prefix: str | None = None,
        params: Any = None,
    ) -> None:
        super().__init__(prefix, params)
        self._hidden_size, rows = hidden_size, self._gate_count * hidden_size
        for name, shape, init in (
            ("i2h_weight", (rows, input_size), i2h_weight_initializer),
            ("h2h_weight", (rows, hidden_size), h2h_weight_initializer),
            ("i2h_bias", (rows,), i2h_bias_initializer),
            ("h2h_bias", (rows,), h2h_bias_initializer),
        ):
            setattr(self, name, self.params.get(name, shape=shape, init=init, allow_deferred_init=True))

    def state_info(self, batch_size: int = 0) -> list[dict[str, Any]]:
        return [{"shape": (batch_size, self._hidden_size), "__layout__": "NC"} for _ in range(self._state_count)]

    def __repr__(self) -> str:
        rows, columns = self._reg_params["i2h_weight"].shape
        activation = f", {self._activation}" if isinstance(self, RNNCell) else ""
        return f"{type(self).__name__}({columns or None} -> {rows}{activation})"

    def _projected(self, F: Any, inputs: Any, hidden: Any, weights: dict[str, Any]) -> list[Any]:
        """Return what the input and the hidden state each add to the gates."""
        rows = self._gate_count * self._hidden_size
        return [
            F.FullyConnected(
                x, weights[f"{path}_weight"], weights[f"{path}_bias"], num_hidden=rows, name=self._at(path)
            )
            for path, x in (("i2h", inputs), ("h2h", hidden))
        ]

    def _at(self, name: str) -> str:
        return f"t{self._counter}_{name}"


class RNNCell(_GatedCell):
    """`h = activation(i2h(x) + h2h(h))`. The further arguments are those of `GRUCell`."""

    _gate_count = 1

    def __init__(self, hidden_size: int, activation: Any = "tanh", *args: Any, **kwargs: Any) -> None:
        super().__init__(hidden_size, *args, **kwargs)
        self._activation = activation

    def hybrid_forward(self, F: Any, inputs: Any, states: Any, **weights: Any) -> Any:
        total = F.elemwise_add(*self._projected(F, inputs, states[0], weights), name=self._at("plus0"))
        hidden = self._get_activation(F, total, self._activation, name=self._at("out"))
        return hidden, [hidden]

    def _alias(self) -> str:
        return "rnn"


class LSTMCell(_GatedCell):
    """Long short-term memory, with the states `[h, c]` and the gates input, forget, candidate and output.

    The gates pass through `recurrent_activation`, and the candidate and the memory through `activation`. The other
    arguments are those of `GRUCell`.
    """

    _gate_count, _state_count = 4, 2

    def __init__(
        self, *args: Any, activation: Any = "tanh", recurrent_activation: Any = "sigmoid", **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self._activation, self._recurrent_activation = activation, recurrent_activation

    def hybrid_forward(self, F: Any, inputs: Any, states: Any, **weights: Any) -> Any:
        total = F.elemwise_add(*self._projected(F, inputs, states[0], weights), name=self._at("plus0"))
        admit, keep, candidate, reveal = (
            self._get_activation(
                F, part, self._activation if gate == "c" else self._recurrent_activation, name=self._at(gate)
            )
            for gate, part in zip("ifco", F.split(total, num_outputs=4, name=self._at("slice")), strict=True)
        )
        kept = F.elemwise_mul(keep, states[1], name=self._at("mul0"))
        memory = F.elemwise_add(kept, F.elemwise_mul(admit, candidate, name=self._at("mul1")), name=self._at("state"))
        squashed = self._get_activation(F, memory, self._activation, name=self._at("activation0"))
        hidden = F.elemwise_mul(reveal, squashed, name=self._at("out"))
        return hidden, [hidden, memory]

    def _alias(self) -> str:
        return "lstm"


class GRUCell(_GatedCell):
    """A gated recurrent unit, with the gates reset, update and candidate. `input_size` 0 is inferred."""

    _gate_count = 3

    def hybrid_forward(self, F: Any, inputs: Any, states: Any, **weights: Any) -> Any:
        new, old = (F.split(part, num_outputs=3) for part in self._projected(F, inputs, states[0], weights))
        reset, update = F.sigmoid(new[0] + old[0]), F.sigmoid(new[1] + old[1])
        candidate = F.tanh(new[2] + reset * old[2])
        hidden = F.elemwise_add((1 - update) * candidate, update * states[0], name=self._at("out"))
        return hidden, [hidden]

    def _alias(self) -> str:
        return "gru"
