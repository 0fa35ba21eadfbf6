"""Writes new values to the tensors that a program updates in place.

The kernel that computes a value writes it straight to its home where that is safe, so an optimizer makes one pass over
each parameter. Otherwise a copy at the end does. Either way no write precedes a step that could refuse its data.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import replace

from tenon.kernels import loops
from tenon.kernels.arena import can_overwrite
from tenon.kernels.buffer import Buffer, Memory
from tenon.kernels.program import Program, Step


def write_back(program: Program, writes: Sequence[tuple[Buffer, Buffer]], external: Container[Memory]) -> None:
    """Finish `program` so that each value is in its target, an external buffer that is not steady."""
    targets = {target.memory for _, target in writes}
    staged = []
    for value, target in writes:
        if value.memory in targets:  # As in a swap: it must be read before anything is overwritten.
            loops.copy(program, value, value := Buffer.dense(value.shape, value.dtype))
        staged.append((value, target))

    steps = program.steps
    checked = last_refusal(steps)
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
            if first_write > checked and (first_write > last_read or is_in_step):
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


def last_refusal(steps: Sequence[Step]) -> int:
    """Return the number of the last step that could refuse its data, or -1."""
    able = (n for n, step in enumerate(steps) if step.refusal or (callable(step.action) and not step.has_effect))
    return max(able, default=-1)


def _is_same_layout(value: Buffer, target: Buffer) -> bool:
    is_whole = value.offset == 0 and value.memory.nbytes == value.size * value.dtype.itemsize
    return is_whole and value.is_dense(target.order) and target.is_dense(target.order)
