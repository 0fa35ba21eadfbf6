"""The recurrence of one layer of cells, forward and backward in time.

The input's projection is no part of it: that is one large matrix product, made before. So is the weight's gradient,
after.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

from tenon.core.dispatch import OUTPUT, Call, Gradients
from tenon.core.dtypes import float32, float64
from tenon.core.errors import DTypeError, ShapeError
from tenon.core.settings import with_settings
from tenon.core.spec import Spec
from tenon.core.tensor import Tensor
from tenon.kernels import contraction, inner, loops, recurrence
from tenon.kernels.buffer import Buffer
from tenon.kernels.program import Program
from tenon.prims.base import Composite, Order, is_differentiating
from tenon.prims.cells import Cell
from tenon.prims.creation import zeros_like
from tenon.prims.fusing import Loop, loop_of
from tenon.prims.matmul import Linear, MatMul
from tenon.prims.views import Concat, Select, Slice, reshape, split, transposed


@with_settings
class _Stepping(Composite):
    """Its kernels take one launch for each time step, on a weight that is packed once."""

    cell: Cell
    is_inlined = False

    def has_kernel(self, inputs: Sequence[Spec], outputs: Sequence[Spec]) -> bool:
        return outputs[0].dtype in (float32, float64)

    def eager_order(self, output: Spec, inputs: Sequence[Buffer]) -> Order:
        return None


@with_settings
class Recurrence(_Stepping):
    """Runs over `projected` `(time, batch, gates * hidden)` from `h` and the memory `c`, with the recurrent `weight`.

    Returns every hidden state, the last memory, and for the gradient alone every memory and gate.
    """

    saves = (0, 1, 2, 3, OUTPUT)
    optional_outputs = (2, 3)

    def shape(self, projected: Spec, h: Spec, c: Spec, weight: Spec) -> list[Spec]:
        (time, batch, width), (rows, hidden) = projected.shape, weight.shape
        if any(x.dtype is not projected.dtype for x in (h, c, weight)):
            raise DTypeError(f"the states and weights must be {projected.dtype}, like the input")
        fits = (width, rows) == (self.cell.gates * hidden, self.cell.weighted * hidden)
        if time == 0 or not fits or {h.shape, c.shape} != {(batch, hidden)}:
            raise ShapeError(
                f"gates {projected.shape}, states {h.shape}, {c.shape} and weight {weight.shape} do not fit"
            )
        states = Spec((time, batch, hidden), projected.dtype)
        return [states, c, states, projected]

    def composite(self, projected: Tensor, h: Tensor, c: Tensor, weight: Tensor) -> tuple[Tensor, ...]:
        hiddens, memories, gates, weighted = [], [], [], self.cell.weighted
        for time in range(projected.shape[0]):
            own = _at(projected, time)
            parts = _parts(Linear()(h, weight) + _weighted(own, weight), weighted)
            if weighted < self.cell.gates:
                parts += _parts(own, self.cell.gates)[weighted:]
            h, c, *opened = self.cell.step(*parts, c)
            hiddens.append(h)
            memories.append(c)
            gates.append(Concat(1)(*opened))
        return _stack(hiddens), Concat(0)(c), _stack(memories), _stack(gates)

    def gradient(self, grad: tuple[Tensor | None, ...], call: Call) -> Gradients:
        _, h, c, weight = call.inputs
        is_repeated = is_differentiating(call.inputs)
        hiddens, last, memories, gates = self.composite(*call.inputs) if is_repeated else call.output
        hiddens_grad = zeros_like(hiddens) if grad[0] is None else grad[0]
        last_grad = zeros_like(last) if grad[1] is None else grad[1]
        gates_grad, c_grad = RecurrenceGrad(self.cell)(hiddens_grad, last_grad, c, memories, gates, weight)
        h_grad = MatMul()(_weighted(_at(gates_grad, 0), weight), weight) if call.wanted[1] else None
        if not call.wanted[3]:
            return gates_grad, h_grad, c_grad, None
        time, batch, hidden = hiddens.shape
        before = Concat(0)(h, reshape(Slice(0, 0, time - 1).cut(hiddens), ((time - 1) * batch, hidden)))
        sums_grad = _weighted(reshape(gates_grad, (time * batch, gates.shape[2])), weight)
        return gates_grad, h_grad, c_grad, MatMul()(transposed(sums_grad), before)

    def lower(self, program: Program, outputs: Sequence[Any], *inputs: Buffer) -> None:
        (hiddens, last, memories, gates), (projected, h, c, weight) = outputs, inputs
        cell, (steps, batch, _) = self.cell, projected.shape
        sums = Buffer.dense((cell.weighted, *c.shape), projected.dtype)
        weights = inner.pack_weights(program, weight.split(0, cell.weighted).permute((0, 2, 1)), batch)
        add_projected = _loop(operator.add, sums, 2, is_first_fed=True)
        step = _loop(lambda *parts: cell.step(*parts)[: 2 if gates is None else None], c, cell.gates + 1)
        for time in range(steps):
            own = projected.select(0, time)
            weighted = own.split(1, cell.gates).permute((1, 0, 2)).slice(0, 0, cell.weighted)
            parts = [sums.select(0, gate) for gate in range(cell.weighted)]
            parts += _part_buffers(own, cell.gates)[cell.weighted :]
            h_after, c_after = hiddens.select(0, time), last if memories is None else memories.select(0, time)
            opened = [] if gates is None else _part_buffers(gates.select(0, time), cell.gates)
            cells = step.bind([*parts, c], [h_after, c_after, *opened])
            recurrence.step(program, h, weights, add_projected.bind([weighted], [sums]), cells)
            h, c = h_after, c_after
        if memories is not None:
            loops.copy(program, c, last)


@with_settings
class RecurrenceGrad(_Stepping):
    """The gradients of `Recurrence` for its gates' inputs and its first memory."""

    def shape(self, hiddens_grad: Spec, c_grad: Spec, c: Spec, memories: Spec, gates: Spec, weight: Spec) -> list[Spec]:
        return [gates, c]

    def composite(
        self, hiddens_grad: Tensor, c_grad: Tensor, c: Tensor, memories: Tensor, gates: Tensor, weight: Tensor
    ) -> tuple[Tensor, Tensor]:
        gates_grads: list[Tensor] = []
        for time in reversed(range(memories.shape[0])):
            h_grad = _at(hiddens_grad, time)
            if gates_grads:
                h_grad = MatMul()(_weighted(gates_grads[-1], weight), weight) + h_grad
            states = _at(memories, time - 1) if time else c, _at(memories, time)
            c_grad, *parts = self.cell.step_grad(h_grad, c_grad, *states, *_parts(_at(gates, time), self.cell.gates))
            gates_grads.append(Concat(1)(*parts))
        return _stack(gates_grads[::-1]), Concat(0)(c_grad)

    def lower(self, program: Program, outputs: Sequence[Buffer], *inputs: Buffer) -> None:
        (gates_grad, first_c_grad), (hiddens_grad, c_grad, c, memories, gates, weight) = outputs, inputs
        step_grad, count = self.cell.step_grad, self.cell.gates
        last_step = _loop(step_grad, c, count + 4)
        after_product = _loop(lambda later, own, *rest: step_grad(later + own, *rest), c, count + 5, is_first_fed=True)
        for time in reversed(range(memories.shape[0])):
            states = memories.select(0, time - 1) if time else c, memories.select(0, time)
            sources = [hiddens_grad.select(0, time), c_grad, *states, *_part_buffers(gates.select(0, time), count)]
            results = [first_c_grad, *_part_buffers(gates_grad.select(0, time), count)]
            if time == memories.shape[0] - 1:
                loops.evaluate(program, last_step.bind(sources, results))
            else:
                later = gates_grad.select(0, time + 1).slice(1, 0, weight.shape[0])
                contraction.matmul(program, later, weight, after_product.bind(sources, results), is_b_reused=True)
            c_grad = first_c_grad


def _loop(function: Callable[..., Any], like: Buffer, arity: int, is_first_fed: bool = False) -> Loop:
    loop = loop_of(function, [Spec.of(like)] * arity, is_first_fed)
    assert loop is not None
    return loop


def _part_buffers(gates: Buffer, count: int) -> list[Buffer]:
    return [gates.split(1, count).select(1, gate) for gate in range(count)]


def _parts(gates: Tensor, count: int) -> list[Tensor]:
    return split(gates, 1, [gates.shape[1] // count] * count)


def _weighted(gates: Tensor, weight: Tensor) -> Tensor:
    """Return the columns of the gates that the recurrent `weight` feeds."""
    return gates if gates.shape[1] == weight.shape[0] else Slice(1, 0, weight.shape[0]).cut(gates)


def _at(sequence: Tensor, time: int) -> Tensor:
    return Select(0, time).cut(sequence)


def _stack(steps: list[Tensor]) -> Tensor:
    return reshape(Concat(0)(*steps), (len(steps), *steps[0].shape))
