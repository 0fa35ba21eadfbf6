"""The margin loss of rows that each have several labels: one pass along the classes for each label."""

from __future__ import annotations

import operator
from collections.abc import Sequence

from tenon.algebra.varying import larger
from tenon.codegen.language import part
from tenon.codegen.values import F64, Index, Type, ceil_div, select
from tenon.kernels.buffer import Buffer
from tenon.kernels.indexing import ELEMENTS_PER_TASK, clamped
from tenon.kernels.program import Operand, Program, Task
from tenon.kernels.vector_math import fold_lanes


def multilabel(program: Program, x: Buffer, labels: Buffer, outputs: Sequence[Buffer]) -> None:
    """Append each row's loss, its slopes, and 1 where a class is a label, for the dense `x` and vetted `labels`."""
    rows, classes = x.shape
    task_rows = larger(ELEMENTS_PER_TASK // (4 * classes), 1)
    program.launch(_task, ceil_div(rows, task_rows), x, labels, *outputs, task_rows)


def _task(
    k: Task, x: Operand, labels: Operand, losses: Operand, slopes: Operand, is_label: Operand, task_rows: Index
) -> None:
    (rows, classes), dtype = x.shape, x.start.dtype
    lanes = k.lanes(dtype)
    zeros = k.constant(0, Type(dtype, lanes))
    first, row_count = part(rows, task_rows, k.number)
    with k.loop(first + row_count, first) as row:
        scores, slope, marks = x.at(row), slopes.at(row), is_label.at(row)
        for column, count in k.spans(classes, lanes):
            (slope + column).store(zeros, count)
            (marks + column).store(zeros, count)
        listed = k.variable(0)
        with k.forever() as leave_if:
            leave_if(listed.value == classes)
            leave_if((label := labels.at(row, listed.value)[0]) < 0)
            marks[clamped(label, classes, False)] = k.constant(1, Type(dtype))
            listed.value += 1

        loss = k.variable(k.constant(0, Type(F64)))
        with k.loop(listed.value) as slot:
            label = clamped(labels.at(row, slot)[0], classes, False)
            shortfall, total, rivals = 1.0 - scores[label], k.variable(zeros.to(F64)), k.variable(zeros)
            for column, count in k.spans(classes, lanes):
                excess = (scores + column).load(lanes, count) + shortfall
                is_counted = (excess > 0.0) & ((marks + column).load(lanes, count) == 0.0)
                is_counted &= k.first_lanes(lanes if count is None else count, lanes)
                total.value += select(is_counted, excess, 0.0).to(F64)
                rivals.value += is_counted.to(dtype)
                (slope + column).store((slope + column).load(lanes, count) + is_counted.to(dtype), count)
            loss.value += fold_lanes(total.value, operator.add)
            slope[label] -= fold_lanes(rivals.value, operator.add)
        losses.at(row).store(loss.value.to(dtype))
