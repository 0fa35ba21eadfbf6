"""`mx.recordio`: files of byte records, read in order or by key, and images with labels packed into them."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tenon.formats import recordio
from tenon.formats.recordio import IRHeader, RecordFile, pack
from tenon.formats.tables import read_index
from tenon.mx.base import MXNetError, blaming
from tenon.vision import opencv

__all__ = ["IRHeader", "MXIndexedRecordIO", "MXRecordIO", "pack", "pack_img", "unpack", "unpack_img"]


@contextlib.contextmanager
def using_files(culprit: str) -> Iterator[None]:
    """Turn a refusal, or a file that cannot be opened, into an `MXNetError` that starts with `culprit`."""
    with blaming(culprit):
        try:
            yield
        except OSError as error:
            raise MXNetError(f"{error.filename} cannot be opened: {error.strerror}") from None


class MXRecordIO:
    """A `.rec` file, opened with `flag` "r" to read its records in order, or "w" to write them."""

    is_open = False

    def __init__(self, uri: Any, flag: str) -> None:
        if flag not in ("r", "w"):
            raise ValueError(f"flag must be 'r' or 'w', but is {flag!r}")
        self.uri, self.flag, self.writable = os.fspath(uri), flag, flag == "w"
        self.open()

    def open(self) -> None:
        """Open the file at its start. Opening it to write empties it."""
        self.close()
        with using_files(type(self).__name__):
            self._file: Any = open(self.uri, "wb") if self.writable else RecordFile(self.uri)  # noqa: SIM115
        self._offset, self.is_open = 0, True

    def close(self) -> None:
        """Close the file."""
        if self.is_open:
            self.is_open = False
            self._file.close()

    def reset(self) -> None:
        """Go back to the first record. A file that is being written is emptied."""
        self.open()

    def write(self, buf: bytes) -> None:
        """Append a record."""
        self._expect("w")
        with using_files("write"):
            self._offset += self._file.write(recordio.encode(buf))

    def read(self) -> bytes | None:
        """Return the next record, or None after the last."""
        self._expect("r")
        if self._offset >= self._file.size():
            return None
        payload, self._offset = self._read_at(self._offset)
        return payload

    def __del__(self) -> None:
        self.close()

    def _read_at(self, offset: int) -> tuple[bytes, int]:
        with using_files("read"):
            return self._file.read(offset)

    def _expect(self, flag: str) -> None:
        if not self.is_open or self.flag != flag:
            raise MXNetError(f"{self.uri} is not open with the flag {flag!r}")


class MXIndexedRecordIO(MXRecordIO):
    """A `.rec` file whose `.idx` file gives each record a key. `keys` lists them, and `idx` has their offsets."""

    def __init__(self, idx_path: Any, uri: Any, flag: str, key_type: Callable[[Any], Any] = int) -> None:
        self.idx_path, self.key_type = os.fspath(idx_path), key_type
        self.fidx: Any = None
        super().__init__(uri, flag)

    def open(self) -> None:
        """Open both files. Opening them to write empties them."""
        super().open()
        with using_files(type(self).__name__):
            self.idx = {} if self.writable else read_index(self.idx_path, self.key_type)
            self.fidx = open(self.idx_path, "w", encoding="utf-8", newline="\n") if self.writable else None  # noqa: SIM115
        self.keys = list(self.idx)

    def close(self) -> None:
        """Close both files."""
        super().close()
        if self.fidx is not None:
            self.fidx.close()

    def seek(self, idx: Any) -> None:
        """Make the record with this key the next to be read."""
        self._expect("r")
        self._offset = self.idx[idx]

    def tell(self) -> int:
        """Return the offset of the next record."""
        return self._offset

    def read_idx(self, idx: Any) -> bytes:
        """Return the record with this key. Threads may call this at once."""
        self._expect("r")
        payload, self._offset = self._read_at(self.idx[idx])
        return payload

    def write_idx(self, idx: Any, buf: bytes) -> None:
        """Append a record under a key."""
        key, offset = self.key_type(idx), self._offset
        self.write(buf)
        self.fidx.write(f"{key}\t{offset}\n")
        self.idx[key] = offset
        self.keys.append(key)


def unpack(s: bytes) -> tuple[IRHeader, bytes]:
    """Return the header of a record that `pack` made, and the bytes after it."""
    with blaming("unpack"):
        return recordio.unpack(s)


def pack_img(header: Any, img: np.ndarray, quality: int = 95, img_fmt: str = ".jpg") -> bytes:
    """Return the record of an image that has blue first. `quality` is up to 100 for JPEG, or PNG's effort up to 9."""
    with blaming("pack_img"):
        return pack(header, opencv.encode(np.asarray(img), "bgr", img_fmt, quality))


def unpack_img(s: bytes, iscolor: int = -1) -> tuple[IRHeader, np.ndarray]:
    """Return a record's header and its image, with blue first. A grey image has only two axes."""
    with blaming("unpack_img"):
        header, content = recordio.unpack(s)
        image = opencv.decode(content, "bgr", iscolor, f"the record {header.id}")
    return header, image[..., 0] if image.shape[2] == 1 else image
