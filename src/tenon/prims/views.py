"""Views, and their inverses: "this tensor, with that region replaced".

A write through a view means the same to autograd and to the compiler: `replace` turns it into a new value for the
base. Axes and bounds here are already non-negative and in range.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

import numpy as np

from tenon.core.dims import Dim, Shape
from tenon.core.dispatch import Call, Gradients, View
from tenon.core.errors import GradientError, ShapeError
from tenon.core.settings import with_settings
from tenon.core.spec import Spec
from tenon.core.tensor import Tensor
from tenon.kernels import loops
from tenon.kernels.buffer import Buffer
from tenon.kernels.program import Program
from tenon.prims.base import Native, Order
from tenon.prims.creation import copy, zeros_like
from tenon.prims.pointwise import add


@with_settings
class Reshape(View):
    """The same elements in row-major order under `sizes`. The input's strides must allow it: see `reshape`."""

    sizes: Shape

    def shape(self, x: Spec) -> Spec:
        if math.prod(self.sizes) != x.numel():
            raise ShapeError(f"shape {self.sizes} does not fit input {x.shape}, which has {x.numel()} elements")
        return Spec(self.sizes, x.dtype)

    def reference(self, x: np.ndarray) -> np.ndarray:
        return x.reshape(self.sizes)

    def locate(self, x: Buffer) -> Buffer | None:
        return x.reshape(self.sizes)

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        return (reshape(grad, call.inputs[0].shape),)

    def put(self, x: Tensor, part: Tensor) -> Tensor:
        return reshape(part, x.shape)


@with_settings
class Permute(View):
    """The view whose axis `i` is the input's `axes[i]`."""

    axes: tuple[int, ...]

    def shape(self, x: Spec) -> Spec:
        return Spec(tuple(x.shape[axis] for axis in self.axes), x.dtype)

    def reference(self, x: np.ndarray) -> np.ndarray:
        return x.transpose(self.axes)

    def locate(self, x: Buffer) -> Buffer:
        return x.permute(self.axes)

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        return (self._undo(grad),)

    def put(self, x: Tensor, part: Tensor) -> Tensor:
        return self._undo(part)

    def _undo(self, x: Tensor) -> Tensor:
        return permute(x, [self.axes.index(axis) for axis in range(len(self.axes))])


@with_settings
class Expand(View):
    """The input broadcast to `sizes`."""

    sizes: Shape

    def shape(self, x: Spec) -> Spec:
        pairs = zip(reversed(x.shape), reversed(self.sizes), strict=False)
        if x.ndim > len(self.sizes) or any(old not in (1, new) for old, new in pairs):
            raise ShapeError(f"cannot broadcast {x.shape} to {self.sizes}: only a size of 1 can be stretched")
        return Spec(self.sizes, x.dtype)

    def reference(self, x: np.ndarray) -> np.ndarray:
        if x.size and x.flags.c_contiguous:  # A quarter of the time.
            strides = [0 if size == 1 else stride for size, stride in zip(x.shape, x.strides, strict=True)]
            return np.ndarray(self.sizes, x.dtype, x, 0, [0] * (len(self.sizes) - x.ndim) + strides)
        view = np.broadcast_to(x, self.sizes)
        view.flags.writeable = x.flags.writeable
        return view

    def locate(self, x: Buffer) -> Buffer:
        return x.expand(self.sizes)

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        return (grad,)

    def put(self, x: Tensor, part: Tensor) -> Tensor:
        if part.numel() != x.numel():
            raise GradientError("cannot follow a write through an expanded view; clone() it first")
        return reshape(part, x.shape)


class Region(View):
    """A view of some of its input's elements, each at most once."""

    def locate(self, x: Buffer) -> Buffer:
        raise NotImplementedError

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        return (Spread(self, tuple(call.inputs[0].shape))(grad),)

    def put(self, x: Tensor, part: Tensor) -> Tensor:
        return Paste(self)(x, part)


@with_settings
class Slice(Region):
    """`size` positions along `axis`, `step` apart from `start`. The step may be negative."""

    axis: int
    start: Dim
    size: Dim
    step: int = 1

    def shape(self, x: Spec) -> Spec:
        return Spec((*x.shape[: self.axis], self.size, *x.shape[self.axis + 1 :]), x.dtype)

    def reference(self, x: np.ndarray) -> np.ndarray:
        return x[self._subscript]

    @functools.cached_property
    def _subscript(self) -> tuple[slice, ...]:
        stop = self.start + self.size * self.step
        span = slice(self.start, stop if stop >= 0 else None, self.step) if self.size else slice(0)
        return *[slice(None)] * self.axis, span

    def locate(self, x: Buffer) -> Buffer:
        return x.slice(self.axis, self.start, self.size, self.step)


@with_settings
class Select(Region):
    """Position `index` along `axis`, without that axis."""

    axis: int
    index: Dim

    def shape(self, x: Spec) -> Spec:
        return Spec(x.shape[: self.axis] + x.shape[self.axis + 1 :], x.dtype)

    def reference(self, x: np.ndarray) -> np.ndarray:
        return x[(*[slice(None)] * self.axis, self.index, ...)]  # The ellipsis keeps a 0-dim result a view.

    def locate(self, x: Buffer) -> Buffer:
        return x.select(self.axis, self.index)


@with_settings
class Paste(Native):
    """A copy of `x` with `part` in its `region`, or added to what is there."""

    region: Region
    accumulate: bool = False
    overwrites_first = takes_halves = True

    def shape(self, x: Spec, part: Spec) -> Spec:
        return x

    def reference(self, x: np.ndarray, part: np.ndarray) -> np.ndarray:
        result = x.copy()
        region = self.region.reference(result)
        region[...] = region + part if self.accumulate else part
        return result

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        inside = self.region.cut(grad)
        return grad if self.accumulate or not call.wanted[0] else self(grad, zeros_like(inside)), inside

    def kernel_order(self, output: Spec, inputs: Sequence[Buffer]) -> Order:
        return inputs[0].order

    def lower(self, program: Program, outputs: Sequence[Buffer], x: Buffer, part: Buffer) -> None:
        if outputs[0] is not x:
            loops.copy(program, x, outputs[0])
        region = self.region.locate(outputs[0])
        if self.accumulate:
            add.lower(program, [region], region, part)
        else:
            loops.copy(program, part, region)


@with_settings
class Spread(Native):
    """Zeros of `sizes` with the input in their `region`: the gradient of cutting that region out."""

    region: Region
    sizes: Shape
    takes_halves = True

    def shape(self, part: Spec) -> Spec:
        return Spec(self.sizes, part.dtype)

    def reference(self, part: np.ndarray) -> np.ndarray:
        result = np.zeros(self.sizes, part.dtype)
        self.region.reference(result)[...] = part
        return result

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        return (self.region.cut(grad),)

    def kernel_order(self, output: Spec, inputs: Sequence[Buffer]) -> Order:
        return inputs[0].order if len(inputs[0].shape) == output.ndim else None

    def lower(self, program: Program, outputs: Sequence[Buffer], part: Buffer) -> None:
        loops.fill_zeros(program, outputs[0])
        loops.copy(program, part, self.region.locate(outputs[0]))


@with_settings
class Concat(Native):
    """The inputs, of one dtype, joined along `axis`."""

    axis: int
    takes_halves = True

    def shape(self, *parts: Spec) -> Spec:
        first, axis = parts[0].shape, self.axis
        for position, part in enumerate(parts):
            if part.ndim != len(first) or (part.shape[:axis], part.shape[axis + 1 :]) != (
                first[:axis],
                first[axis + 1 :],
            ):
                raise ShapeError(
                    f"tensor {position} is {part.shape} and tensor 0 is {first}, "
                    f"but they may differ only in dimension {axis}"
                )
        return Spec((*first[:axis], sum(part.shape[axis] for part in parts), *first[axis + 1 :]), parts[0].dtype)

    def reference(self, *parts: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(np.concatenate(parts, self.axis))

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        return split(grad, self.axis, [part.shape[self.axis] for part in call.inputs])

    def kernel_order(self, output: Spec, inputs: Sequence[Buffer]) -> Order:
        return max(inputs, key=lambda part: part.size).order

    def lower(self, program: Program, outputs: Sequence[Buffer], *parts: Buffer) -> None:
        start = 0
        for part in parts:
            if part != (place := outputs[0].slice(self.axis, start, part.shape[self.axis])):
                loops.copy(program, part, place)
            start += part.shape[self.axis]


def can_view(x: Tensor, shape: Shape) -> bool:
    """Return whether `x` can take `shape` without a copy."""
    if type(x._data) is np.ndarray and x._data.flags.c_contiguous:
        return True
    if math.prod(shape) != x.numel():  # The shape rule reports the mismatch.
        return True
    layout = x._layout()
    return layout is None or layout.reshape(shape) is not None


def reshape(x: Tensor, shape: Shape) -> Tensor:
    """Return `x` under `shape`: a view if its strides allow, and otherwise a copy."""
    return Reshape(tuple(shape)).cut(x if can_view(x, shape) else copy(x))


def permute(x: Tensor, axes: Sequence[int]) -> Tensor:
    """Return the view of `x` whose axis `i` is its `axes[i]`."""
    return Permute(tuple(axes)).cut(x)


def transposed(x: Tensor) -> Tensor:
    """Return the view of `x` with its last two axes swapped."""
    return permute(x, (*range(x.ndim - 2), x.ndim - 1, x.ndim - 2))


def expand(x: Tensor, shape: Shape) -> Tensor:
    """Return the view of `x` broadcast to `shape`: `x` itself, if it has that shape."""
    return x if x._spec.shape == shape else Expand(tuple(shape)).cut(x)


def reverse(x: Tensor, axis: int) -> Tensor:
    """Return the view of `x` that runs backwards along `axis`."""
    size = x._spec.shape[axis]
    return Slice(axis, size - 1 if size != 0 else 0, size, -1).cut(x)


def split(x: Tensor, axis: int, sizes: Sequence[Dim]) -> list[Tensor]:
    """Return consecutive views of `x` with these `sizes` along `axis`."""
    parts, start = [], 0
    for size in sizes:
        parts.append(Slice(axis, start, size).cut(x))
        start += size
    return parts


def follow(x: Tensor, steps: Sequence[View]) -> Tensor:
    """Return the part of `x` that `steps` lead to, whatever the strides of `x`."""
    for step in steps:
        x = reshape(x, step.sizes) if isinstance(step, Reshape) else step.cut(x)
    return x


def replace(base: Tensor, steps: Sequence[View], part: Tensor) -> Tensor:
    """Return `base` with `part` in the place that `steps` lead to."""
    wholes = [base]
    for step in steps[:-1]:
        wholes.append(follow(wholes[-1], [step]))
    for step, whole in zip(reversed(steps), reversed(wholes), strict=False):
        part = step.put(whole, part)
    return part
