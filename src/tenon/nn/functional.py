"""The operators of neural networks, as functions that hold no state."""

from __future__ import annotations

import warnings

from tenon.core.dtypes import DType
from tenon.core.tensor import Tensor
from tenon.nn import _operators
from tenon.nn._operators import *  # noqa: F403
from tenon.ops import activation, unary
from tenon.ops.registry import OPERATORS
from tenon.ops.trigonometry import tanh
from tenon.ops.unary import sigmoid

__all__ = ["log_softmax", "relu", "sigmoid", "softmax", "softmin", "tanh"]
__all__ += ["celu_", "elu_", "hardtanh_", "leaky_relu_", "relu_", "rrelu_", "selu_", "threshold_"]
__all__ += _operators.__all__

celu_ = OPERATORS["celu"].in_place
elu_ = OPERATORS["elu"].in_place
hardtanh_ = OPERATORS["hardtanh"].in_place
leaky_relu_ = OPERATORS["leaky_relu"].in_place
relu_ = OPERATORS["relu"].in_place
rrelu_ = OPERATORS["rrelu"].in_place
selu_ = OPERATORS["selu"].in_place
threshold_ = OPERATORS["threshold"].in_place


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """Return `max(input, 0)`."""
    return input.relu_() if inplace else unary.relu(input)


def softmax(input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: DType | None = None) -> Tensor:
    """Return `exp(input) / sum(exp(input))` along `dim`, after a cast to `dtype`."""
    return activation.softmax(input, _guess_dim(input, _stacklevel) if dim is None else dim, dtype)


def softmin(input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: DType | None = None) -> Tensor:
    """Return `softmax(-input, dim, dtype)`."""
    return activation.softmax(-input, _guess_dim(input, _stacklevel) if dim is None else dim, dtype)


def log_softmax(input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: DType | None = None) -> Tensor:
    """Return `log(softmax(input, dim))`, which stays finite where the softmax underflows."""
    return activation.log_softmax(input, _guess_dim(input, _stacklevel) if dim is None else dim, dtype)


def _guess_dim(input: Tensor, stacklevel: int) -> int:
    """Old scripts leave `dim` out, and mean the channels: of one sample for an odd rank, else of a batch."""
    dim = 0 if input.ndim in (0, 1, 3) else 1
    warnings.warn(f"softmax was given no dim, and takes dim={dim}; pass one", stacklevel=stacklevel)
    return dim
