"""What contexts, name managers and attribute scopes share: each thread has a current one, which `with` replaces."""

from __future__ import annotations

import threading
from typing import Any, ClassVar


class Scope:
    """Base of a kind of scope. A direct subclass starts a kind, and `outermost` gives each thread's first."""

    _threads: ClassVar[threading.local]

    def __init_subclass__(cls) -> None:
        if Scope in cls.__bases__:
            cls._threads = threading.local()

    @classmethod
    def outermost(cls) -> Any:
        """Return the scope that holds outside every `with`."""
        raise NotImplementedError

    @classmethod
    def innermost(cls) -> Any:
        """Return the scope that holds now."""
        return cls._stack()[-1]

    @classmethod
    def _stack(cls) -> list[Any]:
        if not hasattr(cls._threads, "stack"):
            cls._threads.stack = [cls.outermost()]
        return cls._threads.stack

    def __enter__(self) -> Any:
        self._stack().append(self)
        return self

    def __exit__(self, *error: object) -> None:
        self._stack().pop()
