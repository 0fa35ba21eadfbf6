"""Pooling and batch normalization under the names that only quantized tensors have."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenon.core.dtypes import DType, float32
from tenon.core.errors import OperationError, ShapeError
from tenon.core.promotion import literal
from tenon.core.settings import with_settings
from tenon.core.tensor import Tensor
from tenon.ops import pooling
from tenon.ops.windows import PerAxis
from tenon.prims.base import Composite
from tenon.prims.pointwise import cast, round_even, sqrt
from tenon.quantized.quantizers import PerTensor, along, check_channels, saturate
from tenon.quantized.tensor import public, quantized, uniform_parts


@public
def quantized_max_pool1d(
    input: Tensor, kernel_size: PerAxis, stride: PerAxis = (), padding: PerAxis = 0, dilation: PerAxis = 1,
    ceil_mode: bool = False,
) -> Tensor:  # fmt: skip
    """Return `max_pool1d` of a tensor that is quantized per tensor, from its integers."""
    return _max_pool(pooling.max_pool1d, input, kernel_size, stride, padding, dilation, ceil_mode)


@public
def quantized_max_pool2d(
    input: Tensor, kernel_size: PerAxis, stride: PerAxis = (), padding: PerAxis = 0, dilation: PerAxis = 1,
    ceil_mode: bool = False,
) -> Tensor:  # fmt: skip
    """Return `max_pool2d` of a tensor that is quantized per tensor, from its integers."""
    return _max_pool(pooling.max_pool2d, input, kernel_size, stride, padding, dilation, ceil_mode)


@public
def quantized_max_pool3d(
    input: Tensor, kernel_size: PerAxis, stride: PerAxis = (), padding: PerAxis = 0, dilation: PerAxis = 1,
    ceil_mode: bool = False,
) -> Tensor:  # fmt: skip
    """Return `max_pool3d` of a tensor that is quantized per tensor, from its integers."""
    return _max_pool(pooling.max_pool3d, input, kernel_size, stride, padding, dilation, ceil_mode)


def _max_pool(pool: Any, x: Tensor, kernel: PerAxis, stride: PerAxis, *settings: Any) -> Tensor:
    integers, quantizer = uniform_parts(x)
    return quantized(
        pool(integers, kernel, None if isinstance(stride, Sequence) and not stride else stride, *settings), quantizer
    )


@with_settings
class _Rescale(Composite):
    """Integers to integers of `dtype`, along a line: `round((x - before) * slope + offset) + after`."""

    dtype: DType

    def composite(self, x: Tensor, before: Tensor, slope: Tensor, offset: Tensor, after: Tensor) -> Tensor:
        return saturate(round_even((cast(x, float32) - before) * slope + offset) + after, self.dtype)


@public
def quantized_batch_norm(
    input: Tensor, weight: Tensor | None, bias: Tensor | None, mean: Tensor, var: Tensor, eps: float,
    output_scale: float, output_zero_point: int,
) -> Tensor:  # fmt: skip
    """Return `(input - mean) / sqrt(var + eps) * weight + bias` along dimension 1, with a new scale and zero point.

    The statistics and both scales fold into one line for each channel, which takes integers to integers.
    """
    integers, before = uniform_parts(input)
    after = PerTensor.checked(output_scale, output_zero_point, input.dtype)
    if weight is None or bias is None:
        raise OperationError("weight and bias must both be given")
    if not 2 <= input.ndim <= 5:
        raise ShapeError(f"input must have 2 to 5 dimensions, but is {input._spec.shape}")
    check_channels(input, 1, weight=weight, bias=bias, mean=mean, var=var)
    weight, bias, mean, var = (along(cast(each.detach(), float32), 1, input.ndim) for each in (weight, bias, mean, var))
    precision = 1 / sqrt(var + eps)
    slope, offset = precision * weight * (before.scale / after.scale), (bias - mean * precision * weight) / after.scale
    zero_points = literal(before.zero_point, float32), literal(after.zero_point, float32)
    return quantized(_Rescale(integers.dtype)(integers, zero_points[0], slope, offset, zero_points[1]), after)
