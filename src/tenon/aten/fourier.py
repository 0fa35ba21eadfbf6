"""Fourier transforms and window functions. `fft`, `ifft`, `rfft` and `irfft` are the old forms, on pairs of reals."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenon.aten.vocabulary import aten, same
from tenon.core.errors import DTypeError, OperationError, ShapeError
from tenon.core.tensor import Tensor
from tenon.ops import fourier, spectrogram
from tenon.ops.complex import view_as_complex, view_as_real
from tenon.prims.creation import copy

same(*(f"fft_{kind}fft{rank}" for kind in ("", "i", "r", "ir", "h", "ih") for rank in ("", "2", "n")))
same("fft_fftfreq", "fft_rfftfreq", "fft_fftshift", "fft_ifftshift", "istft")
same("bartlett_window", "blackman_window", "hamming_window", "hann_window", "kaiser_window")


@aten()
def stft(
    self: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    *options: Any,
    **named: Any,
) -> Tensor:
    """Return `tenon.stft`. Only the overload that names `center` or `pad_mode` pads the signal by default."""
    is_centring = {"center", "pad_mode"} & named.keys() or any(isinstance(option, str) for option in options)
    padding = () if is_centring else (False, "constant")
    return spectrogram.stft(self, n_fft, hop_length, win_length, window, *padding, *options, **named)


@aten(out=True, exposed=True)
def _fft_c2c(self: Tensor, dim: Sequence[int], normalization: int, forward: bool) -> Tensor:
    """Return the transform of a complex signal of size `n`, divided by `n ** (normalization / 2)`."""
    transform = fourier.fftn if forward else fourier.ifftn
    return transform(_complex(self), None, dim, _norm(normalization, forward))


@aten(out=True, exposed=True)
def _fft_r2c(self: Tensor, dim: Sequence[int], normalization: int, onesided: bool) -> Tensor:
    """Return the transform of a real signal, scaled as by `_fft_c2c`."""
    if not self.dtype.is_floating_point:
        raise DTypeError(f"input must be floating-point, but is {self.dtype}")
    return (fourier.rfftn if onesided else fourier.fftn)(self, None, dim, _norm(normalization, True))


@aten(out=True, exposed=True)
def _fft_c2r(self: Tensor, dim: Sequence[int], normalization: int, last_dim_size: int) -> Tensor:
    """Return the real signal of a half spectrum, scaled as by `_fft_c2c`."""
    return fourier.irfftn(_complex(self), [*[-1] * (len(dim) - 1), last_dim_size], dim, _norm(normalization, False))


@aten()
def fft(self: Tensor, signal_ndim: int, normalized: bool = False) -> Tensor:
    """Return the transform of the last `signal_ndim` dimensions of complex numbers that are held as pairs."""
    x = view_as_complex(copy(self))
    return view_as_real(fourier.fftn(x, None, *_settings(x, signal_ndim, normalized)))


@aten()
def ifft(self: Tensor, signal_ndim: int, normalized: bool = False) -> Tensor:
    """Return the inverse of `fft`."""
    x = view_as_complex(copy(self))
    return view_as_real(fourier.ifftn(x, None, *_settings(x, signal_ndim, normalized)))


@aten()
def rfft(self: Tensor, signal_ndim: int, normalized: bool = False, onesided: bool = True) -> Tensor:
    """Return the transform of the last `signal_ndim` dimensions of a real signal, as pairs."""
    axes, _ = _settings(self, signal_ndim, normalized)
    return view_as_real(_fft_r2c(self, axes, int(normalized), onesided))


@aten()
def irfft(
    self: Tensor, signal_ndim: int, normalized: bool = False, onesided: bool = True, signal_sizes: Sequence[int] = ()
) -> Tensor:
    """Return the inverse of `rfft`. Without `signal_sizes`, a `onesided` spectrum gives a signal of odd length."""
    x = view_as_complex(copy(self))
    settings, (*leading, last) = _settings(x, signal_ndim, normalized), x.shape[-signal_ndim:]
    choices = [(*leading, size) for size in ((2 * last - 1, 2 * last - 2) if onesided else (last,))]
    if signal_sizes and tuple(signal_sizes) not in choices:
        raise ShapeError(f"signal_sizes must be {' or '.join(map(str, choices))}, but is {signal_sizes}")
    return fourier.irfftn(x, signal_sizes or choices[0], *settings)


def _complex(x: Tensor) -> Tensor:
    if not x.dtype.is_complex:
        raise DTypeError(f"input must be complex, but is {x.dtype}")
    return x


def _norm(normalization: int, forward: bool) -> str:
    if normalization not in range(3):
        raise OperationError(f"normalization must be 0, 1 or 2, but got {normalization}")
    return ("backward", "ortho", "forward")[normalization if forward else 2 - normalization]


def _settings(x: Tensor, signal_ndim: int, normalized: bool) -> tuple[list[int], str | None]:
    if not 1 <= signal_ndim <= min(x.ndim, 3):
        raise ShapeError(f"signal_ndim must be 1, 2 or 3, and at most the signal's {x.ndim}, but got {signal_ndim}")
    return list(range(-signal_ndim, 0)), "ortho" if normalized else None
