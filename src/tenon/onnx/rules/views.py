"""Views, joins, fills and padding. ONNX has no strides, so an unusual view reads its elements by their positions."""

from __future__ import annotations

import math
from typing import Any

from tenon.core import dtypes
from tenon.core.dims import Dim, Shape, Symbolic, known
from tenon.core.node import Node
from tenon.core.tensor import Tensor
from tenon.onnx.builder import Builder, decomposition, primitive_of, rule
from tenon.onnx.steps import Value
from tenon.prims.creation import Fill, Iota, full, positions
from tenon.prims.indexing import Put, Take
from tenon.prims.padding import Pad
from tenon.prims.strided import Diagonal, OverlapAdd, Slide, Span, Strided
from tenon.prims.views import Concat, Expand, Paste, Permute, Reshape, Select, Slice, Spread, expand, permute, reshape

_FAR = 2**63 - 1


def reshaped(g: Builder, x: Node, old: Shape, new: Shape) -> Value:
    """Return `x`, which has the shape `old`, under `new`. The target is a constant wherever 0 and -1 can say it."""
    is_kept = [isinstance(size, Symbolic) and axis < len(old) and size == old[axis] for axis, size in enumerate(new)]
    target = [0 if kept else size for size, kept in zip(new, is_kept, strict=True)]
    if not known(math.prod(new) > 0):  # Beside a size of 0, a -1 is undecided.
        return g.op("Reshape", x, shape=new, allowzero=1 if g.opset >= 14 else None)
    if sum(isinstance(size, Symbolic) for size in target) == 1:
        target = [-1 if isinstance(size, Symbolic) else size for size in target]
    return g.op("Reshape", x, shape=target)


def flat(x: Tensor) -> Tensor:
    """Return the elements of `x` as a vector."""
    return reshape(x, (x.numel(),))


def numbered(shape: Shape) -> Tensor:
    """Return each element's position in row-major order."""
    return reshape(Iota(math.prod(shape))(), shape)


def zero_padded(x: Tensor, axis: int, before: Dim, after: Dim) -> Tensor:
    """Return `x` with zeros at both ends of `axis`."""
    shape = (*x.shape[:axis], before + x.shape[axis] + after, *x.shape[axis + 1 :])
    return x if before == 0 and after == 0 else Spread(Slice(axis, before, x.shape[axis]), shape)(x)


@rule(Reshape)
def reshaping(g: Builder, node: Node, x: Node) -> Any:
    """Reshape."""
    return reshaped(g, x, x.spec.shape, node.spec.shape)


@rule(Permute)
def permutation(g: Builder, node: Node, x: Node) -> Any:
    """Transpose."""
    return g.op("Transpose", x, perm=primitive_of(node).axes)


@rule(Expand, Fill)
def broadcasting(g: Builder, node: Node, x: Node) -> Any:
    """Expand. A copy is the value itself."""
    if x.spec == node.spec:
        return x
    old = (*[1] * (node.spec.ndim - x.spec.ndim), *x.spec.shape)
    target = [1 if size == before else size for size, before in zip(node.spec.shape, old, strict=True)]
    return g.cast(g.op("Expand", g.cast(x, _movable(x)), shape=target), node.spec.dtype)


def _movable(x: Node) -> dtypes.DType:
    return dtypes.float32 if x.spec.dtype is dtypes.bfloat16 else x.spec.dtype


@rule(Slice)
def slicing(g: Builder, node: Node, x: Node) -> Any:
    """Slice. Counted from the end where they can be, its bounds are constants though the size is not."""
    cut = primitive_of(node)
    length, start, stop = x.spec.shape[cut.axis], cut.start, cut.start + cut.size * cut.step
    if cut.size == 0:
        return g.op("Slice", x, starts=[0], ends=[0], axes=[cut.axis])
    if known(stop >= length) or known(stop < 0):
        stop = _FAR if cut.step > 0 else -_FAR
    start, stop = (at - length if _is_near_end(at, length) else at for at in (start, stop))
    return g.op("Slice", x, starts=[start], ends=[stop], axes=[cut.axis], steps=[cut.step])


def _is_near_end(position: Dim, length: Dim) -> bool:
    return isinstance(position, Symbolic) and type(position - length) is int and position - length < 0


@rule(Select)
def selection(g: Builder, node: Node, x: Node) -> Any:
    """Gather, at one index."""
    cut = primitive_of(node)
    length = x.spec.shape[cut.axis]
    index = cut.index - length if _is_near_end(cut.index, length) else cut.index
    return g.op("Gather", x, g.scalar(index), axis=cut.axis)


@rule(Concat)
@rule(Concat, is_complex=True)
def joining(g: Builder, node: Node, *parts: Node) -> Any:
    """Concat."""
    return parts[0] if len(parts) == 1 else g.op("Concat", *parts, axis=primitive_of(node).axis)


@rule(Iota)
def counting(g: Builder, node: Node) -> Any:
    """Range."""
    line = g.op("Range", 0, g.scalar(node.spec.shape[0]), 1)
    return line if node.spec.ndim == 1 else g.op("Unsqueeze", line, axes=list(range(1, node.spec.ndim)))


@rule(Pad)
def bordering(g: Builder, node: Node, x: Node) -> Any:
    """Pad, which wraps around only from opset 19."""
    pad = primitive_of(node)
    if pad.mode == "circular" or not node.spec.dtype.is_floating_point or node.spec.dtype is dtypes.bfloat16:
        return None
    widths = [width for side in zip(*pad.widths, strict=True) for width in side]
    return g.op("Pad", x, pads=widths, mode="edge" if pad.mode == "replicate" else "reflect")


@decomposition(Pad)
@decomposition(Pad, is_complex=True)
def bordering_by_parts(pad: Pad, x: Tensor) -> Tensor:
    """Join the borders to the input."""
    for axis, (before, after) in enumerate(pad.widths):
        size = x.shape[axis]
        first, last = {
            "reflect": (Slice(axis, before, before, -1), Slice(axis, size - 2, after, -1)),
            "replicate": (Slice(axis, 0, 1), Slice(axis, size - 1, 1)),
            "circular": (Slice(axis, size - before, before), Slice(axis, 0, after)),
        }[pad.mode]
        head, tail = (
            [expand(cut.cut(x), Slice(axis, 0, width).shape(x._spec).shape)] if width != 0 else []
            for cut, width in ((first, before), (last, after))
        )
        x = Concat(axis)(*head, x, *tail)
    return x


@rule(Spread)
def zero_padding(g: Builder, node: Node, part: Node) -> Any:
    """A slice among zeros is Pad."""
    match node.primitive:
        case Spread(Slice(axis, start, size, 1), sizes) if node.spec.dtype in (dtypes.float32, dtypes.float16):
            widths: list[Dim] = [0] * (2 * len(sizes))
            widths[axis], widths[len(sizes) + axis] = start, sizes[axis] - start - size
            return g.op("Pad", part, pads=widths)
    return None


@decomposition(Spread)
@decomposition(Spread, is_complex=True)
def spreading(spread: Spread, part: Tensor) -> Tensor:
    """Paste into zeros."""
    return Paste(spread.region)(full(spread.sizes, 0, part.dtype), part)


@decomposition(Paste)
@decomposition(Paste, is_complex=True)
def pasting(paste: Paste, x: Tensor, part: Tensor) -> Tensor:
    """Join a slice to what lies around it. Put any other region at its positions."""
    region = paste.region
    part = expand(part, region.shape(x._spec).shape)
    if paste.accumulate:
        part = region.cut(x) + part
    if isinstance(region, Select):
        region = Slice(region.axis, region.index, 1)
        part = reshape(part, region.shape(x._spec).shape)
    if not isinstance(region, Slice):
        return reshape(Put(0, False)(flat(x), region.cut(numbered(x._spec.shape)), part), x.shape)
    axis, start, stop = region.axis, region.start, region.start + region.size
    if region.step != 1:
        return Put(axis, False)(x, Iota(region.size)() * region.step + start, part)
    head = [Slice(axis, 0, start).cut(x)] if start != 0 else []
    tail = [Slice(axis, stop, x.shape[axis] - stop).cut(x)] if stop != x.shape[axis] else []
    return Concat(axis)(*head, part, *tail)


@decomposition(Diagonal)
@decomposition(Diagonal, is_complex=True)
def diagonal(view: Diagonal, x: Tensor) -> Tensor:
    """Take every element that is a row and a column further on."""
    others = [axis for axis in range(x.ndim) if axis not in (view.rows, view.columns)]
    width, length = x.shape[view.columns], view.shape(x._spec).shape[-1]
    first = view.offset if view.offset >= 0 else -view.offset * width
    return Take(len(others), span=2)(
        permute(x, [*others, view.rows, view.columns]), Iota(length)() * (width + 1) + first
    )


@decomposition(Slide)
@decomposition(Slide, is_complex=True)
def sliding(view: Slide, x: Tensor) -> Tensor:
    """Take each window."""
    count, taps = view.shape(x._spec).shape[view.axis], view.axis + 1
    windows = Take(view.axis)(x, Iota(count, 1)() * view.step + Iota(view.size)())
    return permute(windows, [*(axis for axis in range(windows.ndim) if axis != taps), taps])


@decomposition(OverlapAdd)
def overlap_add(add: OverlapAdd, parts: Tensor) -> Tensor:
    """Add each element where its window came from."""
    zeros = full((math.prod(add.sizes),), 0, parts.dtype)
    return reshape(Put(0, True)(zeros, add.windows.cut(numbered(add.sizes)), parts), add.sizes)


@decomposition(Strided)
def strided(view: Strided, x: Tensor) -> Tensor:
    """Take the elements at their addresses."""
    return Take(0)(x, _addresses(view.sizes, view.strides) + view.offset)


@decomposition(Span)
def span(view: Span, x: Tensor) -> Tensor:
    """Put the elements at their addresses."""
    return Put(0, False)(full(view.shape(x._spec).shape, 0, x.dtype), _addresses(x._spec.shape, view.strides), x)


def _addresses(shape: Shape, strides: Shape) -> Tensor:
    steps = (positions(shape, axis) * stride for axis, stride in enumerate(strides))
    return sum(steps, full((), 0, dtypes.int64))
