"""What the body of an operator needs: Tenon's operators, expected shapes, writes to states, a gradient of its own."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any

from tenon.autograd.mutation import rebase
from tenon.autograd.tape import Node, save, unpack
from tenon.core.abstract import hollow
from tenon.core.dims import Dim, Shape, Symbolic
from tenon.core.dispatch import Gradients
from tenon.core.dtypes import DType
from tenon.core.spec import Spec
from tenon.core.state import thread
from tenon.core.tensor import Tensor
from tenon.mx.base import MXNetError
from tenon.mx.storage import put
from tenon.ops.registry import OPERATORS
from tenon.prims.base import is_differentiating


class _Operators:
    """Tenon's operators by their registered names: `ops.conv2d`, or `ops["linalg.norm"]` for a qualified one."""

    def __getitem__(self, name: str) -> Callable[..., Any]:
        return OPERATORS[name].function

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in OPERATORS:
            raise AttributeError(f"Tenon has no operator {name!r}")
        vars(self)[name] = self[name]
        return self[name]


ops = _Operators()

equating: ContextVar[Callable[[Dim, Dim], None]] = ContextVar("equating")
"""During shape inference: hears that two sizes, of which one at least is unknown, are equal."""

keepsakes: ContextVar[Iterator[dict[str, Any]]] = ContextVar("keepsakes", default=iter(()))  # noqa: B039
"""While an executor runs: for each operator that `runs_python`, in turn, a dict that lasts between passes."""


@contextlib.contextmanager
def keeping(kept: Sequence[dict[str, Any]]) -> Iterator[None]:
    """Offer these as the `keepsakes` inside the block."""
    token = keepsakes.set(iter(kept))
    try:
        yield
    finally:
        keepsakes.reset(token)


class Undetermined(Exception):
    """An operator needs a shape that inference has not found yet."""


class Open(Tensor):
    """An input whose shape inference has yet to find. Any use but `expect_shape` puts the operator off until later."""

    def __init__(self, dtype: DType) -> None:
        self._dtype = dtype
        self.expected: Shape | None = None

    @property
    def dtype(self) -> DType:
        """The type of the elements, which is known."""
        return self._dtype

    def __getattr__(self, name: str) -> Any:
        if name in ("_spec", "_data", "_storage"):
            raise Undetermined
        raise AttributeError(name)


def expect_shape(name: str, input: Any, shape: Sequence[Dim], or_else: Sequence[Dim] | None = None) -> Any:
    """Return `input`, which must have `shape` or `or_else`. Under inference, this sizes an input that was left open.

    None, for an input that is absent, passes through.
    """
    shape = tuple(shape)
    if input is None:
        return None
    if isinstance(input, Open):
        input.expected = shape
        return hollow(Spec(shape, input.dtype))
    actual = input._spec.shape
    if actual == shape or (or_else is not None and actual == tuple(or_else)):
        return input
    clashes = [(found, wanted) for found, wanted in zip(actual, shape, strict=False) if found != wanted]
    equate = equating.get(None)  # Only inference solves for a name. To `tenon.check` it is a size of its own.
    if equate is None or len(actual) != len(shape) or not all(Symbolic in map(type, pair) for pair in clashes):
        raise MXNetError(f"{name} is {actual}, but must be {shape}")
    for found, wanted in clashes:
        equate(found, wanted)
    return hollow(Spec(shape, input.dtype))


def expect_same_shape(**inputs: Tensor) -> list[Tensor]:
    """Return `inputs`, which must all have one shape. Under inference, any of them sizes the others."""
    shape = next((x for x in inputs.values() if not isinstance(x, Open)), next(iter(inputs.values())))._spec.shape
    return [expect_shape(name, input, shape) for name, input in inputs.items()]


def overwrite(state: Tensor, value: Tensor) -> None:
    """Write `value`, cast and broadcast, into `state`. As in MXNet, gradients take no notice."""
    was_enabled, thread.grad_enabled = thread.grad_enabled, False  # `no_grad` would cost as much as a small write.
    try:
        put(state.data, value)
    finally:
        thread.grad_enabled = was_enabled


def with_gradient(output: Tensor, inputs: Sequence[Tensor], rule: Callable[..., Any], *reads: Tensor | None) -> Tensor:
    """Return `output`, with `rule(grad, *reads)` as the gradient for `inputs`: a tensor, or one or None for each.

    A loss layer ignores `grad`. If one of `reads` is None, as a label is when `to_module` is given none, `output`
    keeps its true gradient.
    """
    present = [tensor for tensor in reads if tensor is not None]
    if len(present) < len(reads) or not is_differentiating(inputs):
        return output
    node = _OwnGradient(inputs)
    node.rule, node.saved = rule, dict(enumerate(map(save, present)))
    result = output.detach()
    rebase(result, node, 0)
    return result


class _OwnGradient(Node):
    rule: Callable[..., Any]

    def name(self) -> str:
        return "OwnGradient"

    def backward(self, grads: list[Tensor | None], wanted: Sequence[bool]) -> Gradients:
        result = self.rule(grads[0], *(unpack(saved, None, self) for saved in self.saved_values().values()))
        return [result] if isinstance(result, Tensor) else result
