"""Makes a module whose weights are about to be overwritten."""

from __future__ import annotations

from typing import Any

from tenon.core.errors import OperationError
from tenon.nn.module import Module
from tenon.random import fork_rng


def skip_init(module_cls: type[Module], *args: Any, **kwargs: Any) -> Any:
    """Return a module whose values are the caller's to fill, and leave the random state as it was. It saves no time."""
    if not issubclass(module_cls, Module):
        raise OperationError(f"skip_init: expected a subclass of Module, but got {module_cls.__name__}")
    with fork_rng():
        return module_cls(*args, **kwargs)
