"""Sorting and selection. NaN ranks highest, and equal elements keep their order."""

from __future__ import annotations

import numpy as np

from tenon.core import dtypes
from tenon.core.dims import Dim
from tenon.core.dispatch import Primitive
from tenon.core.errors import UnsupportedError
from tenon.core.settings import with_settings
from tenon.core.spec import Spec

_POSITION_BITS = 32
_FEWEST_PACKED = 256
_BLOCK = 1 << 16  # Elements sorted at a time, where rows are shorter, so that they stay in cache.


@with_settings
class ArgSort(Primitive):
    """The positions that sort along `axis`: all of them, or the `count` that follow the first `skipped`."""

    axis: int
    descending: bool
    skipped: Dim = 0
    count: Dim | None = None

    def shape(self, x: Spec) -> Spec:
        return _positions(x, self.axis, x.shape[self.axis] if self.count is None else self.count)

    def reference(self, x: np.ndarray) -> np.ndarray:
        along = np.moveaxis(_comparable(x), self.axis, -1)
        length = along.shape[-1]
        wanted = slice(self.skipped, length if self.count is None else self.skipped + self.count)
        if along.itemsize <= 4 and along.size >= _FEWEST_PACKED and length < 1 << _POSITION_BITS:
            order = self._by_packed_keys(along.reshape(-1, length), wanted)
            order = order.reshape(*along.shape[:-1], order.shape[-1])
        elif self.descending:
            order = length - 1 - np.argsort(along[..., ::-1], kind="stable")[..., ::-1][..., wanted]
        else:
            order = np.argsort(along, kind="stable")[..., wanted]
        return np.ascontiguousarray(np.moveaxis(order, -1, self.axis))

    def _by_packed_keys(self, rows: np.ndarray, wanted: slice) -> np.ndarray:
        """NumPy's vectorised sort is far faster than its stable one, and is stable on keys that end in a position."""
        order = np.empty((len(rows), wanted.stop - wanted.start), np.int64)
        positions, step = np.arange(rows.shape[1], dtype=np.uint32), max(_BLOCK // rows.shape[1], 1)
        for first in range(0, len(rows) if order.size else 0, step):
            keys = _integer_keys(rows[first : first + step])
            packed = np.left_shift(~keys if self.descending else keys, _POSITION_BITS, dtype=np.int64)
            packed |= positions
            if wanted.stop < rows.shape[1]:
                packed.partition(wanted.stop - 1)
            if order.shape[1] > 1:
                packed[:, : wanted.stop].sort()
            elif wanted.stop == rows.shape[1]:
                packed.partition(wanted.start)
            np.bitwise_and(packed[:, wanted], (1 << _POSITION_BITS) - 1, out=order[first : first + step])
        return order


@with_settings
class CommonestInSorted(Primitive):
    """Where the first of the longest runs of equal elements ends along `axis`."""

    axis: int

    def shape(self, x: Spec) -> Spec:
        return _positions(x, self.axis, 1)

    def reference(self, x: np.ndarray) -> np.ndarray:
        along = np.moveaxis(x, self.axis, -1)
        positions, starts = np.arange(along.shape[-1]), np.zeros(along.shape, np.int64)
        np.multiply(along[..., 1:] != along[..., :-1], positions[1:], out=starts[..., 1:])
        np.maximum.accumulate(starts, -1, out=starts)
        starts -= positions
        return np.ascontiguousarray(np.moveaxis(starts.argmin(-1, keepdims=True), -1, self.axis))


def _positions(x: Spec, axis: int, count: Dim) -> Spec:
    if x.dtype.is_complex:
        raise UnsupportedError(f"not defined for {x.dtype}, which has no order")
    return Spec((*x.shape[:axis], count, *x.shape[axis + 1 :]), dtypes.int64)


def _comparable(x: np.ndarray) -> np.ndarray:
    return x.astype(np.float32) if x.dtype in (dtypes.bfloat16._numpy, np.float16) else x


def _integer_keys(x: np.ndarray) -> np.ndarray:
    """Return int32 that are ordered as `x` is."""
    if x.dtype == np.uint32:
        return x.view(np.int32) ^ np.int32(-(1 << 31))
    if x.dtype.kind != "f":
        return x.astype(np.int32, copy=False)
    keys = np.abs(x).view(np.int32)
    np.minimum(keys, np.float32(np.inf).view(np.int32) + 1, out=keys)  # One key for every NaN.
    keys *= 1 - 2 * (x < 0).view(np.int8)
    return keys
