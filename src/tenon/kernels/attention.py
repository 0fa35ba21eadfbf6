"""Attention in one pass over the keys, in memory that does not grow with their number.

    for each block of keys:
        scores = queries @ keys.T * scale + mask
        peak, earlier = max(peak, scores), peak
        total = total * exp(earlier - peak) + sum(exp(scores - peak))
        mixed = mixed * exp(earlier - peak) + exp(scores - peak) @ values
    out = mixed / total

A task takes a block of one head's queries, with vectors along them. A few queries would leave those mostly empty, so
then a task takes one, with vectors along the features.
"""

from __future__ import annotations

import math

from tenon.codegen.language import Pointer, part
from tenon.codegen.values import Index, Value, ceil_div, greatest, least, multiply_add, select
from tenon.kernels.attention_sheets import (
    KEY_BLOCK,
    PITCH,
    QUERY_BLOCK,
    Heads,
    Plan,
    Sheets,
    Span,
    factor_for,
    for_broadcasts,
    masked,
    one_head,
    prepare,
    shift_for,
)
from tenon.kernels.buffer import Buffer
from tenon.kernels.program import Operand, Program, Task, unravel
from tenon.kernels.vector_math import exp_of_negative, fold_lanes

_FEW_QUERIES = 3


def attend(program: Program, heads: Heads, scale: Buffer, is_causal: bool) -> None:
    """Append the step that fills `heads.out`, whose rows are contiguous, and any `peaks` and `factors`."""
    *batch, queries, _ = heads.query.shape
    has_rows = all(x.strides[-1] == 1 for x in (heads.query, heads.key, heads.value))
    # The gradient must find the very scores that the peaks came from, and it sums them as `_block_task` does.
    is_by_query = queries <= _FEW_QUERIES and has_rows and heads.peaks is None
    plan, heads, _ = prepare(program, heads if is_by_query else for_broadcasts(program, heads), is_causal)
    if is_by_query:
        program.launch(_query_task, math.prod(batch) * queries, plan, heads, scale)
    else:
        program.launch(_block_task, math.prod(batch) * ceil_div(queries, QUERY_BLOCK), plan, heads, scale)


def _block_task(k: Task, plan: Plan, heads: Heads, scale: Operand) -> None:
    length = heads.query.shape[-2]
    number, block_number = unravel(k.number, (None, ceil_div(length, QUERY_BLOCK)))
    head, block = Heads(*one_head(plan, heads, number)), Span(*part(length, QUERY_BLOCK, block_number))
    sheets = Sheets(k, plan, head, scale)
    packed, mixed, weights = map(sheets.new, (plan.features, plan.value_features, KEY_BLOCK))
    peaks, totals, kept = map(sheets.new, (1, 1, 1))

    with sheets.panels(block) as (start, queries):
        sheets.pack(head.query, queries, plan.features, packed + start)
        sheets.fill(mixed + start, plan.value_features, 0.0)
        sheets.fill(peaks + start, 1, -math.inf)
        sheets.fill(totals + start, 1, 0.0)

    with sheets.key_blocks(block) as keys, sheets.panels(block) as (start, queries):
        keys = sheets.seen(keys, queries)
        with k.when(keys.size > 0):
            _weigh(sheets, queries, keys, packed + start, weights, peaks + start, totals + start, kept)
            sheets.mix(head.value, keys, plan.value_features, weights, mixed + start, kept)

    with sheets.panels(block) as (start, queries), k.loop(queries.size, step=sheets.lanes) as column:
        own = Span(queries.first + column, least(queries.size - column, sheets.lanes))
        column += start
        factor = factor_for((totals + column).load(sheets.lanes))
        with k.loop(plan.value_features) as row:
            place = mixed + (row * PITCH + column)
            place.store(place.load(sheets.lanes) * factor)
        sheets.unpack(mixed + column, own, plan.value_features, head.out)
        if head.peaks:
            head.peaks.at(own.first).store(shift_for((peaks + column).load(sheets.lanes)), own.size)
            head.factors.at(own.first).store(factor, own.size)


def _weigh(
    sheets: Sheets,
    queries: Span,
    keys: Span,
    packed: Pointer,
    weights: Pointer,
    peaks: Pointer,
    totals: Pointer,
    kept: Pointer,
) -> None:
    """Emit one panel's `weights`, update its `peaks` and `totals`, and leave in `kept` how much earlier sums shrink."""
    k, lanes = sheets.k, sheets.lanes
    highest = {column: k.variable((peaks + column).load(lanes)) for column in sheets.columns}
    for place, column, score in sheets.scores(queries, keys, packed, weights):
        (weights + place).store(score)
        highest[column].value = greatest(score, highest[column].value)

    shifts = {column: shift_for(peak.value) for column, peak in highest.items()}
    sums = {column: k.variable(sheets.constant(0.0)) for column in sheets.columns}
    with k.loop(keys.size) as row:
        for column, total in sums.items():
            at = weights + (row * PITCH + column)
            at.store(weight := exp_of_negative(at.load(lanes) - shifts[column]))
            total.value += weight
    for column, total in sums.items():
        (kept + column).store(share := exp_of_negative((peaks + column).load(lanes) - shifts[column]))
        (totals + column).store(multiply_add((totals + column).load(lanes), share, total.value))
        (peaks + column).store(highest[column].value)


def _query_task(k: Task, plan: Plan, heads: Heads, scale: Operand) -> None:
    number, position = unravel(k.number, (None, heads.query.shape[-2]))
    head = Heads(*one_head(plan, heads, number))
    sheets = Sheets(k, plan, head, scale)
    lanes, weights, mixed = sheets.lanes, sheets.reserve(KEY_BLOCK), sheets.reserve(plan.value_features)
    with k.loop(plan.value_features, step=lanes) as column:
        (mixed + column).store(sheets.constant(0.0))
    peak, total = k.variable(sheets.constant(-math.inf)), k.variable(sheets.constant(0.0))

    with sheets.key_blocks(Span(position, 1)) as keys:
        earlier = peak.value
        with k.loop(keys.size, step=lanes) as first:
            own = Span(keys.first + first, least(keys.size - first, lanes))
            scores = _dot_products(sheets, head.query.at(position), own) * sheets.scale()
            if head.mask:
                scores = masked(scores, head.mask.at(position, own.first).load(lanes, own.size, head.mask.strides[1]))
            (weights + first).store(scores := select(k.first_lanes(own.size, lanes), scores, -math.inf))
            peak.value = greatest(scores, peak.value)
        peak.value = fold_lanes(peak.value, greatest)
        shift = shift_for(peak.value)
        kept = exp_of_negative(earlier - shift)
        total.value *= kept
        with k.loop(keys.size, step=lanes) as first:
            (weights + first).store(weight := exp_of_negative((weights + first).load(lanes) - shift))
            total.value += weight
        _add_values(sheets, keys, weights, mixed, kept)

    factor = factor_for(fold_lanes(total.value, Value.__add__))
    for column, count in k.spans(plan.value_features, lanes):
        head.out.at(position, column).store((mixed + column).load(lanes) * factor, count)


def _dot_products(sheets: Sheets, query: Pointer, keys: Span) -> Value:
    """Return the product of `query` with one of `keys` in each lane. Lanes past the end repeat the last key."""
    k, lanes = sheets.k, sheets.lanes
    rows = [sheets.head.key.at(keys.first + least(lane, keys.size - 1)) for lane in range(lanes)]
    sums = [k.variable(sheets.constant(0.0)) for _ in rows]
    for column, count in k.spans(sheets.plan.features, lanes):
        features = (query + column).load(lanes, count)
        for row, total in zip(rows, sums, strict=True):
            total.value = multiply_add(features, (row + column).load(lanes, count), total.value)
    vectors, evens, odds = [total.value for total in sums], range(0, 2 * lanes, 2), range(1, 2 * lanes, 2)
    while len(vectors) > 1:
        vectors = [a.shuffle(b, evens) + a.shuffle(b, odds) for a, b in zip(vectors[::2], vectors[1::2], strict=True)]
    return vectors[0]


def _add_values(sheets: Sheets, keys: Span, weights: Pointer, mixed: Pointer, kept: Value) -> None:
    """Emit `mixed = mixed * kept + weights @ values[keys]`, as many features at a time as half the registers hold."""
    k, lanes = sheets.k, sheets.lanes
    width = k.target.registers // 2 * lanes
    for start, size in k.spans(sheets.plan.value_features, width):
        counts: dict[int, Index] = {j: least((size or width) - j, lanes) for j in range(0, size or width, lanes)}
        sums = {column: k.variable(sheets.constant(0.0)) for column in counts}
        with k.loop(keys.size) as key:
            weight, row = weights[key], sheets.head.value.at(keys.first + key, start)
            for column, total in sums.items():
                values = (row + column).load(lanes, None if counts[column] == lanes else counts[column])
                total.value = multiply_add(weight, values, total.value)
        for column, total in sums.items():
            place = mixed + (start + column)
            place.store(multiply_add(place.load(lanes), kept, total.value))
