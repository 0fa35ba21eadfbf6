"""The convolutional layers, and PyTorch's names for their bases, for `isinstance`."""

from tenon.nn.convolution import *  # noqa: F403
from tenon.nn.convolution import _Convolution, _TransposedConvolution

_ConvNd, _ConvTransposeNd = _Convolution, _TransposedConvolution
