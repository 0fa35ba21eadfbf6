"""Circular and hyperbolic functions, and angles. Integers are taken to the default float."""

from __future__ import annotations

import math

from tenon.core.errors import UnsupportedError
from tenon.core.tensor import Tensor
from tenon.ops.arithmetic import as_tensors, floating_pair
from tenon.ops.registry import operator
from tenon.ops.unary import floating
from tenon.prims import pointwise, transcendental
from tenon.prims.arithmetic import binary


@operator(in_place=True)
def sin(input: Tensor) -> Tensor:
    """Return the sine of each angle, in radians."""
    return pointwise.sin(floating(input))


@operator(in_place=True)
def cos(input: Tensor) -> Tensor:
    """Return the cosine of each angle, in radians."""
    return pointwise.cos(floating(input))


@operator(in_place=True)
def tan(input: Tensor) -> Tensor:
    """Return the tangent of each angle, in radians."""
    return transcendental.tan(floating(input))


@operator(in_place=True, aliases=["arcsin"])
def asin(input: Tensor) -> Tensor:
    """Return the angle whose sine is each element."""
    return transcendental.asin(floating(input))


@operator(in_place=True, aliases=["arccos"])
def acos(input: Tensor) -> Tensor:
    """Return the angle whose cosine is each element."""
    return transcendental.acos(floating(input))


@operator(in_place=True, aliases=["arctan"])
def atan(input: Tensor) -> Tensor:
    """Return the angle whose tangent is each element."""
    return transcendental.atan(floating(input))


@operator(in_place=True)
def sinh(input: Tensor) -> Tensor:
    """Return the hyperbolic sine of each element."""
    return transcendental.sinh(floating(input))


@operator(in_place=True)
def cosh(input: Tensor) -> Tensor:
    """Return the hyperbolic cosine of each element."""
    return transcendental.cosh(floating(input))


@operator(in_place=True)
def tanh(input: Tensor) -> Tensor:
    """Return the hyperbolic tangent of each element."""
    return pointwise.tanh(floating(input))


@operator(in_place=True, aliases=["arcsinh"])
def asinh(input: Tensor) -> Tensor:
    """Return the inverse hyperbolic sine of each element."""
    return transcendental.asinh(floating(input))


@operator(in_place=True, aliases=["arccosh"])
def acosh(input: Tensor) -> Tensor:
    """Return the inverse hyperbolic cosine of each element."""
    return transcendental.acosh(floating(input))


@operator(in_place=True, aliases=["arctanh"])
def atanh(input: Tensor) -> Tensor:
    """Return the inverse hyperbolic tangent of each element."""
    return transcendental.atanh(floating(input))


@operator(in_place=True)
def sinc(input: Tensor) -> Tensor:
    """Return `sin(pi * input) / (pi * input)`, which is 1 at 0."""
    return transcendental.sinc(floating(input))


@operator(in_place=True)
def deg2rad(input: Tensor) -> Tensor:
    """Convert angles from degrees to radians."""
    return _converted(input, math.pi / 180)


@operator(in_place=True)
def rad2deg(input: Tensor) -> Tensor:
    """Convert angles from radians to degrees."""
    return _converted(input, 180 / math.pi)


@operator(in_place=True, aliases=["arctan2"])
def atan2(input: Tensor, other: Tensor) -> Tensor:
    """Return the angle of the point whose y is `input` and whose x is `other`."""
    return transcendental.atan2(*floating_pair(*as_tensors(input, other)))


@operator(in_place=True)
def hypot(input: Tensor, other: Tensor) -> Tensor:
    """Return `sqrt(input ** 2 + other ** 2)`, without overflow in the squares."""
    return binary(transcendental.hypot, *as_tensors(input, other))


def _converted(angles: Tensor, factor: float) -> Tensor:
    if angles.dtype.is_complex:
        raise UnsupportedError(f"not defined for {angles.dtype}")
    return angles * factor
