"""Links a program into tables that the native runtime walks.

Steps that depend on steady memory alone, such as the packing of weights, are split off to `prepare`, and what they
produce is kept for every `run` that follows.
"""

from __future__ import annotations

import itertools
import time
from collections.abc import Sequence
from types import SimpleNamespace

import numpy as np

from tenon.codegen import threads
from tenon.codegen.jit import Library
from tenon.codegen.runtime import STEP_WORDS
from tenon.kernels.arena import padded_size, plan_arena
from tenon.kernels.buffer import Buffer, Memory
from tenon.kernels.memory import lease
from tenon.kernels.program import Program, Step

Arrays = tuple[np.ndarray, ...]


class Executable:
    """A linked program. Its caller passes an array for each of the `external` memories, starting at offset 0."""

    def __init__(self, program: Program, external: Sequence[Memory], library: Library) -> None:
        self._library = library
        varying = _varying_memories(program.steps, external)
        ahead = [step for step in program.steps if varying.isdisjoint(b.memory for b in step.buffers)]
        self.steps = [step for step in program.steps if not varying.isdisjoint(b.memory for b in step.buffers)]
        self.prepared_steps = ahead
        read_ahead = {buffer.memory for step in ahead for buffer in step.buffers}
        self.prepared_from = [slot for slot, memory in enumerate(external) if memory in read_ahead]
        """The positions of the arrays that `prepare` reads."""

        places = {memory: (slot, 0) for slot, memory in enumerate(external)}
        self._kept_bytes = 0
        for memory in (buffer.memory for step in self.steps for buffer in step.buffers):
            if memory in read_ahead and memory not in places:
                places[memory] = len(external), self._kept_bytes
                self._kept_bytes += padded_size(memory)
        self._ahead, self._main = (
            _Sequence(steps, places, len(external) + 1, library) for steps in (ahead, self.steps)
        )

    @property
    def arena_bytes(self) -> int:
        """The size of the temporaries of one run."""
        return self._main.arena_bytes

    def prepare(self, arrays: Arrays) -> np.ndarray:
        """Do the work on steady memory, and return its results for `run`."""
        kept = _bytes(self._kept_bytes)
        self._ahead.run((*arrays, kept, _bytes(self._ahead.arena_bytes)))
        return kept

    def new_arena(self) -> np.ndarray:
        """Return memory for the temporaries of one run at a time."""
        return _bytes(self.arena_bytes)

    def run(self, arrays: Arrays) -> None:
        """Run the program on the external arrays, followed by the result of `prepare` and an arena."""
        self._main.run(arrays)

    def time_steps(self, arrays: Arrays) -> list[float]:
        """Do what `run` does, one step at a time, and return the seconds that each took."""
        marks = [time.perf_counter()]
        for number in range(len(self.steps)):
            self._main.run_span(number, number + 1, arrays)
            marks.append(time.perf_counter())
        return [end - start for start, end in itertools.pairwise(marks)]


class _Sequence:
    """Steps with their code loaded and their memory planned."""

    def __init__(self, steps: list[Step], places: dict[Memory, tuple[int, int]], arena: int, library: Library) -> None:
        self._steps = steps
        offsets, self.arena_bytes = plan_arena(steps, places)
        self._places = places | {memory: (arena, offset) for memory, offset in offsets.items()}

        words = [[part for word in step.words for part in self._encode(word)] for step in steps]
        self._words = np.array([word for step_words in words for word in step_words], np.int64)
        code = iter(library.load(step.action for step in steps if isinstance(step.action, str)))
        starts = itertools.accumulate((8 * len(step_words) for step_words in words), initial=self._words.ctypes.data)
        rows = [
            (next(code) if isinstance(s.action, str) else 0, s.tasks, at) for s, at in zip(steps, starts, strict=False)
        ]
        self._table = np.array(rows, np.int64)
        self._address = self._table.ctypes.data

        in_python = [number for number, step in enumerate(steps) if not isinstance(step.action, str)]
        edges = sorted({0, len(steps), *in_python, *(number + 1 for number in in_python)})
        self._spans = list(itertools.pairwise(edges))

    def run(self, arrays: Arrays) -> None:
        for start, stop in self._spans:
            self.run_span(start, stop, arrays)

    def run_span(self, start: int, stop: int, arrays: Arrays) -> None:
        """Run one Python step, or any number of native ones."""
        step = self._steps[start]
        if not isinstance(step.action, str):
            step.action(*(self._view(buffer, arrays) for buffer in step.buffers))
        elif refused := threads.run_steps(self._address + 8 * STEP_WORDS * start, stop - start, arrays):
            refusal = self._steps[start + refused - 1].refusal
            assert refusal is not None
            raise refusal(threads.refusal_detail())

    def _encode(self, word: int | Buffer) -> tuple[int, ...]:
        if not isinstance(word, Buffer):
            return (word,)
        slot, offset = self._places[word.memory]
        return slot, offset + word.offset * word.dtype.itemsize

    def _view(self, buffer: Buffer, arrays: Arrays) -> np.ndarray:
        (slot, offset), itemsize = self._encode(buffer), buffer.dtype.itemsize
        interface = {
            "version": 3,
            "typestr": f"|V{itemsize}",
            "data": (arrays[slot].ctypes.data + offset, False),
            "shape": buffer.shape,
            "strides": tuple(stride * itemsize for stride in buffer.strides),
        }
        return np.asarray(SimpleNamespace(__array_interface__=interface, owner=arrays[slot])).view(buffer.dtype)


def _varying_memories(steps: Sequence[Step], external: Sequence[Memory]) -> set[Memory]:
    """Return the memories that cannot be filled ahead: they differ between runs, or change after a run reads them."""
    varying = {memory for memory in external if not memory.steady}
    count = -1
    while count != len(varying):
        count = len(varying)
        read: set[Memory] = set()
        for step in steps:
            touched = {buffer.memory for buffer in step.buffers}
            if not (varying.isdisjoint(touched) and read.isdisjoint(step.written)):
                varying |= step.written
                read |= touched
    return varying


def _bytes(count: int) -> np.ndarray:
    if not count:
        return _NOTHING
    block, start = lease(count)
    return block[start:]


_NOTHING = np.empty(0, np.uint8)
