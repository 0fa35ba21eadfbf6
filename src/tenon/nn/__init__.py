"""Layers, losses and the `Module` that holds them, with PyTorch's names and initialisation."""

import importlib
from types import ModuleType

from tenon.nn import _layers, functional, init, parallel, utils
from tenon.nn._layers import *  # noqa: F403
from tenon.nn.module import Module
from tenon.nn.parameter import Buffer, Parameter, UninitializedBuffer, UninitializedParameter

__all__ = [
    "Buffer",
    "Module",
    "Parameter",
    "UninitializedBuffer",
    "UninitializedParameter",
    "functional",
    "init",
    "parallel",
    "utils",
]
__all__ += _layers.__all__


def __getattr__(name: str) -> ModuleType:
    if name in ("common_types", "grad", "modules"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
