"""The one way in which a tensor's memory changes."""

from __future__ import annotations

import numpy as np

from tenon.core.state import thread
from tenon.core.tensor import Tensor


def store(target: Tensor, value: Tensor) -> None:
    """Overwrite `target` with `value`, which has its shape and dtype. History is the caller's concern."""
    if thread.interpreter is not None:
        thread.interpreter.write(target, value)
    if thread.interpreter is None:  # The interpreter may just have stepped aside.
        np.copyto(target._array("a write"), value._array("a write"))
    storage = target._storage
    storage.writes += 1
    if target._is_versioned:
        storage.version += 1
