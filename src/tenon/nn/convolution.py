"""Convolutional layers."""

# ruff: noqa: D102  (A layer's `forward` is described on its class.)

from __future__ import annotations

from collections.abc import Sequence

from tenon.core.device import Device
from tenon.core.dtypes import DType
from tenon.core.errors import ArgumentError
from tenon.core.tensor import Tensor
from tenon.nn import functional as F
from tenon.nn import init
from tenon.nn.module import Module
from tenon.nn.parameter import blank
from tenon.ops.convolution import conv1d, conv2d, conv3d, conv_transpose1d, conv_transpose2d, conv_transpose3d
from tenon.ops.convolving import same_padding, symmetric_window, transposed_sizes
from tenon.ops.unfolding import fold, unfold
from tenon.ops.windows import PerAxis, per_axis

_PADDING_MODES = ("zeros", "reflect", "replicate", "circular")


class _Convolution(Module):
    _rank: int
    transposed = False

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
        self.padding_mode, self.output_padding = padding_mode, (0,) * self._rank
        self._check_settings()
        first, second = (in_channels, out_channels) if self.transposed else (out_channels, in_channels)
        self.weight = blank(first, second // groups, *self.kernel_size, device=device, dtype=dtype)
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
        return self._conv_forward(input, self.weight, self.bias)

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        """Subclasses written for PyTorch call this, to convolve with a weight that they have transformed."""
        padding = self.padding
        if self.padding_mode != "zeros" and padding != "valid":
            pairs = (
                same_padding(self.kernel_size, self.dilation)
                if isinstance(padding, str)
                else zip(padding, padding, strict=True)
            )
            widths = [width for pair in reversed(list(pairs)) for width in pair]
            input, padding = F.pad(input, widths, self.padding_mode), "valid"
        convolve = (conv1d, conv2d, conv3d)[self._rank - 1]
        return convolve(input, weight, bias, self.stride, padding, self.dilation, self.groups)

    def extra_repr(self) -> str:
        shown = f"{self.in_channels}, {self.out_channels}, {self._settings('kernel_size', 'stride')}"
        zeros = (0,) * self._rank
        defaults = {"padding": zeros, "dilation": (1,) * self._rank, "output_padding": zeros, "groups": 1}
        shown += "".join(f", {name}={value}" for name in defaults if (value := getattr(self, name)) != defaults[name])
        shown += ", bias=False" if self.bias is None else ""
        return shown if self.padding_mode == "zeros" else f"{shown}, padding_mode={self.padding_mode}"


class Conv1d(_Convolution):
    """`functional.conv1d` with a trained weight and bias. `padding_mode` is `"zeros"` or a mode of `functional.pad`."""

    _rank = 1


class Conv2d(_Convolution):
    """`functional.conv2d` with a trained weight and bias. `padding_mode` is `"zeros"` or a mode of `functional.pad`."""

    _rank = 2


class Conv3d(_Convolution):
    """`functional.conv3d` with a trained weight and bias. `padding_mode` is `"zeros"` or a mode of `functional.pad`."""

    _rank = 3


class _TransposedConvolution(_Convolution):
    transposed = True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: PerAxis,
        stride: PerAxis = 1,
        padding: PerAxis = 0,
        output_padding: PerAxis = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: PerAxis = 1,
        padding_mode: str = "zeros",
        device: Device | str | None = None,
        dtype: DType | None = None,
    ) -> None:
        if padding_mode != "zeros":
            raise ArgumentError(f"{type(self).__name__}: padding_mode must be 'zeros', but got {padding_mode!r}")
        geometry = kernel_size, stride, per_axis("padding", padding, self._rank, 0), dilation
        super().__init__(in_channels, out_channels, *geometry, groups, bias, padding_mode, device, dtype)
        self.output_padding = per_axis("output_padding", output_padding, self._rank, 0)

    def forward(self, input: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        """A stride makes several output sizes possible: `output_size` picks one, in place of `output_padding`."""
        extra = self.output_padding if output_size is None else self._padding_to_reach(input, tuple(output_size))
        convolve = (conv_transpose1d, conv_transpose2d, conv_transpose3d)[self._rank - 1]
        return convolve(input, self.weight, self.bias, self.stride, self.padding, extra, self.groups, self.dilation)

    def _padding_to_reach(self, input: Tensor, wanted: tuple[int, ...]) -> tuple[int, ...]:
        name, rank = type(self).__name__, self._rank
        if len(wanted) not in (rank, input.ndim):
            raise ArgumentError(f"{name}: output_size must have {rank} or {input.ndim} sizes, but is {wanted}")
        window = symmetric_window(rank, self.stride, self.padding, self.dilation)
        least = transposed_sizes(window, input.shape[-rank:], self.kernel_size)
        extra = tuple(size - low for size, low in zip(wanted[-rank:], least, strict=True))
        if not all(0 <= more < step for more, step in zip(extra, self.stride, strict=True)):
            most = tuple(low + step - 1 for low, step in zip(least, self.stride, strict=True))
            raise ArgumentError(f"{name}: output_size must be between {least} and {most}, but is {wanted}")
        return extra


class ConvTranspose1d(_TransposedConvolution):
    """`functional.conv_transpose1d` with a trained weight and bias."""

    _rank = 1


class ConvTranspose2d(_TransposedConvolution):
    """`functional.conv_transpose2d` with a trained weight and bias."""

    _rank = 2


class ConvTranspose3d(_TransposedConvolution):
    """`functional.conv_transpose3d` with a trained weight and bias."""

    _rank = 3


class Unfold(Module):
    """`functional.unfold`: the windows of an image, as columns."""

    def __init__(self, kernel_size: PerAxis, dilation: PerAxis = 1, padding: PerAxis = 0, stride: PerAxis = 1) -> None:
        super().__init__()
        self.kernel_size, self.dilation, self.padding, self.stride = kernel_size, dilation, padding, stride

    def forward(self, input: Tensor) -> Tensor:
        return unfold(input, self.kernel_size, self.dilation, self.padding, self.stride)

    def extra_repr(self) -> str:
        return self._settings("kernel_size", "dilation", "padding", "stride")


class Fold(Module):
    """`functional.fold`: columns, added up into the windows of an image."""

    def __init__(
        self,
        output_size: PerAxis,
        kernel_size: PerAxis,
        dilation: PerAxis = 1,
        padding: PerAxis = 0,
        stride: PerAxis = 1,
    ) -> None:
        super().__init__()
        self.output_size, self.kernel_size = output_size, kernel_size
        self.dilation, self.padding, self.stride = dilation, padding, stride

    def forward(self, input: Tensor) -> Tensor:
        return fold(input, self.output_size, self.kernel_size, self.dilation, self.padding, self.stride)

    def extra_repr(self) -> str:
        return self._settings("output_size", "kernel_size", "dilation", "padding", "stride")
