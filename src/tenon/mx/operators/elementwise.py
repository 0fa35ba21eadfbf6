"""Functions of each element of one array, and the operators that copy, cast and add up arrays."""

from __future__ import annotations

from collections.abc import Callable

from tenon.core import dtypes
from tenon.core.dtypes import DType
from tenon.core.tensor import Tensor
from tenon.mx.adapting import expect_same_shape, ops
from tenon.mx.registry import mxnet_operator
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
@mxnet_operator("amp_cast", keeps_shape=True)
def cast_to(data: Tensor, *, dtype: DType) -> Tensor:
    """Return the values in `dtype`."""
    return cast(data, dtype)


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
