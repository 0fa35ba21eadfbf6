"""Convolution, max pooling, and windows as columns."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tenon.core import dtypes
from tenon.core.dims import Shape
from tenon.core.node import Node
from tenon.core.tensor import Tensor, from_array
from tenon.kernels.maxima import lowest
from tenon.onnx.builder import Builder, decomposition, primitive_of, rule
from tenon.onnx.errors import Inexpressible
from tenon.onnx.rules.dtypes import is_single_or_half
from tenon.onnx.rules.layers import per_channel
from tenon.onnx.rules.reductions import holds_size
from tenon.onnx.rules.views import numbered, zero_padded
from tenon.ops.convolving import transposed_sizes
from tenon.prims import pointwise
from tenon.prims.convolution import Convolution, ConvolutionInputGrad, ConvolutionWeightGrad
from tenon.prims.creation import Fill, Iota, full
from tenon.prims.indexing import Put, Take
from tenon.prims.matmul import MatMul
from tenon.prims.pointwise import cast
from tenon.prims.pooling import BoxMax, MaxPool
from tenon.prims.reduction import ArgExtreme, Max, Sum
from tenon.prims.scatter import Gather
from tenon.prims.unfolding import Columns, ColumnsGrad
from tenon.prims.views import Expand, Slice, expand, permute, reshape, transposed
from tenon.prims.windows import Window
from tenon.tracing.constants import is_symbolic


def geometry(window: Window, kernel: Shape) -> dict[str, Any]:
    """Return the attributes that convolutions and poolings share."""
    pads = [width for side in zip(*window.padding, strict=True) for width in side]
    return {"kernel_shape": None if is_symbolic(kernel) else kernel, "strides": window.stride, "pads": pads}


def _has_narrow_padding(window: Window, kernel: Shape) -> bool:
    """Runtimes pool only if no window can lie wholly in the padding."""
    return all(max(pads) < taps for pads, taps in zip(window.padding, kernel, strict=True))


@rule(Convolution, ConvolutionInputGrad)
def convolution(g: Builder, node: Node, x: Node, weight: Node, bias: Node | None = None) -> Any:
    """Conv or ConvTranspose."""
    forward: Any = getattr(node.primitive, "forward", node.primitive)
    window, kernel = forward.window, weight.spec.shape[2:]
    settings = geometry(window, kernel) | {"dilations": window.dilation, "group": forward.groups}
    if forward is node.primitive:
        return g.op("Conv", x, weight, bias, **settings)
    least = transposed_sizes(window, x.spec.shape[2:], kernel)
    extra = [size - other for size, other in zip(node.spec.shape[2:], least, strict=True)]
    return g.op("ConvTranspose", x, weight, bias, output_padding=extra, **settings)


@rule("add")
def convolution_with_bias(g: Builder, node: Node, planes: Node, bias: Node) -> Any:
    """A convolution takes its bias in."""
    if not isinstance(planes.primitive, Convolution | ConvolutionInputGrad) or not is_single_or_half(node):
        return None
    vector = per_channel(g, bias, planes.spec.shape)
    return convolution(g, planes, *planes.inputs, vector) if vector and g.is_private(planes) else None


@rule("div")
def mean_by_convolution(g: Builder, node: Node, sums: Node, count: Node) -> Any:
    """MXNet's average pooling convolves each channel with ones."""
    match sums:
        case Node(Convolution(window, groups), [x, Node(Fill((filters, 1, *kernel)), [one])]):
            is_pool = groups == filters and max(window.dilation) == 1 and holds_size(g, one, 1)
            if is_pool and is_single_or_half(node) and holds_size(g, count, math.prod(kernel)):
                settings = geometry(window, tuple(kernel))
                if settings["kernel_shape"] and _has_narrow_padding(window, tuple(kernel)):
                    return g.op("AveragePool", x, count_include_pad=1, **settings)
    return None


@rule(MaxPool)
def max_pool(g: Builder, node: Node, x: Node) -> Any:
    """MaxPool, whose positions run through the whole tensor rather than through a plane."""
    pool = primitive_of(node)
    window, kernel, (shape, dtype) = pool.window, pool.kernel, x.spec
    no_places = g.refusal(node, dtypes.int32, "MaxPool cannot give the positions for these windows")
    if is_symbolic(kernel):
        if kernel != shape[2:] or any(map(any, window.padding)):
            raise Inexpressible(f"MaxPool needs numbers for its kernel, but {kernel} is dynamic")
        return [g.op("GlobalMaxPool", x), no_places]
    # Runtimes pool floats alone, and float64 holds all integers of up to 53 bits.
    wide = g.cast(x, dtype if is_single_or_half(x) else dtypes.float32 if dtype.itemsize < 4 else dtypes.float64)
    settings = geometry(window, kernel) | {"dilations": window.dilation}
    if not _has_narrow_padding(window, kernel):
        pads, rank = settings.pop("pads"), len(kernel)
        floor = g.constant(lowest(dtype._numpy), wide.dtype)
        wide = g.op("Pad", wide, pads=[0, 0, *pads[:rank], 0, 0, *pads[rank:]], constant_value=floor)
        return [g.cast(g.op("MaxPool", wide, **settings), dtype), no_places]
    _, places = g.op("MaxPool", wide, gives=[wide.dtype, dtypes.int64], **settings)
    places = g.cast(g.op("Mod", places, g.scalar(math.prod(shape[2:]))), dtypes.int32)
    return [g.cast(g.op("MaxPool", wide, **settings), dtype), places]


@rule(BoxMax)
def sliding_boxes(g: Builder, node: Node, x: Node, *bounds: Node) -> Any:
    """Boxes that slide evenly, as those of `max_pool3d` do, are the windows of a `MaxPool`."""
    gaps = primitive_of(node).gaps
    slides = [_slide(g, stops) for stops in bounds[1::2]]
    if None in slides:
        return None
    kernel, strides, padding = [], [], []
    for (stride, before, reach), size, count, gap in zip(
        slides, x.spec.shape[1:], node.spec[0].shape[1:], gaps, strict=True
    ):
        fits = (after for after in (before, *range(reach)) if (size + before + after - reach) // stride + 1 == count)
        kernel.append((reach - 1) // gap + 1)
        strides.append(stride)
        padding.append((before, next(fits)))

    def pool(x: Tensor) -> list[Tensor]:
        primitive = MaxPool(Window(tuple(strides), tuple(padding), gaps), tuple(kernel))
        results = zip(primitive(reshape(x, (x.shape[0], 1, *x.shape[1:]))), node.spec, strict=True)
        return [cast(reshape(result, spec.shape), spec.dtype) for result, spec in results]

    return g.expand(pool, x)


def _slide(g: Builder, stops: Node) -> Any:
    """Return the stride, the padding and the reach of boxes that stop at `position * stride - padding + reach`."""
    match _row(stops):
        case Node(pointwise.add, [Node(pointwise.add, [Node(pointwise.mul, [Node(Iota()), stride]), origin]), reach]):
            numbers = [g.array(each) for each in (stride, origin, reach)]
            if all(each is not None and not each.ndim for each in numbers):
                return tuple(abs(each.item()) for each in numbers if each is not None)
    return None


def _row(bounds: Node) -> Node:
    """Return the bounds that all the planes share."""
    while isinstance(bounds.primitive, Expand) or (isinstance(bounds.primitive, Fill) and bounds.spec.ndim == 2):
        (bounds,) = bounds.inputs
    return bounds


@rule(BoxMax)
def fixed_boxes(g: Builder, node: Node, x: Node, *bounds: Node) -> Any:
    """Take every tap of every box, and reduce. A short box repeats its last tap."""
    rows, sizes = list(map(_row, bounds)), x.spec.shape[1:]
    ends: list[Any] = [g.array(row) if row.spec.ndim < 2 else None for row in rows]
    if any(end is None for end in ends) or is_symbolic(sizes):
        raise Inexpressible("its windows are not fixed, since they depend on a dynamic size or are drawn at random")
    places: np.ndarray = np.zeros((1,) * 6, np.int64)  # Three axes of boxes, then three of taps.
    for axis, (gap, size) in enumerate(zip(primitive_of(node).gaps, sizes, strict=True)):
        starts, stops = (end.reshape(-1, 1).clip(0, size) for end in ends[2 * axis : 2 * axis + 2])
        lasts = (stops - starts - 1) // gap
        taps = starts + np.minimum(np.arange(lasts.max(initial=0) + 1), lasts) * gap
        places = places * size + np.expand_dims(taps, [other for other in range(6) if other % 3 != axis])
    places = places.reshape(*places.shape[:3], math.prod(places.shape[3:]))

    def pool(x: Tensor) -> list[Tensor]:
        seen = Take(1, span=3)(x, from_array(places))
        chosen = Gather(4)(expand(from_array(places), seen._spec.shape), ArgExtreme(4, True)(seen))
        return [reshape(each, seen.shape[:4]) for each in (Max((4,))(seen), chosen)]

    return g.expand(pool, x)


@decomposition(ConvolutionWeightGrad)
def weight_gradient(primitive: ConvolutionWeightGrad, grad: Tensor, x: Tensor) -> Tensor:
    """Multiply the gradient by what each window saw."""
    batch, groups, sizes = x.shape[0], primitive.forward.groups, primitive.sizes
    seen = reshape(
        Columns(primitive.forward.window, sizes[2:])(x),
        (batch, groups, math.prod(sizes[1:]), math.prod(grad.shape[2:])),
    )
    planes = reshape(grad, (batch, groups, sizes[0] // groups, seen.shape[3]))
    return reshape(Sum((0,))(MatMul()(planes, transposed(seen))), sizes)


@decomposition(Columns)
def columns(primitive: Columns, x: Tensor) -> Tensor:
    """Along each axis in turn, take each tap at each position."""
    window, kernel = primitive.window, primitive.kernel
    counts = window.output_sizes(x.shape[2:], kernel)
    for at in reversed(range(len(kernel))):
        places = Iota(kernel[at], 1)() * window.dilation[at] + Iota(counts[at])() * window.stride[at]
        x = Take(2 + at)(zero_padded(x, 2 + at, *window.padding[at]), places)
    return permute(x, (0, 1, *range(2, x.ndim, 2), *range(3, x.ndim, 2)))


@decomposition(ColumnsGrad)
def from_columns(primitive: ColumnsGrad, columns: Tensor) -> Tensor:
    """Add each element where it came from. What came from the padding goes to a spare first position."""
    leading, plane = primitive.sizes[:2], primitive.sizes[2:]
    places = primitive.forward(numbered((1, 1, *plane)) + 1)
    zeros = full((*leading, math.prod(plane) + 1), 0, columns.dtype)
    sums = Put(2, True)(zeros, reshape(places, places.shape[2:]), columns)
    return reshape(Slice(2, 1, math.prod(plane)).cut(sums), primitive.sizes)
