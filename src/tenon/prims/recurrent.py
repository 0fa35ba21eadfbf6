"""The recurrence of an LSTM layer, forward and backward in time.

The input's projection is no part of it: that is one large matrix product, made before. So is the weight's gradient,
after. Gates are in PyTorch's order: input, forget, candidate, output.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from tenon.core.dispatch import OUTPUT, Call, Gradients
from tenon.core.dtypes import float32, float64
from tenon.core.errors import DTypeError, ShapeError
from tenon.core.spec import Spec
from tenon.core.tensor import Tensor
from tenon.kernels import contraction, loops
from tenon.kernels.buffer import Buffer
from tenon.kernels.program import Program
from tenon.prims.base import Composite, Order, is_differentiating
from tenon.prims.creation import zeros_like
from tenon.prims.fusing import Loop, loop_of
from tenon.prims.matmul import Linear, MatMul
from tenon.prims.pointwise import sigmoid, tanh
from tenon.prims.views import Concat, Select, Slice, reshape, split, transposed


def _cell(i: Tensor, f: Tensor, g: Tensor, o: Tensor, c: Tensor) -> tuple[Tensor, ...]:
    """Return the next hidden state and cell, and the four gates, from the gates' inputs and the cell."""
    i, f, g, o = sigmoid(i), sigmoid(f), tanh(g), sigmoid(o)
    c = f * c + i * g
    return o * tanh(c), c, i, f, g, o


def _cell_grad(
    h_grad: Tensor, c_grad: Tensor, c_before: Tensor, c: Tensor, i: Tensor, f: Tensor, g: Tensor, o: Tensor
) -> tuple[Tensor, ...]:
    """Return the gradients of the earlier cell and of the four gates' inputs."""
    squashed = tanh(c)
    c_grad = c_grad + h_grad * o * (1 - squashed * squashed)
    return (
        c_grad * f,
        c_grad * g * (i * (1 - i)),
        c_grad * c_before * (f * (1 - f)),
        c_grad * i * (1 - g * g),
        h_grad * squashed * (o * (1 - o)),
    )


class _Recurrence(Composite):
    """Its kernels alternate a matrix product with one loop over the cells, on a weight that is packed once."""

    is_inlined = False

    def has_kernel(self, inputs: Sequence[Spec], outputs: Sequence[Spec]) -> bool:
        return outputs[0].dtype in (float32, float64)

    def eager_order(self, output: Spec, inputs: Sequence[Buffer]) -> Order:
        return None


@dataclass(frozen=True)
class LSTMLayer(_Recurrence):
    """Runs over `projected` `(time, batch, 4 * hidden)` from the states `h` and `c`, with the recurrent `weight`.

    Returns every hidden state, the last cell, and for the gradient alone every cell and gate.
    """

    saves = (0, 1, 2, 3, OUTPUT)
    optional_outputs = (2, 3)

    def shape(self, projected: Spec, h: Spec, c: Spec, weight: Spec) -> list[Spec]:
        (time, batch, width), hidden = projected.shape, weight.shape[1]
        if any(x.dtype is not projected.dtype for x in (h, c, weight)):
            raise DTypeError(f"the states and weights must be {projected.dtype}, like the input")
        if time == 0 or (width, weight.shape[0]) != (4 * hidden, 4 * hidden) or {h.shape, c.shape} != {(batch, hidden)}:
            raise ShapeError(
                f"gates {projected.shape}, states {h.shape}, {c.shape} and weight {weight.shape} do not fit"
            )
        states = Spec((time, batch, hidden), projected.dtype)
        return [states, c, states, projected]

    def composite(self, projected: Tensor, h: Tensor, c: Tensor, weight: Tensor) -> tuple[Tensor, ...]:
        hiddens, cells, gates = [], [], []
        for time in range(projected.shape[0]):
            h, c, *opened = _cell(*_quarters(Linear()(h, weight) + _at(projected, time)), c)  # type: ignore[call-arg]
            hiddens.append(h)
            cells.append(c)
            gates.append(Concat(1)(*opened))
        return _stack(hiddens), c, _stack(cells), _stack(gates)

    def gradient(self, grad: tuple[Tensor | None, ...], call: Call) -> Gradients:
        _, h, c, weight = call.inputs
        hiddens, last, cells, gates = self.composite(*call.inputs) if is_differentiating(call.inputs) else call.output
        hiddens_grad = zeros_like(hiddens) if grad[0] is None else grad[0]
        last_grad = zeros_like(last) if grad[1] is None else grad[1]
        gates_grad, c_grad = LSTMLayerGrad()(hiddens_grad, last_grad, c, cells, gates, weight)
        h_grad = MatMul()(_at(gates_grad, 0), weight) if call.wanted[1] else None
        if not call.wanted[3]:
            return gates_grad, h_grad, c_grad, None
        time, batch, hidden = hiddens.shape
        before = Concat(0)(h, reshape(Slice(0, 0, time - 1).cut(hiddens), ((time - 1) * batch, hidden)))
        return gates_grad, h_grad, c_grad, MatMul()(transposed(reshape(gates_grad, (time * batch, 4 * hidden))), before)

    def lower(self, program: Program, outputs: Sequence[Any], *inputs: Buffer) -> None:
        (hiddens, last, cells, gates), (projected, h, c, weight) = outputs, inputs
        sums = Buffer.dense(projected.shape[1:], projected.dtype)
        stored = 2 if gates is None else 6
        add_projected = _loop(operator.add, sums, 2, is_first_fed=True)
        cell = _loop(lambda *parts: _cell(*parts)[:stored], c, 5)
        for time in range(projected.shape[0]):
            epilogue = add_projected.bind([projected.select(0, time)], [sums])
            contraction.matmul(program, h, weight.permute((1, 0)), epilogue, is_b_reused=True)
            h, c_after = hiddens.select(0, time), last if cells is None else cells.select(0, time)
            opened = [] if gates is None else _gate_buffers(gates.select(0, time))
            loops.evaluate(program, cell.bind([*_gate_buffers(sums), c], [h, c_after, *opened]))
            c = c_after
        if cells is not None:
            loops.copy(program, c, last)


@dataclass(frozen=True)
class LSTMLayerGrad(_Recurrence):
    """The gradients of `LSTMLayer` for its gates' inputs and its first cell."""

    def shape(self, hiddens_grad: Spec, c_grad: Spec, c: Spec, cells: Spec, gates: Spec, weight: Spec) -> list[Spec]:
        return [gates, c]

    def composite(
        self, hiddens_grad: Tensor, c_grad: Tensor, c: Tensor, cells: Tensor, gates: Tensor, weight: Tensor
    ) -> tuple[Tensor, Tensor]:
        gates_grads: list[Tensor] = []
        for time in reversed(range(cells.shape[0])):
            h_grad = _at(hiddens_grad, time)
            if gates_grads:
                h_grad = MatMul()(gates_grads[-1], weight) + h_grad
            c_before = _at(cells, time - 1) if time else c
            c_grad, *parts = _cell_grad(h_grad, c_grad, c_before, _at(cells, time), *_quarters(_at(gates, time)))
            gates_grads.append(Concat(1)(*parts))
        return _stack(gates_grads[::-1]), c_grad

    def lower(self, program: Program, outputs: Sequence[Buffer], *inputs: Buffer) -> None:
        (gates_grad, first_c_grad), (hiddens_grad, c_grad, c, cells, gates, weight) = outputs, inputs
        cell_grad = _loop(_cell_grad, c, 8)
        after_product = _loop(lambda later, own, *rest: _cell_grad(later + own, *rest), c, 9, is_first_fed=True)
        for time in reversed(range(cells.shape[0])):
            states = cells.select(0, time - 1) if time else c, cells.select(0, time)
            sources = [hiddens_grad.select(0, time), c_grad, *states, *_gate_buffers(gates.select(0, time))]
            results = [first_c_grad, *_gate_buffers(gates_grad.select(0, time))]
            if time == cells.shape[0] - 1:
                loops.evaluate(program, cell_grad.bind(sources, results))
            else:
                later = gates_grad.select(0, time + 1)
                contraction.matmul(program, later, weight, after_product.bind(sources, results), is_b_reused=True)
            c_grad = first_c_grad


def _loop(function: Callable[..., Any], like: Buffer, arity: int, is_first_fed: bool = False) -> Loop:
    loop = loop_of(function, [Spec.of(like)] * arity, is_first_fed)
    assert loop is not None
    return loop


def _gate_buffers(gates: Buffer) -> list[Buffer]:
    return [gates.split(1, 4).select(1, gate) for gate in range(4)]


def _at(sequence: Tensor, time: int) -> Tensor:
    return Select(0, time).cut(sequence)


def _quarters(gates: Tensor) -> list[Tensor]:
    return split(gates, 1, [gates.shape[1] // 4] * 4)


def _stack(steps: list[Tensor]) -> Tensor:
    return reshape(Concat(0)(*steps), (len(steps), *steps[0].shape))
