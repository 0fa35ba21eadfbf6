"""The tape: a node for each step that a gradient could flow through.

A node points at its inputs' nodes and never at a tensor that points back, so dropping the last output frees the
history at once, with no help from the cycle collector.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from tenon.core.dispatch import OUTPUT, Call, Gradients, Primitive, install_tape
from tenon.core.dtypes import Kind
from tenon.core.errors import GradientError
from tenon.core.spec import Spec
from tenon.core.state import thread
from tenon.core.tensor import Edge, Tensor

next_sequence = itertools.count().__next__
"""Returns a number above that of every node so far."""

_FLOAT = Kind.FLOAT


class Saved:
    """A value kept for a gradient, and the version that its storage had."""

    __slots__ = ("tensor", "version")

    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor._alias()
        self.version = tensor._storage.version

    def unpack(self, edge: Edge | None, user: Node) -> Tensor:
        """Return the value. If the backward pass is itself being recorded, its history is `edge`."""
        tensor = self.tensor
        if tensor._storage.version != self.version:
            raise GradientError(
                f"a tensor {tensor._spec.shape} that {user.name()} needs was modified by an inplace operation "
                f"(it is at version {tensor._storage.version}, but was saved at {self.version}); "
                "use the out-of-place form, or clone() it first"
            )
        if edge is not None and thread.grad_enabled:
            tensor = tensor._alias()
            tensor._requires_grad, tensor._edge = True, edge
        return tensor


class Node:
    """One step of history. `edges` say where each input's gradient goes, and `specs` what shape it must have."""

    __slots__ = ("__weakref__", "edges", "output_count", "retained", "saved", "sequence", "specs")

    edges: list[Edge | None]
    specs: list[Spec]
    saved: dict[Any, Saved] | None
    """None once a backward pass has freed it."""

    def __init__(self, inputs: Sequence[Tensor], output_count: int = 1) -> None:
        edges: list[Edge | None] = []
        specs: list[Spec] = []
        self.edges, self.specs = edges, specs
        for tensor in inputs:
            specs.append(tensor._spec)
            if not tensor._requires_grad:
                edges.append(None)
            else:
                edges.append(tensor if tensor._edge is None else tensor._edge)
        self.saved = _NOTHING
        self.output_count = output_count
        self.retained: list[Any] | None = None
        self.sequence = next_sequence()

    def name(self) -> str:
        """Return the name that `repr` and errors give this step."""
        raise NotImplementedError

    def backward(self, grads: list[Tensor | None], wanted: Sequence[bool]) -> Gradients:
        """Return the inputs' gradients from the outputs'."""
        raise NotImplementedError

    def saved_values(self) -> dict[Any, Saved]:
        """Return what this step saved, or raise if it has been freed."""
        if self.saved is None:
            raise GradientError(
                f"cannot run backward through the graph a second time: the values that {self.name()} saved have "
                "been freed. Pass retain_graph=True the first time"
            )
        return self.saved

    def release(self) -> None:
        """Free the saved values. A step that saved none can run again."""
        if self.saved:
            self.saved = None

    def hand_over(self, tensor: Tensor, edge: Any) -> None:
        """Hear that the history of `tensor` is now `edge`. If it retains its gradient, it goes on doing so there."""
        if self.retained and (holders := [holder for _, holder in self.retained if holder() is tensor]):
            self.retained = [entry for entry in self.retained if entry[1]() is not tensor]
            node, slot = edge
            node.retained = [*(node.retained or ()), (slot, holders[0])]

    def __repr__(self) -> str:
        return f"<{self.name()}>"


_NOTHING: dict[Any, Saved] = {}


class PrimitiveNode(Node):
    """The history of one primitive call."""

    __slots__ = ("primitive",)
    primitive: Primitive

    def name(self) -> str:
        """Return, say, `MulBackward`."""
        name = getattr(self.primitive, "name", type(self.primitive).__name__)
        return "".join(word[0].upper() + word[1:] for word in name.split("_")) + "Backward"

    def backward(self, grads: list[Tensor | None], wanted: Sequence[bool]) -> Gradients:
        """Call the primitive's gradient rule with the saved values."""
        inputs: list[Any] = list(self.specs)
        outputs: list[Any] = [None] * self.output_count
        for position, saved in self.saved_values().items():
            if position >= 0:
                inputs[position] = saved.unpack(self.edges[position], self)
            else:
                is_differentiable = saved.tensor._spec.dtype._kind >= _FLOAT
                outputs[~position] = saved.unpack((self, ~position) if is_differentiable else None, self)
        if self.output_count == 1:
            return self.primitive.gradient(grads[0], Call(inputs, outputs[0], wanted))
        return self.primitive.gradient(grads, Call(inputs, outputs, wanted))


def record(primitive: Primitive, inputs: Sequence[Tensor], result: Any) -> None:
    """Put a call of `primitive` on the tape, as the history of its floating-point and complex results."""
    outputs = result if type(result) is tuple else (result,)
    node = PrimitiveNode(inputs, len(outputs))
    node.primitive = primitive
    slot = 0
    for output in outputs:
        if output._spec.dtype._kind >= _FLOAT:
            output._requires_grad, output._edge = True, (node, slot)
        slot += 1  # noqa: SIM113  (Cheaper than `enumerate`, on the path of every operation.)
    if primitive.saves:
        node.saved = saved = {}
        for position in primitive.saved_for([edge is not None for edge in node.edges]):
            if position >= 0:
                saved[position] = Saved(inputs[position])
            elif position != OUTPUT:
                saved[position] = Saved(outputs[~position])
            else:
                saved.update((~slot, Saved(output)) for slot, output in enumerate(outputs))


install_tape(record)
