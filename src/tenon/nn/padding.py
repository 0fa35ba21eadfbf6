"""Padding layers. `padding` is one width for every side, or (before, after) pairs from the last axis backwards."""

from __future__ import annotations

from tenon.core.tensor import Tensor
from tenon.nn import functional as F
from tenon.nn.module import Module
from tenon.ops.windows import PerAxis, repeated


class _Pad(Module):
    _mode: str
    _rank: int

    def __init__(self, padding: PerAxis) -> None:
        super().__init__()
        self.padding = repeated(padding, 2 * self._rank)

    def forward(self, input: Tensor) -> Tensor:
        return F.pad(input, self.padding, self._mode)

    def extra_repr(self) -> str:
        return str(self.padding)


class _ConstantPad(_Pad):
    def __init__(self, padding: PerAxis, value: float) -> None:
        super().__init__(padding)
        self.value = value

    def forward(self, input: Tensor) -> Tensor:
        return F.pad(input, self.padding, "constant", self.value)

    def extra_repr(self) -> str:
        return self._settings("padding", "value")


class ConstantPad1d(_ConstantPad):
    """Surrounds a sequence with `value`."""

    _rank = 1


class ConstantPad2d(_ConstantPad):
    """Surrounds an image with `value`."""

    _rank = 2


class ConstantPad3d(_ConstantPad):
    """Surrounds a volume with `value`."""

    _rank = 3


class ZeroPad1d(_Pad):
    """Surrounds a sequence with zeros."""

    _mode, _rank = "constant", 1


class ZeroPad2d(_Pad):
    """Surrounds an image with zeros."""

    _mode, _rank = "constant", 2


class ZeroPad3d(_Pad):
    """Surrounds a volume with zeros."""

    _mode, _rank = "constant", 3


class ReflectionPad1d(_Pad):
    """Mirrors a sequence about its edges."""

    _mode, _rank = "reflect", 1


class ReflectionPad2d(_Pad):
    """Mirrors an image about its edges."""

    _mode, _rank = "reflect", 2


class ReflectionPad3d(_Pad):
    """Mirrors a volume about its edges."""

    _mode, _rank = "reflect", 3


class ReplicationPad1d(_Pad):
    """Repeats the edges of a sequence."""

    _mode, _rank = "replicate", 1


class ReplicationPad2d(_Pad):
    """Repeats the edges of an image."""

    _mode, _rank = "replicate", 2


class ReplicationPad3d(_Pad):
    """Repeats the edges of a volume."""

    _mode, _rank = "replicate", 3


class CircularPad1d(_Pad):
    """Wraps a sequence around its edges."""

    _mode, _rank = "circular", 1


class CircularPad2d(_Pad):
    """Wraps an image around its edges."""

    _mode, _rank = "circular", 2


class CircularPad3d(_Pad):
    """Wraps a volume around its edges."""

    _mode, _rank = "circular", 3
