"""MXNet's RecordIO files, and the header of labels that it puts before an image. All numbers are little-endian.

A record is one or more parts. Each is the magic word, a word with a flag over a 29-bit length, and the bytes, padded
to a multiple of 4. Where a payload holds the magic word on such a boundary, it is cut there and the word left out.
"""

from __future__ import annotations

import os
import struct
import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from tenon.core.errors import ArgumentError
from tenon.formats.signatures import HEAD_SIZE, identify

_MAGIC = 0xCED7230A
_PART = struct.Struct("<II")
_HEADER = struct.Struct("<IfQQ")
_LENGTH_BITS = 29
_WHOLE, _FIRST, _MIDDLE, _LAST = range(4)


class IRHeader(NamedTuple):
    """What precedes an image: one label or an array of `flag` labels, and two numbers that identify it."""

    flag: int
    label: Any
    id: int
    id2: int


def is_start(head: bytes) -> bool:
    """Return whether `head` is how a RecordIO file begins."""
    return head.startswith(_MAGIC.to_bytes(4, "little"))


def pack(header: Any, s: bytes) -> bytes:
    """Return the payload that holds an `IRHeader` and then `s`. The header's flag follows from its label."""
    _, label, first, second = header
    labels = np.asarray(label, "<f4")
    if labels.ndim == 0:
        return _HEADER.pack(0, label, first, second) + s
    return _HEADER.pack(labels.size, 0, first, second) + labels.tobytes() + s


def unpack(s: bytes) -> tuple[IRHeader, bytes]:
    """Return the header of a payload that `pack` made, and the bytes after it."""
    header = IRHeader(*_HEADER.unpack_from(s)) if len(s) >= _HEADER.size else None
    if header is None or (end := _HEADER.size + 4 * header.flag) > len(s):
        raise ArgumentError(f"a record of {len(s)} bytes is too short for its header of labels")
    if header.flag:
        header = header._replace(label=np.frombuffer(s, "<f4", header.flag, _HEADER.size))
    return header, s[end:]


def encode(payload: bytes) -> bytes:
    """Return the record that holds `payload`."""
    if len(payload) >> _LENGTH_BITS:
        raise ArgumentError(f"a record holds less than 512 MiB, but this has {len(payload)} bytes")
    cuts = (4 * np.flatnonzero(np.frombuffer(payload, "<u4", len(payload) // 4) == _MAGIC)).tolist()
    pieces = [payload[start + 4 : stop] for start, stop in zip([-4, *cuts], [*cuts, len(payload)], strict=True)]
    flags = [_FIRST, *[_MIDDLE] * (len(cuts) - 1), _LAST] if cuts else [_WHOLE]
    parts = (_PART.pack(_MAGIC, flag << _LENGTH_BITS | len(x)) + x for flag, x in zip(flags, pieces, strict=True))
    return b"".join(parts) + bytes(-len(payload) % 4)


class RecordFile:
    """Reads records by their offsets. Threads may share one, and a forked or unpickled copy opens the file afresh."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = os.fspath(path)
        self._open()
        head = self._read(0, HEAD_SIZE)
        if not head.startswith(_MAGIC.to_bytes(4, "little")[: len(head)]):
            raise ArgumentError(f"{self.path} is not a RecordIO file: it is {identify(head)}")

    def read(self, offset: int) -> tuple[bytes, int]:
        """Return the payload of the record at `offset`, and the offset of the next."""
        spans, end = self._spans(offset)
        return _MAGIC.to_bytes(4, "little").join(self._read(*span) for span in spans), end

    def offsets(self) -> Iterator[int]:
        """Yield where each record starts, without reading the payloads."""
        offset = 0
        while offset < self.size():
            yield offset
            offset = self._spans(offset)[1]

    def size(self) -> int:
        """Return the length of the file."""
        return os.fstat(self._file.fileno()).st_size

    def close(self) -> None:
        """Close the file."""
        if hasattr(self, "_file"):
            self._file.close()

    __del__ = close

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.path,)

    def _open(self) -> None:
        self.close()
        self._file: Any = open(self.path, "rb", buffering=0)  # noqa: SIM115
        self._lock, self._process = threading.Lock(), os.getpid()

    def _read(self, offset: int, count: int) -> bytes:
        if self._process != os.getpid():  # A fork shares its parent's position in the file.
            self._open()
        with self._lock:
            self._file.seek(offset)
            return self._file.read(count)

    def _spans(self, start: int) -> tuple[list[tuple[int, int]], int]:
        """Return the offset and length of each part of a record, all of which lie within the file."""
        spans: list[tuple[int, int]] = []
        offset, size = start, self.size()
        while True:
            if not 0 <= offset <= size - _PART.size:
                raise ArgumentError(f"{self.path} is truncated: it has {size} bytes, and no record at byte {offset}")
            magic, word = _PART.unpack(self._read(offset, _PART.size))
            flag, length = divmod(word, 1 << _LENGTH_BITS)
            if magic != _MAGIC or flag not in ((_MIDDLE, _LAST) if spans else (_WHOLE, _FIRST)):
                raise ArgumentError(f"{self.path} is damaged, or its index is another's: no record is at byte {offset}")
            offset += _PART.size
            if length > size - offset:
                raise ArgumentError(
                    f"{self.path} is truncated: the record at byte {start} claims {length} bytes, "
                    f"but {size - offset} are left"
                )
            spans.append((offset, length))
            offset += length + -length % 4
            if flag in (_WHOLE, _LAST):
                return spans, offset
