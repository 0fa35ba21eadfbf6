"""Quantized tensors made from floats, or from their integers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenon.core.dtypes import DType, QuantizedDType, float16, float32, qint32, quantized_dtype
from tenon.core.errors import ArgumentTypeError, DTypeError, ShapeError
from tenon.core.limits import iinfo
from tenon.core.tensor import Tensor
from tenon.ops.conversion import clone
from tenon.ops.layouts import channels_last, channels_last_3d, is_contiguous
from tenon.prims.pointwise import cast
from tenon.quantized.quantizers import PerChannel, PerTensor
from tenon.quantized.ranges import covering, extremes
from tenon.quantized.tensor import public, quantized


@public
def quantize_per_tensor(
    input: Tensor | Sequence[Tensor], scale: float | Tensor, zero_point: int | Tensor, dtype: DType
) -> Any:
    """Return the float32 `input` as integers of `dtype`: `round(input / scale + zero_point)`, within its range.

    A list of tensors takes vectors with a scale and a zero point for each, and gives a tuple.

    >>> quantize_per_tensor(tensor([-1.0, 0.3, 200.0]), 0.5, 2, quint8).int_repr()
    tensor([  0,   3, 255], dtype=tenon.uint8)
    """
    if isinstance(input, Sequence):
        if not (isinstance(scale, Tensor) and isinstance(zero_point, Tensor)):
            raise ArgumentTypeError("a list of tensors takes its scales and zero points as two vectors")
        if not scale.shape == zero_point.shape == (len(input),):
            raise ShapeError(
                f"{len(input)} tensors have scales {scale._spec.shape} and zero points {zero_point._spec.shape}"
            )
        return tuple(quantize_per_tensor(*each, dtype) for each in zip(input, scale, zero_point, strict=True))
    stored = _stored(input, dtype)
    quantizer = PerTensor.checked(scale, zero_point, dtype)
    return quantized(_dense(quantizer.quantize(input, stored)), quantizer)


@public
def quantize_per_channel(input: Tensor, scales: Tensor, zero_points: Tensor, axis: int, dtype: DType) -> Tensor:
    """Return the float32 `input` as integers of `dtype`, with a scale and zero point for each position along `axis`."""
    stored = _stored(input, dtype)
    quantizer = PerChannel.checked(input, scales, zero_points, axis, dtype)
    return quantized(_dense(quantizer.quantize(input, stored)), quantizer)


@public
def quantize_per_tensor_dynamic(input: Tensor, dtype: DType, reduce_range: bool) -> Tensor:
    """Return `quantize_per_tensor` with the scale and zero point that cover `input` and zero.

    `reduce_range` leaves one of the eight bits unused. For `float16` the result is a plain cast.
    """
    if dtype is float16:
        return cast(input, dtype)
    if dtype is qint32:
        raise DTypeError("dtype must be tenon.quint8, tenon.qint8 or tenon.float16, but is tenon.qint32")
    limits, share = iinfo(_stored(input, dtype)), 2 if reduce_range else 1
    return quantize_per_tensor(input, *covering(*extremes(input), limits.min // share, limits.max // share), dtype)


@public
def _make_per_tensor_quantized_tensor(input: Tensor, scale: float, zero_point: int) -> Tensor:
    """Return the quantized tensor whose integers are a copy of `input`: uint8, int8 or int32."""
    return quantized(clone(input), PerTensor.checked(scale, zero_point, quantized_dtype(input.dtype)))


@public
def _make_per_channel_quantized_tensor(input: Tensor, scale: Tensor, zero_point: Tensor, axis: int) -> Tensor:
    """Return the tensor, quantized along `axis`, whose integers are a copy of `input`: uint8, int8 or int32."""
    return quantized(clone(input), PerChannel.checked(input, scale, zero_point, axis, quantized_dtype(input.dtype)))


def restored(integers: Tensor, scheme: Any, *parameters: Any) -> Tensor:
    """Return the quantized tensor on `integers` that a file describes, having checked all that the file says."""
    dtype = quantized_dtype(integers.dtype)
    match scheme, *parameters:
        case "per_tensor_affine", float(scale), int(zero_point):
            return quantized(integers, PerTensor.checked(scale, zero_point, dtype))
        case "per_channel_affine" | "per_channel_affine_float_qparams", Tensor() as scales, Tensor() as zeros, int(
            axis
        ):
            return quantized(integers, PerChannel.checked(integers, scales, zeros, axis, dtype))
    raise ArgumentTypeError("a quantized tensor has an unknown scheme, or parameters that do not fit it")


def _stored(x: Tensor, dtype: DType) -> DType:
    """Return the dtype of the integers that `x` becomes."""
    if not isinstance(x, Tensor):
        raise ArgumentTypeError(f"input must be a tensor, but got {type(x).__name__}")
    if x.dtype is not float32:
        raise DTypeError(f"input must be tenon.float32, but is {x.dtype}")
    if not isinstance(dtype, QuantizedDType):
        raise DTypeError(f"dtype must be tenon.quint8, tenon.qint8 or tenon.qint32, but is {dtype!r}")
    return dtype._stored


def _dense(x: Tensor) -> Tensor:
    """Of the input's memory order, PyTorch keeps only that channels are last."""
    return x if is_contiguous(x, channels_last) or is_contiguous(x, channels_last_3d) else x.contiguous()
