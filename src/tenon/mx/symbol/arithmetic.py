"""Arithmetic between symbols and numbers. Unlike that of arrays, it does not broadcast."""

from __future__ import annotations

import builtins
import math
from collections.abc import Callable
from typing import Any

from tenon.mx.base import numeric_types
from tenon.mx.symbol.calling import call
from tenon.mx.symbol.symbol import Symbol


def _binary(of_symbols: str, of_right: str, of_left: str | None = None, plain: Callable[..., Any] | None = None) -> Any:
    """Return the function that picks one of three operators. Their spellings decide the nodes' automatic names."""

    def function(left: Any, right: Any) -> Any:
        if isinstance(left, Symbol) and isinstance(right, Symbol):
            return call(of_symbols, left, right)
        if isinstance(left, Symbol) and isinstance(right, numeric_types):
            return call(of_right, left, scalar=right)
        if isinstance(left, numeric_types) and isinstance(right, Symbol):
            return call(of_left or of_right, right, scalar=left)
        if plain and isinstance(left, numeric_types) and isinstance(right, numeric_types):
            return plain(left, right)
        raise TypeError(f"expected symbols or numbers, but got {type(left).__name__} and {type(right).__name__}")

    function.__doc__ = f"Apply `{of_symbols.lower()}` to two symbols, either of which may be a number."
    return function


_power = _binary("_Power", "_PowerScalar", "_RPowerScalar", builtins.pow)
maximum = _binary("_Maximum", "_MaximumScalar", plain=max)
minimum = _binary("_Minimum", "_MinimumScalar", plain=min)
hypot = _binary("_Hypot", "_HypotScalar", plain=math.hypot)


def power(base: Any, exp: Any) -> Any:
    """Apply `_power` to two symbols, either of which may be a number."""
    return _power(base, exp)


pow = power


def _attach() -> None:
    methods = {
        "add": _binary("_Plus", "_PlusScalar"),
        "sub": _binary("_Minus", "_MinusScalar", "_RMinusScalar"),
        "mul": _binary("_Mul", "_MulScalar"),
        "truediv": _binary("_Div", "_DivScalar", "_RDivScalar"),
        "mod": _binary("_Mod", "_ModScalar", "_RModScalar"),
        "pow": _binary("_Power", "_PowerScalar", "_rpower_scalar"),
    }
    for name, function in list(methods.items()):
        methods[f"r{name}"] = lambda self, other, function=function: function(other, self)
    comparisons = "equal", "not_equal", "greater", "greater_equal", "lesser", "lesser_equal"
    for name, comparison in zip(("eq", "ne", "gt", "ge", "lt", "le"), comparisons, strict=True):
        methods[name] = _binary(f"_{comparison}", f"_{comparison}_scalar")
    methods |= {"neg": lambda self: self * -1.0, "abs": lambda self: self.abs()}
    for name, method in methods.items():
        setattr(Symbol, f"__{name}__", method)


_attach()
