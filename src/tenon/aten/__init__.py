"""PyTorch's operators under ATen's own names and argument orders, each with its `name_` and `name_out` forms.

    aten.add(x, y, alpha=2)
    aten.add_(x, y)
    aten.add_out(x, y, out=z)

Each module here translates one family, and computes nothing itself.
"""

import importlib
import pkgutil
from typing import TYPE_CHECKING, Any

from tenon.aten.vocabulary import ROWS

for _family in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_family.name}")

__all__ = sorted(ROWS)
globals().update(ROWS)  # After the imports, so that an operator such as `fft` hides the module of that name.

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...
