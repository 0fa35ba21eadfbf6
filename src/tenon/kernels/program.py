"""Collects kernel launches into a program.

A kernel is a Python function that emits code for one task. Its arguments reach it in the form that it can use:
a `Buffer` as an `Operand`, an `int` as a size, a tuple item by item, and anything else as it is. In a specialised
program sizes are constants; otherwise they are read at run time, so that one kernel serves every shape.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tenon.algebra.varying import Varying, fixed
from tenon.codegen.halves import computed
from tenon.codegen.jit import compact
from tenon.codegen.language import Kernel, Pointer
from tenon.codegen.target import Target
from tenon.codegen.threads import ARRAY_DATA
from tenon.codegen.values import I64, Index, Value
from tenon.kernels.buffer import Buffer, Memory

COUNTING = Memory(0, steady=True)
"""Memory that need not exist: each element holds its own offset."""


class Operand(NamedTuple):
    """A `Buffer` inside a kernel. A buffer on `COUNTING` has its offset in place of a pointer."""

    start: Any
    shape: tuple[Index, ...]
    strides: tuple[Index, ...]

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the elements."""
        return self.start.dtype

    def offset(self, indices: Sequence[Index], first_axis: int = 0) -> Index:
        """Return the distance to `indices` along consecutive axes."""
        return sum(index * stride for index, stride in zip(indices, self.strides[first_axis:], strict=False))

    def at(self, *indices: Index) -> Any:
        """Return the pointer to the element at `indices` along the leading axes."""
        return self.start + self.offset(indices)

    def select(self, *indices: Index) -> Operand:
        """Return the part at `indices` along the leading axes, without those axes."""
        return Operand(self.at(*indices), self.shape[len(indices) :], self.strides[len(indices) :])


def unravel(position: Index, sizes: Sequence[Index]) -> list[Index]:
    """Return the indices of the element at `position` in row-major order."""
    indices = []
    for size in reversed(sizes[1:]):
        indices.append(position % size)
        position = position // size
    return [position, *reversed(indices)] if sizes else []


class Task(Kernel):
    """A kernel that does one of a step's tasks."""

    def __init__(self, target: Target) -> None:
        super().__init__(target, 4)
        arguments, arrays, self.number, self._scratch = self.parameters
        self._arguments, self._arrays = self.pointer(arguments, I64), self.pointer(arrays, I64)
        self._words_read = self._buffers_read = 0

    def scratch(self, dtype: np.dtype[Any]) -> Pointer:
        """Return this thread's `SCRATCH_BYTES` of private memory."""
        return self.pointer(self._scratch, dtype)

    def refuse(self, detail: Value) -> None:
        """Stop the program. Only a step of one task may do so."""
        self.scratch(I64)[0] = detail
        self.finish(1)

    def bind(self, form: Any) -> Any:
        """Return the argument that `form` describes, reading its run-time parts in the order they were written."""
        if form is _RUN_TIME:
            self._words_read += 1
            return self._arguments[self._words_read - 1]
        if isinstance(form, _BufferForm):
            if form.is_counting:
                start = self.bind(_RUN_TIME)
            else:
                array = self._arrays[self.bind(_RUN_TIME)]
                address = self.pointer(array + ARRAY_DATA, I64)[0] + self.bind(_RUN_TIME)
                start = self.pointer(address, form.dtype, origin=self._buffers_read)
                self._buffers_read += 1
            return Operand(start, self.bind(form.shape), self.bind(form.strides))
        return _like(form, map(self.bind, form)) if isinstance(form, tuple) else form


class _BufferForm(NamedTuple):
    dtype: np.dtype[Any]
    is_counting: bool
    shape: tuple[Any, ...]
    strides: tuple[Any, ...]


_RUN_TIME: Any = object()


@dataclass(eq=False)
class Step:
    """A kernel's compact source and its arguments, or else a Python function of arrays."""

    action: bytes | Callable[..., None]
    tasks: int
    words: list[int | Buffer]
    """A buffer becomes two words once memory is planned: its array's place in the tuple, and a byte offset."""
    written: set[Memory]
    label: object
    refusal: Callable[[int], Exception] | None = None
    is_elementwise: bool = False
    """Whether it reads each position before writing it, and no other position: an output may then be an input."""
    swept: Sequence[Memory] = ()
    """The inputs of such a step for which that does not hold, as the factors of a product."""
    has_effect: bool = False
    """Whether it acts outside the program, and so is part of every run, whatever it reads."""

    @property
    def buffers(self) -> list[Buffer]:
        """The buffers that the step reads or writes."""
        return [word for word in self.words if isinstance(word, Buffer)]


class Program:
    """A sequence of steps over buffers, under construction."""

    def __init__(self, target: Target, *, specialise: bool, has_varying_sizes: bool = False) -> None:
        self.target = target
        self.specialise, self.has_varying_sizes = specialise, has_varying_sizes
        self.steps: list[Step] = []
        self.label: object = None
        """Attached to the steps that follow, for reports."""
        self._derived: dict[Memory, dict[Hashable, Buffer]] = {}

    def lanes(self, dtype: np.dtype[Any]) -> int:
        """Return how many elements of `dtype` one register holds."""
        return self.target.vector_bytes // computed(dtype).itemsize

    def launch(self, emit: Callable[..., None], tasks: int, *arguments: Any, **traits: Any) -> None:
        """Append `tasks` independent runs of the kernel `emit(task, *arguments)`, as a step with these `traits`."""
        if tasks:
            words: list[int | Buffer] = []
            source, written = _generate(emit, self._describe(arguments, words), self.target)
            step = Step(source, tasks, words, set(), self.label, **traits)
            buffers = step.buffers
            self._append(step, [buffers[position] for position in written])

    def call_python(
        self, function: Callable[..., None], outputs: Sequence[Buffer], inputs: Sequence[Buffer], **traits: Any
    ) -> None:
        """Append a call of `function` with an array for each of `outputs` and then of `inputs`."""
        self._append(Step(function, 1, [*outputs, *inputs], set(), self.label, **traits), outputs)

    def derive(self, source: Buffer, recipe: Hashable, make: Callable[[], Buffer]) -> Buffer:
        """Return `make()`, a copy of `source` in another form, or the same one again if it is still current."""
        known = self._derived.setdefault(source.memory, {})
        if (source, recipe) not in known:
            known[source, recipe] = result = make()
            result.memory.steady = source.memory.steady
        return known[source, recipe]

    def _append(self, step: Step, outputs: Sequence[Buffer]) -> None:
        for output in outputs:
            step.written.add(output.memory)
            self._derived.pop(output.memory, None)
        self.steps.append(step)

    def _describe(self, argument: Any, words: list[int | Buffer]) -> Any:
        """Return what the kernel's code depends on, and append the rest to `words`."""
        if isinstance(argument, Buffer):
            is_counting = argument.memory is COUNTING
            words.append(argument.offset if is_counting else argument)
            shape, strides = argument.shape, argument.strides
            if not self.specialise:
                # Strides of 0 and 1 decide how a vector is loaded, so they are always known.
                words += [*shape, *[stride for stride in strides if stride not in (0, 1)]]
                shape = (_RUN_TIME,) * len(shape)
                strides = tuple([int(stride) if stride in (0, 1) else _RUN_TIME for stride in strides])
            return _BufferForm(argument.dtype, is_counting, shape, strides)
        if isinstance(argument, tuple | list):
            return _like(argument, [self._describe(item, words) for item in argument])
        if not self.specialise and (type(argument) is int or (type(argument) is Varying and argument.__class__ is int)):
            words.append(argument)
            return _RUN_TIME
        return fixed(argument) if self.has_varying_sizes else argument


def _like(sequence: Any, items: Any) -> tuple[Any, ...]:
    return getattr(sequence, "_make", tuple)(items)


@functools.lru_cache(maxsize=2048)
def _generate(emit: Callable[..., None], forms: tuple[Any, ...], target: Target) -> tuple[bytes, list[int]]:
    task = Task(target)
    emit(task, *task.bind(forms))
    return compact(task.source()), [origin for origin in task.written if isinstance(origin, int)]
