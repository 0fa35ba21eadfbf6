"""The handle that registering a hook returns."""

from tenon.core.hooks import RemovableHandle

__all__ = ["RemovableHandle"]
