"""Runs a function of small tensors as a flat list of NumPy calls, with no tensor or dispatch in between."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from types import CodeType
from typing import Any

import numpy as np

from tenon.core.dispatch import run_quietly
from tenon.core.node import Given, Node, Pick, ancestry, make_node, source_of, trace
from tenon.core.spec import Spec

_CALLS_BEFORE_TRACING = 3  # Tracing costs several calls, so shapes that never return are spared it.


class Replay:
    """Does what `reference` does on arrays of `specs`: it runs `definition`, which is traced if calls recur."""

    def __init__(
        self, definition: Callable[..., Any], reference: Callable[..., Any], specs: Sequence[Spec], is_single: bool
    ) -> None:
        self._definition, self._reference, self._specs, self._is_single = definition, reference, specs, is_single
        self._calls = 0
        self._flat: Callable[..., Any] | None = None

    def run(self, *arrays: np.ndarray) -> Any:
        """Return the result's array, or a list of them."""
        if self._flat is None:
            self._calls += 1
            if self._calls <= _CALLS_BEFORE_TRACING:
                return self._reference(*arrays)
            inputs = [make_node(Given(spec)) for spec in self._specs]
            self._flat = flattened(inputs, trace(self._definition, inputs), self._is_single)
        return self._flat(*arrays)


def flattened(inputs: Sequence[Node], results: Sequence[Node], is_single: bool = False) -> Callable[..., Any]:
    """Return a function of an array for each of `inputs`, which gives a list of `results`, or the single one.

    It runs what an eager call of each step would. Steps that depend on no input are run now, unless they are returned.
    """
    names = {node: f"x{number}" for number, node in enumerate(inputs)}
    lines = [f"def flat({', '.join(names.values())}):"]
    known: dict[str, Any] = {"asarray": np.asarray}
    returned = set(map(source_of, results))
    for node in ancestry(results):
        if node in names:
            continue
        name, sources = names.setdefault(node, f"x{len(names)}"), [names[source] for source in node.inputs]
        is_scalar = type(node.spec) is Spec and not node.spec.shape  # NumPy makes scalars, not 0-dim arrays.
        if type(node.spec) is Spec and node not in returned and all(source in known for source in sources):
            known[name] = np.asarray(run_quietly(_runner(node), *[known[source] for source in sources]))
            known[name].flags.writeable = False
        else:
            known[f"make_{name}"], call = _runner(node), f"make_{name}({', '.join(sources)})"
            lines.append(f" {name} = asarray({call})" if is_scalar else f" {name} = {call}")
    listed = ", ".join(names[node] for node in results)
    lines.append(f" return {listed}" if is_single else f" return [{listed}]")
    exec(_code_of("\n".join(lines)), known)
    return known.pop("flat")


def _runner(node: Node) -> Callable[..., Any]:
    if isinstance(node.primitive, Pick):
        return operator.itemgetter(node.primitive.position)
    return node.primitive.runner([source.spec for source in node.inputs], node.spec)


@functools.lru_cache(maxsize=256)
def _code_of(source: str) -> CodeType:
    return compile(source, "<tenon replay>", "exec")
