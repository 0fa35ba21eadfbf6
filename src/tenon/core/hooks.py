"""Callbacks on tensors, steps of history, modules and optimizers.

Each owner keeps all of its hooks in `_hooks`, which is None until it has one. So a call without hooks pays for one
test, and a compiled function for one guard.
"""

from __future__ import annotations

import itertools
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, Self, TypeAlias

from tenon.core.errors import ArgumentTypeError

Hook: TypeAlias = Callable[..., Any]
Hooks: TypeAlias = dict[Hashable, OrderedDict[int, Hook]]
"""An owner's hooks by their kind, and then by the `id` of their handle."""

_ids = itertools.count()


class RemovableHandle:
    """What registering a hook returns. `remove()` takes the hook off, and so does the end of a `with` block."""

    def __init__(self, hooks_dict: dict[int, Any]) -> None:
        self._registry = hooks_dict
        self.id = next(number for number in _ids if number not in hooks_dict)  # An unpickled owner brings its own.

    def remove(self) -> None:
        """Take the hook off, if it is still on."""
        self._registry.pop(self.id, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()


def registry_of(owner: Any, kind: Hashable) -> OrderedDict[int, Hook]:
    """Return the dict in which `owner` keeps its hooks of this `kind`."""
    if owner._hooks is None:
        owner._hooks = {}
    return owner._hooks.setdefault(kind, OrderedDict())


def add_hook(owner: Any, kind: Hashable, hook: Hook, prepend: bool = False) -> RemovableHandle:
    """Put `hook` after the owner's others of this `kind`, or before them."""
    if not callable(hook):
        raise ArgumentTypeError(f"a hook must be callable, but got {type(hook).__name__}")
    registry = registry_of(owner, kind)
    handle = RemovableHandle(registry)
    registry[handle.id] = hook
    registry.move_to_end(handle.id, last=not prepend)
    return handle


def listed(hooks: Hooks | None, kind: Hashable) -> list[Hook]:
    """Return the hooks of this `kind` as they are now, since one may remove itself while they run."""
    return list(hooks[kind].values()) if hooks and kind in hooks else []
