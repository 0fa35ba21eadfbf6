"""The operator registry. One definition gives an operator its function, method, `x_` and `out=` forms.

The outermost operator puts its name on any error, so a message names what the user called.
"""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from types import FrameType
from typing import Any, Literal, Protocol, TypeAlias, TypeVar

from tenon.autograd.mutation import assign, check_no_partial_overlap, check_writable, update
from tenon.core.detours import flat, reasons
from tenon.core.device import meta_users
from tenon.core.dims import Symbolic
from tenon.core.dtypes import can_cast
from tenon.core.errors import ArgumentTypeError, DTypeError, GradientError, TenonError
from tenon.core.meta import call_on_device
from tenon.core.observing import seam
from tenon.core.promotion import LateFloat
from tenon.core.state import rewiring, thread
from tenon.core.tensor import Tensor
from tenon.prims.creation import copy
from tenon.prims.pointwise import cast

_Result = TypeVar("_Result")
_Function = TypeVar("_Function", bound=Callable[..., Any])
_Out: TypeAlias = bool | Literal["exact"]

# For an annotation: its name in a message, and the types that are not to blame for a failure.
_EXPECTED: dict[str, tuple[str, Any]] = {
    "Tensor": ("a tensor", Tensor),
    "int": ("an int", Integral | Symbolic | Tensor),
    "float": ("a number", Real | Symbolic | LateFloat | Tensor),
}
# Other keywords for a parameter: NumPy's, and those that one of ATen's overloads has to itself.
_SYNONYMS = {
    "axis": "dim", "keepdims": "keepdim", "a": "input", "x": "input", "x1": "input", "x2": "other",
    "element": "elements", "test_element": "test_elements",
    **dict.fromkeys(("sections", "indices", "tensor_indices_or_sections"), "indices_or_sections"),
}  # fmt: skip


class _Decorator(Protocol):
    def __call__(self, body: Callable[..., _Result], /) -> Callable[..., _Result]: ...


@dataclass(frozen=True)
class Operator:
    """An operator and the forms derived from it."""

    name: str
    function: Callable[..., Any]
    aliases: tuple[str, ...]
    is_function: bool
    """Whether it is at the top of `tenon`."""
    is_functional: bool
    """Whether it is in `nn.functional`."""
    is_method: bool
    takes_out: bool
    is_out_exact: bool
    in_place: Callable[..., Tensor] | None

    @property
    def spellings(self) -> tuple[str, ...]:
        """Its names, without the module that qualifies one such as `linalg.norm`."""
        return self.name.rpartition(".")[2], *self.aliases


OPERATORS: dict[str, Operator] = {}


def operator(
    *,
    function: bool = True,
    method: bool = True,
    in_place: bool = False,
    out: _Out = True,
    aliases: Sequence[str] = (),
    name: str | None = None,
    is_functional: bool = False,
) -> _Decorator:
    """Register a function of tensors as an operator, under its own name or `name`, and any `aliases`.

    `function` exports it from `tenon`, `method` attaches it to `Tensor`, `in_place` adds `name_`, and `out` lets it
    take `out=`: a tensor of any dtype that the result may be cast to, or with "exact" only of the result's own.
    A qualified name says where else it belongs: "linalg.norm", or "Tensor.unfold" for a method whose name is taken.
    """

    def register(body: Callable[..., Any]) -> Callable[..., Any]:
        title = name or body.__name__
        home = title.rpartition(".")[0]
        is_method = method and home in ("", "Tensor")
        assert title not in OPERATORS, f"two operators are called {title}"
        entry = OPERATORS[title] = Operator(
            title,
            named(title, body, out_form(body, out == "exact") if out else None),
            tuple(aliases),
            function and not home,
            is_functional,
            is_method,
            bool(out),
            out == "exact",
            named(f"{title}_", in_place_form(body)) if in_place else None,
        )
        for spelling in entry.spellings if is_method else ():
            setattr(Tensor, spelling, entry.function)
            if in_place:
                setattr(Tensor, f"{spelling}_", entry.in_place)
        return entry.function

    return register


def functional(*, function: bool = False, method: bool = False, out: _Out = False, **forms: Any) -> _Decorator:
    """Register an operator of `nn.functional`. It has none of `operator`'s other forms unless it asks for them."""
    return operator(function=function, method=method, out=out, is_functional=True, **forms)


def attach(function: _Function, name: str | None = None) -> _Function:
    """Make `function` a method of `Tensor` as it stands: for Python's protocols, and for what computes nothing."""
    setattr(Tensor, name or function.__name__, function)
    return function


def attach_property(function: _Function) -> _Function:
    """Make `function` a read-only property of `Tensor`."""
    setattr(Tensor, function.__name__, property(named(function.__name__, function)))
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


def named(name: str, body: Callable[..., Any], with_out: Callable[..., Any] | None = None) -> Callable[..., Any]:
    """Return `body` as the operator `name`, which its errors start with. A call with `out=` goes to `with_out`."""

    @functools.wraps(body)
    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            if kwargs and with_out is not None and "out" in kwargs:
                return _reroute(name, with_out, args, kwargs) if reasons else with_out(*args, **kwargs)
            if reasons or (kwargs and "device" in kwargs and str(kwargs["device"]) == "meta"):
                return _reroute(name, body, args, kwargs)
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


_CALL_CODE = named("", len).__code__


def _reroute(name: str, body: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if (observer := seam.observer) is None:
        return _route(name, body, args, kwargs)
    return observer.operator(f"aten::{name.removeprefix('aten.')}", args, _route, name, body, args, kwargs)


def _route(name: str, body: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Give the call to the thread's detour, and then to the first tensor that has one, or else to the device."""
    if thread.detour is not None:
        return thread.detour(name, lambda *args, **kwargs: _place(name, body, args, kwargs), args, kwargs)
    return _place(name, body, args, kwargs)


def _place(name: str, body: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    for argument in flat((*args, *kwargs.values())):
        if isinstance(argument, Tensor) and argument._detour is not None:
            return argument._detour(name, body, args, kwargs)
    if meta_users or str(kwargs.get("device")) == "meta":
        return call_on_device(body, args, kwargs)
    return body(*args, **kwargs)


def _respell(body: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Return the arguments as `body` takes them, if they say `axis=` for `dim=`, or `size=` for `*size`.

    Old scripts also put scales before the tensors that they scale, as in `p.add_(-lr, grad)`.
    """
    parameters = inspect.signature(body).parameters
    scales = [name for name in ("beta", "alpha", "value") if name in (inspect.unwrap(body).__kwdefaults__ or ())]
    numbers, tensors = ([each for each in args if isinstance(each, kind)] for kind in (Real, Tensor))
    is_old = 0 < len(numbers) == len(args) - len(tensors) <= len(scales) and isinstance(args[-1], Tensor)
    if is_old and len(tensors) == inspect.unwrap(body).__code__.co_argcount and not kwargs.keys() & scales:
        return tensors, kwargs | dict(zip(scales, numbers, strict=False))
    for keyword, value in kwargs.items():
        others = {other: kwargs[other] for other in kwargs if other != keyword}
        usual = _SYNONYMS.get(keyword, "")
        if keyword not in parameters and usual in parameters and usual not in kwargs:
            return args, others | {usual: value}
        if keyword in parameters and parameters[keyword].kind is inspect.Parameter.VAR_POSITIONAL:
            first = [others.pop(name) for name in ("input", "self") if name in others]
            return (*args, *first, value), others
    return None


def _blame_argument(name: str, body: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    parameters = inspect.signature(body).parameters
    positional = [key for key, each in parameters.items() if each.kind <= each.POSITIONAL_OR_KEYWORD]
    given = dict(zip(positional, args, strict=False)) | kwargs
    for annotation, (wanted, accepts) in _EXPECTED.items():
        for key, value in given.items():
            declared = parameters[key].annotation if key in parameters else None
            is_bound = declared == annotation or (declared == f"{annotation} | None" and value is not None)
            if is_bound and not isinstance(value, accepts):
                error = ArgumentTypeError(f"{key} must be {wanted}, but got {type(value).__name__}")
                error.operator = name
                raise error from None


def moving(body: _Function) -> _Function:
    """Mark an operator that moves elements to other positions, whose `out` may therefore not be one of its inputs."""
    vars(body)["is_moving"] = True
    return body


def in_place_form(body: Callable[..., Any]) -> Callable[..., Tensor]:
    """Return the form of `body` that writes its result to its first argument: `body.in_place`, if it has one."""
    own = getattr(body, "in_place", None)

    @functools.wraps(body)
    def write(input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        for argument in (*args, *kwargs.values()):
            if isinstance(argument, Tensor):
                check_no_partial_overlap(input, argument)
        return own(input, *args, **kwargs) if own else update(input, lambda: body(input, *args, **kwargs))

    write.__doc__ = f"Apply `{body.__name__}` in place, and return the tensor."
    return write


def out_form(body: Callable[..., Any], is_exact: bool) -> Callable[..., Any]:
    """Return the form of `body` that writes its results to `out`, after checking all of them."""
    takes_dtype = "dtype" in (inspect.unwrap(body).__kwdefaults__ or ())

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
            _check_out(target, value, is_exact or takes_dtype)
            for source in _tensors_among((*args, *kwargs.values())):
                check_no_partial_overlap(target, source, nor_whole=hasattr(body, "is_moving"))
        for target, value in zip(targets, results, strict=True):
            write_out(target, value)
        return out if isinstance(result, Tensor) else getattr(result, "_make", tuple)(targets)

    return call


def _check_out(target: Any, value: Tensor, is_exact: bool) -> None:
    if not isinstance(target, Tensor):
        raise ArgumentTypeError(f"out must be a tensor, but got {type(target).__name__}")
    if thread.grad_enabled and (value.requires_grad or target.requires_grad):
        raise GradientError("out= does not support automatic differentiation, but an argument requires grad")
    if value.dtype is not target.dtype and (is_exact or not can_cast(value.dtype, target.dtype)):
        raise DTypeError(f"the result is {value.dtype}, which cannot be written to out of {target.dtype}")
    if target._spec.shape == value._spec.shape:
        check_writable(target)


def _tensors_among(arguments: Sequence[Any]) -> list[Tensor]:
    groups = (each if isinstance(each, tuple | list) else [each] for each in arguments)
    return [each for group in groups for each in group if isinstance(each, Tensor)]


def write_out(target: Tensor, value: Tensor) -> None:
    """Write `value` into `target`, which first takes its shape if it has another."""
    if target._spec.shape == value._spec.shape:
        assign(target, value)
        return
    rewiring(target, "out= resizes")
    target._point_at(copy(cast(value, target.dtype)))
    target._cut = None
