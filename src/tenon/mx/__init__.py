"""MXNet's interface: `import tenon.mx as mx` runs its programs and checkpoints. Submodules load on first use."""

from __future__ import annotations

import importlib
import importlib.util
from typing import Any

from tenon.core.aliasing import install_alias
from tenon.mx.attribute import AttrScope
from tenon.mx.base import MXNetError
from tenon.mx.context import Context, cpu, cpu_pinned, current_context, gpu, num_gpus
from tenon.mx.export import to_module

__version__ = "1.9.1"
"""The release of MXNet that this behaves as. Scripts compare it."""

__all__ = [
    "AttrScope",
    "Context",
    "MXNetError",
    "cpu",
    "cpu_pinned",
    "current_context",
    "gpu",
    "install",
    "num_gpus",
    "to_module",
]

_SHORT_NAMES = {
    "img": "image",
    "init": "initializer",
    "kv": "kvstore",
    "mod": "module",
    "nd": "ndarray",
    "rnd": "random",
    "sym": "symbol",
    "viz": "visualization",
}


def install() -> None:
    """Have `import mxnet`, and every import from under it, find Tenon from now on in this process."""
    try:
        install_alias("mxnet", __name__)
    except ImportError:
        raise MXNetError(
            "install: another mxnet has already been imported; call install() before that import"
        ) from None


def __getattr__(name: str) -> Any:
    path = f"{__name__}.{_SHORT_NAMES.get(name, name)}"
    if name.startswith("_") or not name.isidentifier() or importlib.util.find_spec(path) is None:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = globals()[name] = importlib.import_module(path)
    return module
