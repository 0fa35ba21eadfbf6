"""Decoding, encoding and resampling through Pillow, with the arguments and arrays of `opencv`."""

from __future__ import annotations

import importlib
import io
import sys
from typing import Any

import numpy as np

from tenon.core.errors import ArgumentError, DTypeError, OperationError
from tenon.vision import opencv
from tenon.vision.opencv import Order

_FILTERS = ("NEAREST", "BILINEAR", "BICUBIC", "BOX", "LANCZOS")  # In OpenCV's numbering.


def library(module: str = "Image") -> Any:
    """Return a module of `PIL`, or say how to get it."""
    try:
        return sys.modules.get(f"PIL.{module}") or importlib.import_module(f"PIL.{module}")
    except ImportError as error:
        raise ImportError(f'these images need Pillow: pip install "tenon-ml[vision]" ({error})') from None


def is_image(value: object) -> bool:
    """Return whether `value` is one of Pillow's images."""
    module = sys.modules.get("PIL.Image")
    return module is not None and isinstance(value, module.Image)


def opened(content: bytes, source: str) -> Any:
    """Return Pillow's image of some bytes, fully decoded. `source` names them if they are refused."""
    images = library()
    try:
        image = images.open(io.BytesIO(content))
        if image.format == "EPS":  # Pillow would have Ghostscript run it.
            raise ValueError
        image.decodermaxblock = max(len(content), image.decodermaxblock)  # One call, where it would make many.
        image.load()
    except images.DecompressionBombError as error:
        raise ArgumentError(f"{source} is too large: {error}") from None
    except (OSError, SyntaxError, ValueError, EOFError):
        raise opencv.undecodable(content, source) from None
    return image


def in_colour(image: Any) -> Any:
    """Return one of Pillow's images as RGB."""
    return image if image.mode == "RGB" else in_bytes(image).convert("RGB")


def decode(content: Any, order: Order, mode: int = opencv.COLOR, source: str = "the buffer") -> np.ndarray:
    """Return the image that some bytes encode. `source` names them if they are refused."""
    image = opened(bytes(content), source)
    if mode != opencv.AS_STORED:
        image = library("ImageOps").exif_transpose(image)
        image = in_colour(image) if mode == opencv.COLOR else in_bytes(image).convert("L")
    elif image.mode == "1":
        image = image.convert("L")
    elif image.mode not in ("L", "RGB", "RGBA", "I", "F") and not image.mode.startswith("I;16"):
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    pixels = np.atleast_3d(np.array(image))
    return _reordered(pixels.astype(pixels.dtype.newbyteorder("="), copy=False), order)


def encode(image: np.ndarray, order: Order, suffix: str, quality: int | None = None) -> bytes:
    """Return an image in the format of a file `suffix`. `quality` is up to 100 for JPEG, or PNG's effort up to 9."""
    images, file = library(), io.BytesIO()
    if (kind := images.registered_extensions().get(suffix.lower())) not in images.SAVE:
        raise OperationError(f"Pillow writes no format with the suffix {suffix!r}")
    pixels = _reordered(np.atleast_3d(opencv.as_integers(image)), order)
    options = {"quality": 95} if kind == "JPEG" else {}  # OpenCV's default.
    if quality is not None:
        options = {"compress_level": min(quality, 9)} if kind == "PNG" else {"quality": quality}
    try:
        images.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels).save(file, kind, **options)
    except (OSError, TypeError, ValueError) as error:
        raise OperationError(
            f"an image {image.shape} of {image.dtype} cannot be encoded as {suffix}: {error}"
        ) from None
    return file.getvalue()


def resize(image: np.ndarray, width: int, height: int, interpolation: int) -> np.ndarray:
    """Return the image at another size. Each channel is resampled alone, so a fourth is not taken for opacity."""
    if image.dtype not in (np.uint8, np.float32):
        raise DTypeError(f"Pillow resizes images of uint8 or float32, but this is {image.dtype}")
    if min(width, height) < 1:
        raise ArgumentError(f"the size must be positive, but is {(height, width)}")
    images = library()
    planes = (images.fromarray(plane) for plane in np.moveaxis(image, 2, 0))
    return np.dstack([plane.resize((width, height), images.Resampling[_FILTERS[interpolation]]) for plane in planes])


def in_bytes(image: Any) -> Any:
    """Return one of Pillow's images in a mode that it converts to any other without loss of meaning."""
    if image.mode.startswith("I;16"):  # Pillow's own conversion clips at 255.
        return library().fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return image.convert("RGBA") if image.mode == "P" else image


def _reordered(image: np.ndarray, order: Order) -> np.ndarray:
    """Convert between Pillow's order and `order`, either way."""
    if opencv.checked_order(order) == "rgb" or image.shape[2] < 3:
        return image
    return image.take([2, 1, 0, *range(3, image.shape[2])], 2)
