"""What the ordinary operators do with a quantized tensor.

Whatever moves, orders, clips or averages elements works on the integers. As in PyTorch, only comparisons and the
curved activations pass through floats.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tenon.core.dtypes import DType, float32, float64
from tenon.core.errors import DTypeError, UnsupportedError
from tenon.core.limits import iinfo
from tenon.core.promotion import Operand
from tenon.core.state import needs_data
from tenon.core.tensor import Tensor, from_array
from tenon.ops.registry import OPERATORS
from tenon.prims.pointwise import cast, round_even
from tenon.prims.views import expand
from tenon.quantized.quantizers import PerChannel, PerTensor, Quantizer, along, saturate
from tenon.quantized.tensor import is_quantized, overwrite, parts, quantized, rule, trust, uniform_parts

_Rule = Callable[..., Any]


def _for_each(names: str) -> Callable[[_Rule], _Rule]:
    """Declare a rule for several operators. Its first argument is the operator, to call on ordinary tensors."""

    def declare(function: _Rule) -> _Rule:
        for name in names.split():
            rule(name)(functools.partial(function, OPERATORS[name].function))
        return function

    return declare


def _as_integers(value: Operand, x: Tensor) -> Tensor:
    """Return the integers that stand for `value` under the quantizer of `x`."""
    integers, quantizer = uniform_parts(x)
    if is_quantized(value):
        assert isinstance(value, Tensor)
        data = parts(value)
        if data.quantizer == quantizer and value.dtype is x.dtype:
            return data.integers
        value = data.values()
    return quantizer.quantize(cast(value, float32), integers.dtype)


# Questions, and copies.

trust("layout", "itemsize", "nbytes", "retains_grad", *(name for name in vars(Tensor) if name.startswith("is_")))
rule("int_repr")(lambda input: parts(input).integers.clone())
rule("qscheme")(lambda input: parts(input).quantizer.scheme)
rule("q_scale")(lambda input: uniform_parts(input)[1].scale)
rule("q_zero_point")(lambda input: uniform_parts(input)[1].zero_point)
rule("q_per_channel_scales")(lambda input: _channels(input).scales.clone())
rule("q_per_channel_zero_points")(lambda input: _channels(input).zero_points.clone())
rule("q_per_channel_axis")(lambda input: _channels(input).axis)
rule("item")(lambda input: parts(input).values().item())


def _channels(x: Tensor) -> PerChannel:
    if not isinstance(quantizer := parts(x).quantizer, PerChannel):
        raise UnsupportedError("the tensor has one scale and no channels; use q_scale() and q_zero_point()")
    return quantizer


@rule("dequantize")
def _dequantize(input: Tensor | Sequence[Tensor]) -> Any:
    return parts(input).values() if isinstance(input, Tensor) else tuple(each.dequantize() for each in input)


@_for_each("clone contiguous cpu empty_like")
def _same_shape(operator: _Rule, input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    data = parts(input)
    if kwargs.get("dtype") is input.dtype:
        del kwargs["dtype"]
    result = operator(data.integers, *args, **kwargs)
    if result.dtype is not data.integers.dtype:
        raise DTypeError(f"a tensor of {input.dtype} cannot become {result.dtype}; use dequantize() or int_repr()")
    return input if result is data.integers else quantized(result, data.quantizer)


@rule("to")
def _to(input: Tensor, *targets: Any, **kwargs: Any) -> Tensor:
    wanted = [each.dtype if isinstance(each, Tensor) else each for each in (*targets, kwargs.pop("dtype", None))]
    for dtype in wanted:
        if isinstance(dtype, DType) and dtype is not input.dtype:
            raise DTypeError(f"a tensor of {input.dtype} cannot be cast to {dtype}; use dequantize() or quantize it")
    return _same_shape(Tensor.to, input, *(each for each in wanted if not isinstance(each, DType)), **kwargs)


@rule("type")
def _type(input: Tensor, dtype: Any = None, non_blocking: bool = False) -> Any:
    name = input.dtype._name.replace("qu", "QU").replace("q", "Q").replace("int", "Int")
    return f"tenon.quantized.{name}Tensor" if dtype is None else _to(input, dtype)


@rule("equal")
def _equal(input: Tensor, other: Tensor) -> bool:
    if input.dtype is not other.dtype:
        return False
    first, second = parts(input), parts(other)
    if type(first.quantizer) is not type(second.quantizer):
        return False
    pairs = zip(vars(first.quantizer).values(), vars(second.quantizer).values(), strict=True)
    return all(x.equal(y) if isinstance(x, Tensor) else x == y for x, y in [*pairs, (first.integers, second.integers)])


# Moving and choosing elements.


@_for_each("""
    view reshape flatten ravel unflatten squeeze unsqueeze permute transpose swapaxes movedim t expand broadcast_to
    narrow select index diagonal Tensor.unfold split split_with_sizes chunk unbind tensor_split
""")
def _view(operator: _Rule, input: Tensor, *args: Any, **kwargs: Any) -> Any:
    data = parts(input)
    if any(isinstance(each, DType) for each in (*args, *kwargs.values())):
        raise UnsupportedError("a quantized tensor cannot be viewed as another dtype; use int_repr()")
    result, quantizer = operator(data.integers, *args, **kwargs), data.quantizer
    if isinstance(quantizer, PerTensor):
        return (
            quantized(result, quantizer)
            if isinstance(result, Tensor)
            else tuple(quantized(x, quantizer) for x in result)
        )
    # The same view of each element's channel number shows, in its strides, where the channels went.
    needs_data("a view of a tensor that is quantized per channel reads a tensor's values")
    numbers = along(from_array(np.arange(quantizer.scales.numel())), quantizer.axis, input.ndim)
    operator = Tensor.reshape if operator is Tensor.view else operator  # A copy is then refused, in better words.
    places = operator(expand(numbers, input._spec.shape), *args, **kwargs)
    if isinstance(result, Tensor):
        return quantized(result, _following(quantizer, places))
    return tuple(quantized(x, _following(quantizer, each)) for x, each in zip(result, places, strict=True))


def _following(quantizer: PerChannel, places: Tensor) -> Quantizer:
    """Return the quantizer of a view whose elements come from the channels `places`."""
    if not places.numel():
        return PerTensor(1.0, 0)
    axes = [axis for axis, size in enumerate(places.shape) if size > 1 and places.stride(axis)]
    is_whole = not quantizer.zero_points.dtype.is_floating_point
    if len(axes) > 1 or not (places.ndim or is_whole):
        raise UnsupportedError("the channels of a tensor that is quantized per channel must stay along one dimension")
    if not axes and is_whole:
        channel = places[(0,) * places.ndim]
        return PerTensor(quantizer.scales[channel].item(), quantizer.zero_points[channel].item())
    axis = axes[0] if axes else 0
    channels = places[tuple(slice(None) if each == axis else 0 for each in range(places.ndim))]
    return PerChannel(quantizer.scales[channels], quantizer.zero_points[channels], axis)


rule("T")(lambda input: input.permute(*reversed(range(input.ndim))))
rule("mT")(lambda input: input.transpose(-2, -1))
rule("view_as")(lambda input, other: input.view(other.shape))
rule("reshape_as")(lambda input, other: input.reshape(other.shape))
rule("expand_as")(lambda input, other: input.expand(other.shape))


@_for_each("""
    as_strided flip roll repeat tile index_select masked_select gather pixel_shuffle pixel_unshuffle channel_shuffle
    max min sort topk max_pool1d max_pool2d max_pool3d
""")
def _choose(operator: _Rule, input: Tensor, *args: Any, **kwargs: Any) -> Any:
    """The result, or the first of a pair of values and positions, holds elements of `input`."""
    integers, quantizer = uniform_parts(input)
    if operator.__name__ in ("max", "min") and any(isinstance(each, Tensor) for each in (*args, *kwargs.values())):
        raise UnsupportedError("a quantized tensor cannot be compared with another here; dequantize() it first")
    result = operator(integers, *args, **kwargs)
    if isinstance(result, Tensor):
        return quantized(result, quantizer)
    return getattr(result, "_make", tuple)((quantized(result[0], quantizer), result[1]))


@_for_each("cat stack")
def _join(operator: _Rule, tensors: Sequence[Tensor], *args: Any, **kwargs: Any) -> Tensor:
    """The result has the first tensor's scale and zero point."""
    first = tensors[0]
    if any(each.dtype is not first.dtype for each in tensors):
        raise DTypeError(f"the tensors must have one dtype, but are {', '.join(str(each.dtype) for each in tensors)}")
    return quantized(operator([_as_integers(each, first) for each in tensors], *args, **kwargs), parts(first).quantizer)


@rule("pad")
def _pad(input: Tensor, pad: Sequence[int], mode: str = "constant", value: float | None = None) -> Tensor:
    integers, quantizer = uniform_parts(input)
    if mode == "constant":
        value = _as_integers(value, input).item() if value else quantizer.zero_point
    return quantized(OPERATORS["pad"].function(integers, pad, mode, value), quantizer)


rule("constant_pad_nd")(lambda input, pad, value=0: _pad(input, pad, "constant", value))


@rule("dropout")
def _dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    if training and p:
        raise UnsupportedError("a quantized tensor passes only when not training")
    return input


# Writing.


@rule("copy_")
def _copy(input: Tensor, src: Operand, non_blocking: bool = False) -> Tensor:
    """A quantized source brings its scale and zero point along. Floats are rounded to those of `input`."""
    if not is_quantized(input):
        raise DTypeError(f"a quantized tensor cannot be copied to one of {input.dtype}; dequantize() it first")
    if isinstance(src, Tensor) and is_quantized(src):
        return overwrite(input, src if src.shape == input.shape else src.expand(input.shape))
    data = parts(input)
    data.integers.copy_(data.quantizer.quantize(cast(src, float32).expand(input.shape), data.integers.dtype))
    return input


rule("fill_")(lambda input, value: _copy(input, value.dequantize() if is_quantized(value) else value))
rule("zero_")(lambda input: _copy(input, 0))


@rule("index_assign")
def _assign(input: Tensor, subscript: Any, value: Any) -> None:
    uniform_parts(input)[0][subscript] = _as_integers(value, input)


@rule("masked_fill")
def _masked_fill(input: Tensor, mask: Tensor, value: Operand) -> Tensor:
    integers, quantizer = uniform_parts(input)
    return quantized(integers.masked_fill(mask, _as_integers(value, input)), quantizer)


@rule("index_put")
def _index_put(input: Tensor, indices: Sequence[Tensor | None], values: Tensor, accumulate: bool = False) -> Tensor:
    if accumulate:
        raise UnsupportedError("accumulate is not defined for a quantized tensor")
    integers, quantizer = uniform_parts(input)
    return quantized(integers.index_put(indices, _as_integers(values, input)), quantizer)


# Arithmetic.


@_for_each("eq ne lt le gt ge")
def _compare(operator: _Rule, input: Any, other: Any) -> Tensor:
    return operator(*(parts(each).values() if is_quantized(each) else each for each in (input, other)))


@rule("clamp")
def _clamp(input: Tensor, min: Operand | None = None, max: Operand | None = None) -> Tensor:
    integers, quantizer = uniform_parts(input)
    return quantized(
        integers.clamp(*(None if each is None else _as_integers(each, input) for each in (min, max))), quantizer
    )


@rule("hardtanh")
def _hardtanh(input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False) -> Tensor:
    result = _clamp(input, min_val, max_val)
    return overwrite(input, result) if inplace else result


rule("relu")(lambda input: _clamp(input, 0))
rule("relu6")(lambda input, inplace=False: _hardtanh(input, 0, 6, inplace))


@_for_each("leaky_relu threshold gelu std sigmoid hardsigmoid tanh")
def _through_floats(operator: _Rule, input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """A function with a bounded range spreads that over the integers. Any other keeps the scale of `input`."""
    integers, quantizer = uniform_parts(input)
    call = inspect.signature(operator).bind(quantizer.dequantize(integers), *args, **kwargs)
    limits = iinfo(integers.dtype)
    if operator.__name__ == "tanh":
        quantizer = PerTensor(2.0 ** (1 - limits.bits), (limits.min + limits.max + 1) // 2)
    elif operator.__name__.endswith("sigmoid"):
        quantizer = PerTensor(2.0**-limits.bits, limits.min)
    result = quantized(quantizer.quantize(operator(*call.args, **call.kwargs), integers.dtype), quantizer)
    return overwrite(input, result) if call.arguments.get("inplace") else result


@_for_each("""
    mean avg_pool1d avg_pool2d avg_pool3d adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d
    interpolate upsample upsample_nearest upsample_bilinear
""")
def _average(operator: _Rule, input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """Average the integers' distances from the zero point, in float64, where their sums are exact."""
    integers, quantizer = uniform_parts(input)
    if kwargs.pop("dtype", None) not in (None, input.dtype):
        raise DTypeError(f"the mean of a tensor of {input.dtype} has that dtype")
    means = operator(cast(integers, float64) - quantizer.zero_point, *args, **kwargs)
    return quantized(saturate(round_even(means + quantizer.zero_point), integers.dtype), quantizer)
