"""Runs an integer product eagerly, on weights that are packed once and again after a write."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from tenon.core.dispatch import View
from tenon.core.node import Given, ancestry, make_node, trace
from tenon.core.spec import Spec
from tenon.core.state import thread
from tenon.core.tensor import Tensor, wrap
from tenon.graph.lowering import Linked, lower
from tenon.kernels.buffer import Buffer, Memory
from tenon.kernels.memory import allocate
from tenon.prims.base import Native
from tenon.prims.views import follow
from tenon.quantization.weights import CODES, Coded

_WEIGHT = 1  # Its position among the primitive's inputs.


def run_packed(primitive: Native, x: Tensor, weight: Coded, *others: Tensor) -> Any:
    """Return `primitive(x, weight.codes(), *others)`."""
    inputs, linked = (x, weight.buffer(CODES), *others), None
    arrays = tuple([tensor._data for tensor in inputs])
    if thread.interpreter is None:
        specs = tuple([tensor._spec for tensor in inputs])
        linked = _linked(primitive, weight.steps, specs, tuple([array.strides for array in arrays]))
    if linked is None:
        return primitive(x, weight.codes(), *others)
    results = [allocate(layout) for layout in linked.outputs]
    arrays = (*arrays, *linked.constants, *results)
    kept = weight.workspace.prepare(linked, [_WEIGHT], inputs, arrays)
    linked.executable.run((*arrays, *kept, linked.executable.new_arena()))
    tensors = tuple(map(wrap, results, map(Spec.of, linked.outputs)))
    return tensors[0] if len(tensors) == 1 else tensors


@functools.lru_cache(maxsize=1024)
def _linked(
    primitive: Native, steps: tuple[View, ...], specs: Sequence[Spec], strides: Sequence[tuple[int, ...]]
) -> Linked | None:
    """Return the program that all layers of one form share, or None if the work is too small to need one."""
    nodes = [make_node(Given(spec)) for spec in specs]
    results = trace(lambda x, codes, *others: primitive(x, follow(codes, steps), *others), nodes)
    outputs = [result.spec for result in results]
    if not outputs[0].numel() or primitive.work(specs, outputs) < primitive.least_work:
        return None
    given = {}
    for position, (node, spec, byte_strides) in enumerate(zip(nodes, specs, strides, strict=True)):
        dense = spec.new_buffer()
        memory, size = Memory(dense.memory.nbytes, steady=position == _WEIGHT), dense.dtype.itemsize
        given[node] = Buffer(memory, dense.dtype, dense.shape, tuple(stride // size for stride in byte_strides))
    orders = [primitive.eager_order(spec, list(given.values())) for spec in outputs]
    return lower(ancestry(results), given, list(zip(results, orders, strict=True)), {}, is_dynamic=True).link()
