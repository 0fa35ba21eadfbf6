"""Operators whose results are positions, or the elements at every combination of positions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from operator import index
from typing import Unpack

import numpy as np

from tenon.core import dtypes
from tenon.core.dtypes import DType, Kind
from tenon.core.errors import ArgumentError, ArgumentTypeError, OperationError, ShapeError, UnsupportedError
from tenon.core.spec import Spec
from tenon.core.tensor import Tensor, from_array
from tenon.kernels.memory import make_room
from tenon.ops.arguments import Placement, as_dtype, as_int, as_ints, as_shape, owned, placed
from tenon.ops.arithmetic import remainder
from tenon.ops.indexing import nonzero
from tenon.ops.rearranging import stack
from tenon.ops.registry import operator
from tenon.ops.views import meshgrid
from tenon.prims.arithmetic import where
from tenon.prims.creation import Iota, full
from tenon.prims.indexing import Take, Unravel
from tenon.prims.pointwise import cast
from tenon.prims.scatter import Compress
from tenon.prims.tabulated import Tabulated
from tenon.prims.views import Select, reshape


@operator(out=False)
def argwhere(input: Tensor) -> Tensor:
    """Return a row of coordinates for each nonzero element."""
    rows = nonzero(input)
    assert isinstance(rows, Tensor)
    return rows


@operator(out="exact")
def nonzero_static(input: Tensor, *, size: int, fill_value: int = -1) -> Tensor:
    """Return exactly `size` rows of `nonzero`: the first ones, and then rows of `fill_value`. It can be compiled."""
    (size,), shape = as_shape([as_int(size, "size")]), input._spec.shape
    if input.numel() == 0:
        return full((size, len(shape)), fill_value, dtypes.int64)
    # Count from 1, so that the zeros after the last one stand out.
    found = Compress(size)(reshape(Iota(input.numel())() + 1, shape), cast(input.detach(), dtypes.bool_))
    return where(reshape(found, (size, 1)) == 0, as_int(fill_value, "fill_value"), Unravel(shape)(found - 1))


@operator(method=False, out=False)
def unravel_index(indices: Tensor, shape: int | Sequence[int]) -> tuple[Tensor, ...]:
    """Return the coordinates, one tensor for each dimension of `shape`, of row-major positions. They wrap around."""
    sizes = as_ints([shape], "shape")
    if indices.dtype._kind is not Kind.INTEGER:
        raise ArgumentTypeError(f"indices must be integers, but are {indices.dtype}")
    if any(isinstance(size, int) and size < 0 for size in sizes):
        raise ArgumentError(f"shape {sizes} holds a negative number")
    rows = Unravel(sizes)(remainder(cast(indices, dtypes.int64), math.prod(sizes)))
    return tuple(Select(indices.ndim, axis).cut(rows) for axis in range(len(sizes)))


@operator(method=False, out=False)
def tril_indices(
    row: int, col: int, offset: int = 0, *, dtype: DType | None = None, **placement: Unpack[Placement]
) -> Tensor:
    """Return the rows and the columns, as two rows, of the elements that `tril(offset)` keeps of a matrix."""
    rows, columns = map(index, as_shape([row, col]))
    stops = np.clip(_row_numbers(rows) + as_int(offset, "offset") + 1, 0, columns)
    return placed(_coordinates(np.zeros_like(stops), stops, dtype), **placement)


@operator(method=False, out=False)
def triu_indices(
    row: int, col: int, offset: int = 0, *, dtype: DType | None = None, **placement: Unpack[Placement]
) -> Tensor:
    """Return the rows and the columns, as two rows, of the elements that `triu(offset)` keeps of a matrix."""
    rows, columns = map(index, as_shape([row, col]))
    starts = np.clip(_row_numbers(rows) + as_int(offset, "offset"), 0, columns)
    return placed(_coordinates(starts, np.full_like(starts, columns), dtype), **placement)


@operator(method=False, out=False)
def cartesian_prod(*tensors: Tensor) -> Tensor:
    """Return a row for each way to take one element from every vector. A lone vector is returned as it is."""
    if not tensors or any(tensor.ndim != 1 for tensor in tensors):
        raise ShapeError(f"expected one or more vectors, but got {[tensor._spec.shape for tensor in tensors]}")
    if len(tensors) == 1:
        return tensors[0]
    grid = stack(meshgrid(*tensors), -1)
    return owned(reshape(grid, (math.prod(grid._spec.shape[:-1]), len(tensors))))


@operator(method=False, out=False)
def combinations(input: Tensor, r: int = 2, with_replacement: bool = False) -> Tensor:
    """Return a row for each way to choose `r` elements of a vector, in the order of `itertools.combinations`."""
    if input.ndim != 1:
        raise ShapeError(f"input must be a vector, but is {input._spec.shape}")
    if as_int(r, "r") < 0:
        raise OperationError(f"r cannot be negative, but is {r}")
    if r == 0:
        return full((0,), 0, input.dtype)
    gap = 0 if with_replacement else 1
    if not isinstance(size := input.size(0), int):
        count = math.prod(size + (-step if gap else step) for step in range(r)) // math.factorial(r)
        return Take(0)(input, Tabulated(Spec((count, r), dtypes.int64), _choices, (size, r, gap))())
    return Take(0)(input, from_array(_choices(size, r, gap)))


def _choices(size: int, r: int, gap: int) -> np.ndarray:
    chosen, starts = np.empty((1, 0), np.int64), np.zeros(1, np.int64)
    for later in reversed(range(r)):  # Extend each choice by every element that leaves room for the later ones.
        earlier, following = _runs(starts, np.maximum(starts, size - gap * later))
        chosen, starts = np.column_stack([chosen[earlier], following]), following + gap
    return chosen


def _row_numbers(rows: int) -> np.ndarray:
    make_room(3 * 8 * rows)  # With the starts and stops that are made from them.
    return np.arange(rows)


def _coordinates(starts: np.ndarray, stops: np.ndarray, dtype: DType | None) -> Tensor:
    dtype = as_dtype(dtype, dtypes.int64)
    if dtype._kind in (Kind.BOOL, Kind.COMPLEX):
        raise UnsupportedError(f"not defined for {dtype}")
    return from_array(np.stack(_runs(starts, stops), dtype=dtype._numpy, casting="unsafe"))


def _runs(starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each number in each range from a start to its stop, the range's position and that number."""
    counts = stops - starts
    make_room(4 * 8 * int(counts.sum()))  # Both results, and the copy in which a caller joins them.
    numbers = np.repeat(stops - np.cumsum(counts), counts)
    numbers += np.arange(numbers.size)
    return np.repeat(np.arange(counts.size), counts), numbers
