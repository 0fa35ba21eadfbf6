"""Ways to fill a weight. Each writes in place, records no history, and returns the tensor."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tenon.autograd.modes import no_grad
from tenon.autograd.mutation import assign
from tenon.core import dtypes
from tenon.core.errors import ArgumentError
from tenon.core.tensor import Tensor, from_array
from tenon.prims.creation import full, positions

__all__ = [
    "calculate_gain",
    "constant_",
    "dirac_",
    "eye_",
    "kaiming_normal_",
    "kaiming_uniform_",
    "normal_",
    "ones_",
    "orthogonal_",
    "sparse_",
    "trunc_normal_",
    "uniform_",
    "xavier_normal_",
    "xavier_uniform_",
    "zeros_",
]

_LINEAR = ("linear", "sigmoid", *(f"{kind}{rank}d" for kind in ("conv", "conv_transpose") for rank in (1, 2, 3)))
_GAINS = dict.fromkeys(_LINEAR, 1.0) | {"tanh": 5 / 3, "relu": math.sqrt(2), "selu": 3 / 4}


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """Return the factor on a weight that makes up for the variance lost in `nonlinearity`. `param` is a leaky slope."""
    if nonlinearity == "leaky_relu":
        return math.sqrt(2 / (1 + (0.01 if param is None else param) ** 2))
    if nonlinearity not in _GAINS:
        raise ArgumentError(f"calculate_gain: {nonlinearity!r} is not one of leaky_relu, {', '.join(_GAINS)}")
    return _GAINS[nonlinearity]


def constant_(tensor: Tensor, val: float) -> Tensor:
    """Fill `tensor` with `val`."""
    with no_grad():
        return tensor.fill_(val)


def zeros_(tensor: Tensor) -> Tensor:
    """Fill `tensor` with zeros."""
    return constant_(tensor, 0)


def ones_(tensor: Tensor) -> Tensor:
    """Fill `tensor` with ones."""
    return constant_(tensor, 1)


def eye_(tensor: Tensor) -> Tensor:
    """Fill a matrix with ones on its diagonal and zeros elsewhere."""
    if tensor.ndim != 2:
        raise ArgumentError(f"eye_: tensor must be a matrix, but is {tuple(tensor.shape)}")
    with no_grad():
        return assign(tensor, positions(tensor.shape, 0) == positions(tensor.shape, 1))


def dirac_(tensor: Tensor, groups: int = 1) -> Tensor:
    """Fill a convolution's weight so that each group passes on as many of its input channels as it can, unchanged."""
    if tensor.ndim not in (3, 4, 5) or tensor.shape[0] % groups:
        raise ArgumentError(f"dirac_: {tuple(tensor.shape)} is not the weight of a convolution in {groups} groups")
    outputs, inputs, *kernel = tensor.shape
    values = np.zeros(tensor.shape, bool)
    values[..., *(size // 2 for size in kernel)] = np.tile(np.eye(outputs // groups, inputs), (groups, 1))
    return _fill(tensor, values)


def uniform_(tensor: Tensor, a: float = 0.0, b: float = 1.0, generator: Any = None) -> Tensor:
    """Fill `tensor` from the uniform distribution on `[a, b)`."""
    with no_grad():
        return tensor.uniform_(a, b, generator=generator)


def normal_(tensor: Tensor, mean: float = 0.0, std: float = 1.0, generator: Any = None) -> Tensor:
    """Fill `tensor` from the normal distribution."""
    with no_grad():
        return tensor.normal_(mean, std, generator=generator)


def trunc_normal_(
    tensor: Tensor, mean: float = 0.0, std: float = 1.0, a: float = -2.0, b: float = 2.0, generator: Any = None
) -> Tensor:
    """Fill `tensor` from the part of the normal distribution between `a` and `b`, which are not in units of `std`."""
    if tensor.is_meta:
        return tensor
    from scipy.special import ndtr, ndtri

    # Work in the lower tail, where the distribution function keeps its digits.
    scale = -std if a > mean else std
    low, high = ndtr((a - mean) / scale), ndtr((b - mean) / scale)
    fractions = uniform_(_doubles(*tensor.shape), generator=generator).numpy()
    return _fill(tensor, (ndtri(low + (high - low) * fractions) * scale + mean).clip(a, b))


def xavier_uniform_(tensor: Tensor, gain: float = 1.0, generator: Any = None) -> Tensor:
    """Fill a weight uniformly, with the variance `2 * gain ** 2 / (fan_in + fan_out)`."""
    bound = math.sqrt(3) * _xavier_std(tensor, gain)
    return uniform_(tensor, -bound, bound, generator)


def xavier_normal_(tensor: Tensor, gain: float = 1.0, generator: Any = None) -> Tensor:
    """Fill a weight normally, with the variance `2 * gain ** 2 / (fan_in + fan_out)`."""
    return normal_(tensor, 0.0, _xavier_std(tensor, gain), generator)


def kaiming_uniform_(
    tensor: Tensor, a: float = 0.0, mode: str = "fan_in", nonlinearity: str = "leaky_relu", generator: Any = None
) -> Tensor:
    """Fill a weight uniformly, with the variance `calculate_gain(nonlinearity, a) ** 2` over the fan `mode`."""
    bound = math.sqrt(3) * _kaiming_std(tensor, a, mode, nonlinearity)
    return uniform_(tensor, -bound, bound, generator)


def kaiming_normal_(
    tensor: Tensor, a: float = 0.0, mode: str = "fan_in", nonlinearity: str = "leaky_relu", generator: Any = None
) -> Tensor:
    """Fill a weight normally, with the variance `calculate_gain(nonlinearity, a) ** 2` over the fan `mode`."""
    return normal_(tensor, 0.0, _kaiming_std(tensor, a, mode, nonlinearity), generator)


def orthogonal_(tensor: Tensor, gain: float = 1.0, generator: Any = None) -> Tensor:
    """Fill a weight, flattened after its first axis, with `gain` times random orthonormal rows or columns."""
    from threadpoolctl import threadpool_limits

    _fans(tensor)
    if tensor.is_meta:
        return tensor
    rows, columns = tensor.shape[0], math.prod(tensor.shape[1:])
    tall = normal_(_doubles(max(rows, columns), min(rows, columns)), generator=generator).numpy()
    with threadpool_limits(1):  # LAPACK gives other bits on more threads.
        q, r = np.linalg.qr(tall)
    q *= gain * np.sign(r.diagonal())  # Without these signs, some matrices would be likelier than others.
    return _fill(tensor, (q if rows >= columns else q.T).reshape(tensor.shape))


def sparse_(tensor: Tensor, sparsity: float, std: float = 0.01, generator: Any = None) -> Tensor:
    """Fill a matrix normally, except for zeros at a random fraction `sparsity` of each column, rounded up."""
    if tensor.ndim != 2:
        raise ArgumentError(f"sparse_: tensor must be a matrix, but is {tuple(tensor.shape)}")
    ranks = uniform_(_doubles(*tensor.shape), generator=generator).argsort(dim=0)
    with no_grad():
        return normal_(tensor, 0.0, std, generator).masked_fill_(ranks < math.ceil(sparsity * tensor.shape[0]), 0)


def layer_default_(weight: Tensor, bias: Tensor | None) -> None:
    """Fill the weight and bias of a linear or convolutional layer, uniformly within `1 / sqrt(fan_in)`."""
    fan_in, _ = _fans(weight)
    bound = 1 / math.sqrt(fan_in) if fan_in else 0.0
    uniform_(weight, -bound, bound)
    if bias is not None:
        uniform_(bias, -bound, bound)


# The deprecated spellings, which older scripts use.
constant, dirac, eye, normal, orthogonal, sparse, uniform = (
    constant_,
    dirac_,
    eye_,
    normal_,
    orthogonal_,
    sparse_,
    uniform_,
)
kaiming_normal, kaiming_uniform = kaiming_normal_, kaiming_uniform_
xavier_normal, xavier_uniform = xavier_normal_, xavier_uniform_


def _fans(tensor: Tensor) -> tuple[int, int]:
    """Return how many inputs feed each output of a weight, and how many outputs each input feeds."""
    if tensor.ndim < 2:
        raise ArgumentError(f"a weight needs at least 2 dimensions, but this is {tuple(tensor.shape)}")
    outputs, inputs, *kernel = tensor.shape
    return inputs * math.prod(kernel), outputs * math.prod(kernel)


_calculate_fan_in_and_fan_out = _fans  # PyTorch's name, which custom layers call.


def _xavier_std(tensor: Tensor, gain: float) -> float:
    return gain * math.sqrt(2 / (sum(_fans(tensor)) or 1))


def _kaiming_std(tensor: Tensor, slope: float, mode: str, nonlinearity: str) -> float:
    fans = dict(zip(("fan_in", "fan_out"), _fans(tensor), strict=True))
    if mode.lower() not in fans:
        raise ArgumentError(f"mode must be 'fan_in' or 'fan_out', but got {mode!r}")
    return calculate_gain(nonlinearity, slope) / math.sqrt(fans[mode.lower()] or 1)


def _doubles(*sizes: int) -> Tensor:
    return full(sizes, 0, dtypes.float64)


def _fill(tensor: Tensor, values: Any) -> Tensor:
    with no_grad():
        return assign(tensor, from_array(np.asarray(values)))
