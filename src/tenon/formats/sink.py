"""A file that is being saved. Arrays go to it a piece at a time, so saving takes little memory."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterator
from typing import IO, Any

import numpy as np

from tenon.core.tensor import Tensor
from tenon.formats.source import check_still_there

_PIECE = 8 << 20


class Sink:
    """Counts the bytes that go to `file`, and tells `progress`. It goes back only in a file that `is_new`."""

    def __init__(self, file: IO[bytes], progress: Callable[[int], Any] | None = None, *, is_new: bool = False) -> None:
        self._file, self._progress, self._position = file, progress, 0
        self._can_seek = is_new and file.seekable()

    def write(self, content: bytes | memoryview) -> int:
        """Write all of `content`."""
        rest = memoryview(content)
        if isinstance(self._file, io.RawIOBase):  # It may take less than it is given.
            while rest:
                rest = rest[self._file.write(rest) or 0 :]
        else:
            self._file.write(content if self._can_seek else bytes(content))  # A caller's object may keep it.
        self._position += len(content)
        if self._progress:
            self._progress(len(content))
        return len(content)

    def write_array(self, array: np.ndarray) -> None:
        """Write the elements of `array` in row-major order."""
        for piece in pieces(array):
            self.write(piece)

    def tell(self) -> int:
        """Return the position, counted from where saving began."""
        return self._position

    def seek(self, position: int) -> None:
        """Go to `position`. A zip archive does without, if this raises."""
        if not self._can_seek:
            raise io.UnsupportedOperation("seek")
        self._position = self._file.seek(position)

    def flush(self) -> None:
        """Pass on what has been written."""
        if hasattr(self._file, "flush"):
            self._file.flush()


def values_of(tensor: Tensor) -> np.ndarray:
    """Return the array to save for a dense tensor."""
    array = tensor._array("save()")
    check_still_there(array)
    return array


def pieces(array: np.ndarray) -> Iterator[memoryview]:
    """Yield the bytes of `array` in row-major order, a few megabytes at a time."""
    if array.nbytes <= _PIECE:
        yield np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
    elif rows := _PIECE // (array.nbytes // len(array)):
        for start in range(0, len(array), rows):
            yield from pieces(array[start : start + rows])
    else:
        for row in array:
            yield from pieces(row)
