"""MXNet's storage types over Tenon's layouts: "csr" is CSR, and "row_sparse" is COO with one sparse dimension.

Both are kept coalesced. A gradient here is the whole one, as if the array were dense, and not only that of its entries.
"""

from __future__ import annotations

import os
import sys
import warnings
from typing import Any

import numpy as np

from tenon.autograd.mutation import assign
from tenon.core.dims import Shape
from tenon.core.dtypes import DType
from tenon.core.tensor import Tensor
from tenon.mx.base import MXNetError
from tenon.ops.layouts import sparse_coo, sparse_csr
from tenon.prims.creation import copy, full
from tenon.prims.views import expand, reshape
from tenon.sparse.conversion import converted, in_layout
from tenon.sparse.creation import empty
from tenon.sparse.entries import assemble, coalesced, entries, linked, sample
from tenon.sparse.pattern import Pattern
from tenon.sparse.stored import Stored, holding, stored
from tenon.sparse.writes import write

STYPES = ("default", "row_sparse", "csr")
"""In the order by which MXNet numbers them."""


class StorageFallbackWarning(UserWarning):
    """An operator has no sparse form for its inputs, so it made dense copies of them."""


def is_sparse(x: Any) -> bool:
    """Return whether `x` is a sparse tensor. It may also be None, or an input that inference has left open."""
    return getattr(x, "_detour", None) is Stored.detour


def stype_of(x: Tensor) -> str:
    """Return the storage type of an array's tensor."""
    return "default" if not is_sparse(x) else "csr" if x._data.strides is sparse_csr else "row_sparse"


def checked_stype(stype: str | None) -> str:
    """Return the storage type that an argument names. None is "default"."""
    if stype not in (None, *STYPES):
        raise MXNetError(f"the storage type must be one of {STYPES}, but is {stype!r}")
    return stype or "default"


def zeros_of(shape: Shape, dtype: DType, stype: str) -> Tensor:
    """Return zeros in a storage type."""
    if checked_stype(stype) == "default":
        return full(shape, 0, dtype)
    _check_rank(shape, stype)
    return empty(shape, dtype, sparse_csr) if stype == "csr" else empty(shape, dtype, rank=1)


def as_stype(x: Tensor, stype: str) -> Tensor:
    """Return a tensor of any layout in a storage type. It may be `x` itself."""
    if checked_stype(stype) == "default":
        return linked(x.detach().to_dense(), "CastStorage", [x], lambda grad, _: [grad]) if is_sparse(x) else x
    _check_rank(x._spec.shape, stype)
    rank = 2 if stype == "csr" else 1
    if not is_sparse(x):
        return x.to_sparse_csr() if stype == "csr" else x.to_sparse(1)
    if x.sparse_dim() != rank:
        return linked(_regrouped(x.detach(), rank), "CastStorage", [x], lambda grad, _: [grad])
    return coalesced(in_layout(x, sparse_csr if stype == "csr" else sparse_coo))


def copied(x: Tensor) -> Tensor:
    """Return a copy in the same storage type, which is contiguous if it is dense."""
    return copy(x) if x._detour is None else x.clone()


def put(target: Tensor, value: Tensor) -> Tensor:
    """Do `assign` between any storage types. `target` keeps its own."""
    if target._detour is None:
        return assign(target, value if value._detour is None else as_stype(value, "default"))
    return write(target, as_stype(expand(converted(value, target.dtype), target._spec.shape), stype_of(target)))


def all_rows(x: Tensor) -> Tensor:
    """Return the dense tensor on the memory of `x`, which if it is row-sparse first stores every row."""
    if not is_sparse(x):
        return x
    if not has_all_rows(x):
        write(x.data, holding(rows_pattern(np.arange(x.size(0)), x.size(0)), x.detach().to_dense()))
    return stored(x).values


def has_all_rows(x: Tensor) -> bool:
    """Return whether `x` is row-sparse and leaves no row out."""
    return stype_of(x) == "row_sparse" and stored(x).pattern.count == x.size(0)


def retained(x: Tensor, rows: np.ndarray) -> Tensor:
    """Return the row-sparse tensor that stores these `rows` of a row-sparse or dense one, even any that are zeros."""
    rows = np.unique(rows.astype(np.int64))
    if len(rows) and (rows[0] < 0 or rows[-1] >= x.size(0)):
        raise MXNetError(f"the row {rows[0] if rows[0] < 0 else rows[-1]} is out of range for {x.size(0)} rows")
    pattern = rows_pattern(rows, x.size(0))
    result = holding(pattern, sample(x.detach(), pattern))
    return linked(result, "Retain", [x], lambda grad, _: [assemble(pattern, sample(grad, pattern))])


def rows_pattern(rows: np.ndarray, size: int) -> Pattern:
    """Return the pattern of distinct `rows` that ascend."""
    return Pattern((size,), rows[None], is_coalesced=True)


def warn_of_fallback(name: str, inputs: Any) -> None:
    """Say that the operator `name` makes its sparse inputs dense, unless MXNet's switch for that is off."""
    if os.environ.get("MXNET_STORAGE_FALLBACK_LOG_VERBOSE") == "0":
        return
    frame: Any = sys._getframe()
    level = 1
    while frame.f_back is not None and frame.f_globals.get("__name__", "").startswith("tenon."):
        frame, level = frame.f_back, level + 1
    stypes = ", ".join(stype_of(x) for x in inputs if x is not None)
    message = f"storage type fallback: {name} makes dense copies of its inputs, which are {stypes}"
    warnings.warn(f"{message}; MXNET_STORAGE_FALLBACK_LOG_VERBOSE=0 hides this", StorageFallbackWarning, level)


def _regrouped(x: Tensor, rank: int) -> Tensor:
    """Return a sparse tensor as CSR, for a `rank` of 2, or as row-sparse. Only its filled rows are made dense."""
    pattern, values = entries(x)
    if not pattern.sizes:
        raise MXNetError("a tensor with no sparse dimension has no storage type")
    rows = Pattern(pattern.sizes[:1], pattern.indices[:1])
    filled = rows.merging.pattern
    packed = holding(Pattern((filled.count, *pattern.sizes[1:]), (rows.slots, *pattern.coordinates[1:])), values)
    block = packed.to_dense()
    if rank == 1:
        return holding(filled, block)
    pattern, values = entries(block.to_sparse())
    scattered = Pattern(x._spec.shape, (filled.indices[0][pattern.indices[0]], pattern.indices[1]), is_coalesced=True)
    return in_layout(holding(scattered, reshape(values, (pattern.count,))), sparse_csr)


def _check_rank(shape: Shape, stype: str) -> None:
    if not shape or (stype == "csr" and len(shape) != 2):
        raise MXNetError(f"an array {tuple(shape)} cannot be {stype}, which needs {'2 axes' if shape else 'an axis'}")
