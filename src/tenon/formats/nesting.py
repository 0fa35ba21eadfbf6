"""Takes a nested checkpoint apart into named tensors and a JSON outline, and puts it together again.

In the outline, None, flags, ints, finite floats and strings stand for themselves. Anything else is a list of a tag and
the contents. Only the types named here or on the allow-list can be made by loading, so no file runs code.
"""

from __future__ import annotations

import json
import math
from argparse import Namespace
from collections import Counter, OrderedDict
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np

from tenon.core import dtypes
from tenon.core.device import CPU, META, Device
from tenon.core.spec import Size
from tenon.core.tensor import Tensor, from_array
from tenon.formats import allowed, kinds, resolving
from tenon.formats.source import Source

_MAPPINGS: dict[str, Any] = {"OrderedDict": OrderedDict, "Counter": Counter, "dict": dict}
_COLLECTIONS: dict[str, Any] = {"Size": Size, "tuple": tuple, "list": list, "set": set}
_NAMESPACES: dict[str, Any] = {"Namespace": Namespace, "SimpleNamespace": SimpleNamespace}
_PARSERS: dict[str, Any] = {"float": float, "complex": complex, "bytes": bytes.fromhex}
_DTYPES = {dtype._name: dtype for dtype in allowed.STORAGE_NAMES}


def is_flat(value: Any) -> bool:
    """Return whether `value` is a dict of dense tensors by name, which needs no outline."""
    return isinstance(value, Mapping) and all(isinstance(k, str) and kinds.is_dense(v) for k, v in value.items())


def flatten(value: Any, lone: str) -> tuple[dict[str, Tensor], str]:
    """Return the tensors in `value`, by their dotted paths, and its outline. The empty path is named `lone`."""
    tensors: dict[str, Tensor] = {}

    def stored(tensor: Tensor, path: tuple[Any, ...]) -> str:
        name = ".".join(map(str, path)) or lone
        while name in tensors:
            name += "'"
        tensors[name] = tensor
        return name

    def entries(mapping: Mapping[Any, Any], path: tuple[Any, ...]) -> list[Any]:
        return [[outline(key, path), outline(item, (*path, key))] for key, item in mapping.items()]

    def items(collection: Any, path: tuple[Any, ...]) -> list[Any]:
        return [outline(item, (*path, number)) for number, item in enumerate(collection)]

    def outline(part: Any, path: tuple[Any, ...]) -> Any:
        kinds.check_depth(path)
        match part:
            case Tensor() if kinds.is_dense(part):
                return ["tensor", names.get(part) or names.setdefault(part, stored(part, path))]
            case np.generic():
                return outline(part.item(), path)
            case np.ndarray() if part.dtype.kind in "SU":
                return ["strings", [part.dtype.kind, part.shape, items(part.flat, path)]]
            case np.ndarray() if part.dtype.newbyteorder("=").name in _DTYPES:
                return ["array", stored(from_array(np.asarray(part, part.dtype.newbyteorder("="), "C")), path)]
            case float() if not math.isfinite(part):
                return ["float", repr(part)]
            case None | int() | float() | str():
                return part
            case complex():
                return ["complex", repr(part)]
            case bytes():
                return ["bytes", part.hex()]
            case dtypes.DType():
                return ["dtype", part._name]
            case Device():
                return ["device", str(part)]
        for tag, kind in (*_MAPPINGS.items(), ("dict", Mapping), *_NAMESPACES.items()):
            if isinstance(part, kind):
                return [tag, entries(vars(part) if tag in _NAMESPACES else part, path)]
        for tag, kind in _COLLECTIONS.items():
            if isinstance(part, kind):
                return [tag, items(part, path)]
        name, arguments = kinds.as_call(part, path)
        return ["call", [name, items(arguments, path)]]

    names: dict[Tensor, str] = {}
    return tensors, json.dumps(outline(value, ()))


def rebuild(source: Source, tensors: Mapping[str, Tensor], outline: Any) -> Any:
    """Undo `flatten`, given the outline's JSON value."""

    def built(part: Any, depth: int) -> Any:
        if depth > kinds.MAX_DEPTH:
            raise source.error(f"holds a value that is nested more than {kinds.MAX_DEPTH} deep")
        match part:
            case None | int() | float() | str():
                return part
            case ["tensor", str(name)]:
                return tensors[name]
            case ["array", str(name)]:
                return tensors[name] if source.is_meta else tensors[name].detach().numpy()
            case ["strings", ["S" | "U" as kind, list(shape), list(texts)]]:
                return _strings(kind, shape, [built(text, depth) for text in texts])
            case ["float" | "complex" | "bytes" as tag, str(text)]:
                return _PARSERS[tag](text)
            case ["dtype", str(name)]:
                return _DTYPES[name]
            case ["device", str(name)]:
                return META if name == "meta" else CPU
            case ["name", str(name)] if not isinstance(found := resolving.find(source, name), allowed.Scaffold):
                return found
            case ["call", [str(name), list(arguments)]]:
                made = resolving.find(source, name).function(source, *(built(each, depth + 1) for each in arguments))
                if not isinstance(made, allowed.Scaffold):
                    return made
            case [str(tag), list(items)] if tag in _COLLECTIONS:
                return _COLLECTIONS[tag]([built(item, depth + 1) for item in items])
            case [str(tag), list(pairs)] if tag in _MAPPINGS or tag in _NAMESPACES:
                entries = {built(key, depth + 1): built(item, depth + 1) for key, item in pairs}
                if tag in _MAPPINGS:
                    return _MAPPINGS[tag](entries)
                return allowed.with_attributes(_NAMESPACES[tag](), entries)
        raise source.damaged("its outline has a part of an unknown kind")

    return built(outline, 0)


def _strings(kind: str, shape: list[int], texts: list[Any]) -> np.ndarray:
    if not all(isinstance(text, str | bytes) for text in texts):
        raise TypeError("an array of strings holds something else")
    if len(texts) * max(map(len, texts), default=0) > 1 << 26:  # Each is padded to the longest.
        raise ValueError("an array of strings is too large")
    return np.array(texts, kind).reshape(shape)
