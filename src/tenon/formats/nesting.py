"""Takes a nested checkpoint apart into named tensors and a JSON outline, and puts it together again.

In the outline, None, flags, ints, finite floats and strings stand for themselves. Anything else is a list of a tag and
the contents. Only the types named here can be made by loading, so no file runs code.
"""

from __future__ import annotations

import json
import math
from collections import Counter, OrderedDict
from collections.abc import Mapping
from typing import Any

import numpy as np

from tenon.core import dtypes
from tenon.core.device import CPU, Device
from tenon.core.errors import ArgumentTypeError, OperationError
from tenon.core.spec import Size
from tenon.core.tensor import Tensor, from_array

_MAPPINGS = {"OrderedDict": OrderedDict, "Counter": Counter, "dict": dict}
_COLLECTIONS = {"Size": Size, "tuple": tuple, "list": list, "set": set}


def is_flat(value: Any) -> bool:
    """Return whether `value` is a dict of tensors by name, which needs no outline."""
    return isinstance(value, Mapping) and all(isinstance(k, str) and isinstance(v, Tensor) for k, v in value.items())


def flatten(value: Any) -> tuple[dict[str, Tensor], str]:
    """Return the tensors in `value`, by their dotted paths, and its outline."""
    tensors: dict[str, Tensor] = {}
    names: dict[Tensor, str] = {}

    def stored(tensor: Tensor, path: tuple[Any, ...]) -> str:
        if tensor not in names:
            name = ".".join(map(str, path)) or "tensor"
            while name in tensors:
                name += "'"
            tensors[name], names[tensor] = tensor, name
        return names[tensor]

    def outline(part: Any, path: tuple[Any, ...]) -> Any:
        match part:
            case Tensor():
                return ["tensor", stored(part, path)]
            case np.generic():
                return outline(part.item(), path)
            case np.ndarray():
                return ["array", stored(from_array(part.copy()), path)]
            case float() if not math.isfinite(part):
                return ["float", repr(part)]
            case None | int() | float() | str():
                return part
            case complex():
                return ["complex", repr(part)]
            case bytes():
                return ["bytes", part.hex()]
            case dtypes.DType():
                return ["dtype", part._numpy.name]
            case Device():
                return ["device", str(part)]
        for tag, kind in _MAPPINGS.items():
            if isinstance(part, kind):
                return [tag, [[outline(key, path), outline(item, (*path, key))] for key, item in part.items()]]
        for tag, kind in _COLLECTIONS.items():
            if isinstance(part, kind):
                return [tag, [outline(item, (*path, number)) for number, item in enumerate(part)]]
        raise ArgumentTypeError(
            f"{'obj' + ''.join(f'[{key!r}]' for key in path)} is {type(part).__name__}, but a file holds only tensors, "
            "plain values, and dicts and lists of those; save a module's state_dict(), or an object's vars()"
        )

    return tensors, json.dumps(outline(value, ()))


def rebuild(tensors: Mapping[str, Tensor], text: str, source: str) -> Any:
    """Undo `flatten`. Errors call the file `source`."""
    leaves: dict[str, Any] = {
        "tensor": tensors.__getitem__,
        "array": lambda name: tensors[name]._data,
        "float": float,
        "complex": complex,
        "bytes": bytes.fromhex,
        "dtype": lambda name: dtypes.from_numpy_dtype(np.dtype(name)),
        "device": lambda name: CPU,
    }

    def built(part: Any) -> Any:
        if not isinstance(part, list):
            return part
        tag, contents = part
        if tag in _MAPPINGS:
            return _MAPPINGS[tag]({built(key): built(item) for key, item in contents})
        return _COLLECTIONS[tag](map(built, contents)) if tag in _COLLECTIONS else leaves[tag](contents)

    try:
        return built(json.loads(text))
    except (ValueError, TypeError, LookupError, RecursionError) as error:
        raise OperationError(f"{source} has a damaged outline ({error!r})") from None
