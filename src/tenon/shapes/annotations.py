"""What `tenon.spec` and a function's annotations say about tensors."""

from __future__ import annotations

import collections.abc
import inspect
import re
import types
import typing
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Annotated, Any

from tenon.core.dtypes import DType
from tenon.core.errors import ArgumentError
from tenon.core.patterns import ShapeSyntaxError, parse_shape
from tenon.core.tensor import Tensor
from tenon.ops.arguments import as_dtype

_HOLDS_A_SHAPE = re.compile(r"""(Tensor\[|Annotated\[[\w.]*(Tensor|NDArray), )['"]""")
_OFTEN_UNIMPORTED = {"Tensor": Tensor, "Annotated": Annotated, "Optional": typing.Optional}


@dataclass(frozen=True)
class TensorSpec:
    """A tensor of the shape `text`. With no `dtype` it may have any, and is made with the default."""

    text: str
    dtype: DType | None = None
    requires_grad: bool = False
    kind: type | None = None
    """`Tensor` or MXNet's `NDArray`, if an annotation says which."""

    def __post_init__(self) -> None:
        parse_shape(self.text)

    @property
    def entries(self) -> tuple[Any, ...]:
        """The parsed shape."""
        return parse_shape(self.text)

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Maybe:
    """`inner`, or None."""

    inner: Any


@dataclass(frozen=True)
class Each:
    """A sequence or a dict of any length, each of whose items is `inner`."""

    inner: Any


def spec(shape: str, dtype: DType | None = None, *, requires_grad: bool = False) -> TensorSpec:
    """Describe an input of `check` or `summary` by a shape such as "batch 3 h w", and a dtype if not the default."""
    return TensorSpec(shape, None if dtype is None else as_dtype(dtype), requires_grad)


def hints_of(function: Callable[..., Any]) -> dict[str, Any]:
    """Return the annotations of `function`. One that cannot be resolved is left out, unless it holds a shape."""
    function = inspect.unwrap(getattr(function, "__func__", function))
    if not isinstance(function, types.FunctionType):
        return {}
    hints = {}
    for name, hint in _written(function).items():
        try:
            for _ in range(2):  # `from __future__ import annotations` quotes what may be quoted already.
                if isinstance(hint, str):
                    hint = eval(hint, _OFTEN_UNIMPORTED | function.__globals__, _enclosed(function))
            hints[name] = hint
        except ShapeSyntaxError as error:
            raise error.with_traceback(None) from None  # The frame of `eval` has no line to show.
        except Exception as error:
            if _HOLDS_A_SHAPE.search(hint):
                raise ArgumentError(f"cannot resolve the annotation {hint} of {name}: {error}") from None
    return hints


def declared_by(function: Callable[..., Any]) -> dict[str, Any]:
    """Return what is expected of each parameter that has a shape annotation, and under "return" of the result."""
    declared = {name: found for name, hint in hints_of(function).items() if (found := expectation(hint)) is not None}
    for name, parameter in inspect.signature(function).parameters.items() if declared else ():
        if name in declared and parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            declared[name] = Each(declared[name])
    return declared


def expectation(hint: Any) -> Any:
    """Return a `TensorSpec`, or a `Maybe`, an `Each` or a tuple of such, or None if `hint` declares no shape."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is Annotated:
        text = next((each for each in arguments if isinstance(each, str)), None)
        kind = _unless_none(arguments[0])
        if text is None or not is_array_type(kind):
            return expectation(arguments[0])
        found = TensorSpec(text, next((each for each in arguments if isinstance(each, DType)), None), kind=kind)
        return found if kind is arguments[0] else Maybe(found)
    if origin is tuple and ... not in arguments:
        items = tuple(map(expectation, arguments))
        return items if any(items) else None
    if (present := _unless_none(hint)) is not hint:
        inner = expectation(present)
        return inner and Maybe(inner)
    if origin in (tuple, list, collections.abc.Sequence) and arguments:
        inner = expectation(arguments[0])
        return inner and Each(inner)
    return None


def specs_in(expected: Any) -> Iterator[TensorSpec]:
    """Yield each `TensorSpec` in an expectation."""
    if isinstance(expected, TensorSpec):
        yield expected
    elif isinstance(expected, Maybe | Each):
        yield from specs_in(expected.inner)
    elif isinstance(expected, tuple):
        for item in expected:
            yield from specs_in(item)


def is_array_type(kind: Any) -> bool:
    """Return whether `kind` is `Tensor`, or a class that wraps one as MXNet's `NDArray` does."""
    return isinstance(kind, type) and (issubclass(kind, Tensor) or hasattr(kind, "to_tenon"))


def as_tensor(value: Any) -> Tensor | None:
    """Return the tensor that `value` is or wraps, if any."""
    return value if isinstance(value, Tensor) else value.to_tenon() if is_array_type(type(value)) else None


def _unless_none(hint: Any) -> Any:
    """Return `X` for `X | None`, and any other hint as it is."""
    members = typing.get_args(hint) if typing.get_origin(hint) in (typing.Union, types.UnionType) else ()
    return members[members[0] is type(None)] if len(members) == 2 and type(None) in members else hint


def _written(function: types.FunctionType) -> dict[str, Any]:
    try:
        return function.__annotations__
    except NameError:  # From Python 3.14, reading them evaluates them.
        import annotationlib  # type: ignore[import-not-found, unused-ignore]

        return annotationlib.get_annotations(function, format=annotationlib.Format.STRING)


def _enclosed(function: types.FunctionType) -> dict[str, Any]:
    try:
        return dict(inspect.getclosurevars(function).nonlocals) if function.__closure__ else {}
    except ValueError:  # A variable that is not assigned yet.
        return {}
