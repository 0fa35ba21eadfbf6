"""Elementwise primitives. Inputs broadcast, and have one dtype: promotion happens a layer up, in `arithmetic`.

A derivative is a function of `grad` and any of `x`, `y`, `z` and `out`. The names that it takes are the values that
the tape saves for it. It is written for real numbers; `WithDerivatives.gradient` conjugates around it for complex ones.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tenon.core import dtypes
from tenon.core.dispatch import OUTPUT, Call, Gradients, Primitive
from tenon.core.dtypes import DType, Kind
from tenon.core.errors import DTypeError, OperationError, UnsupportedError
from tenon.core.promotion import Operand, literal
from tenon.core.settings import with_settings
from tenon.core.spec import Spec, broadcast
from tenon.core.tensor import Tensor
from tenon.prims.base import Composite, Elementwise
from tenon.prims.one_pass import in_one_pass

ANY = frozenset(Kind)
NUMERIC = ANY - {Kind.BOOL}
ORDERED = ANY - {Kind.COMPLEX}
REAL = NUMERIC & ORDERED
BITS = frozenset({Kind.BOOL, Kind.INTEGER})
INTEGER = frozenset({Kind.INTEGER})
INEXACT = ANY - BITS
FLOAT = frozenset({Kind.FLOAT})
COMPLEX = frozenset({Kind.COMPLEX})

_ZERO = np.zeros((), np.bool_)  # It takes the other operand's dtype, at half the cost of a Python number.
_POSITIONS = {"x": 0, "y": 1, "z": 2, "out": OUTPUT}


class WithDerivatives(Primitive):
    """A function of the elements at each position, defined for `kinds` of dtype, with a derivative for each input."""

    def __init__(
        self,
        name: str,
        function: Callable[..., Any],
        kinds: frozenset[Kind],
        *derivatives: Callable[..., Tensor],
        gives: Callable[[DType], DType] | None = None,
    ) -> None:
        self.name = name
        self._function = function
        self._kinds = kinds
        self._gives = gives
        self._derivatives = derivatives
        names = (rule.__code__.co_varnames[1 : rule.__code__.co_argcount] for rule in derivatives)
        self._reads = [[_POSITIONS[name] for name in read] for read in names]
        self.saves = tuple({position for read in self._reads for position in read})  # type: ignore[misc]

    def __repr__(self) -> str:
        return self.name

    def shape(self, *inputs: Spec) -> Spec:
        dtype = inputs[0].dtype
        if dtype._kind not in self._kinds:
            raise UnsupportedError(f"not defined for {dtype}")
        if any(x.dtype is not dtype for x in inputs):
            raise DTypeError(f"expected one dtype, but got {' and '.join(str(x.dtype) for x in inputs)}")
        return Spec(broadcast(*(x.shape for x in inputs)), self._gives(dtype) if self._gives else dtype)

    def saved_for(self, wanted: Sequence[bool]) -> Sequence[int]:
        return tuple({position for read in itertools.compress(self._reads, wanted) for position in read})

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        if not self._derivatives:
            return super().gradient(grad, call)
        values = (*call.inputs, call.output)
        grad = conjugate(grad)
        return [
            conjugate(in_one_pass(rule, grad, *[values[at] for at in read]) if read else rule(grad))
            if is_wanted
            else None
            for rule, read, is_wanted in zip(self._derivatives, self._reads, call.wanted, strict=True)
        ]


class Pointwise(WithDerivatives, Elementwise):
    """One step of a formula. Its `function` is the NumPy reference."""

    @functools.cached_property
    def reference(self) -> Callable[..., Any]:
        return self._function


class Compound(WithDerivatives, Composite):
    """Several steps, run as one. Its `function` is a formula of tensors, which sees 16-bit floats as float32."""

    def composite(self, *inputs: Tensor) -> Tensor:
        dtype = inputs[0].dtype
        return cast(self._function(*[cast(x, dtypes.widened(dtype)) for x in inputs]), dtype)


class Where(Elementwise):
    """`x` where `condition` holds, and `y` elsewhere."""

    name = "where"
    saves = (0,)

    def __repr__(self) -> str:
        return self.name

    def shape(self, condition: Spec, x: Spec, y: Spec) -> Spec:
        if condition.dtype is not dtypes.bool_:
            raise DTypeError(f"condition must be tenon.bool, but is {condition.dtype}")
        if x.dtype is not y.dtype:
            raise DTypeError(f"expected one dtype, but got {x.dtype} and {y.dtype}")
        return Spec(broadcast(condition.shape, x.shape, y.shape), x.dtype)

    def reference(self, condition: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.where(condition, x, y)

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        condition = call.inputs[0]
        _, x_wanted, y_wanted = call.wanted
        return None, only(condition, grad) if x_wanted else None, unless(condition, grad) if y_wanted else None


@with_settings
class Cast(Elementwise):
    """A copy in another dtype, or in the same one."""

    dtype: DType
    name = "cast"

    def shape(self, x: Spec) -> Spec:
        return Spec(x.shape, self.dtype)

    def reference(self, x: np.ndarray) -> np.ndarray:
        drops_imaginary = x.dtype.kind == "c" and self.dtype._kind in REAL
        order: Any = "C" if 0 in x.strides else "K"  # NumPy would make a broadcast axis the fastest.
        if self.dtype is dtypes.uint8 and x.dtype.kind == "f":  # It wraps as in PyTorch and in the kernels.
            x = x.astype(np.int64, order)
        return (x.real if drops_imaginary else x).astype(self.dtype._numpy, order)

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        return (cast(grad, call.inputs[0].dtype),)


def cast(x: Operand, dtype: DType) -> Tensor:
    """Return a tensor or number as a tensor of `dtype`: `x` itself, if it is one already."""
    if not isinstance(x, Tensor):
        return literal(x, dtype)
    return x if x._spec.dtype is dtype else Cast(dtype)(x)


def conjugate(x: Tensor) -> Tensor:
    """Return the complex conjugate, which for real `x` is `x` itself."""
    return conj(x) if x._spec.dtype.is_complex else x


def only(condition: Tensor, grad: Tensor) -> Tensor:
    """Return `grad` where `condition` holds, and 0 elsewhere."""
    return select(condition, grad, literal(0, grad.dtype))


def unless(condition: Tensor, grad: Tensor) -> Tensor:
    """Return 0 where `condition` holds, and `grad` elsewhere."""
    return select(condition, literal(0, grad.dtype), grad)


def flat(grad: Tensor) -> Tensor:
    """Return the derivative of a function that has no slope."""
    return only(literal(False, dtypes.bool_), grad)


def _share(grad: Tensor, loses: Tensor, ties: Tensor) -> Tensor:
    return unless(loses, select(ties, grad * 0.5, grad))


def direction(x: Tensor) -> Tensor:
    """Return `x / abs(x)`, and 0 at 0."""
    if not x.dtype.is_complex:
        return sign(x)
    return x / select(x == 0, literal(1, dtypes.real_of(x.dtype)), absolute(x))  # Unlike a real sign, it has a slope.


def _power_by_base(grad: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return unless(y == 0, grad * (y * power(x, y - 1)))


def _power_by_exponent(grad: Tensor, x: Tensor, y: Tensor, out: Tensor) -> Tensor:
    is_flat = bitwise_and(x == 0, (real(y) if y.dtype.is_complex else y) >= 0)
    return grad * unless(is_flat, out * log(x))


def boolean(dtype: DType) -> DType:
    """Return the dtype of a predicate, whatever it is given."""
    return dtypes.bool_


def from_scipy(function: str | Callable[..., np.ndarray]) -> Callable[..., np.ndarray]:
    """Return a reference that calls `scipy.special`: the function with this name, or `function(module, *inputs)`."""

    def reference(*inputs: np.ndarray) -> np.ndarray:
        import scipy.special  # Half a second, so only on first use.

        call = (
            getattr(scipy.special, function)
            if isinstance(function, str)
            else functools.partial(function, scipy.special)
        )
        return np.asarray(call(*map(_wide, inputs))).astype(inputs[0].dtype, copy=False)

    return reference


def _wide(x: np.ndarray) -> np.ndarray:
    return x.astype(np.float32) if x.itemsize == 2 else x


def _sigmoid(x: np.ndarray) -> np.ndarray:
    return (1 / (1 + np.exp(-_wide(x)))).astype(x.dtype, copy=False)


def _sign(x: np.ndarray) -> np.ndarray:
    if x.dtype.kind == "c":
        return np.sign(x)
    return (x > 0).astype(x.dtype) - (x < 0).astype(x.dtype)  # 0 for NaN, where NumPy gives NaN.


def _power(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    if x.dtype.kind != "i":
        return np.power(x, y)
    # NumPy refuses negative integer exponents. Only 1 and -1 survive them.
    return np.where(y < 0, np.where(np.abs(x) == 1, np.power(x, y & 1), 0), np.power(x, np.maximum(y, 0)))


def _dividing(function: np.ufunc) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    def reference(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        if y.dtype.kind in "iu" and x.size and not y.all():
            raise OperationError("integer division by zero")
        return function(x, y)

    return reference


select = Where()

neg = Pointwise("neg", np.negative, NUMERIC, lambda grad: -grad)
add = Pointwise("add", np.add, ANY, lambda grad: grad, lambda grad: grad)
sub = Pointwise("sub", np.subtract, NUMERIC, lambda grad: grad, lambda grad: -grad)
mul = Pointwise("mul", np.multiply, ANY, lambda grad, y: grad * y, lambda grad, x: grad * x)
div = Pointwise("div", np.divide, INEXACT, lambda grad, y: grad / y, lambda grad, x, y: -grad * (x / y / y))
power = Pointwise("power", _power, NUMERIC, _power_by_base, _power_by_exponent)
floor_divide = Pointwise("floor_divide", _dividing(np.floor_divide), REAL, flat, flat)
remainder = Pointwise(
    "remainder", _dividing(np.remainder), REAL, lambda grad: grad, lambda grad, x, y: -grad * floor_divide(x, y)
)
fmod = Pointwise("fmod", _dividing(np.fmod), REAL, lambda grad: grad, lambda grad, x, y: -grad * trunc(x / y))
maximum = Pointwise(
    "maximum",
    np.maximum,
    ORDERED,
    lambda grad, x, y: _share(grad, x < y, x == y),
    lambda grad, x, y: _share(grad, y < x, x == y),
)
minimum = Pointwise(
    "minimum",
    np.minimum,
    ORDERED,
    lambda grad, x, y: _share(grad, x > y, x == y),
    lambda grad, x, y: _share(grad, y > x, x == y),
)

absolute = Pointwise("abs", np.abs, NUMERIC, lambda grad, x: grad * conjugate(direction(x)), gives=dtypes.real_of)
sign = Pointwise("sign", _sign, NUMERIC, flat)
floor = Pointwise("floor", np.floor, FLOAT, flat)
ceil = Pointwise("ceil", np.ceil, FLOAT, flat)
trunc: Pointwise = Pointwise("trunc", np.trunc, FLOAT, flat)
round_even = Pointwise("round", np.rint, FLOAT, flat)
relu = Pointwise("relu", lambda x: np.maximum(x, _ZERO), REAL, lambda grad, out: unless(out <= 0, grad))

square = Pointwise("square", np.square, NUMERIC, lambda grad, x: grad * (x + x))
sqrt = Pointwise("sqrt", np.sqrt, INEXACT, lambda grad, out: grad / (2 * out))
exp = Pointwise("exp", np.exp, INEXACT, lambda grad, out: grad * out)
expm1 = Pointwise("expm1", np.expm1, INEXACT, lambda grad, out: grad * (out + 1))
log = Pointwise("log", np.log, INEXACT, lambda grad, x: grad / x)
log1p = Pointwise("log1p", np.log1p, INEXACT, lambda grad, x: grad / (x + 1))
sin = Pointwise("sin", np.sin, INEXACT, lambda grad, x: grad * cos(x))
cos: Pointwise = Pointwise("cos", np.cos, INEXACT, lambda grad, x: grad * -sin(x))
tanh = Pointwise("tanh", np.tanh, INEXACT, lambda grad, out: grad * (1 - out * out))
sigmoid = Pointwise("sigmoid", _sigmoid, INEXACT, lambda grad, out: grad * ((1 - out) * out))
erf = Pointwise("erf", from_scipy("erf"), FLOAT, lambda grad, x: grad * (exp(-(x * x)) * (2 / math.sqrt(math.pi))))

conj: Pointwise = Pointwise("conj", np.conjugate, COMPLEX, lambda grad: conj(grad))
real = Pointwise("real", lambda x: x.real.copy(), COMPLEX, lambda grad: grad + 0j, gives=dtypes.real_of)
imag = Pointwise("imag", lambda x: x.imag.copy(), COMPLEX, lambda grad: grad * -1j, gives=dtypes.real_of)

equal = Pointwise("eq", np.equal, ANY, gives=boolean)
not_equal = Pointwise("ne", np.not_equal, ANY, gives=boolean)
less = Pointwise("lt", np.less, ORDERED, gives=boolean)
less_equal = Pointwise("le", np.less_equal, ORDERED, gives=boolean)
greater = Pointwise("gt", np.greater, ORDERED, gives=boolean)
greater_equal = Pointwise("ge", np.greater_equal, ORDERED, gives=boolean)

bitwise_not = Pointwise("not", np.invert, BITS)
bitwise_and = Pointwise("and", np.bitwise_and, BITS)
bitwise_or = Pointwise("or", np.bitwise_or, BITS)
bitwise_xor = Pointwise("xor", np.bitwise_xor, BITS)
gcd = Pointwise("gcd", np.gcd, INTEGER)
lcm = Pointwise("lcm", np.lcm, INTEGER)
shift_left = Pointwise("shift_left", np.left_shift, INTEGER)
shift_right = Pointwise("shift_right", np.right_shift, INTEGER)
