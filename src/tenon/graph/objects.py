"""Says what kind of thing a Python value is, and where it keeps its state, without running any of its code."""

from __future__ import annotations

import builtins
import collections
import enum
import functools
import pathlib
import re
import sys
import threading
from collections.abc import Iterator
from types import CellType, FunctionType, MappingProxyType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

import numpy as np

from tenon.algebra.varying import Varying
from tenon.core.device import Device
from tenon.core.dtypes import DType
from tenon.core.tensor import Tensor

MISSING = object()

SEQUENCES = (list, tuple, collections.deque)

WRAPPERS: dict[type, tuple[str, ...]] = {
    MethodType: ("__self__", "__func__"),
    functools.partial: ("func", "args", "keywords"),
    property: ("fget", "fset"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    CellType: ("cell_contents",),
}
"""Built-in types that stand for other values, and the attributes that hold those."""

_READ_ONLY_MAPPINGS = (MappingProxyType, getattr(builtins, "frozendict", MappingProxyType))  # New in Python 3.15.
_LIBRARIES = {"tenon", "numpy", "scipy", "ml_dtypes", "llvmlite", "threadpoolctl", *sys.stdlib_module_names}
_PLAIN = (
    *(type(None), type(...), bool, int, float, complex, str, bytes, range, slice),
    *(Varying, np.generic, np.dtype, DType, Device, enum.Enum, pathlib.PurePath, re.Pattern),
)


def is_library(module: object) -> bool:
    """Return whether the module with this name is trusted to hold no state of the user's."""
    return isinstance(module, str) and module.partition(".")[0] in _LIBRARIES


def is_plain(value: Any) -> bool:
    """Return whether `value` is immutable data, which a guard compares by equality."""
    kind = type(value)
    return all(map(is_plain, value)) if issubclass(kind, (tuple, frozenset)) else issubclass(kind, _PLAIN)


def fixed_members(value: Any) -> list[Any]:
    """Return the objects in a set or a read-only mapping, whose guard keeps them the same objects."""
    if isinstance(value, _READ_ONLY_MAPPINGS):
        return [member for member in (*value, *value.values()) if not is_plain(member)]
    return [member for member in value if not is_plain(member)] if isinstance(value, set | frozenset) else []


def is_instance(value: object) -> bool:
    """Return whether `value` keeps its state in attributes."""
    kind = type(value)
    has_attributes = kind.__dictoffset__ != 0 or hasattr(kind, "__slots__") or kind is threading.local
    return has_attributes and not issubclass(kind, (type, ModuleType, FunctionType, Tensor, *WRAPPERS))


def is_users_function(value: object) -> bool:
    """Return whether `value` is a Python function from outside the libraries."""
    return isinstance(value, FunctionType) and not is_library(value.__globals__.get("__name__"))


def classes_of(value: object) -> tuple[type, ...]:
    """Return the classes in which an attribute of `value` is looked up, in order."""
    return value.__mro__ if isinstance(value, type) else type(value).__mro__


def methods_of(cls: type) -> Iterator[Any]:
    """Yield the user's functions in the body of `cls`, those behind decorators and properties too."""
    pending = list(vars(cls).values())
    while pending:
        member = pending.pop()
        pending += [getattr(member, name, None) for name in WRAPPERS.get(type(member), ())]
        if isinstance(member, FunctionType):
            pending.append(vars(member).get("__wrapped__"))
        if is_users_function(member):
            yield member


def own_names(value: object) -> list[str]:
    """Return the name of every attribute in which `value` keeps state."""
    if isinstance(value, type | ModuleType):
        home = value.__module__ if isinstance(value, type) else value.__name__
        names = [] if is_library(home) else list(vars(value))
    elif isinstance(value, FunctionType):
        names = list(vars(value))
    elif is_instance(value) and not type(value).__module__.startswith("tenon.graph"):
        classes = (cls for cls in classes_of(value) if not is_library(cls.__module__))
        shared = [name for cls in classes for name, member in vars(cls).items() if not callable(member)]
        names = [*getattr(value, "__dict__", ()), *slots_of(value), *shared]
    else:
        names = []
    return [name for name in names if isinstance(name, str) and not name.startswith("__")]


def slots_of(value: object) -> list[str]:
    """Return the names of the `__slots__` of `value`."""
    members = (member for cls in type(value).__mro__ for member in vars(cls).items())
    return [name for name, member in members if isinstance(member, MemberDescriptorType) and name[:2] != "__"]


def tags_of(tensor: Tensor) -> list[str]:
    """Return the names of the attributes that the user has set on `tensor`."""
    return [name for name in vars(tensor) if name not in Tensor.__annotations__ and name not in vars(Tensor)]
