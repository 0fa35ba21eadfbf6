"""Reductions. Axes are non-negative and sorted, and a reduced axis stays, with size 1."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from tenon.core import dtypes
from tenon.core.dims import Shape
from tenon.core.dispatch import OUTPUT, Call, Gradients, Primitive
from tenon.core.errors import RangeError, UnsupportedError
from tenon.core.settings import with_settings
from tenon.core.spec import Spec
from tenon.core.tensor import Tensor
from tenon.kernels.buffer import Buffer, dense_strides
from tenon.kernels.program import Program
from tenon.prims.arithmetic import where
from tenon.prims.base import Composite, Looped
from tenon.prims.creation import positions
from tenon.prims.pointwise import absolute, cast, conjugate
from tenon.prims.views import expand, reshape


@with_settings
class Reduction(Looped):
    """Combines the elements along `axes`."""

    axes: tuple[int, ...]
    name: ClassVar[str]

    def shape(self, x: Spec) -> Spec:
        return Spec(tuple(1 if axis in self.axes else size for axis, size in enumerate(x.shape)), x.dtype)


class Sum(Reduction):
    """The sum along `axes`."""

    name = "sum"

    def reference(self, x: np.ndarray) -> np.ndarray:
        return np.asarray(np.add.reduce(x, self.axes, accumulator(x, self.axes), keepdims=True), x.dtype, "C")

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        return (expand(grad, call.inputs[0].shape),)


@with_settings
class Total(Composite):
    """`Sum` without the reduced axes. As one primitive, the commonest reduction costs one call and one tape entry."""

    axes: tuple[int, ...]
    least_work = Sum.least_work

    def composite(self, x: Tensor) -> Tensor:
        return reshape(Sum(self.axes)(x), tuple(size for axis, size in enumerate(x.shape) if axis not in self.axes))

    def reference(self, x: np.ndarray) -> np.ndarray:
        if len(self.axes) == x.ndim and x.itemsize > 2 and x.flags.c_contiguous:
            return np.add.reduce(x, None, x.dtype)
        return np.asarray(np.add.reduce(x, self.axes, accumulator(x)), x.dtype, "C")

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        (x,) = call.inputs
        return Sum(self.axes).gradient(reshape(grad, Sum(self.axes).shape(x).shape), call)

    def has_kernel(self, inputs: Sequence[Spec], outputs: Sequence[Spec]) -> bool:
        return Sum(self.axes).has_kernel(inputs, outputs)

    def lower(self, program: Program, outputs: Sequence[Buffer], *inputs: Buffer) -> None:
        kept = Sum(self.axes).shape(Spec.of(inputs[0])).shape
        Sum(self.axes).lower(program, [outputs[0].restride(kept, dense_strides(kept))], *inputs)


@with_settings
class IntegerSum(Composite):
    """The `Sum` of booleans or narrow integers as `int64`, with no wide copy of them."""

    axes: tuple[int, ...]
    least_work = Sum.least_work

    def composite(self, x: Tensor) -> Tensor:
        return Sum(self.axes)(cast(x, dtypes.int64))

    def reference(self, x: np.ndarray) -> np.ndarray:
        return np.asarray(np.add.reduce(x, self.axes, np.int64, keepdims=True), order="C")


class Prod(Reduction):
    """The product along `axes`."""

    name = "prod"
    saves = (0,)

    def reference(self, x: np.ndarray) -> np.ndarray:
        return np.asarray(np.multiply.reduce(x, self.axes, accumulator(x), keepdims=True), x.dtype, order="C")

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        # The product of the others. Dividing by the element itself would fail at a zero.
        (x,) = call.inputs
        is_zero = x == 0
        nonzero = where(is_zero, 1, x)
        zeros = Sum(self.axes)(cast(is_zero, dtypes.int64))
        # With one zero among the others, their product is that element times the rest: 0, but with a slope.
        other_zero = Sum(self.axes)(where(is_zero, x, 0)) - where(is_zero, x, 0)
        other_zeros = zeros - cast(is_zero, dtypes.int64)
        factor = where(other_zeros == 0, 1, where(other_zeros == 1, other_zero, 0))
        rest = self(nonzero) / nonzero
        has_overflowed = (other_zeros > 0) & (absolute(rest) == math.inf)  # Which the zero still cancels.
        return (grad * conjugate(where(has_overflowed, 0, rest) * factor),)


class Extreme(Reduction):
    """The largest or smallest element along `axes`, or NaN if there is one. Ties share the gradient."""

    function: ClassVar[np.ufunc]
    saves = (0, OUTPUT)

    def shape(self, x: Spec) -> Spec:
        if x.dtype.is_complex:
            raise UnsupportedError(f"not defined for {x.dtype}, which has no order")
        for axis in self.axes:
            if x.shape[axis] == 0:
                raise RangeError(f"cannot reduce dimension {axis} of input {x.shape}, which is empty")
        return super().shape(x)

    def reference(self, x: np.ndarray) -> np.ndarray:
        return np.asarray(self.function.reduce(x, self.axes, keepdims=True), order="C")

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        return (_shared(grad, call, self.axes),)


class Max(Extreme):
    """The largest element along `axes`."""

    name = "max"
    function = np.maximum


class Min(Extreme):
    """The smallest element along `axes`."""

    name = "min"
    function = np.minimum


@with_settings
class SharedAmongTies(Primitive):
    """`value`, one of the elements of `x` along `axes`, with a gradient that all the elements equal to it share."""

    axes: tuple[int, ...]
    saves = (0, OUTPUT)

    def shape(self, x: Spec, value: Spec) -> Spec:
        return value

    def reference(self, x: np.ndarray, value: np.ndarray) -> np.ndarray:
        return value.copy()

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        return _shared(grad, call, self.axes), None


@with_settings
class ArgExtreme(Composite):
    """The position along `axis` of the first largest or smallest element, or of the first NaN."""

    axis: int
    largest: bool

    def composite(self, x: Tensor) -> Tensor:
        x = x.detach()
        extreme = (Max if self.largest else Min)((self.axis,))(x)
        return Min((self.axis,))(where(_matches(x, extreme), positions(x.shape, self.axis), np.iinfo(np.int64).max))

    def reference(self, x: np.ndarray) -> np.ndarray:
        x = x.astype(np.float32) if x.dtype == dtypes.bfloat16._numpy else x
        return (x.argmax if self.largest else x.argmin)(self.axis, keepdims=True).astype(np.int64, copy=False)


def mean(x: Tensor, axes: tuple[int, ...]) -> Tensor:
    """Return the mean along `axes`, which stay with size 1."""
    return Sum(axes)(x) / math.prod(x._spec.shape[axis] for axis in axes)


def sum_to(x: Tensor, shape: Shape) -> Tensor:
    """Return `x` summed over the axes along which `shape` was broadcast to it."""
    if x._spec.shape == shape:
        return x
    padded = (*[1] * (x.ndim - len(shape)), *shape)
    axes = tuple(axis for axis, size in enumerate(x._spec.shape) if size != padded[axis])
    total = Sum(axes)(x) if axes else x
    return total if total._spec.shape == shape else reshape(total, shape)


def _matches(x: Tensor, value: Tensor) -> Tensor:
    return (x == value) | ((x != x) & (value != value))


def _shared(grad: Tensor, call: Call, axes: tuple[int, ...]) -> Tensor:
    chosen = cast(_matches(call.inputs[0], call.output), grad.dtype)
    return grad / Sum(axes)(chosen) * chosen


def accumulator(x: np.ndarray, pairwise_axes: tuple[int, ...] = ()) -> Any:
    """Return the dtype to sum in. NumPy sums pairwise only along one run of memory, so elsewhere it is float64."""
    if len(pairwise_axes) == x.ndim and x.itemsize > 2 and x.flags.c_contiguous:
        return x.dtype
    kind = x.dtype.kind
    return np.complex128 if kind == "c" else x.dtype if kind in "biu" else np.float64
