"""The batches of CIFAR-10 and CIFAR-100, in the binary version and in the pickled one."""

from __future__ import annotations

import io
import math
from typing import Any

import numpy as np

from tenon.core.errors import ArgumentError
from tenon.formats.opcodes import read_program
from tenon.formats.signatures import HEAD_SIZE, identify
from tenon.formats.source import Source
from tenon.formats.unpickling import Machine

_PLANES = (3, 32, 32)
_PIXELS = math.prod(_PLANES)


def read_binary(content: bytes, source: object, label_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the `(n, 32, 32, 3)` images and `(n, label_count)` labels in rows of labels and then planes."""
    width = label_count + _PIXELS
    if len(content) % width or not content:
        raise ArgumentError(f"{source} is truncated or in another format: {len(content)} bytes are not rows of {width}")
    rows = np.frombuffer(content, np.uint8).reshape(-1, width)
    return _images(rows[:, label_count:]), rows[:, :label_count]


def read_pickled(content: bytes, source: object, label_key: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the `(n, 32, 32, 3)` images of a pickled batch, and the `(n,)` labels under `label_key`."""
    fields = read_fields(content, source)
    try:
        rows, labels = fields["data"], np.asarray(fields[label_key])
        is_whole = rows.dtype == np.uint8 and labels.dtype.kind in "iu" and rows.shape == (*labels.shape, _PIXELS)
    except (LookupError, TypeError, ValueError, AttributeError):
        is_whole = False
    if not is_whole or labels.ndim != 1:
        raise ArgumentError(
            f"{source} is no CIFAR batch: it needs 'data' in rows of {_PIXELS} bytes, and {label_key!r}"
        )
    return _images(rows), labels


def read_fields(content: bytes, source: object) -> dict[str, Any]:
    """Return a pickled dict of plain values and arrays. Nothing that the pickle names is imported or called."""
    if not content.startswith(b"\x80"):
        raise ArgumentError(f"{source} is no pickled CIFAR file: it is {identify(content[:HEAD_SIZE])}")
    file = Source(io.BytesIO(content), f"{source} is no pickled CIFAR file: it")
    file.encoding = "latin1", "strict"
    fields = Machine(file).load(read_program(file))
    if not (isinstance(fields, dict) and all(isinstance(key, str | bytes) for key in fields)):
        raise file.error("holds no dict of names")
    return {as_text(key): value for key, value in fields.items()}


def as_text(name: str | bytes) -> str:
    """Return a string that Python 2 or 3 pickled."""
    return name.decode("latin-1") if isinstance(name, bytes) else name


def _images(rows: np.ndarray) -> np.ndarray:
    return rows.reshape(-1, *_PLANES).transpose(0, 2, 3, 1)
