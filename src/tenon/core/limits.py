"""The ranges of the dtypes."""

from __future__ import annotations

import functools
from dataclasses import dataclass

import ml_dtypes
import numpy as np

from tenon.core.dtypes import DType, Kind, get_default_dtype, real_of
from tenon.core.errors import ArgumentTypeError


@dataclass(frozen=True)
class FloatLimits:
    """What `finfo` returns. `eps` is the gap above 1, and `tiny` the smallest positive normal number."""

    bits: int
    eps: float
    min: float
    max: float
    tiny: float
    smallest_normal: float
    resolution: float
    dtype: str


@dataclass(frozen=True)
class IntegerLimits:
    """What `iinfo` returns."""

    bits: int
    min: int
    max: int
    dtype: str


def finfo(type: DType | None = None) -> FloatLimits:
    """Return the limits of a floating-point dtype, of a complex one's parts, or of the default dtype."""
    return _float_limits(get_default_dtype() if type is None else type)


@functools.cache
def iinfo(type: DType) -> IntegerLimits:
    """Return the limits of an integer dtype."""
    if not isinstance(type, DType) or type._kind is not Kind.INTEGER:
        raise ArgumentTypeError(f"iinfo: expected an integer dtype, but got {type!r}; finfo describes the floats")
    limits = np.iinfo(type._numpy)
    return IntegerLimits(limits.bits, limits.min, limits.max, type._name)


@functools.cache
def _float_limits(dtype: DType) -> FloatLimits:
    if not isinstance(dtype, DType) or dtype._kind < Kind.FLOAT:
        raise ArgumentTypeError(f"finfo: expected a floating-point dtype, but got {dtype!r}; iinfo describes integers")
    part = real_of(dtype)
    limits = ml_dtypes.finfo(part._numpy)
    eps, largest, tiny = float(limits.eps), float(limits.max), float(limits.tiny)
    return FloatLimits(limits.bits, eps, -largest, largest, tiny, tiny, 10.0 ** -int(limits.precision), part._name)
