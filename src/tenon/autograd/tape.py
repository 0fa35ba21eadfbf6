"""The tape: a node for each step that a gradient could flow through.

A node points at its inputs' nodes and never at a tensor that points back, so dropping the last output frees the
history at once, with no help from the cycle collector.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from tenon.core.dispatch import OUTPUT, Call, Gradients, Primitive, install_tape
from tenon.core.dtypes import Kind
from tenon.core.errors import GradientError
from tenon.core.hooks import Hook, Hooks, RemovableHandle, add_hook
from tenon.core.spec import Spec
from tenon.core.state import thread
from tenon.core.storage import Storage
from tenon.core.tensor import Edge, Tensor, wrap
from tenon.prims.pointwise import cast
from tenon.prims.reduction import sum_to

next_sequence = itertools.count().__next__
"""Returns a number above that of every node so far."""

_FLOAT = Kind.FLOAT
_new = object.__new__


Saved: TypeAlias = tuple[Any, Spec, Storage, int]
"""A value kept for a gradient: its data, spec and storage, and the version that the storage had.

A bare tuple, since one is made for most operations. Under an interpreter the data is an alias of the tensor instead,
which receives its array if a recording is run after all.
"""


def save(tensor: Tensor) -> Saved:
    """Keep the current value of `tensor`, without keeping the tensor itself."""
    data = tensor._data if thread.interpreter is None else tensor._alias()
    return data, tensor._spec, tensor._storage, tensor._storage.version


def unpack(saved: Saved, edge: Edge | None, user: Node) -> Tensor:
    """Return a saved value. If the backward pass is itself being recorded, its history is `edge`."""
    data, spec, storage, version = saved
    if storage.version != version:
        raise GradientError(
            f"a tensor {spec.shape} that {user.name()} needs was modified by an inplace operation "
            f"(it is at version {storage.version}, but was saved at {version}); "
            "use the out-of-place form, or clone() it first"
        )
    tensor = data._alias() if isinstance(data, Tensor) else wrap(data, spec, storage)
    if edge is not None and thread.grad_enabled and spec.dtype._kind >= _FLOAT:
        tensor._requires_grad, tensor._edge = True, edge
    return tensor


def fitted(gradient: Tensor, spec: Spec) -> Tensor:
    """Return `gradient` summed down to the shape of its input, and in that input's dtype."""
    return gradient if gradient._spec == spec else cast(sum_to(gradient, spec.shape), spec.dtype)


class Node:
    """One step of history. `edges` say where each input's gradient goes, and `specs` what shape it must have."""

    edges: list[Edge | None]
    specs: Sequence[Spec]
    sequence: int
    saved: dict[Any, Saved] | None = {}  # noqa: RUF012  (Replaced, never changed.)
    """None once a backward pass has freed it."""
    output_count = 1
    takes_sparse = False
    """Whether `backward` accepts a sparse gradient. If not, it gets a dense copy."""
    retained: list[Any] | None = None
    recompute: Callable[[], dict[Any, Saved]] | None = None
    """Makes the saved values again, if a checkpoint has dropped them."""
    origin: Any = None
    """The stack of the forward call, if anomalies were being detected."""
    _hooks: Hooks | None = None
    """Those of the tensor at each slot, and the step's own under "before" and "after"."""

    def __init__(self, inputs: Sequence[Tensor], output_count: int = 1) -> None:
        self.edges = [(x if x._edge is None else x._edge) if x._requires_grad else None for x in inputs]
        self.specs = [x._spec for x in inputs]
        self.output_count = output_count
        self.sequence = next_sequence()

    def name(self) -> str:
        """Return the name that `repr` and errors give this step."""
        raise NotImplementedError

    def backward(self, grads: list[Tensor | None], wanted: Sequence[bool]) -> Gradients:
        """Return the inputs' gradients from the outputs'."""
        raise NotImplementedError

    def saved_values(self) -> dict[Any, Saved]:
        """Return what this step saved, or raise if it has been freed."""
        if self.recompute is not None:
            self.saved, self.recompute = self.recompute(), None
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

    @property
    def next_functions(self) -> tuple[tuple[Any, int], ...]:
        """For each tensor input, the step that made it and which of its outputs it is, or `(None, 0)`."""
        return tuple(
            (AccumulateGrad(edge), 0) if isinstance(edge, Tensor) else edge or (None, 0) for edge in self.edges
        )

    def register_prehook(self, hook: Hook) -> RemovableHandle:
        """Call `hook(grad_outputs)` before this step runs backward. It may return a tuple to use instead."""
        return add_hook(self, "before", hook)

    def register_hook(self, hook: Hook) -> RemovableHandle:
        """Call `hook(grad_inputs, grad_outputs)` after this step runs backward. It may return other `grad_inputs`."""
        return add_hook(self, "after", hook)

    def check_observable(self, slot: int) -> None:
        """Raise if only a part of this output's gradient would pass through here."""

    def hand_over(self, tensor: Tensor, edge: Any) -> None:
        """Hear that the history of `tensor` is now `edge`. If it retains its gradient, it goes on doing so there."""
        if self.retained and (holders := [holder for _, holder in self.retained if holder() is tensor]):
            self.retained = [entry for entry in self.retained if entry[1]() is not tensor]
            node, slot = edge
            node.retained = [*(node.retained or ()), (slot, holders[0])]

    def __repr__(self) -> str:
        return f"<{self.name()}>"


@dataclass(frozen=True, eq=False)
class AccumulateGrad:
    """What stands for the leaf `variable` in `next_functions`."""

    variable: Tensor
    next_functions = ()

    def name(self) -> str:
        """Return the name of this step."""
        return "AccumulateGrad"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, AccumulateGrad) and other.variable is self.variable

    def __hash__(self) -> int:
        return id(self.variable)


class PrimitiveNode(Node):
    """The history of one primitive call."""

    primitive: Primitive

    def name(self) -> str:
        """Return, say, `MulBackward`."""
        name = getattr(self.primitive, "name", type(self.primitive).__name__)
        return "".join(word[0].upper() + word[1:] for word in name.split("_")) + "Backward"

    def backward(self, grads: list[Tensor | None], wanted: Sequence[bool]) -> Gradients:
        """Call the primitive's gradient rule with the saved values."""
        values = {
            position: unpack(saved, self.edges[position] if position >= 0 else (self, ~position), self)
            for position, saved in self.saved_values().items()
        }
        return self.apply_rule(grads, values, wanted)

    def apply_rule(self, grads: list[Tensor | None], values: dict[int, Tensor], wanted: Sequence[bool]) -> Gradients:
        """Call the primitive's gradient rule with `values` for those that were saved."""
        inputs: list[Any] = list(self.specs)
        outputs: list[Any] = [None] * self.output_count
        for position, value in values.items():
            if position >= 0:
                inputs[position] = value
            else:
                outputs[~position] = value
        if self.output_count == 1:
            return self.primitive.gradient(grads[0], Call(inputs, outputs[0], wanted))
        return self.primitive.gradient(grads, Call(inputs, outputs, wanted))


def record(primitive: Primitive, inputs: Sequence[Tensor], specs: Sequence[Spec], result: Any) -> None:
    """Put a call of `primitive` on the tape, as the history of its floating-point and complex results.

    Every operation passes through here, so it does the work of `Node.__init__` and `save` without the calls.
    """
    node = _new(PrimitiveNode)
    node.primitive, node.specs, node.sequence = primitive, specs, next_sequence()
    edges: list[Edge | None] = []
    node.edges = edges
    pattern = 1  # After this leading bit, a bit for each input: whether its gradient is wanted.
    for tensor in inputs:
        if tensor._requires_grad:
            edges.append(tensor if tensor._edge is None else tensor._edge)
            pattern += pattern + 1
        else:
            edges.append(None)
            pattern += pattern

    if type(result) is tuple:
        outputs, node.output_count = result, len(result)
        for slot, output in enumerate(outputs):
            if output._spec.dtype._kind >= _FLOAT:
                output._requires_grad, output._edge = True, (node, slot)
    elif result._spec.dtype._kind >= _FLOAT:
        outputs = (result,)
        result._requires_grad, result._edge = True, (node, 0)
    else:
        return

    if primitive.saves:
        positions = primitive._saved_by_pattern.get(pattern)
        if positions is None:
            positions = primitive._saved_by_pattern[pattern] = _saved_positions(primitive, edges, len(outputs))
        node.saved = saved = {}
        is_eager = thread.interpreter is None
        for position in positions:
            tensor = inputs[position] if position >= 0 else outputs[~position]
            data, storage = tensor._data if is_eager else tensor._alias(), tensor._storage
            saved[position] = data, tensor._spec, storage, storage.version


def _saved_positions(primitive: Primitive, edges: Sequence[Edge | None], output_count: int) -> list[int]:
    """Return the position of each input to save, and the complement of the position of each output."""
    positions = primitive.saved_for([edge is not None for edge in edges])
    every_output = [~slot for slot in range(output_count)]
    return [saved for position in positions for saved in (every_output if position == OUTPUT else [position])]


install_tape(record)
