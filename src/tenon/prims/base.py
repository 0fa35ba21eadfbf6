"""The kinds of primitive that the kernels and the compiler tell apart."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenon.core.abstract import infer
from tenon.core.dispatch import Primitive
from tenon.core.spec import Spec
from tenon.core.state import interpreting, thread
from tenon.core.tensor import Tensor, from_array


class Native(Primitive):
    """A primitive that may have a generated kernel."""


class Elementwise(Native):
    """A primitive whose result at each position depends on its broadcast inputs at that position alone."""

    name: str


class Composite(Native):
    """A primitive defined by other primitives, which runs as one kernel and keeps less for its gradient.

    A subclass with no `gradient` of its own is differentiated through its definition.
    """

    def composite(self, *inputs: Any, **unused: Any) -> Any:
        """Compute from other primitives."""
        raise NotImplementedError

    def shape(self, *inputs: Spec) -> Any:
        return infer(self.composite, *inputs)

    def reference(self, *inputs: Any) -> Any:
        with interpreting(None, grad_enabled=False):
            result = self.composite(*map(from_array, inputs))
        return result._data if isinstance(result, Tensor) else [tensor._data for tensor in result]

    def __call__(self, *inputs: Tensor) -> Any:
        if type(self).gradient is Primitive.gradient and is_differentiating(inputs):
            return self.composite(*inputs)
        return super().__call__(*inputs)


def is_differentiating(inputs: Sequence[Tensor]) -> bool:
    """Return whether the tape would record an operation on `inputs`."""
    return thread.grad_enabled and any(tensor.requires_grad for tensor in inputs)
