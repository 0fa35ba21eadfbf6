"""One step of a GRU or an LSTM after its matrix products, and its gradient. Gates lie side by side on the last axis."""

from __future__ import annotations

from collections.abc import Sequence

from tenon.core.settings import with_settings
from tenon.core.tensor import Tensor
from tenon.ops.rearranging import cat
from tenon.prims.base import Composite
from tenon.prims.cells import GRU, LSTM, Cell


@with_settings
class _Step(Composite):
    cell: Cell
    is_gradient: bool = False

    def composite(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return (self.cell.step_grad if self.is_gradient else self.cell.step)(*inputs)


def gru_step(from_input: Tensor, from_hidden: Tensor, h: Tensor) -> tuple[Tensor, Tensor]:
    """Return the next state, and what `gru_step_gradients` reads: the three gates, `h`, and its part in the third."""
    (reset, keep, fresh), (reset_h, keep_h, recalled) = _gates(from_input, 3), _gates(from_hidden, 3)
    output, _, reset, keep, _, candidate = _Step(GRU)(reset + reset_h, keep + keep_h, recalled, fresh, h)
    return output, cat([reset, keep, candidate, h, recalled], -1)


def gru_step_gradients(grad: Tensor, saved: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the gradients of `gru_step` by its three inputs."""
    reset, keep, candidate, h, recalled = _gates(saved, 5)
    by_h, *by_gates, by_recalled, by_fresh = _Step(GRU, True)(
        grad, grad.new_zeros(()), h, h, reset, keep, recalled, candidate
    )
    return cat([*by_gates, by_fresh], -1), cat([*by_gates, by_recalled], -1), by_h


def lstm_step(totals: Tensor, c: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the next state and cell, and the four gates, from the `totals` that feed those."""
    h, c, *gates = _Step(LSTM)(*_gates(totals, 4), c)
    return h, c, cat(gates, -1)


def lstm_step_gradients(
    h_grad: Tensor, c_grad: Tensor, c_before: Tensor, c: Tensor, gates: Tensor
) -> tuple[Tensor, Tensor]:
    """Return the gradients of `lstm_step` by its two inputs."""
    by_c, *by_gates = _Step(LSTM, True)(h_grad, c_grad, c_before, c, *_gates(gates, 4))
    return cat(by_gates, -1), by_c


def _gates(x: Tensor, count: int) -> Sequence[Tensor]:
    return x.unflatten(-1, (count, x.shape[-1] // count)).unbind(-2)
