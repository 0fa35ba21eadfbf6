"""Subscripts as the standard reads them: a slice may step backwards, and an assignment may overlap its source."""

from __future__ import annotations

import operator
from typing import Any

from tenon.core.dtypes import Kind, bool_, int64
from tenon.core.errors import RangeError
from tenon.core.tensor import Tensor
from tenon.prims.pointwise import cast
from tenon.prims.views import reverse


def read(x: Tensor, key: Any) -> Tensor:
    """Return `x[key]`: a view, unless the key holds arrays."""
    x, key = _forwards(x, key)
    return x[key]


def write(x: Tensor, key: Any, value: Any) -> None:
    """Assign `x[key] = value`."""
    if isinstance(value, Tensor):
        value = value.clone() if value._storage is x._storage and value.dtype is x.dtype else cast(value, x.dtype)
    x, key = _forwards(x, key)
    x[key] = value


def _forwards(x: Tensor, key: Any) -> tuple[Tensor, tuple[Any, ...]]:
    """Return a view of `x`, and a key with no backward step that picks from it what `key` picks from `x`."""
    parts = [_widened(part) for part in (key if isinstance(key, tuple) else (key,))]
    spare = x.ndim - sum(map(_rank, parts))
    if spare < 0:
        raise RangeError(f"the subscript has too many indices for an array {x._spec.shape}")
    if sum(part is ... for part in parts) > 1:
        raise RangeError("a subscript can hold only one ellipsis")
    axis = 0
    for position, part in enumerate(parts):
        if isinstance(part, slice) and part.step is not None and operator.index(part.step) < 0:
            last = x.shape[axis] - 1
            start, stop, step = part.indices(last + 1)
            x, parts[position] = reverse(x, axis), slice(last - start, last - stop, -step)
        axis += spare if part is ... else _rank(part)
    return x, tuple(parts)


def _widened(part: Any) -> Any:
    """Integers of any width are positions. To a tensor, uint8 would be a mask."""
    return cast(part, int64) if isinstance(part, Tensor) and part.dtype._kind is Kind.INTEGER else part


def _rank(part: Any) -> int:
    """Return how many dimensions a part of a key uses up."""
    if isinstance(part, Tensor) and part.dtype is bool_:
        return part.ndim
    return 0 if part is None or part is ... or isinstance(part, bool) else 1
