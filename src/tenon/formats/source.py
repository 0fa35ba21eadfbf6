"""A file that is being loaded. Every read is checked against its length, and every refusal names it."""

from __future__ import annotations

import contextlib
import io
import json
import mmap
import os
import struct
import sys
import weakref
from collections import Counter
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from tenon.core.errors import OperationError, TenonError
from tenon.core.tensor import Tensor

MAPPED_FROM = 32 << 20
"""The size from which a file is mapped, unless the caller says otherwise."""

INFLATES_TOO_FAR = "would decompress to more than the limit of 256 MiB plus 100 times its size"

_NO_RESERVE = getattr(mmap, "MAP_NORESERVE", 0x4000 if sys.platform == "linux" else 0)


class FileError(OperationError, ValueError):
    """A file cannot be loaded."""


class Mapping(mmap.mmap):
    """A file's pages, copied on write, so that nothing reaches the file."""

    name: str
    descriptor: int | None = None

    def copy(self, offset: int, count: int) -> np.ndarray | None:
        """Return bytes in memory of their own, or None. Copying the pages would leave both in memory."""
        content = np.empty(count, np.uint8)
        is_whole = self.descriptor is not None and os.preadv(self.descriptor, [content], offset) == count  # type: ignore[list-item]
        return content if is_whole else None


class Source:
    """The bytes of a binary file, counted from where it stands now."""

    is_meta = False
    """Whether its tensors are wanted on "meta", so that no values need be read."""
    encoding = ("utf-8", "strict")
    """How the strings in pickles of Python 2 are decoded."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        if not (hasattr(file, "readinto") and hasattr(file, "seekable") and file.seekable()):
            file = io.BytesIO(file.read())
        self.name, self._file, self._start = name, file, file.tell()
        file.seek(0, os.SEEK_END)
        self.size = max(file.tell() - self._start, 0)
        self.position = 0
        self.blocks: dict[Tensor, Any] = {}
        """The block of each tensor that has been made, until the `with` block ends."""
        self._pages: memoryview | None = None

    def __enter__(self) -> Source:
        return self

    def __exit__(self, kind: type | None, *_: object) -> None:
        self.blocks.clear()  # They refer back to this, and a cycle would keep their memory until a collection.
        if kind is None:
            self._file.seek(self._start + self.position)  # A caller may have saved something else there.

    def map(self) -> None:
        """Have `window` give pages of the file from now on, if the system can map it."""
        # Without a reservation of swap, a file may be larger than memory.
        how: Any = {"flags": mmap.MAP_PRIVATE | _NO_RESERVE} if os.name == "posix" else {"access": mmap.ACCESS_COPY}
        with contextlib.suppress(OSError, ValueError):
            mapping = Mapping(self._file.fileno(), 0, **how)
            mapping.name = self.name
            if hasattr(os, "preadv"):
                mapping.descriptor = os.dup(self._file.fileno())
                weakref.finalize(mapping, os.close, mapping.descriptor)
            self._pages = memoryview(mapping)[self._start :]

    @property
    def is_mapped(self) -> bool:
        """Whether `window` gives pages of the file."""
        return self._pages is not None

    def error(self, predicate: str) -> FileError:
        """Return the error whose sentence is this file's name, then `predicate`."""
        return FileError(f"{self.name} {predicate}")

    def damaged(self, cause: object) -> FileError:
        """Return the error for content that its format forbids. `cause` may quote the file."""
        return self.error(f"is damaged: {one_line(cause)}")

    @contextlib.contextmanager
    def understanding(self, what: str) -> Iterator[None]:
        """Blame `what`, a part of this file, for values of the wrong type or number that the block meets."""
        try:
            yield
        except FileError:
            raise
        except (
            TypeError,
            ValueError,
            LookupError,
            AttributeError,
            ArithmeticError,
            RecursionError,
            TenonError,
        ) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else error
            raise self.damaged(f"{what} cannot be understood: {cause}") from None

    def require(self, end: int) -> None:
        """Raise unless the file has `end` bytes."""
        if end > self.size:
            raise self.error(f"is truncated: it has {self.size} bytes but needs {min(end, 2**64)}")

    def skip(self, count: int) -> int:
        """Pass over `count` bytes, and return where they start."""
        if count < 0 or self.position < 0:
            raise self.damaged("it gives a negative size or offset")
        self.require(self.position + count)
        self.position += count
        return self.position - count

    def peek(self, count: int) -> bytes:
        """Return the next `count` bytes, or as many as there are, and stay in place."""
        content = self.take(min(count, max(self.size - self.position, 0)))
        self.position -= len(content)
        return content

    def take(self, count: int) -> bytes:
        """Return the next `count` bytes. They are read, since touching a mapping would bring in the pages around."""
        offset = self.skip(count)
        self._file.seek(self._start + offset)
        content = self._file.read(count)
        return content if len(content) == count else self.copy(offset, count).tobytes()  # A raw file may give less.

    def numbers(self, layout: str) -> tuple[Any, ...]:
        """Return the next little-endian numbers, which `layout` describes as `struct` does."""
        return struct.unpack(f"<{layout}", self.take(struct.calcsize(f"<{layout}")))

    def copy(self, offset: int, count: int) -> np.ndarray:
        """Return `count` bytes from `offset` in aligned memory of their own."""
        self.require(offset + count)
        self._file.seek(self._start + offset)
        rest = memoryview(content := np.empty(count, np.uint8))  # type: ignore[arg-type]
        while rest:
            if not (done := self._file.readinto(rest)):
                raise self.error("was truncated while it was being read")
            rest = rest[done:]
        return content

    def window(self, offset: int, count: int) -> np.ndarray:
        """Return `count` writable bytes from `offset`: the file's pages if it is mapped, and otherwise a copy."""
        if self._pages is None or count == 0:
            return self.copy(offset, count)
        self.require(offset + count)
        return np.frombuffer(self._pages[offset : offset + count], np.uint8)

    def copy_mapped(self, offset: int, count: int) -> np.ndarray | None:
        """Return a copy of a mapped `window`, or None if the system cannot read it. The file may be closed by now."""
        mapping: Any = self._pages and self._pages.obj
        return mapping.copy(self._start + offset, count)

    def skew(self, offset: int) -> int:
        """Return how far from an aligned address the `window` at `offset` starts."""
        return self._start + offset if self.is_mapped else 0

    def json(self, text: bytes | str, what: str) -> Any:
        """Return the value of `text`, which is `what` in this file. A repeated key is refused."""
        try:
            return json.loads(text, object_pairs_hook=_distinct)
        except (ValueError, RecursionError) as error:
            cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
            raise self.damaged(f"{what} is not valid JSON: {cause}") from None


def most_inflated(size: int) -> int:
    """Return how many bytes a compressed file of `size` may grow to."""
    return (256 << 20) + 100 * size


def one_line(text: object) -> str:
    """Return `text` cut short, and with escapes for what a terminal would act on."""
    whole = str(text)
    return printable(whole[:300]) + "..." * (len(whole) > 300)


def printable(text: str) -> str:
    """Return `text` with escapes for what a terminal would act on."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def is_count(value: object) -> bool:
    """Return whether `value`, which came from a file, can be a size or an offset."""
    return type(value) is int and 0 <= value < 2**64


def check_still_there(array: np.ndarray) -> None:
    """Raise if `array` lies in a mapped file that has been cut short, since reading it would end the process."""
    owner: Any = array
    while isinstance(owner, np.ndarray | memoryview):
        owner = owner.base if isinstance(owner, np.ndarray) else owner.obj
    if isinstance(owner, Mapping) and owner.size() < len(owner):
        raise FileError(
            f"{owner.name} was overwritten in place while tensors were mapped from it, so their values are gone; "
            "pass save() the path and not an open file, or load with mmap=False"
        )


def _distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError(f"it has the key {Counter(key for key, _ in pairs).most_common(1)[0][0]!r} twice")
    return found
