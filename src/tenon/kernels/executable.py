"""Links a program into tables that the native runtime walks.

Steps that depend on steady memory alone, such as the packing of weights, are split off to `prepare`, and what they
produce is kept for every `run` that follows.
"""

from __future__ import annotations

import copy
import itertools
import time
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any, ClassVar

import numpy as np

from tenon.codegen import denormals, threads
from tenon.codegen.jit import Library
from tenon.codegen.pages import whole_pages
from tenon.codegen.runtime import STEP_WORDS
from tenon.kernels.arena import padded_size, plan_arena
from tenon.kernels.buffer import Buffer, Memory
from tenon.kernels.memory import lease, make_room
from tenon.kernels.program import Program, Step

Arrays = tuple[np.ndarray, ...]
Places = dict[Memory, tuple[int, int]]
"""For each memory: the position of its array, and its offset there in bytes."""


class Executable:
    """A linked program. Its caller passes an array for each of the `external` memories, starting at offset 0."""

    observer: ClassVar[Callable[[Executable, Arrays], bool] | None] = None
    """A profiler's. It is offered each run, and returns whether it has done it."""

    def __init__(self, program: Program, external: Sequence[Memory], library: Library) -> None:
        self._library = library
        touched = [[buffer.memory for buffer in step.buffers] for step in program.steps]
        varying = _varying_memories(program.steps, touched, external)
        steps: list[Step] = []
        self.prepared_steps: list[Step] = []
        read_ahead: set[Memory] = set()
        read_later: list[Memory] = []
        for step, memories in zip(program.steps, touched, strict=True):
            if varying.isdisjoint(memories):
                self.prepared_steps.append(step)
                read_ahead.update(memories)
            else:
                steps.append(step)
                read_later += memories
        self.steps: Sequence[Step] = steps
        self.prepared_from = [slot for slot, memory in enumerate(external) if memory in read_ahead]
        """The positions of the arrays that `prepare` reads."""

        places = {memory: (slot, 0) for slot, memory in enumerate(external)}
        self._kept = [memory for memory in dict.fromkeys(read_later) if memory in read_ahead and memory not in places]
        kept_places, arena = self._place_kept(len(external))
        self._ahead, self.main = (
            _Sequence(some, places | kept_places, arena, library) for some in (self.prepared_steps, steps)
        )

    @property
    def arena_bytes(self) -> int:
        """The size of the temporaries of one run."""
        return self.main.arena_bytes

    def prepare(self, arrays: Arrays) -> np.ndarray:
        """Do the work on steady memory, and return its results for `run`."""
        kept = new_bytes(sum(map(padded_size, self._kept)))
        self._ahead.run((*arrays, kept, new_bytes(self._ahead.arena_bytes)))
        return kept

    def new_arena(self) -> np.ndarray:
        """Return memory for the temporaries of one run at a time."""
        return new_bytes(self.arena_bytes)

    def run(self, arrays: Arrays) -> None:
        """Run the program on the external arrays, followed by the result of `prepare` and an arena."""
        if Executable.observer is None or not Executable.observer(self, arrays):
            self.main.run(arrays)

    def time_steps(self, arrays: Arrays) -> list[float]:
        """Do what `run` does, one step at a time, and return the seconds that each took."""
        marks = [time.perf_counter()]
        for number in range(len(self.steps)):
            self.main.run_span(number, number + 1, arrays)
            marks.append(time.perf_counter())
        return [end - start for start, end in itertools.pairwise(marks)]

    def _place_kept(self, slot: int) -> tuple[Places, int]:
        """Return where the results of the work ahead lie, from `slot` on, and the next free slot."""
        offsets = itertools.accumulate(map(padded_size, self._kept), initial=0)
        return {memory: (slot, offset) for memory, offset in zip(self._kept, offsets, strict=False)}, slot + 1


class _Sequence:
    """Steps with their code loaded and their memory planned."""

    def __init__(self, steps: Sequence[Step], places: Places, arena: int, library: Library) -> None:
        self._steps = steps
        self.temporaries, self.arena_bytes = plan_arena(steps, places)
        make_room(self.arena_bytes)
        places = places | {memory: (arena, offset) for memory, offset in self.temporaries.items()}

        words: list[int] = []
        firsts = []
        for step in steps:
            firsts.append(len(words))
            for word in step.words:
                if type(word) is Buffer:
                    slot, offset = places[word.memory]
                    words += slot, offset + word.offset * word.dtype.itemsize
                else:
                    words.append(word)  # type: ignore[arg-type]
        self._firsts = np.array(firsts, np.int64)
        code = iter(library.load([step.action for step in steps if isinstance(step.action, bytes)]))
        self._code = np.array([next(code) if isinstance(step.action, bytes) else 0 for step in steps], np.int64)
        self._tabulate([step.tasks for step in steps], np.array(words, np.int64))

        self._in_python = {number for number, step in enumerate(steps) if callable(step.action)}
        edges = sorted({0, len(steps), *self._in_python, *(number + 1 for number in self._in_python)})
        self._spans = list(itertools.pairwise(edges))

    def resized(self, steps: Sequence[Step], tasks: np.ndarray, words: np.ndarray, arena_bytes: int) -> _Sequence:
        """Return the same code for other sizes."""
        other = copy.copy(self)
        other._steps, other.arena_bytes = steps, arena_bytes
        other._tabulate(tasks, words)
        return other

    def run(self, arrays: Arrays) -> None:
        run_span = self.run_span if denormals.are_flushed else self._run_span
        for start, stop in self._spans:
            run_span(start, stop, arrays)

    def run_span(self, start: int, stop: int, arrays: Arrays) -> None:
        """Run one Python step, or any number of native ones."""
        if denormals.are_flushed:
            denormals.flushing(self._run_span, start, stop, arrays)
        else:
            self._run_span(start, stop, arrays)

    def _run_span(self, start: int, stop: int, arrays: Arrays) -> None:
        if start in self._in_python:
            step: Any = self._steps[start]
            places = self.words[self._firsts[start] :][: 2 * len(step.words)].reshape(-1, 2).tolist()
            step.action(*(_view(x, arrays[slot], offset) for x, (slot, offset) in zip(step.words, places, strict=True)))
        elif refused := threads.run_steps(self._address + 8 * STEP_WORDS * start, stop - start, arrays):
            refusal = self._steps[start + refused - 1].refusal
            assert refusal is not None
            raise refusal(threads.refusal_detail())

    def _tabulate(self, tasks: Any, words: np.ndarray) -> None:
        self.words, self._table = words, np.empty((len(self._code), STEP_WORDS), np.int64)
        self._table.T[:] = self._code, tasks, words.ctypes.data + 8 * self._firsts
        self._address = self._table.ctypes.data


def _view(buffer: Buffer, array: np.ndarray, offset: int) -> np.ndarray:
    itemsize = buffer.dtype.itemsize
    interface = {
        "version": 3,
        "typestr": f"|V{itemsize}",
        "data": (array.ctypes.data + offset, False),
        "shape": buffer.shape,
        "strides": tuple(stride * itemsize for stride in buffer.strides),
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=array)).view(buffer.dtype)


def _varying_memories(
    steps: Sequence[Step], touched: Sequence[list[Memory]], external: Sequence[Memory]
) -> set[Memory]:
    """Return the memories that cannot be filled ahead: they differ between runs, or change after a run reads them."""
    varying = {memory for memory in external if not memory.steady}
    varying.update(memory for step in steps if step.has_effect for memory in step.written)
    count = -1
    while count != len(varying):
        count = len(varying)
        read: set[Memory] = set()
        for step, memories in zip(steps, touched, strict=True):
            if not (varying.isdisjoint(memories) and read.isdisjoint(step.written)):
                varying |= step.written
                read.update(memories)
    return varying


def new_bytes(count: int) -> np.ndarray:
    """Return at least `count` aligned bytes from the pool."""
    if not count:
        return _NOTHING
    block, start = lease(whole_pages(count))
    return block[start:]


_NOTHING = np.empty(0, np.uint8)
