"""MXNet's rules for gradients, over Tenon's tape.

A variable's gradient goes to a buffer that exists beforehand, and overwrites it unless asked to add. A variable that a
result depends on gets zeros if no gradient arrives. History that has been differentiated turns into a constant.
"""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tenon.autograd.engine import edge_of, propagate
from tenon.autograd.mutation import rebase
from tenon.autograd.tape import Node
from tenon.core.dispatch import Gradients
from tenon.core.state import interpreting, thread
from tenon.core.tensor import Tensor
from tenon.mx.adapting import expect_shape, overwrite
from tenon.mx.base import MXNetError
from tenon.mx.storage import as_stype, is_sparse, stype_of
from tenon.prims.creation import full, zeros_like
from tenon.prims.pointwise import cast

REQUESTS = ("write", "add", "null")


@dataclass
class Sink:
    """Where a variable's gradient goes."""

    buffer: Tensor
    request: str
    is_fresh: bool = False
    """Whether a gradient has arrived since a trainer last cleared this."""

    def __post_init__(self) -> None:
        if self.request not in REQUESTS:
            raise MXNetError(f"grad_req must be one of {REQUESTS}, but is {self.request!r}")

    def receive(self, gradient: Tensor | None) -> None:
        """Write or add `gradient`. None stands for zeros."""
        self.is_fresh = True
        if gradient is not None and (is_sparse(gradient) or is_sparse(self.buffer)):
            gradient = as_stype(gradient.detach(), stype_of(self.buffer))
        if self.request == "write" and gradient is None and is_sparse(self.buffer):
            self.buffer.data.zero_()
        elif self.request == "write":
            overwrite(self.buffer, cast(0, self.buffer.dtype) if gradient is None else gradient)
        elif self.request == "add" and gradient is not None:
            overwrite(self.buffer, self.buffer.detach() + gradient.detach())


_sinks: dict[int, Sink] = {}  # By the leaf's id, since tensors compare by element.


def as_variable(tensor: Tensor, sink: Sink) -> Tensor:
    """Return a leaf on the memory of `tensor` whose gradient goes to `sink`."""
    leaf = tensor.detach()
    if sink.request != "null" and leaf.dtype.is_floating_point:
        _sinks[id(leaf.requires_grad_())] = sink
        weakref.finalize(leaf, _sinks.pop, id(leaf)).atexit = False
    return leaf


class _Blocked(Node):
    def name(self) -> str:
        return "BlockGrad"

    def backward(self, grads: list[Tensor | None], wanted: Sequence[bool]) -> Gradients:
        return [None] * len(wanted)


def link_without_gradient(result: Tensor, inputs: Sequence[Tensor]) -> None:
    """Note that `result`, which has no history, depends on `inputs`: their variables are then due zeros."""
    if result.dtype.is_floating_point and any(tensor.requires_grad for tensor in inputs):
        rebase(result, _Blocked(inputs), 0)


def gradients(
    heads: Sequence[Tensor],
    seeds: Sequence[Tensor | None],
    variables: Sequence[Tensor] | None,
    keep: bool,
    create_graph: bool = False,
) -> dict[Tensor, Tensor | None]:
    """Return the gradient of `heads` for `variables`, or for each leaf behind them. A seed of None is all ones."""
    if len(seeds) != len(heads):
        raise MXNetError(f"got {len(seeds)} head gradients for {len(heads)} outputs")
    roots = []
    for head, seed in zip(heads, seeds, strict=True):
        seed = full(head.shape, 1, head.dtype) if seed is None else expect_shape("a head gradient", seed, head.shape)
        if head.requires_grad:
            roots.append((edge_of(head), cast(seed, head.dtype)))
    if any(isinstance(edge, tuple) and not edge[0].edges for edge, _ in roots):
        raise MXNetError("this graph has already been differentiated; pass retain_graph=True the first time")
    nodes, leaves = _behind([edge for edge, _ in roots])
    targets = None if variables is None else {edge_of(tensor) for tensor in variables}
    with interpreting(thread.interpreter, grad_enabled=create_graph):
        found = propagate(roots, targets, keep)
    for node in () if keep else nodes:
        vars(node).update(edges=[], specs=(), saved={}, backward=lambda grads, wanted: [])
    return {tensor: found.get(edge_of(tensor)) for tensor in (leaves if variables is None else variables)}


def backward(heads: Sequence[Tensor], seeds: Sequence[Tensor | None], keep: bool) -> None:
    """Send the gradient of `heads` to each variable's sink. Tenon's own leaves add it to their `grad`."""
    for leaf, gradient in gradients(heads, seeds, None, keep).items():
        if id(leaf) in _sinks:
            _sinks[id(leaf)].receive(gradient)
        elif gradient is not None:
            leaf.grad = (zeros_like(leaf) if leaf.grad is None else leaf.grad) + gradient


def _behind(edges: list[Any]) -> tuple[set[Node], list[Tensor]]:
    nodes: set[Node] = set()
    leaves: dict[Tensor, None] = {}
    while edges:
        edge = edges.pop()
        if isinstance(edge, Tensor):
            leaves[edge] = None
        elif edge is not None and edge[0] not in nodes:
            nodes.add(edge[0])
            edges += edge[0].edges
    return nodes, list(leaves)
