"""einops' layers, as modules. Its functions take tensors as they are."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

try:
    from einops.layers import RearrangeMixin, ReduceMixin
    from einops.layers._einmix import _EinmixMixin
except ImportError as error:
    raise ImportError("tenon.einops needs einops: pip install 'tenon-ml[einops]'") from error

from tenon.core.tensor import Tensor
from tenon.nn import Module, Parameter
from tenon.ops.creation import empty
from tenon.ops.einsum import einsum

__all__ = ["EinMix", "Rearrange", "Reduce"]


class Rearrange(RearrangeMixin, Module):
    """`einops.rearrange` with a fixed pattern."""

    def forward(self, input: Tensor) -> Tensor:
        """Return the rearranged input."""
        return self._apply_recipe(input)


class Reduce(ReduceMixin, Module):
    """`einops.reduce` with a fixed pattern and reduction."""

    def forward(self, input: Tensor) -> Tensor:
        """Return the reduced input."""
        return self._apply_recipe(input)


class EinMix(_EinmixMixin, Module):
    """A linear layer over the axes that a pattern names, with a weight and an optional bias of named axes."""

    def _create_parameters(
        self, weight_shape: Sequence[int], weight_bound: float, bias_shape: Sequence[int] | None, bias_bound: float
    ) -> None:
        self.weight = Parameter(empty(weight_shape).uniform_(-weight_bound, weight_bound))
        self.bias = None if bias_shape is None else Parameter(empty(bias_shape).uniform_(-bias_bound, bias_bound))

    def _create_rearrange_layers(
        self, pre_reshape_pattern: Any, pre_reshape_lengths: Any, post_reshape_pattern: Any, post_reshape_lengths: Any
    ) -> None:
        self.pre_rearrange = pre_reshape_pattern and Rearrange(pre_reshape_pattern, **pre_reshape_lengths)
        self.post_rearrange = post_reshape_pattern and Rearrange(post_reshape_pattern, **post_reshape_lengths)

    def forward(self, input: Tensor) -> Tensor:
        """Return the mixed input."""
        x = einsum(self.einsum_pattern, self.pre_rearrange(input) if self.pre_rearrange else input, self.weight)
        x = x if self.bias is None else x + self.bias
        return self.post_rearrange(x) if self.post_rearrange else x
