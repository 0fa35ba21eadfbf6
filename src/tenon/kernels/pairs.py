"""The two forms in which a product reads 16-bit floats.

Where the CPU multiplies pairs of bfloat16, neighbours in depth become one element of `PAIR`, and the product is then
like one of float32 with half the depth. Elsewhere the weights are widened as they are loaded, and the other operand,
whose elements are broadcast one by one, is widened beforehand.
"""

from __future__ import annotations

import numpy as np

from tenon.codegen.halves import BF16, HALVES, PAIR, multiplies_pairs
from tenon.codegen.values import F32, ceil_div
from tenon.kernels import loops
from tenon.kernels.buffer import Buffer
from tenon.kernels.formula import INPUT, Formula, Fused, Term, constant
from tenon.kernels.program import Program

_PAIRING = Formula((Term(INPUT, BF16, (), 0), Term(INPUT, BF16, (), 1), Term("pair", PAIR, (0, 1))), (2,))
_PAIRING_WITH_ZERO = Formula((Term(INPUT, BF16, (), 0), constant(np.zeros((), BF16)), _PAIRING.terms[-1]), (2,))


def can_pair(program: Program, x: Buffer) -> bool:
    """Return whether products of `x` can be made in pairs."""
    return x.dtype == BF16 and multiplies_pairs(program.target)


def paired(program: Program, x: Buffer, axis: int) -> Buffer:
    """Return `x` as pairs of neighbours along `axis`: a view, or if need be a copy. An odd one out pairs with zero."""
    return _as_pairs(x, axis) or program.derive(x, ("pairs", axis), lambda: _pair_up(program, x, axis))


def for_packing(program: Program, x: Buffer, axis: int, has_rows: bool) -> tuple[Buffer, int | None]:
    """Return the first of each pair and the distance to its second, or else `paired` and None.

    It is the former if `x` `has_rows` that are contiguous across `axis`, since packing can interleave them on the way.
    """
    if not has_rows or x.strides[axis] == 1 or x.shape[axis] % 2:
        return paired(program, x, axis), None
    return x.slice(axis, 0, x.shape[axis] // 2, 2), x.strides[axis]


def widened(program: Program, x: Buffer) -> Buffer:
    """Return `x`, or if it holds 16-bit floats a copy in float32."""

    def widen() -> Buffer:
        distinct = x.restride((size if step else 1 for size, step in zip(x.shape, x.strides, strict=True)), x.strides)
        loops.copy(program, distinct, wide := Buffer.dense(distinct.shape, F32, x.order))
        return wide.expand(x.shape) if x.is_broadcast else wide

    return program.derive(x, "widened", widen) if x.dtype in HALVES else x


def _as_pairs(x: Buffer, axis: int) -> Buffer | None:
    steps = [stride for other, stride in enumerate(x.strides) if other != axis and x.shape[other] > 1]
    if x.strides[axis] != 1 or any(count % 2 for count in (x.shape[axis], x.offset, *steps)):
        return None
    firsts = x.slice(axis, 0, x.shape[axis] // 2, 2)
    return Buffer(x.memory, PAIR, firsts.shape, tuple(stride // 2 for stride in firsts.strides), x.offset // 2)


def _pair_up(program: Program, x: Buffer, axis: int) -> Buffer:
    size = x.shape[axis]
    whole, count = size // 2, ceil_div(size, 2)
    if x.strides[axis] == 1:  # Neighbours lie together already, and lack only even distances between their rows.
        order = [*(other for other in x.order if other != axis), axis]
        even = Buffer.dense(x.slice(axis, 0, 2 * count).shape, BF16, order)
        loops.copy(program, x, even.slice(axis, 0, size))
        loops.fill_zeros(program, even.slice(axis, size, size % 2))
        return paired(program, even, axis)

    result = target = Buffer.dense(x.slice(axis, 0, count).shape, PAIR, x.order)
    for other, stride in enumerate(x.strides):
        if stride < 0 and other != axis:  # A loop would gather what lies backwards.
            x, result = x.flip(other), result.flip(other)
    halves = x.slice(axis, 0, whole, 2), x.slice(axis, 1, whole, 2)
    loops.evaluate(program, Fused(_PAIRING, halves, (target.slice(axis, 0, whole),)))
    last, rest = x.slice(axis, 2 * whole, size % 2), target.slice(axis, whole, size % 2)
    loops.evaluate(program, Fused(_PAIRING_WITH_ZERO, (last,), (rest,)))
    return result
