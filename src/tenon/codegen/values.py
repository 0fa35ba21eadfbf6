"""The kernel language's numbers: scalars and vectors whose Python operators emit instructions.

A Python number mixes freely with a `Value` and takes its type; a scalar mixes with a vector and is broadcast. Sizes
that are known are plain ints, so Python itself folds them.
"""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

if TYPE_CHECKING:
    from tenon.codegen.language import Kernel

BOOL, I8, I32, I64, U32, U64, F32, F64 = map(np.dtype, ("?", "i1", "i4", "i8", "u4", "u8", "f4", "f8"))

Index: TypeAlias = Any
"""A size or position: an `int` if it is known while generating, and otherwise an int64 `Value`."""


class Type(NamedTuple):
    """A scalar, or a vector of `lanes` scalars."""

    dtype: np.dtype[Any]
    lanes: int = 1

    @property
    def bits(self) -> int:
        """The width of one lane in a register."""
        return 1 if self.dtype.kind == "b" else 8 * self.dtype.itemsize

    @property
    def suffix(self) -> str:
        """How an intrinsic's name spells this type."""
        scalar = f"{'f' if self.dtype.kind == 'f' else 'i'}{self.bits}"
        return scalar if self.lanes == 1 else f"v{self.lanes}{scalar}"

    def __str__(self) -> str:
        scalar = {32: "float", 64: "double"}[self.bits] if self.dtype.kind == "f" else f"i{self.bits}"
        return scalar if self.lanes == 1 else f"<{self.lanes} x {scalar}>"

    def literal(self, number: Any) -> str:
        """Return `number` as LLVM spells one lane of this type."""
        if self.dtype.kind == "f":
            return "0x" + struct.pack(">d", self.dtype.type(number)).hex()
        half = 1 << self.bits - 1
        return str(int(number) if self.bits == 1 else (int(number) + half) % (2 * half) - half)


def _arithmetic(floating: str, signed: str, unsigned: str = "", neutral: int | None = None) -> tuple[Any, Any]:
    def forward(self: Value, other: Any) -> Any:
        kind = self.dtype.kind
        if kind != "f" and type(other) is int:
            if other == neutral:
                return self
            if (signed, other) in (("mul", 0), ("urem", 1)):
                return 0
        x, y = unify(self, other)
        opcode = floating if kind == "f" else unsigned if unsigned and kind != "i" else signed
        return self.kernel.value(x.type, f"{opcode} {x}, {y.name}")

    def reflected(self: Value, other: Any) -> Any:
        return forward(self, other) if signed in ("add", "mul", "and", "or", "xor") else forward(*unify(other, self))

    return forward, reflected


def _comparison(floating: str, integer: str) -> Any:
    def compare(self: Value, other: Any) -> Value:
        x, y = unify(self, other)
        sign = "" if integer in ("eq", "ne") else "s" if x.dtype.kind == "i" else "u"
        test = f"fcmp {floating}" if x.dtype.kind == "f" else f"icmp {sign}{integer}"
        return self.kernel.value(Type(BOOL, x.lanes), f"{test} {x}, {y.name}")

    return compare


class Value:
    """A scalar or vector that exists when the kernel runs. `//` and `%` are for sizes, which are never negative."""

    __slots__ = ("kernel", "name", "type")

    def __init__(self, kernel: Kernel, type: Type, name: str) -> None:
        self.kernel, self.type, self.name = kernel, type, name

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def __bool__(self) -> bool:
        raise TypeError("a run-time value cannot steer Python; use Kernel.when or select")

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of each lane."""
        return self.type.dtype

    @property
    def lanes(self) -> int:
        """The number of lanes: 1 for a scalar."""
        return self.type.lanes

    __add__, __radd__ = _arithmetic("fadd", "add", neutral=0)
    __sub__, __rsub__ = _arithmetic("fsub", "sub", neutral=0)
    __mul__, __rmul__ = _arithmetic("fmul", "mul", neutral=1)
    __truediv__, __rtruediv__ = _arithmetic("fdiv", "")
    __floordiv__, __rfloordiv__ = _arithmetic("", "udiv", neutral=1)
    __mod__, __rmod__ = _arithmetic("", "urem")
    __and__, __rand__ = _arithmetic("", "and")
    __or__, __ror__ = _arithmetic("", "or")
    __xor__, __rxor__ = _arithmetic("", "xor")
    __lshift__, __rlshift__ = _arithmetic("", "shl")
    __rshift__, __rrshift__ = _arithmetic("", "ashr", "lshr")
    __eq__, __ne__ = _comparison("oeq", "eq"), _comparison("une", "ne")
    __lt__, __le__ = _comparison("olt", "lt"), _comparison("ole", "le")
    __gt__, __ge__ = _comparison("ogt", "gt"), _comparison("oge", "ge")

    def __neg__(self) -> Value:
        return self.kernel.value(self.type, f"fneg {self}") if self.dtype.kind == "f" else 0 - self

    def __invert__(self) -> Value:
        return self ^ (True if self.dtype.kind == "b" else -1)

    def __abs__(self) -> Value:
        return intrinsic("fabs", self) if self.dtype.kind == "f" else select(self < 0, -self, self)

    def __getitem__(self, lane: Index) -> Value:
        if self.lanes == 1:
            return self
        return self.kernel.value(Type(self.dtype), f"extractelement {self}, {self.kernel.index(lane)}")

    def with_lane(self, lane: Index, value: Value) -> Value:
        """Return this vector with `value` in one lane."""
        if self.lanes == 1:
            return value
        return self.kernel.value(self.type, f"insertelement {self}, {value}, {self.kernel.index(lane)}")

    def broadcast(self, lanes: int) -> Value:
        """Return this scalar in every one of `lanes`. A vector of that width is returned as it is."""
        if self.lanes == lanes:
            return self
        wide = Type(self.dtype, lanes)
        first = Value(self.kernel, wide, "poison").with_lane(0, self)
        return self.kernel.value(wide, f"shufflevector {first}, {wide} poison, <{lanes} x i32> zeroinitializer")

    def shuffle(self, other: Value, picks: Sequence[int]) -> Value:
        """Return the lanes at `picks`, counted through this vector and then `other`."""
        if len(picks) == 1:
            return self[picks[0]] if picks[0] < self.lanes else other[picks[0] - self.lanes]
        order = self.kernel.vector(picks, I32)
        return self.kernel.value(Type(self.dtype, len(picks)), f"shufflevector {self}, {other}, {order}")

    def to(self, dtype: np.dtype[Any]) -> Value:
        """Return the same number in `dtype`. A float that no integer holds gives an arbitrary one."""
        old, new = self.type, Type(dtype, self.lanes)
        if dtype == self.dtype:
            return self
        if dtype.kind == "b":
            return self != 0
        if self.dtype.kind == "f" and dtype.kind == "f":
            opcode = "fpext" if new.bits > old.bits else "fptrunc"
        elif self.dtype.kind == "f":
            if dtype not in (I32, I64, U64):
                return self.to(I64).to(dtype)  # So that -1.0 wraps to 255 as a uint8.
            whole = self.kernel.value(new, f"fpto{'u' if dtype == U64 else 's'}i {self} to {new}")
            return self.kernel.value(new, f"freeze {whole}")
        elif dtype.kind == "f":
            opcode = "sitofp" if self.dtype.kind == "i" else "uitofp"
        elif new.bits == old.bits:
            return Value(self.kernel, new, self.name)
        else:
            opcode = "trunc" if new.bits < old.bits else "sext" if self.dtype.kind == "i" else "zext"
        return self.kernel.value(new, f"{opcode} {self} to {new}")

    def bits_as(self, dtype: np.dtype[Any]) -> Value:
        """Return the same bits, read as `dtype`."""
        new = Type(dtype, self.lanes)
        return self.kernel.value(new, f"bitcast {self} to {new}")


def unify(*operands: Any) -> list[Value]:
    """Return values and Python numbers as values of one type."""
    widest = max((operand for operand in operands if isinstance(operand, Value)), key=lambda value: value.lanes)
    return [
        operand.broadcast(widest.lanes) if isinstance(operand, Value) else widest.kernel.constant(operand, widest.type)
        for operand in operands
    ]


def intrinsic(name: str, *operands: Any) -> Value:
    """Call the LLVM intrinsic `name`, whose operands and result have one type."""
    values = unify(*operands)
    return values[0].kernel.call(f"llvm.{name}.{values[0].type.suffix}", values[0].type, *values)


def multiply_add(a: Any, b: Any, c: Any) -> Value:
    """Return `a * b + c`, rounded once where the target can."""
    return intrinsic("fmuladd", a, b, c)


def select(condition: Value | bool, x: Any, y: Any) -> Any:
    """Return `x` in the lanes where `condition` holds, and `y` in the others."""
    if not isinstance(condition, Value):
        return x if condition else y
    x, y = unify(x if isinstance(y, Value) else condition.kernel.index(x), y)
    lanes = max(condition.lanes, x.lanes)
    x, y = x.broadcast(lanes), y.broadcast(lanes)
    return condition.kernel.value(x.type, f"select {condition}, {x}, {y}")


def least(x: Any, y: Any) -> Any:
    """Return the smaller, or `y` if either is NaN."""
    return select(x < y, x, y)


def greatest(x: Any, y: Any) -> Any:
    """Return the larger, or `y` if either is NaN."""
    return select(x > y, x, y)


def ceil_div(size: Index, step: Index) -> Index:
    """Return how many steps cover `size`."""
    return (size + (step - 1)) // step


def is_constant(index: Index, value: int) -> bool:
    """Return whether `index` is known to be `value` while generating."""
    return isinstance(index, int) and index == value
