"""Window functions, which taper the frames of a signal."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Unpack

import numpy as np

from tenon.core.dtypes import DType
from tenon.core.errors import DTypeError
from tenon.core.spec import Spec
from tenon.core.tensor import Tensor
from tenon.ops.arguments import Placement, as_dtype, as_int, as_shape, placed
from tenon.ops.registry import operator
from tenon.prims.tabulated import Tabulated


@operator(method=False, out=False)
def hann_window(
    window_length: int,
    periodic: bool = True,
    *,
    dtype: DType | None = None,
    **placement: Unpack[Placement],
) -> Tensor:
    """Return the window `0.5 - 0.5 cos(2 pi n / N)`.

    `N` is `window_length` if the window is `periodic`, as `stft` wants it, and one less if it is symmetric.
    """
    return placed(_window(window_length, periodic, dtype, _cosines, 0.5, -0.5), **placement)


@operator(method=False, out=False)
def hamming_window(
    window_length: int,
    periodic: bool = True,
    alpha: float = 0.54,
    beta: float = 0.46,
    *,
    dtype: DType | None = None,
    **placement: Unpack[Placement],
) -> Tensor:
    """Return the window `alpha - beta cos(2 pi n / N)`, with `N` as in `hann_window`."""
    return placed(_window(window_length, periodic, dtype, _cosines, alpha, -beta), **placement)


@operator(method=False, out=False)
def blackman_window(
    window_length: int,
    periodic: bool = True,
    *,
    dtype: DType | None = None,
    **placement: Unpack[Placement],
) -> Tensor:
    """Return the window `0.42 - 0.5 cos(2 pi n / N) + 0.08 cos(4 pi n / N)`, with `N` as in `hann_window`."""
    return placed(_window(window_length, periodic, dtype, _cosines, 0.42, -0.5, 0.08), **placement)


@operator(method=False, out=False)
def bartlett_window(
    window_length: int,
    periodic: bool = True,
    *,
    dtype: DType | None = None,
    **placement: Unpack[Placement],
) -> Tensor:
    """Return the triangular window `1 - |2 n / N - 1|`, with `N` as in `hann_window`."""
    return placed(_window(window_length, periodic, dtype, _triangle), **placement)


@operator(method=False, out=False)
def kaiser_window(
    window_length: int,
    periodic: bool = True,
    beta: float = 12.0,
    *,
    dtype: DType | None = None,
    **placement: Unpack[Placement],
) -> Tensor:
    """Return the window `i0(beta sqrt(1 - (2 n / N - 1) ** 2)) / i0(beta)`, with `N` as in `hann_window`."""
    return placed(_window(window_length, periodic, dtype, _bessel, beta), **placement)


def _window(length: int, periodic: bool, dtype: DType | None, *curve: Any) -> Tensor:
    spec = Spec(as_shape([as_int(length, "window_length")]), as_dtype(dtype))
    if not spec.dtype.is_floating_point:
        raise DTypeError(f"dtype must be floating-point, but is {spec.dtype}")
    return Tabulated(spec, _sampled, (*spec.shape, periodic, *curve))()


def _sampled(length: int, periodic: bool, curve: Callable[..., np.ndarray], *settings: float) -> np.ndarray:
    return np.ones(1) if length == 1 else curve(np.arange(length) / (length - 1 + periodic), *settings)


def _cosines(phase: np.ndarray, *weights: float) -> np.ndarray:
    return np.sum([weight * np.cos(2 * np.pi * order * phase) for order, weight in enumerate(weights)], 0)


def _triangle(phase: np.ndarray) -> np.ndarray:
    return 1 - np.abs(2 * phase - 1)


def _bessel(phase: np.ndarray, beta: float) -> np.ndarray:
    return np.i0(beta * np.sqrt(1 - (2 * phase - 1) ** 2)) / np.i0(beta)
