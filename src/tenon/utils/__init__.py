"""Helpers around training."""

from tenon.utils import checkpoint, hooks

__all__ = ["checkpoint", "hooks"]
