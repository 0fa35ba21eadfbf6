"""Functions on the parameters of a whole module."""

import importlib
from types import ModuleType

from tenon.nn.utils.gradients import clip_grad_norm_, clip_grad_value_

__all__ = ["clip_grad_norm_", "clip_grad_value_"]


def __getattr__(name: str) -> ModuleType:
    if name in ("parametrizations", "parametrize", "rnn"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
