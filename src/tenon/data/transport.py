"""Carries batches from a worker to its parent through shared memory.

A message is pickled with its large arrays left out. Those lie in one block, which the parent maps once and reads in
place. When the parent drops the last of them, the block goes back to the worker, so steady loading makes no new pages.
A block has no name, so it cannot outlive its processes, however they end.
"""

from __future__ import annotations

import collections
import io
import math
import mmap
import os
import pickle
import tempfile
import threading
import weakref
from collections.abc import Callable
from multiprocessing import reduction
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

from tenon.core.tensor import Tensor, from_array
from tenon.kernels.memory import lease
from tenon.ops.copying import _attributes

_SMALL = 1 << 14
"""Fewer bytes than this travel in the message, so that keeping the labels does not keep the images' block."""
_ALIGNMENT = 64
_MOST_HELD = 32
"""While the caller holds this many blocks, batches are copied out: each block takes a file descriptor."""

_held: weakref.WeakValueDictionary[int, np.ndarray] = weakref.WeakValueDictionary()
_sending = threading.local()


def empty_batch(shape: tuple[int, ...], dtype: np.dtype[Any]) -> np.ndarray:
    """Return an uninitialised array. In a worker it lies where the parent will read it."""
    nbytes = math.prod(shape) * dtype.itemsize
    if nbytes < _SMALL:
        return np.empty(shape, dtype)
    outbox: Outbox | None = getattr(_sending, "outbox", None)
    return np.ndarray(shape, dtype, *((outbox and outbox.room_for(nbytes)) or lease(nbytes)))


class Outbox:
    """The worker's end. `returned` takes the numbers of the blocks that the parent is done with."""

    def __init__(self, connection: Connection) -> None:
        self.returned: collections.deque[int] = collections.deque()
        self._connection, self._blocks = connection, list[_Block]()
        self._slot, self._used = -1, 0
        self._bytes: Any = None  # The block of the message in the making. Every array on it refers to this one.
        _sending.outbox = self

    def pack(self, value: Any) -> tuple[bytes | None, list[tuple[int, int]]]:
        """Return the pickle of `value`, or None if that is the last span, and the spans of the block that it needs."""
        large: list[np.ndarray] = []

        def is_in_band(buffer: pickle.PickleBuffer) -> bool:
            if (raw := buffer.raw()).nbytes >= _SMALL:
                large.append(np.frombuffer(raw, np.uint8))
            return raw.nbytes < _SMALL

        file = io.BytesIO()
        _Pickler(file, protocol=5, buffer_callback=is_in_band).dump(value)
        content = file.getvalue() if file.tell() < _SMALL else None
        if content is None:  # It could fill the pipe, and stop this worker until the parent reads.
            large.append(np.frombuffer(file.getbuffer(), np.uint8))
        offsets = [self._offset_of(array) for array in large]
        outside = [array for array, offset in zip(large, offsets, strict=True) if offset is None]
        if outside:
            self._ensure(sum(array.size + _ALIGNMENT for array in outside))
        pairs = zip(large, offsets, strict=True)
        return content, [(self._put(array) if offset is None else offset, array.size) for array, offset in pairs]

    def send(self, content: bytes | None, spans: list[tuple[int, int]]) -> None:
        """Send what `pack` returned. By now the caller has dropped the value."""
        block = None
        if self._bytes is not None:
            watcher, self._bytes = weakref.ref(self._bytes), None
            if watcher() is not None:  # The data set kept an array on this block, and may write to it.
                self._move(len(self._blocks[self._slot].memory))
            block = self._blocks[self._slot]
        is_new = block is not None and block.file is not None
        self._connection.send((self._slot, is_new, self._used, content, spans))
        if block is not None and block.file is not None:
            reduction.send_handle(self._connection, block.file.fileno(), os.getppid())
            block.file.close()
            block.file = None
        self._slot, self._used, self._bytes = -1, 0, None

    def room_for(self, nbytes: int) -> tuple[np.ndarray, int] | None:
        """Return the block and an offset in it, or None if that would mean moving arrays that are there."""
        if not self._used:
            self._ensure(nbytes)
        return (self._bytes, self._take(nbytes)) if self._used + nbytes <= self._bytes.size else None

    def _offset_of(self, array: np.ndarray) -> int | None:
        offset = -1 if self._bytes is None else array.ctypes.data - self._bytes.ctypes.data
        return offset if 0 <= offset < self._used else None

    def _take(self, nbytes: int) -> int:
        offset = self._used
        self._used += -(-nbytes // _ALIGNMENT) * _ALIGNMENT
        return offset

    def _put(self, array: np.ndarray) -> int:
        offset = self._take(array.size)
        self._bytes[offset : offset + array.size] = array
        return offset

    def _ensure(self, nbytes: int) -> None:
        size = 1 << (2 * (self._used + nbytes)).bit_length()  # Pages that are never written cost nothing.
        if self._bytes is None:
            if not self.returned:
                self._blocks.append(_Block(size))
                self.returned.append(len(self._blocks) - 1)
            self._slot = self.returned.pop()
            self._bytes = np.frombuffer(self._blocks[self._slot].memory, np.uint8)
        if self._used + nbytes > self._bytes.size:
            self._move(size)

    def _move(self, size: int) -> None:
        block = _Block(size)
        self._bytes = np.frombuffer(block.memory, np.uint8)
        self._bytes[: self._used] = np.frombuffer(self._blocks[self._slot].memory, np.uint8, self._used)
        self._blocks[self._slot] = block


class Inbox:
    """The parent's end."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._maps: dict[int, mmap.mmap] = {}
        self._dropped: collections.deque[int] = collections.deque()

    def receive(self) -> Callable[[], Any]:
        """Read a message, and return the call that unpickles it."""
        slot, is_new, used, content, spans = self.connection.recv()
        if is_new:
            with open(reduction.recv_handle(self.connection), "r+b", buffering=0) as file:
                self._maps[slot] = mmap.mmap(file.fileno(), 0)
        buffers = []
        if slot >= 0:
            block = np.frombuffer(self._maps[slot], np.uint8, used)
            weakref.finalize(block, self._dropped.append, slot)
            if len(_held) < _MOST_HELD:
                _held[id(block)] = block
            else:
                block = block.copy()
            buffers = [block.data[offset : offset + size] for offset, size in spans]
        return lambda: pickle.loads(buffers[-1] if content is None else content, buffers=buffers)

    def take_dropped(self) -> list[int]:
        """Return the numbers of the blocks that have come free since the last call."""
        return [self._dropped.popleft() for _ in range(len(self._dropped))]

    def close(self) -> None:
        """Let go of the pipe, and of each block as soon as no array lies on it."""
        self.connection.close()
        self._maps.clear()


class _Block:
    """Shared memory, with its `file` until the parent has been sent that."""

    def __init__(self, size: int) -> None:
        has_memfd = hasattr(os, "memfd_create")  # Which a container's small /dev/shm does not limit.
        file = open(os.memfd_create("tenon-batch"), "r+b", 0) if has_memfd else tempfile.TemporaryFile()  # noqa: SIM115
        file.truncate(size)
        self.memory = mmap.mmap(file.fileno(), size)
        self.file: Any = file


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """A tensor's own pickle holds all of its storage, which for a view may be the whole data set."""
        if type(value) is not Tensor or not is_plain(value) or _attributes(value):
            return NotImplemented
        array = value._data
        order = range(array.ndim) if array.flags.c_contiguous else np.argsort(np.negative(array.strides), stable=True)
        dense = np.asarray(array.transpose(order), order="C")
        axes = sorted(range(array.ndim), key=order.__getitem__)
        return _rebuild, (dense.reshape(-1).view(np.uint8), array.dtype, dense.shape, axes)


def is_plain(x: Tensor) -> bool:
    """Return whether a tensor is all in its array: dense, with values, and outside autograd."""
    return type(x._data) is np.ndarray and x._detour is None and not x.requires_grad


def _rebuild(content: np.ndarray, dtype: np.dtype[Any], shape: tuple[int, ...], axes: list[int]) -> Tensor:
    return from_array(np.ndarray(shape, dtype, content).transpose(axes))
