"""The loop nest that evaluates a formula over a shape, reducing along some of its axes.

Axes are sorted into memory order and merged, the kept ones first. Vectors lie along whichever axis is fastest in
memory. A formula that uses a reduction's result, as softmax does, sweeps each row once per stage while it is in cache.
Tasks and the order of every sum are fixed by the shapes, so the bits do not depend on the number of threads.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from tenon.algebra.varying import larger, size_rule, smaller
from tenon.codegen.halves import computed, converted
from tenon.codegen.language import Variable, part
from tenon.codegen.values import F32, F64, Index, Type, ceil_div, is_constant, least, select
from tenon.kernels.buffer import Buffer, dense_strides, merge_axes
from tenon.kernels.formula import REDUCTIONS, Evaluation, Formula, Fused, Term, identity, is_costly, is_kernel_dtype
from tenon.kernels.program import COUNTING, Program, Task, unravel
from tenon.kernels.relayout import transposing_copy
from tenon.kernels.vector_math import fold_lanes

_ELEMENTS_PER_TASK = 1 << 14
_SMALLEST_TRANSPOSED = 512
_BLOCK = 128
"""Sums restart after this many steps and join a running total, which keeps their rounding error small."""


@dataclass(frozen=True)
class _Nest:
    kept_rank: int
    lanes: int
    is_across: bool
    """Whether vectors lie along the last kept axis rather than the last reduced one."""
    is_long: bool
    """Whether a sum joins so many blocks that its running total must be float64."""


def evaluate(program: Program, fused: Fused, axes: Sequence[int] = ()) -> None:
    """Append the steps that evaluate `fused`, whose reductions run along `axes`."""
    shape = fused.outputs[0].shape
    if not math.prod(shape):
        return
    order = _lead(fused).order
    fused = fused._replace(inputs=tuple(readable(program, x, order) for x in fused.inputs))
    kept = merge_axes(fused.operands, [axis for axis in order if axis not in axes])
    if not axes:
        _launch(program, fused.over(kept), len(kept[0].shape), is_across=True)
        return
    reduced = merge_axes(fused.operands, [axis for axis in order if axis in axes])
    joined = (a.restride(a.shape + b.shape, a.strides + b.strides) for a, b in zip(kept, reduced, strict=True))
    _launch(program, fused.over(joined), len(kept[0].shape), is_across=_fastest(shape, order) not in axes)


def copy(program: Program, source: Buffer, target: Buffer) -> None:
    """Append a copy of `source`, broadcast, to `target`."""
    source = source.expand(target.shape)
    if source.dtype == target.dtype and not is_kernel_dtype(target.dtype):
        source, target = _as_words(source), _as_words(target)
    fastest = _fastest(target.shape, target.order)
    if _is_transposed(source, fastest) and target.strides[fastest or 0] == 1:
        transposing_copy(program, source, target)
    else:
        evaluate(program, Fused.storing(target).feeding(source))


def fill_zeros(program: Program, target: Buffer) -> None:
    """Append a step that clears `target`."""
    evaluate(program, Fused.storing(target).feeding(None))


def in_order(program: Program, source: Buffer, order: Sequence[int] | None = None) -> Buffer:
    """Return `source` if it is dense in `order`, and otherwise a copy that is."""
    if source.is_dense(order):
        return source

    def make() -> Buffer:
        copy(program, source, target := Buffer.dense(source.shape, source.dtype, order))
        return target

    return program.derive(source, dense_strides(source.shape, order), make)


def around(program: Program, x: Buffer, axes: range) -> Buffer:
    """Return `x` with three axes: those before `axes`, `axes`, and those after."""
    groups = x.shape[: axes.start], x.shape[axes.start : axes.stop], x.shape[axes.stop :]
    return reshaped(program, x, tuple(map(math.prod, groups)))


def reshaped(program: Program, x: Buffer, shape: tuple[int, ...]) -> Buffer:
    """Return `x` under `shape`: a view, or if need be a copy."""
    view = x.reshape(shape) or in_order(program, x).reshape(shape)
    assert view is not None
    return view


def _as_words(x: Buffer) -> Buffer:
    """Return the bits of `x` as unsigned integers, along a new last axis. Kernels can move those for any dtype."""
    word = np.dtype(f"u{x.dtype.alignment}")
    count = x.dtype.itemsize // word.itemsize
    strides = (*(stride * count for stride in x.strides), 1)
    return Buffer(x.memory, word, (*x.shape, count), strides, x.offset * count)


def _lead(fused: Fused) -> Buffer:
    """Return the operand whose memory order the loops follow: a full-sized output, if there is one."""
    candidates = [x for x in fused.outputs + fused.inputs if x.memory is not COUNTING]
    return max(candidates, key=lambda x: math.prod(size for size, step in zip(x.shape, x.strides, strict=True) if step))


def _fastest(shape: Sequence[int], order: Sequence[int]) -> int | None:
    return next((axis for axis in reversed(order) if shape[axis] > 1), None)


def _is_transposed(x: Buffer, fastest: int | None) -> bool:
    if fastest is None or x.strides[fastest] in (0, 1) or x.size < _SMALLEST_TRANSPOSED or x.is_broadcast:
        return False
    return x.memory is not COUNTING and any(
        size > 1 and step == 1 for size, step in zip(x.shape, x.strides, strict=True)
    )


def readable(program: Program, x: Buffer, order: Sequence[int]) -> Buffer:
    """Return `x`, or a copy if loops in `order` would gather from it: transposing in registers first is faster."""
    return in_order(program, x, order) if _is_transposed(x, _fastest(x.shape, order)) else x


def _launch(program: Program, fused: Fused, kept_rank: int, is_across: bool) -> None:
    terms, shape = list(fused.formula.terms), fused.outputs[0].shape
    kept, reduced = shape[:kept_rank], shape[kept_rank:]
    length = kept[-1] if is_across else reduced[-1]
    lanes = _vector_width(program, terms, length, is_across)
    budget = _ELEMENTS_PER_TASK // (2 if any(is_costly(term.operation) for term in terms) else 1)

    # A long reduction is cut into chunks whose results a second loop combines. That needs it to be the last stage.
    chunk = reduced[0] if reduced else 1
    is_final = all(terms[argument].operation not in REDUCTIONS for term in terms for argument in term.arguments)
    if reduced and is_final:
        per_step = math.prod(reduced[1:]) * (smaller(length, 8 * lanes) if is_across else 1)
        chunk = _chunk(chunk, per_step, budget, 64 if is_across else 1)
    chunks = ceil_div(reduced[0], chunk) if reduced else 1

    outputs, chunk_strides, unfinished = list(fused.outputs), [0] * len(fused.outputs), []
    for number, position in enumerate(fused.formula.results):
        if chunks > 1 and terms[position].operation in REDUCTIONS:
            terms[position] = terms[position]._replace(dtype=computed(terms[position].dtype))  # Only the total rounds.
            partial = Buffer.dense((chunks, *kept), terms[position].dtype)
            unfinished.append((terms[position].operation, partial, outputs[number].permute(range(kept_rank))))
            outputs[number] = partial.restride(shape, (*partial.strides[1:], *[0] * len(reduced)))
            chunk_strides[number] = partial.strides[0]

    depth = chunk * math.prod(reduced[1:])
    columns = kept[-1] if is_across else 1
    task_columns = smaller(columns, ceil_div(ceil_div(budget, depth), lanes) * lanes)
    task_rows = larger(budget // (depth * task_columns), 1)
    tasks = chunks * ceil_div(math.prod(kept) // columns, task_rows) * ceil_div(columns, task_columns)
    run = reduced[-1] if len(reduced) > 1 else chunk
    blocks = depth // run * ceil_div(run, _BLOCK * (1 if is_across else lanes))
    nest = _Nest(kept_rank, lanes, is_across, is_long=blocks > _BLOCK)
    program.launch(
        _task,
        tasks,
        nest,
        Fused(Formula(tuple(terms), fused.formula.results), fused.inputs, tuple(outputs)),
        task_rows,
        task_columns,
        chunk,
        chunk_strides,
        is_elementwise=not reduced,
    )

    for operation, partial, output in unfinished:
        evaluate(program, Fused.storing(output.expand(partial.shape)).feeding(partial, operation), axes=(0,))


@size_rule
def _chunk(steps: int, per_step: int, budget: int, fewest: int) -> int:
    """Return how many of a reduction's `steps` one task takes."""
    return max(budget // per_step, fewest) if steps * per_step > 2 * budget else steps


def _vector_width(program: Program, terms: Sequence[Term], length: int, is_across: bool) -> int:
    """A vector wider than a register unrolls the loop, which a reduction needs to hide the latency of its chain."""
    native = program.target.vector_bytes // (8 if any(term.dtype == F64 for term in terms) else 4)
    reductions = sum(term.operation in REDUCTIONS for term in terms)
    is_light = len(terms) <= 12 and not any(is_costly(term.operation) for term in terms)
    lanes = native * (1 if not reductions else 4 if is_light and reductions <= 2 and is_across else 2)
    while lanes > native and length < (lanes if is_across else 2 * lanes):
        lanes //= 2
    return min(lanes, 1 << (length - 1).bit_length()) if program.specialise or length == 1 else lanes


def _task(
    k: Task,
    nest: _Nest,
    fused: Fused,
    task_rows: Index,
    task_columns: Index,
    chunk: Index,
    chunk_strides: Sequence[Index],
) -> None:
    shape = fused.outputs[0].shape
    kept, reduced = shape[: nest.kept_rank], shape[nest.kept_rank :]
    outer, columns = (kept[:-1], kept[-1]) if nest.is_across else (kept, 1)
    rows = math.prod(outer)
    groups = ceil_div(reduced[0], chunk) if reduced else 1, ceil_div(rows, task_rows), ceil_div(columns, task_columns)
    chunk_number, row_group, column_group = unravel(k.number, groups)
    first_row, row_count = part(rows, task_rows, row_group)
    first_column, column_count = part(columns, task_columns, column_group)
    moved = (
        x._replace(start=x.start + chunk_number * step) for x, step in zip(fused.outputs, chunk_strides, strict=True)
    )
    fused = fused._replace(outputs=tuple(moved))
    span = part(reduced[0], chunk, chunk_number) if reduced else None

    with k.loop(row_count) as row:
        indices = unravel(first_row + row, outer)
        if not nest.is_across:
            _Row(k, nest, fused, indices, None, span).emit()
        else:
            for column, count in k.spans(column_count, nest.lanes, is_even=is_constant(columns % nest.lanes, 0)):
                _Row(k, nest, fused, [*indices, first_column + column], count, span).emit()


class _Row:
    """Everything that happens at one kept position: the sweeps along the reduced axes, and what lies between them."""

    def __init__(
        self,
        k: Task,
        nest: _Nest,
        fused: Fused,
        indices: list[Index],
        count: Index | None,
        span: tuple[Index, Index] | None,
    ) -> None:
        self.k, self.nest, self.fused, self.indices, self.count, self.span = k, nest, fused, indices, count, span
        lanes = nest.lanes if nest.is_across else 1
        self.outside = Evaluation(k, fused, indices, nest.kept_rank - 1, lanes, count)

    def emit(self) -> None:
        terms, results = self.fused.formula.terms, self.fused.formula.results
        stages, varies = _stages(self.fused.formula, [self._moves(x.strides) for x in self.fused.inputs])
        swept = [number for number, x in enumerate(self.fused.outputs) if self._moves(x.strides)]
        for stage in range(max(stages) + 1 if self.span else 0):
            for position in range(len(terms)):
                if stages[position] <= stage and not varies[position]:
                    self.outside.value(position)
            reductions = [p for p, term in enumerate(terms) if term.operation in REDUCTIONS and stages[p] == stage + 1]
            stores = [number for number in swept if stages[results[number]] == stage]
            if reductions or stores:
                self._sweep(reductions, stores, [number for number in swept if stages[results[number]] < stage])
        self.outside.store(number for number in range(len(results)) if number not in swept)

    def _moves(self, strides: Sequence[Index]) -> bool:
        return not all(is_constant(stride, 0) for stride in strides[self.nest.kept_rank :])

    def _sweep(self, reductions: list[int], stores: list[int], stored: list[int]) -> None:
        k, nest, formula = self.k, self.nest, self.fused.formula
        terms = [formula.terms[position] for position in reductions]
        combiners = [REDUCTIONS[term.operation].emit for term in terms]

        def fresh(term: Term, is_wide: bool = False) -> Variable:
            dtype = computed(term.dtype)
            dtype = F64 if is_wide and dtype == F32 and term.operation == "sum" else dtype
            return k.variable(k.constant(identity(term), Type(dtype, nest.lanes)))

        def visit(indices: list[Index], count: Index | None, partials: list[Variable]) -> None:
            along = nest.kept_rank - 1 if nest.is_across else -1
            inside = Evaluation(k, self.fused, self.indices + indices, along, nest.lanes, count)
            inside.values.update(self.outside.values)
            inside.values.update((formula.results[n], inside.load(self.fused.outputs[n])) for n in stored)
            for term, combine, partial in zip(terms, combiners, partials, strict=True):
                combined = combine(partial.value, inside.value(term.arguments[0]))
                is_cut = count is not None and not nest.is_across
                partial.value = (
                    select(k.first_lanes(count, nest.lanes), combined, partial.value) if is_cut else combined
                )
            inside.store(stores)

        totals = [fresh(term, nest.is_long) for term in terms]

        def block(steps: Callable[[list[Variable]], None]) -> None:
            steps(partials := [fresh(term) for term in terms])
            for combine, total, partial in zip(combiners, totals, partials, strict=True):
                total.value = combine(total.value, partial.value.to(total.value.dtype))

        self._traverse(block, visit)
        for position, term, combine, total in zip(reductions, terms, combiners, totals, strict=True):
            value = total.value if nest.is_across else fold_lanes(total.value, combine)
            self.outside.values[position] = converted(value.to(computed(term.dtype)), term.dtype)

    def _traverse(self, block: Callable[..., None], visit: Callable[..., None]) -> None:
        """Emit the loops over the reduced axes, in blocks along the last."""
        assert self.span is not None
        k, nest, (first, size) = self.k, self.nest, self.span
        *outer, length = sizes = (size, *self.fused.outputs[0].shape[nest.kept_rank + 1 :])
        step = 1 if nest.is_across else nest.lanes
        with k.loop(math.prod(outer)) as line, k.loop(length, step=_BLOCK * step) as start:
            origin = [*unravel(line, outer), start]
            origin[0] += first
            extent = least(length - start, _BLOCK * step)

            def steps(partials: list[Variable]) -> None:
                for offset, count in k.spans(extent, step, is_constant(sizes[-1] % step, 0)):
                    visit([*origin[:-1], origin[-1] + offset], self.count if nest.is_across else count, partials)

            block(steps)


def _stages(formula: Formula, input_varies: Sequence[bool]) -> tuple[list[int], list[bool]]:
    """Return how many sweeps must finish before each term is known, and whether it varies along the reduced axes."""
    stages: list[int] = []
    varies: list[bool] = []
    for term in formula.terms:
        is_reduction = term.operation in REDUCTIONS
        stages.append(max((stages[argument] for argument in term.arguments), default=0) + is_reduction)
        is_moving_input = isinstance(term.detail, int) and input_varies[term.detail]
        varies.append(is_moving_input or (not is_reduction and any(varies[argument] for argument in term.arguments)))
    return stages, varies
