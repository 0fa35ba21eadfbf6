"""Reading and writing at positions that are data. Checking an index is left to the runtime's own operators."""

from __future__ import annotations

import math
from typing import Any

from tenon.algebra.polynomials import Count
from tenon.core import dtypes
from tenon.core.dims import names_in
from tenon.core.node import Node
from tenon.core.tensor import Tensor
from tenon.onnx.builder import Builder, decomposition, primitive_of, rule
from tenon.onnx.errors import Inexpressible
from tenon.onnx.rules.views import flat, zero_padded
from tenon.prims.arithmetic import binary, where
from tenon.prims.creation import full
from tenon.prims.embedding import Bags, BagSum, RowProducts
from tenon.prims.indexing import CheckIndex, Put, Ravel, Take, Unravel
from tenon.prims.pointwise import cast, floor_divide, maximum, remainder
from tenon.prims.ranges import RepeatedPositions
from tenon.prims.reduction import Total
from tenon.prims.scans import CumSum
from tenon.prims.scatter import Compress, Gather, Refill, Scatter
from tenon.prims.search import CountBelow, IsIn
from tenon.prims.views import Concat, Slice, expand, reshape

_REDUCTIONS = {"replace": (None, 11), "sum": ("add", 16), "prod": ("mul", 16), "amax": ("max", 18), "amin": ("min", 18)}


@decomposition(CheckIndex)
def checked(check: CheckIndex, index: Tensor) -> Tensor:
    """Count a negative index from the end."""
    return where(index < 0, index + check.size, index) if check.wraps else index


@rule(Take)
@rule(Take, is_complex=True)
def taking(g: Builder, node: Node, x: Node, index: Node) -> Any:
    """Gather, along the axes made one."""
    take = primitive_of(node)
    return g.op("Gather", g.expand(lambda x: _merged(x, take), x), index, axis=take.axis)


@decomposition(Put)
def putting(put: Put, x: Tensor, index: Tensor, values: Tensor) -> Tensor:
    """Scatter each element of each slice."""
    merged = _merged(x, put.take)
    shape = (*merged.shape[: put.axis], index.numel(), *merged.shape[put.axis + 1 :])
    places = expand(reshape(index, (index.numel(), *[1] * (merged.ndim - put.axis - 1))), shape)
    scatter = Scatter(put.axis, "sum" if put.accumulate else "replace")
    return reshape(scatter(merged, places, reshape(values, shape)), x.shape)


def _merged(x: Tensor, take: Take) -> Tensor:
    first, last = take.axis, take.axes.stop
    return reshape(x, (*x.shape[:first], math.prod(x.shape[first:last]), *x.shape[last:]))


@rule(Gather)
def gathering(g: Builder, node: Node, x: Node, index: Node) -> Any:
    """GatherElements."""
    return g.op("GatherElements", x, index, axis=primitive_of(node).axis)


@rule(Scatter)
def scattering(g: Builder, node: Node, x: Node, index: Node, values: Node) -> Any:
    """ScatterElements. Half-precision floats meet in float32, and round once."""
    scatter = primitive_of(node)
    (reduction, since), wide = _REDUCTIONS[scatter.combine], dtypes.widened(node.spec.dtype)
    if g.opset < since:
        raise Inexpressible(f"ScatterElements with {reduction!r} needs opset_version {since}")
    result = g.op(
        "ScatterElements", g.cast(x, wide), index, g.cast(values, wide), axis=scatter.axis, reduction=reduction
    )
    return g.cast(result, node.spec.dtype)


@decomposition(Ravel)
def ravelled(ravel: Ravel, *indices: Tensor) -> Tensor:
    """Count through the axes in row-major order."""
    position: Any = None
    for index, size in zip(indices, ravel.sizes, strict=True):
        index = CheckIndex(size, wraps=True)(index)
        position = index if position is None else position * size + index
    return position


@decomposition(Unravel)
def unravelled(unravel: Unravel, position: Tensor) -> Tensor:
    """Divide by each axis's stride."""
    sizes, column = unravel.sizes, reshape(position, (*position.shape, 1))
    wholes = (binary(floor_divide, column, math.prod(sizes[axis + 1 :])) for axis in range(len(sizes)))
    return Concat(position.ndim)(*(binary(remainder, whole, size) for whole, size in zip(wholes, sizes, strict=True)))


@rule(Compress)
def compressing(g: Builder, node: Node, x: Node, mask: Node) -> Any:
    """Compress. A length that was chosen beforehand is met by zeros, or by cutting."""
    (size,), chosen = node.spec.shape, g.op("Compress", g.expand(flat, x), g.expand(flat, mask))
    if any(isinstance(name, Count) for name in names_in(size)):
        return chosen
    zeros = g.expand(lambda: full((size,), 0, x.spec.dtype))
    return g.op("Slice", g.op("Concat", chosen, zeros, axis=0), starts=[0], ends=[size])


@decomposition(Refill)
def refilled(refill: Refill, x: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    """The n-th chosen place reads the n-th element of the source."""
    ranks = CumSum(0)(cast(flat(mask), dtypes.int64))
    return where(mask, reshape(Take(0)(zero_padded(source, 0, 1, 0), ranks), mask.shape), x)


@decomposition(CountBelow)
def count_below(count: CountBelow, edges: Tensor, values: Tensor) -> Tensor:
    """Compare each value with every edge."""
    edges, values = reshape(edges, (edges.shape[0], 1, edges.shape[1])), reshape(values, (*values.shape, 1))
    return edges.shape[2] - Total((2,))(cast(edges > values if count.is_inclusive else edges >= values, dtypes.int64))


@decomposition(IsIn)
def is_in(test: IsIn, x: Tensor, others: Tensor) -> Tensor:
    """Compare each element with all the others."""
    return Total((x.ndim,))(cast(reshape(x, (*x.shape, 1)) == flat(others), dtypes.int64)) > 0


@decomposition(RepeatedPositions)
def repeated_positions(repeat: RepeatedPositions, counts: Tensor) -> Tensor:
    """Each place holds the number of runs that have ended by then."""
    return _passed(CumSum(0)(counts), repeat.total)


@decomposition(Bags)
def bags(primitive: Bags, offsets: Tensor) -> Tensor:
    """Each place is in the last bag that has started by then."""
    return binary(maximum, _passed(offsets, primitive.size) - 1, 0)


def _passed(marks: Tensor, size: int) -> Tensor:
    """Return, for each position below `size`, how many of `marks` are at it or before it."""
    steps = Put(0, True)(full((size + 1,), 0, dtypes.int64), marks, full(marks.shape, 1, dtypes.int64))
    return Slice(0, 0, size).cut(CumSum(0)(steps))


@decomposition(BagSum)
def bag_sums(primitive: BagSum, table: Tensor, indices: Tensor, bags: Tensor, scales: Tensor, *edges: Tensor) -> Tensor:
    """Add each scaled row to its bag. The `edges` of consecutive bags only spare a kernel its sorting."""
    rows = Take(0)(table, indices) * reshape(scales, (*scales.shape, 1))
    return Put(0, True)(full((primitive.count, table.shape[1]), 0, table.dtype), bags, rows)


@decomposition(RowProducts)
def row_products(primitive: RowProducts, a: Tensor, a_rows: Tensor, b: Tensor, b_rows: Tensor) -> Tensor:
    """Multiply the rows, and sum."""
    return Total((1,))(Take(0)(a, a_rows) * Take(0)(b, b_rows))
