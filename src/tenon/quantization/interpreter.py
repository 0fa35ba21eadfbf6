"""Runs a quantized model's Python as it is, and hands each primitive call to the int8 rules.

It sits in front of whatever would have had the call: the compiler, the shape checker, or plain execution.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tenon.core.detours import flat
from tenon.core.dispatch import Primitive
from tenon.core.errors import OperationError
from tenon.core.state import Interpreter, thread
from tenon.core.tensor import Tensor
from tenon.quantization.rules import Ranges, Rules, plain
from tenon.quantization.weights import Coded

_EAGER = Interpreter()  # Its answers to questions are those of plain execution.


def in_integers(method: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call a method of a model that has int8 weights. No gradient is recorded."""
    if type(thread.interpreter) is _Integers:
        return method(*args, **kwargs)
    return run(method, args, kwargs, None)


def run(function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any], ranges: Ranges | None) -> Any:
    """Call `function` under the int8 rules, and widen `ranges` to hold what each weight is multiplied with."""
    arguments = [each for each in flat([*args, *kwargs.values()]) if isinstance(each, Tensor)]
    interpreter, was_enabled = _Integers(Rules(arguments, ranges)), thread.grad_enabled
    thread.interpreter, thread.grad_enabled = interpreter, False
    try:
        return function(*args, **kwargs)
    finally:
        thread.interpreter, thread.grad_enabled = interpreter.outer, was_enabled


class _Integers(Interpreter):
    """All that it does not answer itself goes to the `outer` interpreter."""

    def __init__(self, rules: Rules) -> None:
        self._rules, self.outer = rules, thread.interpreter

    def _outside(self, action: Callable[..., Any], *arguments: Any) -> Any:
        """Return `action(*arguments)` with the outer interpreter in charge, which may step aside for good."""
        before, thread.interpreter = thread.interpreter, self.outer
        try:
            return action(*arguments)
        finally:
            self.outer, thread.interpreter = thread.interpreter, before

    def _ask(self, question: str, *arguments: Any) -> Any:
        return self._outside(getattr(self.outer or _EAGER, question), *arguments)

    def apply(self, primitive: Primitive, inputs: Sequence[Tensor]) -> Any:
        return self._outside(self._rules.apply, primitive, inputs)

    def write(self, target: Tensor, value: Tensor) -> None:
        if isinstance(target._data, Coded):
            raise OperationError(f"{target._data.key} is kept as int8, so it cannot be written in place")
        self._rules.forget(target)
        value = self._outside(plain, value)
        self._ask("write", target, value)
        if self.outer is None:
            np.copyto(target._data, value._data)

    def interrupt(self, reason: str) -> None:
        self._rules.forget(None)  # Whoever gets the memory may write to it.
        if self.outer is not None:
            self._ask("interrupt", reason)

    def data_of(self, tensor: Tensor) -> Any:
        return tensor._data if isinstance(tensor._data, Coded) else self._ask("data_of", tensor)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.outer, name)


def _passing_on(question: str) -> Callable[..., Any]:
    return lambda self, *arguments: self._ask(question, *arguments)


for _name in vars(Interpreter).keys() - vars(_Integers).keys():
    if not _name.startswith("_"):
        setattr(_Integers, _name, _passing_on(_name))
