"""A checkpoint in several files, with a JSON index whose `weight_map` says which file has each tensor."""

from __future__ import annotations

import contextlib
import errno
import itertools
import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

from tenon.core.errors import ArgumentError
from tenon.core.tensor import Tensor
from tenon.formats import notes, safetensors
from tenon.formats.atomic import replacing
from tenon.formats.sink import Sink
from tenon.formats.source import FileError, Source, one_line

SUFFIX = ".index.json"
DEFAULT_SIZE = 5_000_000_000

_MOST_BYTES = 100_000_000
_USUAL = ("model.safetensors.index.json", "model.safetensors", "pytorch_model.bin.index.json", "pytorch_model.bin")
_UNITS = {"": 1, "K": 10**3, "M": 10**6, "G": 10**9, "T": 10**12, "KI": 2**10, "MI": 2**20, "GI": 2**30, "TI": 2**40}


def is_start(head: bytes) -> bool:
    """Return whether `head` is how a JSON object begins, in any of JSON's encodings, or is an index gone wrong."""
    text = head.decode(json.detect_encoding(head), "ignore")
    return text.lstrip().startswith("{") or '"weight_map"' in text


def in_folder(folder: Path) -> Path:
    """Return the file to load for a model's folder."""
    found = [folder / name for name in _USUAL if (folder / name).is_file()][:1]
    found = found or sorted(folder.glob(f"*{SUFFIX}")) or sorted(folder.glob("*.safetensors"))
    if len(found) != 1:
        raise IsADirectoryError(
            errno.EISDIR, f"Is a directory with {len(found) or 'no'} checkpoints; name a file", str(folder)
        )
    return found[0]


def parse(source: Source) -> tuple[dict[str, str], dict[str, Any]]:
    """Return the shard of each tensor, and the metadata."""
    if source.size > _MOST_BYTES:
        raise source.error(f"is JSON of more than {_MOST_BYTES} bytes, and not an index of shards")
    text = source.take(source.size)
    try:
        index = source.json(text, "it")
    except FileError:
        if text.count(b"{") > text.count(b"}"):
            raise source.error("is truncated JSON") from None
        raise
    if not isinstance(index, dict) or "weight_map" not in index:
        is_symbol = isinstance(index, dict) and "nodes" in index
        what = "an MXNet symbol, which mx.sym.load reads" if is_symbol else "JSON with no weight_map"
        raise source.error(f"is {what}, and not a file of tensors or an index of shards")
    shards, metadata = index["weight_map"], index.get("metadata")
    if not (isinstance(shards, dict) and all(isinstance(name, str) for name in shards.values())):
        raise source.damaged("its weight_map does not map names of tensors to names of files")
    for name in set(shards.values()):
        path = PurePosixPath(name.replace("\\", "/"))
        if path.is_absolute() or ".." in path.parts or not path.parts or not name.isprintable() or name[1:2] == ":":
            raise source.error(f"names the shard {one_line(repr(name))}, which is not a file in its folder")
    return shards, metadata if isinstance(metadata, dict) else {}


def read(source: Source, folder: Path | None, open_shard: Callable[..., tuple[Any, Source]]) -> Any:
    """Return the tensors that the index names. `open_shard` takes a file, its name and the size of all the shards."""
    shards, metadata = parse(source)
    if folder is None:
        raise source.error("is an index of shards, so it must be loaded by its path")
    paths = {name: folder / name.replace("\\", "/") for name in shards.values()}
    for name, path in paths.items():
        if not os.path.isfile(path):
            raise source.error(f"names the shard {one_line(repr(name))}, which is missing")
    total = sum(path.stat().st_size for path in set(paths.values()))
    with contextlib.ExitStack() as stack:
        contents = {}
        for path in dict.fromkeys(paths.values()):
            contents[path], shard = open_shard(stack.enter_context(open(path, "rb")), str(path), total)
            source.blocks.update(stack.enter_context(shard).blocks)
        tensors = {}
        for key, name in shards.items():
            if not isinstance(content := contents[paths[name]], dict) or key not in content:
                raise source.error(f"puts {one_line(repr(key))} in {name}, which lacks it")
            tensors[key] = content[key]
        return notes.restored(source, tensors, metadata)


@contextlib.contextmanager
def written(value: Any, path: Path, most: int | str, progress: Callable[[int], Any] | None) -> Iterator[bytes]:
    """Write the shards of `value` beside `path`, and give their index, for the block to put there.

    No file is overwritten, so the old index stays true until it is replaced. Whichever set of shards is then left
    without an index is removed.
    """
    tensors, noted = notes.taken_apart(value, "tensor")
    groups = _grouped(tensors, _in_bytes(most))
    stem = path.name.removesuffix(SUFFIX).removesuffix(".safetensors")
    old = _own_shards(path, stem)
    for attempt in itertools.count():
        prefix = f"{stem}-v{attempt + 1}" if attempt else stem
        names = [f"{prefix}-{number + 1:05}-of-{len(groups):05}.safetensors" for number in range(len(groups))]
        if not any(os.path.lexists(path.with_name(name)) for name in names):
            break
    try:
        for name, group in zip(names, groups, strict=True):
            with replacing(path.with_name(name)) as file:
                safetensors.write_tensors(group, {}, Sink(file, progress, is_new=True))
        places = {key: name for name, group in zip(names, groups, strict=True) for key in group}
        metadata = {"total_size": sum(tensor.nbytes for tensor in tensors.values()), **noted}
        yield json.dumps({"metadata": metadata, "weight_map": places}, indent=2).encode() + b"\n"
    finally:
        for name in (old | set(names)) - _own_shards(path, stem):
            with contextlib.suppress(OSError):
                path.with_name(name).unlink()


def _own_shards(index: Path, stem: str) -> set[str]:
    """Return the shards that `index` lists, of those that are named after it."""
    try:
        with open(index, "rb") as file:
            names = set(parse(Source(file, index.name))[0].values())
    except (FileNotFoundError, IsADirectoryError, FileError):
        return set()
    return {name for name in names if re.fullmatch(rf"{re.escape(stem)}(-v\d+)?-\d+-of-\d+\.safetensors", name)}


def _grouped(tensors: Mapping[str, Tensor], most: int) -> list[dict[str, Tensor]]:
    groups: list[dict[str, Tensor]] = []
    size = 0
    for name, tensor in tensors.items():
        if not groups or size + tensor.nbytes > most:
            groups.append({})
            size = 0
        groups[-1][name] = tensor
        size += tensor.nbytes
    return groups


def _in_bytes(size: int | str) -> int:
    found = re.fullmatch(r"(\d+(?:\.\d+)?) *((?:[KMGT]I?)?)B?", str(size).upper())
    if not found or (count := int(float(found[1]) * _UNITS[found[2]])) < 1:
        raise ArgumentError(f"max_shard_size must be a number of bytes, or text such as '2GB', but is {size!r}")
    return count
