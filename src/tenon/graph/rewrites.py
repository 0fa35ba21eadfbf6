"""Builds a graph, simplifying each node as it is added and sharing those that are equal.

A rule holds for NaN, infinity and empty tensors, or it declines. None here changes rounding.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from tenon.core.dispatch import Primitive
from tenon.core.node import Given, Node, Pick, make_node, source_of, trace
from tenon.prims import pointwise
from tenon.prims.base import Composite, Elementwise
from tenon.prims.creation import Fill
from tenon.prims.fusing import is_number
from tenon.prims.pointwise import Cast
from tenon.prims.views import Concat, Expand, Paste, Permute, Reshape, Slice, Spread

_MOST_JOINED = 8  # Each addition looks back over those before it.

Rule = Callable[["Graph", Node], Node | None]

_RULES: list[tuple[Any, Rule]] = []


class Graph:
    """Nodes in the order in which they were made, which is the order in which the program needed them."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self._made: dict[tuple[Any, ...], Node] = {}

    def add(self, primitive: Primitive, *inputs: Node) -> Node:
        """Return a node for `primitive` on `inputs`."""
        key = (primitive, *inputs)
        if (made := self._made.get(key)) is None:
            made = node = make_node(primitive, *inputs)
            for rule in _rules_for(type(primitive)):
                if simpler := rule(self, node):
                    made = simpler
                    break
            else:
                self.nodes.append(node)
            self._made[key] = made
        return made

    def results(self, primitive: Primitive, *inputs: Node) -> list[Node]:
        """Return a node for each result. A composite is replaced by its definition."""
        if isinstance(primitive, Composite) and primitive.is_inlined:
            return trace(primitive.composite, inputs, self._traced)
        node = self.add(primitive, *inputs)
        return [self.add(Pick(n), node) for n in range(len(node.spec))] if isinstance(node.spec, list) else [node]

    def _traced(self, primitive: Primitive, *inputs: Node) -> Node:
        is_single = isinstance(primitive, Composite) and not isinstance(make_node(primitive, *inputs).spec, list)
        return self.results(primitive, *inputs)[0] if is_single else self.add(primitive, *inputs)


@functools.cache
def _rules_for(kind: type[Primitive]) -> list[Rule]:
    return [rule for kinds, rule in _RULES if issubclass(kind, kinds)]


def rewrite(*kinds: type[Primitive]) -> Callable[[Rule], Rule]:
    """Register a rule for nodes whose primitive is of one of `kinds`."""

    def register(rule: Rule) -> Rule:
        _RULES.append((kinds, rule))
        _rules_for.cache_clear()
        return rule

    return register


@rewrite(Fill, Cast)
def drop_copy(graph: Graph, node: Node) -> Node | None:
    """A value never changes, so it needs no copy. Memory from outside may change, and keeps its copy."""
    (x,) = node.inputs
    return x if x.spec == node.spec and not isinstance(source_of(x).primitive, Given) else None


@rewrite(Reshape, Expand, Slice)
def drop_idle_view(graph: Graph, node: Node) -> Node | None:
    """A view of everything, in the same shape and direction, is its input."""
    (x,) = node.inputs
    return x if x.spec == node.spec and getattr(node.primitive, "step", 1) > 0 else None


@rewrite(Reshape)
def merge_reshapes(graph: Graph, node: Node) -> Node | None:
    """Two reshapes in a row are the second."""
    match node:
        case Node(second, [Node(Reshape(), [source])]):
            return graph.add(second, source)
    return None


@rewrite(Permute)
def merge_permutes(graph: Graph, node: Node) -> Node | None:
    """Two permutations in a row are one, and the identity is none."""
    match node:
        case Node(Permute(second), [Node(Permute(first), [source])]):
            return graph.add(Permute(tuple(first[axis] for axis in second)), source)
        case Node(Permute(axes), [source]) if list(axes) == sorted(axes):
            return source
    return None


@rewrite(Reshape, Permute, Expand)
def keep_uniform(graph: Graph, node: Node) -> Node | None:
    """Any view of one repeated number is that number repeated, which a loop need not load."""
    match node:
        case Node(_, [Node(Fill(), [number])]) if is_number(number) and not number.spec.shape:
            return graph.add(Fill(node.spec.shape), number)
    return None


@rewrite(Elementwise)
def accumulate_region(graph: Graph, node: Node) -> Node | None:
    """Adding the gradient of a region adds to that region alone. Elsewhere, a gradient of -0 is no longer made +0."""
    if node.primitive is pointwise.add:
        for total, addend in (node.inputs, node.inputs[::-1]):
            if isinstance(addend.primitive, Spread) and total.spec == addend.spec:
                return graph.add(Paste(addend.primitive.region, accumulate=True), total, *addend.inputs)
    return None


@rewrite(Paste)
def join_slices(graph: Graph, node: Node) -> Node | None:
    """The gradients of slices that tile an axis, as those of `split` do, add up to their concatenation."""
    parts: list[tuple[Any, Node]] = []
    total: Any = node
    while isinstance(total.primitive, Paste) and total.primitive.accumulate and len(parts) < _MOST_JOINED:
        parts.append((total.primitive.region, total.inputs[1]))
        total = total.inputs[0]
    if not (parts and isinstance(total.primitive, Spread)):
        return None
    parts.append((total.primitive.region, total.inputs[0]))
    if not all(isinstance(region, Slice) and region.axis == parts[0][0].axis for region, _ in parts):
        return None
    parts.sort(key=lambda part: part[0].start)
    axis, covered = parts[0][0].axis, 0
    for region, part in parts:
        if (region.start, region.step) != (covered, 1) or part.spec.shape != region.shape(node.spec).shape:
            return None
        covered += region.size
    return graph.add(Concat(axis), *(part for _, part in parts)) if covered == node.spec.shape[axis] else None
