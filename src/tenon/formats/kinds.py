"""How a value that is neither plain nor a dense tensor is stored: as a call of something on the allow-list.

PyTorch opens the file if the names and arguments are its own.
"""

from __future__ import annotations

import datetime
import pathlib
from collections.abc import Sequence
from typing import Any, NamedTuple

from tenon.core.errors import ArgumentTypeError
from tenon.core.tensor import Tensor
from tenon.ops.layouts import Layout
from tenon.sparse.attributes import parts_of
from tenon.sparse.stored import is_sparse

MAX_DEPTH = 100
"""How deeply the containers in a file may be nested."""


class Call(NamedTuple):
    """A value as `name(*arguments)`."""

    name: str
    arguments: tuple[Any, ...]


def is_dense(value: Any) -> bool:
    """Return whether `value` is a tensor that its elements alone describe."""
    return isinstance(value, Tensor) and value._detour is None


def as_call(value: Any, path: Sequence[Any]) -> Call:
    """Return the call that makes `value`, or raise an error that names it by its `path` in what is being saved."""
    match value:
        case Tensor() if value.is_quantized:
            return Call("tenon.quantized", stored_parts(value))
        case Tensor() if is_sparse(value):
            parts = *parts_of(value).values(), value.shape, *[value.is_coalesced()] * value.is_sparse
            return Call("torch._utils._rebuild_sparse_tensor", (value.layout, parts))
        case Layout():
            return Call("torch.serialization._get_layout", (f"torch.{value.name}",))
        case pathlib.PurePath():
            return Call("pathlib.PosixPath", (value.as_posix(),))
        case range() | slice():
            return Call(f"builtins.{type(value).__name__}", (value.start, value.stop, value.step))
        case frozenset():
            return Call("builtins.frozenset", (list(value),))
        case bytearray():
            return Call("builtins.bytearray", (bytes(value),))
    if type(value) in (datetime.date, datetime.datetime, datetime.timedelta, datetime.timezone):
        return Call(f"datetime.{type(value).__name__}", value.__reduce__()[1])
    raise ArgumentTypeError(
        f"{subscripted(path)} is {value.__class__.__name__}, but a file holds only tensors, plain values, and dicts "
        f"and lists of those; {_remedy(value, subscripted(path))}"
    )


def _remedy(value: Any, spelled: str) -> str:
    if hasattr(value, "load_state_dict"):
        return f"save {spelled}.state_dict() instead, and pass what is loaded to load_state_dict() of a new one"
    if hasattr(value, "save_parameters"):
        return "call its save_parameters(path) instead"
    return "save a module's state_dict(), or an object's vars()"


def stored_parts(x: Tensor) -> tuple[Tensor, tuple[Any, ...]]:
    """Return a quantized tensor's integers, and its scheme's name followed by its parameters."""
    data: Any = x._data
    return data.integers, (data.quantizer.scheme.name, *vars(data.quantizer).values())


def check_depth(path: Sequence[Any]) -> None:
    """Raise if the value at `path` lies too deep to be loaded again."""
    if len(path) > MAX_DEPTH:
        raise ArgumentTypeError(f"{subscripted(path[:3])} contains itself, or is nested more than {MAX_DEPTH} deep")


def subscripted(path: Sequence[Any]) -> str:
    """Return the expression for the value at `path` in what is being saved."""
    return "obj" + "".join(f"[{key!r}]" for key in path)
