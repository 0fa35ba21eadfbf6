"""In-place writes that keep gradients right.

Writing through a view gives its base a new history: "the old base, with this region replaced". Other views of the
base notice the new version and derive their history from it again.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from tenon.autograd.modes import no_grad
from tenon.autograd.tape import Node, next_sequence, save, unpack
from tenon.core.dispatch import Gradients, View
from tenon.core.dtypes import Kind, can_cast
from tenon.core.errors import DTypeError, GradientError, OperationError, ShapeError
from tenon.core.state import rewiring, thread
from tenon.core.tensor import Tensor
from tenon.prims.creation import copy, zeros_like
from tenon.prims.pointwise import cast
from tenon.prims.views import expand, follow, replace
from tenon.prims.writes import READ_ONLY, store


class _Overwrite(Node):
    """The history of a base after a write to the part of it that `steps` lead to."""

    steps: Sequence[View]

    def name(self) -> str:
        return "CopySlices" if self.steps else "CopyBackward"

    def backward(self, grads: list[Tensor | None], wanted: Sequence[bool]) -> Gradients:
        (grad,) = grads
        assert grad is not None
        inside = follow(grad, self.steps)
        return replace(grad, self.steps, zeros_like(inside)) if wanted[0] else None, inside


def assign(target: Tensor, value: Tensor) -> Tensor:
    """Write `value`, cast and broadcast, into `target`, and return `target`. A refused write changes nothing."""
    check_writable(target)
    if type(value) is not Tensor or value._spec != target._spec:
        value = expand(cast(value, target._spec.dtype), target._spec.shape)
    if not (thread.grad_enabled and _is_tracked(target, value)):
        store(target, value)
        return target

    check_history_allows_write(target)
    rewiring(_base_of(target), "an in-place write changes the gradient history of")
    store(target, value)
    record_write(target, value)
    return target


def _is_tracked(target: Tensor, value: Tensor) -> bool:
    is_inexact = target._spec.dtype._kind >= Kind.FLOAT
    return is_inexact and (value.requires_grad or target.requires_grad or _base_of(target)._requires_grad)


def _base_of(tensor: Tensor) -> Tensor:
    return tensor if tensor._cut is None else tensor._cut.base


def record_write(target: Tensor, value: Tensor) -> None:
    """Give the base of `target` the history that it has once `target` holds `value`."""
    cut, base = target._cut, _base_of(target)
    node = _Overwrite((base, value))
    node.steps = () if cut is None else cut.steps()
    rebase(base, node, 0)
    if cut is not None:
        cut.version = -1  # Out of date, even if the write went through `.data` and so left the version alone.


def update(target: Tensor, compute: Callable[[], Tensor]) -> Tensor:
    """Write the result of `compute`, which may read `target`, into `target`: the body of every `x.op_()`."""
    start = next_sequence()
    result = compute()
    if result._spec != target._spec:
        if result._spec.shape != target._spec.shape:
            raise ShapeError(f"the result is {result._spec.shape}, but it is written in place to {target._spec.shape}")
        if not can_cast(result.dtype, target.dtype):
            raise DTypeError(f"the result is {result.dtype}, which cannot be written in place to {target.dtype}")
    if result._requires_grad:
        _preserve_saved(result, target, start)
    return assign(target, result)


def check_no_partial_overlap(target: Tensor, source: Tensor, nor_whole: bool = False) -> None:
    """Refuse a `source` that shares memory with `target` at other positions, or `nor_whole` at all, as PyTorch does."""
    if source._storage is not target._storage or (source._data is target._data and not nor_whole):
        return
    written, read = target._layout(), source._layout()
    if written is None or read is None or not (written.is_dense(written.order) and read.is_dense(read.order)):
        return
    if isinstance(target._data, np.ndarray) and isinstance(source._data, np.ndarray):
        gap = (source._data.ctypes.data - target._data.ctypes.data) // target._data.itemsize
    elif written.memory is read.memory:
        gap = read.offset - written.offset
    else:
        return
    is_same = gap == 0 and written.size == read.size and written.strides == read.strides
    if (nor_whole or not is_same) and -read.size < gap < written.size and written.size and read.size:
        raise OperationError("the input and the written tensor overlap in memory; clone() the input first")


def check_history_allows_write(target: Tensor) -> None:
    """Raise if autograd could not account for a write to `target`."""
    cut, base = target._cut, _base_of(target)
    if base._requires_grad and base._edge is None:
        what = "a leaf tensor" if cut is None else "a view of a leaf tensor"
        raise GradientError(f"{what} that requires grad cannot be written in place, except under no_grad()")
    if cut is not None and cut.is_severed(target):
        raise GradientError("this view cannot be written in place while gradients are recorded: its base has changed")
    if cut is not None and cut.refusal is not None:
        raise GradientError(f"this view cannot be written in place while gradients are recorded: {cut.refusal}")


def rebase(tensor: Tensor, node: Node, slot: int) -> None:
    """Make an output of `node` the history of `tensor`."""
    if isinstance(tensor._edge, tuple):
        tensor._edge[0].hand_over(tensor, (node, slot))
    tensor._requires_grad, tensor._edge = True, (node, slot)


def check_writable(target: Tensor) -> None:
    """Raise if the memory of `target` is read-only, or several of its elements share a place."""
    data = target._data
    if isinstance(data, np.ndarray):
        if not data.flags.writeable:
            raise OperationError(READ_ONLY)
        if 0 not in data.strides:
            return
    layout = target._layout()
    if layout is not None and layout.size and layout.is_broadcast:
        raise OperationError("several elements of the written tensor share one memory location; clone() it first")


def _preserve_saved(result: Tensor, target: Tensor, start: int) -> None:
    """Give the nodes made since `start` copies of what they saved from the memory that is about to change."""
    pending = [result._edge]
    seen = set()
    while pending:
        edge = pending.pop()
        if isinstance(edge, tuple) and (node := edge[0]).sequence > start and node not in seen:
            seen.add(node)
            pending += node.edges
            for key, saved in node.saved.items():
                _, _, storage, _ = saved
                if storage is target._storage:
                    with no_grad():
                        node.saved[key] = save(copy(unpack(saved, None, node)))
