"""The product of a matrix in compressed rows with a dense one."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tenon.core import dtypes
from tenon.core.spec import Spec
from tenon.kernels import compressed, loops
from tenon.kernels.buffer import Buffer
from tenon.kernels.program import Program
from tenon.prims.base import Native


class CompressedProduct(Native):
    """For each row `r`, the sum of `scales[e] * table[columns[e]]` for `e` from `edges[r]` to `edges[r + 1]`.

    Edges and columns are int32 or int64, and already checked. The gradient is the caller's, who knows the transpose.
    """

    least_work = 1 << 13

    def shape(self, edges: Spec, columns: Spec, scales: Spec, table: Spec) -> Spec:
        return Spec((edges.shape[0] - 1, table.shape[1]), table.dtype)

    def reference(self, edges: np.ndarray, columns: np.ndarray, scales: np.ndarray, table: np.ndarray) -> np.ndarray:
        result = np.zeros((len(edges) - 1, table.shape[1]), table.dtype)
        filled = np.flatnonzero(edges[:-1] != edges[1:])
        if len(filled):
            scales, columns = scales[: edges[-1]], columns[: edges[-1]]
            for column in range(0, table.shape[1], step := max((1 << 22) // len(columns), 1)):  # To bound the terms.
                part = slice(column, column + step)
                result[filled, part] = np.add.reduceat(scales[:, None] * table[columns, part], edges[filled])
        return result

    def work(self, inputs: Sequence[Spec], outputs: Sequence[Spec]) -> int:
        return inputs[1].numel() * inputs[3].shape[1] + outputs[0].numel()

    def has_kernel(self, inputs: Sequence[Spec], outputs: Sequence[Spec]) -> bool:
        return outputs[0].dtype in (dtypes.float32, dtypes.float64)

    def lower(
        self, program: Program, outputs: Sequence[Buffer], edges: Buffer, columns: Buffer, scales: Buffer, table: Buffer
    ) -> None:
        table = table if table.strides[1] == 1 else loops.in_order(program, table)
        compressed.product(program, edges, columns, scales, table, outputs[0])
