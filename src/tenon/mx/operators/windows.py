"""Convolution, its transpose and pooling, over one, two or three spatial axes."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Literal

from tenon.core.dims import Dim, Shape, known, require
from tenon.core.limits import finfo, iinfo
from tenon.core.spec import Spec
from tenon.core.tensor import Tensor
from tenon.mx.adapting import expect_shape, ops
from tenon.mx.base import MXNetError
from tenon.mx.registry import mxnet_operator
from tenon.ops.convolving import symmetric_window, transposed_sizes
from tenon.ops.windows import per_axis
from tenon.prims.arithmetic import widen
from tenon.prims.convolution import Convolution
from tenon.prims.creation import full
from tenon.prims.pointwise import cast
from tenon.prims.pooling import MaxPool
from tenon.prims.unfolding import Columns, ColumnsGrad
from tenon.prims.views import reshape
from tenon.prims.windows import Window

Layout = Literal["NCW", "NCHW", "NCDHW", "NWC", "NHWC", "NDHWC"]


@mxnet_operator("Convolution_v1", only_if={"bias": lambda no_bias: not no_bias})
@mxnet_operator("Convolution", only_if={"bias": lambda no_bias: not no_bias})
def convolution(
    data: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    *,
    kernel: tuple[int, ...],
    stride: tuple[int, ...] = (),
    dilate: tuple[int, ...] = (),
    pad: tuple[int, ...] = (),
    num_filter: int,
    num_group: int = 1,
    workspace: int = 1024,
    no_bias: bool = False,
    cudnn_tune: Literal["off", "limited_workspace", "fastest"] | None = None,
    cudnn_off: bool = False,
    layout: Layout | None = None,
) -> Tensor:
    """Cross-correlate `data` with `num_filter` filters, and add `bias`. `weight` is in the layout of `data`."""
    rank, is_last = _rank(data, kernel), _is_channels_last(layout, data)
    if is_last:
        data = ops.movedim(data, -1, 1)
    depth = _per_group(data.shape[1], "channels of data", num_group)
    weight = expect_shape("weight", weight, (num_filter, *kernel, depth) if is_last else (num_filter, depth, *kernel))
    bias = expect_shape("bias", bias, (num_filter,))
    weight = ops.movedim(weight, -1, 1) if is_last else weight
    result = ops[f"conv{rank}d"](data, weight, bias, stride or 1, pad or 0, dilate or 1, num_group)
    return ops.movedim(result, 1, -1) if is_last else result


@mxnet_operator("Deconvolution", only_if={"bias": lambda no_bias: not no_bias})
def deconvolution(
    data: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    *,
    kernel: tuple[int, ...],
    stride: tuple[int, ...] = (),
    dilate: tuple[int, ...] = (),
    pad: tuple[int, ...] = (),
    adj: tuple[int, ...] = (),
    target_shape: tuple[int, ...] = (),
    num_filter: int,
    num_group: int = 1,
    workspace: int = 512,
    no_bias: bool = True,
    cudnn_tune: Literal["off", "limited_workspace", "fastest"] | None = None,
    cudnn_off: bool = False,
    layout: Layout | None = None,
) -> Tensor:
    """Spread each position of `data` over a window of the output: the transpose of `Convolution`.

    `pad` is cut from each side, and `adj` lengthens the far side. A `target_shape` chooses them both.
    """
    rank, is_last = _rank(data, kernel), _is_channels_last(layout, data)
    if is_last:
        data = ops.movedim(data, -1, 1)
    channels, depth = data.shape[1], _per_group(num_filter, "filters", num_group)
    weight = expect_shape("weight", weight, (channels, *kernel, depth) if is_last else (channels, depth, *kernel))
    bias = expect_shape("bias", bias, (num_filter,))
    weight = ops.movedim(weight, -1, 1) if is_last else weight
    if any(target_shape):
        whole = transposed_sizes(symmetric_window(rank, stride or 1, 0, dilate or 1), data.shape[2:], kernel)
        wanted = per_axis("target_shape", target_shape, rank, 1)
        spare = [size - target for size, target in zip(whole, wanted, strict=True)]
        for size in spare:
            require(size >= 0, lambda: f"target_shape {target_shape} is larger than the {whole} that the windows cover")
        pad, adj = tuple((size + 1) // 2 for size in spare), tuple(size % 2 for size in spare)
    result = ops[f"conv_transpose{rank}d"](data, weight, bias, stride or 1, pad or 0, adj or 0, num_group, dilate or 1)
    return ops.movedim(result, 1, -1) if is_last else result


@mxnet_operator("Pooling")
def pooling(
    data: Tensor,
    *,
    kernel: tuple[int, ...] = (),
    pool_type: Literal["max", "avg", "sum", "lp"] = "max",
    global_pool: bool = False,
    cudnn_off: bool = False,
    pooling_convention: Literal["valid", "full", "same"] = "valid",
    stride: tuple[int, ...] = (),
    pad: tuple[int, ...] = (),
    p_value: int | None = None,
    count_include_pad: bool | None = None,
    layout: Layout | None = None,
) -> Tensor:
    """Return the maximum, mean, sum or `p_value`-norm of each window, or with `global_pool` of each whole plane.

    The convention "full" rounds the number of windows up, and "same" gives one for each step. Padding counts towards
    a mean unless `count_include_pad` is false, but what hangs past it never does.
    """
    is_last = _is_channels_last(layout, data)
    x = ops.movedim(data, -1, 1) if is_last else data
    if global_pool:
        kernel, stride, pad, pooling_convention = tuple(x.shape[2:]), (), (), "valid"
    rank = _rank(x, kernel)
    steps, before = per_axis("stride", stride or 1, rank, 1), per_axis("pad", pad or 0, rank, 0)
    if pooling_convention == "same" and any(before):
        raise MXNetError(f"the convention 'same' takes no padding, but pad is {pad}")
    taps = kernel if global_pool else per_axis("kernel", kernel, rank, 1)
    overhang = {"valid": [0] * rank, "full": [n - 1 for n in steps], "same": [n - 1 for n in taps]}[pooling_convention]
    padding = tuple((width, width + extra) for width, extra in zip(before, overhang, strict=True))
    window = Window(steps, padding, (1,) * rank)

    def totals(values: Tensor) -> Tensor:
        return ops.sum(values, tuple(range(2, x.ndim)), True) if global_pool else _sums(values, kernel, window)

    if pool_type == "max":
        result = _maxima(x, kernel, window)
    elif pool_type == "lp":
        if p_value is None or p_value < 1:
            raise MXNetError(f"pool_type 'lp' needs a positive p_value, but got {p_value}")
        result = totals(widen(x)) if p_value == 1 else _root(totals(ops.pow(widen(x), p_value)), p_value)
    elif pool_type == "avg":
        result = totals(widen(x)) / _counts(widen(x), kernel, window, count_include_pad is not False)
    else:
        result = totals(widen(x))
    result = cast(result, data.dtype)
    return ops.movedim(result, 1, -1) if is_last else result


@mxnet_operator("Pooling_v1")
def pooling_v1(
    data: Tensor,
    *,
    kernel: tuple[int, ...] = (),
    pool_type: Literal["max", "avg", "sum"] = "max",
    global_pool: bool = False,
    pooling_convention: Literal["valid", "full"] = "valid",
    stride: tuple[int, ...] = (),
    pad: tuple[int, ...] = (),
) -> Tensor:
    """The older `Pooling`. Its padding holds zeros even for a maximum, and a mean divides by the whole window."""
    if global_pool:
        return pooling(data, pool_type=pool_type, global_pool=True)
    widths = per_axis("pad", pad or 0, _rank(data, kernel), 0)
    padded = ops.constant_pad_nd(data, [width for width in widths[::-1] for _ in range(2)], 0)
    kind: Literal["max", "sum"] = "max" if pool_type == "max" else "sum"
    result = pooling(padded, kernel=kernel, pool_type=kind, pooling_convention=pooling_convention, stride=stride)
    return result / math.prod(kernel) if pool_type == "avg" else result


@mxnet_operator("im2col")
def im2col(
    data: Tensor,
    *,
    kernel: tuple[int, ...],
    stride: tuple[int, ...] = (),
    dilate: tuple[int, ...] = (),
    pad: tuple[int, ...] = (),
) -> Tensor:
    """Return the windows of `(batch, channels, ...)` as `(batch, channels * taps, positions)`."""
    columns = _columns(_rank(data, kernel), kernel, stride, dilate, pad)(data)
    return reshape(columns, _as_matrices(columns.shape))


@mxnet_operator("col2im")
def col2im(
    data: Tensor,
    *,
    output_size: tuple[int, ...],
    kernel: tuple[int, ...],
    stride: tuple[int, ...] = (),
    dilate: tuple[int, ...] = (),
    pad: tuple[int, ...] = (),
) -> Tensor:
    """Put the columns of `im2col` back in an image of `output_size`. Where windows overlap, they add up."""
    if data.ndim != 3 or not kernel:
        raise MXNetError(f"data must be (batch, rows, positions) and kernel not empty, but got {data.shape}, {kernel}")
    columns = _columns(len(kernel), kernel, stride, dilate, pad)
    channels = data.shape[1] // math.prod(kernel)
    image = Spec((data.shape[0], channels, *per_axis("output_size", output_size, len(kernel), 1)), data.dtype)
    shape = columns.shape(image).shape
    return ColumnsGrad(columns, image.shape)(reshape(expect_shape("data", data, _as_matrices(shape)), shape))


def _columns(rank: int, kernel: Shape, stride: Shape, dilate: Shape, pad: Shape) -> Columns:
    return Columns(symmetric_window(rank, stride or 1, pad or 0, dilate or 1), per_axis("kernel", kernel, rank, 1))


def _as_matrices(columns: Shape) -> Shape:
    """Merge `(batch, channels, *taps, *positions)` into three axes."""
    middle = len(columns) // 2 + 1
    return columns[0], math.prod(columns[1:middle]), math.prod(columns[middle:])


def _per_group(count: Dim, what: str, groups: int) -> Dim:
    if groups < 1 or count % groups != 0:
        raise MXNetError(f"the {count} {what} do not divide into {groups} groups")
    return count // groups


def _rank(data: Tensor, kernel: Shape) -> int:
    if len(kernel) not in (1, 2, 3) or data.ndim != len(kernel) + 2:
        raise MXNetError(f"kernel {kernel} needs 1 to 3 sizes, one for each spatial axis of data {tuple(data.shape)}")
    return len(kernel)


def _is_channels_last(layout: str | None, data: Tensor) -> bool:
    if layout is not None and len(layout) != data.ndim:
        raise MXNetError(f"the layout {layout} does not fit data {tuple(data.shape)}")
    return layout is not None and layout.endswith("C")


def _on_planes(pool: Callable[[Tensor, Shape, Window], Tensor], x: Tensor, kernel: Shape, window: Window) -> Tensor:
    """The generated kernels take images, so a sequence becomes an image of one row."""
    if x.ndim != 3:
        return pool(x, kernel, window)
    plane = Window((1, *window.stride), ((0, 0), *window.padding), (1, 1))
    result = pool(reshape(x, (*x.shape[:2], 1, x.shape[2])), (1, *kernel), plane)
    return reshape(result, (*result.shape[:2], result.shape[3]))


def _maxima(x: Tensor, kernel: Shape, window: Window) -> Tensor:
    axes = zip(
        x.shape[2:], window.output_sizes(x.shape[2:], kernel), window.stride, window.padding, kernel, strict=True
    )
    if not all(
        known(after < taps) or (before < taps and known((count - 1) * step < before + size))
        for size, count, step, (before, after), taps in axes
    ):  # A window may lie wholly in padding, and then gives the lowest number.
        lowest = (finfo if x.dtype.is_floating_point else iinfo)(x.dtype).min
        x = ops.constant_pad_nd(x, [width for pair in window.padding[::-1] for width in pair], lowest)
        window = Window(window.stride, ((0, 0),) * len(kernel), window.dilation)
    return _on_planes(lambda x, kernel, window: MaxPool(window, kernel)(x)[0], x, kernel, window)


def _sums(x: Tensor, kernel: Shape, window: Window) -> Tensor:
    def pool(x: Tensor, kernel: Shape, window: Window) -> Tensor:
        return Convolution(window, x.shape[1])(x, full((x.shape[1], 1, *kernel), 1, x.dtype))

    return _on_planes(pool, x, kernel, window)


def _root(x: Tensor, degree: int) -> Tensor:
    """Return the root with the sign of `x`, since MXNet sums no absolute values. At zero it has no gradient."""
    return ops.sign(x) * ops.pow(ops.where(x == 0, 1, ops.abs(x)), 1 / degree)


def _counts(x: Tensor, kernel: Shape, window: Window, counts_padding: bool) -> Tensor:
    """Return how many taps count towards the mean of each window, or 1 if none do: that mean is 0."""
    margins = [before if counts_padding else 0 for before, _ in window.padding]
    rest = tuple(
        (before - margin, after - margin) for (before, after), margin in zip(window.padding, margins, strict=True)
    )
    if not any(after for _, after in rest):
        return cast(math.prod(kernel), x.dtype)
    counted = full((1, 1, *(size + 2 * margin for size, margin in zip(x.shape[2:], margins, strict=True))), 1, x.dtype)
    return ops.clamp_min(_sums(counted, kernel, Window(window.stride, rest, window.dilation)), 1)
