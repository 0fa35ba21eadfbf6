"""The operator registry. One definition gives an operator its function, method, `x_` and `out=` forms.

The outermost operator puts its name on any error, so a message names what the user called.
"""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import FrameType
from typing import Any, Literal, TypeVar

from tenon.autograd.mutation import assign, check_no_partial_overlap, update
from tenon.core.dtypes import can_cast
from tenon.core.errors import ArgumentTypeError, DTypeError, GradientError, TenonError
from tenon.core.state import rewiring, thread
from tenon.core.tensor import Tensor
from tenon.prims.creation import copy
from tenon.prims.pointwise import cast

_Result = TypeVar("_Result")
_Function = TypeVar("_Function", bound=Callable[..., Any])

_NUMPY_KEYWORDS = {"axis": "dim", "keepdims": "keepdim"}


@dataclass(frozen=True)
class Operator:
    """An operator and the forms derived from it."""

    name: str
    function: Callable[..., Any]
    aliases: tuple[str, ...]
    is_method: bool
    takes_out: bool
    in_place: Callable[..., Tensor] | None


OPERATORS: dict[str, Operator] = {}


def operator(
    *,
    method: bool = True,
    in_place: bool = False,
    out: bool | Literal["exact"] = True,
    aliases: Sequence[str] = (),
    name: str | None = None,
) -> Callable[[Callable[..., _Result]], Callable[..., _Result]]:
    """Register a function of tensors as an operator, under its own name or `name`, and any `aliases`.

    `method` attaches it to `Tensor`, `in_place` adds the method `name_`, and `out` lets it take `out=`: a tensor of
    any dtype that the result may be cast to, or with "exact" only of the result's own.
    """

    def register(body: Callable[..., _Result]) -> Callable[..., _Result]:
        title = name or body.__name__
        function = _named(title, body, _with_out(body, out == "exact") if out else None)
        writer = _named(f"{title}_", _in_place_form(body), None) if in_place else None
        OPERATORS[title] = Operator(title, function, tuple(aliases), method, bool(out), writer)
        for spelling in (title, *aliases):
            if method:
                setattr(Tensor, spelling, function)
            if writer is not None:
                setattr(Tensor, f"{spelling}_", writer)
        return function

    return register


def attach(function: _Function, name: str | None = None) -> _Function:
    """Make `function` a method of `Tensor` as it stands: for Python's protocols, and for what computes nothing."""
    setattr(Tensor, name or function.__name__, function)
    return function


def attach_property(function: _Function) -> _Function:
    """Make `function` a read-only property of `Tensor`."""
    setattr(Tensor, function.__name__, property(_named(function.__name__, function, None)))
    return function


def calling_operator() -> str | None:
    """Return the name of the outermost operator on this thread's stack, for an error that is raised later."""
    name = None
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if frame.f_code is _CALL_CODE:
            name = frame.f_locals["name"]
        frame = frame.f_back
    return name


def _named(name: str, body: Callable[..., Any], with_out: Callable[..., Any] | None) -> Callable[..., Any]:
    @functools.wraps(body)
    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            if kwargs and with_out is not None and "out" in kwargs:
                return with_out(*args, **kwargs)
            return body(*args, **kwargs)
        except TenonError as error:
            error.operator = name
            raise
        except (AttributeError, TypeError):
            # Checking arguments up front would tax every call, so look at them only after a failure.
            respelled = _respell(body, args, kwargs)
            if respelled is None:
                _blame_argument(name, body, args, kwargs)
                raise
        return call(*respelled[0], **respelled[1])

    call.__name__ = call.__qualname__ = name
    return call


_CALL_CODE = _named("", len, None).__code__


def _respell(body: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Return the arguments as `body` takes them, if they say `axis=` for `dim=`, or `size=` for `*size`."""
    parameters = inspect.signature(body).parameters
    for keyword, value in kwargs.items():
        others = {other: kwargs[other] for other in kwargs if other != keyword}
        usual = _NUMPY_KEYWORDS.get(keyword, "")
        if keyword not in parameters and usual in parameters and usual not in kwargs:
            return args, others | {usual: value}
        if keyword in parameters and parameters[keyword].kind is inspect.Parameter.VAR_POSITIONAL:
            return (*args, value), others
    return None


def _blame_argument(name: str, body: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    signature = inspect.signature(body)
    given = dict(zip(signature.parameters, args, strict=False)) | kwargs
    for parameter in signature.parameters.values():
        value = given.get(parameter.name)
        accepts = {"Tensor": Tensor, "Tensor | None": Tensor | None}.get(parameter.annotation, object)
        if parameter.name in given and not isinstance(value, accepts):
            error = ArgumentTypeError(f"{parameter.name} must be a tensor, but got {type(value).__name__}")
            error.operator = name
            raise error from None


def _in_place_form(body: Callable[..., Any]) -> Callable[..., Tensor]:
    @functools.wraps(body)
    def write(input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        for argument in (*args, *kwargs.values()):
            if isinstance(argument, Tensor):
                check_no_partial_overlap(input, argument)
        return update(input, lambda: body(input, *args, **kwargs))

    write.__doc__ = f"Apply `{body.__name__}` in place, and return the tensor."
    return write


def _with_out(body: Callable[..., Any], is_exact: bool) -> Callable[..., Any]:
    takes_dtype = "dtype" in (body.__kwdefaults__ or ())

    def call(*args: Any, out: Any, **kwargs: Any) -> Any:
        if takes_dtype and isinstance(out, Tensor) and kwargs.get("dtype") is None:
            kwargs["dtype"] = out.dtype
        result = body(*args, **kwargs)
        if out is None:
            return result
        results, targets = ([result], [out]) if isinstance(result, Tensor) else (result, out)
        if not isinstance(targets, tuple | list) or len(targets) != len(results):
            raise ArgumentTypeError(f"out must be a tuple of {len(results)} tensors")
        for target, value in zip(targets, results, strict=True):
            _check_out(target, value, (*args, *kwargs.values()), is_exact or takes_dtype)
        for target, value in zip(targets, results, strict=True):
            _write_out(target, value)
        return out if isinstance(result, Tensor) else getattr(result, "_make", tuple)(targets)

    return call


def _check_out(target: Any, value: Tensor, arguments: Sequence[Any], is_exact: bool) -> None:
    if not isinstance(target, Tensor):
        raise ArgumentTypeError(f"out must be a tensor, but got {type(target).__name__}")
    if thread.grad_enabled and (value.requires_grad or target.requires_grad):
        raise GradientError("out= does not support automatic differentiation, but an argument requires grad")
    if value.dtype is not target.dtype and (is_exact or not can_cast(value.dtype, target.dtype)):
        raise DTypeError(f"the result is {value.dtype}, which cannot be written to out of {target.dtype}")
    for argument in arguments:
        if isinstance(argument, Tensor):
            check_no_partial_overlap(target, argument)


def _write_out(target: Tensor, value: Tensor) -> None:
    if target._spec.shape == value._spec.shape:
        assign(target, value)
        return
    rewiring(target, "out= resizes")
    target._point_at(copy(cast(value, target.dtype)))
    target._cut = None
