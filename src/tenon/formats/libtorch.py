"""libtorch's archives, which `torch::save` and tch write and `torch.jit.load` opens.

One is a TorchScript module whose attributes are the tensors. Its source code declares them, and is never read here.
"""

from __future__ import annotations

import json
import pickle
from collections.abc import Iterator
from typing import Any

from tenon.core import dtypes
from tenon.core.errors import ArgumentError
from tenon.core.tensor import Tensor
from tenon.formats import notes, torch_files
from tenon.formats.allowed import Maker, Unfinished
from tenon.formats.archives import Archive
from tenon.formats.blocks import Block
from tenon.formats.pickling import Pickler
from tenon.formats.sink import Sink
from tenon.formats.unpickling import Machine

_NOTES = "extra/tenon.json"
_OLD_DTYPES = {
    **{"FLOAT": dtypes.float32, "DOUBLE": dtypes.float64, "FLOAT16": dtypes.float16, "BOOL": dtypes.bool_},
    **{"UINT8": dtypes.uint8, "INT8": dtypes.int8, "INT16": dtypes.int16, "INT32": dtypes.int32, "INT64": dtypes.int64},
}


def read(archive: Archive, folder: str) -> Any:
    """Return the tensors of the module under `folder` by their dotted names, or the value that `write` was given."""
    tensors = dict(_named(torch_files.read_zip(archive, folder, _ModuleMachine), ()))
    if folder + _NOTES not in archive.members:
        return tensors
    return notes.restored(archive.source, tensors, archive.source.json(archive.read(folder + _NOTES), "its notes"))


def write(value: Any, sink: Sink) -> None:
    """Write `value` as a module with each of its tensors as a parameter. A lone tensor is named "0"."""
    tensors, noted = notes.taken_apart(value, "0", with_ties=False)  # The format has its own ties.
    names = [_literal(name) for name in tensors]
    lines = [f"__parameters__ = [{', '.join(names)}]", "__buffers__ = []", "__annotations__ = []"]
    lines += [f"__annotations__[{name}] = Tensor" for name in names]
    code = "class Module(Module):\n" + "".join(f"  {line}\n" for line in lines)
    others = {"code/__torch__.py": code.encode(), "constants.pkl": pickle.dumps((), 2)}
    pickler = Pickler("libtorch")
    pickler.add_object("__torch__.Module", tensors)
    torch_files.write_members(pickler, sink, others | ({_NOTES: json.dumps(noted).encode()} if noted else {}))


def read_old(archive: Archive, folder: str) -> dict[str, Tensor]:
    """Return the tensors in an archive of libtorch 1.0 to 1.2, which describes them in JSON."""
    source = archive.source
    model = source.json(archive.read(f"{folder}model.json"), "its model.json")
    blocks: dict[str, Block] = {}

    def tensor(entry: Any) -> Tensor:
        if (key := entry["data"]["key"]) not in blocks:
            blocks[key] = Block(source, *archive.locate(folder + key))
        shape, strides = ([int(number) for number in entry.get(field, [])] for field in ("dims", "strides"))
        made = blocks[key].tensor(_OLD_DTYPES[entry["dataType"]], shape, strides, int(entry.get("offset", 0)))
        return made.requires_grad_(entry.get("requiresGrad") is True and made.dtype.is_floating_point)

    def named(module: Any, prefix: str) -> Iterator[tuple[str, Tensor]]:
        for each in module.get("parameters", []):
            yield prefix + each["name"], tensor(model["tensors"][int(each["tensorId"])])
        for each in module.get("submodules", []):
            yield from named(each, f"{prefix}{each['name']}.")

    with source.understanding("its model.json"):
        return dict(named(model["mainModule"], ""))


class _ModuleMachine(Machine):
    """Makes a dict of each TorchScript object, and a plain container of each typed one."""

    def find(self, name: str) -> Any:
        if name.startswith("__torch__."):
            return Maker(name, lambda source: Unfinished(lambda state: state))
        if name.startswith(("torch.jit._pickle.build_", "torch.jit._pickle.restore_type_tag")):
            return Maker(name, lambda source, container, tag=None: container)
        return super().find(name)


def _named(value: Any, path: tuple[str, ...]) -> Iterator[tuple[str, Tensor]]:
    if isinstance(value, Tensor):
        yield ".".join(path), value
    elif isinstance(value, dict | list | tuple):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(key, str) or (isinstance(key, int) and abs(key) < 2**63):
                yield from _named(item, (*path, str(key)))


def _literal(name: str) -> str:
    """Return `name` as a string of TorchScript, in which it can only be text."""
    if not name:
        raise ArgumentError("a tensor in a libtorch archive cannot have an empty name")
    escaped = (chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:03o}" for byte in name.encode())
    return f'"{"".join(escaped)}"'
