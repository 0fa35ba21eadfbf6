"""The interpreter that makes the graph.

As in the compiler's recorder, each storage is a cell that holds a value, and a write gives it a new one. Unlike that,
it runs nothing, keeps no guards and has no way back to eager execution.
"""

# ruff: noqa: D102  (The methods of an interpreter are documented on `Interpreter`.)

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tenon.algebra.polynomials import Count
from tenon.core import dtypes
from tenon.core.dims import Dim, NotProvableError, Symbolic, evaluate, symbol
from tenon.core.dispatch import Primitive, View
from tenon.core.errors import GradientError, OperationError
from tenon.core.node import Constant, Given, Node, Pick, SizeOf, trace
from tenon.core.printing import PRINTING
from tenon.core.promotion import SizeLiteral
from tenon.core.spec import Spec
from tenon.core.state import Interpreter, Placeholder, interpreting
from tenon.core.storage import LITERALS, Storage
from tenon.core.tensor import ESCAPED, Tensor, wrap
from tenon.graph.rewrites import Graph
from tenon.kernels.buffer import Buffer
from tenon.prims.base import Native
from tenon.prims.creation import Fill
from tenon.prims.pointwise import cast
from tenon.prims.views import follow, replace
from tenon.tracing.constants import Constants, is_symbolic, with_sizes
from tenon.tracing.origins import Origin, find_origin

_MEASURES: dict[str, Callable[[Tensor], Tensor]] = {
    "nonzero": lambda mask: cast(mask, dtypes.int64).sum(),
    "repeats": lambda counts: counts.sum(),
    "largest": lambda classes: classes.max(),
}


@dataclass(eq=False)
class _Cell:
    value: Node
    is_read_only: bool = False


class _Held(Placeholder):
    """The part of `cell` that `steps` lead to. `sample` is its layout for typical sizes, to tell views from copies."""

    def __init__(self, cell: _Cell, steps: tuple[View, ...], sample: Buffer, value: Node) -> None:
        super().__init__(None if is_symbolic((cell.value.spec, value.spec)) else sample)
        self.cell, self.steps, self.sample = cell, steps, sample
        self.value, self.derived_from = value, cell.value

    def is_contiguous(self) -> bool:
        return self.sample.is_dense()


class Tracer(Interpreter):
    """Records one call. `examples` gives a value for each symbolic size, and `layer_names` is keyed by `id`."""

    def __init__(self, examples: Mapping[str, int], layer_names: Mapping[int, str]) -> None:
        self.graph, self.constants = Graph(), Constants({})
        self.origins: dict[Node, Origin] = {}
        self.counts: dict[str, Node] = {}
        """For each size that depends on data: the node that computes it."""
        self._typical = {name: max(size, 2) for name, size in examples.items()}  # A size of 1 hides its stride.
        self._layer_names = layer_names
        self._outside: dict[int, tuple[Node, _Held]] = {}
        self._versions: dict[Storage, int] = {}
        self._grads: dict[Tensor, Tensor | None] = {}
        self._has_origins = 0

    def input(self, spec: Spec) -> Tensor:
        """Return a tensor that stands for an input of the graph."""
        return wrap(self._fresh(self.graph.add(Given(spec))), spec)

    def run(self, function: Callable[[], Any]) -> Any:
        """Return the result of `function`, having recorded what it does."""
        self._entry = sys._getframe()
        try:
            with interpreting(self, grad_enabled=False):
                return function()
        finally:
            for storage, version in self._versions.items():  # A real backward pass may be pending.
                storage.version = version

    def node_of(self, tensor: Tensor) -> Node:
        """Return the current value of `tensor`."""
        held = self.data_of(tensor)
        if held.derived_from is not held.cell.value:
            (held.value,) = trace(lambda whole: follow(whole, held.steps), [held.cell.value], self.graph.add)
            held.derived_from = held.cell.value
        return held.value

    def weight_of(self, tensor: Tensor) -> Node | None:
        """Return the node for what a tensor from outside held at the start, if the program used that tensor."""
        return self._outside[id(tensor._data)][0] if id(tensor._data) in self._outside else None

    def apply(self, primitive: Primitive, inputs: Sequence[Tensor]) -> Any:
        sources = list(map(self.data_of, inputs))
        spec = primitive.shape(*[x._spec for x in inputs])
        node = self.graph.add(primitive, *map(self.node_of, inputs))
        samples, typical = [source.sample for source in sources], with_sizes(primitive, self._evaluate)
        if isinstance(primitive, View) and (sample := typical.locate(samples[0])) is not None:
            results = [_Held(sources[0].cell, (*sources[0].steps, primitive), sample, node)]
        else:
            values = [node] if isinstance(spec, Spec) else [self.graph.add(Pick(n), node) for n in range(len(spec))]
            results = [self._fresh(value, typical, samples) for value in values]
        self._note_origin(primitive)
        tensors = tuple(wrap(held, held.value.spec) for held in results)
        return tensors[0] if isinstance(spec, Spec) else tensors

    def constant(self, array: np.ndarray, is_shared: bool) -> Tensor:
        node = self.graph.add(Constant.of(array))
        cell = _Cell(node, is_read_only=is_shared and not array.flags.writeable)  # As is what `values_of` lends.
        return wrap(_Held(cell, (), Buffer.describing(array), node), node.spec)

    def data_of(self, tensor: Tensor) -> _Held:
        data = tensor._data
        if isinstance(data, _Held):
            return data
        if isinstance(data, SizeLiteral):
            return self._fresh(self.graph.add(SizeOf(data.size, tensor._spec)))
        if isinstance(data, Placeholder):
            raise OperationError(ESCAPED)
        if tensor._storage is LITERALS:
            return self._fresh(self.graph.add(Constant.of(data)))
        if id(data) not in self._outside:
            node = self.graph.add(Given(tensor._spec))
            self.constants.weights[node] = data
            self._outside[id(data)] = node, _Held(_Cell(node), (), Buffer.describing(data), node)
        return self._outside[id(data)][1]

    def write(self, target: Tensor, value: Tensor) -> None:
        self._versions.setdefault(target._storage, target._storage.version)
        held = self.data_of(target)
        if held.cell.is_read_only:
            self.interrupt("it writes to the memory of a NumPy array")
        inputs = [held.cell.value, self.node_of(value)]
        try:
            (whole,) = trace(lambda base, part: replace(base, held.steps, part), inputs, self.graph.add)
        except GradientError:
            self.interrupt("it writes through an expanded view")
        held.cell.value = self.graph.add(Fill(whole.spec.shape), whole)
        self._note_origin(held.cell.value.primitive)

    def values_of(self, tensor: Tensor) -> np.ndarray | None:
        if not self.constants.is_fixed(node := self.node_of(tensor)):
            return None
        values = self.constants.value(node).view()
        values.flags.writeable = False
        return values

    def interrupt(self, reason: str) -> None:
        if reason != PRINTING:
            raise NotProvableError(f"{reason}, which one graph for all inputs cannot follow")

    def unknown_size(self, source: Tensor, question: str) -> Dim | None:
        if question not in _MEASURES or self.constants.is_fixed(self.node_of(source)):
            return None
        node = self.node_of(_MEASURES[question](source))
        name = next((name for name, other in self.counts.items() if other is node), f"count_{len(self.counts)}")
        self.counts[name], self._typical[name] = node, 2
        return symbol(Count(name))

    def is_own(self, tensor: Tensor) -> bool:
        return isinstance(tensor._data, _Held)

    def grad_of(self, tensor: Tensor) -> Tensor | None:
        return self._grads.get(tensor, tensor._grad)

    def set_grad(self, tensor: Tensor, grad: Tensor | None) -> None:
        self._grads[tensor] = grad

    def _evaluate(self, size: Symbolic) -> int:
        return max(evaluate(size, self._typical), 0)

    def _fresh(self, value: Node, primitive: Primitive | None = None, samples: Sequence[Buffer] = ()) -> _Held:
        spec = with_sizes(value.spec, self._evaluate)
        order = primitive.eager_order(spec, samples) if isinstance(primitive, Native) else None
        return _Held(_Cell(value), (), spec.new_buffer(order), value)

    def _note_origin(self, primitive: Primitive) -> None:
        origin = find_origin(primitive, self._layer_names, self._entry)
        self.origins |= dict.fromkeys(self.graph.nodes[self._has_origins :], origin)
        self._has_origins = len(self.graph.nodes)
