"""ATen's convolutions. The `slow_` and `thnn_` ones name PyTorch's fallback kernels, and here run as fast as any."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenon.aten.vocabulary import aten, same
from tenon.core.errors import ShapeError
from tenon.core.tensor import Tensor
from tenon.ops import convolution as ops
from tenon.ops.convolving import convolution_grads, convolve
from tenon.ops.unfolding import fold, unfold
from tenon.ops.windows import PerAxis, per_axis

same("conv1d", "conv2d", "conv3d", "conv_transpose1d", "conv_transpose2d", "conv_transpose3d", "conv_tbc")
same("convolution")


@aten(exposed=True)
def _convolution(
    input: Tensor, weight: Tensor, bias: Tensor | None, stride: PerAxis, padding: PerAxis, dilation: PerAxis,
    transposed: bool, output_padding: PerAxis, groups: int,
    benchmark: bool, deterministic: bool, cudnn_enabled: bool, allow_tf32: bool = True,
) -> Tensor:  # fmt: skip
    """`convolution`. The last four arguments permit or forbid shortcuts on a GPU, and Tenon takes none."""
    return ops.convolution(input, weight, bias, stride, padding, dilation, transposed, output_padding, groups)


@aten()
def _convolution_nogroup(
    input: Tensor, weight: Tensor, bias: Tensor | None, stride: PerAxis, padding: PerAxis, dilation: PerAxis,
    transposed: bool, output_padding: PerAxis,
) -> Tensor:  # fmt: skip
    """`convolution` with one group."""
    return ops.convolution(input, weight, bias, stride, padding, dilation, transposed, output_padding, 1)


@aten()
def convolution_backward(
    grad_output: Tensor, input: Tensor, weight: Tensor, bias_sizes: Sequence[int] | None,
    stride: PerAxis, padding: PerAxis, dilation: PerAxis, transposed: bool, output_padding: PerAxis, groups: int,
    output_mask: Sequence[bool],
) -> tuple[Any, Any, Any]:  # fmt: skip
    """Return the gradients of `convolution` for its input, weight and bias: None where `output_mask` is false.

    `bias_sizes` only repeats what the weight says.
    """
    if len(output_mask) != 3:
        raise ShapeError(f"output_mask must have 3 entries, but is {output_mask}")
    extra = output_padding if transposed else None
    return convolution_grads(grad_output, input, weight, stride, padding, dilation, groups, extra, output_mask)


@aten()
def conv_tbc_backward(self: Tensor, input: Tensor, weight: Tensor, bias: Tensor, pad: int) -> tuple[Tensor, ...]:
    """Return the gradients of `conv_tbc` for its input, weight and bias, from `self`, that of its output."""
    return ops.conv_tbc_grads(self, input, weight, pad)


@aten(out=True, exact=True)
def im2col(self: Tensor, kernel_size: PerAxis, dilation: PerAxis, padding: PerAxis, stride: PerAxis) -> Tensor:
    """`nn.functional.unfold`."""
    return unfold(self, kernel_size, dilation, padding, stride)


@aten(out=True, exact=True)
def col2im(
    self: Tensor, output_size: PerAxis, kernel_size: PerAxis, dilation: PerAxis, padding: PerAxis, stride: PerAxis
) -> Tensor:
    """`nn.functional.fold`."""
    return fold(self, output_size, kernel_size, dilation, padding, stride)


def _declare_fallbacks(rank: int, plain_name: str) -> None:
    def checked(weight: Tensor, kernel_size: PerAxis) -> Tensor:
        if weight._spec.shape[2:] != per_axis("kernel_size", kernel_size, rank, 1):
            raise ShapeError(f"weight {weight._spec.shape} does not have kernel_size {kernel_size}")
        return weight

    @aten(name=plain_name, out=True, exact=True)
    def plain(
        self: Tensor, weight: Tensor, kernel_size: PerAxis, bias: Tensor | None = None,
        stride: PerAxis = 1, padding: PerAxis = 0,
    ) -> Tensor:  # fmt: skip
        """Convolve with one group and no dilation."""
        return dilated(self, weight, kernel_size, bias, stride, padding)

    @aten(name=f"slow_conv_dilated{rank}d")
    def dilated(
        self: Tensor, weight: Tensor, kernel_size: PerAxis, bias: Tensor | None = None,
        stride: PerAxis = 1, padding: PerAxis = 0, dilation: PerAxis = 1,
    ) -> Tensor:  # fmt: skip
        """Convolve with one group."""
        return convolve(rank, self, checked(weight, kernel_size), bias, stride, padding, dilation, 1)

    @aten(name=f"slow_conv_transpose{rank}d", out=True, exact=True)
    def transposed(
        self: Tensor, weight: Tensor, kernel_size: PerAxis, bias: Tensor | None = None,
        stride: PerAxis = 1, padding: PerAxis = 0, output_padding: PerAxis = 0, dilation: PerAxis = 1,
    ) -> Tensor:  # fmt: skip
        """Convolve, transposed, with one group."""
        return convolve(rank, self, checked(weight, kernel_size), bias, stride, padding, dilation, 1, output_padding)


_declare_fallbacks(2, "thnn_conv2d")
_declare_fallbacks(3, "slow_conv3d")
