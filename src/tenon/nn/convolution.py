"""Convolutional layers."""

from __future__ import annotations

from tenon.core.device import Device
from tenon.core.dtypes import DType
from tenon.core.errors import ArgumentError
from tenon.core.tensor import Tensor
from tenon.nn import functional as F
from tenon.nn import init
from tenon.nn.module import Module
from tenon.nn.parameter import blank
from tenon.ops.convolution import same_padding
from tenon.ops.windows import PerAxis, per_axis

_PADDING_MODES = ("zeros", "reflect", "replicate", "circular")


class _Convolution(Module):
    _rank: int

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: PerAxis,
        stride: PerAxis = 1,
        padding: PerAxis | str = 0,
        dilation: PerAxis = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Device | str | None = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__()
        self.in_channels, self.out_channels, self.groups = in_channels, out_channels, groups
        self.kernel_size = per_axis("kernel_size", kernel_size, self._rank, 1)
        self.stride = per_axis("stride", stride, self._rank, 1)
        self.padding = padding if isinstance(padding, str) else per_axis("padding", padding, self._rank, 0)
        self.dilation = per_axis("dilation", dilation, self._rank, 1)
        self.padding_mode = padding_mode
        self._check_settings()
        self.weight = blank(out_channels, in_channels // groups, *self.kernel_size, device=device, dtype=dtype)
        self.register_parameter("bias", blank(out_channels, device=device, dtype=dtype) if bias else None)
        self.reset_parameters()

    def _check_settings(self) -> None:
        name, channels = type(self).__name__, (self.in_channels, self.out_channels)
        if self.groups < 1 or any(count % self.groups for count in channels):
            raise ArgumentError(f"{name}: groups={self.groups} must divide in_channels and out_channels, {channels}")
        if isinstance(self.padding, str) and self.padding not in ("same", "valid"):
            raise ArgumentError(f"{name}: padding must be 'same', 'valid' or numbers, but got {self.padding!r}")
        if self.padding == "same" and max(self.stride) != 1:
            raise ArgumentError(f"{name}: padding='same' needs a stride of 1, but got {self.stride}")
        if self.padding_mode not in _PADDING_MODES:
            raise ArgumentError(f"{name}: padding_mode must be one of {_PADDING_MODES}, but got {self.padding_mode!r}")

    def reset_parameters(self) -> None:
        """Draw the weight and bias uniformly within `1 / sqrt(n)`, where `n` inputs feed each output."""
        init.layer_default_(self.weight, self.bias)

    def forward(self, input: Tensor) -> Tensor:
        padding = self.padding
        if self.padding_mode != "zeros" and padding != "valid":
            pairs = (
                same_padding(self.kernel_size, self.dilation)
                if isinstance(padding, str)
                else zip(padding, padding, strict=True)
            )
            widths = [width for pair in reversed(list(pairs)) for width in pair]
            input, padding = F.pad(input, widths, self.padding_mode), "valid"
        convolve = F.conv1d if self._rank == 1 else F.conv2d
        return convolve(input, self.weight, self.bias, self.stride, padding, self.dilation, self.groups)

    def extra_repr(self) -> str:
        shown = f"{self.in_channels}, {self.out_channels}, {self._settings('kernel_size', 'stride')}"
        defaults = {"padding": (0,) * self._rank, "dilation": (1,) * self._rank, "groups": 1}
        shown += "".join(f", {name}={value}" for name in defaults if (value := getattr(self, name)) != defaults[name])
        shown += ", bias=False" if self.bias is None else ""
        return shown if self.padding_mode == "zeros" else f"{shown}, padding_mode={self.padding_mode}"


class Conv1d(_Convolution):
    """`functional.conv1d` with a trained weight and bias. `padding_mode` is `"zeros"` or a mode of `functional.pad`."""

    _rank = 1


class Conv2d(_Convolution):
    """`functional.conv2d` with a trained weight and bias. `padding_mode` is `"zeros"` or a mode of `functional.pad`."""

    _rank = 2
