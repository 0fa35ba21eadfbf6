"""Strided windows onto memory, with no data attached.

A `Buffer` says where each element lies. Its methods cut views by arithmetic on strides alone, so kernels can restate
a problem (a convolution as a matrix product, say) without moving anything.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

Shape = tuple[int, ...]


@dataclass(eq=False, slots=True)
class Memory:
    """A block of bytes whose address is known only when a program runs."""

    nbytes: int
    steady: bool = False
    """Its contents seldom change between runs, so work on it alone is worth doing ahead."""


@dataclass(frozen=True, slots=True)
class Buffer:
    """Elements of `memory`, at `offset + sum(index * strides)`, all counted in elements."""

    memory: Memory
    dtype: np.dtype[Any]
    shape: Shape
    strides: Shape
    offset: int = 0

    @staticmethod
    def dense(shape: Sequence[int], dtype: np.dtype[Any], order: Sequence[int] | None = None) -> Buffer:
        """Return a buffer on new memory; `order` lists its axes from the slowest to the fastest."""
        memory = Memory(math.prod(shape) * dtype.itemsize)
        return Buffer(memory, dtype, tuple(shape), dense_strides(shape, order))

    @staticmethod
    def describing(array: np.ndarray) -> Buffer:
        """Return a buffer laid out like `array`, on memory that starts at the array's first element."""
        strides = tuple(stride // array.itemsize for stride in array.strides)
        return Buffer(Memory(array.nbytes), array.dtype, array.shape, strides)

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    @property
    def order(self) -> Shape:
        """The axes from the slowest to the fastest. An axis that is never stepped along keeps its place."""
        return _order_of(self.shape, self.strides)

    @property
    def is_broadcast(self) -> bool:
        """Whether some element appears at several indices."""
        return any(size > 1 and stride == 0 for size, stride in zip(self.shape, self.strides, strict=True))

    def is_dense(self, order: Sequence[int] | None = None) -> bool:
        """Whether the elements fill a block of memory in `order`, which is row-major by default."""
        steps = zip(self.shape, self.strides, dense_strides(self.shape, order), strict=True)
        return self.size == 0 or all(size == 1 or stride == dense for size, stride, dense in steps)

    def restride(self, shape: Iterable[int], strides: Iterable[int], skip: int = 0) -> Buffer:
        """Return another window on the same memory, starting `skip` elements further on."""
        return Buffer(self.memory, self.dtype, tuple(shape), tuple(strides), self.offset + skip)

    def permute(self, axes: Sequence[int]) -> Buffer:
        """Return the view whose axis `i` is this buffer's `axes[i]`. An axis left out stays at index 0."""
        return self.restride(map(self.shape.__getitem__, axes), map(self.strides.__getitem__, axes))

    def slice(self, axis: int, start: int, size: int, step: int = 1) -> Buffer:
        """Return `size` positions along `axis`, `step` apart from `start`."""
        shape, strides = list(self.shape), list(self.strides)
        shape[axis], strides[axis] = size, strides[axis] * step
        return self.restride(shape, strides, start * self.strides[axis])

    def select(self, axis: int, index: int) -> Buffer:
        """Return position `index` along `axis`, without that axis."""
        return self.slice(axis, index, 1).permute([other for other in range(len(self.shape)) if other != axis])

    def flip(self, axis: int) -> Buffer:
        """Return the view that runs backwards along `axis`."""
        return self.slice(axis, max(self.shape[axis] - 1, 0), self.shape[axis], -1)

    def split(self, axis: int, outer: int) -> Buffer:
        """Return the view with `axis` cut into `outer` equal runs, which makes it two axes."""
        inner, stride = self.shape[axis] // outer, self.strides[axis]
        shape = (*self.shape[:axis], outer, inner, *self.shape[axis + 1 :])
        return self.restride(shape, (*self.strides[:axis], inner * stride, stride, *self.strides[axis + 1 :]))

    def expand(self, shape: Sequence[int]) -> Buffer:
        """Return the view broadcast to `shape`."""
        added = len(shape) - len(self.shape)
        kept = [0 if size == 1 else stride for size, stride in zip(self.shape, self.strides, strict=True)]
        return self.restride(shape, (*[0] * added, *kept))

    def reshape(self, shape: Sequence[int]) -> Buffer | None:
        """Return the same elements in row-major order under `shape`, or None if no strides can express that."""
        if self.size <= 1:
            return self.restride(shape, dense_strides(shape))
        (runs,) = merge_axes([self])
        remaining = list(zip(runs.shape, runs.strides, strict=True))
        strides = []
        left, stride = remaining.pop()
        for size in reversed(shape):
            if left == 1 and size > 1:
                left, stride = remaining.pop()
            if left % size:
                return None
            strides.append(stride)
            left, stride = left // size, stride * size
        return self.restride(shape, reversed(strides))


def dense_strides(shape: Sequence[int], order: Sequence[int] | None = None) -> Shape:
    """Return the strides that pack `shape` with no gaps, its axes running from slowest to fastest in `order`."""
    strides, step = [0] * len(shape), 1
    for axis in reversed(range(len(shape)) if order is None else order):
        strides[axis] = step
        step *= max(shape[axis], 1)
    return tuple(strides)


def merge_axes(buffers: Sequence[Buffer], axes: Iterable[int] | None = None) -> list[Buffer]:
    """Return the buffers over `axes` alone, with neighbours joined wherever every buffer steps evenly across both.

    Axes of size 1 disappear, but one axis always remains.
    """
    sizes: list[int] = []
    steps: list[tuple[int, ...]] = []
    for axis in range(len(buffers[0].shape)) if axes is None else axes:
        size = buffers[0].shape[axis]
        if size == 1:
            continue
        step = tuple([buffer.strides[axis] for buffer in buffers])
        if steps and steps[-1] == tuple([stride * size for stride in step]):
            size *= sizes.pop()
            steps.pop()
        sizes.append(size)
        steps.append(step)
    if not sizes:
        return [buffer.restride((1,), (0,)) for buffer in buffers]
    return [buffer.restride(sizes, own) for buffer, own in zip(buffers, zip(*steps, strict=True), strict=True)]


@functools.lru_cache(maxsize=1024)
def _order_of(shape: Shape, strides: Shape) -> Shape:
    moving = [axis for axis, size in enumerate(shape) if size > 1 and strides[axis]]
    by_stride = iter(sorted(moving, key=lambda axis: -abs(strides[axis])))
    return tuple(next(by_stride) if axis in moving else axis for axis in range(len(shape)))


def shared_order(shape: Sequence[int], buffers: Iterable[Buffer]) -> Shape:
    """Return the memory order of an elementwise result: that of its full-sized operands, if they all agree."""
    orders = {buffer.order for buffer in buffers if buffer.shape == tuple(shape)}
    return orders.pop() if len(orders) == 1 else tuple(range(len(shape)))
