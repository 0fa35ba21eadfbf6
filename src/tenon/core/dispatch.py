"""The one point that every primitive call passes.

A call goes to the thread's interpreter if there is one, and otherwise runs: on the NumPy reference when the work is
small, on a generated kernel when it is large. That choice is made once per signature, from shapes and dtypes alone.
Either way the tape then hears of the call, if a gradient could flow through it.
"""

from __future__ import annotations

import contextvars
import functools
import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeAlias

import numpy as np

from tenon.codegen import denormals
from tenon.codegen.capacity import SMALLEST_CHECKED
from tenon.core.errors import GradientError
from tenon.core.observing import Observer, seam
from tenon.core.spec import Spec
from tenon.core.state import MetaData, Placeholder, thread
from tenon.core.storage import Storage
from tenon.core.tensor import MADE_WITHOUT_GRAD, Cut, Tensor, no_array, wrap
from tenon.kernels.buffer import Buffer
from tenon.kernels.memory import make_room

Gradients: TypeAlias = Sequence[Tensor | None]
_Plan: TypeAlias = tuple[Callable[..., Any], Sequence[Spec], Any]
_Tape: TypeAlias = Callable[["Primitive", Sequence[Tensor], Sequence[Spec], Any], None]

OUTPUT = -1
"""In `Primitive.saves`: the output, or all of them. `~n` is output `n` alone, for `n` above 0."""

_MAX_PLANS = 8192


class Call(NamedTuple):
    """What a gradient rule knows of the forward call. A value that was not saved is only its `Spec`."""

    inputs: Sequence[Any]
    output: Any
    wanted: Sequence[bool]
    """For each input, whether its gradient is needed."""


def _construct(cls: type[Primitive], *settings: Any, **named: Any) -> Primitive:
    primitive = type.__call__(cls, *settings, **named)
    vars(primitive).update(_token=object(), _saved_by_pattern={})
    return primitive


class _Interned(type):
    """Equal settings give the same primitive, so that building and hashing one on every call costs only a look-up."""

    if not TYPE_CHECKING:
        __call__ = functools.lru_cache(maxsize=_MAX_PLANS)(_construct)


class Uninterned(_Interned):
    """For a primitive whose every instance is distinct, or too large to keep."""

    if not TYPE_CHECKING:
        __call__ = _construct


class Primitive(metaclass=_Interned):
    """An operation with its own shape rule, reference and gradient. Tensors go by position, settings are fields."""

    saves: ClassVar[tuple[int, ...]] = ()
    """The positions of the inputs whose values `gradient` reads, and `OUTPUT` if it reads that."""

    _token: object
    """Stands for this primitive in the keys of plans, and is cheaper to hash."""
    _saved_by_pattern: dict[int, list[int]]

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
        key: tuple[Any, ...]
        arrays: tuple[Any, ...]
        if len(inputs) == 1:  # The common cases are spelled out, since a loop would cost a sixth of a small operation.
            (x,) = inputs
            key, arrays = (self._token, x._spec), (x._data,)
        elif len(inputs) == 2:
            x, y = inputs
            key, arrays = (self._token, x._spec, y._spec), (x._data, y._data)
        else:
            key, arrays = (self._token, *map(_spec_of, inputs)), tuple(map(_data_of, inputs))
        is_tracked = False
        if thread.grad_enabled:
            for x in inputs:
                if x._requires_grad if x._cut is None else x.requires_grad:  # Which brings a view's history up to date.
                    is_tracked = True

        if thread.interpreter is not None:
            specs: Sequence[Spec] = key[1:]
            result = thread.interpreter.apply(self, inputs)
        else:
            run, specs, spec = _plans.get(key) or _plan(self, key)
            try:
                data = _quiet.copy().run(run, *arrays)
            except (TypeError, AttributeError):
                if MetaData in map(type, arrays):  # `x + y` and gradients come here past `call_on_device`.
                    return self._on_meta(inputs, spec)
                for array in arrays:
                    if isinstance(array, Placeholder):
                        raise no_array(array) from None
                raise
            if type(spec) is Spec:
                result = _new(Tensor)
                result._data = data if type(data) is _ndarray else np.asarray(data)  # NumPy makes 0-dim scalars.
                result._spec = spec
                result._storage = Storage()
            else:
                result = tuple(map(_wrap_output, data, spec))

        if is_tracked:
            _record(self, inputs, specs, result)
        return result

    def _on_meta(self, inputs: Sequence[Tensor], spec: Any) -> Any:
        result = wrap(MetaData(), spec) if type(spec) is Spec else tuple(wrap(MetaData(), each) for each in spec)
        if thread.grad_enabled and any(x.requires_grad for x in inputs):
            _record(self, inputs, tuple(map(_spec_of, inputs)), result)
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
        storage, earlier, is_grad_enabled = x._storage, x._cut, thread.grad_enabled
        if thread.interpreter is None and type(x._data) is _ndarray:  # `__call__`, less all that a view has no use for.
            key = self._token, x._spec
            run, specs, spec = _plans.get(key) or _plan(self, key)
            view = _new(Tensor)
            view._data, view._spec = run(x._data), spec
            if is_grad_enabled and (x._requires_grad if earlier is None else x.requires_grad):
                _record(self, (x,), specs, view)
        else:
            view = self(x)
        view._storage = storage
        if earlier is None:
            base, refusal, base_spec = x, None, x._spec
        else:
            base, refusal, base_spec = earlier.base, earlier.refusal, earlier.base_spec or earlier.base._spec
        if not is_grad_enabled:
            refusal = MADE_WITHOUT_GRAD
        view._cut = Cut(base, earlier, self, storage.version, refusal, base_spec)
        if not x._is_versioned:
            view._is_versioned = False
        return view


def install_tape(record: _Tape) -> None:
    """Have `record` told of each call that a gradient could flow through."""
    global _record
    _record = record


def observe(observer: Observer | None) -> None:
    """Have `observer` see all eager work from now on. Its plans are kept apart, so that calls need not look for it."""
    global _plans
    seam.observer, _plans = observer, _all_plans if observer is None else {}


def flush_denormals(are_flushed: bool) -> None:
    """Have all work from now on take subnormal numbers for zero, or not. Plans hold that choice, so they go."""
    denormals.are_flushed = are_flushed
    _all_plans.clear()
    _plans.clear()


def run_quietly(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call `function` with NumPy's floating-point warnings off."""
    if denormals.are_flushed:
        return _quiet.copy().run(denormals.flushing, function, *arguments)
    return _quiet.copy().run(function, *arguments)


def _plan(primitive: Primitive, key: tuple[Any, ...]) -> _Plan:
    if (plan := _all_plans.get(key)) is None:
        inputs = key[1:]
        output = primitive.shape(*inputs)
        if len(_all_plans) >= _MAX_PLANS:
            _all_plans.clear()
            _plans.clear()
        plan = _all_plans[key] = _runner(primitive, inputs, output), inputs, output
    observed = _plans
    if observed is not _all_plans and (observer := seam.observer) is not None:
        plan = observed[key] = observer.runner(primitive, *plan), plan[1], plan[2]
    return plan


def _runner(primitive: Primitive, inputs: Sequence[Spec], output: Any) -> Callable[..., Any]:
    run = primitive.runner(inputs, output)
    if isinstance(primitive, View):
        return run
    nbytes = sum(spec.numel() * spec.dtype.itemsize for spec in ([output] if type(output) is Spec else output))
    if nbytes >= SMALLEST_CHECKED and run == primitive.reference:  # A kernel's memory is checked by the pool.
        run = functools.partial(_run_if_it_fits, nbytes, run)
    return functools.partial(denormals.flushing, run) if denormals.are_flushed else run


def _run_if_it_fits(nbytes: int, run: Callable[..., Any], *arrays: Any) -> Any:
    if not any(isinstance(array, Placeholder) for array in arrays):
        make_room(nbytes)
    return run(*arrays)


def _wrap_output(data: Any, spec: Spec) -> Tensor:
    tensor = _new(Tensor)
    tensor._data, tensor._spec, tensor._storage = np.asarray(data), spec, Storage()
    return tensor


_new, _ndarray = object.__new__, np.ndarray
_spec_of, _data_of = operator.attrgetter("_spec"), operator.attrgetter("_data")
_all_plans: dict[tuple[Any, ...], _Plan] = {}
_plans = _all_plans
_record: _Tape

# NumPy keeps its error state in a context variable. Entering a ready context is twenty times cheaper than `errstate`.
_quiet = contextvars.Context()
_quiet.run(np.seterr, all="ignore")
