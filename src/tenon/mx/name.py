"""Automatic names for symbols."""

from __future__ import annotations

from tenon.mx.scopes import Scope


class NameManager(Scope):
    """Names unnamed symbols by counting: `fullyconnected0`, `fullyconnected1`. `with` starts a fresh count."""

    def __init__(self) -> None:
        self._counter: dict[str, int] = {}

    @classmethod
    def outermost(cls) -> NameManager:
        """Return a manager that has counted nothing."""
        return NameManager()

    def get(self, name: str | None, hint: str) -> str:
        """Return `name`, or if there is none, `hint` and the next number for it."""
        if name:
            return name
        count = self._counter.get(hint, 0)
        self._counter[hint] = count + 1
        return f"{hint}{count}"


class Prefix(NameManager):
    """Puts `prefix` before the name of every operator made inside its `with`."""

    def __init__(self, prefix: str) -> None:
        super().__init__()
        self._prefix = prefix

    def get(self, name: str | None, hint: str) -> str:
        """Return the prefix, then the name that `NameManager` gives."""
        return self._prefix + super().get(name, hint)
