"""Runs a function of small tensors as a flat list of NumPy calls, with no tensor or dispatch in between."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tenon.core.node import Constant, Given, Node, Pick, ancestry, make_node, trace
from tenon.core.spec import Spec

_CALLS_BEFORE_TRACING = 3  # Tracing costs several calls, so shapes that never return are spared it.


class Replay:
    """Does what `reference` does on arrays of `specs`: it runs `definition`, which is traced if calls recur."""

    def __init__(
        self, definition: Callable[..., Any], reference: Callable[..., Any], specs: Sequence[Spec], is_single: bool
    ) -> None:
        self._definition, self._reference, self._specs, self._is_single = definition, reference, specs, is_single
        self._calls = 0
        self._plan: tuple[list[Any], list[tuple[Callable[..., Any], list[int]]], list[int]] | None = None

    def __call__(self, *arrays: np.ndarray) -> Any:
        """Return the result's array, or a list of them."""
        if self._plan is None:
            self._calls += 1
            if self._calls <= _CALLS_BEFORE_TRACING:
                return self._reference(*arrays)
            self._trace()
        assert self._plan is not None
        constants, steps, results = self._plan
        values = [*arrays, *constants]
        read = values.__getitem__
        for run, sources in steps:
            value = run(*map(read, sources))
            values.append(np.asarray(value) if isinstance(value, np.generic) else value)  # NumPy makes 0-dim scalars.
        return values[results[0]] if self._is_single else [*map(read, results)]

    def _trace(self) -> None:
        inputs = [make_node(Given(spec)) for spec in self._specs]
        results = trace(self._definition, inputs)
        nodes = [node for node in ancestry(results) if node not in inputs]
        constants = [node for node in nodes if isinstance(node.primitive, Constant)]
        computed = [node for node in nodes if node not in constants]
        places = {node: place for place, node in enumerate([*inputs, *constants, *computed])}
        steps = [(_runner(node), [places[source] for source in node.inputs]) for node in computed]
        self._plan = [node.primitive.reference() for node in constants], steps, [places[node] for node in results]


def _runner(node: Node) -> Callable[..., Any]:
    if isinstance(node.primitive, Pick):
        return operator.itemgetter(node.primitive.position)
    return node.primitive.runner([source.spec for source in node.inputs], node.spec)
