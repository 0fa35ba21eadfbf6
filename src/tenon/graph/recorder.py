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
from collections.abc import Callable, Iterator, MutableMapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tenon.algebra.substitution import Substitution
from tenon.algebra.varying import Varying, current
from tenon.autograd.tape import next_sequence
from tenon.core.dispatch import Primitive, Uninterned, View
from tenon.core.dtypes import float64
from tenon.core.errors import CompileError, GradientError, TenonError
from tenon.core.node import Constant, Given, Node, Pick, trace
from tenon.core.promotion import SizeLiteral
from tenon.core.spec import Spec
from tenon.core.state import Interpreter, Placeholder, interpreting, thread
from tenon.core.storage import LITERALS
from tenon.core.tensor import Tensor, no_array, wrap
from tenon.graph import collector
from tenon.graph.effects import Effects, user_line
from tenon.graph.guards import Guards
from tenon.graph.late import Late, LateFloats
from tenon.graph.objects import is_users_function
from tenon.graph.rewrites import Graph
from tenon.graph.sightings import Sightings
from tenon.graph.signatures import Resized
from tenon.graph.watcher import Watcher
from tenon.kernels.buffer import Buffer
from tenon.ops.registry import calling_operator
from tenon.prims.base import Elementwise, Native, Order
from tenon.prims.creation import Fill
from tenon.prims.effects import Effect
from tenon.prims.indexing import CheckIndex, Put, Ravel, Take
from tenon.prims.pointwise import select
from tenon.prims.scatter import Gather, Refill, Scatter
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
    """Records one call. `float_history` is that of `LateFloats`."""

    def __init__(self, float_history: dict[str, float | None], is_strict: bool) -> None:
        self.graph, self.guards, self.effects = Graph(), Guards(), Effects()
        self._floats = LateFloats(self, float_history)
        self.sightings = Sightings(self.guards, self.effects, self._floats)
        self.watcher = Watcher(self.sightings, self.effects)
        self.start = next_sequence()
        self.is_strict = is_strict
        """Whether an interruption raises, rather than falling back on eager execution."""
        self.interruption: str | None = None
        self.inputs: dict[int, Traced] = {}
        self.outside: dict[Tensor, None] = {}
        self.late_inputs: dict[str, Traced] = {}
        self.grads: dict[Tensor, Tensor | None] = {}
        """What was assigned to the `grad` of tensors from outside."""
        self.checks: list[Node] = []
        self.repeated: list[Callable[[], None]] = []
        self.log: collections.deque[tuple[Primitive | None, Sequence[Traced], Sequence[Traced]]] = collections.deque()
        """Each call with its inputs and outputs. With no primitive it is a write, or a tensor that has data."""

    def begin(self, function: Any, args: list[Any], kwargs: dict[str, Any]) -> None:
        """Take over the thread, for a call of `function` on these very containers."""
        self.watcher.reach.start(function, args, kwargs)
        if not is_users_function(getattr(getattr(function, "forward", function), "__func__", function)):
            self.watcher.reach.follow_packed((*args, *kwargs.values()))  # No watched frame may name them.
        thread.interpreter = self
        self.watcher.start()

    def apply(self, primitive: Primitive, inputs: Sequence[Tensor]) -> Any:
        return self.watcher.unwatched(self._apply, primitive, inputs)

    def constant(self, array: np.ndarray, is_shared: bool) -> Tensor:
        traced = self._with_data(self.graph.add(Constant.of(array)), array)
        traced.cell.is_read_only = is_shared
        return wrap(traced, traced.spec)

    def data_of(self, tensor: Tensor) -> Traced:
        data = tensor._data
        if isinstance(data, Traced) and data.recorder is self:
            return data
        if type(data) is SizeLiteral:
            number = self.graph.add(Constant.holding(data.size, tensor.dtype))
            return self._with_data(number, Resized(number.spec.new_buffer()))
        if isinstance(data, Placeholder) and type(data) is not Resized:
            raise no_array(data)
        if tensor._storage is LITERALS:
            return self._with_data(self.graph.add(Constant.of(data)), data)
        if tensor not in self.outside:
            self.outside[tensor] = None
            variable = self.watcher.unwatched(self.sightings.pinned, tensor).variable
            if id(data) not in self.inputs:
                traced = self.inputs[id(data)] = self._with_data(self.graph.add(Given(tensor._spec)), data)
                traced.cell.given, traced.cell.tensor = traced.value, tensor
            else:
                first = self.sightings.pinned(self.inputs[id(data)].cell.tensor)
                self.guards.require(f"{variable}._data is {first.variable}._data")
        return self.inputs[id(data)]

    def value_of(self, traced: Traced) -> Node:
        """Return the current value of `traced`."""
        if traced.derived_from is not traced.cell.value:
            (traced.value,) = trace(lambda whole: follow(whole, traced.steps), [traced.cell.value], self.graph.add)
            traced.derived_from = traced.cell.value
        return traced.value

    def write(self, target: Tensor, value: Tensor) -> None:
        if self.veto is not None:
            value = select(self.veto, target, value)
        written, source = self.data_of(target), self.data_of(value)
        cell = written.cell
        outside = None if cell.tensor is None else cell.tensor._data
        if cell.is_read_only or (isinstance(outside, np.ndarray) and not outside.flags.writeable):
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
            self.watcher.unwatched(self.sightings.grad, tensor)
        return tensor._grad

    def set_grad(self, tensor: Tensor, grad: Tensor | None) -> None:
        if self.is_own(tensor):
            tensor._grad = grad
        else:
            self.grads[tensor] = grad

    def hooks_of(self, tensor: Tensor) -> Any:
        if not self.is_own(tensor):
            self.watcher.unwatched(lambda: self.sightings.slot(self.sightings.pinned(tensor), "_hooks"))
            self.watcher.unwatched(self.watcher.reach.follow, tensor._hooks, ())
        return tensor._hooks

    def enter_tape(self, sequence: int) -> None:
        if sequence < self.start:
            self.interrupt("backward() runs through operations from before the call")

    def setting(self, settings: MutableMapping[str, Any], key: str) -> Any:
        holder = self.sightings.find(settings)
        found = holder and self.watcher.unwatched(self.sightings.item, holder, key)
        return self._floats.setting(settings[key], found.variable, key) if found else settings[key]

    def adopt(self, container: object) -> None:
        self.watcher.unwatched(self.watcher.reach.adopt, container)

    def depend_on(self, value: object, holds: Callable[[], bool]) -> None:
        variable, constant = self.sightings.pinned(value).variable, self.guards.constant
        self.guards.require(
            f"{variable} is {constant(value)} and {constant(holds)}()", topic=(variable, holds.__code__)
        )

    def repeat(self, action: Callable[[], None]) -> None:
        self.repeated.append(action)

    def late_input(self, late: Late) -> Tensor:
        """Return the 0-dim float64 input that holds `late`."""
        if late.expression not in self.late_inputs:
            given = self.graph.add(Given(Spec((), float64)))
            self.late_inputs[late.expression] = self._with_data(given, np.array(late.value))
        return wrap(traced := self.late_inputs[late.expression], traced.spec)

    def stand_in(self, value: Node) -> Tensor:
        """Return a tensor that holds `value`."""
        return wrap(self._fresh(value, None), value.spec)

    def interrupt(self, reason: str) -> None:
        self.effects.is_lasting = True
        self.interruption = self.interruption or f"{reason} at {user_line(sys._getframe())}"
        if self.is_strict:
            raise CompileError(self.interruption)
        self.replay()

    @contextlib.contextmanager
    def speculating(self) -> Iterator[None]:
        """Record, inside the block, what this call will not run. That must have no effect, and cannot fall back."""
        was_strict, self.is_strict, length = self.is_strict, True, len(self.log)
        before, checks = self._writes(), list(self.checks)
        try:
            yield
            if self._writes() != before:
                raise CompileError("its backward pass writes to a tensor from outside")
        finally:
            self.is_strict, self.checks = was_strict, checks
            while len(self.log) > length:
                self.log.pop()

    def outline(self) -> list[Any]:
        """Return what was recorded, in a form that is equal for two recordings that did the same at these sizes."""
        numbers: dict[Traced, int] = {}
        calls = []
        for primitive, sources, outputs in self.log:
            constants = [x.value.primitive for x in outputs if not sources and isinstance(x.value.primitive, Constant)]
            settings = type(primitive) if isinstance(type(primitive), Uninterned) else primitive
            calls.append((settings, constants, [numbers.setdefault(x, len(numbers)) for x in (*sources, *outputs)]))
        return Substitution(Varying, current)(calls)

    def _writes(self) -> list[int]:
        cells = (traced.cell for traced in self.inputs.values())
        return [id(cell.value) for cell in cells if cell.value is not cell.given] + list(map(id, self.grads.values()))

    def stop(self) -> None:
        """Let the thread's primitive calls run again."""
        self.watcher.stop()
        collector.resume(self)
        self._floats.stop(self.effects.mentions)
        if thread.interpreter is self:
            thread.interpreter = None

    def close(self) -> None:
        """Stop, and let go of the call's objects at once, though the parts of a recording refer to each other."""
        self.stop()
        vars(self).clear()

    def replay(self) -> None:
        """Stop, run the log eagerly, and hand every tensor its data. If a step fails, those after it never run."""
        self.stop()
        try:
            with interpreting(None, grad_enabled=False):
                while self.log:
                    self._replay_step(*self.log.popleft())
        finally:
            self.log.clear()
            for tensor, grad in self.grads.items():
                tensor._grad = None if grad is None or self.is_own(grad) else grad
            self.grads.clear()

    def _replay_step(self, primitive: Primitive | None, inputs: Sequence[Traced], outputs: Sequence[Traced]) -> None:
        if primitive is not None:
            result = self._run(primitive, [wrap(x.array, x.spec) for x in inputs])
            for traced, tensor in zip(outputs, result if type(result) is tuple else [result], strict=True):
                traced.array = tensor._data
        elif inputs:
            np.copyto(inputs[0].array, inputs[1].array)
        for traced in outputs:
            for holder in traced.holders:
                if (tensor := holder()) is not None and tensor._data is traced:
                    tensor._data = traced.array

    def _run(self, primitive: Primitive, inputs: Sequence[Tensor]) -> Any:
        try:
            return primitive(*inputs)
        except TenonError as error:
            error.operator = next((node.operator for node in self.checks if node.primitive == primitive), None)
            raise

    def _apply(self, primitive: Primitive, inputs: Sequence[Tensor]) -> Any:
        sources = [self.data_of(tensor) for tensor in inputs]
        layouts = [source.layout for source in sources]
        spec = primitive.shape(*[source.spec for source in sources])
        values = self.graph.results(primitive, *map(self.value_of, sources))
        if isinstance(primitive, View):
            layout = primitive.locate(layouts[0]) or spec.new_buffer()
            outputs = [Traced(self, sources[0].cell, (*sources[0].steps, primitive), layout, values[0])]
        else:
            orders = (primitive.eager_order(v.spec, layouts) if isinstance(primitive, Native) else None for v in values)
            outputs = list(map(self._fresh, values, orders))
            is_picked = not isinstance(spec, Spec) and isinstance(values[0].primitive, Pick)  # Not a dropped copy's.
            self._name(primitive, values[0].inputs[0] if is_picked else values[0])
        self.log.append((primitive, sources, outputs))
        tensors = tuple([wrap(traced, traced.spec) for traced in outputs])
        return tensors[0] if isinstance(spec, Spec) else tensors

    def _name(self, primitive: Primitive, value: Node) -> None:
        """Remember the operator behind a step that may refuse its data when it runs."""
        if value.operator is None and (
            not isinstance(primitive, Elementwise) or not value.spec.dtype.is_floating_point
        ):
            value.operator = calling_operator()
        if isinstance(primitive, CheckIndex | Ravel | Take | Put | Gather | Scatter | Refill | Effect):
            self.checks.append(value)

    def _fresh(self, value: Node, order: Order) -> Traced:
        return Traced(self, Cell(value, order), (), value.spec.new_buffer(order), value)

    def _with_data(self, value: Node, array: np.ndarray | Resized) -> Traced:
        layout = array.layout if isinstance(array, Resized) else Buffer.describing(array)
        traced = Traced(self, Cell(value, layout.order), (), layout, value)
        traced.array = array
        self.log.append((None, [], [traced]))
        return traced
