"""Fake quantization: floats rounded as a quantized tensor would round them, with gradients to train through."""

from __future__ import annotations

from collections.abc import Sequence

from tenon.core import dtypes
from tenon.core.dispatch import Call, Gradients
from tenon.core.dtypes import float32
from tenon.core.errors import DTypeError, OperationError, ShapeError, UnsupportedError
from tenon.core.promotion import literal
from tenon.core.settings import with_settings
from tenon.core.tensor import Tensor
from tenon.ops.arguments import as_int
from tenon.ops.arithmetic import clamp
from tenon.prims.arithmetic import where, widen
from tenon.prims.base import Composite
from tenon.prims.checks import verify
from tenon.prims.pointwise import cast, only, round_even, trunc
from tenon.prims.reduction import sum_to
from tenon.prims.views import reshape
from tenon.quantized.quantizers import along, as_scale, check_channels, verify_scales
from tenon.quantized.tensor import public

# ruff: noqa: D102


@with_settings
class _Grid(Composite):
    """A function of `x`, a float32 scale and a float32 zero point, on the integers from `low` to `high`."""

    low: int
    high: int
    shifts_first: bool = False
    """Whether the zero point is added before rounding, which decides a tie."""

    def whole(self, x: Tensor, scale: Tensor, zero_point: Tensor) -> Tensor:
        scaled = widen(x) * (1 / scale)
        whole = round_even(scaled + zero_point) if self.shifts_first else round_even(scaled) + zero_point
        return whole if scale.ndim else cast(whole, float32)  # With one scale, PyTorch goes on in float32.

    def rounded(self, whole: Tensor, scale: Tensor, zero_point: Tensor) -> Tensor:
        return (where(whole > self.high, self.high, where(whole > self.low, whole, self.low)) - zero_point) * scale

    def is_inside(self, whole: Tensor) -> Tensor:
        return (whole >= self.low) & (whole <= self.high)


class IsInside(_Grid):
    """Whether an element rounds to an integer of the range, and so is not clipped."""

    def composite(self, x: Tensor, scale: Tensor, zero_point: Tensor) -> Tensor:
        return self.is_inside(self.whole(x, scale, zero_point))


class FakeQuantize(_Grid):
    """The nearest point of the grid. The gradient passes straight through wherever nothing is clipped."""

    saves = (0, 1, 2)

    def composite(self, x: Tensor, scale: Tensor, zero_point: Tensor) -> Tensor:
        return cast(self.rounded(self.whole(x, scale, zero_point), scale, zero_point), x.dtype)

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        return only(self.mask(*call.inputs), grad), None, None

    def mask(self, *inputs: Tensor) -> Tensor:
        """Return where the gradient passes."""
        return IsInside(self.low, self.high, self.shifts_first)(*(each.detach() for each in inputs))


@with_settings
class Learnable(FakeQuantize):
    """`FakeQuantize` with a zero point that it rounds into the range, and gradients for that and for the scale."""

    factor: float = 1.0
    is_per_tensor: bool = True

    def composite(self, x: Tensor, scale: Tensor, zero_point: Tensor) -> Tensor:
        return super().composite(x, scale, clamp(round_even(zero_point), self.low, self.high))

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        return self.gradients(grad, *call.inputs)

    def gradients(self, grad: Tensor, *inputs: Tensor) -> Sequence[Tensor]:
        """Return the gradients of the three inputs, each in its shape."""
        x, scale, zero_point = (each.detach() for each in inputs)
        if self.is_per_tensor:  # Here PyTorch rounds in another way than on the way forward.
            zero_point = trunc(clamp(zero_point + 0.5, self.low, self.high))
        else:
            zero_point = clamp(round_even(zero_point), self.low, self.high)
        by_x, *others = _Slopes(self.low, self.high, self.is_per_tensor)(grad, x, scale, zero_point)
        return cast(by_x, x.dtype), *(cast(sum_to(each, scale._spec.shape) * self.factor, float32) for each in others)


class _Slopes(_Grid):
    """The terms of `Learnable`'s gradients, with rounding taken to have a slope of 1."""

    def composite(self, grad: Tensor, x: Tensor, scale: Tensor, zero_point: Tensor) -> Sequence[Tensor]:
        grad, whole = widen(grad), self.whole(x, scale, zero_point)
        is_inside, result = self.is_inside(whole), self.rounded(whole, scale, zero_point)
        by_scale = where(is_inside, result - widen(x), result) * (1 / scale)
        return where(is_inside, grad, 0), grad * by_scale, where(is_inside, 0, -grad * scale)


@public
def fake_quantize_per_tensor_affine(
    input: Tensor, scale: float | Tensor, zero_point: int | Tensor, quant_min: int, quant_max: int
) -> Tensor:
    """Return `(clamp(round(input / scale) + zero_point, quant_min, quant_max) - zero_point) * scale`.

    The gradient is 1 where the clamp does nothing and 0 elsewhere. `scale` and `zero_point` get none.
    """
    primitive, operands = per_tensor(input, scale, zero_point, quant_min, quant_max)
    return primitive(*operands)


@public
def fake_quantize_per_channel_affine(
    input: Tensor, scale: Tensor, zero_point: Tensor, axis: int, quant_min: int, quant_max: int
) -> Tensor:
    """Return `fake_quantize_per_tensor_affine` with a scale and a zero point for each position along `axis`."""
    primitive, operands = per_channel(input, scale, zero_point, axis, quant_min, quant_max)
    return primitive(*operands)


def per_tensor(
    x: Tensor, scale: float | Tensor, zero_point: int | Tensor, low: int, high: int
) -> tuple[FakeQuantize, Sequence[Tensor]]:
    """Return the primitive and the operands of `fake_quantize_per_tensor_affine`."""
    low, high = _checked(x, low, high)
    if isinstance(scale, Tensor):
        verify_scales(scale := _single("scale", scale.detach()))
    else:
        scale = literal(as_scale(scale), float32)
    if isinstance(zero_point, Tensor):
        return FakeQuantize(low, high), (x, scale, trunc(_single("zero_point", zero_point.detach())))
    if not low <= as_int(zero_point, "zero_point") <= high:
        raise OperationError(f"zero_point {zero_point} is outside quant_min to quant_max, {low} to {high}")
    return FakeQuantize(low, high), (x, scale, literal(int(zero_point), float32))


def per_channel(
    x: Tensor, scale: Tensor, zero_point: Tensor, axis: int, low: int, high: int
) -> tuple[FakeQuantize, Sequence[Tensor]]:
    """Return the primitive and the operands of `fake_quantize_per_channel_affine`."""
    low, high = _checked(x, low, high)
    if scale.dtype not in (float32, dtypes.bfloat16):
        raise DTypeError(f"scale must be tenon.float32 or tenon.bfloat16, but is {scale.dtype}")
    if zero_point.dtype not in (dtypes.int32, float32, dtypes.float16):
        raise DTypeError(f"zero_point must be tenon.int32, tenon.float32 or tenon.float16, but is {zero_point.dtype}")
    is_fractional = zero_point.dtype.is_floating_point
    scale, zero_point = _channels(x, scale.detach(), zero_point.detach(), axis)
    verify_scales(scale)
    if not is_fractional:
        verify((zero_point >= low) & (zero_point <= high), f"each zero_point must lie from {low} to {high}")
    return FakeQuantize(low, high, is_fractional), (x, scale, zero_point)


def learnable(
    x: Tensor, scale: Tensor, zero_point: Tensor, axis: int | None, low: int, high: int, factor: float
) -> tuple[Learnable, Sequence[Tensor]]:
    """Return the primitive and the operands that learn the scale and zero point: per tensor, if `axis` is None."""
    primitive = Learnable(*_checked(x, low, high), False, float(factor), axis is None)
    if axis is None:
        return primitive, (x, _single("scale", scale), _single("zero_point", zero_point))
    return primitive, (x, *_channels(x, scale, zero_point, axis))


def _checked(x: Tensor, low: int, high: int) -> tuple[int, int]:
    if not x.dtype.is_floating_point:
        raise UnsupportedError(f"input must be floating-point, but is {x.dtype}")
    low, high = as_int(low, "quant_min"), as_int(high, "quant_max")
    if low > high:
        raise OperationError(f"quant_min {low} is greater than quant_max {high}")
    return low, high


def _single(name: str, x: Tensor) -> Tensor:
    if x.numel() != 1:
        raise ShapeError(f"{name} must have one element, but is {x._spec.shape}")
    return reshape(cast(x, float32), ())


def _channels(x: Tensor, scale: Tensor, zero_point: Tensor, axis: int) -> list[Tensor]:
    axis = check_channels(x, axis, scale=scale, zero_point=zero_point)
    return [along(cast(each, float32), axis, x.ndim) for each in (scale, zero_point)]
