"""The two forms of `torch.save`: a pickle that refers to storages by key, and the storages' raw bytes.

The zip form has each as a member. The legacy form has three small pickles, the value's, a pickled list of the keys,
and then each storage after its length.
"""

from __future__ import annotations

import pickle
import struct
from collections.abc import Callable
from typing import Any

from tenon.formats.allowed import StorageType, Stored
from tenon.formats.archives import Archive, ArchiveWriter
from tenon.formats.blocks import Block
from tenon.formats.opcodes import read_program
from tenon.formats.pickling import Pickler
from tenon.formats.sink import Sink
from tenon.formats.source import Source, is_count
from tenon.formats.unpickling import Machine

_MAGIC, _VERSION = 0x1950A86A20F9469CFC6C, 1001
_SYSTEM = {"protocol_version": _VERSION, "little_endian": True, "type_sizes": {"short": 2, "int": 4, "long": 4}}


def read_zip(archive: Archive, folder: str, machine: Callable[..., Machine] = Machine) -> Any:
    """Return the value in an archive whose members lie under `folder`."""
    source = archive.source
    is_swapped = f"{folder}byteorder" in archive.members and archive.read(f"{folder}byteorder") == b"big"
    blocks: dict[str, Block] = {}

    def fetch(reference: Any) -> Stored:
        kind, key, nbytes, _ = _parsed(reference)
        if key not in blocks:
            blocks[key] = Block(source, *archive.locate(f"{folder}data/{key}"), is_swapped=is_swapped)
        if blocks[key].nbytes < nbytes:
            raise source.damaged(f"the storage {key!r} has {blocks[key].nbytes} bytes but needs {nbytes}")
        return Stored(kind, blocks[key])

    return machine(source, fetch).load(read_program(archive.opened(f"{folder}data.pkl")))


def write_zip(value: Any, sink: Sink, protocol: int = 2) -> None:
    """Write `value` in the zip form."""
    pickler = Pickler("zip", protocol)
    pickler.add(value)
    write_members(pickler, sink, {})


def write_members(pickler: Pickler, sink: Sink, others: dict[str, bytes]) -> None:
    """Write the archive of a pickle and its storages, with `others` beside them."""
    program, blocks = pickler.finish()
    with ArchiveWriter(sink) as archive:
        for name, content in {"data.pkl": program, **others, "byteorder": b"little", "version": b"3\n"}.items():
            archive.add(f"archive/{name}", content)
        for key, block in enumerate(blocks):
            archive.add(f"archive/data/{key}", b"", block)


def read_legacy(source: Source) -> Any:
    """Return the value in a file of the legacy form."""
    magic = Machine(source).load(read_program(source))
    if type(magic) is not int or magic != _MAGIC:
        raise source.error("is a plain pickle, and not a file that torch.save wrote")
    version = Machine(source).load(read_program(source))
    if type(version) is not int or version != _VERSION:
        raise source.damaged("it has an unknown version of PyTorch's legacy format")
    read_program(source)  # A description of the machine that wrote it, which changes nothing.
    program = read_program(source)

    # Only the value's pickle tells how long each storage is in bytes, and so where the next one starts.
    sizes: dict[str, tuple[int, int]] = {}

    def note(reference: Any) -> None:
        kind, key, nbytes, _ = _parsed(reference)
        sizes.setdefault(key, (nbytes, kind.dtype.itemsize))

    _Skimmer(source, note).run(program)
    keys = Machine(source).load(read_program(source))
    if not (isinstance(keys, list) and all(isinstance(key, str) for key in keys) and sorted(keys) == sorted(sizes)):
        raise source.damaged("its list of storages is not that of its tensors")
    blocks = {}
    for key in keys:
        nbytes, itemsize = sizes[key]
        if source.numbers("q")[0] * itemsize != nbytes:
            raise source.damaged(f"the storage {key!r} has two different sizes")
        blocks[key] = Block(source, source.skip(nbytes), nbytes)

    def fetch(reference: Any) -> Stored:
        kind, key, _, start = _parsed(reference)
        return Stored(kind, blocks[key], start)

    return Machine(source, fetch).load(program)


def write_legacy(value: Any, sink: Sink, protocol: int = 2) -> None:
    """Write `value` in the legacy form."""
    pickler = Pickler("legacy", protocol)
    pickler.add(value)
    program, blocks = pickler.finish()
    sink.write(b"".join(pickle.dumps(each, protocol) for each in (_MAGIC, _VERSION, _SYSTEM)) + program)
    sink.write(pickle.dumps([str(key) for key in range(len(blocks))], protocol))
    for block in blocks:
        sink.write(struct.pack("<q", pickler.count_of(block)))
        sink.write_array(block)


def _parsed(reference: Any) -> tuple[StorageType, str, int, int]:
    """Return a storage's class, key and size in bytes, and where it starts if it is a view of another."""
    match reference:
        case (str("storage") | bytes(b"storage"), StorageType() as kind, str(key), _, count, *rest) if is_count(count):
            match rest:
                case [] | [None]:
                    return kind, key, count * kind.dtype.itemsize, 0
                case [(_, start, _)] if is_count(start):  # Before PyTorch 0.4.
                    return kind, key, count * kind.dtype.itemsize, start
    raise ValueError("it refers to something that is not a storage")


class _Skimmer(Machine):
    """Goes through a pickle for its storages, and makes nothing."""

    def call(self, maker: Any, arguments: Any) -> None:
        pass

    def build(self, target: Any, state: Any) -> None:
        pass

    def fill(self, target: Any, items: list[Any], kind: type) -> None:
        pass
