"""Operators on images, which are `(height, width, channels)` until `to_tensor`, and most of which take a batch too."""

from __future__ import annotations

import random
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tenon.core.dtypes import float32, uint8
from tenon.core.tensor import Tensor, from_array
from tenon.mx.adapting import expect_shape, ops
from tenon.mx.base import MXNetError
from tenon.mx.registry import front_end, mxnet_operator
from tenon.prims.arithmetic import widen
from tenon.vision import colors, opencv
from tenon.vision.framing import interpolation_for, with_short_side
from tenon.vision.support import constants


@mxnet_operator("_cvimdecode", runs_python=True, gives=lambda: uint8)
def decode(buf: Tensor, *, flag: int = 1, to_rgb: bool = True) -> Tensor:
    """Return the image that an array of bytes encodes: in colour, or grey if `flag` is 0."""
    if buf.dtype is not uint8:
        raise MXNetError(f"buf must be uint8, but is {buf.dtype._numpy}")
    return from_array(opencv.decode(buf.contiguous().numpy(), "rgb" if to_rgb else "bgr", flag))


@mxnet_operator("_cvimread", runs_python=True, gives=lambda: uint8)
def read(*, filename: str, flag: int = 1, to_rgb: bool = True) -> Tensor:
    """Return the image in a file: in colour, or grey if `flag` is 0."""
    try:
        content = Path(filename).read_bytes()
    except OSError as error:
        raise MXNetError(f"{filename} cannot be read: {error.strerror}") from None
    return from_array(opencv.decode(content, "rgb" if to_rgb else "bgr", flag, filename))


@mxnet_operator("_imdecode", runs_python=True)
def decode_window(
    mean: Tensor, *, index: int, x0: int, y0: int, x1: int, y1: int, c: int, size: int, str_img: str
) -> Tensor:
    """Return a window of an image less `mean`, as `(1, c, height, width)` with blue first. An empty window is all.

    `str_img` has a character for each of the `size` encoded bytes. `nd.imdecode` takes bytes, and fills a batch.
    """
    if index != 0 or c not in (1, 3):
        raise MXNetError(f"index must be 0 and c 1 or 3, but they are {index} and {c}")
    image = from_array(opencv.decode(str_img.encode("latin-1", "replace")[:size], "bgr", int(c == 3)))
    if y1 > y0:
        image = crop(image, x=x0, y=y0, width=x1 - x0, height=y1 - y0)
    planes = image.movedim(2, 0).to(mean.dtype)
    return (planes - expect_shape("mean", mean, planes.shape, or_else=(1,)))[None]


@front_end("imdecode")
def imdecode(
    F: Any,
    str_img: bytes,
    clip_rect: Any = (0, 0, 0, 0),
    out: Any = None,
    index: int = 0,
    channels: int = 3,
    mean: Any = None,
) -> Any:
    """Return the part `clip_rect` of an encoded image less `mean`, with blue first, or write it to `out[index]`."""
    text, mean = str_img.decode("latin-1"), F.zeros(1) if mean is None else mean
    image = F._internal._imdecode(mean, 0, *clip_rect, channels, len(text), text)
    if out is None:
        return image
    out[index] = image[0]
    return out


@mxnet_operator("_cvimresize")
def resize_one(src: Tensor, *, w: int, h: int, interp: int = 1) -> Tensor:
    """Return the image at `w` by `h`. `interp` is OpenCV's: nearest, linear, cubic, area or Lanczos, from 0."""
    return opencv.Resize(w, h, interp)(_checked(src, may_be_batch=False).detach())


@mxnet_operator("_cvcopyMakeBorder")
def add_border(
    src: Tensor,
    *,
    top: int,
    bot: int,
    left: int,
    right: int,
    type: int = 0,
    value: float = 0.0,
    values: tuple[float, ...] = (),
) -> Tensor:
    """Return the image inside OpenCV's border of that `type`. Type 0 is `values`, or else `value` in every channel."""
    border = opencv.AddBorder((top, bot, left, right), type, values or (value,) * 4)
    return border(_checked(src, may_be_batch=False).detach())


@mxnet_operator("_image_to_tensor", gives=lambda: float32)
def to_tensor(data: Tensor) -> Tensor:
    """Return the image with its channels first, as float32 divided by 255."""
    return _checked(data).detach().movedim(-1, -3).float() / 255


@mxnet_operator("_image_normalize", keeps_shape=True)
def normalize(data: Tensor, *, mean: tuple[float, ...] = (0.0,), std: tuple[float, ...] = (1.0,)) -> Tensor:
    """Return `(data - mean) / std` of an image whose channels are first. Each is one number, or one a channel."""
    channels = _checked(data).shape[-3]
    if any(len(each) != 1 and len(each) != channels for each in (mean, std)):
        raise MXNetError(f"mean and std must have 1 or {channels} values, but are {mean} and {std}")
    centre, spread = (constants(each, widen(data).dtype)[:, None, None] for each in (mean, std))
    return ((data - centre) / spread).to(data.dtype)


@mxnet_operator("_image_resize")
def resize(data: Tensor, *, size: tuple[int, ...] = (), keep_ratio: bool = False, interp: int = 1) -> Tensor:
    """Return the image at `(width, height)`. One number is a square's side, or with `keep_ratio` the shorter side."""
    if len(size) not in (1, 2):
        raise MXNetError(f"size must be one number or two, but is {size}")
    source = _checked(data).shape[-2], data.shape[-3]
    target = with_short_side(source, size[0]) if keep_ratio and len(size) == 1 else (size[0], size[-1])
    return opencv.Resize(*target, interpolation_for(interp, source, target, random))(data.detach())


@mxnet_operator("_image_crop")
def crop(data: Tensor, *, x: int, y: int, width: int, height: int) -> Tensor:
    """Return the window whose top left corner is `(x, y)`."""
    if min(x, y, width - 1, height - 1) < 0:
        raise MXNetError(f"a window of {width} by {height} at ({x}, {y}) is empty or outside the image")
    return _checked(data).narrow(-3, y, height).narrow(-2, x, width)


@mxnet_operator("_image_flip_left_right", keeps_shape=True)
def flip_left_right(data: Tensor) -> Tensor:
    """Return the image's mirror image."""
    return _checked(data).flip(-2)


@mxnet_operator("_image_flip_top_bottom", keeps_shape=True)
def flip_top_bottom(data: Tensor) -> Tensor:
    """Return the image upside down."""
    return _checked(data).flip(-3)


@mxnet_operator("_image_random_flip_left_right", keeps_shape=True)
def random_flip_left_right(data: Tensor) -> Tensor:
    """Return the image or its mirror image, with equal chance."""
    return ops.where(ops.rand(()) < 0.5, flip_left_right(data), data)


@mxnet_operator("_image_random_flip_top_bottom", keeps_shape=True)
def random_flip_top_bottom(data: Tensor) -> Tensor:
    """Return the image upright or upside down, with equal chance."""
    return ops.where(ops.rand(()) < 0.5, flip_top_bottom(data), data)


@mxnet_operator("_image_adjust_lighting", keeps_shape=True)
def adjust_lighting(data: Tensor, *, alpha: tuple[float, ...]) -> Tensor:
    """Return the image moved by `alpha` along the three principal components of ImageNet's pixels."""
    return _recolored(data, colors.relight, expect_shape("alpha", constants(alpha, float32), (3,)))


@mxnet_operator("_image_random_lighting", keeps_shape=True)
def random_lighting(data: Tensor, *, alpha_std: float = 0.05) -> Tensor:
    """Return `adjust_lighting` by normal amounts."""
    return _recolored(data, colors.relight, ops.randn(3) * alpha_std)


@mxnet_operator("_image_random_color_jitter", keeps_shape=True)
def random_color_jitter(data: Tensor, *, brightness: float, contrast: float, saturation: float, hue: float) -> Tensor:
    """Return the image with each of the four changed in turn, by a factor within that much of 1."""
    for change, reach in zip(_CHANGES.values(), (brightness, contrast, saturation, hue), strict=True):
        data = _recolored(data, change, _uniform(1 - reach, 1 + reach)) if reach > 0 else data
    return data


def _register_jitter(name: str, change: Callable[..., Tensor]) -> None:
    def jitter(data: Tensor, *, min_factor: float, max_factor: float) -> Tensor:
        return _recolored(data, change, _uniform(min_factor, max_factor))

    jitter.__doc__ = f"Return the image with its {name} changed by a factor between `min_factor` and `max_factor`."
    mxnet_operator(f"_image_random_{name}", keeps_shape=True)(jitter)


_CHANGES: dict[str, Callable[..., Tensor]] = {
    "brightness": colors.brighten,
    "contrast": colors.contrast,
    "saturation": colors.saturate,
    "hue": colors.turn_hue,
}
for _name, _change in _CHANGES.items():
    _register_jitter(_name, _change)


def _uniform(low: float, high: float) -> Tensor:
    return ops.rand(()) * (high - low) + low


def _recolored(data: Tensor, change: Callable[..., Tensor], amount: Tensor) -> Tensor:
    if _checked(data).shape[-1] not in (1, 3):
        raise MXNetError(f"the last axis of data {tuple(data.shape)} must hold 1 or 3 channels")
    result = change(widen(data) if data.is_floating_point() else data.float(), amount)
    return (result.clamp(0, 255) if data.dtype is uint8 else result).to(data.dtype)


def _checked(data: Tensor, may_be_batch: bool = True) -> Tensor:
    if data.ndim not in (3, 3 + may_be_batch):
        raise MXNetError(f"an image has 3 axes{', and a batch 4' * may_be_batch}, but this is {tuple(data.shape)}")
    return data
