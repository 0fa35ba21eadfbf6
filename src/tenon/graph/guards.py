"""What a recording assumed, as one flat generated function.

Each value that the program could read has a variable, fetched by its path from the arguments or the globals, and a
condition. Tensors are guarded by their layout alone, and are returned for the compiled code to run on. Nothing of the
user's is written into the source: keys and values are passed to it as constants.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from tenon.algebra.varying import Varying
from tenon.core.state import interpreting
from tenon.core.tensor import Tensor
from tenon.graph import facts
from tenon.graph.checks import Basis, Checks, Line
from tenon.graph.objects import MISSING
from tenon.graph.signatures import Resized

Check = Callable[[tuple[Any, ...], dict[str, Any]], Any]

_CONSTANT: Basis = (facts.of_nothing,)


def is_same(value: Any, recorded: Any) -> bool:
    """Return whether `value` would compute as the plain `recorded` does: 1 is not 1.0, and 0.0 is not -0.0."""
    if type(value) is not type(recorded):
        return type(recorded) is Varying  # An argument, which the call's signature has matched.
    if isinstance(recorded, tuple):
        return len(value) == len(recorded) and all(map(is_same, value, recorded))
    if isinstance(recorded, float | np.floating):
        is_equal = value == recorded and math.copysign(1, value) == math.copysign(1, recorded)
        return bool(is_equal or (value != value and recorded != recorded))
    return bool(value == recorded)


class Guards:
    """The lines of the function that checks a call."""

    def __init__(self) -> None:
        self._lines: dict[Hashable, Line] = {}
        self._constants: dict[str, Any] = {"is_same": is_same, "MISSING": MISSING, "lookup": dict.get}
        self._names: dict[int, str] = {}
        self._tensors: list[str] = []

    def constant(self, value: object) -> str:
        """Return a name for `value`."""
        name = self._names.setdefault(id(value), f"c{len(self._names)}")
        self._constants[name] = value
        return name

    def fetch(self, expression: str, basis: Basis | None = None, is_data: bool = False) -> str:
        """Return a variable that holds `expression`. For the other arguments, see `Line`."""
        name = f"v{len(self._lines)}"
        self._lines[name] = Line(expression, name, basis, is_data)
        return name

    def require(self, condition: str, topic: Hashable = None, basis: Basis | None = None) -> None:
        """Add `condition`, in place of any earlier one on the same `topic`."""
        self._lines[topic or condition] = Line(condition, None, basis)

    def require_identity(self, variable: str, value: object) -> None:
        """Require that `variable` is this very object."""
        self.require(f"{variable} is {self.constant(value)}", basis=_CONSTANT)

    def require_value(self, variable: str, value: object) -> None:
        """Require that `variable` computes as the plain `value` does."""
        recorded = self.constant(value)
        self.require(f"{variable} is {recorded} or is_same({variable}, {recorded})", (variable, "value"), _CONSTANT)

    def require_outcome(self, expression: str, value: object) -> None:
        """Require that `expression`, which is worked out on each call, computes as the plain `value` does."""
        recorded = self.constant(value)
        self.require(f"(outcome := {expression}) is {recorded} or is_same(outcome, {recorded})")

    def require_type(self, variable: str, value: object) -> None:
        """Require that `variable` is of the type of `value`, and no longer that it equals it."""
        condition = f"type({variable}) is {self.constant(type(value))}"
        self.require(condition, (variable, "value"), (facts.of_type, variable))

    def require_layout(self, variable: str, tensor: Tensor) -> None:
        """Require that `variable` is a tensor that differs from `tensor` in its values alone."""
        with interpreting(None):  # Asking a view may derive its history again, which is no part of the recording.
            requires_grad, is_leaf = tensor.requires_grad, tensor.is_leaf
        # A tensor from a mapped file may be of a subclass until its data is first asked for.
        strides = getattr(tensor._data, "strides", None)
        is_alike = f"type({variable}) is {self.constant(type(tensor))}"
        is_laid_out = f"type({variable}._data) is {self.constant(np.ndarray)}"
        if type(tensor._data) is not Resized:  # The call's signature has matched a layout that varies.
            spec = self.constant(tensor._spec)
            is_laid_out = f"{variable}._spec == {spec} and {variable}._data.strides == {self.constant(strides)}"
        self.require(
            f"({is_alike} or hasattr({variable}, '_data') and {is_alike}) and {is_laid_out}"
            f" and ({variable}._requires_grad if {variable}._cut is None else {variable}.requires_grad)"
            f" is {requires_grad}" + (f" and ({variable}._edge is None) is {is_leaf}" if requires_grad else ""),
            basis=(facts.of_tensor, variable),
        )
        self._tensors.append(variable)

    def require_writable(self, variable: str, tensor: Tensor) -> None:
        """Require that a write to `variable` is allowed, and is counted as one to `tensor` is."""
        condition = f"{variable}._data.flags.writeable and {variable}._is_versioned is {tensor._is_versioned}"
        self.require(condition, basis=(facts.of_tensor, variable))

    def build(self, *lists: Sequence[str]) -> Check:
        """Return a function of `args` and `kwargs` that gives None, or the values of these lists of expressions."""
        return Checks([*self._lines.values()], dict(self._constants), [*self._tensors], lists).check
