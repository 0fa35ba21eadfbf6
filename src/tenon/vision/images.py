"""Image files as tensors. `order` says whether red or blue comes first, and `layout` where the channels are."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, TypeAlias

from tenon.core.errors import ArgumentError, ShapeError
from tenon.core.tensor import Tensor, from_array
from tenon.formats.atomic import replace_file
from tenon.vision import opencv
from tenon.vision.opencv import Order
from tenon.vision.support import public

Layout: TypeAlias = Literal["chw", "hwc"]
Mode: TypeAlias = Literal["color", "gray", "unchanged"]

_MODES = {"color": opencv.COLOR, "gray": opencv.GRAY, "unchanged": opencv.AS_STORED}
_INTERPOLATIONS = {name: number for number, name in enumerate(("nearest", "bilinear", "bicubic", "area", "lanczos"))}
_CHANNEL_AXES = {"chw": 0, "hwc": 2}


@public
def decode_image(content: bytes, mode: Mode = "color", *, order: Order = "rgb", layout: Layout = "chw") -> Tensor:
    """Return the image that `content` encodes, with three channels, one, or as many as it has."""
    return _laid_out(from_array(opencv.decode(content, order, _chosen("mode", mode, _MODES))), layout)


@public
def read_image(
    path: str | os.PathLike[str], mode: Mode = "color", *, order: Order = "rgb", layout: Layout = "chw"
) -> Tensor:
    """Return `decode_image` of a file."""
    image = opencv.decode(Path(path).read_bytes(), order, _chosen("mode", mode, _MODES), os.fspath(path))
    return _laid_out(from_array(image), layout)


@public
def encode_image(
    image: Tensor, suffix: str, quality: int | None = None, *, order: Order = "rgb", layout: Layout = "chw"
) -> bytes:
    """Return an image of values from 0 to 255 in the format of a file `suffix`, such as ".png"."""
    return opencv.encode(_channels_last(image, layout).numpy(), order, suffix, quality)


@public
def write_image(
    image: Tensor,
    path: str | os.PathLike[str],
    quality: int | None = None,
    *,
    order: Order = "rgb",
    layout: Layout = "chw",
) -> None:
    """Write `encode_image` to a file, in the format of its suffix."""
    replace_file(path, encode_image(image, Path(path).suffix, quality, order=order, layout=layout))


@public
def resize_image(
    image: Tensor, size: Sequence[int], interpolation: str = "bilinear", *, layout: Layout = "chw"
) -> Tensor:
    """Return an image at `(height, width)`, as OpenCV resizes it. Unlike `interpolate`, this has no gradient."""
    resize = opencv.Resize(size[1], size[0], _chosen("interpolation", interpolation, _INTERPOLATIONS))
    return _laid_out(resize(_channels_last(image, layout)), layout)


def _chosen(argument: str, name: str, choices: dict[str, int]) -> int:
    if name not in choices:
        raise ArgumentError(f"{argument} must be one of {', '.join(choices)}, but is {name!r}")
    return choices[name]


def _laid_out(image: Tensor, layout: Layout) -> Tensor:
    return image.movedim(2, _chosen("layout", layout, _CHANNEL_AXES))


def _channels_last(image: Tensor, layout: Layout) -> Tensor:
    if image.ndim != 3:
        raise ShapeError(f"an image in the layout {layout!r} has three axes, but this is {tuple(image.shape)}")
    return image.detach().movedim(_chosen("layout", layout, _CHANNEL_AXES), 2)
