"""`gluon.contrib.nn`: parallel branches, pixel shuffling, and synchronised batch normalisation."""

from __future__ import annotations

from typing import Any, ClassVar

from tenon.mx import ndarray as nd
from tenon.mx.base import MXNetError
from tenon.mx.gluon.nn import BatchNorm, HybridBlock, HybridSequential, Sequential
from tenon.mx.gluon.nn.containers import Chain
from tenon.mx.gluon.nn.convolution import Sizes, per_axis

__all__ = [
    "Concurrent",
    "HybridConcurrent",
    "Identity",
    "PixelShuffle1D",
    "PixelShuffle2D",
    "PixelShuffle3D",
    "SyncBatchNorm",
]


class _Branches(Chain):
    def __init__(self, axis: int = -1, prefix: str | None = None, params: Any = None) -> None:
        super().__init__(prefix, params)
        self.axis = axis

    def _joined(self, F: Any, x: Any) -> Any:
        return F.concat(*[block(x) for block in self], dim=self.axis)


class Concurrent(_Branches, Sequential):
    """Gives its input to every child, and joins their outputs along `axis`."""

    def forward(self, x: Any) -> Any:
        return self._joined(nd, x)


class HybridConcurrent(_Branches, HybridSequential):
    """A `Concurrent` of hybrid blocks, which can become one graph."""

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return self._joined(F, x)


class Identity(HybridBlock):
    """Returns its input: the shortcut among the branches of a `Concurrent`."""

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return x


class SyncBatchNorm(BatchNorm):
    """`BatchNorm` over one device's batch, whose arguments from `momentum` on it takes."""

    def __init__(self, in_channels: int = 0, num_devices: int | None = None, *args: Any, **kwargs: Any) -> None:
        if num_devices not in (None, 0, 1):
            raise MXNetError(f"SyncBatchNorm: there is one device, but num_devices is {num_devices}; use one context")
        kwargs["in_channels"] = in_channels
        super().__init__(1, *args, **kwargs)


class _PixelShuffle(HybridBlock):
    _axes: ClassVar[str]

    def __init__(self, factor: Sizes) -> None:
        super().__init__()
        self._factors = per_axis(self._axes, "factor", factor)

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        rank = len(self._factors)
        for axis, factor in reversed(list(enumerate(self._factors, 2))):  # The last factor varies fastest.
            x = F.reshape(x, shape=(0, -4, -1, factor, -2))
            x = F.transpose(x, axes=(0, 1, *range(3, axis + 2), 2, *range(axis + 2, rank + 3)))
            x = F.reshape(x, shape=(*[0] * axis, -3, -2))
        return x

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._factors if len(self._factors) > 1 else self._factors[0]})"


class PixelShuffle1D(_PixelShuffle):
    """Rearranges (N, C * f, W) into (N, C, W * f)."""

    _axes = "W"


class PixelShuffle2D(_PixelShuffle):
    """Rearranges (N, C * f1 * f2, H, W) into (N, C, H * f1, W * f2)."""

    _axes = "HW"


class PixelShuffle3D(_PixelShuffle):
    """Rearranges (N, C * f1 * f2 * f3, D, H, W) into (N, C, D * f1, H * f2, W * f3)."""

    _axes = "DHW"
