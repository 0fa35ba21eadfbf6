"""NumPy's `.npy`, a short header and one array's bytes, and `.npz`, a zip archive of those."""

from __future__ import annotations

import io
import json
import math
import warnings
from typing import Any

import numpy as np
from numpy.lib import format as npy

from tenon.core import dtypes
from tenon.core.errors import ArgumentError, ArgumentTypeError, UnsupportedError
from tenon.core.tensor import Tensor
from tenon.formats import kinds, notes
from tenon.formats.allowed_python import array_of
from tenon.formats.archives import Archive, ArchiveWriter
from tenon.formats.blocks import Block, checked_shape
from tenon.formats.sink import Sink, values_of
from tenon.formats.source import Source, one_line
from tenon.kernels.buffer import dense_strides

MAGIC = b"\x93NUMPY"

_NOTES = "tenon.json"
_MOST_COMMENT = 0xFFFF
_MOST_HEADER = 10_000


def read_npy(source: Source) -> Tensor | np.ndarray:
    """Return the array that comes next in `source`. One of strings stays a NumPy array."""
    header = _header(source)
    return _array(source, source.skip(_nbytes(header)), header)


def write_npy(value: Any, sink: Sink) -> None:
    """Write one tensor or NumPy array."""
    if not (kinds.is_dense(value) or isinstance(value, np.ndarray)):
        raise ArgumentTypeError(f"a .npy file holds one dense tensor, not {type(value).__name__}; use .npz for more")
    array = values_of(value) if isinstance(value, Tensor) else value
    sink.write(_header_for(array, "the tensor"))
    sink.write_array(array)


def is_npz(archive: Archive) -> bool:
    """Return whether `archive` is empty or has an array."""
    return set(archive.members) <= {_NOTES} or any(name.endswith(".npy") for name in archive.members)


def read_npz(archive: Archive) -> Any:
    """Return the arrays by name, or the value that `write_npz` was given."""
    source = archive.source
    arrays = {name.removesuffix(".npy"): _member(archive, name) for name in archive.members if name.endswith(".npy")}
    text = archive.read(_NOTES) if _NOTES in archive.members else archive.comment
    return notes.restored(source, arrays, source.json(text, "its notes")) if text.startswith(b'{"tenon.') else arrays


def write_npz(value: Any, sink: Sink) -> None:
    """Write `value`. Notes go in the archive's comment if they fit, since NumPy lists every member as an array."""
    tensors, noted = notes.taken_apart(value, "arr_0")
    if odd := [name for name in tensors if "\0" in name]:
        raise ArgumentError(f"the name {odd[0]!r} cannot be that of a member of a zip archive")
    headers = {name: _header_for(values_of(tensor), repr(name)) for name, tensor in tensors.items()}
    with ArchiveWriter(sink) as archive:
        for name, tensor in tensors.items():
            archive.add(f"{name}.npy", headers[name], values_of(tensor))
        if len(text := json.dumps(noted).encode()) > _MOST_COMMENT:
            archive.add(_NOTES, text)
        elif noted:
            archive.comment = text


_Header = tuple[tuple[int, ...], bool, np.dtype[Any]]


def _header(source: Source) -> _Header:
    magic, version = source.numbers("6sBx")
    if magic != MAGIC or version not in (1, 2, 3):
        raise source.damaged("an array is not in version 1, 2 or 3 of NumPy's format")
    (length,) = source.numbers("H" if version == 1 else "I")
    if length > _MOST_HEADER:
        raise source.damaged(f"an array's header is longer than {_MOST_HEADER} bytes")
    text = length.to_bytes(4, "little") + source.take(length)
    try:
        with warnings.catch_warnings(action="ignore"):  # Of headers from Python 2, and of odd escapes.
            shape, is_fortran, dtype = npy.read_array_header_2_0(io.BytesIO(text))
    except Exception:  # Python's parser has many ways to refuse.
        raise source.damaged("an array's header cannot be read") from None
    if dtype.hasobject:
        raise source.error("holds an array of pickled Python objects, and only numbers and strings are read")
    if dtype.kind not in "biufcSU" or (dtype.kind in "fc" and dtype.char in "gG"):
        raise source.error(f"has the dtype {one_line(dtype)}, which Tenon lacks")
    return checked_shape(source, shape), is_fortran, dtype


def _nbytes(header: _Header) -> int:
    return math.prod(header[0]) * header[2].itemsize


def _array(source: Source, content: int | np.ndarray, header: _Header) -> Tensor | np.ndarray:
    (shape, is_fortran, dtype), nbytes = header, _nbytes(header)
    if dtype.kind in "SU":
        raw = source.copy(content, nbytes) if isinstance(content, int) else content
        with source.understanding("an array of strings"):
            return array_of(source, raw.tobytes(), dtype, shape, "F" if is_fortran else "C")
    strides = dense_strides(shape, range(len(shape))[::-1]) if is_fortran else None
    block = Block(source, content, nbytes, is_swapped=not dtype.isnative)
    return block.tensor(dtypes.from_numpy_dtype(dtype.newbyteorder("=")), shape, strides)


def _member(archive: Archive, name: str) -> Tensor | np.ndarray:
    source = archive.source
    content, size = archive.locate(name)
    if isinstance(content, int) and not source.is_mapped:
        archive.check(name, content := source.copy(content, size))
    head = source.copy(content, min(size, 12 + _MOST_HEADER)) if isinstance(content, int) else content
    header = _header(inner := Source(io.BytesIO(head[: 12 + _MOST_HEADER].data), source.name))
    start, end = inner.position, inner.position + _nbytes(header)
    if end > size:
        raise source.damaged(f"the member {name!r} has {size} bytes but needs {end}")
    return _array(source, content + start if isinstance(content, int) else content[start:end], header)


def _header_for(array: np.ndarray, label: str) -> bytes:
    if array.dtype.kind not in "biufcSU":
        raise UnsupportedError(f"{label} is {array.dtype}, which NumPy's files cannot hold; convert it with float()")
    fields = {"descr": npy.dtype_to_descr(array.dtype), "fortran_order": False, "shape": array.shape}
    npy.write_array_header_1_0(header := io.BytesIO(), fields)
    return header.getvalue()
