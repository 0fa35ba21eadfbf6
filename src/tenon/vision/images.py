"""Image files as tensors. `order` says whether red or blue comes first, and `layout` where the channels are.

`backend` is "opencv" or "pillow". By default it is OpenCV, or Pillow if only that is installed.
"""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeAlias, TypeVar

from tenon.core.dtypes import bool_, get_default_dtype
from tenon.core.errors import ArgumentError, ShapeError
from tenon.core.limits import iinfo
from tenon.core.tensor import Tensor, from_array
from tenon.formats.atomic import replace_file
from tenon.ops.from_data import as_tensor
from tenon.ops.mats import channel_axis
from tenon.vision import opencv, pillow
from tenon.vision.opencv import Order
from tenon.vision.support import public

Layout: TypeAlias = Literal["chw", "hwc"]
Mode: TypeAlias = Literal["color", "gray", "unchanged"]
Backend: TypeAlias = Literal["opencv", "pillow"] | None
PerChannel: TypeAlias = float | Sequence[float] | Tensor
_Choice = TypeVar("_Choice")

_MODES = {"color": opencv.COLOR, "gray": opencv.GRAY, "unchanged": opencv.AS_STORED}
_INTERPOLATIONS = {name: number for number, name in enumerate(("nearest", "bilinear", "bicubic", "area", "lanczos"))}
_BACKENDS = {"opencv": opencv, "pillow": pillow}


@public
def decode_image(
    content: bytes, mode: Mode = "color", *, order: Order = "rgb", layout: Layout = "chw", backend: Backend = None
) -> Tensor:
    """Return the image that `content` encodes, with three channels, one, or as many as it has."""
    return _laid_out(from_array(_backend(backend).decode(content, order, _chosen("mode", mode, _MODES))), layout)


@public
def read_image(
    path: str | os.PathLike[str],
    mode: Mode = "color",
    *,
    order: Order = "rgb",
    layout: Layout = "chw",
    backend: Backend = None,
) -> Tensor:
    """Return `decode_image` of a file."""
    image = _backend(backend).decode(Path(path).read_bytes(), order, _chosen("mode", mode, _MODES), os.fspath(path))
    return _laid_out(from_array(image), layout)


@public
def encode_image(
    image: Tensor,
    suffix: str,
    quality: int | None = None,
    *,
    order: Order = "rgb",
    layout: Layout = "chw",
    backend: Backend = None,
) -> bytes:
    """Return an image of values from 0 to 255 in the format of a file `suffix`, such as ".png"."""
    return _backend(backend).encode(_channels_last(image, layout).numpy(), order, suffix, quality)


@public
def write_image(
    image: Tensor,
    path: str | os.PathLike[str],
    quality: int | None = None,
    *,
    order: Order = "rgb",
    layout: Layout = "chw",
    backend: Backend = None,
) -> None:
    """Write `encode_image` to a file, in the format of its suffix."""
    replace_file(path, encode_image(image, Path(path).suffix, quality, order=order, layout=layout, backend=backend))


@public
def resize_image(
    image: Tensor,
    size: Sequence[int],
    interpolation: str = "bilinear",
    *,
    layout: Layout = "chw",
    backend: Backend = None,
) -> Tensor:
    """Return an image at `(height, width)`, with no gradient. Pillow smooths an image that shrinks; OpenCV does not."""
    if not isinstance(size, Sequence) or len(size) != 2:
        raise ArgumentError(f"size must be (height, width), but is {size!r}")
    settings = size[1], size[0], _chosen("interpolation", interpolation, _INTERPOLATIONS)
    image = _channels_last(image, layout)
    if _backend(backend) is opencv:
        return _laid_out(opencv.Resize(*settings)(image), layout)
    return _laid_out(from_array(pillow.resize(image.numpy(), *settings)), layout)


@public
def normalize_image(image: Tensor, mean: PerChannel, std: PerChannel, *, layout: Layout = "chw") -> Tensor:
    """Return `(image - mean) / std` of an image or a batch. Integers are first scaled so that their maximum is 1.

    `mean` and `std` hold one value, or one for each channel in the image's own order.
    """
    axis = channel_axis(layout) - 3
    if image.ndim < 3:
        raise ShapeError(f"an image in the layout {layout!r} has three axes, but this is {tuple(image.shape)}")
    if not image.dtype.is_floating_point:
        image = image.to(get_default_dtype()) / (1 if image.dtype is bool_ else iinfo(image.dtype).max)
    if not isinstance(std, Tensor) and 0 in (std if hasattr(std, "__len__") else [std]):  # type: ignore[operator]
        raise ArgumentError(f"std must not hold a zero, but is {std}")
    return (image - _per_channel("mean", mean, image, axis)) / _per_channel("std", std, image, axis)


def _per_channel(argument: str, values: PerChannel, image: Tensor, axis: int) -> Tensor:
    tensor = as_tensor(values, image.dtype)
    if tensor.numel() not in (1, image.shape[axis]):
        raise ShapeError(f"{argument} has {tensor.numel()} values, but the image has {image.shape[axis]} channels")
    return tensor.reshape(-1, *[1] * (-axis - 1))


def _backend(name: Backend) -> Any:
    if name is not None:
        return _chosen("backend", name, _BACKENDS)
    try:
        opencv.library()
    except ImportError:
        return pillow
    return opencv


def _chosen(argument: str, name: str, choices: Mapping[str, _Choice]) -> _Choice:
    if name not in choices:
        raise ArgumentError(f"{argument} must be one of {', '.join(choices)}, but is {name!r}")
    return choices[name]


def _laid_out(image: Tensor, layout: Layout) -> Tensor:
    return image.movedim(2, channel_axis(layout))


def _channels_last(image: Tensor, layout: Layout) -> Tensor:
    if image.ndim != 3:
        raise ShapeError(f"an image in the layout {layout!r} has three axes, but this is {tuple(image.shape)}")
    return image.detach().movedim(channel_axis(layout), 2)
