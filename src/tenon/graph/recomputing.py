"""Makes an elementwise value again rather than keep it, where what it follows from is kept anyway.

A backward pass reads both an activation's input and its output, and so would hold two tensors for each layer. Here a
value that waits long between two readers is given a double, made by the same steps and so of the same bits, for those
that come after the wait. Time is counted in products, so no size decides anything.
"""

from __future__ import annotations

import functools
import itertools
from collections import defaultdict
from collections.abc import Callable, Collection, Container, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from tenon.core.dispatch import View
from tenon.core.node import Node, ancestry, source_of
from tenon.kernels.formula import is_costly
from tenon.prims.base import Elementwise, Producer
from tenon.prims.fusing import is_number, operation_of

_LONGEST_SHORT_WAIT = 2  # The two gradients of one layer.
_MOST_STEPS, _MOST_COSTLY_STEPS = 12, 2
_MOST_SOURCES = 2


class Recomputed(NamedTuple):
    """A graph with doubles."""

    nodes: Sequence[Node]
    successors: Mapping[Node, Node]
    """What has taken the place of each node that depends on a double."""
    companions: Mapping[Node, Sequence[Node]]
    """For a costly double: the sources that a loop is about to read anyway, and may take the same steps from.

    A cheap one is quicker in a loop of its own than as a second result of a product's epilogue.
    """


class _Recipe(NamedTuple):
    """From `time` on, a value is made by `steps` from the full-sized `sources` and from smaller tensors."""

    time: int
    steps: list[Node]
    sources: list[Node]


def recompute(nodes: Sequence[Node], results: Collection[Node], lasting: Container[Node]) -> Recomputed:
    """Return `nodes`, which are in order and all needed for `results`, with doubles for the values that wait.

    A double may be made from `nodes`, and from the given values that are `lasting`.
    """
    ticks = itertools.accumulate(isinstance(node.primitive, Producer) for node in nodes)
    times = dict(zip(nodes, ticks, strict=True))
    reads: defaultdict[Node, list[int]] = defaultdict(list)
    for node in nodes:
        if not isinstance(node.primitive, View):
            for source in node.inputs:
                reads[source_of(source)].append(times[node])

    recipes: dict[Node, _Recipe] = {}

    def is_there(time: int, node: Node) -> bool:
        home = source_of(node)
        return (home in times or home in lasting) and home not in recipes and reads[home][-1] >= time

    stored = set(map(source_of, results))
    for node in nodes:
        if isinstance(node.primitive, Elementwise) and node not in stored:
            start, end = max(itertools.pairwise([times[node], *reads[node]]), key=lambda wait: wait[1] - wait[0])
            is_idle = end - start > _LONGEST_SHORT_WAIT or start == 0 < end  # A pass's first values may as well wait.
            if is_idle and (way := _find_way(node, functools.partial(is_there, end))):
                recipes[node] = _Recipe(end, *way)
    return _with_doubles(nodes, results, times, reads, recipes) if recipes else Recomputed(nodes, {}, {})


def without_redundant(kept: Sequence[Node]) -> list[Node]:
    """Return those of `kept`, which are in order, that cannot be made again cheaply from the others alone."""
    needed: dict[Node, None] = dict.fromkeys(kept)

    def is_there(node: Node) -> bool:
        return source_of(node) in needed

    for node in kept:
        if way := _find_way(node, is_there):
            steps, _ = way
            if all(x in steps or is_number(x) or is_there(x) for step in steps for x in step.inputs):
                del needed[node]
    return list(needed)


def _find_way(value: Node, is_there: Callable[[Node], bool]) -> tuple[list[Node], list[Node]] | None:
    """Return a few steps that make `value`, and their full-sized sources, each of which `is_there`."""
    steps, pending = {value}, [value]
    sources: dict[Node, None] = {}
    while pending:
        step = pending.pop()
        if len(steps) > _MOST_STEPS or not _is_elementwise(step):
            return None
        for x in step.inputs:
            if x.spec.shape == value.spec.shape and not is_number(x) and x not in steps:
                if is_there(x):
                    sources[x] = None
                else:
                    steps.add(x)
                    pending.append(x)
    if sum(map(_is_costly, steps)) > _MOST_COSTLY_STEPS or not 0 < len(sources) <= _MOST_SOURCES:
        return None
    return [x for x in ancestry([value], lambda x: x not in steps) if x in steps], list(sources)


def _is_elementwise(node: Node) -> bool:
    return isinstance(node.primitive, Elementwise) and operation_of(node) is not None


def _is_costly(step: Node) -> bool:
    return is_costly(str(operation_of(step)))


def _with_doubles(
    nodes: Sequence[Node],
    results: Collection[Node],
    times: Mapping[Node, int],
    reads: Mapping[Node, list[int]],
    recipes: Mapping[Node, _Recipe],
) -> Recomputed:
    ordered: list[Node] = []
    successors: dict[Node, Node] = {}
    doubles: dict[Node, Node] = {}
    companions: dict[Node, list[Node]] = {}

    def append(node: Node, inputs: Sequence[Node]) -> Node:
        ordered.append(replace(node, inputs=tuple(inputs)))
        return ordered[-1]

    def double_of(node: Node) -> Node:
        """Return the double of a value that has a recipe, or of a view of one."""
        if node not in doubles and node not in recipes:
            doubles[node] = append(node, [double_of(*node.inputs)])
        elif node not in doubles:
            time, steps, sources = recipes[node]
            made: dict[Node, Node] = {}
            for step in steps:
                made[step] = append(step, [made.get(x) or successors.get(x, x) for x in step.inputs])
            doubles[node] = made[node]
            if any(map(_is_costly, steps)):
                soon = (x for x in sources if any(0 <= at - time <= _LONGEST_SHORT_WAIT for at in reads[source_of(x)]))
                companions[made[node]] = [successors.get(x, x) for x in soon]
        return doubles[node]

    def input_for(reader: Node, x: Node) -> Node:
        recipe = None if isinstance(reader.primitive, View) else recipes.get(source_of(x))
        return double_of(x) if recipe and times[reader] >= recipe.time else successors.get(x, x)

    for node in nodes:
        inputs = tuple([input_for(node, x) for x in node.inputs])
        if inputs == node.inputs:
            ordered.append(node)
        else:
            successors[node] = append(node, inputs)
    live = set(ancestry([successors.get(node, node) for node in results]))
    return Recomputed([node for node in ordered if node in live], successors, companions)
