"""Average pooling, resizing and sampling. Tenon resamples one axis at a time, and ONNX all of them at once."""

from __future__ import annotations

import itertools
import math
from fractions import Fraction
from types import SimpleNamespace
from typing import Any

import numpy as np

from tenon.core import dtypes
from tenon.core.node import Node
from tenon.core.tensor import Tensor, from_array
from tenon.onnx.builder import Builder, decomposition, primitive_of, rule
from tenon.onnx.errors import Inexpressible
from tenon.onnx.rules.reductions import holds_size
from tenon.prims import pointwise
from tenon.prims.arithmetic import binary, where
from tenon.prims.creation import Iota
from tenon.prims.indexing import Take
from tenon.prims.matmul import Linear
from tenon.prims.pointwise import cast
from tenon.prims.reduction import Total
from tenon.prims.resampling import Resample, Stencil, band_of
from tenon.prims.scatter import Gather
from tenon.prims.stencils import Boxes, Cover, Filtered, Nearest
from tenon.prims.views import Select, expand, permute, reshape
from tenon.prims.warping import Sample, ToPixels
from tenon.tracing.constants import is_symbolic

_FAR_OUTSIDE = 64.0
_LONGEST_SIDE = 1 << 14


def _chain(g: Builder, node: Node, kinds: Any) -> tuple[Node, dict[int, Any]]:
    """Return the input of the run of resamplings by `kinds` of stencil that ends in `node`, and each axis's stencil."""
    stencils: dict[int, Stencil] = {}
    while isinstance(step := node.primitive, Resample) and isinstance(step.stencil, kinds):
        if step.is_transposed or step.axis in stencils or (stencils and not g.is_private(node)):
            break
        stencils[step.axis], (node,) = step.stencil, node.inputs
    return node, stencils


def _pooled(g: Builder, node: Node) -> tuple[Any, int] | None:
    """Return the AveragePool over the windows that `node` sums, and their size."""
    x, stencils = _chain(g, node, Boxes | Cover)
    if not stencils or node.spec.dtype is not dtypes.float32:
        return None
    added = max(2 - min(stencils), 0)  # ONNX wants a batch and channels.
    windows = [_window(stencils[axis]) if axis in stencils else (1, 1, 0, 0) for axis in range(2 - added, x.spec.ndim)]
    if None in windows or len(windows) > 3:
        return None
    kernel, strides, before, after = zip(*windows, strict=True)
    images = g.expand(lambda x: reshape(x, (*[1] * added, *x.shape)), x)
    means = g.op("AveragePool", images, kernel_shape=kernel, strides=strides, pads=before + after, count_include_pad=1)
    return g.op("Squeeze", means, axes=list(range(added))) if added else means, math.prod(kernel)


def _window(stencil: Any) -> Any:
    """Return the taps, the stride and the padding at each end, if the windows slide evenly."""
    size, count = stencil.size, stencil.count
    if isinstance(stencil, Cover):
        is_even = count != 0 and size % count == 0 and type(size // count) is int
        return (size // count, size // count, 0, 0) if is_even else None
    taps, stride, before = stencil.taps, stencil.stride, stencil.padding
    fits = (after for after in (before, *range(taps)) if (size + before + after - taps) // stride + 1 == count)
    return next(((taps, stride, before, after) for after in fits), None)


@rule("div")
def average_pool(g: Builder, node: Node, sums: Node, count: Node) -> Any:
    """Sums over windows, divided by their size, are AveragePool."""
    pooled = _pooled(g, sums)
    return pooled[0] if pooled and holds_size(g, count, pooled[1]) else None


@rule(Resample)
def sum_pool(g: Builder, node: Node, x: Node) -> Any:
    """ONNX has only the means."""
    pooled = _pooled(g, node)
    return pooled and g.op("Mul", *pooled)


@rule(Resample)
def enlarging(g: Builder, node: Node, _: Node) -> Any:
    """Resize to the nearest input, if each input is repeated evenly: otherwise rounding decides which one is read."""
    x, stencils = _chain(g, node, Nearest)
    scales = _scales(node, stencils)
    if scales is None or not all(map(_repeats_evenly, scales)):
        return None
    return _resized(g, node, x, scales, "nearest", "asymmetric", nearest_mode="floor")


def _repeats_evenly(scale: float) -> bool:
    inputs = np.arange(_LONGEST_SIDE, dtype=np.float32)
    return scale % 1 == 0 and bool((inputs * np.float32(scale) * np.float32(1 / scale) >= inputs).all())


@rule(Resample)
def interpolating(g: Builder, node: Node, _: Node) -> Any:
    """Resize with a linear or a cubic filter."""
    x, stencils = _chain(g, node, Filtered)
    forms = {(each.filter, each.aligns_corners, each.antialiases, each.is_fixed_point) for each in stencils.values()}
    match list(forms):
        case [("linear" | "cubic" as mode, True, False, False)]:
            return _resized(g, node, x, None, mode, "align_corners")
        case [("linear" | "cubic" as mode, False, False, False)]:
            scales = _scales(node, stencils)
            if scales or not any(each.scale for each in stencils.values()):
                return _resized(g, node, x, scales, mode, "half_pixel")
    return None


def _resized(g: Builder, node: Node, x: Node, scales: list[float] | None, mode: str, grid: str, **settings: Any) -> Any:
    """Return Resize by `scales`, or else to the shape of `node`."""
    if node.spec.dtype is not dtypes.float32 or node.spec.shape[:2] != x.spec.shape[:2]:
        return None
    settings |= {"scales": g.constant(scales, dtypes.float32)} if scales else {"sizes": node.spec.shape}
    unused = [] if g.opset >= 13 else [g.constant([], dtypes.float32)] * (1 if scales else 2)
    return g.op("Resize", x, *unused, mode=mode, coordinate_transformation_mode=grid, **settings)


def _scales(node: Node, stencils: dict[int, Any]) -> Any:
    """Return the exact factor along each axis, if there are stencils and they all have one."""
    scales = [_exact_scale(stencils[axis]) if axis in stencils else 1.0 for axis in range(node.spec.ndim)]
    return scales if stencils and None not in scales else None


def _exact_scale(stencil: Any) -> float | None:
    """Return the factor that gives the stencil's count and spacing, if float32 holds it exactly."""
    if stencil.scale is None:
        whole = stencil.count // stencil.size
        return float(whole) if type(whole) is int and whole * stencil.size == stencil.count else None
    ratio = Fraction(stencil.scale)
    is_exact = ratio.denominator <= 256 and stencil.size * ratio.numerator // ratio.denominator == stencil.count
    return float(ratio) if is_exact else None


@decomposition(Resample)
def by_taps(step: Resample, x: Tensor) -> Tensor:
    """Take the inputs that each output reads, and weigh them."""
    stencil, axis = step.stencil, step.axis
    if is_symbolic(stencil):
        return _by_dynamic_taps(step, x)
    starts, lengths, weights = band_of(step, x.dtype._numpy)
    if weights is None and (lengths == 1).all():
        return Take(axis)(x, from_array(starts.astype(np.int64)))
    taps = np.arange(lengths.max(initial=1))
    seen = Take(axis)(x, from_array(np.clip(starts[:, None] + taps, 0, x.shape[axis] - 1)))
    trailing = (..., *[None] * (x.ndim - 1 - axis))
    if weights is not None:
        seen = seen * from_array(weights[:, : len(taps)][trailing])
    return Total((axis + 1,))(where(from_array((taps < lengths[:, None])[trailing]), seen, 0))


def _by_dynamic_taps(step: Resample, x: Tensor) -> Tensor:
    stencil, axis, single = step.stencil, step.axis, dtypes.float32
    if isinstance(stencil, Nearest) and not step.is_transposed:
        gap = (
            cast(1 / stencil.scale, single)
            if stencil.scale
            else cast(stencil.size, single) / cast(stencil.count, single)
        )
        places = cast((cast(Iota(stencil.count)(), single) + 0.5 * stencil.is_centred) * gap, dtypes.int64)
        return Take(axis)(x, binary(pointwise.minimum, places, stencil.size - 1))
    if isinstance(stencil, Cover) and not step.is_transposed:
        window, place = Iota(stencil.count, 1)() * stencil.size, Iota(stencil.size)() * stencil.count
        covers = (place + stencil.count > window) & (place < window + stencil.size)
        order = [*(other for other in range(x.ndim) if other != axis), axis]
        sums = Linear()(permute(x, order), cast(covers, x.dtype))
        return permute(sums, [order.index(other) for other in range(x.ndim)])
    raise Inexpressible(f"no operator resamples the dynamic size {stencil.size} with these settings")


@rule(Sample)
def grid_sample(g: Builder, node: Node, x: Node, *coordinates: Node) -> Any:
    """GridSample, if the coordinates are the two columns of one grid."""
    mode = primitive_of(node).filter.mode
    match coordinates:
        case [Node(ToPixels(padding, aligns), [Node(Select(2, 1), [grid]), _]), Node(ToPixels(), [across, _])]:
            if mode == "bicubic" or across.inputs != (grid,) or node.spec.dtype is not dtypes.float32:
                return None
            rows = g.op("Unsqueeze", grid, axes=[1])
            if padding == "zeros":  # A runtime's integer position could wrap around, and land in the image.
                rows = g.op("Clip", rows, -_FAR_OUTSIDE, _FAR_OUTSIDE)
            mode = "linear" if mode == "bilinear" and g.opset >= 20 else mode
            sampled = g.op("GridSample", x, rows, mode=mode, padding_mode=padding, align_corners=int(aligns))
            return g.op("Squeeze", sampled, axes=[2])
    return None


_ON_TENSORS = SimpleNamespace(rint=pointwise.round_even, floor=pointwise.floor, where=where)


@decomposition(Sample)
def sample_by_taps(sample: Sample, x: Tensor, *coordinates: Tensor) -> Any:
    """Gather each corner, and weigh it."""
    (batch, points), sizes = coordinates[0].shape, x.shape[2:]
    planes, total = reshape(x, (*x.shape[:2], math.prod(sizes))), cast(0, x.dtype)
    lines = (reshape(each, (batch, 1, points)) for each in coordinates)
    axes = (sample.filter.taps(at, line, cast(sizes[at], x.dtype), _ON_TENSORS) for at, line in enumerate(lines))
    for corner in itertools.product(*axes):
        index, is_inside, weight = cast(0, dtypes.int64), cast(True, dtypes.bool_), cast(1, x.dtype)
        for size, (place, is_within, share) in zip(sizes, corner, strict=True):
            index, is_inside, weight = index * size + cast(place, dtypes.int64), is_within & is_inside, weight * share
        total = total + where(is_inside, Gather(2)(planes, expand(index, (*x.shape[:2], points))), 0) * weight
    return total
