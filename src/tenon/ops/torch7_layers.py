"""The layers of Torch7 that PyTorch dropped or changed."""

from __future__ import annotations

import math

from tenon.core.dims import Shape
from tenon.core.tensor import Tensor
from tenon.ops.average_pooling import lp_pool1d, sliding_means
from tenon.ops.convolving import batched
from tenon.ops.element_losses import binary_cross_entropy
from tenon.ops.loss_rules import reduced
from tenon.ops.unfolding import unfold
from tenon.prims.arithmetic import where, widen

_LOG_FLOOR_RATIO = math.log(1e-12) / -100


def locally_connected(
    input: Tensor, weight: Tensor, bias: Tensor | None, kernel: Shape, stride: Shape, padding: Shape, shape: Shape
) -> Tensor:
    """Convolve images to results of `shape`, with a weight that holds `(planes, channels * taps)` for each position."""
    columns = unfold(batched(input, 2), kernel, 1, padding, stride)
    _, taps, positions = columns.shape
    products = weight.reshape(positions, shape[0], taps) @ columns.permute(2, 1, 0)
    result = products.permute(2, 1, 0).reshape(*input.shape[:-3], *shape)
    return result if bias is None else result + bias


def subsample(input: Tensor, weight: Tensor, bias: Tensor | None, kernel: Shape, stride: Shape) -> Tensor:
    """Return the sum of each window of an image, times a `weight` and plus a `bias` for each plane."""
    scaled = sliding_means(input, 2, kernel, stride, 0, False, True, 1).of(input) * weight[:, None, None]
    return scaled if bias is None else scaled + bias[:, None, None]


def feature_norms(input: Tensor, axis: int, power: float, width: int, stride: int) -> Tensor:
    """Return `lp_pool1d` along any `axis`."""
    moved = input.movedim(axis, -1)
    pooled = lp_pool1d(moved.reshape(math.prod(moved.shape[:-1]), 1, moved.shape[-1]), power, width, stride)
    return pooled.reshape(*moved.shape[:-1], pooled.shape[-1]).movedim(-1, axis)


def floored_cross_entropy(input: Tensor, target: Tensor, weight: Tensor | None, reduction: str) -> Tensor:
    """Return `binary_cross_entropy`, with the log of 0 taken as that of 1e-12 and not as -100."""
    losses = widen(binary_cross_entropy(input, target, weight, reduction="none"))
    return reduced(where((input == 0) | (input == 1), losses * _LOG_FLOOR_RATIO, losses), reduction, input.dtype)
