"""The processor's floating-point mode, of which each thread has its own.

Flushing is switched on around each piece of Tenon's work, in whichever thread does it, and pool workers copy the mode
of the thread that they work for. So one setting reaches every thread, and Python's own floats are left alone.
"""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable
from typing import Any

from tenon.codegen.jit import shared_library
from tenon.codegen.language import Kernel
from tenon.codegen.target import current_target
from tenon.codegen.values import I32, I64, Type, Value

_FLUSHING_BITS = {"x86_64": 1 << 15 | 1 << 6, "aarch64": 1 << 24}  # x86 has one for results and one for operands.
_X86_FLAGS = 64  # Below this, the register notes what has happened rather than what to do.

are_flushed = False


def flushing(function: Callable[..., Any], *arguments: Any) -> Any:
    """Return `function(*arguments)`, during which this thread takes subnormal numbers for zero."""
    read, write, bits = _register()
    before = read()
    try:
        write(before | bits)
        return function(*arguments)
    finally:
        write(before)


def read_mode(k: Kernel) -> Value:
    """Emit a read of the thread's mode."""
    if k.target.architecture != "x86_64":
        return k.call("llvm.aarch64.get.fpcr", Type(I64))
    slot = k.variable(k.constant(0, Type(I32)))
    k.call("llvm.x86.sse.stmxcsr", None, slot.address)
    return slot.value.to(I64) // _X86_FLAGS * _X86_FLAGS


def write_mode(k: Kernel, mode: Value) -> None:
    """Emit a change of the thread's mode."""
    if k.target.architecture == "x86_64":
        k.call("llvm.x86.sse.ldmxcsr", None, k.variable(mode.to(I32)).address)
    else:
        k.call("llvm.aarch64.set.fpcr", None, mode)


@functools.cache
def _register() -> tuple[Callable[[], int], Callable[[int], int], int]:
    target, word = current_target(), ctypes.c_int64
    reader, writer = Kernel(target, 0), Kernel(target, 1)
    reader.finish(read_mode(reader))
    write_mode(writer, writer.parameters[0])
    read, write = shared_library(target).load([reader.source(), writer.source()])
    return ctypes.PYFUNCTYPE(word)(read), ctypes.PYFUNCTYPE(word, word)(write), _FLUSHING_BITS[target.architecture]
