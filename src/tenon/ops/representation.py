"""Operators on how floating-point numbers are stored: signs, exponents, neighbours, infinities and NaN."""

from __future__ import annotations

import math
from typing import NamedTuple

from tenon.core.dtypes import Kind
from tenon.core.errors import UnsupportedError
from tenon.core.limits import finfo
from tenon.core.promotion import Operand
from tenon.core.tensor import Tensor
from tenon.ops.arguments import owned
from tenon.ops.arithmetic import as_tensors, floating_pair
from tenon.ops.complex import view_as_real
from tenon.ops.registry import operator
from tenon.ops.unary import floating
from tenon.prims import representation, transcendental
from tenon.prims.arithmetic import binary, where, widen
from tenon.prims.creation import copy
from tenon.prims.one_pass import in_one_pass
from tenon.prims.pointwise import cast
from tenon.prims.reinterpret import Reinterpret


class MantissaAndExponent(NamedTuple):
    """The result of `frexp`."""

    mantissa: Tensor
    exponent: Tensor


@operator(out="exact")
def signbit(input: Tensor) -> Tensor:
    """Return where the sign bit is set, which it is for -0.0."""
    return representation.signbit(floating(input))


@operator(in_place=True)
def copysign(input: Tensor, other: Operand) -> Tensor:
    """Return the magnitude of `input` with the sign bit of `other`."""
    return representation.copysign(*floating_pair(input, other))


@operator(in_place=True)
def nextafter(input: Tensor, other: Tensor) -> Tensor:
    """Return the floating-point number next to `input` in the direction of `other`."""
    return binary(representation.nextafter, *as_tensors(input, other))


@operator(in_place=True)
def ldexp(input: Tensor, other: Tensor) -> Tensor:
    """Return `input * 2 ** other`."""
    if input.dtype.is_floating_point and other.dtype._kind < Kind.FLOAT:
        x = widen(input)
        return cast(representation.ldexp(x, cast(other, x.dtype)), input.dtype)
    x, exponent = floating_pair(input, other)
    return x * transcendental.exp2(exponent)


@operator(out="exact")
def frexp(input: Tensor) -> MantissaAndExponent:
    """Return mantissas, of a magnitude in `[0.5, 1)`, and the int32 exponents from which `ldexp` rebuilds `input`."""
    x = widen(input)
    return MantissaAndExponent(cast(representation.mantissa(x), input.dtype), representation.exponent(x))


@operator(out="exact")
def isposinf(input: Tensor) -> Tensor:
    """Return where the element is infinity."""
    return _real(input) == math.inf


@operator(out="exact")
def isneginf(input: Tensor) -> Tensor:
    """Return where the element is minus infinity."""
    return _real(input) == -math.inf


@operator(in_place=True, out="exact")
def nan_to_num(
    input: Tensor, nan: float | None = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Tensor:
    """Replace NaN and the infinities: by default with 0, and with the dtype's largest and lowest numbers.

    The two parts of a complex number are treated separately.
    """
    dtype = input.dtype
    if dtype._kind < Kind.FLOAT:
        return copy(input)
    if dtype.is_complex:
        return owned(Reinterpret(dtype).cut(nan_to_num(view_as_real(input), nan, posinf, neginf)))
    limits = finfo(dtype)
    choices = zip((nan, posinf, neginf), (0.0, limits.max, limits.min), strict=True)
    return in_one_pass(_replaced, input, *(cast(usual if given is None else given, dtype) for given, usual in choices))


def _replaced(x: Tensor, nan: Tensor, posinf: Tensor, neginf: Tensor) -> Tensor:
    return where(x != x, nan, where(x == math.inf, posinf, where(x == -math.inf, neginf, x)))


def _real(x: Tensor) -> Tensor:
    if x.dtype.is_complex:
        raise UnsupportedError(f"not defined for {x.dtype}")
    return floating(x)
