"""Convolution and pooling whose taps are moved by learned offsets. Both read the image with bilinear `Sample`s."""

from __future__ import annotations

from tenon.core.dims import require
from tenon.core.tensor import Tensor
from tenon.kernels.warping import Filter
from tenon.ops.comparison import where
from tenon.ops.windows import PerAxis, per_axis
from tenon.prims.arithmetic import widen
from tenon.prims.creation import Iota, full
from tenon.prims.pointwise import cast
from tenon.prims.warping import Sample
from tenon.vision.regions import checked_regions
from tenon.vision.support import public


@public
def deform_conv2d(
    input: Tensor,
    offset: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: PerAxis = 1,
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
    mask: Tensor | None = None,
    *,
    has_hard_edges: bool = False,
) -> Tensor:
    """Return a convolution in which each tap is moved by `offset`, and scaled by `mask`.

    `offset` is `(batch, groups * taps * 2, height, width)` over the output's plane, with y before x, and `mask` has
    one channel for each pair. A tap fades to zero over the pixel beyond the border. With `has_hard_edges`, as in the
    first deformable networks, it reads the last row and column up to their far side, and zero anywhere outside.
    """
    require(input.ndim == weight.ndim == offset.ndim == 4, lambda: "input, offset and weight must each have 4 axes")
    (batch, channels, *plane), (filters, depth, *kernel) = input.shape, weight.shape
    steps, margins = per_axis("stride", stride, 2, 1), per_axis("padding", padding, 2, 0)
    gaps = per_axis("dilation", dilation, 2, 1)
    sizes = [(plane[n] + 2 * margins[n] - gaps[n] * (kernel[n] - 1) - 1) // steps[n] + 1 for n in (0, 1)]
    taps, points = kernel[0] * kernel[1], sizes[0] * sizes[1]
    require(taps * depth > 0, lambda: f"weight {tuple(weight.shape)} is empty")
    for size in sizes:
        require(size > 0, lambda: f"the kernel {tuple(kernel)} is larger than the padded input {tuple(input.shape)}")
    groups, fields = channels // depth, offset.shape[1] // (2 * taps)
    require(
        groups > 0 and channels % depth == filters % groups == 0,
        lambda: f"weight {tuple(weight.shape)} does not divide the {channels} channels of the input into groups",
    )
    require(
        fields > 0 and channels % fields == 0,
        lambda: f"offset has {offset.shape[1]} channels, but needs {2 * taps} for each group of the input's {channels}",
    )
    _expect("offset", offset, (batch, 2 * fields * taps, *sizes))
    _expect("mask", mask, (batch, fields * taps, *sizes))
    _expect("bias", bias, (filters,))

    x = widen(input).reshape(batch * fields, channels // fields, *plane)
    moves = cast(offset, x.dtype).reshape(batch * fields, *kernel, 2, *sizes)
    coordinates, scale = [], None if mask is None else cast(mask, x.dtype).reshape(batch * fields, taps * points)
    for n in (0, 1):
        home = Iota(kernel[n], 3 - n)() * gaps[n] + Iota(sizes[n], 1 - n)() * steps[n] - margins[n]
        place = (moves[:, :, :, n] + home).reshape(batch * fields, taps * points)
        if has_hard_edges:
            last = full((), plane[n] - 1, x.dtype)
            place = where((place >= 0) & (place < last + 1), where(place < last, place, last), -2)
        coordinates.append(place)
    columns = _bilinear(x, *coordinates)
    if scale is not None:
        columns = columns * scale[:, None]
    matrices = cast(weight, x.dtype).reshape(groups, filters // groups, depth * taps)
    result = (matrices @ columns.reshape(batch, groups, depth * taps, points)).reshape(batch, filters, *sizes)
    return cast(result if bias is None else result + bias[:, None, None], input.dtype)


def deform_ps_roi_pool(
    input: Tensor, rois: Tensor, offset: Tensor | None, size: int, groups: int, scale: float, samples: int
) -> Tensor:
    """Return position-sensitive means of `samples` bilinear readings a side, in bins that `offset` has moved.

    The channels are `(classes, depth, groups, groups)`. `offset` is `(regions, classes * 2, parts, parts)`, with x
    before y, in units of a region's size. Readings outside the image do not count.
    """
    rois, x = widen(checked_regions(input, rois)), widen(input)
    (batch, channels, *plane), count = x.shape, rois.shape[0]
    offset = full((count, 2, 1, 1), 0, x.dtype) if offset is None else cast(offset, x.dtype)
    classes, bins = offset.shape[1] // 2, Iota(size)()
    part, group = bins * offset.shape[2] // size, bins * groups // size
    moves = offset[:, :, part][:, :, :, part].reshape(count, classes, 2, size, size, 1, 1).permute(2, 1, 0, 3, 4, 5, 6)
    rois = rois.t().reshape(5, count, 1, 1, 1, 1)
    corners = (rois[1:] + rois[1:].sign() / 2).trunc()

    # Readings are laid out (classes, regions, bin row, bin column, sample row, sample column).
    places, is_inside = [], rois[0] >= 0
    for n in (0, 1):
        start = corners[1 - n] * scale - 0.5
        span = ((corners[3 - n] + 1) * scale - 0.5 - start).clamp(min=0.1)
        place = Iota(size, 3 - n)() * (span / size) + start + moves[1 - n] * span
        place = place + Iota(samples, 1 - n)() * (span / size / samples)
        last = full((), plane[n] - 1, x.dtype)
        is_inside = is_inside & (place >= -0.5) & (place <= last + 0.5)
        places.append(where(place > 0, where(place < last, place, last), 0))
    # Every image's groups are stacked into one volume, in which a bin names its layer.
    layer = (rois[0].trunc() * groups + group[:, None, None, None]) * groups + group[:, None, None]
    depth = channels // (classes * groups * groups)
    volume = x.reshape(batch, classes, depth, groups * groups, *plane).movedim(0, 2).flatten(2, 3)
    readings = _bilinear(volume, *(each.expand(is_inside.shape).flatten(1) for each in (layer, *places)))
    totals = where(is_inside[:, None], readings.reshape(classes, depth, *is_inside.shape[1:]), 0).sum((-2, -1))
    means = totals / is_inside.sum((-2, -1)).clamp(min=1)[:, None]
    return cast(means.flatten(0, 1).movedim(0, 1), input.dtype)


def _bilinear(x: Tensor, *coordinates: Tensor) -> Tensor:
    return Sample(Filter("bilinear", "zeros", True, (0,) * len(coordinates)))(x, *coordinates)


def _expect(name: str, tensor: Tensor | None, shape: tuple[int, ...]) -> None:
    if tensor is not None:
        for found, wanted in zip((tensor.ndim, *tensor.shape), (len(shape), *shape), strict=False):
            require(found == wanted, lambda: f"{name} is {tuple(tensor.shape)}, but must be {shape}")
