"""Views of the same bytes as another dtype, which include complex numbers seen as pairs of reals."""

from __future__ import annotations

import numpy as np

from tenon.core.dims import require
from tenon.core.dispatch import Call, Gradients, View
from tenon.core.dtypes import DType
from tenon.core.errors import ShapeError
from tenon.core.settings import with_settings
from tenon.core.spec import Spec
from tenon.core.tensor import Tensor
from tenon.kernels.buffer import Buffer
from tenon.prims.views import Reshape


@with_settings
class Reinterpret(View):
    """The input's bytes as `dtype`. The parts of a wider element lie along a last axis, which comes or goes.

    The gradient is that between complex numbers and their parts. Any other input is detached first.
    """

    dtype: DType

    def shape(self, x: Spec) -> Spec:
        old, new = x.dtype.itemsize, self.dtype.itemsize
        if old >= new:
            return Spec(x.shape if old == new else (*x.shape, old // new), self.dtype)
        require(
            x.ndim > 0 and x.shape[-1] == new // old,
            lambda: f"input is {x.shape}, but its last size must be {new // old} to make {self.dtype}",
        )
        return Spec(x.shape[:-1], self.dtype)

    def reference(self, x: np.ndarray) -> np.ndarray:
        dtype = self.dtype._numpy
        if x.itemsize >= dtype.itemsize:
            return (x if x.itemsize == dtype.itemsize else x[..., None]).view(dtype)
        # Only a gradient, which nobody writes to, arrives with strides that need the copy.
        return (x.copy() if self.locate(Buffer.describing(x)) is None else x).view(dtype)[..., 0]

    def locate(self, x: Buffer) -> Buffer | None:
        dtype = self.dtype._numpy
        if x.dtype.itemsize == dtype.itemsize:
            return Buffer(x.memory, dtype, x.shape, x.strides, x.offset)
        if x.dtype.itemsize > dtype.itemsize:
            parts = x.dtype.itemsize // dtype.itemsize
            strides = (*(stride * parts for stride in x.strides), 1)
            return Buffer(x.memory, dtype, (*x.shape, parts), strides, x.offset * parts)
        parts = x.shape[-1]
        steps = [stride for size, stride in zip(x.shape[:-1], x.strides, strict=False) if size > 1]
        if x.size and (x.strides[-1] != 1 or any(step % parts for step in (*steps, x.offset))):
            return None
        strides = tuple(stride // parts for stride in x.strides[:-1])
        return Buffer(x.memory, dtype, x.shape[:-1], strides, x.offset // parts)

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        return (Reinterpret(call.inputs[0].dtype).cut(grad),)

    def put(self, x: Tensor, part: Tensor) -> Tensor:
        return Reinterpret(x.dtype).cut(part)


def reinterpret(x: Tensor, dtype: DType) -> Tensor:
    """Return the view `Reinterpret(dtype)` of `x`, and refuse strides that would need a copy."""
    view, layout = Reinterpret(dtype), x._layout()
    view.shape(x._spec)
    parts = dtype.itemsize // x.dtype.itemsize
    if layout is not None and parts > 1 and (view.locate(layout) is None or not _is_aligned(x, dtype)):
        raise ShapeError(
            f"input with strides {layout.strides} cannot be viewed as {dtype}: the last stride must be 1, "
            f"and the others and the storage offset multiples of {parts}; clone() it first"
        )
    return view.cut(x)


def rows_as(x: Tensor, dtype: DType) -> Tensor:
    """Return the bytes of `x` as `dtype`, with no history. The last axis grows or shrinks to match."""
    x, layout, old, new = x.detach(), x._layout(), x.dtype.itemsize, dtype.itemsize
    if old == new:
        return reinterpret(x, dtype)
    *leading, size = x._spec.shape or [0]
    is_whole = x.ndim > 0 and size * old % new == 0
    require(is_whole, lambda: f"the rows of input {x._spec.shape} of {x.dtype} must each hold whole {dtype} elements")
    if layout is not None and layout.size and size > 1 and layout.strides[-1] != 1:
        raise ShapeError(f"input must have contiguous rows to be viewed as {dtype}; clone() it first")
    if old < new:
        return reinterpret(Reshape((*leading, size * old // new, new // old)).cut(x), dtype)
    return Reshape((*leading, size * (old // new))).cut(reinterpret(x, dtype))


def _is_aligned(x: Tensor, dtype: DType) -> bool:
    """An array's layout starts at its first element, so only its address tells where in its storage that is."""
    return type(x._data) is not np.ndarray or not x._data.size or x._data.ctypes.data % dtype.itemsize == 0
