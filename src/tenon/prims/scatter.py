"""Reading and writing single elements: each at an index of its own along one axis, or in turn under a mask."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from tenon.core.detours import makers
from tenon.core.dims import Dim
from tenon.core.dispatch import OUTPUT, Call, Gradients
from tenon.core.errors import OperationError
from tenon.core.settings import with_settings
from tenon.core.spec import Spec
from tenon.core.tensor import Tensor
from tenon.kernels import masking, scatter
from tenon.kernels.buffer import Buffer
from tenon.kernels.program import Program
from tenon.prims.arithmetic import where
from tenon.prims.base import Native
from tenon.prims.creation import zeros_like
from tenon.prims.indexing import FROM_THE_FRONT, Bounds, CheckIndex
from tenon.prims.pointwise import cast, conjugate
from tenon.prims.views import reshape
from tenon.prims.writes import Editing

_UFUNCS: dict[str, Any] = {"replace": None, "sum": np.add, "prod": np.multiply, "amax": np.maximum, "amin": np.minimum}


@with_settings
class Gather(Native):
    """At each position of `index`, the element of `x` there, but at that index along `axis`.

    Along the other axes `index` is no longer than `x`. A negative index is refused.
    """

    axis: int
    bounds: Bounds = FROM_THE_FRONT
    saves = (1,)
    takes_halves = True

    def shape(self, x: Spec, index: Spec) -> Spec:
        return Spec(CheckIndex(0).shape(index).shape, x.dtype)

    def reference(self, x: np.ndarray, index: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(x[self.subscript(x, index)])

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        x, index = call.inputs
        return self.spread(grad, x, index), None

    def spread(self, grad: Tensor, x: Tensor | Spec, index: Tensor) -> Tensor:
        """Return the gradient of `x`."""
        return Scatter(self.axis, "sum", self.bounds)(zeros_like(Spec(tuple(x.shape), grad.dtype)), index, grad)

    def work(self, inputs: Sequence[Spec], outputs: Sequence[Spec]) -> int:
        return outputs[0].numel()

    def lower(self, program: Program, outputs: Sequence[Buffer], x: Buffer, index: Buffer) -> None:
        self.bounds.lower(program, index, x.shape[self.axis])
        scatter.gather(program, x, self.axis, index, outputs[0])

    def subscript(self, x: np.ndarray, index: np.ndarray) -> Any:
        """Check `index`, and return NumPy's subscript for the elements."""
        self.bounds.check(index, x.shape[self.axis])
        grid = np.indices(index.shape, sparse=True)
        return *grid[: self.axis], index, *grid[self.axis + 1 :]


class SparseGather(Gather):
    """`Gather` whose gradient is sparse, with an entry for each index."""

    def spread(self, grad: Tensor, x: Tensor | Spec, index: Tensor) -> Tensor:
        along = index._array("a sparse gradient")
        indices = np.indices(along.shape)
        indices[self.axis] = along
        return makers["entries"](indices.reshape(along.ndim, along.size), reshape(grad, (along.size,)), tuple(x.shape))


@with_settings
class Scatter(Editing):
    """A copy of `x` in which `values` meet the elements that `Gather` would read, one after another.

    `combine` is "replace", "sum", "prod", "amax" or "amin".
    """

    axis: int
    combine: str
    bounds: Bounds = FROM_THE_FRONT
    saves = (0, 1, 2, OUTPUT)

    @functools.cached_property
    def gather(self) -> Gather:
        """The primitive that reads the same elements."""
        return Gather(self.axis, self.bounds)

    def shape(self, x: Spec, index: Spec, values: Spec) -> Spec:
        assert values == self.gather.shape(x, index)
        return x

    def overwrite(self, x: np.ndarray, index: np.ndarray, values: np.ndarray) -> None:
        self.merge(x, self.gather.subscript(x, index), values, _UFUNCS[self.combine])

    def saved_for(self, wanted: Sequence[bool]) -> Sequence[int]:
        return {"replace": (1,), "sum": (1,), "prod": (0, 1, 2)}.get(self.combine, self.saves)

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        x, index, values = call.inputs
        if self.combine == "prod":
            return self._product_gradient(grad, x, index, values)
        if self.combine in ("amax", "amin"):
            return self._extreme_gradient(grad, x, index, values, call.output)
        x_wanted, _, values_wanted = call.wanted
        x_grad = self(grad, index, zeros_like(values)) if x_wanted and self.combine == "replace" else grad
        return x_grad, None, self.gather(grad, index) if values_wanted else None

    def lower(self, program: Program, outputs: Sequence[Buffer], x: Buffer, index: Buffer, values: Buffer) -> None:
        self.bounds.lower(program, index, x.shape[self.axis])
        with self.editing(program, x, outputs[0], self.combine != "replace") as target:
            scatter.scatter(program, values, self.axis, index, target, self.combine)

    def _extreme_gradient(self, grad: Tensor, x: Tensor, index: Tensor, values: Tensor, result: Tensor) -> Gradients:
        """Ties share the gradient evenly."""
        x_wins, value_wins = cast(x == result, x.dtype), cast(values == self.gather(result, index), x.dtype)
        share = grad / Scatter(self.axis, "sum")(x_wins, index, value_wins)
        return x_wins * share, None, value_wins * self.gather(share, index)

    def _product_gradient(self, grad: Tensor, x: Tensor, index: Tensor, values: Tensor) -> Gradients:
        """Each factor's slope is the product of the others. Zeros cannot be divided out, so they are counted."""
        add = Scatter(self.axis, "sum")
        of_x, of_values = _factor_parts(x), _factor_parts(values)
        totals = [step(a, index, b) for step, a, b in zip((self, add, add), of_x, of_values, strict=True)]
        others = _without_factor([self.gather(total, index) for total in totals], of_values)
        return grad * _without_factor(totals, of_x), None, self.gather(grad, index) * others


def _factor_parts(x: Tensor) -> list[Tensor]:
    """Return `x` with ones for its zeros, where those zeros are, and the zeros themselves, which have a slope."""
    is_zero = x == 0
    return [where(is_zero, 1, x), cast(is_zero, x.dtype), where(is_zero, x, 0)]


def _without_factor(totals: Sequence[Tensor], parts: Sequence[Tensor]) -> Tensor:
    zeros = totals[1] - parts[1]
    return conjugate(totals[0] / parts[0] * where(zeros == 0, 1, where(zeros == 1, totals[2] - parts[2], 0)))


@with_settings
class Compress(Native):
    """A vector of `size`: the elements of `x` where `mask` holds, in row-major order, and then zeros."""

    size: Dim
    saves = (1,)

    def shape(self, x: Spec, mask: Spec) -> Spec:
        return Spec((self.size,), x.dtype)

    def reference(self, x: np.ndarray, mask: np.ndarray) -> np.ndarray:
        chosen, result = x[mask][: self.size], np.zeros(self.size, x.dtype)
        result[: chosen.size] = chosen
        return result

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        return decompressed(grad, call.inputs[1]), None

    def lower(self, program: Program, outputs: Sequence[Buffer], x: Buffer, mask: Buffer) -> None:
        masking.compress(program, x, mask, outputs[0])


@with_settings
class Refill(Native):
    """A copy of `x` whose elements under `mask` come, in row-major order, from the vector `source`."""

    saves = (1,)

    def shape(self, x: Spec, mask: Spec, source: Spec) -> Spec:
        return x

    def reference(self, x: np.ndarray, mask: np.ndarray, source: np.ndarray) -> np.ndarray:
        count, result = int(np.count_nonzero(mask)), x.copy()
        if count > source.size:
            raise _shortage(source.size, count)
        result[mask] = source[:count]
        return result

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        _, mask, source = call.inputs
        x_wanted, _, source_wanted = call.wanted
        source_grad = Compress(source.shape[0])(grad, mask) if source_wanted else None
        return where(mask, 0, grad) if x_wanted else None, None, source_grad

    def lower(self, program: Program, outputs: Sequence[Buffer], x: Buffer, mask: Buffer, source: Buffer) -> None:
        masking.refill(program, x, mask, source, outputs[0], functools.partial(_shortage, source.size))


def decompressed(chosen: Tensor, mask: Tensor) -> Tensor:
    """Return zeros with the vector `chosen` under `mask`: the gradient of `Compress`."""
    return Refill()(zeros_like(Spec(mask._spec.shape, chosen.dtype)), mask, chosen)


def _shortage(supply: int, count: int) -> OperationError:
    return OperationError(f"mask holds in {count} places, but source has only {supply} elements")
