"""Lays a batch of images out as one, to look at."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

from tenon.core.dtypes import uint8
from tenon.core.errors import ShapeError
from tenon.core.tensor import Tensor
from tenon.ops.rearranging import stack
from tenon.vision.images import write_image
from tenon.vision.support import public

__all__ = ["make_grid", "save_image"]


@public
def make_grid(
    tensor: Tensor | Sequence[Tensor],
    nrow: int = 8,
    padding: int = 2,
    normalize: bool = False,
    value_range: tuple[float, float] | None = None,
    scale_each: bool = False,
    pad_value: float = 0.0,
) -> Tensor:
    """Return a batch as one colour image, with `nrow` images in a row and `padding` pixels around each.

    `normalize` maps `value_range`, or the range of the batch, or with `scale_each` that of each image, to 0 to 1.
    """
    images = (tensor if isinstance(tensor, Tensor) else stack(list(tensor))).detach()
    if images.ndim not in (2, 3, 4):
        raise ShapeError(f"tensor must be an image or a batch of them, but is {tuple(images.shape)}")
    images = images[(None,) * (4 - images.ndim)]
    images = images.repeat(1, 3, 1, 1) if images.shape[1] == 1 else images
    if normalize:
        axes = (1, 2, 3) if scale_each else (0, 1, 2, 3)
        low, high = (
            map(images.new_tensor, value_range) if value_range else (images.amin(axes, True), images.amax(axes, True))
        )
        images = (images.clamp(low, high) - low) / (high - low).clamp(min=1e-5)
    count, channels, height, width = images.shape
    if count == 1:
        return images[0]
    columns, down, across = min(nrow, count), height + padding, width + padding
    grid = images.new_full((channels, -(-count // columns) * down + padding, columns * across + padding), pad_value)
    for number, image in enumerate(images):
        top, left = number // columns * down + padding, number % columns * across + padding
        grid[:, top : top + height, left : left + width] = image
    return grid


@public
def save_image(tensor: Tensor | Sequence[Tensor], fp: str | os.PathLike[str], **options: Any) -> None:
    """Write `make_grid` of images with values from 0 to 1 to the path `fp`, in the format of its suffix."""
    write_image((make_grid(tensor, **options) * 255 + 0.5).clamp(0, 255).to(uint8), fp)
