"""`mx.autograd`: records operations on arrays inside `record()`, and differentiates them."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import Any

from tenon.autograd.mutation import rebase
from tenon.autograd.tape import Node
from tenon.core.dispatch import Gradients
from tenon.core.state import needs_data
from tenon.core.tensor import Tensor
from tenon.mx.adapting import expect_shape
from tenon.mx.base import MXNetError, blaming
from tenon.mx.modes import is_recording, is_training, modes, switched
from tenon.mx.ndarray import history
from tenon.mx.ndarray.ndarray import NDArray
from tenon.mx.storage import as_stype
from tenon.prims.creation import copy, zeros_like

__all__ = [
    "Function",
    "backward",
    "grad",
    "is_recording",
    "is_training",
    "mark_variables",
    "pause",
    "predict_mode",
    "record",
    "set_recording",
    "set_training",
    "train_mode",
]

_Block = contextlib.AbstractContextManager[None]


def record(train_mode: bool = True) -> _Block:
    """Record the operations inside the `with` block, so that `backward` can differentiate them."""
    return switched(True, train_mode)


def pause(train_mode: bool = False) -> _Block:
    """Record nothing inside the `with` block."""
    return switched(False, train_mode)


def train_mode() -> _Block:
    """Have layers behave as in training inside the `with` block."""
    return switched(training=True)


def predict_mode() -> _Block:
    """Have layers behave as in inference inside the `with` block."""
    return switched(training=False)


def set_recording(is_recording: bool) -> bool:
    """Turn recording on or off, and return whether it was on."""
    before, modes.is_recording = modes.is_recording, bool(is_recording)
    return before


def set_training(train_mode: bool) -> bool:
    """Turn training behaviour on or off, and return whether it was on."""
    before, modes.is_training = modes.is_training, bool(train_mode)
    return before


def mark_variables(variables: Any, gradients: Any, grad_reqs: str | Sequence[str] = "write") -> None:
    """Do `attach_grad` on each of `variables`, with `gradients` as the buffers."""
    arrays, buffers = _listed(variables), _listed(gradients)
    requests = [grad_reqs] * len(arrays) if isinstance(grad_reqs, str) else grad_reqs
    with blaming("mark_variables"):
        for array, buffer, request in zip(arrays, buffers, requests, strict=True):
            expect_shape("a gradient", buffer._tensor, array.shape)
            array._mark(buffer, request)


def backward(heads: Any, head_grads: Any = None, retain_graph: bool = False, train_mode: bool = True) -> None:
    """Send the gradient of `heads`, weighted by `head_grads`, to the variables that they depend on."""
    with blaming("backward"), switched(False, train_mode):
        history.backward(*_seeded(heads, head_grads), retain_graph)


def grad(
    heads: Any,
    variables: Any,
    head_grads: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    train_mode: bool = True,
) -> Any:
    """Return a list of the gradients for `variables`, even for one, and leave every `grad` alone.

    `create_graph` records them.
    """
    arrays = _listed(variables)
    with blaming("grad"), switched(create_graph, train_mode):
        if not all(array._tensor.requires_grad for array in arrays):
            raise MXNetError("every variable must have had attach_grad() called on it")
        keep = create_graph if retain_graph is None else retain_graph
        found = history.gradients(*_seeded(heads, head_grads), [x._tensor for x in arrays], keep, create_graph)
        results = []
        for array in arrays:
            gradient = found[array._tensor]
            gradient = zeros_like(array._tensor) if gradient is None else as_stype(gradient, array.stype)
            results.append(NDArray(gradient, array.context).copy())
    return results


class Function:
    """An operation with a gradient of your own. Define `forward` and `backward` on arrays, and call an instance."""

    saved_tensors: tuple[NDArray, ...] = ()
    _is_used = False

    def save_for_backward(self, *arrays: NDArray) -> None:
        """Keep `arrays` as `saved_tensors`."""
        self.saved_tensors = arrays

    def forward(self, *inputs: NDArray) -> Any:
        """Return the output, or a tuple of them."""
        raise NotImplementedError

    def backward(self, *output_grads: NDArray) -> Any:
        """Return the gradient for each input, from that of each output."""
        raise NotImplementedError

    def __call__(self, *inputs: NDArray) -> Any:
        """Run `forward`, and record `backward` as its gradient. An instance serves for one call."""
        if self._is_used:
            raise MXNetError(f"an instance of {type(self).__name__} can be called only once; make another")
        self._is_used = True
        with switched(recording=False):
            result = self.forward(*inputs)
        if not is_recording():
            return result
        outputs = [NDArray(copy(array._tensor.detach()), array.context) for array in _listed(result)]
        node = _FunctionCall([array._tensor for array in inputs], len(outputs))
        node.function, node.output_specs = self, [array._tensor._spec for array in outputs]
        for slot, array in enumerate(outputs):
            array._is_recorded = True
            if array._tensor.dtype.is_floating_point:
                rebase(array._tensor, node, slot)
        return outputs[0] if isinstance(result, NDArray) else tuple(outputs)


class _FunctionCall(Node):
    function: Function
    output_specs: list[Any]

    def name(self) -> str:
        return f"{type(self.function).__name__}.backward"

    def backward(self, grads: list[Tensor | None], wanted: Sequence[bool]) -> Gradients:
        needs_data(f"{self.name()} is written in Python")
        pairs = zip(grads, self.output_specs, strict=True)
        heads = [NDArray(zeros_like(spec) if grad is None else copy(grad)) for grad, spec in pairs]
        results = _listed(self.function.backward(*heads))
        if len(results) != len(wanted):
            raise MXNetError(f"{self.name()} returned {len(results)} gradients for {len(wanted)} inputs")
        inputs = zip(results, self.specs, strict=True)
        return [expect_shape(f"a result of {self.name()}", array._tensor, spec.shape) for array, spec in inputs]


def _listed(arrays: Any) -> list[Any]:
    return [arrays] if isinstance(arrays, NDArray) else list(arrays)


def _seeded(heads: Any, head_grads: Any) -> tuple[list[Tensor], list[Tensor | None]]:
    outputs = [array._head() for array in _listed(heads)]
    seeds = [None] * len(outputs) if head_grads is None else _listed(head_grads)
    return outputs, [None if seed is None else seed._tensor for seed in seeds]
