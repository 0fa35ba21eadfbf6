"""Aligned memory for results, from a bounded pool.

Fresh pages cost a fault each, which is a third of the time of a large addition. The pool keeps the blocks that it has
handed out. Every view of a block holds a reference to it, so a block that only the pool refers to is free.
"""

from __future__ import annotations

import functools
import sys
from collections import OrderedDict
from collections.abc import Callable

import numpy as np

from tenon.codegen.capacity import SMALLEST_CHECKED, available_bytes, check_fits
from tenon.codegen.locks import awaited_by_fork
from tenon.codegen.pages import aligned_block
from tenon.kernels.buffer import Buffer, dense_strides

_SMALLEST_POOLED = 1 << 12
_POOL_BYTES = 1 << 30
_BLOCKS_SEARCHED = 64

_lock = awaited_by_fork()
_blocks: OrderedDict[int, list[tuple[np.ndarray, int]]] = OrderedDict()  # By size, the least recently used first.
_pooled_bytes = 0
_pooled_ids: set[int] = set()  # A block leaves this before the pool lets go of it.


def allocate(layout: Buffer) -> np.ndarray:
    """Return an uninitialised array with the shape, dtype and dense strides of `layout`."""
    itemsize, nbytes = layout.dtype.itemsize, layout.memory.nbytes
    block, start = (np.empty(nbytes, np.uint8), 0) if nbytes < _SMALLEST_POOLED else lease(nbytes)
    return np.ndarray(layout.shape, layout.dtype, block, start, [stride * itemsize for stride in layout.strides])


def allocator(layout: Buffer) -> Callable[[], np.ndarray]:
    """Return a function that does `allocate(layout)`, at the least cost for a small result."""
    if layout.memory.nbytes < 4 * _SMALLEST_POOLED and layout.strides == dense_strides(layout.shape):
        return functools.partial(np.empty, layout.shape, layout.dtype)
    return functools.partial(allocate, layout)


def lease(nbytes: int) -> tuple[np.ndarray, int]:
    """Return a block, and the offset in it of `nbytes` aligned bytes. They are the caller's while it holds it."""
    global _pooled_bytes
    grain = 1 << max(nbytes.bit_length() - 4, 6)  # Sizes within an eighth of each other share blocks.
    size = -(-nbytes // grain) * grain
    with _lock:
        entries = _blocks.setdefault(size, [])
        _blocks.move_to_end(size)
        for position in reversed(range(max(len(entries) - _BLOCKS_SEARCHED, 0), len(entries))):
            if _references(entries[position]) == _WHEN_FREE:
                entries.append(entries.pop(position))  # The last used is the likeliest to be in cache.
                return entries[-1][0], entries[-1][1]
        make_room(nbytes)
        entries = _blocks.setdefault(size, [])
        block, start = aligned_block(size)
        entries.append((block, start))
        _pooled_ids.add(id(block))
        _pooled_bytes += size
        if len(entries) > _BLOCKS_SEARCHED:
            _pooled_ids.discard(id(entries[0][0]))
            del entries[0]
            _pooled_bytes -= size
        while _pooled_bytes > _POOL_BYTES:  # A forgotten block that is still in use is freed with its last view.
            oldest_size, oldest = _blocks.popitem(last=False)
            _pooled_ids.difference_update([id(entry[0]) for entry in oldest])
            _pooled_bytes -= oldest_size * len(oldest)
        return block, start


def is_only_view(array: np.ndarray) -> bool:
    """Return whether `array` lies in a block that nothing else refers to, but perhaps the pool."""
    if type(array.base) is not np.ndarray or not array.base.flags.owndata:
        return False
    return _base_references(array) == _WHEN_ALONE + (id(array.base) in _pooled_ids)


def make_room(nbytes: int) -> None:
    """Raise unless `nbytes` more bytes can be had, if need be by emptying the pool."""
    if nbytes >= SMALLEST_CHECKED and nbytes > available_bytes():
        empty_pool()
        check_fits(nbytes)


def empty_pool() -> None:
    """Forget every block, so that those not in use go back to the system."""
    global _pooled_bytes
    with _lock:
        _pooled_ids.clear()
        _blocks.clear()
        _pooled_bytes = 0


def _references(entry: tuple[np.ndarray, int]) -> int:
    return sys.getrefcount(entry[0])


def _base_references(array: np.ndarray) -> int:
    return sys.getrefcount(array.base)


_WHEN_FREE = _references((np.empty(0), 0))
_WHEN_ALONE = _base_references(np.empty(1)[:])
