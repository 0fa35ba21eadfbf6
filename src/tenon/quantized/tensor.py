"""A quantized tensor's data, and the table by which operators reach their rules for it.

The data is an ordinary tensor of integers and a quantizer. No primitive can read it, so an operator that has no rule
is refused and never mistakes the integers for the values.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from tenon.autograd.mutation import check_writable
from tenon.core.dtypes import quantized_dtype
from tenon.core.errors import DTypeError, UnsupportedError
from tenon.core.printing import describe_as
from tenon.core.spec import Spec
from tenon.core.state import Encoded, needs_data, thread
from tenon.core.tensor import Tensor, wrap
from tenon.ops.registry import OPERATORS, named
from tenon.prims.writes import store
from tenon.quantized.quantizers import PerTensor, Quantizer

_Function = TypeVar("_Function", bound=Callable[..., Any])

_RULES: dict[str, Callable[..., Any]] = {}
_TRUSTED: set[str] = set()
_REMEDY = "dequantize() gives its values, and int_repr() its integers"


class Quantized(Encoded):
    """Integers, and the quantizer that says what they stand for."""

    def __init__(self, integers: Tensor, quantizer: Quantizer) -> None:
        super().__init__()
        self.integers, self.quantizer = integers, quantizer
        self.layout, self.strides = integers._layout(), "quantized"

    @staticmethod
    def detour(name: str, body: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Run the operator's rule. That of `x_` follows from that of `x`."""
        bare = name.removeprefix("aten.")
        if bare in _TRUSTED or (bare != name and bare in _RULES and _is_adapter(body, bare)):
            return body(*args, **kwargs)
        if kwargs.pop("out", None) is not None:
            raise UnsupportedError("out= is not defined for a quantized tensor")
        if bare in _RULES:
            return _RULES[bare](*args, **kwargs)
        if bare.endswith("_") and bare[:-1] in _RULES and OPERATORS[bare[:-1]].in_place and is_quantized(args[0]):
            return overwrite(args[0], _RULES[bare[:-1]](*args, **kwargs))
        raise UnsupportedError(f"not defined for a quantized tensor; {_REMEDY}")

    def refusal(self) -> Exception:
        """Return the error for what needs an array."""
        return _NoArrayError(f"a quantized tensor is no array of numbers; {_REMEDY}")

    def overwrite(self, value: Tensor) -> None:
        """Take the integers and the quantizer of `value`."""
        source = parts(value)
        check_writable(self.integers)
        store(self.integers, source.integers)
        self.quantizer = source.quantizer

    def is_contiguous(self) -> bool:
        """Return whether the integers are dense and row-major."""
        return self.integers.is_contiguous()

    def describe(self, x: Tensor) -> str:
        """Return the `repr` of `x`, whose data this is."""
        notes = [f"size={x._spec.shape}", f"dtype={x.dtype}", f"quantization_scheme={self.quantizer.scheme}"]
        return describe_as(self.values(), [*notes, *self.quantizer.notes()])

    def values(self) -> Tensor:
        """Return the float32 numbers that the integers stand for."""
        return self.quantizer.dequantize(self.integers)

    def __reduce__(self) -> tuple[Any, ...]:
        return Quantized, (self.integers, self.quantizer)


class _NoArrayError(UnsupportedError, TypeError):
    """PyTorch raises `TypeError` from `numpy()`, and `RuntimeError` elsewhere."""


def quantized(integers: Tensor, quantizer: Quantizer) -> Tensor:
    """Return the quantized tensor on the memory of `integers`."""
    spec = Spec(integers._spec.shape, quantized_dtype(integers.dtype))
    return wrap(Quantized(integers, quantizer), spec, integers._storage)


def is_quantized(x: object) -> bool:
    """Return whether `x` is a quantized tensor."""
    return isinstance(x, Tensor) and isinstance(x._data, Quantized)


def parts(x: Tensor) -> Quantized:
    """Return the data of `x`, which must be quantized."""
    data = x._data
    if not isinstance(data, Quantized):
        raise UnsupportedError(f"expected a quantized tensor, but got one of {x.dtype}")
    if thread.interpreter is not None and not thread.interpreter.is_own(data.integers):
        needs_data("a quantized tensor from outside reads a tensor's values")  # No guard watches its quantizer.
    return data


def uniform_parts(x: Tensor) -> tuple[Tensor, PerTensor]:
    """Return the integers and the quantizer of `x`, which must be quantized per tensor."""
    data = parts(x)
    if not isinstance(data.quantizer, PerTensor):
        raise UnsupportedError("the tensor is quantized per channel, but this needs one scale for the whole tensor")
    return data.integers, data.quantizer


def overwrite(target: Tensor, value: Tensor) -> Tensor:
    """Give `target` the integers and the quantizer of `value`, which has its shape, and return it."""
    if value.dtype is not target.dtype:
        raise DTypeError(f"a tensor of {value.dtype} cannot be written to one of {target.dtype}")
    parts(target).overwrite(value)
    return target


def rule(*names: str) -> Callable[[_Function], _Function]:
    """Declare a function as what the operators `names` do when they get a quantized tensor."""

    def declare(function: _Function) -> _Function:
        _RULES.update(dict.fromkeys(names, function))
        return function

    return declare


def trust(*names: str) -> None:
    """Let the operators `names` run their own bodies on a quantized tensor."""
    _TRUSTED.update(names)


def public(body: _Function) -> _Function:
    """Return `body` as an operator that gives its name to errors, and sees quantized arguments as they are."""
    trust(body.__name__)
    return named(body.__name__, body)  # type: ignore[return-value]


def _is_adapter(body: Callable[..., Any], name: str) -> bool:
    """Return whether ATen's operator translates its arguments first, and so will come here again."""
    return name in OPERATORS and inspect.unwrap(body) is not inspect.unwrap(OPERATORS[name].function)
