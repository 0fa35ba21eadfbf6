"""The Fourier transforms and the count sketch of compact bilinear pooling. Their batch sizes only tuned a GPU."""

from __future__ import annotations

from tenon.core.dtypes import int64
from tenon.core.tensor import Tensor
from tenon.mx.adapting import expect_shape, ops
from tenon.mx.base import MXNetError
from tenon.mx.registry import mxnet_operator
from tenon.prims.pointwise import cast


@mxnet_operator("_contrib_fft")
def fft(data: Tensor, *, compute_size: int = 128) -> Tensor:
    """Return the transform of the last axis, twice as long, with real and imaginary parts in turn."""
    return cast(ops.flatten(ops.view_as_real(ops["fft.fft"](data)), -2), data.dtype)


@mxnet_operator("_contrib_ifft")
def ifft(data: Tensor, *, compute_size: int = 128) -> Tensor:
    """Return the real part of the inverse of `fft`, not divided by the length."""
    if data.shape[-1] % 2 != 0:
        raise MXNetError(f"the last axis of data {tuple(data.shape)} must hold pairs of real and imaginary parts")
    spectrum = ops.complex(data[..., ::2], data[..., 1::2])
    return ops.real(ops["fft.ifft"](spectrum, norm="forward"))


@mxnet_operator("_contrib_count_sketch")
def count_sketch(data: Tensor, h: Tensor, s: Tensor, *, out_dim: int, processing_batch_size: int = 32) -> Tensor:
    """Project the last axis to `out_dim`: feature `i` is added, times the sign `s[i]`, to the feature `h[i]`."""
    features = data.shape[-1]
    h, s = (ops.flatten(expect_shape(*pair, (1, features), or_else=(features,))) for pair in (("h", h), ("s", s)))
    blank = ops.zeros(*data.shape[:-1], out_dim, dtype=data.dtype)
    return ops.index_add(blank, -1, cast(h, int64), data * s.detach())
