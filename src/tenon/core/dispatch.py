"""The one point that every primitive call passes.

A call goes to the thread's interpreter if there is one, and otherwise runs: on the NumPy reference when the work is
small, on a generated kernel when it is large. That choice is made once per signature, from shapes and dtypes alone.
Either way the tape then hears of the call, if a gradient could flow through it.
"""

from __future__ import annotations

import contextvars
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np

from tenon.core.errors import GradientError, OperationError
from tenon.core.spec import Spec
from tenon.core.state import Placeholder, thread
from tenon.core.storage import Storage
from tenon.core.tensor import ESCAPED, MADE_WITHOUT_GRAD, Cut, Tensor
from tenon.kernels.buffer import Buffer

Gradients: TypeAlias = Sequence[Tensor | None]

OUTPUT = -1
"""In `Primitive.saves`: the output, or all of them. `~n` is output `n` alone, for `n` above 0."""

_MAX_PLANS = 20_000


class Call(NamedTuple):
    """What a gradient rule knows of the forward call. A value that was not saved is only its `Spec`."""

    inputs: Sequence[Any]
    output: Any
    wanted: Sequence[bool]
    """For each input, whether its gradient is needed."""


class Primitive:
    """An operation with its own shape rule, reference and gradient. Tensors go by position, settings are fields."""

    saves: ClassVar[tuple[int, ...]] = ()
    """The positions of the inputs whose values `gradient` reads, and `OUTPUT` if it reads that."""

    def shape(self, *inputs: Any, **unused: Any) -> Any:
        """Return the output's `Spec`, or a list of them, from the inputs'. Raise if they do not fit."""
        raise NotImplementedError

    def reference(self, *inputs: Any, **unused: Any) -> Any:
        """Compute with NumPy: the plainest correct form, which kernels are tested against."""
        raise NotImplementedError

    def gradient(self, grad: Any, call: Call) -> Gradients:
        """Return each input's gradient, in primitives. The tape sums it down to the input's shape."""
        raise GradientError(f"{self} has no gradient")

    def saved_for(self, wanted: Sequence[bool]) -> Sequence[int]:
        """Return `saves`, less what only an unwanted gradient would read."""
        return self.saves

    def runner(self, inputs: Sequence[Spec], output: Any) -> Callable[..., Any]:
        """Return the function of arrays that eager calls with this signature run."""
        return self.reference

    def __call__(self, *inputs: Tensor) -> Any:
        """Apply this primitive."""
        key: list[Any] = [self]
        arrays = []
        is_tracked = False
        for tensor in inputs:
            key.append(tensor._spec)
            arrays.append(tensor._data)
            if tensor._cut is not None:
                tensor._refresh()
            if tensor._requires_grad:
                is_tracked = True

        if thread.interpreter is not None:
            result = thread.interpreter.apply(self, inputs)
        else:
            run, spec = _plans.get(signature := tuple(key)) or _plan(signature)
            try:
                data = _quiet.copy().run(run, *arrays)
            except (TypeError, AttributeError):
                if any(isinstance(array, Placeholder) for array in arrays):
                    raise OperationError(ESCAPED) from None
                raise
            if type(spec) is Spec:
                result = _new(Tensor)
                result._data = data if type(data) is np.ndarray else np.asarray(data)  # NumPy makes 0-dim scalars.
                result._spec = spec
                result._storage = Storage()
            else:
                result = tuple(map(_wrap_output, data, spec))

        if is_tracked and thread.grad_enabled:
            _record(self, inputs, result)
        return result


class View(Primitive):
    """A primitive whose result shares its input's memory. Call `cut` to apply it."""

    def locate(self, x: Buffer) -> Buffer | None:
        """Return the view's strides from the input's, or None if it needs a copy."""
        raise NotImplementedError

    def put(self, x: Tensor, part: Tensor) -> Tensor:
        """Return a tensor like `x` whose view is `part`."""
        raise NotImplementedError

    def cut(self, x: Tensor) -> Tensor:
        """Return the view of `x`, which remembers how it was cut."""
        view: Tensor = self(x)
        view._storage = storage = x._storage
        earlier = x._cut
        base, refusal = (x, None) if earlier is None else (earlier.base, earlier.refusal)
        if not thread.grad_enabled:
            refusal = MADE_WITHOUT_GRAD
        view._cut = Cut(base, earlier, self, storage.version, refusal)
        if not x._is_versioned:
            view._is_versioned = False
        return view


def install_tape(record: Callable[[Primitive, Sequence[Tensor], Any], None]) -> None:
    """Have `record` told of each call that a gradient could flow through."""
    global _record
    _record = record


def run_quietly(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call `function` with NumPy's floating-point warnings off."""
    return _quiet.copy().run(function, *arguments)


def _plan(signature: tuple[Any, ...]) -> tuple[Callable[..., Any], Any]:
    primitive, *inputs = signature
    output = primitive.shape(*inputs)
    if len(_plans) >= _MAX_PLANS:
        _plans.clear()
    plan = _plans[signature] = primitive.runner(inputs, output), output
    return plan


def _wrap_output(data: Any, spec: Spec) -> Tensor:
    tensor = _new(Tensor)
    tensor._data, tensor._spec, tensor._storage = np.asarray(data), spec, Storage()
    return tensor


_new = object.__new__
_plans: dict[tuple[Any, ...], tuple[Callable[..., Any], Any]] = {}
_record: Callable[[Primitive, Sequence[Tensor], Any], None]

# NumPy keeps its error state in a context variable. Entering a ready context is twenty times cheaper than `errstate`.
_quiet = contextvars.Context()
_quiet.run(np.seterr, all="ignore")
