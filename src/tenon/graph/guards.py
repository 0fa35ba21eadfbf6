"""What a recording assumed, as one flat generated function.

Each value that the program could read has a variable, fetched by its path from the arguments or the globals, and a
condition. Tensors are guarded by their layout alone, and are returned for the compiled code to run on. Nothing of the
user's is written into the source: keys and values are passed to it as constants.
"""

from __future__ import annotations

import enum
import math
import pathlib
import re
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from tenon.core.device import Device
from tenon.core.dtypes import DType
from tenon.core.tensor import Tensor

MISSING = object()

_PLAIN = (type(None), type(...), bool, int, float, complex, str, bytes, range, slice, frozenset, np.generic, np.dtype)
_PLAIN_OBJECTS = (DType, Device, enum.Enum, pathlib.PurePath, re.Pattern)

Check = Callable[[tuple[Any, ...], dict[str, Any]], Any]


def is_plain(value: object) -> bool:
    """Return whether `value` is immutable data, which a guard compares by equality."""
    if issubclass(type(value), tuple):
        return all(map(is_plain, value))  # type: ignore[call-overload]
    return issubclass(type(value), _PLAIN + _PLAIN_OBJECTS)


def is_same(value: Any, recorded: Any) -> bool:
    """Return whether `value` would compute as the plain `recorded` does: 1 is not 1.0, and 0.0 is not -0.0."""
    if type(value) is not type(recorded):
        return False
    if isinstance(recorded, tuple):
        return len(value) == len(recorded) and all(map(is_same, value, recorded))
    if isinstance(recorded, float | np.floating):
        is_equal = value == recorded and math.copysign(1, value) == math.copysign(1, recorded)
        return bool(is_equal or (value != value and recorded != recorded))
    return bool(value == recorded)


class Guards:
    """The lines of the function that checks a call."""

    def __init__(self) -> None:
        self._lines: dict[Hashable, str] = {}
        self._constants: dict[str, Any] = {"is_same": is_same, "MISSING": MISSING, "ndarray": np.ndarray}
        self._tensors: list[str] = []

    def constant(self, value: object) -> str:
        """Return a name for `value`."""
        name = f"c{len(self._constants)}"
        self._constants[name] = value
        return name

    def fetch(self, expression: str) -> str:
        """Return a variable that holds `expression`."""
        name = f"v{len(self._lines)}"
        self._lines[name] = f"{name} = {expression}"
        return name

    def require(self, condition: str, topic: Hashable = None) -> None:
        """Add `condition`, in place of any earlier one on the same `topic`."""
        self._lines[topic or condition] = f"if not ({condition}): return None"

    def require_value(self, variable: str, value: object) -> None:
        """Require that `variable` computes as the plain `value` does."""
        recorded = self.constant(value)
        self.require(f"{variable} is {recorded} or is_same({variable}, {recorded})", topic=(variable, "value"))

    def require_type(self, variable: str, value: object) -> None:
        """Require that `variable` is of the type of `value`, and no longer that it equals it."""
        self.require(f"type({variable}) is {self.constant(type(value))}", topic=(variable, "value"))

    def require_layout(self, variable: str, tensor: Tensor) -> None:
        """Require that `variable` is a tensor that differs from `tensor` in its values alone."""
        self.require_type(variable, tensor)
        self.require(
            f"{variable}._spec == {self.constant(tensor._spec)}"
            f" and {variable}._data.strides == {self.constant(getattr(tensor._data, 'strides', None))}"
            f" and ({variable}._requires_grad if {variable}._cut is None else {variable}.requires_grad)"
            f" is {tensor.requires_grad}"
        )
        if tensor.requires_grad:
            self.require(f"({variable}._edge is None) is {tensor.is_leaf}")
        self._tensors.append(variable)

    def build(self, tensors: Sequence[str], floats: Sequence[str]) -> Check:
        """Return a function of `args` and `kwargs` that gives None, or the values of these variables and expressions."""
        distinct = f"len({{{', '.join(f'id({name})' for name in self._tensors)}}}) == {len(self._tensors)}"
        lines = [
            *self._lines.values(),
            f"if not {distinct}: return None",
            f"return [{', '.join(tensors)}], [{', '.join(f'float({expression})' for expression in floats)}]",
        ]
        body = "\n".join(f"  {line}" for line in lines)
        # Whatever goes wrong on the way to a value, the call is not like the recorded one.
        source = f"def check(args, kwargs):\n try:\n{body}\n except Exception:\n  return None"
        namespace = dict(self._constants)
        exec(compile(source, "<tenon guards>", "exec"), namespace)
        return namespace.pop("check")
