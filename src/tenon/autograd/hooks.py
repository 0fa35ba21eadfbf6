"""Hooks on tensors and on the steps of the tape.

A leaf keeps its own. Any other tensor's are kept by the step that made it, so they outlive the tensor.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tenon.autograd.tape import Node
from tenon.core.dispatch import Gradients
from tenon.core.errors import ArgumentTypeError, GradientError
from tenon.core.hooks import Hook, Hooks, RemovableHandle, add_hook, listed
from tenon.core.state import rewiring, thread
from tenon.core.tensor import Tensor


def register_hook(tensor: Tensor, hook: Hook) -> RemovableHandle:
    """Call `hook(grad)` whenever this tensor's gradient has been computed. It may return a gradient to use instead."""
    _check_hookable("register_hook", tensor)
    if not isinstance(tensor._edge, tuple):
        return add_hook(tensor, "gradient", hook)
    node, slot = tensor._edge
    node.check_observable(slot)
    return add_hook(node, slot, hook)


def register_post_accumulate_grad_hook(tensor: Tensor, hook: Hook) -> RemovableHandle:
    """Call `hook(tensor)` whenever `backward` has added to the `grad` of this leaf."""
    _check_hookable("register_post_accumulate_grad_hook", tensor)
    if not tensor.is_leaf:
        raise GradientError("register_post_accumulate_grad_hook: only a leaf accumulates a gradient")
    return add_hook(tensor, "accumulated", hook)


def run_on_leaves(found: dict[Any, Tensor]) -> None:
    """Put the gradient of each leaf in `found` through that leaf's hooks."""
    for key, gradient in found.items():
        if type(key) is not tuple and (hooks := _hooks_of(key)) is not None:
            found[key] = _through(listed(hooks, "gradient"), gradient)


def run_after_accumulating(tensor: Tensor) -> None:
    """Tell the hooks of `tensor` that its `grad` is up to date."""
    if (hooks := _hooks_of(tensor)) is not None:
        for hook in listed(hooks, "accumulated"):
            if hook(tensor) is not None:
                raise GradientError("a hook that runs after accumulation must return None; change grad in place")


def run_on_outputs(node: Node, grads: Sequence[Tensor | None]) -> list[Tensor | None]:
    """Return the gradients of the outputs of `node`, each put through that output's hooks."""
    if thread.interpreter is not None:
        thread.interpreter.enter_tape(node.sequence)
    return [None if grad is None else _through(listed(node._hooks, slot), grad) for slot, grad in enumerate(grads)]


def run_around(node: Node, grads: Gradients, wanted: Sequence[bool], backward: Callable[..., Gradients]) -> Gradients:
    """Return `backward(node, grads, wanted)`, run between the hooks of `node` itself."""
    for hook in listed(node._hooks, "before"):
        grads = _replaced(grads, hook(tuple(grads)))
    results = backward(node, list(grads), wanted)
    for hook in listed(node._hooks, "after"):
        results = _replaced(results, hook(tuple(results), tuple(grads)))
    return results


def _hooks_of(tensor: Tensor) -> Hooks | None:
    return tensor._hooks if thread.interpreter is None else thread.interpreter.hooks_of(tensor)


def _check_hookable(caller: str, tensor: Tensor) -> None:
    if not tensor.requires_grad:
        raise GradientError(f"{caller}: this tensor does not require grad")
    rewiring(tensor, f"{caller}() changes")


def _through(hooks: list[Hook], gradient: Tensor) -> Tensor:
    for hook in hooks:
        if (result := hook(gradient)) is not None:
            gradient = _checked(result, gradient)
    return gradient


def _replaced(grads: Gradients, results: Any) -> Gradients:
    if results is None:
        return grads
    if len(results) != len(grads):
        raise GradientError(f"a hook returned {len(results)} gradients, but was given {len(grads)}")
    return [new if old is None or new is None else _checked(new, old) for old, new in zip(grads, results, strict=True)]


def _checked(result: Any, gradient: Tensor) -> Tensor:
    if not isinstance(result, Tensor):
        raise ArgumentTypeError(f"a hook must return a tensor or None, but returned {type(result).__name__}")
    if result._spec != gradient._spec:
        raise GradientError(
            f"a hook returned {result._spec.shape} of {result.dtype} "
            f"for a gradient that is {gradient._spec.shape} of {gradient.dtype}"
        )
    return result
