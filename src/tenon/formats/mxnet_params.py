"""MXNet's `.params` files: a list of arrays, then their names if they have any. All numbers are little-endian.

An array's first word gives its version. The oldest have none, and start with their number of axes.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence

import ml_dtypes
import numpy as np

from tenon.core.errors import ArgumentError
from tenon.formats.signatures import identify

_MAGIC = 0x112
_V1, _V2, _V3 = 0xF993FAC8, 0xF993FAC9, 0xF993FACA
_CPU, _DENSE = 1, 0
_SPARSE = {1: "row_sparse", 2: "csr"}
_MOST_AXES = 32

DTYPES = dict(enumerate(map(np.dtype, ("f4", "f8", "f2", "u1", "i4", "i1", "i8", "?", "i2", "u2", "u4", "u8"))))
"""The dtypes, by MXNet's numbers for them."""
DTYPES[12] = np.dtype(ml_dtypes.bfloat16)
DTYPE_NUMBERS = {dtype: number for number, dtype in DTYPES.items()}


def encode(arrays: Sequence[np.ndarray], names: Sequence[str]) -> bytes:
    """Return the file that holds `arrays`, in the version that MXNet 1.x writes. `names` may be empty."""
    parts: list[bytes] = [struct.pack("<3Q", _MAGIC, 0, len(arrays))]
    for array in arrays:
        if array.dtype not in DTYPE_NUMBERS:
            raise ArgumentError(f"MXNet has no dtype {array.dtype}")
        shape = array.shape or (1,)  # In this version, no axes would mean no array.
        header = _V2, _DENSE, len(shape), *shape, _CPU, 0, DTYPE_NUMBERS[array.dtype]
        parts += [struct.pack(f"<IiI{len(shape)}q3i", *header), array.tobytes()]
    parts.append(struct.pack("<Q", len(names)))
    for name in map(str.encode, names):
        parts += [struct.pack("<Q", len(name)), name]
    return b"".join(parts)


def decode(content: bytes) -> tuple[list[np.ndarray], list[str]]:
    """Return a file's arrays and names. Nothing is allocated until all of it has been checked."""
    if not content.startswith(_MAGIC.to_bytes(8, "little")[: len(content) or 8]):
        raise ArgumentError(f"it is not a file of MXNet arrays: it is {identify(content)}")
    reader = _Reader(content)
    _, _, count = reader.numbers("3Q", "the header")
    views = [_array(reader, f"array {position + 1} of {count}") for position in range(count)]
    (name_count,) = reader.numbers("Q", "the number of names")
    if name_count not in (0, count):
        raise ArgumentError(f"it is damaged: it has {count} arrays, but {name_count} names")
    try:
        names = [str(reader.take(reader.numbers("Q", "a name")[0], "a name"), "utf-8") for _ in range(name_count)]
    except UnicodeDecodeError:
        raise ArgumentError("it is damaged: a name is not UTF-8") from None
    return [view.view(np.uint8) != 0 if view.dtype == bool else view.copy() for view in views], names


class _Reader:
    def __init__(self, content: bytes) -> None:
        self._rest = memoryview(content)

    def take(self, size: int, what: str) -> memoryview:
        if size > len(self._rest):
            raise ArgumentError(f"it is truncated: {what} needs {size} more bytes, but {len(self._rest)} are left")
        taken, self._rest = self._rest[:size], self._rest[size:]
        return taken

    def numbers(self, layout: str, what: str) -> tuple[int, ...]:
        return struct.unpack(f"<{layout}", self.take(struct.calcsize(f"<{layout}"), what))


def _array(reader: _Reader, what: str) -> np.ndarray:
    (version,) = reader.numbers("I", what)
    if version in (_V2, _V3) and (storage := reader.numbers("i", what)[0]) != _DENSE:
        kind = _SPARSE.get(storage, f"of the unknown storage type {storage}")
        raise ArgumentError(f"{what} is {kind}, and only dense arrays are supported")
    has_version = version in (_V1, _V2, _V3)
    ndim = reader.numbers("I", what)[0] if has_version else version
    if ndim > _MOST_AXES:
        raise ArgumentError(f"it is damaged: {what} claims {ndim} axes")
    if ndim == 0 and version != _V3:
        raise ArgumentError(f"{what} was saved before it had a shape or values")
    shape = reader.numbers(f"{ndim}{'q' if has_version else 'I'}", what)
    _, _, number = reader.numbers("3i", what)
    if number not in DTYPES or min(shape, default=0) < 0 or math.prod(filter(None, shape)) >= 2**59:
        raise ArgumentError(f"it is damaged: {what} claims the shape {shape} and the dtype number {number}")
    values = reader.take(math.prod(shape) * DTYPES[number].itemsize, f"{what}, of shape {shape},")
    return np.frombuffer(values, DTYPES[number]).reshape(shape)
