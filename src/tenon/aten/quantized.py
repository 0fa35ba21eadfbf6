"""ATen's quantized operators, and the passes of fake quantization."""

from __future__ import annotations

import inspect
from typing import Any

from tenon import quantized
from tenon.aten.vocabulary import aten
from tenon.core.dtypes import quint8
from tenon.core.errors import ShapeError
from tenon.core.tensor import Tensor
from tenon.ops import quantized_parts
from tenon.quantized import creation, fake

for _function in (
    quantized.choose_qparams_optimized,
    quantized.fake_quantize_per_channel_affine,
    quantized.fake_quantize_per_tensor_affine,
    quantized.quantize_per_channel,
    quantized.quantize_per_tensor,
    quantized.quantized_batch_norm,
    quantized.quantized_max_pool1d,
    quantized.quantized_max_pool2d,
    quantized_parts.dequantize,
    quantized_parts.int_repr,
):
    aten()(inspect.unwrap(_function))

aten(exposed=True)(inspect.unwrap(creation._make_per_tensor_quantized_tensor))
aten(exposed=True)(inspect.unwrap(creation._make_per_channel_quantized_tensor))


@aten()
def quantize_linear(self: Tensor, scale: float, zero_point: int) -> Tensor:
    """Return `quantize_per_tensor` to `quint8`: PyTorch 1.1's spelling, in which the one dtype was unsigned."""
    return quantized.quantize_per_tensor(self, scale, zero_point, quint8)


@aten()
def fake_quantize_per_tensor_affine_cachemask(
    self: Tensor, scale: float, zero_point: int, quant_min: int, quant_max: int
) -> tuple[Tensor, Tensor]:
    """Return `fake_quantize_per_tensor_affine`, and where its gradient passes."""
    primitive, operands = fake.per_tensor(self, scale, zero_point, quant_min, quant_max)
    return primitive(*operands), primitive.mask(*operands)


@aten()
def fake_quantize_per_channel_affine_cachemask(
    self: Tensor, scale: Tensor, zero_point: Tensor, axis: int, quant_min: int, quant_max: int
) -> tuple[Tensor, Tensor]:
    """Return `fake_quantize_per_channel_affine`, and where its gradient passes."""
    primitive, operands = fake.per_channel(self, scale, zero_point, axis, quant_min, quant_max)
    return primitive(*operands), primitive.mask(*operands)


@aten(exposed=True)
def _fake_quantize_learnable_per_tensor_affine(
    self: Tensor, scale: Tensor, zero_point: Tensor, quant_min: int, quant_max: int, grad_factor: float = 1.0
) -> Tensor:
    """Return fake quantization whose `scale` and `zero_point` have gradients, which `grad_factor` multiplies."""
    primitive, operands = fake.learnable(self, scale, zero_point, None, quant_min, quant_max, grad_factor)
    return primitive(*operands)


@aten(exposed=True)
def _fake_quantize_learnable_per_channel_affine(
    self: Tensor, scale: Tensor, zero_point: Tensor, axis: int, quant_min: int, quant_max: int, grad_factor: float = 1.0
) -> Tensor:
    """Return `_fake_quantize_learnable_per_tensor_affine` with a scale and zero point for each channel."""
    primitive, operands = fake.learnable(self, scale, zero_point, axis, quant_min, quant_max, grad_factor)
    return primitive(*operands)


@aten()
def _fake_quantize_learnable_per_tensor_affine_backward(
    grad: Tensor, self: Tensor, scale: Tensor, zero_point: Tensor, quant_min: int, quant_max: int,
    grad_factor: float = 1.0,
) -> tuple[Tensor, ...]:  # fmt: skip
    """Return the gradients of `self`, `scale` and `zero_point`."""
    return _learnable_backward(grad, self, scale, zero_point, None, quant_min, quant_max, grad_factor)


@aten()
def _fake_quantize_learnable_per_channel_affine_backward(
    grad: Tensor, self: Tensor, scale: Tensor, zero_point: Tensor, axis: int, quant_min: int, quant_max: int,
    grad_factor: float = 1.0,
) -> tuple[Tensor, ...]:  # fmt: skip
    """Return the gradients of `self`, `scale` and `zero_point`."""
    return _learnable_backward(grad, self, scale, zero_point, axis, quant_min, quant_max, grad_factor)


def _learnable_backward(grad: Tensor, x: Tensor, *arguments: Any) -> tuple[Tensor, ...]:
    if grad._spec.shape != x._spec.shape:
        raise ShapeError(f"grad is {grad._spec.shape}, but self is {x._spec.shape}")
    primitive, operands = fake.learnable(x, *arguments)
    by_x, by_scale, by_zero_point = primitive.gradients(grad.detach(), *operands)
    return by_x, by_scale.flatten(), by_zero_point.flatten()
