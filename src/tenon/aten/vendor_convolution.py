"""The convolutions of cuDNN, MIOpen, MKL-DNN and NNPACK, on Tenon's kernels. Most take padding before stride.

`benchmark`, `deterministic` and `allow_tf32` permit or forbid shortcuts on a GPU. Tenon takes none, so every setting of
them gives the same, reproducible, result.
"""

from __future__ import annotations

from collections.abc import Sequence

from tenon.aten.vocabulary import aten
from tenon.core.tensor import Tensor
from tenon.ops.convolution import conv2d, convolution
from tenon.ops.convolving import convolution_bias_grad, convolution_input_grad, convolution_weight_grad
from tenon.ops.windows import PerAxis

aten(name="convolution_overrideable")(convolution)

for _name in ("cudnn_convolution", "cudnn_convolution_transpose", "miopen_convolution"):
    aten(name=f"{_name}_backward_bias")(convolution_bias_grad)


@aten(exposed=True)
def mkldnn_convolution(
    self: Tensor, weight: Tensor, bias: Tensor | None, padding: PerAxis, stride: PerAxis, dilation: PerAxis, groups: int
) -> Tensor:
    """Convolve a batch."""
    return convolution(self, weight, bias, stride, padding, dilation, False, 0, groups)


@aten(exposed=True)
def cudnn_convolution(
    self: Tensor, weight: Tensor, padding: PerAxis, stride: PerAxis, dilation: PerAxis, groups: int,
    benchmark: bool, deterministic: bool, allow_tf32: bool = True,
) -> Tensor:  # fmt: skip
    """Convolve a batch, with no bias."""
    return mkldnn_convolution(self, weight, None, padding, stride, dilation, groups)


@aten(exposed=True)
@aten(name="miopen_depthwise_convolution", exposed=True)
def miopen_convolution(
    self: Tensor, weight: Tensor, bias: Tensor | None, padding: PerAxis, stride: PerAxis, dilation: PerAxis,
    groups: int, benchmark: bool, deterministic: bool,
) -> Tensor:  # fmt: skip
    """Convolve a batch."""
    return mkldnn_convolution(self, weight, bias, padding, stride, dilation, groups)


@aten(exposed=True)
def cudnn_convolution_transpose(
    self: Tensor, weight: Tensor, padding: PerAxis, output_padding: PerAxis, stride: PerAxis, dilation: PerAxis,
    groups: int, benchmark: bool, deterministic: bool, allow_tf32: bool = True,
) -> Tensor:  # fmt: skip
    """Convolve a batch, transposed, with no bias."""
    return convolution(self, weight, None, stride, padding, dilation, True, output_padding, groups)


@aten(exposed=True)
def miopen_convolution_transpose(
    self: Tensor, weight: Tensor, bias: Tensor | None, padding: PerAxis, output_padding: PerAxis, stride: PerAxis,
    dilation: PerAxis, groups: int, benchmark: bool, deterministic: bool,
) -> Tensor:  # fmt: skip
    """Convolve a batch, transposed."""
    return convolution(self, weight, bias, stride, padding, dilation, True, output_padding, groups)


@aten()
@aten(name="miopen_convolution_backward_input")
@aten(name="miopen_depthwise_convolution_backward_input")
def cudnn_convolution_backward_input(
    self_size: Sequence[int], grad_output: Tensor, weight: Tensor, padding: PerAxis, stride: PerAxis,
    dilation: PerAxis, groups: int, benchmark: bool, deterministic: bool, allow_tf32: bool = True,
) -> Tensor:  # fmt: skip
    """Return a convolution's gradient for its input."""
    return convolution_input_grad(self_size, weight, grad_output, stride, padding, dilation, groups)


@aten()
@aten(name="miopen_convolution_backward_weight")
@aten(name="miopen_depthwise_convolution_backward_weight")
def cudnn_convolution_backward_weight(
    weight_size: Sequence[int], grad_output: Tensor, self: Tensor, padding: PerAxis, stride: PerAxis,
    dilation: PerAxis, groups: int, benchmark: bool, deterministic: bool, allow_tf32: bool = True,
) -> Tensor:  # fmt: skip
    """Return a convolution's gradient for its weight."""
    return convolution_weight_grad(self, weight_size, grad_output, stride, padding, dilation, groups)


@aten()
@aten(name="miopen_convolution_transpose_backward_input")
def cudnn_convolution_transpose_backward_input(
    grad_output: Tensor, weight: Tensor, padding: PerAxis, stride: PerAxis, dilation: PerAxis, groups: int,
    benchmark: bool, deterministic: bool, allow_tf32: bool = True,
) -> Tensor:  # fmt: skip
    """Return a transposed convolution's gradient for its input, which is an ordinary convolution."""
    return mkldnn_convolution(grad_output, weight, None, padding, stride, dilation, groups)


@aten()
@aten(name="miopen_convolution_transpose_backward_weight")
def cudnn_convolution_transpose_backward_weight(
    weight_size: Sequence[int], grad_output: Tensor, self: Tensor, padding: PerAxis, stride: PerAxis,
    dilation: PerAxis, groups: int, benchmark: bool, deterministic: bool, allow_tf32: bool = True,
) -> Tensor:  # fmt: skip
    """Return a transposed convolution's gradient for its weight: an ordinary one's, with input and output swapped."""
    return convolution_weight_grad(grad_output, weight_size, self, stride, padding, dilation, groups)


@aten()
def mkldnn_convolution_backward_input(
    self_size: Sequence[int], grad_output: Tensor, weight: Tensor, padding: PerAxis, stride: PerAxis,
    dilation: PerAxis, groups: int, bias_defined: bool,
) -> Tensor:  # fmt: skip
    """Return a convolution's gradient for its input, which is the same with a bias as without."""
    return convolution_input_grad(self_size, weight, grad_output, stride, padding, dilation, groups)


@aten()
def mkldnn_convolution_backward_weights(
    weight_size: Sequence[int], grad_output: Tensor, self: Tensor, padding: PerAxis, stride: PerAxis,
    dilation: PerAxis, groups: int, bias_defined: bool,
) -> tuple[Tensor, Tensor | None]:  # fmt: skip
    """Return a convolution's gradients for its weight and, if it has one, its bias."""
    weight_grad = convolution_weight_grad(self, weight_size, grad_output, stride, padding, dilation, groups)
    return weight_grad, convolution_bias_grad(grad_output) if bias_defined else None


@aten(exposed=True)
def _nnpack_spatial_convolution(
    input: Tensor, weight: Tensor, bias: Tensor | None, padding: PerAxis, stride: PerAxis = 1
) -> Tensor:
    """`conv2d` with one group and no dilation."""
    return conv2d(input, weight, bias, stride, padding)


@aten()
def _nnpack_spatial_convolution_backward_input(
    input: Tensor, grad_output: Tensor, weight: Tensor, padding: PerAxis
) -> Tensor:
    """Return the gradient of `_nnpack_spatial_convolution`, with a stride of 1, for its input."""
    return convolution_input_grad(input.shape, weight, grad_output, 1, padding)


@aten()
def _nnpack_spatial_convolution_backward_weight(
    input: Tensor, weightsize: Sequence[int], grad_output: Tensor, padding: PerAxis
) -> Tensor:
    """Return the gradient of `_nnpack_spatial_convolution`, with a stride of 1, for its weight."""
    return convolution_weight_grad(input, weightsize, grad_output, 1, padding)
