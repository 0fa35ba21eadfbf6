"""Pooling and unpooling. Most rows exist for several ranks, and are declared once for all of them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenon.aten.vocabulary import aten, same
from tenon.core.errors import ShapeError
from tenon.core.tensor import Tensor
from tenon.ops import average_pooling, pooling, unpooling
from tenon.ops.pool_windows import sliding_windows
from tenon.ops.windows import PerAxis, per_axis, spatial_sizes

_GRAD_INPUT = ["grad_input"]

same("avg_pool1d", "adaptive_avg_pool1d", exposed=True)
same("avg_pool2d", "avg_pool3d", "adaptive_avg_pool2d", "adaptive_avg_pool3d", out=True, exact=True)


def _declare_maxima(rank: int) -> None:
    sliding, adaptive = (getattr(pooling, f"{kind}max_pool{rank}d") for kind in ("", "adaptive_"))
    out = rank > 1 and ["out", "indices"]

    @aten(name=f"max_pool{rank}d", exposed=True)
    def max_pool(
        self: Tensor,
        kernel_size: PerAxis,
        stride: PerAxis = (),
        padding: PerAxis = 0,
        dilation: PerAxis = 1,
        ceil_mode: bool = False,
    ) -> Tensor:
        """Return the largest element of each window."""
        return sliding(self, kernel_size, stride, padding, dilation, ceil_mode)

    @aten(name=f"max_pool{rank}d_with_indices", out=out, exact=True, exposed=rank == 1)
    def with_indices(self: Tensor, *settings: Any, **named: Any) -> Any:
        """Return the maxima that the same arguments give without `_with_indices`, and their positions."""
        return sliding(self, *settings, **named, return_indices=True)

    @aten(name=f"adaptive_max_pool{rank}d", out=out, exact=True, exposed=rank == 1)
    def adaptive_max_pool(self: Tensor, output_size: PerAxis) -> Any:
        """Return the maxima of `output_size` windows that cover the input, and their positions."""
        return adaptive(self, output_size, True)

    if rank > 1:
        aten(name=f"mkldnn_max_pool{rank}d", exposed=True)(max_pool)


def _declare_gradients(rank: int) -> None:
    @aten(name=f"max_pool{rank}d_with_indices_backward", out=_GRAD_INPUT, exact=True)
    def max_pool_backward(
        grad_output: Tensor,
        self: Tensor,
        kernel_size: PerAxis,
        stride: PerAxis,
        padding: PerAxis,
        dilation: PerAxis,
        ceil_mode: bool,
        indices: Tensor,
    ) -> Tensor:
        """Return the gradient of max pooling."""
        kernel, window = sliding_windows(rank, kernel_size, stride, padding, dilation, ceil_mode)
        counts = window.output_sizes(spatial_sizes(self, rank), kernel)
        return unpooling.max_pool_gradient(grad_output, self, indices, counts)

    @aten(name=f"adaptive_max_pool{rank}d_backward", out=_GRAD_INPUT, exact=True)
    def adaptive_max_pool_backward(grad_output: Tensor, self: Tensor, indices: Tensor) -> Tensor:
        """Return the gradient of adaptive max pooling."""
        return unpooling.max_pool_gradient(grad_output, self, indices, spatial_sizes(grad_output, rank))

    @aten(name=f"avg_pool{rank}d_backward", out=_GRAD_INPUT, exact=True)
    def avg_pool_backward(
        grad_output: Tensor,
        self: Tensor,
        kernel_size: PerAxis,
        stride: PerAxis,
        padding: PerAxis,
        ceil_mode: bool,
        count_include_pad: bool,
        divisor_override: int | None,
    ) -> Tensor:
        """Return the gradient of average pooling."""
        settings = kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override
        return average_pooling.sliding_means(self, rank, *settings).gradient(grad_output, self)

    @aten(name=f"_adaptive_avg_pool{rank}d_backward")
    def adaptive_avg_pool_backward(grad_output: Tensor, self: Tensor) -> Tensor:
        """Return the gradient of adaptive average pooling."""
        return average_pooling.adaptive_means(self, rank, grad_output.shape[-rank:]).gradient(grad_output, self)

    if rank == 3:
        aten(name="adaptive_avg_pool3d_backward", out=_GRAD_INPUT, exact=True)(adaptive_avg_pool_backward)


def _declare_fractional(rank: int) -> None:
    pool = getattr(pooling, f"fractional_max_pool{rank}d")

    @aten(name=f"fractional_max_pool{rank}d", out=["output", "indices"], exact=True)
    def forward(self: Tensor, kernel_size: PerAxis, output_size: PerAxis, random_samples: Tensor) -> Any:
        """Return the maxima of windows that `random_samples` places, and their positions."""
        return pool(self, kernel_size, output_size, None, True, random_samples)

    @aten(name=f"fractional_max_pool{rank}d_backward", out=_GRAD_INPUT, exact=True)
    def backward(grad_output: Tensor, self: Tensor, kernel_size: PerAxis, output_size: PerAxis, indices: Tensor) -> Any:
        """Return the gradient of fractional max pooling."""
        per_axis("kernel_size", kernel_size, rank, 1)
        return unpooling.max_pool_gradient(grad_output, self, indices, per_axis("output_size", output_size, rank, 0))


for _rank in (1, 2, 3):
    _declare_maxima(_rank)
for _rank in (2, 3):
    _declare_gradients(_rank)
    _declare_fractional(_rank)


@aten(out=True, exact=True)
def max_unpool2d(self: Tensor, indices: Tensor, output_size: Sequence[int]) -> Tensor:
    """Return planes of `output_size` that are zero but for `self` at `indices`."""
    return unpooling.unpool_to(self, indices, _sizes(output_size, 2))


@aten(out=True, exact=True)
def max_unpool3d(
    self: Tensor, indices: Tensor, output_size: Sequence[int], stride: PerAxis, padding: PerAxis
) -> Tensor:
    """Return volumes of `output_size` that are zero but for `self` at `indices`, whatever pooling chose those."""
    return unpooling.unpool_to(self, indices, _sizes(output_size, 3, stride, padding))


@aten(out=_GRAD_INPUT, exact=True)
def max_unpool2d_backward(grad_output: Tensor, self: Tensor, indices: Tensor, output_size: Sequence[int]) -> Tensor:
    """Return the gradient of `max_unpool2d`."""
    return unpooling.unpool_gradient(grad_output, self, indices, _sizes(output_size, 2))


@aten(out=_GRAD_INPUT, exact=True)
def max_unpool3d_backward(
    grad_output: Tensor, self: Tensor, indices: Tensor, output_size: Sequence[int], stride: PerAxis, padding: PerAxis
) -> Tensor:
    """Return the gradient of `max_unpool3d`."""
    return unpooling.unpool_gradient(grad_output, self, indices, _sizes(output_size, 3, stride, padding))


def _sizes(output_size: Sequence[int], rank: int, stride: PerAxis = 1, padding: PerAxis = 0) -> Sequence[int]:
    per_axis("stride", stride, rank, 1)
    per_axis("padding", padding, rank, 0)
    if len(output_size) != rank:
        raise ShapeError(f"output_size must hold {rank} sizes, but is {output_size}")
    return output_size
