"""Operators that rank elements. Ties keep their order, and an `axis` of None ranks the flattened array."""

from __future__ import annotations

from typing import Literal

from tenon.core.dtypes import DType, float32
from tenon.core.tensor import Tensor
from tenon.mx.adapting import ops
from tenon.mx.registry import mxnet_operator
from tenon.prims.creation import zeros_like
from tenon.prims.pointwise import cast
from tenon.prims.views import reshape


def _along(data: Tensor, axis: int | None) -> tuple[Tensor, int]:
    return (ops.flatten(data), 0) if axis is None else (data, axis)


@mxnet_operator("sort", outputs=["output0"], stored_outputs=2)
def sort(data: Tensor, *, axis: int | None = -1, is_ascend: bool = True) -> Tensor:
    """Return the elements in order along `axis`."""
    return ops.sort(*_along(data, axis), not is_ascend).values


@mxnet_operator("argsort")
def argsort(data: Tensor, *, axis: int | None = -1, is_ascend: bool = True, dtype: DType = float32) -> Tensor:
    """Return the positions that sort `data` along `axis`, in `dtype`."""
    return cast(ops.argsort(*_along(data.detach(), axis), not is_ascend), dtype)


_TOPK_OUTPUTS = {"value": ["output0"], "both": ["output0", "output1"]}


@mxnet_operator(
    "topk",
    outputs=lambda ret_typ: _TOPK_OUTPUTS.get(ret_typ, ["output"]),
    gives=lambda ret_typ, dtype: [dtype] if ret_typ == "indices" else [None, dtype],
)
def topk(
    data: Tensor,
    *,
    axis: int | None = -1,
    k: int = 1,
    ret_typ: Literal["both", "indices", "mask", "value"] = "indices",
    is_ascend: bool = False,
    dtype: DType = float32,
) -> list[Tensor]:
    """Return the `k` largest elements along `axis`: their values, their positions, both, or a mask with 1 at each.

    `is_ascend` takes the smallest, and a `k` below 1 takes all.
    """
    rows, axis = _along(data, axis)
    values, positions = ops.topk(rows, k if k > 0 else rows.size(axis), axis, not is_ascend)
    if ret_typ == "mask":
        return [reshape(ops.scatter(zeros_like(rows), axis, positions, 1), data.shape)]
    return [cast(positions, dtype)] if ret_typ == "indices" else [values, cast(positions, dtype)]
