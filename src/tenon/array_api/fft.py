"""The standard's Fourier transform extension."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tenon.array_api.array import standard
from tenon.array_api.data_types import floating
from tenon.core.device import Device
from tenon.core.dtypes import DType, float64
from tenon.core.tensor import Tensor
from tenon.ops.registry import OPERATORS

__all__ = [
    "fft", "fftfreq", "fftn", "fftshift", "hfft", "ifft", "ifftn", "ifftshift", "ihfft", "irfft", "irfftn", "rfft",
    "rfftfreq", "rfftn",
]  # fmt: skip

_Function = Callable[..., Any]


def _along_one(transform: _Function) -> _Function:
    def body(x: Tensor, /, *, n: int | None = None, axis: int = -1, norm: str = "backward") -> Tensor:
        return transform(floating(x), n, axis, norm)

    return body


def _along_several(transform: _Function) -> _Function:
    def body(
        x: Tensor, /, *, s: Sequence[int] | None = None, axes: Sequence[int] | None = None, norm: str = "backward"
    ) -> Tensor:
        return transform(floating(x), s, axes, norm)

    return body


def _frequencies(function: _Function) -> _Function:
    def body(n: int, /, *, d: float = 1.0, dtype: DType | None = None, device: Device | None = None) -> Tensor:
        return function(n, d, dtype=dtype or float64)

    return body


def _shift(function: _Function) -> _Function:
    def body(x: Tensor, /, *, axes: int | Sequence[int] | None = None) -> Tensor:
        return function(x, axes)

    return body


def _adapted(adapt: Callable[[_Function], _Function], names: str) -> list[_Function]:
    functions = []
    for name in names.split():
        body = adapt(OPERATORS[f"fft.{name}"].function)
        body.__doc__ = f"Return `tenon.fft.{name}`, under the standard's names for its arguments."
        functions.append(standard(body, name))
    return functions


fft, ifft, rfft, irfft, hfft, ihfft = _adapted(_along_one, "fft ifft rfft irfft hfft ihfft")
fftn, ifftn, rfftn, irfftn = _adapted(_along_several, "fftn ifftn rfftn irfftn")
fftfreq, rfftfreq = _adapted(_frequencies, "fftfreq rfftfreq")
fftshift, ifftshift = _adapted(_shift, "fftshift ifftshift")
