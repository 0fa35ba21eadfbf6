"""The values that existed before a recording, and the single steps that lead from one to the next.

Each step is taken three times: now, to see the value; by the guard function, on every later call; and once more after
the recording, to learn whether the call changed it. No step runs any of the user's code.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from types import CellType, FunctionType, MemberDescriptorType, ModuleType
from typing import Any

import numpy as np

from tenon.core.promotion import LateFloat
from tenon.core.tensor import Tensor
from tenon.graph import facts
from tenon.graph.checks import Basis
from tenon.graph.effects import Effects
from tenon.graph.guards import Guards, is_same
from tenon.graph.late import LateFloats
from tenon.graph.objects import (
    MISSING,
    SEQUENCES,
    WRAPPERS,
    classes_of,
    is_instance,
    is_library,
    is_plain,
    is_users_function,
    tags_of,
)

_GUARDED_BY_CONTENTS = (dict, set, bytearray, np.ndarray, *SEQUENCES, *WRAPPERS)


@dataclass(eq=False)
class Sighting:
    """A value, the guard function's variable for it, and its path as the user would write it."""

    value: Any
    variable: str
    path: str
    is_argument: bool
    """Whether it is data handed to this call, rather than part of a model."""


class Sightings:
    """Every value seen so far, each with its guard."""

    def __init__(self, guards: Guards, effects: Effects, floats: LateFloats) -> None:
        self._guards, self._effects, self._floats = guards, effects, floats
        self._objects: dict[int, Sighting] = {}
        self._steps: dict[Hashable, Sighting] = {}
        self._modes: list[tuple[dict[str, Any], bool]] = []

    def __len__(self) -> int:
        return len(self._steps)

    def find(self, value: object) -> Sighting | None:
        """Return the sighting of an object, if it has been reached from outside."""
        return self._objects.get(id(value))

    def switched_modes(self) -> list[tuple[dict[str, Any], bool]]:
        """Return the `__dict__` and the new mode of each module whose `train()` or `eval()` the call has switched."""
        return [(namespace, not before) for namespace, before in self._modes if namespace["training"] is not before]

    def root(self, arguments: list[Any] | dict[str, Any], variable: str) -> Sighting:
        """See the call's `args` or `kwargs`."""
        sighting = self._objects[id(arguments)] = Sighting(arguments, variable, variable, is_argument=True)
        return sighting

    def pinned(self, value: Any, path: str = "a tensor") -> Sighting:
        """Return the sighting of `value`, which stays this very object if no path has led to it."""
        if id(value) not in self._objects:
            self._objects[id(value)] = Sighting(value, self._guards.constant(value), path, is_argument=False)
            if isinstance(value, Tensor):
                self._see_tensor(self._objects[id(value)])
        return self._objects[id(value)]

    def grad(self, tensor: Tensor) -> None:
        """See `tensor.grad`."""
        holder = self.pinned(tensor)
        if (holder, "grad") not in self._steps:
            expression, path = f"{holder.variable}._grad", f"{holder.path}.grad"
            self._steps[holder, "grad"] = self._see(tensor._grad, expression, path, is_argument=True)

    def item(self, holder: Sighting, key: Any, path: str | None = None) -> Sighting | None:
        """See `holder[key]`, or return None if `holder` is no built-in container."""
        container, is_named = holder.value, is_plain(key)
        step = (holder, "item", key) if is_named else (holder, "object", id(key))
        if step in self._steps:
            return self._steps[step]
        path = path or f"{holder.path}[{repr(key) if is_named else '...'}]"
        name = self._guards.constant(key) if is_named else self.pinned(key, f"a key of {holder.path}").variable
        if isinstance(container, dict):
            return self._take(
                step,
                f"lookup({holder.variable}, {name}, MISSING)",
                path,
                read=lambda: dict.get(container, key, MISSING),
                write=functools.partial(dict.__setitem__, container, key),
                basis=(facts.of_item, holder.variable, name),
            )
        if isinstance(container, SEQUENCES) and type(key) is int and -len(container) <= key < len(container):
            return self._take(
                step,
                f"{holder.variable}[{name}]",
                path,
                read=lambda: container[key] if -len(container) <= key < len(container) else MISSING,
                write=functools.partial(list.__setitem__, container, key) if isinstance(container, list) else None,
            )
        return None

    def items(self, holder: Sighting) -> list[Sighting]:
        """See all of a dict or a sequence."""
        container = holder.value
        keys = list(dict.keys(container) if isinstance(container, dict) else range(len(container)))
        self.size(holder)
        if isinstance(container, dict) and len(keys) > 1 and all(map(is_plain, keys)):
            order = self._guards.constant([*container])
            self._guards.require(f"[*{holder.variable}] == {order}", topic=(holder, "order"))
        return [item for key in keys if (item := self.item(holder, key))]

    def size(self, holder: Sighting) -> None:
        """See `len(holder)`, as it is now."""
        container, size = holder.value, len(holder.value)
        self._guards.require(f"len({holder.variable}) == {size}", (holder, "size"), (facts.of_size, holder.variable))
        self._effects.expect((holder, "size"), holder.path, lambda: len(container) == size)

    def contents(self, holder: Sighting, expression: str, read: Callable[[], Any]) -> None:
        """See a value whose parts are compared all at once: as `expression` gives them later, and `read` now."""
        before = read()
        self._guards.require(f"{expression} == {self._guards.constant(before)}")
        self._effects.expect(holder, holder.path, lambda: read() == before)

    def attribute(self, holder: Sighting, name: str, notes_absence: bool = True) -> Sighting | None:
        """See an attribute, or return None if it is absent or computed."""
        value, path, owner = holder.value, f"{holder.path}.{name}", None
        for cls in classes_of(value):
            if name in vars(cls):
                owner = cls
                break
        member = MISSING if owner is None else vars(owner)[name]
        if isinstance(member, MemberDescriptorType) and is_instance(value):
            return self.slot(holder, name)

        namespace = None if hasattr(type(member), "__set__") else self.namespace(holder)
        if namespace is not None and (notes_absence or name in namespace.value):
            found = self.item(namespace, name, path)
            if found is not None and found.value is not MISSING:
                return found

        if owner is None or is_library(owner.__module__):
            # Tenon's own frames are watched, so a method of theirs follows its own chains from `self`.
            is_watched = isinstance(member, FunctionType) and str(member.__module__).startswith("tenon.")
            return self.pinned(member, path) if is_watched else None
        for cls in classes_of(value):  # A class that lacks it now could override it later.
            if not is_library(cls.__module__):
                found = self._member(cls, name, path)
            if cls is owner:
                break
        return found

    def namespace(self, holder: Sighting) -> Sighting | None:
        """See the `__dict__` of an object, a function or a module of the user's."""
        value = holder.value
        if isinstance(value, ModuleType):
            return None if is_library(value.__name__) else self.pinned(vars(value), holder.path)
        if (holder, "__dict__") not in self._steps:
            if not ((is_instance(value) or isinstance(value, FunctionType)) and hasattr(value, "__dict__")):
                return None
            expression, basis = f"{holder.variable}.__dict__", (facts.of_namespace, holder.variable)
            if self.find(vars(value)):
                namespace = self._see(vars(value), expression, holder.path, holder.is_argument, basis)
            else:  # It is sure to be a dict, which saves a guard for each object.
                variable = self._guards.fetch(expression, basis)
                namespace = Sighting(vars(value), variable, holder.path, holder.is_argument)
            self._objects[id(namespace.value)] = self._steps[holder, "__dict__"] = namespace
        return self._steps[holder, "__dict__"]

    def slot(self, holder: Sighting, name: str, path: str | None = None) -> Sighting:
        """See an attribute that is stored in the object itself: a slot, or a part of a function or a cell."""
        value, step = holder.value, (holder, "slot", name)

        def read() -> Any:
            try:
                return object.__getattribute__(value, name)
            except (AttributeError, ValueError):  # The second is from an empty cell.
                return MISSING

        key = self._guards.constant(name)
        expression, basis = f"getattr({holder.variable}, {key}, MISSING)", (facts.of_attributes, holder.variable, key)
        if isinstance(value, CellType):
            expression = f"{holder.variable}.cell_contents" if read() is not MISSING else "MISSING"
        is_writable = isinstance(value, CellType) or not is_library(type(value).__module__)
        write = functools.partial(object.__setattr__, value, name) if is_writable else None
        path = path or f"{holder.path}.{name}"
        return self._steps.get(step) or self._take(step, expression, path, read, write, basis)

    def _member(self, cls: type, name: str, path: str) -> Sighting:
        members, step = vars(cls), (self.pinned(cls, cls.__name__), "member", name)
        return self._steps.get(step) or self._take(
            step,
            f"{self._guards.constant(members)}.get({self._guards.constant(name)}, MISSING)",
            path,
            read=lambda: members.get(name, MISSING),
            write=functools.partial(type.__setattr__, cls, name),
        )

    def _take(
        self,
        step: tuple[Sighting, str, Any],
        expression: str,
        path: str,
        read: Callable[[], Any],
        write: Callable[[Any], None] | None,
        basis: Basis | None = None,
    ) -> Sighting:
        """See the value that `read` gives now and `expression` later. `write` can put a stand-in in its place."""
        value = read()
        if isinstance(value, LateFloat):  # A stand-in, met again by another path.
            return Sighting(MISSING, "MISSING", path, is_argument=False)
        sighting = self._steps[step] = self._see(value, expression, path, step[0].is_argument, basis)
        if write is not None:
            value = self._floats.replace_if_changing(value, sighting.variable, path, read, write)
        if step[1:] == ("item", "training") and type(value) is bool:  # The one change that a compiled call repeats.
            self._modes.append((step[0].value, value))
            self._effects.expect(step, path, lambda: type(read()) is bool)
        else:
            self._effects.expect(step, path, lambda: _is_still(read(), value))
        return sighting

    def _see(self, value: Any, expression: str, path: str, is_argument: bool, basis: Basis | None = None) -> Sighting:
        """Guard `expression` as loosely as `value` allows, so that an object may be replaced by one that is like it."""
        guards = self._guards
        if known := self.find(value):
            guards.require(f"{expression} is {known.variable}", basis=basis)
            return known
        if value is MISSING:
            guards.require(f"{expression} is MISSING", basis=basis)
            return Sighting(MISSING, "MISSING", path, is_argument)
        variable = guards.fetch(expression, basis, is_data=is_argument)
        sighting = Sighting(value, variable, path, is_argument and not callable(value))
        if is_plain(value):
            guards.require_value(variable, value)
            return sighting

        self._objects[id(value)] = sighting
        if isinstance(value, Tensor):
            self._see_tensor(sighting)
        elif is_users_function(value):
            code, namespace = guards.constant(value.__code__), guards.constant(value.__globals__)
            guards.require(f"{variable}.__code__ is {code} and {variable}.__globals__ is {namespace}")
        elif isinstance(value, _GUARDED_BY_CONTENTS) or (is_instance(value) and type(value).__module__ != "functools"):
            guards.require_type(variable, value)
        else:
            guards.require_identity(variable, value)
        return sighting

    def _see_tensor(self, sighting: Sighting) -> None:
        self._guards.require_layout(sighting.variable, tensor := sighting.value)
        tags = tags_of(tensor)
        self._effects.expect(sighting, sighting.path, lambda: tags_of(tensor) == tags)
        for tag in tags:
            self.slot(sighting, tag)


def _is_still(now: Any, before: Any) -> bool:
    return now is before or (is_plain(before) and is_same(now, before))
