"""The objects that existed before a recording and that it could reach, each with its guard.

An object is first only passed through: just the attribute or item that a chain names is guarded. Once a chain ends on
it, it is exposed: all its items are guarded, and any attribute that some frame names loosely.
"""

from __future__ import annotations

import builtins
import collections
import functools
import operator
import pickle
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from types import CellType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

import numpy as np

from tenon.core.promotion import LateFloat
from tenon.core.tensor import Tensor
from tenon.graph.bytecode import Item
from tenon.graph.effects import is_numpy_generator
from tenon.graph.guards import MISSING, Guards, is_plain, is_same

MOST_VALUES = 200_000
MOST_ARRAY_BYTES = 1 << 24

_LIBRARIES = {"tenon", "numpy", "scipy", "ml_dtypes", "llvmlite", "threadpoolctl", *sys.stdlib_module_names}
_SEQUENCES = (list, tuple, collections.deque)
_WRAPPERS: dict[type, tuple[str, ...]] = {
    MethodType: ("__self__", "__func__"),
    functools.partial: ("func", "args", "keywords"),
    property: ("fget",),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    CellType: ("cell_contents",),
}
_FUNCTION_PARTS = ("__closure__", "__defaults__", "__kwdefaults__")


def is_library(module: object) -> bool:
    """Return whether the module with this name is trusted to hold no state of the user's."""
    return isinstance(module, str) and module.partition(".")[0] in _LIBRARIES


@dataclass(eq=False)
class Sighting:
    """A value, the guard function's variable for it, and its path as the user would write it."""

    value: Any
    variable: str
    path: str
    is_argument: bool
    """Whether it is data handed to this call, rather than part of a model."""
    parts: dict[Any, Sighting] = field(default_factory=dict)
    is_exposed: bool = False


class Sightings:
    """Follows chains through real objects, adding a guard for each step."""

    def __init__(self, guards: Guards, make_late: Callable[[Sighting], Any]) -> None:
        """`make_late` returns a stand-in for a float that should be read on each call, or else None."""
        self.objection: str | None = None
        self._guards, self._make_late = guards, make_late
        self._known: dict[int, Sighting] = {}
        self._exposed: list[Sighting] = []
        self._loose: set[str] = set()
        self._is_reflective = False
        self._unchanged: dict[Any, tuple[str, Callable[[], bool]]] = {}
        self._restorers: list[Callable[[], None]] = []

    def knows(self, value: object) -> bool:
        """Return whether `value` has been reached from outside."""
        return id(value) in self._known

    def object_to(self, reason: str) -> None:
        """Note a reason why the recording cannot stand for later calls."""
        self.objection = self.objection or reason

    def change(self) -> str | None:
        """Return what has changed since it was seen, if anything."""
        path = next((path for path, holds in self._unchanged.values() if not holds()), None)
        return path and f"it changes Python state ({path})"

    def restore(self) -> None:
        """Put back the floats that stand-ins replaced."""
        while self._restorers:
            self._restorers.pop()()

    def start(self, function: Any, args: list[Any], kwargs: dict[str, Any]) -> None:
        """See the function and its arguments, in which floats may be replaced by stand-ins."""
        self._expose(self.pinned(function, getattr(function, "__name__", "self")))
        for variable, arguments in (("args", args), ("kwargs", kwargs)):
            self._known[id(arguments)] = root = Sighting(arguments, variable, variable, is_argument=True)
            self._items(root, expose=False)

    def pinned(self, value: Any, path: str) -> Sighting:
        """Return the sighting of `value`, which stays this very object if no path leads to it."""
        return self._known.get(id(value)) or self._see(value, self._guards.constant(value), path, is_argument=False)

    def part(self, holder: Sighting, key: Any, path: str | None = None) -> Sighting | None:
        """Return the sighting of an item (an `Item`) or an attribute (a name), or None if it cannot be read safely."""
        if key not in holder.parts:
            found = self._item(holder, key.key, path) if isinstance(key, Item) else self._attribute(holder, key)
            if found is not None:
                holder.parts[key] = found
        return holder.parts.get(key)

    def grad_of(self, tensor: Tensor) -> None:
        """Guard `tensor.grad`, which is about to be read."""
        holder = self.pinned(tensor, "a tensor")
        if "grad" not in holder.parts:
            holder.parts["grad"] = self._see(tensor._grad, f"{holder.variable}._grad", f"{holder.path}.grad", True)

    def follow(self, root: Any, steps: Sequence[str | Item]) -> None:
        """Follow a chain from `root`, which the function may have made itself."""
        self._follow(self._known.get(id(root)), steps)

    def follow_global(self, namespace: dict[str, Any], name: str, steps: Sequence[str | Item]) -> None:
        """Follow a chain from a global name."""
        is_builtin = name not in namespace and hasattr(builtins, name)
        if not is_builtin and not is_library(namespace.get("__name__")):
            self._follow(self.part(self.pinned(namespace, ""), Item(name)), steps)

    def follow_module(self, name: str) -> None:
        """See a module that the function imports."""
        if name in sys.modules:
            self._expose(self.pinned(sys.modules[name], name))

    def loosen(self, names: Iterable[str]) -> None:
        """Guard these attributes on every exposed object, now and to come."""
        if fresh := sorted(set(names) - self._loose):
            self._loose.update(fresh)
            for sighting in list(self._exposed):
                self._attributes(sighting, fresh)

    def reflect(self, values: Sequence[Any] | None) -> None:
        """Guard every attribute of `values`, or with None, of every exposed object now and to come."""
        self._is_reflective |= values is None
        chosen = self._exposed if values is None else [self._known[id(v)] for v in values if self.knows(v)]
        for sighting in list(chosen):
            self._expose(sighting)
            self._attributes(sighting, _own_names(sighting.value))

    def adopt(self, container: object) -> None:
        """Accept what `container` holds now as what it held all along."""
        if sighting := self._known.get(id(container)):
            self._items(sighting, expose=True)
            for key, part in list(sighting.parts.items()):
                if part.value is MISSING and isinstance(key, Item) and key.key in sighting.value:
                    self.object_to(f"it changes Python state ({part.path})")
                elif isinstance(part.value, dict):
                    self.adopt(part.value)

    def _follow(self, sighting: Sighting | None, steps: Sequence[str | Item]) -> None:
        for position, step in enumerate(steps):
            if sighting is not None and (isinstance(sighting.value, Tensor) or is_plain(sighting.value)):
                return
            following = sighting and self.part(sighting, step)
            if following is None:
                self.loosen(name for name in steps[position:] if isinstance(name, str))
                break
            sighting = following
        if sighting is not None:
            self._expose(sighting)

    def _see(self, value: Any, expression: str, path: str, is_argument: bool) -> Sighting:
        guards = self._guards
        if known := self._known.get(id(value)):
            guards.require(f"{expression} is {known.variable}")
            return known
        sighting = Sighting(value, guards.fetch(expression), path, is_argument and not callable(value))
        if value is MISSING or is_plain(value):
            guards.require_value(sighting.variable, value)
            return sighting
        self._known[id(value)] = sighting
        if len(self._unchanged) > MOST_VALUES:
            self.object_to(f"it reaches more than {MOST_VALUES} Python values, through {path}")
        elif isinstance(value, Tensor):
            guards.require_layout(sighting.variable, value)
        elif isinstance(value, FunctionType):
            guards.require(f"{sighting.variable}.__code__ is {guards.constant(value.__code__)}")
            guards.require(f"{sighting.variable}.__globals__ is {guards.constant(value.__globals__)}")
        elif isinstance(value, (dict, set, np.ndarray, *_SEQUENCES, *_WRAPPERS)) or _is_instance(value):
            guards.require_type(sighting.variable, value)
        else:
            guards.require(f"{sighting.variable} is {guards.constant(value)}")
        return sighting

    def _read(
        self, holder: Sighting, expression: str, path: str, read: Callable[[], Any], write: Any = None
    ) -> Sighting:
        """See a value inside `holder`, and note how to tell whether it is still there."""
        if isinstance(value := read(), LateFloat):  # Our own stand-in, met again by another path.
            return self.pinned(MISSING, path)
        sighting = self._see(value, expression, path, holder.is_argument)
        if type(value) is float and write and (late := self._make_late(sighting)) is not None:
            self._guards.require_type(sighting.variable, value)
            write(value := late)
            self._restorers.append(lambda: write(sighting.value) if read() is late else None)
        self._unchanged[expression] = (
            path,
            lambda: (now := read()) is value or (is_plain(value) and is_same(now, value)),
        )
        return sighting

    def _item(self, holder: Sighting, key: Any, path: str | None = None) -> Sighting | None:
        container, write = holder.value, None
        if isinstance(container, dict | list):
            write = functools.partial(
                dict.__setitem__ if isinstance(container, dict) else list.__setitem__, container, key
            )
        name = self._guards.constant(key) if is_plain(key) else self.pinned(key, f"a key of {holder.path}").variable
        path = path or (f"{holder.path}[{repr(key) if is_plain(key) else '...'}]" if holder.path else str(key))
        if isinstance(container, dict):
            expression = f"dict.get({holder.variable}, {name}, MISSING)"
            return self._read(holder, expression, path, lambda: dict.get(container, key, MISSING), write)
        if isinstance(container, _SEQUENCES) and type(key) is int and -len(container) <= key < len(container):
            return self._read(
                holder, f"{holder.variable}[{name}]", path, lambda: _or_missing(operator.getitem, container, key), write
            )
        return None

    def _attribute(self, holder: Sighting, name: str) -> Sighting | None:
        value, path = holder.value, f"{holder.path}.{name}"
        if isinstance(value, ModuleType):
            if is_library(value.__name__):
                return self.pinned(value, holder.path)
            return self.part(self.pinned(vars(value), ""), Item(name), path)
        if not (isinstance(value, type | FunctionType) or _is_instance(value)):
            return None

        owners = value.__mro__ if isinstance(value, type) else type(value).__mro__
        owner = next((cls for cls in owners if name in vars(cls)), None)
        member = MISSING if owner is None else vars(owner)[name]
        if isinstance(member, MemberDescriptorType) and not isinstance(value, type):
            return self._built_in(holder, name)
        if not isinstance(value, type) and (namespace := self._namespace(holder)) and name in namespace.value:
            return self.part(namespace, Item(name), path)
        if owner is not None and not is_library(owner.__module__):
            # Subclasses are not searched again: overriding a member after the fact is not noticed.
            expression = f"{self._guards.constant(vars(owner))}.get({self._guards.constant(name)}, MISSING)"
            found = self._read(
                self.pinned(owner, owner.__name__), expression, path, lambda: vars(owner).get(name, MISSING)
            )
            self._expose(found)
            return None if hasattr(type(member), "__get__") and not isinstance(member, FunctionType) else found
        is_library_method = isinstance(member, FunctionType) and member.__module__.startswith("tenon.")
        return self.pinned(member, path) if is_library_method else None

    def _namespace(self, holder: Sighting) -> Sighting | None:
        """Return an object's `__dict__`. Its size is guarded, which covers every attribute that it lacks."""
        if "__dict__" not in holder.parts and hasattr(holder.value, "__dict__"):
            namespace = self._see(vars(holder.value), f"{holder.variable}.__dict__", holder.path, holder.is_argument)
            self._size(namespace)
            holder.parts["__dict__"] = namespace
        return holder.parts.get("__dict__")

    def _built_in(self, holder: Sighting, name: str) -> Sighting:
        """See a slot, or a part of a function. Reading those runs none of the user's code."""
        value = holder.value
        write = functools.partial(setattr, value, name) if isinstance(value, CellType) else None
        read = functools.partial(_or_missing, getattr, value, name)
        if read() is MISSING and isinstance(value, CellType):
            return self.pinned(MISSING, holder.path)
        expression = f"getattr({holder.variable}, {self._guards.constant(name)}, MISSING)"
        return self._read(holder, expression, holder.path if write else f"{holder.path}.{name}", read, write)

    def _size(self, holder: Sighting) -> None:
        container, size = holder.value, len(holder.value)
        self._guards.require(f"len({holder.variable}) == {size}", topic=(holder.variable, "size"))
        self._unchanged[holder.variable, "size"] = holder.path, lambda: len(container) == size

    def _items(self, holder: Sighting, expose: bool) -> None:
        container = holder.value
        keys = list(dict.keys(container) if isinstance(container, dict) else range(len(container)))
        self._size(holder)
        if isinstance(container, dict) and len(keys) > 1 and all(map(is_plain, keys)):
            order = self._guards.constant([*container])
            self._guards.require(f"[*{holder.variable}] == {order}", topic=(holder.variable, "order"))
        for key in keys:
            if self.objection is None and (part := self.part(holder, _item_step(key))) and expose:
                self._expose(part)

    def _attributes(self, holder: Sighting, names: Iterable[str]) -> None:
        for name in names:
            if part := self.part(holder, name):
                self._expose(part)

    def _expose(self, sighting: Sighting) -> None:
        value = sighting.value
        if sighting.is_exposed or not self.knows(value) or isinstance(value, Tensor) or self.objection:
            return
        sighting.is_exposed = True
        if isinstance(value, (dict, *_SEQUENCES)):
            self._items(sighting, expose=True)
        elif isinstance(value, set | bytearray):
            self._contents(sighting, f"{sighting.variable}", value.copy)
        elif isinstance(value, np.ndarray):
            if sighting.is_argument or value.nbytes > MOST_ARRAY_BYTES or value.dtype.hasobject:
                self.object_to(f"it reads the NumPy array {sighting.path} (make it a tensor outside the function)")
            else:
                expression = f"({sighting.variable}.shape, {sighting.variable}.dtype, {sighting.variable}.tobytes())"
                self._contents(sighting, expression, lambda: (value.shape, value.dtype, value.tobytes()))
        elif is_numpy_generator(value):
            state = pickle.dumps(value)
            self._unchanged[sighting.variable] = sighting.path, lambda: pickle.dumps(value) == state
        elif hasattr(type(value), "__next__") and not hasattr(value, "write"):
            self.object_to(f"it reads the iterator {sighting.path}")

        is_own_function = isinstance(value, FunctionType) and not is_library(value.__globals__.get("__name__"))
        for name in _FUNCTION_PARTS if is_own_function else _WRAPPERS.get(type(value), ()):
            if name not in _FUNCTION_PARTS or getattr(value, name) is not None:
                part = self._built_in(sighting, name)
                # A frame follows its own chains from its `self`, its closure and its defaults.
                if name == "__closure__":
                    self._closure(value, part)
                elif name != "__self__":
                    self._expose(part)
        if isinstance(receiver := getattr(value, "__self__", None), dict | list | set) and not _is_instance(value):
            self._expose(self.pinned(receiver, sighting.path))  # A bound `append`, say.
        if isinstance(value, type | FunctionType | ModuleType) or _is_instance(value):
            self._exposed.append(sighting)
            names = ["__wrapped__", "__call__", *sorted(self._loose)]
            self._attributes(sighting, names + _own_names(value) if self._is_reflective else names)

    def _closure(self, function: FunctionType, cells: Sighting) -> None:
        for position, name in enumerate(function.__code__.co_freevars):
            if (cell := self.part(cells, Item(position), name)) and not cell.is_exposed:
                cell.is_exposed = True
                content = self._built_in(cell, "cell_contents")
                if isinstance(content.value, (FunctionType, *_WRAPPERS)):
                    self._expose(content)

    def _contents(self, sighting: Sighting, expression: str, read: Callable[[], Any]) -> None:
        before = read()
        self._guards.require(f"{expression} == {self._guards.constant(before)}")
        self._unchanged[sighting.variable] = sighting.path, lambda: read() == before


class _Key(Item):
    """A step by a key that is compared by identity, as a tensor must be."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Item) and self.key is other.key

    def __hash__(self) -> int:
        return id(self.key)


def _item_step(key: Any) -> Item:
    return Item(key) if is_plain(key) else _Key(key)


def _is_instance(value: object) -> bool:
    """Return whether `value` keeps its state in attributes."""
    has_attributes = type(value).__dictoffset__ != 0 or hasattr(type(value), "__slots__")
    is_opaque = isinstance(value, (type, ModuleType, FunctionType, Tensor, *_WRAPPERS))
    return has_attributes and not is_opaque and type(value).__module__ != "functools"


def _own_names(value: object) -> list[str]:
    if not (_is_instance(value) or isinstance(value, ModuleType)) or is_library(
        getattr(value, "__name__", None) if isinstance(value, ModuleType) else None
    ):
        return []
    slots = [
        name
        for cls in type(value).__mro__
        for name, member in vars(cls).items()
        if isinstance(member, MemberDescriptorType)
    ]
    return [name for name in (*getattr(value, "__dict__", ()), *slots) if not str(name).startswith("__")]


def _or_missing(read: Callable[[Any, Any], Any], holder: Any, key: Any) -> Any:
    try:
        return read(holder, key)
    except (AttributeError, IndexError, ValueError):
        return MISSING
