"""Chooses the format for a file that is being saved, and puts the file in place once it is whole."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from tenon.core.errors import ArgumentError
from tenon.formats import libtorch, mxnet_params, numpy_files, safetensors, shards, torch_files
from tenon.formats.atomic import replacing
from tenon.formats.sink import Sink

_WRITERS: dict[str, Callable[..., None]] = {
    "safetensors": safetensors.write,
    "torch": torch_files.write_zip,
    "torch-legacy": torch_files.write_legacy,
    "libtorch": libtorch.write,
    "npy": numpy_files.write_npy,
    "npz": numpy_files.write_npz,
    "mxnet": mxnet_params.write,
}
FORMATS = (*_WRITERS, "shards")

SUFFIXES = {
    ".safetensors": "safetensors",
    shards.SUFFIX: "shards",
    **dict.fromkeys((".pt", ".pth", ".ckpt", ".bin", ".tar"), "torch"),
    ".ot": "libtorch",
    ".npy": "npy",
    ".npz": "npz",
    **dict.fromkeys((".params", ".nd"), "mxnet"),
}


def format_for(name: str) -> str | None:
    """Return the format that a file's name asks for, if any."""
    return next((format for suffix, format in SUFFIXES.items() if name.lower().endswith(suffix)), None)


@dataclass(frozen=True)
class Writer:
    """Saves files with these settings. `progress` hears of each run of bytes that is written."""

    format: str
    protocol: int = 2
    max_shard_size: int | str | None = None
    progress: Callable[[int], Any] | None = None

    def __post_init__(self) -> None:
        if self.format not in FORMATS:
            raise ArgumentError(f"format must be one of {', '.join(map(repr, FORMATS))}, but is {self.format!r}")
        if self.max_shard_size is not None and self.format != "shards":
            raise ArgumentError(f"max_shard_size needs an index's name, such as model.safetensors{shards.SUFFIX}")

    def file(self, value: Any, file: IO[bytes], *, is_new: bool = False) -> None:
        """Write `value` to `file`, from where it stands."""
        if self.format == "shards":
            raise ArgumentError("shards are several files, so f must be the path of their index")
        write = _WRITERS[self.format]
        if self.format.startswith("torch"):
            write = functools.partial(write, protocol=self.protocol)
        try:
            write(value, sink := Sink(file, self.progress, is_new=is_new))
        except UnicodeEncodeError as error:
            raise ArgumentError(f"a name holds {error.object[error.start]!r}, which UTF-8 cannot encode") from None
        sink.flush()

    @contextlib.contextmanager
    def draft(self, value: Any, path: str | os.PathLike[str]) -> Iterator[str]:
        """Write `value` beside `path`, and give the draft's path. It replaces `path` if the block ends well."""
        with contextlib.ExitStack() as stack:
            if self.format == "shards":
                most = shards.DEFAULT_SIZE if self.max_shard_size is None else self.max_shard_size
                index = stack.enter_context(shards.written(value, Path(path), most, self.progress))
                (file := stack.enter_context(replacing(path))).write(index)
                file.flush()
            else:
                self.file(value, file := stack.enter_context(replacing(path)), is_new=True)
            yield file.name
