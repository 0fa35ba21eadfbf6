"""The fully connected layers."""

from __future__ import annotations

from tenon.core.dtypes import HALF_DTYPES
from tenon.core.errors import DTypeError, ShapeError
from tenon.core.tensor import Tensor
from tenon.ops.arguments import owned
from tenon.ops.registry import functional
from tenon.prims.biased import Biased
from tenon.prims.matmul import Linear, MatMul
from tenon.prims.pointwise import add
from tenon.prims.views import reshape

_LINEAR = Linear()


@functional(out=True)
def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return `input @ weight.T + bias`, for `input` `(..., in_features)` and `weight` `(out_features, in_features)`.

    A `weight` of one dimension gives a result without the last axis.
    """
    shape, weight_shape = input._spec.shape, weight._spec.shape
    if shape and len(weight_shape) == 2:
        if bias is not None and input._spec.dtype in HALF_DTYPES:
            return Biased(_LINEAR)(input, weight, bias)
        product = _LINEAR(input, weight)
    elif shape and len(weight_shape) == 1:
        product = owned(reshape(_LINEAR(input, reshape(weight, (1, *weight_shape))), shape[:-1]))
    else:
        raise ShapeError(f"input {shape} needs at least one dimension, and weight {weight_shape} one or two")
    if bias is None:
        return product
    if bias._spec.dtype is not product._spec.dtype:
        raise DTypeError(f"bias is {bias.dtype}, but input is {input.dtype}")
    result = add(product, bias)
    if result._spec.shape != product._spec.shape:
        raise ShapeError(f"bias {bias._spec.shape} does not broadcast to the output {product._spec.shape}")
    return result


@functional(function=True)
def bilinear(input1: Tensor, input2: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return `input1 @ weight[k] @ input2 + bias[k]` for each `k`, over the last axes of two equal batches."""
    first, second, weight_shape = input1._spec.shape, input2._spec.shape, weight._spec.shape
    if not (first and second) or first[:-1] != second[:-1]:
        raise ShapeError(f"input1 {first} and input2 {second} must agree in all but their last dimension")
    if weight_shape[1:] != (first[-1], second[-1]):
        raise ShapeError(f"weight must be (out_features, {first[-1]}, {second[-1]}), but is {weight_shape}")
    batch, (count, height, width) = first[:-1], weight_shape
    halfway = reshape(_LINEAR(input2, reshape(weight, (count * height, width))), (*batch, count, height))
    product = owned(reshape(MatMul()(halfway, reshape(input1, (*first, 1))), (*batch, count)))
    if bias is not None and bias._spec.shape != (count,):
        raise ShapeError(f"bias must be ({count},) for weight {weight_shape}, but is {bias._spec.shape}")
    return product if bias is None else product + bias
