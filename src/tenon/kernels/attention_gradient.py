"""The gradients of attention, which makes each block of weights again instead of keeping them all.

    for each block of queries, and each block of keys:
        weights = exp(queries @ keys.T * scale + mask - peaks) * factors
        slopes = weights * (grad @ values.T - sum(grad * out)) * scale
        query_grad += slopes @ keys
        key_grad += slopes.T @ queries
        value_grad += weights.T @ grad

A task takes one head. With few heads, several tasks take turns at a head's blocks of queries; each then has gradients
of its own for the keys and values, and a loop adds those up.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from tenon.algebra.varying import larger, smaller
from tenon.codegen.halves import HALVES, computed
from tenon.codegen.language import Pointer, part
from tenon.codegen.values import Index, ceil_div, greatest, least, multiply_add
from tenon.kernels import loops
from tenon.kernels.attention_sheets import (
    KEY_BLOCK,
    PITCH,
    QUERY_BLOCK,
    Heads,
    Plan,
    Sheets,
    Span,
    for_broadcasts,
    one_head,
    prepare,
)
from tenon.kernels.buffer import Buffer
from tenon.kernels.formula import Fused
from tenon.kernels.inner import product_of
from tenon.kernels.program import Operand, Program, Task, unravel
from tenon.kernels.relayout import copy_block
from tenon.kernels.tiles import Stream, Tile, choose_tile
from tenon.kernels.vector_math import exp_of_negative

_ENOUGH_TASKS = 16
_MOST_PARTS = 4  # Of one head. Each takes as much memory as its keys and values.
_LEAST_TASK_BLOCKS = 4  # Of queries: with fewer, adding the parts up would cost too much beside them.


def attend_backward(
    program: Program, heads: Heads, scale: Buffer, is_causal: bool, grad: Buffer, results: Sequence[Buffer]
) -> None:
    """Append the steps that fill `results`, whose rows are contiguous, for the query, the key and the value."""
    (*batch, queries, _), (query_grad, *summed) = heads.query.shape, results
    most_parts = smaller(_ENOUGH_TASKS // math.prod(batch), _MOST_PARTS)
    parts = larger(smaller(most_parts, queries // (QUERY_BLOCK * _LEAST_TASK_BLOCKS)), 1)
    is_direct = parts == 1 and grad.dtype not in HALVES
    partials = [
        x.expand((1, *x.shape)) if is_direct else Buffer.dense((parts, *x.shape), computed(x.dtype)) for x in summed
    ]
    by_head = (x.permute([*range(1, len(batch) + 1), 0, -2, -1]) for x in partials)
    plan, heads, others = prepare(program, for_broadcasts(program, heads), is_causal, grad, query_grad, *by_head)
    program.launch(_task, math.prod(batch) * parts, plan, heads, scale, others)
    for partial, total in zip(partials, summed, strict=True):
        if parts > 1:
            loops.evaluate(program, Fused.storing(total.expand(partial.shape)).feeding(partial, "sum"), axes=(0,))
        elif not is_direct:
            loops.copy(program, partial.select(0, 0), total)


def _task(k: Task, plan: Plan, heads: Heads, scale: Operand, others: Sequence[Operand]) -> None:
    length, parts = heads.query.shape[-2], others[-1].shape[-3]
    number, turn = unravel(k.number, (None, parts))
    head, (grad, query_grad, *partials) = Heads(*one_head(plan, heads, number)), one_head(plan, others, number)
    key_grad, value_grad = (Operand(x.at(turn), x.shape[1:], x.strides[1:]) for x in partials)
    sheets, features, value_features = Sheets(k, plan, head, scale), plan.features, plan.value_features
    for_keys, for_values = _KeySums(sheets, key_grad, features), _KeySums(sheets, value_grad, value_features)
    packed, packed_grad, packed_out, mixed = map(sheets.new, (features, value_features, value_features, features))
    weights, slopes, statistics = map(sheets.new, (KEY_BLOCK + k.target.registers, KEY_BLOCK + k.target.registers, 3))

    with k.loop(ceil_div(length, QUERY_BLOCK), turn, parts) as block_number:
        block = Span(*part(length, QUERY_BLOCK, block_number))
        for_keys.pack(head.query, block)
        for_values.pack(grad, block)
        with sheets.panels(block) as (start, queries):
            sheets.pack(head.query, queries, features, packed + start)
            sheets.pack(grad, queries, value_features, packed_grad + start)
            sheets.pack(head.out, queries, value_features, packed_out)
            sheets.fill(mixed + start, features, 0.0)
            _gather_statistics(sheets, queries, packed_grad + start, packed_out, statistics + start)

        with sheets.key_blocks(block) as keys:
            with sheets.panels(block) as (start, queries):
                seen = sheets.seen(keys, queries)
                with k.when(seen.size > 0):
                    sheets.compare(head.value, seen, value_features, packed_grad + start, slopes + start)
                    _weigh(sheets, queries, seen, packed + start, statistics + start, weights + start, slopes + start)
                    sheets.mix(head.key, seen, features, slopes + start, mixed + start)
                    if plan.is_causal:  # A tile of keys that crosses the diagonal reads this far.
                        stop = least(keys.size, seen.size + max(for_keys.tile.rows, for_values.tile.rows))
                        for sheet in (weights, slopes):
                            sheets.fill(sheet + start, stop, 0.0, seen.size)
            for_values.add(weights, keys, block)
            for_keys.add(slopes, keys, block)
        sheets.unpack(mixed, block, features, query_grad)


def _gather_statistics(sheets: Sheets, queries: Span, grad: Pointer, out: Pointer, statistics: Pointer) -> None:
    """Fill three rows of a panel: the peaks, the factors, and `sum(grad * out)`."""
    k, lanes = sheets.k, sheets.lanes
    sums = {column: k.variable(sheets.constant(0.0)) for column in sheets.columns}
    # In the order of `Sheets.compare`, so that the slope is exactly 0 where one key has all the weight.
    with k.loop(sheets.plan.value_features) as row:
        for column, total in sums.items():
            place = row * PITCH + column
            total.value = multiply_add((out + place).load(lanes), (grad + place).load(lanes), total.value)
    for column, total in sums.items():
        saved = (sheets.head.peaks, sheets.head.factors)
        peak, factor = (x.at(queries.first + column).load(lanes, queries.size - column, x.strides[0]) for x in saved)
        for row, vector in enumerate((peak, factor, total.value)):
            (statistics + (row * PITCH + column)).store(vector.broadcast(lanes))


def _weigh(
    sheets: Sheets, queries: Span, keys: Span, packed: Pointer, statistics: Pointer, weights: Pointer, slopes: Pointer
) -> None:
    """Emit one panel's `weights`, and turn their gradient in `slopes` into that of the unscaled scores."""
    for place, column, score in sheets.scores(queries, keys, packed, weights):
        peak, factor, mean = ((statistics + (row * PITCH + column)).load(sheets.lanes) for row in range(3))
        (weights + place).store(weight := exp_of_negative(score - peak) * factor)
        (slopes + place).store(weight * (((slopes + place).load(sheets.lanes) - mean) * sheets.scale()))


class _KeySums:
    """A gradient with a row for each key, which starts at zero and gains a product from each block of queries."""

    def __init__(self, sheets: Sheets, result: Operand, features: int) -> None:
        k, lanes = sheets.k, sheets.lanes
        self._sheets, self._result, self._features = sheets, result, features
        self._pitch = ceil_div(features, lanes) * lanes
        self._packed = sheets.reserve(QUERY_BLOCK * self._pitch)
        self.tile = choose_tile(k.target, lanes, KEY_BLOCK, KEY_BLOCK, features, is_exact=True)
        with k.loop(result.shape[0]) as row:
            for column, count in k.spans(features, lanes):
                result.at(row, column).store(sheets.constant(0.0), count)

    def pack(self, matrix: Operand, block: Span) -> None:
        """Take the rows of `matrix` for a block of queries, padded to whole vectors."""
        rows = Operand(matrix.at(block.first), (block.size, self._features), matrix.strides)
        copy_block(self._sheets.k, rows, self._packed, self._pitch, self._pitch)

    def add(self, sheet: Pointer, keys: Span, block: Span) -> None:
        """Emit `result[keys] += sheet @ packed`."""
        k, lanes = self._sheets.k, self._sheets.lanes
        with k.loop(keys.size, step=self.tile.rows) as first:
            skipped = greatest(keys.first + first - block.first, 0) if self._sheets.plan.is_causal else 0
            a_rows = [Stream(sheet + (first * PITCH + skipped) + row * PITCH, 1) for row in range(self.tile.rows)]
            for start, size in k.spans(self._features, self.tile.width):
                width = size or self.tile.width
                tile = Tile(self.tile.rows, ceil_div(width, lanes), lanes, is_even=True)
                b = Stream(self._packed + (skipped * self._pitch + start), self._pitch)
                for row, vectors in product_of(k, tile, a_rows, b, block.size - skipped).rows():
                    with k.when(first + row < keys.size):
                        target = self._result.at(keys.first + first + row, start)
                        for column, total in vectors:
                            count: Index = None if column + lanes <= width else width - column
                            (target + column).store((target + column).load(lanes, count) + total, count)
