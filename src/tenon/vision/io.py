"""Image files in the spelling of `torchvision.io`: red first, channels first, and by default as they are stored."""

from __future__ import annotations

import enum
import os
from pathlib import Path
from typing import TypeAlias

import numpy as np

from tenon.core.errors import ArgumentError
from tenon.core.tensor import Tensor, from_array
from tenon.formats.atomic import replace_file
from tenon.vision import pillow
from tenon.vision.images import encode_image
from tenon.vision.support import public
from tenon.vision.transforms.conversion import bytes_only, pil_to_tensor

__all__ = ["ImageReadMode", "decode_image", "read_file", "read_image", "write_jpeg", "write_png"]

FilePath: TypeAlias = str | os.PathLike[str]


class ImageReadMode(enum.Enum):
    """The channels to give an image."""

    UNCHANGED = 0
    GRAY = 1
    GRAY_ALPHA = 2
    RGB = 3
    RGB_ALPHA = 4
    RGBA = 4


_PILLOW_MODES = (None, "L", "LA", "RGB", "RGBA")


def read_file(path: FilePath) -> Tensor:
    """Return the bytes of a file."""
    return from_array(np.fromfile(path, np.uint8))


@public
def decode_image(
    input: Tensor | FilePath, mode: ImageReadMode | str = ImageReadMode.UNCHANGED, apply_exif_orientation: bool = False
) -> Tensor:
    """Return the image in a file, or in a tensor of its bytes."""
    if isinstance(mode, str) and mode.upper() not in ImageReadMode.__members__:
        raise ArgumentError(f"mode must be one of {', '.join(ImageReadMode.__members__)}, but is {mode!r}")
    wanted = _PILLOW_MODES[(ImageReadMode[mode.upper()] if isinstance(mode, str) else ImageReadMode(mode)).value]
    if isinstance(input, Tensor):
        image = pillow.opened(bytes_only(input).numpy().tobytes(), "the tensor")
    else:
        image = pillow.opened(Path(input).read_bytes(), os.fspath(input))
    if apply_exif_orientation:
        image = pillow.library("ImageOps").exif_transpose(image)
    return pil_to_tensor(image if wanted in (None, image.mode) else pillow.in_bytes(image).convert(wanted))


@public
def read_image(
    path: FilePath, mode: ImageReadMode | str = ImageReadMode.UNCHANGED, apply_exif_orientation: bool = False
) -> Tensor:
    """Return the image in a file."""
    return decode_image(path, mode, apply_exif_orientation)


@public
def write_png(input: Tensor, filename: FilePath, compression_level: int = 6) -> None:
    """Write an image of bytes as PNG."""
    replace_file(filename, encode_image(bytes_only(input), ".png", compression_level))


@public
def write_jpeg(input: Tensor, filename: FilePath, quality: int = 75) -> None:
    """Write an image of bytes as JPEG."""
    replace_file(filename, encode_image(bytes_only(input), ".jpg", quality))
