"""Classes that scripts choose by name: initializers, optimizers and metrics."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any, TypeVar

_Class = TypeVar("_Class", bound=type)


class Catalog:
    """The registered subclasses of `base`, by their names in lower case."""

    def __init__(self, base: type, noun: str) -> None:
        self.classes: dict[str, type] = {}
        self._base, self._noun = base, noun

    def register(self, klass: _Class, name: str | None = None) -> _Class:
        """Let `create` find a class by `name`, or by its own. It replaces any earlier class of that name."""
        if not (isinstance(klass, type) and issubclass(klass, self._base)):
            raise TypeError(f"register: expected a subclass of {self._base.__name__}, but got {klass!r}")
        self.classes[(name or klass.__name__).lower()] = klass
        return klass

    def alias(self, *names: str) -> Callable[[_Class], _Class]:
        """Return a decorator that registers a class by its own name and by `names`."""

        def register(klass: _Class) -> _Class:
            for name in (None, *names):
                self.register(klass, name)
            return klass

        return register

    def create(self, choice: Any = None, /, *args: Any, **kwargs: Any) -> Any:
        """Return an instance: `choice` itself, or one made from a name and arguments, a configuration or its JSON."""
        if choice is None:
            choice = kwargs.pop(self._noun, None)
        if isinstance(choice, str) and choice.startswith(("[", "{")):
            choice = json.loads(choice)
            if isinstance(choice, list):
                choice, stored = choice
                kwargs = stored | kwargs
        if isinstance(choice, dict):
            kwargs = choice | kwargs
            choice = kwargs.pop(self._noun, None)
        if isinstance(choice, self._base):
            if args or kwargs:
                raise ValueError(f"the {self._noun} is an instance already, so it takes no more arguments")
            return choice
        if not isinstance(choice, str) or choice.lower() not in self.classes:
            raise ValueError(f"there is no {self._noun} {choice!r}; register it, or use {', '.join(self.classes)}")
        return self.classes[choice.lower()](*args, **kwargs)
