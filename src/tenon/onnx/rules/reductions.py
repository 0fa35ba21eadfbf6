"""Reductions, scans and sorting."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from tenon.core import dtypes
from tenon.core.dims import Dim
from tenon.core.node import Node, SizeOf
from tenon.core.tensor import Tensor
from tenon.onnx.builder import Builder, decomposition, primitive_of, rule
from tenon.onnx.rules.dtypes import is_single_or_half
from tenon.prims import scans
from tenon.prims.arithmetic import where
from tenon.prims.creation import positions
from tenon.prims.linalg.inversion import Determinant
from tenon.prims.moments import Length
from tenon.prims.ranking import ArgSort, CommonestInSorted
from tenon.prims.reduction import ArgExtreme, Reduction, SharedAmongTies, Sum, Total
from tenon.prims.transcendental import logaddexp
from tenon.prims.views import Concat, Slice, expand


@rule(Reduction)
def reduction(g: Builder, node: Node, x: Node) -> Any:
    """ReduceSum and its kin. To them, no axes would mean all."""
    reduce = primitive_of(node)
    return g.op(f"Reduce{reduce.name.title()}", x, axes=reduce.axes) if reduce.axes else x


@rule(Total)
def total(g: Builder, node: Node, x: Node) -> Any:
    """ReduceSum, without the axes."""
    axes = primitive_of(node).axes
    return g.op("ReduceSum", x, axes=axes, keepdims=0) if axes and is_single_or_half(node) else None


@rule(Length)
def length(g: Builder, node: Node, x: Node) -> Any:
    """ReduceL2."""
    axes = primitive_of(node).axes
    return g.op("ReduceL2", x, axes=axes) if axes and is_single_or_half(node) else None


@rule("div")
def mean(g: Builder, node: Node, sums: Node, count: Node) -> Any:
    """A sum over its count is ReduceMean, or over whole planes GlobalAveragePool."""
    match sums:
        case Node(Sum(axes) | Total(axes), [x]) if axes and is_single_or_half(node) and g.is_private(sums):
            size = math.prod(x.spec.shape[axis] for axis in axes)
            if size == 0 or not holds_size(g, count, size):
                return None
            keeps = isinstance(sums.primitive, Sum)
            if keeps and axes == tuple(range(2, x.spec.ndim)) and x.spec.ndim in (4, 5):
                return g.op("GlobalAveragePool", x)
            return g.op("ReduceMean", x, axes=axes, keepdims=int(keeps))
    return None


def holds_size(g: Builder, node: Node, size: Dim) -> bool:
    """Return whether `node` is a 0-dim tensor that always holds `size`."""
    if isinstance(node.primitive, SizeOf):
        return bool(node.primitive.size == size)
    return not node.spec.shape and type(size) is int and bool(g.array(node) == size)


@rule(SharedAmongTies)
def shared(g: Builder, node: Node, x: Node, value: Node) -> Any:
    """Only its gradient is special."""
    return value


@rule(ArgExtreme)
def arg_extreme(g: Builder, node: Node, x: Node) -> Any:
    """ArgMax or ArgMin."""
    find = primitive_of(node)
    return g.op("ArgMax" if find.largest else "ArgMin", x, axis=find.axis, gives=dtypes.int64)


@rule(ArgSort)
def sorting(g: Builder, node: Node, x: Node) -> Any:
    """TopK, which also keeps equal elements in their order."""
    sort = primitive_of(node)
    stop = sort.skipped + node.spec.shape[sort.axis]
    gives = (x.spec.dtype, dtypes.int64)
    _, order = g.op("TopK", x, K=[stop], axis=sort.axis, largest=int(sort.descending), gives=gives)
    return order if sort.skipped == 0 else g.op("Slice", order, starts=[sort.skipped], ends=[stop], axes=[sort.axis])


@rule(Determinant)
def determinant(g: Builder, node: Node, x: Node, factors: Node, pivots: Node) -> Any:
    """Det, which factors `x` itself."""
    return g.op("Det", x)


@rule(scans.CumSum)
def running_sum(g: Builder, node: Node, x: Node) -> Any:
    """CumSum."""
    wide = g.cast(x, dtypes.widened(x.spec.dtype))
    return g.cast(g.op("CumSum", wide, g.constant(primitive_of(node).axis)), x.spec.dtype)


@decomposition(scans.CumProd)
def running_product(scan: scans.CumProd, x: Tensor) -> Any:
    """Scan by doubling."""
    return _by_doubling(lambda early, late: [early[0] * late[0]], [x], scan.axis)


@decomposition(scans.LogCumSumExp)
def running_log_sum(scan: scans.LogCumSumExp, x: Tensor) -> Any:
    """Scan by doubling."""
    return _by_doubling(lambda early, late: [logaddexp(early[0], late[0])], [x], scan.axis)


@decomposition(scans.CumExtreme)
def running_extreme(scan: scans.CumExtreme, x: Tensor) -> Any:
    """Scan the values and their positions by doubling."""

    def join(early: Sequence[Tensor], late: Sequence[Tensor]) -> list[Tensor]:
        wins = (late[0] >= early[0] if scan.largest else late[0] <= early[0]) | (late[0] != late[0])
        return [where(wins, new, old) for new, old in zip(late, early, strict=True)]

    return _by_doubling(join, [x, expand(positions(x.shape, scan.axis), x._spec.shape)], scan.axis)


@decomposition(CommonestInSorted)
def commonest(find: CommonestInSorted, x: Tensor) -> Tensor:
    """Measure how far each element is from the start of its run."""
    axis, places = find.axis, positions(x.shape, find.axis)
    earlier = Concat(axis)(Slice(axis, 0, 1).cut(x), Slice(axis, 0, x.shape[axis] - 1).cut(x))
    starts, _ = scans.CumExtreme(axis, True)(where(x != earlier, places, 0))
    return ArgExtreme(axis, True)(places - starts)


def _by_doubling(join: Callable[..., list[Tensor]], parts: list[Tensor], axis: int) -> list[Tensor]:
    """Scan with an associative `join`, in a number of passes that is logarithmic in the length, which must be fixed."""
    length = operator.index(parts[0].shape[axis])
    for reach in (1 << bit for bit in range(max(length - 1, 0).bit_length())):
        early, late = ([Slice(axis, start, length - reach).cut(x) for x in parts] for start in (0, reach))
        parts = [Concat(axis)(Slice(axis, 0, reach).cut(x), y) for x, y in zip(parts, join(early, late), strict=True)]
    return parts
