"""What a recording assumed, as one flat generated function.

Each value that the program could read has a variable, fetched by its path from the arguments or the globals, and a
condition. Tensors are guarded by their layout alone, and are returned for the compiled code to run on. Nothing of the
user's is written into the source: keys and values are passed to it as constants.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Hashable, Sequence
from types import CodeType
from typing import Any

import numpy as np

from tenon.core.state import interpreting
from tenon.core.tensor import Tensor
from tenon.graph.objects import MISSING

Check = Callable[[tuple[Any, ...], dict[str, Any]], Any]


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
        self._constants: dict[str, Any] = {"is_same": is_same, "MISSING": MISSING, "lookup": dict.get}
        self._names: dict[int, str] = {}
        self._tensors: list[str] = []

    def constant(self, value: object) -> str:
        """Return a name for `value`."""
        name = self._names.setdefault(id(value), f"c{len(self._names)}")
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
        with interpreting(None):  # Asking a view may derive its history again, which is no part of the recording.
            requires_grad, is_leaf = tensor.requires_grad, tensor.is_leaf
        # A tensor from a mapped file may be of a subclass until its data is first asked for.
        strides = getattr(tensor._data, "strides", None)
        is_alike = f"type({variable}) is {self.constant(type(tensor))}"
        self.require(f"({is_alike} or hasattr({variable}, '_data') and {is_alike})", topic=(variable, "value"))
        self.require(
            f"{variable}._spec == {self.constant(tensor._spec)}"
            f" and {variable}._data.strides == {self.constant(strides)}"
            f" and ({variable}._requires_grad if {variable}._cut is None else {variable}.requires_grad)"
            f" is {requires_grad}"
        )
        if requires_grad:
            self.require(f"{variable}._edge {'is' if is_leaf else 'is not'} None")
        self._tensors.append(variable)

    def build(self, *lists: Sequence[str]) -> Check:
        """Return a function of `args` and `kwargs` that gives None, or the values of these lists of expressions."""
        identities = ", ".join(f"id({variable})" for variable in self._tensors)
        lines = [
            *self._lines.values(),
            f"if len({{{identities}}}) != {len(self._tensors)}: return None",  # Two tensors have become one.
            "return (" + "".join(f"[{', '.join(expressions)}], " for expressions in lists) + ")",
        ]
        body = "  " + "\n  ".join(lines)
        # Whatever goes wrong on the way to a value, the call is not like the recorded one.
        source = f"def check(args, kwargs):\n try:\n{body}\n except Exception:\n  return None"
        namespace = dict(self._constants)
        exec(_code_of(source), namespace)
        return namespace.pop("check")


@functools.lru_cache(maxsize=16)
def _code_of(source: str) -> CodeType:
    """Shapes are among the constants, so the recordings of one function mostly have one source."""
    return compile(source, "<tenon guards>", "exec")
