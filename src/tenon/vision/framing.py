"""Chooses sizes and crops. A size is `(width, height)`, and a crop `(x, y, width, height)`.

`rng` is the module `random` or an instance of its `Random`.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

from tenon.vision import opencv

Crop: TypeAlias = tuple[int, int, int, int]

BY_DIRECTION, AT_RANDOM = 9, 10
"""Stand for an interpolation that `interpolation_for` chooses."""

_ATTEMPTS = 10


def interpolation_for(choice: int, source: Sequence[int], target: Sequence[int], rng: Any) -> int:
    """Return OpenCV's interpolation for `choice`. By direction, that is cubic to enlarge and area to shrink."""
    if choice == BY_DIRECTION:
        if all(new > old for old, new in zip(source, target, strict=True)):
            return opencv.CUBIC
        return opencv.AREA if all(new < old for old, new in zip(source, target, strict=True)) else opencv.LINEAR
    return rng.randint(opencv.NEAREST, opencv.LANCZOS) if choice == AT_RANDOM else choice


def with_short_side(source: Sequence[int], length: int) -> tuple[int, int]:
    """Return the size of the same proportions whose shorter side is `length`."""
    width, height = source
    return (length, length * height // width) if height > width else (length * width // height, length)


def scale_down(src_size: Sequence[int], size: Sequence[int]) -> tuple[int, int]:
    """Return `size`, shrunk in proportion if it does not fit within `src_size`."""
    width, height = map(float, size)
    if height > src_size[1]:
        width, height = width * src_size[1] / height, src_size[1]
    if width > src_size[0]:
        width, height = src_size[0], height * src_size[0] / width
    return int(width), int(height)


def placed(source: Sequence[int], size: Sequence[int], rng: Any = None) -> Crop:
    """Return a crop of `size`, or less if that does not fit: anywhere if there is an `rng`, and otherwise centred."""
    width, height = scale_down(source, size)
    x, y = (rng.randint(0, slack) if rng else slack // 2 for slack in (source[0] - width, source[1] - height))
    return x, y, width, height


def of_random_shape(source: Sequence[int], areas: Sequence[float], ratios: Sequence[float], rng: Any) -> Crop | None:
    """Return a crop whose share of the area and width over height lie between those bounds, or None if few fit."""
    for _ in range(_ATTEMPTS):
        area = rng.uniform(*areas) * source[0] * source[1]
        ratio = math.exp(rng.uniform(*map(math.log, ratios)))
        size = round(math.sqrt(area * ratio)), round(math.sqrt(area / ratio))
        if 0 < size[0] <= source[0] and 0 < size[1] <= source[1]:
            return placed(source, size, rng)
    return None
