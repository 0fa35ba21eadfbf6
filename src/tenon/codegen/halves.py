"""The 16-bit floats, which exist only in memory: a load widens them to float32, and a store rounds to the nearest.

bfloat16 is rounded in integers even where an instruction exists, since x86's flushes subnormal numbers to zero.
"""

from __future__ import annotations

from typing import Any

import ml_dtypes
import numpy as np

from tenon.codegen.target import Target
from tenon.codegen.values import F32, U32, Type, Value, intrinsic, least, select

F16, BF16, U16 = map(np.dtype, ("f2", ml_dtypes.bfloat16, "u2"))
HALVES = (F16, BF16)

PAIR = U32
"""Two bfloat16 in one word, the first in its low half. A product treats neighbours in depth as one element."""


class _Widened(Value):
    """A float32 that remembers the 16 bits that it came from, so that storing it again costs nothing."""

    __slots__ = ("bits", "source")

    def __init__(self, value: Value, bits: Value, source: np.dtype[Any]) -> None:
        super().__init__(value.kernel, value.type, value.name)
        self.bits, self.source = bits, source


def computed(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Return the dtype that registers hold elements of `dtype` in."""
    return F32 if dtype in HALVES else dtype


def widen(bits: Value, dtype: np.dtype[Any]) -> Value:
    """Return, as float32, the 16-bit floats of `dtype` that have these `bits`."""
    if dtype == BF16:
        value = (bits.to(U32) << 16).bits_as(F32)
    elif _converts_float16(bits.kernel.target):
        k, half, single = bits.kernel, _llvm_half(bits.lanes), Type(F32, bits.lanes)
        value = k.value(single, f"fpext {half} {k.result(f'bitcast {bits} to {half}')} to {single}")
    else:
        value = _widen_float16(bits.to(U32))
    return _Widened(value, bits, dtype)


def narrow(value: Value, dtype: np.dtype[Any], is_exact: bool = False) -> Value:
    """Return the bits of the nearest numbers in `dtype`, with ties to even. `is_exact` says that `value` is one."""
    if isinstance(value, _Widened) and value.source == dtype:
        return value.bits
    k, value = value.kernel, value.to(F32)
    if dtype == BF16:
        word = value.bits_as(U32)
        if not is_exact:  # A carry would turn some NaNs into zeros or infinities.
            word = select(value != value, word | 0x0040_0000, word + 0x7FFF + (word >> 16 & 1))
        return (word >> 16).to(U16)
    if _converts_float16(k.target):
        half, bits = _llvm_half(value.lanes), Type(U16, value.lanes)
        if value.lanes == 1:  # Or LLVM rounds a `copysign`'s float64 operand instead, by a function that is not linked.
            value = intrinsic("arithmetic.fence", value)
        return k.value(bits, f"bitcast {half} {k.result(f'fptrunc {value} to {half}')} to {bits}")
    return _narrow_float16(value).to(U16)


def converted(value: Value, dtype: np.dtype[Any], is_exact: bool = False) -> Value:
    """Return what storing `value` as `dtype` and loading it again would give."""
    return widen(narrow(value, dtype, is_exact), dtype) if dtype in HALVES else value.to(dtype)


def pair(first: Value, second: Value) -> Value:
    """Return the `PAIR`s of numbers that were loaded from bfloat16."""
    return first.bits_as(U32) >> 16 | second.bits_as(U32)


def multiplies_pairs(target: Target) -> bool:
    """Return whether `target` has `add_pair_products`."""
    return target.has("avx512bf16") or target.has("bf16")


def add_pair_products(a: Value, b: Value, total: Value) -> Value:
    """Return the float32 `total` plus both products of each lane's `PAIR`s. Subnormal numbers count as zero."""
    k, halves = total.kernel, f"<{2 * total.lanes} x bfloat>"
    name = "x86.avx512bf16.dpbf16ps.512" if k.target.architecture == "x86_64" else "aarch64.neon.bfdot.v4f32.v8bf16"
    # x86 can broadcast its last operand from memory, so `a` goes there.
    operands = (f"{halves} {k.result(f'bitcast {pairs} to {halves}')}" for pairs in (b, a))
    return k.call(f"llvm.{name}", total.type, total, *operands)


def _converts_float16(target: Target) -> bool:
    return target.architecture == "aarch64" or "f16c" in target.needs


def _llvm_half(lanes: int) -> str:
    return "half" if lanes == 1 else f"<{lanes} x half>"


def _widen_float16(word: Value) -> Value:
    size = (word & 0x7FFF) << 13
    finite = (size.bits_as(F32) * 2.0**112).bits_as(U32)  # Moves the exponent's bias, for subnormal numbers too.
    return (select(size < 0x7C00 << 13, finite, size | 0x7F80_0000) | (word & 0x8000) << 16).bits_as(F32)


def _narrow_float16(value: Value) -> Value:
    size = abs(value)
    word = size.bits_as(U32)
    normal = least((word - (112 << 23) + 0xFFF + (word >> 13 & 1)) >> 13, 0x7C00)
    subnormal = (size + 0.5).bits_as(U32) & 0x7FF  # The last place of 0.5 is float16's smallest number.
    bits = select(size != size, word >> 13 & 0x3FF | 0x7E00, select(size < 2.0**-14, subnormal, normal))
    return bits | value.bits_as(U32) >> 16 & 0x8000
