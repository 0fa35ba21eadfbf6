"""Linear layers on int8 or float16 weights, between float32 inputs and results. Neither has a gradient."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from tenon.core.dtypes import float16, float32, int8, int32, uint8
from tenon.core.errors import DTypeError, ShapeError
from tenon.core.limits import finfo
from tenon.core.promotion import literal
from tenon.core.settings import with_settings
from tenon.core.tensor import Tensor
from tenon.ops.linear import linear
from tenon.ops.reduction import aminmax
from tenon.prims.base import Composite
from tenon.prims.integer import IntegerLinear
from tenon.prims.pointwise import cast
from tenon.quantized.quantizers import PerTensor, Quantize, check_channels
from tenon.quantized.ranges import Covering, covering, extremes


@with_settings
class _Finish(Composite):
    """Takes the terms of both zero points from the sums of raw products, and scales what is left."""

    def composite(
        self, sums: Tensor, rows: Tensor, columns: Tensor, zero_point: Tensor, scale: Tensor, bias: Tensor
    ) -> Tensor:
        return cast(sums - rows - zero_point * columns, float32) * scale + bias


@dataclass(frozen=True)
class Int8Linear:
    """A layer that quantizes each input to uint8 over its own range, and multiplies in integers."""

    weight: Tensor
    """The integers, as `(out_features, in_features)`."""
    col_offsets: Tensor
    """For each output, the sum of its weights' distances from their zero point."""
    quantizer: PerTensor
    bias: Tensor

    @staticmethod
    def checked(
        weight: Tensor, packed: Tensor, col_offsets: Tensor, scale: Any, zero_point: Any, bias: Tensor
    ) -> Int8Linear:
        """Return the layer that FBGEMM's arguments describe."""
        check_matrix("weight", weight, int8)
        if packed._spec != weight._spec:
            raise ShapeError(f"packed must be what fbgemm_pack_quantized_matrix made of weight {weight._spec.shape}")
        if col_offsets.dtype is not int32:
            raise DTypeError(f"col_offsets must be tenon.int32, but is {col_offsets.dtype}")
        check_channels(weight, 0, col_offsets=col_offsets, bias=bias)
        return Int8Linear(packed, col_offsets, PerTensor.checked(scale, zero_point, int8), bias.detach())

    def __call__(self, x: Tensor) -> Tensor:
        """Return `x @ weight.T + bias`."""
        x = _checked_input(x, self.weight, self.bias)
        ends = aminmax(x) if x.numel() != 0 else [literal(0, float32)] * 2
        scale, zero_point = Covering(0, 255)(*ends)
        integers = Quantize(uint8, is_fused=True)(x, scale, zero_point)
        sums = IntegerLinear()(integers, self.weight, literal(0, int32))
        rows = integers.sum(-1, keepdim=True, dtype=int32) * self.quantizer.zero_point
        return _Finish()(sums, rows, self.col_offsets, cast(zero_point, int32), scale * self.quantizer.scale, self.bias)


@dataclass(frozen=True)
class HalfLinear:
    """A layer that stores its weight as float16, and multiplies in float32."""

    weight: Tensor
    bias: Tensor | None

    def __call__(self, x: Tensor) -> Tensor:
        """Return `x @ weight.T + bias`."""
        check_matrix("the packed weight", self.weight, float16)
        bias = None if self.bias is None else self.bias.detach()
        return linear(_checked_input(x, self.weight, bias), cast(self.weight.detach(), float32), bias)


def quantize_weight(weight: Tensor) -> tuple[Tensor, Tensor, float, int]:
    """Return a float32 matrix as int8, its column offsets, and the scale and zero point that cover it."""
    check_matrix("input", weight, float32)
    scale, zero_point = covering(*extremes(weight), -128, 127, in_float32=True)
    integers = PerTensor(scale, zero_point).quantize(weight, int8)
    return integers, integers.sum(1, dtype=int32) - zero_point * weight.shape[1], scale, zero_point


def halve_weight(weight: Tensor) -> Tensor:
    """Return a float32 matrix as float16, with what would overflow at the largest finite number."""
    check_matrix("input", weight, float32)
    return cast(weight.detach().clamp(-finfo(float16).max, finfo(float16).max), float16).contiguous()


def check_matrix(name: str, matrix: Tensor, dtype: object) -> None:
    """Raise unless the argument `name` is a matrix of `dtype`."""
    if matrix.dtype is not dtype:
        raise DTypeError(f"{name} must be {dtype}, but is {matrix.dtype}")
    if matrix.ndim != 2:
        raise ShapeError(f"{name} must be a matrix, but is {matrix._spec.shape}")


def _checked_input(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    for name, each in (("input", x), ("bias", bias)):
        if each is not None and each.dtype is not float32:
            raise DTypeError(f"{name} must be tenon.float32, but is {each.dtype}")
    if x.ndim < 2 or x.shape[-1] != weight.shape[1]:
        raise ShapeError(
            f"input is {x._spec.shape}, but weight {weight._spec.shape} takes (..., batch, {weight.shape[1]})"
        )
    return x.detach()
