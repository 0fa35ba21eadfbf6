"""Goes through what a checkpoint holds."""

from __future__ import annotations

from argparse import Namespace
from collections import deque
from collections.abc import Iterator, Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np

from tenon.core.tensor import Tensor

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


def stored_bytes(array: Tensor | np.ndarray) -> int:
    """Return the size of the elements of an array, or of the parts of a tensor that is not dense."""
    if hasattr(array, "_to_file"):
        return sum(stored_bytes(part) for _, part in leaves(array._to_file()) if is_array(part))
    return array.nbytes
