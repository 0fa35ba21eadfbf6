"""The batches of CIFAR-10 and CIFAR-100, in the binary version and in the pickled one."""

from __future__ import annotations

import io
import math
import pickle
from typing import Any

import numpy as np

from tenon.core.errors import ArgumentError
from tenon.formats.signatures import HEAD_SIZE, identify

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
        rows, labels = np.asarray(fields["data"]), np.asarray(fields[label_key])
        is_whole = rows.dtype == np.uint8 and labels.dtype.kind in "iu" and rows.shape == (*labels.shape, _PIXELS)
    except (LookupError, TypeError, ValueError):
        is_whole = False
    if not is_whole or labels.ndim != 1:
        raise ArgumentError(
            f"{source} is no CIFAR batch: it needs 'data' in rows of {_PIXELS} bytes, and {label_key!r}"
        )
    return _images(rows), labels


def read_fields(content: bytes, source: object) -> dict[str, Any]:
    """Return a pickled dict of plain values and arrays. Nothing that the pickle names is imported or called."""
    try:
        return {as_text(key): value for key, value in _Unpickler(io.BytesIO(content), encoding="bytes").load().items()}
    except Exception as error:
        kind = "damaged" if content[:1] in (b"\x80", b"(", b"}") else identify(content[:HEAD_SIZE])
        raise ArgumentError(f"{source} is no pickled CIFAR file: it is {kind} ({error})") from None


def as_text(name: str | bytes) -> str:
    """Return a string that Python 2 or 3 pickled."""
    return name.decode("latin-1") if isinstance(name, bytes) else name


def _images(rows: np.ndarray) -> np.ndarray:
    return rows.reshape(-1, *_PLANES).transpose(0, 2, 3, 1)


class _Recipe:
    """Notes the arguments that NumPy would have made an array or a dtype from."""

    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if self.state is None:
            content, element, shape, order = self.arguments
        else:
            _, shape, element, is_fortran, content = self.state
            order = "F" if is_fortran else "C"
        if not isinstance(element, _Recipe):
            raise TypeError
        return np.frombuffer(content, as_text(element.state[1]) + as_text(element.arguments[0])).reshape(
            shape, order=order
        )


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] == "numpy" and name in ("ndarray", "dtype", "_reconstruct", "_frombuffer"):
            return type(name, (_Recipe,), {})  # A class of its own, since a pickle can set attributes on it.
        if (module, name) == ("_codecs", "encode"):
            return lambda text, _: text.encode("latin-1")
        raise pickle.UnpicklingError(f"it asks for {module}.{name}")
