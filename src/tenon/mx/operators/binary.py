"""Functions of two operands, each in three forms: on arrays of one shape, on arrays that broadcast, and with a number.

Nothing is promoted: a number is first cast to the array's dtype, and a comparison gives 0 or 1 in that dtype.
"""

from __future__ import annotations

from collections.abc import Callable

from tenon.core import dtypes
from tenon.core.tensor import Tensor
from tenon.mx.adapting import expect_same_shape, ops
from tenon.mx.operators.elementwise import through_reals
from tenon.mx.registry import mxnet_operator
from tenon.prims import mxnet, pointwise
from tenon.prims.pointwise import cast

_Binary = Callable[[Tensor, Tensor], Tensor]


def _divide(x: Tensor, y: Tensor) -> Tensor:
    return pointwise.div(x, y) if x.dtype.is_floating_point else ops.div(x, y, rounding_mode="trunc")


def _truth(test: _Binary) -> _Binary:
    return mxnet.Formula(lambda x, y: cast(test(x, y), x.dtype))


_ARITHMETIC: dict[str, _Binary] = {"add": pointwise.add, "sub": pointwise.sub, "mul": pointwise.mul, "div": _divide}
_OTHERS: dict[str, _Binary] = {
    "mod": mxnet.modulo,
    "power": through_reals(ops.pow),
    "maximum": mxnet.left_maximum,
    "minimum": mxnet.left_minimum,
    "hypot": through_reals(ops.hypot),
    "equal": _truth(pointwise.equal),
    "not_equal": _truth(pointwise.not_equal),
    "greater": _truth(pointwise.greater),
    "greater_equal": _truth(pointwise.greater_equal),
    "lesser": _truth(pointwise.less),
    "lesser_equal": _truth(pointwise.less_equal),
    "logical_and": _truth(lambda x, y: (x != 0) & (y != 0)),
    "logical_or": _truth(lambda x, y: (x != 0) | (y != 0)),
    "logical_xor": _truth(lambda x, y: (x != 0) ^ (y != 0)),
}
_OLDER_NAMES = {"add": "plus", "sub": "minus"}
_REFLECTED = ("minus", "div", "mod", "power")


def _of_one_shape(function: _Binary, *names: str) -> None:
    @mxnet_operator(*names, keeps_shape=True)
    def body(lhs: Tensor, rhs: Tensor) -> Tensor:
        """Combine each pair of elements of two arrays of one shape."""
        return function(*expect_same_shape(lhs=lhs, rhs=rhs))


def _broadcasting(function: _Binary, *names: str) -> None:
    @mxnet_operator(*names)
    def body(lhs: Tensor, rhs: Tensor) -> Tensor:
        """Combine each pair of elements of two arrays that broadcast."""
        return function(lhs, rhs)


def _with_number(function: _Binary, name: str, is_reflected: bool = False) -> None:
    stem = name.title().replace("_", "")

    @mxnet_operator(f"_{'r' * is_reflected}{name}_scalar", f"_{'R' * is_reflected}{stem}Scalar", keeps_shape=True)
    def body(data: Tensor, *, scalar: float = 1, is_int: bool = True) -> Tensor:
        """Combine each element with `scalar`. `is_int` says whether booleans become integers or floats for that."""
        if data.dtype is dtypes.bool_ and function in _ARITHMETIC.values():
            data = cast(data, dtypes.int64 if is_int else dtypes.float64)
        if name == "power" and not is_reflected and data.dtype.is_floating_point:
            return ops.pow(data, scalar)  # Which turns small powers into products.
        number = cast(scalar, data.dtype)
        return function(number, data) if is_reflected else function(data, number)


def _register_all() -> None:
    for name, function in (_ARITHMETIC | _OTHERS).items():
        older = _OLDER_NAMES.get(name, name)
        spellings = dict.fromkeys((name, older))
        elemwise = [f"elemwise_{name}"] if name in _ARITHMETIC else []
        _of_one_shape(function, *elemwise, *(f"_{each}" for each in spellings), f"_{older.title()}")
        _broadcasting(function, *(f"broadcast_{each}" for each in spellings))
        _with_number(function, older)
        if older in _REFLECTED:
            _with_number(function, older, is_reflected=True)
    _of_one_shape(pointwise.add, "_grad_add")


_register_all()
