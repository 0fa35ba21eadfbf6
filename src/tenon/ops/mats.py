"""OpenCV's images, which Python sees as NumPy arrays of `(height, width)` or `(height, width, channels)`."""

from __future__ import annotations

import numpy as np

from tenon.core import dtypes
from tenon.core.errors import ArgumentError, ArgumentTypeError, DTypeError, ShapeError
from tenon.core.tensor import Tensor
from tenon.ops.from_data import from_numpy
from tenon.ops.registry import operator

_CHANNEL_AXES = {"chw": 0, "hwc": 2}


@operator(method=False, out=False)
def from_mat(image: np.ndarray, layout: str = "chw") -> Tensor:
    """Return a tensor on the memory of an OpenCV image, with its channels first, or last if `layout` is "hwc".

    A grey image gets an axis of one channel. The channels keep their order, which in OpenCV is blue first.
    """
    axis = channel_axis(layout)
    if not isinstance(image, np.ndarray):
        hints = {"NoneType": ", which cv2.imread returns for a file that it cannot read", "UMat": "; call its get()"}
        kind = type(image).__name__
        raise ArgumentTypeError(f"image must be a NumPy array, but is {kind}{hints.get(kind, '')}")
    if image.ndim not in (2, 3):
        raise ShapeError(f"image must be (height, width) or (height, width, channels), but is {image.shape}")
    pixels = np.asarray(image)
    return from_numpy(np.moveaxis(pixels[..., None] if pixels.ndim == 2 else pixels, 2, axis))


@operator(method=False, out=False)
def to_mat(input: Tensor, layout: str = "chw") -> np.ndarray:
    """Return an image that OpenCV can read and draw on. With one channel, it is `(height, width)`.

    It shares the tensor's memory if each row's pixels lie side by side, as after `from_mat`, and is otherwise a copy.
    """
    axis = channel_axis(layout)
    if input.ndim not in (2, 3):
        raise ShapeError(f"input must be (height, width) or have the layout {layout!r}, but is {tuple(input.shape)}")
    if input.dtype.is_complex or input.dtype is dtypes.bfloat16:
        raise DTypeError(f"OpenCV takes no image of {input.dtype}; convert it first")
    pixels = input.detach().numpy()
    if pixels.ndim == 3:
        pixels = np.moveaxis(pixels, axis, 2)
        pixels = pixels[..., 0] if pixels.shape[2] == 1 else pixels
    has_rows = pixels[:1].flags.c_contiguous and (len(pixels) < 2 or pixels.strides[0] >= pixels[0].nbytes)
    return pixels if has_rows else pixels.copy()


def channel_axis(layout: str) -> int:
    """Return where an image of this `layout` has its channels."""
    if not isinstance(layout, str) or layout not in _CHANNEL_AXES:
        raise ArgumentError(f"layout must be one of {', '.join(_CHANNEL_AXES)}, but is {layout!r}")
    return _CHANNEL_AXES[layout]
