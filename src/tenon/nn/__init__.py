"""Layers, losses and the `Module` that holds them, with PyTorch's names and initialisation."""

from tenon.nn import _layers, functional, init, utils
from tenon.nn._layers import *  # noqa: F403
from tenon.nn.module import Module
from tenon.nn.parameter import Parameter

__all__ = ["Module", "Parameter", "functional", "init", "utils"]
__all__ += _layers.__all__
