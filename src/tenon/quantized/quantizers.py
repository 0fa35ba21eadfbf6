"""The affine maps between real numbers and integers: `real = (integer - zero_point) * scale`.

Rounding is PyTorch's. It multiplies by the float32 reciprocal of the scale, adds the zero point, and sends halves to
the even integer.
"""

from __future__ import annotations

import enum
import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from tenon.core.dims import Dim, require
from tenon.core.dtypes import DType, float32, float64, int64
from tenon.core.errors import ArgumentTypeError, DTypeError, OperationError, ShapeError
from tenon.core.limits import iinfo
from tenon.core.promotion import literal
from tenon.core.settings import with_settings
from tenon.core.tensor import Tensor
from tenon.ops.arguments import as_int
from tenon.prims.arithmetic import where
from tenon.prims.base import Composite
from tenon.prims.checks import verify
from tenon.prims.pointwise import Cast, absolute, cast, maximum, round_even
from tenon.prims.views import reshape

# Outside these, a scale or its reciprocal is zero or infinite in float32.
_LEAST_SCALE, _GREATEST_SCALE = 2.0**-127, float(np.finfo(np.float32).max)


class QScheme(enum.Enum):
    """What a quantized tensor's scales belong to: the whole tensor, or each position along one axis."""

    per_tensor_affine = 0
    per_channel_affine = 1
    per_tensor_symmetric = 2
    per_channel_symmetric = 3
    per_channel_affine_float_qparams = 4

    def __repr__(self) -> str:
        return f"tenon.{self.name}"

    __str__ = __repr__


def saturate(whole: Tensor, dtype: DType) -> Tensor:
    """Return whole floats as the nearest integers that `dtype` holds. NaN becomes the greatest."""
    limits = iinfo(dtype)
    if limits.bits > 24:
        whole = cast(whole, float64)  # The limits are no float32 numbers.
    return cast(where(whole < limits.max, maximum(whole, cast(limits.min, whole.dtype)), limits.max), dtype)


@with_settings
class Quantize(Composite):
    """The integers of `dtype` that stand for `x`. If it `is_fused`, the product and the sum round once between them."""

    dtype: DType
    is_fused: bool = False

    def composite(self, x: Tensor, scale: Tensor, zero_point: Tensor) -> Tensor:  # noqa: D102
        x, factor, zero_point = (
            cast(each, float64 if self.is_fused else float32) for each in (x, 1 / scale, zero_point)
        )
        return saturate(round_even(cast(x * factor + zero_point, float32)), self.dtype)


@with_settings
class Dequantize(Composite):
    """The float32 numbers that integers stand for, multiplied in the dtype of the scale."""

    def composite(self, x: Tensor, scale: Tensor, zero_point: Tensor) -> Tensor:  # noqa: D102
        return cast(cast(cast(x, float32) - cast(zero_point, float32), scale.dtype) * scale, float32)


@dataclass(frozen=True)
class PerTensor:
    """One scale and zero point for every element."""

    scale: float
    zero_point: int

    scheme = QScheme.per_tensor_affine

    @staticmethod
    def checked(scale: Any, zero_point: Any, dtype: DType) -> PerTensor:
        """Return the quantizer for integers of `dtype`, from a caller's numbers or tensors of one element."""
        if isinstance(zero_point, Tensor):
            zero_point = int(zero_point.item())
        zero_point, limits = as_int(zero_point, "zero_point"), iinfo(dtype)
        if not limits.min <= zero_point <= limits.max:
            raise OperationError(
                f"zero_point {zero_point} is outside {limits.min} to {limits.max}, the range of {dtype}"
            )
        return PerTensor(as_scale(scale), zero_point)

    def quantize(self, x: Tensor, dtype: DType) -> Tensor:
        """Return the integers of `dtype` that stand for the float32 `x`."""
        return Quantize(dtype, dtype.itemsize == 1)(x.detach(), *self._operands())

    def dequantize(self, integers: Tensor) -> Tensor:
        """Return the float32 numbers that `integers` stand for."""
        return Dequantize()(integers, *self._operands())

    def notes(self) -> list[str]:
        """Return what a tensor's `repr` says of this."""
        return [f"scale={self.scale}", f"zero_point={self.zero_point}"]

    def _operands(self) -> tuple[Tensor, Tensor]:
        return literal(self.scale, float32), literal(self.zero_point, float32)


@dataclass(frozen=True, eq=False)
class PerChannel:
    """A scale and zero point for each position along `axis`: float64 and int64 vectors, or two of float32."""

    scales: Tensor
    zero_points: Tensor
    axis: int

    @staticmethod
    def checked(x: Tensor, scales: Tensor, zero_points: Tensor, axis: int, dtype: DType) -> PerChannel:
        """Return the quantizer for integers of `dtype` in the shape of `x`, on copies of a caller's vectors."""
        axis = check_channels(x, axis, scales=scales, zero_points=zero_points)
        if not scales.dtype.is_floating_point or zero_points.dtype.is_complex:
            raise DTypeError(
                f"scales must be floats and zero_points real, but got {scales.dtype} and {zero_points.dtype}"
            )
        kinds = (float32, float32) if zero_points.dtype.is_floating_point else (float64, int64)
        scales, zero_points = Cast(kinds[0])(scales.detach()), Cast(kinds[1])(zero_points.detach())
        verify_scales(scales)
        limits = iinfo(dtype)
        if zero_points.dtype is int64:
            is_valid = (zero_points >= limits.min) & (zero_points <= limits.max)
            verify(is_valid, f"zero_points must lie from {limits.min} to {limits.max}, the range of {dtype}")
        else:
            verify(absolute(zero_points) < math.inf, "zero_points must be finite")
        return PerChannel(scales, zero_points, axis)

    @property
    def scheme(self) -> QScheme:
        """The scheme, which tells whole zero points from fractional ones."""
        is_whole = self.zero_points.dtype is int64
        return QScheme.per_channel_affine if is_whole else QScheme.per_channel_affine_float_qparams

    def quantize(self, x: Tensor, dtype: DType) -> Tensor:
        """Return the integers of `dtype` that stand for the float32 `x`."""
        operands = (along(cast(each, float32), self.axis, x.ndim) for each in (self.scales, self.zero_points))
        return Quantize(dtype)(x.detach(), *operands)

    def dequantize(self, integers: Tensor) -> Tensor:
        """Return the float32 numbers that `integers` stand for."""
        operands = (along(each, self.axis, integers.ndim) for each in (self.scales, self.zero_points))
        return Dequantize()(integers, *operands)

    def notes(self) -> list[str]:
        """Return what a tensor's `repr` says of this."""
        return [f"scale={self.scales}", f"zero_point={self.zero_points}", f"axis={self.axis}"]


Quantizer = PerTensor | PerChannel


def as_scale(scale: Any) -> float:
    """Return a caller's scale, a number or a tensor of one element, as a float that float32 can divide by."""
    if isinstance(scale, Tensor):
        scale = scale.item()
    if not isinstance(scale, Real):
        raise ArgumentTypeError(f"scale must be a number, but got {type(scale).__name__}")
    if not _LEAST_SCALE <= abs(float(scale)) <= _GREATEST_SCALE:
        raise OperationError(f"scale must be finite and not zero in float32, but is {scale}")
    return float(scale)


def verify_scales(scales: Tensor) -> None:
    """Refuse a tensor that holds what `as_scale` would refuse."""
    sizes = absolute(scales.detach())
    verify((sizes >= _LEAST_SCALE) & (sizes <= _GREATEST_SCALE), "each scale must be finite and not zero in float32")


def check_channels(x: Tensor, axis: Any, **vectors: Tensor) -> int:
    """Return `axis`, having checked that each of `vectors` has an element for each position of `x` along it."""
    axis = as_int(axis, "axis")
    if not 0 <= axis < x.ndim:
        raise ShapeError(f"axis {axis} is no dimension of input {x._spec.shape}, counted from the front")
    for name, vector in vectors.items():
        _check_length(name, vector, x._spec.shape[axis])
    return axis


def _check_length(name: str, vector: Tensor, channels: Dim) -> None:
    require(
        vector.ndim == 1 and vector._spec.shape[0] == channels,
        lambda: f"{name} is {vector._spec.shape}, but must be a vector with an element for each of {channels} channels",
    )


def along(vector: Tensor, axis: int, ndim: int) -> Tensor:
    """Return `vector` in the shape that broadcasts along `axis` of `ndim` dimensions."""
    return reshape(vector, (vector.numel(), *[1] * (ndim - 1 - axis)))
