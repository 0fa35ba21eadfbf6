"""Trades time for memory: a part of the forward pass keeps nothing for the backward pass, and runs again for it.

The part is recorded on the tape as usual, and then its steps drop what they saved. The first of them to run backward
calls the function again, and each takes the values that its twin in that second run saved.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from tenon.autograd.engine import history
from tenon.autograd.modes import enable_grad
from tenon.autograd.tape import Node, Saved, next_sequence
from tenon.core.errors import ArgumentError, GradientError
from tenon.core.state import autocasting, thread
from tenon.core.tensor import Tensor
from tenon.ops.generator import get_rng_state, set_rng_state
from tenon.random import fork_rng

__all__ = ["CheckpointError", "checkpoint", "checkpoint_sequential"]


class CheckpointError(GradientError):
    """A checkpointed function did not do the same when it ran again."""


def checkpoint(
    function: Callable[..., Any],
    *args: Any,
    use_reentrant: bool | None = None,
    preserve_rng_state: bool = True,
    context_fn: Callable[[], tuple[Any, Any]] | None = None,
    determinism_check: str = "default",
    debug: bool = False,
    early_stop: bool = True,
    **kwargs: Any,
) -> Any:
    """Return `function(*args, **kwargs)`, keeping only its arguments for the backward pass.

    The second run draws the same random numbers if `preserve_rng_state`. `context_fn` returns a context manager for
    each of the two runs. `use_reentrant` chooses between PyTorch's two implementations, and this one does all that
    either does. Inside `tenon.compile`, which plans its own memory, the function runs once.

    The second run always goes to the end and is compared with the first, whatever `early_stop`, `determinism_check`
    and `debug` say: in PyTorch they change its cost and its messages, and no result.
    """
    first, second = context_fn() if context_fn else (contextlib.nullcontext(), contextlib.nullcontext())
    if thread.interpreter is not None or not thread.grad_enabled:
        with first:
            return function(*args, **kwargs)
    random_state = get_rng_state() if preserve_rng_state else None
    segment = _Segment(functools.partial(function, *args, **kwargs), second, random_state)
    segment.watch(_tensors_in((args, kwargs), set()))
    with first:
        result, nodes = segment.run()
    segment.take_over(nodes)
    return result


def checkpoint_sequential(
    functions: Iterable[Callable[[Any], Any]],
    segments: int,
    input: Any,
    use_reentrant: bool | None = None,
    *,
    preserve_rng_state: bool = True,
) -> Any:
    """Run `functions`, such as a `Sequential`, in order, as so many `segments`. All but the last are checkpoints."""
    steps = list(functions)
    if not 1 <= segments <= len(steps):
        raise ArgumentError(f"checkpoint_sequential: segments must be from 1 to {len(steps)}, but got {segments}")
    size = len(steps) // segments
    last = size * (segments - 1)
    for start in range(0, last, size):
        input = checkpoint(_in_order, steps[start : start + size], input, preserve_rng_state=preserve_rng_state)
    return _in_order(steps[last:], input)


class _Segment:
    """One checkpointed call. Its steps hold it, and it holds none of them."""

    def __init__(self, call: Callable[[], Any], context: Any, random_state: Tensor | None) -> None:
        self._call, self._context, self._random_state = call, context, random_state
        self._autocast = thread.autocast
        self._versions: dict[Tensor, int] = {}
        self._outline: list[tuple[str, Any]] = []
        self._fresh: dict[int, dict[Any, Saved]] = {}

    def watch(self, tensors: Iterable[Tensor]) -> None:
        """Note tensors that must be as they are now when the function runs again."""
        self._versions = {tensor: tensor._storage.version for tensor in tensors} | self._versions

    def run(self) -> tuple[Any, list[Node]]:
        """Return the function's result, and the steps of its history that saved something."""
        start = next_sequence()
        result = self._call()
        nodes = history([tensor._edge for tensor in _tensors_in(result, set()) if tensor.requires_grad], start)
        self.watch(edge for node in nodes for edge in node.edges if isinstance(edge, Tensor))
        return result, [node for node in nodes if node.saved]

    def take_over(self, nodes: list[Node]) -> None:
        self._outline = _outline(nodes)
        for position, node in enumerate(nodes):
            node.saved, node.recompute = None, functools.partial(self._take, position)

    def _take(self, position: int) -> dict[Any, Saved]:
        if position not in self._fresh:
            if any(tensor._storage.version != version for tensor, version in self._versions.items()):
                raise CheckpointError("checkpoint: an argument or a parameter was modified by an inplace operation")
            with (
                fork_rng(enabled=self._random_state is not None),
                enable_grad(),
                autocasting(self._autocast),
                self._context,
            ):
                if self._random_state is not None:
                    set_rng_state(self._random_state)
                _, nodes = self.run()
            if _outline(nodes) != self._outline:
                raise CheckpointError("checkpoint: the function took other steps, or shapes, when it ran again")
            self._fresh = dict(enumerate(node.saved_values() for node in nodes))
        return self._fresh.pop(position)


def _outline(nodes: list[Node]) -> list[tuple[str, Any]]:
    return [(node.name(), tuple(node.specs)) for node in nodes]


def _tensors_in(value: Any, seen: set[int]) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif id(value) not in seen and not callable(value):
        seen.add(id(value))
        members = value if isinstance(value, Mapping) else getattr(value, "__dict__", {})
        for member in value if isinstance(value, tuple | list) else members.values():
            yield from _tensors_in(member, seen)


def _in_order(functions: list[Callable[[Any], Any]], input: Any) -> Any:
    for function in functions:
        input = function(input)
    return input
