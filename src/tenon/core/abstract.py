"""Runs a program on shapes and dtypes alone. Sizes may be symbolic."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tenon.core.dispatch import Primitive
from tenon.core.spec import Spec
from tenon.core.state import Interpreter, Placeholder, interpreting
from tenon.core.tensor import Tensor, wrap


class ShapesOnly(Interpreter):
    """Answers each primitive call from its shape rule."""

    def apply(self, primitive: Primitive, inputs: Sequence[Tensor]) -> Any:
        """Return tensors of the right shapes and dtypes that hold no data."""
        output = primitive.shape(*(tensor._spec for tensor in inputs))
        return hollow(output) if isinstance(output, Spec) else tuple(map(hollow, output))


def hollow(spec: Spec) -> Tensor:
    """Return a tensor that has a shape and a dtype but no data."""
    return wrap(Placeholder(), spec)


def infer(function: Callable[..., Any], *inputs: Spec) -> Any:
    """Return the `Spec`, or list of them, of what `function` returns for tensors like `inputs`."""
    with interpreting(ShapesOnly(), grad_enabled=False):
        result = function(*map(hollow, inputs))
    return result._spec if isinstance(result, Tensor) else [tensor._spec for tensor in result]
