"""The operators that move tensors into MKL-DNN's opaque layout, and rearrange them there.

Tenon has no such layout: its kernels pack what they need. So each of these returns an ordinary tensor that, as in
PyTorch, shares no memory with its argument.
"""

from __future__ import annotations

from collections.abc import Sequence

from tenon.aten.vocabulary import aten
from tenon.core.dtypes import DType
from tenon.core.errors import ShapeError
from tenon.core.tensor import Tensor
from tenon.ops.arguments import as_dtype
from tenon.ops.convolving import symmetric_window
from tenon.ops.windows import PerAxis, per_axis
from tenon.prims.creation import copy
from tenon.prims.pointwise import cast


@aten()
def to_mkldnn(self: Tensor, dtype: DType | None = None) -> Tensor:
    """Return a contiguous copy in `dtype`, since Tenon has no MKL-DNN layout."""
    return copy(cast(self, as_dtype(dtype, self.dtype)))


@aten()
def to_mkldnn_backward(grad: Tensor, input: Tensor) -> Tensor:
    """Return a copy of `grad` in the dtype of `input`, since Tenon has no MKL-DNN layout to come back from."""
    return to_mkldnn(grad, input.dtype)


@aten()
@aten(name="_mkldnn_reshape", exposed=True)
def mkldnn_reshape(self: Tensor, shape: Sequence[int]) -> Tensor:
    """Return a reshaped copy of an ordinary tensor, since Tenon has no MKL-DNN layout."""
    return copy(self.reshape(shape))


@aten(exposed=True)
def _mkldnn_transpose(self: Tensor, dim0: int, dim1: int) -> Tensor:
    """Return a transposed copy of an ordinary tensor, since Tenon has no MKL-DNN layout."""
    return copy(self.transpose(dim0, dim1))


@aten(exposed=True)
def _mkldnn_transpose_(self: Tensor, dim0: int, dim1: int) -> Tensor:
    """Transpose an ordinary tensor in place, since Tenon has no MKL-DNN layout."""
    return self.transpose_(dim0, dim1)


def _declare_reorder(rank: int) -> None:
    @aten(name=f"mkldnn_reorder_conv{rank}d_weight")
    def reorder(
        self: Tensor, padding: PerAxis = 0, stride: PerAxis = 1, dilation: PerAxis = 1, groups: int = 1,
        input_size: Sequence[int] | None = None,
    ) -> Tensor:  # fmt: skip
        """Check the settings and return a copy of the weight. Tenon's kernels pack a weight as they need it."""
        symmetric_window(rank, stride, padding, dilation)
        if self.ndim != rank + 2 or self.shape[0] % per_axis("groups", groups, 1, 1)[0] != 0:
            raise ShapeError(
                f"weight {self._spec.shape} must have {rank + 2} dimensions, and filters in {groups} groups"
            )
        return copy(self)


_declare_reorder(2)
_declare_reorder(3)
