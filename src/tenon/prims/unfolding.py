"""Copying the windows of an image into columns, and adding columns back. Each is the other's gradient."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from tenon.core import dtypes
from tenon.core.dims import Shape
from tenon.core.dispatch import Call, Gradients
from tenon.core.settings import with_settings
from tenon.core.spec import Spec
from tenon.core.tensor import Tensor
from tenon.kernels import loops
from tenon.kernels.buffer import Buffer
from tenon.kernels.program import Program
from tenon.prims.base import Native
from tenon.prims.pointwise import add
from tenon.prims.windows import Window


@with_settings
class Columns(Native):
    """What each tap sees of `(batch, channels, ...)` from each position: `(batch, channels, *kernel, *positions)`."""

    window: Window
    kernel: Shape
    takes_halves = True

    def shape(self, x: Spec) -> Spec:
        return Spec((*x.shape[:2], *self.kernel, *self.window.output_sizes(x.shape[2:], self.kernel)), x.dtype)

    def reference(self, x: np.ndarray) -> np.ndarray:
        return self.view(self.window.pad(x), x.shape).copy()

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        return (ColumnsGrad(self, tuple(call.inputs[0].shape))(grad),)

    def lower(self, program: Program, outputs: Sequence[Buffer], x: Buffer) -> None:
        padded = x
        if any(map(any, self.window.padding)):
            padded, inside = self.padded_zeros(program, x)
            loops.copy(program, x, inside)
        loops.copy(program, padded.restride(outputs[0].shape, self.strides(padded.strides)), outputs[0])

    def strides(self, padded: Shape) -> Shape:
        """Return the strides that view a padded image, which has the strides `padded`, as columns."""
        steps = zip(padded[2:] * 2, self.window.dilation + self.window.stride, strict=True)
        return *padded[:2], *(stride * step for stride, step in steps)

    def view(self, padded: np.ndarray, sizes: Shape) -> np.ndarray:
        """Return an image of `sizes`, once `padded`, as columns that share its memory."""
        shape = *sizes[:2], *self.kernel, *self.window.output_sizes(sizes[2:], self.kernel)
        return np.ndarray(shape, padded.dtype, padded.view(np.uint8), 0, self.strides(padded.strides))

    def padded_zeros(self, program: Program, image: Buffer) -> tuple[Buffer, Buffer]:
        """Return zeros the size of `image` with its padding, and the view of them without it."""
        sizes = (size + sum(pads) for size, pads in zip(image.shape[2:], self.window.padding, strict=True))
        inside = padded = Buffer.dense((*image.shape[:2], *sizes), image.dtype)
        loops.fill_zeros(program, padded)
        for axis, (before, _) in enumerate(self.window.padding, start=2):
            inside = inside.slice(axis, before, image.shape[axis])
        return padded, inside


@with_settings
class ColumnsGrad(Native):
    """An image of `sizes` in which each element is the sum of the columns' elements that `forward` copies from it."""

    forward: Columns
    sizes: Shape

    def shape(self, columns: Spec) -> Spec:
        image = Spec(self.sizes, columns.dtype)
        assert self.forward.shape(image) == columns
        return image

    def reference(self, columns: np.ndarray) -> np.ndarray:
        wide = dtypes.widened(dtypes.from_numpy_dtype(columns.dtype))._numpy
        padded = self.forward.window.pad(np.zeros(self.sizes, wide))
        windows = self.forward.view(padded, self.sizes)
        for block in self._blocks(columns.shape):
            taps = [slice(span.start, span.stop) for span in block]
            windows[:, :, *taps] += columns[:, :, *taps]
        return self.forward.window.interior(padded).astype(columns.dtype, order="C")

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        return (self.forward(grad),)

    def lower(self, program: Program, outputs: Sequence[Buffer], columns: Buffer) -> None:
        padded, inside = self.forward.padded_zeros(program, outputs[0])
        windows = padded.restride(columns.shape, self.forward.strides(padded.strides))
        for block in self._blocks(columns.shape):
            target, source = windows, columns
            for axis, taps in enumerate(block, start=2):
                target, source = (each.slice(axis, taps.start, len(taps)) for each in (target, source))
            add.lower(program, [target], target, source)
        loops.copy(program, inside, outputs[0])

    def _blocks(self, columns: Shape) -> Iterator[tuple[range, ...]]:
        """Yield blocks of taps, no two of which meet on an element: so a block can be added in one step."""
        window, kernel, runs = self.forward.window, self.forward.kernel, []
        for taps, positions, step, gap in zip(
            kernel, columns[-len(kernel) :], window.stride, window.dilation, strict=True
        ):
            length = taps if positions == 1 else step // math.gcd(step, gap)
            runs.append([range(taps)[start : start + length] for start in range(0, taps, length)])
        return itertools.product(*runs)
