"""Turns a run of a file's bytes into tensors, after checking that each lies inside it.

Kernels need aligned elements in this machine's byte order, and bools that are 0 or 1. Mapped bytes that may be
otherwise are copied, but not before a tensor's values are first wanted.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tenon.core import dtypes
from tenon.core.device import CPU, Device
from tenon.core.dtypes import DType
from tenon.core.spec import Spec
from tenon.core.state import MetaData, interpreting
from tenon.core.storage import Storage
from tenon.core.tensor import Tensor, wrap
from tenon.formats.source import Source, check_still_there, is_count
from tenon.kernels.buffer import Shape, dense_strides
from tenon.prims.strided import Strided

MOST_AXES = 64
_STEP = 1 << 20
_SEQUENCES = (tuple, list)

_dense_strides = functools.lru_cache(maxsize=256)(dense_strides)


class Block:
    """Bytes that one or more tensors lie in. `content` is where they start in `source`, or the bytes themselves."""

    def __init__(self, source: Source, content: int | np.ndarray, nbytes: int, *, is_swapped: bool = False) -> None:
        self._source, self.nbytes, self._is_swapped = source, nbytes, is_swapped
        self._offset = content if source.is_mapped and isinstance(content, int) else None
        self._skew = source.skew(content) if isinstance(content, int) else content.ctypes.data
        if isinstance(content, int):
            content = source.window(content, 0 if source.is_meta else nbytes)
        self._bytes, self._storage = content, Storage()
        self._vectors: dict[DType, np.ndarray] = {}

    def tensor(self, dtype: DType, shape: Any, strides: Any = None, offset: Any = 0) -> Tensor:
        """Return a tensor on these bytes, by default row-major. `strides` and `offset` count elements."""
        shape = checked_shape(self._source, shape)
        return self._made(Spec(shape, dtype), *self._checked_place(dtype, shape, strides, offset))

    def _made(self, spec: Spec, strides: Shape | None, offset: int) -> Tensor:
        if self._source.is_meta:
            return wrap(MetaData(), spec)
        if self._offset is not None and spec.dtype not in self._vectors and self._needs_copy(spec.dtype):
            tensor = _Unread.of(spec, self._storage, functools.partial(self._view, spec, strides, offset))
        else:
            tensor = self._view(spec, strides, offset)
        self._source.blocks[tensor] = self
        return tensor

    def holds(self, other: Block, start: int) -> bool:
        """Return whether the bytes of `other` come here too, from `start` on. No page of a mapping is touched."""
        steps = ((at, min(_STEP, other.nbytes - at)) for at in range(0, other.nbytes, _STEP))
        return start + other.nbytes <= self.nbytes and all(
            np.array_equal(self._part(start + at, count), other._part(at, count)) for at, count in steps
        )

    def _part(self, start: int, count: int) -> np.ndarray:
        if self._offset is None:
            return self._bytes[start : start + count]
        return self._source.copy(self._offset + start, count)

    def _checked_place(self, dtype: DType, shape: Shape, strides: Any, offset: Any) -> tuple[Shape | None, int]:
        """Return the strides and the offset. The strides are None for all of the block in row-major order."""
        dense = _dense_strides(shape)
        if strides is None:
            strides = dense
        elif not (_are_counts(strides) and len(strides) == len(shape) and is_count(offset)):
            raise self._source.damaged(f"a tensor of shape {shape} has impossible strides or an impossible offset")
        if offset == 0 and tuple(strides) == dense and math.prod(shape) * dtype.itemsize == self.nbytes:
            return None, 0
        if 0 in shape:
            return dense, 0
        end = offset + 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
        if end * dtype.itemsize > self.nbytes:
            raise self._source.damaged(
                f"a tensor of shape {shape}, strides {tuple(strides)} and offset {offset} reaches outside its "
                f"{self.nbytes // dtype.itemsize} stored elements"
            )
        return tuple(min(stride, self.nbytes) for stride in strides), offset  # That of an axis of 1 may be anything.

    def _needs_copy(self, dtype: DType) -> bool:
        return self._is_swapped or dtype is dtypes.bool_ or self._skew % dtype._numpy.alignment != 0

    def _vector(self, dtype: DType) -> np.ndarray:
        if dtype not in self._vectors:
            raw = self._bytes[:-spare] if (spare := self.nbytes % dtype.itemsize) else self._bytes
            if self._needs_copy(dtype):
                check_still_there(raw)
                read = None if self._offset is None else self._source.copy_mapped(self._offset, len(raw))
                raw = raw.copy() if read is None else read
                raw = raw != 0 if dtype is dtypes.bool_ else raw
            vector = raw.view(dtype._numpy)
            if self._is_swapped:
                vector.view(f"u{dtypes.real_of(dtype).itemsize}").byteswap(inplace=True)
            self._vectors[dtype] = vector
        return self._vectors[dtype]

    def _view(self, spec: Spec, strides: Shape | None, offset: int) -> Tensor:
        vector = self._vector(spec.dtype)
        if strides is None:
            return wrap(vector.reshape(spec.shape), spec, self._storage)
        if spec.numel() == 0:
            return wrap(np.empty(spec.shape, vector.dtype), spec)
        with interpreting(None):
            return Strided(spec.shape, strides, offset).cut(wrap(vector, Spec(vector.shape, spec.dtype), self._storage))


class _Unread(Tensor):
    """A tensor that becomes a plain one when its values are first wanted."""

    _read: Callable[[], Tensor]

    @staticmethod
    def of(spec: Spec, storage: Storage, read: Callable[[], Tensor]) -> Tensor:
        tensor = object.__new__(_Unread)
        tensor._spec, tensor._storage, tensor._read = spec, storage, read
        return tensor

    @functools.cached_property
    def _data(self) -> np.ndarray:
        return self._settled()._data

    @property
    def device(self) -> Device:
        return CPU

    def _settled(self) -> Tensor:
        state = vars(self)
        if "_data" not in state:
            state["_data"] = self._read()._data
        self.__class__ = Tensor  # type: ignore[assignment]
        state.pop("_read", None)
        return self

    def __copy__(self) -> Any:
        return self._settled().__copy__()

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return self._settled().__deepcopy__(memo)

    def __reduce__(self) -> Any:
        return self._settled().__reduce__()


def checked_shape(source: Source, shape: Any) -> Shape:
    """Return `shape`, which came from `source`, if an array can have it."""
    if not _are_counts(shape):
        raise source.damaged(f"a shape is not a list of at most {MOST_AXES} sizes that are not negative")
    if math.prod(filter(None, shape)) >= 2**58:
        raise source.error(f"has the shape {tuple(shape)}, which is too large")
    return tuple(shape)


def next_tensor(source: Source, dtype: DType, shape: Sequence[int]) -> Tensor:
    """Return the row-major tensor whose values come next in `source`."""
    spec = Spec(checked_shape(source, shape), dtype)
    nbytes = math.prod(shape) * dtype.itemsize
    return Block(source, source.skip(nbytes), nbytes)._made(spec, None, 0)


def _are_counts(values: Any) -> bool:
    return isinstance(values, _SEQUENCES) and len(values) <= MOST_AXES and all(map(is_count, values))
