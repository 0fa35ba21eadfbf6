"""Writes a step's gradients over those of the step before, where nothing else could tell.

A call that replaces `.grad` would otherwise hold two sets of gradients, since it must leave the old ones as they are if
it refuses its data.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from tenon.core.tensor import Tensor
from tenon.graph.lowering import Linked
from tenon.kernels.memory import allocator, is_only_view

_SMALLEST_RECYCLED = 1 << 14  # A smaller array is quicker to make than to inspect.


class Outputs:
    """Finds the arrays for the outputs of `linked`. `owners` says for some whose gradient each becomes, by position."""

    def __init__(self, linked: Linked, owners: Mapping[int, int]) -> None:
        self._allocators: list[Callable[[], Any]] = list(map(allocator, linked.outputs))
        self._recycled = []
        for output, owner in owners.items():
            layout = linked.outputs[output]
            if output not in linked.early_outputs and layout.memory.nbytes >= _SMALLEST_RECYCLED:
                form = layout.shape, tuple(stride * layout.dtype.itemsize for stride in layout.strides), layout.dtype
                self._recycled.append((output, owner, form, self._allocators[output]))
                self._allocators[output] = type(None)

    def arrays(self, values: Sequence[Any]) -> list[np.ndarray]:
        """Return an array for each output of a call whose guards have fetched `values`."""
        arrays = [allocate() for allocate in self._allocators]
        for output, owner, form, allocate in self._recycled:
            old = _spare_gradient(values[owner])
            arrays[output] = old if old is not None and (old.shape, old.strides, old.dtype) == form else allocate()
        return arrays


def _spare_gradient(owner: Tensor) -> np.ndarray | None:
    """Return the array of the gradient of `owner`, if there is no other way to its bytes."""
    grad = owner._grad
    if type(grad) is not Tensor or type(array := grad._data) is not np.ndarray:
        return None
    # Each is held before it is counted, so two threads cannot both take it.
    is_spare = _holders(grad) == _holders(array) == _WHEN_SPARE and is_only_view(array) and array.flags.writeable
    return array if is_spare else None


def _holders(value: object) -> int:
    return sys.getrefcount(value)


def _count_when_spare() -> int:
    owner = SimpleNamespace(grad=object())
    grad = owner.grad
    return _holders(grad)


_WHEN_SPARE = _count_when_spare()
