"""Runs the gradient rule of a small primitive call that recurs as a flat list of NumPy calls.

A rule is a function of shapes and dtypes, so it is traced once for each signature. The flat form runs the same
references in the same order, and so gives the same bits, without a tensor or a dispatch for each step.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tenon.autograd.tape import PrimitiveNode, fitted
from tenon.core.dispatch import Gradients, View, run_quietly
from tenon.core.node import Constant, Given, Node, ancestry, make_node, source_of, trace
from tenon.core.spec import Spec
from tenon.core.storage import Storage
from tenon.core.tensor import Tensor, wrap
from tenon.prims.base import Native
from tenon.prims.replay import flattened
from tenon.prims.views import Expand, Permute, Region, Reshape

CALLS_BEFORE_TRACING = 12

_MOST_SIGNATURES = 4096
_ARRAYS_ALONE = frozenset({np.ndarray})
_ANY_STRIDES = (Reshape, Permute, Expand, Region)
"""The views whose references suit every layout. A trace knows none."""


class _Result(NamedTuple):
    """Which input's gradient an array is, and which of the call's storages it lies in."""

    position: int
    spec: Spec
    home: int


class _Rehearsed(NamedTuple):
    run: Callable[..., list[np.ndarray]]
    """Takes the arrays of the gradients that arrived, and then of the saved values."""
    results: list[_Result]
    fresh_storages: range


_known: dict[tuple[Any, ...], _Rehearsed | int | None] = {}
"""For each signature: its flat form, or how often it has been seen, or None if it can have none."""


def backward(node: PrimitiveNode, grads: list[Tensor | None], wanted: Sequence[bool]) -> Gradients:
    """Do `node.backward`, in an eager pass that nothing records or observes. Results may have been `fitted`."""
    saved = node.saved_values()
    arrays, storages, key = [], [], (node.primitive._token, node.specs, *wanted, *saved)
    for slot, grad in enumerate(grads):
        if grad is None:
            key = key, slot  # A rule may do less for an output that has no gradient.
        else:
            arrays.append(grad._data)
            storages.append(grad._storage)
    for data, _, storage, version in saved.values():
        arrays.append(data if storage.version == version else None)  # `node.backward` words the refusal.
        storages.append(storage)

    rehearsed = _known.get(key, 0)
    if type(rehearsed) is int:
        if len(_known) >= _MOST_SIGNATURES:
            _known.clear()
        rehearsed = _known[key] = rehearsed + 1 if rehearsed < CALLS_BEFORE_TRACING else _rehearse(node, grads, wanted)
    if type(rehearsed) is not _Rehearsed or not _ARRAYS_ALONE.issuperset(map(type, arrays)):
        return node.backward(grads, wanted)

    run, results, fresh_storages = rehearsed
    for _ in fresh_storages:
        storages.append(Storage())
    gradients: list[Tensor | None] = [None] * len(wanted)
    for array, (position, spec, home) in zip(run_quietly(run, *arrays), results):  # noqa: B905
        gradients[position] = wrap(array, spec, storages[home])
    return gradients


def _rehearse(node: PrimitiveNode, grads: list[Tensor | None], wanted: Sequence[bool]) -> _Rehearsed | None:
    saved = node.saved_values()
    specs = [grad._spec for grad in grads if grad is not None] + [spec for _, spec, _, _ in saved.values()]
    inputs = [make_node(Given(spec)) for spec in specs]
    positions: list[int] = []

    def rule(*tensors: Tensor) -> list[Tensor]:
        given = iter(tensors)
        arrived = [grad if grad is None else next(given) for grad in grads]
        gradients = node.apply_rule(arrived, dict(zip(saved, given, strict=True)), wanted)
        positions.extend(at for at, gradient in enumerate(gradients) if wanted[at] and gradient is not None)
        return [fitted(gradients[at], node.specs[at]) for at in positions]  # type: ignore[arg-type]

    with contextlib.suppress(Exception):  # It needs values, or else will fail as well when it is run.
        results = trace(rule, inputs)
        roots = list(map(source_of, results))
        if all(map(_suits, ancestry([*inputs, *results]))) and not any(type(x.primitive) is Constant for x in roots):
            storages = list(dict.fromkeys([*inputs, *roots]))
            placed = map(_Result, positions, [result.spec for result in results], map(storages.index, roots))
            return _Rehearsed(flattened(inputs, results), list(placed), range(len(inputs), len(storages)))
    return None


def _suits(node: Node) -> bool:
    """Large tensors gain nothing, and their rules may fuse steps and free temporaries."""
    is_small = type(node.spec) is not Spec or node.spec.numel() < Native.least_work
    return is_small and (isinstance(node.primitive, _ANY_STRIDES) or not isinstance(node.primitive, View))
