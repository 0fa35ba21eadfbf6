"""What all cells share: their first states, and unrolling over a sequence."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from tenon.core.errors import ExpectationError
from tenon.mx import ndarray as nd
from tenon.mx import symbol as sym
from tenon.mx.gluon.block import Block, HybridBlock


class Timeline:
    """A batch of sequences in `layout`, whether as one merged array or as a list of `length` steps."""

    def __init__(self, length: int, inputs: Any, layout: str, valid_length: Any) -> None:
        sample = inputs[0] if is_listed(inputs) else inputs
        self.F: Any = sym if isinstance(sample, sym.Symbol) else nd
        self._length, self._layout, self._valid_length, self.axis = length, layout, valid_length, layout.index("T")
        found = len(inputs) if is_listed(inputs) else length if self.F is sym else inputs.shape[self.axis]
        if found != length:
            raise ExpectationError(f"unroll: length is {length}, but the inputs have {found} steps")
        self.state_settings: dict[str, Any] = {"func": self.F.zeros}
        if self.F is nd:
            batch_size = sample.shape[0 if is_listed(inputs) else layout.index("N")]
            self.state_settings |= {"batch_size": batch_size, "ctx": sample.context, "dtype": sample.dtype}

    def through(self, cell: Any, inputs: Any, states: Any, merge: bool | None) -> Any:
        """Return what `cell` gives when it is unrolled over `inputs`, which have this layout and these lengths."""
        return cell.unroll(self._length, inputs, states, self._layout, merge, self._valid_length)

    def arranged(self, sequence: Any, merge: bool | None) -> Any:
        """Return `sequence` merged, or as steps, or if `merge` is None as it is."""
        if merge is None or merge != is_listed(sequence):
            return sequence
        if merge:
            return self.F.stack(*sequence, axis=self.axis)
        return self._steps(sequence, self.axis)

    def masked(self, sequence: Any) -> Any:
        """Return `sequence` with zeros past each valid length, merged. With no such lengths it stays as it is."""
        if self._valid_length is None:
            return sequence
        return self.F.SequenceMask(self.arranged(sequence, True), self._valid_length, True, axis=self.axis)

    def last(self, steps: Sequence[Any]) -> Any:
        """Return each sample's last valid step."""
        if self._valid_length is None:
            return steps[-1]
        return self.F.SequenceLast(self.F.stack(*steps, axis=0), self._valid_length, True)

    def reversed(self, steps: Sequence[Any]) -> list[Any]:
        """Return the valid steps of each sample in reverse, with the padding still after them."""
        if self._valid_length is None:
            return list(steps[::-1])
        return self._steps(self.F.SequenceReverse(self.F.stack(*steps, axis=0), self._valid_length, True), 0)

    def _steps(self, merged: Any, axis: int) -> list[Any]:
        steps = self.F.split(merged, num_outputs=self._length, axis=axis, squeeze_axis=True)
        return list(steps) if self._length > 1 else [steps]


def is_listed(sequence: Any) -> bool:
    """Return whether a sequence is a list of steps."""
    return isinstance(sequence, list | tuple)


def make_states(infos: Sequence[Any], names: Iterator[str], func: Any, settings: dict[str, Any]) -> list[Any]:
    """Return `func`, by default `mx.nd.zeros`, of each state's description and `settings`."""
    described = ({key: value for key, value in (info or {}).items() if key != "__layout__"} for info in infos)
    return [(func or nd.zeros)(name=next(names), **(info | settings)) for info in described]


class RecurrentCell(Block):
    """Base of the cells. `cell(x, states)` takes one step, and returns the output and the new states."""

    def __init__(self, prefix: str | None = None, params: Any = None) -> None:
        super().__init__(prefix, params)
        self._counter = self._init_counter = -1

    def reset(self) -> None:
        """Prepare for a new sequence."""
        self._counter = self._init_counter = -1
        for child in self._children.values():
            if isinstance(child, RecurrentCell):
                child.reset()

    def state_info(self, batch_size: int = 0) -> list[dict[str, Any]]:
        """Return the shape and the layout of each state."""
        raise NotImplementedError(f"{type(self).__name__} does not define state_info")

    def begin_state(self, batch_size: int = 0, func: Callable[..., Any] | None = None, **kwargs: Any) -> list[Any]:
        """Return the first states: `func`, by default `mx.nd.zeros`, of each one's shape and `kwargs`."""
        return make_states(self.state_info(batch_size), self._state_names(), func, kwargs)

    def unroll(
        self,
        length: int,
        inputs: Any,
        begin_state: Sequence[Any] | None = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
        valid_length: Any = None,
    ) -> tuple[Any, list[Any]]:
        """Take `length` steps over `inputs`, an array or a list of steps, and return the outputs and the last states.

        `merge_outputs` chooses an array or a list. Past a sample's `valid_length` its outputs are zeros, and its states
        are those that it had there.
        """
        self.reset()
        return self._unroll(Timeline(length, inputs, layout, valid_length), inputs, begin_state, merge_outputs)

    def forward(self, inputs: Any, states: Any) -> Any:
        """Take one step."""
        self._counter += 1
        return super().forward(inputs, states)

    def _unroll(self, time: Timeline, inputs: Any, states: Any, merge: bool | None) -> tuple[Any, list[Any]]:
        states = self._first_states(time, states)
        outputs, history = [], []
        for step in time.arranged(inputs, False):
            output, states = self(step, states)
            outputs.append(output)
            history.append(states)
        last_states = [time.last(steps) for steps in zip(*history, strict=True)]
        return time.arranged(time.masked(outputs), merge), last_states

    def _first_states(self, time: Timeline, given: Sequence[Any] | None) -> list[Any]:
        return self.begin_state(**time.state_settings) if given is None else list(given)

    def _state_names(self) -> Iterator[str]:
        while True:
            self._init_counter += 1
            yield f"{self.prefix}begin_state_{self._init_counter}"

    def _get_activation(self, F: Any, inputs: Any, activation: Any, **kwargs: Any) -> Any:
        """Apply an activation that is given by name, as a block, or as a function."""
        if isinstance(activation, str):
            return F.Activation(inputs, act_type=activation, **kwargs)
        return activation(inputs) if isinstance(activation, Block) else activation(inputs, **kwargs)


class HybridRecurrentCell(RecurrentCell, HybridBlock):
    """Base of the cells that define `hybrid_forward(F, inputs, states, ...)`."""
