"""Makes the arguments of a check: from the specs that it was given, and for the rest from annotations."""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from types import ModuleType
from typing import Any

from tenon.core.dims import Dim, Symbolic, names_in, substitute, symbol
from tenon.core.dtypes import get_default_dtype
from tenon.core.errors import ArgumentTypeError
from tenon.core.patterns import Several
from tenon.core.spec import Spec
from tenon.core.tensor import Tensor
from tenon.nn.module import Module
from tenon.shapes.annotations import Each, Maybe, TensorSpec, declared_by, hints_of, is_array_type, specs_in
from tenon.shapes.divisibility import Divisibility
from tenon.shapes.interpreter import Checker
from tenon.shapes.matching import names_declared, origin
from tenon.shapes.reports import Place, spelled


class MissingInputError(ArgumentTypeError):
    """A parameter has no argument, no default, and no annotation to make one from."""


@dataclass(frozen=True)
class Variant:
    """One of the forms that annotations leave open."""

    rank: int = 2
    """How many dimensions `*batch` has."""
    has_optionals: bool = True


@dataclass
class _Described:
    """An argument that holds specs, with the line that wrote them."""

    value: Any
    place: Place
    kind: type | None


class Inputs:
    """The arguments for calls of `target`. `caller` is the line that gave `args` and `kwargs`.

    A name in an annotation is the number that `sizes`, an int argument or an attribute of the module gives it.
    """

    def __init__(
        self, target: Any, args: tuple[Any, ...], kwargs: dict[str, Any], caller: Place, sizes: Mapping[str, int]
    ) -> None:
        function = target.forward if isinstance(target, Module) else target
        try:
            self._bound = inspect.signature(function).bind_partial(*args, **kwargs)
        except (TypeError, ValueError) as error:
            raise ArgumentTypeError(f"check: cannot call {getattr(function, '__name__', function)}: {error}") from None
        hints, declared = hints_of(function), declared_by(function)
        code = getattr(inspect.unwrap(function), "__code__", None)
        self.title = getattr(code, "co_name", "the function")
        definition = caller if code is None else Place(code.co_filename, code.co_firstlineno)
        usual_kind = _vocabulary_of(function)
        self._arguments: dict[str, _Described] = {}
        for name, parameter in self._bound.signature.parameters.items():
            is_packed = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
            is_required = parameter.default is parameter.empty and not is_packed
            kind = hints[name] if is_array_type(hints.get(name)) else usual_kind
            if name in self._bound.arguments:
                kind = next((each.kind for each in specs_in(declared.get(name))), kind)
                self._arguments[name] = _Described(self._bound.arguments[name], caller, kind)
            elif parameter.kind is parameter.VAR_KEYWORD:
                continue
            elif name in declared and (is_required or not self._bound.arguments):
                self._arguments[name] = _Described(declared[name], definition, kind)
            elif is_required:
                self._arguments[name] = _Described(self._number(name, hints.get(name)), definition, kind)
        numbers = {name: parameter.default for name, parameter in self._bound.signature.parameters.items()}
        owner = getattr(function, "__self__", None)
        numbers = {**sizes, **getattr(owner, "__dict__", {}), **numbers, **self._bound.arguments}
        self._fixed = {name: numbers[name] for name in names_declared(declared) if type(numbers.get(name)) is int}

    def _number(self, name: str, hint: Any) -> Any:
        if hint not in (int, float):
            raise MissingInputError(f"{name} of {self.title} needs a spec, a value or a shape annotation")
        return symbol(name) if hint is int else 0.5

    def make(self, variant: Variant, assumed: Divisibility) -> Call:
        """Return one call."""
        call = Call(variant, assumed)
        arguments = {}
        for name, argument in self._arguments.items():
            fixed = {} if name in self._bound.arguments else self._fixed
            arguments[name] = call.made(argument.value, name, argument, fixed)
        call.arguments = inspect.BoundArguments(self._bound.signature, arguments)
        return call


@dataclass
class Call:
    """The arguments of one run, and what was learned of their names in making them."""

    variant: Variant
    assumed: Divisibility
    origins: dict[str, str] = field(default_factory=dict)
    runs: dict[str, list[str]] = field(default_factory=dict)
    """The names of the dimensions that each `*name` stands for."""
    has_optionals: bool = False
    arguments: inspect.BoundArguments = field(init=False)

    def __post_init__(self) -> None:
        self.checker = Checker(self.origins)
        self._anonymous = (f"_{number}" for number in itertools.count(1))

    def made(self, value: Any, subject: str, source: _Described, fixed: Mapping[str, int]) -> Any:
        """Return `value` with a tensor that has no data in place of each spec, and of each real tensor."""
        if isinstance(value, Tensor):
            return self.made(
                TensorSpec(spelled(value.shape), value.dtype, value.requires_grad, Tensor), subject, source, {}
            )
        if isinstance(value, TensorSpec):
            return self._tensor(replace(value, kind=value.kind or source.kind), subject, source.place, fixed)
        if isinstance(value, Symbolic):
            return self._size(value, "as an argument", source.place, fixed)
        if isinstance(value, Maybe):
            self.has_optionals = True
            return self.made(value.inner, subject, source, fixed) if self.variant.has_optionals else None
        if isinstance(value, Each):
            value = [value.inner] * 2
        if type(value) is dict:
            return {key: self.made(item, f"{subject}[{key!r}]", source, fixed) for key, item in value.items()}
        if type(value) in (tuple, list) or (isinstance(value, tuple) and hasattr(value, "_make")):
            items = [self.made(item, f"{subject}[{at}]", source, fixed) for at, item in enumerate(value)]
            return getattr(value, "_make", type(value))(items)
        return value

    def _tensor(self, spec: TensorSpec, subject: str, place: Place, fixed: Mapping[str, int]) -> Any:
        sizes: list[Dim] = []
        for entry in spec.entries:
            if isinstance(entry, Several):
                stem = entry.name or "_"
                names = [f"{stem}_{at}" for at in range(self.variant.rank)]
                self.runs[f"*{stem}"] = names
                sizes += map(symbol, names)
            else:
                sizes.append(symbol(next(self._anonymous)) if entry is None else entry)
        shape = tuple(
            self._size(size, f"by dimension {at} of {subject}", place, fixed) for at, size in enumerate(sizes)
        )
        tensor = self.checker.input(Spec(shape, spec.dtype or get_default_dtype())).requires_grad_(spec.requires_grad)
        kind: Any = spec.kind or Tensor
        return tensor if issubclass(kind, Tensor) else kind(tensor)

    def _size(self, declared: Dim, how: str, place: Place, fixed: Mapping[str, int]) -> Dim:
        size = substitute(declared, fixed)
        for name in names_in(size):
            self.origins.setdefault(name, origin(name, how, place))
        return self.assumed.size(size)


def _vocabulary_of(function: Callable[..., Any]) -> type | None:
    """Return `NDArray` for a function that is MXNet's or names MXNet, and does not convert its arguments itself."""
    inner = inspect.unwrap(getattr(function, "__func__", function))
    names = getattr(getattr(inner, "__code__", None), "co_names", ())
    used = [function, *type(function).__mro__, *(inner.__globals__.get(name) for name in names)]
    homes = (each.__name__ if isinstance(each, ModuleType) else getattr(each, "__module__", None) for each in used)
    is_mxnet = any(str(home).split(".")[:2] == ["tenon", "mx"] for home in homes)
    if not is_mxnet or {"from_tenon", "NDArray"} & set(names):
        return None
    from tenon.mx.ndarray import NDArray

    return NDArray
