"""Products of tensors of any rank: along chosen dimensions, across them, or of every element with every other."""

from __future__ import annotations

from typing import Any

from tenon.core.dtypes import Kind
from tenon.core.errors import DTypeError, OperationError, ShapeError
from tenon.core.spec import broadcast, resolve_axis
from tenon.core.tensor import Tensor
from tenon.ops import reduction
from tenon.ops.arguments import as_axes, as_int, owned
from tenon.ops.einsum import einsum
from tenon.ops.registry import moving, operator
from tenon.prims.matmul import Bilinear
from tenon.prims.pointwise import conjugate
from tenon.prims.views import Concat, reshape, split


@operator(method=False, out="exact")
def tensordot(a: Tensor, b: Tensor, dims: Any = 2) -> Tensor:
    """Multiply `a` and `b`, and sum over `dims`: two lists of dimensions, or a count of `a`'s last and `b`'s first."""
    if isinstance(dims, Tensor):
        dims = dims.item() if dims.numel() == 1 else dims.tolist()
    if not isinstance(dims, tuple | list):
        if not 0 <= as_int(dims, "dims") <= min(a.ndim, b.ndim):
            raise OperationError(f"dims must lie between 0 and {min(a.ndim, b.ndim)}, but is {dims}")
        dims = list(range(-dims, 0)), list(range(dims))
    if len(dims) != 2:
        raise OperationError(f"dims must be a number or two lists, but is {dims}")
    a_axes, b_axes = as_axes(dims[0], a.ndim, "dims"), as_axes(dims[1], b.ndim, "dims")
    if len(a_axes) != len(b_axes):
        raise ShapeError(f"the two lists of dims must be equally long, but are {dims}")
    Bilinear.check_dtypes(a._spec, b._spec)
    shared = dict(zip(b_axes, a_axes, strict=True))
    return owned(einsum(a, range(a.ndim), b, [shared.get(axis, a.ndim + axis) for axis in range(b.ndim)]))


@operator(out="exact")
def inner(input: Tensor, other: Tensor) -> Tensor:
    """Return the dot product of every vector along the last dimension of `input` with every one of `other`."""
    if input.ndim == 0 or other.ndim == 0:
        return input * other
    if input.shape[-1] != other.shape[-1]:
        raise ShapeError(f"the last sizes of {input._spec.shape} and {other._spec.shape} must be equal")
    return tensordot(input, other, ([-1], [-1]))


@operator(name="linalg.vecdot", out="exact")
def vecdot(x: Tensor, y: Tensor, *, dim: int = -1) -> Tensor:
    """Return `sum(conj(x) * y, dim)`: the dot products of two broadcast batches of vectors."""
    Bilinear.check_dtypes(x._spec, y._spec)
    if x.dtype._kind < Kind.FLOAT:
        raise DTypeError(f"needs a floating-point or complex dtype, but got {x.dtype}")
    if x.ndim == y.ndim == 1 and x.shape != y.shape:
        raise ShapeError(f"two vectors must be equally long, but are {x._spec.shape} and {y._spec.shape}")
    return reduction.sum(conjugate(x) * y, as_int(dim, "dim"))


@operator()
def kron(input: Tensor, other: Tensor) -> Tensor:
    """Return the Kronecker product: a copy of `other` in the place of each element of `input`, scaled by it."""
    ndim = max(input.ndim, other.ndim)
    outer, block = ((*[1] * (ndim - x.ndim), *x.shape) for x in (input, other))
    left = reshape(input, tuple(each for size in outer for each in (size, 1)))
    right = reshape(other, tuple(each for size in block for each in (1, size)))
    return owned(reshape(left * right, tuple(count * size for count, size in zip(outer, block, strict=True))))


@operator(name="linalg.cross", out="exact")
@moving
def linalg_cross(input: Tensor, other: Tensor, *, dim: int = -1) -> Tensor:
    """Return the cross products of the vectors of length 3 along `dim`. The other dimensions broadcast."""
    if input.ndim != other.ndim:
        raise ShapeError(f"{input._spec.shape} and {other._spec.shape} must have the same number of dimensions")
    axis = resolve_axis(dim, input.ndim)
    if input.ndim == 0 or input.shape[axis] != 3 or other.shape[axis] != 3:
        raise ShapeError(f"dimension {dim} of {input._spec.shape} and {other._spec.shape} must have size 3")
    Bilinear.check_dtypes(input._spec, other._spec)
    broadcast(input._spec.shape, other._spec.shape)
    a, b = split(input, axis, [1, 1, 1]), split(other, axis, [1, 1, 1])
    return Concat(axis)(*(a[i] * b[j] - a[j] * b[i] for i, j in ((1, 2), (2, 0), (0, 1))))


@operator(out="exact")
@moving
def cross(input: Tensor, other: Tensor, dim: int | None = None) -> Tensor:
    """Return `linalg.cross`, by default along the first dimension of size 3, which may be that of a batch."""
    if dim is None and 3 not in input.shape:
        raise ShapeError(f"input {input._spec.shape} has no dimension of size 3")
    return linalg_cross(input, other, dim=input.shape.index(3) if dim is None else dim)
