"""The arithmetic of one step of each recurrent network, and its gradient.

Every cell has an LSTM's form. It reads the inputs of its gates and a memory, and returns the hidden state, the next
memory, and for each gate a value that the gradient needs. Gates are in PyTorch's order.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

from tenon.core.tensor import Tensor
from tenon.prims.arithmetic import where
from tenon.prims.pointwise import relu, sigmoid, tanh

_Step = Callable[..., tuple[Tensor, ...]]


@dataclass(frozen=True, repr=False)
class Cell:
    """A kind of recurrent network."""

    name: str
    step: _Step
    """`(*gate inputs, memory)` to `(hidden, memory, *gates)`."""
    step_grad: _Step
    """`(hidden's gradient, memory's gradient, earlier memory, memory, *gates)` to those of `(memory, *gate inputs)`."""
    weighted: int
    """How many gates, from the first, the earlier hidden state feeds."""
    idle: tuple[float, ...]
    """For each gate, an input that keeps the memory as it is and the hidden state bounded: for padding."""

    def __repr__(self) -> str:
        return self.name

    @property
    def gates(self) -> int:
        """The number of gates."""
        return len(self.idle)


def _lstm(i: Tensor, f: Tensor, g: Tensor, o: Tensor, c: Tensor) -> tuple[Tensor, ...]:
    i, f, g, o = sigmoid(i), sigmoid(f), tanh(g), sigmoid(o)
    c = f * c + i * g
    return o * tanh(c), c, i, f, g, o


def _lstm_grad(
    h_grad: Tensor, c_grad: Tensor, c_before: Tensor, c: Tensor, i: Tensor, f: Tensor, g: Tensor, o: Tensor
) -> tuple[Tensor, ...]:
    squashed = tanh(c)
    c_grad = c_grad + h_grad * o * (1 - squashed * squashed)
    return (
        c_grad * f,
        c_grad * g * (i * (1 - i)),
        c_grad * c_before * (f * (1 - f)),
        c_grad * i * (1 - g * g),
        h_grad * squashed * (o * (1 - o)),
    )


def _gru(reset: Tensor, keep: Tensor, recalled: Tensor, fresh: Tensor, h: Tensor) -> tuple[Tensor, ...]:
    """The candidate has two inputs, since `reset` scales only the hidden state's. The memory is the hidden state."""
    reset, keep = sigmoid(reset), sigmoid(keep)
    candidate = tanh(fresh + reset * recalled)
    h = candidate + keep * (h - candidate)
    return h, h, reset, keep, recalled, candidate


def _gru_grad(h_grad: Tensor, memory_grad: Tensor, h_before: Tensor, h: Tensor, *gates: Tensor) -> tuple[Tensor, ...]:
    reset, keep, recalled, candidate = gates
    h_grad = h_grad + memory_grad
    fresh_grad = h_grad * (1 - keep) * (1 - candidate * candidate)
    return (
        h_grad * keep,
        fresh_grad * recalled * (reset * (1 - reset)),
        h_grad * (h_before - candidate) * (keep * (1 - keep)),
        fresh_grad * reset,
        fresh_grad,
    )


def _plain(name: str, activate: Callable[[Tensor], Tensor], slope: Callable[[Tensor, Tensor], Tensor]) -> Cell:
    """Return a cell with one gate. It has no use for a memory, and passes that on."""

    def step(total: Tensor, memory: Tensor) -> tuple[Tensor, ...]:
        h = activate(total)
        return h, memory, h

    def step_grad(h_grad: Tensor, memory_grad: Tensor, before: Tensor, memory: Tensor, h: Tensor) -> tuple[Tensor, ...]:
        return memory_grad, slope(h_grad, h)

    return Cell(name, step, step_grad, 1, (-math.inf,))


LSTM = Cell("LSTM", _lstm, _lstm_grad, 4, (-math.inf, math.inf, 0.0, 0.0))
GRU = Cell("GRU", _gru, _gru_grad, 3, (0.0, math.inf, 0.0, 0.0))
RNN_TANH = _plain("RNN_TANH", tanh, lambda grad, h: grad * (1 - h * h))
RNN_RELU = _plain("RNN_RELU", relu, lambda grad, h: where(h <= 0, 0, grad))

CELLS = {cell.name: cell for cell in (RNN_RELU, RNN_TANH, LSTM, GRU)}
"""By the names of PyTorch's modes, in the order in which cuDNN numbers them."""
