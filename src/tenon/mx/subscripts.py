"""Turns a subscript with MXNet's rules into one with PyTorch's.

They are NumPy's, except that there are no masks: an array of any dtype holds positions, so True is 1.
"""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from tenon.core import dtypes
from tenon.core.tensor import Tensor, from_array
from tenon.prims.pointwise import cast
from tenon.prims.views import reshape, reverse


def translate(tensor: Tensor, entries: list[Any]) -> tuple[Tensor, tuple[Any, ...]]:
    """Return a view of `tensor`, and the subscript that picks from it what `entries` pick from `tensor`."""
    entries = list(map(_entry, entries))
    has_arrays = any(isinstance(entry, Tensor) for entry in entries)
    spare = tensor.ndim - sum(map(_axes_used, entries))
    if spare < 0:
        raise IndexError(f"{tensor.ndim - spare} indices are too many for an array {tuple(tensor.shape)}")
    axis = 0
    for position, entry in enumerate(entries):
        if isinstance(entry, slice) and (entry.step or 1) < 0:
            start, stop = (None if end is None else -1 - end for end in (entry.start, entry.stop))
            tensor, entries[position] = reverse(tensor, axis), slice(start, stop, -entry.step)
        elif isinstance(entry, int) and has_arrays:  # Beside an array, a number counts as one too.
            entries[position] = from_array(np.array([entry], np.int64))
        axis += spare if entry is ... else _axes_used(entry)
    return tensor, tuple(entries)


def _entry(entry: Any) -> Any:
    if entry is None or entry is ... or isinstance(entry, slice):
        return entry
    if isinstance(entry, list | tuple | range | np.ndarray):
        entry = from_array(np.array(entry))
    if isinstance(entry, Tensor):
        index = cast(entry, dtypes.int64)
        return index if index.ndim else reshape(index, (1,))
    try:
        return operator.index(entry)
    except TypeError:
        raise ValueError(f"an array cannot be indexed by {entry!r}, of type {type(entry).__name__}") from None


def _axes_used(entry: Any) -> int:
    return 0 if entry is None or entry is ... else 1
