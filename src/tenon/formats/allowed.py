"""The allow-list: all that a file can name, and the function that stands for each name here.

Nothing that a file names is imported or called. A stand-in's annotations are checked against the file's arguments, and
it makes plain data from them. The stand-ins are in the modules `allowed_*`.
"""

from __future__ import annotations

import argparse
import collections
import inspect
import types
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from tenon.core import dtypes
from tenon.core.dtypes import DType
from tenon.core.tensor import Tensor
from tenon.formats.blocks import Block
from tenon.formats.source import Source

_Function = TypeVar("_Function", bound=Callable[..., Any])

_MOST_KEY_PARTS = 256

STORAGE_NAMES: dict[DType, str] = {
    **{dtypes.bool_: "Bool", dtypes.uint8: "Byte", dtypes.int8: "Char", dtypes.int16: "Short", dtypes.int32: "Int"},
    **{dtypes.int64: "Long", dtypes.uint16: "UInt16", dtypes.uint32: "UInt32", dtypes.uint64: "UInt64"},
    **{dtypes.float16: "Half", dtypes.bfloat16: "BFloat16", dtypes.float32: "Float", dtypes.float64: "Double"},
    **{dtypes.complex64: "ComplexFloat", dtypes.complex128: "ComplexDouble"},
    dtypes.quint8: "QUInt8",
    dtypes.qint8: "QInt8",
    dtypes.qint32: "QInt32",
}


class Scaffold:
    """Serves to build a value, and must not be left in the result."""


@dataclass(eq=False)
class Maker(Scaffold):
    """A class or function that a file has named."""

    name: str
    function: Callable[..., Any]


@dataclass(eq=False)
class Unfinished(Scaffold):
    """An object whose state comes later in a pickle. `finish` takes the state, and returns the object."""

    finish: Callable[[Any], Any]
    value: Any = None


@dataclass(eq=False)
class StorageType(Scaffold):
    """One of PyTorch's storage classes."""

    name: str
    dtype: DType


@dataclass(eq=False)
class Stored(Scaffold):
    """A storage: the elements of `block` from `start` on."""

    kind: StorageType
    block: Block
    start: int = 0

    def tensor(self, offset: int, shape: Any, strides: Any, dtype: DType | None = None) -> Tensor:
        """Return a tensor in this storage."""
        if isinstance(dtype := dtype or self.kind.dtype, dtypes.QuantizedDType):
            raise TypeError(f"a tensor of {dtype._name} has no scale")
        return self.block.tensor(dtype, shape, strides, self.start + offset)


ALLOWED: dict[str, Any] = {f"torch.{dtype._name}": dtype for dtype in STORAGE_NAMES}
ALLOWED |= {f"torch.per_{what}_affine": f"per_{what}_affine" for what in ("tensor", "channel")}
ALLOWED["torch.per_channel_affine_float_qparams"] = "per_channel_affine_float_qparams"
ALLOWED["torch.storage.UntypedStorage"] = StorageType("torch.storage.UntypedStorage", dtypes.uint8)
for _dtype, _name in STORAGE_NAMES.items():
    ALLOWED[f"torch.{_name}Storage"] = StorageType(f"torch.{_name}Storage", _dtype)


def admit(*names: str) -> Callable[[_Function], _Function]:
    """Let a function stand for `names`. It gets the `Source`, then arguments of the classes in its annotations."""

    def declare(function: _Function) -> _Function:
        _, *parameters = inspect.signature(function, eval_str=True).parameters.values()
        classes = [each.annotation for each in parameters]
        if parameters and parameters[-1].kind is inspect.Parameter.VAR_POSITIONAL:
            classes += classes[-1:] * 256

        def checked(source: Source, *arguments: Any) -> Any:
            if len(arguments) > len(classes) or not all(map(isinstance, arguments, classes)):
                raise TypeError(f"{names[0]} cannot take ({', '.join(type(each).__name__ for each in arguments)})")
            return function(source, *arguments)

        ALLOWED.update({name: Maker(name, checked) for name in names})
        return function

    return declare


def as_key(value: Any) -> Any:
    """Return `value`, if it is small enough to hash: that recurses without a check, and visits shared parts again."""
    if isinstance(value, tuple | frozenset | slice):
        parts: list[Any] = [value]
        for part in parts:
            parts += children(part)
            if len(parts) > _MOST_KEY_PARTS:
                raise ValueError(f"a key has more than {_MOST_KEY_PARTS} parts")
    return value


def children(value: Any) -> Any:
    """Return the values that `value` holds."""
    if isinstance(value, dict):
        return [*value, *value.values(), *getattr(value, "__dict__", {}).values()]
    if isinstance(value, list | tuple | set | frozenset | collections.deque):
        return value
    return vars(value).values() if isinstance(value, argparse.Namespace | types.SimpleNamespace) else ()


def with_attributes(target: Any, state: Any) -> Any:
    """Give `target` the attributes in `state`, but none that would hide one of its class."""
    if not (isinstance(state, dict) and all(isinstance(name, str) for name in state)):
        raise TypeError("an object's state is not a dict of names")
    vars(target).update({name: value for name, value in state.items() if not hasattr(type(target), name)})
    return target
