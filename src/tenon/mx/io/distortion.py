"""What `ImageRecordIter` does to a decoded image: resize, warp, pad, crop and recolour, in that order."""

from __future__ import annotations

import math
from dataclasses import dataclass
from random import Random

import numpy as np

from tenon.core.tensor import from_array
from tenon.mx.base import MXNetError
from tenon.vision import colors, framing, opencv

_UNLIMITED = 1e10


@dataclass(kw_only=True)
class Distortion:
    """The settings, under MXNet's names. Sizes are in pixels and angles in degrees."""

    data_shape: tuple[int, ...]
    resize: int = -1
    rand_crop: bool = False
    random_resized_crop: bool = False
    max_rotate_angle: int = 0
    max_aspect_ratio: float = 0.0
    min_aspect_ratio: float | None = None
    max_shear_ratio: float = 0.0
    max_crop_size: int = -1
    min_crop_size: int = -1
    max_random_scale: float = 1.0
    min_random_scale: float = 1.0
    max_random_area: float = 1.0
    min_random_area: float = 1.0
    max_img_size: float = _UNLIMITED
    min_img_size: float = 0.0
    brightness: float = 0.0
    contrast: float = 0.0
    saturation: float = 0.0
    pca_noise: float = 0.0
    random_h: int = 0
    random_s: int = 0
    random_l: int = 0
    rotate: int = -1
    rotate_list: tuple[int, ...] = ()
    fill_value: int = 255
    inter_method: int = 1
    pad: int = 0

    def distort(self, image: np.ndarray, rng: Random) -> np.ndarray:
        """Return a uint8 image with red first, changed and cut to the height and width of `data_shape`."""
        if self.resize > 0:
            image = self._resized(image, framing.with_short_side(_size(image), self.resize), rng)
        image = self._warped(image, rng)
        if self.pad > 0:
            image = opencv.add_border(image, [self.pad] * 4, 0, [self.fill_value] * 4)
        image = self._cropped(image, rng)
        return self._recolored(image, rng) if image.shape[2] == 3 else image

    @property
    def _ratios(self) -> tuple[float, float]:
        if self.min_aspect_ratio is None:
            return max(1 - self.max_aspect_ratio, 1e-3), 1 + self.max_aspect_ratio
        return self.min_aspect_ratio, self.max_aspect_ratio

    def _resized(self, image: np.ndarray, size: tuple[int, int], rng: Random) -> np.ndarray:
        return opencv.resize(image, *size, framing.interpolation_for(self.inter_method, _size(image), size, rng))

    def _warped(self, image: np.ndarray, rng: Random) -> np.ndarray:
        degrees = self.rotate if self.rotate > 0 else rng.randint(-self.max_rotate_angle, self.max_rotate_angle)
        degrees = rng.choice(self.rotate_list) if self.rotate_list else degrees
        shear, scale, ratio = rng.uniform(-self.max_shear_ratio, self.max_shear_ratio), 1.0, 1.0
        if not self.random_resized_crop:
            scale, ratio = rng.uniform(self.min_random_scale, self.max_random_scale), rng.uniform(*self._ratios)
        width, height = (max(self.min_img_size, min(self.max_img_size, scale * side)) for side in _size(image))
        if (degrees, shear, scale, ratio, width, height) == (0, 0, 1, 1, *_size(image)):
            return image
        cosine, sine = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
        stretch = np.array([[1, shear * ratio], [0, ratio]]) * 2 * scale / (1 + ratio)
        matrix = stretch @ np.array([[cosine, sine], [-sine, cosine]])
        matrix = np.column_stack([matrix, (np.array([width, height]) - matrix @ _size(image)) / 2])
        size = int(width), int(height)
        interpolation = framing.interpolation_for(self.inter_method, _size(image), size, rng)
        return opencv.call("warpAffine", image, matrix, size, flags=interpolation, borderValue=(self.fill_value,) * 4)

    def _cropped(self, image: np.ndarray, rng: Random) -> np.ndarray:
        target, chooser = (self.data_shape[2], self.data_shape[1]), rng if self.rand_crop else None
        crop = None
        if self.random_resized_crop:
            areas = self.min_random_area, self.max_random_area
            crop = framing.of_random_shape(_size(image), areas, self._ratios, rng)
        elif (self.min_crop_size, self.max_crop_size) != (-1, -1):
            if not 0 < self.min_crop_size <= self.max_crop_size <= min(_size(image)):
                raise MXNetError(f"crops of {self.min_crop_size} to {self.max_crop_size} do not fit {_size(image)}")
            crop = framing.placed(_size(image), [rng.randint(self.min_crop_size, self.max_crop_size)] * 2, chooser)
        if crop is None:
            if image.shape[0] < target[1]:
                image = self._resized(image, (target[1] * image.shape[1] // image.shape[0], target[1]), rng)
            if image.shape[1] < target[0]:
                image = self._resized(image, (target[0], target[0] * image.shape[0] // image.shape[1]), rng)
        x, y, width, height = crop or framing.placed(_size(image), target, chooser)
        window = image[y : y + height, x : x + width]
        return window if (width, height) == target else self._resized(window, target, rng)

    def _recolored(self, image: np.ndarray, rng: Random) -> np.ndarray:
        jitters = (
            (colors.brighten, self.brightness),
            (colors.contrast, self.contrast),
            (colors.saturate, self.saturation),
        )
        for change, reach in rng.sample(jitters, len(jitters)):
            if reach > 0:
                image = _as_bytes(change(from_array(image).float(), 1 + rng.uniform(-reach, reach)).numpy())
        if self.random_h or self.random_s or self.random_l:
            # A blend of two draws, which favours small shifts. Each channel is then shifted through a table.
            reaches = self.random_h, self.random_l, self.random_s
            shifts = [int(reach * ((rng.random() + 4 * rng.random()) * 0.4 - 1)) for reach in reaches]
            table = (np.arange(256)[:, None, None] + shifts).clip(0, (180, 255, 255)).astype(np.uint8)
            cv2 = opencv.library()
            shifted = opencv.call("LUT", opencv.call("cvtColor", image, cv2.COLOR_RGB2HLS), table)
            image = opencv.call("cvtColor", shifted, cv2.COLOR_HLS2RGB)
        if self.pca_noise > 0:
            amounts = from_array(np.array([rng.gauss(0, self.pca_noise) for _ in range(3)]))
            image = _as_bytes(colors.relight(from_array(image).float(), amounts).numpy())
        return image


def _size(image: np.ndarray) -> tuple[int, int]:
    return image.shape[1], image.shape[0]


def _as_bytes(image: np.ndarray) -> np.ndarray:
    return np.rint(image).clip(0, 255).astype(np.uint8)
