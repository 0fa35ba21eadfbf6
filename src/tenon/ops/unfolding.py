"""An image's windows as the columns of a matrix, and back."""

from __future__ import annotations

import math

from tenon.core.dims import require
from tenon.core.dtypes import Kind
from tenon.core.errors import ShapeError, UnsupportedError
from tenon.core.spec import Spec
from tenon.core.tensor import Tensor
from tenon.ops.arguments import as_shape, owned
from tenon.ops.convolving import batched, symmetric_window, unbatched
from tenon.ops.registry import functional
from tenon.ops.windows import PerAxis, per_axis
from tenon.prims.unfolding import Columns, ColumnsGrad
from tenon.prims.views import reshape


@functional()
def unfold(
    input: Tensor, kernel_size: PerAxis, dilation: PerAxis = 1, padding: PerAxis = 0, stride: PerAxis = 1
) -> Tensor:
    """Return the windows of `([batch,] channels, height, width)` as `([batch,] channels * taps, positions)`."""
    x = batched(input, 2)
    columns = _columns(x, kernel_size, dilation, padding, stride)(x)
    shape = columns._spec.shape
    return owned(reshape(columns, (*input.shape[:-3], math.prod(shape[1:4]), math.prod(shape[4:]))))


@functional()
def fold(
    input: Tensor,
    output_size: PerAxis,
    kernel_size: PerAxis,
    dilation: PerAxis = 1,
    padding: PerAxis = 0,
    stride: PerAxis = 1,
) -> Tensor:
    """Put the columns of `unfold` back in an image of `output_size`. Where windows overlap, they add up."""
    x = batched(input, 1)
    forward = _columns(x, kernel_size, dilation, padding, stride)
    (batch, rows, count), taps = x._spec.shape, math.prod(forward.kernel)
    require(rows % taps == 0, lambda: f"input {input._spec.shape} has {rows} rows, not a multiple of the {taps} taps")
    is_pair = isinstance(output_size, tuple | list) and len(output_size) == 2
    plane = as_shape([output_size]) if is_pair else per_axis("output_size", output_size, 2, 0)
    image = Spec((batch, rows // taps, *plane), x.dtype)
    shape = forward.shape(image).shape
    if count != math.prod(shape[4:]):
        raise ShapeError(f"input {input._spec.shape} has {count} columns, but {shape[4:]} windows fit in {plane}")
    result = ColumnsGrad(forward, image.shape)(reshape(x, shape))
    return result if x is input else unbatched(result)


def _columns(x: Tensor, kernel_size: PerAxis, dilation: PerAxis, padding: PerAxis, stride: PerAxis) -> Columns:
    if 0 in x._spec.shape[1:]:
        raise ShapeError(f"only the batch may be empty, but input is {x._spec.shape}")
    if x.dtype._kind is Kind.INTEGER:
        raise UnsupportedError(f"not defined for {x.dtype}")
    return Columns(symmetric_window(2, stride, padding, dilation), per_axis("kernel_size", kernel_size, 2, 1))
