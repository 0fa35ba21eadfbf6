"""Sampling on grids, and affine grids. ATen numbers the modes; cuDNN's rows are bilinear, with the corners aligned."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenon.aten.vocabulary import aten
from tenon.core.errors import OperationError, ShapeError
from tenon.core.tensor import Tensor
from tenon.ops.warping import MODES, PADDINGS, affine_grid, affine_grid_gradient, grid_sample, grid_sample_gradients


def _modes(input: Tensor, ranks: Sequence[int], interpolation_mode: int, padding_mode: int) -> tuple[str, str]:
    if input.ndim - 2 not in ranks:
        raise ShapeError(f"input {input._spec.shape} must have {' or '.join(map(str, ranks))} spatial axes")
    if interpolation_mode not in range(len(MODES)) or padding_mode not in range(len(PADDINGS)):
        raise OperationError(f"each mode must be 0, 1 or 2, but got {interpolation_mode} and {padding_mode}")
    return MODES[interpolation_mode], PADDINGS[padding_mode]


def _declare(name: str, *ranks: int) -> None:
    @aten(name=name, exposed=True)
    def forward(input: Tensor, grid: Tensor, interpolation_mode: int, padding_mode: int, align_corners: bool) -> Tensor:
        """Return `grid_sample`: 0 bilinear, 1 nearest or 2 bicubic, padded with 0 zeros, 1 border or 2 reflection."""
        return grid_sample(input, grid, *_modes(input, ranks, interpolation_mode, padding_mode), align_corners)

    def backward(
        grad_output: Tensor,
        input: Tensor,
        grid: Tensor,
        interpolation_mode: int,
        padding_mode: int,
        align_corners: bool,
        output_mask: Sequence[bool] = (True, True),
    ) -> Any:
        """Return the gradients for `input`, or None if `output_mask[0]` is false, and for `grid`."""
        modes = _modes(input, ranks, interpolation_mode, padding_mode)
        return grid_sample_gradients(grad_output, input, grid, *modes, align_corners, output_mask[0])

    if len(ranks) == 1:
        aten(name=f"{name}_backward")(backward)


_declare("grid_sampler", 2, 3)
_declare("grid_sampler_2d", 2)
_declare("grid_sampler_3d", 3)
_declare("_grid_sampler_2d_cpu_fallback", 2)


@aten(exposed=True)
def cudnn_grid_sampler(self: Tensor, grid: Tensor) -> Tensor:
    """Return the bilinear samples of images at `grid`, with zeros outside."""
    return grid_sample(self, grid, *_modes(self, [2], 0, 0), True)


@aten()
def cudnn_grid_sampler_backward(self: Tensor, grid: Tensor, grad_output: Tensor) -> Any:
    """Return the gradients of `cudnn_grid_sampler`."""
    return grid_sample_gradients(grad_output, self, grid, *_modes(self, [2], 0, 0), True, True)


@aten(exposed=True)
def affine_grid_generator(theta: Tensor, size: Sequence[int], align_corners: bool) -> Tensor:
    """Return the grid of the affine maps `theta`, for images of `size`."""
    return affine_grid(theta, size, align_corners)


aten(name="affine_grid_generator_backward")(affine_grid_gradient)


@aten(exposed=True)
def cudnn_affine_grid_generator(theta: Tensor, N: int, C: int, H: int, W: int) -> Tensor:
    """Return the grid of the affine maps `theta`, for images of `(N, C, H, W)`."""
    return affine_grid(theta, (N, C, H, W), True)


@aten()
def cudnn_affine_grid_generator_backward(grad: Tensor, N: int, C: int, H: int, W: int) -> Tensor:
    """Return the gradient of `cudnn_affine_grid_generator`."""
    return affine_grid_gradient(grad, (N, C, H, W), True)
