"""Layers, losses and the `Module` that holds them, with PyTorch's names and initialisation."""

from tenon.core.lazy import lazy_submodules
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

__getattr__ = lazy_submodules(__name__, "common_types", "grad", "modules")
