"""Distances and angles between vectors."""

from __future__ import annotations

from tenon.core.dims import known
from tenon.core.dtypes import promote_types
from tenon.core.errors import ArgumentError, DTypeError, OperationError, ShapeError
from tenon.core.promotion import result_type
from tenon.core.spec import broadcast, resolve_axis
from tenon.core.tensor import Tensor
from tenon.ops.arguments import owned
from tenon.ops.loss_rules import aligned
from tenon.ops.reduction import norm
from tenon.ops.registry import functional, operator
from tenon.prims.arithmetic import widen
from tenon.prims.distance import Distance, DistanceFromProducts, RowDistances, RowDistancesGrad
from tenon.prims.losses import raised_to
from tenon.prims.matmul import MatMul
from tenon.prims.pointwise import cast
from tenon.prims.reduction import Sum, Total
from tenon.prims.views import reshape, transposed

COMPUTE_MODES = ("use_mm_for_euclid_dist_if_necessary", "use_mm_for_euclid_dist", "donot_use_mm_for_euclid_dist")
"""In the order by which ATen numbers them."""

_MOST_POINTS_WITHOUT_PRODUCT = 25


@operator(method=False, out=False)
def cdist(x1: Tensor, x2: Tensor, p: float = 2.0, compute_mode: str = COMPUTE_MODES[0]) -> Tensor:
    """Return the `p`-norm distance from each row of `(..., n, features)` to each of `(..., m, features)`.

    Euclidean distances of more than 25 points come from a matrix product, which is quicker, but loses digits of the
    small ones. `compute_mode` may be `"use_mm_for_euclid_dist"` or `"donot_use_mm_for_euclid_dist"` to decide that.
    """
    if compute_mode not in COMPUTE_MODES:
        raise ArgumentError(f"compute_mode must be one of {COMPUTE_MODES}, but got {compute_mode!r}")
    if x1.ndim < 2 or x2.ndim < 2 or x1._spec.shape[-1] != x2._spec.shape[-1]:
        shapes = f"{x1._spec.shape} and {x2._spec.shape}"
        raise ShapeError(f"x1 and x2 must be (..., n, features) and (..., m, features), but are {shapes}")
    _check_points(x1, p)
    if x2.dtype is not x1.dtype:
        raise DTypeError(f"x2 is {x2.dtype}, but x1 is {x1.dtype}")
    (*first, n, features), (*second, m, _) = x1._spec.shape, x2._spec.shape
    batch = broadcast(tuple(first), tuple(second))
    a, b = widen(x1), widen(x2)
    are_many = known(n > _MOST_POINTS_WITHOUT_PRODUCT) or known(m > _MOST_POINTS_WITHOUT_PRODUCT)
    if p == 2 and (compute_mode == COMPUTE_MODES[1] or (compute_mode == COMPUTE_MODES[0] and are_many)):
        half_a, half_b = (0.5 * Sum((x.ndim - 1,))(x * x) for x in (a, b))
        return cast(DistanceFromProducts()(half_a, transposed(half_b), MatMul()(a, transposed(b))), x1.dtype)
    a = reshape(a, (*[1] * (len(batch) - len(first)), *first, n, 1, features))
    b = reshape(b, (*[1] * (len(batch) - len(second)), *second, 1, m, features))
    return owned(reshape(cast(Distance(float(p))(a, b), x1.dtype), (*batch, n, m)))


@functional(function=True)
def pdist(input: Tensor, p: float = 2.0) -> Tensor:
    """Return the `p`-norm distance of each row of a matrix from each later one: `cdist` above its diagonal."""
    _check_rows(input, p)
    return cast(RowDistances(float(p))(widen(input)), input.dtype)


@functional(function=True)
def pairwise_distance(x1: Tensor, x2: Tensor, p: float = 2.0, eps: float = 1e-6, keepdim: bool = False) -> Tensor:
    """Return the `p`-norm of `x1 - x2 + eps` along the last axis."""
    return norm(x1 - x2 + float(eps), p, -1, keepdim)


@functional(function=True)
def cosine_similarity(x1: Tensor, x2: Tensor, dim: int = 1, eps: float = 1e-8) -> Tensor:
    """Return the cosine of the angle between `x1` and `x2` along `dim`. A length below `eps` is taken as `eps`."""
    dtype = result_type(x1, x2)
    if not dtype.is_floating_point:
        raise DTypeError(f"needs a floating-point dtype, but got {dtype}")
    if eps < 0:
        raise OperationError(f"eps must not be negative, but got {eps}")
    dtype = promote_types(*(x.dtype if x.dtype.is_floating_point else dtype for x in (x1, x2)))  # 0-dim ones count.
    a, b = aligned((x1, x2), dtype)
    axis = resolve_axis(dim, a.ndim)
    product = Total((axis,))(a * b) if a.ndim else a * b
    return cast(product / raised_to(norm(a, 2, axis), eps) / raised_to(norm(b, 2, axis), eps), dtype)


def pdist_gradient(grad: Tensor, input: Tensor, p: float, distances: Tensor) -> Tensor:
    """Return the gradient of `pdist` by its input, given its result."""
    _check_rows(input, p)
    expected = RowDistances(float(p)).shape(input._spec)
    if not grad._spec == distances._spec == expected:
        raise ShapeError(f"the gradient and the distances must both be {expected.shape} of {expected.dtype}")
    return owned(cast(RowDistancesGrad(float(p))(widen(grad), widen(input), widen(distances)), input.dtype))


def _check_points(x: Tensor, p: float) -> None:
    if not x.dtype.is_floating_point:
        raise DTypeError(f"needs a floating-point dtype, but got {x.dtype}")
    if not p >= 0:
        raise OperationError(f"p must not be negative, but got {p}")


def _check_rows(input: Tensor, p: float) -> None:
    if input.ndim != 2:
        raise ShapeError(f"input must be (points, features), but is {input._spec.shape}")
    _check_points(input, p)
