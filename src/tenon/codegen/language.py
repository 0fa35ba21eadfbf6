"""The kernel language: functions, control flow and memory, emitted as LLVM source.

Python's `for` and `if` run while a kernel is generated, so they unroll and specialise. `with k.loop(...)` and
`with k.when(...)` are a loop and a branch in the machine code.
"""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from tenon.codegen.halves import HALVES, U16, computed, narrow, widen
from tenon.codegen.target import Target
from tenon.codegen.values import BOOL, I8, I32, I64, Index, Type, Value, is_constant, least


class Kernel:
    """One function under construction. It takes `arity` machine words and returns one."""

    def __init__(self, target: Target, arity: int) -> None:
        self.target = target
        self.parameters = [Value(self, Type(I64), f"%p{position}") for position in range(arity)]
        self.written: set[object] = set()
        """The `origin` of each pointer that was stored through."""
        self._declarations: dict[str, str] = {}
        self._stack: list[str] = []
        self._lines: list[str] = []
        self._numbers = itertools.count()
        self._source: str | None = None

    def source(self) -> str:
        """Finish the function, which is named `@entry`, and return it. Falling off its end returns 0."""
        if self._source is None:
            header = f"define i64 @entry({', '.join(map(str, self.parameters))}) nounwind {{"
            lines = [*self._declarations.values(), header, *self._stack, *self._lines, "ret i64 0", "}"]
            self._source = "\n".join(lines)
            del self._stack, self._lines  # Values refer back to their kernel, so these would await the cycle collector.
        return self._source

    def lanes(self, dtype: np.dtype[Any]) -> int:
        """Return how many elements of `dtype` one register holds."""
        return self.target.vector_bytes // computed(dtype).itemsize

    def emit(self, instruction: str) -> None:
        """Append an instruction that has no result."""
        self._lines.append(instruction)

    def result(self, instruction: str) -> str:
        """Append an instruction, and return the name of its result."""
        name = f"%v{next(self._numbers)}"
        self._lines.append(f"{name} = {instruction}")
        return name

    def value(self, type: Type, instruction: str) -> Value:
        """Append an instruction whose result is of `type`."""
        return Value(self, type, self.result(instruction))

    def constant(self, number: Any, type: Type) -> Value:
        """Return `number` in every lane of `type`."""
        text = type.literal(number)
        return Value(self, type, text if type.lanes == 1 else f"splat ({Type(type.dtype)} {text})")

    def vector(self, numbers: Sequence[Any], dtype: np.dtype[Any]) -> Value:
        """Return a constant with one of `numbers` in each lane."""
        lanes = [self.constant(number, Type(dtype)) for number in numbers]
        return lanes[0] if len(lanes) == 1 else Value(self, Type(dtype, len(lanes)), f"<{', '.join(map(str, lanes))}>")

    def index(self, index: Index) -> Value:
        """Return `index` as a value, even if it is known."""
        return index if isinstance(index, Value) else self.constant(index, Type(I64))

    def first_lanes(self, count: Index, lanes: int) -> Value:
        """Return a mask of the first `count` of `lanes`."""
        if isinstance(count, int):
            return self.vector([lane < count for lane in range(lanes)], BOOL)
        return self.vector(range(lanes), I32) < count.to(I32)

    def call(self, name: str, returns: Type | None, *arguments: object) -> Any:
        """Call an intrinsic or a function of the C library."""
        types = ", ".join(
            str(argument.type if isinstance(argument, Value) else argument).split(" %")[0] for argument in arguments
        )
        self._declarations[name] = f"declare {returns or 'void'} @{name}({types})"
        instruction = f"call {returns or 'void'} @{name}({', '.join(map(str, arguments))})"
        return self.emit(instruction) if returns is None else self.value(returns, instruction)

    def call_address(self, address: Value, *arguments: Index) -> Value:
        """Call another function of this language."""
        words = ", ".join(str(self.index(argument)) for argument in arguments)
        return self.value(Type(I64), f"call i64 {self.pointer(address, I8).name}({words})")

    def vacate_registers(self) -> None:
        """Let no vector stay in a register across this point.

        LLVM hoists constants out of outer loops, and may then spill the sums of an inner loop to make room for them.
        """
        prefix = "xmm" if self.target.architecture == "x86_64" else "v"
        clobbered = ",".join(f"~{{{prefix}{number}}}" for number in range(self.target.registers))
        self.emit(f'call void asm sideeffect "", "{clobbered}"()')

    def keep_order(self) -> None:
        """Let no load move up past this point. In an unrolled loop, LLVM would start more than the registers hold."""
        self.emit('call void asm sideeffect "", "~{memory}"()')

    def finish(self, result: Index) -> None:
        """Return `result` from the function."""
        self.emit(f"ret {self.index(result)}")
        self.emit(f"{self._label()}:")

    def pointer(self, address: Value, dtype: np.dtype[Any], origin: object = None) -> Pointer:
        """Return a pointer to the elements of `dtype` at `address`."""
        return Pointer(self, self.result(f"inttoptr {address} to ptr"), dtype, origin)

    def variable(self, initial: Index) -> Variable:
        """Return a variable, to carry a value around a loop or out of a branch."""
        initial = self.index(initial)
        name = f"%v{next(self._numbers)}"
        self._stack.append(f"{name} = alloca {initial.type}")
        return Variable(name, initial)

    @contextlib.contextmanager
    def when(self, condition: Value | bool) -> Iterator[None]:
        """Run the block only if `condition` holds."""
        if condition is True:
            yield
            return
        body, after = self._label(), self._label()
        self.emit(f"br {condition if isinstance(condition, Value) else 'i1 0'}, label %{body}, label %{after}\n{body}:")
        yield
        self.emit(f"br label %{after}\n{after}:")

    @contextlib.contextmanager
    def forever(self) -> Iterator[Callable[[Value], None]]:
        """Repeat the block. It receives a function that leaves the loop if its argument holds."""
        head, after = self._label(), self._label()

        def leave_if(condition: Value) -> None:
            onward = self._label()
            self.emit(f"br {condition}, label %{after}, label %{onward}\n{onward}:")

        self.emit(f"br label %{head}\n{head}:")
        yield leave_if
        self.emit(f"br label %{head}\n{after}:")

    @contextlib.contextmanager
    def loop(self, stop: Index, start: Index = 0, step: Index = 1) -> Iterator[Index]:
        """Run the block for each position of `range(start, stop, step)`."""
        if all(isinstance(bound, int) for bound in (start, stop, step)) and start < stop <= start + step:
            yield start
            return
        counter, body, after = self.variable(start), self._label(), self._label()
        with self.when(start < stop):
            self.emit(f"br label %{body}\n{body}:")
            position = counter.value
            yield position
            counter.value = following = self.value(Type(I64), f"add nsw {position}, {self.index(step).name}")
            self.emit(f"br {following < stop}, label %{body}, label %{after}\n{after}:")

    def spans(self, size: Index, width: int, is_even: bool = False) -> Iterator[tuple[Index, Index | None]]:
        """Cover `size` in steps of `width`: a loop over the whole steps, and then the remainder.

        The body of a Python `for` over this is generated for each, with a start and a count, which is None for a whole
        step. `is_even` promises that there is no remainder.
        """
        remainder = 0 if is_even else size % width
        whole = size - remainder
        if not is_constant(whole, 0):
            with self.loop(whole, step=width) as start:
                yield start, None
        if not is_constant(remainder, 0):
            with self.when(remainder > 0):
                yield whole, remainder

    def _label(self) -> str:
        return f"b{next(self._numbers)}"


def part(size: Index, length: Index, number: Index) -> tuple[Index, Index]:
    """Return the start and the length of piece `number`, when `size` is cut into pieces of `length`."""
    if isinstance(size, int) and isinstance(length, int) and size <= length:
        return 0, size
    start = number * length
    return start, length if is_constant(size % length, 0) else least(size - start, length)


class Variable:
    """A place for a value that changes."""

    def __init__(self, name: str, initial: Value) -> None:
        self._name, self._kernel, self._type = name, initial.kernel, initial.type
        self.value = initial

    @property
    def address(self) -> Pointer:
        """Its place on the stack."""
        return Pointer(self._kernel, self._name, self._type.dtype)

    @property
    def value(self) -> Value:
        """The value as last assigned."""
        return self._kernel.value(self._type, f"load {self._type}, ptr {self._name}")

    @value.setter
    def value(self, value: Index) -> None:
        self._kernel.emit(f"store {self._kernel.index(value).broadcast(self._type.lanes)}, ptr {self._name}")


class Pointer:
    """The address of an element. Where an access takes a `count`, only that many lanes touch memory.

    Its `dtype` is that of the values that it loads: float32, if memory holds 16-bit floats.
    """

    def __init__(self, kernel: Kernel, name: str, dtype: np.dtype[Any], origin: object = None) -> None:
        self.kernel, self.name, self.dtype, self.origin = kernel, name, computed(dtype), origin
        self._element, self._stored = dtype, I8 if dtype == BOOL else U16 if dtype in HALVES else dtype

    def __str__(self) -> str:
        return f"ptr {self.name}"

    def __add__(self, elements: Index) -> Pointer:
        if is_constant(elements, 0):
            return self
        name = self.kernel.result(f"getelementptr {Type(self._stored)}, {self}, {self.kernel.index(elements)}")
        return Pointer(self.kernel, name, self._element, self.origin)

    def __getitem__(self, element: Index) -> Value:
        return (self + element).load()

    def __setitem__(self, element: Index, value: Index) -> None:
        (self + element).store(self.kernel.index(value))

    def load(self, lanes: int = 1, count: Index | None = None, stride: Index = 1) -> Value:
        """Read `lanes` elements, `stride` apart, with zeros past `count`. A stride of 0 gives a scalar."""
        k, type = self.kernel, Type(self._stored, 1 if is_constant(stride, 0) else lanes)
        if type.lanes == 1 or (count is None and is_constant(stride, 1)):
            return self._loaded(k.value(type, f"load {type}, {self}, align {self._stored.itemsize}"))
        mask, zeros = k.first_lanes(lanes if count is None else count, lanes), k.constant(0, type)
        if is_constant(stride, 1):
            return self._loaded(k.call(f"llvm.masked.load.{type.suffix}.p0", type, self, mask, zeros))
        name = f"llvm.masked.gather.{type.suffix}.v{lanes}p0"
        return self._loaded(k.call(name, type, self._spread(lanes, stride), mask, zeros))

    def gather(self, offsets: Value, mask: Value) -> Value:
        """Read the elements at a vector of `offsets`, with zeros in the lanes that `mask` leaves out."""
        k, type = self.kernel, Type(self._stored, offsets.lanes)
        places = f"<{type.lanes} x ptr> {k.result(f'getelementptr {Type(self._stored)}, {self}, {offsets}')}"
        name = f"llvm.masked.gather.{type.suffix}.v{type.lanes}p0"
        return self._loaded(k.call(name, type, places, mask, k.constant(0, type)))

    def store(self, value: Value, count: Index | None = None, stride: Index = 1) -> None:
        """Write the lanes of `value`, `stride` apart."""
        if self._element in HALVES:
            Pointer(self.kernel, self.name, U16, self.origin).store(narrow(value, self._element), count, stride)
            return
        k, value, lanes = self.kernel, value.to(self._stored), value.lanes
        k.written.add(self.origin)
        if lanes == 1 or (count is None and is_constant(stride, 1)):
            k.emit(f"store {value}, {self}, align {self.dtype.itemsize}")
            return
        if isinstance(count, int) and is_constant(stride, 1) and self.dtype.kind != "f":
            # LLVM 22 drops the narrowing of an integer that is stored under a constant mask with one lane set.
            done = 0
            for width in (1 << bit for bit in reversed(range(lanes.bit_length())) if max(count, 0) >> bit & 1):
                (self + done).store(value.shuffle(value, range(done, done + width)))
                done += width
            return
        mask = k.first_lanes(lanes if count is None else count, lanes)
        if is_constant(stride, 1):
            k.call(f"llvm.masked.store.{value.type.suffix}.p0", None, value, self, mask)
        else:
            k.call(
                f"llvm.masked.scatter.{value.type.suffix}.v{lanes}p0", None, value, self._spread(lanes, stride), mask
            )

    def prefetch(self) -> None:
        """Start to bring this address into the second-level cache. It need not be valid."""
        read, second_level, data = (self.kernel.constant(flag, Type(I32)) for flag in (0, 2, 1))
        self.kernel.call("llvm.prefetch.p0", None, self, read, second_level, data)

    def atomic_load(self) -> Value:
        """Read a word that other threads write."""
        return self.kernel.value(Type(I64), f"load atomic i64, {self} seq_cst, align 8")

    def atomic_store(self, word: Index) -> None:
        """Write a word, and with it publish all earlier writes."""
        self.kernel.emit(f"store atomic {self.kernel.index(word)}, {self} release, align 8")

    def atomic_add(self, amount: Index) -> None:
        """Add to a word that other threads change."""
        self.kernel.result(f"atomicrmw add {self}, {self.kernel.index(amount)} seq_cst")

    def atomic_replace(self, old: Index, new: Index) -> Value:
        """Write `new` if the word is still `old`, and return whether it was."""
        k = self.kernel
        pair = k.result(f"cmpxchg {self}, {k.index(old)}, {k.index(new)} seq_cst seq_cst")
        return k.value(Type(BOOL), f"extractvalue {{i64, i1}} {pair}, 1")

    def _loaded(self, stored: Value) -> Value:
        return widen(stored, self._element) if self._element in HALVES else stored.to(self.dtype)

    def _spread(self, lanes: int, stride: Index) -> str:
        offsets = self.kernel.vector(range(lanes), I64) * stride
        return f"<{lanes} x ptr> {self.kernel.result(f'getelementptr {Type(self._stored)}, {self}, {offsets}')}"
