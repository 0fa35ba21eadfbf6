"""Augmentation by steps drawn from one list, each at a strength from 0 to 1. Images are Pillow's, or bytes."""

# ruff: noqa: D102

from __future__ import annotations

import math
from typing import Any

from tenon.data.randomness import draws
from tenon.vision.transforms import functional as F
from tenon.vision.transforms.fixed import Transform
from tenon.vision.transforms.support import NEAREST, Fill, Image, Interpolation


class _Policy(Transform):
    def _step(self, img: Image, strength: float, reach: dict[str, Any]) -> Image:
        """Apply one of the fourteen steps. `reach` says how far each kind goes at full strength."""
        signed, how = strength * draws.choice((-1, 1)), {"interpolation": self.interpolation, "fill": self.fill}
        shear, factor = math.degrees(math.atan(signed * reach["shear"])), 1 + signed * reach["tone"]
        across, down = (int(signed * pixels) for pixels in reach["shift"])
        steps = (
            lambda: img,
            lambda: F.affine(img, 0, (0, 0), 1, (shear, 0), center=(0, 0), **how),
            lambda: F.affine(img, 0, (0, 0), 1, (0, shear), center=(0, 0), **how),
            lambda: F.affine(img, 0, (across, 0), 1, 0, **how),
            lambda: F.affine(img, 0, (0, down), 1, 0, **how),
            lambda: F.rotate(img, signed * reach["degrees"], **how),
            lambda: F.adjust_brightness(img, factor),
            lambda: F.adjust_saturation(img, factor),
            lambda: F.adjust_contrast(img, factor),
            lambda: F.adjust_sharpness(img, factor),
            lambda: F.posterize(img, 8 - round(strength * reach["bits"])),
            lambda: F.solarize(img, 255 * (1 - strength)),
            lambda: F.autocontrast(img),
            lambda: F.equalize(img),
        )
        return draws.choice(steps)()


class RandAugment(_Policy):
    """Applies `num_ops` random steps, all at the same `magnitude` out of `num_magnitude_bins`."""

    num_ops: int = 2
    magnitude: int = 9
    num_magnitude_bins: int = 31
    interpolation: Interpolation = NEAREST
    fill: Fill = None

    def forward(self, img: Image) -> Image:
        shift = [size * 150 / 331 for size in F.get_image_size(img)]
        reach = {"shear": 0.3, "shift": shift, "degrees": 30, "tone": 0.9, "bits": 4}
        for _ in range(self.num_ops):
            img = self._step(img, self.magnitude / (self.num_magnitude_bins - 1), reach)
        return img


class TrivialAugmentWide(_Policy):
    """Applies one random step, at a random one of `num_magnitude_bins` magnitudes."""

    num_magnitude_bins: int = 31
    interpolation: Interpolation = NEAREST
    fill: Fill = None

    def forward(self, img: Image) -> Image:
        reach = {"shear": 0.99, "shift": (32, 32), "degrees": 135, "tone": 0.99, "bits": 6}
        return self._step(img, draws.randrange(self.num_magnitude_bins) / (self.num_magnitude_bins - 1), reach)
