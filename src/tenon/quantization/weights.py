"""A weight that is kept as int8, and stands in for the float32 tensor that it was.

A layer's `weight` becomes an `Int8Weight`, which has the old shape and dtype but no memory. Its numbers are ordinary
buffers of the layer: `weight_int8`, `weight_scale`, and after calibration `weight_input_scale` and
`weight_input_zero_point`.
"""

from __future__ import annotations

import collections
import copy
from typing import Any

import numpy as np

from tenon.core.dispatch import View
from tenon.core.dtypes import float32
from tenon.core.errors import OperationError
from tenon.core.spec import Spec
from tenon.core.state import Placeholder
from tenon.core.storage import Storage
from tenon.core.tensor import Tensor, from_array, wrap
from tenon.graph.workspace import Workspace
from tenon.kernels.buffer import Buffer
from tenon.prims.affine_codes import Scale
from tenon.prims.views import Permute, Slice, follow

CODES, SCALE, INPUT_SCALE, INPUT_ZERO_POINT = "_int8", "_scale", "_input_scale", "_input_zero_point"

_LARGEST_CODE = 127


def encoded(weight: Tensor) -> dict[str, Tensor]:
    """Return the buffers for `weight` by suffix. Each slice along its first axis has a scale of its own."""
    values = weight._array("quantize")
    largest = np.abs(values).max(tuple(range(1, values.ndim)), keepdims=True)
    scale = np.maximum(largest / _LARGEST_CODE, np.finfo(np.float32).tiny)
    return {CODES: from_array(np.rint(values / scale).astype(np.int8, "C")), SCALE: from_array(scale)}


class Int8Weight(Tensor):
    """Stands for `buffers[key + "_int8"] * buffers[key + "_scale"]`, inside the methods of a quantized model."""

    def __init__(self, buffers: dict[str, Any], key: str, shape: tuple[int, ...]) -> None:
        self._spec, self._storage = Spec(shape, float32), Storage()
        self.keep_in(buffers, key)

    def keep_in(self, buffers: dict[str, Any], key: str) -> None:
        """Take the numbers from these buffers of a layer."""
        self.buffers, self.key = buffers, key  # As attributes, they are guarded by a compiled function.
        self._data = Coded(buffers, key, (), self._spec.new_buffer(), Workspace())

    def dequantize(self) -> Tensor:
        """Return the float32 values that the weight now has."""
        return self._data.decoded()

    def _array(self, reader: str) -> np.ndarray:
        return self.dequantize()._array(reader)

    def __reduce__(self) -> tuple[Any, ...]:
        return Int8Weight, (self.buffers, self.key, self._spec.shape)

    def __deepcopy__(self, memo: dict[int, Any]) -> Int8Weight:
        return Int8Weight(copy.deepcopy(self.buffers, memo), self.key, self._spec.shape)

    def __repr__(self) -> str:
        return f"Int8Weight standing for:\n{self.dequantize()!r}"


class Coded(Placeholder):
    """The data of an `Int8Weight`, or of the view of one that `steps` lead to."""

    layout: Buffer
    strides = None  # Guards compare those of every tensor.

    def __init__(
        self, buffers: dict[str, Any], key: str, steps: tuple[View, ...], layout: Buffer, workspace: Workspace
    ) -> None:
        super().__init__(layout)
        self.holders = collections.deque(maxlen=0)  # type: ignore[assignment]  # None will ever get an array.
        self.buffers, self.key, self.steps = buffers, key, steps
        self.workspace = workspace
        """Keeps the packed codes between eager calls."""

    def buffer(self, suffix: str) -> Any:
        """Return one of the whole weight's buffers, or None if it has no such one."""
        return self.buffers.get(self.key + suffix)

    def codes(self) -> Tensor:
        """Return the int8 values."""
        return follow(self.buffer(CODES), self.steps)

    def scale(self) -> Tensor:
        """Return the scales, which have the rank of the codes and vary along one axis."""
        scale = self.buffer(SCALE)
        for step in self.steps:
            if not (isinstance(step, Slice) and scale._spec.shape[step.axis] == 1):
                scale = step.cut(scale)
        return scale

    def decoded(self) -> Tensor:
        """Return the values in float32."""
        return Scale()(self.codes(), self.scale())

    def view(self, step: Permute | Slice) -> Tensor:
        """Return the stand-in for a view."""
        layout: Any = step.locate(self.layout)
        return wrap(Coded(self.buffers, self.key, (*self.steps, step), layout, self.workspace), Spec.of(layout))

    def refusal(self) -> Exception:
        """Return the error for a use outside the int8 rules."""
        return OperationError(f"{self.key} is kept as int8; outside its model's methods, use {self.key}.dequantize()")
