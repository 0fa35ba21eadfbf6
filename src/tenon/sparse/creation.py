"""Sparse tensors from their parts. Indices are checked into a copy of their own, and values are shared."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tenon.codegen.capacity import check_fits
from tenon.core.detours import makers
from tenon.core.device import cpu_only
from tenon.core.dims import Shape
from tenon.core.dtypes import DType, Kind
from tenon.core.errors import ArgumentTypeError, DTypeError, OperationError, RangeError, ShapeError, UnsupportedError
from tenon.core.state import needs_data
from tenon.core.tensor import Tensor
from tenon.ops.arguments import Place, as_dtype, as_shape
from tenon.ops.from_data import as_tensor
from tenon.ops.layouts import Layout, sparse_coo, sparse_csc, sparse_csr
from tenon.ops.registry import operator
from tenon.prims.creation import full
from tenon.sparse.entries import assemble
from tenon.sparse.pattern import COMPRESSED, Compressed, Pattern
from tenon.sparse.stored import READING, holding

INDEX_NAMES = (("crow_indices", "col_indices"), ("ccol_indices", "row_indices"))
"""What PyTorch calls the edges and the minor coordinates, by the axis that is compressed."""


class _OutOfRange(RangeError, RuntimeError):
    """PyTorch's checks raise `RuntimeError`."""


class check_sparse_tensor_invariants(contextlib.ContextDecorator):
    """Sets the default of the constructors' `check_invariants`, in a `with` block or a decorated function.

    Whatever it says, indices are checked to be in range. It adds that those of a row ascend, in CSR and CSC.
    """

    _is_enabled = False

    def __init__(self, enable: bool = True) -> None:
        self._wanted = enable
        self._before: list[bool] = []

    @classmethod
    def is_enabled(cls) -> bool:
        """Return the default."""
        return cls._is_enabled

    @classmethod
    def enable(cls) -> None:
        """Make the default True."""
        cls._is_enabled = True

    @classmethod
    def disable(cls) -> None:
        """Make the default False."""
        cls._is_enabled = False

    def __enter__(self) -> None:
        self._before.append(self._is_enabled)
        type(self)._is_enabled = self._wanted

    def __exit__(self, *exception: object) -> None:
        type(self)._is_enabled = self._before.pop()


@operator(method=False, out=False)
def sparse_coo_tensor(
    indices: Any = None,
    values: Any = None,
    size: Sequence[int] | None = None,
    *,
    dtype: DType | None = None,
    device: Place = None,
    pin_memory: bool = False,
    requires_grad: bool = False,
    check_invariants: bool | None = None,
    is_coalesced: bool | None = None,
) -> Tensor:
    """Return a sparse tensor with `values[i]` at `indices[:, i]`, and zeros elsewhere. Values in one place add up.

    Further dimensions of `values` are dense ones of the result. `size` is by default the least that holds the entries,
    and alone it gives a tensor with none. The indices are always checked, as is a promise that they are coalesced.
    """
    if values is None:
        if (indices is None) == (size is None):
            raise ArgumentTypeError("pass indices and values, or a size alone")
        return _placed(empty(as_shape([indices if size is None else size]), as_dtype(dtype)), device, requires_grad)
    coordinates = _integers("indices", indices, 2).astype(np.int64, order="C")
    values = as_tensor(values, dtype)
    sizes = _sparse_sizes(size, [_extent(along) for along in coordinates], values, coordinates.shape[1])
    pattern = checked_coordinates(sizes, coordinates)
    if is_coalesced:
        if not ascends(pattern.positions):
            raise OperationError("is_coalesced is True, but the indices are not distinct and in row-major order")
        pattern.is_coalesced = True
    return _placed(assemble(pattern, values), device, requires_grad)


@operator(method=False, out=False)
def sparse_compressed_tensor(
    compressed_indices: Any,
    plain_indices: Any,
    values: Any,
    size: Sequence[int] | None = None,
    *,
    dtype: DType | None = None,
    layout: Layout | None = None,
    device: Place = None,
    pin_memory: bool = False,
    requires_grad: bool = False,
    check_invariants: bool | None = None,
) -> Tensor:
    """Return `sparse_csr_tensor` or `sparse_csc_tensor`, as `layout` says."""
    if layout not in COMPRESSED:
        raise UnsupportedError(f"layout must be tenon.sparse_csr or tenon.sparse_csc, but is {layout}")
    axis = COMPRESSED.index(layout)
    given = list(map(_integers, INDEX_NAMES[axis], (compressed_indices, plain_indices), (1, 1)))
    edges, minor = (each.astype(np.int32 if {x.dtype.name for x in given} == {"int32"} else np.int64) for each in given)
    values = as_tensor(values, dtype)
    least = [max(len(edges) - 1, 0), _extent(minor)]
    sizes = _sparse_sizes(size, least[::-1] if axis else least, values, len(minor))
    pattern = checked_compressed(sizes, axis, edges, minor, INDEX_NAMES[axis])
    is_strict = check_sparse_tensor_invariants.is_enabled() if check_invariants is None else check_invariants
    if is_strict and not pattern.is_coalesced:
        raise OperationError(f"{INDEX_NAMES[axis][1]} must be distinct and ascend in each {('row', 'column')[axis]}")
    return _placed(assemble(pattern, values), device, requires_grad)


@operator(method=False, out=False)
def sparse_csr_tensor(
    crow_indices: Any, col_indices: Any, values: Any, size: Sequence[int] | None = None, **options: Any
) -> Tensor:
    """Return a sparse matrix whose row `r` has the entries from `crow_indices[r]` up to `crow_indices[r + 1]`.

    Entry `i` is `values[i]`, in column `col_indices[i]`. With `check_invariants`, the columns of a row must ascend.
    The other options are `dtype`, `device` and `requires_grad`.
    """
    return sparse_compressed_tensor(crow_indices, col_indices, values, size, **_with_layout(sparse_csr, options))


@operator(method=False, out=False)
def sparse_csc_tensor(
    ccol_indices: Any, row_indices: Any, values: Any, size: Sequence[int] | None = None, **options: Any
) -> Tensor:
    """Return a sparse matrix of compressed columns: the transpose of what `sparse_csr_tensor` makes of these."""
    return sparse_compressed_tensor(ccol_indices, row_indices, values, size, **_with_layout(sparse_csc, options))


class TypedConstructor:
    """One of the older constructors that fix a dtype. It takes indices, values and perhaps a size, or sizes alone."""

    def __init__(self, dtype: DType) -> None:
        self.dtype = dtype

    def __call__(self, *parts: Any, device: Place = None) -> Tensor:
        """Return a COO tensor."""
        if parts and isinstance(parts[0], Tensor):
            return sparse_coo_tensor(*parts, dtype=self.dtype, device=device)
        return sparse_coo_tensor(size=as_shape(parts or [0]), dtype=self.dtype, device=device)

    def __instancecheck__(self, instance: object) -> bool:
        return isinstance(instance, Tensor) and instance.is_sparse and instance.dtype is self.dtype


def empty(shape: Shape, dtype: DType, layout: Layout = sparse_coo, rank: int | None = None) -> Tensor:
    """Return a sparse tensor with no entries, whose first `rank` dimensions are the sparse ones."""
    check_countable(shape)
    needs_data(READING)
    pattern: Pattern
    if layout is sparse_coo:
        rank = len(shape) if rank is None else rank
        pattern = Pattern(shape[:rank], np.empty((rank, 0), np.int64))
    elif len(shape) != 2 and rank != 2:
        raise ShapeError(f"a tensor of {layout} must be a matrix, but the size is {shape}")
    else:
        axis = COMPRESSED.index(layout)
        check_fits(8 * shape[axis])
        pattern = Compressed(shape[:2], axis, np.zeros(shape[axis] + 1, np.int64), np.empty(0, np.int64), True)
    return holding(pattern, full((0, *shape[len(pattern.sizes) :]), 0, dtype))


def checked_coordinates(sizes: Sequence[int], coordinates: Any) -> Pattern:
    """Return the pattern of `coordinates`, once they are known to lie within `sizes`."""
    for axis, (along, size) in enumerate(zip(coordinates, sizes, strict=True)):
        _check_range("indices", along, size, axis)
    return Pattern(sizes, coordinates)


def checked_compressed(
    sizes: Sequence[int], axis: int, edges: np.ndarray, minor: np.ndarray, names: Sequence[str]
) -> Compressed:
    """Return the pattern of `edges` and `minor`, once they are known to be valid. Errors call them by `names`."""
    if len(edges) != sizes[axis] + 1:
        lines = ("rows", "columns")[axis]
        raise ShapeError(f"{names[0]} must have {sizes[axis] + 1} elements for {sizes[axis]} {lines}, not {len(edges)}")
    if edges[0] != 0 or edges[-1] != len(minor):
        span = f"{edges[0]} to {edges[-1]}"
        raise OperationError(f"{names[0]} must run from 0 to the number of entries, {len(minor)}, but runs from {span}")
    if (falls := edges[1:] < edges[:-1]).any():
        at = int(falls.argmax())
        raise OperationError(f"{names[0]} must not fall, but goes from {edges[at]} to {edges[at + 1]} at position {at}")
    _check_range(names[1], minor, sizes[1 - axis], 1 - axis)
    rises = np.ones(len(minor) + 1, bool)
    np.greater(minor[1:], minor[:-1], out=rises[1:-1])
    rises[edges] = True
    return Compressed(sizes, axis, edges, minor, bool(rises.all()))


def check_countable(shape: Shape) -> None:
    """Refuse a shape whose elements cannot be numbered in 64 bits."""
    if math.prod(filter(None, shape)) >= 2**63:
        raise ShapeError(f"size {shape} has 2 ** 63 elements or more")


def ascends(keys: np.ndarray) -> bool:
    """Return whether each of `keys` is above the one before."""
    return bool((keys[1:] > keys[:-1]).all())


def _check_range(name: str, along: np.ndarray, size: int, axis: int) -> None:
    if len(along) and (along.min() < 0 or along.max() >= size):
        at = int(((along < 0) | (along >= size)).argmax())
        raise _OutOfRange(f"{name} has {along[at]} at entry {at}, out of range for dimension {axis} of size {size}")


def _integers(name: str, given: Any, ndim: int) -> np.ndarray:
    """Return indices as an array. Like PyTorch, this takes floats, but only whole ones."""
    needs_data(READING)
    tensor = as_tensor(given)
    array = tensor._array("a sparse operation")
    if tensor.dtype._kind is Kind.COMPLEX or (tensor.dtype._kind is Kind.FLOAT and (array != np.trunc(array)).any()):
        raise DTypeError(f"{name} must hold integers, but holds other numbers of {tensor.dtype}")
    if array.ndim != ndim:
        form = "(sparse dimensions, entries)" if ndim == 2 else "a vector, since batches are not supported"
        raise ShapeError(f"{name} must be {form}, but is {array.shape}")
    return np.clip(array.astype(np.float64), -(2.0**62), 2.0**62) if tensor.dtype._kind is Kind.FLOAT else array


def _extent(along: np.ndarray) -> int:
    return max(int(along.max(initial=-1)) + 1, 0)


def _sparse_sizes(size: Sequence[int] | None, least: list[int], values: Tensor, count: int) -> Shape:
    """Return the sizes of the sparse dimensions, having checked `values` against `count` and `size`."""
    if values._spec.shape[:1] != (count,):
        raise ShapeError(f"there are indices for {count} entries, but values is {values._spec.shape}")
    dense = values._spec.shape[1:]
    shape = (*least, *dense) if size is None else as_shape([size])
    if shape[len(least) :] != dense or len(shape) < len(least):
        needed = f"{len(least)} sparse dimensions, and then the dense ones of values, {dense}"
        raise ShapeError(f"size {shape} must have {needed}")
    check_countable(shape)
    return shape[: len(least)]


def _with_layout(layout: Layout, options: dict[str, Any]) -> dict[str, Any]:
    if options.get("layout") not in (None, layout):
        raise OperationError(f"layout must be {layout}, but is {options['layout']}")
    return options | {"layout": layout}


def _placed(x: Tensor, device: Place, requires_grad: bool) -> Tensor:
    if device is not None:
        cpu_only(device)
    return x.requires_grad_() if requires_grad else x


makers.update(entries=sparse_coo_tensor, zeros=empty)
