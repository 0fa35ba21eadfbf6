"""Writes new values to the tensors that a program updates in place.

The kernel that computes a value writes it straight to its home where that is safe, so an optimizer makes one pass over
each parameter. Otherwise a copy at the end does. Either way no write precedes a step that could refuse its data, so
a check of indices alone, as of a loss's labels, is moved up.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import replace

from tenon.kernels import loops
from tenon.kernels.arena import can_overwrite
from tenon.kernels.buffer import Buffer, Memory
from tenon.kernels.program import Program, Step


def write_back(program: Program, writes: Sequence[tuple[Buffer, Buffer]], external: Container[Memory]) -> None:
    """Finish `program` so that each value is in its target, an external buffer that is not steady."""
    if writes:
        program.steps = _with_early_checks(program.steps)
    targets = {target.memory for _, target in writes}
    staged = []
    for value, target in writes:
        if value.memory in targets:  # As in a swap: it must be read before anything is overwritten.
            loops.copy(program, value, value := Buffer.dense(value.shape, value.dtype))
        staged.append((value, target))

    steps = program.steps
    last_refusal = max((n for n, step in enumerate(steps) if _can_raise(step) and not step.has_effect), default=-1)
    touching: defaultdict[Memory, list[int]] = defaultdict(list)
    for number, step in enumerate(steps):
        for buffer in step.buffers:
            touching[buffer.memory].append(number)

    homes: dict[Memory, Memory] = {}
    copies = []
    for value, target in staged:
        if not value.size:
            continue
        if value.memory not in external and value.memory not in homes and _is_same_layout(value, target):
            first_write, last_read = touching[value.memory][0], max(touching[target.memory], default=-1)
            is_in_step = first_write == last_read and can_overwrite(steps[first_write], target.memory, value.memory)
            if first_write > last_refusal and (first_write > last_read or is_in_step):
                homes[value.memory] = target.memory
                continue
        copies.append((value, target))
    for value, target in copies:
        loops.copy(program, value, target)

    for step in steps:
        step.words = [
            replace(word, memory=homes[word.memory]) if isinstance(word, Buffer) and word.memory in homes else word
            for word in step.words
        ]
        step.written = {homes.get(memory, memory) for memory in step.written}


def last_exit(steps: Sequence[Step]) -> int:
    """Return the number of the last step at which a run could end early, by a refusal or any exception, or -1."""
    return max((number for number, step in enumerate(steps) if _can_raise(step)), default=-1)


def _can_raise(step: Step) -> bool:
    return step.refusal is not None or callable(step.action)


def _with_early_checks(steps: Sequence[Step]) -> list[Step]:
    """Move each check up to the one before it, if all that it waits for is arithmetic on integers."""
    settled: list[Step] = []
    passed: list[list[Step]] = []
    for _, group in itertools.groupby(steps, lambda step: id(step.label)):
        passed.append(unit := list(group))
        if any(map(_can_raise, unit)):
            needed, others = _split_needed(passed)
            if not all(_is_on_integers(step) for part in needed for step in part):
                needed, others = passed, []
            settled += itertools.chain(*needed)
            passed = others
    return [*settled, *itertools.chain(*passed)]


def _split_needed(units: Sequence[list[Step]]) -> tuple[list[list[Step]], list[list[Step]]]:
    """Return the last of `units` with those that must come before it, and the others. Both are in order."""
    needed: list[list[Step]] = []
    others = []
    read: set[Memory] = set()
    written: set[Memory] = set()
    for unit in reversed(units):
        reads = {buffer.memory for step in unit for buffer in step.buffers}
        writes = {memory for step in unit for memory in step.written}
        if needed and read.isdisjoint(writes) and written.isdisjoint(reads):
            others.append(unit)
        else:
            needed.append(unit)
            read |= reads
            written |= writes
    return needed[::-1], others[::-1]


def _is_on_integers(step: Step) -> bool:
    return not callable(step.action) and all(buffer.dtype.kind in "biu" for buffer in step.buffers)


def _is_same_layout(value: Buffer, target: Buffer) -> bool:
    is_whole = value.offset == 0 and value.memory.nbytes == value.size * value.dtype.itemsize
    return is_whole and value.is_dense(target.order) and target.is_dense(target.order)
