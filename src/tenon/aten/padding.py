"""Padding, and its gradients."""

from __future__ import annotations

from collections.abc import Sequence

from tenon.aten.vocabulary import aten, same
from tenon.core.errors import ShapeError
from tenon.core.tensor import Tensor
from tenon.ops.padding import Borders

same("constant_pad_nd", "pad")


def _declare(name: str, mode: str, rank: int) -> None:
    def borders(input: Tensor, padding: Sequence[int]) -> Borders:
        if len(padding) != 2 * rank:
            raise ShapeError(f"padding must hold {2 * rank} widths, but is {padding}")
        return Borders(input._spec.shape, padding, mode)

    @aten(name=name, out=True, exact=True)
    def forward(self: Tensor, padding: Sequence[int]) -> Tensor:
        """Pad the spatial axes with their own elements. `padding` holds (before, after) pairs from the last axis."""
        return borders(self, padding).add(self)

    @aten(name=f"{name}_backward", out=["grad_input"], exact=True)
    def backward(grad_output: Tensor, self: Tensor, padding: Sequence[int]) -> Tensor:
        """Return the gradient of the padding of `self`."""
        return borders(self, padding).fold(grad_output)


for _rank in (1, 2, 3):
    _declare(f"reflection_pad{_rank}d", "reflect", _rank)
    _declare(f"replication_pad{_rank}d", "replicate", _rank)
