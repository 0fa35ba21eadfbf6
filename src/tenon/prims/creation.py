"""Primitives that make a tensor from nothing but settings."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tenon.core import dtypes
from tenon.core.dims import Dim, Shape
from tenon.core.dispatch import Call, Gradients
from tenon.core.dtypes import DType
from tenon.core.promotion import Operand
from tenon.core.settings import with_settings
from tenon.core.spec import Spec, broadcast
from tenon.core.tensor import Tensor
from tenon.kernels import loops
from tenon.kernels.buffer import Buffer
from tenon.kernels.program import Program
from tenon.prims.base import Elementwise, Order
from tenon.prims.fusing import IOTA
from tenon.prims.pointwise import cast


@with_settings
class Fill(Elementwise):
    """A new contiguous tensor of `sizes` that holds its input, broadcast."""

    sizes: Shape
    name = "copy"

    def shape(self, value: Spec) -> Spec:
        return Spec(broadcast(self.sizes, value.shape), value.dtype)

    def reference(self, value: np.ndarray) -> np.ndarray:
        result = np.empty(self.sizes, value.dtype)
        result[...] = value
        return result

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        return (grad,)

    def eager_order(self, output: Spec, inputs: Sequence[Buffer]) -> Order:
        return None

    def lower(self, program: Program, outputs: Sequence[Buffer], *inputs: Buffer) -> None:
        loops.copy(program, inputs[0], outputs[0])


@with_settings
class Iota(Elementwise):
    """The positions 0, 1, ... `size - 1` along an axis that has `trailing` axes of size 1 after it."""

    size: Dim
    trailing: int = 0
    name = IOTA

    def shape(self) -> Spec:
        return Spec((self.size, *[1] * self.trailing), dtypes.int64)

    def reference(self) -> np.ndarray:
        return np.arange(self.size, dtype=np.int64).reshape(self.shape().shape)


def full(shape: Shape, value: Operand, dtype: DType) -> Tensor:
    """Return a new tensor of `shape` that holds `value` throughout."""
    return Fill(tuple(shape))(cast(value, dtype))


def zeros_like(x: Tensor | Spec) -> Tensor:
    """Return zeros with the shape and dtype of `x`."""
    return full(x.shape, 0, x.dtype)


def copy(x: Tensor) -> Tensor:
    """Return a contiguous copy of `x`."""
    return Fill(x._spec.shape)(x)


def positions(shape: Shape, axis: int) -> Tensor:
    """Return each element's position along `axis`, in a tensor that broadcasts to `shape`."""
    return Iota(shape[axis], len(shape) - 1 - axis)()
