"""The distinct elements or slices of a tensor. How many there are depends on the values, and they have no gradient."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tenon.core.abstract import hollow, unknown_size
from tenon.core.dtypes import int64
from tenon.core.errors import ShapeError, UnsupportedError
from tenon.core.spec import Spec, resolve_axis
from tenon.core.tensor import Tensor, from_array
from tenon.ops.registry import operator
from tenon.prims.arithmetic import widen
from tenon.prims.pointwise import cast
from tenon.prims.ranking import ArgSort


@operator(out=False)
def unique(
    input: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Any:
    """Return the distinct elements, or slices along `dim`, in order whether or not `sorted` demands it.

    On request it also returns where each element of `input` went, and how often each occurs. Every NaN is distinct.
    """
    return _distinct(input, dim, return_inverse, return_counts, sorts=True)


@operator(out=False)
def unique_consecutive(
    input: Tensor, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
) -> Any:
    """Return `unique`'s results for runs of equal neighbours, which stay in their order."""
    return _distinct(input, dim, return_inverse, return_counts, sorts=False)


def _distinct(x: Tensor, dim: int | None, with_inverse: bool, with_counts: bool, sorts: bool) -> Any:
    if x.dtype.is_complex:
        raise UnsupportedError(f"not defined for {x.dtype}")
    shape, axis = x._spec.shape, 0 if dim is None else resolve_axis(dim, x.ndim)
    before, after = ((), ()) if dim is None else (shape[:axis], shape[axis + 1 :])
    if dim is not None and (not shape or 0 in (*before, *after)):
        raise ShapeError(f"the slices of input {shape} along dimension {dim} have no elements")
    if (count := unknown_size(x, f"{'unique' if sorts else 'runs'} along {dim}")) is not None:
        wanted = [shape if dim is None else (shape[axis],)] * with_inverse + [(count,)] * with_counts
        values = hollow(Spec((*before, count, *after), x.dtype))
        return (values, *(hollow(Spec(each, int64)) for each in wanted)) if wanted else values

    array = widen(x.detach())._array("unique()")
    items = array.reshape(-1) if dim is None else np.moveaxis(array, axis, 0)
    order: Any = slice(None)
    if sorts and items.ndim > 1:
        order = np.lexsort(_as_rows(items).T[::-1])
    elif sorts and with_inverse:
        order = ArgSort(0, False).reference(items)
    ordered = np.sort(items) if sorts and isinstance(order, slice) else items[order]
    is_first = np.ones(len(items), np.bool_)
    is_first[1:] = _as_rows(ordered[1:] != ordered[:-1]).any(1)

    results = [cast(from_array(np.ascontiguousarray(np.moveaxis(ordered[is_first], 0, axis))), x.dtype)]
    if with_inverse:
        inverse = np.empty(len(items), np.int64)
        inverse[order] = np.cumsum(is_first) - 1
        results.append(from_array(inverse.reshape(array.shape) if dim is None else inverse))
    if with_counts:
        results.append(from_array(np.diff(np.flatnonzero(is_first), append=len(items))))
    return tuple(results) if len(results) > 1 else results[0]


def _as_rows(items: np.ndarray) -> np.ndarray:
    return items.reshape(len(items), math.prod(items.shape[1:]))
