"""Exact products of bytes, which quantized layers are made of.

Activations are uint8 or int8, and come with an int32 zero point that their dtype can hold. Weights are int8. Sums are
int32: nothing saturates, and no sum of up to `MOST_TERMS` products can wrap around.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from tenon.core.dims import Shape
from tenon.core.dtypes import int8, int32, uint8
from tenon.core.errors import DTypeError, ShapeError
from tenon.core.settings import with_settings
from tenon.core.spec import Spec, broadcast
from tenon.kernels import integer_products, integer_sliding
from tenon.kernels.buffer import Buffer
from tenon.kernels.convolution import channels_last
from tenon.kernels.formula import Fused
from tenon.kernels.program import Program
from tenon.prims.base import Order, Producer
from tenon.prims.convolution import Convolution
from tenon.prims.matmul import Linear, serial_matmul
from tenon.prims.pooling import MaxPool
from tenon.prims.windows import Windowed

MOST_TERMS = 2**31 // (255 * 128)


class IntegerProduct(Producer):
    """A primitive of `(x, weight, zero_point)` that sums `(x - zero_point) * weight`."""

    least_work = 1 << 17

    def has_kernel(self, inputs: Sequence[Spec], outputs: Sequence[Spec]) -> bool:
        return True

    def work(self, inputs: Sequence[Spec], outputs: Sequence[Spec]) -> int:
        return outputs[0].numel() * math.prod(inputs[1].shape[1:])


@with_settings
class IntegerLinear(IntegerProduct):
    """`(x - zero_point) @ weight.T` for `(..., k)` and `(n, k)`. The zero point is one number, or `(..., 1)`."""

    def shape(self, x: Spec, weight: Spec, zero_point: Spec) -> Spec:
        if x.ndim == 0 or weight.ndim != 2:
            raise ShapeError(f"input {x.shape} needs at least one dimension, and weight {weight.shape} two")
        _check(x, weight, zero_point, (*x.shape[:-1], 1))
        return Linear().shape(Spec(x.shape, int32), Spec(weight.shape, int32))

    def reference(self, x: np.ndarray, weight: np.ndarray, zero_point: np.ndarray) -> np.ndarray:
        return _whole(serial_matmul(x.astype(np.float64) - zero_point, weight.T.astype(np.float64)))

    def lower_into(self, program: Program, epilogue: Fused, x: Buffer, weight: Buffer, zero_point: Buffer) -> None:
        if len(x.shape) == 1:
            x, epilogue = x.split(0, 1), epilogue.map(lambda row: row.split(0, 1))
        integer_products.linear(program, x, weight, zero_point, epilogue)


@with_settings
class IntegerConvolution(IntegerProduct, Windowed):
    """`convolution` of `x - zero_point` with `weight`. The zero point is one number, or one for each sample."""

    convolution: Convolution

    def shape(self, x: Spec, weight: Spec, zero_point: Spec) -> Spec:
        _check(x, weight, zero_point, (x.shape[0], *[1] * (x.ndim - 1)))
        return self.convolution.shape(Spec(x.shape, int32), Spec(weight.shape, int32))

    def reference(self, x: np.ndarray, weight: np.ndarray, zero_point: np.ndarray) -> np.ndarray:
        return _whole(self.convolution.reference(x.astype(np.float64) - zero_point, weight.astype(np.float64)))

    def kernel_order(self, output: Spec, inputs: Sequence[Buffer]) -> Order:
        return channels_last(output.ndim)

    def lower_into(self, program: Program, epilogue: Fused, x: Buffer, weight: Buffer, zero_point: Buffer) -> None:
        slides = self.convolution.window.slides(weight.shape[2:])
        integer_products.convolve(program, x, weight, zero_point, slides, self.convolution.groups, epilogue)


@with_settings
class ByteMaxPool(Windowed):
    """The maxima that `pool` finds in an image of uint8, without their positions."""

    pool: MaxPool

    def shape(self, x: Spec) -> Spec:
        return self.pool.shape(x)[0]

    def reference(self, x: np.ndarray) -> np.ndarray:
        return self.pool.reference(x)[0]

    def has_kernel(self, inputs: Sequence[Spec], outputs: Sequence[Spec]) -> bool:
        return outputs[0].ndim == 4 and outputs[0].dtype is uint8

    def lower(self, program: Program, outputs: Sequence[Buffer], x: Buffer) -> None:
        source, result = (image.permute(channels_last(4)) for image in (x, *outputs))
        integer_sliding.max_pool(program, source, self.pool.window.slides(self.pool.kernel), result)


def _check(x: Spec, weight: Spec, zero_point: Spec, rows: Shape) -> None:
    if x.dtype not in (uint8, int8) or weight.dtype is not int8 or zero_point.dtype is not int32:
        found = f"{x.dtype}, {weight.dtype} and {zero_point.dtype}"
        raise DTypeError(f"expected an input of uint8 or int8, an int8 weight and an int32 zero point, but got {found}")
    if broadcast(zero_point.shape, rows) != rows:
        raise ShapeError(f"the zero point {zero_point.shape} does not broadcast to {rows}")


def _whole(sums: np.ndarray) -> np.ndarray:
    """float64 holds these sums exactly, and lets BLAS make them. Like the kernels' own, they then wrap around."""
    return sums.astype(np.int64).astype(np.int32)
