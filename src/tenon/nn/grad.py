"""The gradients of convolutions, as functions. Each takes its number of axes from its arguments."""

from tenon.ops.convolving import convolution_input_grad, convolution_weight_grad
from tenon.ops.registry import named

__all__ = ["conv1d_input", "conv1d_weight", "conv2d_input", "conv2d_weight", "conv3d_input", "conv3d_weight"]

conv1d_input, conv2d_input, conv3d_input = (named(name, convolution_input_grad) for name in __all__[::2])
conv1d_weight, conv2d_weight, conv3d_weight = (named(name, convolution_weight_grad) for name in __all__[1::2])
