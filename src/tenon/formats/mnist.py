"""The IDX files of MNIST and its kin: two zeros, a type, a count of axes, big-endian sizes, and then the bytes."""

from __future__ import annotations

import gzip
import io
import math
import os
import struct
import zlib
from pathlib import Path

import numpy as np

from tenon.core.errors import ArgumentError
from tenon.formats.signatures import identify
from tenon.formats.source import INFLATES_TOO_FAR, most_inflated

_UNSIGNED_BYTES = b"\0\0\x08"


def read_pair(images: str | os.PathLike[str], labels: str | os.PathLike[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return the `(n, height, width)` images and `(n,)` labels in two files, which may be compressed with gzip."""
    pixels, classes = _read(Path(images), 3), _read(Path(labels), 1)
    if len(pixels) != len(classes):
        raise ArgumentError(f"{images} has {len(pixels)} images, but {labels} has {len(classes)} labels")
    return pixels, classes


def _read(path: Path, ndim: int) -> np.ndarray:
    content = path.read_bytes()
    if content.startswith(b"\x1f\x8b"):
        try:
            content = gzip.GzipFile(fileobj=io.BytesIO(content)).read((most := most_inflated(len(content))) + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise ArgumentError(f"{path} is truncated or damaged: {error}") from None
        if len(content) > most:
            raise ArgumentError(f"{path} {INFLATES_TOO_FAR}; if you trust it, decompress it first")
    start = 4 + 4 * ndim
    if len(content) < start or not content.startswith(_UNSIGNED_BYTES + bytes([ndim])):
        raise ArgumentError(f"{path} is not an IDX file of bytes with {ndim} axes: it is {identify(content)}")
    shape = struct.unpack_from(f">{ndim}I", content, 4)
    if math.prod(filter(None, shape)) >= 2**59:
        raise ArgumentError(f"{path} is damaged: it claims the shape {shape}")
    if math.prod(shape) > len(content) - start:
        raise ArgumentError(f"{path} is truncated: it claims the shape {shape}, but has {len(content) - start} values")
    return np.frombuffer(content, np.uint8, math.prod(shape), start).reshape(shape).copy()
