"""Reads the settings that say where the windows of a pooling lie."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, TypeAlias

from tenon.core.dims import Dim, Symbolic
from tenon.core.errors import OperationError, UnsupportedError
from tenon.core.tensor import Tensor
from tenon.ops.arguments import as_shape
from tenon.ops.windows import PerAxis, check_rank, per_axis
from tenon.prims.stencils import Cover
from tenon.prims.windows import Window

OutputSize: TypeAlias = int | Sequence[int | None]
"""The number of windows along every spatial axis, or along each. None keeps an axis as it is."""


def sliding_windows(
    rank: int, kernel_size: PerAxis, stride: PerAxis | None, padding: PerAxis, dilation: PerAxis, ceil_mode: bool
) -> tuple[tuple[int, ...], Window]:
    """Return the number of taps along each of `rank` axes, and how they slide."""
    kernel = per_axis("kernel_size", kernel_size, rank, 1)
    steps = kernel if stride is None or stride in ((), []) else per_axis("stride", stride, rank, 1)
    gaps = per_axis("dilation", dilation, rank, 1)
    pads = []
    for taps, step, gap, width in zip(kernel, steps, gaps, per_axis("padding", padding, rank, 0), strict=True):
        if width > taps // 2:
            raise OperationError(f"padding {padding} is more than half of kernel_size {kernel_size}")
        # Rounding up is the same as padding by almost a step more, so long as no window starts in the padding.
        pads.append((width, min(width + step - 1, gap * (taps - 1)) if ceil_mode else width))
    return kernel, Window(steps, tuple(pads), gaps)


def adaptive_windows(input: Tensor, rank: int, output_size: OutputSize) -> list[Cover]:
    """Return the windows that cover each of the last `rank` axes of `input`."""
    check_rank(input._spec.shape, rank)
    if not input.dtype.is_floating_point:
        raise UnsupportedError(f"not defined for {input.dtype}")
    counts: Any = output_size if isinstance(output_size, tuple | list) else [output_size] * rank
    if len(counts) != rank:
        raise OperationError(f"output_size must be one int or a tuple of {rank}, but got {output_size}")
    sizes = input._spec.shape[-rank:]
    counts = as_shape([size if count is None else count for size, count in zip(sizes, counts, strict=True)])
    return list(map(Cover, sizes, counts))


def scaled_size(size: Dim, factor: float) -> Dim:
    """Return `floor(size * factor)`. A symbolic size is scaled by the simple fraction that `factor` stands for."""
    if not math.isfinite(factor):
        raise OperationError(f"a size cannot be scaled by {factor}")
    if not isinstance(size, Symbolic):
        return math.floor(size * float(factor))
    ratio = Fraction(factor).limit_denominator(1 << 16)
    return size * ratio.numerator // ratio.denominator
