"""`load` and `save`. A file is read by its content, never by its name, and is written by its suffix."""

from __future__ import annotations

import codecs
import contextlib
import io
import os
from collections.abc import Iterator, Mapping
from typing import IO, Any

from tenon.core.device import META, Device
from tenon.core.errors import ArgumentError, ArgumentTypeError, TenonError
from tenon.core.state import needs_data
from tenon.core.tensor import Tensor

File = str | os.PathLike[str] | IO[bytes]


def load(
    f: File,
    map_location: Any = None,
    pickle_module: Any = None,
    *,
    weights_only: bool | None = None,
    mmap: bool | None = None,
    encoding: str = "utf-8",
    errors: str = "strict",
    fix_imports: bool = True,
) -> Any:
    """Return what a file of safetensors, PyTorch, libtorch, NumPy or MXNet holds. `f` is a path or a binary file.

    A path may also be an index of shards, or a model's folder. Tensors come to the CPU wherever they were saved, unless
    `map_location` is "meta". No file can run code, whatever `weights_only` says.

    From 32 MiB on, a path is mapped and not read, unless `mmap` says otherwise. Writing to a tensor never changes its
    file, and `save` may replace that file. `encoding` and `errors` decode the strings of Python 2.
    """
    from tenon.formats.reading import Reader  # Only on first use, to keep `import tenon` quick.

    needs_data("load() reads a file")
    with _called("load"):
        _check_pickle_module(pickle_module)
        if not fix_imports:
            raise ArgumentError("fix_imports must be True: PyTorch's own files have Python 2's names for built-ins")
        codecs.lookup_error(errors)
        decoding = encoding if encoding == "bytes" else codecs.lookup(encoding).name, errors
        reader = Reader(mmap, _is_meta(map_location), decoding)
        return (reader.path(f) if isinstance(f, str | os.PathLike) else reader.file(_file_object(f, "read"))).value


def save(
    obj: Any,
    f: File,
    pickle_module: Any = None,
    pickle_protocol: int = 2,
    _use_new_zipfile_serialization: bool = True,
    *,
    format: str | None = None,
    max_shard_size: int | str | None = None,
) -> None:
    """Write tensors and plain values, in any nest of dicts and lists, in the format that the file's suffix names.

    The suffixes are `.pt`, `.pth`, `.ckpt`, `.bin` and `.tar` for PyTorch, `.ot` for libtorch, `.npy` and `.npz` for
    NumPy, `.params` for MXNet, and `.index.json` for shards of `max_shard_size`. Any other file gets safetensors,
    unless `format` names another.

    A path holds either its old content or all of the new, whatever goes wrong. Tied tensors stay tied.
    """
    from tenon.formats.reading import name_of
    from tenon.formats.writing import Writer, format_for

    needs_data("save() writes a file")
    with _called("save"):
        _check_pickle_module(pickle_module)
        if pickle_protocol not in (-1, 2, 3, 4, 5):
            raise ArgumentError(f"pickle_protocol must be from 2 to 5, but is {pickle_protocol!r}")
        name = os.fsdecode(f) if isinstance(f, str | os.PathLike) else name_of(_file_object(f, "write"))
        format = format or format_for(name or "")
        if not _use_new_zipfile_serialization:
            if format not in (None, "torch", "torch-legacy"):
                raise ArgumentError(f"_use_new_zipfile_serialization is for PyTorch's format, but this is {format!r}")
            format = "torch-legacy"
        writer = Writer(format or "safetensors", 5 if pickle_protocol < 0 else pickle_protocol, max_shard_size)
        if isinstance(f, str | os.PathLike):
            with writer.draft(obj, f):
                pass
        else:
            writer.file(obj, f)


@contextlib.contextmanager
def _called(name: str) -> Iterator[None]:
    try:
        yield
    except TenonError as error:
        error.operator = name
        raise


def _file_object(f: IO[bytes], method: str) -> IO[bytes]:
    if isinstance(f, io.TextIOBase) or not hasattr(f, method):
        raise ArgumentTypeError(f"f must be a path or a binary file object, but got {type(f).__name__}")
    return f


def _check_pickle_module(module: Any) -> None:
    if module is not None and getattr(module, "__name__", None) not in ("pickle", "_pickle"):
        raise ArgumentError("pickle_module must be pickle or None, since a file holds only data and never code")


def _is_meta(map_location: Any) -> bool:
    """Return whether tensors are wanted on "meta", and refuse any device but that and the CPU."""
    if isinstance(map_location, Mapping):
        map_location = map_location.get("cpu", "cpu")
    if isinstance(map_location, str | Device):
        return Device(map_location) == META
    if callable(map_location):
        if (place := map_location(storage := Tensor(), "cpu")) is not None and place is not storage:
            raise ArgumentTypeError("a map_location function must return its storage or None, to keep it on the CPU")
    elif map_location is not None:
        raise ArgumentTypeError(f"map_location must be a device, its name or a dict, not {type(map_location).__name__}")
    return False
