"""Cells that stack, pair or modify other cells."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from tenon.core.errors import ExpectationError
from tenon.mx import ndarray as nd
from tenon.mx import symbol as sym
from tenon.mx.gluon.nn.containers import Chain
from tenon.mx.gluon.parameter import ParameterDict
from tenon.mx.gluon.rnn.stepping import HybridRecurrentCell, RecurrentCell, Timeline, is_listed


class _Composite(RecurrentCell):
    """A cell whose states are those of its children, in a row."""

    def state_info(self, batch_size: int = 0) -> list[dict[str, Any]]:
        return [info for cell in self._cells() for info in cell.state_info(batch_size)]

    def begin_state(self, *args: Any, **kwargs: Any) -> list[Any]:
        return [state for cell in self._cells() for state in cell.begin_state(*args, **kwargs)]

    def _cells(self) -> list[Any]:
        return list(self._children.values())

    def _dealt(self, states: Sequence[Any]) -> Iterator[tuple[Any, list[Any]]]:
        remaining = iter(states)
        return ((cell, list(itertools.islice(remaining, len(cell.state_info())))) for cell in self._cells())


class _Stack(_Composite, Chain):
    def _unroll(self, time: Timeline, inputs: Any, states: Any, merge: bool | None) -> tuple[Any, list[Any]]:
        last_states = []
        for cell, first in self._dealt(self._first_states(time, states)):
            inputs, last = time.through(cell, inputs, first, None)
            last_states += last
        return time.arranged(inputs, merge), last_states

    def __repr__(self) -> str:
        lines = (f"({name}): {cell!r}".replace("\n", "\n  ") for name, cell in self._children.items())
        return "{}(\n{}\n)".format(type(self).__name__, "\n".join(lines))

    def _step(self, inputs: Any, all_states: Sequence[Any]) -> tuple[Any, list[Any]]:
        new_states = []
        for cell, states in self._dealt(all_states):
            inputs, states = cell(inputs, states)
            new_states += states
        return inputs, new_states


class SequentialRNNCell(_Stack):
    """Cells that are stacked with `add`: each takes the output of the one before."""

    def forward(self, inputs: Any, states: Any) -> Any:
        return self._step(inputs, states)


class HybridSequentialRNNCell(_Stack, HybridRecurrentCell):
    """A `SequentialRNNCell` of hybrid cells, whose step can become one graph."""

    def hybrid_forward(self, F: Any, inputs: Any, states: Any) -> Any:
        return self._step(inputs, states)


class BidirectionalCell(_Composite, HybridRecurrentCell):
    """Unrolls `l_cell` forwards and `r_cell` backwards, and joins their outputs. It cannot take a single step."""

    def __init__(self, l_cell: RecurrentCell, r_cell: RecurrentCell, output_prefix: str = "bi_") -> None:
        super().__init__(prefix="")
        self.l_cell, self.r_cell, self._output_prefix = l_cell, r_cell, output_prefix

    def forward(self, inputs: Any, states: Any) -> Any:
        raise NotImplementedError("a BidirectionalCell needs the whole sequence; call unroll")

    def _unroll(self, time: Timeline, inputs: Any, states: Any, merge: bool | None) -> tuple[Any, list[Any]]:
        steps = time.arranged(inputs, False)
        (_, left_states), (_, right_states) = self._dealt(self._first_states(time, states))
        left, left_states = time.through(self.l_cell, steps, left_states, merge)
        right, right_states = time.through(self.r_cell, time.reversed(steps), right_states, False)
        right = time.arranged(time.reversed(right), not is_listed(left))
        if is_listed(left):
            pairs = enumerate(zip(left, right, strict=True))
            outputs = [time.F.concat(*pair, dim=1, name=f"{self._output_prefix}t{step}") for step, pair in pairs]
        else:
            outputs = time.F.concat(left, right, dim=2, name=f"{self._output_prefix}out")
        return outputs, left_states + right_states

    def __repr__(self) -> str:
        return f"{type(self).__name__}(forward={self.l_cell}, backward={self.r_cell})"


class DropoutCell(HybridRecurrentCell):
    """Dropout as a cell with no state, to stack between others."""

    def __init__(self, rate: float, axes: Sequence[int] = (), prefix: str | None = None, params: Any = None) -> None:
        super().__init__(prefix, params)
        self._rate, self._axes = rate, axes

    def state_info(self, batch_size: int = 0) -> list[dict[str, Any]]:
        return []

    def hybrid_forward(self, F: Any, inputs: Any, states: Any) -> Any:
        if self._rate:
            inputs = F.Dropout(inputs, p=self._rate, axes=self._axes, name=f"t{self._counter}_fwd")
        return inputs, states

    def _unroll(self, time: Timeline, inputs: Any, states: Any, merge: bool | None) -> tuple[Any, list[Any]]:
        inputs = time.arranged(inputs, merge)
        if is_listed(inputs):
            return super()._unroll(time, inputs, states, merge)
        return self(inputs, [])

    def __repr__(self) -> str:
        return f"{type(self).__name__}(rate={self._rate}, axes={self._axes})"

    def _alias(self) -> str:
        return "dropout"


class ModifierCell(_Composite, HybridRecurrentCell):
    """Base of the cells that change what `base_cell` does, and have its states and its parameters."""

    def __init__(self, base_cell: RecurrentCell) -> None:
        super().__init__(prefix=base_cell.prefix + self._alias())
        self.base_cell = base_cell

    @property
    def params(self) -> ParameterDict:
        return self.base_cell.params

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.base_cell})"

    def _cells(self) -> list[Any]:
        return [self.base_cell]


class ResidualCell(ModifierCell):
    """Adds the input to the output of `base_cell`."""

    def hybrid_forward(self, F: Any, inputs: Any, states: Any) -> Any:
        output, states = self.base_cell(inputs, states)
        return F.elemwise_add(output, inputs, name=f"t{self._counter}_fwd"), states

    def _unroll(self, time: Timeline, inputs: Any, states: Any, merge: bool | None) -> tuple[Any, list[Any]]:
        outputs, states = time.through(self.base_cell, inputs, states, merge)
        inputs = time.arranged(time.masked(inputs), not is_listed(outputs))
        if is_listed(outputs):
            return [time.F.elemwise_add(*pair) for pair in zip(outputs, inputs, strict=True)], states
        return time.F.elemwise_add(outputs, inputs), states


class ZoneoutCell(ModifierCell):
    """In training, each element of the output and of the states keeps its last value with these probabilities."""

    def __init__(self, base_cell: RecurrentCell, zoneout_outputs: float = 0.0, zoneout_states: float = 0.0) -> None:
        if isinstance(base_cell, BidirectionalCell):
            raise ExpectationError("ZoneoutCell needs single steps; put it inside the BidirectionalCell")
        super().__init__(base_cell)
        self.zoneout_outputs, self.zoneout_states = zoneout_outputs, zoneout_states
        self._prev_output: Any = None

    def hybridize(self, active: bool = True, backend: str | None = None, **kwargs: Any) -> None:
        """Hybridize `base_cell` alone: a graph of one step could not remember the last output."""
        self.base_cell.hybridize(active, backend=backend, **kwargs)

    def reset(self) -> None:
        super().reset()
        self._prev_output = None

    def hybrid_forward(self, F: Any, inputs: Any, states: Any) -> Any:
        def zoned(rate: float, new: Any, old: Any) -> Any:
            return F.where(F.Dropout(F.ones_like(new), p=rate), new, old) if rate else new

        output, new_states = self.base_cell(inputs, states)
        is_continued = isinstance(self._prev_output, nd.NDArray if F is nd else sym.Symbol)
        output = zoned(self.zoneout_outputs, output, self._prev_output if is_continued else F.zeros_like(output))
        self._prev_output = output
        return output, [zoned(self.zoneout_states, *pair) for pair in zip(new_states, states, strict=True)]

    def __repr__(self) -> str:
        return f"{type(self).__name__}(p_out={self.zoneout_outputs}, p_state={self.zoneout_states}, {self.base_cell})"

    def _alias(self) -> str:
        return "zoneout"
