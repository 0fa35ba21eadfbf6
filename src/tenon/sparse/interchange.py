"""Sparse tensors on the memory of SciPy's arrays, and the other way round."""

from __future__ import annotations

from typing import Any

from tenon.core import dtypes
from tenon.core.errors import ArgumentTypeError, DTypeError, GradientError, ShapeError
from tenon.core.state import needs_data, thread
from tenon.core.tensor import Tensor
from tenon.ops.from_data import from_numpy
from tenon.ops.registry import operator
from tenon.prims.arithmetic import widen
from tenon.sparse.creation import ascends, check_countable, checked_compressed, checked_coordinates
from tenon.sparse.entries import taken
from tenon.sparse.pattern import Compressed, Pattern
from tenon.sparse.stored import READING, accepting, holding, stored

_FORMATS = ("csr", "csc")

accepting("sparse.to_scipy")


@operator(name="sparse.from_scipy", out=False)
def from_scipy(matrix: Any) -> Tensor:
    """Return a sparse tensor on the memory of a SciPy sparse array or matrix, whose indices are checked.

    COO, CSR and CSC keep their layout, and other formats are copied to CSR. The two share their values, and their
    indices too, so SciPy must not rearrange those in place while the tensor lives.
    """
    from scipy import sparse  # Slow, so only on first use.

    needs_data(READING)
    if not sparse.issparse(matrix):
        raise ArgumentTypeError(f"expected a SciPy sparse array or matrix, but got {type(matrix).__name__}")
    shape = tuple(map(int, matrix.shape))
    check_countable(shape)
    if matrix.format != "coo" and (matrix.format not in _FORMATS or len(shape) != 2):
        matrix = matrix.tocsr() if len(shape) == 2 else matrix.tocoo()
    pattern: Pattern
    if matrix.format == "coo":
        pattern, values = checked_coordinates(shape, matrix.coords), matrix.data
        pattern.is_coalesced = ascends(pattern.positions)
    else:
        minor, values = matrix.indices[: matrix.indptr[-1]], matrix.data[: matrix.indptr[-1]]  # It may keep spare room.
        edges = matrix.indptr.astype(minor.dtype, copy=False)
        pattern = checked_compressed(shape, _FORMATS.index(matrix.format), edges, minor, ("indptr", "indices"))
    if values.shape != (pattern.count,):
        raise ShapeError(f"there are indices for {pattern.count} entries, but data is {values.shape}")
    return holding(pattern, from_numpy(values))


@operator(name="sparse.to_scipy", out=False)
def to_scipy(tensor: Tensor) -> Any:
    """Return a SciPy `coo_array`, `csr_array` or `csc_array` on the memory of a sparse tensor.

    Its indices can only be read, so `copy()` it before changing which entries it has.
    """
    data = stored(tensor)
    if tensor.requires_grad and thread.grad_enabled:
        raise GradientError("this tensor requires grad; detach() it first")
    if data.values.ndim != 1 or not tensor.ndim:
        raise ShapeError(f"SciPy needs every dimension to be sparse, but {tensor.dense_dim()} of {tensor.ndim} are not")
    if tensor.dtype in dtypes.HALF_DTYPES:
        raise DTypeError(f"SciPy has no {tensor.dtype}; convert it with float()")
    return _array(data.pattern, data.values)


def scipy_rows(x: Tensor) -> Any:
    """Return a sparse matrix as a `csr_array` for SciPy's routines, which trust its indices."""
    rows, order = stored(x).pattern.compressed(0)
    checked = checked_compressed(rows.sizes, 0, rows.edges, rows.minor, ("indptr", "indices"))  # They may be borrowed.
    return _array(checked, widen(taken(stored(x).values, order)))


def _array(pattern: Pattern, values: Tensor) -> Any:
    from scipy import sparse

    if isinstance(pattern, Compressed):
        # SciPy sorts a row in place when it needs to, so it gets unsorted ones as a copy.
        parts, is_copied = (values.numpy(), pattern.minor, pattern.edges), not pattern.is_coalesced
        array = (sparse.csr_array, sparse.csc_array)[pattern.axis](parts, pattern.sizes, copy=is_copied)
    else:
        array = sparse.coo_array((values.numpy(), tuple(pattern.coordinates)), pattern.sizes)
    array.has_canonical_format = pattern.is_coalesced
    return array
