"""Submodules that load on first use, which keeps the import of their package short."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any


def lazy_submodules(package: str, *names: str) -> Callable[[str], Any]:
    """Return the `__getattr__` of a `package` that imports each of `names` when it is first asked for."""

    def find(name: str) -> Any:
        if name not in names:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return importlib.import_module(f"{package}.{name}")

    return find
