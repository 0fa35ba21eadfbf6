"""The transforms that do the same to every image. Each holds the arguments of a function in `functional`."""

# ruff: noqa: D102

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, dataclass_transform

from tenon.core.dtypes import DType
from tenon.core.errors import ArgumentTypeError
from tenon.core.tensor import Tensor
from tenon.nn.module import Module
from tenon.vision.transforms import functional as F
from tenon.vision.transforms.conversion import to_image
from tenon.vision.transforms.support import BILINEAR, Fill, Image, Interpolation, Size, pair


@dataclass_transform(eq_default=False)
class Transform(Module):
    """A module whose annotated fields are its arguments. `__post_init__` may check them."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if cls.__module__.startswith(
            __package__
        ):  # A user's subclass keeps the constructor that it writes or inherits.
            dataclasses.dataclass(cls, eq=False, repr=False)

    def __new__(cls, *arguments: Any, **keywords: Any) -> Any:
        Module.__init__(self := super().__new__(cls))
        return self

    def extra_repr(self) -> str:
        return ", ".join(f"{field.name}={getattr(self, field.name)!r}" for field in dataclasses.fields(self))  # type: ignore[arg-type]


class Compose:
    """Applies `transforms` in turn."""

    def __init__(self, transforms: Sequence[Callable[[Any], Any]]) -> None:
        self.transforms = transforms

    def __call__(self, img: Any) -> Any:
        for transform in self.transforms:
            img = transform(img)
        return img

    def __repr__(self) -> str:
        return "\n    ".join([f"{type(self).__name__}(", *map(repr, self.transforms)]) + "\n)"


class Lambda(Transform):
    """Applies a function."""

    lambd: Callable[[Any], Any]

    def __post_init__(self) -> None:
        if not callable(self.lambd):
            raise ArgumentTypeError(f"Lambda takes a function, but got {type(self.lambd).__name__}")

    def forward(self, img: Any) -> Any:
        return self.lambd(img)


class ToTensor(Transform):
    """Makes `(channels, height, width)` of Pillow's image or an array, with bytes scaled to 0 to 1."""

    def forward(self, pic: Image) -> Tensor:
        return F.to_tensor(pic)


class PILToTensor(Transform):
    """Makes `(channels, height, width)` of Pillow's image, unscaled."""

    def forward(self, pic: Image) -> Tensor:
        return F.pil_to_tensor(pic)


class ToImage(Transform):
    """Makes `(channels, height, width)` of Pillow's image, an array or a tensor, unscaled."""

    def forward(self, pic: Image) -> Tensor:
        return to_image(pic)


class ToPILImage(Transform):
    """Makes Pillow's image of a tensor or an array."""

    mode: str | None = None

    def forward(self, pic: Any) -> Image:
        return F.to_pil_image(pic, self.mode)


class ConvertImageDtype(Transform):
    """Changes a tensor's dtype, and its scale to match."""

    dtype: DType

    def forward(self, image: Tensor) -> Tensor:
        return F.convert_image_dtype(image, self.dtype)


class ToDtype(Transform):
    """Changes a tensor's dtype, and with `scale` its values to match."""

    dtype: DType
    scale: bool = False

    def forward(self, image: Tensor) -> Tensor:
        return F.convert_image_dtype(image, self.dtype) if self.scale else image.to(self.dtype)


class Normalize(Transform):
    """Subtracts `mean` from each channel of a floating-point tensor, and divides by `std`."""

    mean: Sequence[float]
    std: Sequence[float]
    inplace: bool = False

    def forward(self, tensor: Tensor) -> Tensor:
        return F.normalize(tensor, self.mean, self.std, self.inplace)


class Resize(Transform):
    """Resizes to `(height, width)`, or to one number for the shorter side."""

    size: Size
    interpolation: Interpolation = BILINEAR
    max_size: int | None = None
    antialias: bool | None = True

    def __post_init__(self) -> None:
        pair(self.size)

    def forward(self, img: Image) -> Image:
        return F.resize(img, self.size, self.interpolation, self.max_size, self.antialias)


class Sized(Transform):
    """A transform whose `size` is one number or `(height, width)`."""

    size: Any

    def __post_init__(self) -> None:
        self.size = pair(self.size)


class CenterCrop(Sized):
    """Takes the middle."""

    def forward(self, img: Image) -> Image:
        return F.center_crop(img, self.size)


class FiveCrop(Sized):
    """Takes the four corners and the middle, as a tuple."""

    def forward(self, img: Image) -> tuple[Image, ...]:
        return F.five_crop(img, self.size)


class TenCrop(Sized):
    """Takes the four corners and the middle, and those of the mirror image."""

    vertical_flip: bool = False

    def forward(self, img: Image) -> tuple[Image, ...]:
        return F.ten_crop(img, self.size, self.vertical_flip)


class Pad(Transform):
    """Adds a border."""

    padding: Size
    fill: Fill = 0
    padding_mode: str = "constant"

    def forward(self, img: Image) -> Image:
        return F.pad(img, self.padding, self.fill, self.padding_mode)


class Grayscale(Transform):
    """Takes the luma, in one channel or three."""

    num_output_channels: int = 1

    def forward(self, img: Image) -> Image:
        return F.rgb_to_grayscale(img, self.num_output_channels)
