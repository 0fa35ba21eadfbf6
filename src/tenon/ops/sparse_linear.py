"""A linear layer of a sparse batch. It reads and writes only those columns of the weight that the batch names."""

from __future__ import annotations

from typing import NamedTuple

from tenon.core.dims import Dim
from tenon.core.tensor import Tensor
from tenon.prims.arithmetic import where
from tenon.prims.indexing import CheckIndex


class Entries(NamedTuple):
    """The entries of a matrix with `batch` rows, as three vectors. Those in one place add up."""

    rows: Tensor
    features: Tensor
    values: Tensor
    batch: Dim

    @classmethod
    def checked(cls, name: str, rows: Tensor, features: Tensor, values: Tensor, batch: Dim, width: Dim) -> Entries:
        """Return the entries of the argument `name`. One whose value is 0 is padding, and may lie anywhere.

        With None for `batch`, the rows are not needed and not checked.
        """

        def within(indices: Tensor, size: Dim, what: str) -> Tensor:
            check = CheckIndex(size, f"{name} names a {what} that is not among the {{size}}")
            return check(where(values == 0, 0, indices))

        features = within(features, width, "feature")
        return cls(rows if batch is None else within(rows, batch, "row"), features, values, batch)

    def linear(self, weight: Tensor, bias: Tensor) -> Tensor:
        """Return the matrix times `weight.T`, plus `bias`."""
        terms = weight.index_select(1, self.features).T * self.values[:, None]
        return bias.expand(self.batch, weight.shape[0]).index_add(0, self.rows, terms)

    def accumulate(self, grad: Tensor, weight_grad: Tensor, bias_grad: Tensor) -> None:
        """Add the gradients of `linear` to those given."""
        weight_grad.index_add_(1, self.features, grad.index_select(0, self.rows).T * self.values)
        bias_grad.add_(grad.sum(0))

    def zero_columns(self, matrix: Tensor) -> None:
        """Zero the columns of `matrix` for the features that occur."""
        self._replace_columns(matrix, 0)

    def add_to_columns(self, matrix: Tensor, other: Tensor, scale: float) -> None:
        """Add `scale * other` to the columns of `matrix` for the features that occur, once to each."""
        old, steps = (each.index_select(1, self.features) for each in (matrix, other))
        self._replace_columns(matrix, old + steps * scale)

    def _replace_columns(self, matrix: Tensor, columns: Tensor | float) -> None:
        # Padding names column 0 too, so decide by the feature: then all that write to one column agree.
        counts = self.features.new_zeros((matrix.shape[1],)).index_add(0, self.features, (self.values != 0).long())
        occurs = counts.index_select(0, self.features) > 0
        matrix.index_copy_(1, self.features, where(occurs, columns, matrix.index_select(1, self.features)))
