"""Convolutions and their transposes, over one, two or three axes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar, TypeAlias

from tenon.core.errors import ExpectationError
from tenon.mx.gluon.nn.basic import Affine
from tenon.mx.gluon.parameter.single import as_shape

Sizes: TypeAlias = int | Sequence[int]


def window_layout(axes: str, layout: str | None) -> str:
    """Return `layout`, which puts the channels before or after the spatial `axes`. By default they come before."""
    allowed = f"NC{axes}", f"N{axes}C"
    if layout not in (None, *allowed):
        raise ExpectationError(f"layout must be {allowed[0]} or {allowed[1]}, but is {layout!r}")
    return layout or allowed[0]


def per_axis(axes: str, name: str, sizes: Sizes) -> tuple[int, ...]:
    """Return a size for each of the spatial `axes`, from one for all or from one each."""
    listed = as_shape(sizes)
    if isinstance(sizes, Sequence) and len(listed) != len(axes):
        raise ExpectationError(f"{name} must be one size or {len(axes)} of them, but is {sizes}")
    return listed * (len(axes) // len(listed))


class _Conv(Affine):
    _axes: ClassVar[str]
    _op_name = "Convolution"

    def __init__(
        self,
        channels: int,
        kernel_size: Sizes,
        strides: Sizes = 1,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        layout: str | None = None,
        activation: str | None = None,
        use_bias: bool = True,
        weight_initializer: Any = None,
        bias_initializer: Any = "zeros",
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if channels % groups or in_channels % groups:
            raise ExpectationError(f"{groups} groups must divide channels {channels} and in_channels {in_channels}")
        self._channels, layout = channels, window_layout(self._axes, layout)
        kernel = per_axis(self._axes, "kernel_size", kernel_size)
        self._kwargs: dict[str, Any] = {
            "kernel": kernel,
            "stride": per_axis(self._axes, "strides", strides),
            "dilate": per_axis(self._axes, "dilation", dilation),
            "pad": per_axis(self._axes, "padding", padding),
            "num_filter": channels,
            "num_group": groups,
            "no_bias": not use_bias,
            "layout": layout,
        }
        whole, grouped = (channels, in_channels) if self._op_name == "Convolution" else (in_channels, channels)
        shape = [whole, *kernel]
        shape.insert(layout.index("C"), grouped // groups)
        self._build(shape, channels, activation, use_bias, weight_initializer, bias_initializer)

    def hybrid_forward(self, F: Any, x: Any, weight: Any, bias: Any = None) -> Any:
        return self._activated(getattr(F, self._op_name)(x, weight, bias, name="fwd", **self._kwargs))

    def __repr__(self) -> str:
        settings, shape = self._kwargs, self.weight.shape
        parts = [
            f"{shape[1] or None} -> {shape[0]}",
            f"kernel_size={settings['kernel']}",
            f"stride={settings['stride']}",
        ]
        parts += [f"padding={settings['pad']}"] * any(settings["pad"])
        parts += [f"dilation={settings['dilate']}"] * (max(settings["dilate"]) > 1)
        parts += [f"groups={settings['num_group']}"] * (settings["num_group"] > 1)
        parts += ["bias=False"] * settings["no_bias"] + [repr(self.act)] * (self.act is not None)
        return f"{type(self).__name__}({', '.join(parts)})"

    def _alias(self) -> str:
        return "conv"


class _ConvTranspose(_Conv):
    _op_name = "Deconvolution"

    def __init__(
        self,
        channels: int,
        kernel_size: Sizes,
        strides: Sizes = 1,
        padding: Sizes = 0,
        output_padding: Sizes = 0,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        super().__init__(channels, kernel_size, strides, padding, *args, **kwargs)
        self._kwargs["adj"] = per_axis(self._axes, "output_padding", output_padding)


class Conv1D(_Conv):
    """Convolves sequences (batch, channels, width) into `channels`. `in_channels` 0 is inferred."""

    _axes = "W"


class Conv2D(_Conv):
    """Convolves images (batch, channels, height, width) into `channels`. `in_channels` 0 is inferred."""

    _axes = "HW"


class Conv3D(_Conv):
    """Convolves volumes (batch, channels, depth, height, width) into `channels`. `in_channels` 0 is inferred."""

    _axes = "DHW"


class Conv1DTranspose(_ConvTranspose):
    """The transpose of `Conv1D`, whose arguments from `dilation` on it takes. `output_padding` extends the far end."""

    _axes = "W"


class Conv2DTranspose(_ConvTranspose):
    """The transpose of `Conv2D`, whose arguments from `dilation` on it takes. `output_padding` extends the far ends."""

    _axes = "HW"


class Conv3DTranspose(_ConvTranspose):
    """The transpose of `Conv3D`, whose arguments from `dilation` on it takes. `output_padding` extends the far ends."""

    _axes = "DHW"
