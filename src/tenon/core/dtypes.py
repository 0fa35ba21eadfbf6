"""The dtypes, and PyTorch's rules for mixing them."""

from __future__ import annotations

import enum
import functools
from typing import Any

import ml_dtypes
import numpy as np

from tenon.core.errors import ArgumentTypeError, DTypeError


class Kind(enum.IntEnum):
    """Classes of dtype. Mixing two gives the higher."""

    BOOL = 0
    INTEGER = 1
    FLOAT = 2
    COMPLEX = 3


class DType:
    """The type of a tensor's elements, such as `tenon.float32`."""

    def __init__(self, numpy_type: Any, kind: Kind) -> None:
        self._numpy: np.dtype[Any] = np.dtype(numpy_type)
        self._kind = kind
        self._name = self._numpy.name
        self.itemsize = self._numpy.itemsize
        self.is_floating_point = kind is Kind.FLOAT
        self.is_complex = kind is Kind.COMPLEX
        self.is_signed = self._numpy.kind not in "bu"
        _BY_NUMPY[self._numpy] = self

    def __repr__(self) -> str:
        return f"tenon.{self._name}"

    def __reduce__(self) -> tuple[Any, ...]:
        return from_numpy_dtype, (self._numpy,)


class QuantizedDType(DType):
    """The type of integers that stand for real numbers, through their tensor's scale and zero point."""

    def __init__(self, stored: DType) -> None:
        vars(self).update(vars(stored), _name=f"q{stored._name}")
        self._stored = stored

    def __reduce__(self) -> Any:
        return self._name  # The global of that name in this module.


_BY_NUMPY: dict[np.dtype[Any], DType] = {}

bool_ = DType(np.bool_, Kind.BOOL)
int8 = DType(np.int8, Kind.INTEGER)
int16 = DType(np.int16, Kind.INTEGER)
int32 = DType(np.int32, Kind.INTEGER)
int64 = DType(np.int64, Kind.INTEGER)
uint8 = DType(np.uint8, Kind.INTEGER)
uint16 = DType(np.uint16, Kind.INTEGER)
uint32 = DType(np.uint32, Kind.INTEGER)
uint64 = DType(np.uint64, Kind.INTEGER)
float16 = DType(np.float16, Kind.FLOAT)
bfloat16 = DType(ml_dtypes.bfloat16, Kind.FLOAT)
float32 = DType(np.float32, Kind.FLOAT)
float64 = DType(np.float64, Kind.FLOAT)
complex64 = DType(np.complex64, Kind.COMPLEX)
complex128 = DType(np.complex128, Kind.COMPLEX)

ALL_DTYPES = tuple(_BY_NUMPY.values())
HALF_DTYPES = (float16, bfloat16)
QUANTIZED_DTYPES = quint8, qint8, qint32 = QuantizedDType(uint8), QuantizedDType(int8), QuantizedDType(int32)

_default = float32


def get_default_dtype() -> DType:
    """Return the dtype that Python floats and new floating-point tensors take."""
    return _default


def set_default_dtype(d: DType) -> None:
    """Make the floating-point dtype `d` the default."""
    global _default
    if not (isinstance(d, DType) and d.is_floating_point):
        raise ArgumentTypeError(f"set_default_dtype: the default must be a floating-point dtype, but got {d!r}")
    _default = d


def from_numpy_dtype(dtype: np.dtype[Any]) -> DType:
    """Return the dtype that matches NumPy's `dtype`."""
    if dtype not in _BY_NUMPY:
        names = ", ".join(known._name for known in ALL_DTYPES)
        raise ArgumentTypeError(f"cannot hold NumPy's dtype {dtype}; the dtypes are {names}, in native byte order")
    return _BY_NUMPY[dtype]


def quantized_dtype(stored: DType) -> QuantizedDType:
    """Return the quantized dtype whose integers are of the dtype `stored`."""
    for dtype in QUANTIZED_DTYPES:
        if dtype._stored is stored:
            return dtype
    raise DTypeError(f"the integers of a quantized tensor are uint8, int8 or int32, but got {stored}")


def default_of(kind: Kind) -> DType:
    """Return the dtype that a Python number of `kind` takes."""
    return (bool_, int64, _default, complex_of(_default))[kind]


def complex_of(dtype: DType) -> DType:
    """Return the narrowest complex dtype that holds `dtype`."""
    return complex128 if dtype in (float64, complex128) else complex64


def real_of(dtype: DType) -> DType:
    """Return the dtype of the real part of `dtype`."""
    return float32 if dtype is complex64 else float64 if dtype is complex128 else dtype


def widened(dtype: DType) -> DType:
    """Return the dtype that arithmetic on `dtype` is carried out in: float32 for the 16-bit floats."""
    return float32 if dtype in HALF_DTYPES else dtype


@functools.cache
def promote_types(type1: DType, type2: DType) -> DType:
    """Return the smallest dtype that is of no lower kind or size than either argument."""
    if type1 is type2:
        return type1
    low, high = sorted((type1, type2), key=lambda dtype: (dtype._kind, dtype.itemsize))
    if not high.is_floating_point and {low, high} & {uint16, uint32, uint64}:
        raise DTypeError(f"{type1} and {type2} have no common dtype; convert one of them with .to()")
    if high.is_complex and low is float64:
        return complex128
    if low._kind != high._kind or low.itemsize < high.itemsize:
        return high
    return float32 if high.is_floating_point else int16  # float16 with bfloat16; uint8 with int8.


def can_cast(from_: DType, to: DType) -> bool:
    """Return whether a result of dtype `from_` may be written into `to`: never into a lower kind."""
    return from_._kind <= to._kind
