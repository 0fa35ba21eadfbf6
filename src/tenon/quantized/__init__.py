"""Tensors of integers that stand for real numbers, and the operators on them. These names are also in `tenon`."""

from tenon.core.dtypes import qint8, qint32, quint8
from tenon.quantized import rules  # noqa: F401
from tenon.quantized.creation import quantize_per_channel, quantize_per_tensor, quantize_per_tensor_dynamic
from tenon.quantized.fake import fake_quantize_per_channel_affine, fake_quantize_per_tensor_affine
from tenon.quantized.layers import (
    quantized_batch_norm,
    quantized_max_pool1d,
    quantized_max_pool2d,
    quantized_max_pool3d,
)
from tenon.quantized.quantizers import QScheme as qscheme
from tenon.quantized.ranges import choose_qparams_optimized

(
    per_tensor_affine,
    per_channel_affine,
    per_tensor_symmetric,
    per_channel_symmetric,
    per_channel_affine_float_qparams,
) = qscheme

__all__ = [
    "choose_qparams_optimized",
    "fake_quantize_per_channel_affine",
    "fake_quantize_per_tensor_affine",
    "per_channel_affine",
    "per_channel_affine_float_qparams",
    "per_channel_symmetric",
    "per_tensor_affine",
    "per_tensor_symmetric",
    "qint8",
    "qint32",
    "qscheme",
    "quantize_per_channel",
    "quantize_per_tensor",
    "quantize_per_tensor_dynamic",
    "quantized_batch_norm",
    "quantized_max_pool1d",
    "quantized_max_pool2d",
    "quantized_max_pool3d",
    "quint8",
]
