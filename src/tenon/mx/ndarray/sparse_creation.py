"""The functions of `mx.nd.sparse` that make arrays. Each copies what it is given, and checks its indices."""

from __future__ import annotations

from typing import Any

import numpy as np

from tenon.core.dtypes import DType
from tenon.core.tensor import Tensor
from tenon.mx.base import as_dtype, blaming
from tenon.mx.context import Context
from tenon.mx.ndarray import creation
from tenon.mx.ndarray.ndarray import NDArray
from tenon.mx.storage import as_stype
from tenon.sparse.creation import sparse_coo_tensor, sparse_csr_tensor


def zeros(stype: str, shape: Any, ctx: Context | None = None, dtype: Any = None) -> NDArray:
    """Return an array of a storage type that stores nothing."""
    with blaming("zeros"):
        return creation.empty(shape, ctx, dtype, stype)


empty = zeros


def array(source_array: Any, ctx: Context | None = None, dtype: Any = None) -> NDArray:
    """Return a copy of a sparse NDArray, or of a SciPy sparse matrix as CSR."""
    if not (creation.is_scipy_sparse(source_array) or getattr(source_array, "stype", "default") != "default"):
        raise ValueError("array: expected a sparse NDArray or a SciPy sparse matrix; convert others with tostype")
    return creation.array(source_array, ctx, dtype)


def csr_matrix(arg1: Any, shape: Any = None, ctx: Context | None = None, dtype: Any = None) -> NDArray:
    """Return a CSR matrix from `(data, indices, indptr)`, `(data, (rows, columns))`, a shape, or another matrix.

    The dtype is by default that of the data, or float32 for a list. Values in one place add up.
    """
    with blaming("csr_matrix"):
        if not isinstance(arg1, tuple):
            return _converted(arg1, "csr", shape, ctx, dtype)
        if len(arg1) == 3:
            data, indices, indptr = map(_plain, arg1)
            matrix = sparse_csr_tensor(indptr, indices, _values(data, dtype), shape)
        elif len(arg1) == 2 and isinstance(arg1[1], tuple) and len(arg1[1]) == 2:
            rows, columns = map(_plain, arg1[1])
            if np.shape(rows) != np.shape(columns):
                raise ValueError(f"csr_matrix: there are rows {np.shape(rows)}, but columns {np.shape(columns)}")
            matrix = sparse_coo_tensor(np.array([rows, columns]), _values(arg1[0], dtype), shape)
        elif len(arg1) == 2:
            return zeros("csr", _agreed(arg1, shape), ctx, dtype)
        else:
            raise ValueError(f"csr_matrix: a tuple must have 2 or 3 items, but has {len(arg1)}")
        return NDArray(as_stype(matrix, "csr"), ctx)


def row_sparse_array(arg1: Any, shape: Any = None, ctx: Context | None = None, dtype: Any = None) -> NDArray:
    """Return a row-sparse array from `(data, indices)`, a shape, or another array. The dtype is as in `csr_matrix`."""
    with blaming("row_sparse_array"):
        if not isinstance(arg1, tuple):
            return _converted(arg1, "row_sparse", shape, ctx, dtype)
        if all(isinstance(size, int | np.integer) for size in arg1):
            return zeros("row_sparse", _agreed(arg1, shape), ctx, dtype)
        if len(arg1) != 2:
            raise ValueError(f"row_sparse_array: a tuple must be (data, indices) or a shape, but has {len(arg1)} items")
        values, rows = _values(arg1[0], dtype), np.asarray(_plain(arg1[1]))
        if not rows.size and not values.numel() and shape is not None:
            return zeros("row_sparse", shape, ctx, values.dtype)
        return NDArray(sparse_coo_tensor(rows[None], values, shape).coalesce(), ctx)


def _converted(source: Any, stype: str, shape: Any, ctx: Context | None, dtype: Any) -> NDArray:
    tensor = _values(source, dtype)
    _agreed(tensor._spec.shape, shape)
    return NDArray(as_stype(tensor, stype), ctx)


def _values(source: Any, dtype: Any) -> Tensor:
    own: DType = as_dtype(getattr(source, "dtype", None) if dtype is None else dtype)
    return creation.array(source, dtype=own)._tensor.detach()


def _plain(given: Any) -> Any:
    return given.asnumpy() if isinstance(given, NDArray) else given


def _agreed(own: tuple[int, ...], shape: Any) -> tuple[int, ...]:
    if shape is not None and tuple(shape) != tuple(own):
        raise ValueError(f"the array is {tuple(own)}, but shape is {tuple(shape)}")
    return own
