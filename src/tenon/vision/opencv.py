"""Decoding, encoding and resampling through OpenCV, on `(height, width, channels)` NumPy arrays."""

from __future__ import annotations

import importlib
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from tenon.core.dispatch import Primitive
from tenon.core.errors import ArgumentError, OperationError
from tenon.core.settings import with_settings
from tenon.core.spec import Spec
from tenon.formats.signatures import HEAD_SIZE, identify

Order: TypeAlias = Literal["rgb", "bgr"]
NEAREST, LINEAR, CUBIC, AREA, LANCZOS = range(5)
GRAY, COLOR, AS_STORED = 0, 1, -1


def library() -> Any:
    """Return the module `cv2`, or say how to get it."""
    try:
        return importlib.import_module("cv2")
    except ImportError as error:
        raise ImportError(f'images need OpenCV: pip install "tenon-ml[vision]" ({error})') from None


def call(function: str, *arguments: Any, **options: Any) -> Any:
    """Run a function of OpenCV. An image keeps its axis of channels, and a failure is one of Tenon's errors."""
    cv2 = library()
    try:
        result = getattr(cv2, function)(*arguments, **options)
    except cv2.error as error:
        raise OperationError(f"OpenCV's {function} refuses: {' '.join(str(error).split())}") from None
    return result[..., None] if isinstance(result, np.ndarray) and result.ndim == 2 else result


def decode(content: Any, order: Order, mode: int = COLOR, source: str = "the buffer") -> np.ndarray:
    """Return the image that some bytes encode. `source` names them if they are refused."""
    encoded = np.frombuffer(content, np.uint8)
    image = call("imdecode", encoded, mode) if encoded.size else None
    if image is None:
        raise undecodable(encoded[:HEAD_SIZE].tobytes(), source)
    return _reordered(image, order)


def undecodable(content: bytes, source: str) -> ArgumentError:
    """Return the error for bytes that hold no whole image."""
    kind = identify(content[:HEAD_SIZE])
    return ArgumentError(f"{source} cannot be decoded as an image: it is {kind}{', but damaged' * ('image' in kind)}")


def as_integers(image: np.ndarray) -> np.ndarray:
    """Return an image in a dtype that files hold. Any other is rounded to bytes."""
    return image if image.dtype in (np.uint8, np.uint16) else np.rint(image).clip(0, 255).astype(np.uint8)


def checked_order(order: Order) -> Order:
    """Return `order`, or refuse it."""
    if order not in ("rgb", "bgr"):
        raise ArgumentError(f"order must be 'rgb' or 'bgr', but is {order!r}")
    return order


def encode(image: np.ndarray, order: Order, suffix: str, quality: int | None = None) -> bytes:
    """Return an image in the format of a file `suffix`. `quality` is up to 100 for JPEG, or PNG's effort up to 9."""
    cv2, image = library(), as_integers(image)
    options: list[int] = []
    if quality is not None and suffix.lower() in (".jpg", ".jpeg"):
        options = [cv2.IMWRITE_JPEG_QUALITY, quality]
    elif quality is not None and suffix.lower() == ".png":
        options = [cv2.IMWRITE_PNG_COMPRESSION, min(quality, 9)]
    is_done, encoded = call("imencode", suffix, _reordered(np.atleast_3d(image), order), options)
    if not is_done:
        raise OperationError(f"an image {image.shape} cannot be encoded as {suffix}")
    return encoded.tobytes()


def resize(image: np.ndarray, width: int, height: int, interpolation: int) -> np.ndarray:
    """Return the image at another size."""
    return call("resize", image, (width, height), interpolation=interpolation)


def add_border(image: np.ndarray, widths: Sequence[int], kind: int, color: Sequence[float]) -> np.ndarray:
    """Return the image with `widths` more at the top, bottom, left and right, in OpenCV's border of that `kind`."""
    return call("copyMakeBorder", image, *widths, kind, value=tuple(color))


@with_settings
class Resize(Primitive):
    """`resize`, of each image in a `(..., height, width, channels)` tensor."""

    width: int
    height: int
    interpolation: int

    def shape(self, x: Spec) -> Spec:
        if min(self.width, self.height) < 1 or not NEAREST <= self.interpolation <= LANCZOS:
            raise ArgumentError(f"the size must be positive and the interpolation 0 to 4, but got {self}")
        return Spec((*x.shape[:-3], self.height, self.width, x.shape[-1]), x.dtype)

    def reference(self, x: np.ndarray) -> np.ndarray:
        result = np.empty((*x.shape[:-3], self.height, self.width, x.shape[-1]), x.dtype)
        for index in np.ndindex(x.shape[:-3]):
            result[index] = resize(x[index], self.width, self.height, self.interpolation)
        return result


@with_settings
class AddBorder(Primitive):
    """`add_border`, of a tensor."""

    widths: tuple[int, int, int, int]
    kind: int
    color: tuple[float, ...]

    def shape(self, x: Spec) -> Spec:
        if min(self.widths) < 0 or len(self.color) > 4:
            raise ArgumentError(f"widths cannot be negative, nor a color have over four values, but got {self}")
        return Spec((x.shape[0] + sum(self.widths[:2]), x.shape[1] + sum(self.widths[2:]), x.shape[2]), x.dtype)

    def reference(self, x: np.ndarray) -> np.ndarray:
        return add_border(x, self.widths, self.kind, self.color).astype(x.dtype, copy=False)


def _reordered(image: np.ndarray, order: Order) -> np.ndarray:
    """Convert between OpenCV's order and `order`, either way."""
    if checked_order(order) == "bgr" or image.shape[2] < 3:
        return image
    return call("cvtColor", image, library().COLOR_BGR2RGB if image.shape[2] == 3 else library().COLOR_BGRA2RGBA)
