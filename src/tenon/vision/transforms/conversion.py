"""Between Pillow's images, arrays and tensors, and between ranges of values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tenon.core.dtypes import DType, float32, float64, get_default_dtype, int32, int64, uint8
from tenon.core.errors import ArgumentError, ArgumentTypeError, DTypeError
from tenon.core.limits import iinfo
from tenon.core.state import thread
from tenon.core.tensor import Tensor, from_array
from tenon.data.transport import is_plain
from tenon.vision import pillow
from tenon.vision.images import normalize_image
from tenon.vision.support import public
from tenon.vision.transforms.support import Image, white

_MODES = {1: ("L", "I", "I;16", "F"), 2: ("LA",), 3: ("RGB", "YCbCr", "HSV"), 4: ("RGBA", "CMYK", "RGBX")}


@public
def pil_to_tensor(pic: Image) -> Tensor:
    """Return the values of one of Pillow's images as `(channels, height, width)`, unscaled."""
    if not pillow.is_image(pic):
        raise ArgumentTypeError(f"pic must be one of Pillow's images, but is {type(pic).__name__}")
    return from_array(_planes(pic.convert("L")) > 0 if pic.mode == "1" else _planes(pic))


@public
def to_tensor(pic: Image) -> Tensor:
    """Return Pillow's image, or an array with its channels last, with them first. Bytes become 0 to 1."""
    if pillow.is_image(pic):
        pic = pic.convert("L") if pic.mode == "1" else pic
    elif not isinstance(pic, np.ndarray):
        raise ArgumentTypeError(f"pic must be one of Pillow's images or a NumPy array, but is {type(pic).__name__}")
    planes = _planes(pic)
    if planes.dtype == np.uint8:
        planes = planes.astype(get_default_dtype()._numpy)
        planes /= 255
    return from_array(planes)


@public
def to_pil_image(pic: Any, mode: str | None = None) -> Image:
    """Return Pillow's image of a tensor with its channels first, or an array with them last. Floats are from 0 to 1."""
    if isinstance(pic, Tensor):
        pic = (pic.movedim(0, -1) if pic.ndim == 3 else pic).numpy(force=True)
    elif not isinstance(pic, np.ndarray):
        raise ArgumentTypeError(f"pic must be a tensor or a NumPy array, but is {type(pic).__name__}")
    pixels = _with_channels(pic)
    if mode not in (None, *_MODES.get(pixels.shape[2], ())) or pixels.shape[2] not in _MODES:
        raise ArgumentError(f"an image of {pixels.shape[2]} channels cannot have the mode {mode or 'of any'}")
    if pixels.dtype.kind not in "iub" and mode != "F":
        pixels = (pixels * 255).clip(0, 255).astype(np.uint8)
    if pixels.shape[2] == 1:
        image = pillow.library().fromarray(pixels[..., 0])
        if mode not in (None, image.mode):
            raise ArgumentError(f"values of {pixels.dtype} have the mode {image.mode}, but mode is {mode}")
        return image
    if pixels.dtype != np.uint8:
        raise ArgumentTypeError(f"an image of several channels must hold bytes or floats, but holds {pixels.dtype}")
    return pillow.library().frombytes(mode or _MODES[pixels.shape[2]][0], pixels.shape[1::-1], pixels.tobytes())


@public
def convert_image_dtype(image: Tensor, dtype: DType = float32) -> Tensor:
    """Return the image in `dtype`, scaled so that full intensity stays so: 1 in floats, and an integer's maximum."""
    if not isinstance(image, Tensor):
        raise ArgumentTypeError(f"image must be a tensor, but is {type(image).__name__}")
    if dtype.is_floating_point:
        return image.to(dtype) if image.dtype.is_floating_point else image.to(dtype) / white(image)
    levels = iinfo(dtype).max + 1
    if image.dtype.is_floating_point:
        if (image.dtype, dtype) in ((float32, int32), (float32, int64), (float64, int64)):
            raise DTypeError(f"{image.dtype} cannot hold the largest value of {dtype}")
        return (image * (levels - 1e-3)).to(dtype)
    own = int(white(image)) + 1
    return (image // (own // levels)).to(dtype) if own > levels else image.to(dtype) * (levels // own)


@public
def normalize(tensor: Tensor, mean: Sequence[float], std: Sequence[float], inplace: bool = False) -> Tensor:
    """Return `(tensor - mean) / std` of a floating-point image or batch, with one value of each for a channel."""
    if not isinstance(tensor, Tensor) or not tensor.dtype.is_floating_point:
        kind = tensor.dtype if isinstance(tensor, Tensor) else type(tensor).__name__
        raise ArgumentTypeError(f"the image must be a floating-point tensor, but is {kind}; put ToTensor first")
    if tensor.ndim < 3:
        raise ArgumentError(f"the image must be (..., channels, height, width), but is {tuple(tensor.shape)}")
    if tensor.ndim == 3 and thread.interpreter is None and is_plain(tensor) and tensor.dtype is float32:
        # One sample in a worker: NumPy is done before a new process has loaded a kernel.
        shift, scale = (np.asarray(each, np.float32).reshape(-1, 1, 1) for each in (mean, std))
        if {len(shift), len(scale)} <= {1, tensor.shape[0]} and scale.all():
            values = tensor._data - shift
            values /= scale
            return tensor.copy_(from_array(values)) if inplace else from_array(values)
    result = normalize_image(tensor, mean, std)
    return tensor.copy_(result) if inplace else result


def to_image(picture: Any) -> Tensor:
    """Return a tensor, Pillow's image or an array with its channels last as a tensor with them first, unscaled."""
    if isinstance(picture, Tensor):
        return picture[None] if picture.ndim == 2 else picture
    return from_array(_planes(picture)) if isinstance(picture, np.ndarray) else pil_to_tensor(picture)


def bytes_only(image: Tensor) -> Tensor:
    """Return `image`, or refuse it if it is not `uint8`."""
    if image.dtype is not uint8:
        raise ArgumentTypeError(f"the image must hold uint8, but holds {image.dtype}")
    return image


def _with_channels(pixels: np.ndarray) -> np.ndarray:
    if pixels.ndim not in (2, 3):
        raise ArgumentError(f"an image has two or three axes, but this is {pixels.shape}")
    return pixels if pixels.ndim == 3 else pixels[..., None]


def _planes(picture: Any) -> np.ndarray:
    pixels = _with_channels(np.asarray(picture))
    return np.array(pixels.transpose(2, 0, 1), pixels.dtype.newbyteorder("="), order="C")
