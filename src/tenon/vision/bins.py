"""How a region of interest is cut into bins, and how much each row and column of the image counts towards a bin.

Every rule is separable: a pixel's weight is its row's share times its column's. Coordinates are computed in the
precision of the boxes, since rounding decides which pixels are read.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

_FAR = 1e9  # Beyond any image, and safe to turn into an integer.


@dataclass(frozen=True)
class Bins:
    """A rule for cutting regions, whose coordinates times `scale` are in pixels."""

    scale: float

    def shares(self, low: np.ndarray, high: np.ndarray, count: int, size: int) -> np.ndarray:
        """Return the `(regions, count, size)` weights along one axis, for regions that span `(regions, 1)` bounds."""
        raise NotImplementedError


@dataclass(frozen=True)
class WholePixels(Bins):
    """Each bin averages the pixels that it touches. The detectors that pool so differ in how they round a region."""

    rounding: Literal["closed", "open", "before scaling"]

    def shares(self, low: np.ndarray, high: np.ndarray, count: int, size: int) -> np.ndarray:
        """Return equal weights for the pixels of each bin."""
        edges = np.arange(count + 1, dtype=low.dtype)
        if self.rounding == "before scaling":
            start, stop = _round(low) * self.scale, (_round(high) + 1) * self.scale
            edges, start = edges * (np.maximum(stop - start, 0.1) / count) + start, 0
        else:
            start, stop = _round(low * self.scale), _round(high * self.scale) + (self.rounding == "closed")
            edges = edges * (np.maximum(stop - start, 1) / count)
        pixels = np.arange(size - (self.rounding == "open"))
        starts, stops = np.floor(edges[:, :-1]) + start, np.ceil(edges[:, 1:]) + start
        shares = np.zeros((*starts.shape, size), low.dtype)
        shares[..., : len(pixels)] = (starts[..., None] <= pixels) & (pixels < stops[..., None])
        return shares / np.maximum(shares.sum(-1, keepdims=True), 1)


@dataclass(frozen=True)
class Interpolated(Bins):
    """Each bin averages `samples` evenly spaced bilinear readings a side, or if that is not positive, one a pixel."""

    samples: int
    is_aligned: bool
    """Pixel centres lie at halves, and a region may be smaller than a pixel."""

    def shares(self, low: np.ndarray, high: np.ndarray, count: int, size: int) -> np.ndarray:
        """Return the summed weights of each bin's readings."""
        start, stop = (
            np.nan_to_num(x * self.scale - 0.5 * self.is_aligned, nan=-_FAR).clip(-_FAR, _FAR) for x in (low, high)
        )
        width = ((stop - start if self.is_aligned else np.maximum(stop - start, 1)) / count)[..., None]
        starts = start[..., None] + np.arange(count, dtype=low.dtype)[:, None] * width
        if self.samples > 0:
            samples, numbers = np.full_like(width, self.samples), np.arange(self.samples, dtype=low.dtype)
        else:
            # Readings are over half a pixel apart, so however large a region is, only so many fall on the image.
            samples = np.maximum(np.ceil(width), 0)
            skipped = np.where(width > 1, np.maximum(np.floor((-1 - starts) * samples / width) - 1, 0), 0)
            numbers = skipped + np.arange(min(samples.max(initial=0), 2 * size + 6), dtype=low.dtype)
        places = starts + (numbers + 0.5) * width / np.maximum(samples, 1)
        weights = ((numbers < samples) & (places >= -1) & (places <= size)) / np.maximum(samples, 1)
        before, fraction = np.divmod(places.clip(0, size - 1), 1)
        total = starts.size * size
        first = np.arange(0, total, size).reshape(starts.shape) + before.astype(np.int64)
        shares = np.bincount(first.ravel(), (weights * (1 - fraction)).ravel(), total + 1)
        shares += np.bincount(first.ravel() + 1, (weights * fraction).ravel(), total + 1)
        return shares[:total].reshape(len(low), count, size).astype(low.dtype)


def _round(x: np.ndarray) -> np.ndarray:
    """Halves go away from zero."""
    return np.trunc(x + np.copysign(0.5, x))
