"""`load` and `save`. A file is recognised by its content, never by its name."""

from __future__ import annotations

import contextlib
import io
import os
import warnings
from collections.abc import Iterator, Mapping
from typing import IO, Any

from tenon.core.device import Device, cpu_only
from tenon.core.errors import ArgumentTypeError, OperationError, TenonError
from tenon.core.state import needs_data
from tenon.core.tensor import Tensor
from tenon.formats import safetensors
from tenon.formats.atomic import replace_file
from tenon.formats.signatures import HEAD_SIZE, describe_foreign

File = str | os.PathLike[str] | IO[bytes]

_OTHER_LIBRARIES = {
    ".pt": "PyTorch",
    ".pth": "PyTorch",
    ".ot": "libtorch",
    ".npy": "NumPy",
    ".npz": "NumPy",
    ".params": "MXNet",
}


def load(f: File, map_location: Any = None, *, weights_only: bool | None = None) -> Any:
    """Return what `save` wrote, or the tensors by name in any safetensors file. `f` is a path or a binary file.

    Each tensor owns writable memory, so the file may change afterwards. `map_location` may name the CPU, or be a
    function that leaves storage there. No file can run code, whatever `weights_only` says.
    """
    needs_data("load() reads a file")
    with _called("load"):
        _check_location(map_location)
        with _reading(f) as file:
            name = getattr(file, "name", "the file")
            head = file.read(HEAD_SIZE)
            if not safetensors.is_start(head):
                raise OperationError(f"{name} {describe_foreign(head)}")
            return safetensors.decode(head + file.read(), name)


def save(obj: Any, f: File) -> None:
    """Write tensors and plain values, in any nest of dicts and lists, as safetensors to a path or a binary file.

    A path holds either its old content or all of the new, whatever goes wrong. Only values are kept: each tensor is
    stored apart from any that share its memory, and without its history.
    """
    with _called("save"):
        content = safetensors.encode(obj)
        if isinstance(f, str | os.PathLike):
            _warn_if_misleading(os.fsdecode(f))
            replace_file(f, content)
        else:
            _file_object(f, "write").write(content)


@contextlib.contextmanager
def _called(name: str) -> Iterator[None]:
    try:
        yield
    except TenonError as error:
        error.operator = name
        raise


def _reading(f: File) -> contextlib.AbstractContextManager[IO[bytes]]:
    return open(f, "rb") if isinstance(f, str | os.PathLike) else contextlib.nullcontext(_file_object(f, "read"))


def _file_object(f: IO[bytes], method: str) -> IO[bytes]:
    if isinstance(f, io.TextIOBase) or not hasattr(f, method):
        raise ArgumentTypeError(f"f must be a path or a binary file object, but got {type(f).__name__}")
    return f


def _check_location(map_location: Any) -> None:
    if isinstance(map_location, Mapping):
        cpu_only(map_location.get("cpu", "cpu"))
    elif isinstance(map_location, str | Device):
        cpu_only(map_location)
    elif callable(map_location):
        if (place := map_location(storage := Tensor(), "cpu")) is not None and place is not storage:
            raise ArgumentTypeError("a map_location function must return its storage or None, to keep it on the CPU")
    elif map_location is not None:
        raise ArgumentTypeError(f"map_location must be a device, its name or a dict, not {type(map_location).__name__}")


def _warn_if_misleading(path: str) -> None:
    stem, suffix = os.path.splitext(path)
    if library := _OTHER_LIBRARIES.get(suffix.lower()):
        warnings.warn(
            f"save: {path} will hold safetensors, which tenon.load reads but {library} does not expect under that "
            f"name; call it {stem}.safetensors if another program is to read it",
            stacklevel=3,
        )
