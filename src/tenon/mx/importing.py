"""Makes `tenon.mx` answer to the name `mxnet`. Both names lead to the same module objects."""

from __future__ import annotations

import importlib
import importlib.abc
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from tenon.core.aliasing import repeat_in_children
from tenon.mx.base import MXNetError


def install() -> None:
    """Have `import mxnet`, and every import from under it, find Tenon from now on in this process."""
    if sys.modules.get("mxnet") not in (None, sys.modules["tenon.mx"]):
        raise MXNetError("install: another mxnet has already been imported; call install() before that import")
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)
        repeat_in_children(install)


class _Finder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name.partition(".")[0] != "mxnet":
            return None
        module = _counterpart(name)
        return None if module is None else ModuleSpec(name, self, loader_state=module)

    def exec_module(self, module: ModuleType) -> None:
        # Swapped in only now, since the import system would overwrite the `__spec__` of a module that it created.
        assert module.__spec__ is not None
        sys.modules[module.__name__] = module.__spec__.loader_state


def _counterpart(name: str) -> ModuleType | None:
    module = sys.modules["tenon.mx"]
    for part in name.split(".")[1:]:
        child, path = getattr(module, part, None), f"{module.__name__}.{part}"
        try:
            module = child if isinstance(child, ModuleType) else importlib.import_module(path)
        except ModuleNotFoundError as error:
            if error.name != path:
                raise
            return None
    return module


_FINDER = _Finder()
