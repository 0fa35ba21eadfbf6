"""Functions on the parameters of a whole module.

`Module` stands on this package and most of it stands on `Module`, so each name is loaded on first use.
"""

import importlib
import sys
from types import ModuleType
from typing import Any

_HOMES = {
    **dict.fromkeys(("clip_grad_norm_", "clip_grad_value_", "clip_grads_with_norm_", "get_total_norm"), "gradients"),
    "clip_grad_norm": "gradients",
    **dict.fromkeys(("parameters_to_vector", "vector_to_parameters"), "vectors"),
    **dict.fromkeys(("remove_spectral_norm", "remove_weight_norm", "spectral_norm", "weight_norm"), "norms"),
    **dict.fromkeys(
        ("fuse_conv_bn_eval", "fuse_conv_bn_weights", "fuse_linear_bn_eval", "fuse_linear_bn_weights"), "fusion"
    ),
    "skip_init": "init",
}
_SUBMODULES = ("parametrizations", "parametrize", "rnn")

__all__ = [*_HOMES, *_SUBMODULES]


def __getattr__(name: str) -> Any:
    if name not in (*__all__, "clip_grad"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = importlib.import_module(f"{__name__}.{_HOMES.get(name, name)}")
    return globals().setdefault(name, getattr(module, name) if name in _HOMES else module)


class _Package(ModuleType):
    def __setattr__(self, name: str, value: Any) -> None:
        # Importing the module `spectral_norm` must not hide the function of that name.
        if not (name in _HOMES and isinstance(value, ModuleType)):
            super().__setattr__(name, value)


sys.modules[__name__].__class__ = _Package
