"""Distances between vectors."""

from __future__ import annotations

from tenon.aten.vocabulary import aten, same
from tenon.core.errors import OperationError
from tenon.core.tensor import Tensor
from tenon.ops import distance

same("cosine_similarity", "pairwise_distance", "pdist")


@aten()
def cdist(x1: Tensor, x2: Tensor, p: float = 2.0, compute_mode: int | None = None) -> Tensor:
    """Return the distances between all rows, by a matrix product if they are many (0), always (1) or never (2)."""
    if compute_mode not in (None, 0, 1, 2):
        raise OperationError(f"compute_mode must be 0, 1 or 2, but got {compute_mode!r}")
    return distance.cdist(x1, x2, p, distance.COMPUTE_MODES[compute_mode or 0])


@aten()
def _pdist_backward(grad: Tensor, input: Tensor, p: float, pdist: Tensor) -> Tensor:
    """Return the gradient of `pdist` by its input."""
    return distance.pdist_gradient(grad, input, p, pdist)
