"""Reading rows of a table, one by one or in bags. Indices are int64 and already checked."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tenon.core import dtypes
from tenon.core.detours import makers
from tenon.core.dims import Dim
from tenon.core.dispatch import Call, Gradients, Primitive
from tenon.core.errors import OperationError, UnsupportedError
from tenon.core.settings import with_settings
from tenon.core.spec import Spec
from tenon.core.state import needs_data
from tenon.core.tensor import Tensor, from_array
from tenon.kernels import bags as kernels
from tenon.kernels import loops
from tenon.kernels.buffer import Buffer
from tenon.kernels.program import Program
from tenon.prims.arithmetic import where
from tenon.prims.base import Native
from tenon.prims.compressed import CompressedProduct
from tenon.prims.creation import full
from tenon.prims.indexing import Put, Take
from tenon.prims.views import reshape


@with_settings
class Lookup(Take):
    """`Take` of rows, where the row `padding` gets no gradient, and `by_frequency` averages that of a repeated row.

    If it `is_sparse`, the gradient has an entry for each row that was read.
    """

    padding: int | None = None
    by_frequency: bool = False
    is_sparse: bool = False

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        table, indices = call.inputs
        return self.by_table(grad, indices, table.shape[0]), None

    def by_table(self, grad: Tensor, indices: Tensor, rows: Dim) -> Tensor:
        """Return the gradient by a table of that many `rows`."""
        if self.is_sparse:
            return self._entries(grad, indices, rows)
        per_row = (*indices.shape, 1)
        if self.by_frequency:
            grad = grad / reshape(_frequencies(indices, rows), per_row)
        if self.padding is not None:
            grad = where(reshape(indices, per_row) == self.padding, 0, grad)
        return Put(0, accumulate=True)(full((rows, grad.shape[-1]), 0, grad.dtype), indices, grad)

    def _entries(self, grad: Tensor, indices: Tensor, rows: Dim) -> Tensor:
        if self.by_frequency:
            raise UnsupportedError("scale_grad_by_freq is not supported with sparse gradients")
        needs_data("a sparse gradient reads a tensor's values")
        count, width = indices.numel(), grad.shape[-1]
        indices, grad = reshape(indices, (count,)), reshape(grad, (count, width))
        if self.padding is not None:
            kept = from_array(np.flatnonzero(indices._array("a sparse gradient") != self.padding))
            indices, grad = Take(0)(indices, kept), Take(0)(grad, kept)
        return makers["entries"](reshape(indices, (1, indices.numel())), grad, (rows, width))


@with_settings
class Bags(Primitive):
    """The bag that each of `size` positions is in, from the position at which each bag starts."""

    size: Dim

    def shape(self, offsets: Spec) -> Spec:
        return Spec((self.size,), dtypes.int64)

    def reference(self, offsets: np.ndarray) -> np.ndarray:
        if not len(offsets):
            return np.zeros(self.size, np.int64)
        if offsets[0] != 0:
            raise OperationError(f"offsets must start at 0, but start at {offsets[0]}")
        if offsets.max() > self.size or offsets.min() < 0 or ((sizes := np.diff(offsets, append=self.size)) < 0).any():
            raise OperationError(f"offsets must ascend, and not pass the {self.size} indices, but are {offsets}")
        return np.repeat(np.arange(len(offsets), dtype=np.int64), sizes)


class _OverRows(Native):
    def work(self, inputs: Sequence[Spec], outputs: Sequence[Spec]) -> int:
        table, indices, *_ = inputs
        return indices.numel() * table.shape[1] + outputs[0].numel()


@with_settings
class BagSum(_OverRows):
    """For each of `count` bags, the sum of its rows of `table`, each times a scale: a sparse matrix product."""

    count: Dim
    by_frequency: bool = False
    saves = (0, 1, 2, 3)

    def shape(self, table: Spec, indices: Spec, bags: Spec, scales: Spec) -> Spec:
        return Spec((self.count, table.shape[1]), table.dtype)

    def reference(self, table: np.ndarray, indices: np.ndarray, bags: np.ndarray, scales: np.ndarray) -> np.ndarray:
        from scipy.sparse import coo_array  # Slow, so only on first use.

        if not table.size or not indices.size:
            return np.zeros((self.count, table.shape[1]), table.dtype)
        return (coo_array((scales, (bags, indices)), (self.count, len(table))) @ table).reshape(self.count, -1)

    def saved_for(self, wanted: Sequence[bool]) -> Sequence[int]:
        return self.saves if wanted[3] else self.saves[1:]

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        table, indices, bags, scales = call.inputs
        table_wanted, _, _, scales_wanted = call.wanted
        if self.by_frequency:
            scales = scales / _frequencies(indices, table.shape[0])
        by_table = BagSum(table.shape[0])(grad, bags, indices, scales) if table_wanted else None
        by_scales = RowProducts()(table, indices, grad, bags) if scales_wanted else None
        return by_table, None, None, by_scales

    def lower(
        self, program: Program, outputs: Sequence[Buffer], table: Buffer, indices: Buffer, bags: Buffer, scales: Buffer
    ) -> None:
        kernels.sums(program, loops.in_order(program, table), indices, bags, scales, outputs[0])


class ConsecutiveBagSum(BagSum):
    """`BagSum` where bag `b` is the positions from `edges[b]` up to `edges[b + 1]`, so nothing is sorted."""

    def shape(self, table: Spec, *others: Spec) -> Spec:
        return super().shape(table, *others[:-1])

    def reference(self, *inputs: np.ndarray) -> np.ndarray:
        table, indices, _, scales, edges = inputs
        return CompressedProduct().reference(edges, indices, scales, table)

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        return *super().gradient(grad, Call(call.inputs[:-1], call.output, call.wanted[:-1])), None

    def lower(self, program: Program, outputs: Sequence[Buffer], *inputs: Buffer) -> None:
        table, indices, _, scales, edges = inputs
        CompressedProduct().lower(program, outputs, edges, indices, scales, table)


@with_settings
class RowProducts(_OverRows):
    """The inner product of `a[a_rows[i]]` and `b[b_rows[i]]` for each `i`."""

    saves = (0, 1, 2, 3)

    def shape(self, a: Spec, a_rows: Spec, b: Spec, b_rows: Spec) -> Spec:
        return Spec(a_rows.shape, a.dtype)

    def reference(self, a: np.ndarray, a_rows: np.ndarray, b: np.ndarray, b_rows: np.ndarray) -> np.ndarray:
        return (a[a_rows] * b[b_rows]).sum(1)

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        a, a_rows, b, b_rows = call.inputs
        by_a = BagSum(a.shape[0])(b, b_rows, a_rows, grad) if call.wanted[0] else None
        by_b = BagSum(b.shape[0])(a, a_rows, b_rows, grad) if call.wanted[2] else None
        return by_a, None, by_b, None

    def lower(
        self, program: Program, outputs: Sequence[Buffer], a: Buffer, a_rows: Buffer, b: Buffer, b_rows: Buffer
    ) -> None:
        kernels.products(program, loops.in_order(program, a), a_rows, loops.in_order(program, b), b_rows, outputs[0])


@with_settings
class BagArgMax(_OverRows):
    """For each of `count` bags and each column, the first of its rows of `table` that is largest there, or else 0.

    The bags ascend, but for positions in a bag past the last, which are left out.
    """

    count: Dim

    def shape(self, table: Spec, indices: Spec, bags: Spec) -> Spec:
        return Spec((self.count, table.shape[1]), dtypes.int64)

    def reference(self, table: np.ndarray, indices: np.ndarray, bags: np.ndarray) -> np.ndarray:
        indices, bags = indices[bags < self.count], bags[bags < self.count]
        result = np.zeros((self.count, table.shape[1]), np.int64)
        sizes = np.bincount(bags, minlength=self.count)
        starts = np.cumsum(sizes) - sizes
        for size in np.unique(sizes[sizes > 0]):  # Bags of one size make a block.
            members = np.flatnonzero(sizes == size)
            rows = indices[starts[members, None] + np.arange(size)]
            result[members] = np.take_along_axis(rows, table[rows].argmax(1), 1)
        return result

    def lower(self, program: Program, outputs: Sequence[Buffer], table: Buffer, indices: Buffer, bags: Buffer) -> None:
        kernels.argmaxima(program, loops.in_order(program, table), indices, bags, outputs[0])


def histogram(indices: Tensor, size: Dim) -> Tensor:
    """Return how often each number below `size` is among `indices`."""
    return Put(0, accumulate=True)(full((size,), 0, dtypes.int64), indices, full(indices.shape, 1, dtypes.int64))


def _frequencies(indices: Tensor, rows: Dim) -> Tensor:
    return Take(0)(histogram(indices, rows), indices)
