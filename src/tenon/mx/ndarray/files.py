"""Arrays in `.params` files."""

from __future__ import annotations

import io
import os
from collections.abc import Mapping
from typing import Any

from tenon.formats import mxnet_params
from tenon.formats.atomic import replace_file
from tenon.formats.sink import Sink
from tenon.formats.source import Source
from tenon.mx.base import MXNetError, blaming
from tenon.mx.ndarray.ndarray import NDArray


def save(fname: str | os.PathLike[str], data: Any) -> None:
    """Write an array, a list of them or a dict of them. A reader finds the whole of the old file or of the new."""
    names = list(data) if isinstance(data, Mapping) else []
    arrays = list(data.values()) if isinstance(data, Mapping) else data if isinstance(data, list | tuple) else [data]
    if not (all(isinstance(name, str) for name in names) and all(isinstance(array, NDArray) for array in arrays)):
        raise TypeError("save: data must be an NDArray, a list of them, or a dict from strings to them")
    with blaming(f"cannot save {os.fspath(fname)}"):
        mxnet_params.write_arrays([array._tensor.detach() for array in arrays], names, Sink(content := io.BytesIO()))
        write_file(fname, content.getvalue())


def load(fname: str | os.PathLike[str]) -> Any:
    """Return the list or the dict of arrays in a file that any version of MXNet wrote."""
    with blaming(f"cannot load {os.fspath(fname)}"):
        return _decoded(read_file(fname))


def load_frombuffer(buf: bytes) -> Any:
    """Do `load` on the bytes of a file."""
    with blaming("cannot load the buffer"):
        return _decoded(bytes(memoryview(buf)))


def read_file(path: str | os.PathLike[str]) -> bytes:
    """Return the content of a file, or raise an `MXNetError` that gives the cause alone."""
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise MXNetError(error.strerror) from None


def write_file(path: str | os.PathLike[str], content: bytes) -> None:
    """Replace the content of a file, or raise an `MXNetError` that gives the cause alone."""
    try:
        replace_file(path, content)
    except OSError as error:
        raise MXNetError(error.strerror) from None


def _decoded(content: bytes) -> Any:
    with Source(io.BytesIO(content), "it") as source:
        tensors, names = mxnet_params.read_arrays(source)
    arrays = [NDArray(tensor) for tensor in tensors]
    return dict(zip(names, arrays, strict=True)) if names else arrays
