"""Discrete Fourier transforms, by SciPy. Each divides by `n ** (scaling / 2)`, where `n` is the signal's size."""

from __future__ import annotations

from typing import Any

import numpy as np

from tenon.codegen.target import current_target
from tenon.codegen.threads import get_num_threads
from tenon.core import dtypes
from tenon.core.dims import Dim
from tenon.core.dispatch import Call, Gradients, Primitive
from tenon.core.errors import OperationError
from tenon.core.settings import with_settings
from tenon.core.spec import Spec
from tenon.core.tensor import Tensor
from tenon.prims.arithmetic import where
from tenon.prims.creation import positions
from tenon.prims.pointwise import cast

_SMALLEST_THREADED = 1 << 16
_LEAST_ENVELOPE = 1e-11


@with_settings
class Fourier(Primitive):
    """The transform of a real or complex signal along `axes`, with `exp(+i ...)` if it `is_inverse`."""

    axes: tuple[int, ...]
    scaling: int
    is_inverse: bool

    def shape(self, x: Spec) -> Spec:
        return Spec(x.shape, dtypes.complex_of(x.dtype))

    def reference(self, x: np.ndarray) -> np.ndarray:
        return _transform("ifftn" if self.is_inverse else "fftn", x, self.axes, self.scaling)

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        return (cast(Fourier(self.axes, self.scaling, not self.is_inverse)(grad), call.inputs[0].dtype),)


@with_settings
class HalfSpectrum(Primitive):
    """The transform of a real signal, without the negative frequencies along the last of `axes`."""

    axes: tuple[int, ...]
    scaling: int

    def shape(self, x: Spec) -> Spec:
        return _resized(x, self.axes[-1], x.shape[self.axes[-1]] // 2 + 1, dtypes.complex_of(x.dtype))

    def reference(self, x: np.ndarray) -> np.ndarray:
        return _transform("rfftn", x, self.axes, self.scaling)

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        signal = RealSignal(self.axes, self.scaling, call.inputs[0].shape[self.axes[-1]])
        return (signal(grad * signal.mirrored(grad, 0.5)),)


@with_settings
class RealSignal(Primitive):
    """The inverse transform of a half spectrum: a real signal with `size` elements along the last of `axes`."""

    axes: tuple[int, ...]
    scaling: int
    size: Dim

    def shape(self, x: Spec) -> Spec:
        return _resized(x, self.axes[-1], self.size, dtypes.real_of(x.dtype))

    def reference(self, x: np.ndarray) -> np.ndarray:
        sizes = [*(x.shape[axis] for axis in self.axes[:-1]), self.size]
        return _transform("irfftn", x, self.axes, self.scaling, sizes)

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        spectrum = HalfSpectrum(self.axes, self.scaling)(grad)
        return (spectrum * self.mirrored(spectrum, 2.0),)

    def mirrored(self, spectrum: Tensor, factor: float) -> Tensor:
        """Return `factor` for each frequency that also stands for its negative, and 1 for the others."""
        frequency = positions(spectrum.shape, self.axes[-1])
        return cast(where((frequency == 0) | (2 * frequency == self.size), 1.0, factor), spectrum.dtype)


@with_settings
class CheckEnvelope(Primitive):
    """The sum of overlapping squared windows, once it is known to vanish nowhere."""

    def shape(self, envelope: Spec) -> Spec:
        return envelope

    def reference(self, envelope: np.ndarray) -> np.ndarray:
        if (np.abs(envelope) < _LEAST_ENVELOPE).any():
            raise OperationError("the windows leave a gap, so the signal cannot be recovered; use a shorter hop_length")
        return envelope.copy()

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        return (grad,)


def _resized(x: Spec, axis: int, size: Dim, dtype: dtypes.DType) -> Spec:
    return Spec((*x.shape[:axis], size, *x.shape[axis + 1 :]), dtype)


def _transform(name: str, x: np.ndarray, axes: tuple[int, ...], scaling: int, sizes: Any = None) -> np.ndarray:
    import scipy.fft  # Slow to import, so only on first use.

    norm = ("backward", "ortho", "forward")[2 - scaling if name.startswith("i") else scaling]
    # Threads change which lines share a vector. That keeps the bits only where SciPy fuses no multiply-adds.
    is_threaded = x.size >= _SMALLEST_THREADED and current_target().architecture == "x86_64"
    return getattr(scipy.fft, name)(x, sizes, axes, norm, workers=get_num_threads() if is_threaded else 1)
