"""The methods that arrays and symbols share: `x.sum(axis=1)` is `sum(x, axis=1)` in the module that `x` belongs to."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

_NAMES = """
    abs arccos arccosh arcsin arcsinh arctan arctanh argmax argmax_channel argmin argsort broadcast_axes broadcast_like
    broadcast_to cbrt ceil clip cos cosh degrees depth_to_space diag exp expand_dims expm1 fix flatten flip floor log
    log10 log1p log2 log_softmax max mean min nanprod nansum norm one_hot ones_like pad pick prod radians rcbrt
    reciprocal relu repeat reshape reshape_like rint round rsqrt shape_array sigmoid sign sin sinh size_array slice
    slice_axis slice_like softmax softmin sort space_to_depth split split_v2 sqrt square squeeze sum swapaxes take tan
    tanh tile topk transpose trunc zeros_like
"""


class Fluent:
    """Base of `NDArray` and `Symbol`."""

    _home: str
    """The name of the module whose functions the methods call."""

    __array_priority__ = 1000.0  # So that `np.float32(2) * x` reaches `__rmul__`.

    def _through(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        """Apply the operator `name`, which may be an internal one, to this and any further arguments."""
        home = sys.modules[self._home]
        return getattr(home._internal if name.startswith("_") else home, name)(self, *args, **kwargs)

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...


def _method(name: str) -> Callable[..., Any]:
    def method(self: Fluent, *args: Any, **kwargs: Any) -> Any:
        return getattr(sys.modules[self._home], name)(self, *args, **kwargs)

    method.__name__, method.__doc__ = name, f"Apply the operator `{name}` to this, with any further arguments."
    return method


for _name in _NAMES.split():
    setattr(Fluent, _name, _method(_name))
