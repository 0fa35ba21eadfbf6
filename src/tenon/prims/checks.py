"""Checks of values that read no data in Python, so that a compiled function can make them."""

from __future__ import annotations

from tenon.core import dtypes
from tenon.core.errors import OperationError, TenonError
from tenon.core.tensor import Tensor
from tenon.prims.indexing import CheckIndex
from tenon.prims.pointwise import bitwise_not, cast
from tenon.prims.reduction import Total


def verify(is_valid: Tensor, message: str, error: type[TenonError] = OperationError) -> None:
    """Raise `error(message)` unless `is_valid` holds throughout."""
    verify_none(cast(Total(tuple(range(is_valid.ndim)))(bitwise_not(is_valid)), dtypes.int64), message, error)


def verify_none(faults: Tensor, message: str, error: type[TenonError] = OperationError) -> None:
    """Raise `error(message)` unless the count `faults` is 0. It is posed as an index check, which a graph keeps."""
    CheckIndex(1, message.replace("{", "{{").replace("}", "}}"), error)(faults)
