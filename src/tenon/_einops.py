"""Teaches einops about tensors, whichever of the two libraries is imported first, and imports it for nobody."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

from tenon.core.tensor import Tensor
from tenon.ops.einsum import einsum
from tenon.ops.rearranging import cat, stack


def install() -> None:
    """Register the backend now if einops is here, and otherwise as it arrives."""
    if "einops._backends" in sys.modules:
        _register()
    else:
        sys.meta_path.insert(0, _Watcher())


class _Watcher:
    """A finder that finds nothing. By the time that einops asks for its parser, it has its backends."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        if name == "einops.parsing":
            _register()


def _register() -> None:
    from einops import _backends

    class Backend(_backends.AbstractBackend):
        framework_name = "tenon"

        def is_appropriate_type(self, tensor: Any) -> bool:
            return isinstance(tensor, Tensor)

        def to_numpy(self, x: Tensor) -> Any:
            return x.numpy(force=True)

        def is_float_type(self, x: Tensor) -> bool:
            return x.is_floating_point()

        def transpose(self, x: Tensor, axes: Sequence[int]) -> Tensor:
            return x.permute(axes)

        def reduce(self, x: Tensor, operation: str, axes: Sequence[int]) -> Tensor:
            if operation != "prod":
                return getattr(x, f"a{operation}" if operation in ("min", "max") else operation)(axes)
            for axis in sorted(axes, reverse=True):
                x = x.prod(axis)
            return x

        def add_axis(self, x: Tensor, new_position: int) -> Tensor:
            return x.unsqueeze(new_position)

        def add_axes(self, x: Tensor, n_axes: int, pos2len: dict[int, int]) -> Tensor:
            for position in sorted(pos2len):
                x = x.unsqueeze(position)
            return x.expand([pos2len.get(axis, -1) for axis in range(n_axes)])

        def stack_on_zeroth_dimension(self, tensors: Sequence[Tensor]) -> Tensor:
            return stack(tensors)

        def concat(self, tensors: Sequence[Tensor], axis: int) -> Tensor:
            return cat(tensors, axis)

        def einsum(self, pattern: str, *x: Tensor) -> Tensor:
            return einsum(pattern, *x)

    # A loaded backend is asked before PyTorch's, which would claim these tensors when Tenon answers to `torch`.
    _backends._loaded_backends["tenon"] = Backend()
