"""The operators of `tenon.fft`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias, Unpack

import numpy as np

from tenon.core import dtypes
from tenon.core.dims import Dim, Shape, require, taken
from tenon.core.dtypes import DType
from tenon.core.errors import DTypeError, OperationError, RangeError, ShapeError
from tenon.core.spec import Spec
from tenon.core.tensor import Tensor
from tenon.ops.arguments import Axes, Placement, as_axes, as_dtype, as_ints, as_shape, placed
from tenon.ops.rearranging import constant_pad_nd
from tenon.ops.registry import operator
from tenon.prims.arithmetic import inexact
from tenon.prims.creation import copy
from tenon.prims.fourier import Fourier, HalfSpectrum, RealSignal
from tenon.prims.pointwise import cast, conjugate
from tenon.prims.tabulated import Tabulated
from tenon.prims.views import Concat, Slice, split

_Sizes: TypeAlias = Sequence[int] | None

_SCALINGS = {None: 0, "backward": 0, "ortho": 1, "forward": 2}


@operator(name="fft.fft")
def fft(input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None) -> Tensor:
    """Return the discrete Fourier transform along `dim`, of the input cut or padded with zeros to `n` elements.

    `norm` says which direction divides by `n`: `"backward"`, the default, or `"forward"`. With `"ortho"` both divide
    by its root.
    """
    return _complex(input, _one(n), [dim], norm, is_inverse=False)


@operator(name="fft.ifft")
def ifft(input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None) -> Tensor:
    """Return the inverse of `fft`."""
    return _complex(input, _one(n), [dim], norm, is_inverse=True)


@operator(name="fft.rfft")
def rfft(input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None) -> Tensor:
    """Return the `n // 2 + 1` non-negative frequencies of the `fft` of a real signal."""
    return _from_real(input, _one(n), [dim], norm, is_inverse=False)


@operator(name="fft.irfft")
def irfft(input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None) -> Tensor:
    """Return the real signal of `n` elements whose `rfft` is `input`. By default `n` is even."""
    return _to_real(input, _one(n), [dim], norm, is_inverse=True)


@operator(name="fft.hfft")
def hfft(input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None) -> Tensor:
    """Return the real `fft`, with `n` elements, of a Hermitian signal whose first half is `input`."""
    return _to_real(input, _one(n), [dim], norm, is_inverse=False)


@operator(name="fft.ihfft")
def ihfft(input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None) -> Tensor:
    """Return the inverse of `hfft`: the first half of the `ifft` of a real spectrum."""
    return _from_real(input, _one(n), [dim], norm, is_inverse=True)


@operator(name="fft.fft2")
def fft2(input: Tensor, s: _Sizes = None, dim: Axes = (-2, -1), norm: str | None = None) -> Tensor:
    """Return `fft` over the last two dimensions, or over `dim`, at the sizes `s`. A size of -1 is the input's."""
    return _complex(input, s, dim, norm, is_inverse=False)


@operator(name="fft.ifft2")
def ifft2(input: Tensor, s: _Sizes = None, dim: Axes = (-2, -1), norm: str | None = None) -> Tensor:
    """Return `ifft` over the last two dimensions, or over `dim`, at the sizes `s`. A size of -1 is the input's."""
    return _complex(input, s, dim, norm, is_inverse=True)


@operator(name="fft.rfft2")
def rfft2(input: Tensor, s: _Sizes = None, dim: Axes = (-2, -1), norm: str | None = None) -> Tensor:
    """Return `rfft` over the last two dimensions, or over `dim`, at the sizes `s`. The last is halved."""
    return _from_real(input, s, dim, norm, is_inverse=False)


@operator(name="fft.irfft2")
def irfft2(input: Tensor, s: _Sizes = None, dim: Axes = (-2, -1), norm: str | None = None) -> Tensor:
    """Return `irfft` over the last two dimensions, or over `dim`, at the sizes `s`. The last is halved."""
    return _to_real(input, s, dim, norm, is_inverse=True)


@operator(name="fft.hfft2")
def hfft2(input: Tensor, s: _Sizes = None, dim: Axes = (-2, -1), norm: str | None = None) -> Tensor:
    """Return `hfft` over the last two dimensions, or over `dim`, at the sizes `s`. The last is halved."""
    return _to_real(input, s, dim, norm, is_inverse=False)


@operator(name="fft.ihfft2")
def ihfft2(input: Tensor, s: _Sizes = None, dim: Axes = (-2, -1), norm: str | None = None) -> Tensor:
    """Return `ihfft` over the last two dimensions, or over `dim`, at the sizes `s`. The last is halved."""
    return _from_real(input, s, dim, norm, is_inverse=True)


@operator(name="fft.fftn")
def fftn(input: Tensor, s: _Sizes = None, dim: Axes = None, norm: str | None = None) -> Tensor:
    """Return `fft` over all dimensions, or over `dim`, at the sizes `s`. A size of -1 is the input's."""
    return _complex(input, s, dim, norm, is_inverse=False)


@operator(name="fft.ifftn")
def ifftn(input: Tensor, s: _Sizes = None, dim: Axes = None, norm: str | None = None) -> Tensor:
    """Return `ifft` over all dimensions, or over `dim`, at the sizes `s`. A size of -1 is the input's."""
    return _complex(input, s, dim, norm, is_inverse=True)


@operator(name="fft.rfftn")
def rfftn(input: Tensor, s: _Sizes = None, dim: Axes = None, norm: str | None = None) -> Tensor:
    """Return `rfft` over all dimensions, or over `dim`, at the sizes `s`. The last is halved."""
    return _from_real(input, s, dim, norm, is_inverse=False)


@operator(name="fft.irfftn")
def irfftn(input: Tensor, s: _Sizes = None, dim: Axes = None, norm: str | None = None) -> Tensor:
    """Return `irfft` over all dimensions, or over `dim`, at the sizes `s`. The last is halved."""
    return _to_real(input, s, dim, norm, is_inverse=True)


@operator(name="fft.hfftn")
def hfftn(input: Tensor, s: _Sizes = None, dim: Axes = None, norm: str | None = None) -> Tensor:
    """Return `hfft` over all dimensions, or over `dim`, at the sizes `s`. The last is halved."""
    return _to_real(input, s, dim, norm, is_inverse=False)


@operator(name="fft.ihfftn")
def ihfftn(input: Tensor, s: _Sizes = None, dim: Axes = None, norm: str | None = None) -> Tensor:
    """Return `ihfft` over all dimensions, or over `dim`, at the sizes `s`. The last is halved."""
    return _from_real(input, s, dim, norm, is_inverse=True)


@operator(name="fft.fftfreq")
def fftfreq(n: int, d: float = 1.0, *, dtype: DType | None = None, **placement: Unpack[Placement]) -> Tensor:
    """Return the frequency of each element of the `fft` of `n` samples that lie `d` apart."""
    return placed(_frequencies(n, n, d, dtype, is_signed=True), **placement)


@operator(name="fft.rfftfreq")
def rfftfreq(n: int, d: float = 1.0, *, dtype: DType | None = None, **placement: Unpack[Placement]) -> Tensor:
    """Return the frequency of each element of the `rfft` of `n` samples that lie `d` apart."""
    return placed(_frequencies(n // 2 + 1, n, d, dtype, is_signed=False), **placement)


@operator(name="fft.fftshift", out=False)
def fftshift(input: Tensor, dim: Axes = None) -> Tensor:
    """Move the zero frequency to the centre, along all dimensions or along `dim`."""
    return _shift(input, dim, rounding=1)


@operator(name="fft.ifftshift", out=False)
def ifftshift(input: Tensor, dim: Axes = None) -> Tensor:
    """Return the inverse of `fftshift`."""
    return _shift(input, dim, rounding=0)


def as_signal(input: Tensor) -> Tensor:
    """Return `input` in a dtype that can be transformed."""
    if input.dtype in dtypes.HALF_DTYPES:
        raise DTypeError(f"not defined for {input.dtype}; convert it with .float()")
    return cast(input, inexact(input.dtype))


def _one(n: int | None) -> _Sizes:
    if n == -1:  # Only the forms for several dimensions read that as the input's size.
        raise ShapeError("n must be positive, but got -1")
    return None if n is None else [n]


def _complex(input: Tensor, s: _Sizes, dim: Axes, norm: str | None, is_inverse: bool) -> Tensor:
    x, (axes, sizes), scaling = as_signal(input), _extent(input, s, dim), _scaling(norm, is_inverse)
    if not axes:
        return copy(cast(x, dtypes.complex_of(x.dtype)))
    return Fourier(axes, scaling, is_inverse)(_fitted(x, axes, sizes))


def _from_real(input: Tensor, s: _Sizes, dim: Axes, norm: str | None, is_inverse: bool) -> Tensor:
    if input.dtype.is_complex:
        raise DTypeError(f"input must be real, but is {input.dtype}")
    x, (axes, sizes) = as_signal(input), _extent(input, s, dim)
    require(axes, lambda: "there must be a dimension to transform")
    spectrum = HalfSpectrum(axes, _scaling(norm, is_inverse))(_fitted(x, axes, sizes))
    return conjugate(spectrum) if is_inverse else spectrum


def _to_real(input: Tensor, s: _Sizes, dim: Axes, norm: str | None, is_inverse: bool) -> Tensor:
    x, (axes, sizes) = as_signal(input), _extent(input, s, dim)
    require(axes, lambda: "there must be a dimension to transform")
    size = 2 * (sizes[-1] - 1) if s is None or as_ints([s], "s")[-1] == -1 else sizes[-1]
    require(size >= 1, lambda: f"the signal would be empty along dimension {axes[-1]}; pass its size")
    x = _fitted(x if is_inverse else conjugate(x), axes, (*sizes[:-1], size // 2 + 1))
    return RealSignal(axes, _scaling(norm, is_inverse), size)(cast(x, dtypes.complex_of(x.dtype)))


def _scaling(norm: str | None, is_inverse: bool) -> int:
    if norm not in _SCALINGS:
        raise OperationError(f"norm must be 'backward', 'ortho' or 'forward', but got {norm!r}")
    return 2 - _SCALINGS[norm] if is_inverse else _SCALINGS[norm]


def _extent(input: Tensor, s: _Sizes, dim: Axes) -> tuple[tuple[int, ...], Shape]:
    """Return the axes to transform, and the signal's size along each."""
    shape, axes = input._spec.shape, _axes(input, dim)
    sizes = (-1,) * len(axes) if s is None else as_ints([s], "s")
    if dim is None:
        axes = axes[max(len(axes) - len(sizes), 0) :]
    if len(sizes) != len(axes):
        raise ShapeError(f"s {s} must hold a size for each of the dimensions {axes}")
    sizes = tuple(shape[axis] if size == -1 else size for axis, size in zip(axes, sizes, strict=True))
    for size in sizes:
        require(size >= 1, lambda: f"the signal's sizes must be positive, but are {sizes}")
    return axes, sizes


def _axes(input: Tensor, dim: Axes) -> tuple[int, ...]:
    if not input.ndim and dim not in (None, (), []):
        raise RangeError("a 0-dim input has no dimension to transform")
    return as_axes(dim, input.ndim)


def _fitted(x: Tensor, axes: Sequence[int], sizes: Shape) -> Tensor:
    for axis, size in zip(axes, sizes, strict=True):
        if taken(size < x.shape[axis]):
            x = Slice(axis, 0, size).cut(x)
        elif size != x.shape[axis]:
            x = constant_pad_nd(x, (*(0, 0) * (x.ndim - 1 - axis), 0, size - x.shape[axis]))
    return x


def _frequencies(count: Dim, n: Dim, d: float, dtype: DType | None, is_signed: bool) -> Tensor:
    spec = Spec((count,), as_dtype(dtype))
    if inexact(spec.dtype) is not spec.dtype:
        raise DTypeError(f"dtype must be floating-point or complex, but is {spec.dtype}")
    as_shape([n])
    return Tabulated(spec, _cycles, (count, n, d, is_signed))()


def _cycles(count: int, n: int, d: float, is_signed: bool) -> np.ndarray:
    steps = np.arange(count)
    return np.where(is_signed & (2 * steps >= n), steps - n, steps) / (n * d)


def _shift(input: Tensor, dim: Axes, rounding: int) -> Tensor:
    axes = _axes(input, dim)
    require(axes, lambda: "there must be a dimension to shift")
    for axis in axes:
        size = input.shape[axis]
        first = (size + rounding) // 2
        input = Concat(axis)(*reversed(split(input, axis, (first, size - first))))
    return input
