"""Arithmetic between arrays and numbers: `mx.nd.add` and its kin, and Python's operators on `NDArray`."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from tenon.mx.base import numeric_types
from tenon.mx.modes import modes
from tenon.mx.namespaces import operator_named
from tenon.mx.ndarray.calling import invoke
from tenon.mx.ndarray.ndarray import NDArray


def _binary(name: str, plain: Callable[..., Any], scalar: str | None = None, reflected: str | None = None) -> Any:
    """Return the function that picks `broadcast_<name>`, `_<scalar>_scalar` or `_<reflected>_scalar`."""
    of_arrays, of_right = f"broadcast_{name}", f"_{scalar or name}_scalar"
    of_left = f"_{reflected}_scalar" if reflected else of_right

    def function(lhs: Any, rhs: Any, out: NDArray | None = None) -> Any:
        if isinstance(lhs, NDArray) and isinstance(rhs, NDArray):
            return invoke(operator_named(of_arrays), of_arrays, (lhs, rhs), {}, out)
        for spelling, array, number in ((of_right, lhs, rhs), (of_left, rhs, lhs)):
            if isinstance(array, NDArray) and isinstance(number, numeric_types):
                settings = {"scalar": float(number), "is_int": isinstance(number, int)}
                return invoke(operator_named(spelling), spelling, (array,), settings, out)
        if isinstance(lhs, numeric_types) and isinstance(rhs, numeric_types):
            return plain(lhs, rhs)
        kinds = f"{type(lhs).__name__} and {type(rhs).__name__}"
        raise TypeError(f"{name}: expected NDArrays or numbers, but got {kinds}; convert with mx.nd.array")

    function.__doc__ = f"Apply `{of_arrays}` to two arrays, either of which may be a number."
    return function


add = _binary("add", operator.add, "plus")
subtract = _binary("sub", operator.sub, "minus", "rminus")
multiply = _binary("mul", operator.mul)
divide = true_divide = _binary("div", operator.truediv, reflected="rdiv")
modulo = _binary("mod", operator.mod, reflected="rmod")
_power = _binary("power", operator.pow, reflected="rpower")
maximum = _binary("maximum", max)
minimum = _binary("minimum", min)
equal = _binary("equal", lambda x, y: int(x == y))
not_equal = _binary("not_equal", lambda x, y: int(x != y))
greater = _binary("greater", lambda x, y: int(x > y), reflected="lesser")
greater_equal = _binary("greater_equal", lambda x, y: int(x >= y), reflected="lesser_equal")
lesser = _binary("lesser", lambda x, y: int(x < y), reflected="greater")
lesser_equal = _binary("lesser_equal", lambda x, y: int(x <= y), reflected="greater_equal")
logical_and = _binary("logical_and", lambda x, y: int(bool(x and y)))
logical_or = _binary("logical_or", lambda x, y: int(bool(x or y)))
logical_xor = _binary("logical_xor", lambda x, y: int(bool(x) != bool(y)))


def power(base: Any, exp: Any) -> Any:
    """Apply `broadcast_power` to two arrays, either of which may be a number."""
    return _power(base, exp)


def _in_place(function: Any) -> Any:
    def method(self: NDArray, other: Any) -> NDArray:
        # A recorded step may save its input, so it reads a copy that the write leaves alone.
        return function(self.copy() if modes.is_recording else self, other, self)

    return method


def _attach() -> None:
    arithmetic = {"add": add, "sub": subtract, "mul": multiply, "truediv": divide, "mod": modulo, "pow": _power}
    orderings = {"gt": greater, "ge": greater_equal, "lt": lesser, "le": lesser_equal}
    methods = arithmetic | orderings | {"eq": equal, "ne": not_equal}
    for name, function in arithmetic.items():
        methods[f"r{name}"] = lambda self, other, function=function: function(other, self)
        if name != "pow":
            methods[f"i{name}"] = _in_place(function)
    methods |= {"neg": lambda self: multiply(self, -1), "abs": NDArray.abs}  # type: ignore[attr-defined]
    for name, method in methods.items():
        setattr(NDArray, f"__{name}__", method)


_attach()
