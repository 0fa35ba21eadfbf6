"""Goes through what a checkpoint holds."""

from __future__ import annotations

from argparse import Namespace
from collections import deque
from collections.abc import Iterator, Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np

from tenon.core.tensor import Tensor
from tenon.formats import kinds

Path = tuple[Any, ...]


def leaves(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Yield each tensor and other value under its dicts and lists, with the keys that lead to it."""
    if parts := entries(value):
        for key, item in parts.items():
            yield from leaves(item, (*path, key))
    else:
        yield path, value


def entries(value: Any) -> Mapping[Any, Any]:
    """Return what a container holds, by key or position."""
    if isinstance(value, Namespace | SimpleNamespace):
        return vars(value)
    if isinstance(value, list | tuple | deque):
        return dict(enumerate(value))
    return value if isinstance(value, Mapping) else {}


def dotted(path: Path) -> str:
    """Return the name of the value at `path`."""
    return ".".join(map(str, path))


def is_array(value: Any) -> bool:
    """Return whether `value` is a tensor or a NumPy array."""
    return isinstance(value, Tensor | np.ndarray)


def is_encoded(value: Any) -> bool:
    """Return whether `value` is a tensor that is stored in parts, as a sparse or a quantized one is."""
    return isinstance(value, Tensor) and not kinds.is_dense(value)


def stored_bytes(array: Tensor | np.ndarray) -> int:
    """Return the size of the elements of an array, or of the parts of a tensor that is not dense."""
    if is_encoded(array):
        return sum(stored_bytes(part) for _, part in leaves(kinds.as_call(array, ())) if is_array(part))
    return array.nbytes
