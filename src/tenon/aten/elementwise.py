"""Arithmetic, comparisons and functions of one element."""

from __future__ import annotations

from tenon.aten.vocabulary import aten, same
from tenon.core.promotion import Number, Operand
from tenon.core.tensor import Tensor
from tenon.ops import arithmetic, comparison, gamma

same("mul", "multiply", "div", "divide", "true_divide", "floor_divide", "remainder", "fmod")
same("addcdiv", "addcmul", "lerp", "pow", "float_power", "float_power_", "copysign", "atan2")
same("clamp", "clamp_max", "clamp_min", "clip", "nan_to_num", "where", "isclose")
same("eq", "ne", "not_equal", "lt", "less", "le", "less_equal", "gt", "greater", "ge", "greater_equal")
same("bitwise_and", "bitwise_or", "bitwise_xor")
same("abs", "neg", "sign", "ceil", "floor", "round", "trunc", "frac", "reciprocal", "sqrt", "rsqrt")
same("exp", "expm1", "log", "log10", "log1p", "log2", "logit")
same("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh")
same("erf", "erfc", "erfinv", "lgamma", "digamma", "mvlgamma")

aten(name="__and__", in_place=True)(comparison.bitwise_and)
aten(name="__or__", in_place=True)(comparison.bitwise_or)
aten(name="__xor__", in_place=True)(comparison.bitwise_xor)
aten(name="__lshift__", in_place=True)(comparison.bitwise_left_shift)
aten(name="__rshift__", in_place=True)(comparison.bitwise_right_shift)
aten(name="polygamma", out=True)(gamma.polygamma)


@aten(in_place=True, out=True)
def add(input: Operand, other: Operand, alpha: Number = 1) -> Tensor:
    """Return `input + alpha * other`."""
    return arithmetic.add(input, other, alpha=alpha)


@aten(name="subtract", in_place=True, out=True)
@aten(in_place=True, out=True)
def sub(input: Operand, other: Operand, alpha: Number = 1) -> Tensor:
    """Return `input - alpha * other`."""
    return arithmetic.sub(input, other, alpha=alpha)


@aten()
def polygamma_(input: Tensor, n: int) -> Tensor:
    """Apply `polygamma` in place. Unlike the other forms, it takes the order last."""
    return input.polygamma_(n)


@aten()
def _s_where(condition: Tensor, input: Tensor, other: Tensor) -> Tensor:
    """Return `where(condition, input, other)`."""
    return comparison.where(condition, input, other)


@aten(exposed=True)
def _test_serialization_subcmul(input: Tensor, other: Operand, alpha: Number = 1) -> Tensor:
    """Return `input - alpha * other`, where `alpha` may be of a higher kind than the tensors."""
    return arithmetic.sub(input, arithmetic.mul(other, alpha))
