"""Reading and writing whole slices at positions that are themselves data. Every index is checked before it is used."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tenon.core import dtypes
from tenon.core.dims import Dim, Shape
from tenon.core.dispatch import Call, Gradients
from tenon.core.errors import DTypeError, RangeError, ShapeError, TenonError
from tenon.core.settings import with_settings
from tenon.core.spec import Spec, broadcast
from tenon.core.tensor import Tensor
from tenon.kernels import indexing
from tenon.kernels.buffer import Buffer
from tenon.kernels.program import Program
from tenon.prims.base import Native
from tenon.prims.creation import zeros_like
from tenon.prims.writes import Editing

_OUT_OF_RANGE = "index {index} is out of range for size {size}"


class Bounds(NamedTuple):
    """How an index is checked. If it `wraps`, a negative one counts from the end."""

    message: str = _OUT_OF_RANGE
    """It may use `{index}` and `{size}`."""
    error: type[TenonError] = RangeError
    wraps: bool = False

    def check(self, index: np.ndarray, size: int) -> None:
        """Raise unless all of `index` is in range."""
        least = -size if self.wraps else 0
        # `argmin` starts in a tenth of the time of `min`.
        if index.size and (index.item(index.argmin()) < least or index.item(index.argmax()) >= size):
            raise self._refusal(size, int(index[(index < least) | (index >= size)][0]))

    def lower(self, program: Program, index: Buffer, size: int) -> None:
        """Append the kernels that do `check`."""
        indexing.vet(program, index, size, size if self.wraps else 0, functools.partial(self._refusal, size))

    def _refusal(self, size: int, index: int) -> TenonError:
        return self.error(self.message.format(index=index, size=size))


FROM_THE_FRONT = Bounds()


@with_settings
class CheckIndex(Native):
    """The int64 input, once all of it is known to lie in `[0, size)`. The other settings are those of `Bounds`."""

    size: Dim
    message: str = _OUT_OF_RANGE
    error: type[TenonError] = RangeError
    wraps: bool = False

    def shape(self, index: Spec) -> Spec:
        if index.dtype is not dtypes.int64:
            raise DTypeError(f"indices must be tenon.int64, but are {index.dtype}")
        return index

    def reference(self, index: np.ndarray) -> np.ndarray:
        Bounds(self.message, self.error, self.wraps).check(index, self.size)
        return np.asarray(index % self.size, order="C") if self.wraps else index.copy()

    def lower(self, program: Program, outputs: Sequence[Buffer], index: Buffer) -> None:
        Bounds(self.message, self.error, self.wraps).lower(program, index, self.size)
        indexing.settle(program, index, outputs[0], self.size, self.wraps)


@with_settings
class Take(Native):
    """The slices of `x` at `index` along `axis`. The index's axes take the place of that axis.

    With a `span`, the index counts in row-major order through that many axes from `axis` on.
    """

    axis: int
    bounds: Bounds = FROM_THE_FRONT
    span: int = 1
    saves = (1,)
    takes_halves = True

    @functools.cached_property
    def axes(self) -> range:
        """The axes that the index runs through."""
        return range(self.axis, self.axis + self.span)

    def shape(self, x: Spec, index: Spec) -> Spec:
        CheckIndex(0).shape(index)
        return Spec((*x.shape[: self.axis], *index.shape, *x.shape[self.axes.stop :]), x.dtype)

    def reference(self, x: np.ndarray, index: np.ndarray) -> np.ndarray:
        subscript = self.subscript(x, index)
        if self.span == 1 and x.flags.c_contiguous:  # `take` is the quicker, but would copy all of any other `x`.
            return x.take(index, self.axis)
        return np.array(x[subscript], order="C", copy=None if index.ndim else True)

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        x, index = call.inputs
        return Put(self.axis, True, self.bounds, self.span)(zeros_like(x), index, grad), None

    def work(self, inputs: Sequence[Spec], outputs: Sequence[Spec]) -> int:
        return outputs[0].numel()

    def lower(self, program: Program, outputs: Sequence[Buffer], x: Buffer, index: Buffer) -> None:
        self.bounds.lower(program, index, x.permute(self.axes).size)
        indexing.take(program, x, self.axes, index, outputs[0], self.bounds.wraps)

    def subscript(self, x: np.ndarray, index: np.ndarray) -> Any:
        """Check `index`, and return NumPy's subscript for the slices."""
        sizes = x.shape[self.axis : self.axes.stop]
        size = math.prod(sizes)
        self.bounds.check(index, size)
        indices = np.unravel_index(index % size, sizes) if self.span > 1 and size else [index] * self.span
        return *[slice(None)] * self.axis, *indices


@with_settings
class Put(Editing):
    """A copy of `x` with `values` in, or added to, the slices that `Take` would read. Of repeats, the last stays."""

    axis: int
    accumulate: bool
    bounds: Bounds = FROM_THE_FRONT
    span: int = 1
    saves = (1,)

    @functools.cached_property
    def take(self) -> Take:
        """The primitive that reads the same slices."""
        return Take(self.axis, self.bounds, self.span)

    def shape(self, x: Spec, index: Spec, values: Spec) -> Spec:
        expected = self.take.shape(x, index)
        if values != expected:
            raise ShapeError(f"values are {values.shape} of {values.dtype}, not {expected.shape} of {expected.dtype}")
        return x

    def overwrite(self, x: np.ndarray, index: np.ndarray, values: np.ndarray) -> None:
        self.merge(x, self.take.subscript(x, index), values, np.add if self.accumulate else None)

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        _, index, values = call.inputs
        x_wanted, _, values_wanted = call.wanted
        x_grad = self(grad, index, zeros_like(values)) if x_wanted and not self.accumulate else grad
        return x_grad, None, self.take(grad, index) if values_wanted else None

    def lower(self, program: Program, outputs: Sequence[Buffer], x: Buffer, index: Buffer, values: Buffer) -> None:
        self.bounds.lower(program, index, x.permute(self.take.axes).size)
        with self.editing(program, x, outputs[0], self.accumulate) as target:
            indexing.put(program, values, self.take.axes, index, target, self.accumulate, self.bounds.wraps)


@with_settings
class Ravel(Native):
    """The row-major position in a tensor of `sizes`, from an index along each axis. The indices broadcast."""

    sizes: Shape
    bounds: tuple[Bounds, ...]

    def shape(self, *indices: Spec) -> Spec:
        return Spec(broadcast(*(index.shape for index in indices)), dtypes.int64)

    def reference(self, *indices: np.ndarray) -> np.ndarray:
        position: Any = 0
        for index, size, bounds in zip(indices, self.sizes, self.bounds, strict=True):
            bounds.check(index, size)
            position = position * size + index % size
        return np.asarray(position, order="C")

    def lower(self, program: Program, outputs: Sequence[Buffer], *indices: Buffer) -> None:
        for index, size, bounds in zip(indices, self.sizes, self.bounds, strict=True):
            bounds.lower(program, index, size)
        indexing.positions(program, indices, self.sizes, outputs[0])


@with_settings
class Unravel(Native):
    """For each row-major position in a tensor of `sizes`, its indices, along a new last axis."""

    sizes: Shape

    def shape(self, position: Spec) -> Spec:
        return Spec((*position.shape, len(self.sizes)), dtypes.int64)

    def reference(self, position: np.ndarray) -> np.ndarray:
        result = np.empty((*position.shape, len(self.sizes)), np.int64)
        for axis in reversed(range(len(self.sizes))):
            position, result[..., axis] = np.divmod(position, self.sizes[axis])
        return result

    def lower(self, program: Program, outputs: Sequence[Buffer], position: Buffer) -> None:
        indexing.coordinates(program, position, self.sizes, outputs[0])
