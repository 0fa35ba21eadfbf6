"""Zip archives, as PyTorch and NumPy use them: members are stored aligned, so that they can be mapped."""

from __future__ import annotations

import io
import struct
import zipfile
import zlib
from typing import Any

import numpy as np

from tenon.formats.sink import Sink, pieces
from tenon.formats.source import INFLATES_TOO_FAR, FileError, Source, most_inflated

MAGICS = (b"PK\x03\x04", b"PK\x05\x06")

_ALIGNMENT = 64
_LOCAL_HEADER = 30
_ENCRYPTED = 1
_STEP = 1 << 20


class Archive:
    """The members of the zip archive in `source`."""

    def __init__(self, source: Source) -> None:
        self.source = source
        try:
            with zipfile.ZipFile(_Seekable(source)) as listing:  # type: ignore[call-overload]
                self.members: dict[str, zipfile.ZipInfo] = {each.filename: each for each in listing.infolist()}
                self.comment: bytes = listing.comment
        except (zipfile.BadZipFile, ValueError, NotImplementedError, OSError, struct.error):
            raise source.error("is truncated or damaged: it starts as a zip archive, but lacks the directory") from None
        self._unread = source.size
        self._allowance = most_inflated(source.size)

    def locate(self, name: str) -> tuple[int | np.ndarray, int]:
        """Return where a member starts in the source, or its bytes if it was compressed, and its size."""
        if name not in self.members:
            raise self.source.damaged(f"it lacks the member {name!r}")
        member, source = self.members[name], self.source
        if member.flag_bits & _ENCRYPTED or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise source.error("is encrypted, or compressed by a method other than deflate")
        source.position = member.header_offset
        magic, name_length, extra_length = source.numbers("4s22x2H")
        source.skip(name_length + extra_length)
        start = source.skip(member.compress_size)
        self._unread -= member.compress_size
        if magic != MAGICS[0] or self._unread < 0:
            raise source.damaged(f"the member {name!r} is misplaced, or overlaps another")
        if member.compress_type == zipfile.ZIP_DEFLATED:
            return self._inflated(member, start), member.file_size
        return start, member.compress_size

    def read(self, name: str) -> bytes:
        """Return the content of a member."""
        content, size = self.locate(name)
        if isinstance(content, int):
            self.check(name, content := self.source.copy(content, size))
        return content.tobytes()

    def opened(self, name: str) -> Source:
        """Return the content of a member as a source that is named like the archive."""
        member = Source(io.BytesIO(self.read(name)), self.source.name)
        member.encoding = self.source.encoding
        return member

    def check(self, name: str, content: np.ndarray) -> None:
        """Raise if `content` fails the member's checksum. PyTorch can be told to write 0 for it."""
        if self.members[name].CRC and zlib.crc32(content.data) != self.members[name].CRC:
            raise self.source.damaged(f"the member {name!r} fails its checksum")

    def _inflated(self, member: zipfile.ZipInfo, start: int) -> np.ndarray:
        self._allowance -= member.file_size
        if self._allowance < 0:
            raise self.source.error(f"{INFLATES_TOO_FAR}; if you trust it, zip it again without compression")
        content, filled = np.empty(member.file_size, np.uint8), 0
        inflater, end = zlib.decompressobj(-zlib.MAX_WBITS), start + member.compress_size
        try:
            for offset in range(start, end, _STEP):
                packed = self.source.copy(offset, min(_STEP, end - offset))
                piece = inflater.decompress(packed.data, len(content) - filled + 1)
                content.data[filled : filled + len(piece)] = piece  # It raises if there is more than was promised.
                filled += len(piece)
        except FileError:
            raise
        except (zlib.error, ValueError):
            filled = -1
        if filled != len(content):
            raise self.source.damaged(f"the member {member.filename!r} does not decompress to its stated size")
        self.check(member.filename, content)
        return content


class _Seekable:
    """A `Source` as the file that `zipfile` expects."""

    def __init__(self, source: Source) -> None:
        self._source = source

    def seek(self, offset: int, whence: int = 0) -> None:
        position = offset + (0, self._source.position, self._source.size)[whence]
        if position < 0:
            raise OSError("a position before the start")
        self._source.position = position

    def tell(self) -> int:
        return self._source.position

    def read(self, count: int = -1) -> bytes:
        left = max(self._source.size - self._source.position, 0)
        return self._source.take(left if count < 0 else min(count, left)) if left else b""


class ArchiveWriter(zipfile.ZipFile):
    """Writes an archive without compression or dates, so the same content gives the same bytes."""

    def __init__(self, sink: Sink) -> None:
        super().__init__(sink, "w")  # type: ignore[call-overload]
        self._sink = sink

    def add(self, name: str, head: bytes, array: np.ndarray | None = None) -> None:
        """Add a member that holds `head`, then the elements of `array`."""
        member = zipfile.ZipInfo(name)
        is_large = len(head) + (0 if array is None else array.nbytes) > 1 << 30
        start = self._sink.tell() + _LOCAL_HEADER + len(name.encode()) + 4 + 20 * is_large  # With both extra fields.
        member.extra = b"FB" + struct.pack("<H", -start % _ALIGNMENT) + bytes(-start % _ALIGNMENT)
        member.external_attr = 0o644 << 16
        file: Any
        with self.open(member, "w", force_zip64=is_large) as file:
            file.write(head)
            for piece in () if array is None else pieces(array):
                file.write(piece)
