"""`CSRNDArray` and `RowSparseNDArray`: what an `NDArray` is when its tensor is sparse."""

from __future__ import annotations

from typing import Any

import numpy as np

from tenon.core.tensor import from_array
from tenon.mx.base import MXNetError, NotSupportedForSparseNDArray, as_dtype, blaming
from tenon.mx.ndarray import arithmetic
from tenon.mx.ndarray.calling import call
from tenon.mx.ndarray.ndarray import CLASSES, NDArray
from tenon.mx.storage import put
from tenon.prims.creation import copy
from tenon.sparse.conversion import converted
from tenon.sparse.interchange import to_scipy
from tenon.sparse.stored import stored


def _binary(name: str, broadcasting: Any) -> Any:
    def function(lhs: Any, rhs: Any) -> Any:
        is_alike = isinstance(lhs, NDArray) and isinstance(rhs, NDArray) and lhs.shape == rhs.shape
        return call(f"elemwise_{name}", lhs, rhs) if is_alike else broadcasting(lhs, rhs)

    function.__doc__ = f"Apply `elemwise_{name}`, which keeps arrays sparse, if the shapes agree, and else broadcast."
    return function


add, subtract = _binary("add", arithmetic.add), _binary("sub", arithmetic.subtract)
multiply, divide = _binary("mul", arithmetic.multiply), _binary("div", arithmetic.divide)


def _in_place(function: Any) -> Any:
    return lambda self, other: function(self, other).copyto(self)


class BaseSparseNDArray(NDArray):
    """An array that stores only some of its elements. Its `data` and index arrays are copies."""

    __add__, __sub__, __mul__, __truediv__ = add, subtract, multiply, divide
    __iadd__, __isub__, __imul__, __itruediv__ = map(_in_place, (add, subtract, multiply, divide))

    @property
    def data(self) -> NDArray:
        """The values that are stored."""
        return NDArray(copy(stored(self._tensor).values), self._context)

    @property
    def T(self) -> NDArray:
        """A dense copy with the axes reversed."""
        return self if self.ndim < 2 else call("transpose", self)

    def asnumpy(self) -> np.ndarray:
        """Return a dense copy as a NumPy array."""
        return self._tensor.detach().to_dense()._array("asnumpy()")

    def astype(self, dtype: Any, copy: bool = True) -> NDArray:
        """Return a sparse copy in `dtype`. Without `copy`, an array that has that dtype is returned itself."""
        if as_dtype(dtype) is self._tensor.dtype:
            return self.copy() if copy else self
        return self._derive(lambda x: converted(x, as_dtype(dtype)))

    def check_format(self, full_check: bool = True) -> None:
        """Do nothing: the indices were checked, and sorted, when the array was made."""

    def reshape(self, *shape: Any, **kwargs: Any) -> NDArray:
        """Raise, since a sparse array has no views."""
        raise NotSupportedForSparseNDArray("reshape: a sparse array has no views; convert it with tostype('default')")

    def _index_array(self, values: np.ndarray) -> NDArray:
        return NDArray(from_array(values.astype(np.int64)), self._context)

    def __getitem__(self, key: Any) -> NDArray:
        if not _is_whole(key):
            raise ValueError(f"a {self.stype} array takes only [:], but got {key!r}; use retain")
        return self

    def __setitem__(self, key: Any, value: Any) -> None:
        if not _is_whole(key):
            raise ValueError(f"a sparse array can only be assigned as a whole, with [:], but got {key!r}")
        with blaming("assignment"):
            if np.isscalar(value):
                self._write(lambda x: put(x, from_array(np.array(value, self.dtype))) if value else x.zero_())
                return
            source = value._tensor if isinstance(value, NDArray) else from_array(np.array(value, self.dtype))
            if source._spec.shape != self.shape:
                raise MXNetError(f"the value is {source._spec.shape}, but the array is {self.shape}")
            self._write(put, source)

    def __reduce__(self) -> tuple[Any, ...]:
        return NDArray, (self._tensor.detach(), self._context)

    def __repr__(self) -> str:
        return f"\n<{type(self).__name__} {'x'.join(map(str, self.shape))} @{self._context}>"


class CSRNDArray(BaseSparseNDArray):
    """A matrix whose row `r` has `data[i]` in column `indices[i]`, for `i` from `indptr[r]` up to `indptr[r + 1]`."""

    stype = "csr"

    @property
    def indices(self) -> NDArray:
        """The column of each stored value."""
        return self._index_array(stored(self._tensor).pattern.compressed(0)[0].minor)

    @property
    def indptr(self) -> NDArray:
        """Where the values of each row start, and those of the last one end."""
        return self._index_array(stored(self._tensor).pattern.compressed(0)[0].edges)

    def asscipy(self) -> Any:
        """Return a copy as a `scipy.sparse.csr_matrix`. `tenon.sparse.to_scipy(self.to_tenon())` copies nothing."""
        from scipy.sparse import csr_matrix  # Slow, so only on first use.

        with blaming("asscipy"):
            return csr_matrix(to_scipy(self._tensor.detach()), copy=True)

    def __getitem__(self, key: Any) -> NDArray:
        if isinstance(key, int | np.integer):
            if not -len(self) <= key < len(self):
                raise IndexError(f"the row {key} is out of range for {len(self)} rows")
            key = slice(key % len(self), key % len(self) + 1)
        if not isinstance(key, slice) or key.step not in (None, 1):
            raise ValueError(f"a csr array takes one row or a run of rows, but got {key!r}; use slice or take")
        return self if _is_whole(key) else call("slice", self, begin=(key.start,), end=(key.stop,))


class RowSparseNDArray(BaseSparseNDArray):
    """An array whose row `indices[i]` is `data[i]`, and whose other rows are zeros."""

    stype = "row_sparse"

    @property
    def indices(self) -> NDArray:
        """The rows that are stored, in order."""
        return self._index_array(stored(self._tensor).pattern.coordinates[0])

    def retain(self, *args: Any, **kwargs: Any) -> NDArray:
        """Return a copy with only the rows at `indices`."""
        return call("_sparse_retain", self, *args, **kwargs)


def _is_whole(key: Any) -> bool:
    return isinstance(key, slice) and key == slice(None)


CLASSES.update(csr=CSRNDArray, row_sparse=RowSparseNDArray)
