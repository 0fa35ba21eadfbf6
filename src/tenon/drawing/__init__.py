"""Draws models through Graphviz. It needs the `draw` extra, and to make a picture, the `dot` program."""

from tenon.drawing.models import draw

__all__ = ["draw"]
