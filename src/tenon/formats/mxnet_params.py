"""MXNet's `.params` files: a list of arrays, then their names if they have any. All numbers are little-endian.

An array's first word gives its version. The oldest have none, and start with their number of axes. MXNet stops reading
after the names, so that is where Tenon's notes go.
"""

from __future__ import annotations

import io
import json
import struct
from collections.abc import Sequence
from typing import Any

import ml_dtypes
import numpy as np

from tenon.core.dtypes import DType, from_numpy_dtype
from tenon.core.errors import ArgumentError, TenonError
from tenon.core.spec import Spec
from tenon.core.state import MetaData
from tenon.core.tensor import Tensor, from_array, wrap
from tenon.formats import kinds, notes
from tenon.formats.blocks import checked_shape, next_tensor
from tenon.formats.signatures import HEAD_SIZE, identify
from tenon.formats.sink import Sink, values_of
from tenon.formats.source import Source
from tenon.ops.layouts import sparse_csr
from tenon.sparse.attributes import parts_of
from tenon.sparse.creation import empty, sparse_coo_tensor, sparse_csr_tensor
from tenon.sparse.stored import is_sparse

MAGIC = (0x112).to_bytes(8, "little")

_V1, _V2, _V3 = 0xF993FAC8, 0xF993FAC9, 0xF993FACA
_CPU = 1
_DENSE, _ROW_SPARSE, _CSR = range(3)  # Which is also how many index arrays each has.
_MOST_AXES = 32
_NOTES_START, _SCALARS = b'{"tenon.', "tenon.scalars"

DTYPES = dict(enumerate(map(np.dtype, ("f4", "f8", "f2", "u1", "i4", "i1", "i8", "?", "i2", "u2", "u4", "u8"))))
"""The dtypes, by MXNet's numbers for them."""
DTYPES[12] = np.dtype(ml_dtypes.bfloat16)
DTYPE_NUMBERS = {dtype: number for number, dtype in DTYPES.items()}


def read(source: Source) -> Any:
    """Return the list or the dict of tensors in `source`, or the value that `write` was given."""
    tensors, names = read_arrays(source)
    named = dict(zip(names or map(str, range(len(tensors))), tensors, strict=True))
    if source.peek(len(_NOTES_START)) != _NOTES_START:
        return named if names else tensors
    noted = source.json(source.take(source.size - source.position), "its notes")
    with source.understanding("its notes"):
        for name in noted.get(_SCALARS, ()):
            named[name] = source.blocks[named[name]].tensor(named[name].dtype, ())
    return notes.restored(source, named, noted)


def write(value: Any, sink: Sink) -> None:
    """Write `value`. As in MXNet, a tensor alone or a list of them has no names."""
    noted: dict[str, str]
    if isinstance(value, dict) and any(map(_is_mxnets_sparse, value.values())) and all(map(_is_entry, value.items())):
        tensors, noted = {name: x.coalesce() if is_sparse(x) else x for name, x in value.items()}, {}
    else:
        tensors, noted = notes.taken_apart(value, "0")
    is_list = list(tensors) == [str(number) for number in range(len(tensors))] and not isinstance(value, dict)
    write_arrays(list(tensors.values()), [] if is_list else list(tensors), sink)
    scalars = [name for name, tensor in tensors.items() if tensor.ndim == 0]
    if noted or scalars or not (tensors or is_list):  # With no notes, an empty dict would load as a list.
        sink.write(json.dumps({**noted, _SCALARS: scalars}).encode())


def read_arrays(source: Source) -> tuple[list[Tensor], list[str]]:
    """Return a file's tensors, and their names if it has any."""
    head = source.peek(HEAD_SIZE)
    if not head.startswith(MAGIC[: len(head) or 8]):
        raise source.error(f"is not a file of MXNet arrays: it is {identify(head)}")
    _, _, count = source.numbers("3Q")
    tensors = [_read_array(source, f"array {position + 1} of {count}") for position in range(count)]
    (name_count,) = source.numbers("Q")
    if name_count not in (0, count):
        raise source.damaged(f"it has {count} arrays, but {name_count} names")
    try:
        return tensors, [source.take(source.numbers("Q")[0]).decode() for _ in range(name_count)]
    except UnicodeDecodeError:
        raise source.damaged("a name is not UTF-8") from None


def write_arrays(tensors: Sequence[Tensor], names: Sequence[str], sink: Sink) -> None:
    """Write `tensors` in the version that MXNet 1.x writes. `names` may be empty."""
    sink.write(MAGIC + struct.pack("<2Q", 0, len(tensors)))
    for position, tensor in enumerate(tensors):
        _write_array(tensor, sink, repr(names[position]) if names else f"array {position + 1}")
    sink.write(struct.pack("<Q", len(names)))
    for name in map(str.encode, names):
        sink.write(struct.pack("<Q", len(name)) + name)


def encode(arrays: Sequence[np.ndarray], names: Sequence[str]) -> bytes:
    """Do `write_arrays` from NumPy arrays to bytes."""
    write_arrays([from_array(array) for array in arrays], names, Sink(file := io.BytesIO()))
    return file.getvalue()


def decode(content: bytes) -> tuple[list[np.ndarray], list[str]]:
    """Do `read_arrays` from bytes to NumPy arrays. Errors call the file "it"."""
    with Source(io.BytesIO(content), "it") as source:
        tensors, names = read_arrays(source)
    return [tensor._data for tensor in tensors], names


def _is_mxnets_sparse(x: Any) -> bool:
    """Return whether `x` is a tensor that MXNet would call csr or row_sparse."""
    return is_sparse(x) and (x.sparse_dim() == 1 or (x.layout is sparse_csr and x.ndim == 2))


def _is_entry(item: tuple[Any, Any]) -> bool:
    return isinstance(item[0], str) and (_is_mxnets_sparse(item[1]) or kinds.is_dense(item[1]))


def _read_array(source: Source, what: str) -> Tensor:
    (version,) = source.numbers("I")
    if version in (_V2, _V3) and (storage := source.numbers("i")[0]) != _DENSE:
        return _read_sparse(source, what, storage)
    has_version = version in (_V1, _V2, _V3)
    ndim = source.numbers("I")[0] if has_version else version
    if ndim > _MOST_AXES:
        raise source.damaged(f"{what} claims {ndim} axes")
    if ndim == 0 and version != _V3:
        raise source.damaged(f"{what} was saved before it had a shape or values")
    *shape, _, _, number = source.numbers(f"{ndim}{'q' if has_version else 'I'}3i")
    return next_tensor(source, _dtype(source, what, number), shape)


def _read_sparse(source: Source, what: str, storage: int) -> Tensor:
    """After the values' shape and the array's come the forms of the index arrays, the values, and those arrays."""
    if storage not in (_ROW_SPARSE, _CSR):
        raise source.error(f"is not supported: {what} is of the unknown storage type {storage}")
    stored_shape, shape = _shape(source, what), _shape(source, what)
    dtype = _dtype(source, what, source.numbers("3i")[2])
    forms = [(_dtype(source, what, source.numbers("i")[0]), _shape(source, what)) for _ in range(storage)]
    values, *indices = [next_tensor(source, *form) for form in ((dtype, stored_shape), *forms)]
    if source.is_meta:
        return wrap(MetaData(), Spec(checked_shape(source, shape), dtype))
    try:
        if storage == _ROW_SPARSE:
            return sparse_coo_tensor(indices[0][None], values, shape).coalesce()
        if not values.numel() and shape[1:]:  # MXNet may store no row pointers for a matrix without entries.
            return empty(checked_shape(source, shape), dtype, sparse_csr)
        return sparse_csr_tensor(*indices, values, shape).coalesce()
    except (TenonError, MemoryError) as error:
        raise source.damaged(f"{what} is not a valid sparse array: {error.args[0]}") from None


def _shape(source: Source, what: str) -> tuple[int, ...]:
    if (ndim := source.numbers("I")[0]) > _MOST_AXES:
        raise source.damaged(f"{what} claims {ndim} axes")
    return source.numbers(f"{ndim}q")


def _dtype(source: Source, what: str, number: int) -> DType:
    if number not in DTYPES:
        raise source.damaged(f"{what} claims the dtype number {number}")
    return from_numpy_dtype(DTYPES[number])


def _packed(shape: Sequence[int]) -> bytes:
    return struct.pack(f"<I{len(shape)}q", len(shape), *shape)


def _write_array(tensor: Tensor, sink: Sink, what: str) -> None:
    *parts, values = parts_of(tensor).values() if is_sparse(tensor) else [tensor]
    array, indices = values_of(values), [values_of(part).astype(np.int64).ravel() for part in parts]
    if array.dtype not in DTYPE_NUMBERS:
        raise ArgumentError(f"MXNet has no dtype {array.dtype}, which {what} has")
    if array.ndim > _MOST_AXES:
        raise ArgumentError(f"{what} has {array.ndim} axes, and MXNet allows {_MOST_AXES}")
    shape = array.shape or (1,)  # In this version, no axes would mean no array.
    sink.write(struct.pack("<Ii", _V2, len(indices)) + _packed(shape) + (_packed(tensor.shape) if indices else b""))
    sink.write(struct.pack("<3i", _CPU, 0, DTYPE_NUMBERS[array.dtype]))
    for each in indices:
        sink.write(struct.pack("<i", DTYPE_NUMBERS[each.dtype]) + _packed(each.shape))
    for each in (array, *indices):
        sink.write_array(each)
