"""Functions of each element of one array, and the operators that copy, cast and add up arrays."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from tenon.core import dtypes
from tenon.core.dtypes import DType
from tenon.core.tensor import Tensor
from tenon.mx.adapting import expect_same_shape, ops, with_gradient
from tenon.mx.registry import front_end, mxnet_operator
from tenon.prims import mxnet
from tenon.prims.pointwise import cast

_Unary = Callable[[Tensor], Tensor]

_SAME_NAME = (
    "cos cosh erf erfinv exp expm1 log log10 log1p log2 reciprocal rsqrt sigmoid sin sinh softsign sqrt tan tanh"
)
_OF_REALS: dict[str, _Unary] = {
    **{name: ops[name] for name in _SAME_NAME.split()},
    **{f"arc{name}": ops[f"a{name}"] for name in ("cos", "cosh", "sin", "sinh", "tan", "tanh")},
    "cbrt": mxnet.cbrt,
    "rcbrt": lambda x: 1 / mxnet.cbrt(x),
    "degrees": ops.rad2deg,
    "radians": ops.deg2rad,
    "gamma": mxnet.gamma,
    "gammaln": ops.lgamma,
}
_ROUNDINGS: dict[str, _Unary] = {
    "ceil": ops.ceil,
    "floor": ops.floor,
    "fix": ops.trunc,
    "trunc": ops.trunc,
    "rint": mxnet.round_half_down,
    "round": mxnet.round_half_away,
}
_OF_ANY: dict[str, _Unary] = {
    "abs": ops.abs,
    "logical_not": lambda x: cast(x == 0, x.dtype),
    "negative": ops.neg,
    "relu": ops.relu,
    "sign": ops.sign,
    "square": ops.square,
}

_MIXED = (dtypes.float16, dtypes.float32)


def through_reals(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Return `function` extended to integers, whose results are truncated to their own dtype."""

    def extended(*inputs: Tensor) -> Tensor:
        if inputs[0].dtype.is_floating_point:
            return function(*inputs)
        return cast(function(*(cast(x, dtypes.float64) for x in inputs)), inputs[0].dtype)

    return extended


def _register(name: str, function: _Unary) -> None:
    def body(data: Tensor) -> Tensor:
        return function(data)

    body.__doc__ = f"Return `{name}` of each element, in the same dtype."
    mxnet_operator(name, keeps_shape=True)(body)


def _of_floats_only(rounding: _Unary) -> _Unary:
    return lambda x: rounding(x) if x.dtype.is_floating_point else x


UNARY = {
    **_OF_ANY,
    **{name: through_reals(function) for name, function in _OF_REALS.items()},
    **{name: _of_floats_only(function) for name, function in _ROUNDINGS.items()},
}
for _name, _function in UNARY.items():
    _register(_name, _function)


@mxnet_operator("_copy", "identity", keeps_shape=True)
@mxnet_operator("_copyto", keeps_shape=True)
def identity(data: Tensor) -> Tensor:
    """Return the same values."""
    return data


@mxnet_operator("_identity_with_attr_like_rhs", keeps_shape=True)
def identity_like(lhs: Tensor, rhs: Tensor) -> Tensor:
    """Return `lhs`, which must have the shape of `rhs`."""
    return expect_same_shape(lhs=lhs, rhs=rhs)[0]


@mxnet_operator("BlockGrad", "stop_gradient", keeps_shape=True)
def block_grad(data: Tensor) -> Tensor:
    """Return the same values, through which no gradient flows."""
    return data.detach()


@mxnet_operator("Cast", "cast", keeps_shape=True)
def cast_to(data: Tensor, *, dtype: DType) -> Tensor:
    """Return the values in `dtype`."""
    return cast(data, dtype)


@mxnet_operator("amp_cast", keeps_shape=True)
def amp_cast(data: Tensor, *, dtype: DType) -> Tensor:
    """Return float16 or float32 values in `dtype`. Mixed precision leaves the rest, such as indices, as they are."""
    return cast(data, dtype) if data.dtype in _MIXED else data


@mxnet_operator("clip", keeps_shape=True)
def clip(data: Tensor, *, a_min: float, a_max: float) -> Tensor:
    """Bring each element into `[a_min, a_max]`. One that lies on a bound keeps its gradient."""
    return through_reals(lambda x: ops.clamp(x, a_min, a_max))(data)


@mxnet_operator("hard_sigmoid", keeps_shape=True)
def hard_sigmoid(data: Tensor, *, alpha: float = 0.2, beta: float = 0.5) -> Tensor:
    """Return `alpha * data + beta`, brought into `[0, 1]`."""
    return ops.hardtanh(data * alpha + beta, 0.0, 1.0)


@mxnet_operator("add_n", "ElementWiseSum", keeps_shape=True)
def add_n(*args: Tensor) -> Tensor:
    """Return the sum of arrays of one shape."""
    first, *others = expect_same_shape(**{f"arg{position}": x for position, x in enumerate(args)})
    return sum(others, first)


def _each_input(num_outputs: int) -> list[str]:
    return [f"data_{position}" for position in range(num_outputs)]


@mxnet_operator(
    "amp_multicast",
    inputs=_each_input,
    own_dtype=_each_input,
    outputs=lambda num_outputs: [f"output{n}" for n in range(num_outputs)],
)
def amp_multicast(*data: Tensor, num_outputs: int, cast_narrow: bool = False) -> list[Tensor]:
    """Return the float16 and float32 arrays in the widest of their dtypes, or with `cast_narrow` in the narrowest."""
    floats = [x.dtype for x in data if x.dtype in _MIXED]
    common = (min if cast_narrow else max)(floats, key=lambda dtype: dtype.itemsize, default=dtypes.float32)
    return [cast(x, common) if x.dtype in _MIXED else x for x in data]


@mxnet_operator("_contrib_div_sqrt_dim", keeps_shape=True)
def div_sqrt_dim(data: Tensor) -> Tensor:
    """Divide by the square root of the size of the last axis."""
    return cast(data / cast(math.sqrt(data.shape[-1]), data.dtype), data.dtype)


@mxnet_operator("_contrib_quadratic", keeps_shape=True)
def quadratic(data: Tensor, *, a: float = 0, b: float = 0, c: float = 0) -> Tensor:
    """Return `a * data ** 2 + b * data + c`."""
    return cast((data * a + b) * data + c, data.dtype)


@mxnet_operator("_contrib_gradientmultiplier", keeps_shape=True)
def gradient_multiplier(data: Tensor, *, scalar: float = 1, is_int: bool = True) -> Tensor:
    """Return the same values, whose gradient is multiplied by `scalar`."""
    return with_gradient(data, [data], lambda grad: grad * scalar)


@mxnet_operator("_contrib_round_ste", keeps_shape=True)
def round_straight_through(data: Tensor) -> Tensor:
    """Return `round`, through which the gradient passes unchanged."""
    return with_gradient(UNARY["round"](data), [data], lambda grad: grad)


@mxnet_operator("_contrib_sign_ste", keeps_shape=True)
def sign_straight_through(data: Tensor) -> Tensor:
    """Return `sign`, through which the gradient passes unchanged."""
    return with_gradient(ops.sign(data), [data], lambda grad: grad)


@front_end("contrib.isnan")
def isnan(F: Any, data: Any) -> Any:
    """Return 1 where an element is NaN, and 0 elsewhere."""
    return data != data


@front_end("contrib.isinf")
def isinf(F: Any, data: Any) -> Any:
    """Return 1 where an element is infinite, and 0 elsewhere."""
    return isnan(F, data * 0) - isnan(F, data)


@front_end("contrib.isfinite")
def isfinite(F: Any, data: Any) -> Any:
    """Return 1 where an element is neither infinite nor NaN, and 0 elsewhere."""
    return data * 0 == 0
