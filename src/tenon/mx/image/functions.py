"""Reads, resizes and crops one image. Random choices come from Python's `random`.

`interp` is nearest, linear, cubic, area or Lanczos, from 0; or 9 to suit the direction, or 10 for any at random.
"""

from __future__ import annotations

import math
import os
import random
from collections.abc import Sequence
from typing import Any

import numpy as np

from tenon.core.tensor import Tensor, from_array
from tenon.mx.adapting import ops
from tenon.mx.ndarray.calling import call
from tenon.mx.ndarray.creation import array
from tenon.mx.ndarray.ndarray import NDArray
from tenon.vision import framing
from tenon.vision.framing import Crop


def imread(filename: Any, *args: Any, **kwargs: Any) -> NDArray:
    """Return the uint8 image in a file. `flag=0` makes it grey, and `to_rgb=False` puts blue first."""
    return call("_cvimread", os.fspath(filename), *args, **kwargs)


def imdecode(buf: Any, *args: Any, **kwargs: Any) -> NDArray:
    """Return the uint8 image that bytes encode. `flag=0` makes it grey, and `to_rgb=False` puts blue first."""
    if not isinstance(buf, NDArray | bytes | bytearray | memoryview | np.ndarray):
        raise ValueError(f"imdecode: buf must be bytes or an array of them, but is a {type(buf).__name__}")
    encoded = buf if isinstance(buf, NDArray) else array(np.frombuffer(buf, np.uint8), dtype=np.uint8)
    return call("_cvimdecode", encoded, *args, **kwargs)


def imresize(src: NDArray, w: int, h: int, *args: Any, **kwargs: Any) -> NDArray:
    """Return the image at `w` by `h`. It also takes `interp`, which is linear by default."""
    return call("_cvimresize", src, w, h, *args, **kwargs)


def copyMakeBorder(src: NDArray, top: int, bot: int, left: int, right: int, *args: Any, **kwargs: Any) -> NDArray:
    """Return the image inside a border. It also takes OpenCV's `type` of border, and its colour as `values`."""
    return call("_cvcopyMakeBorder", src, top, bot, left, right, *args, **kwargs)


def resized(src: NDArray, size: Sequence[int], interp: int) -> NDArray:
    """Return `imresize`, for any of this module's interpolations."""
    return imresize(src, size[0], size[1], framing.interpolation_for(interp, _size(src), size, random))


def resize_short(src: NDArray, size: int, interp: int = 2) -> NDArray:
    """Return the image in the same proportions, with its shorter side `size` long."""
    return resized(src, framing.with_short_side(_size(src), size), interp)


def fixed_crop(
    src: NDArray, x0: int, y0: int, w: int, h: int, size: Sequence[int] | None = None, interp: int = 2
) -> NDArray:
    """Return the window of `w` by `h` at `(x0, y0)`, resized to `size` if there is one."""
    window = src[y0 : y0 + h, x0 : x0 + w]
    return window.copy() if size is None or tuple(size) == (w, h) else resized(window, size, interp)


def center_crop(src: NDArray, size: Sequence[int], interp: int = 2) -> tuple[NDArray, Crop]:
    """Return the middle of the image at `size`, enlarged if need be, and the `(x, y, width, height)` that was cut."""
    return _cut(src, framing.placed(_size(src), size), size, interp)


def random_crop(src: NDArray, size: Sequence[int], interp: int = 2) -> tuple[NDArray, Crop]:
    """Return `center_crop`, but of any place."""
    return _cut(src, framing.placed(_size(src), size, random), size, interp)


def random_size_crop(
    src: NDArray, size: Sequence[int], area: Any, ratio: Sequence[float], interp: int = 2, min_area: Any = None
) -> tuple[NDArray, Crop]:
    """Return a crop of random share of the `area` and width-to-height `ratio` at `size`, and where it was cut."""
    area = area if min_area is None else min_area
    crop = framing.of_random_shape(_size(src), area if np.ndim(area) else (area, 1.0), ratio, random)
    return _cut(src, crop or framing.placed(_size(src), size), size, interp)


def color_normalize(src: NDArray, mean: Any, std: Any = None) -> NDArray:
    """Return `(src - mean) / std`, where either may be None. Unlike MXNet's, it leaves `src` as it was."""
    mean, std = (array(x, dtype=src.dtype) if isinstance(x, np.ndarray | list | tuple) else x for x in (mean, std))
    centred: Any = src if mean is None else src - mean
    return centred if std is None else centred / std


def imrotate(src: NDArray, rotation_degrees: Any, zoom_in: bool = False, zoom_out: bool = False) -> NDArray:
    """Return a float32 image with its channels first, or a batch, turned about its centre.

    `zoom_in` leaves no empty corners, and `zoom_out` cuts nothing off. A batch may have an angle for each image.
    """
    if zoom_in and zoom_out:
        raise ValueError("imrotate: zoom_in and zoom_out exclude each other")
    if src.dtype is not np.float32:
        raise TypeError(f"imrotate: the image must be float32, but is {np.dtype(src.dtype)}")
    angles = np.radians(np.asarray(rotation_degrees, np.float64)).ravel()
    if src.ndim not in (3, 4) or len(angles) not in (1, math.prod(src.shape[:-3])):
        raise ValueError(f"imrotate: {len(angles)} angles do not fit an image or a batch of them {src.shape}")
    (height, width), cosine, sine = src.shape[-2:], np.cos(angles), np.sin(angles)
    reach = np.maximum(abs(cosine) + abs(sine) * height / width, abs(cosine) + abs(sine) * width / height)
    aspect, zero = max(height - 1, 1) / max(width - 1, 1), np.zeros_like(angles)
    turns = np.array([[cosine, -sine * aspect, zero], [sine / aspect, cosine, zero]]) * reach ** (zoom_out - zoom_in)

    def rotate(x: Tensor) -> Tensor:
        batch = x.reshape(-1, *x.shape[-3:])
        theta = from_array(np.moveaxis(turns, 2, 0).astype(np.float32)).expand(len(batch), 2, 3)
        return ops.grid_sample(batch, ops.affine_grid(theta, batch.shape, True), align_corners=True).reshape(x.shape)

    return src._derive(rotate)


def random_rotate(
    src: NDArray, angle_limits: Sequence[float], zoom_in: bool = False, zoom_out: bool = False
) -> NDArray:
    """Return `imrotate` of each image by an angle between two limits, drawn from `numpy.random`."""
    return imrotate(src, np.random.uniform(angle_limits[0], angle_limits[1], src.shape[:-3]), zoom_in, zoom_out)


def _size(src: NDArray) -> tuple[int, int]:
    height, width, _ = src.shape
    return width, height


def _cut(src: NDArray, crop: Crop, size: Sequence[int], interp: int) -> tuple[NDArray, Crop]:
    return fixed_crop(src, *crop, size, interp), crop
