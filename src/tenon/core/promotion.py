"""Finds the dtype of an operation on tensors and Python numbers, and turns the numbers into tensors."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np

from tenon.algebra.varying import Varying
from tenon.core.dims import Symbolic
from tenon.core.dispatch import run_quietly
from tenon.core.dtypes import DType, Kind, complex_of, default_of, promote_types
from tenon.core.errors import ArgumentTypeError, OperationError
from tenon.core.spec import Spec
from tenon.core.state import Placeholder
from tenon.core.storage import LITERALS
from tenon.core.tensor import Tensor, wrap

Number: TypeAlias = bool | int | float | complex
Operand: TypeAlias = Tensor | Number

_KINDS: dict[Any, Kind] = {bool: Kind.BOOL, int: Kind.INTEGER, float: Kind.FLOAT, complex: Kind.COMPLEX}
_KINDS[Symbolic] = Kind.INTEGER
_NUMPY_KINDS = {"b": Kind.BOOL, "i": Kind.INTEGER, "u": Kind.INTEGER, "f": Kind.FLOAT, "c": Kind.COMPLEX}
_MAX_LITERALS = 4096
_literals: dict[tuple[Any, DType], Tensor] = {}


class LateFloat:
    """A float whose value a compiled function reads on each call. It promotes as a Python float does."""

    def as_tensor(self, dtype: DType) -> Tensor:
        """Return the value as a 0-dim tensor."""
        raise NotImplementedError


class SizeLiteral(Placeholder):
    """The data of a 0-dim tensor that holds a symbolic size, or a number that varies with a size."""

    def __init__(self, size: Any) -> None:
        super().__init__()
        self.size = size


def kind_of(number: object) -> Kind | None:
    """Return the kind of a Python or NumPy number, or None for anything else."""
    kind = _KINDS.get(type(number))
    if kind is not None:
        return kind
    if isinstance(number, np.generic):
        return _NUMPY_KINDS.get(number.dtype.kind)
    return next((kind for python_type, kind in _KINDS.items() if isinstance(number, python_type)), None)


def result_type(*operands: Operand) -> DType:
    """Return the dtype of an elementwise operation on `operands`.

    A 0-dim tensor changes the dtype of larger ones only if it is of a higher kind, and a number changes a tensor's
    only then too.
    """
    if len(operands) == 2 and type(x := operands[0]) is Tensor:  # Most calls, in a fifth of the time.
        y, dtype = operands[1], x._spec.dtype
        is_weaker = type(y) in _KINDS and _KINDS[type(y)] <= dtype._kind
        if is_weaker or (type(y) is Tensor and y._spec.dtype is dtype):
            return dtype
    tiers: list[DType | None] = [None, None, None]
    for operand in operands:
        if isinstance(operand, Tensor):
            tier, dtype = (0 if operand._spec.shape else 1), operand._spec.dtype
        elif (kind := kind_of(operand)) is not None:
            tier, dtype = 2, default_of(kind)
        else:
            raise ArgumentTypeError(f"expected a tensor or a number, but got {type(operand).__name__}")
        so_far = tiers[tier]
        tiers[tier] = dtype if so_far is None else promote_types(so_far, dtype)

    result, *weaker = (dtype for dtype in tiers if dtype is not None)
    for dtype in weaker:
        if dtype._kind > result._kind:
            result = complex_of(result) if result.is_floating_point else _above(result, dtype)
    return result


def _above(lower: DType, dtype: DType) -> DType:
    return promote_types(lower, dtype) if lower._kind is Kind.BOOL else dtype  # bool with uint16 and wider is refused.


def literal(number: Any, dtype: DType) -> Tensor:
    """Return `number` as a read-only 0-dim tensor. An integer that does not fit wraps around."""
    if type(number) is not float and isinstance(number, LateFloat):
        return number.as_tensor(dtype)
    key = (number or repr(number), dtype)  # The two zeros are equal, but not the same.
    tensor = _literals.get(key)
    if tensor is None:
        if isinstance(number, Symbolic | Varying):
            return wrap(SizeLiteral(number), Spec((), dtype))
        array = np.asarray(number)
        if array.dtype == object:
            raise OperationError(f"the number {number} does not fit in 64 bits")
        array = run_quietly((array if dtype.is_complex else array.real).astype, dtype._numpy)
        array.flags.writeable = False
        if len(_literals) >= _MAX_LITERALS:
            _literals.clear()
        tensor = _literals[key] = wrap(array, Spec((), dtype), LITERALS)
    return tensor
