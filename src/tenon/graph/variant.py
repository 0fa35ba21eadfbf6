"""One recording, linked: what a compiled function runs while its guards hold."""

from __future__ import annotations

import copy
import functools
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tenon.algebra.substitution import Substitution
from tenon.core.dispatch import View
from tenon.core.errors import TenonError
from tenon.core.node import Node
from tenon.core.spec import Spec
from tenon.core.storage import Storage
from tenon.core.tensor import Cut, Tensor, wrap
from tenon.graph.derivative import CompiledHistory, Derivative
from tenon.graph.guards import Check
from tenon.graph.lowering import ANY_ORDER, Linked, Lowered, lower
from tenon.graph.lowerings import Lowerings, Sizes
from tenon.graph.recorder import Cell, Recorder, Traced
from tenon.graph.recycling import Outputs
from tenon.graph.results import Unreturnable, builder_for
from tenon.graph.workspace import Workspace
from tenon.kernels.buffer import Buffer, Memory
from tenon.kernels.executable import Arrays
from tenon.kernels.memory import make_room
from tenon.prims.base import Order
from tenon.prims.views import Reshape

Execute = Callable[["Variant", Arrays], None]

_SHARED_RESULT = "it is a compiled function's result, and shares memory with another tensor"


@dataclass(frozen=True)
class _Made:
    """How to make a tensor of a call: from an output's array or an input's, through `steps`."""

    is_output: bool
    position: int
    steps: tuple[View, ...]
    spec: Spec
    is_shared: bool


class Variant:
    """A linked recording. `check` gives the arguments of `run`, or None if the call is unlike the recorded one.

    Results are built from one list: the outside values that the guards fetched, then the tensors that a call makes.
    """

    def __init__(self, recorder: Recorder, result: Any, shared: Workspace | None) -> None:
        """Take in what was returned and assigned, and record the gradient of whatever requires one.

        With a `shared` workspace, this is one of the plans of a dynamic function.
        """
        self._workspace, self._is_dynamic = shared or Workspace(), shared is not None
        self._repeated, self._lowerings = recorder.repeated, Lowerings()
        self._kept: list[_Made] = []
        self._fetched: list[Any] = []
        self._results: list[Tensor] = []
        self._positions: dict[int, int] = {}
        place = functools.partial(self._position_of, recorder=recorder)
        self._build = builder_for(result, recorder, place)
        self._grads = [(place(owner), grad if grad is None else place(grad)) for owner, grad in recorder.grads.items()]
        self._modes = [(place(namespace), mode) for namespace, mode in recorder.sightings.switched_modes()]
        if any(grad is not None and grad.requires_grad for grad in recorder.grads.values()):
            raise Unreturnable("it leaves a gradient that has a history (create_graph=True)")
        if any(tensor._grad is not None or (tensor.requires_grad and tensor.is_leaf) for tensor in self._results):
            raise Unreturnable("it returns a new leaf that requires grad")
        self._differentiable = [n for n, tensor in enumerate(self._results) if tensor.requires_grad]
        tracked = [self._results[n] for n in self._differentiable]
        self._derivative = Derivative(recorder, tracked, self._is_dynamic) if tracked else None

    def detach(self, recorder: Recorder) -> None:
        """Take the graph and make the guard function, and let go of the recording's tensors."""
        cells = [traced.cell for traced in recorder.inputs.values()]
        self.written = [n for n, cell in enumerate(cells) if cell.value is not cell.given]
        """The positions of the inputs that a call writes to."""
        self._versioned = [n for n in self.written if cells[n].is_versioned]
        given: dict[Any, Buffer] = {}
        for traced, cell in zip(recorder.inputs.values(), cells, strict=True):
            is_steady = cell.value is cell.given and not recorder.sightings.pinned(cell.tensor).is_argument
            given[cell.given] = replace(traced.layout, memory=Memory(traced.layout.memory.nbytes, is_steady))
        floats = Buffer.dense((len(recorder.late_inputs),), np.dtype(np.float64))
        given |= {traced.value: floats.select(0, n) for n, traced in enumerate(recorder.late_inputs.values())}

        outputs: list[tuple[Node, Order]] = []
        self._made = self._plan_results(recorder, cells, outputs)
        if self._derivative is not None:
            self._tracked = [self._position_of(tensor, recorder) for tensor in self._derivative.inputs]
            self._kept = [self._plan_kept(node, cells, outputs) for node in self._derivative.kept]
            self._derivative.inputs = []
        writes: dict[Any, Node] = {cells[n].given: cells[n].value for n in self.written}
        self._graph = recorder.graph.nodes, given, outputs, writes, recorder.checks
        self._output_bytes = sum(node.spec.numel() * node.spec.dtype.itemsize for node, _ in outputs)
        self._input_count = len(cells)
        grads = ((owner, self._made[-1 - grad]) for owner, grad in self._grads if grad is not None and grad < 0)
        self._owners = {x.position: owner for owner, x in grads if owner >= 0 and x.is_output and not x.is_shared}
        self._are_results_plain = all(made.is_output and not made.is_shared for made in self._made)
        self.check = self._guard_function(recorder, cells)
        del self._fetched, self._results, self._positions

    def link(self) -> None:
        """Generate the code."""
        make_room(self._output_bytes)
        self._take(lower(*self._graph, is_dynamic=self._is_dynamic).link())

    def resized(self, sizes: Sizes) -> Variant:
        """Return a linked copy, for `sizes`, of a variant whose sizes vary."""
        other = copy.copy(self)
        other._made, other._kept, other._output_bytes = sizes.resize((self._made, self._kept, self._output_bytes))
        other._derivative = self._derivative and self._derivative.resized(sizes)
        make_room(other._output_bytes)
        other._take(self._lowerings.at(sizes, self._lower))
        return other

    def _lower(self, resize: Substitution) -> Lowered:
        return lower(*resize(self._graph), is_dynamic=True, has_varying_sizes=True)

    def _take(self, linked: Linked) -> None:
        make_room(self._output_bytes + linked.executable.arena_bytes)  # Each alone may fit, as none is filled yet.
        self.linked, self._outputs = linked, Outputs(linked, self._owners)
        self._specs = [made.spec for made in self._made]
        self._steady = [slot for slot in linked.executable.prepared_from if slot < self._input_count]
        del self._graph

    def has_hazard(self, inputs: Sequence[Tensor]) -> bool:
        """Return whether a call would write to one of `inputs` that overlaps another, as the code assumes none does."""
        if not self.written or len({tensor._storage for tensor in inputs}) == len(inputs):
            return False
        return any(
            other._storage is target._storage and other is not target and _overlaps(target._data, other._data)
            for target in map(inputs.__getitem__, self.written)
            for other in inputs
        )

    def run(self, inputs: list[Tensor], values: list[Any], floats: list[float], execute: Execute | None) -> Any:
        """Have the effect of one call, and return its result."""
        linked = self.linked
        for namespace, mode in self._modes:
            values[namespace]["training"] = mode
        outputs = self._outputs.arrays(values)
        arrays = (*map(_data_of, inputs), *([np.array(floats)] if floats else ()), *linked.constants, *outputs)
        kept = self._workspace.prepare(linked.sibling or linked, self._steady, inputs, arrays)
        arena = self._workspace.take_arena(linked.executable.arena_bytes)
        try:
            if execute is None:
                linked.executable.run((*arrays, *kept, arena))
            else:
                execute(self, (*arrays, *kept, arena))
            self._count_writes(inputs)
        except BaseException as error:
            if not isinstance(error, TenonError):  # A refusal comes before the writes, but Ctrl-C comes after them.
                self._count_writes(inputs)
            raise
        finally:
            self._workspace.return_arena(arena)

        if self._are_results_plain and self._derivative is None:
            results = list(map(wrap, outputs, self._specs))
        else:
            storages = [Storage() for _ in outputs]
            results = [_make(made, inputs, outputs, storages) for made in self._made]
        if self._derivative is not None:
            tracked = [values[position] for position in self._tracked]
            saved = [_make(made, inputs, outputs, storages) for made in self._kept]
            history = CompiledHistory(self._derivative, tracked, saved, len(self._differentiable))
            for slot, position in enumerate(self._differentiable):
                results[position]._requires_grad, results[position]._edge = True, (history, slot)
        for action in self._repeated:
            action()
        values += reversed(results)
        for owner, grad in self._grads:
            values[owner]._grad = grad if grad is None else values[grad]
        return self._build(values)

    def _count_writes(self, inputs: list[Tensor]) -> None:
        for position in self.written:
            inputs[position]._storage.writes += 1
        for position in self._versioned:
            inputs[position]._storage.version += 1

    def _guard_function(self, recorder: Recorder, cells: list[Cell]) -> Check:
        guards, pinned = recorder.guards, recorder.sightings.pinned
        inputs = [pinned(cell.tensor).variable for cell in cells]
        for position in self.written:
            guards.require_writable(inputs[position], pinned(cells[position].tensor).value)
        fetched = [pinned(value).variable for value in self._fetched]
        return guards.build(inputs, fetched, [f"float({expression})" for expression in recorder.late_inputs])

    def _position_of(self, value: Any, recorder: Recorder) -> int:
        """Fetched values count from the front of the list, and made ones from the back."""
        if id(value) not in self._positions:
            if isinstance(value, Tensor) and recorder.is_own(value):
                self._results.append(value)
                self._positions[id(value)] = -len(self._results)
            else:
                self._positions[id(value)] = len(self._fetched)
                self._fetched.append(value)
        return self._positions[id(value)]

    def _plan_results(self, recorder: Recorder, inputs: list[Cell], outputs: list[tuple[Node, Order]]) -> list[_Made]:
        """Results that share memory in an eager call do so here too: their whole storage is one output."""
        everything: list[Traced] = [tensor._data for tensor in self._results]
        roots: dict[Cell, int] = {}
        made = []
        for traced in everything:
            cell = traced.cell
            if cell.given is not None and cell.tensor is not None:
                made.append(_Made(False, inputs.index(cell), traced.steps, traced.spec, is_shared=True))
            elif sum(other.cell is cell for other in everything) == 1:
                outputs.append((recorder.value_of(traced), traced.layout.order))
                made.append(_Made(True, len(outputs) - 1, (), traced.spec, is_shared=False))
            else:
                if cell not in roots:
                    roots[cell] = len(outputs)
                    outputs.append((cell.value, cell.order))
                made.append(_Made(True, roots[cell], traced.steps, traced.spec, is_shared=True))
        return made

    def _plan_kept(self, node: Node, inputs: list[Cell], outputs: list[tuple[Node, Order]]) -> _Made:
        for position, cell in enumerate(inputs):
            if cell.given is node and cell.value is node:
                return _Made(False, position, (), node.spec, is_shared=False)
        outputs.append((node, ANY_ORDER))
        return _Made(True, len(outputs) - 1, (), node.spec, is_shared=False)


def _overlaps(first: np.ndarray, second: np.ndarray) -> bool:
    try:
        return np.shares_memory(first, second, max_work=1000)  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True


_data_of = operator.attrgetter("_data")


def _make(made: _Made, inputs: Sequence[Tensor], outputs: Sequence[np.ndarray], storages: Sequence[Storage]) -> Tensor:
    if made.is_output:
        array, storage = outputs[made.position], storages[made.position]
    else:
        array, storage = inputs[made.position]._data, inputs[made.position]._storage
    for step in made.steps:
        array = step.reference(array)
    tensor = wrap(array, made.spec, storage)
    if made.is_shared:  # Autograd does not know how it relates to the others, so it could not follow a write.
        tensor._cut = Cut(
            wrap(array, made.spec, storage), None, Reshape(made.spec.shape), storage.version, _SHARED_RESULT
        )
    return tensor
