"""Recognises a file by its content, and hands it to the reader of its format."""

from __future__ import annotations

import io
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any, NamedTuple

from tenon.core.state import interpreting
from tenon.formats import archives, libtorch, mxnet_params, numpy_files, safetensors, shards, torch_files
from tenon.formats.signatures import HEAD_SIZE, describe_foreign
from tenon.formats.source import MAPPED_FROM, Source, one_line, printable

_PICKLES = tuple(bytes([0x80, protocol]) for protocol in (2, 3, 4, 5))

TITLES = {
    "safetensors": "safetensors",
    "shards": "shards with an index",
    "torch": "PyTorch (zip)",
    "torch-legacy": "PyTorch (legacy)",
    "libtorch": "libtorch archive",
    "npy": "NumPy .npy",
    "npz": "NumPy .npz",
    "mxnet": "MXNet .params",
}


class Loaded(NamedTuple):
    """What a file holds, and the name of its format as `save` takes it."""

    value: Any
    format: str


@dataclass(frozen=True)
class Reader:
    """Loads files with these settings."""

    mmap: bool | None = None
    """Whether to map a file. None maps a large one."""
    is_meta: bool = False
    encoding: tuple[str, str] = ("utf-8", "strict")
    _is_shard: bool = False

    def path(self, path: str | os.PathLike[str]) -> Loaded:
        """Load the file at `path`, or the model in that folder."""
        name = os.fsdecode(shards.in_folder(Path(path)) if os.path.isdir(path) else path)
        with open(name, "rb") as file, self._source(file, name) as source:
            return self._read(source, Path(name).parent)

    def file(self, file: IO[bytes]) -> Loaded:
        """Load from where `file` stands. It is mapped only on request, since its owner may write to it."""
        name = name_of(file)
        with replace(self, mmap=bool(self.mmap))._source(file, name or "the file") as source:
            return self._read(source, Path(name).parent if name else None)

    def _source(self, file: IO[bytes], name: str) -> Source:
        source = Source(file, printable(name))
        source.is_meta, source.encoding = self.is_meta, self.encoding
        # The descriptor under anything else, such as a `GzipFile`, has other bytes than it gives.
        if self._maps(source.size) and isinstance(getattr(file, "raw", file), io.FileIO):
            source.map()
        return source

    def _maps(self, size: int) -> bool:
        return size >= MAPPED_FROM if self.mmap is None else self.mmap

    def _read(self, source: Source, folder: Path | None) -> Loaded:
        head = source.peek(HEAD_SIZE)
        with interpreting(None):
            if safetensors.is_start(head):
                return Loaded(safetensors.read(source), "safetensors")
            if head.startswith(archives.MAGICS):
                return _read_archive(source)
            if head.startswith(numpy_files.MAGIC):
                return Loaded(numpy_files.read_npy(source), "npy")
            if head.startswith(mxnet_params.MAGIC + bytes(8)):
                return Loaded(mxnet_params.read(source), "mxnet")
            if head.startswith(_PICKLES):
                return Loaded(torch_files.read_legacy(source), "torch-legacy")
            if len(head) > 8 and shards.is_start(head) and not self._is_shard:
                return Loaded(shards.read(source, folder, self._shard), "shards")
        raise source.error(describe_foreign(head))

    def _shard(self, file: IO[bytes], name: str, total: int) -> tuple[Any, Source]:
        reader = replace(self, mmap=self._maps(total), _is_shard=True)
        source = reader._source(file, name)
        return reader._read(source, None).value, source


def name_of(file: IO[bytes]) -> str | None:
    """Return the path of an open file, if it has one."""
    name = getattr(file, "name", None)
    return os.fsdecode(name) if isinstance(name, str | bytes | os.PathLike) else None


def _read_archive(source: Source) -> Loaded:
    archive = archives.Archive(source)
    tops = {name.rpartition("/")[2]: name[: name.rfind("/") + 1] for name in archive.members if name.count("/") <= 1}
    if "data.pkl" in tops and "constants.pkl" in tops:
        loaded = Loaded(libtorch.read(archive, tops["data.pkl"]), "libtorch")
    elif "data.pkl" in tops:
        loaded = Loaded(torch_files.read_zip(archive, tops["data.pkl"]), "torch")
    elif "model.json" in tops and "version" in tops:
        loaded = Loaded(libtorch.read_old(archive, tops["model.json"]), "libtorch")
    elif numpy_files.is_npz(archive):
        loaded = Loaded(numpy_files.read_npz(archive), "npz")
    else:
        first = one_line(repr(next(iter(archive.members))))
        raise source.error(f"is a zip archive of other files, such as {first}; if one is a checkpoint, unzip it first")
    source.position = source.size
    return loaded
