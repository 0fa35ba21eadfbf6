"""Decides how much of the outside world a recording could have read, and so how much is guarded.

An object is at first only passed through: just the attribute or item that a chain names is guarded. Once a chain ends
on it, it is exposed: all its items are guarded, and any attribute that some frame names loosely.
"""

from __future__ import annotations

import builtins
import contextlib
import inspect
import os
import pickle
import sys
import weakref
from collections.abc import Iterable, Sequence
from types import BuiltinMethodType, CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import numpy as np

from tenon.core.tensor import Tensor
from tenon.graph.bytecode import Item
from tenon.graph.effects import Effects
from tenon.graph.objects import (
    SEQUENCES,
    WRAPPERS,
    classes_of,
    fixed_members,
    is_instance,
    is_library,
    is_users_function,
    methods_of,
    own_names,
    tags_of,
)
from tenon.graph.sightings import Sighting, Sightings
from tenon.ops.generator import Generator

MOST_VALUES = 200_000
MOST_ARRAY_BYTES = 1 << 24

_BUILT_IN_SUBSCRIPTS = [kind.__getitem__ for kind in (dict, *SEQUENCES)]


class Reach:
    """Follows chains through real objects."""

    def __init__(self, sightings: Sightings, effects: Effects) -> None:
        self._sightings, self._effects = sightings, effects
        self._exposed: set[Sighting] = set()
        self._with_attributes: list[Sighting] = []
        self._loose: dict[str, None] = {"__wrapped__": None, "__call__": None}
        self._is_reflective = False
        self._classes: set[type] = set()
        self._methods: dict[CodeType, FunctionType] = {}

    def start(self, function: Any, args: list[Any], kwargs: dict[str, Any]) -> None:
        """See the function and its arguments, in which floats may be replaced by stand-ins."""
        sightings = self._sightings
        self._expose(sightings.pinned(function, getattr(function, "__name__", "self")))
        positional, keywords = sightings.root(args, "args"), sightings.root(kwargs, "kwargs")
        for position, name in enumerate(_parameter_names(function)[: len(args)]):
            sightings.item(positional, position, name)
        sightings.items(positional)
        sightings.items(keywords)

    def enter(self, code: CodeType) -> None:
        """Hear that `code` runs. A method may be reached by no chain: through `super()`, an operator or a library."""
        if method := self._methods.get(code):
            self._expose(self._sightings.pinned(method, method.__name__))

    def follow(self, root: Any, steps: Sequence[str | Item]) -> None:
        """Follow a chain from `root`, which the function may have made itself."""
        self._follow(self._sightings.find(root), steps)

    def follow_packed(self, packed: tuple[Any, ...] | dict[str, Any]) -> None:
        """Expose what a frame's `*args` or `**kwargs` holds. The container is new, so no chain leads through it."""
        for value in packed.values() if isinstance(packed, dict) else packed:
            self.follow(value, ())

    def follow_global(self, namespace: dict[str, Any], name: str, steps: Sequence[str | Item]) -> None:
        """Follow a chain from a global name."""
        is_builtin = name not in namespace and hasattr(builtins, name)
        if not is_builtin and not is_library(namespace.get("__name__")):
            self._follow(self._sightings.item(self._sightings.pinned(namespace, "globals()"), name, name), steps)

    def follow_super(self, cls: type) -> None:
        """See the classes whose attributes `super()` reads in a method of `cls`."""
        for base in cls.__mro__[1:]:
            self._expose(self._sightings.pinned(base, base.__name__))

    def follow_module(self, name: str) -> None:
        """See a module that the function imports."""
        if name in sys.modules:
            self._expose(self._sightings.pinned(sys.modules[name], name))

    def loosen(self, names: Iterable[str]) -> None:
        """Guard these attributes on every exposed object, now and to come."""
        if fresh := sorted(set(names) - self._loose.keys()):
            self._loose.update(dict.fromkeys(fresh))
            for sighting in list(self._with_attributes):
                self._expose_attributes(sighting, fresh)

    def reflect(self, values: Iterable[Any]) -> None:
        """Guard every attribute of `values`."""
        for sighting in filter(None, map(self._sightings.find, values)):
            self._expose(sighting)
            self._expose_attributes(sighting, own_names(sighting.value))

    def reflect_all(self) -> None:
        """Guard every attribute of every exposed object, now and to come."""
        if not self._is_reflective:
            self._is_reflective = True
            self.reflect([sighting.value for sighting in self._with_attributes])

    def adopt(self, container: object) -> None:
        """Accept what has been added to `container`, and to the dicts in it, as having been there all along."""
        if sighting := self._sightings.find(container):
            for item in self._sightings.items(sighting):
                self._expose(item)
                if isinstance(item.value, dict):
                    self.adopt(item.value)

    def _follow(self, sighting: Sighting | None, steps: Sequence[str | Item]) -> None:
        for position, step in enumerate(steps):
            if sighting is not None and sighting.value is os and step in ("environ", "getenv"):
                self.reflect([self._sightings.pinned(os.environ, "os.environ").value])
            if sighting is not None and self._is_end(sighting):
                break
            following = sighting and self._step(sighting, step)
            if following is None:
                self.loosen(name for name in steps[position:] if isinstance(name, str))
                break
            sighting = following
        if sighting is not None:
            self._expose(sighting)

    def _is_end(self, sighting: Sighting) -> bool:
        """Return whether no step from here can lead to state of the user's."""
        value = sighting.value
        if isinstance(value, Tensor):
            return not tags_of(value)
        if isinstance(value, FunctionType):
            return not is_users_function(value) and not _wraps_users(value)
        if isinstance(value, type | ModuleType):
            return is_library(value.__module__ if isinstance(value, type) else value.__name__)
        return not self._sightings.find(value)

    def _step(self, holder: Sighting, step: str | Item) -> Sighting | None:
        """Return where `step` leads, or None if code decides that."""
        self._index_methods(holder.value)
        if isinstance(step, Item):
            is_built_in = getattr(type(holder.value), "__getitem__", None) in _BUILT_IN_SUBSCRIPTS
            return self._sightings.item(holder, step.key) if is_built_in else None
        found = self._sightings.attribute(holder, step)
        if found is not None and hasattr(type(found.value), "__get__") and not callable(found.value):
            self._expose(found)  # A property, or another descriptor.
            return None
        return found

    def _expose(self, sighting: Sighting) -> None:
        value = sighting.value
        if sighting in self._exposed or self._is_end(sighting):
            return
        self._exposed.add(sighting)
        if len(self._sightings) + (len(value) if isinstance(value, (dict, *SEQUENCES)) else 0) > MOST_VALUES:
            reason = f"it reaches more than {MOST_VALUES} Python values, through {sighting.path}"
            self._effects.object_to(reason, sighting.path)
            return
        self._index_methods(value)
        self._expose_contents(sighting)
        self._expose_wrapped(sighting)
        if isinstance(value, type | FunctionType | ModuleType) or is_instance(value):
            self._with_attributes.append(sighting)
            if not isinstance(value, ModuleType | FunctionType) and (namespace := self._sightings.namespace(sighting)):
                self._sightings.size(namespace)  # One guard for every attribute that it lacks.
            is_all_read = self._is_reflective or isinstance(value, Generator)  # Operators read that one unwatched.
            self._expose_attributes(sighting, [*self._loose, *(own_names(value) if is_all_read else ())])

    def _expose_contents(self, sighting: Sighting) -> None:
        value, variable, path = sighting.value, sighting.variable, sighting.path
        for member in fixed_members(value):
            self._expose(self._sightings.pinned(member, f"a member of {path}"))
        if isinstance(value, (dict, *SEQUENCES)):
            for item in self._sightings.items(sighting):
                self._expose(item)
        elif isinstance(value, set | bytearray | MappingProxyType):
            self._sightings.contents(sighting, variable, value.copy)
        elif isinstance(value, np.ndarray):
            if sighting.is_argument or value.nbytes > MOST_ARRAY_BYTES or value.dtype.hasobject:
                self._effects.object_to(f"it reads the NumPy array {path} (make it a tensor beforehand)", path)
            else:
                expression = f"({variable}.shape, {variable}.dtype, {variable}.tobytes())"
                self._sightings.contents(sighting, expression, lambda: (value.shape, value.dtype, value.tobytes()))
        elif isinstance(value, np.random.Generator | np.random.RandomState | np.random.BitGenerator):
            state = pickle.dumps(value)  # It draws in code that no hook hears.
            self._effects.expect(sighting, path, lambda: pickle.dumps(value) == state)
        elif hasattr(type(value), "__next__") and not hasattr(type(value), "write"):
            self._effects.object_to(f"it reads the iterator {path}", path)

    def _expose_wrapped(self, sighting: Sighting) -> None:
        """Expose what calling a value calls. A frame follows its own chains from its `self` and its closure."""
        sightings, value = self._sightings, sighting.value
        names: Iterable[str] = WRAPPERS.get(type(value), ())
        if isinstance(value, Tensor):
            names = tags_of(value)
        elif isinstance(value, BuiltinMethodType) and not isinstance(value.__self__, ModuleType | None):
            self._expose(sightings.pinned(value.__self__, sighting.path))  # A bound `append`, say.
        elif isinstance(value, weakref.ref) and value() is not None:
            self._expose(sightings.pinned(value(), sighting.path))
        elif is_users_function(value):
            names = [name for name in ("__defaults__", "__kwdefaults__") if getattr(value, name)]
            for position, name in enumerate(value.__code__.co_freevars):
                if name != "__class__" and (cell := sightings.item(sightings.slot(sighting, "__closure__"), position)):
                    sightings.slot(cell, "cell_contents", name)
        for name in names:
            part = sightings.slot(sighting, name)
            if name != "__self__" or not is_users_function(value.__func__):
                self._expose(part)

    def _expose_attributes(self, holder: Sighting, names: Iterable[str]) -> None:
        for name in names:
            if found := self._sightings.attribute(holder, name, notes_absence=False):
                self._expose(found)

    def _index_methods(self, value: object) -> None:
        for cls in classes_of(value):
            if cls not in self._classes:
                self._classes.add(cls)
                if not is_library(cls.__module__):
                    self._methods.update((method.__code__, method) for method in methods_of(cls))


def _wraps_users(function: FunctionType) -> bool:
    """Return whether a library's function, such as the result of `@no_grad()`, may call something of the user's."""
    inner = inspect.unwrap(function, stop=is_users_function)
    return is_users_function(inner) or not isinstance(inner, FunctionType)


def _parameter_names(function: Any) -> list[str]:
    """Return the names by which messages can call the positional arguments."""
    with contextlib.suppress(TypeError, ValueError):
        parameters = inspect.signature(getattr(function, "forward", function)).parameters.values()
        return [parameter.name for parameter in parameters if parameter.kind <= parameter.POSITIONAL_OR_KEYWORD]
    return []
