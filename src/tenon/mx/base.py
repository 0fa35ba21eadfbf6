"""MXNet's error, and the dtypes that it has names and numbers for."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tenon.core.dtypes import DType, from_numpy_dtype
from tenon.core.errors import CompileError, TenonError

string_types = (str,)
integer_types = (int, np.integer)
numeric_types = (float, int, np.generic)
mx_real_t = np.float32


class MXNetError(TenonError, RuntimeError):
    """An operator, a graph or a file is refused."""


class NotSupportedForSparseNDArray(MXNetError):
    """A method needs a dense array."""


def blame(error: TenonError, culprit: str) -> TenonError:
    """Return `error` as an `MXNetError` that starts with `culprit`. The compiler's own signal passes as it is."""
    if isinstance(error, CompileError):
        return error
    return MXNetError(f"{culprit}: {Exception.__str__(error)}")


@contextlib.contextmanager
def blaming(culprit: str) -> Iterator[None]:
    """Turn any of Tenon's errors inside the block into an `MXNetError` that starts with `culprit`."""
    try:
        yield
    except TenonError as error:
        raise blame(error, culprit) from None


def as_dtype(dtype: Any) -> DType:
    """Return Tenon's dtype for a name, a NumPy type or one of its own. None is float32."""
    if isinstance(dtype, DType):
        return dtype
    try:
        return from_numpy_dtype(np.dtype(np.float32 if dtype is None else dtype))
    except (TypeError, ValueError, SyntaxError):
        raise MXNetError(f"{dtype!r} is not a dtype") from None


def listed(value: Any) -> Sequence[Any]:
    """Return a list or tuple as it is, and anything else in a list."""
    return value if isinstance(value, list | tuple) else [value]
