"""ATen's operators that view or rearrange a tensor."""

from __future__ import annotations

from collections.abc import Sequence

from tenon.aten.vocabulary import aten, same
from tenon.core.tensor import Tensor
from tenon.ops import copies, positions, rearranging, splitting, views

same("as_strided", "as_strided_", "cat", "chunk", "combinations", "contiguous", "diag", "diag_embed", "diagflat")
same("diagonal", "flatten", "flip", "narrow", "narrow_copy", "permute", "repeat", "reshape", "roll", "rot90", "select")
same("split_with_sizes", "squeeze", "squeeze_", "stack", "t", "t_", "transpose", "transpose_", "tril", "triu", "unbind")
same("tensor_split", "unsafe_split", "unsafe_split_with_sizes", "unsqueeze", "unsqueeze_", "view")
aten(name="slice")(copies.sliced)
aten(name="alias")(copies.alias)


@aten()
def broadcast_tensors(tensors: Sequence[Tensor]) -> tuple[Tensor, ...]:
    """Return views of `tensors`, all of the shape that they broadcast to."""
    return views.broadcast_tensors(*tensors)


@aten()
def cartesian_prod(tensors: Sequence[Tensor]) -> Tensor:
    """Return a row for each way to take one element from every vector."""
    return positions.cartesian_prod(*tensors)


@aten()
def expand(self: Tensor, size: Sequence[int], *, implicit: bool = False) -> Tensor:
    """Return the view broadcast to `size`. `implicit` is a note for PyTorch's tracer, and changes no result."""
    return views.expand(self, size)


@aten()
def meshgrid(tensors: Sequence[Tensor], *, indexing: str = "ij") -> tuple[Tensor, ...]:
    """Return a view of each vector, spread along its own dimension of one grid."""
    return views.meshgrid(tensors, indexing=indexing)


@aten()
def repeat_interleave(
    self: Tensor | None = None,
    repeats: int | Tensor | None = None,
    dim: int | None = None,
    *,
    output_size: int | None = None,
) -> Tensor:
    """Repeat each slice along `dim` in place. Given only `repeats`, repeat the positions 0, 1, 2..."""
    operands = (repeats,) if self is None else (self, repeats, dim)
    return rearranging.repeat_interleave(*operands, output_size=output_size)


@aten()
def split(self: Tensor, split_size: int | Sequence[int], dim: int = 0) -> tuple[Tensor, ...]:
    """Cut `self` along `dim` into views: of one size, but for a shorter last one, or of the listed sizes."""
    return splitting.split(self, split_size, dim)


@aten()
def unfold(self: Tensor, dimension: int, size: int, step: int) -> Tensor:
    """Return the view of the windows of `size`, `step` apart along `dimension`."""
    return views.unfold(self, dimension, size, step)
