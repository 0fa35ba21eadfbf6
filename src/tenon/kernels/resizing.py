"""Links a program whose sizes vary once, so that another size costs only a new table of numbers.

The code, the work done ahead and the order of the temporaries in the arena are the same for every size.
"""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tenon.algebra.substitution import Substitution
from tenon.algebra.varying import Varying, current, reading
from tenon.codegen.jit import Library
from tenon.kernels.arena import find_lives, padded_size
from tenon.kernels.buffer import Buffer, Memory
from tenon.kernels.executable import Executable
from tenon.kernels.program import Program, Step
from tenon.kernels.sharing import SharingExecutable


class Resizable:
    """The executables of a `program` that holds `Varying` numbers. Their ledger must still be open."""

    def __init__(self, program: Program, external: Sequence[Memory], library: Library) -> None:
        now, present = Substitution(Varying, current), copy.copy(program)
        present.steps = [
            replace(now(step), has_effect=step.has_effect or _is_resized(step, now))  # So that it is not run ahead.
            for step in program.steps
        ]
        self._present = SharingExecutable(present, now(external), library)
        originals = dict(zip(present.steps, program.steps, strict=True))
        self._steps = [originals[step] for step in self._present.steps]

        offsets = self._present.main.temporaries
        elsewhere = {x.memory for step in self._steps for x in step.buffers if now(x.memory) not in offsets}
        hosts, lives = find_lives(self._steps, elsewhere)
        blocks = sorted(lives, key=lambda memory: offsets[now(memory)])
        self._lives = [(lives[memory].first, lives[memory].last + 1) for memory in blocks]
        self._sizes = _Numbers([padded_size(memory) for memory in blocks])
        self._tasks = _Numbers([step.tasks for step in self._steps])

        words: list[Any] = self._present.main.words.tolist()
        numbers, place = {memory: number for number, memory in enumerate(blocks)}, 0
        in_arena: list[tuple[int, int]] = []
        for word in (word for step in self._steps for word in step.words):
            if type(word) is Buffer:
                place += 1
                skip = word.offset * word.dtype.itemsize
                if word.memory in hosts:
                    in_arena.append((place, numbers[hosts[word.memory]]))
                word = skip if word.memory in hosts else words[place] - current(skip) + skip
            words[place], place = word, place + 1
        self._words = _Numbers(words)
        self._offset_places, self._offset_blocks = np.array(in_arena, np.intp).reshape(-1, 2).T

    def at(self, values: Sequence[Any]) -> Executable:
        """Return the executable for the `values` from a replay of the ledger."""
        heights, offsets = [0] * len(self._steps), []
        for (first, stop), size in zip(self._lives, self._sizes.at(values).tolist(), strict=True):
            offsets.append(offset := max(heights[first:stop]))  # It comes to rest on the blocks that lay below it.
            heights[first:stop] = [offset + size] * (stop - first)
        words = self._words.at(values)
        words[self._offset_places] += np.array(offsets, np.int64)[self._offset_blocks]

        resized = copy.copy(self._present)
        resized.steps = _Steps(self._steps, reading(values))
        resized.main = resized.main.resized(resized.steps, self._tasks.at(values), words, max(heights, default=0))
        return resized


class _Numbers:
    """Integers, of which some vary."""

    def __init__(self, numbers: Sequence[Any]) -> None:
        self._present = np.array(list(map(current, numbers)), np.int64)
        self._places = np.array([place for place, number in enumerate(numbers) if _varies(number)], np.intp)
        slots, self._choices = np.unique([x.slot for x in numbers if _varies(x)], return_inverse=True)
        self._slots = slots.tolist()

    def at(self, values: Sequence[Any]) -> np.ndarray:
        numbers = self._present.copy()
        numbers[self._places] = np.array([values[slot] for slot in self._slots], np.int64)[self._choices]
        return numbers


class _Steps(Sequence[Step]):
    """The steps at one size, each made when it is asked for: a run needs few of them."""

    def __init__(self, steps: list[Step], resize: Substitution) -> None:
        self._steps, self._resize = steps, resize

    def __len__(self) -> int:
        return len(self._steps)

    def __getitem__(self, number: Any) -> Any:
        return self._resize(self._steps[number])


def _is_resized(step: Step, now: Substitution) -> bool:
    work = step.action, step.tasks, step.words
    return now(work) is not work


def _varies(number: object) -> bool:
    return type(number) is Varying
