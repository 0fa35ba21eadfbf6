"""The safetensors format: the length of a JSON header in 8 bytes, that header, then each tensor's row-major bytes.

The tensors' bytes must cover the rest of the file, with no gap and no overlap.
"""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from tenon.core import dtypes
from tenon.core.errors import ArgumentError, UnsupportedError
from tenon.core.tensor import Tensor
from tenon.formats import notes
from tenon.formats.blocks import checked_shape, next_tensor
from tenon.formats.sink import Sink, values_of
from tenon.formats.source import FileError, Source, is_count, one_line

_DTYPES = {
    "BOOL": dtypes.bool_,
    "I8": dtypes.int8,
    "I16": dtypes.int16,
    "I32": dtypes.int32,
    "I64": dtypes.int64,
    "U8": dtypes.uint8,
    "U16": dtypes.uint16,
    "U32": dtypes.uint32,
    "U64": dtypes.uint64,
    "F16": dtypes.float16,
    "BF16": dtypes.bfloat16,
    "F32": dtypes.float32,
    "F64": dtypes.float64,
    "C64": dtypes.complex64,
}
_CODES = {dtype: code for code, dtype in _DTYPES.items()}
_METADATA = "__metadata__"
_MAX_HEADER = 100_000_000
_ALIGNMENT = 64


class _Entry(NamedTuple):
    start: int
    end: int
    name: str
    dtype: dtypes.DType
    shape: tuple[int, ...]


def is_start(head: bytes) -> bool:
    """Return whether `head` is how a safetensors file begins."""
    return head[8:9] == b"{" and int.from_bytes(head[:8], "little") <= _MAX_HEADER


def read(source: Source) -> Any:
    """Return what `source` holds: without an outline, its tensors sorted by name."""
    text = source.take(source.numbers("Q")[0])
    try:
        header = source.json(text.decode(), "its header")
        metadata = header.pop(_METADATA, None) or {}
    except (FileError, UnicodeDecodeError):
        raise _damaged(source, "its header is not valid JSON, or repeats a name") from None
    entries = sorted(_entry(source, name, fields) for name, fields in header.items())
    start = source.position
    source.require(start + max((entry.end for entry in entries), default=0))
    tensors = {}
    for entry in entries:
        if start + entry.start != source.position:
            raise _damaged(source, f"{entry.name!r} overlaps another tensor, or follows a gap")
        tensors[entry.name] = next_tensor(source, entry.dtype, entry.shape)
    if source.position != source.size:
        raise _damaged(source, f"{source.size - source.position} bytes follow the last tensor")
    return notes.restored(source, dict(sorted(tensors.items())), metadata)


def write(value: Any, sink: Sink) -> None:
    """Write `value`. Unless it is a flat dict of tensors that share nothing, the metadata has notes."""
    write_tensors(*notes.taken_apart(value, "tensor"), sink)


def write_tensors(tensors: Mapping[str, Tensor], noted: Mapping[str, str], sink: Sink) -> None:
    """Write named tensors, the widest dtypes first, so that all are aligned."""
    header: dict[str, Any] = {_METADATA: {"format": "pt", **noted}}  # Hugging Face's loaders ask for the format.
    names, end = sorted(tensors, key=lambda name: (-tensors[name].dtype.itemsize, name)), 0
    for name in names:
        tensor = tensors[name]
        if name == _METADATA:
            raise ArgumentError(f"the name {name!r} is reserved in safetensors")
        if tensor.dtype not in _CODES:
            raise UnsupportedError(f"{name!r} is {tensor.dtype}, which safetensors cannot hold; a .pt file can")
        start, end = end, end + tensor.nbytes
        header[name] = {"dtype": _CODES[tensor.dtype], "shape": tensor.shape, "data_offsets": [start, end]}
    text = json.dumps(header, separators=(",", ":"), ensure_ascii=False).encode()
    text += b" " * (-(8 + len(text)) % _ALIGNMENT)
    if len(text) > _MAX_HEADER:
        raise ArgumentError(f"the names and plain values take {len(text)} bytes, and safetensors allows {_MAX_HEADER}")
    sink.write(len(text).to_bytes(8, "little") + text)
    for name in names:
        sink.write_array(values_of(tensors[name]))


def _entry(source: Source, name: str, fields: Any) -> _Entry:
    try:
        code, shape, (start, end) = fields["dtype"], fields["shape"], fields["data_offsets"]
    except (TypeError, KeyError, ValueError):
        raise _damaged(source, f"{name!r} lacks a dtype, a shape or two offsets") from None
    if not (isinstance(code, str) and is_count(start) and is_count(end)):
        raise _damaged(source, f"{name!r} has an impossible dtype or offset")
    if code not in _DTYPES:
        raise source.error(f"has the dtype {one_line(code)}, which Tenon lacks, in {one_line(repr(name))}")
    shape = checked_shape(source, shape)
    if math.prod(shape) * _DTYPES[code].itemsize != end - start:
        raise _damaged(source, f"{name!r} has {end - start} bytes, which do not fit the shape {shape}")
    return _Entry(start, end, name, _DTYPES[code], shape)


def _damaged(source: Source, cause: str) -> FileError:
    return source.error(f"is a damaged safetensors file: {one_line(cause)}")
