"""The stencils of pooling and resizing.

Coordinates are computed in the precision that PyTorch uses for them, since rounding decides which input is read.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from tenon.kernels.banded import Band
from tenon.prims.resampling import Stencil

_RADII = {"linear": 1, "cubic": 2, "lanczos": 3}


@dataclass(frozen=True)
class Boxes(Stencil):
    """Sums over windows of `taps` inputs, `stride` apart, the first of which starts `padding` before the input."""

    taps: int
    stride: int
    padding: int

    def band(self, dtype: np.dtype[Any]) -> Band:
        starts = np.arange(self.count) * self.stride - self.padding
        starts, stops = np.clip([starts, starts + self.taps], 0, self.size)
        return Band(starts, stops - starts)

    @property
    def is_identity(self) -> bool:
        return self.taps == self.stride == 1


@dataclass(frozen=True)
class Cover(Stencil):
    """Sums over the windows of adaptive pooling."""

    def band(self, dtype: np.dtype[Any]) -> Band:
        starts, stops = self.bounds(np.arange(self.count))
        return Band(starts, stops - starts)

    def bounds(self, window: Any) -> tuple[Any, Any]:
        """Return where the windows with the numbers in an array or a tensor start and stop."""
        count = self.count or 1
        return window * self.size // count, ((window + 1) * self.size + (count - 1)) // count


@dataclass(frozen=True)
class Nearest(Stencil):
    """The input under each output's left edge, or under its centre. `scale` stands in for `count / size`."""

    scale: float | None
    is_centred: bool

    def band(self, dtype: np.dtype[Any]) -> Band:
        step = _step(self, self.scale, np.float32)
        places = (np.arange(self.count, dtype=np.float32) + 0.5 * self.is_centred) * step
        return Band(np.minimum(places.astype(np.int64), self.size - 1), np.ones(self.count, np.int64))

    @property
    def is_identity(self) -> bool:
        return self.size == self.count and self.scale in (None, 1)


@dataclass(frozen=True)
class Filtered(Stencil):
    """Interpolation with a "linear", "cubic" or "lanczos" filter. `scale` stands in for `count / size`.

    Past the edge the last input repeats. If it `antialiases`, the filter widens with the step, and is cut off there.
    """

    scale: float | None
    filter: str
    aligns_corners: bool
    antialiases: bool
    is_fixed_point: bool = False
    """Round the weights to 16 bits, as is usual for images of bytes."""

    def band(self, dtype: np.dtype[Any]) -> Band:
        real = np.float64 if self.is_fixed_point else dtype.type
        if not self.aligns_corners:
            step = _step(self, self.scale, real)
        else:
            step = real(self.size - 1) / real(self.count - 1) if self.count > 1 else real(0)
        outputs = np.arange(self.count, dtype=real)[:, None]
        band = self._widened(outputs, step) if self.antialiases else self._clamped(outputs, step)
        if not self.is_fixed_point:
            return band
        bits = max(bits for bits in range(23) if round(band.weights.max() * 2**bits) < 2**15)
        return band._replace(weights=np.trunc(band.weights * 2**bits + np.copysign(0.5, band.weights)) / 2**bits)

    @property
    def is_identity(self) -> bool:
        is_plain_cubic = self.filter == "cubic" and not (self.antialiases or self.is_fixed_point)
        return self.size == self.count and (self.scale in (None, 1) or not is_plain_cubic)

    def _clamped(self, outputs: np.ndarray, step: Any) -> Band:
        margin = 0.0 if self.aligns_corners else 0.5
        centres = ((outputs + margin) * np.float64(step) - margin).astype(outputs.dtype)  # Rounded only once.
        radius = _RADII[self.filter]
        centres = np.clip(centres, 0 if self.filter == "linear" else -1, self.size)
        places = np.minimum(np.floor(centres), self.size - 1) + np.arange(1 - radius, 1 + radius, dtype=centres.dtype)
        shares = self._response(np.abs(places - centres), sharpness=-0.75)
        places = np.clip(places, 0, self.size - 1).astype(np.int64)
        taps = places - places[:, :1]  # Those that fall past the edge all land on it.
        weights = np.stack([np.where(taps == tap, shares, 0).sum(1) for tap in range(2 * radius)], 1)
        return Band(places[:, 0], taps[:, -1] + 1, weights)

    def _widened(self, outputs: np.ndarray, step: Any) -> Band:
        centres, stretch = (outputs + 0.5) * step, max(step, 1)
        reach = _RADII[self.filter] * stretch
        starts, stops = (np.clip((centres + side + 0.5).astype(np.int64), 0, self.size) for side in (-reach, reach))
        places = starts + np.arange((stops - starts).max(initial=1))
        shares = self._response(np.abs((places - centres + 0.5) / stretch), sharpness=-0.5) * (places < stops)
        totals = shares.sum(1, keepdims=True)
        return Band(starts[:, 0], (stops - starts)[:, 0], shares / np.where(totals == 0, 1, totals))

    def _response(self, distance: np.ndarray, sharpness: float) -> np.ndarray:
        if self.filter == "linear":
            curve = 1 - distance
        elif self.filter == "lanczos":
            curve = np.sinc(distance) * np.sinc(distance / 3)
        else:
            near = ((sharpness + 2) * distance - (sharpness + 3)) * distance * distance + 1
            curve = np.where(distance < 1, near, sharpness * (distance - 1) * (distance - 2) ** 2)
        return np.where(distance < _RADII[self.filter], curve, 0)


def _step(stencil: Stencil, scale: float | None, real: Any) -> Any:
    """Return how many inputs lie between two outputs."""
    return real(1 / scale) if scale and scale > 0 else real(stencil.size) / real(stencil.count)
