"""Modules that hold other modules or parameters, as a list or a dict does."""

from __future__ import annotations

import itertools
import operator
from collections.abc import ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from typing import Any, Self

from tenon.core.errors import ArgumentError, ArgumentTypeError, RangeError
from tenon.core.tensor import Tensor
from tenon.nn.module import Module
from tenon.nn.parameter import Parameter

Entries = Mapping[str, Any] | Iterable[tuple[str, Any]]


class _Container(Module):
    """A holder of modules."""

    def _items(self) -> dict[str, Any]:
        return self._modules

    def _put(self, name: str, item: Any) -> None:
        self.add_module(name, item)

    def __len__(self) -> int:
        return len(self._items())


class _OfParameters(_Container):
    """A holder of parameters instead. A plain tensor that is put in becomes one."""

    def _items(self) -> dict[str, Any]:
        return self._parameters

    def _put(self, name: str, item: Any) -> None:
        self.register_parameter(name, item if item is None or isinstance(item, Parameter) else Parameter(item))

    def _child_reprs(self) -> list[str]:
        held = ((name, item) for name, item in self._parameters.items() if item is not None)
        return [f"({name}): Parameter {tuple(item.shape)} of {item.dtype}" for name, item in held]


class _List(_Container):
    """A list whose items are registered under their positions."""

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

    def __mul__(self, count: int) -> Self:
        if operator.index(count) <= 0:
            raise ArgumentError(f"a Sequential can be repeated only a positive number of times, not {count}")
        return type(self)().extend(list(self) * count)

    __rmul__ = __mul__

    def __imul__(self, count: int) -> Self:
        return self.extend(list(self * count)[len(self) :])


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


class ParameterList(_OfParameters, _List):
    """A list of parameters. A plain tensor that is put in becomes one."""

    def __init__(self, values: Iterable[Tensor] | None = None) -> None:
        super().__init__()
        if isinstance(values, Tensor):
            raise ArgumentTypeError("ParameterList: expected a list of tensors, but got one tensor")
        self.extend(() if values is None else values)


class _Dict(_Container):
    """A dict whose items are registered under their keys, in the order of insertion."""

    def __iter__(self) -> Iterator[str]:
        return iter(self._items())

    def __contains__(self, key: str) -> bool:
        return key in self._items()

    def __getitem__(self, key: str) -> Any:
        return self._items()[key]

    def __setitem__(self, key: str, item: Any) -> None:
        self._put(key, item)

    def __delitem__(self, key: str) -> None:
        self.pop(key)

    def keys(self) -> KeysView[str]:
        """Return the names."""
        return self._items().keys()

    def values(self) -> ValuesView[Any]:
        """Return the items."""
        return self._items().values()

    def items(self) -> ItemsView[str, Any]:
        """Return the pairs of name and item."""
        return self._items().items()

    def update(self, items: Entries) -> None:
        """Add or replace items, from a dict or from pairs."""
        for key, item in dict(items).items():
            self[key] = item

    def pop(self, key: str) -> Any:
        """Remove the item called `key`, and return it."""
        item = self[key]
        delattr(self, key)
        return item

    def clear(self) -> None:
        """Remove every item."""
        for key in list(self):
            del self[key]


class ModuleDict(_Dict):
    """A dict of modules, whose parameters belong to the module that holds it."""

    def __init__(self, modules: Entries | None = None) -> None:
        super().__init__()
        self.update(() if modules is None else modules)


class ParameterDict(_OfParameters, _Dict):
    """A dict of parameters. As in PyTorch, the entries of a plain `dict` are added in the order of their keys."""

    def __init__(self, parameters: Entries | None = None) -> None:
        super().__init__()
        self.update(() if parameters is None else parameters)

    def update(self, items: Entries) -> None:
        """Add or replace parameters, from a dict or from pairs."""
        super().update(sorted(items.items()) if type(items) is dict else items)

    def get(self, key: str, default: Any = None) -> Any:
        """Return the parameter called `key`, or `default`."""
        return self._parameters.get(key, default)

    def setdefault(self, key: str, default: Any = None) -> Any:
        """Return the parameter called `key`, which becomes `default` if there is none."""
        if key not in self:
            self[key] = default
        return self[key]

    def popitem(self) -> tuple[str, Any]:
        """Remove the last entry, and return it."""
        key, _ = dict(self._parameters).popitem()
        return key, self.pop(key)

    def copy(self) -> ParameterDict:
        """Return another dict of the same parameters."""
        return ParameterDict(self.items())

    def fromkeys(self, keys: Iterable[str], default: Any = None) -> ParameterDict:
        """Return a new dict with `default` under each of `keys`."""
        return ParameterDict((key, default) for key in keys)

    def __reversed__(self) -> Iterator[str]:
        return reversed(self._parameters)

    def __or__(self, other: ParameterDict) -> ParameterDict:
        return ParameterDict([*self.items(), *other.items()])
