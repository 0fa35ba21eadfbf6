"""The operators of neural networks, as functions that hold no state."""

from __future__ import annotations

import warnings

from tenon.core.dtypes import DType
from tenon.core.tensor import Tensor
from tenon.ops import activation, unary
from tenon.ops.activation import (
    elu,
    gelu,
    hardsigmoid,
    hardswish,
    hardtanh,
    leaky_relu,
    logsigmoid,
    relu6,
    silu,
    softplus,
)
from tenon.ops.attention import scaled_dot_product_attention
from tenon.ops.convolution import conv1d, conv2d
from tenon.ops.dropout import dropout, dropout2d
from tenon.ops.embedding import embedding, one_hot
from tenon.ops.linear import linear
from tenon.ops.losses import (
    binary_cross_entropy,
    binary_cross_entropy_with_logits,
    cross_entropy,
    l1_loss,
    mse_loss,
    nll_loss,
    smooth_l1_loss,
)
from tenon.ops.normalization import batch_norm, group_norm, layer_norm, normalize, rms_norm
from tenon.ops.padding import pad
from tenon.ops.pooling import (
    adaptive_avg_pool1d,
    adaptive_avg_pool2d,
    adaptive_max_pool1d,
    adaptive_max_pool2d,
    avg_pool1d,
    avg_pool2d,
    max_pool1d,
    max_pool2d,
)
from tenon.ops.unary import sigmoid, tanh

__all__ = [
    "adaptive_avg_pool1d",
    "adaptive_avg_pool2d",
    "adaptive_max_pool1d",
    "adaptive_max_pool2d",
    "avg_pool1d",
    "avg_pool2d",
    "batch_norm",
    "binary_cross_entropy",
    "binary_cross_entropy_with_logits",
    "conv1d",
    "conv2d",
    "cross_entropy",
    "dropout",
    "dropout2d",
    "elu",
    "embedding",
    "gelu",
    "group_norm",
    "hardsigmoid",
    "hardswish",
    "hardtanh",
    "l1_loss",
    "layer_norm",
    "leaky_relu",
    "linear",
    "log_softmax",
    "logsigmoid",
    "max_pool1d",
    "max_pool2d",
    "mse_loss",
    "nll_loss",
    "normalize",
    "one_hot",
    "pad",
    "relu",
    "relu6",
    "rms_norm",
    "scaled_dot_product_attention",
    "sigmoid",
    "silu",
    "smooth_l1_loss",
    "softmax",
    "softplus",
    "tanh",
]


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """Return `max(input, 0)`."""
    return input.relu_() if inplace else unary.relu(input)


def softmax(input: Tensor, dim: int | None = None, *, dtype: DType | None = None) -> Tensor:
    """Return `exp(input) / sum(exp(input))` along `dim`, after a cast to `dtype`."""
    return activation.softmax(input, _guess_dim(input) if dim is None else dim, dtype)


def log_softmax(input: Tensor, dim: int | None = None, *, dtype: DType | None = None) -> Tensor:
    """Return `log(softmax(input, dim))`, which stays finite where the softmax underflows."""
    return activation.log_softmax(input, _guess_dim(input) if dim is None else dim, dtype)


def _guess_dim(input: Tensor) -> int:
    """Old scripts leave `dim` out, and mean the channels: of one sample for an odd rank, else of a batch."""
    dim = 0 if input.ndim in (0, 1, 3) else 1
    warnings.warn(f"softmax was given no dim, and takes dim={dim}; pass one", stacklevel=3)
    return dim
