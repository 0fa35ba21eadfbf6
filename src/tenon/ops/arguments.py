"""Reads the arguments that many operators share: sizes, axes, dtypes and fill values."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any, TypeAlias, TypedDict

from tenon.algebra.varying import Varying, size_rule
from tenon.core import dtypes
from tenon.core.device import META, Device
from tenon.core.dims import Dim, Shape, Symbolic, known
from tenon.core.dtypes import DType, Kind
from tenon.core.errors import ArgumentTypeError, OperationError, ShapeError, UnsupportedError
from tenon.core.limits import finfo, iinfo
from tenon.core.meta import on_meta
from tenon.core.promotion import LateFloat, Operand, kind_of, literal
from tenon.core.spec import resolve_axis
from tenon.core.tensor import Tensor
from tenon.ops.layouts import Layout, strided
from tenon.prims.pointwise import cast

Axes: TypeAlias = int | Sequence[int] | None
Place: TypeAlias = Device | str | None

_PYTHON_TYPES = {bool: dtypes.bool_, int: dtypes.int64, float: dtypes.float64, complex: dtypes.complex128}


class Placement(TypedDict, total=False):
    """The keywords that every factory takes. With no accelerator to copy to, pinned memory is ordinary memory."""

    device: Place
    requires_grad: bool
    layout: Layout | None
    pin_memory: bool | None


def as_int(value: Any, argument: str) -> Dim:
    """Return `value` as an int, or as it is if it is a symbolic or a varying size."""
    if type(value) is int or isinstance(value, Symbolic) or (type(value) is Varying and isinstance(value, int)):
        return value
    try:
        return operator.index(value)
    except TypeError:
        raise ArgumentTypeError(f"{argument} must be an int, but got {type(value).__name__}") from None


def as_ints(values: Sequence[Any], argument: str) -> Shape:
    """Return the ints of a `*values` parameter, which were passed one by one or as one sequence."""
    if len(values) == 1 and isinstance(values[0], tuple | list):
        values = values[0]
    for value in values:
        if type(value) is not int:
            return tuple(as_int(value, f"each of {argument}") for value in values)
    return tuple(values)


def as_shape(sizes: Sequence[Any], keyword: Sequence[int] | None = None) -> Shape:
    """Return the shape of a new tensor from a `*sizes` parameter, or from the `keyword` that stands in for it."""
    if keyword is not None:
        if sizes:
            raise ArgumentTypeError("size is given both by position and by keyword")
        sizes = [keyword]
    if not sizes:
        raise ArgumentTypeError("size is missing; pass () for a 0-dim tensor")
    shape = as_ints(sizes, "size")
    for size in shape:
        if known(size < 0):
            raise ShapeError(f"size {shape} holds a negative number")
    return shape


def as_axes(dim: Axes, ndim: int, argument: str = "dim") -> tuple[int, ...]:
    """Return the distinct axes that `dim` names, counted from the front, in the order given. None names them all."""
    if dim is None:
        return tuple(range(ndim))
    listed: Any = dim if isinstance(dim, tuple | list) else [dim]
    axes = tuple(resolve_axis(each, ndim, argument) for each in listed)
    if len(set(axes)) != len(axes):
        raise ShapeError(f"{argument} {dim} names a dimension twice")
    return axes if ndim else ()


def as_dtype(dtype: Any, default: DType | None = None) -> DType:
    """Return the dtype that a `dtype` argument names. None stands for `default`, or else for the default float."""
    if type(dtype) is DType:
        return dtype
    if dtype is None:
        return default or dtypes.get_default_dtype()
    if isinstance(dtype, type) and dtype in _PYTHON_TYPES:
        return _PYTHON_TYPES[dtype]
    if isinstance(dtype, dtypes.QuantizedDType):
        raise UnsupportedError(f"a tensor of {dtype} needs a scale; make it with quantize_per_tensor")
    raise ArgumentTypeError(f"dtype must be a dtype such as tenon.float32, but got {dtype!r}")


def as_element(value: Operand, dtype: DType, argument: str = "value") -> Tensor:
    """Return a number or 0-dim tensor as a 0-dim tensor of `dtype`. Unlike arithmetic, it refuses an overflow."""
    if isinstance(value, Tensor):
        if value._spec.shape:
            raise ShapeError(f"{argument} must be a number or a 0-dim tensor, but is {value._spec.shape}")
        return cast(value, dtype)
    if kind_of(value) is None:
        raise ArgumentTypeError(f"{argument} must be a number, but got {type(value).__name__}")
    if not isinstance(value, LateFloat | Symbolic) and value not in (0, 1) and not fits(value, dtype):
        raise OperationError(f"{argument} {value} cannot be converted to {dtype} without overflow")
    return literal(value, dtype)


@size_rule
def fits(number: Any, dtype: DType) -> bool:
    """Return whether `number` is in the range of `dtype`. Unsigned dtypes also take negative ints, which wrap."""
    if dtype._kind is Kind.BOOL or isinstance(number, Symbolic):
        return True
    if number.imag and not dtype.is_complex:
        return False
    if dtype._kind is Kind.INTEGER:
        limits = iinfo(dtype)
        wraps = not dtype.is_signed and kind_of(number) is Kind.INTEGER
        return (-limits.max if wraps else limits.min) <= number.real <= limits.max
    return not finfo(dtype).max < abs(float(number.real)) < math.inf


def placed(
    result: Tensor,
    device: Place = None,
    requires_grad: bool = False,
    layout: Layout | None = None,
    pin_memory: bool | None = None,
    **unknown: Any,
) -> Tensor:
    """Return a factory's `result`, having checked and applied its `Placement`."""
    if unknown:
        raise ArgumentTypeError(f"there is no argument {next(iter(unknown))!r}")
    if device is not None and Device(device) == META:
        result = on_meta(result)
    if layout is not None and layout is not strided:
        raise ArgumentTypeError(f"layout must be tenon.strided, but got {layout!r}")
    return result.requires_grad_() if requires_grad else result


def owned(view: Tensor) -> Tensor:
    """Return a view of a tensor that nobody else holds, as a tensor in its own right."""
    view._cut = None
    return view
