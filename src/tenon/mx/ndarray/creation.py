"""The functions of `mx.nd` that have no counterpart for symbols."""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from tenon.core.tensor import Tensor, from_array
from tenon.kernels.memory import make_room
from tenon.mx.base import as_dtype, blaming
from tenon.mx.context import Context
from tenon.mx.ndarray.calling import call
from tenon.mx.ndarray.ndarray import NDArray
from tenon.mx.storage import as_stype, checked_stype, is_sparse, zeros_of
from tenon.ops import from_data
from tenon.ops.arguments import as_shape
from tenon.ops.views import movedim
from tenon.prims.creation import copy
from tenon.sparse.interchange import from_scipy


def array(source_array: Any, ctx: Context | None = None, dtype: Any = None) -> NDArray:
    """Return a copy of anything like an array. It is float32 unless `dtype` is given, or the source is an NDArray.

    A sparse NDArray stays sparse, and a SciPy sparse matrix becomes CSR. Both keep their dtype.
    """
    if is_scipy_sparse(source_array):
        with blaming("array"):
            source_array = from_tenon(from_scipy(source_array))
    elif is_sparse(source_array):
        source_array = from_tenon(source_array.detach())
    if isinstance(source_array, NDArray):
        result = source_array.astype(source_array.dtype if dtype is None else dtype)
        return NDArray(result._tensor, ctx)
    if isinstance(source_array, Tensor):
        source_array = source_array.numpy(force=True)
    if isinstance(source_array, np.ndarray):
        make_room(source_array.size * as_dtype(dtype).itemsize)
    return NDArray(from_array(np.array(source_array, as_dtype(dtype)._numpy, order="C")), ctx)


def empty(shape: Any, ctx: Context | None = None, dtype: Any = None, stype: str | None = None) -> NDArray:
    """Return an array whose values are yet to be written."""
    if checked_stype(stype) != "default":
        return NDArray(zeros_of(as_shape([shape]), as_dtype(dtype), str(stype)), ctx)
    make_room(math.prod(np.ravel(shape).tolist()) * as_dtype(dtype).itemsize)
    return NDArray(from_array(np.zeros(shape, as_dtype(dtype)._numpy)), ctx)


def from_numpy(ndarray: np.ndarray, zero_copy: bool = True) -> NDArray:
    """Return an array on the memory of a NumPy array, or without `zero_copy` on a copy of it."""
    with blaming("from_numpy"):
        return NDArray(from_data.from_numpy(ndarray if zero_copy else ndarray.copy()))


def from_dlpack(dlpack: Any) -> NDArray:
    """Return an array on the memory of a DLPack exporter or capsule."""
    with blaming("from_dlpack"):
        return NDArray(from_data.from_dlpack(dlpack))


to_dlpack_for_read = to_dlpack_for_write = NDArray.to_dlpack_for_write


def from_tenon(tensor: Tensor) -> NDArray:
    """Return an array that has the memory and the history of a Tenon tensor. `to_tenon` goes back."""
    if not isinstance(tensor, Tensor):
        raise TypeError(f"from_tenon: expected a tensor, but got {type(tensor).__name__}")
    if is_sparse(tensor):  # It is copied unless it is coalesced, and CSR or row-sparse already.
        return NDArray(as_stype(tensor, "csr" if tensor.ndim == tensor.sparse_dim() == 2 else "row_sparse"))
    return NDArray(tensor)


def is_scipy_sparse(value: Any) -> bool:
    """Return whether `value` is one of SciPy's sparse arrays or matrices, without importing SciPy."""
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(value)


def concatenate(arrays: Sequence[NDArray], axis: int = 0, always_copy: bool = True) -> NDArray:
    """Join `arrays` along `axis`. Without `always_copy`, a lone array is returned itself."""
    return arrays[0] if len(arrays) == 1 and not always_copy else call("Concat", *arrays, dim=axis)


def moveaxis(tensor: NDArray, source: Any, destination: Any) -> NDArray:
    """Return a copy in which the axes `source` stand at `destination`."""
    with blaming("moveaxis"):
        return tensor._derive(lambda x: copy(movedim(x, source, destination)))


def onehot_encode(indices: NDArray, out: NDArray) -> NDArray:
    """Write a one-hot row for each index into the matrix `out`, and return that."""
    return call("_onehot_encode", indices, out, out=out)


def waitall() -> None:
    """Do nothing: an operation has finished by the time it returns."""
