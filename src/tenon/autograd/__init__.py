"""Automatic differentiation: `backward`, `grad` and custom functions."""

from tenon.autograd.engine import backward, grad
from tenon.autograd.function import Function
from tenon.autograd.modes import enable_grad, is_grad_enabled, no_grad, set_grad_enabled

__all__ = ["Function", "backward", "enable_grad", "grad", "is_grad_enabled", "no_grad", "set_grad_enabled"]
