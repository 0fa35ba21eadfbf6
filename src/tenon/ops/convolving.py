"""Turns a convolution's settings into its primitive, forward and backward, for any number of spatial axes.

A transposed convolution is the gradient of an ordinary one for its input.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenon.core.dims import Shape, require
from tenon.core.dispatch import Call
from tenon.core.dtypes import HALF_DTYPES
from tenon.core.errors import DTypeError, OperationError, ShapeError
from tenon.core.spec import Spec
from tenon.core.tensor import Tensor
from tenon.ops.arguments import as_int, as_shape, owned
from tenon.ops.windows import PerAxis, check_gradient, check_rank, per_axis
from tenon.prims.biased import Biased
from tenon.prims.convolution import Convolution, ConvolutionInputGrad
from tenon.prims.reduction import Sum
from tenon.prims.views import Slice, Spread, reshape
from tenon.prims.windows import Window


def convolve(
    rank: int,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: PerAxis,
    padding: PerAxis | str,
    dilation: PerAxis,
    groups: int,
    output_padding: PerAxis | None = None,
) -> Tensor:
    """Convolve an input with `rank` spatial axes, batched or not. With an `output_padding`, transposed."""
    x = batched(input, rank)
    primitive, fed = _plan(x._spec, weight._spec, stride, padding, dilation, groups, output_padding)
    operands = _extended(x, fed), weight
    if bias is None:
        result = primitive(*operands)
    else:
        filters = primitive.sizes[1] if isinstance(primitive, ConvolutionInputGrad) else weight._spec.shape[0]
        if bias._spec.shape != (filters,):
            raise ShapeError(f"bias is {bias._spec.shape}, but weight {weight._spec.shape} has {filters} filters")
        if bias.dtype is not input.dtype:
            raise DTypeError(f"bias is {bias.dtype}, but input is {input.dtype}")
        bias = reshape(bias, (filters, *[1] * rank))
        result = Biased(primitive)(*operands, bias) if bias.dtype in HALF_DTYPES else primitive(*operands) + bias
    return result if x is input else unbatched(result)


def convolution_grads(
    grad_output: Tensor,
    input: Tensor | Spec,
    weight: Tensor | Spec,
    stride: PerAxis,
    padding: PerAxis,
    dilation: PerAxis,
    groups: int,
    output_padding: PerAxis | None = None,
    wanted: Sequence[bool] = (True, True, True),
) -> tuple[Any, Any, Any]:
    """Return the `wanted` gradients of a batched `convolve`, for its input, weight and bias, and None for the others.

    The input may be only a `Spec` if the weight's gradient is not wanted, and the other way round.
    """
    x_spec, weight_spec = (Spec(tuple(each.shape), each.dtype) for each in (input, weight))
    primitive, fed = _plan(x_spec, weight_spec, stride, padding, dilation, groups, output_padding)
    output = primitive.shape(Spec(fed, x_spec.dtype), weight_spec)
    check_gradient(grad_output, output.shape)
    x = _extended(input, fed) if isinstance(input, Tensor) else input
    x_grad, weight_grad = primitive.gradient(grad_output, Call((x, weight), output, wanted[:2]))
    if x_grad is not None and fed != x_spec.shape:
        for axis, size in enumerate(x_spec.shape):
            x_grad = owned(Slice(axis, 0, size).cut(x_grad))
    return x_grad, weight_grad, convolution_bias_grad(grad_output) if wanted[2] else None


def convolution_input_grad(
    input_size: Sequence[int],
    weight: Tensor,
    grad_output: Tensor,
    stride: PerAxis = 1,
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
) -> Tensor:
    """Return the gradient of a convolution for its input, a batch of `input_size`."""
    input = Spec(as_shape([input_size]), grad_output.dtype)
    return convolution_grads(grad_output, input, weight, stride, padding, dilation, groups, None, (True, False, False))[
        0
    ]


def convolution_weight_grad(
    input: Tensor,
    weight_size: Sequence[int],
    grad_output: Tensor,
    stride: PerAxis = 1,
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
) -> Tensor:
    """Return the gradient of a convolution for its weight, which has `weight_size`."""
    weight = Spec(as_shape([weight_size]), grad_output.dtype)
    return convolution_grads(grad_output, input, weight, stride, padding, dilation, groups, None, (False, True, False))[
        1
    ]


def convolution_bias_grad(grad_output: Tensor) -> Tensor:
    """Return the gradient of a convolution for its bias: the sum of `grad_output` over all axes but the second."""
    shape = grad_output._spec.shape
    if len(shape) < 2:
        raise ShapeError(f"grad_output must be (batch, channels, ...), but is {shape}")
    return owned(reshape(Sum((0, *range(2, len(shape))))(grad_output), shape[1:2]))


def batched(input: Tensor, rank: int) -> Tensor:
    """Return an input of channels and `rank` more axes with a batch axis before them: itself, if it has one."""
    shape = input._spec.shape
    check_rank(shape, rank)
    return input if len(shape) == rank + 2 else reshape(input, (1, *shape))


def unbatched(result: Tensor) -> Tensor:
    """Return a new batch of one without its batch axis."""
    return owned(reshape(result, result._spec.shape[1:]))


def symmetric_window(rank: int, stride: PerAxis, padding: Any, dilation: PerAxis) -> Window:
    """Return the window with these settings, which pads both sides of an axis alike."""
    pairs = tuple((width, width) for width in per_axis("padding", padding, rank, 0))
    return Window(per_axis("stride", stride, rank, 1), pairs, per_axis("dilation", dilation, rank, 1))


def same_padding(kernel: Shape, dilation: tuple[int, ...]) -> tuple[tuple[int, int], ...]:
    """Return the padding before and after each axis that keeps its size. An odd one out goes after."""
    totals = [gap * (taps - 1) for gap, taps in zip(dilation, kernel, strict=True)]
    return tuple((total // 2, total - total // 2) for total in totals)


def transposed_sizes(window: Window, positions: Shape, kernel: Shape) -> Shape:
    """Return the least sizes over which a window of `kernel` taps takes so many `positions`."""
    axes = zip(positions, kernel, window.stride, window.padding, window.dilation, strict=True)
    return tuple((count - 1) * step - sum(pads) + gap * (taps - 1) + 1 for count, taps, step, pads, gap in axes)


def _plan(
    x: Spec,
    weight: Spec,
    stride: PerAxis,
    padding: PerAxis | str,
    dilation: PerAxis,
    groups: int,
    output_padding: PerAxis | None,
) -> tuple[Convolution | ConvolutionInputGrad, Shape]:
    """Return the primitive, and the shape to which zeros must extend the input that it is fed."""
    rank, kernel = x.ndim - 2, weight.shape[2:]
    if rank < 1:
        raise ShapeError(f"input must be (batch, channels, ...), but is {x.shape}")
    if weight.ndim != rank + 2 or 0 in weight.shape:
        raise ShapeError(f"weight must have {rank + 2} dimensions, none of them empty, but is {weight.shape}")
    if 0 in x.shape[2:] and x.shape[0] != 0:
        raise ShapeError(f"input {x.shape} has an empty spatial dimension")
    (groups,) = per_axis("groups", as_int(groups, "groups"), 1, 1)
    if output_padding is None:
        return Convolution(_window(kernel, stride, padding, dilation), groups), x.shape

    window = symmetric_window(rank, stride, padding, dilation)
    extra = per_axis("output_padding", output_padding, rank, 0)
    if any(more >= max(step, gap) for more, step, gap in zip(extra, window.stride, window.dilation, strict=True)):
        raise OperationError(
            f"output_padding {extra} must be less than stride {window.stride} or dilation {window.dilation}"
        )
    if x.shape[1] != weight.shape[0]:
        raise ShapeError(
            f"input {x.shape} has {x.shape[1]} channels, but weight {weight.shape} takes {weight.shape[0]}"
        )
    sizes = tuple(size + more for size, more in zip(transposed_sizes(window, x.shape[2:], kernel), extra, strict=True))
    for size in sizes:
        require(size >= 1, lambda: f"padding {padding} leaves an output of {sizes} from input {x.shape}")
    # An output padding of a stride or more makes room for windows that the input lacks.
    fed = (
        *x.shape[:2],
        *(size + more // step for size, more, step in zip(x.shape[2:], extra, window.stride, strict=True)),
    )
    return ConvolutionInputGrad(Convolution(window, groups), (x.shape[0], weight.shape[1] * groups, *sizes)), fed


def _window(kernel: Shape, stride: PerAxis, padding: PerAxis | str, dilation: PerAxis) -> Window:
    window = symmetric_window(len(kernel), stride, 0 if isinstance(padding, str) else padding, dilation)
    if not isinstance(padding, str) or padding == "valid":
        return window
    if padding != "same":
        raise OperationError(f"padding must be 'same', 'valid' or numbers, but got {padding!r}")
    if max(window.stride) != 1:
        raise OperationError(f"padding='same' needs a stride of 1, but got {stride}")
    return Window(window.stride, same_padding(kernel, window.dilation), window.dilation)


def _extended(x: Tensor, shape: Shape) -> Tensor:
    for axis, (size, wanted) in enumerate(zip(x._spec.shape, shape, strict=True)):
        if size != wanted:
            x = Spread(Slice(axis, 0, size), (*shape[: axis + 1], *x._spec.shape[axis + 1 :]))(x)
    return x
