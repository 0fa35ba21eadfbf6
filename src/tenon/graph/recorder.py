"""Records a program's primitive calls as a graph, without running them.

A graph has values and no memory, so each storage is a `Cell` that holds its current value. A tensor is a cell and the
views that lead from it; a write gives the cell a new value, with that region replaced.

Every call is also logged. If the program turns out to need data, the log is run, its tensors receive their arrays, and
the program carries on eagerly from where it stands. So the user's Python runs exactly once, whatever happens.
"""

from __future__ import annotations

import collections
import contextlib
import sys
from collections.abc import Iterator, MutableMapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tenon.autograd.tape import next_sequence
from tenon.core.dispatch import Primitive, View
from tenon.core.dtypes import float64
from tenon.core.errors import CompileError, GradientError, OperationError, TenonError
from tenon.core.node import Constant, Given, Node, trace
from tenon.core.spec import Spec
from tenon.core.state import Interpreter, Placeholder, interpreting, thread
from tenon.core.storage import LITERALS
from tenon.core.tensor import ESCAPED, Tensor, wrap
from tenon.graph.bytecode import Item
from tenon.graph.guards import Guards, is_same
from tenon.graph.late import Late
from tenon.graph.rewrites import Graph
from tenon.graph.sightings import Sighting, Sightings
from tenon.graph.watcher import Watcher, user_line
from tenon.kernels.buffer import Buffer
from tenon.ops.registry import calling_operator
from tenon.prims.base import Elementwise, Native, Order
from tenon.prims.creation import Fill
from tenon.prims.indexing import CheckIndex
from tenon.prims.views import follow, replace


@dataclass(eq=False)
class Cell:
    """A storage during a recording."""

    value: Node
    order: Order = None
    given: Node | None = None
    """For a tensor from outside: its value at the start of the call."""
    tensor: Tensor | None = None
    is_read_only: bool = False
    is_versioned: bool = False
    """Whether autograd noticed any of the writes."""


class Traced(Placeholder):
    """The data of a tensor during a recording: the part of `cell` that `steps` lead to."""

    layout: Buffer

    def __init__(self, recorder: Recorder, cell: Cell, steps: tuple[View, ...], layout: Buffer, value: Node) -> None:
        super().__init__(layout)
        self.recorder, self.cell, self.steps, self.spec = recorder, cell, steps, value.spec
        self.value, self.derived_from = value, cell.value
        self.array: Any = None


class Recorder(Interpreter):
    """Records one call. `floats` holds each float's value in the last recording, by path, and None if it has changed."""

    def __init__(self, floats: dict[str, float | None], is_strict: bool) -> None:
        self.graph, self.guards = Graph(), Guards()
        self.sightings = Sightings(self.guards, self._late_if_changing)
        self.watcher = Watcher(self.sightings)
        self.start = next_sequence()
        self.is_recording = True
        self.is_strict = is_strict
        """Whether an interruption raises, rather than falling back on eager execution."""
        self.interruption: str | None = None
        self.needs_data = False
        self.inputs: dict[int, Traced] = {}
        self.outside: dict[Tensor, None] = {}
        self.late_inputs: dict[str, Traced] = {}
        self.grads: dict[Tensor, Tensor | None] = {}
        """What was assigned to the `grad` of tensors from outside."""
        self.checks: list[Node] = []
        self.log: collections.deque[tuple[Primitive | None, Sequence[Traced], Sequence[Traced]]] = collections.deque()
        self._floats = floats

    def apply(self, primitive: Primitive, inputs: Sequence[Tensor]) -> Any:
        return self.watcher.unwatched(lambda: self._apply(primitive, inputs))

    def constant(self, array: np.ndarray, is_shared: bool) -> Tensor:
        traced = self._with_data(self.graph.add(Constant.of(array)), array)
        traced.cell.is_read_only = is_shared
        return wrap(traced, traced.spec)

    def data_of(self, tensor: Tensor) -> Traced:
        data = tensor._data
        if isinstance(data, Traced) and data.recorder is self:
            return data
        if isinstance(data, Placeholder):
            raise OperationError(ESCAPED)
        if tensor._storage is LITERALS:
            return self._with_data(self.graph.add(Constant.of(data)), data)
        if tensor not in self.outside:
            self.outside[tensor] = None
            variable = self.watcher.unwatched(lambda: self.sightings.pinned(tensor, "a tensor").variable)
            if id(data) not in self.inputs:
                traced = self.inputs[id(data)] = self._with_data(self.graph.add(Given(tensor._spec)), data)
                traced.cell.given, traced.cell.tensor = traced.value, tensor
            else:
                first = self.sightings.pinned(self.inputs[id(data)].cell.tensor, "a tensor")
                self.guards.require(f"{variable}._data is {first.variable}._data")
        return self.inputs[id(data)]

    def value_of(self, traced: Traced) -> Node:
        """Return the current value of `traced`."""
        if traced.derived_from is not traced.cell.value:
            (traced.value,) = trace(lambda whole: follow(whole, traced.steps), [traced.cell.value], self.graph.add)
            traced.derived_from = traced.cell.value
        return traced.value

    def write(self, target: Tensor, value: Tensor) -> None:
        written, source = self.data_of(target), self.data_of(value)
        cell = written.cell
        if cell.is_read_only:
            self.interrupt("it writes to the memory of a NumPy array")
            return
        inputs = [cell.value, self.value_of(source)]
        try:
            (whole,) = trace(lambda base, part: replace(base, written.steps, part), inputs, self.graph.add)
        except GradientError:
            self.interrupt("it writes through an expanded view")
            return
        cell.value = self.graph.add(Fill(whole.spec.shape), whole)
        cell.is_versioned |= target._is_versioned
        self.log.append((None, [written, source], []))

    def is_own(self, tensor: Tensor) -> bool:
        return isinstance(tensor._data, Traced)

    def grad_of(self, tensor: Tensor) -> Tensor | None:
        if tensor in self.grads:
            return self.grads[tensor]
        if not self.is_own(tensor):
            self.watcher.unwatched(lambda: self.sightings.grad_of(tensor))
        return tensor._grad

    def set_grad(self, tensor: Tensor, grad: Tensor | None) -> None:
        if self.is_own(tensor):
            tensor._grad = grad
        else:
            self.grads[tensor] = grad

    def enter_tape(self, sequence: int) -> None:
        if sequence < self.start:
            self.interrupt("backward() runs through operations from before the call")

    def setting(self, settings: MutableMapping[str, Any], key: str) -> Any:
        value = settings[key]
        # The user's own code may have read the plain number, and then the guard on it must stay.
        if not self.sightings.knows(settings) or not self.watcher.user_names.isdisjoint((key, "param_groups")):
            return value
        found = self.watcher.unwatched(lambda: self.sightings.part(self.sightings.pinned(settings, ""), Item(key)))
        numbers = value if type(value) is tuple else (value,)
        if found is None or any(type(number) is not float for number in numbers):
            return value
        self.guards.require_type(found.variable, value)
        if type(value) is float:
            return Late(value, found.variable, self)
        self.guards.require(f"len({found.variable}) == {len(value)}")
        return tuple(Late(number, f"{found.variable}[{position}]", self) for position, number in enumerate(value))

    def adopt(self, container: object) -> None:
        self.watcher.unwatched(lambda: self.sightings.adopt(container))

    def late_tensor(self, late: Late) -> Tensor:
        """Return the 0-dim float64 input that holds `late`."""
        if late.expression not in self.late_inputs:
            given = self.graph.add(Given(Spec((), float64)))
            self.late_inputs[late.expression] = self._with_data(given, np.array(late.value))
        return wrap(traced := self.late_inputs[late.expression], traced.spec)

    def stand_in(self, value: Node) -> Tensor:
        """Return a tensor that holds `value`."""
        return wrap(self._fresh(value, None), value.spec)

    def interrupt(self, reason: str) -> None:
        self.needs_data = True
        self.interruption = self.interruption or f"{reason} at {user_line(sys._getframe())}"
        if self.is_strict:
            raise CompileError(self.interruption)
        self.replay()

    @contextlib.contextmanager
    def speculating(self) -> Iterator[None]:
        """Record, inside the block, what this call will not run. That must have no effect, and cannot fall back."""
        was_strict, self.is_strict, length = self.is_strict, True, len(self.log)
        effects = self._effects()
        try:
            yield
            if self._effects() != effects:
                raise CompileError("its backward pass writes to a tensor from outside")
        finally:
            self.is_strict = was_strict
            while len(self.log) > length:
                self.log.pop()

    def _effects(self) -> list[int]:
        cells = (traced.cell for traced in self.inputs.values())
        return [id(cell.value) for cell in cells if cell.value is not cell.given] + list(map(id, self.grads.values()))

    def stop(self) -> None:
        """Let the thread's primitive calls run again."""
        self.is_recording = False
        self.watcher.stop()
        self.sightings.restore()
        if thread.interpreter is self:
            thread.interpreter = None

    def replay(self) -> None:
        """Stop, run the log eagerly, and hand every tensor its data."""
        self.stop()
        with interpreting(None, grad_enabled=False):
            while self.log:
                primitive, inputs, outputs = self.log.popleft()
                if primitive is None and inputs:
                    np.copyto(inputs[0].array, inputs[1].array)
                elif primitive is not None:
                    result = self._run(primitive, [wrap(x.array, x.spec) for x in inputs])
                    for traced, tensor in zip(outputs, result if type(result) is tuple else [result], strict=True):
                        traced.array = tensor._data
                for traced in outputs:
                    for holder in traced.holders:
                        if (tensor := holder()) is not None and tensor._data is traced:
                            tensor._data = traced.array
        for tensor, grad in self.grads.items():
            tensor._grad = grad
        self.grads.clear()

    def _run(self, primitive: Primitive, inputs: Sequence[Tensor]) -> Any:
        try:
            return primitive(*inputs)
        except TenonError as error:
            error.operator = next((node.operator for node in self.checks if node.primitive == primitive), None)
            raise

    def _apply(self, primitive: Primitive, inputs: Sequence[Tensor]) -> Any:
        sources = [self.data_of(tensor) for tensor in inputs]
        layouts = [source.layout for source in sources]
        spec = primitive.shape(*(source.spec for source in sources))
        values = self.graph.results(primitive, *map(self.value_of, sources))
        if isinstance(primitive, View):
            layout = primitive.locate(layouts[0]) or spec.new_buffer()
            outputs = [Traced(self, sources[0].cell, (*sources[0].steps, primitive), layout, values[0])]
        else:
            orders = (primitive.eager_order(v.spec, layouts) if isinstance(primitive, Native) else None for v in values)
            outputs = list(map(self._fresh, values, orders))
            self._name(primitive, values[0])
        self.log.append((primitive, sources, outputs))
        tensors = tuple(wrap(traced, traced.spec) for traced in outputs)
        return tensors[0] if isinstance(spec, Spec) else tensors

    def _name(self, primitive: Primitive, value: Node) -> None:
        """Remember the operator behind a step that may refuse its data when it runs."""
        if value.operator is None and (
            not isinstance(primitive, Elementwise) or not value.spec.dtype.is_floating_point
        ):
            value.operator = calling_operator()
        if isinstance(primitive, CheckIndex):
            self.checks.append(value)

    def _fresh(self, value: Node, order: Order) -> Traced:
        return Traced(self, Cell(value, order), (), value.spec.new_buffer(order), value)

    def _with_data(self, value: Node, array: np.ndarray) -> Traced:
        layout = Buffer.describing(array)
        traced = Traced(self, Cell(value, layout.order), (), layout, value)
        traced.array = array
        self.log.append((None, [], [traced]))
        return traced

    def _late_if_changing(self, sighting: Sighting) -> Late | None:
        if is_same(self._floats.setdefault(sighting.path, sighting.value), sighting.value):
            return None
        self._floats[sighting.path] = None
        return Late(sighting.value, sighting.variable, self)
