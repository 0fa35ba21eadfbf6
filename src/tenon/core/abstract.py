"""Runs a program on shapes and dtypes alone. Sizes may be symbolic."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tenon.core.dims import Dim
from tenon.core.dispatch import Primitive
from tenon.core.spec import Spec
from tenon.core.state import Interpreter, Placeholder, interpreting, thread
from tenon.core.tensor import Tensor, wrap


class ShapesOnly(Interpreter):
    """Answers each primitive call from its shape rule."""

    def apply(self, primitive: Primitive, inputs: Sequence[Tensor]) -> Any:
        """Return tensors of the right shapes and dtypes that hold no data."""
        output = primitive.shape(*(tensor._spec for tensor in inputs))
        return self.output(output) if isinstance(output, Spec) else tuple(map(self.output, output))

    def output(self, spec: Spec) -> Tensor:
        """Return one result of a call."""
        return hollow(spec)


def hollow(spec: Spec) -> Tensor:
    """Return a tensor that has a shape and a dtype but no data."""
    return wrap(Placeholder(), spec)


def unknown_size(source: Tensor, question: str) -> Dim | None:
    """Return a name for the size that `question` asks of the values of `source`, or None if they are to be read."""
    return None if thread.interpreter is None else thread.interpreter.unknown_size(source, question)


def infer(function: Callable[..., Any], *inputs: Spec) -> Any:
    """Return the `Spec`, or list of them, of what `function` returns for tensors like `inputs`."""
    with interpreting(ShapesOnly(), grad_enabled=False):
        result = function(*map(hollow, inputs))
    return result._spec if isinstance(result, Tensor) else [tensor._spec for tensor in result]
