"""The recurrence of one layer of cells, on an int8 weight."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tenon.core.settings import with_settings
from tenon.core.spec import Spec
from tenon.core.tensor import Tensor
from tenon.kernels import integer_products, loops
from tenon.kernels.buffer import Buffer
from tenon.kernels.program import Program
from tenon.prims.affine_codes import EncodeByRange, Scale
from tenon.prims.base import Composite, Order
from tenon.prims.cells import Cell
from tenon.prims.fusing import Loop, loop_of
from tenon.prims.integer import IntegerLinear
from tenon.prims.views import Concat, Select, reshape, split

_ENCODE = EncodeByRange((1,))


@with_settings
class IntegerRecurrence(Composite):
    """The hidden states and the last memory of `Recurrence`, for the weight `codes * scale[:, None]`.

    Each step encodes each hidden state by its own range.
    """

    cell: Cell
    is_inlined = False

    def shape(self, projected: Spec, codes: Spec, scale: Spec, h: Spec, c: Spec) -> list[Spec]:
        return [Spec((projected.shape[0], *h.shape), h.dtype), c]

    def composite(self, projected: Tensor, codes: Tensor, scale: Tensor, h: Tensor, c: Tensor) -> tuple[Tensor, Tensor]:
        cell, hidden, hiddens = self.cell, h.shape[1], []
        for time in range(projected.shape[0]):
            own = split(Select(0, time).cut(projected), 1, [hidden] * cell.gates)
            h_codes, h_scale, zero_point = _ENCODE(h)
            recalled = Scale()(IntegerLinear()(h_codes, codes, zero_point), h_scale, scale)
            weighted = [x + y for x, y in zip(split(recalled, 1, [hidden] * cell.weighted), own, strict=False)]
            h, c, *_ = cell.step(*weighted, *own[cell.weighted :], c)
            hiddens.append(h)
        return reshape(Concat(0)(*hiddens), (len(hiddens), *h.shape)), Concat(0)(c)

    def work(self, inputs: Sequence[Spec], outputs: Sequence[Spec]) -> int:
        return outputs[0].numel() * inputs[1].shape[0]

    def has_kernel(self, inputs: Sequence[Spec], outputs: Sequence[Spec]) -> bool:
        return True

    def eager_order(self, output: Spec, inputs: Sequence[Buffer]) -> Order:
        return None

    def lower(self, program: Program, outputs: Sequence[Buffer], *inputs: Buffer) -> None:
        (hiddens, last), (projected, codes, scale, h, c), cell = outputs, inputs, self.cell
        encoded = h_codes, h_scale, zero_point = [spec.new_buffer() for spec in _ENCODE.shape(Spec.of(h))]
        sums = Buffer.dense((h.shape[0], codes.shape[0]), h.dtype)
        product = IntegerLinear().shape(*map(Spec.of, (h_codes, codes, zero_point))).new_buffer()
        recall = _loop(
            lambda x, own, *scales: Scale().composite(x, *scales) + own, [product, sums, h_scale, scale], True
        )
        step = _loop(lambda *parts: cell.step(*parts)[:2], [c] * (cell.gates + 1), False)
        for time in range(projected.shape[0]):
            own = projected.select(0, time)
            _ENCODE.lower(program, encoded, h)
            epilogue = recall.bind([own.slice(1, 0, codes.shape[0]), h_scale, scale], [sums])
            integer_products.linear(program, h_codes, codes, zero_point, epilogue)
            gates = [
                (sums if n < cell.weighted else own).slice(1, n * h.shape[1], h.shape[1]) for n in range(cell.gates)
            ]
            h = hiddens.select(0, time)
            loops.evaluate(program, step.bind([*gates, c], [h, last]))
            c = last


def _loop(function: Callable[..., Any], inputs: Sequence[Buffer], is_first_fed: bool) -> Loop:
    loop = loop_of(function, [Spec.of(x) for x in inputs], is_first_fed)
    assert loop is not None
    return loop
