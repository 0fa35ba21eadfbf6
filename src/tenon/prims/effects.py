"""Python steps that act on the world outside a program, such as messages to other processes.

A compiled function runs each of them on every call and in the recorded order, even if nothing reads its results.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from tenon.core.dispatch import Primitive, Uninterned
from tenon.core.dtypes import uint8
from tenon.core.spec import Spec
from tenon.core.state import thread
from tenon.core.tensor import Tensor, wrap

Action = Callable[..., Sequence[np.ndarray] | None]


@dataclass(frozen=True, eq=False)
class Effect(Primitive, metaclass=Uninterned):
    """`action(*arrays)`, which gives arrays of these `specs`. No two are equal, so a graph never merges them."""

    name: str
    action: Action
    specs: Sequence[Spec]

    def shape(self, *inputs: Spec) -> list[Spec]:
        return [*self.specs, Spec((), uint8)]  # A step of a graph needs a result.

    def reference(self, *inputs: np.ndarray) -> list[np.ndarray]:
        return [*(self.action(*inputs) or ()), np.zeros((), np.uint8)]


def perform(name: str, action: Action, inputs: Sequence[Tensor] = (), specs: Sequence[Spec] = ()) -> list[Tensor]:
    """Return the results of `action`, with no history. It must neither change its inputs nor keep them."""
    if thread.interpreter is not None:
        return list(Effect(name, action, specs)(*(tensor.detach() for tensor in inputs))[:-1])
    results = action(*(tensor._array(name) for tensor in inputs))
    return [wrap(array, spec) for array, spec in zip(results or (), specs, strict=True)]
