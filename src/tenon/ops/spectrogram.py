"""The short-time Fourier transform and its inverse."""

from __future__ import annotations

from tenon.core.dims import require, taken
from tenon.core.dtypes import DType, real_of
from tenon.core.errors import DTypeError, OperationError, ShapeError
from tenon.core.tensor import Tensor
from tenon.ops import fourier
from tenon.ops.arguments import as_int, owned
from tenon.ops.complex import view_as_real
from tenon.ops.padding import pad
from tenon.ops.registry import operator
from tenon.prims.creation import full
from tenon.prims.fourier import CheckEnvelope
from tenon.prims.strided import OverlapAdd, Slide
from tenon.prims.views import Slice, expand, reshape, transposed


@operator(out=False)
def stft(
    input: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    pad_mode: str = "reflect",
    normalized: bool = False,
    onesided: bool | None = None,
    return_complex: bool | None = None,
    align_to_window: bool | None = None,
) -> Tensor:
    """Return the `([batch,] frequencies, frames)` spectra of frames of `n_fft` samples, `hop_length` apart.

    `window`, of `win_length` samples, multiplies the middle of each frame. `center` first pads by half a frame at each
    end; without it, `align_to_window` pads so that the first window starts with the signal. `normalized` divides by
    `sqrt(n_fft)`. A real signal is `onesided` by default, and must say whether to `return_complex` numbers or pairs.
    """
    if input.ndim not in (1, 2):
        raise ShapeError(f"input must be (batch, time) or (time,), but is {input._spec.shape}")
    if not (input.dtype.is_floating_point or input.dtype.is_complex):
        raise DTypeError(f"input must be floating-point or complex, but is {input.dtype}")
    if center and align_to_window is not None:
        raise OperationError("align_to_window needs center=False")
    hop, margin, window = _framing(n_fft, hop_length, win_length, window, input.dtype)
    is_complex = input.dtype.is_complex or window.dtype.is_complex
    if return_complex is None and not is_complex:
        raise OperationError("a real input needs return_complex=True, or False for pairs of real numbers")
    if onesided and is_complex:
        raise OperationError("the spectrum of a complex input or window cannot be onesided")
    if center:
        signals = pad(reshape(input, (1, *input.shape)), (n_fft // 2, n_fft // 2), pad_mode)
        input = reshape(signals, signals.shape[1:])
    require(input.shape[-1] >= n_fft, lambda: f"n_fft is {n_fft}, but the signal has only {input.shape[-1]} samples")
    if align_to_window:
        input = pad(input, (margin, margin))
    frames = Slide(input.ndim - 1, n_fft, hop).cut(input) * window
    transform = fourier.fft if is_complex or onesided is False else fourier.rfft
    spectra = transposed(transform(frames, norm="ortho" if normalized else None))
    return owned(view_as_real(spectra) if return_complex is False else spectra)


@operator(out=False)
def istft(
    input: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    normalized: bool = False,
    onesided: bool | None = None,
    length: int | None = None,
    return_complex: bool = False,
) -> Tensor:
    """Return the signal whose `stft` with these settings is nearest to `input`, cut or padded to `length`.

    The windows must leave no sample out. The signal is real, unless `return_complex`.
    """
    if not input.dtype.is_complex:
        raise DTypeError(f"input must be complex, but is {input.dtype}")
    if input.ndim not in (2, 3) or input.numel() == 0:
        raise ShapeError(f"input must be ([batch,] frequencies, frames) and not empty, but is {input._spec.shape}")
    hop, _, window = _framing(n_fft, hop_length, win_length, window, input.dtype)
    if hop > (win_length or n_fft):
        raise OperationError(f"hop_length {hop} is longer than the window")
    *batch, frequencies, count = input.shape
    onesided = frequencies != n_fft if onesided is None else onesided
    needed = n_fft // 2 + 1 if onesided else n_fft
    require(frequencies == needed, lambda: f"n_fft {n_fft} gives {needed} frequencies, but input has {frequencies}")
    if onesided if return_complex else window.dtype.is_complex:
        raise OperationError("a complex window needs return_complex=True, which needs an input that is not onesided")
    transform = fourier.ifft if return_complex else fourier.irfft
    frames = transform(transposed(input), n_fft, norm="ortho" if normalized else None) * window

    total, start = n_fft + hop * (count - 1), n_fft // 2 if center else 0
    kept = total - 2 * start if length is None else as_int(length, "length")
    if taken(kept > total - start):
        kept = total - start
    require(kept >= 1, lambda: f"the signal would have {kept} samples")
    signal = OverlapAdd(Slide(len(batch), n_fft, hop), (*batch, total))(frames)
    envelope = OverlapAdd(Slide(0, n_fft, hop), (total,))(expand(window * window, (count, n_fft)))
    signal = Slice(len(batch), start, kept).cut(signal) / CheckEnvelope()(Slice(0, start, kept).cut(envelope))
    return signal if length in (None, kept) else pad(signal, (0, length - kept))


def _framing(
    n_fft: int, hop_length: int | None, win_length: int | None, window: Tensor | None, dtype: DType
) -> tuple[int, int, Tensor]:
    """Return the hop, the number of zeros before the window, and the window padded to `n_fft`."""
    n_fft = as_int(n_fft, "n_fft")
    hop = n_fft // 4 if hop_length is None else as_int(hop_length, "hop_length")
    width = n_fft if win_length is None else as_int(win_length, "win_length")
    if hop < 1 or not 1 <= width <= n_fft:
        raise OperationError(f"hop_length {hop} must be positive, and win_length {width} from 1 to n_fft {n_fft}")
    if window is None:
        window = full((width,), 1, real_of(dtype))
    if window.shape != (width,):
        raise ShapeError(f"window must have win_length {width} elements, but is {window._spec.shape}")
    margin = (n_fft - width) // 2
    return hop, margin, window if width == n_fft else pad(window, (margin, n_fft - width - margin))
