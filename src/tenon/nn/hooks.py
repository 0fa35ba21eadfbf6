"""A module's hooks: how they are registered, and how a call runs between them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from tenon.autograd.function import Function
from tenon.core.errors import GradientError, OperationError, UnsupportedError
from tenon.core.hooks import Hook, Hooks, RemovableHandle, add_hook, listed, registry_of
from tenon.core.state import thread
from tenon.core.tensor import Tensor

_Watcher = Callable[[tuple[Any, ...]], Sequence[Any]]


@dataclass
class _WithOptions:
    """A forward hook that was registered with other than the default options."""

    hook: Hook
    with_kwargs: bool
    always_call: bool = False

    def __call__(self, module: Any, args: Any, kwargs: Any, *output: Any) -> Any:
        return self.hook(module, args, kwargs, *output) if self.with_kwargs else self.hook(module, args, *output)


class HasHooks:
    """The part of `Module` that keeps hooks. Each method returns a handle, and `prepend` puts the new hook first."""

    _hooks: Hooks | None = None

    # PyTorch's names for the dicts, through which scripts list and clear hooks.
    _forward_pre_hooks = property(lambda self: registry_of(self, "before forward"))
    _forward_hooks = property(lambda self: registry_of(self, "after forward"))
    _backward_hooks = property(lambda self: registry_of(self, "after backward"))

    def register_forward_pre_hook(
        self, hook: Hook, *, prepend: bool = False, with_kwargs: bool = False
    ) -> RemovableHandle:
        """Call `hook(module, args)` before each call. It may return new arguments.

        `with_kwargs` calls `hook(module, args, kwargs)`, which may return a new pair.
        """
        return add_hook(self, "before forward", _WithOptions(hook, True) if with_kwargs else hook, prepend)

    def register_forward_hook(
        self, hook: Hook, *, prepend: bool = False, with_kwargs: bool = False, always_call: bool = False
    ) -> RemovableHandle:
        """Call `hook(module, args, output)` after each call. It may return a new output.

        `with_kwargs` passes them after `args`. `always_call` calls it even if `forward` raises, with no output.
        """
        entry = _WithOptions(hook, with_kwargs, always_call) if with_kwargs or always_call else hook
        return add_hook(self, "after forward", entry, prepend)

    def register_full_backward_pre_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(module, grad_output)` when the outputs' gradients are known. It may return others."""
        return add_hook(self, "before backward", hook, prepend)

    def register_full_backward_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(module, grad_input, grad_output)` when the positional inputs' gradients are known.

        It may return another `grad_input`. The module's inputs and outputs cannot then be written in place.
        """
        return add_hook(self, "after backward", hook, prepend)

    def register_backward_hook(self, hook: Hook) -> RemovableHandle:
        """Refuse: PyTorch gives this deprecated hook the gradients of whichever of its kernels ran last."""
        raise UnsupportedError("register_backward_hook is not supported; use register_full_backward_hook")

    def register_state_dict_pre_hook(self, hook: Hook) -> RemovableHandle:
        """Call `hook(module, prefix, keep_vars)` before `state_dict`."""
        return add_hook(self, "before saving", hook)

    def register_state_dict_post_hook(self, hook: Hook) -> RemovableHandle:
        """Call `hook(module, state_dict, prefix, local_metadata)` after `state_dict`, to change it in place."""
        return add_hook(self, "after saving", hook)

    def register_load_state_dict_pre_hook(self, hook: Hook) -> RemovableHandle:
        """Call `hook` before anything is loaded, to change the dict in place.

        It takes `(module, state_dict, prefix, local_metadata, strict, missing_keys, unexpected_keys, error_msgs)`.
        """
        return add_hook(self, "before loading", hook)

    def register_load_state_dict_post_hook(self, hook: Hook) -> RemovableHandle:
        """Call `hook(module, incompatible_keys)` after loading. Keys that it removes from those lists are forgiven."""
        return add_hook(self, "after loading", hook)


def call_with_hooks(module: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Run the `forward` of `module` between its hooks."""
    try:
        for hook in listed(module._hooks, "before forward"):
            args, kwargs = _arguments_after(hook, module, args, kwargs)
        taps = _BackwardTaps(module)
        args = taps.on_inputs(args)
        output = module.forward(*args, **kwargs)
    except Exception:
        for hook in listed(module._hooks, "after forward"):
            if isinstance(hook, _WithOptions) and hook.always_call:
                hook(module, args, kwargs, None)
        raise
    for hook in listed(module._hooks, "after forward"):
        result = hook(module, args, kwargs, output) if isinstance(hook, _WithOptions) else hook(module, args, output)
        output = output if result is None else result
    return taps.on_output(output)


def _arguments_after(hook: Hook, module: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Any]:
    if not isinstance(hook, _WithOptions):
        result = hook(module, args)
        return args if result is None else result if isinstance(result, tuple) else (result,), kwargs
    result = hook(module, args, kwargs)
    if result is not None and not (isinstance(result, tuple) and len(result) == 2):
        raise OperationError("a forward pre-hook with kwargs must return None or the pair (args, kwargs)")
    return result or (args, kwargs)


class _BackwardTaps:
    """Runs the backward hooks of one call, from a step of history on each side of it."""

    def __init__(self, module: Any) -> None:
        self._module = module
        self._before, self._after = listed(module._hooks, "before backward"), listed(module._hooks, "after backward")
        self._grad_output: tuple[Any, ...] | None = None

    def on_inputs(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        self._input_count, self._has_inputs = len(args), bool(_tracked(args))
        return _tapped(args, self._leave) if self._after else args

    def on_output(self, output: Any) -> Any:
        if not (self._before or self._after):
            return output
        if isinstance(output, tuple):
            return getattr(output, "_make", tuple)(_tapped(output, self._enter))
        if not isinstance(output, Tensor):
            raise GradientError(f"a backward hook needs a tensor or a tuple as output, not {type(output).__name__}")
        return _tapped((output,), self._enter)[0]

    def _enter(self, grads: tuple[Any, ...]) -> tuple[Any, ...]:
        for hook in self._before:
            grads = _revised(grads, hook(self._module, grads))
        self._grad_output = grads
        if not self._has_inputs:  # No gradient will reach the other side.
            self._leave((None,) * self._input_count)
        return grads

    def _leave(self, grads: tuple[Any, ...]) -> tuple[Any, ...]:
        grad_output, self._grad_output = self._grad_output, None
        for hook in self._after if grad_output is not None else ():
            grads = _revised(grads, hook(self._module, grads, grad_output))
        return grads


class _BackwardHook(Function):
    @staticmethod
    def forward(ctx: Any, *tensors: Tensor) -> Any:
        ctx.set_materialize_grads(False)
        return tensors

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        return grads


def _tracked(values: tuple[Any, ...]) -> list[int]:
    return [n for n, x in enumerate(values) if thread.grad_enabled and isinstance(x, Tensor) and x.requires_grad]


def _tapped(values: tuple[Any, ...], watcher: _Watcher) -> tuple[Any, ...]:
    """Return `values`, with their gradients routed through `watcher`, which gets None for each that has none."""
    places, count = _tracked(values), len(values)
    if not places:
        return values

    def hook(grads: tuple[Any, ...]) -> list[Any]:
        revised = watcher(_placed((None,) * count, places, grads))
        return [revised[place] for place in places]

    # Each gets a view of its own, so that a tensor that is passed twice has two gradients.
    tensors = _BackwardHook.apply(*(values[place].view_as(values[place]) for place in places))
    tensors[0].grad_fn.register_prehook(hook)
    return _placed(values, places, tensors)


def _placed(values: tuple[Any, ...], places: list[int], others: Sequence[Any]) -> tuple[Any, ...]:
    changes = dict(zip(places, others, strict=True))
    return tuple(changes.get(place, value) for place, value in enumerate(values))


def _revised(grads: tuple[Any, ...], result: Any) -> tuple[Any, ...]:
    if result is not None and len(result) != len(grads):
        raise GradientError(f"a backward hook returned {len(result)} gradients, but was given {len(grads)}")
    return grads if result is None else tuple(result)
