"""`Function`: an operation whose gradient the user writes.

`forward` runs with history off, and one node on the tape then stands for all of it. The node owns the context, and
saved tensors are kept without their history, so that even a saved output makes no reference cycle.
"""

from __future__ import annotations

import functools
import inspect
import weakref
from collections.abc import Sequence
from typing import Any

from tenon.autograd.engine import edge_of
from tenon.autograd.modes import enable_grad, no_grad
from tenon.autograd.mutation import check_history_allows_write, rebase, record_write
from tenon.autograd.tape import Node, Saved, save, unpack
from tenon.core.dispatch import Call, Gradients
from tenon.core.dtypes import Kind
from tenon.core.errors import ArgumentTypeError, GradientError
from tenon.core.spec import Spec
from tenon.core.state import rewiring, thread
from tenon.core.tensor import MADE_WITHOUT_GRAD, Cut, Edge, Tensor
from tenon.prims.creation import zeros_like
from tenon.prims.views import Reshape

_CUSTOM_VIEW = "a custom Function returned it, and the write would bypass that function's backward; clone() it first"


class FunctionCtx:
    """What `Function.forward` passes on to `Function.backward`. Values other than tensors may be set as attributes."""

    needs_input_grad: tuple[bool, ...]
    """For each argument of `apply`, whether it is a tensor that requires grad."""

    def __init__(self, needs_input_grad: tuple[bool, ...]) -> None:
        self.needs_input_grad = needs_input_grad
        self._to_save: tuple[Tensor | None, ...] = ()
        self._dirty: tuple[Tensor, ...] = ()
        self._non_differentiable: tuple[Tensor, ...] = ()
        self._materializes = True
        self._node: weakref.ref[_FunctionNode] | None = None

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Keep `tensors` for `saved_tensors`. They are freed after the backward pass, and a write to one is noticed."""
        _check_tensors("save_for_backward", [tensor for tensor in tensors if tensor is not None])
        self._to_save = tensors

    @property
    def saved_tensors(self) -> tuple[Any, ...]:
        """The arguments of `save_for_backward`."""
        node = None if self._node is None else self._node()
        return () if node is None else node.unpack_saved()

    def mark_dirty(self, *tensors: Tensor) -> None:
        """Declare the inputs that `forward` writes in place. It must return each of them."""
        self._dirty = _check_tensors("mark_dirty", tensors)

    def mark_non_differentiable(self, *tensors: Tensor) -> None:
        """Declare the outputs that have no gradient. `backward` still takes an argument for each."""
        self._non_differentiable = _check_tensors("mark_non_differentiable", tensors)

    def set_materialize_grads(self, value: bool) -> None:
        """Set whether `backward` gets zeros (the default) or None for an output that no gradient reached."""
        self._materializes = value


class Function:
    """Base of an operation with its own gradient. Define the static methods `forward` and `backward`; call `apply`.

    >>> class RoundThrough(Function):
    ...     @staticmethod
    ...     def forward(ctx, x):
    ...         return x.round()
    ...
    ...     @staticmethod
    ...     def backward(ctx, grad):
    ...         return grad
    """

    @staticmethod
    def forward(*args: Any, **kwargs: Any) -> Any:
        """Return the result, or a tuple of them. The context comes first, unless `setup_context` is defined."""
        raise NotImplementedError("a subclass of autograd.Function must define forward")

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        """Fill the context after a `forward` that does not take one."""
        raise NotImplementedError("this subclass of autograd.Function takes its context in forward")

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Any) -> Any:
        """Return a gradient, or None, for each argument of `apply`, given one for each result."""
        raise NotImplementedError("a subclass of autograd.Function must define backward to be differentiated")

    @classmethod
    def apply(cls, *args: Any, **kwargs: Any) -> Any:
        """Run `forward`, and record `backward` as its gradient."""
        takes_context = cls.setup_context is Function.setup_context
        if kwargs or not takes_context:
            args, kwargs = _by_position(cls, takes_context, args, kwargs)
        context = FunctionCtx(tuple(isinstance(arg, Tensor) and arg.requires_grad for arg in args))
        # Before `forward`, which may write to an input and so change its history.
        node = _FunctionNode(cls, context, args) if thread.grad_enabled and any(context.needs_input_grad) else None
        with no_grad():
            if takes_context:
                result = cls.forward(context, *args, **kwargs)
            else:
                result = cls.forward(*args, **kwargs)
                cls.setup_context(context, args, result)

        results = result if isinstance(result, tuple) else (result,)
        _note_writes(cls, context._dirty, args, results)
        by_identity = {id(value): _as_output(value, context, args) for value in results}
        outputs = [by_identity[id(value)] for value in results]
        if node is not None:
            node.attach(args, results, outputs)
        context._to_save = context._dirty = context._non_differentiable = ()
        return getattr(result, "_make", tuple)(outputs) if isinstance(result, tuple) else outputs[0]


def once_differentiable(backward: Any) -> Any:
    """Mark a `Function.backward` that records no history, so that differentiating it again is an error."""

    @functools.wraps(backward)
    def guarded(ctx: Any, *grads: Any) -> Any:
        with no_grad():
            results = backward(ctx, *grads)
        if not thread.grad_enabled:
            return results
        results = results if isinstance(results, tuple) else (results,)
        return _Undifferentiable.apply(results, *grads, *ctx.saved_tensors)

    return guarded


class _Undifferentiable(Function):
    @staticmethod
    def forward(ctx: Any, results: tuple[Any, ...], *sources: Any) -> Any:
        return results

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        raise GradientError("cannot differentiate twice a Function whose backward is marked once_differentiable")


class _FunctionNode(Node):
    """The history of one call of `apply`. Its edges are those of the tensors among the arguments."""

    takes_sparse = True
    output_specs: list[Spec | None]
    sources: list[Edge | int | None]
    """Each saved tensor's history. That of an output is its slot, as an edge to this node would be a cycle."""

    def __init__(self, function: type[Function], context: FunctionCtx, args: Sequence[Any]) -> None:
        super().__init__([arg for arg in args if isinstance(arg, Tensor)])
        self.function, self.context = function, context
        self.is_tensor = [isinstance(arg, Tensor) for arg in args]

    def name(self) -> str:
        return f"{self.function.__name__}Backward"

    def attach(self, args: Sequence[Any], results: Sequence[Any], outputs: Sequence[Any]) -> None:
        """Become the history of `outputs`, which stand for the `results` of `forward`, and keep what it saved."""
        context = self.context
        self.output_count = len(outputs)
        self.output_specs = [output._spec if isinstance(output, Tensor) else None for output in outputs]
        slots = {}
        for slot, (result, output) in enumerate(zip(results, outputs, strict=True)):
            if not isinstance(output, Tensor) or output.dtype._kind < Kind.FLOAT:
                continue
            is_dirty = _is_among(output, context._dirty)
            if is_dirty:
                check_history_allows_write(output)
                rewiring(output, "a custom Function changes the gradient history of")
            if _is_among(result, context._non_differentiable):
                output._requires_grad, output._edge = False, None
                continue
            if is_dirty and output._cut is not None:
                value = output._alias()
                rebase(value, self, slot)
                record_write(output, value)
            else:
                rebase(output, self, slot)
            if is_dirty or not _is_among(result, args):
                slots[id(result)] = slot

        self.saved = {index: save(tensor) for index, tensor in enumerate(context._to_save) if tensor is not None}
        self.sources = [slots.get(id(tensor), _history_of(tensor)) for tensor in context._to_save]
        context._node = weakref.ref(self)

    def unpack_saved(self) -> tuple[Tensor | None, ...]:
        """Return the saved tensors."""
        saved = self.saved_values()
        sources = enumerate(self.sources)
        return tuple(self._restore(saved[index], source) if index in saved else None for index, source in sources)

    def _restore(self, saved: Saved, source: Edge | int | None) -> Tensor:
        # With its history in either mode, since a `backward` may itself differentiate what was saved.
        with enable_grad():
            tensor = unpack(saved, (self, source) if isinstance(source, int) else source, self)
        return source if isinstance(source, Tensor) and source._data is tensor._data else tensor

    def release(self) -> None:
        if self.saved:
            self.saved, self.sources = None, []

    def backward(self, grads: list[Tensor | None], wanted: Sequence[bool]) -> Gradients:
        if self.context._materializes:
            pairs = zip(grads, self.output_specs, strict=True)
            grads = [zeros_like(spec) if grad is None and spec is not None else grad for grad, spec in pairs]
        returned = self.function.backward(self.context, *grads)
        results = returned if isinstance(returned, tuple) else (returned,)

        count, rule = len(self.is_tensor), f"{self.function.__name__}.backward"
        if len(results) < count or any(extra is not None for extra in results[count:]):
            raise GradientError(f"{rule} returned {len(results)} gradients, but apply was given {count} arguments")
        gradients: list[Tensor | None] = []
        for position, (result, is_tensor) in enumerate(zip(results, self.is_tensor, strict=False)):
            if is_tensor:
                index = len(gradients)
                if result is not None and self.edges[index] is not None:
                    _check_gradient(f"{rule}: gradient {position}", result, self.specs[index])
                gradients.append(result)
            elif result is not None:
                raise GradientError(f"{rule}: argument {position} is not a tensor, so its gradient must be None")
        return gradients


class _CustomView(Reshape):
    """The step from a tensor to the view of it that a function returned. It is retraced if the tensor is written."""

    name = "custom_view"

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        raise GradientError(
            "a custom Function returned a view whose base has since been modified inplace, "
            "which would bypass that function's backward; return a clone() from forward"
        )


def _by_position(
    function: type[Function], takes_context: bool, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Return the arguments by position where they have one. `setup_context` is told of defaults too."""
    context = (None,) if takes_context else ()
    bound = inspect.signature(function.forward).bind(*context, *args, **kwargs)
    if not takes_context or bound.kwargs:
        bound.apply_defaults()
    for name, value in bound.kwargs.items():
        if isinstance(value, Tensor) and value.requires_grad:
            raise ArgumentTypeError(f"{function.__name__}.apply: {name} requires grad, so it must have a position")
    return bound.args[len(context) :], bound.kwargs


def _note_writes(
    function: type[Function], dirty: Sequence[Tensor], args: Sequence[Any], results: Sequence[Any]
) -> None:
    for tensor in dirty:
        if not (_is_among(tensor, args) and _is_among(tensor, results)):
            raise GradientError(f"{function.__name__}.forward: a tensor marked dirty must be an input and be returned")
        tensor._storage.version += 1  # The write may have gone through `.data` or NumPy.


def _as_output(result: Any, context: FunctionCtx, args: Sequence[Any]) -> Any:
    """Return the object that the caller gets. Only a dirty input is given a new history; others are left as found."""
    if not isinstance(result, Tensor) or _is_among(result, context._dirty):
        return result
    output = result._alias()
    cut, is_input = result._cut, _is_among(result, args)
    is_detached = is_input and result.requires_grad and not thread.grad_enabled
    if (is_input or cut is not None) and not (is_detached or _is_among(result, context._non_differentiable)):
        base = result if cut is None else cut.base
        refusal = _CUSTOM_VIEW if thread.grad_enabled else MADE_WITHOUT_GRAD
        output._cut = Cut(base, cut, _CustomView(result._spec.shape), result._storage.version, refusal)
    return output


def _history_of(tensor: Tensor | None) -> Edge | None:
    return edge_of(tensor) if tensor is not None and tensor.requires_grad else None


def _is_among(tensor: Tensor, values: Sequence[Any]) -> bool:
    return any(tensor is value for value in values)


def _check_tensors(caller: str, values: Sequence[Any]) -> tuple[Tensor, ...]:
    for value in values:
        if not isinstance(value, Tensor):
            raise ArgumentTypeError(f"{caller}: expected tensors, but got {type(value).__name__}")
    return tuple(values)


def _check_gradient(label: str, gradient: Any, input: Spec) -> None:
    if not isinstance(gradient, Tensor):
        raise GradientError(f"{label} must be a tensor or None, but is {type(gradient).__name__}")
    sizes = zip(reversed(input.shape), reversed(gradient._spec.shape), strict=False)
    if gradient.ndim < input.ndim or any(size not in (1, stretched) for size, stretched in sizes):
        raise GradientError(f"{label} is {gradient._spec.shape}, but its input is {input.shape}")
    if gradient.dtype.is_complex != input.dtype.is_complex:
        raise GradientError(f"{label} is {gradient.dtype}, but its input is {input.dtype}")
