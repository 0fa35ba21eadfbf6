"""Views that step through memory in ways that slices cannot: diagonals, sliding windows and arbitrary strides."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from tenon.core.dims import Dim, Shape, require, taken
from tenon.core.dispatch import Call, Gradients, View
from tenon.core.dtypes import from_numpy_dtype, widened
from tenon.core.errors import GradientError
from tenon.core.settings import with_settings
from tenon.core.spec import Spec
from tenon.core.tensor import Tensor
from tenon.kernels import loops
from tenon.kernels.buffer import Buffer
from tenon.kernels.program import Program
from tenon.prims.base import Native
from tenon.prims.creation import Iota, zeros_like
from tenon.prims.indexing import Put
from tenon.prims.pointwise import add
from tenon.prims.views import Paste, Region

_MOST_PASSES = 32


class _Located(View):
    """A view whose array follows from its `locate`."""

    def reference(self, x: np.ndarray) -> np.ndarray:
        layout: Any = self.locate(Buffer.describing(x))
        return restrided(x, layout.shape, layout.strides, layout.offset)


@with_settings
class Diagonal(_Located, Region):
    """The elements whose index along `columns` is `offset` more than along `rows`, on a new last axis."""

    rows: int
    columns: int
    offset: int

    def shape(self, x: Spec) -> Spec:
        others = (size for axis, size in enumerate(x.shape) if axis not in (self.rows, self.columns))
        return Spec((*others, self._length(x.shape)), x.dtype)

    def locate(self, x: Buffer) -> Buffer:
        others = x.permute([axis for axis in range(len(x.shape)) if axis not in (self.rows, self.columns)])
        down, across, length = x.strides[self.rows], x.strides[self.columns], self._length(x.shape)
        skip = self.offset * (across if self.offset > 0 else -down) if length else 0
        return x.restride((*others.shape, length), (*others.strides, down + across), skip)

    def _length(self, shape: Shape) -> Dim:
        height, width = shape[self.rows] + min(self.offset, 0), shape[self.columns] - max(self.offset, 0)
        length = height if height == width or taken(height <= width) else width
        require(length <= height, lambda: f"cannot tell whether {height} or {width} bounds the diagonal")
        if taken(length < 0):
            return 0
        require(length >= 0, lambda: f"cannot tell whether diagonal {self.offset} lies inside {shape}")
        return length


@with_settings
class Slide(_Located, Region):
    """Windows of `size` that start `step` apart along `axis`, each on a new last axis. They may overlap."""

    axis: int
    size: Dim
    step: int

    def shape(self, x: Spec) -> Spec:
        count = (x.shape[self.axis] - self.size) // self.step + 1
        return Spec((*x.shape[: self.axis], count, *x.shape[self.axis + 1 :], self.size), x.dtype)

    def locate(self, x: Buffer) -> Buffer:
        starts = x.slice(self.axis, 0, (x.shape[self.axis] - self.size) // self.step + 1, self.step)
        return x.restride((*starts.shape, self.size), (*starts.strides, x.strides[self.axis]))

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        return (OverlapAdd(self, tuple(call.inputs[0].shape))(grad),)

    def put(self, x: Tensor, part: Tensor) -> Tensor:
        if self.size > self.step and part.shape[self.axis] != 1:
            raise GradientError("cannot follow a write through overlapping windows; clone() them first")
        return Paste(self)(x, part)


@with_settings
class OverlapAdd(Native):
    """Zeros of `sizes` with each of the input's `windows` added in its place: the gradient of cutting them out."""

    windows: Slide
    sizes: Shape

    def shape(self, parts: Spec) -> Spec:
        return Spec(self.sizes, parts.dtype)

    def reference(self, parts: np.ndarray) -> np.ndarray:
        total = np.zeros(self.sizes, widened(from_numpy_dtype(parts.dtype))._numpy)
        places = self.windows.reference(total)
        for axis, start, count in self._passes(parts.shape):
            subscript = (*[slice(None)] * axis, slice(start, start + count))
            places[subscript] += parts[subscript]
        return total.astype(parts.dtype, copy=False)

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        return (self.windows.cut(grad),)

    def has_kernel(self, inputs: Sequence[Spec], outputs: Sequence[Spec]) -> bool:
        return super().has_kernel(inputs, outputs) and len(list(self._passes(inputs[0].shape))) <= _MOST_PASSES

    def lower(self, program: Program, outputs: Sequence[Buffer], parts: Buffer) -> None:
        loops.fill_zeros(program, outputs[0])
        places = self.windows.locate(outputs[0])
        for span in self._passes(parts.shape):
            add.lower(program, [places.slice(*span)], places.slice(*span), parts.slice(*span))

    def _passes(self, shape: Shape) -> Iterator[tuple[int, int, int]]:
        """Cut the windows into few slices, none of which overlaps itself. Each is an axis, a start and a count."""
        axis, size, step = self.windows.axis, self.windows.size, self.windows.step
        if shape[axis] * step < size:
            return ((axis, window, 1) for window in range(shape[axis]))
        return ((len(shape) - 1, start, min(step, size - start)) for start in range(0, size, step))


@with_settings
class Strided(_Located):
    """The elements of a vector at `offset + sum(index * strides)`, for each index into `sizes`."""

    sizes: Shape
    strides: Shape
    offset: Dim

    def shape(self, x: Spec) -> Spec:
        needed = self.offset + extent(self.sizes, self.strides)
        require(
            0 in self.sizes or needed <= x.shape[0],
            lambda: (
                f"size {self.sizes}, stride {self.strides} and storage_offset {self.offset} need {needed} elements, "
                f"but the memory holds {x.shape[0]}"
            ),
        )
        return Spec(self.sizes, x.dtype)

    def locate(self, x: Buffer) -> Buffer:
        step = x.strides[0] if x.size > 1 else 1
        return x.restride(self.sizes, (stride * step for stride in self.strides), self.offset * step)

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        (x,) = call.inputs
        return (Put(0, accumulate=True)(zeros_like(x), self.cut(Iota(x.shape[0])()), grad),)

    def put(self, x: Tensor, part: Tensor) -> Tensor:
        return Put(0, accumulate=False)(x, self.cut(Iota(x.shape[0])()), part)


@with_settings
class Span(View):
    """The vector of all memory from the first element to the last, for an input that has these `strides`.

    Any other input, such as a gradient, is copied into that arrangement, with zeros in the gaps.
    """

    strides: Shape

    def shape(self, x: Spec) -> Spec:
        return Spec((extent(x.shape, self.strides),), x.dtype)

    def reference(self, x: np.ndarray) -> np.ndarray:
        length = extent(x.shape, self.strides)
        if Buffer.describing(x).strides == self.strides:
            return restrided(x, (length,), (1,), 0)
        memory = np.zeros(length, x.dtype)
        restrided(memory, x.shape, self.strides, 0)[...] = x
        return memory

    def locate(self, x: Buffer) -> Buffer | None:
        return x.restride((extent(x.shape, self.strides),), (1,)) if x.strides == self.strides else None

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        # Elements that share a place in memory share its gradient.
        elements = Strided(tuple(call.inputs[0].shape), self.strides, 0)
        ones = zeros_like(call.inputs[0]) + 1
        (sharers,) = elements.gradient(ones, Call([grad._spec], None, [True]))
        assert sharers is not None
        return (elements.cut(grad) / elements.cut(sharers),)

    def put(self, x: Tensor, part: Tensor) -> Tensor:
        return Strided(x._spec.shape, self.strides, 0).cut(part)


def extent(shape: Shape, strides: Shape) -> Dim:
    """Return how many elements of memory lie from the first element to the last. No stride is negative."""
    return 0 if 0 in shape else 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))


def restrided(x: np.ndarray, shape: Shape, strides: Shape, offset: int) -> np.ndarray:
    """Return a window on the memory of `x`, counted in elements from its first. The caller has checked the bounds."""
    raw, size = x.view(f"V{x.itemsize}"), x.itemsize  # NumPy's tricks have no word for bfloat16.
    if offset and 0 not in shape:
        raw = as_strided(raw, (2,), (offset * size,))[1:]
    return as_strided(raw, shape, [stride * size for stride in strides]).view(x.dtype)
