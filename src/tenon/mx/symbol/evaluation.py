"""Runs a graph on tensors: step by step, or as generated code."""

from __future__ import annotations

import collections
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tenon.core.dims import collecting_conditions
from tenon.core.errors import CompileError, TenonError
from tenon.core.spec import Spec
from tenon.core.state import thread
from tenon.core.tensor import Tensor
from tenon.graph.compiled import compile
from tenon.graph.plans import MOST_PLANS
from tenon.mx.base import MXNetError, blame
from tenon.mx.modes import switched
from tenon.mx.storage import copied
from tenon.mx.symbol.graph import Entry, Graph, Node
from tenon.mx.symbol.inference import infer_specs

FREE_COMPILATIONS = 4
"""A graph is compiled at once for this many kinds of call."""
USES_TO_EARN_ONE = 64
MOST_COMPILATIONS = 24
USES_TO_EARN_A_PLAN = 2
"""A recording costs many times the Python of a step-by-step run, which a size that never comes back would not repay."""
KINDS_OF_A_STREAM = 8
"""After so many, more are likely, and one recording whose sizes vary can serve them all."""


def evaluate(graph: Graph, inputs: Mapping[str, Tensor | None], is_training: bool) -> list[Tensor]:
    """Return the heads of `graph`, each contiguous and in memory of its own, for a tensor for each variable.

    This is ordinary Tenon code: it is differentiated if gradients are on, and `tenon.compile` can record it. Auxiliary
    states are written in place. The label of a loss layer may be None.
    """
    if missing := [name for name in graph.variables if name not in inputs]:
        raise MXNetError(f"there is no value for {', '.join(missing)}")
    values: dict[Any, Any] = dict(inputs)
    sized = _sized_sources(graph, inputs) if graph.open_sources else {}
    last_readers = graph.last_readers
    with switched(recording=False, training=is_training):
        for node, operator in graph.steps:
            keys = node.input_keys
            try:
                outputs = operator.run([values[key] for key in keys], sized.get(node, node.settings))
            except TenonError as error:
                raise blame(error, str(node)) from None
            values.update(zip(node.outputs, outputs, strict=True))
            for key in keys:
                if last_readers.get(key) is node:
                    values.pop(key, None)
    return [copied(values[head.key]) for head in graph.heads]


def _sized_sources(graph: Graph, inputs: Mapping[str, Tensor | None]) -> dict[Node, dict[str, Any]]:
    present = {name: tensor for name, tensor in inputs.items() if tensor is not None}
    shapes, types = {key: x.shape for key, x in present.items()}, {key: x.dtype for key, x in present.items()}
    with collecting_conditions():  # They would be in inference's own names, and the run itself meets them too.
        specs = infer_specs(graph, shapes, types)
    sized = {}
    for node in graph.open_sources:
        if 0 in (shape := specs[Entry(node, 0)].shape):
            raise MXNetError(f"{node}: nothing decides the sizes that are 0 in its shape {shape}")
        sized[node] = node.settings | {"shape": shape}
    return sized


class CompiledGraph:
    """`evaluate` as generated code, for these very `weights`, which are packed once and again after a write.

    Past a few kinds of call, a new shape runs step by step. If it comes back, or is one of a stream, it gets a plan on
    the kernels that take their sizes at run time, and if it keeps coming, kernels of its own. A graph that cannot be
    recorded always runs step by step. So do the first `patience` calls of each kind, which count for nothing. The
    labels `absent` are None.
    """

    def __init__(
        self, graph: Graph, weights: Mapping[str, Tensor], absent: Sequence[str] = (), patience: int = 0
    ) -> None:
        self.graph, self.weights, self._patience = graph, dict(weights), patience
        fixed: dict[str, Tensor | None] = {**weights, **dict.fromkeys(absent)}
        names = self._names = [name for name in graph.variables if name not in fixed]

        def run(is_training: bool, *tensors: Tensor) -> list[Tensor]:
            return evaluate(graph, fixed | dict(zip(names, tensors, strict=True)), is_training)

        self._run, self._compiled = run, compile(run, fullgraph=True, dynamic=False)
        self._dynamic = compile(run, fullgraph=True, dynamic=True)
        self._is_recordable = not any(operator.runs_python for _, operator in graph.steps)
        self._uses: collections.Counter[tuple[Any, ...]] = collections.Counter()
        self._admitted: set[tuple[Any, ...]] = set()
        self._planned: dict[tuple[Any, ...], bool] = {}  # The latest used last.
        self._expected: tuple[Spec, ...] | None = None

    def expect(self, inputs: Mapping[str, Tensor] | None) -> None:
        """Have calls on tensors like `inputs` skip the wait that `patience` sets. With None, no call does."""
        self._expected = None if inputs is None else tuple(inputs[name]._spec for name in self._names)

    def __call__(self, inputs: Mapping[str, Tensor], is_training: bool) -> list[Tensor]:
        """Return the heads, for a tensor for each variable that is not one of the weights."""
        tensors = [inputs[name] for name in self._names]
        if self._is_recordable:
            run = self._choose((is_training, thread.grad_enabled, *[x._spec for x in tensors]))
            try:
                return run(is_training, *tensors)
            except CompileError:  # Nothing has been written.
                if run is self._run:  # It came from a recording that this call is part of.
                    raise
                self._is_recordable = False
        return self._run(is_training, *tensors)

    def _choose(self, kind: tuple[Any, ...]) -> Callable[..., list[Tensor]]:
        """Count a call, and return the way to run it."""
        if kind in self._admitted:
            return self._compiled
        if len(self._uses) > 4096:
            self._uses.clear()
        self._uses[kind] += 1
        uses = self._uses[kind] - (0 if kind[2:] == self._expected else self._patience)
        if uses <= 0:
            return self._run
        is_earned = self.graph.compilations < FREE_COMPILATIONS or uses >= USES_TO_EARN_ONE
        if is_earned and len(self._admitted) < MOST_COMPILATIONS:
            self.graph.compilations += 1
            self._admitted.add(kind)
            return self._compiled
        if len(self._uses) > KINDS_OF_A_STREAM and not self._dynamic._recordings.generals.are_hopeless:
            return self._dynamic
        # Once the plans are full, only a frequent size displaces one, or each call could cost a plan.
        is_full = len(self._planned) >= MOST_PLANS
        if kind not in self._planned and uses < (USES_TO_EARN_ONE if is_full else USES_TO_EARN_A_PLAN):
            return self._run
        if not self._planned.pop(kind, False) and is_full:
            self._uses.pop(oldest := next(iter(self._planned)), None)
            self._planned.pop(oldest, None)
        self._planned[kind] = True
        return self._dynamic
