"""Changes of colour, on floating-point tensors whose last axis is red, green and blue, or one grey."""

from __future__ import annotations

import math

import numpy as np

from tenon.core.promotion import Operand
from tenon.core.tensor import Tensor, from_array
from tenon.ops.comparison import where
from tenon.ops.rearranging import stack

IMAGENET_MEAN, IMAGENET_STD = (123.68, 116.28, 103.53), (58.395, 57.12, 57.375)
IMAGENET_EIGENVALUES = np.array([55.46, 4.794, 1.148])
IMAGENET_EIGENVECTORS = np.array([[-0.5675, 0.7192, 0.4009], [-0.5808, -0.0045, -0.8140], [-0.5836, -0.6948, 0.4203]])
"""The principal components of ImageNet's pixels, as columns."""

_TO_YIQ = np.array([[0.299, 0.587, 0.114], [0.596, -0.274, -0.321], [0.211, -0.523, 0.311]])
_FROM_YIQ = np.array([[1.0, 0.956, 0.621], [1.0, -0.272, -0.647], [1.0, -1.107, 1.705]])


def mix(image: Tensor, matrix: np.ndarray) -> Tensor:
    """Return each pixel times a matrix that has a row for each channel of the result."""
    return image @ from_array(np.ascontiguousarray(matrix.T, image.dtype._numpy))


def brighten(image: Tensor, factor: Operand) -> Tensor:
    """Return the image moved away from black by `factor`."""
    return image * factor


def contrast(image: Tensor, factor: Operand) -> Tensor:
    """Return the image moved away from its mean grey by `factor`."""
    return image * factor + _luma(image).mean() * (1 - factor)


def saturate(image: Tensor, factor: Operand) -> Tensor:
    """Return each pixel moved away from its own grey by `factor`."""
    return image * factor + _luma(image) * (1 - factor)


def relight(image: Tensor, amounts: Tensor) -> Tensor:
    """Return the image moved along each of ImageNet's principal components by one of three `amounts`."""
    if image.shape[-1] == 1:
        return image
    return image + mix(amounts.to(image.dtype), IMAGENET_EIGENVECTORS * IMAGENET_EIGENVALUES)


def turn_hue(image: Tensor, turns: Operand) -> Tensor:
    """Return the image with its hues moved round the colour wheel. Lightness and saturation stay."""
    if image.shape[-1] == 1:
        return image
    (red, green, blue), top = image.unbind(-1), image.amax(-1)
    chroma = top - image.amin(-1)
    sixths = where(
        top == red, green - blue, where(top == green, blue - red + 2 * chroma, red - green + 4 * chroma)
    ) / where(chroma > 0, chroma, 1)
    phases = ((sixths + 6 * turns + start) % 6 for start in (5, 3, 1))
    return stack([top - chroma * phase.minimum(4 - phase).clamp(0, 1) for phase in phases], -1)


def turn_chroma(image: Tensor, angle: float) -> Tensor:
    """Return the image turned by `angle` radians about the grey axis: a linear likeness of `turn_hue`."""
    cosine, sine = math.cos(angle), math.sin(angle)
    return mix(image, _FROM_YIQ @ np.array([[1, 0, 0], [0, cosine, -sine], [0, sine, cosine]]) @ _TO_YIQ)


def _luma(image: Tensor) -> Tensor:
    return image if image.shape[-1] == 1 else mix(image, _TO_YIQ[:1])
