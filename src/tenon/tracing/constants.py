"""Tells which nodes of a graph have the same value on every run, and computes those values."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tenon.algebra.substitution import Substitution
from tenon.core.dims import Dim, Symbolic
from tenon.core.dispatch import run_quietly
from tenon.core.node import Given, Node, Pick, ancestry
from tenon.core.spec import Spec
from tenon.prims.effects import Effect
from tenon.prims.random import RandomBits
from tenon.prims.sampling import Sampler


class Constants:
    """The values that follow from `weights`, which holds an array for some of a graph's `Given` nodes."""

    def __init__(self, weights: dict[Node, np.ndarray]) -> None:
        self.weights = weights
        self._is_fixed: dict[Node, bool] = {}
        self._values: dict[Node, Any] = {}

    def is_fixed(self, node: Node) -> bool:
        """Return whether `node` depends on no input, no symbolic size, no random draw and no other process."""
        for each in ancestry([node], self._is_fixed.__contains__):
            if each in self._is_fixed:
                continue
            primitive = each.primitive
            if isinstance(primitive, Given | RandomBits | Sampler | Effect):
                self._is_fixed[each] = each in self.weights
            else:
                self._is_fixed[each] = all(map(self._is_fixed.get, each.inputs)) and not is_symbolic(primitive)
        return self._is_fixed[node]

    def value(self, node: Node) -> Any:
        """Return the array of a node that `is_fixed`. It must not be written."""
        values = self._values
        for each in ancestry([node], values.__contains__):
            if each in values:
                continue
            inputs = [values[source] for source in each.inputs]
            if each in self.weights:
                values[each] = self.weights[each]
            elif isinstance(each.primitive, Pick):
                values[each] = np.asarray(inputs[0][each.primitive.position])
            else:
                result = run_quietly(each.primitive.reference, *inputs)
                values[each] = np.asarray(result) if isinstance(each.spec, Spec) else result
        return values[node]


def with_sizes(setting: Any, replace: Callable[[Symbolic], Dim]) -> Any:
    """Return a primitive, or one of its settings, with each symbolic size replaced: itself, if it has none."""
    return Substitution(Symbolic, replace)(setting)


def is_symbolic(setting: Any) -> bool:
    """Return whether a primitive, or one of its settings, holds a symbolic size."""
    found: list[Symbolic] = []

    def note(size: Symbolic) -> Symbolic:
        found.append(size)
        return size

    with_sizes(setting, note)
    return bool(found)
