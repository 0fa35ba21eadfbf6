"""Facts about Python objects, such as "this dict holds that very object", and a native loop that checks many at once.

The loop holds the GIL and asks through CPython's stable C functions, comparing addresses alone. The objects are kept
alive meanwhile, so that no other can take an address. A fact may also have a stamp: a word of its holder that cannot
stay the same if the fact changes. While that stands the fact is not asked about, so a dict costs one load.

Each public function gives the facts on which one Python expression's value rests, or None if there could be others.
"""

from __future__ import annotations

import collections
import ctypes
import functools
import itertools
import sys
import sysconfig
from collections.abc import Callable, Iterable
from types import GetSetDescriptorType, MemberDescriptorType
from typing import Any, NamedTuple

import numpy as np

from tenon.codegen.jit import shared_library
from tenon.codegen.language import Kernel
from tenon.codegen.target import Target, current_target
from tenon.codegen.values import I64
from tenon.core.tensor import Tensor
from tenon.graph.objects import MISSING

CAN_CHECK = sys.implementation.name == "cpython" and not sysconfig.get_config_var("Py_GIL_DISABLED")

HAS_STAMPS = sys.version_info < (3, 12) and not hasattr(sys, "getobjects")
"""Whether objects are laid out as this file expects, and each change to a dict gives it a new version (PEP 509)."""

_TYPE_WORD, _VERSION_WORD = object.__basicsize__ - 8, object.__basicsize__ + 8
_NO_STAMP = ctypes.c_int64(0)

_ITEM, _SIZE, _TYPE, _NAMESPACE = "PyDict_GetItem", "PyDict_Size", "PyObject_Type", "PyObject_GenericGetDict"
_TENSOR_STATE = ("_data", "_spec", "_requires_grad", "_edge", "_cut", "_is_versioned")


class Fact(NamedTuple):
    """The C function `reader` answers `word` about `holder` and the key at the address `key`."""

    reader: str
    holder: int
    key: int
    word: int


Facts = dict[Fact, tuple[Any, ...]]
"""Each with the objects whose addresses it names."""


def of_nothing() -> Facts:
    """For an expression in values that cannot change."""
    return {}


def of_item(holder: Any, key: Any) -> Facts | None:
    """For `dict.get(holder, key)`."""
    if not isinstance(holder, dict) or not (type(key) in (str, int) or type(key).__hash__ is object.__hash__):
        return None
    value = dict.get(holder, key, MISSING)
    return {Fact(_ITEM, id(holder), id(key), 0 if value is MISSING else id(value)): (holder, key, value)}


def of_size(holder: Any) -> Facts | None:
    """For `len(holder)`."""
    if type(holder) in (dict, collections.defaultdict, collections.OrderedDict):
        return {Fact(_SIZE, id(holder), 0, len(holder)): (holder,)}
    return {} if type(holder) is tuple else None


def of_type(holder: Any) -> Facts:
    """For `type(holder)`."""
    kind = type(holder)
    if kind in (dict, list, tuple, float):  # Their instances cannot be given another class.
        return {}
    return {Fact(_TYPE, id(holder), 0, id(kind)): (holder, kind)}


def of_namespace(holder: Any) -> Facts | None:
    """For `holder.__dict__`."""
    is_stored = type(_member(type(holder), "__dict__")) in (GetSetDescriptorType, MemberDescriptorType)
    if not is_stored or not type(holder).__dictoffset__ or type(holder).__getattribute__ is not object.__getattribute__:
        return None
    return of_type(holder) | {Fact(_NAMESPACE, id(holder), 0, id(vars(holder))): (holder, vars(holder))}


def of_attributes(holder: Any, *names: str) -> Facts | None:
    """For attributes that lie in `holder.__dict__`, or else have a default in `Tensor`."""
    facts = of_namespace(holder)
    if facts is None:
        return None
    for name in names:
        member = _member(type(holder), name)
        has_default = member is not MISSING and member is vars(Tensor).get(name, MISSING)
        if hasattr(type(member), "__get__") or not (has_default or name in vars(holder)):
            return None
        facts |= of_item(vars(holder), name) or {}
    return facts


def of_tensor(tensor: Tensor) -> Facts | None:
    """For a tensor's class, layout and place on the tape. Nothing changes the layout of a tensor's own array."""
    is_plain = type(tensor._data) is np.ndarray and tensor._cut is None  # A view's history follows its base's.
    return of_attributes(tensor, *_TENSOR_STATE) if is_plain else None


def _member(cls: type, name: str) -> Any:
    for base in cls.__mro__:
        if name in vars(base):
            return vars(base)[name]
    return MISSING


def checker(facts: Facts) -> Callable[[], int]:
    """Return a function that tells whether all of `facts` still hold."""
    by_stamp: dict[int, list[Fact]] = {}
    for fact, (holder, *_) in facts.items():
        by_stamp.setdefault(_stamp_address(fact.reader, holder), []).append(fact)
    groups = by_stamp.values()
    stamps = _table((address, -1) for address in by_stamp)
    edges = _table((edge,) for edge in itertools.accumulate(map(len, groups), initial=0))
    rows = _table(
        (_address_of(reader), holder, key, word, reader in (_TYPE, _NAMESPACE))
        for reader, holder, key, word in itertools.chain.from_iterable(groups)
    )
    header = _table([(len(stamps), stamps.ctypes.data, edges.ctypes.data, rows.ctypes.data, _address_of("Py_DecRef"))])
    check = functools.partial(_loop(current_target()), ctypes.c_int64(header.ctypes.data))
    vars(check)["kept"] = facts, header, stamps, edges, rows
    return check


def _stamp_address(reader: str, holder: Any) -> int:
    if not HAS_STAMPS:
        return ctypes.addressof(_NO_STAMP)
    if reader == _NAMESPACE:
        return _place_of_dict()(holder)
    return id(holder) + (_TYPE_WORD if reader == _TYPE else _VERSION_WORD)


def _table(rows: Iterable[tuple[int, ...]]) -> np.ndarray:
    return np.array(list(rows), np.int64)


@functools.cache
def _address_of(function: str) -> int:
    return ctypes.cast(getattr(ctypes.pythonapi, function), ctypes.c_void_p).value or 0


@functools.cache
def _place_of_dict() -> Callable[[object], int]:
    return ctypes.PYFUNCTYPE(ctypes.c_int64, ctypes.py_object)(_address_of("_PyObject_GetDictPtr"))


@functools.cache
def _loop(target: Target) -> Any:
    k = Kernel(target, 1)
    header = k.pointer(k.parameters[0], I64)
    count, release = header[0], header[4]
    stamps, edges, rows = (k.pointer(header[position], I64) for position in (1, 2, 3))
    with k.loop(count) as group:
        stamp = k.pointer(stamps[2 * group], I64)[0]
        with k.when(stamp != stamps[2 * group + 1]):
            with k.loop(edges[group + 1], start=edges[group]) as row:
                reader, holder, key, word, is_owned = (rows[5 * row + column] for column in range(5))
                answer = k.call_address(reader, holder, key)
                with k.when(is_owned != 0):
                    k.call_address(release, answer)
                with k.when(answer != word):
                    k.finish(0)
            with k.when(stamp != 0):
                stamps[2 * group + 1] = stamp
    k.finish(1)
    (address,) = shared_library(target).load([k.source()])
    return ctypes.PYFUNCTYPE(ctypes.c_int64, ctypes.c_int64)(address)
