"""Tensors in files."""

from tenon.formats.checkpoints import load, save

__all__ = ["load", "save"]
