"""Writes the pickles that PyTorch writes. Python's pickler cannot, since it imports whatever it names.

Only instructions that `torch.load` takes under `weights_only` are used.
"""

from __future__ import annotations

import argparse
import pickle
import struct
import types
from collections import Counter, OrderedDict
from collections.abc import Mapping
from typing import Any

import numpy as np

from tenon.core import dtypes
from tenon.core.device import META, Device
from tenon.core.errors import ArgumentTypeError
from tenon.core.spec import Size
from tenon.core.tensor import Tensor
from tenon.formats import kinds, sharing
from tenon.formats.allowed import STORAGE_NAMES
from tenon.kernels.buffer import dense_strides
from tenon.nn.parameter import Parameter

_UNTYPED = (dtypes.uint16, dtypes.uint32, dtypes.uint64)
"""The dtypes that PyTorch has storage classes for in C++, but not in Python."""

_NO_HOOKS = pickle.GLOBAL + b"collections\nOrderedDict\n" + pickle.EMPTY_TUPLE + pickle.REDUCE

Path = tuple[Any, ...]


class Pickler:
    """Pickles one value for a `dialect`: "zip", "legacy" or "libtorch"."""

    def __init__(self, dialect: str, protocol: int = 2) -> None:
        self._dialect = dialect
        self._parts: list[bytes | Tensor] = [pickle.PROTO + bytes([protocol])]
        self._quantized_dtypes: dict[Tensor, dtypes.DType] = {}  # By their integers, which give only a place.
        self._memo: dict[int | str, tuple[int, Any]] = {}

    def finish(self) -> tuple[bytes, list[np.ndarray]]:
        """Return the pickle, and the storages, whose keys are their positions."""
        # A tensor's place in a storage is known only once all the tensors have been seen.
        blocks, places = sharing.lay_out(part for part in self._parts if isinstance(part, Tensor))
        parts = (part if isinstance(part, bytes) else self._tensor(part, places[part], blocks) for part in self._parts)
        return b"".join(parts) + pickle.STOP, blocks

    def count_of(self, block: np.ndarray) -> int:
        """Return the length that the pickle gives a storage."""
        return block.nbytes if self._is_untyped(dtypes.from_numpy_dtype(block.dtype)) else block.size

    def add(self, value: Any, path: Path = ()) -> None:
        """Append the instructions that make `value`, which lies at `path` in what is being saved."""
        kinds.check_depth(path)
        if isinstance(value, np.generic):  # `torch.load` refuses NumPy's own by default.
            value = value.item()
        if value is None or isinstance(value, int | float | str):
            self._parts.append(_atom(value))
        elif id(value) in self._memo:
            self._parts.append(pickle.LONG_BINGET + struct.pack("<I", self._memo[id(value)][0]))
        else:
            self._compound(value, path)
            self._parts.append(pickle.LONG_BINPUT + struct.pack("<I", len(self._memo)))
            self._memo[id(value)] = len(self._memo), value  # Held, so that its id is not used again.

    def add_object(self, name: str, attributes: Mapping[str, Any], path: Path = ()) -> None:
        """Append the instructions that make an instance of the class `name`."""
        self._parts.append(_named(name) + pickle.EMPTY_TUPLE + pickle.NEWOBJ + pickle.EMPTY_DICT)
        self._entries(attributes, path)
        self._parts.append(pickle.BUILD)

    def _compound(self, value: Any, path: Path) -> None:
        emit = self._parts.append
        match value:
            case Tensor() if self._dialect == "libtorch":
                emit(value)
            case Tensor() if isinstance(value, Parameter):
                arguments: tuple[Any, ...] = value.detach(), value.requires_grad, OrderedDict()
                self._call("torch._utils._rebuild_parameter", arguments, path)
            case Tensor() if value.device == META:
                layout = value.dtype, tuple(value.shape), dense_strides(value.shape), value.requires_grad
                self._call("torch._utils._rebuild_meta_tensor_no_storage", layout, path)
            case Tensor() if kinds.is_dense(value):
                emit(value)
            case Tensor() if value.is_quantized:
                self._quantized(value, path)
            case Counter():
                self._call("collections.Counter", (dict(value),), path)
            case OrderedDict():
                self._call("collections.OrderedDict", (), path)
                self._entries(value, path)
                if hasattr(value, "_metadata"):  # The versions of a state dict's modules.
                    self.add({"_metadata": value._metadata}, path)
                    emit(pickle.BUILD)
            case dict() | Mapping():
                emit(pickle.EMPTY_DICT)
                self._entries(value, path)
            case Size():
                self._call("torch.Size", (tuple(value),), path)
            case tuple() | list():
                emit(pickle.MARK if isinstance(value, tuple) else pickle.EMPTY_LIST + pickle.MARK)
                for number, item in enumerate(value):
                    self.add(item, (*path, number))
                emit(pickle.TUPLE if isinstance(value, tuple) else pickle.APPENDS)
            case set():
                self._call("builtins.set", (list(value),), path)
            case bytes():
                self._call("_codecs.encode", (value.decode("latin1"), "latin1"), path)
            case complex():
                self._call("builtins.complex", (value.real, value.imag), path)
            case dtypes.DType():
                emit(_named(f"torch.{value._name}"))
            case Device():
                self._call("torch.device", (str(value),), path)
            case argparse.Namespace():
                self.add_object("argparse.Namespace", vars(value), path)
            case types.SimpleNamespace():
                self.add_object("types.SimpleNamespace", vars(value), path)
            case np.ndarray():
                self._array(value, path)
            case _:
                self._call(*kinds.as_call(value, path), path)

    def _call(self, name: str, arguments: tuple[Any, ...], path: Path) -> None:
        self._parts.append(_named(name) + pickle.MARK)
        for argument in arguments:
            self.add(argument, path)
        self._parts.append(pickle.TUPLE + pickle.REDUCE)

    def _entries(self, mapping: Mapping[Any, Any], path: Path) -> None:
        if mapping:
            self._parts.append(pickle.MARK)
            for key, item in mapping.items():
                self.add(key, path)
                self.add(item, (*path, key))
            self._parts.append(pickle.SETITEMS)

    def _quantized(self, tensor: Tensor, path: Path) -> None:
        integers, (scheme, *parameters) = kinds.stored_parts(tensor)
        self._quantized_dtypes[integers := integers.detach()] = tensor.dtype
        self._parts += _named("torch._utils._rebuild_qtensor") + pickle.MARK, integers
        self._parts.append(pickle.MARK + _named(f"torch.{scheme.removesuffix('_float_qparams')}"))
        for parameter in parameters:
            self.add(parameter, path)
        self._parts.append(pickle.TUPLE + _atom(False) + _NO_HOOKS + pickle.TUPLE + pickle.REDUCE)

    def _array(self, array: np.ndarray, path: Path) -> None:
        if array.dtype.kind not in "biufcSU":
            raise ArgumentTypeError(f"{kinds.subscripted(path)} is a NumPy array of {array.dtype}, not of numbers")
        _, arguments, state = array.dtype.__reduce__()  # type: ignore[str-unpack]
        blank = _tuple(_named("numpy.ndarray"), _tuple(_atom(0)), _atom("b"))
        self._parts.append(_named("numpy._core.multiarray._reconstruct") + blank + pickle.REDUCE)
        self._parts.append(pickle.MARK + _atom(1) + _atoms(array.shape))
        self._parts.append(_named("numpy.dtype") + _atoms(arguments) + pickle.REDUCE + _atoms(state) + pickle.BUILD)
        self._parts.append(_atom(False))
        self._compound(array.tobytes(), path)
        self._parts.append(pickle.TUPLE + pickle.BUILD)

    def _is_untyped(self, dtype: dtypes.DType) -> bool:
        return dtype in _UNTYPED and self._dialect != "libtorch"

    def _tensor(self, tensor: Tensor, place: sharing.Place, blocks: list[np.ndarray]) -> bytes:
        is_untyped = self._is_untyped(tensor.dtype)
        dtype = self._quantized_dtypes.get(tensor, tensor.dtype)
        kind = "torch.storage.UntypedStorage" if is_untyped else f"torch.{STORAGE_NAMES[dtype]}Storage"
        rest = str(place.block), "cpu", self.count_of(blocks[place.block]), *[None] * (self._dialect == "legacy")
        storage = _tuple(_atom("storage"), _named(kind), *map(_atom, rest)) + pickle.BINPERSID
        arguments = [storage, _atom(place.offset), _atoms(tensor.shape), _atoms(place.strides)]
        if dtype is not tensor.dtype:
            return b"".join(arguments)
        arguments += [_atom(tensor.requires_grad), _NO_HOOKS, *[_named(f"torch.{tensor.dtype._name}")] * is_untyped]
        return _named(f"torch._utils._rebuild_tensor_v{2 + is_untyped}") + _tuple(*arguments) + pickle.REDUCE


def _atom(value: int | float | str | None) -> bytes:
    if value is None or isinstance(value, bool):
        return pickle.NONE if value is None else pickle.NEWTRUE if value else pickle.NEWFALSE
    if isinstance(value, str):
        text = value.encode("utf-8", "surrogatepass")
        return pickle.BINUNICODE + struct.pack("<I", len(text)) + text
    if isinstance(value, float):
        return pickle.BINFLOAT + struct.pack(">d", value)
    if -(2**31) <= value < 2**31:
        return pickle.BININT + struct.pack("<i", value)
    digits = value.to_bytes(max(value.bit_length() // 8 + 1, 8), "little", signed=True)  # libtorch takes only 8.
    length = pickle.LONG1 + bytes([len(digits)]) if len(digits) < 256 else pickle.LONG4 + struct.pack("<i", len(digits))
    return length + digits


def _named(name: str) -> bytes:
    module, _, member = name.rpartition(".")
    return pickle.GLOBAL + f"{module}\n{member}\n".encode()


def _tuple(*items: bytes) -> bytes:
    return pickle.MARK + b"".join(items) + pickle.TUPLE


def _atoms(values: Any) -> bytes:
    return _tuple(*map(_atom, values))
