"""Reading and writing at positions that are themselves data. Every index is checked before it is used."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tenon.core import dtypes
from tenon.core.dims import Dim
from tenon.core.dispatch import Call, Gradients
from tenon.core.errors import DTypeError, RangeError, ShapeError, TenonError
from tenon.core.spec import Spec
from tenon.core.tensor import Tensor
from tenon.kernels import indexing, loops
from tenon.kernels.buffer import Buffer
from tenon.kernels.program import Program
from tenon.prims.base import Native
from tenon.prims.creation import zeros_like


@dataclass(frozen=True)
class CheckIndex(Native):
    """The int64 input, once all of it is known to lie in `[0, size)`.

    If it `wraps`, a negative index counts from the end. `message` may use `{index}` and `{size}`.
    """

    size: Dim
    message: str = "index {index} is out of range for size {size}"
    error: type[TenonError] = RangeError
    wraps: bool = False

    def shape(self, index: Spec) -> Spec:
        if index.dtype is not dtypes.int64:
            raise DTypeError(f"indices must be tenon.int64, but are {index.dtype}")
        return index

    def reference(self, index: np.ndarray) -> np.ndarray:
        is_outside = (index < (-self.size if self.wraps else 0)) | (index >= self.size)
        if is_outside.any():
            raise self.refusal(int(index[is_outside][0]))
        return np.asarray(np.where(index < 0, index + self.size, index), order="C")

    def lower(self, program: Program, outputs: Sequence[Buffer], index: Buffer) -> None:
        indexing.check(program, index, outputs[0], self.size, self.wraps, self.refusal)

    def refusal(self, index: int) -> TenonError:
        """Return the error for an `index` that is out of range."""
        return self.error(self.message.format(index=index, size=self.size))


@dataclass(frozen=True)
class Take(Native):
    """The slices of `x` at `index` along `axis`. The index's axes take the place of that axis."""

    axis: int
    saves = (1,)

    def shape(self, x: Spec, index: Spec) -> Spec:
        CheckIndex(x.shape[self.axis]).shape(index)
        return Spec((*x.shape[: self.axis], *index.shape, *x.shape[self.axis + 1 :]), x.dtype)

    def reference(self, x: np.ndarray, index: np.ndarray) -> np.ndarray:
        return np.take(x, CheckIndex(x.shape[self.axis]).reference(index), self.axis)

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        x, index = call.inputs
        return Put(self.axis, accumulate=True)(zeros_like(x), index, grad), None

    def work(self, inputs: Sequence[Spec], outputs: Sequence[Spec]) -> int:
        return outputs[0].numel()

    def lower(self, program: Program, outputs: Sequence[Buffer], x: Buffer, index: Buffer) -> None:
        indexing.take(program, x, self.axis, _checked(program, index, x.shape[self.axis]), outputs[0])


@dataclass(frozen=True)
class Put(Native):
    """A copy of `x` with `values` in, or added to, the slices that `Take` would read. Of repeats, the last stays."""

    axis: int
    accumulate: bool
    saves = (1,)
    overwrites_first = True
    least_work = 1 << 12  # NumPy's `add.at` is slow.

    def shape(self, x: Spec, index: Spec, values: Spec) -> Spec:
        expected = Take(self.axis).shape(x, index)
        if values != expected:
            raise ShapeError(f"values are {values.shape} of {values.dtype}, not {expected.shape} of {expected.dtype}")
        return x

    def reference(self, x: np.ndarray, index: np.ndarray, values: np.ndarray) -> np.ndarray:
        slices: Any = (*[slice(None)] * self.axis, CheckIndex(x.shape[self.axis]).reference(index))
        if not self.accumulate:
            result = x.copy()
            result[slices] = values
            return result
        total = x.astype(dtypes.widened(dtypes.from_numpy_dtype(x.dtype))._numpy, order="C")
        np.add.at(total, slices, values.astype(total.dtype, copy=False))
        return total.astype(x.dtype, copy=False)

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        _, index, values = call.inputs
        x_wanted, _, values_wanted = call.wanted
        x_grad = self(grad, index, zeros_like(values)) if x_wanted and not self.accumulate else grad
        return x_grad, None, Take(self.axis)(grad, index) if values_wanted else None

    def lower(self, program: Program, outputs: Sequence[Buffer], x: Buffer, index: Buffer, values: Buffer) -> None:
        index = _checked(program, index, x.shape[self.axis])
        if outputs[0] is not x:
            loops.copy(program, x, outputs[0])
        indexing.put(program, values, self.axis, index, outputs[0], self.accumulate)


def _checked(program: Program, index: Buffer, size: int) -> Buffer:
    """Operators check their indices, in their own words. This check is what makes the kernels safe regardless."""
    CheckIndex(size).lower(program, [checked := Buffer.dense(index.shape, index.dtype)], index)
    return checked
