"""Tensors that follow from their shape and a few settings: window functions, frequencies and regular grids."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tenon.core.dispatch import Primitive
from tenon.core.settings import with_settings
from tenon.core.spec import Spec


@with_settings
class Tabulated(Primitive):
    """A tensor of `spec` that holds `formula(*settings)`. The formula runs only once every size is a number."""

    spec: Spec
    formula: Callable[..., np.ndarray]
    settings: tuple[Any, ...]

    def shape(self) -> Spec:
        return self.spec

    def reference(self) -> np.ndarray:
        return self.formula(*self.settings).astype(self.spec.dtype._numpy, order="C").reshape(self.spec.shape)
