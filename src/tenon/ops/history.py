"""The methods by which a tensor reaches autograd."""

from __future__ import annotations

from collections.abc import Sequence

from tenon.autograd import engine, hooks
from tenon.core.errors import GradientError
from tenon.core.state import rewiring
from tenon.core.tensor import Tensor
from tenon.ops.registry import attach, attach_property

__all__ = ["detach", "detach_", "is_inference"]


def detach(input: Tensor) -> Tensor:
    """Return a tensor that shares the memory of `input` and has no history."""
    return input.detach()


@attach
def backward(
    input: Tensor,
    gradient: Tensor | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    inputs: Tensor | Sequence[Tensor] | None = None,
) -> None:
    """Add this tensor's gradient to the `grad` of the leaves that it depends on. See `autograd.backward`."""
    engine.backward(input, gradient, retain_graph, create_graph, inputs=inputs)


@attach
def detach_(input: Tensor) -> Tensor:
    """Drop this tensor's history, which makes it a leaf that requires no gradient, and return it."""
    if input._cut is not None:
        raise GradientError("detach_: a view cannot be detached in place; use detach()")
    if input._requires_grad:
        rewiring(input, "detach_() changes")
        input._requires_grad, input._edge = False, None
    return input


@attach
def is_inference(input: Tensor) -> bool:
    """Return False, since `inference_mode` makes ordinary tensors."""
    return False


@attach_property
def retains_grad(input: Tensor) -> bool:
    """Whether `retain_grad` was called on this tensor, and it is not a leaf."""
    return input.grad_fn is not None and any(holder() is input for _, holder in input.grad_fn.retained or ())


attach(engine.retain_grad)
attach(hooks.register_hook)
attach(hooks.register_post_accumulate_grad_hook)
