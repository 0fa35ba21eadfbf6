"""What the functions on images share. An image is Pillow's, or a tensor of `(..., channels, height, width)`."""

from __future__ import annotations

import enum
import numbers
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from tenon.core.dtypes import float32
from tenon.core.errors import ArgumentError, ArgumentTypeError
from tenon.core.limits import iinfo
from tenon.core.tensor import Tensor
from tenon.vision import pillow

Image: TypeAlias = Any
Size: TypeAlias = int | Sequence[int]
Fill: TypeAlias = float | Sequence[float] | None


class InterpolationMode(enum.Enum):
    """How to find values between pixels. The last three are for Pillow's images."""

    NEAREST = "nearest"
    NEAREST_EXACT = "nearest-exact"
    BILINEAR = "bilinear"
    BICUBIC = "bicubic"
    BOX = "box"
    HAMMING = "hamming"
    LANCZOS = "lanczos"


Interpolation: TypeAlias = InterpolationMode | int
NEAREST, BILINEAR = InterpolationMode.NEAREST, InterpolationMode.BILINEAR
_PILLOW_FILTERS = ("nearest", "lanczos", "bilinear", "bicubic", "box", "hamming")


def mode_name(interpolation: Interpolation) -> str:
    """Return the name of an `InterpolationMode`, or of the filter that has this number in Pillow."""
    if isinstance(interpolation, InterpolationMode):
        return interpolation.value
    if not isinstance(interpolation, int) or interpolation not in range(len(_PILLOW_FILTERS)):
        raise ArgumentTypeError(f"interpolation must be an InterpolationMode or Pillow's, but is {interpolation!r}")
    return _PILLOW_FILTERS[interpolation]


def pillow_filter(interpolation: Interpolation) -> int:
    """Return Pillow's number for an interpolation."""
    return _PILLOW_FILTERS.index(mode_name(interpolation).removesuffix("-exact"))


def pillow_fill(image: Image, fill: Fill) -> Any:
    """Return `fill` as a colour of one of Pillow's images."""
    bands = len(image.getbands())
    values = [fill or 0] if not isinstance(fill, Sequence) else list(fill)
    if len(values) not in (1, bands):
        raise ArgumentError(f"fill has {len(values)} values, but the image has {bands} channels")
    colour = tuple(map(float if image.mode == "F" else int, values * (bands // len(values))))
    return colour if bands > 1 else colour[0]


def is_tensor(image: Image) -> bool:
    """Return True for a tensor and False for one of Pillow's images, and refuse anything else."""
    if isinstance(image, Tensor):
        if image.ndim < 2:
            raise ArgumentTypeError(f"an image has at least two axes, but this is {tuple(image.shape)}")
        return True
    if not pillow.is_image(image):
        raise ArgumentTypeError(f"an image must be Pillow's or a tensor, but is {type(image).__name__}; use ToTensor")
    return False


def get_dimensions(img: Image) -> list[int]:
    """Return `[channels, height, width]`."""
    return [1, *img.shape][-3:] if is_tensor(img) else [len(img.getbands()), img.height, img.width]


def get_image_size(img: Image) -> list[int]:
    """Return `[width, height]`."""
    return get_dimensions(img)[:0:-1]


def get_image_num_channels(img: Image) -> int:
    """Return the number of channels."""
    return get_dimensions(img)[0]


def pair(size: Any, argument: str = "size") -> tuple[int, int]:
    """Return `(height, width)` from one number or two."""
    sizes: list[Any] = [size] if isinstance(size, numbers.Number) else list(size)
    if len(sizes) not in (1, 2):
        raise ArgumentError(f"{argument} must be one number or two, but is {size!r}")
    return int(sizes[0]), int(sizes[-1])


def white(image: Tensor) -> float:
    """Return the value of full intensity in the image's dtype."""
    return 1.0 if image.dtype.is_floating_point else iinfo(image.dtype).max


def as_float_batch(function: Callable[[Tensor], Tensor], image: Tensor) -> Tensor:
    """Apply a function of floating-point `(batch, channels, height, width)` to an image of any dtype and rank."""
    is_float = image.dtype.is_floating_point
    result = function((image if is_float else image.to(float32)).reshape(-1, *get_dimensions(image)))
    if not is_float:
        result = result.round().clamp(iinfo(image.dtype).min, white(image)).to(image.dtype)
    return result.reshape(*image.shape[:-2], *result.shape[-2:])
