"""Formulas: the elementwise steps and reductions that one loop evaluates, and the code for each step."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tenon.codegen.halves import computed, converted, pair
from tenon.codegen.language import Kernel, Pointer
from tenon.codegen.values import BOOL, F32, F64, I8, I64, Index, Type, Value, intrinsic, is_constant, select, unify
from tenon.kernels import derived_math, special_math, vector_math
from tenon.kernels.buffer import Buffer
from tenon.kernels.program import Operand

INPUT, CONSTANT, FED = "input", "constant", "fed"
"""The leaves: a buffer, a number, and the value that the surrounding kernel computed (a matrix product, say)."""


class Term(NamedTuple):
    """One step of a formula: an `operation` on the terms at `arguments`."""

    operation: str
    dtype: np.dtype[Any]
    arguments: tuple[int, ...] = ()
    detail: Any = None
    """An input's position, or a constant's bytes, which unlike numbers tell the two zeros apart."""


@dataclass(frozen=True)
class Formula:
    """Terms in the order of evaluation, and the positions of those that are stored."""

    terms: tuple[Term, ...]
    results: tuple[int, ...]


class Fused(NamedTuple):
    """A formula with its buffers, all broadcast to the shape that it ranges over. Inside a kernel they are operands."""

    formula: Formula
    inputs: tuple[Any, ...]
    outputs: tuple[Any, ...]

    @staticmethod
    def storing(output: Buffer | Operand) -> Fused:
        """Return the formula that stores the fed value."""
        return Fused(Formula((Term(FED, output.dtype),), (0,)), (), (output,))

    @property
    def operands(self) -> tuple[Any, ...]:
        """The inputs and then the outputs."""
        return self.inputs + self.outputs

    def over(self, operands: Iterable[Any]) -> Fused:
        """Return the same formula over other inputs and outputs."""
        operands = tuple(operands)
        return Fused(self.formula, operands[: len(self.inputs)], operands[len(self.inputs) :])

    def map(self, view: Callable[[Buffer], Buffer]) -> Fused:
        """Return the same formula over a view of each buffer."""
        return self.over(map(view, self.operands))

    def select(self, *indices: Index) -> Fused:
        """Inside a kernel, return the same formula at `indices` along the leading axes, without those axes."""
        return self.over(x.select(*indices) for x in self.operands)

    def from_position(self, indices: Sequence[Index]) -> Fused:
        """Inside a kernel, return the same formula with its origin at `indices`, so that nearby addresses are cheap."""
        return self.over(x._replace(start=x.at(*indices)) for x in self.operands)

    def feeding(self, source: Buffer | None, reduction: str | None = None) -> Fused:
        """Return this formula with the fed value read from `source`, and perhaps reduced. None feeds it zeros."""
        if source is None:
            return self._fed_by("copy", [constant(np.zeros((), self._fed_dtype))])
        return self._fed_by(reduction or "cast", [Term(INPUT, source.dtype, (), len(self.inputs))], source)

    def adding(self, bias: Buffer) -> Fused:
        """Return this formula with `bias` added to the fed value, before that is rounded to a 16-bit float."""
        leaves = [Term(FED, computed(self._fed_dtype)), Term(INPUT, bias.dtype, (), len(self.inputs))]
        return self._fed_by("add", leaves, bias.expand(self.outputs[0].shape))

    @property
    def _fed_dtype(self) -> np.dtype[Any]:
        return next(term.dtype for term in self.formula.terms if term.operation == FED)

    def _fed_by(self, operation: str, leaves: Sequence[Term], *inputs: Buffer) -> Fused:
        """Return this formula with `operation` on new `leaves` in the place of the fed value."""
        count = len(leaves)
        fed = Term(operation, self._fed_dtype, tuple(range(count)))
        moved = (
            fed if term.operation == FED else term._replace(arguments=tuple(a + count for a in term.arguments))
            for term in self.formula.terms
        )
        formula = Formula((*leaves, *moved), tuple(result + count for result in self.formula.results))
        return Fused(formula, (*self.inputs, *inputs), self.outputs)


def constant(number: np.ndarray) -> Term:
    """Return the term for a 0-dim array."""
    return Term(CONSTANT, number.dtype, (), number.tobytes())


class Evaluation:
    """Emits a formula's terms at one position: for `lanes` neighbours along the operands' axis `along`.

    A term of 16-bit floats is computed in float32 and then rounded, so fusing steps changes none of their results.
    """

    def __init__(
        self, k: Kernel, fused: Fused, indices: Sequence[Index], along: int, lanes: int, count: Index | None
    ) -> None:
        self._k, self._fused, self._indices = k, fused, indices
        self._along, self._lanes, self._count = along, lanes, count
        self.values: dict[int, Value] = {}
        """The terms that are already in registers, by position."""
        self.fed: Value | None = None

    def value(self, position: int) -> Value:
        """Return the term at `position`, emitting whatever it needs."""
        if position not in self.values:
            term = self._fused.formula.terms[position]
            if term.operation == INPUT:
                value = self.load(self._fused.inputs[term.detail])
            elif term.operation == CONSTANT:
                value = self._k.constant(np.frombuffer(term.detail, term.dtype)[0].item(), Type(computed(term.dtype)))
            elif term.operation == FED:
                assert self.fed is not None
                value = converted(self.fed, term.dtype)
            else:
                value = _OPERATIONS[term.operation].emit(*map(self.value, term.arguments))
                value = converted(value, term.dtype, is_exact=term.operation in _EXACT)
            self.values[position] = value
        return self.values[position]

    def load(self, operand: Operand) -> Value:
        """Return the operand's elements at this position."""
        start, stride = operand.at(*self._indices), operand.strides[self._along]
        if isinstance(start, Pointer):
            return start.load(self._lanes, self._count, stride)
        return self._k.index(start + self._k.vector(range(self._lanes), I64) * stride)

    def store(self, outputs: Iterable[int]) -> None:
        """Store these outputs. All are computed before any is stored, since one may overwrite an input."""
        values = [(self._fused.outputs[n], self.value(self._fused.formula.results[n])) for n in outputs]
        for operand, value in values:
            stride = operand.strides[self._along]
            value = value[0] if is_constant(stride, 0) else value.broadcast(self._lanes)
            operand.at(*self._indices).store(value, self._count, stride)


def feed(k: Kernel, epilogue: Fused, value: Value, indices: Sequence[Index], count: Index | None) -> None:
    """Emit `epilogue` on `value`, whose lanes lie along the last axis from `indices`."""
    evaluation = Evaluation(k, epilogue, indices, -1, value.lanes, count)
    evaluation.fed = value
    evaluation.store(range(len(epilogue.outputs)))


def has_code(operation: str, dtypes: Iterable[np.dtype[Any]]) -> bool:
    """Return whether a formula can hold `operation`, with its inputs and result in `dtypes`."""
    entry = _OPERATIONS.get(operation) or REDUCTIONS.get(operation)
    return entry is not None and all(entry.accepts(computed(dtype)) for dtype in dtypes)


def is_kernel_dtype(dtype: np.dtype[Any]) -> bool:
    """Return whether kernels compute in `dtype`. They widen the 16-bit floats, and have no complex numbers."""
    return dtype.kind in "biu" or dtype in (F32, F64)


def is_loadable(dtype: np.dtype[Any]) -> bool:
    """Return whether kernels can load and store numbers of `dtype`."""
    return is_kernel_dtype(computed(dtype))


def is_costly(operation: str) -> bool:
    """Return whether `operation` takes more than an instruction or two."""
    return operation in _COSTLY


class _Operation(NamedTuple):
    emit: Callable[..., Value]
    kinds: str = "biuf"
    has_float64: bool = True

    def accepts(self, dtype: np.dtype[Any]) -> bool:
        return is_kernel_dtype(dtype) and dtype.kind in self.kinds and (self.has_float64 or dtype != F64)


def _add(x: Value, y: Value) -> Value:
    return x | y if x.dtype == BOOL else x + y


def _maximum(x: Value, y: Value) -> Value:
    return select((x > y) | (x != x) if x.dtype.kind == "f" else x > y, x, y)


def _minimum(x: Value, y: Value) -> Value:
    return select((x < y) | (x != x) if x.dtype.kind == "f" else x < y, x, y)


def _shift(x: Value, amount: Value, shift: Callable[[Value, Value], Value]) -> Value:
    """LLVM leaves a shift by the width or more undefined, so make it two shifts that empty the word."""
    x, amount = unify(x, amount)
    widest = x.type.bits - 1
    is_within = (amount >= 0) & (amount <= widest)
    shifted = shift(x, select(is_within, amount, widest))
    return select(is_within, shifted, shift(shifted, *unify(1, x)[:1]))


def _call(name: str) -> _Operation:
    return _Operation(lambda *operands: intrinsic(name, *operands), "f")


_ELEMENTARY = "exp expm1 log log1p tanh sigmoid erf sin cos"
_DERIVED = "exp2 log2 log10 fmod remainder floor_divide hypot tan asin acos atan atan2 sinh cosh asinh acosh atanh erfc"

_COSTLY = {
    **{name: _Operation(getattr(vector_math, name), "f") for name in _ELEMENTARY.split()},
    **{name: _Operation(getattr(derived_math, name), "f") for name in _DERIVED.split()},
    "power": _Operation(derived_math.pow, "f"),
    "lgamma": _Operation(special_math.lgamma, "f"),
    **{name: _Operation(getattr(special_math, name), "f", False) for name in ("digamma", "trigamma", "erfinv")},
    "div": _Operation(operator.truediv, "f"),
    "sqrt": _call("sqrt"),
}

_OPERATIONS = {
    **_COSTLY,
    **{name: _Operation(getattr(operator, name)) for name in ("neg", "sub", "mul", "abs", "xor")},
    **{name: _Operation(getattr(operator, name)) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    **{name: _call(name) for name in ("floor", "ceil", "trunc", "copysign")},
    "signbit": _Operation(lambda x: intrinsic("copysign", 1.0, x) < 0.0),
    "square": _Operation(lambda x: x * x),
    "round": _call("rint"),
    "copy": _Operation(lambda x: x),
    "cast": _Operation(lambda x: x),  # Every result is converted to its term's dtype.
    "add": _Operation(_add),
    "maximum": _Operation(_maximum),
    "minimum": _Operation(_minimum),
    "relu": _Operation(lambda x: select(x < 0, 0, x)),
    "sign": _Operation(lambda x: (x > 0).to(I8) - (x < 0).to(I8)),
    "where": _Operation(select),
    "not": _Operation(operator.invert),
    "and": _Operation(operator.and_),
    "or": _Operation(operator.or_),
    "shift_left": _Operation(lambda x, y: _shift(x, y, operator.lshift)),
    "shift_right": _Operation(lambda x, y: _shift(x, y, operator.rshift)),
    "pair": _Operation(pair),
}

_EXACT = {"copy", "where", "neg", "abs", "relu", "maximum", "minimum"}
"""The operations whose results need no rounding."""

REDUCTIONS = {
    "sum": _Operation(_add),
    "prod": _Operation(operator.mul),
    "max": _Operation(_maximum),
    "min": _Operation(_minimum),
}


def identity(term: Term) -> Any:
    """Return the number that leaves the reduction `term` unchanged."""
    if term.operation in ("sum", "prod"):
        return int(term.operation == "prod")
    if term.dtype.kind in "iu":
        return getattr(np.iinfo(term.dtype), "min" if term.operation == "max" else "max")
    bounds = (False, True) if term.dtype == BOOL else (-np.inf, np.inf)
    return bounds[term.operation == "min"]
