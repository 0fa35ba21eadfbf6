"""Modules that hold other modules or parameters, as a list or a dict does."""

from __future__ import annotations

import itertools
import operator
from collections.abc import ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from typing import Any, Self

from tenon.core.errors import ArgumentTypeError, RangeError
from tenon.core.tensor import Tensor
from tenon.nn.module import Module
from tenon.nn.parameter import Parameter


class _List(Module):
    """A list whose items are registered under their positions."""

    def _items(self) -> dict[str, Any]:
        return self._modules

    def _put(self, name: str, item: Any) -> None:
        self.add_module(name, item)

    def _part(self, items: list[tuple[str, Any]]) -> Self:
        return type(self)().extend(item for _, item in items)

    def _name(self, index: int) -> str:
        names = list(self._items())
        if not -len(names) <= operator.index(index) < len(names):
            raise RangeError(f"index {index} is out of range for a {type(self).__name__} of {len(names)}")
        return names[index]

    def _renumber(self, items: list[Any]) -> None:
        for name in list(self._items()):
            delattr(self, name)
        self.extend(items)

    def __len__(self) -> int:
        return len(self._items())

    def __iter__(self) -> Iterator[Any]:
        return iter(self._items().values())

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return self._part(list(self._items().items())[index])
        return self._items()[self._name(index)]

    def __setitem__(self, index: int, item: Any) -> None:
        self._put(self._name(index), item)

    def __delitem__(self, index: int | slice) -> None:
        items = list(self)
        del items[index]
        self._renumber(items)

    def __iadd__(self, items: Iterable[Any]) -> Self:
        return self.extend(items)

    def __add__(self, items: Iterable[Any]) -> Self:
        return type(self)().extend([*self, *items])

    def append(self, item: Any) -> Self:
        """Add `item` at the end."""
        self._put(next(name for name in map(str, itertools.count(len(self))) if name not in self._items()), item)
        return self

    def extend(self, items: Iterable[Any]) -> Self:
        """Add each of `items` at the end."""
        for item in list(items):
            self.append(item)
        return self

    def insert(self, index: int, item: Any) -> Self:
        """Add `item` before position `index`."""
        *items, item = self.append(item)  # Appending checks it before anything moves.
        items.insert(index, item)
        self._renumber(items)
        return self

    def pop(self, index: int | slice = -1) -> Any:
        """Remove what is at `index`, and return it."""
        item = self[index]
        del self[index]
        return item


class Sequential(_List):
    """Feeds each module's output to the next. Give the modules in order, or one dict of them by name."""

    def __init__(self, *modules: Module | Mapping[str, Module]) -> None:
        super().__init__()
        if len(modules) == 1 and isinstance(modules[0], Mapping):
            for name, module in modules[0].items():
                self.add_module(name, module)
        else:
            self.extend(modules)

    def forward(self, input: Any) -> Any:
        """Return the last module's output."""
        for module in self._modules.values():
            input = module(input)
        return input

    def _part(self, items: list[tuple[str, Any]]) -> Self:
        return type(self)(dict(items))


class ModuleList(_List):
    """A list of modules, whose parameters belong to the module that holds it."""

    def __init__(self, modules: Iterable[Module] | None = None) -> None:
        super().__init__()
        self.extend(() if modules is None else modules)

    def _child_reprs(self) -> list[str]:
        lines, start = [], 0
        for text, run in itertools.groupby(map(repr, self)):
            count = len(list(run))
            lines.append(f"({start}): {text}" if count == 1 else f"({start}-{start + count - 1}): {count} x {text}")
            start += count
        return lines


class ParameterList(_List):
    """A list of parameters. A plain tensor that is put in becomes one."""

    def __init__(self, values: Iterable[Tensor] | None = None) -> None:
        super().__init__()
        if isinstance(values, Tensor):
            raise ArgumentTypeError("ParameterList: expected a list of tensors, but got one tensor")
        self.extend(() if values is None else values)

    def _items(self) -> dict[str, Any]:
        return self._parameters

    def _put(self, name: str, item: Any) -> None:
        self.register_parameter(name, item if item is None or isinstance(item, Parameter) else Parameter(item))

    def _child_reprs(self) -> list[str]:
        held = ((name, item) for name, item in self._parameters.items() if item is not None)
        return [f"({name}): Parameter {tuple(item.shape)} of {item.dtype}" for name, item in held]


class ModuleDict(Module):
    """A dict of modules, in the order of insertion, whose parameters belong to the module that holds it."""

    def __init__(self, modules: Mapping[str, Module] | Iterable[tuple[str, Module]] | None = None) -> None:
        super().__init__()
        self.update(() if modules is None else modules)

    def __len__(self) -> int:
        return len(self._modules)

    def __iter__(self) -> Iterator[str]:
        return iter(self._modules)

    def __contains__(self, key: str) -> bool:
        return key in self._modules

    def __getitem__(self, key: str) -> Any:
        return self._modules[key]

    def __setitem__(self, key: str, module: Module) -> None:
        self.add_module(key, module)

    def __delitem__(self, key: str) -> None:
        self.pop(key)

    def keys(self) -> KeysView[str]:
        """Return the names."""
        return self._modules.keys()

    def values(self) -> ValuesView[Any]:
        """Return the modules."""
        return self._modules.values()

    def items(self) -> ItemsView[str, Any]:
        """Return the pairs of name and module."""
        return self._modules.items()

    def update(self, modules: Mapping[str, Module] | Iterable[tuple[str, Module]]) -> None:
        """Add or replace modules, from a dict or from pairs."""
        for key, module in dict(modules).items():
            self[key] = module

    def pop(self, key: str) -> Any:
        """Remove the module called `key`, and return it."""
        module = self[key]
        delattr(self, key)
        return module

    def clear(self) -> None:
        """Remove every module."""
        for key in list(self):
            del self[key]
