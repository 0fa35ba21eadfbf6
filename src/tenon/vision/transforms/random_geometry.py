"""Random crops and maps. `get_params` draws the settings of one, so that an image and its mask can share them."""

# ruff: noqa: D102

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from tenon.core.errors import ArgumentError, ArgumentTypeError
from tenon.core.tensor import Tensor
from tenon.data.randomness import draws
from tenon.ops.from_data import as_tensor
from tenon.ops.random import randn
from tenon.vision.framing import of_random_shape, placed
from tenon.vision.transforms import functional as F
from tenon.vision.transforms.fixed import Sized, Transform
from tenon.vision.transforms.support import BILINEAR, NEAREST, Fill, Image, Interpolation, Size

_ATTEMPTS = 10


class RandomCrop(Sized):
    """Takes a part of `size` from anywhere, after adding `padding`, and more if `pad_if_needed`."""

    padding: Size | None = None
    pad_if_needed: bool = False
    fill: Fill = 0
    padding_mode: str = "constant"

    @staticmethod
    def get_params(img: Image, output_size: Sequence[int]) -> tuple[int, int, int, int]:
        (_, rows, columns), (height, width) = F.get_dimensions(img), output_size
        if height > rows or width > columns:
            raise ArgumentError(f"RandomCrop: the size {(height, width)} is larger than the image's {(rows, columns)}")
        return draws.randint(0, rows - height), draws.randint(0, columns - width), height, width

    def forward(self, img: Image) -> Image:
        if self.padding is not None:
            img = F.pad(img, self.padding, self.fill, self.padding_mode)
        if self.pad_if_needed:
            lacks = [
                max(size - present, 0) for size, present in zip(self.size[::-1], F.get_image_size(img), strict=True)
            ]
            img = F.pad(img, lacks, self.fill, self.padding_mode)
        return F.crop(img, *self.get_params(img, self.size))


class RandomResizedCrop(Sized):
    """Resizes to `size` a part whose share of the area is within `scale`, and width over height within `ratio`."""

    scale: Sequence[float] = (0.08, 1.0)
    ratio: Sequence[float] = (3 / 4, 4 / 3)
    interpolation: Interpolation = BILINEAR
    antialias: bool | None = True

    @staticmethod
    def get_params(img: Image, scale: Sequence[float], ratio: Sequence[float]) -> tuple[int, int, int, int]:
        columns, rows = source = F.get_image_size(img)
        if (crop := of_random_shape(source, scale, ratio, draws)) is None:
            crop = placed(source, (min(columns, round(rows * max(ratio))), min(rows, round(columns / min(ratio)))))
        left, top, width, height = crop
        return top, left, height, width

    def forward(self, img: Image) -> Image:
        part = self.get_params(img, self.scale, self.ratio)
        return F.resized_crop(img, *part, self.size, self.interpolation, self.antialias)


class RandomRotation(Transform):
    """Turns by an angle between two `degrees`, or up to one either way."""

    degrees: Any
    interpolation: Interpolation = NEAREST
    expand: bool = False
    center: Sequence[float] | None = None
    fill: Fill = 0

    def __post_init__(self) -> None:
        self.degrees = _angles("degrees", self.degrees)

    @staticmethod
    def get_params(degrees: Sequence[float]) -> float:
        return draws.uniform(*degrees)

    def forward(self, img: Image) -> Image:
        return F.rotate(img, self.get_params(self.degrees), self.interpolation, self.expand, self.center, self.fill)


class RandomAffine(Transform):
    """Turns within `degrees`, moves by up to the shares `translate` of the width and height, scales and shears."""

    degrees: Any
    translate: Sequence[float] | None = None
    scale: Sequence[float] | None = None
    shear: Any = None
    interpolation: Interpolation = NEAREST
    fill: Fill = 0
    center: Sequence[float] | None = None

    def __post_init__(self) -> None:
        self.degrees = _angles("degrees", self.degrees)
        self.shear = None if self.shear is None else _angles("shear", self.shear, (2, 4))
        if self.translate is not None and (len(self.translate) != 2 or not all(0 <= x <= 1 for x in self.translate)):
            raise ArgumentError(f"RandomAffine: translate must be two shares from 0 to 1, but is {self.translate}")
        if self.scale is not None and (len(self.scale) != 2 or min(self.scale) <= 0):
            raise ArgumentError(f"RandomAffine: scale must be two positive bounds, but is {self.scale}")

    @staticmethod
    def get_params(degrees: Any, translate: Any, scale_ranges: Any, shears: Any, img_size: Any) -> tuple[Any, ...]:
        reaches = (share * size for share, size in zip(translate or (0, 0), img_size, strict=True))
        offset = tuple(round(draws.uniform(-reach, reach)) for reach in reaches)
        bounds = [*(shears or ()), 0, 0, 0, 0]
        shear = draws.uniform(*bounds[:2]), draws.uniform(*bounds[2:4])
        return draws.uniform(*degrees), offset, draws.uniform(*scale_ranges or (1, 1)), shear

    def forward(self, img: Image) -> Image:
        angle, offset, scale, shear = self.get_params(
            self.degrees, self.translate, self.scale, self.shear, F.get_image_size(img)
        )
        return F.affine(img, angle, offset, scale, shear, self.interpolation, self.fill, self.center)


class RandomErasing(Transform):
    """With the chance `p`, fills a rectangle of a tensor with `value`: one, one for each channel, or "random" noise."""

    p: float = 0.5
    scale: Sequence[float] = (0.02, 0.33)
    ratio: Sequence[float] = (0.3, 3.3)
    value: Any = 0
    inplace: bool = False

    def __post_init__(self) -> None:
        if not all(0 <= each <= 1 for each in (self.p, *self.scale)):
            raise ArgumentError(f"RandomErasing: p {self.p} and scale {self.scale} must be from 0 to 1")
        if isinstance(self.value, str) and self.value != "random":
            raise ArgumentError(f"RandomErasing: value must be numbers or 'random', but is {self.value!r}")

    @staticmethod
    def get_params(img: Tensor, scale: Sequence[float], ratio: Sequence[float], value: Any = None) -> tuple[Any, ...]:
        channels, rows, columns = F.get_dimensions(img)
        for _ in range(_ATTEMPTS):
            area, aspect = rows * columns * draws.uniform(*scale), math.exp(draws.uniform(*map(math.log, ratio)))
            height, width = round(math.sqrt(area * aspect)), round(math.sqrt(area / aspect))
            if height < rows and width < columns:
                values = randn(channels, height, width) if value is None else as_tensor(value).reshape(-1, 1, 1)
                return draws.randint(0, rows - height), draws.randint(0, columns - width), height, width, values
        return 0, 0, rows, columns, img

    def forward(self, img: Tensor) -> Tensor:
        if not isinstance(img, Tensor):
            raise ArgumentTypeError(f"RandomErasing takes a tensor, but got {type(img).__name__}; put ToTensor first")
        if draws.random() >= self.p:
            return img
        value = None if isinstance(self.value, str) else self.value
        top, left, height, width, values = self.get_params(img, self.scale, self.ratio, value)
        return F.erase(img, top, left, height, width, values, self.inplace)


def _angles(argument: str, value: Any, counts: Sequence[int] = (2,)) -> list[float]:
    if isinstance(value, Sequence) and len(value) in counts:
        return [float(each) for each in value]
    if isinstance(value, Sequence) or value < 0:
        raise ArgumentError(f"{argument} must be a pair of bounds or a number that is not negative, but is {value}")
    return [-float(value), float(value)]
