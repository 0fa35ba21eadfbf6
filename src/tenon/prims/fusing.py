"""Turns nodes of elementwise steps and reductions into a formula for the loop generator."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from tenon.core.dims import Shape
from tenon.core.dtypes import int64
from tenon.core.node import Constant, Given, Node, ancestry, make_node, trace
from tenon.core.spec import Spec, broadcast
from tenon.kernels.buffer import Buffer
from tenon.kernels.formula import FED, INPUT, REDUCTIONS, Formula, Fused, Term, constant, has_code, is_loadable
from tenon.kernels.program import COUNTING

IOTA = "iota"


@dataclass(frozen=True)
class Loop:
    """A formula, the shape that it ranges over, and the axes along which it reduces."""

    formula: Formula
    sources: tuple[int | Buffer, ...]
    """For each of the formula's inputs: its position among the caller's, or else the buffer itself."""
    shape: Shape
    axes: tuple[int, ...]

    def bind(self, inputs: Sequence[Buffer], outputs: Sequence[Buffer]) -> Fused:
        """Return the formula over these buffers."""
        sources = (source if isinstance(source, Buffer) else inputs[source] for source in self.sources)
        return Fused(self.formula, tuple(sources), tuple(outputs)).map(lambda buffer: buffer.expand(self.shape))


def operation_of(node: Node) -> str | None:
    """Return the name of `node`'s step in a formula, or None if a formula cannot hold it."""
    name = getattr(node.primitive, "name", None)
    return name if name is not None and _is_emittable(name, node.spec, *[x.spec for x in node.inputs]) else None


@functools.lru_cache(maxsize=1024)
def _is_emittable(name: str, *specs: Spec) -> bool:
    is_empty = any(spec.numel() == 0 for spec in specs)
    return not is_empty and (name == IOTA or has_code(name, (spec.dtype._numpy for spec in specs)))


def reduced_axes(node: Node) -> tuple[int, ...] | None:
    """Return the axes of a reduction, and None for any other node."""
    return node.primitive.axes if getattr(node.primitive, "name", None) in REDUCTIONS else None  # type: ignore[attr-defined]


def is_number(node: Node) -> bool:
    """Return whether `node` is a constant that a formula holds as an immediate."""
    return isinstance(node.primitive, Constant) and node.spec.numel() == 1 and is_loadable(node.spec.dtype._numpy)


def build_loop(
    results: Sequence[Node], inputs: Sequence[Node], shape: Shape, axes: tuple[int, ...] = (), fed: Node | None = None
) -> Loop:
    """Return the loop that computes `results` from `inputs` and `fed`, through steps that a formula can hold."""
    positions = {node: position for position, node in enumerate(inputs)}
    numbers: dict[Node, int] = {}
    terms: dict[Term, int] = {}
    sources: list[int | Buffer] = []
    for node in ancestry(results, lambda node: node in positions or node is fed):
        dtype = node.spec.dtype._numpy
        if node is fed:
            term = Term(FED, dtype)
        elif node in positions or operation_of(node) == IOTA:
            term = Term(INPUT, dtype, (), len(sources))
            sources.append(positions[node] if node in positions else _counting(node.spec.shape))
        elif is_number(node):
            term = constant(node.primitive.reference())
        else:
            term = Term(str(operation_of(node)), dtype, tuple(numbers[source] for source in node.inputs))
        numbers[node] = terms.setdefault(term, len(terms))
    return Loop(Formula(tuple(terms), tuple(numbers[node] for node in results)), tuple(sources), shape, axes)


def loop_of(function: Callable[..., Any], specs: Sequence[Spec], is_first_fed: bool = False) -> Loop | None:
    """Return `function` as one loop, or None if it needs more. A fed first argument is not among the loop's inputs."""
    inputs = [make_node(Given(spec)) for spec in specs]
    results = trace(function, inputs)
    nodes = ancestry(results)
    steps = [node for node in nodes if node not in inputs and not is_number(node)]
    if not all(map(operation_of, steps)) or not all(is_loadable(node.spec.dtype._numpy) for node in nodes):
        return None
    shape = broadcast(*(node.spec.shape for node in nodes))
    reductions = {(node.inputs[0].spec.shape, axes) for node in steps if (axes := reduced_axes(node)) is not None}
    domain, axes = reductions.pop() if reductions else (shape, None)
    if reductions or domain != shape or axes == ():
        return None
    return build_loop(results, inputs[is_first_fed:], shape, axes or (), inputs[0] if is_first_fed else None)


def _counting(shape: Shape) -> Buffer:
    return Buffer(COUNTING, int64._numpy, shape, (1, *[0] * (len(shape) - 1)))
