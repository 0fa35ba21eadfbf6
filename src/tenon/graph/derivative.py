"""The backward pass of a compiled function whose results are differentiated outside it.

The pass is recorded with the forward one, so that the forward kernels know what to keep. It is compiled on first use,
once for each set of results that receive a gradient.
"""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tenon.algebra.substitution import Substitution
from tenon.autograd import tape
from tenon.autograd.engine import edge_of, history, propagate
from tenon.core.dispatch import Gradients, View
from tenon.core.errors import CompileError, GradientError
from tenon.core.node import Constant, Given, Node, ancestry, trace
from tenon.core.spec import Spec
from tenon.core.state import autocasting, interpreting, needs_data, thread
from tenon.core.tensor import Tensor, wrap
from tenon.graph.lowering import Linked, Lowered, lower
from tenon.graph.lowerings import Lowerings, Sizes
from tenon.graph.recomputing import without_redundant
from tenon.graph.recorder import Recorder
from tenon.graph.rewrites import Graph
from tenon.graph.workspace import Workspace
from tenon.kernels.buffer import Buffer
from tenon.kernels.memory import allocate
from tenon.prims.creation import Fill, zeros_like


class Derivative:
    """The recorded gradient of `results` for each tensor from outside that requires one."""

    def __init__(self, recorder: Recorder, results: Sequence[Tensor], is_dynamic: bool) -> None:
        self._is_dynamic = is_dynamic
        self.inputs = [tensor for tensor in recorder.outside if tensor.requires_grad]
        self.failure: Exception | None = None
        """Why the history cannot be run, as when the function has already called `backward` on it."""
        self._seeds = [recorder.graph.add(Given(result._spec)) for result in results]
        forward = set(recorder.graph.nodes) - set(self._seeds)
        roots = [(edge_of(x), recorder.stand_in(seed)) for x, seed in zip(results, self._seeds, strict=True)]
        inner = {edge for node in history([edge for edge, _ in roots], recorder.start) for edge in node.edges}
        self.inner_slots = {slot for slot, (edge, _) in enumerate(roots) if edge in inner}
        """The results from which others were computed. Part of their gradient never leaves the compiled pass."""
        try:
            with interpreting(recorder, grad_enabled=False), autocasting(None):  # As `backward` is called outside it.
                found = propagate(roots, set(map(edge_of, self.inputs)), True, recorder.start, is_ahead=True)
        except CompileError:
            raise
        except Exception as error:  # An eager call would raise it only if `backward` were called.
            found, self.failure = {}, copy.copy(error)  # The copy holds no frames.
        grads = (found.get(edge_of(tensor)) for tensor in self.inputs)
        self._grads = [None if grad is None else recorder.value_of(recorder.data_of(grad)) for grad in grads]

        def is_kept(node: Node) -> bool:
            return node in forward and not isinstance(node.primitive, View) and not _is_free(node)

        present = [grad for grad in self._grads if grad is not None]
        read = set(filter(is_kept, ancestry(present, is_kept)))
        self.kept = without_redundant([node for node in recorder.graph.nodes if node in read])
        """The values of the forward pass that this one reads."""
        kept = set(self.kept)
        computed = set(ancestry(present, kept.__contains__)) - kept
        self._nodes = [node for node in recorder.graph.nodes if node in computed]
        self._linked: dict[tuple[object, ...], tuple[Linked, list[bool]]] = {}
        self._sizes: Sizes | None = None
        self._lowerings: dict[tuple[object, ...], Lowerings] = {}

    def resized(self, sizes: Sizes) -> Derivative:
        """Return the same pass for `sizes`, if its own vary."""
        other = copy.copy(self)
        other._sizes, other._linked = sizes, {}
        return other

    def run(self, kept: list[np.ndarray], seeds: Sequence[Tensor | None], wanted: Sequence[bool]) -> Gradients:
        """Return the inputs' gradients from the results'."""
        arrays = [*kept, *(seed._data for seed in seeds if seed is not None)]
        key = (*wanted, *(seed is None for seed in seeds), *(array.strides for array in arrays))
        if key not in self._linked:
            self._linked[key] = self._link(arrays, [seed is not None for seed in seeds], wanted)
        linked, is_reached = self._linked[key]
        results = [allocate(layout) for layout in linked.outputs]
        everything = (*arrays, *linked.constants, *results)
        prepared = Workspace().prepare(linked, (), (), everything)
        linked.executable.run((*everything, *prepared, linked.executable.new_arena()))
        made, specs = iter(results), map(Spec.of, linked.outputs)
        return [wrap(next(made), next(specs)) if ok else None for ok in is_reached]

    def _link(
        self, arrays: Sequence[np.ndarray], is_seeded: Sequence[bool], wanted: Sequence[bool]
    ) -> tuple[Linked, list[bool]]:
        present = [*self.kept, *(seed for seed, is_there in zip(self._seeds, is_seeded, strict=True) if is_there)]
        nodes = self._following(present)
        reached = {*present, *nodes}
        is_reached = [is_wanted and grad in reached for grad, is_wanted in zip(self._grads, wanted, strict=True)]
        graph = present, nodes, [grad for grad, ok in zip(self._grads, is_reached, strict=True) if ok]
        layouts = list(map(Buffer.describing, arrays))
        if (sizes := self._sizes) is None:
            return _lower(*graph, layouts, is_dynamic=self._is_dynamic).link(), is_reached
        if None in (packings := tuple(map(_Packing.of, layouts))):
            return _lower(*sizes.resize(graph), layouts, is_dynamic=True).link(), is_reached

        def lower_varying(resize: Substitution) -> Lowered:
            given, steps, grads = resize(graph)
            layouts = [packing.buffer(node.spec) for packing, node in zip(packings, given, strict=True)]
            return _lower(given, steps, grads, layouts, is_dynamic=True, has_varying_sizes=True)

        lowerings = self._lowerings.setdefault((*wanted, *is_seeded, *packings), Lowerings())
        return lowerings.at(sizes, lower_varying), is_reached

    def _following(self, present: Sequence[Node]) -> list[Node]:
        """Return the steps to run. The pass is linear in its seeds, so what follows from missing ones alone is too."""
        seeded, reached, nodes = set(self._seeds), set(present), []
        for node in self._nodes:
            from_seeds = [source for source in node.inputs if source in seeded]
            seeded.update([node] * bool(from_seeds))
            if node not in self._seeds and (not from_seeds or not reached.isdisjoint(from_seeds)):
                reached.add(node)
                nodes.append(node)
        return nodes


class _Packing(NamedTuple):
    """How an array without gaps is laid out, whatever its sizes."""

    order: tuple[int, ...]
    is_repeated: tuple[bool, ...]

    @staticmethod
    def of(layout: Buffer) -> Any:
        """Return None if `layout` has gaps."""
        packing = _Packing(layout.order, tuple([stride == 0 for stride in layout.strides]))
        steps = zip(layout.shape, layout.strides, packing.buffer(Spec.of(layout)).strides, strict=True)
        return packing if all(size == 1 or stride == packed for size, stride, packed in steps) else None

    def buffer(self, spec: Spec) -> Buffer:
        sizes = [1 if is_repeated else size for size, is_repeated in zip(spec.shape, self.is_repeated, strict=True)]
        return Buffer.dense(sizes, spec.dtype._numpy, self.order).expand(spec.shape)


def _lower(
    present: Sequence[Node], nodes: Sequence[Node], grads: Sequence[Any], layouts: Sequence[Buffer], **settings: Any
) -> Lowered:
    """Return the program that runs `nodes` on the values that are `present`, with zeros for those that are not."""
    graph = Graph()
    copies = {node: graph.add(Given(node.spec)) for node in present}
    given = {copies[node]: layout for node, layout in zip(present, layouts, strict=True)}
    for node in nodes:
        copies[node] = graph.add(node.primitive, *(copies.get(x) or _zeros(graph, x) for x in node.inputs))
    return lower(graph.nodes, given, [(copies[grad], None) for grad in grads], {}, **settings)


class CompiledHistory(tape.Node):
    """One call of a compiled function, on the tape."""

    __slots__ = ("_derivative",)

    def __init__(self, derivative: Derivative, inputs: Sequence[Tensor], kept: Sequence[Tensor], count: int) -> None:
        super().__init__(inputs, count)
        self._derivative = derivative
        self.saved = dict(enumerate(map(tape.save, kept)))

    def name(self) -> str:
        return "CompiledBackward"

    def check_observable(self, slot: int) -> None:
        if slot in self._derivative.inner_slots:
            raise GradientError(
                "a compiled function computed its other results from this one, and keeps that part of the gradient "
                "to itself; register the hook or call retain_grad() inside the function"
            )

    def backward(self, grads: list[Tensor | None], wanted: Sequence[bool]) -> Gradients:
        needs_data("backward() runs through a function that was compiled apart")
        if self._derivative.failure is not None:
            raise copy.copy(self._derivative.failure)
        if thread.grad_enabled:
            raise GradientError("create_graph cannot reach into a compiled function; take the gradient inside it")
        kept = [tape.unpack(saved, None, self)._data for saved in self.saved_values().values()]
        return self._derivative.run(kept, grads, wanted)


def _is_free(node: Node) -> bool:
    """Return whether `node` costs less to make again than to keep."""
    if isinstance(node.primitive, Fill):
        return isinstance(node.inputs[0].primitive, Constant)
    return not node.inputs and not isinstance(node.primitive, Given)


def _zeros(graph: Graph, like: Node) -> Node:
    return trace(lambda: zeros_like(like.spec), [], graph.add)[0]
