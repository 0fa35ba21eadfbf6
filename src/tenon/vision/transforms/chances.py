"""Transforms that happen by chance, or change tones by a random amount."""

# ruff: noqa: D102

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from tenon.core.errors import ArgumentError
from tenon.data.randomness import draws
from tenon.vision.transforms import functional as F
from tenon.vision.transforms.fixed import Compose, Transform
from tenon.vision.transforms.support import Image, pair


class _Sometimes(Transform):
    def forward(self, img: Image) -> Image:
        return self._change(img) if draws.random() < self.p else img


class RandomHorizontalFlip(_Sometimes):
    """Exchanges left and right, with the chance `p`."""

    p: float = 0.5
    _change = staticmethod(F.hflip)


class RandomVerticalFlip(_Sometimes):
    """Turns upside down, with the chance `p`."""

    p: float = 0.5
    _change = staticmethod(F.vflip)


class RandomInvert(_Sometimes):
    """Takes the negative, with the chance `p`."""

    p: float = 0.5
    _change = staticmethod(F.invert)


class RandomAutocontrast(_Sometimes):
    """Stretches each channel to the full range, with the chance `p`."""

    p: float = 0.5
    _change = staticmethod(F.autocontrast)


class RandomEqualize(_Sometimes):
    """Flattens each channel's histogram, with the chance `p`."""

    p: float = 0.5
    _change = staticmethod(F.equalize)


class RandomGrayscale(_Sometimes):
    """Puts the luma in every channel, with the chance `p`."""

    p: float = 0.1

    def _change(self, img: Image) -> Image:
        return F.rgb_to_grayscale(img, F.get_image_num_channels(img))


class RandomPosterize(_Sometimes):
    """Keeps the highest `bits` of each byte, with the chance `p`."""

    bits: int
    p: float = 0.5

    def _change(self, img: Image) -> Image:
        return F.posterize(img, self.bits)


class RandomSolarize(_Sometimes):
    """Inverts the values from `threshold` upward, with the chance `p`."""

    threshold: float
    p: float = 0.5

    def _change(self, img: Image) -> Image:
        return F.solarize(img, self.threshold)


class RandomAdjustSharpness(_Sometimes):
    """Sharpens by a factor, with the chance `p`."""

    sharpness_factor: float
    p: float = 0.5

    def _change(self, img: Image) -> Image:
        return F.adjust_sharpness(img, self.sharpness_factor)


class RandomApply(_Sometimes):
    """Applies all of `transforms` with the chance `p`, and otherwise none."""

    transforms: Any
    p: float = 0.5

    def _change(self, img: Image) -> Image:
        return Compose(self.transforms)(img)


class RandomChoice(Transform):
    """Applies one of `transforms`, chosen evenly or by the weights `p`."""

    transforms: Any
    p: Sequence[float] | None = None

    def forward(self, *inputs: Any) -> Any:
        return draws.choices(self.transforms, self.p)[0](*inputs)


class RandomOrder(Transform):
    """Applies all of `transforms`, in a random order."""

    transforms: Any

    def forward(self, img: Image) -> Image:
        return Compose(draws.sample(list(self.transforms), len(self.transforms)))(img)


class ColorJitter(Transform):
    """Changes four qualities in a random order. Each setting is a pair of bounds, or the most to move either way."""

    brightness: Any = 0
    contrast: Any = 0
    saturation: Any = 0
    hue: Any = 0

    def __post_init__(self) -> None:
        for name in ("brightness", "contrast", "saturation"):
            setattr(self, name, _bounds(name, getattr(self, name), 1, 0, math.inf))
        self.hue = _bounds("hue", self.hue, 0, -0.5, 0.5)

    @staticmethod
    def get_params(brightness: Any, contrast: Any, saturation: Any, hue: Any) -> tuple[Any, ...]:
        factors = (bounds and draws.uniform(*bounds) for bounds in (brightness, contrast, saturation, hue))
        return draws.sample(range(4), 4), *factors

    def forward(self, img: Image) -> Image:
        order, *factors = self.get_params(self.brightness, self.contrast, self.saturation, self.hue)
        changes = F.adjust_brightness, F.adjust_contrast, F.adjust_saturation, F.adjust_hue
        for number in order:
            img = img if factors[number] is None else changes[number](img, factors[number])
        return img


class GaussianBlur(Transform):
    """Blurs over an odd `kernel_size`, with a deviation that is `sigma` or lies between its two bounds."""

    kernel_size: Any
    sigma: Any = (0.1, 2.0)

    def __post_init__(self) -> None:
        self.kernel_size = pair(self.kernel_size, "kernel_size")
        self.sigma = tuple(self.sigma) if isinstance(self.sigma, Sequence) else (self.sigma, self.sigma)

    @staticmethod
    def get_params(sigma_min: float, sigma_max: float) -> float:
        return draws.uniform(sigma_min, sigma_max)

    def forward(self, img: Image) -> Image:
        return F.gaussian_blur(img, self.kernel_size, self.get_params(*self.sigma))


def _bounds(name: str, value: Any, neutral: float, least: float, most: float) -> tuple[float, float] | None:
    """Return the bounds of a factor, or None if it is always `neutral`."""
    if isinstance(value, Sequence):
        low, high = map(float, value)
    else:
        low, high = max(neutral - float(value or 0), least), neutral + float(value or 0)
    if not least <= low <= high <= most:
        raise ArgumentError(f"ColorJitter: {name} must give bounds from {least} to {most}, but is {value}")
    return None if low == high == neutral else (low, high)
