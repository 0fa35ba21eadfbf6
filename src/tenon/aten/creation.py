"""ATen's factories."""

from tenon.aten.vocabulary import aten, same
from tenon.core.tensor import Tensor
from tenon.ops import creation

same("arange", "empty", "empty_like", "empty_strided", "eye", "fill", "fill_", "full", "full_like", "linspace")
same("logspace", "new_empty", "new_empty_strided", "new_full", "new_ones", "new_zeros", "ones", "ones_like", "range")
same("scalar_tensor", "tril_indices", "triu_indices", "zero_", "zeros", "zeros_like")


@aten()
def zero(self: Tensor) -> Tensor:
    """Return what `zero_` would make of a copy of `self`."""
    return creation.fill(self, 0)
