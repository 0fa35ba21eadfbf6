"""Torch's explicit passes: `<Kernel>_updateOutput`, `_updateGradInput` and `_accGradParameters`.

    output = tenon.empty(0)
    thnn.SpatialAveragePooling_updateOutput(input, output, kW, kH, dW, dH, padW, padH, False, True)

A pass returns nothing. It resizes and writes its outputs, and adds `scale` times a parameter's gradient to what is
there. Each module here translates one family.
"""

import importlib
import pkgutil
from typing import TYPE_CHECKING, Any

from tenon.thnn.vocabulary import PASSES

for _family in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_family.name}")

__all__ = sorted(PASSES)
globals().update(PASSES)

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...
