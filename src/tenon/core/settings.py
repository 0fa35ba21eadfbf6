"""Declares the settings of a primitive."""

from __future__ import annotations

import dataclasses
import operator
from typing import Any, TypeVar, dataclass_transform

_Class = TypeVar("_Class", bound=type)


@dataclass_transform()
def with_settings(cls: _Class) -> _Class:
    """Make the annotated fields of `cls` its arguments, by which it compares, hashes, prints and matches.

    They must never be assigned again. A frozen dataclass would see to that, but compiles six methods for each class:
    a third of the time of `import tenon`.
    """
    names = [field.name for field in dataclasses.fields(dataclasses.dataclass(cls, repr=False, eq=False))]
    read = operator.attrgetter("__class__", *names)

    def describe(self: Any) -> str:
        return f"{type(self).__qualname__}({', '.join(f'{name}={getattr(self, name)!r}' for name in names)})"

    methods = {
        "__eq__": lambda self, other: type(self) is type(other) and read(self) == read(other),
        "__hash__": lambda self: hash(read(self)),
        "__repr__": describe,
    }
    for name, method in methods.items():
        if name not in vars(cls):
            setattr(cls, name, method)
    return cls
