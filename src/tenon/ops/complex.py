"""Complex numbers: making them, and taking them apart. A conjugate is always computed, never marked for later."""

from __future__ import annotations

import math
from collections.abc import Callable

from tenon.autograd.mutation import assign
from tenon.core import dtypes
from tenon.core.errors import DTypeError, UnsupportedError
from tenon.core.promotion import Operand
from tenon.core.tensor import Tensor
from tenon.ops.registry import operator
from tenon.ops.unary import floating, sign
from tenon.prims import pointwise, representation
from tenon.prims.arithmetic import where
from tenon.prims.reinterpret import reinterpret
from tenon.prims.views import Select

_PART_DTYPES = (dtypes.float32, dtypes.float64)


@operator(method=False, out="exact")
def complex(real: Tensor, imag: Tensor) -> Tensor:
    """Return `real + 1j * imag`, from two tensors that are both float32 or both float64."""
    _check_parts(real, imag)
    return representation.pair(real, imag)


@operator(method=False, out="exact")
def polar(abs: Tensor, angle: Tensor) -> Tensor:
    """Return `abs * exp(1j * angle)`, from two tensors that are both float32 or both float64."""
    _check_parts(abs, angle)
    return representation.pair(abs * pointwise.cos(angle), abs * pointwise.sin(angle))


@operator(method=False, out=False)
def view_as_real(input: Tensor) -> Tensor:
    """Return the view of a complex tensor with a new last dimension, which holds the real and imaginary parts."""
    if not input.dtype.is_complex:
        raise DTypeError(f"input must be complex, but is {input.dtype}")
    return reinterpret(input, dtypes.real_of(input.dtype))


@operator(method=False, out=False)
def view_as_complex(input: Tensor) -> Tensor:
    """Return the complex view of a tensor whose last dimension holds adjacent real and imaginary parts."""
    _check_parts(input)
    return reinterpret(input, dtypes.complex_of(input.dtype))


@operator(method=False, out=False)
def real(input: Tensor) -> Tensor:
    """Return the view of the real part of a complex tensor, or a real tensor itself."""
    return Select(input.ndim, 0).cut(view_as_real(input)) if input.dtype.is_complex else input


@operator(method=False, out=False)
def imag(input: Tensor) -> Tensor:
    """Return the view of the imaginary part of a complex tensor."""
    return Select(input.ndim, 1).cut(view_as_real(input))


@operator()
def angle(input: Tensor) -> Tensor:
    """Return the angle of each element from the positive real axis, in radians: for a real one, 0 or pi."""
    if input.dtype.is_complex:
        return representation.angle(input)
    x = floating(input)
    return where(x != x, math.nan, pointwise.unless(pointwise.sign(x) >= 0, pointwise.sign(x) * -math.pi))


@operator(in_place=True)
def sgn(input: Tensor) -> Tensor:
    """Return `input / abs(input)`, and 0 at 0: `sign`, extended to complex numbers."""
    return pointwise.unless(input == 0, pointwise.direction(input)) if input.dtype.is_complex else sign(input)


@operator(out=False)
def conj(input: Tensor) -> Tensor:
    """Return the complex conjugate, which for a real tensor is the tensor itself."""
    return pointwise.conjugate(input)


@operator(in_place=True)
def conj_physical(input: Tensor) -> Tensor:
    """Return `conj(input)`."""
    return conj(input)


@operator(out=False, aliases=["resolve_neg"])
def resolve_conj(input: Tensor) -> Tensor:
    """Return `input` itself, since no tensor has a conjugation or negation pending."""
    return input


@operator(out=False, aliases=["is_neg"])
def is_conj(input: Tensor) -> bool:
    """Return False, since no tensor has a conjugation or negation pending."""
    return False


@operator(out=False)
def isreal(input: Tensor) -> Tensor:
    """Return where the element has no imaginary part."""
    return imag(input) == 0 if input.dtype.is_complex else input.new_ones(input.shape, dtype=dtypes.bool_)


def _check_parts(*parts: Tensor) -> None:
    if parts[0].dtype not in _PART_DTYPES or parts[0].dtype is not parts[-1].dtype:
        given = " and ".join(str(part.dtype) for part in parts)
        raise UnsupportedError(f"the parts of a complex number are both float32 or both float64, but got {given}")


def _part_property(part: Callable[[Tensor], Tensor]) -> property:
    def write(input: Tensor, value: Operand) -> None:
        assign(part(input), pointwise.cast(value, dtypes.real_of(input.dtype)))

    return property(part, write)


for _part in (real, imag):
    setattr(Tensor, _part.__name__, _part_property(_part))
