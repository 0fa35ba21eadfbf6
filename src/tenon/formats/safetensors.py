"""The safetensors format: the length of a JSON header in 8 bytes, that header, then each tensor's row-major bytes.

The `safetensors` package parses and checks it. This file maps dtypes and words the refusals.
"""

from __future__ import annotations

import json
from typing import Any

import numpy as np

from tenon.core import dtypes
from tenon.core.errors import ArgumentError, OperationError, UnsupportedError
from tenon.core.tensor import Tensor, from_array
from tenon.formats import nesting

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
_METADATA = "__metadata__"
_OUTLINE = "tenon.outline"
_MAX_HEADER = 100_000_000


def is_start(head: bytes) -> bool:
    """Return whether `head` is how a safetensors file begins."""
    return head[8:9] == b"{" and _header_end(head) <= 8 + _MAX_HEADER


def encode(value: Any) -> bytes:
    """Return the file that holds `value`. Unless that is a flat dict of tensors, the metadata has its outline."""
    import safetensors.numpy  # Only on first use, to keep `import tenon` quick.

    tensors, metadata = value, {"format": "pt"}  # Hugging Face's loaders ask for this note.
    if not nesting.is_flat(value):
        tensors, metadata[_OUTLINE] = nesting.flatten(value)
    arrays = {name: _storable(name, tensor) for name, tensor in tensors.items()}
    return safetensors.numpy.save(arrays, metadata=metadata)


def decode(content: bytes, source: str) -> Any:
    """Return what `content` holds: without an outline, its tensors sorted by name. Errors call it `source`."""
    import safetensors

    try:
        entries = dict(safetensors.deserialize(content))
    except safetensors.SafetensorError as error:
        if (needed := _promised_size(content)) > len(content):
            raise OperationError(f"{source} is truncated: it has {len(content)} bytes but needs {needed}") from None
        raise OperationError(f"{source} is a damaged safetensors file ({error})") from None
    tensors = {name: _loaded(entries[name], f"{name!r} in {source}") for name in sorted(entries)}
    metadata = json.loads(content[8 : _header_end(content)]).get(_METADATA) or {}
    return nesting.rebuild(tensors, metadata[_OUTLINE], source) if _OUTLINE in metadata else tensors


def _storable(name: str, tensor: Tensor) -> np.ndarray:
    if name == _METADATA:
        raise ArgumentError(f"the name {name!r} is reserved in safetensors")
    if tensor.dtype not in _DTYPES.values():
        raise UnsupportedError(f"{name!r} is {tensor.dtype}, which safetensors cannot hold")
    return np.asarray(tensor._array("save()"), order="C")  # The package ignores strides.


def _loaded(entry: dict[str, Any], label: str) -> Tensor:
    if entry["dtype"] not in _DTYPES:
        raise UnsupportedError(f"{label} has the dtype {entry['dtype']}, which Tenon lacks")
    dtype = _DTYPES[entry["dtype"]]
    if dtype is dtypes.bool_:
        values = np.frombuffer(entry["data"], np.uint8) != 0  # Kernels rely on a bool being 0 or 1.
    else:
        values = np.frombuffer(entry["data"], dtype._numpy)  # A bytearray of its own, so writable.
    try:
        return from_array(values.reshape(entry["shape"]))
    except ValueError:
        raise OperationError(f"{label} has the shape {tuple(entry['shape'])}, which is too large") from None


def _header_end(content: bytes) -> int:
    return 8 + int.from_bytes(content[:8], "little")


def _promised_size(content: bytes) -> int:
    """Return the least size that the header gives the file, as far as it can be read."""
    end = _header_end(content)
    try:
        header = json.loads(content[8:end])
        return end + max(int(entry["data_offsets"][1]) for name, entry in header.items() if name != _METADATA)
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError):
        return end
