"""Gives each stored value a buffer in a suitable memory order, and each unit its kernels.

Views cost nothing: they are strides. Convolutions make their results channels-last, and elementwise loops follow their
inputs, so that order spreads through a network and a copy is made only where a kernel cannot do without one.
"""

from __future__ import annotations

import functools
import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tenon.codegen.jit import Library, shared_library
from tenon.codegen.target import current_target
from tenon.core.dispatch import View, run_quietly
from tenon.core.errors import TenonError
from tenon.core.node import Constant, Node, Pick, ancestry, source_of
from tenon.graph.chains import Chain, find_chains, slides_of
from tenon.graph.fusion import Unit, fuse
from tenon.graph.lodging import lodge
from tenon.graph.recomputing import recompute
from tenon.graph.writeback import last_exit, write_back
from tenon.kernels import convolution, loops
from tenon.kernels.buffer import Buffer, Memory, dense_strides
from tenon.kernels.executable import Executable
from tenon.kernels.formula import Fused
from tenon.kernels.program import Program
from tenon.kernels.sharing import SharingExecutable
from tenon.prims.base import Native, Order, Producer, can_lower
from tenon.prims.convolution import Convolution
from tenon.prims.effects import Effect
from tenon.prims.fusing import build_loop, is_number
from tenon.prims.views import Concat

ANY_ORDER: Any = object()

_COMMON_NUMBERS = {0, 0.5, 1, 2, math.inf}


@dataclass(frozen=True)
class Label:
    """What a unit's steps compute, for reports."""

    shape: tuple[int, ...]
    parts: tuple[str, ...]
    operator: str | None


@dataclass(eq=False)
class Linked:
    """A compiled graph. It runs on the given arrays, then `constants`, then an array for each of `outputs`."""

    executable: Executable
    constants: tuple[np.ndarray, ...]
    outputs: list[Buffer]
    early_outputs: frozenset[int]
    """The positions of those that are written before the last step at which a run could end early."""
    sibling: Linked | None = None
    """The same program at other sizes, whose work ahead serves this one too."""


@dataclass(eq=False)
class Lowered:
    """A graph as steps. They run on `memories`: the given ones, then those of `constants`, then those of `outputs`."""

    program: Program
    memories: list[Memory]
    constants: list[Constant]
    outputs: list[Buffer]

    @property
    def early_outputs(self) -> frozenset[int]:
        """See `Linked`."""
        steps = self.program.steps
        early = {memory for step in steps[: last_exit(steps) + 1] for memory in step.written}
        return frozenset(position for position, output in enumerate(self.outputs) if output.memory in early)

    def link(self) -> Linked:
        """Load the code, and plan the memory."""
        kind, library = (Executable, Library) if self.program.specialise else (SharingExecutable, shared_library)
        executable = kind(self.program, self.memories, library(self.program.target))
        return Linked(
            executable, tuple([constant.to_array() for constant in self.constants]), self.outputs, self.early_outputs
        )


def lower(
    nodes: Sequence[Node],
    given: Mapping[Node, Buffer],
    outputs: Sequence[tuple[Node, Order]],
    writes: Mapping[Node, Node],
    checks: Sequence[Node] = (),
    *,
    is_dynamic: bool,
    has_varying_sizes: bool = False,
) -> Lowered:
    """Return the steps for what `outputs`, `writes` and `checks` need of `nodes`, starting from the `given` buffers.

    Each output has a memory order, or `ANY_ORDER`. `writes` maps a given node to the value that replaces it.
    The kernels of a graph that `is_dynamic` read their sizes at run time, and so serve other graphs too.
    """
    results = [*(node for node, _ in outputs), *writes.values()]
    live = set(ancestry(results, given.__contains__))
    for check in reversed(checks):
        if check not in live:  # One that runs anyway is no result, so its buffer can still be reused.
            results.append(check)
            live.update(ancestry([check], lambda node: node in given or node in live))
    # Neither weights nor what is prepared from them: their casts, say, are best made once.
    lasting = {node for node, buffer in given.items() if not buffer.memory.steady and node not in writes}
    computed, successors, companions = recompute([x for x in nodes if x in live and x not in given], results, lasting)
    results = [successors.get(node, node) for node in results]
    outputs = [(successors.get(node, node), order) for node, order in outputs]
    writes = {target: successors.get(value, value) for target, value in writes.items()}
    units = fuse(computed, set(results), set(writes.values()), companions)
    program = Program(current_target(), specialise=not is_dynamic, has_varying_sizes=has_varying_sizes)
    chains = {chain.units[-1]: chain for chain in find_chains(units, computed, results, program)}
    moved = {unit for chain in chains.values() for unit in chain.units[:-1]}
    groups = [chains[unit].units if unit in chains else [unit] for unit in units if unit not in moved]
    units = [unit for group in groups for unit in group]

    wishes = {node: order for node, order in outputs if order is not ANY_ORDER}
    wishes |= {value: given[target].order for target, value in writes.items()}
    lowering = _Lowering(program, given, computed, units, results, wishes)
    for *_, last in groups:
        if last in chains:
            lowering.lower_chain(chains[last])
        else:
            lowering.lower(last)

    program.label = Label((), ("copy",), None)
    layouts = [lowering.export(node, order) for node, order in outputs]
    updates = [(lowering.buffer(value), given[target]) for target, value in writes.items()]
    write_back(program, updates, lowering.external)
    if program.specialise:
        lodge(program.steps, [layout.memory for layout in layouts], lowering.external)
    for step in program.steps:
        if step.refusal is not None and isinstance(step.label, Label):
            step.refusal = functools.partial(_named_refusal, step.refusal, getattr(step.label, "operator", None))
    memories = [*dict.fromkeys(buffer.memory for buffer in given.values()), *lowering.constants]
    memories += [layout.memory for layout in layouts]
    return Lowered(program, memories, list(lowering.constants.values()), layouts)


class _Lowering:
    def __init__(
        self,
        program: Program,
        given: Mapping[Node, Buffer],
        nodes: Sequence[Node],
        units: Sequence[Unit],
        results: Sequence[Node],
        wishes: Mapping[Node, Order],
    ) -> None:
        self.program = program
        self.external = {buffer.memory for buffer in given.values()}
        self.constants: dict[Memory, Constant] = {}
        self._buffers, self._wishes = dict(given), wishes
        self._picks: defaultdict[Node, dict[int, Node]] = defaultdict(dict)
        for node in nodes:
            if isinstance(node.primitive, Pick):
                self._picks[node.inputs[0]][node.primitive.position] = node
        self._last_reader = {
            source_of(x): unit for unit in units for x in (*unit.inputs, *(unit.head.inputs if unit.head else ()))
        }
        for node in results:
            self._last_reader.pop(source_of(node), None)
        uses = Counter([*results, *(source for node in nodes for source in node.inputs)])
        joins = (node for node in nodes if isinstance(node.primitive, Concat))
        self._joined_by = {part: join for join in joins for part in join.inputs if uses[part] == 1}

    def buffer(self, node: Node) -> Buffer:
        """Return the buffer of a value that has been computed, or of a view or constant."""
        pending = []
        while node not in self._buffers and isinstance(node.primitive, View):
            pending.append(node)
            (node,) = node.inputs
        if node not in self._buffers:
            assert isinstance(node.primitive, Constant)
            self._buffers[node] = buffer = node.spec.new_buffer()
            buffer.memory.steady, self.constants[buffer.memory] = not node.primitive.varies, node.primitive
            self.external.add(buffer.memory)
        buffer = self._buffers[node]
        for node in reversed(pending):
            view: Any = node.primitive
            self._buffers[node] = buffer = view.locate(buffer) or view.locate(self._packed(buffer))
        return buffer

    def _packed(self, source: Buffer) -> Buffer:
        """Return `source` in row-major order from the start of its memory, which any view can be cut from."""
        packed = loops.in_order(self.program, source)
        if packed.offset:
            loops.copy(self.program, source, packed := Buffer.dense(source.shape, source.dtype))
        return packed

    def export(self, node: Node, order: Order) -> Buffer:
        """Return a buffer that holds `node` on memory of its own, which the caller will supply."""
        buffer = self.buffer(node)
        order = buffer.order if order is ANY_ORDER else order
        buffer = loops.in_order(self.program, buffer, order)
        if not self._is_whole_temporary(buffer):
            loops.copy(self.program, buffer, buffer := node.spec.new_buffer(order))
        buffer.memory.steady = False
        self.external.add(buffer.memory)
        return replace(buffer, strides=dense_strides(buffer.shape, order))

    def lower(self, unit: Unit) -> None:
        """Append the steps of `unit`."""
        head, self.program.label = unit.head, _label([unit])
        operands = [self.buffer(node) for node in head.inputs] if head else []
        if unit.members:
            self._loop(unit, operands)
        elif head is not None:
            self._single(unit, head, operands)

    def lower_chain(self, chain: Chain) -> None:
        """Append the steps of the units of `chain`."""
        self.program.label = _label(chain.units)
        before, middle, after = (self._layer(unit) if unit else None for unit in chain)
        assert middle is not None
        convolution.convolve_chain(self.program, before, middle, after)

    def _layer(self, unit: Unit) -> convolution.Layer:
        head: Any = unit.head
        x, *weight = operands = [self.buffer(node) for node in head.inputs]
        if unit.members:
            epilogue = self._bound(unit, operands)
        else:
            result = self._picks[head][0] if isinstance(head.spec, list) else head
            epilogue = Fused.storing(self._new(result, convolution.CHANNELS_LAST, operands))
        return convolution.Layer(x, weight[0] if weight else None, slides_of(unit) or (), epilogue)

    def _loop(self, unit: Unit, operands: list[Buffer]) -> None:
        fused, producer = self._bound(unit, operands), unit.head and unit.head.primitive
        if isinstance(producer, Producer):
            producer.lower_into(self.program, fused, *operands)
        elif [term.operation for term in fused.formula.terms] == ["input", "copy"] and len(fused.outputs) == 1:
            loops.copy(self.program, fused.inputs[0], fused.outputs[0])
        else:
            loops.evaluate(self.program, fused, unit.axes)

    def _bound(self, unit: Unit, operands: list[Buffer]) -> Fused:
        """Return the loop of `unit` over its buffers, with new ones for what it stores."""
        sources = unit.inputs if self.program.specialise else unit.inputs + _loaded_numbers(unit)
        inputs = [self.buffer(node) for node in sources]
        producer: Any = unit.head and unit.head.primitive
        order = producer.kernel_order(unit.head.spec, operands) if unit.head else self._loop_order(unit, inputs)
        is_placed = isinstance(producer, Convolution) and not all(x.memory.steady for x in operands)
        outputs = [
            self._in_join(node, order)
            if is_placed and node in self._joined_by
            else self._new(node, order, inputs + operands)
            for node in unit.stored
        ]
        fused = build_loop(unit.stored, sources, unit.shape, unit.axes, unit.head).bind(inputs, outputs)
        if unit.head is None:
            return fused
        return fused._replace(inputs=tuple(loops.readable(self.program, x, outputs[0].order) for x in fused.inputs))

    def _loop_order(self, unit: Unit, inputs: Sequence[Buffer]) -> Order:
        """Take the order that a result must have in the end, or else an input's that is not merely the default."""
        for node in unit.stored:
            if node in self._wishes and node.spec.shape == unit.shape:
                return self._wishes[node]
        orders = (x.order for x in inputs if x.shape == unit.shape and not x.is_broadcast)
        return next((order for order in orders if list(order) != sorted(order)), None)

    def _single(self, unit: Unit, node: Node, inputs: list[Buffer]) -> None:
        primitive = node.primitive
        specs = node.spec if isinstance(node.spec, list) else [node.spec]
        named = self._picks[node] if isinstance(node.spec, list) else {0: node}
        if isinstance(primitive, Native) and can_lower(primitive, [x.spec for x in node.inputs], specs):
            orders = [primitive.kernel_order(spec, inputs) for spec in specs]
            outputs: list[Any] = [spec.new_buffer(order) for spec, order in zip(specs, orders, strict=True)]
            outputs[0] = self._buffers.get(node, outputs[0])  # A concatenation that holds some of its parts already.
            is_donated = primitive.overwrites_first and self._is_spent(unit, node.inputs[0], inputs)
            if is_donated and inputs[0].is_dense(orders[0]):
                outputs[0] = inputs[0]
            wanted = [None if n in primitive.optional_outputs and n not in named else x for n, x in enumerate(outputs)]
            primitive.lower(self.program, wanted, *inputs)
        else:
            outputs = [spec.new_buffer() for spec in specs]
            if any(output.size for output in outputs):
                run = functools.partial(_run_reference, primitive, node.operator, len(specs))
                self.program.call_python(run, outputs, inputs, has_effect=isinstance(primitive, Effect))
        for position, result in named.items():
            self._buffers[result] = outputs[position]
            outputs[position].memory.steady = all(x.memory.steady for x in inputs)

    def _new(self, node: Node, order: Order, sources: Sequence[Buffer]) -> Buffer:
        self._buffers[node] = buffer = node.spec.new_buffer(order)
        buffer.memory.steady = all(source.memory.steady for source in sources)
        return buffer

    def _in_join(self, part: Node, order: Order) -> Buffer:
        """Return the place of `part` in the concatenation that alone reads it, which then need not copy it."""
        join: Any = self._joined_by[part]
        whole, axis = self._buffers.setdefault(join, join.spec.new_buffer(order)), join.primitive.axis
        start = sum(other.spec.shape[axis] for other in join.inputs[: join.inputs.index(part)])
        self._buffers[part] = whole.slice(axis, start, part.spec.shape[axis])
        return self._buffers[part]

    def _is_spent(self, unit: Unit, node: Node, inputs: Sequence[Buffer]) -> bool:
        """Return whether `unit` is the last to read the temporary that holds `node`, and only as its first input."""
        is_last = source_of(node) is node and self._last_reader.get(node) is unit
        first, *others = inputs
        return is_last and self._is_whole_temporary(first) and all(x.memory is not first.memory for x in others)

    def _is_whole_temporary(self, buffer: Buffer) -> bool:
        is_whole = buffer.offset == 0 and buffer.size * buffer.dtype.itemsize == buffer.memory.nbytes
        return is_whole and buffer.memory not in self.external


def _loaded_numbers(unit: Unit) -> list[Node]:
    """Return the constants that may follow from a size, as the divisor of a mean does, and so stay out of the code."""
    numbers: dict[Any, None] = {x: None for member in unit.members for x in member.inputs if is_number(x)}
    return [x for x in numbers if x.primitive.varies or abs(x.primitive.reference().item()) not in _COMMON_NUMBERS]


def _label(units: Sequence[Unit]) -> Label:
    nodes = [node for unit in units for node in (unit.head, *reversed(unit.members)) if node]
    last = units[-1]
    first = last.head or next(iter(last.members))
    shape = last.shape if last.members else (first.spec[0] if isinstance(first.spec, list) else first.spec).shape
    return Label(tuple(shape), tuple(map(_name, nodes)), first.operator)


def _name(node: Node) -> str:
    return getattr(node.primitive, "name", type(node.primitive).__name__)


def _named_refusal(refusal: Any, operator: str | None, detail: int) -> Exception:
    error = refusal(detail)
    error.operator = operator
    return error


def _run_reference(primitive: Any, operator: str | None, output_count: int, *arrays: np.ndarray) -> None:
    try:
        results = run_quietly(primitive.reference, *arrays[output_count:])
    except TenonError as error:
        error.operator = operator
        raise
    for output, result in zip(arrays, results if isinstance(results, tuple | list) else [results], strict=False):
        output[...] = result
