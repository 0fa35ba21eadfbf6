"""Bytes that travel with the range they stand for, as MXNet's x86 builds compute them.

Zero is always the integer 0, so uint8 holds no negative value. The way back spreads the range over half a step more.
"""

from __future__ import annotations

from typing import Literal

from tenon.core.dtypes import DType, float32, int8, uint8
from tenon.core.promotion import literal
from tenon.core.tensor import Tensor
from tenon.mx.adapting import equating, expect_shape, ops
from tenon.mx.base import MXNetError
from tenon.mx.registry import mxnet_operator
from tenon.prims.pointwise import cast
from tenon.quantized.quantizers import Dequantize, Quantize, verify_scales

_BYTES = {"uint8": uint8, "int8": int8}
_GREATEST = {uint8: 255.5, int8: 127.5}


@mxnet_operator(
    "_contrib_quantize",
    outputs=("output0", "output1", "output2"),
    gives=lambda out_type: [_BYTES[out_type], float32, float32],
)
def quantize(
    data: Tensor, min_range: Tensor, max_range: Tensor, *, out_type: Literal["int8", "uint8"] = "uint8"
) -> list[Tensor]:
    """Return `data` as bytes, and the two ends of their range, which for int8 is widened to be symmetric."""
    dtype, (low, high, reach) = _BYTES[out_type], _range(data, [float32], min_range, max_range)
    scale = reach / int(_GREATEST[dtype])
    verify_scales(scale)
    integers = Quantize(dtype)(data.detach(), scale, literal(0, float32))
    return [integers, -reach, reach] if dtype is int8 else [integers, ops.clone(low), ops.clone(high)]


@mxnet_operator("_contrib_dequantize", own_dtype=["data"], gives=lambda: float32, keeps_shape=True)
def dequantize(
    data: Tensor, min_range: Tensor, max_range: Tensor, *, out_type: Literal["float32"] = "float32"
) -> Tensor:
    """Return the float32 numbers that the results of `quantize` stand for."""
    if equating.get(None) is not None:  # Inference of shapes takes a variable of no stated dtype for float32.
        data = cast(data, uint8)
    _, _, reach = _range(data, list(_GREATEST), min_range, max_range)
    return Dequantize()(data, reach / _GREATEST[data.dtype], literal(0, float32))


def _range(data: Tensor, dtypes: list[DType], min_range: Tensor, max_range: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the two ends, and the larger of their sizes."""
    if data.dtype not in dtypes:
        raise MXNetError(f"data must be {' or '.join(dtype._name for dtype in dtypes)}, but is {data.dtype._name}")
    low, high = expect_shape("min_range", min_range, (1,)).detach(), expect_shape("max_range", max_range, (1,)).detach()
    if low.dtype is not float32 or high.dtype is not float32:
        raise MXNetError(f"min_range and max_range must be float32, but are {low.dtype._name} and {high.dtype._name}")
    return low, high, ops.maximum(ops.abs(low), ops.abs(high))
