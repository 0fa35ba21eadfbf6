"""Taking a sparse tensor apart and putting one together, with gradients.

Most operators are dense ones between `entries` and `assemble`, and so give a gradient for the stored entries alone.
A sparse tensor's gradient may also be dense. PyTorch's `mm` gives such a one, and `relayed` steps pass it on whole.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tenon.autograd.modes import no_grad
from tenon.autograd.mutation import rebase
from tenon.autograd.tape import Node, save, unpack
from tenon.core.dispatch import Gradients
from tenon.core.dtypes import Kind
from tenon.core.state import needs_data
from tenon.core.tensor import Tensor, from_array
from tenon.ops.arguments import owned
from tenon.prims.arithmetic import widen
from tenon.prims.base import is_differentiating
from tenon.prims.compressed import CompressedProduct
from tenon.prims.creation import full
from tenon.prims.indexing import Take
from tenon.prims.pointwise import cast, only
from tenon.prims.views import Slice, expand, reshape
from tenon.sparse.pattern import Pattern, ravel
from tenon.sparse.stored import READING, holding, is_sparse, stored

_Backward = Callable[..., Gradients]


class _Step(Node):
    """The history of a sparse operation. `rule` takes the gradient, which inputs want theirs, and the saved inputs."""

    title: str
    rule: _Backward
    is_open = False
    """Whether the gradient of the result matters where that has no entries."""

    def name(self) -> str:
        return f"{self.title}Backward"

    def backward(self, grads: list[Tensor | None], wanted: Sequence[bool]) -> Gradients:
        needs_data(READING)
        saved = [unpack(value, self.edges[position], self) for position, value in self.saved_values().items()]
        return self.rule(grads[0], wanted, *saved)


def linked(
    result: Tensor, title: str, inputs: Sequence[Tensor], rule: _Backward, saves: bool = False, is_open: bool = False
) -> Tensor:
    """Return `result`, with a history from `inputs` if they have one. `saves` hands them to the gradient's `rule`."""
    if is_differentiating(inputs) and result.dtype._kind >= Kind.FLOAT:
        step = _Step(inputs)
        step.title, step.rule, step.is_open, step.takes_sparse = title, rule, is_open, is_sparse(result)
        if saves:
            step.saved = dict(enumerate(map(save, inputs)))
        rebase(result, step, 0)
    return result


def relayed(result: Tensor, title: str, x: Tensor, back: Callable[[Tensor], Tensor] = lambda grad: grad) -> Tensor:
    """Return `result`, a linear function of `x` whose gradient `back` finds from a sparse or a dense one."""
    return linked(result, title, [x], lambda grad, _: [back(grad)], is_open=is_open(x))


def is_open(x: Tensor) -> bool:
    """Return whether the gradient of `x` reaches a leaf or a dense tensor whole, and not only at its entries."""
    return x.requires_grad and (not is_sparse(x) or getattr(x.grad_fn, "is_open", True))


def assemble(pattern: Pattern, values: Tensor) -> Tensor:
    """Return the sparse tensor that has these entries, on the memory of `values`."""
    return linked(holding(pattern, values), "SparseTensor", [values], lambda grad, _: [sample(grad, pattern)])


def entries(x: Tensor) -> tuple[Pattern, Tensor]:
    """Return the pattern and the values of `x` once it is coalesced."""
    x = coalesced(x)
    pattern, values = stored(x).pattern, stored(x).values.detach()
    return pattern, linked(values, "Values", [x], lambda grad, _: [assemble(pattern, grad)])


def any_entries(x: Tensor) -> tuple[Pattern, Tensor]:
    """Do `entries` for a linear function, which need not coalesce unless it is to be differentiated."""
    return entries(x) if is_differentiating([x]) else (stored(x).pattern, stored(x).values)


def coalesced(x: Tensor) -> Tensor:
    """Return `x` with its entries in order and those in one place summed: itself, if it is so already."""
    if (data := stored(x)).pattern.is_coalesced:
        return x
    pattern, order, edges = data.pattern.merging
    values = taken(data.values, order) if pattern.count == len(order) else group_sums(data.values, order, edges)
    return relayed(holding(pattern, values), "Coalesce", x)


def group_sums(values: Tensor, order: np.ndarray, edges: np.ndarray) -> Tensor:
    """Return the sum of `values[order[edges[i] : edges[i + 1]]]` for each `i`, with no history."""
    count, *dense = values._spec.shape
    with no_grad():
        table = widen(reshape(values, (count, math.prod(dense))))
        ones = expand(cast(1, table.dtype), (len(order),))
        sums = CompressedProduct()(from_array(edges), from_array(order), ones, table)
        return owned(reshape(cast(sums, values.dtype), (len(edges) - 1, *dense)))


def taken(values: Tensor, places: np.ndarray | None) -> Tensor:
    """Return the rows of `values` at `places`. None stands for all of them, as they are."""
    return values if places is None else Take(0)(values, from_array(places.astype(np.int64, copy=False)))


def sample(x: Tensor, pattern: Pattern) -> Tensor:
    """Return the values of `x` at the entries of `pattern`. A dense `x` may have size 1 along any of its axes."""
    rank = len(pattern.sizes)
    if is_sparse(x) and len(stored(x).pattern.sizes) == rank:
        own, values = entries(x)
        if own is pattern:
            return values
        if not own.count:
            return full((pattern.count, *values._spec.shape[1:]), 0, values.dtype)
        places = own.find(pattern)
        is_found = (places != own.count).reshape(-1, *[1] * (values.ndim - 1))
        found = taken(values, np.minimum(places, own.count - 1))
        return found if is_found.all() else only(from_array(is_found), found)
    x = x.to_dense()
    if not is_differentiating([x]):  # An expanded tensor is read where it lies.
        for axis in range(rank):
            x = Slice(axis, 0, 1).cut(x) if x.stride(axis) == 0 and x.size(axis) > 1 else x
    sizes: Any = x._spec.shape[:rank]
    if sizes == pattern.sizes:
        positions = pattern.positions
    else:
        along = [
            each if size != 1 else np.zeros_like(each) for each, size in zip(pattern.coordinates, sizes, strict=True)
        ]
        positions = ravel(along, sizes, pattern.count)
    return Take(0, span=rank)(x, from_array(positions)) if rank else taken(reshape(x, (1, *x._spec.shape)), positions)
