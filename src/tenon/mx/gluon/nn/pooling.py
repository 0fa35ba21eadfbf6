"""Maxima and averages over windows, or over all positions."""

from __future__ import annotations

from typing import Any, ClassVar

from tenon.mx.gluon.block import HybridBlock
from tenon.mx.gluon.nn.convolution import Sizes, per_axis, window_layout


class _Pooling(HybridBlock):
    _axes: ClassVar[str]
    _kind: ClassVar[str]

    def __init__(
        self,
        pool_size: Sizes = 2,
        strides: Sizes | None = None,
        padding: Sizes = 0,
        *args: Any,
        layout: str | None = None,
        ceil_mode: bool = False,
        **kwargs: Any,
    ) -> None:
        # MXNet's layers disagree on which of `layout` and `ceil_mode` comes first, so the type tells them apart.
        layout = next((arg for arg in args[:2] if isinstance(arg, str)), layout)
        ceil_mode = next((arg for arg in args[:2] if not isinstance(arg, str)), ceil_mode)
        averaging = {}
        if self._kind == "avg":
            averaging["count_include_pad"] = args[2] if len(args) > 2 else kwargs.pop("count_include_pad", True)
        if len(args) > 2 + len(averaging):
            raise TypeError(f"{type(self).__name__}: {3 + len(args)} positional arguments are too many")
        super().__init__(**kwargs)
        self._kwargs: dict[str, Any] = {
            "kernel": per_axis(self._axes, "pool_size", pool_size),
            "stride": per_axis(self._axes, "strides", pool_size if strides is None else strides),
            "pad": per_axis(self._axes, "padding", padding),
            "global_pool": False,
            "pool_type": self._kind,
            "layout": window_layout(self._axes, layout),
            "pooling_convention": "full" if ceil_mode else "valid",
            **averaging,
        }

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.Pooling(x, name="fwd", **self._kwargs)

    def __repr__(self) -> str:
        return (
            "{name}(size={kernel}, stride={stride}, padding={pad}, ceil_mode={ceil_mode}, "
            "global_pool={global_pool}, pool_type={pool_type}, layout={layout})"
        ).format(name=type(self).__name__, ceil_mode=self._kwargs["pooling_convention"] == "full", **self._kwargs)

    def _alias(self) -> str:
        return "pool"


class _GlobalPooling(_Pooling):
    def __init__(self, layout: str | None = None, **kwargs: Any) -> None:
        super().__init__(1, layout=layout, ceil_mode=True, **kwargs)
        self._kwargs["global_pool"] = True


class MaxPool1D(_Pooling):
    """The maximum of each window of a sequence. `ceil_mode` keeps a last window that overhangs."""

    _axes, _kind = "W", "max"


class MaxPool2D(_Pooling):
    """The maximum of each window of an image. `ceil_mode` keeps a last window that overhangs."""

    _axes, _kind = "HW", "max"


class MaxPool3D(_Pooling):
    """The maximum of each window of a volume. `ceil_mode` keeps a last window that overhangs."""

    _axes, _kind = "DHW", "max"


class AvgPool1D(_Pooling):
    """The mean of each window of a sequence. Padding counts as zeros, unless `count_include_pad=False`."""

    _axes, _kind = "W", "avg"


class AvgPool2D(_Pooling):
    """The mean of each window of an image. Padding counts as zeros, unless `count_include_pad=False`."""

    _axes, _kind = "HW", "avg"


class AvgPool3D(_Pooling):
    """The mean of each window of a volume. Padding counts as zeros, unless `count_include_pad=False`."""

    _axes, _kind = "DHW", "avg"


class GlobalMaxPool1D(_GlobalPooling):
    """The maximum of each channel of a sequence."""

    _axes, _kind = "W", "max"


class GlobalMaxPool2D(_GlobalPooling):
    """The maximum of each channel of an image."""

    _axes, _kind = "HW", "max"


class GlobalMaxPool3D(_GlobalPooling):
    """The maximum of each channel of a volume."""

    _axes, _kind = "DHW", "max"


class GlobalAvgPool1D(_GlobalPooling):
    """The mean of each channel of a sequence."""

    _axes, _kind = "W", "avg"


class GlobalAvgPool2D(_GlobalPooling):
    """The mean of each channel of an image."""

    _axes, _kind = "HW", "avg"


class GlobalAvgPool3D(_GlobalPooling):
    """The mean of each channel of a volume."""

    _axes, _kind = "DHW", "avg"
