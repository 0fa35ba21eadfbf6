"""MXNet's operators. One function of tensors serves `mx.nd`, `mx.sym`, shape inference and executors.

In that function the positional parameters are the inputs, and the keyword-only ones are the settings, in MXNet's order.
Every module in `operators/` is imported on the first look-up.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import inspect
import pkgutil
import typing
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar

from tenon.autograd.modes import no_grad
from tenon.core.detours import reasons
from tenon.core.observing import seam
from tenon.core.tensor import Tensor
from tenon.mx import operators
from tenon.mx.base import MXNetError
from tenon.mx.settings import Parser, is_none, parser_for
from tenon.mx.storage import as_stype, has_all_rows, is_sparse, put, warn_of_fallback
from tenon.prims.base import is_differentiating
from tenon.prims.views import reshape
from tenon.sparse.entries import linked

Settings: TypeAlias = dict[str, Any]
Names: TypeAlias = Sequence[str] | Callable[..., Sequence[str]]
_Function = TypeVar("_Function", bound=Callable[..., Any])

_OPERATORS: dict[str, Operator] = {}
_FRONT_ENDS: dict[str, Callable[..., Any]] = {}


@dataclass(eq=False)
class Operator:
    """An operator. Where a field may be a function, that takes the settings that it names, or `**` all of them."""

    name: str
    body: Callable[..., Any]
    outputs: Names = ("output",)
    """The names of the outputs that users see. The body may return more, which are dropped."""
    stored_outputs: int = 1
    """How many outputs a saved symbol counts, if MXNet has hidden ones."""
    only_if: Mapping[str, Callable[..., bool]] = field(default_factory=dict)
    """For each optional input, whether it is there. The body gets None if not."""
    inputs: Names | None = None
    """The names of the inputs, for a body that takes `*inputs` and needs other names than `arg0`, `arg1`..."""
    auxiliary: Names = ()
    """The inputs that the body writes to, with `overwrite`. A symbol lists them as auxiliary states."""
    initializers: Mapping[str, str] = field(default_factory=dict)
    """The `__init__` attribute that a variable gets by being this input."""
    own_dtype: Names = ()
    """The inputs, such as indices, that may have any dtype. The others must share one."""
    gives: Callable[..., Any] | None = None
    """The dtype of the outputs, or a list with one for each. None means the `dtype` setting, or else the inputs'."""
    keeps_shape: bool = False
    """The first output has the first input's shape, so inference can run backwards through it."""
    runs_python: bool = False
    """The body has effects that cannot be recorded, so a graph that holds it is not compiled."""
    on_sparse: Callable[..., Tensor | None] | None = None
    """Its form for sparse inputs, which takes the operator first, and returns None for inputs that it cannot take."""
    has_sparse_gradient: bool = False
    """That form gives a sparse input its whole gradient."""

    @functools.cached_property
    def _signature(self) -> inspect.FullArgSpec:
        return inspect.getfullargspec(self.body)

    @functools.cached_property
    def input_slots(self) -> list[str]:
        """The names of the body's positional parameters."""
        return self._signature.args

    @functools.cached_property
    def is_variadic(self) -> bool:
        """Whether it takes any number of inputs."""
        return self._signature.varargs is not None

    @functools.cached_property
    def counts_inputs(self) -> bool:
        """Whether a call is given `num_args`, the number of its inputs, if it leaves that out."""
        is_plain = self.inputs is None and not self._signature.varkw
        return self.is_variadic and (is_plain or "num_args" in self.parsers)

    @functools.cached_property
    def parsers(self) -> dict[str, tuple[Parser, str]]:
        """For each setting in order: its parser, and the words for what that accepts."""
        hints = typing.get_type_hints(self.body) if self._signature.kwonlyargs else {}
        return {name: parser_for(hints[name]) for name in self._signature.kwonlyargs}

    def parse(self, given: Mapping[str, Any]) -> Settings:
        """Return all the settings, from those `given` as values or as text. A body's `**others` get text."""
        parsers, settings = self.parsers, dict(self._signature.kwonlydefaults or ())
        for key, value in given.items():
            if key in parsers:
                try:
                    settings[key] = parsers[key][0](value)
                except (ValueError, TypeError, KeyError, OverflowError):
                    if not (is_none(value) and key in settings):
                        raise MXNetError(f"{key} must be {parsers[key][1]}, but is {value!r}") from None
            elif self._signature.varkw:
                settings[key] = parser_for(str)[0](value)
            elif parsers and not (key == "num_args" and self.is_variadic):  # With no settings, MXNet reads none.
                raise MXNetError(f"there is no parameter {key!r}; the parameters are {', '.join(parsers)}")
        if missing := [key for key in parsers if key not in settings]:
            raise MXNetError(f"the parameter {missing[0]} is required")
        return settings

    def means_none(self, key: str) -> bool:
        """Return whether None is a value of the setting `key` that differs from leaving it out."""
        default = (self._signature.kwonlydefaults or {}).get(key, ...)
        return default is not None and key in self.parsers and self.parsers[key][1].endswith(" or None")

    def input_names(self, settings: Settings, count: int) -> Sequence[str]:
        """Return the names of the inputs under these settings. `count` is how many a variadic operator was given."""
        if self.inputs is not None:
            return resolve(self.inputs, settings)
        if self.is_variadic:
            return [f"arg{position}" for position in range(count)]
        if not self.only_if:
            return self.input_slots
        return [name for name in self.input_slots if resolve(self.only_if.get(name, True), settings)]

    def run(self, inputs: Sequence[Any], settings: Settings) -> list[Tensor]:
        """Return the visible outputs for `inputs`, which are in the order of `input_names`. They may be views."""
        if len(inputs) > 1:
            self._check_dtypes(inputs, settings)
        if self.only_if:
            present = dict(zip(self.input_names(settings, len(inputs)), inputs, strict=True))
            inputs = [present.get(name) for name in self.input_slots]
        body = self._run_sparsely if reasons and any(map(is_sparse, inputs)) else self.body
        if (observer := seam.observer) is None:
            result = body(*inputs, **settings)
        else:
            result = observer.operator(self.name, inputs, functools.partial(body, *inputs, **settings))
        results = [result] if isinstance(result, Tensor) else result[: len(resolve(self.outputs, settings))]
        return [tensor if tensor._spec.shape else reshape(tensor, (1,)) for tensor in results]

    def _run_sparsely(self, /, *inputs: Any, **settings: Any) -> Any:
        """Run the sparse form, and the body on dense copies if that declines or cannot give a gradient."""
        form, sparse = self.on_sparse or (lambda *args, **kwargs: None), list(filter(is_sparse, inputs))
        is_twinned = is_differentiating(sparse) and not self.has_sparse_gradient
        with no_grad() if is_twinned else contextlib.nullcontext():
            result = form(self, *inputs, **settings)
        if result is not None and not is_twinned:
            return result
        if not all(map(has_all_rows, sparse)):
            warn_of_fallback(self.name if result is None else f"the gradient of {self.name}", inputs)
        copies = [as_stype(x, "default") if is_sparse(x) else x for x in inputs]
        dense = self.body(*copies, **settings)
        for name, x, copy in zip(self.input_slots, inputs, copies, strict=False):
            if x is not copy and name in resolve(self.auxiliary, settings):
                put(x.data, copy.detach())
        if result is None:
            return dense
        return linked(result.detach(), "Fallback", [dense], lambda grad, _: [grad.to_dense().reshape(dense.shape)])

    def _check_dtypes(self, inputs: Sequence[Any], settings: Settings) -> None:
        if len({tensor.dtype for tensor in inputs if tensor is not None}) > 1:
            named = zip(self.input_names(settings, len(inputs)), inputs, strict=True)
            free = resolve(self.own_dtype, settings)
            bound = {name: tensor.dtype for name, tensor in named if name not in free and tensor is not None}
            if len(set(bound.values())) > 1:
                found = ", ".join(f"{name} is {dtype._numpy}" for name, dtype in bound.items())
                raise MXNetError(f"the inputs must have one dtype, but {found}; convert them with astype or Cast")


def resolve(fact: Any, settings: Settings) -> Any:
    """Return a field of an `Operator`: its value, or if it is a function, what that gives for `settings`."""
    if not callable(fact):
        return fact
    code = fact.__code__
    if code.co_flags & inspect.CO_VARKEYWORDS:
        return fact(**settings)
    return fact(*[settings[name] for name in code.co_varnames[: code.co_argcount]])


def mxnet_operator(name: str, *aliases: str, **facts: Any) -> Callable[[_Function], _Function]:
    """Register a function of tensors under MXNet's `name` and `aliases`. `facts` are the other fields of `Operator`.

    The name says where it appears: `_contrib_fft` is `contrib.fft`, and likewise for `linalg`, `random`, `image` and
    `sparse`. Any name with a leading underscore is in `_internal`, and the rest are at the top and in `op`.
    """

    def register(body: _Function) -> _Function:
        entry = Operator(name, body, **facts)
        for spelling in (name, *aliases):
            assert spelling not in _OPERATORS, f"two operators are called {spelling}"
            _OPERATORS[spelling] = entry
        return body

    return register


def registered(name: str) -> Operator:
    """Return an operator whose module has been imported, as those earlier in the alphabet have."""
    return _OPERATORS[name]


def spell_also(name: str, spelling: str) -> None:
    """Give a `registered` operator one more name."""
    _OPERATORS[spelling] = _OPERATORS[name]


def front_end(*paths: str) -> Callable[[_Function], _Function]:
    """Register a function that MXNet writes in Python over its operators, at paths such as "random.uniform".

    Its first argument is `mx.nd` or `mx.sym`, which users do not pass. It hides any operator at the same path.
    """

    def register(function: _Function) -> _Function:
        _FRONT_ENDS.update(dict.fromkeys(paths, function))
        return function

    return register


@functools.cache
def all_operators() -> dict[str, Operator]:
    """Return the operators, under every spelling."""
    for family in pkgutil.iter_modules(operators.__path__):
        importlib.import_module(f"{operators.__name__}.{family.name}")
    return _OPERATORS


def all_front_ends() -> dict[str, Callable[..., Any]]:
    """Return the functions that `front_end` has registered, by path."""
    all_operators()
    return _FRONT_ENDS
