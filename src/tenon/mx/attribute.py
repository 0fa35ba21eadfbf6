"""Attributes for all the symbols made in a block."""

from __future__ import annotations

from tenon.mx.scopes import Scope


class AttrScope(Scope):
    """Gives these string attributes to every symbol made inside its `with`."""

    def __init__(self, **attributes: str) -> None:
        for key, value in attributes.items():
            if not isinstance(value, str):
                raise ValueError(f"AttrScope: {key} must be a string, but got {type(value).__name__}")
        self._attributes = attributes

    @classmethod
    def outermost(cls) -> AttrScope:
        """Return a scope with no attributes."""
        return AttrScope()

    def get(self, attr: dict[str, str] | None) -> dict[str, str]:
        """Return this scope's attributes, overridden by `attr`."""
        return self._attributes | (attr or {})

    def __enter__(self) -> AttrScope:
        self._attributes = self.innermost().get(self._attributes)
        return super().__enter__()
