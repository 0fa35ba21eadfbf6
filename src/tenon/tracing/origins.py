"""Finds, from the stack, which operator and which layer of a model a primitive call belongs to."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from types import CodeType, FrameType
from typing import Any, NamedTuple

from tenon.graph.effects import user_line
from tenon.nn.module import Module
from tenon.ops.registry import named

Reader = Callable[[Mapping[str, Any]], Any]
"""Takes something from the local variables of a frame."""

OPERATOR_FRAMES: dict[CodeType, Reader] = {named("", len).__code__: lambda variables: variables["name"]}
"""The functions that call an operator, and how to read its name. A vocabulary may add its own."""

LAYER_FRAMES: dict[CodeType, Reader] = {Module.__call__.__code__: lambda variables: variables["self"]}
"""The functions that call a layer, and how to read that layer or its name."""


class Origin(NamedTuple):
    """Where a step of a graph came from."""

    operator: str
    call: object
    """The same object for all the steps of one call of the operator."""
    layers: tuple[str, ...]
    """The names of the layers that it ran in, the outermost first."""
    line: str


def find_origin(primitive: object, layer_names: Mapping[int, str], entry: FrameType) -> Origin:
    """Return the origin of a call of `primitive`, from the frames inside `entry`. `layer_names` is keyed by `id`."""
    operator, call, layers = name_of(primitive), object(), []
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame is not entry:
        if frame.f_code in OPERATOR_FRAMES:
            operator, call = OPERATOR_FRAMES[frame.f_code](frame.f_locals), frame
        elif frame.f_code in LAYER_FRAMES:
            layer = LAYER_FRAMES[frame.f_code](frame.f_locals)
            layers.append(layer if isinstance(layer, str) else layer_names.get(id(layer), type(layer).__name__))
        frame = frame.f_back
    return Origin(operator, call, tuple(filter(None, reversed(layers))), user_line(sys._getframe()))


def name_of(primitive: object) -> str:
    """Return the name of a primitive, without its settings."""
    return getattr(primitive, "name", type(primitive).__name__)
